"""Opening a file or a frame, by its content, as tables or JSON records."""

import gzip
import io
import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError
from bayescal.core.wording import listed, option, quoted
from bayescal.data.coding.column import tidy
from bayescal.io.formats import limits
from bayescal.io.formats.header import roles_named
from bayescal.io.formats.text import decode, read_delimited, read_json
from bayescal.io.formats.workbooks import read_xlsx, read_xml
from bayescal.io.request import Request
from bayescal.io.table import Table, key

_JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*[\[\]{])')
_XML_START = re.compile(r"\s*<(\?xml|!doctype|html|table|(ss:)?workbook)", re.IGNORECASE)
_UNREAD = {
    b"\xd0\xcf\x11\xe0": "a binary .xls workbook, or one with a password",
    b"%PDF-": "a PDF",
    b"\x89PNG": "a picture",
    b"\xff\xd8\xff": "a picture",
    b"\x89HDF": "an HDF5 or netCDF file, such as a saved fit",
    b"ARROW1": "an Arrow file",
    b"SQLite format": "a database",
}


@dataclass(frozen=True)
class Source:
    """What a file or frame holds: `sheets` of cells, or else JSON `records`."""

    sheets: list[Table] = field(default_factory=list)
    records: list[dict[str, Any]] = field(default_factory=list)

    def tables(self) -> list[Table]:
        """Return the sheets, or the records as one table."""
        if self.sheets:
            return self.sheets
        limits.check_cells(len(self.records) * len(set().union(*self.records)))
        frame = pd.DataFrame(self.records, dtype=object)
        frame.index += 1
        return [Table(frame, unit="record", first_row=1).without_empty_rows()]

    def table(self, request: Request) -> Table:
        """Return the one table that holds ratings."""
        tables = self.tables()
        if len(tables) == 1:
            return tables[0]
        promise = [min(roles_named(table.names, request), 2) for table in tables]
        best = [table for table, n in zip(tables, promise, strict=True) if n == max(promise)]
        sheets = listed([table.sheet for table in tables], 20)
        if len(best) > 1:
            raise DataError(
                f"The workbook has the sheets {sheets}. Name one with {option('sheet')}."
            )
        request.log.notes.append(f"Of the sheets {sheets}, only {quoted(best[0].sheet)} was read.")
        return best[0]


def open_source(source: Any, request: Request) -> Source:
    """Open a path, a frame, or JSON that is already loaded."""
    if isinstance(source, str | os.PathLike):
        return _named_sheet(_open_file(Path(source), request), request)
    if isinstance(source, pd.Series) or (isinstance(source, np.ndarray) and source.ndim == 2):
        source = pd.DataFrame(source)
    if hasattr(source, "collect") and not isinstance(source, pd.DataFrame):
        source = source.collect()
    if hasattr(source, "to_pandas") and not isinstance(source, pd.DataFrame):
        source = source.to_pandas(integer_object_nulls=True)
    if isinstance(source, pd.DataFrame):
        return Source([_frame_table(source, from_file=False)])
    if isinstance(source, list | dict):
        return Source(records=_records([source]))
    raise DataError(
        f"Expected the path of a file or a pandas or Polars DataFrame, not {type(source).__name__}."
    )


def _frame_table(frame: pd.DataFrame, *, from_file: bool) -> Table:
    if frame.columns.nlevels == 2 and frame.columns.get_level_values(0).nunique() == 1:
        frame = frame.droplevel(0, axis=1)  # as a pivot leaves it
    if frame.columns.nlevels > 1:
        raise DataError("The frame has several levels of column names. Flatten them to one.")
    frame = frame.set_axis(pd.Index(frame.columns.tolist(), dtype=object), axis=1)
    if named := [name for name in frame.index.names if name is not None and name not in frame]:
        frame = frame.reset_index(named)
    return Table(frame, from_file=from_file).without_empty_rows()


def _named_sheet(source: Source, request: Request) -> Source:
    if request.sheet is None:
        return source
    if found := [table for table in source.sheets if key(table.sheet) == key(request.sheet)]:
        return Source(found[:1])
    sheets = listed([table.sheet for table in source.sheets if table.sheet], 20)
    raise DataError(
        f"There is no sheet named {quoted(request.sheet)} with anything in it. "
        + (f"The sheets are {sheets}." if sheets else "The file is no workbook.")
    )


def _open_file(path: Path, request: Request) -> Source:
    try:
        source = _parse(_read_bytes(path.expanduser()), path, request)
        if not (source.sheets or source.records):
            raise DataError("it is empty")
        return source
    except FileNotFoundError:
        cause = "the file does not exist"
    except IsADirectoryError:
        cause = "it is a folder, not a file"
    except PermissionError:
        cause = "permission is denied, or another program has it locked"
    except DataError as error:
        cause = str(error)
    except pd.errors.ParserError as error:
        cause = _parser_cause(str(error))
    except Exception as error:  # each parser fails on a damaged file in many ways of its own
        raise DataError(f"Cannot read {path}: it seems damaged or cut short ({error}).") from error
    raise DataError(f"Cannot read {path}: {cause.rstrip('.')}.")


def _parser_cause(message: str) -> str:
    if found := re.search(r"EOF inside string starting at row (\d+)", message):
        return f"the quote that opens in row {int(found[1]) + 1} is never closed"
    if found := re.search(r"Expected \d+ fields in line (\d+)", message):
        return f"row {found[1]} has more cells than the header"
    return f"it is no well-formed table ({message.strip()})"


def _read_bytes(path: Path) -> bytes:
    too_large = DataError(f"it is larger than the limit of {limits.FILE_BYTES / 2**30:g} GiB")
    if path.stat().st_size > limits.FILE_BYTES:
        raise too_large
    with path.open("rb") as file:
        raw = file.read(limits.FILE_BYTES + 1)  # a pipe states no size
    if len(raw) > limits.FILE_BYTES:
        raise too_large
    if raw.startswith(b"\x1f\x8b"):
        with gzip.open(io.BytesIO(raw)) as file:
            limits.check_unpacked(file.seek(limits.UNPACKED_BYTES + 1))
        return gzip.decompress(raw)
    return raw


def _parse(raw: bytes, path: Path, request: Request) -> Source:
    if raw.startswith(b"PK\x03\x04"):
        return Source(read_xlsx(raw, request))
    if raw.startswith(b"PAR1"):
        return Source([_read_parquet(raw)])
    for start, kind in _UNREAD.items():
        if raw.startswith(start):
            raise DataError(f"it is {kind}. Save the ratings as CSV, or as xlsx with no password")
    ending = path.suffix.lower()
    if raw and ending in (".xlsx", ".parquet") and b"\0" in raw[:1000] and raw[0] < 0xFE:
        raise DataError(f"it is damaged, or no {ending} file")
    text = decode(raw, request)
    if _JSON_START.match(text) or ending in (".json", ".jsonl", ".ndjson"):
        return Source(records=_records(read_json(text)))
    if _XML_START.match(text):
        return Source(read_xml(text, request))
    return Source([read_delimited(text, request)])


def _read_parquet(raw: bytes) -> Table:
    from pyarrow import parquet

    file = parquet.ParquetFile(io.BytesIO(raw))
    about = file.metadata
    limits.check_cells(about.num_rows * about.num_columns)
    limits.check_unpacked(
        sum(about.row_group(n).total_byte_size for n in range(about.num_row_groups))
    )
    cells = file.read()
    cells.validate(full=True)
    table = _frame_table(cells.to_pandas(integer_object_nulls=True), from_file=True)
    return replace(table, frame=table.frame.rename(columns=lambda name: tidy(str(name))))


def _records(values: list[Any]) -> list[dict[str, Any]]:
    """Take a list of objects out of whatever single wrapper it came in."""
    if len(values) == 1 and isinstance(whole := values[0], dict):
        lists = [v for v in whole.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
        if len(lists) == 1 and "id" not in whole:
            values = lists[0]
        elif len(whole) > 1 and {type(column) for column in whole.values()} in ({dict}, {list}):
            values = _from_columns(whole)
    elif values and all(isinstance(value, list) for value in values):
        values = [record for page in values for record in page]
    for at, record in enumerate(values):
        if not isinstance(record, dict):
            raise DataError(f"Each JSON record must be an object, but record {at + 1} is not.")
    return values


def _from_columns(columns: dict[str, Any]) -> list[dict[str, Any]]:
    """Turn an object of columns, as pandas writes by default, into records."""
    if all(isinstance(cells, list) for cells in columns.values()):
        if len(set(map(len, columns.values()))) > 1:
            raise DataError(f"The columns {listed(columns)} differ in length.")
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    rows = dict.fromkeys(row for cells in columns.values() for row in cells)
    limits.check_cells(len(rows) * len(columns))
    return [
        {"Unnamed: 0": row} | {n: cells.get(row) for n, cells in columns.items()} for row in rows
    ]
