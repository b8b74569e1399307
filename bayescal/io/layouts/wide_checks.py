"""Doubts about the columns of a wide table, from what their cells hold."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable

import numpy as np

from bayescal.core.errors import DataError
from bayescal.core.types import Floats
from bayescal.core.wording import listed, option, quoted
from bayescal.data.coding.column import Column, meaning
from bayescal.data.coding.numbers import looks_numeric, to_number
from bayescal.io.layouts import patterns
from bayescal.io.layouts.names import words_of
from bayescal.io.request import Request

type Columns = dict[Hashable, Column]

RESULTS = {"final", "consensus", "majority", "decision", "result", "outcome"}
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


def refuse_vote_counts(columns: Columns, request: Request) -> None:
    """Stop at columns that count the votes for each class or grade."""
    numeric = {n: c for n, c in columns.items() if len(c.values) and not c.blank.any()}
    numeric = {n: c for n, c in numeric.items() if all(map(looks_numeric, c.values))}
    if len(numeric) < (fewest := 2 if request.kind == "label" else 3):
        return
    numbers = matrix(numeric.values())
    advice = "as vote counts do. Such columns do not say who voted, so give each vote a row"
    if run := patterns.shares_of_a_total(numbers, fewest):
        _stop(f"The columns {listed(list(numeric)[run])} share out a total, {advice}", request)
    elif patterns.oppose(numbers):
        request.log.doubts.append(
            f"The columns {listed(numeric)} were read as raters, but each falls as the others "
            f"rise, {advice}, or pick the raters: {how_to_choose('item')}."
        )


def stray_columns(
    columns: Columns, side: str, request: Request, *, cluttered: bool
) -> list[Hashable]:
    """Return the columns that two signs speak against, and doubt those that one does."""
    names = np.fromiter(columns, dtype=object)
    numbers, codes = matrix(columns.values()), matrix(columns.values(), as_codes=True)
    same = patterns.constant(codes)
    far = patterns.above_the_rest(numbers, 5, 3)
    # Items differ more than raters do.
    unlike = far | patterns.above_the_rest(numbers, 0.5 if side == "item" else 2, 8)
    if request.kind == "label":
        unlike |= patterns.own_answers(codes, 0.5 if side == "item" else 0.0)
    elif (fractional := (numbers * 4 % 1 > 0).any(axis=0)).sum() == 1 and len(names) > 3:
        unlike |= fractional & (np.nanmax(numbers[:, fractional]) <= 1)
    personal = np.array([bool(words_of(name) & BACKGROUND) for name in names])
    ordinary = ~(unlike | same | personal)
    inner = np.maximum.accumulate(ordinary) & np.maximum.accumulate(ordinary[::-1])[::-1]
    shapes = np.array([re.sub(r"\d+", "0", str(name)) for name in names])
    shape, alike = (Counter(shapes[ordinary]).most_common(1) or [("", 0)])[0]
    series = alike > max(1, ordinary.sum() / 2)
    odd = (shapes != shape) & series
    amid_clutter = cluttered & (odd | (not series))

    stray = ~inner & ((unlike & (odd | personal | amid_clutter)) | (same & amid_clutter))
    stray &= ordinary.sum() > 1
    if (far := far & ~stray & (request.kind == "score")).any():
        found = f"The column {quoted(names[far][0])} lies far above all the others"
        _stop(f"{found}. Name such columns in {option('ignore')}", request)
    flat = same & (odd | (side == "item" and request.kind == "score" and len(codes) >= 8))
    signs = unlike | flat | personal | (odd & (side == "rater") & (alike > 2))
    if (doubted := signs & (~inner | (side == "item")) & ~stray & ~far).any():
        request.log.doubts.append(
            f"The columns {listed(names[doubted])} were read as "
            f"{'raters' if side == 'item' else 'items'}, but are unlike the others. If they "
            f"describe the {side}, list them in {option('ignore')} or {option('covariates')}; if "
            f"not, {how_to_choose(side)}."
        )
    return names[stray].tolist()


def doubt_summaries(columns: Columns, side: str, request: Request) -> None:
    """Look for a column, or a last row, that was worked out from the others."""
    names, scores = list(columns), request.kind == "score"
    numbers = matrix(columns.values())
    advice = f"Leave such results out by naming them in {option('ignore')}"
    at = patterns.exact_summary(numbers) if scores or side == "item" else None
    # Where classes are 0 and 1, a sum of rare 1s is itself mostly a class.
    if at is not None and (scores or not np.isin(np.nan_to_num(numbers[:, at]), [0, 1]).all()):
        _stop(f"The column {quoted(names[at])} is the mean or the sum of others. {advice}", request)
    elif scores and patterns.exact_summary(numbers.T, last_only=True) is not None:
        _stop(f"The last row is the mean or the sum of the others. {advice}", request)
    elif side == "item" and len(names) > 2:
        ordered = scores and not np.isnan(numbers).all()
        cells = numbers if ordered else matrix(columns.values(), as_codes=True)
        for at in -1, -2, -3, 0:
            # Results tend to come last, and some are named as such.
            by_place = (0.1 if at == -1 else 0.001) * (len(cells) >= 8)
            bar = 1 if words_of(names[at]) & RESULTS else by_place
            if patterns.chance_of_consensus(cells, at, ordered=ordered) < bar:
                request.log.doubts.append(
                    f"The column {quoted(names[at])} was read as a rater, but is the others' "
                    f"{'average' if ordered else 'majority'} in every row. {advice}; if it is a "
                    f"rater, {how_to_choose(side)}."
                )
                break
