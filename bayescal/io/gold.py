"""Known answers from a mapping, a Series, a frame or a file."""

import os
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError
from bayescal.core.wording import listed, option
from bayescal.data.coding.classes import match
from bayescal.data.coding.column import Column, objects
from bayescal.data.coding.gold import Known
from bayescal.data.coding.probabilities import numbers_in
from bayescal.io.formats.sources import open_source
from bayescal.io.layouts.names import could_be, usual
from bayescal.io.questions import split_lists
from bayescal.io.request import Request
from bayescal.io.table import Table, is_unnamed, key

_ANSWERS = {
    *("gold", "goldlabel", "golden", "truth", "truelabel", "groundtruth", "true", "correct"),
    *("goldscore", "truescore"),
}


def read_gold(gold: Any, request: Request, questions: Sequence[Any] = ()) -> Known:
    """Return the items and their known answers, with the question of each if there are several."""
    if isinstance(gold, Mapping | pd.Series):
        return _from_pairs(gold.items(), request, questions)
    if not isinstance(gold, str | os.PathLike) and not hasattr(gold, "columns"):
        answers = "classes" if request.kind == "label" else "scores"
        raise DataError(
            f"{option('gold')} must map items to {answers}, as a dict, a Series or a table with "
            f"the columns item and {request.kind}, not {type(gold).__name__}."
        )
    own = Request(kind=request.kind, encoding=request.encoding)
    source = open_source(gold, own)
    if len(source.records) == 1 and not any(could_be("item", name) for name in source.records[0]):
        return read_gold(source.records[0], request, questions)
    table = source.table(own)
    if (chance := _chance_column(table)) is None:
        return _from_table(table, request, questions)
    known = _from_table(table.without([chance]), request, questions)
    return replace(known, chance=_chances(table, chance, request))


def read_chances(given: Any, items: pd.Index, request: Request) -> pd.Series:
    """Return the chance with which each item was drawn for gold, by id."""
    if isinstance(given, Real):
        return pd.Series(float(given), items)
    if isinstance(given, Mapping | pd.Series):
        given = pd.DataFrame(list(given.items()), columns=["item", "chance"])
    elif not isinstance(given, str | os.PathLike) and not hasattr(given, "columns"):
        raise DataError(
            f"{option('gold_chance')} must map items to chances, as the result of sample_gold "
            f"does, not be a {type(given).__name__}."
        )
    own = Request(kind=request.kind, encoding=request.encoding)
    table = open_source(given, own).table(own)
    if (chance := _chance_column(table)) is None:
        raise DataError(f"{option('gold_chance')} needs a column 'chance'. {table.found()}")
    return _chances(table, chance, request)


def _chance_column(table: Table) -> Hashable | None:
    return table.find("chance") or table.find("gold_chance")


def _chances(table: Table, name: Hashable, request: Request) -> pd.Series:
    own = table.find(request.item or "item")
    if not (items := usual("item", table.names) if own is None else [own]):
        raise DataError(f"The chances of the gold need a column 'item'. {table.found()}")
    columns = {"item": table.column(items[0]).cells()}
    chances = pd.DataFrame(columns | {"chance": numbers_in(table.column(name), (), None)})
    return chances.dropna().drop_duplicates().set_index("item")["chance"]


def _from_pairs(
    pairs: Iterable[tuple[Any, Any]], request: Request, questions: Sequence[Any]
) -> Known:
    rows = list(pairs)
    if not questions:
        return Known(*_columns(rows, 2))
    if all(isinstance(inner, Mapping | pd.Series) for _, inner in rows):
        rows = [((outer, name), answer) for outer, inner in rows for name, answer in inner.items()]
    if all(isinstance(both, tuple) and len(both) == 2 for both, _ in rows):
        item, question, answer = _columns([(*both, answer) for both, answer in rows], 3)
        if (match(question.values.tolist(), questions) < 0).any():
            item, question = question, item
        return Known(item, answer, question)
    return _of_every_question(Known(*_columns(rows, 2)), request, questions)


def _columns(rows: Sequence[tuple[Any, ...]], count: int) -> list[Column]:
    cells = (pd.Series(objects(row[at] for row in rows)) for at in range(count))
    return [Column.read(c, lambda at: f"entry {at + 1} of the gold", text=False) for c in cells]


def _from_table(table: Table, request: Request, questions: Sequence[Any]) -> Known:
    named = table.find(request.question or "question") if questions else None
    asked = {found: name for name in questions if (found := table.find(name)) is not None}
    names = [name for name in table.names if name != named and name not in asked]
    own = table.find(request.item or "item")
    items = usual("item", names) if own is None else [own]
    if len(parts := table.columns_of(own)) > 1:
        names = [name for name in names if name not in parts]
    if asked and (items or len(names) == 1):
        return _stacked(
            table.column((items or names)[0]), [*map(table.column, asked)], asked.values()
        )
    answers = _answer_columns(names, items, request)
    if not items and len(answers) == 1 and len(names) == 2:
        items = [name for name in names if name != answers[0]]
    if not items or len(answers) != 1:
        wanted = f"for each of {listed(questions)}" if questions else repr(request.kind)
        raise DataError(
            f"The gold needs a header, with one column 'item' and one {wanted}. {table.found()}"
        )
    known = Known(table.column(items[0]), table.column(answers[0]))
    if named is not None:
        return Known(known.item, known.answer, table.column(named))
    return _of_every_question(known, request, questions) if questions else known


def _answer_columns(names: list[Hashable], items: list[Hashable], request: Request) -> list[Any]:
    rest = [name for name in names if name not in items[:1] and not is_unnamed(name)]
    answers = [name for name in rest if key(name) in _ANSWERS]
    answers = answers or [name for name in rest if key(name) == key(request.value or request.kind)]
    return answers or usual(request.kind, rest) or (rest if items else [])


def _of_every_question(known: Known, request: Request, questions: Sequence[Any]) -> Known:
    """Make sense of one answer for each item, where the ratings have several questions."""
    if request.multilabel:
        names, answers = split_lists(known.answer, questions, request.missing, request.log)
        return _stacked(known.item, answers, names)
    if len(questions) > 1:
        raise DataError(
            f"The gold must say which of the questions {listed(questions)} it answers. Give a "
            "table with a column for each, or with a column 'question'."
        )
    return known


def _stacked(item: Column, answers: list[Column], names: Iterable[Any]) -> Known:
    answer = Column.stack(answers)
    question, row = np.divmod(np.arange(len(answer.codes)), max(len(item.codes), 1))
    return Known(item.take(row), answer, Column(question, objects(names), answer.locate))
