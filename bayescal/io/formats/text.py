"""Text files: decoding, delimited tables and JSON."""

import csv
import io
import json
import re
from itertools import islice
from typing import Any

import chardet
import pandas as pd
import pyarrow as pa
from clevercsv import Detector
from pyarrow import csv as arrow_csv

from bayescal.core.errors import DataError
from bayescal.core.wording import option, quoted
from bayescal.io.formats import limits
from bayescal.io.formats.header import ROWS_SEARCHED, find_header, table_below
from bayescal.io.request import Request
from bayescal.io.table import Table

# A table holds too few words to tell other legacy encodings from Windows-1252, or to tell the
# byte order of UTF-16 that has no mark.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"]
_DIALECT_SAMPLE = 8_000
_LARGE = 100_000
_SPACE = re.compile(r"\s*")


def decode(raw: bytes, request: Request) -> str:
    """Turn bytes into text."""
    encoding = (
        request.encoding
        or (chardet.detect(raw, include_encodings=_ENCODINGS, max_bytes=len(raw) + 1)["encoding"])
    )
    expected = request.encoding or "UTF-8, Windows-1252 or UTF-16 with a byte-order mark"
    try:
        text = raw.decode(encoding or "").removeprefix("\ufeff").replace("\0", "")
    except (UnicodeError, LookupError):
        raise DataError(
            f"it is not text in {expected}. Save it as UTF-8, or name its encoding, such as "
            f"'utf-16-le' or 'cp1251', with {option('encoding')}"
        ) from None
    if encoding == "Windows-1252" and not request.encoding and not text.isascii():
        word = re.search(r"[^\W\d]{0,20}[^\x00-\x7f]+[^\W\d]{0,20}", text)
        garbled = re.search(
            r"[^\x00-\x7f]{3}|Ã[\xa0-\xbf]", text
        )  # as no Western language is written
        (request.log.doubts if garbled else request.log.notes).append(
            f"The file is not Unicode and was read as Windows-1252. If {quoted(word and word[0])} "
            f"is garbled, name the right {option('encoding')}."
        )
    return text


def read_delimited(text: str, request: Request) -> Table:
    """Read a table whose cells are separated by commas, semicolons, tabs, bars or spaces."""
    sample = text[:_DIALECT_SAMPLE]
    dialect = Detector().detect(sample, delimiters=[d for d in ",;\t|" if d in sample] or [" "])
    delimiter = (dialect and dialect.delimiter) or ","
    raw = text.encode()
    lines = io.TextIOWrapper(io.BytesIO(raw), encoding="utf-8", newline="")
    csv.field_size_limit(max(csv.field_size_limit(), limits.FILE_BYTES))  # a cell may hold a book
    top = list(islice(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), ROWS_SEARCHED))
    if (at := find_header(top, request)) is None:
        raise DataError("it is empty")

    width = max(map(len, top))
    line_ends = max(text.count("\n"), text.count("\r"))
    limits.check_cells(width * line_ends)
    cells = _regular_cells(raw, delimiter, width)
    if cells is None:
        cells = _ragged_cells(raw, delimiter, width)
    if len(cells) < line_ends + (text[-1] not in "\r\n"):
        _refuse_stray_quotes(text, delimiter)
    header, body = top[at], cells.iloc[at + 1 :]
    for _, beyond in body.iloc[:, len(header) :].items():
        if (overflowing := (beyond != "").to_numpy(dtype=bool)).any():
            raise DataError(
                f"row {at + 2 + overflowing.argmax()} has more cells than the header in row "
                f"{at + 1}. Put quotes around any value that holds a {delimiter!r}"
            )
    return table_below(header, body.iloc[:, : len(header)], at, request, above=top[:at])


def _refuse_stray_quotes(text: str, delimiter: str) -> None:
    """Refuse a cell of several lines that ends badly, since its quote has swallowed rows."""
    lines = io.StringIO(re.sub(r'" +', '"', text), newline="")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        start = reader.line_num + 1
        try:
            next(reader)
        except StopIteration:
            return
        except csv.Error:
            if reader.line_num > start:
                raise DataError(
                    f"the quote that opens in line {start} runs on to line {reader.line_num}, "
                    "where it is not properly closed"
                ) from None


def _regular_cells(raw: bytes, delimiter: str, width: int) -> pd.DataFrame | None:
    """Parse a large table several times as fast, if its rows are even and its quotes plain."""
    if len(raw) < _LARGE or raw.count(b'"') % 2 or b' "' in raw:
        return None
    names = list(map(str, range(width)))
    try:
        cells = arrow_csv.read_csv(
            pa.BufferReader(raw),
            arrow_csv.ReadOptions(column_names=names, use_threads=False),
            arrow_csv.ParseOptions(
                delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid:
        return None
    return cells.to_pandas(types_mapper=lambda _: pd.StringDtype("pyarrow"))


def _ragged_cells(raw: bytes, delimiter: str, width: int) -> pd.DataFrame:
    return pd.read_csv(
        io.BytesIO(raw),
        sep=delimiter,
        header=None,
        names=range(width + 1),  # a later row may end in one more separator
        dtype=object,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
    )


def read_json(text: str) -> list[Any]:
    """Read one JSON value, or one on each line."""
    decoder = json.JSONDecoder()
    values, at = [], 0
    too_deep = DataError(f"it is nested deeper than the limit of {limits.NESTING} levels")
    try:
        while (at := _SPACE.match(text, at).end()) < len(text):  # type: ignore[union-attr]
            value, at = decoder.raw_decode(text, at)
            values.append(value)
    except json.JSONDecodeError as error:
        raise DataError(f"it is not valid JSON: {error}") from None
    except RecursionError:
        raise too_deep from None
    level = values
    for _ in range(limits.NESTING + 1):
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
