"""What `OneCoin` and `DawidSkene` share: raters' accuracies, pooled within levels of expertise."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from bayescal.core.errors import DataError
from bayescal.core.types import Arrays, Floats
from bayescal.crowd.models.base import LabelModel
from bayescal.crowd.models.grouping import Grouping, group
from bayescal.crowd.models.hedge import MixturesOf, hedged, learn_hedge
from bayescal.crowd.votes import softmax
from bayescal.data import Labels
from bayescal.inference import Posterior, Prior


@dataclass(frozen=True, kw_only=True)
class PooledModel(LabelModel):
    """A label model in which each rater has an accuracy, drawn from their level's population."""

    use_expertise: bool | None = None
    temper: bool = True

    default_priors: ClassVar[Mapping[str, Prior]] = {
        # Where few items have two labels, a flat prior lets a minority class pass for mistakes.
        "shares": Prior("Dirichlet", a=3),
        "skill": Prior("Beta", alpha=2, beta=2),
        "rater_sd": Prior("HalfNormal", sigma=1),
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.use_expertise not in (None, True, False):
            raise DataError(f"use_expertise must be True, False or None: {self.use_expertise!r}.")
        if self.temper not in (True, False):
            raise DataError(f"temper must be True or False, not {self.temper!r}.")

    def _grouping(self, labels: Labels) -> Grouping:
        return group(labels, self.use_expertise)

    def _dims(self, labels: Labels) -> dict[str, tuple[str, ...]]:
        """Return the dims of the variables that have any."""
        skill = ("level",) if self._grouping(labels).by_level else ()
        return {"shares": ("class",), "skill": skill, "rater_z": ("rater",)}

    def _accuracy(self, labels: Labels) -> Any:
        """Add the population of raters to the model, and return each source's accuracy."""
        import pymc as pm

        grouping, chance = self._grouping(labels), 1 / labels.n_classes
        skill = self.add_prior("skill", self._dims(labels)["skill"] or None)
        typical = pm.math.logit(chance + (1 - chance) * skill.reshape((-1,)))
        offset = self.add_prior("rater_sd") * pm.Normal("rater_z", dims="rater")
        return pm.math.invlogit(typical[grouping.level] + offset[grouping.rater])

    def _derived(self, labels: Labels, proba: Floats, mixtures_of: MixturesOf) -> Arrays:
        return learn_hedge(labels, proba, mixtures_of)

    def _correlation(self, posterior: Posterior) -> float:
        """Return the correlation of errors by which a fit in format version 1 was tempered."""
        return float(posterior.summaries["error_correlation"])

    def _adjust(self, proba: Floats, labels: Labels, posterior: Posterior) -> Floats:
        if not self.temper:
            return proba
        if "doubt" in posterior.summaries:
            return hedged(proba, labels, posterior.summaries)
        return _tempered(proba, labels, self._correlation(posterior))


def _tempered(proba: Floats, labels: Labels, correlation: float) -> Floats:
    """Flatten whole posteriors, so that a fit in format version 1 keeps its probabilities."""
    if correlation <= 0:
        return proba
    power = np.diff(labels.item_start) ** -(0.8 * correlation / (correlation + 0.01))
    return softmax(power[:, None] * np.log(np.maximum(proba, np.finfo(float).tiny)))
