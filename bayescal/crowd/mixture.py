"""The form that every label model takes, given one value of its parameters.

An item is in one of a few hidden states, each of which belongs to a class. Given the state,
each rater answers independently, by a distribution that depends on the source: a rater at a level.
A rater who labels an item again may repeat one of their earlier labels instead.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from bayescal.core.types import Arrays, Codes, Floats, Mask
from bayescal.data import Labels
from bayescal.data.labels import NO_GOLD
from bayescal.inference import Posterior

#: The code of a rater or level that the fit has not seen.
UNSEEN = -1
_TINY = np.finfo(float).tiny
# Averages over the posterior take as many draws as cost about this many operations...
_WORK = 2 * 10**8
# ...and no fewer than this.
_LEAST_DRAWS = 100


class Repeats:
    """Which ratings follow others of the same item by the same rater.

    At odds r for each earlier label, a rating repeats one of them. That is to say that the rater's
    chances on the item are Dirichlet about their usual ones, with a concentration of 1 / r.
    """

    def __init__(self, item: Codes, rater: Codes) -> None:
        self._pair = item * (rater.max() + 2) + rater + 1
        #: The number of earlier labels, for each rating.
        self.earlier = _earlier(self._pair)

    def same(self, label: Codes) -> Codes:
        """Count, for each rating, the earlier labels that are the same."""
        return _earlier(self._pair * (label.max() + 1) + label)

    @cached_property
    def _order(self) -> Codes:
        return np.argsort(self._pair, kind="stable")

    def pairs(self) -> tuple[Codes, Codes]:
        """Return every later rating beside each of its earlier ones."""
        later = np.repeat(np.arange(len(self.earlier)), self.earlier)
        return later, self._order[np.argsort(self._order)[later] - 1 - _earlier(later)]

    def origins(self, xp: Any, odds: Any, uniform: Any) -> Any:
        """Draw the fresh label that each rating shows, given a uniform number for each."""
        back = xp.ceil(xp.maximum(uniform * (1 + odds * self.earlier) - 1, 0) / odds)
        origin = xp.take(self._order, np.argsort(self._order) - back.astype("int64"))
        for _ in range(int(self.earlier.max()).bit_length()):
            origin = origin[origin]
        return origin


def _earlier(key: Codes) -> Codes:
    """Count, for each key, those before it that are equal."""
    order, found = np.argsort(key, kind="stable"), np.empty_like(key)
    place = np.arange(len(key))
    found[order] = place - np.maximum.accumulate(place * (np.diff(key[order], prepend=-1) != 0))
    return found


class Given(NamedTuple):
    """Some ratings, sorted by item, with raters and levels coded as in a fit or `UNSEEN`."""

    item: Codes
    rater: Codes
    level: Codes
    label: Codes

    @classmethod
    def of(cls, labels: Labels, kept: Mask | slice = slice(None)) -> Self:
        """Return the ratings of fitted labels, or those `kept`, whose items are numbered anew."""
        item = np.cumsum(np.diff(labels.item[kept], prepend=-1) > 0) - 1
        return cls(item, labels.rater[kept], labels.level[kept], labels.label[kept])

    @property
    def repeats(self) -> Repeats:
        """The repeats among these ratings, if all their raters are known."""
        return Repeats(self.item, self.rater)


@dataclass(frozen=True)
class Mixture:
    """One value of a label model's parameters.

    Attributes
    ----------
    weights : numpy.ndarray
        The probability of each state, for all items alike or with a row for each.
    response : numpy.ndarray
        The probability of each label, shaped ``(source, state, label)``.
    classes : numpy.ndarray, optional
        The class of each state, unless the states are the classes.
    repeat : float, optional
        The chance that a rater's second label of an item only repeats their first.
    """

    weights: Floats
    response: Floats
    classes: Codes | None = None
    repeat: Any = None

    @property
    def repeat_odds(self) -> float:
        """The odds of `repeat`, or 0."""
        return 0.0 if self.repeat is None else self.repeat / (1 - self.repeat)

    @property
    def shares(self) -> Floats:
        """The probability of each state for a random item."""
        return self.weights if self.weights.ndim == 1 else self.weights.mean(axis=0)

    @property
    def state_class(self) -> Codes:
        """The class of each state."""
        states = self.weights.shape[-1]
        return np.arange(states) if self.classes is None else np.asarray(self.classes)

    @property
    def membership(self) -> NDArray[np.bool_]:
        """Whether each state belongs to each class."""
        return self.state_class[:, None] == np.arange(self.response.shape[2])

    def of_cells(self, source: Codes, label: Codes) -> Floats:
        """Return the probability of each source's label, in each state."""
        return self.response[source, :, label]

    def of_states(self, source: Codes, state: Codes) -> Floats:
        """Return the probability of each first label, from each source in its state."""
        return self.response[source, state]

    def accuracy(self) -> Floats:
        """Return each source's chance of labelling a random item rightly."""
        return self.response[:, np.arange(self.weights.shape[-1]), self.state_class] @ self.shares

    def confusion(self) -> Floats:
        """Return each source's probability of each label given each true class."""
        if self.classes is None:
            return self.response
        within = self.membership * np.maximum(self.shares, _TINY)[:, None]
        return (within / within.sum(axis=0)).T @ self.response

    def item_weights(self, labels: Labels) -> Floats:
        """Return each item's prior over the states. A gold item's class is given."""
        weights = np.maximum(self.weights, _TINY)
        if labels.gold is None:
            return np.atleast_2d(weights)
        allowed = allowed_states(labels.gold, self.state_class) * weights
        return allowed / allowed.sum(axis=1, keepdims=True)

    def expected_use(self, labels: Labels, source: Codes, work: Any) -> Floats:
        """Return how often each rater should give each class. `work` counts by rater and source."""
        if self.weights.ndim == 1:
            return work @ (self.weights @ self.response)
        chances = np.einsum("ns,nsk->nk", self.weights[labels.item], self.response[source])
        return np.column_stack([np.bincount(labels.rater, c, labels.n_raters) for c in chances.T])

    def simulate(self, labels: Labels, source: Codes, rng: np.random.Generator) -> Codes:
        """Draw new states for the items, and a new label for each of their ratings."""
        state = categorical(self.item_weights(labels), labels.n_items, rng)
        fresh = categorical(self.of_states(source, state[labels.item]), len(labels), rng)
        if not (odds := self.repeat_odds):
            return fresh
        return fresh[Repeats(labels.item, labels.rater).origins(np, odds, rng.random(len(fresh)))]


@dataclass(frozen=True, kw_only=True)
class Aimed(Mixture):
    """A mixture that never lays out its sources' matrices, which may be too many or too large.

    A matrix is the sum of `aims`, by the source's `ways`, and of the one row in `response`.
    """

    ways: Floats
    aims: Floats

    def of_cells(self, source: Codes, label: Codes) -> Floats:
        """Return the probability of each source's label, in each state."""
        aimed = np.einsum("nw,wkn->nk", self.ways[source], self.aims[:, :, label])
        return aimed + self.response[source, 0, label, None]

    def of_states(self, source: Codes, state: Codes) -> Floats:
        """Return the probability of each first label, from each source in its state."""
        aimed = np.einsum("nw,wng->ng", self.ways[source], self.aims[:, state])
        return aimed + self.response[source, 0]

    def accuracy(self) -> Floats:
        """Return each source's chance of labelling a random item rightly."""
        return (self.ways @ self.aims.diagonal(0, 1, 2) + self.response[:, 0]) @ self.shares

    def confusion(self) -> Floats:
        """Return each source's probability of each label given each true class."""
        return np.tensordot(self.ways, self.aims, 1) + self.response

    def expected_use(self, labels: Labels, source: Codes, work: Any) -> Floats:
        """Return how often each rater should give each class."""
        weights = np.broadcast_to(self.weights, (labels.n_items, labels.n_classes))
        use, shape = work @ self.response[:, 0], (labels.n_raters, labels.n_items)
        for chance, aim in zip(self.ways.T, self.aims, strict=True):
            met = sparse.csr_array((chance[source], (labels.rater, labels.item)), shape)
            use += met @ weights @ aim
        return use


@dataclass(frozen=True)
class Mixtures:
    """A model's mixture at each draw of a posterior, laid out for some ratings.

    Attributes
    ----------
    at : callable
        Gives the mixture at one draw.
    source : numpy.ndarray
        The source of each of those ratings, out of `n_sources`.
    by_rater : bool
        Whether raters at one level may differ.
    """

    posterior: Posterior
    at: Callable[[Arrays], Mixture]
    source: Codes
    n_sources: int
    by_rater: bool = True

    def draws(self, most: int | None = None) -> Iterator[Mixture]:
        """Yield the mixture at every draw, or at `most` evenly spaced ones, chain by chain."""
        return map(self.at, self.posterior.points(most))

    def proba(self, labels: Labels, most: int = 4000) -> Floats:
        """Average the class probabilities of the items that these ratings are of."""
        cost = labels.n_classes * (len(labels) + self.n_sources * labels.n_classes)
        evidence = Evidence(labels, self.source)
        total = np.zeros((labels.n_items, labels.n_classes))
        for mixture in self.draws(affordable_draws(cost, most)):
            total += evidence.proba(mixture)
        return total / total.sum(axis=1, keepdims=True)


def affordable_draws(cost: int, most: int) -> int:
    """Return how many draws to average over, at `cost` operations each."""
    return min(most, max(_LEAST_DRAWS, _WORK // cost))


def averager(group: Codes, source: Codes, shape: tuple[int, int] | None = None) -> Any:
    """Return the matrix that averages over sources, as often as each occurs in each group."""
    return sparse.csr_array((1 / np.bincount(group)[group], (group, source)), shape=shape)


def allowed_states(gold: Codes, state_class: Codes) -> NDArray[np.bool_]:
    """Mark, for each item, the states that its gold answer leaves open."""
    return (gold[:, None] == NO_GOLD) | (gold[:, None] == state_class)


def categorical(proba: Floats, size: int, rng: np.random.Generator) -> Codes:
    """Draw `size` positions, from a row of probabilities each or from one for all."""
    return (rng.random((size, 1)) >= proba.cumsum(axis=1)[:, :-1]).sum(axis=1)


def distinct(*columns: Codes) -> tuple[Codes, Codes]:
    """Number the distinct rows of some codes in sorted order, and return an example of each."""
    key = np.zeros(len(columns[0]), dtype=np.int64)
    for column in columns:
        if key.max() >= 2**31:
            key = pd.factorize(key, sort=True)[0]
        key = key * (int(column.max()) + 2) + column + 1
    code, found = pd.factorize(key, sort=True)
    example = np.empty(len(found), dtype=np.int64)
    example[code] = np.arange(len(code))
    return code, example


class Evidence:
    """Labels laid out so that any number of mixtures can be weighed against them quickly."""

    def __init__(self, labels: Labels, source: Codes) -> None:
        self.labels, repeats = labels, Repeats(labels.item, labels.rater)
        same = repeats.same(labels.label) if repeats.earlier.any() else repeats.earlier
        cell, example = distinct(source, labels.label, same, repeats.earlier)
        self._source, self._label = source[example], labels.label[example]
        self._same, self._earlier = same[example, None], repeats.earlier[example, None]
        self._counts = sparse.csr_array((np.ones(len(cell)), (labels.item, cell)))

    def states(self, mixture: Mixture) -> tuple[Floats, Floats]:
        """Return the probabilities of each item's states, and the log probability of its labels."""
        response = np.maximum(mixture.of_cells(self._source, self._label), _TINY)
        if odds := mixture.repeat_odds:
            response = (response + odds * self._same) / (1 + odds * self._earlier)
        with np.errstate(divide="ignore"):
            joint = self._counts @ np.log(response) + np.log(mixture.item_weights(self.labels))
        # NumPy reduces over a few long rows much faster than over many short ones.
        joint = np.ascontiguousarray(joint.T)
        top = joint.max(axis=0)
        states = np.exp(joint - top)
        total = states.sum(axis=0)
        return (states / total).T, top + np.log(total)

    def weigh(self, mixture: Mixture) -> tuple[Floats, Floats]:
        """Return each item's class probabilities, and the log probability of its labels."""
        states, log_likelihood = self.states(mixture)
        return states if mixture.classes is None else states @ mixture.membership, log_likelihood

    def proba(self, mixture: Mixture) -> Floats:
        """Return each item's class probabilities."""
        return self.weigh(mixture)[0]

    def log_likelihood(self, mixture: Mixture) -> Floats:
        """Return the log probability of each item's labels."""
        return self.weigh(mixture)[1]


def one_coin(accuracy: Any, n_classes: int) -> Any:
    """Return the confusion matrices of sources whose errors fall evenly on the wrong classes."""
    hit, right = accuracy[:, None, None], np.eye(n_classes)
    return hit * right + (1 - hit) / (n_classes - 1) * (1 - right)
