"""What `OneCoin` and `DawidSkene` share: raters' accuracies, pooled within levels of expertise."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit, logit

from bayescal.core.errors import DataError
from bayescal.core.types import Arrays, Codes, Floats
from bayescal.crowd.checks.dependence import error_correlation, tempered
from bayescal.crowd.models.base import LabelModel
from bayescal.crowd.models.grouping import Grouping, group
from bayescal.crowd.models.mixture import UNSEEN
from bayescal.data import Labels
from bayescal.inference import Posterior, Prior
from bayescal.inference.sampling import Sampling

_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(21)
#: By default a chain makes as many steps as visit about this many labels, within limits.
_LABEL_VISITS = 11 * 10**6
_FEWEST_DRAWS, _MOST_DRAWS = 250, 1000
#: Beyond these many visits a step, two chains run, which halves the discarded steps.
_LARGE, _HUGE = 100_000, 600_000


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

    def _simplex(self, name: str, dims: tuple[str, ...]) -> Any:
        """Add a vector of probabilities. One number serves as every Dirichlet parameter."""
        import pymc as pm

        prior = self._prior(name)
        if isinstance(prior, Prior) and prior.family == "Dirichlet":
            size = len(pm.modelcontext(None).coords[dims[-1]])
            if np.shape(prior["a"])[-1:] not in ((), (size,)):
                raise DataError(f"The prior of {name} needs one number or {size}, not {prior!r}.")
            return pm.Dirichlet(name, prior["a"] * np.ones(size), dims=dims)
        return self._variable(name, dims)

    def _accuracy(self, labels: Labels) -> Any:
        """Add the population of raters to the model, and return each source's accuracy."""
        import pymc as pm

        grouping, chance = self._grouping(labels), 1 / labels.n_classes
        skill = self._variable("skill", self._dims(labels)["skill"] or None)
        typical = pm.math.logit(chance + (1 - chance) * skill.reshape((-1,)))
        offset = self._variable("rater_sd") * pm.Normal("rater_z", dims="rater")
        return pm.math.invlogit(typical[grouping.level] + offset[grouping.rater])

    def _expected_accuracy(self, point: Arrays, labels: Labels, rater: Codes, level: Codes) -> Any:
        """Return the accuracy at one draw, of raters and levels that may be unseen."""
        grouping, chance = self._grouping(labels), 1 / labels.n_classes
        level, _ = grouping.locate(rater, level)
        typical = logit(chance + (1 - chance) * np.atleast_1d(point["skill"]))
        accuracy = expit(typical[level] + point["rater_sd"] * point["rater_z"][rater])
        if (rater != UNSEEN).all():
            return accuracy
        spread = expit(typical[:, None] + point["rater_sd"] * _NODES)
        newcomer = np.average(spread, axis=1, weights=_NODE_WEIGHTS)
        newcomer = np.append(newcomer, newcomer @ grouping.level_shares)
        return np.where(rater == UNSEEN, newcomer[level], accuracy)

    def _gibbs_length(self, data: Labels) -> Mapping[str, int]:
        # A step visits every label, and a row of a confusion matrix costs as much as 25 labels.
        visits = len(data) + 25 * data.n_raters * data.n_classes
        draws = int(np.clip(_LABEL_VISITS // visits, _FEWEST_DRAWS, _MOST_DRAWS))
        if visits > _LARGE:
            draws = 500 if visits < _HUGE else 350
            return {"draws": draws, "tune": draws // 5, "chains": 2}
        return {"draws": draws, "tune": max(60, draws // 10), "chains": 4}

    def _sample(
        self, labels: Labels, sampling: Sampling, subtypes: int = 1, pairs: Grouping | None = None
    ) -> Posterior:
        from bayescal.crowd.gibbs.confusion_engine import sample

        priors = {name: self._prior(name) for name in self.default_priors}
        draws, by_chain, step = sample(
            labels, self._grouping(labels), pairs, priors, subtypes, sampling
        )
        dims = {name: axes for name, axes in self._dims(labels).items() if name in draws}
        summaries = dict(self._with_correlation(labels, by_chain.mean(axis=0)))
        if len(by_chain) > 1:
            agreed = np.ptp(by_chain.argmax(axis=2), axis=0) == 0
            summaries["chain_agreement"] = np.array(agreed.mean())
        return Posterior(draws=draws, dims=dims, summaries=summaries, step=step)

    def _summaries(self, labels: Labels, draws: Arrays) -> Arrays:
        return self._with_correlation(labels, super()._summaries(labels, draws)["proba"])

    def _with_correlation(self, labels: Labels, proba: Floats) -> Arrays:
        correlation = error_correlation(labels, self._grouping(labels).source, proba)
        return {"proba": proba, "error_correlation": np.array(correlation)}

    def _correlation(self, posterior: Posterior) -> float:
        """Return the correlation of errors that the model leaves unexplained."""
        return float(posterior.summaries["error_correlation"])

    def _adjust(self, proba: Floats, labels: Labels, posterior: Posterior) -> Floats:
        return tempered(proba, labels, self._correlation(posterior)) if self.temper else proba
