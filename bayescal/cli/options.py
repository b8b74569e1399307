"""The options that the commands which fit a model share."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from bayescal.core.errors import DataError

READING, FITTING, WRITING = "Reading", "Fitting", "Writing"


def option(panel: str, metavar: str | None, text: str, *names: str) -> Any:
    """Describe an option and the section of the help page that lists it."""
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel=panel)


def named_numbers[T](
    flag: str, text: str, number: Callable[[str], T], example: str
) -> dict[str, T]:
    """Read a flag's list of names and numbers, such as ``low=2,high=1``."""
    values: dict[str, T] = {}
    for entry in text.split(","):
        name, _, value = (part.strip() for part in entry.rpartition("="))
        if name in values:
            raise DataError(f"{flag} names {name!r} twice.")
        try:
            values[name] = number(value if name else "")
        except ValueError:
            raise DataError(f"{flag} takes a list such as {example}, not {entry!r}.") from None
    return values


File = Annotated[
    list[Path],
    typer.Argument(
        metavar="FILE...",
        readable=False,
        help="Tables of ratings or exports from a tool, a folder or zip of them, or - for standard "
        "input.",
    ),
]

Seed = Annotated[int, option(FITTING, "N", "The same seed gives the same result.")]
Engine = Annotated[str | None, option(FITTING, "NAME", "auto, gibbs or nuts.")]
Draws = Annotated[int | None, option(FITTING, "N", "Draws per chain, if sampling needs more.")]
CiProb = Annotated[
    float | None, option(FITTING, "P", "The probability of every interval; 0.9 by default.")
]
Formula = Annotated[
    str | None, option(FITTING, "FORMULA", "What this depends on, such as '~ pages + (1|track)'.")
]

Out = Annotated[
    Path | None,
    option(
        WRITING,
        "FILE",
        "The table of items: .csv, .xlsx, .parquet, .json, or - for standard output.",
    ),
]
RatersOut = Annotated[Path | None, option(WRITING, "FILE", "The table of raters.")]
Save = Annotated[Path | None, option(WRITING, "FILE", "The whole fit, for bayescal.load.")]
Report = Annotated[Path | None, option(WRITING, "FILE", "One HTML page about the result.")]
Titles = Annotated[
    Path | None, option(WRITING, "FILE", "A table of items and their titles, for the report.")
]
Hide = Annotated[list[str] | None, option(WRITING, "A,B,...", "Items to leave off the report.")]
Anonymize = Annotated[
    bool, option(WRITING, None, "Replace raters' names with codes in the report.", "--anonymize")
]
