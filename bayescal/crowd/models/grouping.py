"""Which ratings share an accuracy: those of one rater, or of one rater at one level."""

from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse, special

from bayescal.core.types import Codes, Floats
from bayescal.crowd.mixture import UNSEEN, distinct_sources
from bayescal.crowd.votes import vote_counts
from bayescal.data import Labels

#: Levels that vary within raters are used if chance would so seldom make them look as different.
_SIGNIFICANCE = 0.01


@dataclass(frozen=True, eq=False)
class Grouping:
    """The sources of a set of labels, sorted by rater and then by level.

    Attributes
    ----------
    rater, level : numpy.ndarray
        Those of each source. Every level is 0 if expertise is not used.
    source : numpy.ndarray
        The source of each rating.
    by_level : bool
        Whether expertise is used.
    n_raters, n_levels : int
        How many the model tells apart.
    """

    rater: Codes
    level: Codes
    source: Codes
    by_level: bool
    n_raters: int
    n_levels: int

    @cached_property
    def splits_raters(self) -> bool:
        """Whether any rater answers at several levels."""
        return bool((np.diff(self.rater) == 0).any())

    @cached_property
    def level_shares(self) -> Floats:
        """The share of the ratings at each level."""
        return np.bincount(self.level[self.source], minlength=self.n_levels) / len(self.source)

    @cached_property
    def usual_level(self) -> Codes:
        """Each rater's most frequent level."""
        workload = np.zeros((self.n_raters, self.n_levels))
        workload[self.rater, self.level] = np.bincount(self.source, minlength=len(self.rater))
        return workload.argmax(axis=1)

    @cached_property
    def level_group(self) -> Codes:
        """For each level, a code shared with the levels that raters link it to."""
        links = np.ones(len(self.level)), (self.level, self.usual_level[self.rater])
        graph = sparse.csr_array(links, shape=(self.n_levels, self.n_levels))
        return sparse.csgraph.connected_components(graph, directed=False)[1].astype(np.int64)

    def locate(self, rater: Codes, level: Codes) -> tuple[Codes, Codes]:
        """Return the model's level and the source of each pair, or -1 where there is none."""
        if not self.by_level:
            level = np.zeros_like(level)
        level = np.where((level == UNSEEN) & (rater != UNSEEN), self.usual_level[rater], level)
        known, wanted = self.rater * self.n_levels + self.level, rater * self.n_levels + level
        source = np.searchsorted(known, wanted).clip(max=len(known) - 1)
        return level, np.where(known[source] == wanted, source, UNSEEN)


_known: WeakKeyDictionary[Labels, dict[bool | None, Grouping]] = WeakKeyDictionary()


def group(labels: Labels, use_expertise: bool | None) -> Grouping:
    """Return the grouping of these labels, which is remembered for as long as they live."""
    known = _known.setdefault(labels, {})
    if use_expertise not in known:
        if use_expertise is None:
            telling = not group(labels, True).splits_raters or _levels_differ(labels)
            known[None] = group(labels, telling)
        else:
            known[use_expertise] = _group(labels, use_expertise)
    return known[use_expertise]


def _group(labels: Labels, by_level: bool) -> Grouping:
    level = labels.level if by_level else np.zeros_like(labels.level)
    # A rater without ratings gets a source too, so that every rater has a matrix.
    idle = np.flatnonzero(np.bincount(labels.rater, minlength=labels.n_raters) == 0)
    rater, level, source = distinct_sources(
        np.append(labels.rater, idle), np.append(level, np.zeros_like(idle))
    )
    n_levels = labels.n_levels if by_level else 1
    return Grouping(rater, level, source[: len(labels)], by_level, labels.n_raters, n_levels)


def _levels_differ(labels: Labels) -> bool:
    """Test whether agreement with an item's other labels, or with its gold, depends on level."""
    others = np.diff(labels.item_start)[labels.item] - 1
    agreement = (vote_counts(labels)[labels.item, labels.label] - 1) / np.maximum(others, 1)
    usable = others > 0
    if labels.gold is not None:
        gold = labels.gold[labels.item]
        agreement, usable = (
            np.where(gold < 0, agreement, gold == labels.label),
            usable | (gold >= 0),
        )
    agreement, level = agreement[usable], labels.level[usable]
    n = np.bincount(level)
    if (n > 0).sum() < 2 or not agreement.var():
        return False
    between = (np.bincount(level, agreement - agreement.mean()) ** 2 / np.maximum(n, 1)).sum()
    return bool(special.chdtrc((n > 0).sum() - 1, between / agreement.var()) < _SIGNIFICANCE)
