"""Tables with the items along one side and the raters along the other."""

import re
from collections.abc import Hashable

import numpy as np
import pandas as pd

from bayescal.data.coding import Rows
from bayescal.data.column import Column, meaning, objects
from bayescal.data.numbers import looks_numeric, to_number
from bayescal.data.wording import listed, option, quoted
from bayescal.errors import DataError
from bayescal.io.long import SUMMARIES
from bayescal.io.names import could_be, named_column, surely_is, usual
from bayescal.io.request import Request
from bayescal.io.table import Table, is_unnamed, key

_NOT_RATINGS = SUMMARIES | {
    *("title", "abstract", "description", "comment", "comments", "note", "notes", "remarks"),
    *("author", "authors", "keywords", "date", "time", "timestamp", "year", "track", "section"),
    *("panel", "group", "status", "rank", "ranking", "decision", "result", "outcome", "final"),
    *("finalscore", "finallabel", "consensus", "majority", "majorityvote", "agreement", "gold"),
    *("goldlabel", "truth", "truelabel", "groundtruth", "index", "budget", "amount", "range"),
    *("spread", "minimum", "maximum"),
}


def read_wide(table: Table, request: Request) -> Rows | None:
    """Read a matrix of ratings. With no ``layout=``, give None unless it plainly is one."""
    side, id_name = _find_side(table, request)
    table = _without_summary_rows(table, id_name, request)
    ids = _row_ids(table, id_name)
    stated = _expertise_column(table, request) if side == "rater" else None
    if request.layout is None and not _plainly_wide(table, id_name, ids):
        return None
    names = [name for name in table.names if name not in (id_name, stated)]
    columns = _rating_columns(table, names, request)
    if request.layout is None and len(columns) < 2:
        return None
    if not columns:
        raise DataError(f"No column holds {request.kind}s. {table.found()}")
    if request.wants_expertise and request.expertise is not None and stated is None:
        raise DataError(
            f"With a column for each rater there is no place for {option('expertise')}. Give "
            "each rating a row of its own, or each rater one."
        )
    _report(table, side, id_name, [n for n in names if n not in columns], columns, request)

    filled = [np.flatnonzero(~column.blank) for column in columns.values()]
    value = Column.stack([c.take(at) for c, at in zip(columns.values(), filled, strict=True)])
    row = np.concatenate(filled)
    heading = np.repeat(np.arange(len(columns)), list(map(len, filled)))
    across = Column(heading, objects(columns), value.locate)
    item, rater = (ids.take(row), across) if side == "item" else (across, ids.take(row))
    expertise = None if stated is None else table.column(stated).take(row)
    rows = Rows(item=item, rater=rater, value=value, expertise=expertise, from_file=table.from_file)
    return rows.take(np.argsort(row, kind="stable"))


def _find_side(table: Table, request: Request) -> tuple[str, Hashable | None]:
    """Return what each row stands for, and the column that names it, if any does."""
    sides = {"items-in-rows": ["item"], "items-in-columns": ["rater"]}
    possible = sides.get(request.layout or "", ["item", "rater"])
    for side in possible:
        if (name := request.named(side)) is not None:
            return side, named_column(table, side, name)
    for test in surely_is, could_be:
        # A rater's name such as "model" or "expert" may as well head one rater's column.
        found = {side: [n for n in usual(side, table.names) if test(side, n)] for side in possible}
        if "rater" in found and test is could_be and len(possible) > 1:
            found["rater"] = [name for name in found["rater"] if name == table.names[0]]
            possible = ["rater", "item"] if found["rater"] else possible
        for side in possible:
            if found[side]:
                return side, min(found[side], key=table.names.index)
    return possible[0], _unknown_id_column(table, request)


def _unknown_id_column(table: Table, request: Request) -> Hashable | None:
    first = table.names[0]
    if is_unnamed(first):
        following = table.names[1:2]
        return following[0] if following and _holds_names(table, following[0], request) else first
    if _numbered_alike(table.names):
        return None
    ends = (name for name in (first, table.names[-1]) if _holds_names(table, name, request))
    if (name := next(ends, None)) is not None:
        return name
    if is_unnamed(table.names[-1]) and not table.column(table.names[-1]).blank.any():
        return table.names[-1]
    column = table.column(first)
    numbers = np.array([to_number(value) for value in column.values])
    distinct = len(numbers) == len(column.codes) > 1 and (numbers % 1 == 0).all()
    if distinct and request.layout is not None and _index_is_default(table):
        raise DataError(
            f"The column {quoted(first)} could hold ids or {request.kind}s. If it holds ids, name "
            f"it with {option('item')} or {option('rater')}; if not, add a column 'item'."
        )
    return None


def _holds_names(table: Table, name: Hashable, request: Request) -> bool:
    """Tell whether a column's cells are all different words that no other column has."""
    column = table.column(name)
    if len(column.values) < np.count_nonzero(~column.blank) or not len(column.values):
        return False
    if any(map(looks_numeric, column.values)) or key(name) in _NOT_RATINGS:
        return False
    others = (table.column(other).values for other in table.names[:20] if other != name)
    answers = {meaning(v) for values in (*others, request.missing, request.order) for v in values}
    return answers.isdisjoint(map(meaning, column.values))


def _numbered_alike(names: list[Hashable]) -> bool:
    """Tell whether names run like ``A0, A1, A2``."""
    found = [re.fullmatch(r"(\D*)\d+", key(name)) for name in names]
    return all(found) and len({match[1] for match in found if match}) == 1


def _index_is_default(table: Table) -> bool:
    return table.first_row is not None or isinstance(table.frame.index, pd.RangeIndex)


def _row_ids(table: Table, name: Hashable | None) -> Column:
    if name is not None:
        return table.column(name)
    index = table.frame.index.to_flat_index()
    labels = pd.Series(index if table.first_row is None else index - table.first_row)
    return Column.read(labels, lambda at: f"the index at position {at}", text=table.from_file)


def _plainly_wide(table: Table, id_name: Hashable | None, ids: Column) -> bool:
    """Rule out a long table whose columns have unusual names."""
    if id_name is None:
        own_index = table.first_row is None and table.frame.index.inferred_type == "string"
        return (own_index and table.frame.index.is_unique) or _numbered_alike(table.names)
    if is_unnamed(id_name) and any(surely_is("rater", name) for name in table.names):
        return False
    return len(ids.values) >= 0.9 * np.count_nonzero(~ids.blank)


def _without_summary_rows(table: Table, id_name: Hashable | None, request: Request) -> Table:
    ids = _row_ids(table, id_name)
    ignored = set(map(key, request.ignore))
    named = ids.holds(lambda value: key(value) in ignored) if ignored else ids.blank & False
    header = ids.holds(lambda value: value == id_name) & table.from_file
    # Only at the foot of the table, since "mean" may well be an item that was rated.
    footer = ids.holds(lambda value: key(value) in SUMMARIES | {"min", "max"})
    footer = np.logical_and.accumulate((footer | named)[::-1])[::-1] & ~named
    if not (footer & ids.holds(lambda value: key(value) in SUMMARIES)).any():
        footer[:] = False
    request.log.drop(f"named in {option('ignore')}", named.sum())
    request.log.drop("a repeat of the header", header.sum())
    request.log.drop("a total or average", footer.sum())
    return table.where(~(named | header | footer))


def _expertise_column(table: Table, request: Request) -> Hashable | None:
    if not request.wants_expertise:
        return None
    if request.expertise is not None:
        return named_column(table, "expertise", request.expertise)
    return next(iter(usual("expertise", table.names)), None)


def _describes(name: Hashable, table: Table, request: Request) -> bool:
    """Tell whether a column's name says that it is about the row, and no one's ratings."""
    extreme = key(name) in ("min", "max") and table.has("min", "max")  # Max alone is a person
    known = could_be("item", name) or could_be("expertise", name) or surely_is("rater", name)
    summary = surely_is(request.kind, name) or key(name) in _NOT_RATINGS
    return extreme or known or summary or key(name) in map(key, request.ignore)


def _rating_columns(
    table: Table, names: list[Hashable], request: Request
) -> dict[Hashable, Column]:
    columns = {name: table.column(name) for name in names if not _describes(name, table, request)}
    for name in [name for name in columns if is_unnamed(name)]:
        column = columns.pop(name)
        alike = any(set(column.values) & set(other.values) for other in columns.values())
        if alike and len(column.values) < len(column.codes):
            at = int((~column.blank).argmax())
            raise DataError(
                f"A column has no name, but {column.locate(at)} holds a {request.kind}."
            )

    missing, listed_answers = set(map(meaning, request.missing)), set(map(meaning, request.order))
    answers = {name: set(map(meaning, c.values)) - missing for name, c in columns.items()}
    if request.kind == "score" and any(looks_numeric(a) for of in answers.values() for a in of):
        fitting = {n for n, of in answers.items() if any(map(looks_numeric, of))}
        fitting |= {n for n, of in answers.items() if len(of) == 1 and _sparse(columns[n])}
        _refuse_other_numbers({n: columns[n] for n in columns if n in fitting}, request)
    else:
        users = pd.Series([answer for of in answers.values() for answer in of]).value_counts()
        shared = set(users.index[users > 1]) | listed_answers
        fitting = {name for name, of in answers.items() if _fits(of, shared, columns[name])}
    if request.layout and not fitting:
        return columns
    if not request.layout and len(fitting) < 2:
        return {}
    return {name: c for name, c in columns.items() if name in fitting or not answers[name]}


def _sparse(column: Column) -> bool:
    return bool(column.blank.any())


def _fits(answers: set[str], shared: set[str], column: Column) -> bool:
    """Tell whether a column's answers are mostly ones that other columns give too."""
    common = column.holds(lambda value: meaning(value) in shared).sum()
    return bool(answers & shared) and (len(answers) <= 20 or common >= 0.2 * column.counts().sum())


def _refuse_other_numbers(columns: dict[Hashable, Column], request: Request) -> None:
    """Refuse a numeric column that sums up the others, or lies far outside their range."""
    if len(columns) < 3:
        return
    numbers = np.column_stack(
        [np.array([*map(to_number, c.values), np.nan])[c.codes] for c in columns.values()]
    )
    filled = np.abs(numbers) < 1e100
    numbers = np.where(filled, numbers, 0)
    lows = np.where(filled, numbers, np.inf).min(axis=0)
    highs = np.where(filled, numbers, -np.inf).max(axis=0)
    sums, counts = numbers.sum(axis=1), filled.sum(axis=1)
    for at, name in enumerate(columns):
        rows = filled[:, at] & (counts > 2)
        own = numbers[rows, at]
        total = sums[rows] - own
        mean = total / (counts[rows] - 1)
        telling = len(own) >= 3 and (np.abs(mean - mean.round()) > 0.1).sum() >= 2
        low, high = np.delete(lows, at).min(), np.delete(highs, at).max()
        if telling and (np.allclose(own, mean, atol=0.051, rtol=0) or np.allclose(own, total)):
            why = "is the mean or the sum of the others"
        elif high > low and filled[:, at].sum() >= 3 and lows[at] > high + 5 * (high - low):
            why = "lies far above all the others"
        else:
            continue
        raise DataError(
            f"The column {quoted(name)} {why}, so it hardly holds scores. Leave it out with "
            f"{option('ignore')}."
        )


def _report(
    table: Table,
    side: str,
    id_name: Hashable | None,
    left_out: list[Hashable],
    columns: dict[Hashable, Column],
    request: Request,
) -> None:
    across = "rater" if side == "item" else "item"
    named = "numbered by position" if id_name is None else f"named in {quoted(id_name)}"
    request.log.notes.append(
        f"Read as a wide table: each row is one {side}, {named}, and the {across}s are "
        f"{listed(columns)}."
    )
    left_out = [name for name in left_out if len(table.column(name).values)]
    if described := [name for name in left_out if _describes(name, table, request)]:
        request.log.notes.append(f"Left out the columns {listed(described)}.")
    unfit = [name for name in left_out if name not in described]
    if unfit := [name for name in unfit if not (is_unnamed(name) and name == table.names[0])]:
        request.log.doubts.append(
            f"Left out the columns {listed(unfit)}, which do not look like one {across}'s "
            f"{request.kind}s. List them in {option('ignore')} if that is right."
        )
    if side == "item" and all(
        re.fullmatch(r"(score|rating|review|label)\d+", key(n)) for n in columns
    ):
        request.log.doubts.append(
            f"Each of {listed(columns)} was taken for one rater. If different people fill a "
            "column, add who they were, as in 'Reviewer 1' beside 'Score 1'."
        )
