"""What the `Cautious` model needs to know of who labelled what, before anything is learned."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse, special

from bayescal.core.types import Arrays, Codes, Floats, Mask
from bayescal.crowd.checks.camps import find_camp
from bayescal.crowd.checks.unclear import gain_from_unclear_items
from bayescal.crowd.mixture import Given
from bayescal.crowd.models.cautious.kinds import FORKS, SWAY, Kinds
from bayescal.crowd.models.grouping import Grouping, group
from bayescal.data import Labels

#: What stands for a rater who is no rule, or who has no pool.
NONE = -1
#: Raters get matrices of their own if all of those together have no more entries than this,
#: or than there are labels.
_MOST_ENTRIES = 300_000
#: A pattern in a rater's labels is taken for chance unless it is this unlikely.
_BY_CHANCE = 0.001
_LEAST_LABELS = 8
#: Whoever labels more than this share of the items is not choosing when to answer.
_NEARLY_ALL = 0.95
#: Fewer labels of an item than this cannot tell an unclear item from careless raters.
_LABELS_TO_SHOW_UNCLEAR = 3.5
#: Unclear items must raise the log-likelihood by this much. With no sign of them, their share would
#: wander against the raters' skill, slow the chains, and blur the probabilities.
_LEAST_GAIN = 2.0
#: With two classes a rater's ways and habit already span every matrix above chance, so the labels
#: cannot show how far matrices stray from them. The mean is then worth many labels, or few if
#: somebody is below chance.
_TIGHT, _LOOSE = 500.0, 20.0
#: Disputes add two states for each pair of classes, which beyond so many cost too much.
_CLASSES_FOR_CAMPS = 10
#: By the camp's share of the labels: the mean of the chance that it is the side misled, and how
#: many disputes that is worth. Between even sides the prior is firm, or noise would pick a winner.
#: It leans a little against the camp, whose copied labels would otherwise win every close call.
_CAMP_SHARES, _SIDE_MEANS, _SIDE_WEIGHTS = (0.35, 0.5, 0.65), (0.75, 0.55, 0.45), (4, 40, 40)
#: A near miss goes one class away, and on average this share of the scale further.
_REACH = 1 / 12


@dataclass(frozen=True, eq=False, kw_only=True)
class Design:
    """The terms of the model that a set of labels has room for.

    Attributes
    ----------
    grouping : Grouping
        The sources: raters, or raters at each level if they answer at several.
    detailed : bool
        Whether each source has a matrix and a habit. If not, there are no pools or unclear items.
    has_unclear : bool
        Whether items may be unclear.
    has_contrarian : bool
        Whether there are two classes, and some rater clearly answers against the others.
    camp : numpy.ndarray
        Whether each rater is in the clearest camp, with a further False for a rater who is new.
    camp_share : float
        The camp's share of the labels.
    rule, pool : numpy.ndarray
        Each rater's position among the rules and among the pools, or `NONE`. Both end in a
        further `NONE`, for a rater who is new. The most distinct pool comes first.
    named : numpy.ndarray
        The class that each rule names.
    """

    grouping: Grouping
    n_classes: int
    ordered: bool
    detailed: bool
    has_unclear: bool
    has_contrarian: bool
    camp: Mask
    camp_share: float
    rule: Codes
    named: Codes
    pool: Codes

    @property
    def n_sources(self) -> int:
        """The number of sources."""
        return len(self.grouping.rater)

    @property
    def n_pools(self) -> int:
        """The number of raters whose items have shares of their own."""
        return int(self.pool.max()) + 1

    @cached_property
    def kinds(self) -> Kinds:
        """The kinds of item."""
        return Kinds(self.n_classes, self.has_unclear, bool(self.camp.any()))

    @property
    def forks(self) -> list[str]:
        """The chances that decide an item's kind, of those that are learned."""
        disputes = self.kinds.has_disputes
        learned = self.has_unclear, disputes, disputes
        return [fork for fork, present in zip(FORKS, learned, strict=True) if present]

    @property
    def side_prior(self) -> tuple[float, float]:
        """The beta prior of the chance that the camp is the side that is misled."""
        mean, weight = (
            float(np.interp(self.camp_share, _CAMP_SHARES, values))
            for values in (_SIDE_MEANS, _SIDE_WEIGHTS)
        )
        return weight * mean, weight * (1 - mean)

    @property
    def ways(self) -> list[str]:
        """The ways in which an answer can come about."""
        return ["right", *(["high", "low"] if self.ordered else []), "habit"]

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

    @cached_property
    def names(self) -> Floats:
        """A row for each rule, with a 1 at its class."""
        return (self.named[:, None] == np.arange(self.n_classes)).astype(float)

    @property
    def fixed_concentration(self) -> float | None:
        """The concentration of the matrices, unless it is learned."""
        if self.n_classes > 2:
            return None
        return _LOOSE if self.has_contrarian else _TIGHT

    @property
    def dims(self) -> dict[str, tuple[str, ...]]:
        """The dims of the model's variables that have any."""
        source = "source" if self.grouping.splits_raters else "rater"
        return {
            "shares": ("class",),
            "pool_shares": ("pool", "class"),
            "pull": ("rule",),
            "typical": ("level", "way") if self.grouping.by_level else ("way",),
            "ways": (source, "way"),
            "habit": (source, "given"),
            "confusion": (source, "class", "given"),
        }

    def coords(self, labels: Labels) -> dict[str, Any]:
        """Return the labels of the dims that the data lack. Pools and rules go by their raters."""
        coords = {"way": self.ways, "source": np.arange(self.n_sources)}
        for dim, position in ("pool", self.pool), ("rule", self.rule):
            if len(raters := np.flatnonzero(position != NONE)):
                coords[dim] = labels.raters[raters[np.argsort(position[raters])]]
        return coords

    def fired(self, given: Given) -> Mask:
        """Mark the ratings in which a rule names its class."""
        return np.append(self.named, NONE)[self.rule[given.rater]] == given.label

    def firings(self, given: Given) -> sparse.csr_array:
        """Count, by item and rule, how often the rule named its class."""
        fired, shape = self.fired(given), (given.item[-1] + 1, len(self.named))
        where = given.item[fired], self.rule[given.rater[fired]]
        return sparse.csr_array((np.ones(fired.sum()), where), shape)

    def item_pools(self, given: Given) -> Codes:
        """Return the most distinct pool among each item's raters, or `n_pools` if none has one."""
        pool = np.where(self.pool == NONE, self.n_pools, self.pool)
        starts = np.flatnonzero(np.diff(given.item, prepend=-1))
        return np.minimum.reduceat(pool[given.rater], starts)

    def arrays(self) -> Arrays:
        """Return what was found in the labels, for a fit to keep."""
        return {f"design_{name}": np.asarray(getattr(self, name)) for name in _FOUND}


_FOUND = (
    "detailed",
    "has_unclear",
    "has_contrarian",
    "camp",
    "camp_share",
    "rule",
    "named",
    "pool",
)
_known: WeakKeyDictionary[Labels, dict[bool | None, Design]] = WeakKeyDictionary()


def design(labels: Labels, use_expertise: bool | None, kept: Arrays | None = None) -> Design:
    """Return the design of these labels, which is remembered for as long as they live.

    If `kept` holds a design's `arrays`, as the summaries of a saved fit do, it is not sought anew.
    """
    known = _known.setdefault(labels, {})
    if kept and "design_rule" in kept:
        stored = {name: np.asarray(kept[f"design_{name}"]) for name in _FOUND}
        found: dict[str, Any] = {k: v if v.ndim else v.item() for k, v in stored.items()}
    elif use_expertise in known:
        return known[use_expertise]
    else:
        found = _find(labels, len(group(labels, use_expertise).rater))
    known[use_expertise] = Design(
        grouping=group(labels, use_expertise),
        n_classes=labels.n_classes,
        ordered=labels.ordered and labels.n_classes > 2,
        **found,
    )
    return known[use_expertise]


def _find(labels: Labels, n_sources: int) -> dict[str, Any]:
    rules, named = _rules(labels)
    ordinary = ~np.isin(labels.rater, rules)
    n = np.bincount(labels.item[ordinary])
    detailed = n_sources * labels.n_classes**2 <= max(_MOST_ENTRIES, len(labels))
    searched, camp = bool(detailed and n.any()), np.zeros(labels.n_raters + 1, dtype=bool)
    if searched and labels.n_classes <= _CLASSES_FOR_CAMPS:
        camp[:-1] = find_camp(labels, ordinary)
    return {
        "detailed": detailed,
        "has_unclear": searched
        and bool(n @ n / n.sum() >= _LABELS_TO_SHOW_UNCLEAR)
        and gain_from_unclear_items(labels, ordinary, SWAY) > _LEAST_GAIN,
        "has_contrarian": labels.n_classes == 2 and _has_contrarian(labels),
        "camp": camp,
        "camp_share": camp[labels.rater].sum() / max(n.sum(), 1),
        "rule": _positions(rules, labels.n_raters),
        "named": named,
        "pool": _positions(_hosts(labels, ordinary) if searched else rules[:0], labels.n_raters),
    }


def _positions(chosen: Codes, n_raters: int) -> Codes:
    position = np.full(n_raters + 1, NONE)
    position[chosen] = np.arange(len(chosen))
    return position


def _has_contrarian(labels: Labels) -> bool:
    """Say whether some rater's labels, of two classes, fall as the others' on the item rise."""
    item, rater = labels.item, labels.rater
    own = labels.label - (np.bincount(rater, labels.label) / np.bincount(rater))[rater]
    products = own * (np.bincount(item, own)[item] - own)
    z = np.bincount(rater, products) / np.sqrt(np.bincount(rater, products**2) + 1)
    return bool(special.ndtr(z.min()) < _BY_CHANCE)


def _rules(labels: Labels) -> tuple[Codes, Codes]:
    """Return the raters who name one class or abstain, and their classes."""
    n, named = np.bincount(labels.rater, minlength=labels.n_raters), np.zeros(labels.n_raters, int)
    named[labels.rater] = labels.label
    others = np.bincount(labels.rater, labels.label != named[labels.rater], labels.n_raters)
    chance = (np.bincount(labels.label, minlength=labels.n_classes) / len(labels))[named]
    constant = (others == 0) & (n >= _LEAST_LABELS) & (chance ** (n - 1.0) < _BY_CHANCE)
    rules = np.flatnonzero(constant & (n < _NEARLY_ALL * labels.n_items))
    return rules, named[rules]


def _hosts(labels: Labels, ordinary: Mask) -> Codes:
    """Return the raters whose items got other votes than a random sample would, clearest first."""
    item, rater, label = labels.item[ordinary], labels.rater[ordinary], labels.label[ordinary]
    n = np.bincount(item, minlength=labels.n_items)
    votes = sparse.csr_array((1 / n[item], (item, label)), (labels.n_items, labels.n_classes))
    met = sparse.csr_array((np.ones(len(item)), (rater, item)), (labels.n_raters, labels.n_items))
    met, items = met.sign(), np.count_nonzero(n)
    mean, size = votes.sum(axis=0) / items, met.sum(axis=1)
    variance = np.maximum(votes.power(2).sum(axis=0) / items - mean**2, 1e-12)
    # A class that a rater should meet only once or twice makes no normal deviate: hence the 1.
    spread = np.outer(size * (1 - size / items), variance) + 1
    gap = ((met @ votes).toarray() - np.outer(size, mean)) ** 2 / spread
    freedom = labels.n_classes - 1
    oddness = gap.sum(axis=1) * freedom / labels.n_classes
    hosts = np.flatnonzero(special.chdtrc(freedom, oddness) < _BY_CHANCE)
    return hosts[np.argsort(-oddness[hosts], kind="stable")]
