"""Label models in which raters differ: what they share, and the two classic ones."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from bayescal.core.errors import DataError
from bayescal.core.types import Arrays, Codes, Floats
from bayescal.core.validation import whole_number
from bayescal.crowd.mixture import UNSEEN, Given, Mixture, Mixtures, distinct, one_coin
from bayescal.crowd.models.base import LabelModel
from bayescal.crowd.observe import RESPONSE, observe
from bayescal.crowd.structure import RaterStructure, level_counts, levels_differ
from bayescal.crowd.votes import cross_count, pin_gold, vote_counts
from bayescal.data import Labels
from bayescal.inference import Posterior, Prior

if TYPE_CHECKING:
    import pymc as pm

_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(21)


class Sources(NamedTuple):
    """Some ratings, grouped into sources that respond alike."""

    position: Codes  # of each rating's source
    rater: Codes  # of each source, as is the level
    level: Codes
    more: Any = None  # whatever else a model works out once for these ratings


@dataclass(frozen=True, kw_only=True)
class RaterModel(LabelModel):
    """A label model whose raters come from a population.

    A subclass adds its variables in `_add_variables`, and writes its equations once, for PyTensor
    and NumPy, in `_mixture`.
    """

    use_expertise: bool | None = None

    _structure_type: ClassVar[type[RaterStructure]] = RaterStructure

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.use_expertise not in (None, True, False):
            raise DataError(f"use_expertise must be True, False or None: {self.use_expertise!r}.")
        for name in "temper", "hedge":
            if (value := getattr(self, name, True)) not in (True, False):
                raise DataError(f"{name} must be True or False, not {value!r}.")

    def build(self, data: Labels) -> "pm.Model":
        """Return the PyMC model, with each item's class summed out."""
        import pytensor.tensor as pt

        labels = self._accept(data)
        structure = self._structure_for(labels)
        with self._new_model(labels, structure) as model:
            self._add_variables(labels, structure)
            rows = np.arange(len(labels))
            sources = self._sources(labels, structure, model, Given.of(labels), rows)
            found = self._mixture(pt, structure, model, sources)
            self._add_named_outputs(structure, model)
            by_rater = np.array_equal(sources.rater, np.arange(labels.n_raters))
            source = None if by_rater else sources.position
            observe(labels, found.weights, found.response, source, found.classes, found.repeat)
        return model

    @abstractmethod
    def _add_variables(self, labels: Labels, structure: Any) -> None:
        """Add the free variables to the PyMC model being built."""

    @abstractmethod
    def _mixture(self, xp: Any, structure: Any, point: Any, sources: Sources) -> Mixture:
        """Return the model's equations, of a PyMC model that is being built or of one draw."""

    def _sources(
        self, data: Labels, structure: Any, point: Any, given: Given, rows: Codes | None
    ) -> Sources:
        """Group some ratings: these `rows` of the data, or new ones."""
        used = structure.by_level or structure.tilted
        position, example = distinct(given.rater, given.level * used)
        return Sources(position, given.rater[example], given.level[example])

    def _own_mixtures(
        self, data: Labels, posterior: Posterior, given: Given, rows: Codes | None
    ) -> Mixtures:
        structure = posterior.structure
        sources = self._sources(data, structure, next(posterior.points(1)), given, rows)

        def at(point: Arrays) -> Mixture:
            return self._mixture(np, structure, point, sources)

        return Mixtures(posterior, at, sources.position, len(sources.rater))

    def _nuts_start(self, data: Labels) -> dict[str, Any]:
        """Start where raters are mostly right, away from the mirror image in which they lie."""
        structure = self._structure_for(data)
        if (dims := structure.dims.get("confusion")) is None:
            return {}
        shape = [len((data.coords | structure.coords)[dim]) for dim in dims[:-2]]
        rows = 0.6 * np.eye(data.n_classes) + 0.4 / data.n_classes
        return {"confusion": np.tile(rows, (*shape, 1, 1))}


def level_fields(labels: Labels, *, used: bool, may_tilt: bool) -> dict[str, Any]:
    """Return the fields of a `RaterStructure`. Levels tilt only if they vary within raters."""
    counts = level_counts(labels)
    tilted = used and may_tilt and splits_raters(labels)
    return {
        "n_classes": labels.n_classes,
        "by_level": used and not tilted,
        "tilted": tilted,
        "usual_level": counts.argmax(axis=1),
        "level_shares": counts.sum(axis=0) / len(labels),
    }


def level_notes(labels: Labels, fields: Mapping[str, Any]) -> tuple[str, ...]:
    """Say what a structure makes of the levels of expertise, if there are any."""
    if labels.n_levels == 1:
        return ()
    if fields["tilted"]:
        return ("Each level of expertise has one effect, which all the raters share.",)
    if fields["by_level"]:
        return ("Each level of expertise has its own typical rater.",)
    return ("The levels of expertise are not used.",)


def splits_raters(labels: Labels) -> bool:
    """Say whether any rater answers at several levels."""
    return labels.n_levels > 1 and bool(((level_counts(labels) > 0).sum(axis=1) > 1).any())


def add_rows(name: str, mass: Any, structure: RaterStructure, counts: Any = None) -> Any:
    """Add rows of probabilities whose Dirichlet parameters are themselves learned."""
    import pymc as pm

    from bayescal.crowd.models.simplex import Standardized

    steady = Standardized(np.ones(1) if counts is None else counts)
    return pm.Dirichlet(name, mass, dims=structure.dims[name], default_transform=steady)


def level_tilt(xp: Any, structure: RaterStructure, effect: Any, level: Codes) -> Any:
    """Return each level's effect less its mean over the ratings, and 0 for an unseen level."""
    return (effect[level] - xp.dot(structure.level_shares, effect)) * (level != UNSEEN)


def tilted(xp: Any, response: Any, tilt: Any, right: Floats) -> Any:
    """Add to each source's log-odds of the `right` answer, which is marked in each row."""
    response = response * (1 + right * xp.expm1(tilt)[:, None, None])
    return response / response.sum(axis=2, keepdims=True)


@dataclass(frozen=True, kw_only=True)
class _Classic(RaterModel):
    """A model in which each rater has an accuracy, drawn from their level's population."""

    temper: bool = True

    default_priors: ClassVar[Mapping[str, Prior]] = {
        # Where few items have two labels, a flat prior lets a minority class pass for mistakes.
        "shares": Prior("Dirichlet", a=3),
        "skill": Prior("Beta", alpha=2, beta=2),
        "rater_sd": Prior("HalfNormal", sigma=1),
    }

    def structure(self, data: Labels) -> RaterStructure:
        """Return what the model makes of the levels of expertise."""
        labels, used = self._accept(data), self.use_expertise
        if used is None:
            used = not splits_raters(labels) or levels_differ(labels)
        return self._structure(labels, used=bool(used))

    def _structure(self, labels: Labels, *, used: bool) -> RaterStructure:
        fields = level_fields(labels, used=used, may_tilt="level_effect" in self.default_priors)
        dims = {"shares": ("class",), "rater_z": ("rater",)}
        dims |= {"skill": ("level",)} if fields["by_level"] else {}
        return RaterStructure(**fields, dims=dims, notes=level_notes(labels, fields))

    @property
    def _calibrates(self) -> bool:
        return self.temper

    def _add_variables(self, labels: Labels, structure: RaterStructure) -> None:
        import pymc as pm

        self.add_prior("shares", "class")
        self.add_prior("skill", structure.dims.get("skill"))
        self.add_prior("rater_sd")
        pm.Normal("rater_z", dims="rater")

    def _accuracy(
        self, xp: Any, structure: RaterStructure, point: Any, rater: Codes, level: Codes
    ) -> Any:
        """Return the accuracy of raters at levels. A newcomer's is the population's mean."""
        population, chance = structure.population(rater, level), 1 / structure.n_classes
        typical = chance + (1 - chance) * xp.atleast_1d(point["skill"])
        typical = xp.log(typical) - xp.log1p(-typical)
        log_odds = typical[population] + point["rater_sd"] * point["rater_z"][rater]
        accuracy = 1 / (1 + xp.exp(-log_odds))
        if (rater != UNSEEN).all():
            return accuracy
        spread = expit(typical[:, None] + point["rater_sd"] * _NODES)
        newcomer = np.average(spread, axis=1, weights=_NODE_WEIGHTS)
        newcomer = np.append(newcomer, newcomer @ structure.population_shares)
        return np.where(rater == UNSEEN, newcomer[population], accuracy)


@dataclass(frozen=True, kw_only=True)
class OneCoin(_Classic):
    """Each rater is right with their own probability, and errs evenly over the other classes.

    With K classes, for rater j at level of expertise v::

        typical[v]          = 1/K + (1 - 1/K) skill[v]
        logit accuracy[j,v] = logit typical[v] + rater_sd rater_z[j]
        class[i]            ~ Categorical(shares)

    Parameters
    ----------
    priors : mapping, optional
        Replacements for the priors of ``shares``, ``skill`` and ``rater_sd``.
    use_expertise : bool, optional
        Whether each level of expertise has its own skill. By default it has, unless raters
        answer at several levels and the levels show no difference in agreement.
    temper : bool
        Whether the calibration stage follows the posterior.

    Examples
    --------
    >>> import bayescal as bc
    >>> labels, _ = bc.simulate.Crowd(200, {"all": 5}, {"all": 0.8}).sample(seed=0)
    >>> bc.crowd.OneCoin().fit(labels, seed=0).proba.shape
    (200, 2)
    """

    sampler = "bayescal.crowd.samplers:OneCoinSampler"

    def _mixture(self, xp: Any, structure: Any, point: Any, sources: Sources) -> Mixture:
        accuracy = self._accuracy(xp, structure, point, sources.rater, sources.level)
        return Mixture(point["shares"], one_coin(accuracy, structure.n_classes))


@dataclass(frozen=True, kw_only=True)
class DawidSkene(_Classic):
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
        **_Classic.default_priors,
        "concentration": Prior("LogNormal", mu=2.3, sigma=1.5),
        "mistakes": Prior("Dirichlet", a=10),
        "level_effect": Prior("Normal", mu=0, sigma=1.5),
        "subtype_shares": Prior("Dirichlet", a=1),
    }
    sampler = "bayescal.crowd.samplers:DawidSkeneSampler"

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "subtypes", whole_number("subtypes", self.subtypes, least=1))

    def _structure(self, labels: Labels, *, used: bool) -> RaterStructure:
        found = super()._structure(labels, used=used)
        subtype = ("subtype",) if self.subtypes > 1 else ()
        dims = {**found.dims, "confusion": ("rater", *subtype, "class", "given")}
        dims |= {"mistakes": ("class", "other")} if labels.n_classes > 2 else {}
        dims |= {"level_effect": ("level",)} if found.tilted else {}
        dims |= {"subtype_shares": subtype} if subtype else {}
        sizes = {"other": labels.n_classes - 1, "subtype": self.subtypes}
        return replace(found, dims=dims, coords={k: pd.RangeIndex(n) for k, n in sizes.items()})

    def _add_variables(self, labels: Labels, structure: RaterStructure) -> None:
        import pymc as pm
        import pytensor.tensor as pt

        super()._add_variables(labels, structure)
        for name in "mistakes", "level_effect", "subtype_shares":
            if name in structure.dims:
                self.add_prior(name, structure.dims[name])
        raters, counts = np.arange(labels.n_raters), _likely_counts(labels)
        expected = self._expected(
            pt, structure, pm.modelcontext(None), raters, structure.usual_level
        )
        if self.subtypes > 1:
            expected, counts = expected[:, None], counts[:, None] / self.subtypes
        add_rows("confusion", self.add_prior("concentration") * expected, structure, counts)

    def _expected(self, xp: Any, structure: Any, point: Any, rater: Codes, level: Codes) -> Any:
        classes = structure.n_classes
        hit = self._accuracy(xp, structure, point, rater, level)[:, None, None]
        right = np.eye(classes)
        wrong = 1 - right
        if classes > 2:
            true, given = np.indices(right.shape)
            wrong = wrong * point["mistakes"][true, given - (given >= true)]
        return hit * right + (1 - hit) * wrong

    def _mixture(self, xp: Any, structure: Any, point: Any, sources: Sources) -> Mixture:
        rater, level, classes = sources.rater, sources.level, structure.n_classes
        response = point["confusion"][rater].reshape((len(rater), -1, classes)).astype("float64")
        if (new := rater == UNSEEN).any():
            expected = self._expected(np, structure, point, rater[new], level[new])
            response[new] = np.tile(expected, (self.subtypes, 1))
        if structure.tilted:
            tilt = level_tilt(xp, structure, point["level_effect"], level)
            response = tilted(xp, response, tilt, np.tile(np.eye(classes), (self.subtypes, 1)))
        if self.subtypes == 1:
            return Mixture(point["shares"], response)
        weights = xp.outer(point["subtype_shares"], point["shares"]).ravel()
        return Mixture(weights, response, np.tile(np.arange(classes), self.subtypes))

    def _summarized(self, data: Labels, posterior: Posterior, model: Any) -> Posterior:
        """Number NUTS's subtypes at random, as the fast sampler does, if their prior lets it."""
        prior, draws = self._prior("subtype_shares"), posterior.draws
        even = isinstance(prior, Prior) and np.ndim(prior.parameters.get("a", [])) == 0
        if self.subtypes > 1 and even and posterior.engine == "nuts" and RESPONSE not in draws:
            posterior = replace(posterior, draws=shuffled(draws, np.random.default_rng(0)))
        return super()._summarized(data, posterior, model)


def shuffled(draws: Arrays, rng: np.random.Generator) -> Arrays:
    """Give the subtypes, which have no order, a random one in each draw."""
    shares, confusion = draws["subtype_shares"], draws["confusion"]
    order = rng.random(shares.shape).argsort(axis=-1)
    return draws | {
        "subtype_shares": np.take_along_axis(shares, order, -1),
        "confusion": np.take_along_axis(confusion, order[..., None, :, None, None], -3),
    }


def _likely_counts(labels: Labels) -> Floats:
    """Guess from the vote how often each rater gave each class under each truth."""
    votes = vote_counts(labels).astype(float) ** 2
    belief = pin_gold(votes / votes.sum(axis=1, keepdims=True), labels)[labels.item]
    shape = labels.n_raters, labels.n_classes
    return np.stack([cross_count(labels.rater, labels.label, shape, b) for b in belief.T], 1)
