"""From a table of cells to rows of ratings: deciding which layout it has."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from bayescal.core.errors import DataError
from bayescal.core.wording import option
from bayescal.data.coding.column import Column, objects
from bayescal.data.coding.log import AbsentError
from bayescal.data.coding.probabilities import classes_named, numbers_in
from bayescal.data.coding.rows import Rows
from bayescal.io.layouts.long import is_long, read_long, selected
from bayescal.io.layouts.names import could_be, named_column, refuse_unread_rater, surely_is, usual
from bayescal.io.layouts.wide import read_slots, read_wide
from bayescal.io.request import Request
from bayescal.io.table import FILE, Table, key, n_combinations, parsed


def read_table(table: Table, request: Request) -> Rows:
    """Read a table in the layout that was named, or that it plainly has."""
    if not table.names:
        raise DataError(f"There are no {request.kind}s to read: the table is empty.")
    if not len(table.frame):
        raise DataError(f"There are no {request.kind}s to read: no rows follow the header.")
    table = selected(table, request)
    if request.layout not in (None, "long") and table.has("item", "rater", request.kind):
        message = f"This table has a row for each rating. Leave out {option('layout')}."
        raise AbsentError(message, "layout")
    if request.probabilities:
        table, request = _with_likeliest(table, replace(request, layout=request.layout or "long"))
    if table.has(FILE) and request.layout in (None, "long"):
        request = _with_file_as_id(table, request)
    if request.layout is None and is_long(table, request):
        named = request.named("rater") or request.named(request.kind)
        return (None if named else read_slots(table, request)) or read_long(table, request)
    if request.layout == "long":
        return read_long(table, request)
    return read_slots(table, request) or read_wide(table, request) or read_long(table, request)


def _with_likeliest(table: Table, request: Request) -> tuple[Table, Request]:
    """Let the likeliest class be the label, where raters gave only probabilities."""
    if request.layout != "long":
        raise DataError("Probabilities need a row for each rating. Leave out the layout.")
    names = [named_column(table, "probabilities", n) for n in request.probabilities.values()]
    free = [name for name in table.names if name not in table.columns_of(*request.reserved)]
    if request.value is not None or usual("label", free) or len(names) < 2:
        return table, request
    numbers = np.array([numbers_in(table.column(n), request.missing, None) for n in names])
    classes = objects([*classes_named(list(request.probabilities), request.order), None])
    best = np.where(np.isnan(numbers).all(axis=0), -1, np.fmax(numbers, -np.inf).argmax(axis=0))
    request.log.notes.append("Each label is the class that its rater thought likeliest.")
    return table.with_columns({"label": classes[best]}), replace(request, value="label")


def _with_file_as_id(table: Table, request: Request) -> Request:
    """Let each file be the rater, or the item, that no column names."""
    taken = table.columns_of(request.item, request.rater, *request.reserved, *request.ignore)
    free = [name for name in table.names if name not in taken]

    def has(role: str) -> bool:
        return request.named(role) is not None or any(could_be(role, name) for name in free)

    valued = request.value is not None or any(surely_is(request.kind, name) for name in free)
    if has("rater"):
        return replace(request, item=FILE) if valued and not has("item") else request
    refuse_unread_rater(table, free)
    if not valued and not has("item") and len(table.column(FILE).values) == len(table.frame):
        request.log.doubts.append(
            "Each file was read as one rater, and its fields as the items. If each file is an "
            f"item, set {option('item')} to 'file' and {option('layout')} to 'items-in-rows'."
        )
        return replace(request, rater=FILE, layout="items-in-columns")
    # Wide tables differ in their items or in their raters, where each rater's own file need not.
    item = table.column(request.item or (usual("item", free) or table.names)[0])
    same_items = n_combinations(item, table.column(FILE)) > len(item.values) + 1
    same_columns = not table.frame.isna().groupby(table.frame[FILE].to_numpy()).all().any(axis=None)
    if (
        valued
        or (same_items and same_columns)
        or (has(request.kind) and (same_items or len(free) < 3))
    ):
        value = request.value if has(request.kind) else _only_answer(table, free, item)
        return replace(request, rater=FILE, layout="long", value=value)
    return request


def _only_answer(table: Table, names: list[Hashable], item: Column) -> Hashable | None:
    """Return the one column in which the files differ about an item, if there is just one."""
    names = [name for name in names if names.count(name) == 1]
    differing = [n for n in names if n_combinations(item, table.column(n)) > len(item.values)]
    repeating = len(differing) == 1 and 2 * len(table.column(differing[0]).values) <= len(
        item.codes
    )
    return differing[0] if repeating else None


def exploded(table: Table, request: Request) -> Table:
    """Give a row to each object in a column of lists, if they name their raters or questions."""
    own = str(request.rater).partition(".")[2] or request.rater
    rated = table.find(request.rater) in table.names or (
        own is None and usual("rater", table.names)
    )
    asking = str(request.question).rpartition(".")[0]
    for name in [asking] * (asking in table.names) if rated else table.names[:200]:
        first = table.first(name)
        fields = first[0] if isinstance(first, list) and isinstance(first[0], dict) else {}
        raters = [field for field in fields if field == own or could_be("rater", field)]
        if not (raters or rated) or len(fields) < 2 or table.names.count(name) > 1:
            continue
        lists = [cell if isinstance(cell, list) else [] for cell in map(parsed, table.frame[name])]
        inner = [entry if isinstance(entry, dict) else {} for cell in lists for entry in cell]
        names = list(dict.fromkeys(field for entry in inner for field in entry))
        # A record's own id stands, but its own answer gives way to the raters'.
        names = [n for n in names if not (rated or (table.has(n) and could_be("item", n)))]
        columns = {field: objects(entry.get(field) for entry in inner) for field in names}
        rows = np.repeat(np.arange(len(lists)), list(map(len, lists)))
        request.log.notes.append(f"Read a row from each entry of {name!r}.")
        return table.take(rows).with_columns(columns | {str(name): objects(inner)})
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
