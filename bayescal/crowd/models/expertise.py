"""One accuracy for each level of expertise."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from bayescal.core.errors import DataError
from bayescal.core.types import Arrays, Codes, Floats
from bayescal.crowd.estimators.voting import checked_shares, class_shares
from bayescal.crowd.models.base import LabelModel, coords, observe
from bayescal.crowd.models.mixture import UNSEEN, Mixture, one_coin
from bayescal.crowd.patterns import Patterns, vote_patterns
from bayescal.data import Labels
from bayescal.inference import Posterior, Prior, Sampling
from bayescal.inference.priors import add_variable

if TYPE_CHECKING:
    import pymc as pm

_BLOCK_VALUES = 2**20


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
    _per_rater: ClassVar[bool] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "shares", checked_shares(self.shares))

    def build(self, data: Labels) -> "pm.Model":
        """Return the PyMC model, with one observation for each item."""
        import pymc as pm

        labels = self._accept(data)
        right = np.eye(labels.n_classes)
        with pm.Model(coords=self._coords(labels)) as model:
            accuracy = self._accuracy(labels)[:, None, None]
            response = accuracy * right + (1 - accuracy) / (labels.n_classes - 1) * (1 - right)
            observe(labels, class_shares(self.shares, labels), response, labels.level)
        return model

    def _accuracy(self, labels: Labels) -> Any:
        import pymc as pm
        import pytensor.tensor as pt

        skills = []
        if labels.n_ordered_levels:
            prior = self._prior("gaps")
            if _is_dirichlet(prior):
                prior = Prior("Dirichlet", a=self._concentration(labels.n_ordered_levels))
            skills.append(pt.cumsum(add_variable("gaps", prior, ("gap",)))[:-1])
        if labels.has_blank_level:
            skills.append(self._variable("unstated_skill")[None])
        accuracy = _accuracy_of(pt.concatenate(skills), labels.n_classes)
        return pm.Deterministic("accuracy", accuracy, dims="level")

    def _nuts_model(self, data: Labels) -> "pm.Model":
        import pymc as pm
        import pytensor.tensor as pt

        patterns = self._patterns(data)
        log_prior = np.log(np.maximum(patterns.prior, np.finfo(float).tiny))
        with pm.Model(coords={"level": data.levels, "gap": self._gap_names(data)}) as model:
            accuracy = self._accuracy(data)
            log_wrong = pt.log((1 - accuracy) / (data.n_classes - 1))
            weights = pt.log(accuracy) - log_wrong
            scores = pt.logsumexp((patterns.votes * weights).sum(axis=2) + log_prior, axis=1)
            known = (patterns.total * log_wrong + patterns.gold_right * weights).sum()
            pm.Potential("patterns", known + (patterns.count * scores).sum())
        return model

    def _gibbs(self, data: Labels, sampling: Sampling) -> Posterior:
        from bayescal.crowd.gibbs.expertise_engine import make_target, sample_skills

        patterns, n_ordered = self._patterns(data), data.n_ordered_levels
        blank = self._prior("unstated_skill")
        target = make_target(
            patterns,
            self._concentration(n_ordered) if n_ordered else np.ones(1),
            np.array([blank["alpha"], blank["beta"]]),
            data.n_classes,
        )
        skills = np.array(
            sampling.map_chains(
                lambda _, rng: sample_skills(target, sampling.tune, sampling.draws, rng)
            )
        )
        draws, dims = {"accuracy": _accuracy_of(skills, data.n_classes)}, {"accuracy": ("level",)}
        if n_ordered:
            draws["gaps"] = np.diff(skills[..., :n_ordered], prepend=0, append=1)
            dims["gaps"] = ("gap",)
        if data.has_blank_level:
            draws["unstated_skill"] = skills[..., -1]
        summaries = {"proba": self._pattern_proba(patterns, draws["accuracy"], data.n_classes)}
        return Posterior(draws=draws, dims=dict(dims), summaries=summaries)

    def _gibbs_length(self, data: Labels) -> Mapping[str, int]:
        return {"draws": 400, "tune": 90, "chains": 4}

    def _summaries(self, labels: Labels, draws: Arrays) -> Arrays:
        patterns = self._patterns(labels)
        return {"proba": self._pattern_proba(patterns, draws["accuracy"], labels.n_classes)}

    def _pattern_proba(self, patterns: Patterns, accuracy: Floats, n_classes: int) -> Floats:
        from bayescal.crowd.gibbs.expertise_engine import slot_proba

        accuracy = accuracy.reshape(-1, accuracy.shape[-1])
        most = self._affordable_draws(patterns.prior.size, len(accuracy))
        accuracy = accuracy[:: len(accuracy) // most]
        blocks = np.array_split(accuracy, 1 + len(accuracy) * patterns.prior.size // _BLOCK_VALUES)
        total = sum(
            slot_proba(patterns.votes, patterns.prior, block, n_classes).sum(axis=0)
            for block in blocks
        )
        return patterns.by_item(np.divide(total, len(accuracy)))

    def _mixture(self, point: Arrays, labels: Labels, rater: Codes, level: Codes) -> Mixture:
        accuracy = point["accuracy"]
        if (level == UNSEEN).any():
            accuracy = np.append(accuracy, accuracy.mean())
        shares = class_shares(self.shares, labels)
        return Mixture(shares, one_coin(accuracy[level], labels.n_classes))

    def _patterns(self, labels: Labels) -> Patterns:
        return vote_patterns(labels, class_shares(self.shares, labels))

    def _coords(self, data: Labels) -> dict[str, Any]:
        return coords(data) | {"gap": self._gap_names(data)}

    def _gap_names(self, labels: Labels) -> Codes:
        return np.arange(labels.n_ordered_levels + 1)

    def _concentration(self, n_ordered: int) -> Floats:
        given = np.array(self._prior("gaps")["a"])
        if given.shape not in ((), (n_ordered + 1,)):
            raise DataError(
                f"The prior of gaps needs one number, or {n_ordered + 1} for {n_ordered} ordered "
                f"levels, not {given.tolist()}."
            )
        return np.full(n_ordered + 1, given)

    def _why_not_gibbs(self) -> str | None:
        # The base class allows only scalar parameters, and this engine reads a vector too.
        if _is_dirichlet(self.priors.get("gaps")):
            others = {name: prior for name, prior in self.priors.items() if name != "gaps"}
            return replace(self, priors=others)._why_not_gibbs()
        return super()._why_not_gibbs()


def _is_dirichlet(prior: Any) -> bool:
    return isinstance(prior, Prior) and (prior.family, *prior.parameters) == ("Dirichlet", "a")


def _accuracy_of(skill: Any, n_classes: int) -> Any:
    return 1 / n_classes + (1 - 1 / n_classes) * skill
