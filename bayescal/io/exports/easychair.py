"""EasyChair's ``review.csv``."""

import re
from dataclasses import replace

import numpy as np

from bayescal.core.errors import DataError
from bayescal.core.wording import quoted
from bayescal.data.coding.column import Column, as_text, objects, without_point
from bayescal.data.coding.numbers import to_number
from bayescal.data.coding.rows import Rows
from bayescal.io.exports.form import first_filled, id_column, read_form
from bayescal.io.formats.sources import Source
from bayescal.io.request import Request
from bayescal.io.table import Table, key

_NEEDED = ("submission #", "member #", "scores")
_HEADER = (
    "#,submission #,member #,member name,number,version,text,scores,total score,reviewer first "
    "name,reviewer last name,reviewer email,reviewer person #,date,time,attachment?"
)
_CRITERION = re.compile(r"(.+?):\s*([^:]*|[-+−]?\d.*)")


def recognises(source: Source) -> bool:
    """Tell whether this is EasyChair's table of reviews, with its header or without."""
    return any(table.has(*_NEEDED) or _headerless(table) for table in source.sheets)


def _headerless(table: Table) -> bool:
    names = list(map(str, table.names))
    numbered = len(names) >= 8 and all(name.isdigit() for name in names[:3])
    return numbered and bool(re.search(r": -?\d", names[7]))


def read(source: Source, request: Request) -> Rows:
    """Read one rating from the ``scores`` cell of each review."""
    table = next((t for t in source.sheets if t.has(*_NEEDED)), None) or source.table(request)
    if _headerless(table):
        raise DataError(
            f"This EasyChair file has no header. Add this first line, leaving out 'total score' "
            f"if the file has no such column: {_HEADER}"
        )
    table.require(_NEEDED, "An EasyChair export")
    versions = np.array([*map(to_number, (version := table.column("version")).values), 0])
    table = replace(
        table, frame=table.frame.iloc[np.argsort(versions[version.codes], kind="stable")]
    )
    criteria = _criteria(table.column("scores"))
    rows = read_form(
        "an EasyChair",
        table.with_columns(criteria),
        request,
        {name: name for name in criteria},
        item=id_column(table, request, "item", "submission #"),
        rater=_raters(table, request),
        stock=("Overall evaluation",),
    )
    return replace(rows, duplicates="last")


def _criteria(scores: Column) -> dict[str, object]:
    """Split cells of ``Name: number`` lines into one column for each name."""
    answers = {}
    for cell in scores.values:
        lines = [
            _CRITERION.fullmatch(line.strip()) for line in str(cell).splitlines() if line.strip()
        ]
        if not all(lines):
            raise DataError(
                f"Expected lines like 'Overall evaluation: 2' in {scores.where(cell)}, not "
                f"{quoted(cell)}."
            )
        answers[cell] = {key(line[1]): (line[1], line[2]) for line in lines if line}
    names = {name: text for found in answers.values() for name, (text, _) in found.items()}
    cells = [answers.get(cell, {}) for cell in scores.cells()]
    return {
        text: objects(cell[name][1] if name in cell else None for cell in cells)
        for name, text in names.items()
    }


def _raters(table: Table, request: Request) -> Column:
    """Credit the subreviewer where there is one, or the member if ``rater="member"``."""

    def numbered(name: str, prefix: str) -> Column:
        return table.column(name).map(lambda number: prefix + as_text(without_point(number)))

    members = numbered("member #", "member:")
    if request.rater is None:
        name = "reviewer person #" if table.has("reviewer person #") else "subreviewer person #"
        return first_filled(numbered(name, "person:"), members)
    if key(request.rater) in ("member", "member#"):
        return members
    return id_column(table, request, "rater", "member #")
