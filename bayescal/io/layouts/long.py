"""Tables with one row for each rating."""

import re
from collections.abc import Hashable, Iterable
from dataclasses import replace

import numpy as np

from bayescal.core.errors import DataError
from bayescal.core.wording import listed, option, quoted
from bayescal.data.coding.column import Column
from bayescal.data.coding.numbers import looks_numeric
from bayescal.data.coding.rows import Rows
from bayescal.io.layouts.extras import with_extras
from bayescal.io.layouts.names import SUMMARIES, choose_columns, could_be, surely_is
from bayescal.io.request import Request
from bayescal.io.table import FILE, Table, is_unnamed, key

_AVERAGES = {"average", "avg", "mean", "median", "total", "majority", "consensus"}


def is_long(table: Table, request: Request) -> bool:
    """Tell whether the column names speak of one rating in each row."""

    def sure(role: str) -> bool:
        return request.named(role) is not None or any(surely_is(role, n) for n in table.names)

    def maybe(role: str) -> bool:
        return sure(role) or any(could_be(role, name) for name in table.names)

    kind = request.kind
    return sure(kind) or (maybe("rater") and maybe(kind)) or (sure("rater") and sure("item"))


def read_long(table: Table, request: Request) -> Rows:
    """Read the item, rater, value and any expertise from their columns."""
    roles = ["item", "rater", request.kind, *["expertise"] * request.wants_expertise]
    names = choose_columns(table, request, roles)
    item, rater, value = (table.column(names[role]) for role in roles[:3])
    expertise = table.column(names["expertise"]) if "expertise" in names else None
    used = table.columns_of(*names.values(), *request.reserved)
    others = [name for name in table.names if name not in used]
    _doubt_unread_files(table, value, names[request.kind], request)
    if request.item is None and not surely_is("item", names["item"]):
        _refuse_row_numbers(item, names["item"], others)
    asked = set(map(key, request.asked))
    if guessed := [r for r in names if key(names[r]) != r and key(names[r]) not in asked]:
        taken = ", ".join(
            f"{listed(table.columns_of(names[role]))} as the {role}" for role in guessed
        )
        request.log.notes.append(f"Read {taken}.")
    if expertise is None:
        point_out_expertise(others, request)

    rows = Rows(item=item, rater=rater, value=value, expertise=expertise, from_file=table.from_file)
    rows = with_extras(rows, table, request, used)
    return _without_stray_rows(rows, names["item"], names["rater"], request)


def _doubt_unread_files(table: Table, value: Column, name: Hashable, request: Request) -> None:
    if table.has(FILE):
        file = table.column(FILE)
        if len(unread := file.values[file.take(np.flatnonzero(value.filled)).counts() == 0]):
            request.log.doubts.append(
                f"The files {listed(unread)} have nothing in {quoted(name)}, and gave no "
                f"{request.kind}s. Give every file the same columns, or leave those out."
            )


def _without_stray_rows(rows: Rows, item: Hashable, rater: Hashable, request: Request) -> Rows:
    """Drop the totals under a table, and the headers of files that were joined end to end."""
    item, rater = (None if looks_numeric(name) else name for name in (item, rater))  # ids too
    header = rows.rater.holds(lambda name: name == rater)
    if header.any():
        header &= rows.item.holds(lambda name: name == item)
    swapped = rows.rater.holds(lambda name: name == item)
    if swapped.any():
        swapped &= rows.item.holds(lambda name: name == rater)
    if swapped.any():
        raise DataError(
            f"The header recurs with its columns in another order, in "
            f"{rows.item.locate(int(swapped.argmax()))}. Give the joined tables one order."
        )
    total = np.zeros_like(header)
    for blank, other in (rows.rater.blank, rows.item), (rows.item.blank, rows.rater):
        if len(lacking := np.flatnonzero(blank)):
            total[lacking] |= other.take(lacking).compact().holds(lambda v: key(v) in SUMMARIES)
    # A last row whose item says "Total", and whose item and rater occur nowhere else.
    last = [column.codes[-1] for column in (rows.item, rows.rater)]
    if min(last) >= 0 and key(rows.item.values[last[0]]) in SUMMARIES and len(total) > 1:
        total[-1] = rows.item.counts()[last[0]] == rows.rater.counts()[last[1]] == 1
    if averages := [name for name in rows.rater.values[:1000] if key(name) in _AVERAGES]:
        counted_in = rows.rater.holds(lambda name: name in averages) & ~total
        if counted_in.any():
            request.log.doubts.append(
                f"{listed(averages)} was read as a rater. If it sums up others, delete its rows."
            )
    if not (header.any() or total.any()):
        return rows
    request.log.drop("a repeat of the header", header.sum())
    request.log.drop("a total or average", total.sum())
    rows = rows.take(np.flatnonzero(~(header | total)))
    return replace(rows, item=rows.item.compact())


def point_out_expertise(unused: Iterable[Hashable], request: Request) -> None:
    """Mention a column that was not read and sounds like expertise."""
    if request.wants_expertise and (
        likely := [
            name for name in unused if re.search("expert|confiden(ce|t$)|sure$|howsure", key(name))
        ]
    ):
        request.log.notes.append(
            f"No expertise was read. To use {listed(likely)}, name it with {option('expertise')}."
        )


def _refuse_row_numbers(item: Column, name: Hashable, others: list[Hashable]) -> None:
    others = [other for other in others if not is_unnamed(other)]
    if others and len(item.values) == len(item.codes) > 1:
        raise DataError(
            f"The column {quoted(name)} differs in every row, so it may number the ratings and "
            f"not the items. Name the item with {option('item')}: {listed([name, *others], 40)}."
        )
