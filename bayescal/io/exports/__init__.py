"""One small module for each tool's export. Each has ``recognises`` and ``read``."""

from dataclasses import replace

from bayescal.core.errors import DataError
from bayescal.core.wording import option
from bayescal.data.coding.rows import Rows
from bayescal.io.exports import (
    argilla,
    cmt,
    easychair,
    googleforms,
    hotcrp,
    labelstudio,
    logs,
    mturk,
    openreview,
    prodigy,
    qualtrics,
    toloka,
)
from bayescal.io.formats.records import log_format
from bayescal.io.formats.sources import Source
from bayescal.io.layouts.choice import read_table
from bayescal.io.layouts.nested import exploded, spread
from bayescal.io.request import Request

_MODULES = {
    "openreview": openreview,
    "labelstudio": labelstudio,
    "hotcrp": hotcrp,
    "easychair": easychair,
    "cmt": cmt,
    "mturk": mturk,
    "toloka": toloka,
    "prodigy": prodigy,
    "argilla": argilla,
    "qualtrics": qualtrics,
    "googleforms": googleforms,
}
FORMATS = (*_MODULES, *logs.FORMATS, "table")


def recognised(source: Source, request: Request) -> tuple[Source, Request]:
    """Settle the format, by name or by content. Logs and nested records become plain tables."""
    name = request.format
    if name in logs.FORMATS or (name is None and any(map(log_format, source.records[:1]))):
        return logs.read_logs(source, request)
    if name is None:
        # Qualtrics's further header rows are no ratings in any layout.
        tools = _MODULES if request.layout is None else {"qualtrics": qualtrics}
        name = next((name for name, tool in tools.items() if tool.recognises(source)), "table")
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
    tool = _MODULES.get(request.format or "")
    return (tool and tool.read(source, request)) or read_table(source.table(request), request)
