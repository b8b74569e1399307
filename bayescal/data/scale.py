"""Scores turned into numbers where higher is better."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayescal.data.classes import match
from bayescal.data.column import Column, without_point
from bayescal.data.ids import as_index
from bayescal.data.numbers import looks_numeric, read_numbers, to_number
from bayescal.data.wording import listed, option, quoted
from bayescal.errors import DataError

# Well short of where the squares in a variance overflow.
MAX_SCORE = 1e100


def positions(column: Column, order: Sequence[Any], decimal: str | None) -> NDArray[np.intp]:
    """Find each distinct value in `order`, as a word or as a number; -1 if absent."""
    found = match(column.values.tolist(), order)
    if (found < 0).any() and all(map(looks_numeric, order)):
        by_number = {to_number(entry): at for at, entry in enumerate(order)}
        numeric = [by_number.get(number, -1) for number in read_numbers(column, decimal)]
        found = np.where(found < 0, numeric, found)
    return found


def code_scores(
    column: Column, scale: Sequence[Any] | None, decimal: str | None
) -> tuple[NDArray[np.float64], pd.Index | None, bool]:
    """Return each score as a number, the scale, and whether the numbers are positions on it.

    Options that are rising numbers stand for themselves. Any others count from 1.
    """
    column = column.compact()
    if scale is None:
        return _plain_numbers(column, decimal)[column.codes], None, False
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
    if huge := column.values[np.abs(numbers) > MAX_SCORE].tolist():
        raise DataError(
            f"The score {quoted(huge[0])} in {column.where(huge[0])} is infinite or too large. "
            f"Scores must be finite numbers within {MAX_SCORE:g} of zero."
        )
    return numbers + 0.0  # -0.0 becomes 0.0
