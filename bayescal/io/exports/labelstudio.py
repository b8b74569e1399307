"""Label Studio's JSON, JSON-MIN and CSV exports."""

import json
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayescal.core.wording import counted, option
from bayescal.data.coding.column import Column, Several, as_text, tidy
from bayescal.data.coding.numbers import to_number
from bayescal.data.coding.rows import Rows
from bayescal.io.exports.form import (
    Questions,
    from_records,
    id_column,
    object_in,
    objects_in,
    read_form,
)
from bayescal.io.formats.sources import Source
from bayescal.io.layouts.names import could_be
from bayescal.io.request import Request
from bayescal.io.table import Table, is_unnamed, key

_ANSWER_KEYS = ("choices", "rating", "number", "taxonomy")
_NOT_QUESTIONS = {
    *("id", "annotator", "annotationid", "createdat", "updatedat", "leadtime"),
    *("agreement", "history"),
}


def recognises(source: Source) -> bool:
    """Tell whether this is a Label Studio export."""
    flat = ("id", "annotator", "annotation_id", "lead_time")
    return (
        _is_nested(source)
        or any(record.keys() >= set(flat) for record in source.records[:1000])
        or any(table.has(*flat) for table in source.sheets)
    )


def _is_nested(source: Source) -> bool:
    return any(
        "data" in task and ("annotations" in task or "completions" in task)
        for task in source.records[:100]
    )


def read(source: Source, request: Request) -> Rows:
    """Read one rating from each annotation, keeping a person's latest of a task."""
    if key(request.rater).startswith("completedby"):
        request = replace(request, rater=None)
    if _is_nested(source):
        table, questions = _flatten(source.records)
    else:
        table = source.table(request)
        table.require(["id", "annotator"], "A Label Studio export")
        questions = _flat_questions(table, request)
    table = _oldest_first(table)
    if request.item is not None and not table.has(str(request.item)):
        request = replace(request, item=str(request.item).removeprefix("data."))
    rows = read_form(
        "a Label Studio",
        table,
        request,
        questions,
        item=id_column(table, request, "item", "id"),
        rater=id_column(table, request, "rater", "annotator"),
    )
    value = rows.value.map(_unpacked)
    cancelled = table.column("was_cancelled").holds(_is_true)
    truth = np.flatnonzero(table.column("ground_truth").holds(_is_true) & ~cancelled)
    if len(truth) and request.kind == "label":
        request.log.notes.append(
            f"Marked as ground truth: {counted(len(truth), 'annotation')}, read like any other. "
            f"To pin such items, give their answers in {option('gold')}."
        )
    return replace(
        rows,
        value=value,
        expertise=rows.expertise and rows.expertise.map(_unpacked),
        excluded={"annotation was cancelled": cancelled},
        duplicates="last",
    )


def _is_true(flag: Any) -> bool:
    return key(flag) in ("true", "1")


def _flatten(tasks: list[dict[str, Any]]) -> tuple[Table, Questions]:
    """Make the table that the CSV export would be, cancelled annotations included."""
    records, questions = [], {}
    for task in tasks:
        about = object_in(task.get("data"), "A task's 'data'")
        about = about | {"data.id": about.get("id"), "id": task.get("id", about.get("id"))}
        annotations = task.get("annotations") or task.get("completions")
        for annotation in objects_in(annotations, "A task's 'annotations'") or [{}]:
            answers = _answers(annotation)
            questions.update(dict.fromkeys(answers))
            person = annotation.get("completed_by")
            if isinstance(person, dict):
                person = person.get("email") or person.get("id")
            fields = {
                "annotator": person,
                "annotation_id": annotation.get("id"),
                "updated_at": annotation.get("updated_at") or annotation.get("created_at"),
                "was_cancelled": annotation.get("was_cancelled") or annotation.get("skipped"),
                "ground_truth": annotation.get("ground_truth"),
            }
            records.append((about, fields, answers))
    flat = [
        {f"_data_{n}" if n in questions else n: v for n, v in about.items()} | fields | answers
        for about, fields, answers in records
    ]
    table = from_records(flat, "task", [about["id"] for about, _, _ in records])
    return table, {name: name for name in questions}


def _answers(annotation: dict[str, Any]) -> dict[str, list[Any]]:
    answers: dict[str, list[Any]] = {}
    for result in objects_in(annotation.get("result"), "An annotation's 'result'"):
        value = object_in(result.get("value"), "A result's 'value'")
        for answer in (value[name] for name in _ANSWER_KEYS if name in value):
            given = answers.setdefault(str(result.get("from_name")), [])
            given += answer if isinstance(answer, list) else [answer]
    return answers


def _flat_questions(table: Table, request: Request) -> Questions:
    """Tell questions from a task's data, which is the same in all of the task's rows."""
    task = table.column("id")

    def varies(column: Column) -> bool:
        return len(np.unique(np.column_stack([task.codes, column.codes]), axis=0)) > len(
            task.values
        )

    names = [n for n in table.names if key(n) not in _NOT_QUESTIONS and not is_unnamed(n)]
    asked: list[Hashable] = [
        name
        for name in names
        if could_be(request.kind, name) or could_be("expertise", name) or varies(table.column(name))
    ]
    # With little overlap between annotators, a question need not vary within any task.
    repeated = len(task.codes) >= 2 * len(task.values)
    return {name: str(name) for name in (asked if asked and repeated else names)}


def _oldest_first(table: Table) -> Table:
    updated, number = table.column("updated_at"), table.column("annotation_id")
    times = pd.to_datetime(updated.values.astype(str), utc=True, format="mixed", errors="coerce")
    time = np.append(times.asi8, 0)[updated.codes]
    serial = np.array([*map(to_number, number.values), 0])[number.codes]
    return replace(table, frame=table.frame.iloc[np.lexsort((serial, time))])


def _unpacked(cell: Any) -> Any:
    """Take the answer out of a cell such as ``[{"rating": 4}]`` or ``{"choices": ["x"]}``."""
    if not isinstance(cell, str) or not cell.startswith(("[{", '{"')):
        return cell
    try:
        answer = json.loads(cell)
    except (ValueError, RecursionError):
        return Several(cell)
    while isinstance(answer, list | dict):
        if isinstance(answer, dict):
            answer = [answer[name] for name in _ANSWER_KEYS if name in answer] or [cell, cell]
        if len(answer) > 1:
            return Several(cell)
        answer = answer[0] if answer else None
    return None if answer is None else tidy(as_text(answer)) or None
