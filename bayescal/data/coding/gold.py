"""What is known beside the ratings: gold answers, and the raters who define the truth."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError
from bayescal.core.types import Codes, Floats, Mask
from bayescal.core.wording import counted, listed, option, quoted
from bayescal.data.coding.classes import match
from bayescal.data.coding.column import Column
from bayescal.data.coding.log import Log
from bayescal.data.coding.numbers import read_numbers
from bayescal.data.coding.scale import MAX_SCORE, positions
from bayescal.data.ids import locate
from bayescal.data.labels import NO_GOLD, Labels
from bayescal.data.scores import Scores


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


def find_ids(wanted: Any, ids: pd.Index) -> Codes:  # MOVED: data.ids.locate(ids, wanted)
    """Match ids as `locate` does."""
    return locate(ids, wanted)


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
