"""``bayescal aggregate``: from a file of labels to an answer for each item."""

from pathlib import Path
from typing import Annotated, Any

import bayescal as bc
from bayescal.cli import options
from bayescal.cli.job import Job
from bayescal.cli.options import FITTING, WRITING, option
from bayescal.cli.reading import EXPORTS, FILES, IDS, LABELS, RATINGS, TRUTH, with_flags
from bayescal.cli.summaries import summarize_labels

_MODELS = "A rule other than the recommended one, such as one-coin, expertise or majority-vote."


@with_flags(IDS, LABELS, TRUTH, RATINGS, EXPORTS, FILES)
def aggregate(
    file: options.File,
    out: options.Out = None,
    proba_out: Annotated[
        Path | None, option(WRITING, "FILE", "Each item's probability of each class.")
    ] = None,
    raters_out: options.RatersOut = None,
    report: options.Report = None,
    titles: options.Titles = None,
    hide: options.Hide = None,
    anonymize: options.Anonymize = False,
    save: options.Save = None,
    model: Annotated[str | None, option(FITTING, "NAME", _MODELS)] = None,
    seed: options.Seed = 0,
    engine: options.Engine = None,
    draws: options.Draws = None,
    **reading: Any,
) -> None:
    """Find each item's class, and how sure it is, from a file of labels."""
    job = Job(locals())
    with job.terminal.reporting():
        fit = job.fit(bc.aggregate, job.read(bc.read_labels))
        tables = {
            "out": lambda: fit.items,
            "proba_out": lambda: fit.proba,
            "raters_out": lambda: fit.raters,
        }
        job.write(fit, tables)
        summarize_labels(job.terminal, fit)
        job.list_outputs()
