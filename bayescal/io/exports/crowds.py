"""The results of crowd platforms: Mechanical Turk and Toloka."""

import json
import re
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from bayescal.core.errors import DataError
from bayescal.core.types import Mask
from bayescal.core.wording import listed, option, quoted
from bayescal.data.coding.column import Column, objects
from bayescal.data.coding.rows import Rows
from bayescal.io.exports.form import id_column, pick_questions, prefixed, read_form, unstacked
from bayescal.io.formats import Source
from bayescal.io.layouts.names import surely_is
from bayescal.io.request import Request
from bayescal.io.table import Table, key, n_combinations, parts_of

_PACKED = "Answer.taskAnswers"
_SLOT = "place in the HIT"
_NUMBERED = re.compile(r"(.*?)[-_. \[]?(\d{1,6})\]?(\D*)")
_WORKER = "ASSIGNMENT:worker_id"
_TASK = "ASSIGNMENT:task_id"


def is_mturk(source: Source) -> bool:
    """Tell whether these are Mechanical Turk's results."""
    return any(table.has("WorkerId") and prefixed(table, "Answer.") for table in source.sheets)


def read_mturk(source: Source, request: Request) -> Rows:
    """Read one rating from each assignment that was not rejected."""
    table = source.table(request)
    table.require(["WorkerId"], "A Mechanical Turk export")
    table = _with_radio_groups(_unpacked(table), request)
    if slots := _slots(table, request):
        table = unstacked(table, slots, _SLOT)
    inputs, answers = prefixed(table, "Input."), prefixed(table, "Answer.")
    if slots:
        own = next(iter(slots.values()))
        slotted = [name for name in inputs if str(name) in own]
        # An input that the slots share, such as a query, is part of an item that recurs under it.
        parts = [table.column(name) for name in slotted or ["HITId"]]
        shared = [
            n for n in inputs if n_combinations(*parts, table.column(n)) > n_combinations(*parts)
        ]
        inputs = {name: text for name, text in inputs.items() if name in (*slotted, *shared)}
        answers = {name: text for name, text in answers.items() if str(name) in own}
    if request.item is not None:
        named = [table.find(f"Input.{part}") or part for part in parts_of(request.item)]
        request = replace(request, item=named[0] if len(named) == 1 else tuple(named))
    default: Hashable = next(iter(inputs)) if len(inputs) == 1 else "HITId"
    if slots and len(inputs) != 1:  # an item may recur in other HITs, at other places
        whole = tuple(name for name in inputs if not table.column(name).blank.any())
        default = whole or ("HITId", _SLOT)
    if request.item is None and len(inputs) > 1:
        request.log.notes.append(
            f"Each item is named by {listed(parts_of(default))}. To name it otherwise, as where "
            f"one was posted twice, give one of {listed(inputs)} in {option('item')}."
        )
    rows = read_form(
        "a Mechanical Turk",
        table,
        request,
        {name: text.removesuffix(".label") for name, text in answers.items()},
        default,
        "WorkerId",
    )
    rejected = table.column("AssignmentStatus").holds(lambda status: key(status) == "rejected")
    return (
        rows if request.keep_rejected else replace(rows, excluded={"work was rejected": rejected})
    )


def _slots(table: Table, request: Request) -> dict[str, dict[str, Hashable]]:
    """Group the numbered columns of a HIT that holds several items; give none if it holds one."""
    series: dict[str, dict[str, Hashable]] = defaultdict(dict)
    for prefix in "Input", "Answer":
        for name, text in prefixed(table, f"{prefix}.").items():
            if found := _NUMBERED.fullmatch(text.removesuffix(".label")):
                stem = (found[1] + found[3]).strip("_-. ") or prefix.lower()
                series[f"{prefix}.{stem}"][str(int(found[2]))] = name
    inputs = [columns.keys() for stem, columns in series.items() if stem.startswith("Input.")]
    answers = {s: c for s, c in series.items() if s.startswith("Answer.") and len(c) > 1}
    if request.value is not None:
        asked = (key(request.value), key(f"Answer.{request.value}"))
        numbers = [columns.keys() for stem, columns in answers.items() if key(stem) in asked]
        if not numbers and not table.columns_of(request.value, f"Answer.{request.value}"):
            numbers = [c.keys() for stem, c in answers.items() if asked[0] in key(stem)]
    elif any(surely_is(request.kind, text) for text in prefixed(table, "Answer.").values()):
        numbers = []
    else:
        numbers = [c.keys() for c in answers.values() if any(c.keys() <= own for own in inputs)]
    if not numbers:
        return {}
    places = max(numbers, key=len)
    request.log.notes.append(f"Each HIT holds up to {len(places)} items, paired by their numbers.")
    paired = {stem: columns for stem, columns in series.items() if places <= columns.keys()}
    return {n: {stem: columns[n] for stem, columns in paired.items()} for n in places}


def _unpacked(table: Table) -> Table:
    """Spread the JSON of ``Answer.taskAnswers`` into the columns that it stands for."""
    if not table.has(_PACKED):
        return table
    packed = table.column(_PACKED)
    forms: dict[Any, dict[str, Any]] = {None: {}}
    for cell in packed.values:
        try:
            (form,) = json.loads(cell)
            forms[cell] = dict(part for pair in form.items() for part in _flat(*pair))
        except (ValueError, TypeError, AttributeError, RecursionError):
            raise DataError(
                f"Expected a JSON list of one object in {packed.where(cell)}, not {quoted(cell)}."
            ) from None
    names = dict.fromkeys(name for form in forms.values() for name in form)
    cells = packed.cells()
    table = table.without([table.find(_PACKED)])
    return table.with_columns(
        {f"Answer.{name}": objects(forms[cell].get(name) for cell in cells) for name in names}
    )


def _flat(name: str, answer: Any) -> list[tuple[str, Any]]:
    if not isinstance(answer, dict):
        return [(name, answer)]
    if all(isinstance(flag, bool) for flag in answer.values()):
        return [(f"{name}.{choice}", flag) for choice, flag in answer.items()]
    return [(name, answer.get("label", answer))]


def _with_radio_groups(table: Table, request: Request) -> Table:
    """Join columns such as ``Answer.animal.otter`` that hold true or false into one answer."""
    groups: dict[str, dict[str, Hashable]] = defaultdict(dict)
    for name, text in prefixed(table, "Answer.").items():
        question, dot, choice = text.partition(".")
        if dot and set(map(key, table.column(name).values)) <= {"true", "false"}:
            groups[question][choice] = name

    def ticks(choices: dict[str, Hashable]) -> dict[str, Mask]:
        return {c: table.column(n).holds(lambda v: key(v) == "true") for c, n in choices.items()}

    # Buttons that each have a name of their own are one group, if no two are ever pressed.
    lone = {q: name for q, group in groups.items() if len(group) == 1 for name in group.values()}
    groups = {question: group for question, group in groups.items() if len(group) > 1}
    asked = {key(request.value), *map(key, request.asked)}
    if len(lone) > 1 and asked.isdisjoint(map(key, lone)) and np.max(sum(ticks(lone).values())) < 2:
        groups["choice"] = lone
    joined: dict[str, object] = {}
    for question, choices in groups.items():
        ticked = ticks(choices)
        chosen = ([c for c in choices if ticked[c][row]] for row in range(len(table.frame)))
        joined[f"Answer.{question}"] = objects(chosen)
    return table.without(n for group in groups.values() for n in group.values()).with_columns(
        joined
    )


def is_toloka(source: Source) -> bool:
    """Tell whether these are Toloka's assignments."""
    return any(table.has(_WORKER) and prefixed(table, "OUTPUT:") for table in source.sheets)


def read_toloka(source: Source, request: Request) -> Rows:
    """Read one rating from each approved or submitted task that was not for training."""
    table = source.table(request)
    table.require([_WORKER], "A Toloka export")
    questions = prefixed(table, "OUTPUT:")
    rows = read_form("a Toloka", table, request, questions, _items(table, request), _WORKER)
    status = table.column("ASSIGNMENT:status").map(key)
    kept = {"approved", "submitted", "accepted", *["rejected"] * request.keep_rejected}
    excluded = {
        f"assignment is {name}": status.holds(name.__eq__)
        for name in sorted(set(status.values) - kept)
    }
    training = np.zeros(len(table.frame), dtype=bool)
    for name in prefixed(table, "HINT:"):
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
    inputs = sorted(prefixed(table, "INPUT:"), key=str)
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
