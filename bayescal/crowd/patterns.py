"""Items reduced to their distinct vote patterns, for rules that know raters only by level."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayescal.core.types import Codes, Floats
from bayescal.crowd.mixture import distinct
from bayescal.crowd.votes import cross_count, gold_codes, log_odds, softmax
from bayescal.data import Labels
from bayescal.data.labels import NO_GOLD


@dataclass(frozen=True, eq=False, kw_only=True)
class Patterns:
    """The distinct ways in which items' votes fall, by level.

    A pattern has a slot for each class that got a vote. The other classes share its first slot.
    Classes of equal share are interchangeable, so their order makes no new pattern.

    Attributes
    ----------
    votes : numpy.ndarray
        Counts shaped ``(pattern, slot, level)``.
    prior : numpy.ndarray
        The total share of the classes in each ``(pattern, slot)``; 0 for a spare slot.
    count : numpy.ndarray
        The number of items without gold that have each pattern.
    gold_right, total : numpy.ndarray
        By level, the labels that match a gold answer, and all labels.
    """

    votes: Floats
    prior: Floats
    count: Codes
    gold_right: Floats
    total: Floats
    _shares: Floats
    _pattern: Codes
    _slot_class: Codes

    def slot_proba(self, accuracy: Floats) -> Floats:
        """Return the chance that each slot holds the true class, for any stack of accuracies."""
        weights = log_odds(np.minimum(accuracy, 1 - 1e-16), len(self._shares))
        with np.errstate(divide="ignore"):
            return softmax(np.inner(weights, self.votes) + np.log(self.prior))

    def by_item(self, slot_proba: Floats) -> Floats:
        """Spread the probabilities of each pattern's slots over its items' classes."""
        rest = np.divide(
            slot_proba[:, 0], self.prior[:, 0], out=np.zeros(len(slot_proba)), where=self._has_rest
        )
        proba = np.outer(rest[self._pattern], self._shares)
        item, slot = np.nonzero(self._slot_class >= 0)
        proba[item, self._slot_class[item, slot]] = slot_proba[self._pattern[item], slot]
        return proba

    @property
    def _has_rest(self) -> np.ndarray:
        return ~self.votes[:, 0].any(axis=1)


def vote_patterns(labels: Labels, shares: Floats | None = None) -> Patterns:
    """Group the items by their votes, given the share of each class."""
    n_classes, n_levels = labels.n_classes, labels.n_levels
    shares = np.full(n_classes, 1 / n_classes) if shares is None else shares
    # A cell is an item and a class that it got votes for. Cells come in the order of the items.
    cell, cells = pd.factorize(labels.item * n_classes + labels.label)
    item, voted = np.divmod(cells, n_classes)
    votes = cross_count(cell, labels.level, (len(cells), n_levels))
    kind, example = distinct(*votes.T, np.unique(shares, return_inverse=True)[1][voted])

    n_voted = np.bincount(item)
    n_slots = min(int(n_voted.max()) + 1, n_classes)
    table = np.full((labels.n_items, n_slots), -1)
    table[item, np.arange(len(cells)) - (n_voted.cumsum() - n_voted)[item]] = (
        kind * n_classes + voted
    )
    table.sort(axis=1)
    kinds = table // n_classes
    pattern, first = distinct(*kinds.T)

    # An empty slot has kind -1, which reads the zeros appended here.
    slots = kinds[first]
    prior = np.append(shares[voted[example]], 0)[slots]
    rest = np.maximum(1 - prior.sum(axis=1), np.finfo(float).tiny)
    prior[:, 0] = np.where(slots[:, 0] < 0, rest, prior[:, 0])
    gold = gold_codes(labels)
    return Patterns(
        votes=np.vstack([votes[example], np.zeros(n_levels)])[slots],
        prior=prior,
        count=np.bincount(pattern[gold == NO_GOLD], minlength=len(first)),
        gold_right=votes[gold[item] == voted].sum(axis=0, dtype=float),
        total=np.bincount(labels.level, minlength=n_levels).astype(float),
        _shares=shares,
        _pattern=pattern,
        _slot_class=np.where(table < 0, -1, table - kinds * n_classes),
    )


def fill_unused(accuracy: Floats, labels: Labels) -> Floats:
    """Extend the accuracies of the levels in use to those without labels, keeping their order."""
    used = np.flatnonzero(np.bincount(labels.level))
    ordered = used < labels.n_ordered_levels
    known = ordered if ordered.any() else ~ordered
    filled = np.interp(np.arange(labels.n_levels), used[known], accuracy[known])
    filled[used] = accuracy
    return filled
