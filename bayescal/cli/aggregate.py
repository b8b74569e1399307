"""``bayescal aggregate``: from a file of labels to an answer for each item."""

from pathlib import Path
from typing import Annotated, Any

import bayescal as bc
from bayescal.cli import flags
from bayescal.cli.flags import FITTING, WRITING, File, Formula, option
from bayescal.cli.job import Job
from bayescal.cli.summaries import summarize_groups, summarize_labels
from bayescal.core.errors import DataError

_RATES = "Rates"
_MODELS = "A rule other than the recommended one, such as one-coin, expertise or majority-vote."


@flags.offering(flags.FIT, flags.GROUPS, flags.LABELS, flags.READERS)
def aggregate(
    file: File,
    proba_out: Annotated[
        Path | None, option(WRITING, "FILE", "Each item's probability of each class.")
    ] = None,
    rate: Annotated[
        str | None, option(_RATES, "CLASS", "Estimate how common this class, or question, is.")
    ] = None,
    by: Annotated[
        str | None,
        option(_RATES, "COLUMN", "A rate, or equal gold, for each value, such as a system."),
    ] = None,
    rates_out: Annotated[Path | None, option(WRITING, "FILE", "The table of rates.")] = None,
    model: Annotated[str | None, option(FITTING, "NAME", _MODELS)] = None,
    prevalence: Formula = None,
    accuracy: Formula = None,
    **shared: Any,
) -> None:
    """Find each item's class, and how sure it is, from a file of labels."""
    job = Job(locals())
    paired_on, sample_gold = shared["paired_on"], shared["sample_gold"]
    with job.terminal.reporting():
        if rate is None and ((by and sample_gold is None) or paired_on or rates_out):
            raise DataError("--by, --paired-on and --rates-out need --rate, the class to count.")
        if paired_on and not by:
            raise DataError("--paired-on needs --by, the column that tells two groups apart.")
        data = job.read(bc.read_labels, filter(None, [by, paired_on]))
        if sample_gold is not None and data.questions is not None:
            raise DataError("--sample-gold needs one question. Name its column in --label.")
        fit = job.fit(bc.aggregate, data)
        plan = None if sample_gold is None else fit.sample_gold(sample_gold, by=by).assign(gold="")
        if plan is not None and "known" in plan:
            plan.loc[plan["known"], "gold"] = fit.labels.map(str)
        rates = None if rate is None else fit.rate(rate, by=by)
        two_groups = rates is not None and len(rates) == 2 and rates.index.nlevels == 1
        gap = None
        if two_groups or paired_on:
            gap = fit.rate_difference(rate, by=by, paired_on=paired_on)
        tables = {
            "out": lambda: fit.items,
            "proba_out": lambda: fit.proba,
            "rates_out": lambda: rates,
            "gold_out": lambda: plan,
        }
        job.write(fit, tables)
        summarize_labels(job.terminal, fit)
        if rates is not None:
            summarize_groups(job.terminal, f"Rate of {rate}", rates, gap)
        job.list_outputs()
