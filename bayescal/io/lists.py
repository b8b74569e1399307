"""The lists that go with ratings: titles, and the items, raters, conflicts and bids to assign."""

from collections.abc import Hashable
from typing import Any

import pandas as pd

from bayescal.core.errors import DataError, DataWarning, warn
from bayescal.core.files import PathLike
from bayescal.core.wording import listed, quoted
from bayescal.data.coding.numbers import cell_numbers
from bayescal.data.ids import clean_ids
from bayescal.io.formats import open_source
from bayescal.io.layouts.names import usual
from bayescal.io.request import Request
from bayescal.io.table import Table, is_unnamed, key


def read_titles(source: Any) -> pd.Series:
    """Read the title of each item from a table.

    Parameters
    ----------
    source : path or DataFrame
        A table with a column for the item and one named like ``title``, or with just those two
        under any names. Items may repeat, so a HotCRP or CMT export serves.

    Returns
    -------
    pandas.Series
        Titles by item.

    Raises
    ------
    DataError
        If the columns cannot be found, or an item has two different titles.
    """
    tables = open_source(source, Request(kind="score")).tables()
    pairs = [
        pair for table in tables if (pair := _titles(table, alone=len(tables) == 1)) is not None
    ]
    if not pairs:
        raise DataError(f"Titles need the columns 'item' and 'title'. {tables[0].found()}")
    titles = pd.concat(pairs).dropna().drop_duplicates().set_index("item")["title"]
    if not titles.index.is_unique:
        item = titles.index[titles.index.duplicated()][0]
        raise DataError(f"The item {quoted(item)} has more than one title.")
    return titles.astype(str)


def read_ids(path: PathLike, role: str) -> pd.DataFrame:
    """Read the items or the raters, as the index of a table with any stated ``capacity``.

    The file is a table with a usual name for that column, or a bare list of ids.
    """
    # A space in a bare list is part of a name, so only these marks may separate columns.
    table = _open(path, separator="\t")
    if len(table.names) == 1 and set(str(table.names[0])) & set(",;|"):
        table = _open(path)
    names = [name for name in table.names if not is_unnamed(name)]
    others = [name for name in names if name != table.find("capacity")]
    # "name" and "id" head a list of raters too.
    found = usual(role, others) or usual("item", others) or usual("rater", others)
    if not found and len(others) != 1:
        raise DataError(f"{path} needs a column named {role!r}. {table.found()}")
    name = (found or others)[0]
    ids = _ids(table, name, path).tolist()
    if not found and len(names) == 1:
        warn(
            f"{path} has no heading, so its first line, {quoted(name)}, was read as the first "
            f"{role}. If that is a heading, change it to {role!r}.",
            DataWarning,
        )
        return pd.DataFrame({"capacity": float("nan")}, pd.Index([name, *ids], name=role))
    capacity = cell_numbers(table.column("capacity"), "capacity")
    return pd.DataFrame({"capacity": capacity}, pd.Index(ids, name=role))


def read_pairs(path: PathLike, value: str | None = None) -> pd.DataFrame:
    """Read the columns ``item`` and ``rater``, and any column of numbers named `value`."""
    table = _open(path)
    rater = usual("rater", table.names)[:1]
    item = usual("item", [name for name in table.names if name not in rater])[:1]
    if not (item and rater and (value is None or table.has(value))):
        wanted = listed(filter(None, ["item", "rater", value]))
        raise DataError(f"{path} needs the columns {wanted}. {table.found()}")
    pairs = pd.DataFrame({"item": _ids(table, item[0], path), "rater": _ids(table, rater[0], path)})
    return pairs.assign(**{value: cell_numbers(table.column(value), value)}) if value else pairs


def _titles(table: Table, *, alone: bool) -> pd.DataFrame | None:
    names = [name for name in table.names if not is_unnamed(name)]
    titles = sorted(
        (name for name in names if key(name).endswith("title")), key=lambda n: len(key(n))
    )
    items = usual("item", [name for name in names if name not in titles])
    if alone and len(table.names) == 2:
        titles = titles or [name for name in table.names if name not in items][-1:]
        items = [name for name in table.names if name not in titles]
    if not (items and titles):
        return None
    item = clean_ids(table.column(items[0]), from_file=table.from_file)
    return pd.DataFrame({"item": item.cells(), "title": table.column(titles[0]).cells()})


def _open(path: PathLike, separator: str | None = None) -> Table:
    request = Request(kind="score", separator=separator)
    return open_source(path, request).table(request)


def _ids(table: Table, name: Hashable, path: PathLike) -> pd.Series:
    cells = clean_ids(table.column(name), from_file=table.from_file).cells()
    ids = pd.Series(cells, table.frame.index)
    if len(blank := ids.index[ids.isna()]):
        raise DataError(f"In {path}, {table.unit} {blank[0]} has nothing under {quoted(name)}.")
    return ids
