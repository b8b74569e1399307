"""The exports of review systems, labelling tools, crowd platforms and surveys, and logs."""

from dataclasses import replace

from bayescal.core.errors import DataError
from bayescal.core.wording import option
from bayescal.data.coding.rows import Rows
from bayescal.io.exports import annotation, crowds, logs, reviews, surveys
from bayescal.io.formats import Source
from bayescal.io.formats.records import log_format
from bayescal.io.layouts import exploded, read_table, spread
from bayescal.io.request import Request

# How each is recognised, and how it is read.
_TOOLS = {
    "openreview": (reviews.is_openreview, reviews.read_openreview),
    "labelstudio": (annotation.is_labelstudio, annotation.read_labelstudio),
    "hotcrp": (reviews.is_hotcrp, reviews.read_hotcrp),
    "easychair": (reviews.is_easychair, reviews.read_easychair),
    "cmt": (reviews.is_cmt, reviews.read_cmt),
    "mturk": (crowds.is_mturk, crowds.read_mturk),
    "toloka": (crowds.is_toloka, crowds.read_toloka),
    "prodigy": (annotation.is_prodigy, annotation.read_prodigy),
    "argilla": (annotation.is_argilla, annotation.read_argilla),
    "qualtrics": (surveys.is_qualtrics, surveys.read_qualtrics),
    "googleforms": (surveys.is_googleforms, surveys.read_googleforms),
}
FORMATS = (*_TOOLS, *logs.FORMATS, "table")


def recognised(source: Source, request: Request) -> tuple[Source, Request]:
    """Settle the format, by name or by content. Logs and nested records become plain tables."""
    name = request.format
    if name in logs.FORMATS or (name is None and any(map(log_format, source.records[:1]))):
        return logs.read_logs(source, request)
    if name is None:
        # Qualtrics's further header rows are no ratings in any layout.
        tools = _TOOLS if request.layout is None else ["qualtrics"]
        name = next((tool for tool in tools if _TOOLS[tool][0](source)), "table")
    if name != "openreview" and (request.groups is not None or request.invitation is not None):
        raise DataError(
            f"{option('groups')} and {option('invitation')} apply only to OpenReview's notes."
        )
    if name == "table":
        table, request = spread(exploded(source.table(request), request), request)
        source = Source([table])
    elif request.where and name != "qualtrics":
        raise DataError(f"{option('where')} applies to plain tables. Use subset after reading.")
    return source, replace(request, format=name)


def read(source: Source, request: Request) -> Rows:
    """Read one column of values, in the format that `recognised` has settled."""
    rows = _TOOLS[request.format][1](source, request) if request.format in _TOOLS else None
    return rows or read_table(source.table(request), request)
