"""The `Cautious` model at one draw, in NumPy."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from bayescal.core.types import Arrays, Codes, Floats
from bayescal.crowd.mixture import UNSEEN, Given, Mixture, Mixtures, distinct_sources
from bayescal.crowd.models.cautious.design import NONE, Design
from bayescal.crowd.models.cautious.kinds import FORKS
from bayescal.data import Labels
from bayescal.inference import Posterior


def cautious_mixtures(design: Design, posterior: Posterior, given: Given) -> Mixtures:
    """Return the mixtures for some ratings. A newcomer has the typical ways of their level."""
    grouping, shares_at = design.grouping, _shares(design, given)
    rater, level, position = distinct_sources(given.rater, given.level)
    source = grouping.locate(rater, level)[1]
    # At a level that is new to them, a rater answers as they usually do.
    level, source = grouping.locate(rater, np.where((source < 0) & (rater >= 0), UNSEEN, level))
    new, rule = source == UNSEEN, design.rule[rater]
    ruled, names = rule != NONE, design.names[rule[rule != NONE]]

    def at(point: Arrays) -> Mixture:
        shares, ways = shares_at(point), point["ways"][source].astype(float)
        typical = np.atleast_2d(point["typical"])
        ways[new] = np.vstack([typical, grouping.level_shares @ typical])[level[new]]
        if not design.detailed:
            ways[ruled] = np.arange(ways.shape[1]) == ways.shape[1] - 1
            habit = np.full((len(ways), design.n_classes), 1 / design.n_classes)
            habit[ruled] = names
            return _OfWays(shares, ways[:, -1:, None] * habit[:, None], None, ways[:, :-1], design)
        response = point["confusion"][source].astype(float)
        guess = ways[new, -1:, None] / design.n_classes
        response[new] = np.tensordot(ways[new, :-1], design.aims, 1) + guess
        if design.forks:
            shares = design.kinds.weights(shares, [point.get(fork, 0.0) for fork in FORKS])
            response = design.kinds.response(response, design.camp[rater])
        response[ruled] = names[:, None]
        return Mixture(shares, response, design.kinds.classes if design.forks else None)

    return Mixtures(posterior, at, position, len(rater))


def _shares(design: Design, given: Given) -> Callable[[Arrays], Floats]:
    """Return the function of a draw that gives the class shares: each item's, if they differ."""
    pool, firings = design.item_pools(given), design.firings(given)

    def at(point: Arrays) -> Floats:
        shares = point["shares"].astype(float)
        if design.n_pools:
            shares = np.vstack([point["pool_shares"], shares])[pool]
        if len(design.named):
            shares = shares + firings @ (point["pull"][:, None] * design.names)
            shares /= shares.sum(axis=1, keepdims=True)
        return shares

    return at


@dataclass(frozen=True)
class _OfWays(Mixture):
    """A mixture of raters who have only their ways, which never lays out all their matrices.

    Its `response` holds only what is given from habit, in one row that serves every class.
    """

    ways: Floats = None  # type: ignore[assignment]
    design: Design = None  # type: ignore[assignment]

    @cached_property
    def _habit(self) -> Floats:
        return self.response[:, 0]

    def of_cells(self, source: Codes, label: Codes) -> Floats:
        aimed = np.einsum("nw,wkn->nk", self.ways[source], self.design.aims[:, :, label])
        return aimed + self._habit[source, label, None]

    def of_states(self, source: Codes, state: Codes) -> Floats:
        aimed = np.einsum("nw,wng->ng", self.ways[source], self.design.aims[:, state])
        return aimed + self._habit[source]

    def accuracy(self) -> Floats:
        return (self.ways @ self.design.aims.diagonal(0, 1, 2) + self._habit) @ self.shares

    def confusion(self) -> Floats:
        return np.tensordot(self.ways, self.design.aims, 1) + self.response

    def expected_use(self, labels: Labels, source: Codes, work: sparse.csr_array) -> Floats:
        weights = np.broadcast_to(self.weights, (labels.n_items, labels.n_classes))
        use, shape = work @ self._habit, (labels.n_raters, labels.n_items)
        for chance, aim in zip(self.ways.T, self.design.aims, strict=True):
            met = sparse.csr_array((chance[source], (labels.rater, labels.item)), shape)
            use += met @ weights @ aim
        return use
