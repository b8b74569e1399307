"""The options that `aggregate` and `calibrate` share."""

from pathlib import Path
from typing import Annotated, Any

import typer

READING, FITTING, WRITING = "Reading", "Fitting", "Writing"


def option(panel: str, metavar: str | None, text: str, *names: str) -> Any:
    """Describe an option and the section of the help page that lists it."""
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel=panel)


File = Annotated[
    Path,
    typer.Argument(
        metavar="FILE", readable=False, help="A table of ratings, or an export from a tool."
    ),
]

Item = Annotated[str | None, option(READING, "COLUMN", "The column that names the items.")]
Rater = Annotated[str | None, option(READING, "COLUMN", "The column that names the raters.")]
Expertise = Annotated[
    str | None, option(READING, "COLUMN", "The column or question of expertise, or 'none'.")
]
Levels = Annotated[str | None, option(READING, "A,B,...", "The levels of expertise, low to high.")]
Missing = Annotated[list[str] | None, option(READING, "A,B,...", "Words that mean no answer.")]
Duplicates = Annotated[
    str | None,
    option(READING, "RULE", "For repeated ratings: keep, first, last, error, or mean of scores."),
]
Layout = Annotated[
    str | None, option(READING, "NAME", "long, wide, items-in-rows or items-in-columns.")
]
Ignore = Annotated[
    list[str] | None, option(READING, "A,B,...", "Columns or rows that hold no ratings.")
]
Format = Annotated[
    str | None,
    option(
        READING, "NAME", "table, hotcrp, openreview, easychair, cmt, labelstudio, mturk or toloka."
    ),
]
Sheet = Annotated[str | None, option(READING, "NAME", "The sheet of a workbook.")]
Encoding = Annotated[str | None, option(READING, "NAME", "The encoding of a text file.")]
Decimal = Annotated[str | None, option(READING, "MARK", "The decimal mark: '.' or ','.")]
Groups = Annotated[Path | None, option(READING, "FILE", "OpenReview's groups file.")]
Invitation = Annotated[str | None, option(READING, "NAME", "OpenReview's name for a review.")]
KeepRejected = Annotated[
    bool,
    option(READING, None, "Keep work rejected on Mechanical Turk or Toloka.", "--keep-rejected"),
]
Covariates = Annotated[
    list[str] | None, option(READING, "A,B,...", "Further columns to keep, such as a track.")
]
Question = Annotated[
    str | None, option(READING, "COLUMN", "The column that names each row's question or criterion.")
]
GoldIsRandom = Annotated[
    bool, option(READING, None, "The gold items are a random sample of all.", "--gold-is-random")
]
Reference = Annotated[
    list[str] | None, option(READING, "A,B,...", "Raters whose judgment is the truth.")
]

Seed = Annotated[int, option(FITTING, "N", "The same seed gives the same result.")]
Engine = Annotated[str | None, option(FITTING, "NAME", "auto, gibbs or nuts.")]
Draws = Annotated[int | None, option(FITTING, "N", "Draws per chain, if sampling needs more.")]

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
