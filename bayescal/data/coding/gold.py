"""Known answers, matched to the items and classes of the labels."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError
from bayescal.core.types import Codes
from bayescal.core.wording import counted, listed, option, quoted
from bayescal.data.coding.classes import match
from bayescal.data.coding.column import Column, as_text, tidy, without_point
from bayescal.data.coding.log import Log
from bayescal.data.labels import NO_GOLD, Labels


def with_gold(labels: Labels, item: Column, answer: Column, log: Log) -> Labels:
    """Attach the known answers, and report those that match no item or no class."""
    stated = np.flatnonzero(~answer.blank)
    item, answer = item.take(stated).compact(), answer.take(stated).compact()
    if item.blank.any():
        raise DataError(f"The gold answer in {item.locate(int(item.blank.argmax()))} has no item.")
    items = _find_items(item, labels.items)
    classes = match(answer.values.tolist(), labels.classes.tolist())
    if not len(stated):
        log.doubts.append("The gold holds no answers.")
    if strangers := item.values[items < 0].tolist():
        log.doubts.append(
            f"Gold for {counted(len(strangers), 'item')} matches no labelled item and was left "
            f"out: {listed(strangers)}. The labelled items are {listed(labels.items, 3)}."
        )
    if unknown := answer.values[classes < 0].tolist():
        count = counted(int(answer.counts()[classes < 0].sum()), "gold answer")
        log.doubts.append(
            f"Left out {count} matching no class: {listed(unknown)}. The classes are "
            f"{listed(labels.classes)}; list one that no rater chose in {option('classes')}."
        )

    item_of, class_of = items[item.codes], classes[answer.codes]
    usable = (item_of >= 0) & (class_of >= 0)
    item_of, class_of = item_of[usable], class_of[usable]
    gold = np.full(labels.n_items, NO_GOLD)
    gold[item_of] = class_of
    if (clash := gold[item_of] != class_of).any():
        twice = item_of[clash.argmax()]
        answers = listed(labels.classes[np.unique(class_of[item_of == twice])])
        raise DataError(f"The gold gives the item {quoted(labels.items[twice])} both {answers}.")
    return replace(labels, gold=gold if usable.any() else None)


def _find_items(item: Column, items: pd.Index) -> Codes:
    """Match ids as they are, or else by their text, since a file's ``"7"`` is a frame's 7."""
    ids = items.tolist()
    exact = {value: at for at, value in enumerate(ids)}
    by_text = {tidy(as_text(value)): at for at, value in enumerate(ids)}

    def find(value: object) -> int:
        text = tidy(as_text(value))
        return exact.get(value, by_text.get(text, by_text.get(without_point(text), -1)))

    return np.fromiter(map(find, item.values), dtype=np.int64)
