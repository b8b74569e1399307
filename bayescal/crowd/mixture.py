"""The form that every label model takes, given one value of its parameters.

An item is in one of a few hidden states, each of which belongs to a class. Given the state,
its labels are independent, with a distribution that depends on their source: a rater at a level.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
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
    """

    weights: Floats
    response: Floats
    classes: Codes | None = None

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
        """Return the probability of each label, from each source in its state."""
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
        return categorical(self.of_states(source, state[labels.item]), len(labels), rng)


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


def distinct_sources(rater: Codes, level: Codes) -> tuple[Codes, Codes, Codes]:
    """Return the rater and level of each distinct pair, and each rating's pair."""
    width = int(level.max()) + 2
    pairs, source = np.unique((rater + 1) * width + level + 1, return_inverse=True)
    return pairs // width - 1, pairs % width - 1, source


class Evidence:
    """Labels laid out so that any number of mixtures can be weighed against them quickly."""

    def __init__(self, labels: Labels, source: Codes) -> None:
        self.labels = labels
        cells, cell = np.unique(source * labels.n_classes + labels.label, return_inverse=True)
        self._source, self._label = np.divmod(cells, labels.n_classes)
        self._counts = sparse.csr_array((np.ones(len(cell)), (labels.item, cell)))

    def states(self, mixture: Mixture) -> tuple[Floats, Floats]:
        """Return the probabilities of each item's states, and the log probability of its labels."""
        response = np.maximum(mixture.of_cells(self._source, self._label), _TINY)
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


def one_coin(accuracy: Floats, n_classes: int) -> Floats:
    """Return the confusion matrices of sources whose errors fall evenly on the wrong classes."""
    right = accuracy[:, None, None]
    return np.where(np.eye(n_classes, dtype=bool), right, (1 - right) / (n_classes - 1))
