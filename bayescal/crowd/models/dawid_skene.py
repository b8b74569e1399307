"""A confusion matrix per rater, partially pooled."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from bayescal.core.types import Codes, Floats
from bayescal.core.validation import whole_number
from bayescal.crowd.gibbs.confusion_engine import DawidSkeneEngine
from bayescal.crowd.models.grouping import Grouping, group
from bayescal.crowd.models.pooled import PooledModel
from bayescal.crowd.observe import observe
from bayescal.crowd.votes import cross_count, pin_gold, vote_counts
from bayescal.data import Labels
from bayescal.inference import Posterior, Prior

if TYPE_CHECKING:
    import pymc as pm


@dataclass(frozen=True, kw_only=True)
class DawidSkene(PooledModel):
    """Each rater has a confusion matrix, pooled toward their accuracy and the crowd's mistakes.

    With ``accuracy`` as in `OneCoin`, for rater j, true class k and subtype m::

        expected[j,k]    = accuracy[j] on k, and (1 - accuracy[j]) mistakes[k] on the others
        confusion[j,m,k] ~ Dirichlet(concentration expected[j,k])
        class[i]         ~ Categorical(shares)
        subtype[i]       ~ Categorical(subtype_shares)
        label[i,j]       ~ Categorical(confusion[j, subtype[i], class[i]])

    The concentration is learned, so the data choose between one coin and free matrices.
    If raters answer at several levels of expertise, each still has one matrix: there is then one
    ``skill``, and ``level_effect`` adds to the log-odds of a right answer at each level.

    Parameters
    ----------
    subtypes : int
        The number of kinds of item within a class. Each rater has a matrix for each kind, so
        with two or more, camps of raters can err together.
    priors : mapping, optional
        Replacements for the priors of ``shares``, ``skill``, ``rater_sd``, ``concentration``,
        ``mistakes``, ``level_effect`` and ``subtype_shares``.
    use_expertise, temper
        As in `OneCoin`.

    References
    ----------
    Dawid and Skene (1979), Maximum likelihood estimation of observer error-rates using the EM
    algorithm. Subtypes follow the idea of Li, Rubinstein and Cohn (2019), Exploiting worker
    correlation for label aggregation in crowdsourcing.

    Examples
    --------
    >>> import bayescal as bc
    >>> labels, _ = bc.simulate.Crowd(200, {"all": 5}, {"all": 0.8}).sample(seed=0)
    >>> bc.crowd.DawidSkene().fit(labels, seed=0).proba.shape
    (200, 2)
    """

    subtypes: int = 1

    default_priors: ClassVar[Mapping[str, Prior]] = {
        **PooledModel.default_priors,
        "concentration": Prior("LogNormal", mu=2.3, sigma=1.5),
        "mistakes": Prior("Dirichlet", a=10),
        "level_effect": Prior("Normal", mu=0, sigma=1.5),
        "subtype_shares": Prior("Dirichlet", a=1),
    }

    gibbs = DawidSkeneEngine()

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "subtypes", whole_number("subtypes", self.subtypes, least=1))

    def build(self, data: Labels) -> "pm.Model":
        """Return the PyMC model, with the classes and subtypes summed out."""
        import pymc as pm
        import pytensor.tensor as pt

        from bayescal.crowd.models.simplex import Standardized

        labels = self._accept(data)
        dims, n_classes = self._dims(labels), labels.n_classes
        right = np.eye(n_classes)
        with self._new_model(labels) as model:
            weights = self.add_prior("shares", dims["shares"])
            accuracy = self._accuracy(labels)[:, None, None]
            wrong = pt.as_tensor(1 - right)
            if n_classes > 2:
                mistakes = self.add_prior("mistakes", dims["mistakes"])
                wrong = wrong[np.nonzero(1 - right)].set(mistakes.ravel())
            mass = self.add_prior("concentration") * (accuracy * right + (1 - accuracy) * wrong)
            if self.subtypes > 1:
                kinds = self.add_prior("subtype_shares", dims["subtype_shares"])
                weights, mass = pt.outer(kinds, weights).ravel(), mass[:, None]
            steady = Standardized(self._likely_counts(labels))
            confusion = pm.Dirichlet(
                "confusion", mass, dims=dims["confusion"], default_transform=steady
            )
            response = confusion.reshape((-1, self.subtypes * n_classes, n_classes))
            if pairs := self._pairs(labels):
                effect = self.add_prior("level_effect", "level")
                effect = (effect - pt.dot(pairs.level_shares, effect))[pairs.level, None, None]
                response = response[pairs.rater] * pt.exp(
                    effect * np.tile(right, (self.subtypes, 1))
                )
                response /= response.sum(axis=2, keepdims=True)
            source = pairs.source if pairs else None
            observe(labels, weights, response, source, self._classes(labels))
        return model

    def _pairs(self, labels: Labels) -> Grouping | None:
        """Return the raters at each level, if levels vary within raters and are used."""
        grouping = group(labels, self.use_expertise)
        return grouping if grouping.splits_raters else None

    def _grouping(self, labels: Labels) -> Grouping:
        return group(labels, False if self._pairs(labels) else self.use_expertise)

    def _classes(self, labels: Labels) -> Codes | None:
        return np.tile(np.arange(labels.n_classes), self.subtypes) if self.subtypes > 1 else None

    def _dims(self, labels: Labels) -> dict[str, tuple[str, ...]]:
        subtype = ("subtype",) if self.subtypes > 1 else ()
        return super()._dims(labels) | {
            "mistakes": ("class", "other"),
            "level_effect": ("level",),
            "subtype_shares": ("subtype",),
            "confusion": ("rater", *subtype, "class", "given"),
        }

    def _coords(self, data: Labels) -> dict[str, Any]:
        extra = {"other": np.arange(data.n_classes - 1), "subtype": np.arange(self.subtypes)}
        return super()._coords(data) | extra

    def _likely_counts(self, labels: Labels) -> Floats:
        """Guess from the vote how often each rater gave each class under each truth."""
        votes = vote_counts(labels).astype(float) ** 2
        belief = pin_gold(votes / votes.sum(axis=1, keepdims=True), labels)[labels.item]
        shape = labels.n_raters, labels.n_classes
        counts = np.stack([cross_count(labels.rater, labels.label, shape, b) for b in belief.T], 1)
        return counts[:, None] / self.subtypes if self.subtypes > 1 else counts

    def _nuts_start(self, data: Labels) -> dict[str, Any]:
        """Start where raters are mostly right, away from the mirror image in which they lie."""
        rows = 0.6 * np.eye(data.n_classes) + 0.4 / data.n_classes
        subtype = (self.subtypes,) if self.subtypes > 1 else ()
        return {"confusion": np.tile(rows, (data.n_raters, *subtype, 1, 1))}

    def _correlation(self, posterior: Posterior) -> float:
        # It is measured given the class alone, and subtypes already account for most of it.
        return super()._correlation(posterior) / self.subtypes
