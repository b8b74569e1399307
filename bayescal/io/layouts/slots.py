"""Tables with one row for each item and numbered pairs of columns: Reviewer 1, Score 1, ..."""

import re
from collections import defaultdict
from collections.abc import Hashable

import numpy as np

from bayescal.core.errors import DataError
from bayescal.core.wording import listed
from bayescal.data.coding.column import Column
from bayescal.data.coding.numbers import looks_numeric
from bayescal.data.coding.rows import Rows
from bayescal.io.layouts.extras import with_extras
from bayescal.io.layouts.names import choose_columns, could_be
from bayescal.io.request import Request
from bayescal.io.table import Table, key

_SPELLINGS = ("first|a", "second|b", "third|c", "fourth|d", "fifth|e", "sixth|f")


def read_slots(table: Table, request: Request) -> Rows | None:
    """Read one rating from each numbered group of columns; None if there are no such groups."""
    slots = _find_slots(table, request)
    paired = [slot for slot in slots if {"rater", request.kind} <= slot.keys()]
    if len(paired) < 2 or _hold_answers([table.column(slot["rater"]) for slot in paired]):
        return None
    if all(_holds_prose(table.column(slot[request.kind])) for slot in paired):
        return None
    if lone := [
        slot[request.kind] for slot in slots if slot not in paired and request.kind in slot
    ]:
        raise DataError(f"The columns {listed(lone)} have no numbered column for their rater.")
    item = table.column(choose_columns(table, request, ["item"])["item"])
    example = listed(paired[0].values())
    request.log.notes.append(f"Read one rating from each numbered group of columns: {example}, ...")

    def stacked(role: str) -> Column:
        return Column.stack([table.column(slot.get(role, role + " (absent)")) for slot in paired])

    stated = request.wants_expertise and any("expertise" in slot for slot in paired)
    rows = Rows(
        item=Column.stack([item] * len(paired)),
        rater=stacked("rater"),
        value=stacked(request.kind),
        expertise=stacked("expertise") if stated else None,
        from_file=table.from_file,
    )
    used = [name for slot in slots for name in slot.values()]
    rows = with_extras(rows, table, request, used, np.tile(np.arange(len(item.codes)), len(paired)))
    return rows.take(np.flatnonzero(~(rows.rater.blank & rows.value.blank)))


def _hold_answers(raters: list[Column]) -> bool:
    """Tell whether columns such as ``annotator1`` often agree, as answers do and names cannot."""
    first, second = raters[0].cells(), raters[1].cells()
    both = ~(raters[0].blank | raters[1].blank)
    return bool((both & (first == second)).sum() > max(1, both.sum() / 5))


def _holds_prose(column: Column) -> bool:
    """Tell whether a column such as ``response1`` is what was rated: words that never recur."""
    unique = len(column.values) == np.count_nonzero(~column.blank) >= 8
    return bool(unique) and not any(map(looks_numeric, column.values))


def _find_slots(table: Table, request: Request) -> list[dict[str, Hashable]]:
    slots: dict[int | None, dict[str, Hashable]] = defaultdict(dict)
    unwanted = table.columns_of(request.item, *request.ignore, *request.reserved)
    for name in (name for name in table.names if name not in unwanted):
        before, number, after = _split(name)
        for role in request.kind, "expertise", "rater":
            # "Score 1" and "Reviewer 1 score" are values; "Reviewer 1 email" is a rater.
            if could_be(role, before + after if role == "rater" else after or before):
                slots[number].setdefault(role, name)
                break
    # A plain "Reviewer" and "Score" are the first group only if the numbers leave them that
    # place, as pandas does with "Score.1". Otherwise they may be the lead and the average.
    plain = slots.pop(None, {})
    by_pandas = any(str(name).endswith(".1") for name in slots.get(1, {}).values())
    vacant = by_pandas or (2 in slots and 1 not in slots)
    first = vacant and {"rater", request.kind} <= plain.keys()
    return [plain, *slots.values()] if first else list(slots.values())


def _split(name: Hashable) -> tuple[str, int | None, str]:
    """Cut a name at its number, which may be written ``2``, ``2nd``, ``second`` or ``B``."""
    text = re.sub(r"\b(\d)(st|nd|rd|th)\b", r"\1", str(name).casefold().replace("_", " "))
    for number, spelling in enumerate(_SPELLINGS, start=1):
        if not re.search(r"\d", text):  # the e of "Reviewer 1 e-mail" is no number
            text = re.sub(rf"\b({spelling})\b", str(number), text)
    found = re.fullmatch(r"(\D*)(\d{1,3})(\D*)", key(text))
    return (found[1], int(found[2]), found[3]) if found else (key(name), None, "")
