"""Scores turned into numbers that rise or fall with their merit."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayescal.core.errors import DataError
from bayescal.core.wording import listed, option, quoted
from bayescal.data.coding.classes import match
from bayescal.data.coding.column import Column, without_point
from bayescal.data.coding.ids import as_index
from bayescal.data.coding.log import Log
from bayescal.data.coding.numbers import looks_numeric, read_numbers, to_number

# Well short of where the squares in a variance overflow.
MAX_SCORE = 1e100
# Strays are few, and lie this many times the others' range away from them.
_STRAY_SHARE = 0.1
_STRAY_DISTANCE = 3
_LEAST_OTHERS = 3  # distinct values
_DECLINED = re.compile(
    r"""-?\d+ \W+ (n\W?a | not\ (applicable|rated|scored|reviewed|assessed) | abst(ain|ention)\w*
        | coi | conflict(ed|\ of\ interest)? | recused? | no\ (score|rating|opinion|answer)) \W*""",
    re.VERBOSE | re.IGNORECASE,
)


def positions(column: Column, order: Sequence[Any], decimal: str | None) -> NDArray[np.intp]:
    """Find each distinct value in `order`, as a word or as a number; -1 if absent."""
    found = match(column.values.tolist(), order)
    if (found < 0).any() and all(map(looks_numeric, order)):
        by_number = {to_number(entry): at for at, entry in enumerate(order)}
        numeric = [by_number.get(number, -1) for number in read_numbers(column, decimal)]
        found = np.where(found < 0, numeric, found)
    return found


def code_scores(
    column: Column,
    scale: Sequence[Any] | None,
    decimal: str | None,
    log: Log,
    question: Column | None,
) -> tuple[NDArray[np.float64], pd.Index | None, bool]:
    """Return each score as a number, the scale, and whether the numbers are positions on it.

    Options that are rising numbers stand for themselves. Any others count from 1.
    """
    column = column.compact()
    if scale is None:
        numbers = _plain_numbers(column, decimal)
        asked = np.zeros_like(column.codes) if question is None else question.codes
        for each in range(asked.max() + 1):  # criteria may be on different scales
            if len(rows := np.flatnonzero(asked == each)):
                _doubt_strays(column.take(rows), numbers, log)
        return numbers[column.codes], None, False
    numbers = np.array([to_number(entry) for entry in scale])
    numeric = bool(np.isfinite(numbers).all())
    if len(scale) < 2 or (numeric and len(set(numbers)) < len(scale)):
        raise DataError(f"{option('scale')} must list two or more different options, worst first.")
    found = positions(column, scale, decimal)
    if unknown := column.values[found < 0].tolist():
        raise DataError(
            f"The score {quoted(unknown[0])} in {column.where(unknown[0])} is not on the scale "
            f"{listed(scale, 12)}. List every option in {option('scale')}, worst first, and "
            f"anything that means no score in {option('missing')}."
        )
    if numeric and (np.diff(numbers) > 0).all():
        return numbers[found[column.codes]], _as_options(numbers), False
    return (
        found[column.codes].astype(float) + 1,
        _as_options(numbers) if numeric else as_index(scale),
        True,
    )


def _as_options(numbers: NDArray[np.float64]) -> pd.Index:
    return pd.Index([without_point(number) for number in numbers.tolist()])


def _plain_numbers(column: Column, decimal: str | None) -> NDArray[np.float64]:
    numbers = read_numbers(column, decimal)
    if text := column.values[np.isnan(numbers)].tolist():
        place = f"{quoted(text[0])} in {column.where(text[0])}"
        if len(text) == len(numbers):
            raise DataError(
                f"The scores are not numbers but {listed(text)} (first {place}), and their order "
                f"is never guessed. List the options in {option('scale')}, worst first."
            )
        others = f", and neither is {listed(text[1:])}" if text[1:] else ""
        raise DataError(
            f"The score {place} is not a number{others}. Correct the cell or, if it means no "
            f"score, list the text in {option('missing')}."
        )
    if declined := [value for value in column.values if _DECLINED.fullmatch(str(value))]:
        raise DataError(
            f"The score {quoted(declined[0])} in {column.where(declined[0])} seems to mean no "
            f"score. If so, list it in {option('missing')}; if not, remove its wording."
        )
    if huge := column.values[np.abs(numbers) > MAX_SCORE].tolist():
        raise DataError(
            f"The score {quoted(huge[0])} in {column.where(huge[0])} is infinite or too large. "
            f"Scores must be finite numbers within {MAX_SCORE:g} of zero."
        )
    if 0 < np.ptp(numbers) < 1 / MAX_SCORE:
        raise DataError(f"The scores differ by less than {1 / MAX_SCORE:g}. Use a smaller unit.")
    return numbers + 0.0  # -0.0 becomes 0.0


def usual_range(score: NDArray[np.float64]) -> tuple[float, float]:
    """Return the lowest and highest score, leaving out a few that lie far from all the rest."""
    values, counts = np.unique(score, return_counts=True)
    while len(values) > _LEAST_OTHERS:
        gap = int(np.diff(values).argmax()) + 1
        kept = max(slice(gap), slice(gap, None), key=lambda side: counts[side].sum())
        near = values[gap] - values[gap - 1] <= _STRAY_DISTANCE * np.ptp(values[kept])
        many = counts[kept].sum() < (1 - _STRAY_SHARE) * len(score)
        if near or many or len(values[kept]) < _LEAST_OTHERS:
            break
        values, counts = values[kept], counts[kept]
    return values[0], values[-1]


def _doubt_strays(column: Column, numbers: NDArray[np.float64], log: Log) -> None:
    low, high = usual_range(numbers[column.codes])
    outside = (column.counts() > 0) & ((numbers < low) | (numbers > high))
    if strays := column.values[outside].tolist():
        others = f", as does {listed(strays[1:])}" if strays[1:] else ""
        log.doubts.append(
            f"The score {quoted(strays[0])} in {column.where(strays[0])} lies far from the rest, "
            f"which run from {low:g} to {high:g}{others}. It was kept, and can decide the ranking. "
            f"Correct a slip, or list a code for no score in {option('missing')}."
        )
