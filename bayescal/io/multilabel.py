"""Cells that list several labels, as one question of yes or no for each label."""

import json
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError
from bayescal.core.wording import counted, listed, option, quoted
from bayescal.data.coding.classes import match, merge_spellings
from bayescal.data.coding.column import Column, Several, meaning, objects, tidy
from bayescal.data.coding.ids import natural_order
from bayescal.data.coding.log import Log

#: The classes of each such question: whether the label was among those listed.
CHOSEN = (False, True)
_MOST_LABELS = 500
_QUOTED = re.compile(r"""'([^']*)'|"([^"]*)"|([^\s,][^,]*)""")


def split_lists(
    column: Column, labels: Sequence[Any] | None, missing: Sequence[Any], log: Log
) -> tuple[list[Any], list[Column]]:
    """Return the labels, and for each a column that says whether each cell lists it."""
    no_answer = set(map(meaning, missing))
    # Where cells are true lists, one of a single entry has become that entry, commas and all.
    split = Several not in map(type, column.values)
    cells = [
        [] if meaning(cell) in no_answer else entries_of(cell, split=split)
        for cell in column.values
    ]
    owner = np.repeat(np.arange(len(cells)), list(map(len, cells)))
    flat = pd.Series(objects(entry for cell in cells for entry in cell))
    entries = Column.read(flat, lambda at: column.where(column.values[owner[at]]), text=False)
    if labels is None:
        entries = merge_spellings(entries, "label", log)
        labels = entries.values[natural_order(entries.values)].tolist()
    _check_count(labels)
    found = match(entries.values.tolist(), labels)
    if unknown := entries.values[found < 0].tolist():
        raise DataError(
            f"The label {quoted(unknown[0])} in {entries.where(unknown[0])} is not among "
            f"{listed(labels)}. Add it to {option('classes')}."
        )
    chosen = np.zeros((len(cells) + 1, len(labels)), dtype=np.intp)
    chosen[owner, found[entries.codes]] = 1
    unanswered = column.holds(lambda cell: meaning(cell) in no_answer)
    if column.empty is not None or column.holds(lambda cell: cell in ("[]", ())).any():
        unanswered |= ~column.filled
    elif blanks := int(column.blank.sum()):
        log.notes.append(f"Read {counted(blanks, 'blank cell')} as none of the labels.")
    answers = np.where(unanswered, -1, chosen[column.codes].T)
    return list(labels), [Column(codes, objects(CHOSEN), column.locate) for codes in answers]


def _check_count(labels: Sequence[Any]) -> None:
    if not labels:
        raise DataError("There are no labels to read: every list is empty.")
    if len(labels) > _MOST_LABELS:
        raise DataError(
            f"The lists hold {len(labels):,} different labels, such as {listed(labels, 3)}, and "
            f"the limit is {_MOST_LABELS}. Name the right column with {option('label')}."
        )


def entries_of(cell: Any, *, split: bool) -> list[Any]:
    """Return what a cell lists. With `split`, plain text is cut at its separators."""
    if isinstance(cell, Several):
        entries = _leaves(cell)
    elif isinstance(cell, tuple | frozenset):
        entries = list(cell)
    elif not (split and isinstance(cell, str)):
        entries = [cell]
    elif re.fullmatch(r"\[.*\]|\{.*\}", cell, re.DOTALL):
        entries = _leaves(cell)
    else:
        entries = re.split("[;|\n]" if re.search("[;|\n]", cell) else ",", cell)
    return [entry for entry in map(tidy, entries) if not pd.isna(entry) and entry != ""]


def _leaves(text: str) -> list[Any]:
    """Read a list as JSON or Python writes it."""
    try:
        parsed = json.loads(text)
    except (ValueError, RecursionError):
        return ["".join(parts) for parts in _QUOTED.findall(text[1:-1])]
    parsed = parsed.get("choices", [parsed]) if isinstance(parsed, dict) else parsed
    if not isinstance(parsed, list) or any(isinstance(entry, list | dict) for entry in parsed):
        raise DataError(f"A cell can hold only plain lists of names, not {quoted(text)}.")
    return parsed
