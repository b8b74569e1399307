"""Spreadsheets: xlsx, xls and ods, and the XML of Excel 2003."""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any
from xml.etree.ElementTree import Element
from zipfile import ZipFile

import pandas as pd
from defusedxml import DefusedXmlException, ElementTree
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from bayescal.core.errors import DataError
from bayescal.core.wording import counted
from bayescal.io.formats import limits
from bayescal.io.formats.header import find_header, table_below
from bayescal.io.request import Request
from bayescal.io.table import Table

_SS = "{urn:schemas-microsoft-com:office:spreadsheet}"
_MOST_ROWS, _MOST_COLUMNS = 2**20, 2**14  # Excel's own
# Scripts store a blank or 0 as each formula's result, and leave this request to calculate them.
_UNCALCULATED = re.compile(rb'fullCalcOnLoad="(1|true)"')
_FORMULA = re.compile(rb'<c r="(\w+)"[^>]*><f\b[^>]*>([^<]*).*?</c>', re.DOTALL)


def read_workbook(raw: bytes, request: Request) -> list[Table]:
    """Read each sheet that has any cells."""
    tables = []
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        for at, about in enumerate(book.sheets_metadata):
            if about.visible == SheetVisibleEnum.Visible or request.sheet is not None:
                sheet = book.get_sheet_by_index(at)
                limits.check_cells(sheet.total_height * sheet.total_width)
                tables += _as_table(about.name, sheet.to_python(skip_empty_area=False), request)
    except CalamineError as error:
        raise DataError(
            f"the workbook does not open ({error}). Save the ratings alone as CSV, or as xlsx "
            "with no password"
        ) from error
    return tables


def with_failures_shown(xlsx: ZipFile, request: Request) -> bytes:
    """Store errors and formulas with no result as text, or they would pass for blanks and zeros."""
    uncalculated = _UNCALCULATED.search(xlsx.read("xl/workbook.xml"))
    with ZipFile(copy := io.BytesIO(), "w") as shown:
        for name in xlsx.namelist():
            part = xlsx.read(name).replace(b' t="e"', b' t="str"')
            if uncalculated and (formulas := _FORMULA.findall(part)):
                part = _FORMULA.sub(rb'<c r="\1" t="str"><v>=\2</v></c>', part)
                request.log.doubts.append(
                    f"A sheet has {counted(len(formulas), 'formula')} with no result, from cell "
                    f"{formulas[0][0].decode()}, read as text. To get results, recalculate the "
                    "workbook in a spreadsheet program and save it."
                )
            shown.writestr(name, part)
    return copy.getvalue()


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


def _as_table(name: str, rows: Sequence[Sequence[Any]], request: Request) -> list[Table]:
    width = max(map(len, rows), default=0)
    limits.check_cells(len(rows) * width)
    cells = pd.DataFrame([[*row, *[None] * (width - len(row))] for row in rows], dtype=object)
    at = find_header(cells, request)
    return [] if at is None else [replace(table_below(cells, at, request), sheet=name)]
