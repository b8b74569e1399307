"""Finding the header of a sheet, below any title or export details."""

import re
from collections.abc import Hashable, Sequence

import pandas as pd

from bayescal.core.errors import DataError
from bayescal.core.wording import counted, quoted
from bayescal.data.coding.column import as_text, tidy
from bayescal.data.coding.numbers import looks_numeric
from bayescal.io.layouts.names import could_be
from bayescal.io.request import Request
from bayescal.io.table import Table, key, parts_of

ROWS_SEARCHED = 50


def roles_named(names: Sequence[Hashable], request: Request) -> int:
    """Count how many of the item, the rater and the value have a likely column in `names`."""
    keys = set(map(key, names))
    return sum(
        any(could_be(role, name) for name in names)
        if request.named(role) is None
        else key(request.named(role)) in keys
        or keys >= set(map(key, parts_of(request.named(role))))
        for role in ("item", "rater", request.kind)
    )


def find_header(cells: pd.DataFrame, request: Request) -> int | None:
    """Return the position of the header among the first rows, or None if they are all empty."""
    rows = _texts(cells.iloc[:ROWS_SEARCHED])
    filled = [[cell for cell in row if cell] for row in rows]
    if not (widest := max(map(len, filled), default=0)):
        return None
    margin = min(row.index(words[0]) for row, words in zip(rows, filled, strict=True) if words)
    broad = [at for at, words in enumerate(filled) if len(words) > min(widest / 2, 2)]
    best = max(broad, key=lambda at: roles_named(filled[at], request))
    if roles_named(filled[best], request) >= 2:
        return best

    # A wide table has at most a known name in its corner, which may also be blank.
    enough = max(min(widest, 3), widest * 2 // 3 + 1)
    full = [
        at
        for at, words in enumerate(filled)
        if words and len(words) + (not rows[at][margin]) >= enough
    ]
    cornered = [at for at in full[:3] if roles_named(filled[at][:1], request)]
    return (cornered or full)[0]


def table_below(cells: pd.DataFrame, at: int, request: Request) -> Table:
    """Make a table of the rows below the header that was found at position `at`."""
    rows = _texts(cells.iloc[: at + ROWS_SEARCHED])
    names, top = rows[at], at
    for n in at - 1, at:
        if 0 <= n < len(rows) - 2 and _is_split(rows[n], rows[n + 1], rows[n + 2 :]):
            names, top, at = _joined(rows[n], rows[n + 1], n), n, n + 1
            break
    if titles := [next(filter(None, row)) for row in rows[:top] if any(row)]:
        request.log.notes.append(
            f"Skipped {counted(len(titles), 'row')} above the header in row {top + 1}, from "
            f"{quoted(titles[0])}."
        )
    body = cells.iloc[at + 1 :]
    body.columns = pd.Index([name or f"Unnamed: {n}" for n, name in enumerate(names)], dtype=object)
    body.index = pd.RangeIndex(at + 2, at + 2 + len(body))
    if len(body) and _is_units(rows[at + 1]):
        request.log.drop("units or a rule under the header", 1)
        body = body.iloc[1:]
    return Table(body, first_row=at + 2).without_empty_rows()


def _is_split(upper: list[str], lower: list[str], below: list[list[str]]) -> bool:
    """Tell whether two rows make one header, as where cells were merged across or down."""
    across = any(
        lower[n - 1] and lower[n] and upper[n - 1] and upper[n] in ("", upper[n - 1])
        for n in range(1, len(upper))
    )
    down = any(name and not under for name, under in zip(upper, lower, strict=True))
    words = list(filter(None, lower))
    are_answers = any(map(looks_numeric, words)) or any(set(words) & set(row) for row in below)
    groups = {name: under for name, under in zip(upper, lower, strict=True) if name}
    alike = len(set(groups.values())) < len(groups)  # each group has the same names under it
    return across and len(groups) > 1 and not are_answers and (down or alike)


def _joined(upper: list[str], lower: list[str], at: int) -> list[str]:
    names = [under or name for name, under in zip(upper, lower, strict=True)]
    if repeated := [
        n for n, name in enumerate(names) if name and upper[n] and names.count(name) > 1
    ]:
        raise DataError(
            f"its header takes two rows, {at + 1} and {at + 2}, with {quoted(upper[repeated[0]])} "
            f"above {quoted(lower[repeated[0]])}. Give each column its name in one row, with no "
            "merged cells, or each rating a row of its own"
        )
    return names


def _is_units(row: list[str]) -> bool:
    words = list(filter(None, row))
    units = all(re.fullmatch(r":?-+:?|\(\D*\)|\[[^\d{]*\]", word) for word in words)
    return units and len(words) > bool(row[0])


def _texts(cells: pd.DataFrame) -> list[list[str]]:
    rows = cells.to_numpy(dtype=object, na_value="").tolist()
    return [[tidy(as_text(cell)) for cell in row] for row in rows]
