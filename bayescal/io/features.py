"""Tables with a row of numbers for each item: features, and a classifier's probabilities."""

import os
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError
from bayescal.core.wording import counted, listed, option, quoted
from bayescal.data import Labels
from bayescal.data.coding.log import Log
from bayescal.data.coding.probabilities import classes_named, of_every_class
from bayescal.data.ids import id_text, locate, spelled_like
from bayescal.io.formats import open_source
from bayescal.io.layouts.names import could_be, surely_is
from bayescal.io.request import Request
from bayescal.io.table import Table, is_unnamed, key

TABLES = ("features", "classifier")


def with_features(labels: Labels, features: Any, classifier: Any, request: Request) -> Labels:
    """Attach either table, with the labelled items first and in their order."""
    if features is not None:
        labels = replace(labels, features=read_by_item("features", features, labels.items, request))
    if classifier is not None:
        if labels.questions is not None:
            raise DataError(f"{option('classifier')} answers one question. Read that one alone.")
        table = read_by_item("classifier", classifier, labels.items, request)
        labels = replace(labels, classifier=by_class(table, labels.classes, request.log))
    return labels


def read_by_item(name: str, source: Any, items: pd.Index, request: Request) -> pd.DataFrame:
    """Read finite numbers by id: `items` first, then the others. What is in order is not copied."""
    frame = _indexed(name, source, items, request)
    ids = frame.index if frame.index.inferred_type != "mixed-integer" else frame.index.map(id_text)
    if len(odd := frame.index[frame.index.isna() | ids.duplicated()]):
        raise DataError(f"{option(name)} has ids that are blank or repeated: {listed(odd)}.")
    found = locate(frame.index, items)
    if len(absent := items[found < 0]):
        numbered = " Its rows are only numbered: give it the ids as its index or a column 'item'."
        advice = numbered if isinstance(frame.index, pd.RangeIndex) and 0 in frame.index else ""
        raise DataError(
            f"{option(name)} has no row for {counted(len(absent), 'labelled item')}: "
            f"{listed(absent, 5)}. Its ids are {listed(frame.index, 3) or 'none'}.{advice}"
        )
    rest = np.setdiff1d(np.arange(len(frame)), found)
    frame, order = _numeric(name, frame), np.r_[found, rest]
    if len(rest):
        items = items.append(spelled_like(items, frame.index[rest]))
    if not np.array_equal(order, np.arange(len(frame))):
        frame = frame.take(order)
    return frame.set_axis(items.rename("item"))


def by_class(table: pd.DataFrame, classes: pd.Index, log: Log) -> pd.DataFrame:
    """Make a classifier's columns those of the classes, with rows that add up to 1."""
    named = classes_named(table.columns.tolist(), classes.tolist())
    numbers = dict(zip(named, table.to_numpy(float).T, strict=True))
    shares = of_every_class(
        numbers, classes, lambda at: f"the classifier's row {quoted(table.index[at])}", log
    )
    return pd.DataFrame(shares, table.index, classes)


def _indexed(name: str, source: Any, items: pd.Index, request: Request) -> pd.DataFrame:
    """Return the table with its ids as the index."""
    if isinstance(source, np.ndarray) and source.ndim in (1, 2):
        if len(source) == len(items) and (locate(pd.RangeIndex(len(items)), items) < 0).any():
            raise DataError(f"{option(name)} needs ids: give pd.DataFrame(numbers, index=ids).")
        source = pd.DataFrame(source, copy=False)
    if isinstance(source, pd.DataFrame | pd.Series):
        table = Table(pd.DataFrame(source), from_file=False)
        if isinstance(source.index, pd.MultiIndex):  # as several columns make one id
            joined = ["|".join(map(str, parts)) for parts in source.index]
            return table.frame.set_axis(joined) if items.inferred_type == "string" else table.frame
    elif isinstance(source, str | os.PathLike) or hasattr(source, "columns"):
        own = Request(kind="label", item=request.item, encoding=request.encoding)
        table = open_source(source, own).table(own)
    else:
        raise DataError(
            f"{option(name)} must be a DataFrame or a file with a row for each item, not "
            f"{type(source).__name__}."
        )
    if (column := _id_column(table, request)) is None:
        if table.from_file and table.first_row is not None:
            raise DataError(f"{option(name)} needs a column 'item'. {table.found()}")
        return table.frame
    ids, frame = pd.Index(table.column(column).cells()).infer_objects(), table.frame.copy(False)
    for spent in {*table.columns_of(column), *filter(_is_saved_index, table.names)}:
        del frame[spent]  # unlike drop, this copies nothing
    return frame.set_axis(ids)


def _id_column(table: Table, request: Request) -> Hashable | None:
    if (named := table.find(request.item)) is not None:
        return named
    if table.frame.index.name is not None:
        return None
    sure = [name for name in table.names if surely_is("item", name)]
    likely = [name for name in table.names if could_be("item", name) and key(name).endswith("id")]
    return next(iter([*sure, *likely, *filter(_is_saved_index, table.names[:1])]), None)


def _is_saved_index(name: Hashable) -> bool:
    return isinstance(name, str) and is_unnamed(name)


def _numeric(name: str, frame: pd.DataFrame) -> pd.DataFrame:
    if frame.shape[1] == 1 and isinstance(frame.iloc[0, 0], list | np.ndarray):
        sizes = frame.iloc[:, 0].map(lambda cell: np.ndim(cell) and len(cell))
        if len(odd := frame.index[sizes != sizes.max()]):
            raise DataError(f"{option(name)} has a blank or a shorter list for {listed(odd, 5)}.")
        frame = pd.DataFrame(frame.iloc[:, 0].tolist(), frame.index)  # a column of embeddings
    if not frame.shape[1] or not frame.columns.is_unique:
        raise DataError(f"{option(name)} needs columns of numbers, each with a name of its own.")
    if not all(dtype in (np.float32, np.float64) for dtype in frame.dtypes):
        frame = pd.DataFrame({column: _floats(name, cells) for column, cells in frame.items()})
    for column, cells in frame.items():
        # A classifier's logarithm of zero is a number.
        fine = np.isfinite(cells.to_numpy()) | (name == "classifier" and cells.to_numpy() < 0)
        if not fine.all():
            raise DataError(
                f"{option(name)} has a blank, NaN or infinite value in the column {quoted(column)} "
                f"for {listed(frame.index[~fine], 5)}. Fill it in, or leave the column out."
            )
    return frame


def _floats(name: str, cells: pd.Series) -> pd.Series:
    if cells.dtype.kind in "biuf":
        return cells.astype(np.float32 if cells.dtype.itemsize <= 4 else float)
    cells = cells.astype(object).where(cells.astype(str) != "")
    numbers = pd.to_numeric(cells.astype(str), errors="coerce").astype(float)
    if len(text := cells[numbers.isna() & cells.notna()]):
        raise DataError(
            f"{option(name)} must hold numbers, but the column {quoted(cells.name)} has the text "
            f"{quoted(text.iloc[0])} for {quoted(text.index[0])}. Leave the column out, or turn it "
            "into numbers, as by an embedding or pd.get_dummies."
        )
    return numbers
