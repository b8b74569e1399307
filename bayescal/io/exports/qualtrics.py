"""Qualtrics's responses, which have further rows of header and the survey's bookkeeping."""

import re
from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from bayescal.core.errors import DataError
from bayescal.core.wording import counted
from bayescal.data.coding.rows import Rows
from bayescal.io.formats.sources import Source
from bayescal.io.layouts.choice import read_table
from bayescal.io.layouts.names import usual
from bayescal.io.request import Request
from bayescal.io.table import Table, key

_BOOKKEEPING = re.compile(
    r"(start|end|recorded)date|status|ipaddress|progress|durationinseconds|finished|responseid"
    r"|recipient(lastname|firstname|email)|external(data)?reference|location(latitude|longitude)"
    r"|distributionchannel|userlanguage|qrecaptchascore|sc\d+"
    r"|.*(firstclick|lastclick|pagesubmit|clickcount)"
)
_TEXT_OR_ORDER = re.compile(r".*_(TEXT|DO(_.*)?)")
_TRIALS = {"1", "2", "8", "9", "12", "17", "surveypreview", "surveytest", "spam", "previewspam"}


def recognises(source: Source) -> bool:
    """Tell whether these are Qualtrics's responses."""
    return any(
        table.has("StartDate", "EndDate", "ResponseId") or _header_rows(table)
        for table in source.sheets
    )


def _header_rows(table: Table) -> int:
    """Count the rows of wordings and of import ids. A workbook has the wordings alone."""
    marks = ("ResponseID", '{"ImportId"')
    rows = table.frame.iloc[:2, :20].to_numpy(dtype=object).tolist()
    cells = ([str(cell).replace(" ", "") for cell in row] for row in rows)
    found = [n for n, row in enumerate(cells, 1) if any(cell.startswith(marks) for cell in row)]
    return max(found, default=0)


def read(source: Source, request: Request) -> Rows:
    """Read each respondent as a rater and each question as an item, unless told otherwise."""
    table = source.table(request)
    if not recognises(source):
        raise DataError(f"A Qualtrics export has the column 'ResponseId'. {table.found()}")
    header = np.arange(len(table.frame)) < _header_rows(table)
    trial = table.column("Status").holds(lambda status: key(status) in _TRIALS)
    request.log.drop("a further row of the header", header.sum())
    request.log.drop("a preview, a test or spam", trial.sum())
    table = table.where(~header & ~trial)
    request.log.notes.append("Read a Qualtrics export, without the survey's bookkeeping.")
    if partial := int(table.column("Finished").holds(lambda v: key(v) in ("0", "false")).sum()):
        request.log.notes.append(f"Kept the answers of {counted(partial, 'unfinished response')}.")

    if request.rater is None:
        request = replace(request, rater=_respondent(table))
    if request.layout is None and request.value is None:
        request = replace(request, layout="items-in-columns")
    wanted = table.columns_of(request.item, request.rater, request.value, *request.reserved)
    unwanted = [
        name
        for name in table.names
        if (_BOOKKEEPING.fullmatch(key(name)) or _TEXT_OR_ORDER.fullmatch(str(name)))
        and name not in wanted
    ]
    return read_table(table.without(unwanted), request)


def _respondent(table: Table) -> Hashable:
    """Prefer an id that the survey asked for, where every response has one."""
    asked = [name for name in usual("rater", table.names) if not table.column(name).blank.any()]
    return asked[0] if asked else table.find("ResponseId")
