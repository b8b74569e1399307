"""Records that hold their ratings inside: as a list of objects, or an object of answers."""

from dataclasses import replace

import numpy as np

from bayescal.data.coding.column import objects
from bayescal.io.layouts.names import could_be, usual
from bayescal.io.request import Request
from bayescal.io.table import Table, key, parsed


def exploded(table: Table, request: Request) -> Table:
    """Give a row to each object in a column of lists, if they name their raters or questions."""
    own = str(request.rater).partition(".")[2] or request.rater
    rated = table.find(request.rater) in table.names or (own is None and usual("rater", table.names))
    asking = str(request.question).rpartition(".")[0]
    for name in [asking] * (asking in table.names) if rated else table.names[:200]:
        first = table.first(name)
        fields = first[0] if isinstance(first, list) and isinstance(first[0], dict) else {}
        raters = [field for field in fields if field == own or could_be("rater", field)]
        if not (raters or rated) or len(fields) < 2 or table.names.count(name) > 1:
            continue
        lists = [cell if isinstance(cell, list) else [] for cell in map(parsed, table.frame[name])]
        inner = [entry if isinstance(entry, dict) else {} for cell in lists for entry in cell]
        names = dict.fromkeys(field for entry in inner for field in entry)
        # A record's own id stands, but its own answer gives way to the raters'.
        names = [n for n in names if not (table.has(n) and could_be("item", n))]
        columns = {field: objects(entry.get(field) for entry in inner) for field in names}
        rows = np.repeat(np.arange(len(lists)), list(map(len, lists)))
        request.log.notes.append(f"Read a row from each entry of {name!r}.")
        return table.take(rows).with_columns(columns | {name: objects(inner)})
    return table


def spread(table: Table, request: Request) -> tuple[Table, Request]:
    """Make columns of an object of answers. They are questions or, with no rater, raters."""
    likely = [name for name in table.names if could_be(request.kind, key(name).removesuffix("s"))]
    name = table.find(request.value) if request.value is not None else next(iter(likely), None)
    if name not in table.names or request.asked or request.multilabel:
        return table, request
    if (request.value is None and len(likely) > 1) or not isinstance(table.first(name), dict):
        return table, request
    cells = [parsed(cell) for cell in table.frame[name]]
    plain = [cell for cell in cells if not isinstance(cell, dict) and cell == cell and cell]
    cells = [cell if isinstance(cell, dict) else {} for cell in cells]
    fields = list(dict.fromkeys(field for cell in cells for field in cell))
    # Such as {"value": "C", "explanation": ...}, of which the user must name one field.
    valued = any(could_be(request.kind, n) and not key(n).startswith("overall") for n in fields)
    if plain or valued or table.columns_of(*fields):
        return table, request
    table = table.without([name])
    table = table.with_columns({n: objects(cell.get(n) for cell in cells) for n in fields})
    if request.rater is None and not usual("rater", table.names):
        return table, replace(request, value=None, rater=tuple(fields), layout="items-in-rows")
    if len(fields) == 1:
        return table, replace(request, value=fields[0])
    overall = [n for n in fields if request.kind == "score" and key(n).startswith("overall")]
    asked = [field for field in fields if field not in overall[:1]]
    return table, replace(request, value=next(iter(overall), None), asked=asked)
