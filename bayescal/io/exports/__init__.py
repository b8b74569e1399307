"""One small module for each tool's export. Each has ``recognises`` and ``read``."""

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
    mturk,
    openreview,
    prodigy,
    qualtrics,
    toloka,
)
from bayescal.io.formats.sources import Source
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
FORMATS = (*_MODULES, "table")


def read(source: Source, request: Request) -> Rows | None:
    """Read the export that was named or is recognised; give None for a plain table."""
    name = request.format
    if name is None:
        # Qualtrics's further header rows are no ratings in any layout.
        tools = _MODULES if request.layout is None else {"qualtrics": qualtrics}
        name = next((name for name, tool in tools.items() if tool.recognises(source)), None)
    if name != "openreview" and (request.groups is not None or request.invitation is not None):
        raise DataError(
            f"{option('groups')} and {option('invitation')} apply only to OpenReview's notes."
        )
    return _MODULES[name].read(source, request) if name in _MODULES else None
