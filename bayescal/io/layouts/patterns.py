"""Patterns in a matrix that independent ratings do not show. Blank cells are NaN."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from bayescal.core.types import Floats, Mask

_MOST_ROWS, _MOST_COLUMNS = 1000, 30  # for the searches whose cost grows faster than the table
_SCALE_TOPS = np.array([3, 4, 5, 7, 10, 100])


def exact_summary(numbers: Floats, *, last_only: bool = False) -> int | None:
    """Find a column that is the mean or the sum of the others, or of some of them."""
    filled = ~np.isnan(numbers)
    sums, counts = np.nansum(numbers, axis=1), filled.sum(axis=1)
    spreads = np.fmax.reduce(numbers, axis=1) - np.fmin.reduce(numbers, axis=1)
    for at in range(numbers.shape[1])[-1 if last_only else 0 :]:
        rows = filled[:, at] & (counts > 2)
        own = numbers[rows, at]
        total = sums[rows] - own
        mean = total / (counts[rows] - 1)
        if len(own) < 3 or not (spread := spreads[rows].mean()):
            continue
        tolerance = min(0.051, spread / 10)
        # Whole numbers can agree by chance; fractions, or many rows, hardly do.
        telling = len(own) >= 8 or np.count_nonzero(mean % 1) >= 2
        if telling and any(np.allclose(own, to, rtol=0, atol=tolerance) for to in (mean, total)):
            return at
    return None if last_only else _sum_of_neighbours(numbers) or _weighted_sum(numbers)


def _sum_of_neighbours(numbers: Floats) -> int | None:
    """Find a column that adds up those just before it, which takes fewer rows than any weights."""
    used = np.flatnonzero(~constant(numbers))[-_MOST_COLUMNS:]
    cells = numbers[:_MOST_ROWS, used]
    for at in reversed(range(2, len(used))):
        for start in range(at - 1):
            part, own = cells[:, start:at], cells[:, at]
            telling = np.count_nonzero((part > 0).sum(axis=1) > 1) >= 3
            if telling and np.allclose(part.sum(axis=1), own):
                return int(used[at])
    return None


def _weighted_sum(numbers: Floats) -> int | None:
    used = np.flatnonzero(~constant(numbers) & (np.isnan(numbers).mean(axis=0) < 0.5))
    whole = numbers[:, used][~np.isnan(numbers[:, used]).any(axis=1)][:_MOST_ROWS]
    if not 3 <= len(used) <= min(_MOST_COLUMNS, len(np.unique(whole, axis=0)) - 5):
        return None
    for at in reversed(range(len(used))):
        others = np.delete(whole, at, axis=1)
        weights = np.linalg.lstsq(others, whole[:, at])[0]
        fits = np.abs(others @ weights - whole[:, at]).max() < min(0.07, whole[:, at].std() / 10)
        if fits and weights.min() > -0.02 and np.count_nonzero(weights > 0.05) > 1:
            return int(used[at])
    return None


def chance_of_consensus(cells: Floats, at: int, *, ordered: bool) -> float:
    """Give the chance that a rater would follow the others' consensus as column `at` does.

    That is 1 unless it does so in every row. The consensus is the majority of classes, given as
    codes, or the median or rounded mean of `ordered` numbers.
    """
    cells = cells[(~np.isnan(np.delete(cells, at, axis=1))).sum(axis=1) > 1]
    if np.isnan(cells[:, at]).sum() > len(cells) / 4:  # a result lacks only where there is a tie
        return 1.0
    cells = cells[~np.isnan(cells[:, at])][:_MOST_ROWS]
    own, others = cells[:, at], np.delete(cells, at, axis=1)
    if not len(own):
        return 1.0
    if ordered:
        rounded = np.abs(np.nanmean(others, axis=1) - own) <= 0.5
        median = np.nanmedian(others, axis=1) == own
        decided = np.ones(len(own), dtype=bool)
        follows = median if median.all() else rounded & (own % 1 == 0)
    else:
        votes = np.zeros((len(own), int(np.nanmax(cells)) + 2))
        row, column = np.nonzero(~np.isnan(others))
        np.add.at(votes, (row, others[row, column].astype(int)), 1)
        decided = np.diff(np.sort(votes)[:, -2:]).ravel() > 0
        follows = votes.argmax(axis=1) == own
    agreeing = np.abs(others - own[:, None]) <= 0.5
    agreement = (agreeing.sum() + 1) / ((~np.isnan(others)).sum() + 2)
    if ordered:  # a rater's score is near the others' mean more often than near any one of them
        agreement **= 0.5
    return float(agreement ** decided.sum()) if follows[decided].all() else 1.0


def worked_out(own: Floats, others: Floats, bar: float) -> str | None:
    """Name what `own` always is of the `others`, if a rater's chance of that is below `bar`."""
    rows = np.flatnonzero(~np.isnan(own) & ((~np.isnan(others)).sum(axis=1) > 1))[:_MOST_ROWS]
    own, others = own[rows], others[rows]
    if len(rows) < 6 or not np.ptp(own):
        return None
    # In each row, a rater would give this value about as often as the others do.
    alike = (others == own[:, None]).sum(axis=1) + 0.5
    if np.prod(alike / ((~np.isnan(others)).sum(axis=1) + 0.5)) >= bar:
        return None
    for name, values in _statistics(others):
        if np.allclose(own, values, rtol=0, atol=0.051):
            return name
    # Ranks, shares of the most possible and standard scores all keep the order of the totals.
    mean = np.nanmean(others, axis=1).round(9)
    order = np.argsort(mean)
    steps, rises = np.diff(own[order]), np.diff(mean[order]) > 0
    in_order = abs(np.sign(steps[rises]).sum()) == rises.sum() >= 6 and not steps[~rises].any()
    return "total, as a rank or on another scale," if in_order else None


def _statistics(cells: Floats) -> Iterator[tuple[str, Floats]]:
    low, high = np.nanmin(cells, axis=1), np.nanmax(cells, axis=1)
    yield from (("highest", high), ("lowest", low), ("range", high - low))
    yield from (("agreement", 1 - np.sign(high - low)), ("disagreement", np.sign(high - low)))
    for ddof in 0, 1:
        yield "variance", np.nanvar(cells, axis=1, ddof=ddof)
        yield "standard deviation", np.nanstd(cells, axis=1, ddof=ddof)
    if cells.shape[1] <= _MOST_COLUMNS:
        votes = (cells[:, :, None] == cells[:, None, :]).sum(axis=2).max(axis=1)
        yield "agreement", votes
        yield "agreement", votes / (~np.isnan(cells)).sum(axis=1)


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
    return bool(len(numbers) >= 10 and together < 0.7 * apart)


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
        marked[at] = len(top) and (own > top[0]).mean() >= 0.5 and own.max() >= 1.6 * top[0]
    return marked


def by_design(numbers: Floats) -> Mask:
    """Mark the columns that run in a cycle, or split the rows in two where others grade them."""
    count = len(numbers)
    distinct = 1 + (np.diff(np.sort(numbers, axis=0), axis=0) > 0).sum(axis=0)
    marked = np.zeros(len(distinct), dtype=bool)
    for period in range(2, min(count // 2, count - 6, 10) + 1):
        marked |= (distinct == period) & (numbers[period:] == numbers[:-period]).all(axis=0)
    if count >= 10 and np.median(distinct) >= 5:
        lower = (numbers == np.fmin.reduce(numbers, axis=0)).mean(axis=0)
        marked |= (distinct == 2) & (abs(lower - 0.5) < 0.35) & (numbers <= 2).all(axis=0)
    return marked & (marked.mean() < 0.5)


def unrelated(numbers: Floats) -> Mask:
    """Mark the one column, if any, that does not follow others which follow each other closely."""
    whole = numbers[~np.isnan(numbers).any(axis=1)]
    varying = whole.std(axis=0) > 0 if len(whole) >= 12 else np.zeros(numbers.shape[1], bool)
    marked = np.zeros_like(varying)
    if 3 <= varying.sum() <= _MOST_COLUMNS:
        links = np.corrcoef(whole[:, varying].T) - np.eye(varying.sum())
        own = links.sum(axis=0) / (len(links) - 1)
        rest = (links.sum() - 2 * links.sum(axis=0)) / ((len(links) - 1) * (len(links) - 2))
        luck = 2.5 / np.sqrt(len(whole))  # a poor rater still follows the others a little
        marked[varying] = (own < min(0.3, luck)) & (rest > 0.5) & (rest - own > luck)
    return marked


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
