"""Patterns in a matrix that independent ratings do not show. Blank cells are NaN."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from bayescal.core.types import Floats, Mask

_MOST_ROWS, _MOST_COLUMNS = 1000, 30  # for the searches whose cost grows faster than the table
_SCALE_TOPS = np.array([3, 4, 5, 7, 10, 100])


def exact_summary(numbers: Floats, *, last_only: bool = False) -> int | None:
    """Find a column that is the mean or the sum of the others, or a weighted sum of some."""
    used = np.flatnonzero(~constant(numbers) | last_only)
    numbers = numbers[:, used]
    filled = ~np.isnan(numbers)
    sums, counts = np.nansum(numbers, axis=1), filled.sum(axis=1)
    for at in range(len(used))[-1 if last_only else 0 :]:
        rows = filled[:, at] & (counts > 2)
        own = numbers[rows, at]
        total = sums[rows] - own
        mean = total / (counts[rows] - 1)
        if len(own) < 3 or not (spread := np.nanstd(numbers[rows], axis=1).mean()):
            continue
        # Whole numbers can agree by chance; fractions, or many rows, hardly do.
        telling = len(own) >= 8 or np.count_nonzero(mean % 1) >= 2 or (own > 1.9 * mean).sum() >= 5
        tolerance = min(0.051, spread / 4)
        if telling and any(np.allclose(own, to, rtol=0, atol=tolerance) for to in (mean, total)):
            return int(used[at])
    full = np.flatnonzero(filled.mean(axis=0) > 0.5)
    whole = numbers[:, full][filled[:, full].all(axis=1)][:_MOST_ROWS]
    if last_only or not 3 <= len(full) <= min(_MOST_COLUMNS, len(np.unique(whole, axis=0)) - 4):
        return None
    for at in reversed(range(len(full))):
        others = np.delete(whole, at, axis=1)
        weights = np.linalg.lstsq(others, whole[:, at])[0]
        fits = np.abs(others @ weights - whole[:, at]).max() < min(0.07, whole[:, at].std() / 10)
        if fits and weights.min() > -0.02 and np.count_nonzero(weights > 0.05) > 1:
            return int(used[full[at]])
    return None


def worked_out(own: Floats, others: Floats, bar: float, *, ordered: bool) -> str | None:
    """Name what `own` always is of the `others`, if a rater's chance of that is below `bar`."""
    rows = np.flatnonzero(~np.isnan(own) & ((~np.isnan(others)).sum(axis=1) > 1))[:_MOST_ROWS]
    if len(rows) < max(6, min(len(own), _MOST_ROWS) * 0.75) or not np.ptp(own[rows]):
        return None
    own, others = own[rows], others[rows, :_MOST_COLUMNS]
    # In each row, a rater would give this value about as often as the others do.
    near = np.abs(others - own[:, None]) <= (np.nanstd(others) / 4 if ordered else 0)
    chance = (near.sum(axis=1) + 0.5) / ((~np.isnan(others)).sum(axis=1) + 0.5)
    for name, values, tolerance in _statistics(others, ordered=ordered):
        decided = ~np.isnan(values)
        if (np.abs(own - values) <= tolerance)[decided].all() and chance[decided].prod() < bar:
            return name
    return None


def _statistics(cells: Floats, *, ordered: bool) -> Iterator[tuple[str, Floats, float]]:
    votes = (cells[:, :, None] == cells[:, None, :]).sum(axis=2)
    top = votes.max(axis=1)
    tied = (votes == top[:, None]).sum(axis=1) > top
    if not ordered:
        yield "majority", np.where(tied, np.nan, cells[range(len(cells)), votes.argmax(axis=1)]), 0
        return
    low, high = np.nanmin(cells, axis=1), np.nanmax(cells, axis=1)
    step = 0.5 if np.nanmax(cells % 1) == 0 else 0
    yield from (("median", np.nanmedian(cells, 1), 0), ("average", np.nanmean(cells, 1), step))
    yield from (("highest", high, 0), ("lowest", low, 0), ("range", high - low, 1e-9))
    yield from (("agreement", 1.0 * (high == low), 0), ("disagreement", 1.0 * (high > low), 0))
    for ddof in 0, 1:
        yield "standard deviation", np.nanstd(cells, axis=1, ddof=ddof), 0.051


def shares_of_a_total(numbers: Floats, fewest: int) -> slice | None:
    """Find adjacent columns that divide a total among them, as the votes for each class do."""
    width = numbers.shape[1]
    runs = combinations(range(width + 1), 2) if width <= _MOST_COLUMNS else [(0, width)]
    numbers = numbers[:_MOST_ROWS]
    for run in (slice(*ends) for ends in runs if len(numbers) >= 6):
        part = numbers[:, run]
        # Among many columns of few rows and values, some do so by chance.
        telling = part.shape[1] == width or len(part) * np.log2(len(np.unique(part))) >= 12
        if telling and np.count_nonzero(part.var(axis=0) > 0) >= fewest and part.min() >= 0:
            total, apart = part.sum(axis=1), part.var(axis=0).sum()
            stated = (numbers == total[:, None]).all(axis=0).any()
            if total.var() < (apart if stated else 1e-3 * apart) and part[:, 0].var() > 0:
                return run
    return None


def oppose(numbers: Floats) -> bool:
    """Tell whether the columns tend to fall as each other rises, where raters rise together."""
    if numbers.min() != 0 or numbers.max() <= 1 or len(numbers) < 6:
        return False
    together, apart = numbers.sum(axis=1).var(), numbers.var(axis=0).sum()
    # Counts thin out from 0 upward, and every item has some vote.
    few = (numbers <= numbers.max() / 8).mean(axis=0)
    skewed = numbers.max() >= 4 and few.mean() >= 1 / 3 and few.min() >= 0.2
    if skewed and numbers.any(axis=1).all():
        return bool(together < apart)
    return bool(len(numbers) >= 10 and together < 0.5 * apart)


def constant(cells: Floats) -> Mask:
    """Mark the columns that hold one value, in every row of three or more."""
    return (cells == cells[0]).all(axis=0) & (len(cells) >= 3)


def above_the_rest(numbers: Floats, ranges: float, fewest: int) -> Mask:
    """Mark the columns of `fewest` numbers or more that lie so many `ranges` above most others."""
    counts = np.count_nonzero(~np.isnan(numbers), axis=0)
    used = np.flatnonzero(counts)
    middle = np.nanmedian(numbers[:, used], axis=0)
    order, middle = used[np.argsort(middle)], np.sort(middle)
    low = np.minimum.accumulate(np.nanmin(numbers[:, order], axis=0))[:-1]
    high = np.maximum.accumulate(np.nanmax(numbers[:, order], axis=0))[:-1]
    varying = np.cumsum(~constant(numbers)[order])
    below = (np.arange(len(low)) > 0) & (varying[:-1] >= varying[-1:] / 2)
    gaps = np.flatnonzero(below & (high > low) & (middle[1:] > high + ranges * (high - low)))
    marked = np.isin(np.arange(len(counts)), order[gaps[0] + 1 :] if len(gaps) else [])
    return marked & (counts >= fewest)


def off_the_scale(numbers: Floats) -> Mask:
    """Mark a column that is mostly above a usual scale's top, which the others keep to."""
    marked = np.zeros(numbers.shape[1], dtype=bool)
    tops = np.fmax.reduce(numbers, axis=0, initial=-np.inf)
    at = int(tops.argmax())
    own, rest = numbers[~np.isnan(numbers[:, at]), at], np.delete(tops, at)
    if len(own) >= 6 and len(rest) >= 2:
        top = _SCALE_TOPS[(rest.max() > 0.7 * _SCALE_TOPS) & (rest.max() <= _SCALE_TOPS)]
        marked[at] = len(top) and (own > top[0]).mean() >= 0.4 and own.max() >= 1.6 * top[0]
    return marked


def by_design(numbers: Floats) -> Mask:
    """Mark the columns that run in a cycle, or split the rows in two where others grade them."""
    count = len(numbers)
    distinct = 1 + (np.diff(np.sort(numbers, axis=0), axis=0) > 0).sum(axis=0)
    marked = np.zeros(len(distinct), dtype=bool)
    for period in range(2, min(count // 2, count - 8, 10) + 1):
        marked |= (distinct == period) & (numbers[period:] == numbers[:-period]).all(axis=0)
    if count >= 10 and np.median(distinct) >= 4:
        lower = (numbers == np.fmin.reduce(numbers, axis=0)).mean(axis=0)
        marked |= (distinct == 2) & (abs(lower - 0.5) < 0.35) & (numbers <= 2).all(axis=0)
    return marked & (marked.mean() < 0.5)


def disagreement(cells: Floats, *, ordered: bool) -> float:
    """Measure how much two cells of one row differ, on average."""
    gaps = np.concatenate([(cells[:, n:] - cells[:, :-n]).ravel() for n in (1, 2, 3)])
    gaps = gaps[~np.isnan(gaps)]
    return float(np.mean(gaps**2 if ordered else gaps != 0)) if len(gaps) >= 30 else np.nan


def own_answers(codes: Floats, most_shared: float) -> Mask:
    """Mark the few columns whose answers the main group of columns does not give."""
    cells = np.nan_to_num(codes, nan=-1).astype(int)
    gives = np.zeros((cells.shape[1], cells.max() + 2), dtype=bool)
    gives[np.arange(cells.shape[1]), cells] = True
    gives[:, -1] = False
    typical = gives[np.argmax(gives @ gives.sum(axis=0) / np.maximum(gives.sum(axis=1), 1))]
    shared = gives[gives @ typical].sum(axis=0) > 1
    counts = np.count_nonzero(cells >= 0, axis=0)
    own = (shared[cells].sum(axis=0) <= most_shared * counts) & (counts >= 6)
    return own & (own.mean() <= 0.5)
