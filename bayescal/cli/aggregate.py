"""``bayescal aggregate``: from a file of labels to an answer for each item."""

from pathlib import Path
from typing import Annotated

import bayescal as bc
from bayescal.cli import options
from bayescal.cli.job import Job
from bayescal.cli.options import FITTING, READING, WRITING, option
from bayescal.cli.summaries import summarize_labels

_MODELS = "A rule other than the recommended one, such as one-coin, expertise or majority-vote."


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
    item: options.Item = None,
    rater: options.Rater = None,
    label: Annotated[
        list[str] | None,
        option(READING, "COLUMN", "The column or question that holds the labels, or several."),
    ] = None,
    question: options.Question = None,
    multilabel: Annotated[
        bool, option(READING, None, "Each cell lists any number of labels.", "--multilabel")
    ] = False,
    ordered: Annotated[
        bool, option(READING, None, "The classes run from low to high.", "--ordered")
    ] = False,
    classes: Annotated[str | None, option(READING, "A,B,...", "The possible answers.")] = None,
    gold: Annotated[
        Path | None, option(READING, "FILE", "A table of items whose class is known.")
    ] = None,
    gold_is_random: options.GoldIsRandom = False,
    reference: options.Reference = None,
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
