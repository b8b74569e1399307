"""Probabilities as judges and classifiers write them: plain, in percent or as logarithms."""

import os
import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError
from bayescal.core.types import Codes, Floats
from bayescal.core.wording import counted, listed, option, quoted
from bayescal.data.coding.classes import match
from bayescal.data.coding.column import Column
from bayescal.data.coding.log import Log
from bayescal.data.coding.numbers import NO_NUMBER, cell_numbers

# Rounding moves a sum either way, and a language model leaves a little to other tokens.
_LEAST_SUM, _MOST_SUM = 0.9, 1.03
_AFFIX = r"(log[\W_]?)?(p|pr|probs?|proba|probability|chance|pct|percent)"
_AFFIXES = re.compile(rf"^{_AFFIX}[\W_]+|[\W_]+{_AFFIX}$|\)$", re.IGNORECASE)


def classes_named(names: Sequence[Hashable], known: Sequence[Any]) -> list[Any]:
    """Return the class that each column stands for, such as ``yes`` for ``p_yes``."""
    texts = list(map(str, names))
    shared = re.sub(r"[^\W_]*$", "", os.path.commonprefix(texts))  # noqa: RUF071
    bare = [_AFFIXES.sub("", name) if isinstance(name, str) else name for name in names]
    readings: list[Sequence[Any]] = [names, bare, [text.removeprefix(shared) for text in texts]]
    best = max(readings, key=lambda reading: (match(reading, known) >= 0).sum())
    if (found := match(best, known)).max() < 0:
        return bare
    return [name if at < 0 else known[at] for name, at in zip(best, found, strict=True)]


def numbers_in(column: Column, missing: Sequence[Any], decimal: str | None) -> Floats:
    """Read each cell as a probability in whatever unit, with NaN for a blank."""
    if pd.api.types.infer_dtype(column.values) in ("floating", "integer") and not missing:
        return np.append(column.values.astype(float), np.nan)[column.codes]
    numbers = cell_numbers(column, "probability", [*NO_NUMBER, *missing], decimal)
    return np.where(column.holds(lambda value: str(value).endswith("%")), numbers / 100, numbers)


def as_shares(numbers: Floats, place: Callable[[int], str], log: Log) -> Floats:
    """Return rows that add up to 1. A blank beside numbers is 0, and a blank row stays NaN."""
    given = ~np.isnan(numbers).all(axis=1)
    shares = np.nan_to_num(_plain(numbers, log), posinf=np.inf, neginf=-np.inf)
    total = shares.sum(axis=1)
    if (bad := given & ((total < _LEAST_SUM) | (total > _MOST_SUM) | (shares < 0).any(1))).any():
        at = int(bad.argmax())
        fault = "are not all positive" if shares[at].min() < 0 else f"add up to {total[at]:.3g}"
        raise DataError(
            f"The probabilities {listed(numbers[at].round(4))} in {place(at)} {fault} "
            f"({counted(int(bad.sum()), 'such row')} in all). Every row must add up to 1, whether "
            "written plainly, as percentages or as natural logarithms. Give each class a column; "
            "divide weights by their sum, and turn logits into probabilities."
        )
    return shares / np.where(given, total, np.nan)[:, None]


def _plain(numbers: Floats, log: Log) -> Floats:
    """Undo logarithms or percentages, where all the numbers are such."""
    tops = np.fmax.reduce(numbers, axis=1)
    tops = tops[~np.isnan(tops)]
    if len(tops) and tops.max() <= 1e-6 and np.nanmin(numbers) < 0:
        log.notes.append("Read the probabilities as natural logarithms.")
        return np.exp(numbers)
    if len(tops) and np.median(tops) > 10:
        log.notes.append("Read the probabilities as percentages.")
        return numbers / 100
    return numbers


def of_every_class(
    numbers: Mapping[Any, Floats], classes: pd.Index, place: Callable[[int], str], log: Log
) -> Floats:
    """Arrange columns of probabilities by class. Of two classes, one column is enough."""
    found = match(list(numbers), classes.tolist())
    if len(found) == 1 and len(classes) == 2 and found[0] >= 0:
        chance = _single(next(iter(numbers.values())), place, log)
        return np.column_stack([chance, 1 - chance][:: 1 - 2 * found[0]])
    if sorted(found) != list(range(len(classes))):
        raise DataError(
            f"The probabilities must have one column for each of the classes {listed(classes)}, "
            f"named after it, but they are of {listed(numbers)}. Rename the columns, list a class "
            f"that nobody chose in {option('classes')}, or a refusal in {option('missing')}."
        )
    return as_shares(np.column_stack([*numbers.values()])[:, np.argsort(found)], place, log)


def of_the_label(
    numbers: Floats, label: Codes, classes: pd.Index, place: Callable[[int], str], log: Log
) -> Floats:
    """Give each label its stated probability, and the other classes equal shares of the rest."""
    chance, size = _single(numbers, place, log), len(classes)
    stated = np.bincount(label, ~np.isnan(chance), size)
    unlikely = np.bincount(label, chance < 1 / size - 0.005, size)
    if (against := (unlikely > 0.75 * stated) & (stated >= 3)).any():
        raise DataError(
            f"Labels of {quoted(classes[against.argmax()])} mostly have a probability below "
            f"{1 / size:.2g}, so it seems to be that of another class, not of the label given. "
            f"Name its column after that class, and give it in {option('probabilities')}."
        )
    own = label[:, None] == np.arange(size)
    return np.where(own, chance[:, None], (1 - chance[:, None]) / max(size - 1, 1))


def _single(numbers: Floats, place: Callable[[int], str], log: Log) -> Floats:
    chance = _plain(numbers[:, None], log)[:, 0]
    mixed = (numbers > 0) & (numbers < 1) & (numbers > 0.2) & (chance < numbers)
    if (bad := (chance < 0) | (chance > 1 + 1e-6) | (mixed & (mixed.mean() > 0.05))).any():
        raise DataError(
            f"The probability {numbers[bad][0]:g} in {place(int(bad.argmax()))} does not fit. They "
            "must all lie between 0 and 1, or all be percentages, or all be natural logarithms. "
            f"For a confidence on another scale, use {option('expertise')}."
        )
    return np.minimum(chance, 1)
