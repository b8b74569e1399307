"""The question and the covariates of each row, in a table of any layout."""

from collections.abc import Collection, Hashable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from bayescal.data.coding.column import Column
from bayescal.data.coding.rows import Rows
from bayescal.io.layouts.names import named_column
from bayescal.io.request import Request
from bayescal.io.table import Table

# What labelling tools put before the name of a task's own field.
_PREFIXES = ("Input.", "INPUT:", "_data_")


def with_extras(
    rows: Rows,
    table: Table,
    request: Request,
    used: Collection[Hashable] = (),
    at: NDArray[np.intp] | None = None,
) -> Rows:
    """Add the columns that were asked for, and a view of those that were not `used`.

    `at` is each rating's row, if not one for one.
    """

    def unread(ratings: NDArray[np.intp]) -> dict[Hashable, Column]:
        part = replace(table, frame=table.frame.iloc[ratings if at is None else at[ratings]])
        names = table.frame.columns.drop_duplicates(keep=False)
        return {name: part.column(name) for name in names if name not in used}

    def column(role: str, name: Hashable) -> Column:
        spellings = (name, *(f"{prefix}{name}" for prefix in _PREFIXES))
        name = next((each for each in spellings if table.find(each) is not None), name)
        found = table.column(named_column(table, role, name))
        return found if at is None else found.take(at)

    return replace(
        rows,
        unread=unread,
        question=None if request.question is None else column("question", request.question),
        covariates={name: column("covariates", name) for name in request.covariates},
    )
