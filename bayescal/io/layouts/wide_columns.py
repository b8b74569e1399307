"""Which columns of a wide table hold ratings, and which only describe or sum up its rows."""

import re
from collections import Counter
from collections.abc import Hashable

import numpy as np
from numpy.typing import NDArray

from bayescal.core.errors import DataError
from bayescal.core.wording import listed, option, quoted
from bayescal.data.coding.column import Column, meaning
from bayescal.data.coding.numbers import looks_numeric, to_number
from bayescal.io.layouts.long import SUMMARIES
from bayescal.io.layouts.names import could_be, surely_is
from bayescal.io.request import Request
from bayescal.io.table import Table, is_unnamed, key

type Columns = dict[Hashable, Column]

NOT_RATINGS = SUMMARIES | {
    *("title", "abstract", "description", "comment", "comments", "note", "notes", "remarks"),
    *("author", "authors", "keywords", "date", "time", "timestamp", "year", "track", "section"),
    *("panel", "group", "status", "rank", "ranking", "decision", "result", "outcome", "final"),
    *("finalscore", "finallabel", "consensus", "majority", "majorityvote", "agreement", "gold"),
    *("goldlabel", "truth", "truelabel", "groundtruth", "index", "budget", "amount", "range"),
    *("spread", "minimum", "maximum"),
}
_REMARKS = {
    "confidence",
    "expertise",
    "comment",
    "comments",
    "note",
    "notes",
    "reason",
    "reasoning",
}


def rating_columns(table: Table, names: list[Hashable], side: str, request: Request) -> Columns:
    """Pick the columns of ratings among `names`, and report the rest. `side` is what a row is."""
    described = [name for name in names if _describes(name, table, side, request)]
    columns = {name: table.column(name) for name in names if name not in described}
    unnamed = {name: columns.pop(name) for name in list(columns) if is_unnamed(name)}
    fitting = _fitting(columns, side, request)
    if len(fitting) < (1 if request.layout else 2):
        return columns if request.layout else {}
    _refuse_nameless(fitting, unnamed, request)
    if request.kind == "score":
        _check_summaries(fitting, request)

    if described:
        request.log.notes.append(f"Left out the columns {listed(described)}.")
    others = columns | {name: c for name, c in unnamed.items() if name != table.names[0]}
    if unfit := [name for name, c in others.items() if name not in fitting and len(c.values)]:
        request.log.doubts.append(
            f"Left out the columns {listed(unfit)}, which do not look like {request.kind}s. If "
            f"that is right, list them in {option('ignore')}; if not, list what they hold in "
            f"{option('classes' if request.kind == 'label' else 'missing')}."
        )
    return {name: c for name, c in columns.items() if name in fitting or not len(c.values)}


def _describes(name: Hashable, table: Table, side: str, request: Request) -> bool:
    """Tell whether a column's name says that it is about the row, and no one's ratings."""
    if key(name) in map(key, request.ignore) or key(name) in NOT_RATINGS:
        return True
    if key(name) in ("min", "max", "grant"):  # people, unless Min stands beside Max
        return key(name) != "grant" and table.has("min", "max")
    if could_be("expertise", name) or surely_is("rater", name) or surely_is(request.kind, name):
        return True
    if side == "rater":
        return key(name) in ("id", "name") or key(name).startswith(("email", "username"))
    words = set(re.findall("[a-z]+", str(name).lower()))
    return could_be("item", name) or not words.isdisjoint(SUMMARIES | _REMARKS)


def _fitting(columns: Columns, side: str, request: Request) -> Columns:
    """Keep the columns that hold numbers or, where answers are words, the words that others do."""
    missing = set(map(meaning, request.missing))
    answers = {name: set(map(meaning, c.values)) - missing for name, c in columns.items()}
    numeric = {name for name, given in answers.items() if any(map(looks_numeric, given))}
    users = Counter(answer for given in answers.values() for answer in given)
    shared = {answer for answer, n in users.items() if n > 1} | set(map(meaning, request.order))

    def fits(name: Hashable, column: Column) -> bool:
        if not answers[name] or request.multilabel:
            return len(column.values) > 0
        if request.kind == "score" and numeric and not request.order:
            # A lone word in a sparse column is a rater's "COI", to be refused by name later.
            return name in numeric or (len(answers[name]) == 1 and bool(column.blank.any()))
        if side == "rater" and len(answers[name]) < len(column.codes):
            return True  # an item may have classes that no other has; names would all differ
        common = column.holds(lambda value: meaning(value) in shared).sum()
        return bool(common and (len(answers[name]) <= 20 or common >= column.counts().sum() / 5))

    return {name: column for name, column in columns.items() if fits(name, column)}


def _refuse_nameless(columns: Columns, unnamed: Columns, request: Request) -> None:
    answers = {meaning(value) for column in columns.values() for value in column.values}
    if not any(map(looks_numeric, columns)) and answers.issuperset(map(meaning, columns)):
        raise DataError(
            f"The header {listed(columns)} looks like a row of {request.kind}s. Add a header that "
            "names the raters."
        )
    for column in unnamed.values():
        counts_rows = len(column.values) == len(column.codes)
        if not counts_rows and answers.intersection(map(meaning, column.values)):
            place = column.locate(int((~column.blank).argmax()))
            raise DataError(f"A column has no name, but {place} holds a {request.kind}. Name it.")


def _check_summaries(columns: Columns, request: Request) -> None:
    """Stop at numbers that are no one's scores: a mean or sum of the others, or a budget."""
    numbers = np.column_stack(
        [np.array([*map(to_number, c.values), np.nan])[c.codes] for c in columns.values()]
    )
    numbers[~(np.abs(numbers) < 1e100)] = np.nan
    names = list(columns)
    if (at := _summary_column(numbers)) is not None:
        found = f"The column {quoted(names[at])} is the mean or the sum of the others"
    elif _summary_column(numbers.T, last_only=True) is not None:
        found = "The last row is the mean or the sum of the others"
    elif (at := _outlying_column(numbers)) is not None:
        found = f"The column {quoted(names[at])} lies far above all the others"
    else:
        return
    found += f". Leave it out by naming it in {option('ignore')}"
    if request.layout not in ("items-in-rows", "items-in-columns"):
        raise DataError(
            f"{found} or, if it does hold scores, set {option('layout')} to 'items-in-rows' or "
            "'items-in-columns'."
        )
    request.log.doubts.append(f"{found}, unless it does hold scores.")


def _summary_column(numbers: NDArray[np.float64], *, last_only: bool = False) -> int | None:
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
    return None


def _outlying_column(numbers: NDArray[np.float64]) -> int | None:
    counts = np.count_nonzero(~np.isnan(numbers), axis=0)
    if np.count_nonzero(counts) < 3:
        return None
    at = int(np.nan_to_num(numbers, nan=-np.inf).max(axis=0).argmax())
    others = np.delete(numbers, at, axis=1)
    low, high = np.nanmin(others), np.nanmax(others)
    far = high > low and np.nanmin(numbers[:, at]) > high + 5 * (high - low)
    return at if far and counts[at] >= 3 else None
