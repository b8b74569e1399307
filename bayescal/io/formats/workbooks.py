"""Spreadsheets: xlsx, xls and ods, and the XML of Excel 2003."""

import io
import posixpath
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import IO, Any
from xml.etree.ElementTree import Element
from xml.parsers import expat
from zipfile import ZipFile

import pandas as pd
from defusedxml import DefusedXmlException, ElementTree
from openpyxl.utils import column_index_from_string
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from bayescal.core.errors import DataError
from bayescal.core.wording import counted, option, quoted
from bayescal.io.formats import limits
from bayescal.io.formats.header import find_header, table_below
from bayescal.io.request import Request
from bayescal.io.table import Table, key

_SS = "{urn:schemas-microsoft-com:office:spreadsheet}"
_MOST_ROWS, _MOST_COLUMNS = 2**20, 2**14  # Excel's own
_NO_ENTITIES = "it declares a document type or XML entities, which are not read"


def read_workbook(raw: bytes, request: Request) -> list[Table]:
    """Read the sheet that was named, or else each visible one that has any cells."""
    tables = []
    archive = ZipFile(io.BytesIO(raw)) if raw.startswith(b"PK") else None
    if archive and "content.xml" in archive.namelist():
        _check_ods(archive.open("content.xml"))
        archive = None
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        sheets = [s for s in book.sheets_metadata if key(s.name) == key(request.sheet)]
        if request.sheet is None or not sheets:
            sheets = [s for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        for name in (sheet.name for sheet in sheets):
            failed = _survey_xlsx(archive, name, request) if archive else {}
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            rows = sheet.to_python(skip_empty_area=False)
            for (row, column), text in failed.items():
                rows += [[] for _ in range(row - len(rows))]
                rows[row - 1] += [""] * (column - len(rows[row - 1]))
                rows[row - 1][column - 1] = text
            tables += _as_table(name, rows, request)
    except CalamineError as error:
        raise DataError(
            f"the workbook does not open ({error}). Save the ratings alone as CSV, or as xlsx "
            "with no password"
        ) from error
    return tables


@dataclass
class _Span:
    """How far a sheet's cells reach. Its reader would take memory for every place up to there."""

    name: str
    rows: int = 0
    columns: int = 0
    filled: int = 0

    def add(self, row: int, column: int, count: int = 1) -> None:
        self.rows, self.columns = max(self.rows, row), max(self.columns, column)
        self.filled += count

    def check(self) -> None:
        most = min(max(limits.SPARSE_CELLS, 100 * self.filled), limits.SHEET_CELLS)
        if self.rows * self.columns > most:
            raise DataError(
                f"the sheet {quoted(self.name)} reaches to row {self.rows:,} and column "
                f"{self.columns:,}, past the limit of {most:,} cells for one with "
                f"{counted(self.filled, 'filled cell')}. Delete any stray cells, save the ratings "
                f"as CSV, or name another {option('sheet')}"
            )


@dataclass
class _Cells:
    """Follows an xlsx sheet's cells as its XML goes by.

    Errors, and formulas with no result, would pass for blanks and zeros, so their text is kept.
    """

    span: _Span
    calculated: bool
    failed: dict[tuple[int, int], str] = field(default_factory=dict)
    formulas: dict[str, str] = field(default_factory=dict)
    row: int = 0
    column: int = 0
    cell: Mapping[str, str] = field(default_factory=dict)
    parts: dict[str, str] = field(default_factory=dict)
    inside: str = ""

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        if tag == "c":
            self.cell, self.parts = attributes, {}
            letters = (place := attributes.get("r", "")).rstrip("0123456789")
            self.row = int(place[len(letters) :] or self.row)
            self.column = column_index_from_string(letters) if letters else self.column + 1
        elif tag == "row":
            self.row, self.column = int(attributes.get("r", self.row + 1)), 0
        elif tag in ("f", "v", "is"):
            self.inside, self.parts[tag] = tag, ""

    def text(self, text: str) -> None:
        if self.inside:
            self.parts[self.inside] += text

    def end(self, tag: str) -> None:
        self.inside = ""
        if tag != "c" or not self.parts:
            return
        self.span.add(self.row, self.column)
        kind, value = self.cell.get("t"), self.parts.get("v")
        has_result = self.calculated and (value or (value is not None and kind == "str"))
        if "f" in self.parts and not has_result:
            text = self.failed[self.row, self.column] = f"={self.parts['f']}"
            self.formulas[self.cell.get("r", f"in row {self.row}")] = text
        elif kind == "e":
            self.failed[self.row, self.column] = value or "#N/A"


def _survey_xlsx(archive: ZipFile, name: str, request: Request) -> dict[tuple[int, int], str]:
    """Refuse a sheet that is too large, and return the text of its failed cells by place."""
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    sheet = next(s for s in book.iterfind("{*}sheets/{*}sheet") if s.get("name") == name)
    link = next(value for attribute, value in sheet.items() if attribute.endswith("}id"))
    target = next(each.get("Target", "") for each in links if each.get("Id") == link)
    # Scripts store a blank or 0 as each formula's result, and leave this request to calculate them.
    asks = any(c.get("fullCalcOnLoad") in ("1", "true") for c in book.iterfind("{*}calcPr"))
    cells = _Cells(_Span(name), calculated=not asks)
    path = posixpath.normpath(posixpath.join("/xl", target)).lstrip("/").lower()
    member = next(member for member in archive.namelist() if member.lower() == path)
    _follow(archive.open(member), cells.start, cells.end, cells.text)
    cells.span.check()
    if cells.formulas:
        request.log.formulas |= set(cells.formulas.values())
        request.log.doubts.append(
            f"A sheet has {counted(len(cells.formulas), 'formula')} with no result, from cell "
            f"{next(iter(cells.formulas))}, read as text. To get results, recalculate the "
            "workbook in a spreadsheet program and save it."
        )
    return cells.failed


def _check_ods(content: IO[bytes]) -> None:
    """Refuse a workbook with a sheet that is too large, since all its sheets are read at once."""
    spans: list[_Span] = []
    row = column = height = 0

    def start(tag: str, attributes: Mapping[str, str]) -> None:
        nonlocal row, column, height
        given = {name.rpartition(":")[2]: value for name, value in attributes.items()}
        if tag == "table":
            spans.append(_Span(given.get("name", "")))
            row = 0
        elif tag == "table-row":
            height = int(given.get("number-rows-repeated", 1))
            row, column = row + height, 0
        elif tag.endswith("table-cell"):
            column += (width := int(given.get("number-columns-repeated", 1)))
            if given.keys() & {"value-type", "formula"}:
                spans[-1].add(row, column, 1 if height > 1000 else height * width)

    _follow(content, start)
    for span in spans:
        span.check()


def _follow(
    xml: IO[bytes],
    start: Callable[[str, Mapping[str, str]], None],
    end: Callable[[str], None] = lambda tag: None,
    text: Callable[[str], None] | None = None,
) -> None:
    """Stream XML past handlers, which get each tag without its prefix."""

    def refuse(*_: Any) -> None:
        raise DataError(_NO_ENTITIES)

    parser = expat.ParserCreate()
    parser.StartElementHandler = lambda tag, attributes: start(tag.rpartition(":")[2], attributes)
    parser.EndElementHandler = lambda tag: end(tag.rpartition(":")[2])
    parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = text, refuse
    parser.ParseFile(xml)


def read_xml(text: str, request: Request) -> list[Table]:
    """Read each sheet of a SpreadsheetML 2003 workbook, with entities off."""
    try:
        root = ElementTree.fromstring(text.lstrip(), forbid_dtd=True)
    except DefusedXmlException:
        raise DataError(_NO_ENTITIES) from None
    if root.tag != f"{_SS}Workbook":
        raise DataError("it is XML or HTML but no workbook. Save the table as xlsx or CSV")
    level = [root]
    for _ in range(limits.NESTING):
        level = [child for parent in level for child in parent]
    if level:
        raise DataError(f"it is nested deeper than the limit of {limits.NESTING} levels")
    return [
        table
        for sheet in root.iter(f"{_SS}Worksheet")
        for table in _as_table(sheet.get(f"{_SS}Name", ""), list(_xml_rows(sheet)), request)
    ]


def _xml_rows(sheet: Element) -> Iterator[list[str | None]]:
    for count, row in enumerate(_placed(sheet.iter(f"{_SS}Row"), _MOST_ROWS)):
        cells = [] if row is None else list(_placed(row.iterfind(f"{_SS}Cell"), _MOST_COLUMNS))
        limits.check_cells(count * len(cells))
        data = (None if cell is None else cell.find(f"{_SS}Data") for cell in cells)
        yield [None if value is None else "".join(value.itertext()) for value in data]


def _placed(elements: Iterable[Element], most: int) -> Iterator[Element | None]:
    """Yield rows or cells in their places, with None for those that the file skips."""
    place, due = 1, 1
    for element in elements:
        index = int(element.get(f"{_SS}Index", due))
        if not place <= index <= most:
            raise DataError(f"a row or cell has the impossible position {index}")
        yield from [None] * (index - place)
        yield element
        place = index + 1
        due = place + int(element.get(f"{_SS}MergeAcross", 0))


def _as_table(name: str, rows: list[list[Any]], request: Request) -> list[Table]:
    width = max(map(len, rows), default=0)
    _Span(name, len(rows), width, sum(map(len, rows))).check()
    cells = pd.DataFrame([[*row, *[None] * (width - len(row))] for row in rows], dtype=object)
    at = find_header(cells, request)
    return [] if at is None else [replace(table_below(cells, at, request), sheet=name)]
