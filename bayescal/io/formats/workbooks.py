"""Spreadsheets: xlsx, and the XML of Excel 2003."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any
from xml.etree.ElementTree import Element

import pandas as pd
from defusedxml import DefusedXmlException, ElementTree

from bayescal.core.errors import DataError
from bayescal.core.wording import counted, quoted
from bayescal.io.formats import limits
from bayescal.io.formats.header import ROWS_SEARCHED, find_header, table_below
from bayescal.io.request import Request
from bayescal.io.table import Table

_SS = "{urn:schemas-microsoft-com:office:spreadsheet}"
_MOST_ROWS, _MOST_COLUMNS = 2**20, 2**14  # Excel's own
# Scripts store a blank or 0 as each formula's result, and leave this request to calculate them.
_UNCALCULATED = re.compile(rb'fullCalcOnLoad="(1|true)"')


def read_xlsx(raw: bytes, request: Request) -> list[Table]:
    """Read each sheet of a workbook that has any cells."""
    import openpyxl

    with zipfile.ZipFile(io.BytesIO(raw)) as archive:
        limits.check_unpacked(sum(member.file_size for member in archive.infolist()))
        if "xl/workbook.xml" not in archive.namelist():
            raise DataError(
                "it is a zip archive but no xlsx workbook. Unpack it, or save it as xlsx or CSV"
            )
        calculated = not _UNCALCULATED.search(archive.read("xl/workbook.xml"))
    tables = []
    with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
        book = openpyxl.load_workbook(io.BytesIO(raw), read_only=True, data_only=calculated)
        for sheet in book.worksheets:
            if sheet.sheet_state == "visible" or request.sheet is not None:
                sheet.reset_dimensions()  # some programs state a size that hides rows
                tables += _as_table(sheet.title, _xlsx_rows(sheet, request), request)
    return tables


def _xlsx_rows(sheet: Any, request: Request) -> Iterator[list[Any]]:
    """Yield each row's values. A formula with no result stands as its text, with a doubt."""
    formulas = []
    for row in sheet.iter_rows():
        formulas += [cell.coordinate for cell in row if cell.data_type == "f"]
        yield [getattr(cell.value, "text", cell.value) for cell in row]  # arrays wrap their text
    if formulas:
        request.log.doubts.append(
            f"Sheet {quoted(sheet.title)} has {counted(len(formulas), 'formula')} with no result, "
            f"from cell {formulas[0]}, read as text. To get results, recalculate the workbook in "
            "a spreadsheet program and save it."
        )


def read_xml(text: str, request: Request) -> list[Table]:
    """Read each sheet of a SpreadsheetML 2003 workbook, with entities off."""
    try:
        root = ElementTree.fromstring(text.lstrip(), forbid_dtd=True)
    except DefusedXmlException:
        raise DataError("it declares a document type or XML entities, which are not read") from None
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
        for table in _as_table(sheet.get(f"{_SS}Name", ""), _xml_rows(sheet), request)
    ]


def _xml_rows(sheet: Element) -> Iterator[list[str | None]]:
    for row in _placed(sheet.iter(f"{_SS}Row"), _MOST_ROWS):
        cells = [] if row is None else _placed(row.iterfind(f"{_SS}Cell"), _MOST_COLUMNS)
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


def _as_table(name: str, cells: Iterable[Sequence[Any]], request: Request) -> list[Table]:
    rows, width = [], 0
    for row in cells:
        row = list(row)
        while row and row[-1] is None:
            row.pop()
        rows.append(row)
        width = max(width, len(row))
        limits.check_cells(len(rows) * width)
        if len(rows) > _MOST_ROWS:
            raise DataError(f"a sheet has more than the limit of {_MOST_ROWS:,} rows")
    if (at := find_header(rows[:ROWS_SEARCHED], request)) is None:
        return []
    body = pd.DataFrame(rows[at + 1 :], dtype=object).reindex(columns=range(width))
    return [replace(table_below(rows[at], body, at, request, above=rows[:at]), sheet=name)]
