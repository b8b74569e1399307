"""JSON, as a list of records."""

import json
import re
from typing import Any

from bayescal.core.errors import DataError
from bayescal.core.wording import listed
from bayescal.io.formats import files

type Record = dict[str, Any]

_SPACE = re.compile(r"\s*")
_PAGING = {"count", "total", "next", "previous", "fromCache"}


def read_json(text: str) -> list[Any]:
    """Read one JSON value, or one on each line."""
    decoder = json.JSONDecoder()
    values, at = [], 0
    too_deep = DataError(f"it is nested deeper than the limit of {files.NESTING} levels")
    try:
        while (at := _SPACE.match(text, at).end()) < len(text):  # type: ignore[union-attr]
            value, at = decoder.raw_decode(text, at)
            values.append(value)
    except json.JSONDecodeError as error:
        raise DataError(f"it is not valid JSON: {error}") from None
    except RecursionError:
        raise too_deep from None
    level = values
    for _ in range(files.NESTING + 1):
        level = [
            child
            for parent in level
            if isinstance(parent, dict | list)
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
    if level:
        raise too_deep
    return values


def unwrapped(values: list[Any]) -> tuple[list[Record], int]:
    """Take the records out of their lists or pages. Also give the count that a page states."""
    alone = len(values) == 1 and isinstance(values[0], dict)
    while values and all(isinstance(value, list) for value in values):
        values = [record for page in values for record in page]
    for at, record in enumerate(values):
        if not isinstance(record, dict):
            raise DataError(f"Each JSON record must be an object, but record {at + 1} is not.")
    if any(map(log_format, values[:1])):
        return values, 0
    if all(_on_page(value, alone=alone) is not None for value in values):
        stated = [page["count"] for page in values if isinstance(page.get("count"), int)]
        records = [record for page in values for record in _on_page(page, alone=alone) or ()]
        return records, max(stated, default=0)
    if alone and record_lists(values[0]):
        return values, 0
    if alone and len(values[0]) > 1 and set(map(type, values[0].values())) in ({dict}, {list}):
        return _from_columns(values[0]), 0
    return values, 0


def log_format(record: Record) -> str | None:
    """Name the evaluator whose whole log this is, if any."""
    if isinstance(record.get("eval"), dict) and record.keys() & {"samples", "plan", "status"}:
        return "inspect"
    results = record.get("results")
    results = results.get("results") if isinstance(results, dict) else results
    first = results[0] if isinstance(results, list) and results else None
    return "promptfoo" if isinstance(first, dict) and "testIdx" in first else None


def record_lists(value: Any, path: str = "") -> dict[str, list[Record]]:
    """Find the lists of objects that lie under an object's keys, by their dotted paths."""
    if isinstance(value, list) and value and all(isinstance(entry, dict) for entry in value):
        return {path: value}
    parts = value.items() if isinstance(value, dict) and path.count(".") < 3 else ()
    found = (record_lists(part, f"{path}.{name}".lstrip(".")) for name, part in parts)
    return {name: records for each in found for name, records in each.items()}


def _on_page(page: Record, *, alone: bool) -> list[Record] | None:
    """Return the one list of objects that `page` wraps, or None if it is a record itself."""
    lists = [
        entries
        for entries in page.values()
        if isinstance(entries, list) and all(isinstance(entry, dict) for entry in entries)
    ]
    lists = list(filter(None, lists)) or lists
    bare = len(page.keys() - _PAGING) == 1
    wraps = bare or (alone and any(lists) and not page.keys() & {"id", "_task_hash"})
    return lists[0] if wraps and len(lists) == 1 else None


def _from_columns(columns: dict[str, Any]) -> list[dict[str, Any]]:
    """Turn an object of columns, as pandas writes by default, into records."""
    if all(isinstance(cells, list) for cells in columns.values()):
        if len(set(map(len, columns.values()))) > 1:
            raise DataError(f"The columns {listed(columns)} differ in length.")
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    rows = dict.fromkeys(row for cells in columns.values() for row in cells)
    files.check_cells(len(rows) * len(columns))
    return [
        {"Unnamed: 0": row} | {n: cells.get(row) for n, cells in columns.items()} for row in rows
    ]
