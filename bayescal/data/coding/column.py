"""A column held as codes into its distinct values, so that each value is cleaned only once."""

import json
import operator
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u2060\ufeff")) | {0xA0: " ", 0x202F: " "}
_WHOLE_NUMBER = re.compile(r"([+-]?\d+)[.,]0+|[+-]?\d(\.\d+)?[eE][+-]\d\d")


def tidy(value: Any) -> Any:
    """Remove differences in text that nobody can see: outer spaces and the form of accents."""
    if not isinstance(value, str):
        return value
    if not value.isascii():
        value = value.encode(errors="backslashreplace").decode()  # JSON allows lone surrogates
        value = unicodedata.normalize("NFC", value).translate(_INVISIBLE)
    return value.strip().rstrip("\0")  # as fixed-width exports pad their cells


def as_text(value: Any) -> str:
    """Write a cell as a spreadsheet would show it."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str(value)


def without_point(value: Any) -> Any:
    """Undo the ``1.0`` for ``1`` that a blank cell in the same column brings about."""
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, str) and (match := _WHOLE_NUMBER.fullmatch(value)):
        return match[1] or as_text(float(value))
    return value


def meaning(value: Any) -> str:
    """Reduce an answer to what its other spellings share: ``Cat.`` and ``cat``, 1.0 and ``1``."""
    text = " ".join(unicodedata.normalize("NFKC", tidy(as_text(value))).split())
    return str(without_point(text)).casefold().removesuffix(".") or text


def objects(values: Iterable[Any]) -> NDArray[np.object_]:
    """Make a flat array of any values, tuples included."""
    return np.fromiter(values, dtype=object)


class Several(str):
    """The text of a cell that holds a list or an object, where one value belongs."""


class Stored(str):
    """The text of a cell that a file stored as a number, so its point is a decimal point."""


def _file_text(cell: Any) -> str | None:
    if isinstance(cell, Several):
        return cell
    if isinstance(cell, float) and not cell.is_integer():
        return Stored(cell)
    return tidy(as_text(cell)) or None


def _all_tidy(values: Any) -> bool:
    """Tell quickly that pandas' own strings are ASCII, with nothing invisible at their ends."""
    untidy = r"^[^!-~]|[^!-~]$|[^\x00-\x7f]"
    is_text = isinstance(values.dtype, pd.StringDtype)
    return is_text and not pd.Index(values).str.contains(untidy).any()


def _listed(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


def _single(cell: Any) -> Any:
    if isinstance(cell, np.ndarray | set):
        cell = list(cell)
    if isinstance(cell, list) and len(cell) <= 1:
        return _single(cell[0]) if cell else None
    if isinstance(cell, list | dict):
        return Several(json.dumps(cell, default=_listed, ensure_ascii=False, skipkeys=True))
    return cell


@dataclass(frozen=True)
class Column:
    """Cells as `codes` into `values`, with -1 for a blank.

    `locate` words where the cell at a position came from, for messages. `order` is the order
    that the source itself gives the values, if any. `empty` marks the blanks that were empty
    lists, if there were some.
    """

    codes: NDArray[np.intp]
    values: NDArray[np.object_]
    locate: Callable[[int], str]
    order: Sequence[Any] | None = None
    empty: NDArray[np.bool_] | None = None

    @classmethod
    def read(cls, cells: pd.Series, locate: Callable[[int], str], *, text: bool) -> Self:
        """Code `cells`. With `text`, as for a file, every value becomes tidy text."""
        if cells.dtype == np.float16:  # pandas has no index of them
            cells = cells.astype(float)
        empty = np.zeros(len(cells), dtype=bool)
        try:
            codes, distinct = pd.factorize(cells.array if cells.dtype != object else cells.values)
        except (TypeError, NotImplementedError):
            codes, distinct = pd.factorize(objects(map(_single, cells)))
            empty = (codes < 0) & cells.notna().to_numpy()
        ordered = isinstance(cells.dtype, pd.CategoricalDtype) and cells.cat.ordered
        order = cells.cat.categories.tolist() if ordered else None
        values = objects(distinct.tolist())
        column = cls(codes, values, locate, order, empty if empty.any() else None)
        if _all_tidy(distinct):
            return column._keeping(values != "")
        if text:
            return column.map(_file_text)
        return column.map(lambda v: None if isinstance(v, str) and not tidy(v) else v)

    @classmethod
    def stack(cls, columns: Sequence[Self]) -> Self:
        """Join columns end to end."""
        recode, values = pd.factorize(np.concatenate([column.values for column in columns]))
        pieces = np.split(recode, np.cumsum([len(column.values) for column in columns])[:-1])
        codes = [np.append(new, -1)[old.codes] for new, old in zip(pieces, columns, strict=True)]
        starts = np.cumsum([0, *map(len, codes)])

        def locate(position: int) -> str:
            part = int(np.searchsorted(starts, position, side="right")) - 1
            return columns[part].locate(position - starts[part])

        empty = np.concatenate([column.blank & column.filled for column in columns])
        order = columns[0].order
        return cls(np.concatenate(codes), values, locate, order, empty if empty.any() else None)

    @property
    def blank(self) -> NDArray[np.bool_]:
        """Which cells are blank."""
        return self.codes < 0

    @property
    def filled(self) -> NDArray[np.bool_]:
        """Which cells hold something, if only an empty list."""
        return ~self.blank if self.empty is None else ~self.blank | self.empty

    def cells(self) -> NDArray[np.object_]:
        """Return every cell's value, with None for a blank."""
        return np.append(self.values, np.array([None]))[self.codes]

    def counts(self) -> NDArray[np.intp]:
        """Count the cells that hold each value."""
        return np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:]

    def holds(self, test: Callable[[Any], object]) -> NDArray[np.bool_]:
        """Mark the cells whose value passes `test`. A blank never does."""
        return np.array([*(bool(test(value)) for value in self.values), False])[self.codes]

    def map(self, change: Callable[[Any], Any]) -> Self:
        """Change each value, merging those that become equal. None makes a cell blank."""
        before = self.values.tolist()
        after = list(map(change, before))
        if all(map(operator.is_, before, after)):
            return self
        recode, values = pd.factorize(objects(after))
        return replace(self, codes=np.append(recode, -1)[self.codes], values=values)

    def take(self, positions: NDArray[np.intp]) -> Self:
        """Pick cells by position. Values that no cell holds any more stay until `compact`."""
        return replace(
            self,
            codes=self.codes[positions],
            locate=lambda at: self.locate(positions[at]),
            empty=None if self.empty is None else self.empty[positions],
        )

    def compact(self) -> Self:
        """Forget the values that no cell holds."""
        return self._keeping(self.counts() > 0)

    def without_words(self, words: Iterable[Any]) -> Self:
        """Make the cells that mean one of `words` blank."""
        unwanted = set(map(meaning, words))
        return self.map(lambda v: None if meaning(v) in unwanted else v) if unwanted else self

    def _keeping(self, used: NDArray[np.bool_]) -> Self:
        if used.all():
            return self
        recode = np.append(np.where(used, np.cumsum(used) - 1, -1), -1)
        return replace(self, codes=recode[self.codes], values=self.values[used])

    def where(self, value: Any) -> str:
        """Word the place of the first cell that holds `value`."""
        return self.locate(int(self.holds(lambda other: other == value).argmax()))
