"""Label Studio's JSON, JSON-MIN and CSV exports, and the record per annotation of its storage."""

import json
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError
from bayescal.core.wording import counted, listed, option, quoted
from bayescal.data.coding.column import Several, as_text, tidy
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
from bayescal.io.table import Table, is_unnamed, key, n_combinations, parts_of

_ANSWER_KEYS = ("choices", "rating", "number", "taxonomy")
_NOT_QUESTIONS = {
    *("id", "annotator", "annotationid", "createdat", "updatedat", "leadtime"),
    *("agreement", "history"),
}
_OVERLAP = 4  # second and later annotations of a task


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
        for task in map(_as_task, source.records[:100])
    )


def _as_task(record: dict[str, Any]) -> dict[str, Any]:
    """Put an annotation that stands alone inside its task."""
    if not record.keys() >= {"task", "result", "completed_by"}:
        return record
    task = record["task"] if isinstance(record["task"], dict) else {"id": record["task"]}
    return {"data": None} | task | {"annotations": [record]}


def read(source: Source, request: Request) -> Rows:
    """Read one rating from each annotation, keeping a person's latest of a task."""
    if key(request.rater).startswith("completedby"):
        request = replace(request, rater=None)
    if _is_nested(source):
        table, questions = _flatten(list(map(_as_task, source.records)))
    else:
        table = source.table(request)
        table.require(["id", "annotator"], "A Label Studio export")
        questions = _flat_questions(table, request)
    table = _oldest_first(table)
    if request.item is not None and not table.has(request.item):
        parts = (str(part).removeprefix("data.") for part in parts_of(request.item))
        request = replace(request, item=tuple(parts))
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
    """Tell questions from imported data, which is the same in all of a task's rows."""
    annotator = table.column("annotator")
    names = [n for n in table.names if key(n) not in _NOT_QUESTIONS and not is_unnamed(n)]
    columns = {name: table.column(name) for name in names if not str(name).startswith("_data_")}
    # What a task has before anyone annotates it is no answer.
    columns = {n: c for n, c in columns.items() if c.blank[annotator.blank].all() and len(c.values)}
    task = table.column(request.item if table.has(request.item) else "id")
    if request.item is None:
        _refuse_imported_ids(table)
    n_tasks = n_combinations(task)
    answers = [name for name, c in columns.items() if len(c.values) < max(n_tasks, 3)]
    varying = [name for name, c in columns.items() if n_combinations(task, c) > n_tasks]
    packed = [name for name, c in columns.items() if str(c.values[0]).startswith(("[{", '{"'))]
    usual = [n for n in columns if could_be(request.kind, n) or could_be("expertise", n)]
    # Annotators who share few tasks may all agree, so that a question is as constant as data.
    telling = len(task.codes) - n_tasks >= _OVERLAP
    if telling and any(n in answers or n in usual for n in varying if not could_be("expertise", n)):
        asked = [name for name in columns if name in varying or name in packed]
        if imported := [name for name in usual if name not in asked]:
            request.log.notes.append(f"Took {listed(imported)} for imported data, not answers.")
        return {name: str(name) for name in asked}
    asked = [n for n in columns if n in (*answers, *varying, *packed, *usual)] or list(columns)
    unsure = [name for name in usual if name not in (*varying, *packed, request.expertise)]
    rivals = [name for name in asked if name not in usual]
    if request.value is None and rivals and unsure:
        request.log.doubts.append(
            f"{listed(unsure)} is the same within each task, so it may be imported data, and the "
            f"answer may be in {listed(rivals)}. Name the question with {option(request.kind)}."
        )
    return {name: str(name) for name in asked}


def _refuse_imported_ids(table: Table) -> None:
    """Refuse an ``id`` that joins different tasks, whose annotations would pass for repeats."""
    task, annotator = table.column("id"), table.column("annotator")
    for name in (name for name in table.names if key(name) not in _NOT_QUESTIONS):
        data = table.column(name)
        finer = n_combinations(task, data) == len(data.values) > len(task.values)
        shared = len(data.values) < len(data.codes) and not data.blank.any()
        splits = n_combinations(data, annotator) > n_combinations(task, annotator)
        if finer and shared and splits:
            raise DataError(
                f"Tasks that differ in {quoted(name)} have the same 'id', so an imported id has "
                f"overwritten the task's. Name the item with {option('item')}, or export JSON."
            )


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
