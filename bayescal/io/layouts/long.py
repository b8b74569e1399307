"""Tables with one row for each rating."""

import re
from collections.abc import Hashable, Iterable
from dataclasses import replace

import numpy as np

from bayescal.core.errors import DataError
from bayescal.core.wording import counted, listed, option, quoted
from bayescal.data.coding.column import Column, as_text, meaning
from bayescal.data.coding.numbers import looks_numeric
from bayescal.data.coding.rows import Rows
from bayescal.io.layouts.names import (
    SUMMARIES,
    choose_columns,
    could_be,
    named_column,
    surely_is,
    with_extras,
    words_of,
)
from bayescal.io.request import Request
from bayescal.io.table import FILE, Table, is_unnamed, key, n_combinations

_AVERAGES = {"average", "avg", "mean", "median", "total", "majority", "consensus"}
# The words of columns that say whether a row counts, and those that may stand beside them.
_GOOD = {"valid", "usable", "keep", "counted", "include", "included"}
_BAD = {"invalid", "void", "voided", "excluded", "exclude", "deleted", "discarded", "removed"}
_BAD |= {"disqualified", "flagged", "cancelled", "canceled", "retracted", "fraud", "bot"}
_BESIDE = {"is", "was", "vote", "row", "response", "rating", "flag", "attention", "check", "qc"}
_YES, _NO = ("1", "true", "yes", "y", "t", "x"), ("0", "false", "no", "n", "f")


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
    others = [name for name in others if key(name) not in map(key, request.ignore)]
    refuse_invalid_rows(table, others, ["rejected"] * (request.kind == "label"))
    if request.value is None:
        _refuse_known_answer(table, item, names[request.kind], others, request)
    asked = set(map(key, request.asked))
    if guessed := [r for r in names if key(names[r]) != r and key(names[r]) not in asked]:
        taken = ", ".join(
            f"{listed(table.columns_of(names[role]))} as the {role}" for role in guessed
        )
        request.log.notes.append(f"Read {taken}.")
    if expertise is None:
        point_out_expertise(others, request)

    rows = Rows(item=item, rater=rater, value=value, expertise=expertise, from_file=table.from_file)
    rows = with_extras(replace(rows, whole_item=names["item"] == "item"), table, request, used)
    return _without_stray_rows(rows, names["item"], names["rater"], request)


def selected(table: Table, request: Request) -> Table:
    """Keep the rows that ``where=`` asks for."""
    for name, values in request.where.items():
        column = table.column(named_column(table, "where", name))
        wanted = {"" if value is None else meaning(value) for value in values}
        kept = column.holds(lambda v: meaning(v) in wanted) | (column.blank & ("" in wanted))  # noqa: B023
        if not kept.any():
            raise DataError(
                f"No row has {listed(values)} in {quoted(name)}, as {option('where')} asks. It "
                f"holds {listed(column.values)}."
            )
        request.log.drop(f"{quoted(name)} is not {' or '.join(map(quoted, values))}", (~kept).sum())
        table = table.where(kept)
    return table


def refuse_invalid_rows(table: Table, unread: Iterable[Hashable], more: Iterable[str]) -> None:
    """Refuse a table in which a column such as ``Valid`` or ``status`` marks rows as no good.

    `more` are further words for that, which in other data may be about the item.
    """
    for name in (name for name in unread if table.names.count(name) == 1):
        good, bad = set(_GOOD), {*_BAD, *more}
        good |= {"approved"} if "rejected" in bad else set()
        if words_of(name) & {"attention", "qc"}:
            good, bad = good | {"passed", "pass"}, bad | {"failed", "fail"}
        words = words_of(name) - _BESIDE
        if len(words) != 1 or not words & {*good, *bad, "status", "state", "validity"}:
            continue
        column = table.column(name)
        bad |= set(_NO if words & good else _YES if words & bad else ())
        if (marked := column.holds(lambda value: meaning(value) in bad)).any():  # noqa: B023
            fine = [as_text(value) for value in column.values if meaning(value) not in bad]
            condition = f"{name}={'|'.join(fine + [''] * bool(column.blank.any()))}"
            raise DataError(
                f"The column {quoted(name)} marks {counted(int(marked.sum()), 'row')} as not to be "
                f"counted. To leave them out, set {option('where')} to {condition!r}; to read "
                f"them, name the column in {option('ignore')}."
            )


def _refuse_known_answer(
    table: Table, item: Column, name: Hashable, others: list[Hashable], request: Request
) -> None:
    """Refuse a guessed column on which no two raters differ, where another may hold their own."""
    others = [other for other in others if table.names.count(other) == 1 and not is_unnamed(other)]
    if not others or n_combinations(item, value := table.column(name)) > n_combinations(item):
        return
    classes, overlap = set(map(meaning, value.values)), len(item.codes) - len(item.values)
    for other in others:
        column, words = table.column(other), words_of(other)
        varies = overlap >= 4 and n_combinations(item, column) > n_combinations(item)
        shares = len(column.values) and column.holds(lambda v: meaning(v) in classes).mean() > 0.5
        predicts = any(word.startswith("pred") for word in words)
        named = predicts or any(could_be(request.kind, word) for word in words)
        if (varies and (shares or named or "output" in words)) or (shares and predicts):
            raise DataError(
                f"{quoted(name)} is the same for all the raters of each item, so it may be the "
                f"known answer, with theirs in {quoted(other)}. Name the raters' column with "
                f"{option(request.kind)}."
            )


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
