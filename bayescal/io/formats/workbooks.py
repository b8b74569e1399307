"""Spreadsheets: xlsx, xls and ods, and the XML of Excel 2003."""

import io
import posixpath
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import IO, Any, NoReturn
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat
from zipfile import ZipFile

import pandas as pd
from defusedxml import DefusedXmlException, ElementTree
from openpyxl.utils import column_index_from_string, get_column_letter
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from bayescal.core.errors import DataError
from bayescal.core.wording import counted, option, quoted
from bayescal.io.formats import files
from bayescal.io.formats.header import find_header, table_below
from bayescal.io.request import Request
from bayescal.io.table import Table, key

_SS = "{urn:schemas-microsoft-com:office:spreadsheet}"
_MOST_ROWS, _MOST_COLUMNS = 2**20, 2**14  # Excel's own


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
        most = min(max(files.SPARSE_CELLS, 100 * self.filled), files.SHEET_CELLS)
        if self.rows * self.columns > most:
            raise DataError(
                f"the sheet {quoted(self.name)} reaches to row {self.rows:,} and column "
                f"{self.columns:,}, past the limit of {most:,} cells for one with "
                f"{counted(self.filled, 'filled cell')}. Delete any stray cells, save the ratings "
                f"as CSV, or name another {option('sheet')}"
            )


def _survey_xlsx(archive: ZipFile, name: str, request: Request) -> dict[tuple[int, int], str]:
    """Refuse a sheet that is too large, and return the text of its failed cells by place.

    Errors, and formulas with no result, would otherwise pass for blanks and zeros.
    """
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    sheet = next(s for s in book.iterfind("{*}sheets/{*}sheet") if s.get("name") == name)
    link = next(value for attribute, value in sheet.items() if attribute.endswith("}id"))
    target = next(each.get("Target", "") for each in links if each.get("Id") == link)
    # Scripts store a blank or 0 as each formula's result, and leave this request to calculate them.
    asks = any(c.get("fullCalcOnLoad") in ("1", "true") for c in book.iterfind("{*}calcPr"))
    path = posixpath.normpath(posixpath.join("/xl", target)).lstrip("/").lower()
    member = next(member for member in archive.namelist() if member.lower() == path)
    span, failed, formulas = _Span(name), {}, []
    for row, column, cell in _xlsx_cells(archive.open(member)):
        span.add(row, column)
        parts = {_bare(part.tag): part.text or "" for part in cell}
        kind, value = cell.get("t"), parts.get("v")
        if "f" in parts and (asks or not (value or (value is not None and kind == "str"))):
            failed[row, column] = f"={parts['f']}"
            formulas.append(f"{get_column_letter(column)}{row}")
            request.log.formulas.add(failed[row, column])
        elif kind == "e":
            failed[row, column] = value or "#N/A"
    span.check()
    if formulas:
        request.log.doubts.append(
            f"A sheet has {counted(len(formulas), 'formula')} with no result, from cell "
            f"{formulas[0]}, read as text. To get results, recalculate the workbook in a "
            "spreadsheet program and save it."
        )
    return failed


def _xlsx_cells(xml: IO[bytes]) -> Iterator[tuple[int, int, Element]]:
    """Yield the cells that hold something, each with its row and column."""
    row = 0
    for line in _elements(xml, "row"):
        row, column = int(line.get("r", row + 1)), 0
        for cell in line:
            letters = (place := cell.get("r", "")).rstrip("0123456789")
            row = int(place[len(letters) :] or row)
            column = column_index_from_string(letters) if letters else column + 1
            if len(cell):
                yield row, column, cell


def _check_ods(content: IO[bytes]) -> None:
    """Refuse a workbook with a sheet that is too large, since all its sheets are read at once."""
    span, row = _Span(""), 0
    for element in _elements(content, "table-row", "table"):
        given = {_bare(name): value for name, value in element.items()}
        if _bare(element.tag) == "table":
            replace(span, name=given.get("name", "")).check()
            span, row = _Span(""), 0
            continue
        row, column = row + (height := int(given.get("number-rows-repeated", 1))), 0
        for cell in element:
            given = {_bare(name): value for name, value in cell.items()}
            column += (width := int(given.get("number-columns-repeated", 1)))
            if given.keys() & {"value-type", "formula"}:
                span.add(row, column, 1 if height > 1000 else height * width)


def _elements(xml: IO[bytes], *tags: str) -> Iterator[Element]:
    """Yield the elements with these tags as each ends, and then forget what they hold."""
    parser, builder, ended = expat.ParserCreate(), TreeBuilder(), list[Element]()
    parser.StartElementHandler, parser.CharacterDataHandler = builder.start, builder.data
    parser.EndElementHandler = lambda tag: ended.append(builder.end(tag))
    parser.StartDoctypeDeclHandler = _refuse_entities
    for block in files.blocks(xml):
        parser.Parse(block)
        for element in (element for element in ended if _bare(element.tag) in tags):
            yield element
            element.clear()
        ended.clear()


@cache
def _bare(name: str) -> str:
    return name.rpartition(":")[2]


def _refuse_entities(*_: Any) -> NoReturn:
    raise DataError("it declares a document type or XML entities, which are not read") from None


def read_xml(text: str, request: Request) -> list[Table]:
    """Read each sheet of a SpreadsheetML 2003 workbook, with entities off."""
    try:
        root = ElementTree.fromstring(text.lstrip(), forbid_dtd=True)
    except DefusedXmlException:
        _refuse_entities()
    if root.tag != f"{_SS}Workbook":
        raise DataError("it is XML or HTML but no workbook. Save the table as xlsx or CSV")
    level = [root]
    for _ in range(files.NESTING):
        level = [child for parent in level for child in parent]
    if level:
        raise DataError(f"it is nested deeper than the limit of {files.NESTING} levels")
    return [
        table
        for sheet in root.iter(f"{_SS}Worksheet")
        for table in _as_table(sheet.get(f"{_SS}Name", ""), list(_xml_rows(sheet)), request)
    ]


def _xml_rows(sheet: Element) -> Iterator[list[str | None]]:
    for count, row in enumerate(_placed(sheet.iter(f"{_SS}Row"), _MOST_ROWS)):
        cells = [] if row is None else list(_placed(row.iterfind(f"{_SS}Cell"), _MOST_COLUMNS))
        files.check_cells(count * len(cells))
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
