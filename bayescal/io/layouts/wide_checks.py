"""Doubts about the columns of a wide table, from what their cells hold."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from functools import cache

import numpy as np

from bayescal.core.errors import DataError
from bayescal.core.types import Floats, Mask
from bayescal.core.wording import listed, option, quoted
from bayescal.data.coding.column import Column, meaning
from bayescal.data.coding.numbers import looks_numeric, to_number
from bayescal.io.layouts import patterns
from bayescal.io.layouts.names import could_be, words_of
from bayescal.io.request import Request

type Columns = dict[Hashable, Column]

BACKGROUND = {"age", "gender", "sex", "duration", "seconds", "time", "year", "years"}
_CELLS_JUDGED = 1_000_000


def how_to_choose(side: str) -> str:
    """Say how to overrule every guess about the columns."""
    role, layout = ("rater", "items-in-rows") if side == "item" else ("item", "items-in-columns")
    return f"list every {role}'s column in {option(role)}, with {option('layout')} {layout!r}"


def matrix(columns: Iterable[Column], *, as_codes: bool = False) -> Floats:
    """Put a sample of rows side by side, as numbers or as codes of what they mean."""
    columns = list(columns)
    step = 1 + len(columns) * len(columns[0].codes) // _CELLS_JUDGED
    codes: dict[str, int] = {}

    @cache
    def number(value: object) -> float:
        return codes.setdefault(meaning(value), len(codes)) if as_codes else to_number(value)

    cells = [np.array([*map(number, c.values), np.nan])[c.codes[::step]] for c in columns]
    return np.where(np.abs(cells) < 1e100, cells, np.nan).T


def _stop(found: str, request: Request) -> None:
    """Refuse what is all but surely misread or, if the layout was given, warn of it."""
    if request.layout not in ("items-in-rows", "items-in-columns"):
        raise DataError(
            f"{found} or, if they do hold {request.kind}s, set {option('layout')} to "
            "'items-in-rows' or 'items-in-columns'."
        )
    request.log.doubts.append(f"{found}, unless they do hold {request.kind}s.")


def refuse_vote_counts(columns: Columns, named: list[Hashable], request: Request) -> None:
    """Stop at columns that count the votes for each class or grade."""
    numeric = {n: c for n, c in columns.items() if len(c.values) and not c.blank.any()}
    numeric = {n: c for n, c in numeric.items() if all(map(looks_numeric, c.values))}
    if len(numeric) < (fewest := 2 if request.kind == "label" else 3):
        return
    numbers = matrix(numeric.values())
    plain = [name not in named for name in numeric]
    advice = "as vote counts do. Such columns do not say who voted, so give each vote a row"
    if run := patterns.shares_of_a_total(numbers, fewest):
        _stop(f"The columns {listed(list(numeric)[run])} share out a total, {advice}", request)
    elif sum(plain) > 1 and patterns.oppose(numbers[:, plain]):
        request.log.doubts.append(
            f"The columns {listed(numeric)} were read as raters, but each falls as the others "
            f"rise, {advice}, or pick the raters: {how_to_choose('item')}."
        )


def _odd_names(names: Sequence[Hashable], among: Mask) -> Mask | None:
    """Mark the names that break a series such as ``Q1, Q2``; None if too many `among` do."""
    shapes = np.array([re.sub(r"\d+", "0", str(name)) for name in names])
    ((shape, alike),) = Counter(shapes).most_common(1)
    odd = shapes != shape
    return odd if alike > max(1, int((odd & among).sum())) else None


def _unlike(numbers: Floats, codes: Floats, side: str, request: Request) -> Mask:
    """Mark the columns whose cells are on another scale than the rest."""
    # Items differ more than raters do.
    unlike = patterns.above_the_rest(numbers, 0.5 if side == "item" else 2, 8)
    unlike |= patterns.off_the_scale(numbers) | patterns.by_design(numbers)
    if request.kind == "label":
        return unlike | patterns.own_answers(codes, 0.5 if side == "item" else 0.0)
    fractional = (numbers * 4 % 1 > 0).any(axis=0)
    shares = fractional & ~(numbers > 1).any(axis=0)
    return unlike | (shares & (fractional.sum() == 1) & (len(shares) > 3))


def stray_columns(
    columns: Columns, side: str, request: Request, *, cluttered: bool
) -> tuple[list[Hashable], list[Hashable]]:
    """Return the columns that two signs speak against, and those that one does."""
    names = np.fromiter(columns, dtype=object)
    numbers, codes = matrix(columns.values()), matrix(columns.values(), as_codes=True)
    same, far = patterns.constant(codes), patterns.above_the_rest(numbers, 5, 3)
    unlike = far | _unlike(numbers, codes, side, request)
    personal = np.array([bool(words_of(name) & BACKGROUND) for name in names])
    suspect = unlike | same | personal
    series = _odd_names(list(columns), ~suspect)
    odd = np.zeros_like(suspect) if series is None else series
    # Amid a platform's settings, the ratings are the series of names, or else the plain columns.
    clutter = cluttered & (suspect if series is None else odd)
    ordinary = ~(suspect | clutter)
    inner = np.maximum.accumulate(ordinary) & np.maximum.accumulate(ordinary[::-1])[::-1]
    stray = ~inner & (clutter | (unlike & (odd | personal))) & (ordinary.sum() > 1)

    if (far := far & ~stray & (request.kind == "score")).any():
        found = f"The column {quoted(names[far][0])} lies far above all the others"
        _stop(f"{found}. Name such columns in {option('ignore')}", request)
    signs = unlike | personal | (same & odd & (len(codes) >= 5))
    if side == "rater":
        signs = (signs | (odd & (np.count_nonzero(~odd) > 2))) & ~inner
    elif request.kind == "score":
        signs |= (same & (len(codes) >= 8)) | patterns.unrelated(numbers)
    return names[stray].tolist(), names[signs & ~stray & ~far].tolist()


def doubt_unlike(names: list[Hashable], side: str, request: Request) -> None:
    """Point out the columns, if any, that were read in spite of a sign against them."""
    if names:
        request.log.doubts.append(
            f"The columns {listed(names)} were read as "
            f"{'raters' if side == 'item' else 'items'}, but are unlike the others. If they "
            f"describe the {side}, list them in {option('ignore')} or {option('covariates')}; if "
            f"not, {how_to_choose(side)}."
        )


def doubt_summaries(columns: Columns, side: str, request: Request) -> Hashable | None:
    """Look for a column, or a last row, that was worked out from others. Return any column."""
    names, scores = list(columns), request.kind == "score"
    numbers = matrix(columns.values())
    advice = f"Leave such results out by naming them in {option('ignore')}"
    at = patterns.exact_summary(numbers) if scores or side == "item" else None
    # Where classes are 0 and 1, a sum of rare 1s is itself mostly a class.
    if at is not None and (scores or not np.isin(np.nan_to_num(numbers[:, at]), [0, 1]).all()):
        _stop(f"The column {quoted(names[at])} is the mean or the sum of others. {advice}", request)
        return names[at]
    if scores and patterns.exact_summary(numbers.T, last_only=True) is not None:
        _stop(f"The last row is the mean or the sum of the others. {advice}", request)
    elif side == "item" and len(names) > 2 and (found := _result_among(columns, numbers, request)):
        request.log.doubts.append(
            f"The column {quoted(found[0])} was read as a rater, but is the others' {found[1]} in "
            f"every row. {advice}; if it is a rater, {how_to_choose(side)}."
        )
        return found[0]
    return None


def _result_among(
    columns: Columns, numbers: Floats, request: Request
) -> tuple[Hashable, str] | None:
    """Return a column that follows the others too closely for a rater, and what it is of them."""
    names, width = list(columns), len(columns)
    ordered = request.kind == "score" and not np.isnan(numbers).all()
    cells = numbers if ordered else matrix(columns.values(), as_codes=True)
    varying = np.flatnonzero(~patterns.constant(cells))
    odd = _odd_names(names, np.ones(width, dtype=bool))
    wordy = [any(could_be(request.kind, word) for word in words_of(name)) for name in names]
    # Results tend to come last, or else first, and to be named unlike the raters.
    first, last = (0.1, 0.25) if width > 3 and len(cells) >= 10 else (0.001, 0.1)
    for at, bar in {width - 1: last, width - 2: 0.001, width - 3: 0.001, 0: first}.items():
        bar = 0.5 if (odd is not None and odd[at]) or (wordy[at] and sum(wordy) == 1) else bar
        # One result may be followed by more, so it is compared with the columns before it too.
        for others in varying[varying != at], varying[(varying < at) & (at > 2)]:
            if len(others) < 2 or at not in varying:
                continue
            both = cells[:, [*others, at]]
            if len(cells) >= 6 and patterns.chance_of_consensus(both, -1, ordered=ordered) < bar:
                return names[at], "average" if ordered else "majority"
            strict = min(bar, 0.01 if ordered else 0.05)  # a harsh rater is often the lowest
            if what := patterns.worked_out(numbers[:, at], numbers[:, others], strict):
                return names[at], what
    return None
