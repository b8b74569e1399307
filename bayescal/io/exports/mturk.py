"""Amazon Mechanical Turk's batch results."""

import json
import re
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

from bayescal.core.errors import DataError
from bayescal.core.wording import listed, option, quoted
from bayescal.data.coding.column import objects
from bayescal.data.coding.rows import Rows
from bayescal.io.exports.form import id_column, read_form
from bayescal.io.formats.sources import Source
from bayescal.io.request import Request
from bayescal.io.table import Table, key

_PACKED = "Answer.taskAnswers"


def recognises(source: Source) -> bool:
    """Tell whether these are Mechanical Turk's results."""
    return any(table.has("WorkerId") and _starting(table, "Answer") for table in source.sheets)


def _starting(table: Table, prefix: str) -> dict[Hashable, str]:
    """Give the rest of the name of each column that starts with `prefix` and a dot."""
    found = {name: re.fullmatch(rf"{prefix}\.(.+)", str(name), re.I) for name in table.names}
    return {name: match[1] for name, match in found.items() if match}


def read(source: Source, request: Request) -> Rows:
    """Read one rating from each assignment that was not rejected."""
    table = source.table(request)
    table.require(["WorkerId"], "A Mechanical Turk export")
    table = _with_radio_groups(_unpacked(table))
    inputs = _starting(table, "Input")
    if request.item is not None and table.has(f"Input.{request.item}"):
        request = replace(request, item=f"Input.{request.item}")
    default = next(iter(inputs)) if len(inputs) == 1 else "HITId"
    if request.item is None and len(inputs) > 1:
        request.log.notes.append(
            f"Each HITId is one item. If an item was posted twice, name one of {listed(inputs)} "
            f"with {option('item')}."
        )
    answers = _starting(table, "Answer")
    rows = read_form(
        "a Mechanical Turk",
        table,
        request,
        {name: text.removesuffix(".label") for name, text in answers.items()},
        item=id_column(table, request, "item", default),
        rater=id_column(table, request, "rater", "WorkerId"),
    )
    rejected = table.column("AssignmentStatus").holds(lambda status: key(status) == "rejected")
    return (
        rows if request.keep_rejected else replace(rows, excluded={"work was rejected": rejected})
    )


def _unpacked(table: Table) -> Table:
    """Spread the JSON of ``Answer.taskAnswers`` into the columns that it stands for."""
    if not table.has(_PACKED):
        return table
    packed = table.column(_PACKED)
    forms: dict[Any, dict[str, Any]] = {None: {}}
    for cell in packed.values:
        try:
            (form,) = json.loads(cell)
            forms[cell] = {name: _chosen(answer) for name, answer in form.items()}
        except (ValueError, TypeError, AttributeError, RecursionError):
            raise DataError(
                f"Expected a JSON list of one object in {packed.where(cell)}, not {quoted(cell)}."
            ) from None
    names = dict.fromkeys(name for form in forms.values() for name in form)
    cells = packed.cells()
    table = replace(table, frame=table.frame.drop(columns=[table.find(_PACKED)]))
    return table.with_columns(
        {f"Answer.{name}": objects(forms[cell].get(name) for cell in cells) for name in names}
    )


def _chosen(answer: Any) -> Any:
    if not isinstance(answer, dict):
        return answer
    if all(isinstance(flag, bool) for flag in answer.values()):
        return [choice for choice, flag in answer.items() if flag]
    return answer.get("label", answer)


def _with_radio_groups(table: Table) -> Table:
    """Join columns such as ``Answer.animal.otter`` that hold true or false into one answer."""
    groups: dict[str, dict[str, Hashable]] = defaultdict(dict)
    for name, text in _starting(table, "Answer").items():
        question, dot, choice = text.partition(".")
        if dot and set(map(key, table.column(name).values)) <= {"true", "false"}:
            groups[question][choice] = name
    for question, choices in groups.items():
        if len(choices) > 1:
            ticks = {
                c: table.column(n).holds(lambda v: key(v) == "true") for c, n in choices.items()
            }
            chosen = ([c for c in choices if ticks[c][row]] for row in range(len(table.frame)))
            table = replace(table, frame=table.frame.drop(columns=list(choices.values())))
            table = table.with_columns({f"Answer.{question}": objects(chosen)})
    return table
