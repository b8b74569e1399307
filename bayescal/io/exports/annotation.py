"""The exports of labelling tools: Label Studio, Argilla 2 and Prodigy."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError
from bayescal.core.wording import counted, listed, option, quoted
from bayescal.data.coding.column import Column, Several, as_text, tidy
from bayescal.data.coding.numbers import to_number
from bayescal.data.coding.rows import Rows
from bayescal.io.exports.form import (
    Questions,
    first_filled,
    from_records,
    id_column,
    object_in,
    objects_in,
    pick_questions,
    read_form,
    short_answers,
)
from bayescal.io.formats import Source
from bayescal.io.formats.records import Record
from bayescal.io.layouts.names import could_be
from bayescal.io.request import Request
from bayescal.io.table import FILE, Table, combinations, is_unnamed, key, n_combinations, parts_of

_ANSWER_KEYS = ("choices", "rating", "number", "taxonomy")
_NOT_QUESTIONS = {
    *("id", "annotator", "annotationid", "createdat", "updatedat", "leadtime"),
    *("agreement", "history"),
}
_OVERLAP = 4  # second and later annotations of a task
_USERS = ".responses.users"
_MARKS = ("answer", "_input_hash", "_task_hash")


def is_labelstudio(source: Source) -> bool:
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


def read_labelstudio(source: Source, request: Request) -> Rows:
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
    rows = read_form("a Label Studio", table, request, questions, "id", "annotator")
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


def is_argilla(source: Source) -> bool:
    """Tell whether these are Argilla's records."""
    return any(
        ("responses" in names and "fields" in names) or any(str(n).endswith(_USERS) for n in names)
        for names in (*source.records[:1000], *(table.names for table in source.sheets))
    )


def read_argilla(source: Source, request: Request) -> Rows:
    """Read one rating from each user's submitted response to a record."""
    records = source.records or source.table(request).frame.to_dict("records")
    flat = []
    asked: dict[str, None] = {}
    for record in records:
        about = record | object_in(record.get("metadata"), "A record's 'metadata'")
        about |= object_in(record.get("fields"), "A record's 'fields'") | {"id": record.get("id")}
        users: dict[str, Record] = defaultdict(dict)
        for question, user, value, status in _responses(record):
            asked[question] = None
            users[str(user)] |= {"user_id": user, question: value, f"{question} status": status}
        flat += [(about, answers) for answers in users.values() or [{}]]
    if not asked:
        raise DataError("No record of this Argilla export has a response.")
    rows_of_table = [{n: v for n, v in about.items() if n not in asked} | a for about, a in flat]
    table = from_records(rows_of_table, "record", [about["id"] for about, _ in flat])
    questions = short_answers(table, list(asked))
    rows = read_form("an Argilla", table, request, questions, "id", "user_id")
    status = table.column(f"{pick_questions(table, request, questions)[0]} status")
    if status.blank.all():
        request.log.notes.append(
            "This form does not mark drafts and discarded responses, so any were read too. "
            "to_list(flatten=True) does mark them."
        )
    return replace(
        rows, excluded={"response not submitted": status.holds(lambda s: key(s) != "submitted")}
    )


def _responses(record: Record) -> Iterator[tuple[str, Any, Any, Any]]:
    """Yield the question, user, value and status of each response."""
    for question, given in object_in(record.get("responses"), "A record's 'responses'").items():
        for response in objects_in(given, "The responses to a question"):
            yield question, response.get("user_id"), response.get("value"), response.get("status")
    for question in (
        name.removesuffix(_USERS) for name in map(str, record) if name.endswith(_USERS)
    ):
        users, values, statuses = (
            _list_in(record, f"{question}.responses{part}") for part in (".users", "", ".status")
        )
        statuses = statuses or [None] * len(users)
        if not len(users) == len(values) == len(statuses):
            raise DataError(
                f"Record {quoted(record.get('id'))} has {len(values)} responses to "
                f"{quoted(question)}, but {len(users)} users and {len(statuses)} statuses."
            )
        for user, value, status in zip(users, values, statuses, strict=True):
            yield question, user, value, status


def _list_in(record: Record, name: str) -> list[Any]:
    value = record.get(name)
    if isinstance(value, str) and value:
        raise DataError(
            f"Argilla's {quoted(name)} must hold lists, not the text {quoted(value)}. Save the "
            "records as JSON or Parquet."
        )
    return list(value) if isinstance(value, list | np.ndarray) else []


def is_prodigy(source: Source) -> bool:
    """Tell whether these are Prodigy's annotations."""
    names = [*source.records[:100], *(table.names for table in source.sheets)]
    return any(all(mark in record for mark in _MARKS) for record in names)


def read_prodigy(source: Source, request: Request) -> Rows:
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
        _items(table, request, question),
        _raters(table, request),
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
