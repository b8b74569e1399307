"""``bayescal agreement``: from a file of labels or scores to how far the raters agree."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import bayescal as bc
from bayescal.cli import options
from bayescal.cli.job import Job
from bayescal.cli.options import READING, WRITING, option
from bayescal.core.errors import DataError

_MEASURING = "Measuring"
_SCORE_COLUMNS = {"score", "rating", "grade"}
_SHOWN = 5


def agreement(
    file: options.File,
    level: Annotated[
        str | None, option(_MEASURING, "NAME", "For alpha: nominal, ordinal or interval.")
    ] = None,
    judge: Annotated[
        str | None, option(_MEASURING, "RATER", "Test whether this rater can replace --reference.")
    ] = None,
    reference: options.Reference = None,
    margin: Annotated[
        float, option(_MEASURING, "X", "The lead that a person may have over --judge.")
    ] = 0.1,
    seed: Annotated[int, option(_MEASURING, "N", "The same seed gives the same intervals.")] = 0,
    out: Annotated[
        Path | None, option(WRITING, "FILE", "The coefficients, or - for standard output.")
    ] = None,
    raters_out: options.RatersOut = None,
    pairs_out: Annotated[Path | None, option(WRITING, "FILE", "The table of pairs.")] = None,
    item: options.Item = None,
    rater: options.Rater = None,
    label: Annotated[
        list[str] | None, option(READING, "COLUMN", "The column that holds labels, or several.")
    ] = None,
    classes: Annotated[str | None, option(READING, "A,B,...", "The possible labels.")] = None,
    ordered: Annotated[
        bool, option(READING, None, "The classes run from low to high.", "--ordered")
    ] = False,
    multilabel: Annotated[
        bool, option(READING, None, "Each cell lists any number of labels.", "--multilabel")
    ] = False,
    scores: Annotated[
        bool, option(READING, None, "The ratings are scores, and not labels.", "--scores")
    ] = False,
    score: Annotated[str | None, option(READING, "COLUMN", "The column that holds scores.")] = None,
    scale: Annotated[str | None, option(READING, "A,B,...", "The scores, worst to best.")] = None,
    criteria: Annotated[
        list[str] | None, option(READING, "A,B,...", "The columns that score one aspect each.")
    ] = None,
    question: options.Question = None,
    covariates: options.Covariates = None,
    expertise: options.Expertise = None,
    levels: options.Levels = None,
    missing: options.Missing = None,
    duplicates: options.Duplicates = None,
    layout: options.Layout = None,
    ignore: options.Ignore = None,
    format: options.Format = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    decimal: options.Decimal = None,
    groups: options.Groups = None,
    invitation: options.Invitation = None,
    keep_rejected: options.KeepRejected = False,
) -> None:
    """Measure how far raters agree, from a file of labels or scores."""
    job = Job(locals())
    terminal = job.terminal
    with terminal.reporting():
        of_labels, of_scores = label or classes or ordered or multilabel, score or scale or criteria
        if of_labels and (of_scores or scores):
            raise DataError("Some of these flags are for labels and some for scores. Choose one.")
        scored = scores or of_scores or (not of_labels and _has_scores(file, sheet, encoding))
        data = job.read(bc.read_scores if scored else bc.read_labels)
        found = bc.agreement(data, level=level, seed=seed)
        verdict = None if judge is None else bc.can_replace(data, judge, margin=margin)
        tables = {
            "out": lambda: found.table,
            "raters_out": lambda: found.raters,
            "pairs_out": lambda: found.pairs,
        }
        job.write(None, tables)
        terminal.say(*data.describe(), found.explanation, "")
        terminal.table(found.table)
        terminal.heading("Raters who agree least with the rest")
        terminal.table(found.raters.nsmallest(_SHOWN, "kappa"))
        if verdict is not None:
            terminal.heading("The alternative annotator test")
            terminal.say(verdict.explanation)
            terminal.table(verdict.table)
        job.list_outputs("Add --raters-out FILE for every rater, or --pairs-out FILE for pairs.")


def _has_scores(file: Path, sheet: str | None, encoding: str | None) -> bool:
    """Say whether a table's header calls its ratings scores."""
    from bayescal.io.formats.sources import open_source
    from bayescal.io.request import Request
    from bayescal.io.table import key

    request = Request(kind="score", sheet=sheet, encoding=encoding)
    with suppress(DataError):  # the reader will say what is wrong with the file
        names = set(map(key, open_source(file, request).table(request).names))
        return bool(names & _SCORE_COLUMNS) and "label" not in names
    return False
