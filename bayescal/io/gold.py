"""Known answers from a mapping, a Series, a frame or a file."""

import os
from collections.abc import Mapping
from typing import Any

import pandas as pd

from bayescal.core.errors import DataError
from bayescal.core.wording import option
from bayescal.data.coding.column import Column, objects
from bayescal.io.formats.sources import open_source
from bayescal.io.layouts.names import could_be, usual
from bayescal.io.request import Request
from bayescal.io.table import Table, is_unnamed, key

_ANSWERS = {"gold", "goldlabel", "golden", "truth", "truelabel", "groundtruth", "true", "correct"}


def read_gold(gold: Any, request: Request) -> tuple[Column, Column]:
    """Return the items and their known answers."""
    if isinstance(gold, Mapping | pd.Series):
        items, answers = (pd.Series(objects(pair[at] for pair in gold.items())) for at in (0, 1))

        def locate(at: int) -> str:
            return f"entry {at + 1} of the gold"

        return Column.read(items, locate, text=False), Column.read(answers, locate, text=False)
    if not isinstance(gold, str | os.PathLike) and not hasattr(gold, "columns"):
        raise DataError(
            f"{option('gold')} must map items to classes, as a dict, a Series or a table with "
            f"the columns item and label, not {type(gold).__name__}."
        )
    own = Request(kind="label", encoding=request.encoding)
    source = open_source(gold, own)
    if len(source.records) == 1 and not any(could_be("item", name) for name in source.records[0]):
        return read_gold(source.records[0], request)
    return _from_table(source.table(own), request)


def _from_table(table: Table, request: Request) -> tuple[Column, Column]:
    names = table.names
    items = [name for name in names if key(name) == key(request.item or "item")]
    items = items or usual("item", names)
    rest = [name for name in names if name not in items[:1] and not is_unnamed(name)]
    answers = [name for name in rest if key(name) in _ANSWERS]
    answers = answers or [name for name in rest if key(name) == key(request.value or "label")]
    answers = answers or usual("label", rest) or (rest if items else [])
    if not items and len(answers) == 1 and len(names) == 2:
        items = [name for name in names if name != answers[0]]
    if not items or len(answers) != 1:
        raise DataError(
            f"The gold needs a header, with one column 'item' and one 'label'. {table.found()}"
        )
    return table.column(items[0]), table.column(answers[0])
