"""What a label model decides from who labelled what, before anything is learned."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse, special

from bayescal.core.types import Codes, Floats, Mask
from bayescal.crowd.mixture import UNSEEN, Given
from bayescal.crowd.votes import cross_count, vote_counts
from bayescal.data import Labels
from bayescal.inference import Structure

#: What stands for a rater who is no rule, or who is in no pool.
NONE = -1
#: Levels that vary within raters differ if chance would so seldom make them look as they do.
_SIGNIFICANCE = 0.01
#: Raters who name one class are rules if, beyond chance, they give this share of the labels.
_RULES_SHARE = 0.25
#: Whoever labels more than this share of the items is not choosing when to answer.
_NEARLY_ALL = 0.95
#: A rater is among the first to be asked if they label some of this share of the items, those with
#: the fewest labels. Other raters decide an item's pool only in their absence.
_FEWEST, _ASKED_LATER = 0.05, 1e-3
#: A pool shares no more than this part of its items with raters outside it.
_MOST_OUTSIDE = 0.4
#: Pools are sought among so many pairs of labels at most.
_MOST_PAIRS = 2 * 10**6
#: With two classes a rater's ways and habit already span every matrix above chance, so the labels
#: cannot show how far matrices stray from them.
_BINARY_CONCENTRATION = 20.0
#: By the camp's share of the labels: the mean of the chance that it is the side misled, and how
#: many disputes that is worth. Between even sides the prior is firm, or noise would pick a winner.
#: It leans a little against the camp, whose copied labels would otherwise win every close call.
_CAMP_SHARES, _SIDE_MEANS, _SIDE_WEIGHTS = (0.35, 0.5, 0.65), (0.75, 0.55, 0.45), (4, 40, 40)
#: A near miss goes one class away, and on average this share of the scale further.
_REACH = 1 / 12


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RaterStructure(Structure):
    """The structure of a model in which raters differ.

    Attributes
    ----------
    n_classes : int
        The number of classes.
    by_level : bool
        Whether each level of expertise has a population of raters.
    tilted : bool
        Whether, instead, each level has an effect on the log-odds of every rater's right answers.
    usual_level : numpy.ndarray
        Each rater's most frequent level.
    level_shares : numpy.ndarray
        The share of the ratings at each level.
    """

    n_classes: int
    by_level: bool
    tilted: bool
    usual_level: Codes
    level_shares: Floats

    def population(self, rater: Codes, level: Codes) -> Codes:
        """Return the population of each rater at a level, or `UNSEEN` if it could be any."""
        if not self.by_level:
            return np.zeros_like(level)
        return np.where((level == UNSEEN) & (rater != UNSEEN), self.usual_level[rater], level)

    @property
    def population_shares(self) -> Floats:
        """The share of the ratings in each population."""
        return self.level_shares if self.by_level else np.ones(1)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CautiousStructure(RaterStructure):
    """The structure of `Cautious`. An array by rater ends in an entry for a rater who is new.

    Attributes
    ----------
    ordered : bool
        Whether there are near misses.
    detailed : bool
        Whether each rater has a matrix and a habit.
    repeats : bool
        Whether some rater labels an item more than once.
    pool, pool_weight : numpy.ndarray
        Each rater's pool or `NONE`, and their say in the pool of an item.
    named, rule : numpy.ndarray
        For a rater who is a rule, their class and the position of their ``pull``; else `NONE`.
    rule_weight : numpy.ndarray
        What each rule's vote counts for.
    camp : numpy.ndarray
        Whether each rater is in the camp.
    camp_share : float
        The camp's share of the labels.
    blend : numpy.ndarray
        By side, state and class, the weight of that row of a rater's matrix in their response.
        Any weight that is left goes to all classes alike.
    owner : numpy.ndarray or None
        By rater and level, the position of a matrix, in saved fits with several to a rater.
    """

    ordered: bool
    detailed: bool
    repeats: bool
    pool: Codes
    pool_weight: Floats
    named: Codes
    rule: Codes
    rule_weight: Floats
    camp: Mask
    camp_share: float
    blend: Floats
    owner: Codes | None = None

    @property
    def n_pools(self) -> int:
        """The number of pools, whose items have class shares of their own."""
        return int(self.pool.max()) + 1

    @property
    def has_rules(self) -> bool:
        """Whether any rater is a rule."""
        return bool(self.rule.max() != NONE)

    @property
    def concentration(self) -> float:
        """The concentration of the matrices, or 0 if it is learned."""
        return _BINARY_CONCENTRATION if self.n_classes == 2 else 0.0

    @cached_property
    def aims(self) -> Floats:
        """Where each way but habit lands, shaped ``(way, class, given)``."""
        right = np.eye(self.n_classes)
        if not self.ordered:
            return right[None]
        further = _REACH * (self.n_classes - 1)
        gap = np.arange(self.n_classes) - np.arange(self.n_classes)[:, None]
        high = np.triu((further / (1 + further)) ** np.abs(gap), 1)
        high[-1, -1] = 1  # nothing lies above the top class
        high /= high.sum(axis=1, keepdims=True)
        return np.stack([right, high, high[::-1, ::-1]])

    @property
    def side_prior(self) -> tuple[float, float]:
        """The beta prior of the chance that, in a dispute, the camp is the side that is misled."""
        mean, weight = (
            float(np.interp(self.camp_share, _CAMP_SHARES, values))
            for values in (_SIDE_MEANS, _SIDE_WEIGHTS)
        )
        return weight * mean, weight * (1 - mean)

    def item_pools(self, given: Given) -> Codes:
        """Return the pool with most say among each item's raters, or `n_pools` if there is none."""
        met = _met(given.item, given.rater % len(self.pool), len(self.pool)).tocoo()
        kept = self.pool[met.col] != NONE
        item, rater = met.row[kept], met.col[kept]
        shape = met.shape[0], self.n_pools + 1
        say = sparse.csr_array((self.pool_weight[rater], (item, self.pool[rater])), shape)
        return _strongest(say, self.n_pools)

    def firings(self, given: Given) -> sparse.csr_array:
        """Add up the votes of the rules, with a row for each item and class, by `rule`."""
        fired = self.named[given.rater] == given.label
        if self.repeats:
            fired &= given.repeats.earlier == 0
        shape = (given.item[-1] + 1) * self.n_classes, self.rule.max() + 1
        where = (given.item * self.n_classes + given.label)[fired], self.rule[given.rater[fired]]
        return sparse.csr_array((self.rule_weight[given.rater[fired]], where), shape)


def disputes(n_classes: int, *, disputed: bool) -> Floats:
    """Return the `blend` of clear items, and then of each way to mislead the others or the camp.

    The states are numbered ``kind * classes + class``. Without disputes there is nothing to blend.
    """
    if not disputed:
        return np.zeros((1, 0, n_classes))
    shifts = [(0, 0), *(pair for n in range(1, n_classes) for pair in ((n, 0), (0, n)))]
    heard = (np.transpose(shifts)[..., None] + np.arange(n_classes)) % n_classes
    return np.eye(n_classes)[heard.reshape(2, -1)]


def level_counts(labels: Labels) -> Codes:
    """Count the ratings by rater and level."""
    return cross_count(labels.rater, labels.level, (labels.n_raters, labels.n_levels))


def levels_differ(labels: Labels) -> bool:
    """Test whether agreement with an item's other labels, or with its gold, depends on level."""
    others = np.diff(labels.item_start)[labels.item] - 1
    agreement = (vote_counts(labels)[labels.item, labels.label] - 1) / np.maximum(others, 1)
    usable = others > 0
    if labels.gold is not None:
        gold = labels.gold[labels.item]
        agreement = np.where(gold < 0, agreement, gold == labels.label)
        usable |= gold >= 0
    agreement, level = agreement[usable], labels.level[usable]
    n = np.bincount(level)
    if (n > 0).sum() < 2 or not agreement.var():
        return False
    between = (np.bincount(level, agreement - agreement.mean()) ** 2 / np.maximum(n, 1)).sum()
    return bool(special.chdtrc((n > 0).sum() - 1, between / agreement.var()) < _SIGNIFICANCE)


def find_rules(labels: Labels) -> Codes:
    """Return the class of each rater who names one class or abstains, and `NONE` for the others.

    A person with few labels, or of a rare class, may give one class by chance. So the data as a
    whole must show that such raters are no accident.
    """
    n, named = np.bincount(labels.rater, minlength=labels.n_raters), np.zeros(labels.n_raters, int)
    named[labels.rater] = labels.label
    others = np.bincount(labels.rater, labels.label != named[labels.rater], labels.n_raters)
    abstains = (n > 0) & (n < _NEARLY_ALL * labels.n_items)
    sizes, raters = np.unique(n[abstains], return_counts=True)
    by_chance = ((np.bincount(labels.label) / len(labels)) ** sizes[:, None]).sum(axis=1)
    constant = abstains & (others == 0)
    beyond = n[constant].sum() - (sizes * raters) @ by_chance
    return np.where(constant & (beyond > _RULES_SHARE * len(labels)), named, NONE)


def rule_weights(labels: Labels, named: Codes) -> Floats:
    """Weigh each rule by its inverse frequency, since a narrow rule is surer than a broad one."""
    n = np.bincount(labels.rater, Given.of(labels).repeats.earlier == 0, len(named))
    n *= named != NONE
    weight = np.log1p(labels.n_items / np.maximum(n, 1))
    return weight / np.average(weight, weights=n)


def find_pools(labels: Labels, counted: Mask) -> tuple[Codes, Floats]:
    """Return each rater's pool, and their say in an item's, going by the `counted` ratings.

    A pool is a group of raters who mostly share their items with each other. Who
    was asked later may depend on the labels already given, which would then count twice. So the
    first to be asked decide an item's pool.
    """
    size, item, rater = labels.n_raters, labels.item[counted], labels.rater[counted]
    pool, weight = np.full(size, NONE), np.full(size, _ASKED_LATER)
    if not len(item):
        return pool, weight
    met = _met(item, rater, size)
    n = np.diff(met.indptr)
    weight[met[n <= np.quantile(n[n > 0], _FEWEST)].indices] = 1
    pool[rater] = _communities(_shared_items(met))[rater]
    # The largest pool comes first, and so takes the items on which pools tie.
    work = np.bincount(pool[rater], weight[rater])
    place = np.argsort(np.argsort(-work, kind="stable"))
    return np.where((pool != NONE) & (np.count_nonzero(work) > 1), place[pool], NONE), weight


def _met(item: Codes, rater: Codes, n_raters: int) -> sparse.csr_array:
    """Mark, by item and rater, who labelled what."""
    return sparse.csr_array((np.ones(len(item)), (item, rater)), (item[-1] + 1, n_raters)).sign()


def _shared_items(met: sparse.csr_array) -> sparse.coo_array:
    """Count the items that each two raters share, each by the rater's part in its pairs."""
    n = np.diff(met.indptr)
    item, place = np.repeat(np.arange(len(n)), n), np.arange(met.nnz) - met.indptr[:-1].repeat(n)
    # Each label is paired with some of the item's others, and with all of them if they are few.
    rounds = min(n.max() - 1, max(1, _MOST_PAIRS // met.nnz))
    shared, rng = sparse.csr_array((met.shape[1],) * 2), np.random.default_rng(0)
    first, others = rng.integers(2**30, size=met.nnz), n[item] - 1
    for step in range(rounds):
        at = np.flatnonzero(others > step)
        partner = at - place[at] + (place[at] + 1 + (first[at] + step) % others[at]) % n[item[at]]
        pairs = 1 / np.minimum(others[at], rounds), (met.indices[at], met.indices[partner])
        shared += sparse.csr_array(pairs, shared.shape)
    return (shared + shared.T).tocoo()


def _communities(shared: sparse.coo_array) -> Codes:
    """Join each group to its closest neighbour, while it shares much with outsiders."""
    group, work = np.arange(shared.shape[0]), np.bincount(shared.row, shared.data, shared.shape[0])
    # A chair who meets every team must not make their own team look open to all.
    usual = np.median(work[shared.row]) if shared.nnz else 0.0
    counted = shared.data * np.minimum(1, usual / work[shared.row])
    while True:
        size, ends = group.max() + 1, (group[shared.row], group[shared.col])
        total, outside = np.bincount(group, work), ends[0] != ends[1]
        loose = np.flatnonzero(np.bincount(ends[0], counted * (outside - _MOST_OUTSIDE), size) > 0)
        if not len(loose):
            return group
        # A rater who meets everyone is close to no one.
        closeness = shared.data[outside] / np.sqrt(total[ends[1][outside]])
        links = sparse.csr_array((closeness, (ends[0][outside], ends[1][outside])), (size, size))
        joined = np.ones(len(loose)), (loose, _strongest(links, NONE)[loose])
        graph = sparse.csr_array(joined, (size, size))
        group = sparse.csgraph.connected_components(graph, directed=False)[1][group]


def _strongest(table: sparse.csr_array, empty: int) -> Codes:
    """Return the first column at which each row is largest, or `empty` if it has no entry."""
    table.sum_duplicates()
    n, found = np.diff(table.indptr), np.full(table.shape[0], empty)
    if table.nnz:
        top = np.maximum.reduceat(table.data, table.indptr[:-1][n > 0]).repeat(n[n > 0])
        columns = np.where(table.data == top, table.indices, table.shape[1])
        found[n > 0] = np.minimum.reduceat(columns, table.indptr[:-1][n > 0])
    return found
