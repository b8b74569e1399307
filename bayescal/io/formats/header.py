"""Finding the header of a sheet, below any title or export details."""

import re
from collections.abc import Hashable, Sequence
from typing import Any

import pandas as pd

from bayescal.core.wording import counted, quoted
from bayescal.data.coding.column import as_text, tidy
from bayescal.io.layouts.names import could_be
from bayescal.io.request import Request
from bayescal.io.table import Table, key

ROWS_SEARCHED = 50


def roles_named(names: Sequence[Hashable], request: Request) -> int:
    """Count how many of the item, the rater and the value have a likely column in `names`."""
    keys = set(map(key, names))
    return sum(
        any(could_be(role, name) for name in names)
        if request.named(role) is None
        else key(request.named(role)) in keys
        for role in ("item", "rater", request.kind)
    )


def find_header(top: Sequence[Sequence[Any]], request: Request) -> int | None:
    """Return the position of the header among the first rows, or None if they are all empty."""
    rows = [[_text(cell) for cell in row] for row in top]
    filled = [[cell for cell in row if cell] for row in rows]
    if not (widest := max(map(len, filled), default=0)):
        return None
    margin = min(row.index(cells[0]) for row, cells in zip(rows, filled, strict=True) if cells)
    broad = [at for at, cells in enumerate(filled) if len(cells) > min(widest / 2, 2)]
    best = max(broad, key=lambda at: roles_named(filled[at], request))
    if roles_named(filled[best], request) >= 2:
        return best

    # A wide table has at most a known name in its corner, which may also be blank.
    enough = max(min(widest, 3), widest * 2 // 3 + 1)
    full = [
        at
        for at, cells in enumerate(filled)
        if cells and len(cells) + (not rows[at][margin]) >= enough
    ]
    cornered = [at for at in full[:3] if roles_named(filled[at][:1], request)]
    return (cornered or full)[0]


def table_below(
    header: Sequence[Any], body: pd.DataFrame, at: int, request: Request, *, above: Sequence[Any]
) -> Table:
    """Put `body` under the header that was found at position `at`."""
    titles = [cells for row in above if (cells := [_text(c) for c in row if _text(c)])]
    if titles:
        skipped = counted(len(titles), "row")
        request.log.notes.append(
            f"Skipped {skipped} above the header in row {at + 1}, from {quoted(titles[0][0])}."
        )
    names = [*map(_text, header), *[""] * (body.shape[1] - len(header))]
    body.columns = pd.Index([name or f"Unnamed: {n}" for n, name in enumerate(names)], dtype=object)
    body.index = pd.RangeIndex(at + 2, at + 2 + len(body))
    if len(body) and _is_units(body.iloc[0].dropna()):
        request.log.drop("units or a rule under the header", 1)
        body = body.iloc[1:]
    return Table(body, first_row=at + 2).without_empty_rows()


def _is_units(row: pd.Series) -> bool:
    cells = [cell for cell in map(_text, row) if cell]
    return len(cells) > 1 and all(
        re.fullmatch(r":?-+:?|\(\D*\)|\[[^\d{]*\]", cell) for cell in cells
    )


def _text(cell: Any) -> str:
    return "" if cell is None else tidy(as_text(cell))
