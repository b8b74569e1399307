"""Toloka's table of assignments, with the answers to its control tasks."""

import re
from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from bayescal.data.coding.column import Column
from bayescal.data.coding.rows import Rows
from bayescal.io.exports.form import id_column, pick_questions, read_form
from bayescal.io.formats.sources import Source
from bayescal.io.request import Request
from bayescal.io.table import Table, key, parts_of

_WORKER = "ASSIGNMENT:worker_id"
_TASK = "ASSIGNMENT:task_id"


def recognises(source: Source) -> bool:
    """Tell whether these are Toloka's assignments."""
    return any(table.has(_WORKER) and _fields(table, "OUTPUT") for table in source.sheets)


def _fields(table: Table, prefix: str) -> dict[Hashable, str]:
    found = {name: re.fullmatch(rf"{prefix}: ?(.+)", str(name), re.I) for name in table.names}
    return {name: match[1] for name, match in found.items() if match}


def read(source: Source, request: Request) -> Rows:
    """Read one rating from each approved or submitted task that was not for training."""
    table = source.table(request)
    table.require([_WORKER], "A Toloka export")
    questions = _fields(table, "OUTPUT")
    rows = read_form(
        "a Toloka",
        table,
        request,
        questions,
        item=_items(table, request),
        rater=id_column(table, request, "rater", _WORKER),
    )
    status = table.column("ASSIGNMENT:status").map(key)
    kept = {"approved", "submitted", "accepted", *["rejected"] * request.keep_rejected}
    excluded = {
        f"assignment is {name}": status.holds(name.__eq__)
        for name in sorted(set(status.values) - kept)
    }
    training = np.zeros(len(table.frame), dtype=bool)
    for name in _fields(table, "HINT"):
        training |= ~table.column(name).blank if key(name) != "hintdefaultlanguage" else False
    value, _ = pick_questions(table, request, questions)
    gold = table.column(f"GOLDEN:{questions.get(value)}")
    gold = replace(gold, codes=np.where(training, -1, gold.codes))
    return replace(
        rows,
        gold=None if gold.blank.all() else gold,
        excluded=excluded | {"training task": training},
    )


def _items(table: Table, request: Request) -> Column:
    """Identify a task by its inputs, which stay the same when it is posted to another pool."""
    inputs = sorted(_fields(table, "INPUT"), key=str)
    if table.has(named := tuple(f"INPUT:{part}" for part in parts_of(request.item))):
        return table.column(named)
    if request.item is not None or not inputs:
        return id_column(table, request, "item", _TASK)
    if len(inputs) == 1:
        return table.column(inputs[0])
    if table.has(_TASK):
        return table.column(_TASK)
    parts = zip(*(table.column(name).cells() for name in inputs), strict=True)
    joined = [" | ".join("" if cell is None else str(cell) for cell in row) for row in parts]
    return table.with_columns({"inputs": joined}).column("inputs")
