"""A pool is a set of items that compete with each other: for places, or for money."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np

from bayescal.core.types import Codes, Floats, Mask
from bayescal.decisions import budget, selection
from bayescal.decisions.lottery import TICKETS

#: How many variants of a selection are tried, by what it maximises: an exact solution is dear.
_VARIANTS = {"rank": 64, "total": 8}
_BATCHES, _CUTS = 32, 5
_LEAST_DRAWS = 100  # with fewer, the sampler's own warning says that nothing is settled


@dataclass(frozen=True, eq=False, kw_only=True)
class Evidence:
    """Arrays by item, all turned so that high is best.

    Attributes
    ----------
    merit, plain : numpy.ndarray
        The estimated quality, and what it would be without a model.
    draws : numpy.ndarray or None
        The posterior's draws of merit, chain after chain; None for a point estimate.
    twin : numpy.ndarray
        A number shared by the items that the fit cannot tell apart.
    luck : numpy.ndarray
        Uniform numbers from the fit's seed. In an exact tie the lower wins.
    worthless : float
        The merit of an item that adds nothing to a selection's total.
    """

    merit: Floats
    plain: Floats
    draws: Floats | None
    twin: Codes
    luck: Floats
    worthless: float

    def of(self, items: Codes) -> Self:
        """Keep the items at these rising positions."""
        if len(items) == len(self.merit):
            return self
        arrays = {name: getattr(self, name)[items] for name in ("merit", "plain", "twin", "luck")}
        return replace(self, **arrays, draws=None if self.draws is None else self.draws[:, items])

    def batches(self) -> list[Floats]:
        """Cut the draws into stretches that are nearly independent of each other."""
        if self.draws is None or len(self.draws) < _LEAST_DRAWS:
            return []
        return np.array_split(self.draws, _BATCHES)

    def tickets(self) -> Floats:
        """Return the draw behind each ticket of a lottery under a budget."""
        assert self.draws is not None
        return self.draws[np.arange(TICKETS) * len(self.draws) // TICKETS].astype(float)


@dataclass(frozen=True, eq=False, kw_only=True)
class Outcome:
    """The columns of `QualityFit.select` for one pool.

    Under a budget, `tickets` holds the selection of each ticket of the lottery, one to a row.
    The `gap` is the most, as a share, by which a selection's total may fall short of the best.
    """

    p_top: Floats
    selected: Mask
    moved: Mask
    tied: Mask
    close: Mask
    tickets: Mask | None = None
    gap: float = 0.0


@dataclass(frozen=True, eq=False)
class Places:
    """The `items`, by position, that compete for `k` places."""

    items: Codes
    k: int

    def choose(self, merit: Floats, worthless: float) -> Mask:
        """Return what each row of `merit` would select, if it were the truth."""
        chosen = np.zeros(merit.shape, dtype=bool)
        np.put_along_axis(chosen, np.argpartition(-merit, self.k - 1)[:, : self.k], True, axis=1)
        return chosen

    def bar(self, evidence: Evidence, item: int) -> float:
        """Return the merit that an item needs to rank within the places, given the others'."""
        rivals = np.sort(np.delete(evidence.merit, item))[::-1]
        return float(np.r_[np.inf, rivals, -np.inf][self.k])

    def decide(self, evidence: Evidence) -> Outcome:
        """Take the items that are most likely to be among the best `k`."""
        k, merit, luck, everyone = self.k, evidence.merit, evidence.luck, np.arange(len(self.items))
        close = np.zeros(len(merit), dtype=bool)
        if not k:
            return Outcome(p_top=0.0 * close, selected=close, moved=close, tied=close, close=close)
        if evidence.draws is None:
            p_top = selection.top_share(merit, k)
        else:
            p_top = evened(selection.top_probability(evidence.draws, k, everyone), evidence.twin)
        selected, tied = selection.take_top(p_top, merit, k, luck)
        if batches := evidence.batches():
            by_batch = [selection.top_probability(batch, k, everyone) for batch in batches]
            for other in _reruns(p_top, by_batch, evidence.twin):
                close |= selection.take_top(other, merit, k, luck)[0] != selected
        # An item that the plain estimate leaves tied at the cut is on neither side of it.
        plain = selection.top_share(evidence.plain, k)
        moved = np.where(selected, plain == 0, plain == 1)
        close = evened(1.0 * close, evidence.twin) > 0
        return Outcome(p_top=p_top, selected=selected, moved=moved, tied=tied, close=close)

    def among(self, keep: Mask) -> "Places":
        """Return the same places for only some of the items."""
        return Places(self.items[keep], min(self.k, int(keep.sum())))

    def whatever(self, keep: Mask, evidence: Evidence, *, lottery: bool) -> Mask:
        """Return rows of what the items to `keep` could get, however the others fare.

        `evidence` is of those items alone.
        """
        assert evidence.draws is not None
        few, many = max(self.k - int((~keep).sum()), 0), self.among(keep).k
        everyone = np.arange(len(evidence.merit))
        rows = [everyone < 0] if not few else []
        for cut in {*np.linspace(few, many, _CUTS).round().astype(int)} - {0}:
            p_top = evened(selection.top_probability(evidence.draws, cut, everyone), evidence.twin)
            if lottery:
                rows += [p_top == 1, p_top > 0]
            else:
                counts = {few, many} - {0}
                rows += [
                    selection.take_top(p_top, evidence.merit, k, evidence.luck)[0] for k in counts
                ]
        return np.array(rows)


@dataclass(frozen=True, eq=False)
class Purse:
    """The `items`, by position, that compete for one budget."""

    items: Codes
    limits: budget.Limits
    maximize: str

    def choose(self, merit: Floats, worthless: float, start: Mask | None = None) -> Mask:
        """Return what each row of `merit` would select, if it were the truth."""
        if self.maximize == "rank":
            return budget.down_the_ranking(merit, self.limits)
        start = np.zeros(len(self.items), dtype=bool) if start is None else start
        return budget.nearly_most_worth(merit - worthless, self.limits, start)

    def bar(self, evidence: Evidence, item: int) -> float:
        """Return the merit that an item needs to be selected, given the others'."""
        worth = _untied(evidence.merit, evidence.luck) - evidence.worthless
        needed = budget.rank_needed if self.maximize == "rank" else budget.worth_needed
        if not self.limits.admits(item):
            return np.inf
        return needed(worth, self.limits, item) + evidence.worthless

    def decide(self, evidence: Evidence) -> Outcome:
        """Spend the budget by the estimates, and again by each of many draws for the chances."""
        merit, luck = evidence.merit, evidence.luck
        rng = np.random.default_rng(luck.view(np.uint64))
        by_luck, gap = self._under_every_luck(merit, evidence, rng)
        selected = by_luck[0]
        by_plain = self._under_every_luck(evidence.plain, evidence, rng)[0]

        alike = np.c_[evidence.twin, self.limits.cost, self.limits.track]
        kind = np.unique(alike, axis=0, return_inverse=True)[1].ravel()
        close = np.zeros(len(merit), dtype=bool)
        if batches := evidence.batches():
            others = _reruns(merit, [b.mean(axis=0, dtype=float) for b in batches], evidence.twin)
            others = _untied(others[: _VARIANTS[self.maximize]], luck)
            close = (self._exactly(others, evidence.worthless, selected)[0] != selected).any(axis=0)

        if evidence.draws is None:
            tickets = by_luck[np.arange(TICKETS) % len(by_luck)]
        else:
            draws = evidence.tickets()
            draws = _untied(draws, rng.random(draws.shape))
            tickets = self.choose(draws, evidence.worthless, selected)
        tickets = _dealt_evenly(tickets, kind)
        return Outcome(
            p_top=tickets.mean(axis=0),
            selected=selected,
            moved=(by_plain != selected).all(axis=0),
            tied=evened(1.0 * (by_luck != selected).any(axis=0), kind) > 0,
            close=evened(1.0 * close, kind) > 0,
            tickets=tickets,
            gap=gap,
        )

    def among(self, keep: Mask) -> "Purse":
        """Return the same budget for only some of the items."""
        return Purse(self.items[keep], self.limits.beside(keep, keep & False), self.maximize)

    def whatever(self, keep: Mask, evidence: Evidence, *, lottery: bool) -> Mask:
        """Return rows of what the items to `keep` could get, however the others fare.

        The others matter only through the money and the places that they take. Every set of them
        is tried or, if they are many, a sample. `evidence` is of the items to keep alone.
        """
        others, most = int((~keep).sum()), _VARIANTS[self.maximize]
        if 2**others <= most:
            sets = np.array(list(product([False, True], repeat=others)))
        else:
            sets = (
                np.random.default_rng(0).random((most, others)) < np.linspace(0, 1, most)[:, None]
            )
        priority = np.zeros((len(sets), len(keep)))
        priority[:, ~keep] = sets
        sets = budget.down_the_ranking(priority, self.limits) & (priority > 0)  # those that fit
        rows = []
        for taken in np.unique(sets, axis=0):
            rest = Purse(self.items[keep], self.limits.beside(keep, taken), self.maximize)
            if lottery:
                tickets = rest.choose(evidence.tickets(), evidence.worthless)
                rows += [tickets.all(axis=0), tickets.any(axis=0)]
            else:
                merit = _untied(evidence.merit, evidence.luck[None])
                rows += [*rest._exactly(merit, evidence.worthless)[0]]
        return np.array(rows)

    def _under_every_luck(
        self, values: Floats, evidence: Evidence, rng: np.random.Generator
    ) -> tuple[Mask, float]:
        """Select by `values`: first with ties broken by the fit's luck, then in other ways."""
        tier, luck = selection.tiers(values), evidence.luck[None]
        if tier.max() + 1 < len(tier):
            others = rng.random((_VARIANTS[self.maximize] - 2, len(tier)))
            luck = np.vstack([luck, 1 - luck, others])
        return self._exactly(_untied(evened(values, tier), luck), evidence.worthless)

    def _exactly(
        self, merit: Floats, worthless: float, start: Mask | None = None
    ) -> tuple[Mask, float]:
        """Select by each row of `merit`, and give the gap of the first."""
        if self.maximize == "rank":
            return budget.down_the_ranking(merit, self.limits), 0.0
        found = [budget.most_worth(row - worthless, self.limits, start) for row in merit]
        return np.array([taken for taken, _ in found]), found[0][1]


def evened(values: Floats, twin: Codes) -> Floats:
    """Average over twins, whose Monte Carlo error must not pass for a reason to prefer one."""
    return np.bincount(twin, values)[twin] / np.bincount(twin)[twin]


def _reruns(estimate: Floats, by_batch: list[Floats], twin: Codes) -> Floats:
    """Return what a Monte Carlo `estimate` could have been under other seeds, one to a row.

    A batch's deviation over the root of the number of batches has the size of the estimate's own
    error, and two runs differ by root two times that. Each deviation is used in both directions.
    """
    errors = np.array([evened(batch, twin) - estimate for batch in by_batch])
    errors *= np.sqrt(2 / (len(errors) - 1))
    return estimate + np.stack([errors, -errors], axis=1).reshape(-1, len(estimate))


def _untied(values: Floats, luck: Floats) -> Floats:
    """Lower each value by its luck, too slightly to reorder any that differ."""
    return values - 1e-10 * (np.abs(values).max() or 1) * luck


def _dealt_evenly(tickets: Mask, kind: Codes) -> Mask:
    """Deal the wins of items that are alike in every way round them, to even their chances."""
    for shared in np.flatnonzero(np.bincount(kind) > 1):
        members = np.flatnonzero(kind == shared)
        wins = tickets[:, members].sum(axis=1, keepdims=True)
        first = wins.cumsum(axis=0) - wins
        tickets[:, members] = (np.arange(len(members)) - first) % len(members) < wins
    return tickets
