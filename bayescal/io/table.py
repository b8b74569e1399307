"""A table with named columns, whatever it was read from."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayescal.core.errors import DataError
from bayescal.core.wording import listed, quoted
from bayescal.data.coding.column import Column, as_text, objects
from bayescal.data.ids import clean_ids

#: The column that says which file each row came from, where several were read.
FILE = "source file"


@lru_cache(maxsize=4096, typed=True)
def key(name: Hashable) -> str:
    """Reduce a column's name to its letters and digits: ``Paper ID`` and ``paper_id`` agree."""
    text = unicodedata.normalize("NFKC", str(name)).casefold()
    return re.sub(r"[^\w#]|_", "", text) or text.strip()


def is_unnamed(name: Hashable) -> bool:
    """Tell whether a column had no name, now or before pandas saved it."""
    return bool(re.fullmatch(r"(unnamed\d+)*", key(name)))


def parts_of(name: Hashable) -> tuple[Hashable, ...]:
    """Split a name that may stand for several columns."""
    if isinstance(name, str):
        return tuple(map(str.strip, name.split(",")))
    return name if isinstance(name, tuple) else (name,)


def parsed(cell: Any) -> Any:
    """Return a cell's list or object, also where it is an array or written as JSON."""
    if isinstance(cell, str) and cell.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(cell)
    return cell.tolist() if isinstance(cell, np.ndarray) else cell


def dug(cell: Any, path: str) -> Any:
    """Follow a dotted path into a cell, or give None. A number picks from a list, from 0."""
    steps = path.split(".")
    while steps:
        cell = parsed(cell)
        if isinstance(cell, list) and not steps[0].isdecimal():
            found = [dug(entry, ".".join(steps)) for entry in cell]
            return [entry for entry in found if entry is not None] or None
        step = steps.pop(0)
        if isinstance(cell, list):
            cell = cell[int(step)] if int(step) < len(cell) else None
        else:
            cell = cell.get(step) if isinstance(cell, dict) else None
    return cell


def combinations(*columns: Column) -> NDArray[np.intp]:
    """Give the rows that agree in all these columns the same code."""
    codes = np.zeros(len(columns[0].codes), dtype=np.intp)
    for column in columns:
        codes = pd.factorize(codes * (len(column.values) + 1) + column.codes + 1)[0]
    return codes


def n_combinations(*columns: Column) -> int:
    """Count the different rows that these columns have."""
    return int(combinations(*columns).max(initial=-1)) + 1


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
        """The names of the columns that the input itself has."""
        return [name for name in self.frame.columns.tolist() if name != FILE]

    def find(self, name: Hashable) -> Hashable | None:
        """Return the column with this name, in any case or spacing, or None.

        Several names, in a tuple or with commas between them, give the tuple of their columns. A
        dotted path into a column of objects is a name too.
        """
        exact, loose = self._lookup
        if name is None or name in exact:
            return exact.get(name)
        parts = tuple(exact.get(p, loose.get(key(p), self._path(p))) for p in parts_of(name))
        if None not in parts:
            return parts if len(parts) > 1 else parts[0]
        return None if isinstance(name, tuple) else loose.get(key(name))

    def _path(self, name: Hashable) -> str | None:
        head, _, rest = str(name).partition(".")
        cells = self.frame.get(head) if rest else None
        found = isinstance(cells, pd.Series) and any(dug(cell, rest) is not None for cell in cells)
        return str(name) if found else None

    def first(self, name: Hashable) -> Any:
        """Return a column's first cell that holds something, with any JSON in it parsed."""
        cells = self.frame.iloc[:100, self.frame.columns.tolist().index(name)].dropna()
        filled = (c for c in map(parsed, cells) if not isinstance(c, str | list | dict) or len(c))
        return next(filled, None)

    def columns_of(self, *names: Hashable) -> list[Hashable]:
        """List the columns that these names stand for."""
        found = [name for name in map(self.find, names) if name is not None]
        return [
            part
            for name in found
            for part in ([name] if name in self._lookup[0] else parts_of(name))
        ]

    @cached_property
    def _lookup(self) -> tuple[dict[Hashable, Hashable], dict[str, Hashable]]:
        names = self.frame.columns.tolist()
        alias: dict[str, Hashable] = {"file": FILE} if FILE in names else {}
        return {n: n for n in names}, alias | {key(n): n for n in reversed(names)}

    def has(self, *names: Hashable) -> bool:
        """Tell whether all these columns are present."""
        return all(self.find(name) is not None for name in names)

    def require(self, names: Iterable[str], source: str) -> None:
        """Refuse a table that lacks any of the columns that `source` always has."""
        if absent := [name for name in names if not self.has(name)]:
            raise DataError(f"{source} needs the columns {listed(absent)}. {self.found()}")

    def found(self) -> str:
        """List the columns, for a message."""
        paths = [path for name in self.names[:40] for path in paths_in(self.first(name), name)]
        inside = f" Inside them are {listed(paths, 20)}." if paths else ""
        return f"The columns found are {listed(self.names, 40)}.{inside}"

    def column(self, name: Hashable) -> Column:
        """Code one column, or several as one id. One that is absent is all blank."""
        name = name if (found := self.find(name)) is None else found
        if isinstance(found, tuple) and found not in self._lookup[0]:
            return self._joined(found)
        cells = self.frame.get(name) if found is not None else None
        if cells is None and found is not None:
            head, _, rest = str(found).partition(".")
            cells = pd.Series(objects(dug(cell, rest) for cell in self.frame[head]))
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

    def _joined(self, names: tuple[Hashable, ...]) -> Column:
        parts = [clean_ids(self.column(name), from_file=self.from_file) for name in names]
        codes = combinations(*parts)
        first = np.unique(codes, return_index=True)[1]
        rows = zip(*(part.take(first).cells() for part in parts), strict=True)
        ids = [None if None in row else "|".join(map(as_text, row)) for row in rows]
        if twice := [text for text, n in Counter(ids).items() if text and n > 1]:
            raise DataError(
                f"Different values of {listed(names)} make the same id, {quoted(twice[0])}. Take "
                "the '|' out of them."
            )
        recode, values = pd.factorize(objects(ids))

        def locate(at: int) -> str:
            return min(parts, key=lambda part: part.codes[at] >= 0).locate(at)

        return Column(recode[codes], values, locate)

    def without(self, names: Iterable[Hashable]) -> Self:
        """Leave out these columns."""
        return replace(self, frame=self.frame.drop(columns=list(names)))

    def where(self, keep: NDArray[np.bool_]) -> Self:
        """Keep the marked rows."""
        return self if keep.all() else replace(self, frame=self.frame[keep])

    def take(self, rows: NDArray[np.intp]) -> Self:
        """Pick rows by position. They keep their numbers."""
        return replace(self, frame=self.frame.iloc[rows])

    def melted(self, names: Sequence[Hashable], *, blanks: bool = False) -> tuple[Self, Any, Any]:
        """Give each cell of these columns a row. Also return its column's name and its value."""
        cells = np.column_stack([self.column(name).cells() for name in names])
        row, column = np.nonzero(pd.notna(cells) | blanks)
        return self.take(row), objects(names)[column], cells[row, column]

    def with_columns(self, columns: dict[str, object]) -> Self:
        """Add or replace columns."""
        added = pd.DataFrame(columns, index=self.frame.index, dtype=object)
        kept = self.frame.drop(columns=list(columns), errors="ignore")
        return replace(self, frame=pd.concat([kept, added], axis=1))

    def without_empty_rows(self) -> Self:
        """Leave out the rows in which every cell is blank."""
        empty = np.arange(len(self.frame))
        for _, cells in self.frame.drop(columns=FILE, errors="ignore").items():
            cells = cells if len(empty) == len(cells) else cells.iloc[empty]
            empty = empty[_blank(cells)]
            if not len(empty):
                return self
        keep = np.ones(len(self.frame), dtype=bool)
        keep[empty] = False
        return self.where(keep)


def paths_in(cell: Any, name: Hashable) -> list[str]:
    """List the dotted paths to the values inside a cell."""
    inner = cell[0] if isinstance(cell, list) and cell else cell
    parts = inner.items() if isinstance(inner, dict) and str(name).count(".") < 4 else ()
    return [p for k, part in parts for p in paths_in(part, f"{name}.{k}") or [f"{name}.{k}"]]


def stacked(tables: Mapping[str, Table]) -> Table:
    """Join the tables of several files end to end, matching their columns by name."""
    spellings: dict[str, Hashable] = {}
    frames = []
    for file, table in tables.items():
        names = [spellings.get(key(name), name) for name in table.frame]
        spellings = {key(name): name for name in names} | spellings
        frame = table.frame.set_axis(pd.Index(names, dtype=object), axis=1).astype(object)
        frame.index = frame.index.astype(str) + f" of {quoted(file)}"
        frames.append(frame if FILE in frame else frame.assign(**{FILE: file}))
    if any(f.columns.has_duplicates and not f.columns.equals(frames[0].columns) for f in frames):
        raise DataError("The files differ in their columns, and some names repeat. Rename those.")
    return Table(pd.concat(frames))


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
