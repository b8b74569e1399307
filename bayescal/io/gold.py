"""What is known beside the ratings: gold, how it was drawn, and who defines the truth."""

import os
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError
from bayescal.core.types import Codes, Floats, Mask
from bayescal.core.wording import counted, listed, option, quoted
from bayescal.data.coding.classes import match
from bayescal.data.coding.column import Column, objects
from bayescal.data.coding.log import Log
from bayescal.data.coding.numbers import read_numbers
from bayescal.data.coding.probabilities import numbers_in
from bayescal.data.coding.scale import MAX_SCORE, positions
from bayescal.data.ids import locate
from bayescal.data.labels import NO_GOLD, Labels
from bayescal.data.scores import Scores
from bayescal.io.formats import open_source
from bayescal.io.layouts.names import could_be, usual
from bayescal.io.questions import split_lists
from bayescal.io.request import Request
from bayescal.io.table import Table, is_unnamed, key

_ANSWERS = {
    *("gold", "goldlabel", "golden", "truth", "truelabel", "groundtruth", "true", "correct"),
    *("goldscore", "truescore"),
}


@dataclass(frozen=True)
class Known:
    """One row for each gold answer. `question` is None where there is only one."""

    item: Column
    answer: Column
    question: Column | None = None
    chance: pd.Series | None = None


def with_gold_labels(labels: Labels, known: Known, log: Log) -> Labels:
    """Attach the known classes, and report those that match no item or no class."""
    known, item = _matched(known, labels.items, "labelled", log)
    answer = known.answer
    classes = match(answer.values.tolist(), labels.classes.tolist())
    if unknown := answer.values[classes < 0].tolist():
        count = counted(int(answer.counts()[classes < 0].sum()), "gold answer")
        log.doubts.append(
            f"Left out {count} matching no class: {listed(unknown)}. The classes are "
            f"{listed(labels.classes)}; list one that no rater chose in {option('classes')}."
        )
    question, class_of = _questions(known, labels.questions), classes[answer.codes]
    usable = (item >= 0) & (class_of >= 0)
    item, question, class_of = item[usable], question[usable], class_of[usable]
    gold = np.full((labels.n_items, 1 if labels.questions is None else len(labels.questions)), -1)
    gold[item, question] = class_of
    if (clash := gold[item, question] != class_of).any():
        at = clash.argmax()
        both = np.unique(class_of[(item == item[at]) & (question == question[at])])
        raise _two_answers(labels.items[item[at]], labels.classes[both])
    if not (gold != NO_GOLD).any():
        return replace(labels, gold=None)
    if labels.offered is not None:
        offered = labels.offered.copy()
        offered[question, class_of] = True
        labels = replace(labels, offered=offered)
    return replace(labels, gold=gold[:, 0] if labels.questions is None else gold)


def with_gold_scores(scores: Scores, known: Known, decimal: str | None, log: Log) -> Scores:
    """Attach the known scores, and report those that match no item."""
    known, item = _matched(known, scores.items, "scored", log)
    answer = known.answer
    if scores.scale is not None and scores.positional:
        found = positions(answer, scores.scale.tolist(), decimal)
        numbers, wanted = np.where(found < 0, np.nan, found + 1.0), "on the scale"
    else:
        numbers, wanted = read_numbers(answer, decimal), "a finite number"
    if bad := answer.values[~(np.abs(numbers) <= MAX_SCORE)].tolist():
        raise DataError(
            f"The gold score {quoted(bad[0])} in {answer.where(bad[0])} is not {wanted}."
        )
    item, score = item[item >= 0], numbers[answer.codes][item >= 0]
    gold = np.full(scores.n_items, np.nan)
    gold[item] = score
    if (clash := gold[item] != score).any():
        twice = item[clash.argmax()]
        raise _two_answers(scores.items[twice], np.unique(score[item == twice]))
    return replace(scores, gold=gold if len(item) else None)


def reference_mask(names: Sequence[Any], raters: pd.Index) -> Mask:
    """Mark the raters that were named as the reference."""
    found = locate(raters, names)
    if strangers := [name for name, at in zip(names, found, strict=True) if at < 0]:
        raise DataError(
            f"{option('reference')} names {listed(strangers)}, who rated nothing. The raters are "
            f"{listed(raters, 20)}."
        )
    return np.isin(np.arange(len(raters)), found)


def drawn_with(chance: pd.Series, items: pd.Index, known: Mask, log: Log) -> Floats:
    """Return the chance with which each item that has gold was drawn, and NaN for the others."""
    if len(bad := chance[~((chance > 0) & (chance <= 1))]):
        raise DataError(
            f"{option('gold_chance')} must be above 0 and at most 1, but it is {bad.iloc[0]:g} for "
            f"{quoted(bad.index[0])}. Give each item's chance of having been drawn, not a weight."
        )
    if not chance.index.is_unique:
        twice = chance.index[chance.index.duplicated()]
        raise DataError(f"{option('gold_chance')} lists {listed(twice)} twice.")
    found = locate(chance.index, items)
    if len(absent := items[known & (found < 0)]):
        raise DataError(
            f"{option('gold_chance')} has no chance for {counted(len(absent), 'item')} with gold: "
            f"{listed(absent)}. Leave out gold that was not drawn, or give it the chance 1."
        )
    # A table of every item's chance does not say which were drawn.
    if (found < 0).any() and len(unanswered := items[~known & (found >= 0)]):
        log.doubts.append(
            f"{counted(len(unanswered), 'item')} drawn for gold came back without it: "
            f"{listed(unanswered)}. Rates and means hold only if those are like the others."
        )
    return np.where(known, chance.to_numpy()[found], np.nan)


def _matched(known: Known, items: pd.Index, rated: str, log: Log) -> tuple[Known, Codes]:
    """Return the gold that is not blank, and the position of each row's item or -1."""
    stated = np.flatnonzero(~known.answer.blank)
    item, answer = known.item.take(stated).compact(), known.answer.take(stated).compact()
    if item.blank.any():
        raise DataError(f"The gold answer in {item.locate(int(item.blank.argmax()))} has no item.")
    found = locate(items, item.values)
    if not len(stated):
        log.doubts.append("The gold holds no answers.")
    if strangers := item.values[found < 0].tolist():
        log.doubts.append(
            f"Gold for {counted(len(strangers), 'item')} matches no {rated} item and was left "
            f"out: {listed(strangers)}. The {rated} items are {listed(items, 3)}."
        )
    question = known.question and known.question.take(stated).compact()
    return Known(item, answer, question), found[item.codes]


def _questions(known: Known, questions: pd.Index | None) -> Codes:
    if questions is None or known.question is None:
        return np.zeros(len(known.item.codes), dtype=np.int64)
    column = known.question
    found = np.append(match(column.values.tolist(), questions.tolist()), -1)[column.codes]
    if (found < 0).any():
        raise DataError(
            f"The gold answer in {known.answer.locate(int(found.argmin()))} is to none of the "
            f"questions {listed(questions)}."
        )
    return found


def _two_answers(item: Any, answers: Any) -> DataError:
    return DataError(f"The gold gives the item {quoted(item)} both {listed(answers)}.")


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


def gold_of(data: Labels | Scores) -> dict[Any, Any]:
    """Return the gold as it might have been given: by item, or by item and question."""
    if data.gold is None:
        return {}
    if isinstance(data, Scores):
        answers = pd.Index(data.gold[data.has_gold])
        if data.scale is not None and data.positional:
            answers = data.scale[answers.astype(int) - 1]
        return dict(zip(data.items[data.has_gold], answers, strict=True))
    gold = data.gold.reshape(data.n_items, -1)
    item, question = np.nonzero(gold != NO_GOLD)
    ids = data.items[item]
    keys = ids if data.questions is None else zip(ids, data.questions[question], strict=True)
    return dict(zip(keys, data.classes[gold[item, question]], strict=True))


def read_chances(given: Any, items: pd.Index, request: Request) -> pd.Series:
    """Return the chance with which each item was drawn for gold, by id."""
    if isinstance(given, Real) and not isinstance(given, bool):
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
