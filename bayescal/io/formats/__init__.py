"""Opening files and frames, by their content, as tables or JSON records."""

import gzip
import io
import json
import os
import re
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path, PurePath
from typing import Any
from zipfile import ZIP_STORED, ZipFile

import numpy as np
import pandas as pd
import pyarrow as pa

from bayescal.core.errors import DataError
from bayescal.core.wording import counted, listed, option, quoted
from bayescal.data.coding.column import tidy
from bayescal.data.coding.log import RECIPES, AbsentError
from bayescal.io.formats import files
from bayescal.io.formats.header import roles_named
from bayescal.io.formats.records import Record, log_format, read_json, record_lists, unwrapped
from bayescal.io.formats.text import decode, read_delimited
from bayescal.io.formats.workbooks import read_workbook, read_xml
from bayescal.io.request import Request
from bayescal.io.table import FILE, Table, key, stacked

_JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*[\[\]{])')
_XML_START = re.compile(r"\s*<(\?xml|!doctype|html|table|(ss:)?workbook)", re.IGNORECASE)
_EVAL_START, _ZSTANDARD = "_journal/start.json", 93
_UNREAD = {
    b"%PDF-": "a PDF",
    b"\x89PNG": "a picture",
    b"\xff\xd8\xff": "a picture",
    b"\x89HDF": "an HDF5 or netCDF file, such as a saved fit",
    b"ARROW1": "an Arrow file",
    b"SQLite format": "a database",
}


@dataclass(frozen=True)
class Source:
    """What was opened: `sheets` of cells, or else JSON `records`, of which `stated` were due."""

    sheets: list[Table] = field(default_factory=list)
    records: list[Record] = field(default_factory=list)
    stated: int = 0

    def tables(self) -> list[Table]:
        """Return the sheets, or the records as one table."""
        return self.sheets or self._of_records

    @cached_property
    def _of_records(self) -> list[Table]:
        files.check_cells(len(self.records) * len(set().union(*self.records)))
        frame = pd.DataFrame(self.records, dtype=object)
        frame.index += 1
        if FILE in frame:
            numbers = frame.groupby(FILE).cumcount() + 1
            frame.index = [f"{n} of {quoted(f)}" for n, f in zip(numbers, frame[FILE], strict=True)]
        first_row = None if FILE in frame else 1
        return [Table(frame, unit="record", first_row=first_row).without_empty_rows()]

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
                f"The file has the sheets or lists {sheets}. Name one with {option('sheet')}."
            )
        request.log.notes.append(f"Of the sheets {sheets}, only {quoted(best[0].sheet)} was read.")
        return best[0]


def open_source(source: Any, request: Request) -> Source:
    """Open a path, a list of paths, a frame, or JSON that is already loaded."""
    opened = _open(source, request)
    if opened.stated > len(opened.records):
        request.log.doubts.append(
            f"The JSON gives a count of {opened.stated:,}, but holds "
            f"{counted(len(opened.records), 'record')}. If it is one page of several, fetch the "
            "rest and give all the pages."
        )
    return _named_sheet(opened, request)


def _open(source: Any, request: Request) -> Source:
    paths = source if isinstance(source, list | tuple) else [source]
    if paths and all(isinstance(path, str | os.PathLike) for path in paths):
        found = [file for path in paths for file in files.at_or_in(Path(path), request.log)]
        return _together([(file, _open_file(file, request)) for file in found], request)
    if isinstance(source, pd.Series) or (isinstance(source, np.ndarray) and source.ndim == 2):
        source = pd.DataFrame(source)
    if hasattr(source, "collect") and not isinstance(source, pd.DataFrame):
        source = source.collect()
    if hasattr(source, "to_pandas") and not isinstance(source, pd.DataFrame):
        source = source.to_pandas(integer_object_nulls=True)
    if isinstance(source, pd.DataFrame):
        return Source([_frame_table(source, from_file=False)])
    if isinstance(source, list | dict):
        return _from_json([source])
    raise DataError(
        "Expected a path, a list of paths, or a pandas or Polars DataFrame, not "
        f"{type(source).__name__}."
    )


def _from_json(values: list[Any]) -> Source:
    """Take records or, from one object that holds lists of them, each list as a sheet."""
    records, stated = unwrapped(values)
    whole = len(values) == 1 and records == values and not log_format(records[0])
    if not whole or records[0].keys() & {"id", "_task_hash"}:
        return Source([], records, stated)
    lists = record_lists(records[0])
    if len(lists) < 2:
        return Source([], next(iter(lists.values()), records))
    return Source([replace(Source([], lists[path]).tables()[0], sheet=path) for path in lists])


def _together(parts: list[tuple[PurePath, Source]], request: Request) -> Source:
    """Put the contents of several files end to end, each row with the name of its file."""
    if len(parts) == 1:
        return parts[0][1]
    if logs := [part for part in parts if any(map(log_format, part[1].records[:1]))]:
        if others := [str(part[0]) for part in parts if not any(part is log for log in logs)]:
            request.log.notes.append(f"Left out the files {listed(others)}, which are no logs.")
        parts = logs
    names = files.short_names([path for path, _ in parts])
    request.log.notes.append(f"Read {counted(len(parts), 'file')}: {listed(names)}.")
    named = {name: source for name, (_, source) in zip(names, parts, strict=True)}
    if any(source.sheets for source in named.values()):
        tables = {n: _named_sheet(source, request).table(request) for n, source in named.items()}
        return Source([replace(stacked(tables), sheet=str(request.sheet or ""))])
    records = [{FILE: name} | record for name in named for record in named[name].records]
    return Source([], records, max(source.stated for source in named.values()))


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
    raise AbsentError(
        f"There is no sheet named {quoted(request.sheet)} with anything in it. "
        + (f"The sheets are {sheets}." if sheets else "The file is no workbook."),
        "sheet",
    )


def _open_file(path: Path, request: Request) -> Source:
    with files.blaming(path):
        return _parse(files.read_bytes(path), path, request)


def _parse(raw: bytes, path: PurePath, request: Request, *, zipped: bool = False) -> Source:
    if raw.startswith(b"\x1f\x8b"):
        files.check_stream(gzip.open(io.BytesIO(raw)))  # noqa: SIM115
        raw = gzip.decompress(raw)
    if raw.startswith(b"PK\x03\x04"):
        source = _parse_zip(raw, request, nested=zipped)
    elif raw.startswith(b"\xd0\xcf\x11\xe0"):
        source = Source(read_workbook(raw, request))
    elif raw.startswith(b"PAR1"):
        source = Source([_read_parquet(raw)])
    else:
        source = _parse_text(raw, path.suffix.lower(), request)
    if not (source.sheets or source.records):
        raise DataError("it is empty")
    return source


def _parse_zip(raw: bytes, request: Request, *, nested: bool) -> Source:
    archive = ZipFile(io.BytesIO(raw))
    files.check_unpacked(sum(member.file_size for member in archive.infolist()))
    if {"xl/workbook.xml", "content.xml"} & set(archive.namelist()):
        return Source(read_workbook(raw, request))
    if "xl/workbook.bin" in archive.namelist():
        raise DataError("it is a binary workbook. Save it as xlsx or CSV")
    if {"header.json", _EVAL_START} & set(archive.namelist()):
        return Source([], [_read_eval(archive)])
    if nested:
        raise DataError("it is a zip inside a zip. Unpack it")
    parts = []
    members = {
        PurePath(entry.filename): entry for entry in archive.infolist() if not entry.is_dir()
    }
    for member in files.tables_among(members, request.log):
        with files.blaming(member):
            files.check_stream(archive.open(members[member]))
            raw = archive.read(members[member])
            parts.append((member, _parse(raw, member, request, zipped=True)))
    return _together(parts, request)


def _read_eval(archive: ZipFile) -> Record:
    """Read Inspect's zip of a log, without its transcripts."""
    names = dict.fromkeys(archive.namelist())
    header = _eval_member(archive, "header.json" if "header.json" in names else _EVAL_START)
    members = (name for name in names if name.startswith("samples/") and name.endswith(".json"))
    samples = (_eval_member(archive, name) for name in members)
    kept = [{n: sample.get(n) for n in ("id", "epoch", "scores", "metadata")} for sample in samples]
    return {"status": "started"} | header | {"samples": kept}


def _eval_member(archive: ZipFile, name: str) -> Any:
    member = copy(archive.getinfo(name))
    if member.compress_type != _ZSTANDARD:
        return json.loads(archive.read(member))
    # zipfile knows Zstandard from Python 3.14 only, so Arrow unpacks the bytes as they are stored.
    size, member.file_size, member.compress_type = (
        member.file_size,
        member.compress_size,
        ZIP_STORED,
    )
    del member.CRC
    return json.loads(pa.decompress(archive.read(member), size, "zstd", asbytes=True))


def _parse_text(raw: bytes, ending: str, request: Request) -> Source:
    for start, kind in _UNREAD.items():
        if raw.startswith(start):
            raise DataError(f"it is {kind}. Save the ratings as CSV or xlsx")
    if ending in (".xlsx", ".parquet") and b"\0" in raw[:1000] and raw[0] < 0xFE:
        raise DataError(f"it is damaged, or no {ending} file")
    if len(raw) > files.CELLS:
        files.check_stream(io.BytesIO(raw))
    text = decode(raw, request)
    if _JSON_START.match(text) or ending in (".json", ".jsonl", ".ndjson"):
        return _from_json(read_json(text))
    if ending in (".soc", ".soi", ".toc", ".toi") or "\n# ALTERNATIVE NAME" in text[:10_000]:
        raise DataError(f"it is in PrefLib's format, which has no header. {RECIPES}")
    if _XML_START.match(text):
        return Source(read_xml(text, request))
    return Source([read_delimited(text, request)])


def _read_parquet(raw: bytes) -> Table:
    from pyarrow import parquet

    file = parquet.ParquetFile(io.BytesIO(raw))
    about = file.metadata
    files.check_cells(about.num_rows * about.num_columns)
    files.check_unpacked(
        sum(about.row_group(n).total_byte_size for n in range(about.num_row_groups))
    )
    cells = file.read()
    cells.validate(full=True)
    table = _frame_table(cells.to_pandas(integer_object_nulls=True), from_file=True)
    return replace(table, frame=table.frame.rename(columns=lambda name: tidy(str(name))))
