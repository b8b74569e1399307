"""What the exports share: a form of questions, among which the user picks."""

import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError
from bayescal.core.wording import listed, option, quoted
from bayescal.data.coding.column import Column
from bayescal.data.coding.rows import Rows
from bayescal.io.layouts.long import point_out_expertise
from bayescal.io.layouts.names import ask, named_column, surely_is, usual, with_extras
from bayescal.io.request import Request
from bayescal.io.table import Table, key

#: The wording of each question, by the name of its column.
type Questions = Mapping[Hashable, str]


def read_form(
    tool: str,
    table: Table,
    request: Request,
    questions: Questions,
    item: Column | Hashable,
    rater: Column | Hashable,
    stock: Sequence[str] = (),
) -> Rows:
    """Pick the value and any expertise among `questions`; `stock` names the default form's.

    `item` and `rater` are their columns, or the names to use unless the user gave others.
    """
    value, expertise = pick_questions(table, request, questions, stock)
    taken = f"{quoted(questions.get(value, value))} as the {request.kind}"
    if request.asked:
        taken = f"the questions {listed(request.asked)}"
    if expertise is None:
        point_out_expertise([text for name, text in questions.items() if name != value], request)
    else:
        taken += f" and {quoted(questions.get(expertise, expertise))} as the expertise"
    request.log.notes.append(f"Read {tool} export, with {taken}.")
    rows = Rows(
        item=item if isinstance(item, Column) else id_column(table, request, "item", item),
        rater=rater if isinstance(rater, Column) else id_column(table, request, "rater", rater),
        value=table.column(value),
        expertise=None if expertise is None else table.column(expertise),
        from_file=table.from_file,
        from_form=True,
    )
    return with_extras(rows, table, request, [*questions, value, expertise])


def pick_questions(
    table: Table, request: Request, questions: Questions, stock: Sequence[str] = ()
) -> tuple[Hashable, Hashable | None]:
    """Return the columns of the value and of the expertise, which may have none."""
    value = None if request.value is None else _named(table, request, request.kind, questions)
    expertise = None
    if request.wants_expertise and request.expertise is not None:
        expertise = _named(table, request, "expertise", questions)
    reserved = set(map(key, request.reserved))
    free = {name: text for name, text in questions.items() if name not in (value, expertise)}
    free = {
        name: text for name, text in free.items() if reserved.isdisjoint({key(name), key(text)})
    }
    stated = [name for name in free if free[name] in usual("expertise", list(free.values()))]
    if expertise is None and request.wants_expertise and stated:
        if len(stated) > 1:
            raise ask("expertise", [free[name] for name in stated])
        expertise = stated[0]
    if value is None:
        free = {name: text for name, text in free.items() if name not in stated}
        likely = [name for name in free if key(free[name]) in map(key, stock)]
        likely = likely or [name for name in free if surely_is(request.kind, free[name])] or [*free]
        if not likely:
            raise DataError(f"No question in this export holds a {request.kind}. {table.found()}")
        if len(likely) > 1:
            raise ask(request.kind, [free[name] for name in likely])
        value = likely[0]
    return value, expertise


def _named(table: Table, request: Request, role: str, questions: Questions) -> Hashable:
    wanted = request.named(role)
    if wanted in questions:
        return wanted
    found = [name for name, text in questions.items() if key(wanted) in (key(name), key(text))]
    if not found and table.has(str(wanted)):
        return table.find(wanted)
    found = found or [name for name, text in questions.items() if key(wanted) in key(text)]
    if len(found) == 1:
        return found[0]
    if found:
        raise ask(role, found)
    raise DataError(
        f"There is no question {quoted(wanted)} for {option(request.option_of(role))}. The "
        f"questions are {listed(questions.values(), 40)}."
    )


def id_column(table: Table, request: Request, role: str, default: Hashable) -> Column:
    """Read the item or rater from the column that the user named, or else from `default`."""
    name = request.named(role)
    return table.column(named_column(table, role, default if name is None else name))


def prefixed(table: Table, prefix: str) -> dict[Hashable, str]:
    """Give the rest of the name of each column that starts with `prefix`, such as ``Input.``."""
    found = {n: re.fullmatch(rf"{re.escape(prefix)} ?(.+)", str(n), re.I) for n in table.names}
    return {name: match[1] for name, match in found.items() if match}


def unstacked(table: Table, slots: Mapping[str, Mapping[str, Hashable]], name: str) -> Table:
    """Give each slot of a row a row of its own, with the slot in the column `name`.

    `slots` gives, for each slot, the columns that it has by the names that they are to share.
    """
    if twice := set(table.frame.columns[table.frame.columns.duplicated()]).intersection(
        column for slot in slots.values() for column in slot.values()
    ):
        raise DataError(f"Several columns are named {listed(twice)}. Give each a name of its own.")
    rest = table.without(column for slot in slots.values() for column in slot.values())
    parts = [
        rest.with_columns({n: table.frame[c].to_numpy() for n, c in slot.items()} | {name: label})
        for label, slot in slots.items()
    ]
    order = np.argsort(np.tile(np.arange(len(table.frame)), len(slots)), kind="stable")
    return replace(table, frame=pd.concat([part.frame for part in parts]).iloc[order])


def from_records(records: Sequence[Mapping[str, Any]], unit: str, places: Sequence[Any]) -> Table:
    """Make a table of flat records, each located for messages as a `unit` with an id."""
    return Table(
        pd.DataFrame(records, index=pd.Index(places, dtype=object), dtype=object), unit=unit
    )


def objects_in(value: Any, what: str) -> list[dict[str, Any]]:
    """Return a JSON list of objects, which may be absent."""
    if value is None:
        return []
    value = value.tolist() if isinstance(value, np.ndarray) else value
    if not isinstance(value, list) or not all(isinstance(entry, dict) for entry in value):
        raise DataError(f"{what} must be a list of objects, not {quoted(value)}.")
    return value


def object_in(value: Any, what: str) -> dict[str, Any]:
    """Return a JSON object, which may be absent."""
    if value is not None and not isinstance(value, dict):
        raise DataError(f"{what} must be an object, not {quoted(value)}.")
    return value or {}


def first_filled(first: Column, second: Column) -> Column:
    """Take each cell from `first`, or from `second` where that is blank."""
    count = len(first.codes)
    both = Column.stack([first, second])
    return both.take(np.arange(count) + count * (first.blank & ~second.blank))


def short_answers(table: Table, names: Sequence[Hashable]) -> Questions:
    """Keep the columns that hold something, and not just long prose."""
    columns = {name: table.column(name).values for name in names}
    return {
        name: str(name)
        for name, values in columns.items()
        if len(values) and pd.Series([len(str(value)) for value in values]).median() <= 120
    }
