"""The responses to surveys, with a row for each respondent: Qualtrics and Google Forms."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayescal.core.errors import DataError
from bayescal.core.wording import counted, listed, option, quoted
from bayescal.data.coding.column import Column, meaning
from bayescal.data.coding.log import RECIPES
from bayescal.data.coding.rows import Rows
from bayescal.io.exports.form import id_column, read_form, unstacked
from bayescal.io.formats import Source
from bayescal.io.layouts import read_table
from bayescal.io.layouts.names import could_be, surely_is, usual
from bayescal.io.request import Request
from bayescal.io.table import Table, key

_BOOKKEEPING = re.compile(
    r"(start|end|recorded)date|status|ipaddress|progress|durationinseconds|finished|responseid"
    r"|recipient(lastname|firstname|email)|external(data)?reference|location(latitude|longitude)"
    r"|distributionchannel|userlanguage|qrecaptchascore|sc\d+"
    r"|.*(firstclick|lastclick|pagesubmit|clickcount)"
)
_TEXT_OR_ORDER = re.compile(r".*_(TEXT|DO(_.*)?)|Q_[A-Z][A-Za-z_]{3,}")
_HEADING = re.compile(r"(.*?) ?\[((?:[^\[\]]|\[[^\[\]]*\])+)\]", re.DOTALL)
_TIME = re.compile(r"\d+[-/.]\d+[-/.]\d+,?[ T]\d+[:.]\d\d")
_ROW = "grid row"


def is_qualtrics(source: Source) -> bool:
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


def read_qualtrics(source: Source, request: Request) -> Rows:
    """Read each respondent as a rater and each question as an item, unless told otherwise."""
    table = source.table(request)
    if not is_qualtrics(source):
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
        request = replace(request, rater=_qualtrics_respondent(table))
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


def _qualtrics_respondent(table: Table) -> Hashable:
    """Prefer an id that the survey asked for, where every response has one."""
    columns = {name: table.column(name) for name in usual("rater", table.names)}
    asked = [
        name
        for name, column in columns.items()
        if not column.blank.any()
        and (surely_is("rater", name) or len(column.values) > 0.75 * len(column.codes))
    ]
    return asked[0] if asked else table.find("ResponseId")


def is_googleforms(source: Source) -> bool:
    """Tell whether these are the answers to a form with a grid."""
    return any(_cells(table) and _time_column(table) is not None for table in source.sheets)


def _cells(table: Table) -> dict[Hashable, tuple[str, str]]:
    """Give the question and the row of each column that belongs to a grid."""
    found = {name: _HEADING.fullmatch(str(name)) for name in table.names}
    # A quiz adds a score and feedback to each question.
    quiz = {f"{name} [{part}]" for name in table.names for part in ("Score", "Feedback")}
    found = {name: match for name, match in found.items() if name not in quiz}
    cells = {name: (m[1].strip() or "grid", m[2].strip()) for name, m in found.items() if m}
    rows = Counter(question for question, _ in cells.values())
    return {name: cell for name, cell in cells.items() if rows[cell[0]] > 1}


def _time_column(table: Table) -> Hashable | None:
    """Find the time of submission, whose name depends on the language."""
    first = table.names[0]
    timed = len(table.frame) and _TIME.match(str(table.frame.iloc[0, 0]))
    return table.find("Timestamp") or (first if timed else None)


def read_googleforms(source: Source, request: Request) -> Rows | None:
    """Read one rating from each row of a grid; None if the form was filled in once per item."""
    table = source.table(request)
    if not (cells := _cells(table)):
        raise DataError(f"A form's grid has columns such as 'Merit [Proposal 1]'. {table.found()}")
    # pandas numbers the repeats of a name.
    names = Counter(re.sub(r"(?<=\])\.\d+$", "", str(name)) for name in table.names)
    if twice := [name for name in cells if names[str(name)] > 1]:
        raise DataError(
            f"Several sections of the form ask {listed(twice, 3)}, and nothing says which item "
            f"each is about. Rename the columns like 'Novelty [Proposal 1]'. {RECIPES}"
        )
    others = [name for name in table.names if name not in cells]
    named = request.item is not None or request.value in cells
    if named or any(surely_is("item", name) for name in others):
        return None
    if key(request.value) in {key(row) for _, row in cells.values()}:  # each item has a grid
        cells = {name: (row, question) for name, (question, row) in cells.items()}

    request = replace(request, rater=request.rater or _googleforms_respondent(table, others))
    if request.rater is None:
        request.log.notes.append("The form is anonymous, so each response is one rater.")
        table = table.with_columns({"response": np.arange(1, len(table.frame) + 1)})
        request = replace(request, rater="response")
    if request.duplicates in (None, "last"):
        table = table.where(_latest(table, id_column(table, request, "rater", None), request))
    slots: dict[str, dict[str, Hashable]] = defaultdict(dict)
    for name, (question, row) in cells.items():
        slots[row][question] = name
    table = unstacked(table, slots, _ROW)
    return read_form(
        "a Google Forms",
        table,
        request,
        {question: question for question, _ in cells.values()},
        table.column(_ROW),
        None,
    )


def _googleforms_respondent(table: Table, names: list[Hashable]) -> Hashable | None:
    emails = [n for n in names if table.column(n).holds(lambda cell: "@" in str(cell)).all()]
    people = [n for n in names if could_be("rater", n) or re.search(r"\bname\b", str(n), re.I)]
    return next(iter(emails or usual("rater", names) or people), None)


def _latest(table: Table, raters: Column, request: Request) -> NDArray[np.bool_]:
    """Mark each respondent's last submission."""
    order = np.argsort(_times(table.column(_time_column(table))), kind="stable")
    earlier = np.zeros(len(order), dtype=bool)
    earlier[order] = pd.Series(raters.codes[order]).duplicated(keep="last")
    earlier &= ~raters.blank
    request.log.drop("an earlier submission by the same respondent", earlier.sum())
    if earlier.sum() > max(1, len(earlier) / 4) and request.duplicates is None:
        raise DataError(
            f"There are {counted(int(earlier.sum()), 'earlier submission')}, as by "
            f"{quoted(raters.cells()[earlier][0])}. If the form was filled in once for each item, "
            f"name that column with {option('item')}; if not, set {option('duplicates')} to 'last'."
        )
    return ~earlier


def _times(stamps: Column) -> NDArray[np.int64]:
    """Read dates with the month first or the day first, whichever fits them and their order."""
    texts = pd.Series([re.sub(r" ?(GMT|UTC).*| [A-Z]{3,4}$", "", str(c)) for c in stamps.cells()])
    lead = pd.to_numeric(texts.str.extract(r"^(\d+)", expand=False))
    dotted = texts.str.match(r"\d\d?\.").any()
    orders = [False] if (lead > 31).any() else [True] if dotted or (lead > 12).any() else [0, 1]
    readings = [
        pd.DatetimeIndex(
            pd.to_datetime(texts, format="mixed", dayfirst=bool(day), errors="coerce", utc=True)
        )
        for day in orders
    ]
    best = next((times for times in readings if times.is_monotonic_increasing), readings[0])
    return np.arange(len(best)) if best.hasnans else best.asi8
