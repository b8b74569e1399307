"""A table with named columns, whatever it was read from."""

import re
import unicodedata
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayescal.core.errors import DataError
from bayescal.core.wording import listed, quoted
from bayescal.data.coding.column import Column


@lru_cache(maxsize=4096, typed=True)
def key(name: Hashable) -> str:
    """Reduce a column's name to its letters and digits: ``Paper ID`` and ``paper_id`` agree."""
    text = unicodedata.normalize("NFKC", str(name)).casefold()
    return re.sub(r"[^\w#]|_", "", text) or text.strip()


def is_unnamed(name: Hashable) -> bool:
    """Tell whether a column had no name, now or before pandas saved it."""
    return bool(re.fullmatch(r"(unnamed\d+)*", key(name)))


@dataclass(frozen=True)
class Table:
    """Cells under a header. The frame's index numbers the rows as the user sees them.

    `first_row` is the number of the row below the header; `unit` is what a row is called.
    """

    frame: pd.DataFrame
    from_file: bool = True
    sheet: str | None = None
    unit: str = "row"
    first_row: int | None = None

    @cached_property
    def names(self) -> list[Hashable]:
        """The names of the columns."""
        return self.frame.columns.tolist()

    def find(self, name: Hashable) -> Hashable | None:
        """Return the column with this name, in any case or spacing, or None."""
        exact, loose = self._lookup
        return exact.get(name, loose.get(key(name)))

    @cached_property
    def _lookup(self) -> tuple[dict[Hashable, Hashable], dict[str, Hashable]]:
        return {n: n for n in self.names}, {key(n): n for n in reversed(self.names)}

    def has(self, *names: str) -> bool:
        """Tell whether all these columns are present."""
        return all(self.find(name) is not None for name in names)

    def require(self, names: Iterable[str], source: str) -> None:
        """Refuse a table that lacks any of the columns that `source` always has."""
        if absent := [name for name in names if not self.has(name)]:
            raise DataError(f"{source} needs the columns {listed(absent)}. {self.found()}")

    def found(self) -> str:
        """List the columns, for a message."""
        return f"The columns found are {listed(self.names, 40)}."

    def column(self, name: Hashable) -> Column:
        """Code one column. One that is absent is all blank."""
        name = name if (found := self.find(name)) is None else found
        cells = self.frame.get(name) if found is not None else None
        if cells is None:
            cells = pd.Series(None, index=self.frame.index, dtype=object)
        if isinstance(cells, pd.DataFrame):
            raise DataError(
                f"{cells.shape[1]} columns are named {quoted(name)}. Rename them, or add a header "
                "if there is none."
            )
        rows, unit = self.frame.index, self.unit
        return Column.read(
            cells,
            lambda at: (
                f"{unit} {rows[at]}, {'column' if unit == 'row' else 'field'} {quoted(name)}"
            ),
            text=self.from_file,
        )

    def where(self, keep: NDArray[np.bool_]) -> Self:
        """Keep the marked rows."""
        return self if keep.all() else replace(self, frame=self.frame[keep])

    def with_columns(self, columns: dict[str, object]) -> Self:
        """Add or replace columns."""
        return replace(self, frame=self.frame.assign(**columns))

    def without_empty_rows(self) -> Self:
        """Leave out the rows in which every cell is blank."""
        empty = np.arange(len(self.frame))
        for _, cells in self.frame.items():
            cells = cells if len(empty) == len(cells) else cells.iloc[empty]
            empty = empty[_blank(cells)]
            if not len(empty):
                return self
        keep = np.ones(len(self.frame), dtype=bool)
        keep[empty] = False
        return self.where(keep)


def _blank(cells: pd.Series) -> NDArray[np.bool_]:
    if isinstance(cells.dtype, pd.StringDtype):
        return cells.str.strip().fillna("").eq("").to_numpy(dtype=bool)
    if cells.dtype != object:
        return cells.isna().to_numpy()
    values = cells.to_numpy()
    blank = pd.isna(values)
    if pd.api.types.infer_dtype(values) == "string" and not blank.any():
        return values == ""
    return blank | np.array([isinstance(v, str) and not v.strip() for v in values], dtype=bool)
