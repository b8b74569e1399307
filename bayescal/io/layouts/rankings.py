"""Cells that each hold a whole ranking, as a list or as text such as ``x > y = z``."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayescal.data.coding.column import Column, objects, tidy
from bayescal.data.coding.log import Log
from bayescal.data.coding.numbers import looks_numeric
from bayescal.data.coding.pairs import answered
from bayescal.data.coding.rows import Coding, Rows
from bayescal.io.multilabel import entries_of


def holds_rankings(column: Column) -> bool:
    """Tell whether most cells list several items."""

    def is_list(cell: object) -> bool:
        return bool(re.search(",.*," if looks_numeric(cell) else "[>=;|,]", str(cell)))

    return bool(2 * column.holds(is_list).sum() > (~column.blank).sum())


def split_rankings(rows: Rows, coding: Coding, log: Log) -> tuple[Rows, Column]:
    """Turn rows whose value is a whole ranking into a row for each item, and say whence each is."""
    at = np.flatnonzero(answered(rows.value, "ranking", coding, log))
    cells = rows.value.take(at).compact()
    parsed = [_places(cell) for cell in cells.values]
    places = [parsed[code] for code in cells.codes]
    source = np.repeat(at, list(map(len, places)))
    rows = rows.take(source)

    def column(values: Iterable[Any]) -> Column:
        return Column.read(pd.Series(objects(values)), rows.value.locate, text=rows.from_file)

    item, rank = (column(place[k] for each in places for place in each) for k in range(2))
    return replace(rows, item=item, value=rank), column(source.tolist())


def _places(cell: Any) -> list[tuple[Any, int]]:
    """Return the items of one ranking, each with its rank."""
    if isinstance(cell, str) and not cell.startswith("[") and re.search("[>=]", cell):
        tiers = [list(map(tidy, tier.split("="))) for tier in re.split(">+", cell)]
    else:
        tiers = [[entry] for entry in entries_of(cell, split=True)]
    return [(item, rank) for rank, tier in enumerate(tiers) for item in tier]
