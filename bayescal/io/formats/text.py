"""Text files: decoding, and tables with a separator between their cells."""

import io
import re
from itertools import islice

import chardet
import pandas as pd
from clevercsv import Detector

from bayescal.core.errors import DataError
from bayescal.core.wording import option, quoted
from bayescal.io.formats import files
from bayescal.io.formats.header import ROWS_SEARCHED, find_header, table_below
from bayescal.io.request import Request
from bayescal.io.table import Table

# A table holds too few words to tell other legacy encodings from Windows-1252, or to tell the
# byte order of UTF-16 that has no mark.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"]
_SEPARATORS = ",;\t|"
_LINE_END = re.compile(r"\r\n?|\n")
_LINE = re.compile(r"([^\r\n]*)(\r\n?|\n|\Z)")
_SAMPLE_CHARACTERS, _SAMPLE_QUOTES = 8_000, 20_000


def decode(raw: bytes, request: Request) -> str:
    """Turn bytes into text."""
    sample = raw[:_SAMPLE_CHARACTERS] if raw.isascii() else raw
    encoding = (
        request.encoding
        or chardet.detect(sample, include_encodings=_ENCODINGS, max_bytes=len(raw) + 1)["encoding"]
    )
    try:
        text = raw.decode(encoding or "").removeprefix("\ufeff")
    except (UnicodeError, LookupError):
        expected = request.encoding or "UTF-8, Windows-1252 or UTF-16 with a byte-order mark"
        raise DataError(
            f"it is not text in {expected}. Save it as UTF-8, or name its encoding, such as "
            f"'utf-16-le' or 'cp1251', with {option('encoding')}"
        ) from None
    if encoding == "Windows-1252" and not request.encoding and not text.isascii():
        word = next(word for word in re.split("[ \r\n,;\t|]", text) if not word.isascii())
        request.log.notes.append(
            f"The file is not Unicode and was read as Windows-1252. If {quoted(word)} is "
            f"garbled, name the right {option('encoding')}."
        )
    return text


def read_delimited(text: str, request: Request) -> Table:
    """Read a table whose cells are separated by commas, semicolons, tabs, bars or spaces."""
    separator = request.separator or _sniff(text)
    widths = [row.count(separator) + 1 for row in _top_rows(text, separator)]
    width = max(widths)
    line_ends = max(text.count("\n"), text.count("\r"))
    files.check_cells(width * line_ends)
    # A first row of letters keeps every column as text. It has one cell to spare, since a later
    # row may end in one more separator.
    letters = separator.join("x" * (width + 1))
    try:
        cells = pd.read_csv(
            io.BytesIO(f"{letters}\n{text}".encode()),
            sep=separator,
            header=None,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
        ).iloc[1:]
    except pd.errors.ParserError as error:
        _refuse_stray_quotes(text, separator)
        rows = _LINE_END.split(_quoted_cell(separator).sub('""', text))
        _refuse_long_rows(pd.Series([row.count(separator) > width for row in rows]), separator)
        raise DataError(f"the parser gave up ({str(error).strip()})") from error
    if len(cells) < line_ends + (not text.endswith(("\r", "\n"))):
        _refuse_stray_quotes(text, separator)
    if (at := find_header(cells, request)) is None:
        raise DataError("it is empty")
    beyond = (cells.iloc[:, widths[at] :] != "").any(axis=1)
    _refuse_long_rows(beyond & (cells.index > at + 1), separator)
    return table_below(cells.iloc[:, : widths[at]], at, request)


def _sniff(text: str) -> str:
    sample = "\n".join(_top_rows(text, f"{_SEPARATORS} "))[:_SAMPLE_CHARACTERS]
    sample = sample.replace("\0", "")  # which the sniffer refuses
    candidates = [mark for mark in _SEPARATORS if mark in sample] or [" "]
    dialect = Detector().detect(sample, delimiters=candidates)
    return (dialect and dialect.delimiter) or candidates[0]


def _quoted_cell(separators: str) -> re.Pattern[str]:
    """Match a cell in quotes, whose closing quote may be missing."""
    return re.compile(rf'(?<![^\r\n{re.escape(separators)}]) *+"(?:[^"]++|"")*+(?P<closed>")?')


def _top_rows(text: str, separators: str) -> list[str]:
    """Give the first rows without what they have in quotes, where any mark may occur."""
    bare = _quoted_cell(separators).sub('"x"', text, count=_SAMPLE_QUOTES) if '"' in text else text
    return [line[1] for line in islice(_LINE.finditer(bare), ROWS_SEARCHED)]


def _refuse_long_rows(too_long: pd.Series, separator: str) -> None:
    if too_long.any():
        raise DataError(
            f"row {too_long.argmax() + 1} has more cells than the header. Put quotes around any "
            f"value that holds a {separator!r}, or name another {option('separator')}"
        )


def _refuse_stray_quotes(text: str, separator: str) -> None:
    """Refuse a quote that is never closed, or closed so badly that it has swallowed rows."""
    proper_end = re.compile(rf" *([\r\n{re.escape(separator)}]|\Z)")
    for cell in _quoted_cell(separator).finditer(text):
        if cell["closed"] and (proper_end.match(text, cell.end()) or not _LINE_END.search(cell[0])):
            continue
        first, last = (len(_LINE_END.findall(text, 0, at)) + 1 for at in cell.span())
        if not cell["closed"]:
            raise DataError(f"the quote that opens in row {first} is never closed")
        raise DataError(
            f"the quote that opens in line {first} runs on to line {last}, where it is not "
            "properly closed"
        )
