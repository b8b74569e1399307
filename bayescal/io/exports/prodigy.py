"""Prodigy's JSON Lines, from tasks that offer choices or ask yes or no."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError
from bayescal.core.wording import listed, option
from bayescal.data.coding.column import Column
from bayescal.data.coding.rows import Rows
from bayescal.io.exports.form import first_filled, id_column, read_form
from bayescal.io.formats.sources import Source
from bayescal.io.request import Request
from bayescal.io.table import FILE, Table, combinations, key

_MARKS = ("answer", "_input_hash", "_task_hash")


def recognises(source: Source) -> bool:
    """Tell whether these are Prodigy's annotations."""
    names = [*source.records[:100], *(table.names for table in source.sheets)]
    return any(all(mark in record for mark in _MARKS) for record in names)


def read(source: Source, request: Request) -> Rows:
    """Read the option that was chosen or, in a task without options, the button pressed."""
    table = source.table(request)
    table.require(_MARKS, "A Prodigy export")
    question = "accept" if table.has("accept") else "answer"
    views = table.column("_view_id").values
    drawn = table.columns_of("spans", "audio_spans", "relations")
    marked = [view for view in views if str(view).endswith(("_manual", "relations"))]
    marked += [view for view in views if view in ("blocks", "review") and drawn]
    if marked and question == "answer" and request.value is None:
        raise DataError(
            f"In Prodigy's {listed(marked)} tasks the annotation is a set of spans, which is no "
            f"{request.kind}. To read the button pressed, set {option('label')} to 'answer'."
        )
    rows = read_form(
        "a Prodigy",
        table,
        request,
        {question: question},
        item=_items(table, request, question),
        rater=_raters(table, request),
    )
    button = table.column("answer").map(key)
    excluded = {"task was ignored": button.holds("ignore".__eq__)}
    if question == "accept" and request.value != "answer":
        excluded["choice was rejected"] = button.holds("reject".__eq__)
    return replace(rows, excluded=excluded)


def _items(table: Table, request: Request, question: str) -> Column:
    """Tell tasks apart by their input and what is asked of it, under the user's own id if any."""
    if request.item is not None:
        return id_column(table, request, "item", "id")
    # Shuffled options change the task's hash, and one input can be asked about several spans.
    parts = (
        ["_input_hash", "label", "question", "spans"] if question == "accept" else ["_task_hash"]
    )
    if "blocks" in table.column("_view_id").values:  # where spans are the annotator's own
        parts = parts[:3]
    task = combinations(*map(table.column, parts))
    for name in "id", parts[0], "_task_hash":
        if np.array_equal(table.column(name).codes, task):
            return table.column(name)
    hashed = table.column(parts[0]).cells()
    turn = pd.Series(task).groupby(hashed, dropna=False).rank(method="dense").astype(int)
    ids = [f"{one}|{number}" for one, number in zip(hashed, turn, strict=True)]
    return table.with_columns({"task": ids}).column("task")


def _raters(table: Table, request: Request) -> Column:
    if request.rater is not None:
        return id_column(table, request, "rater", "_annotator_id")
    named = first_filled(table.column("_annotator_id"), table.column("_session_id"))
    raters = first_filled(named, table.column(FILE))
    if raters.blank.all():
        raise DataError(
            "This Prodigy export does not say who annotated. Give one file for each annotator, or "
            f"name a field with {option('rater')}."
        )
    if runs := [name for name in raters.compact().values if _is_time(str(name))]:
        request.log.doubts.append(
            f"The annotators {listed(runs, 3)} are the times at which the server started, and "
            f"may not be one person each. With a file for each, set {option('rater')} to 'file'."
        )
    return raters


def _is_time(name: str) -> bool:
    return re.fullmatch(r"\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d", name) is not None
