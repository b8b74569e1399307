"""Google Forms' grids: one row for each respondent, and columns headed ``Question [Row]``."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayescal.core.errors import DataError
from bayescal.core.wording import counted, listed, option, quoted
from bayescal.data.coding.column import Column
from bayescal.data.coding.log import RECIPES
from bayescal.data.coding.rows import Rows
from bayescal.io.exports.form import id_column, read_form, unstacked
from bayescal.io.formats.sources import Source
from bayescal.io.layouts.names import could_be, surely_is, usual
from bayescal.io.request import Request
from bayescal.io.table import Table, key

_HEADING = re.compile(r"(.*?) ?\[((?:[^\[\]]|\[[^\[\]]*\])+)\]", re.DOTALL)
_TIME = re.compile(r"\d+[-/.]\d+[-/.]\d+,?[ T]\d+[:.]\d\d")
_ROW = "grid row"


def recognises(source: Source) -> bool:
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


def read(source: Source, request: Request) -> Rows | None:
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

    request = replace(request, rater=request.rater or _respondent(table, others))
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
        item=table.column(_ROW),
        rater=id_column(table, request, "rater", None),
    )


def _respondent(table: Table, names: list[Hashable]) -> Hashable | None:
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
