"""``bayescal agreement``: from a file of labels or scores to how far the raters agree."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import bayescal as bc
from bayescal.cli import flags
from bayescal.cli.flags import READING, WRITING, File, option
from bayescal.cli.job import Job
from bayescal.core.errors import DataError

_MEASURING = "Measuring"
_SCORE_COLUMNS = {"score", "rating", "grade"}
_SHOWN = 5
_OF_FITS = {name: flags.FIT[name] for name in ("ci_prob", "seed", "raters_out")}


@flags.offering(_OF_FITS, flags.LABELS, flags.SCORES, flags.READERS)
def agreement(
    file: File,
    level: Annotated[
        str | None, option(_MEASURING, "NAME", "For alpha: nominal, ordinal or interval.")
    ] = None,
    judge: Annotated[
        str | None, option(_MEASURING, "RATER", "Test whether this rater can replace --reference.")
    ] = None,
    margin: Annotated[
        float, option(_MEASURING, "X", "The lead that a person may have over --judge.")
    ] = 0.1,
    out: Annotated[
        Path | None, option(WRITING, "FILE", "The coefficients, or - for standard output.")
    ] = None,
    pairs_out: Annotated[Path | None, option(WRITING, "FILE", "The table of pairs.")] = None,
    scores: Annotated[
        bool, option(READING, None, "The ratings are scores, and not labels.", "--scores")
    ] = False,
    **shared: Any,
) -> None:
    """Measure how far raters agree, from a file of labels or scores."""
    job = Job(locals())
    terminal = job.terminal
    with terminal.reporting():
        of_labels, of_scores = (any(map(shared.get, own)) for own in (flags.LABELS, flags.SCORES))
        if of_labels and (of_scores or scores):
            raise DataError("Some of these flags are for labels and some for scores. Choose one.")
        scored = scores or of_scores or (not of_labels and _has_scores(file, shared))
        data = job.read(bc.read_scores if scored else bc.read_labels)
        given = {name: shared[name] for name in ("seed", "ci_prob") if shared[name] is not None}
        found = bc.agreement(data, level=level, **given)
        verdict = None if judge is None else bc.can_replace(data, judge, margin=margin)
        tables = {"out": lambda: found.table, "pairs_out": lambda: found.pairs}
        job.write(found, tables)
        terminal.say(*data.describe(), found.explanation, "")
        terminal.table(found.table)
        terminal.heading("Raters who agree least with the rest")
        terminal.table(found.raters.nsmallest(_SHOWN, "kappa"))
        if verdict is not None:
            terminal.heading("The alternative annotator test")
            terminal.say(verdict.explanation)
            terminal.table(verdict.table)
        job.list_outputs("Add --raters-out FILE for every rater, or --pairs-out FILE for pairs.")


def _has_scores(file: list[Path], reading: dict[str, Any]) -> bool:
    """Say whether a table's header calls its ratings scores."""
    from bayescal.io.formats import open_source
    from bayescal.io.request import Request
    from bayescal.io.table import key

    with suppress(DataError):  # the reader will say what is wrong with the file
        request = Request.of({name: reading[name] for name in flags.FILES}, (), kind="score")
        names = set(map(key, open_source(file, request).table(request).names))
        return bool(names & _SCORE_COLUMNS) and "label" not in names
    return False
