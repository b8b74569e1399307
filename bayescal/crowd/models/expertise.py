"""One accuracy for each level of expertise."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from bayescal.core.types import Arrays, Codes, Floats
from bayescal.crowd.mixture import UNSEEN, Given, Mixture, Mixtures, affordable_draws, one_coin
from bayescal.crowd.models.base import LabelModel
from bayescal.crowd.observe import RESPONSE, observe
from bayescal.crowd.patterns import vote_patterns
from bayescal.crowd.votes import checked_shares, class_shares
from bayescal.data import Labels
from bayescal.inference import Posterior, Prior, Structure

if TYPE_CHECKING:
    import pymc as pm

_BLOCK_VALUES = 2**20


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ExpertiseStructure(Structure):
    """The structure of `Expertise`, with the share of each class."""

    shares: Floats


@dataclass(frozen=True, kw_only=True)
class Expertise(LabelModel):
    """One accuracy for each level of expertise, ordered and above chance.

    With K classes and L ordered levels::

        gaps ~ Dirichlet(1, ..., 1)           L + 1 steps from chance to certainty
        accuracy[l] = 1/K + (1 - 1/K) (gaps[0] + ... + gaps[l])
        class ~ Categorical(shares)
        label = class with probability accuracy[level], else any other class

    The prior is uniform over the ordered accuracies. Labels of unstated expertise have an
    accuracy outside the order, with ``unstated_skill ~ Beta(1, 1)`` in place of the sum. With two
    levels and two classes this is the model of the paper. Both engines work on distinct vote
    patterns, so the cost of sampling does not grow with the items.

    Parameters
    ----------
    priors : mapping, optional
        For ``gaps`` and ``unstated_skill``. The fast engine serves any Dirichlet and Beta
        given as a `bayescal.Prior`.
    shares : mapping, optional
        The share of each class; equal by default.

    References
    ----------
    Rastogi, Stelmakh, Shah and Balakrishnan. No Rose for MLE: Inadmissibility of MLE for
    Evaluation Aggregation Under Levels of Expertise.

    Examples
    --------
    Expect accuracies near 0.7 and 0.9 on two classes::

        Expertise(priors={"gaps": Prior("Dirichlet", a=[8, 8, 4])})
    """

    shares: Mapping[Any, float] | None = field(default=None, hash=False)

    default_priors: ClassVar[Mapping[str, Prior]] = {
        "gaps": Prior("Dirichlet", a=1),
        "unstated_skill": Prior("Beta", alpha=1, beta=1),
    }
    sampler = "bayescal.crowd.samplers:ExpertiseSampler"
    _structure_type = ExpertiseStructure

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "shares", checked_shares(self.shares))

    def structure(self, data: Labels) -> ExpertiseStructure:
        """Return the class shares, and the steps between the levels."""
        labels = self._accept(data)
        ordered = labels.n_ordered_levels
        return ExpertiseStructure(
            shares=class_shares(self.shares, labels),
            coords={"gap": pd.RangeIndex(ordered + 1)},
            dims={"accuracy": ("level",)} | ({"gaps": ("gap",)} if ordered else {}),
        )

    def outputs(self, xp: Any, structure: ExpertiseStructure, point: Any) -> dict[str, Any]:
        """Return the ``accuracy`` of each level, also of many draws at once."""
        skills = [xp.cumsum(point["gaps"], axis=-1)[..., :-1]] if "gaps" in point else []
        skills += [point["unstated_skill"][..., None]] if "unstated_skill" in point else []
        chance = 1 / len(structure.shares)
        return {"accuracy": chance + (1 - chance) * xp.concatenate(skills, axis=-1)}

    def build(self, data: Labels) -> "pm.Model":
        """Return the PyMC model, with one observation for each item."""
        labels = self._accept(data)
        structure = self._structure_for(labels)
        with self._new_model(labels, structure) as model:
            response = one_coin(self._add_accuracy(labels, structure, model), labels.n_classes)
            observe(labels, structure.shares, response, labels.level)
        return model

    def _add_accuracy(self, labels: Labels, structure: Structure, model: "pm.Model") -> Any:
        if labels.n_ordered_levels:
            self.add_prior("gaps", "gap")
        if labels.has_blank_level:
            self.add_prior("unstated_skill")
        return self._add_named_outputs(structure, model)["accuracy"]

    def _nuts_model(self, data: Labels) -> tuple["pm.Model", list[str] | None]:
        """Return the same posterior with one term for each pattern."""
        import pymc as pm
        import pytensor.tensor as pt

        if not self._built_in:
            return super()._nuts_model(data)
        structure = self._structure_for(data)
        patterns = vote_patterns(data, structure.shares)
        log_prior = np.log(np.maximum(patterns.prior, np.finfo(float).tiny))
        with pm.Model(coords={"level": data.levels, **structure.coords}) as reduced:
            accuracy = self._add_accuracy(data, structure, reduced)
            log_wrong = pt.log((1 - accuracy) / (data.n_classes - 1))
            weights = pt.log(accuracy) - log_wrong
            scores = pt.logsumexp((patterns.votes * weights).sum(axis=2) + log_prior, axis=1)
            known = (patterns.total * log_wrong + patterns.gold_right * weights).sum()
            pm.Potential("patterns", known + (patterns.count * scores).sum())
        return reduced, None

    def _summarized(self, data: Labels, posterior: Posterior, model: Any) -> Posterior:
        """Add the levels' accuracies, and the class probabilities by pattern."""
        if RESPONSE in posterior.draws:
            return super()._summarized(data, posterior, model)
        structure: Any = posterior.structure
        draws = self.outputs(np, structure, posterior.draws) | posterior.draws
        patterns = vote_patterns(data, structure.shares)
        some = draws["accuracy"].reshape(-1, data.n_levels)
        some = some[:: len(some) // affordable_draws(patterns.prior.size, len(some))]
        total = sum(
            patterns.slot_proba(block).sum(axis=0)
            for block in np.array_split(some, 1 + len(some) * patterns.prior.size // _BLOCK_VALUES)
        )
        proba = patterns.by_item(np.divide(total, len(some)))
        return replace(posterior, draws=draws, summaries={"proba": proba})

    def _own_mixtures(
        self, data: Labels, posterior: Posterior, given: Given, rows: Codes | None
    ) -> Mixtures:
        """Return mixtures that know a rating by its level alone."""
        level, source = np.unique(given.level, return_inverse=True)
        shares = class_shares(self.shares, data)

        def at(point: Arrays) -> Mixture:
            accuracy = np.where(level == UNSEEN, point["accuracy"].mean(), point["accuracy"][level])
            return Mixture(shares, one_coin(accuracy, data.n_classes))

        return Mixtures(posterior, at, source, len(level), by_rater=False)
