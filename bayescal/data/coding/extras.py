"""The columns beside a rating's value: its question, its cluster and any covariates."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError
from bayescal.core.types import Codes
from bayescal.core.wording import listed
from bayescal.data.coding.column import Column, meaning, tidy, without_point
from bayescal.data.coding.numbers import NO_NUMBER, read_numbers
from bayescal.data.ids import categorical
from bayescal.data.ratings import by_group

# Neither "007" nor a number too long for a float: those are names.
_QUANTITY = re.compile(r"[+\-−]?(?!0\d|\d{16})\.?\d[\d .,]*([eE][+-]\d+)?")
_COUNT = re.compile(r"0|[1-9][0-9]{0,14}")


def code_questions(column: Column, asked: Sequence[Any] | None) -> tuple[Codes, pd.Index]:
    """Return each rating's question, and the questions: those `asked`, or else those seen."""
    column = column.compact()
    if unanswered := [name for name in asked or () if name not in column.values.tolist()]:
        raise DataError(f"No one answered {listed(unanswered)}. Leave it out.")
    values = categorical(column, asked or column.order)
    return values.codes.astype(np.int64), values.categories.rename("question")


def code_covariate(
    column: Column, missing: Sequence[Any], decimal: str | None, *, from_file: bool
) -> pd.Categorical:
    """Code a covariate, which in a file is numbers if all its cells are."""
    column = column.compact()
    if from_file:
        column = _as_numbers(column, {*NO_NUMBER, *map(meaning, missing)}, decimal) or column
    if pd.api.types.infer_dtype(column.values) == "mixed-integer-float":
        column = column.map(float)
    return categorical(column, column.order).set_ordered(column.order is not None)


def is_cluster(column: Column, item: Codes | None, *, nested: bool) -> bool:
    """Tell whether a column gathers ratings into groups that are not just the items.

    With `nested`, each item must lie within one group.
    """
    stated, groups = ~column.blank, np.count_nonzero(column.counts())
    if item is None or by_group(column.codes[stated], item[stated], int(item.max()) + 1)[1].any():
        return not nested and bool(1 < groups < stated.sum())
    return bool(1 < groups < np.count_nonzero(np.bincount(item[stated])))


def filled_by_item(column: Column, item: Codes) -> Column:
    """Fill in the blanks of a column that an item states in some of its rows only."""
    stated = ~column.blank
    codes, differs = by_group(column.codes[stated], item[stated], int(item.max()) + 1)
    return column if differs.any() else replace(column, codes=codes[item])


def _as_numbers(column: Column, blanks: set[str], decimal: str | None) -> Column | None:
    if all(map(_COUNT.fullmatch, column.values)):  # such as ids, of which there may be many
        return column.map(int)
    if not all(_QUANTITY.fullmatch(tidy(v)) or meaning(v) in blanks for v in column.values):
        return None
    column = column.map(lambda value: None if meaning(value) in blanks else value)
    numbers = read_numbers(column, decimal)
    # A few versions such as 1.1 and 1.10 must not become one number.
    spellings = {without_point(value) for value in column.values[numbers != 0]}
    versions = len(set(numbers[numbers != 0])) < len(spellings) <= 30 and numbers.min() >= 0
    if np.isnan(numbers).any() or versions:
        return None
    typed = numbers if (numbers % 1).any() else map(int, numbers)
    return column.map(dict(zip(column.values, typed, strict=True)).get)
