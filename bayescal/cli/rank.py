"""``bayescal rank``: from a file of comparisons to a ranking and a selection."""

from typing import Annotated, Any

import bayescal as bc
from bayescal.cli import options, selecting
from bayescal.cli.job import Job
from bayescal.cli.options import FITTING, option
from bayescal.cli.reading import COMPARISONS, FILES, IDS, RATINGS, with_flags
from bayescal.cli.selecting import Selecting, with_selection
from bayescal.cli.summaries import summarize_scores

_MODELS = "A rule other than the recommended one: win-rate, exact-mle or plug-in."
_SHARED = {name: RATINGS[name] for name in ("covariates", "expertise", "levels", "missing")}


@with_flags(COMPARISONS, IDS, _SHARED, FILES)
def rank(
    file: options.File,
    accept: selecting.Accept = None,
    by: selecting.By = None,
    budget: selecting.Budget = None,
    cost: selecting.Cost = None,
    maximize: selecting.Maximize = "rank",
    lottery_seed: selecting.LotterySeed = None,
    withdrawn: selecting.Withdrawn = None,
    out: options.Out = None,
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
    """Rank items, and select the best, from a file of comparisons or rankings."""
    flags = dict(locals())
    job = Job(flags)
    with job.terminal.reporting():
        asked = Selecting(flags)
        data = job.read(bc.read_comparisons, asked.columns)
        asked.check(data)
        fit = asked.settle(job.fit(bc.rank, data), job.terminal)
        selection = asked.decide(fit)
        tables = {
            "out": lambda: with_selection(fit.items, selection),
            "raters_out": lambda: fit.raters,
        }
        job.write(fit, tables, k=asked.k, lottery_seed=lottery_seed, **asked.conditions)
        summarize_scores(job.terminal, fit, selection, plain="win_rate")
        asked.summarize(job.terminal, selection)
        job.list_outputs()
