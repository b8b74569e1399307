"""Qualtrics's responses, which have further rows of header and the survey's bookkeeping."""

import re
from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from bayescal.core.errors import DataError
from bayescal.core.wording import counted, listed
from bayescal.data.coding.column import meaning
from bayescal.data.coding.rows import Rows
from bayescal.io.formats.sources import Source
from bayescal.io.layouts.choice import read_table
from bayescal.io.layouts.names import surely_is, usual
from bayescal.io.request import Request
from bayescal.io.table import Table, key

_BOOKKEEPING = re.compile(
    r"(start|end|recorded)date|status|ipaddress|progress|durationinseconds|finished|responseid"
    r"|recipient(lastname|firstname|email)|external(data)?reference|location(latitude|longitude)"
    r"|distributionchannel|userlanguage|qrecaptchascore|sc\d+"
    r"|.*(firstclick|lastclick|pagesubmit|clickcount)"
)
_TEXT_OR_ORDER = re.compile(r".*_(TEXT|DO(_.*)?)|Q_[A-Z][A-Za-z_]{3,}")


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
    if table.has("StartDate", "ResponseId"):  # wordings may be in any language, but are no dates
        start = table.take(np.arange(len(rows))).column("StartDate")
        dated = start.holds(lambda cell: re.search(r"\d", str(cell))) | start.blank
        found += [n for n, is_dated in enumerate(dated, 1) if not is_dated]
    return max(found, default=0)


def _is_trial(status: object) -> bool:
    """Read a status as words, or as the sum of 1 for a preview, 2 for a test and 8 for spam."""
    text = meaning(status)
    return bool(int(text) & 11 if text.isdecimal() else re.search("preview|test|spam", text))


def _embedded(table: Table) -> list[Hashable]:
    """List the columns that the header's further rows show to be no questions."""
    top = table.frame.iloc[: _header_rows(table)].astype(str)
    ids = [{*re.findall(r'"ImportId": ?"(.*?)"', " ".join(cells))} for _, cells in top.items()]
    asked = [any(id_.startswith(("QID", *"123456789")) for id_ in each) for each in ids]
    if not any(asked) and len(top):  # data has its name in place of a wording
        asked = [str(n) != text or text[:1] == "Q" for n, text in top.iloc[0].items()]
    return [name for name, is_asked in zip(top, asked, strict=True) if any(asked) and not is_asked]


def read(source: Source, request: Request) -> Rows:
    """Read each respondent as a rater and each question as an item, unless told otherwise."""
    table = source.table(request)
    if not recognises(source):
        raise DataError(f"A Qualtrics export has the column 'ResponseId'. {table.found()}")
    header = np.arange(len(table.frame)) < _header_rows(table)
    trial = table.column("Status").holds(_is_trial)
    trial |= table.column("DistributionChannel").holds(lambda way: key(way) in ("preview", "test"))
    trial, embedded = trial & ~header, _embedded(table)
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
    embedded = [name for name in embedded if name not in (*wanted, *unwanted)]
    if embedded and request.layout == "items-in-columns":
        embedded = [name for name in embedded if not usual("expertise", [name])]
        request.log.notes.append(f"Left out the embedded data {listed(embedded)}.")
        unwanted += embedded
    # A question that was seen and not answered.
    unanswered = table.frame.isin(["-99", -99])
    request.log.drop("-99 means no answer", unanswered.drop(columns=unwanted).to_numpy().sum())
    return read_table(replace(table, frame=table.frame.mask(unanswered)).without(unwanted), request)


def _respondent(table: Table) -> Hashable:
    """Prefer an id that the survey asked for, where every response has one."""
    columns = {name: table.column(name) for name in usual("rater", table.names)}
    asked = [
        name
        for name, column in columns.items()
        if not column.blank.any()
        and (surely_is("rater", name) or len(column.values) > 0.75 * len(column.codes))
    ]
    return asked[0] if asked else table.find("ResponseId")
