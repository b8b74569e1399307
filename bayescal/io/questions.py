"""Several questions or criteria: their columns, rows or lists, and the weights of criteria."""

import json
import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError
from bayescal.core.types import Floats
from bayescal.core.wording import counted, listed, option, quoted
from bayescal.data import Scores
from bayescal.data.coding.classes import match, merge_spellings
from bayescal.data.coding.column import Column, Several, meaning, objects, tidy
from bayescal.data.coding.log import Log
from bayescal.data.coding.numbers import to_number
from bayescal.data.coding.rows import Rows
from bayescal.data.ids import natural_order
from bayescal.io.formats import Source, files
from bayescal.io.request import Request, as_list
from bayescal.io.table import key

#: The classes of each such question: whether the label was among those listed.
CHOSEN = (False, True)
_MOST_LABELS = 500
_QUOTED = re.compile(r"""'([^']*)'|"([^"]*)"|([^\s,][^,]*)""")

#: Reads the one column of values that a request names.
type ReadOne = Callable[[Source, Request], Rows]
# Criteria on one scale differ in their SD by a factor of up to about 2.
_MOST_SD_RATIO = 4
# A criterion is doubted if it correlates with the rest below this, by three standard errors.
_LEAST_CORRELATION = -0.15


def read_questions(source: Source, request: Request, read_one: ReadOne) -> Rows:
    """Read every question that was asked for, which is most often just one."""
    request = _with_criteria_found(source, _with_commas_split(source, request))
    if request.multilabel:
        if request.asked or request.question is not None:
            raise DataError(f"{option('multilabel')} reads one column, whose cells hold lists.")
        return _from_lists(read_one(source, request), request)
    if request.question is not None:
        return _from_named(source, request, read_one)
    if request.asked:
        return _from_columns(source, request, read_one)
    return _with_question_found(read_one(source, request), request)


def _with_question_found(rows: Rows, request: Request) -> Rows:
    """Take a column called question for what it says, if without it the labels would repeat."""
    count = len(rows.value.codes)
    if request.kind != "label" or request.duplicates or rows.question is not None or not count:
        return rows
    names = [name for name in rows.unread(np.arange(1)) if key(name) == "question"]
    if "question" in map(key, request.covariates):
        return rows
    if not names or (question := rows.unread(np.arange(count))[names[0]]).blank.any():
        return rows
    ids = pd.DataFrame({"item": rows.item.codes, "rater": rows.rater.codes, "of": question.codes})
    repeats = ids.duplicated(["item", "rater"]).sum()
    # A question that is asked of one item only is part of that item's id.
    recurs = (~ids.duplicated(["item", "of"])).sum() >= 2 * len(question.values)
    if not recurs or 2 * ids.duplicated().sum() >= repeats:
        return rows
    request.log.notes.append(f"Read {quoted(names[0])} as the question that each row answers.")
    return replace(rows, question=question)


def _is_column(source: Source, name: Hashable) -> bool:
    return any(len(table.columns_of(name)) == 1 for table in source.tables())


def _with_commas_split(source: Source, request: Request) -> Request:
    """Take ``label="toxic,spam"`` for two columns, unless it is the name of one."""
    if request.kind != "label" or not isinstance(request.value, str) or "," not in request.value:
        return request
    parts = [part.strip() for part in request.value.split(",")]
    if _is_column(source, request.value) or not all(_is_column(source, p) for p in parts):
        return request
    return replace(request, value=None, asked=as_list("label", parts) or ())


def _with_criteria_found(source: Source, request: Request) -> Request:
    """Find the column that names each row's criterion, if the criteria are no columns."""
    if request.kind != "score" or request.question is not None or not request.asked:
        return request
    table, *others = source.tables()
    if others or table.columns_of(*request.asked):
        return request
    asked, cells = set(map(key, request.asked)), table.frame.astype(str)
    naming = [name for name, column in cells.items() if asked <= set(map(key, column.unique()))]
    if len(naming) != 1:
        return request
    request.log.notes.append(f"Read {quoted(naming[0])} as the name of each row's criterion.")
    return replace(request, question=naming[0])


def _from_columns(source: Source, request: Request, read_one: ReadOne) -> Rows:
    overall = [] if request.value is None else [request.value]
    names = [*(name for name in request.asked if key(name) not in map(key, overall)), *overall]
    if request.layout not in (None, "long"):
        raise DataError(
            f"With a column for each of {listed(names)}, each row must be one rater's answers "
            f"about one item. Leave out {option('layout')}."
        )
    parts: list[Rows] = []
    for name in reversed(names):
        log = Log() if parts else request.log  # the columns share their rows, and so their notes
        one = replace(request, value=name, asked=names, overall=request.value, log=log)
        parts.append(read_one(source, one))
        request.log.doubts += [doubt for doubt in log.doubts if doubt not in request.log.doubts]
    parts.reverse()
    if request.kind == "score" and not overall and request.finds_overall:
        _point_out_overall(source, request)
    blank = replace(parts[0].item, codes=np.full(len(parts[0].item.codes), -1))
    gold = [part.gold or blank for part in parts] if any(part.gold for part in parts) else None
    rows = _side_by_side(parts[0], names, [part.value for part in parts], gold)
    return replace(rows, has_overall=bool(overall))


def _point_out_overall(source: Source, request: Request) -> None:
    spoken_for = set(map(key, [*request.reserved, *request.ignore]))
    names = [name for table in source.tables() for name in table.names]
    if unread := [n for n in names if key(n).startswith("overall") and key(n) not in spoken_for]:
        request.log.notes.append(
            f"{quoted(unread[0])} was not read. If it is the overall score, name it in "
            f"{option('score')}."
        )


def _from_lists(rows: Rows, request: Request) -> Rows:
    names, values = split_lists(rows.value, request.order or None, request.missing, request.log)
    excluded = {**rows.excluded, "no label": ~rows.value.filled & rows.rater.blank}
    return _side_by_side(replace(rows, excluded=excluded), names, values, None)


def _side_by_side(
    rows: Rows, names: Sequence[Any], values: list[Column], gold: list[Column] | None
) -> Rows:
    """Give each row one rating for each of `values`."""
    count = len(rows.item.codes)
    files.check_cells(count * len(names))
    row, question = np.divmod(np.arange(count * len(names)), len(names))
    value = Column.stack(values).take(question * count + row)
    return replace(
        rows.take(row),
        value=value,
        gold=None if gold is None else Column.stack(gold).take(question * count + row),
        question=Column(question, objects(names), value.locate),
        questions=names,
        excluded={reason: marked[row] for reason, marked in rows.excluded.items()},
    )


def _from_named(source: Source, request: Request, read_one: ReadOne) -> Rows:
    """Read a table in which a column names each rating's question."""
    if request.kind == "label":
        if request.asked:
            raise DataError(f"With {option('question')}, {option('label')} names one column.")
        return read_one(source, request)
    overall = request.overall
    if request.value is not None and not _is_column(source, request.value):
        overall, request = request.value, replace(request, value=None)
    rows = read_one(source, replace(request, asked=()))
    question = rows.question or rows.item
    seen = question.compact().values.tolist()
    if overall is None and request.finds_overall:
        likely = [n for n in seen if key(n).startswith("overall") and n not in request.asked]
        overall = likely[0] if len(likely) == 1 else None
    if overall is None and not request.asked:
        return rows
    last = [] if overall is None else [overall]
    names = [*(n for n in request.asked or _in_order(question) if key(n) not in map(key, last))]
    names += last
    found = match(names, seen)
    if (found < 0).any():
        raise DataError(
            f"{quoted(names[found.argmin()])} is neither a column nor one of the questions in "
            f"{quoted(request.question)}, which are {listed(seen, 20)}."
        )
    renamed = question.map({seen[at]: name for at, name in zip(found, names, strict=True)}.get)
    excluded = {**rows.excluded, "not one of the criteria": renamed.blank & ~question.blank}
    return replace(
        rows, question=renamed, questions=names, has_overall=bool(last), excluded=excluded
    )


def _in_order(question: Column) -> list[Any]:
    from_rows = question.compact().values.tolist()
    return [name for name in question.order or sorted(from_rows, key=str) if name in from_rows]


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


def named_weights(weights: Any) -> Any:
    """Return weights by name as a dict, and bare ones as a list. Text is ``a=2,b=1`` or ``2,1``."""
    if isinstance(weights, str):
        parts = [part.rpartition("=") for part in weights.split(",")]
        named = {name.strip(): number for name, _, number in parts if name}
        return named if len(named) == len(parts) else weights.split(",")
    if isinstance(weights, Mapping | pd.Series):
        return dict(weights.items())
    return None if weights is None else np.ravel(weights).tolist()


def weights_of(weights: dict[Any, Any] | list[Any], criteria: pd.Index) -> Floats:
    """Return the weights in the order of the criteria, scaled to sum to 1."""
    given = list(weights.values()) if isinstance(weights, dict) else weights
    place = match([*weights], [*criteria]) if isinstance(weights, dict) else np.arange(len(given))
    if sorted(place) != list(range(len(criteria))):
        raise DataError(
            f"{option('weights')} must give one weight to each of {listed(criteria, 20)}, but it "
            f"has {listed(weights, 20) or 'none'}."
        )
    numbers = np.array([to_number(weight) for weight in given])[np.argsort(place)]
    if not (np.isfinite(numbers).all() and (numbers >= 0).all() and numbers.any()):
        raise DataError(
            f"{option('weights')} must be numbers, none below zero and not all zero, but they "
            f"are {listed(given, 20)}."
        )
    return numbers / numbers.sum()


def doubt_criteria(scores: Scores, log: Log) -> None:
    """Warn if the criteria's mean adds up unlike scales, or one that runs the other way."""
    if scores.criteria is None or scores.has_overall:
        return
    table = pd.DataFrame(scores.by_review, columns=scores.criteria)
    counted = True if scores.weights is None else scores.weights > 0
    table = table.loc[:, (table.std() > 0) & counted]
    if table.shape[1] < 2:
        return
    sd, top = table.std(), table.abs().max()
    wide, narrow = sd.idxmax(), sd.idxmin()
    unlike = sd[wide] > _MOST_SD_RATIO * sd[narrow] and top[wide] >= 2 * top[narrow]
    if unlike and scores.weights is None:
        log.doubts.append(
            f"The criteria count alike point for point, but {quoted(wide)} reaches {top[wide]:g} "
            f"and {quoted(narrow)} only {top[narrow]:g}, so the first will outweigh the second. "
            f"Put them on one scale, or give {option('weights')}."
        )
    standard = (table - table.mean()) / sd
    with np.errstate(divide="ignore", invalid="ignore"):  # columns that share too few reviews
        together = standard.corr(min_periods=3).mask(np.eye(len(sd), dtype=bool)).mean()
    if (against := together + 3 / np.sqrt(table.count()) < _LEAST_CORRELATION).any():
        name = together[against].idxmin()
        log.doubts.append(
            f"Reviews that are high on {quoted(name)} are low on the other criteria (correlation "
            f"{together[name]:.2f}), yet {scores.best} counts as best in all. If its scale runs "
            "the other way, as that of a risk or a cost may, turn it round before reading."
        )
