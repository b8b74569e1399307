"""The titles of items, for a report."""

from typing import Any

import pandas as pd

from bayescal.core.errors import DataError
from bayescal.core.wording import quoted
from bayescal.data.coding.ids import clean_ids
from bayescal.io.formats.sources import open_source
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
        pair for table in tables if (pair := _pairs(table, alone=len(tables) == 1)) is not None
    ]
    if not pairs:
        raise DataError(f"Titles need the columns 'item' and 'title'. {tables[0].found()}")
    titles = pd.concat(pairs).dropna().drop_duplicates().set_index("item")["title"]
    if not titles.index.is_unique:
        item = titles.index[titles.index.duplicated()][0]
        raise DataError(f"The item {quoted(item)} has more than one title.")
    return titles.astype(str)


def _pairs(table: Table, *, alone: bool) -> pd.DataFrame | None:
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
