"""``bayescal calibrate``: from a file of scores to a ranking and a selection."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import bayescal as bc
from bayescal.cli import options, selecting
from bayescal.cli.job import Job, entries
from bayescal.cli.options import FITTING, WRITING, option
from bayescal.cli.reading import EXPORTS, FILES, IDS, RATINGS, SCORES, TRUTH, with_flags
from bayescal.cli.selecting import Selecting, with_selection
from bayescal.cli.summaries import summarize_scores
from bayescal.core.errors import DataError
from bayescal.core.wording import listed

if TYPE_CHECKING:
    from bayescal.review import ScoreFit

_EXPLAIN = "Set out how an item got its result; with --anonymize, without raters' names."
_ADJUST = "Columns, such as a track, whose effect on scoring is taken out of quality."
_SAMPLE = "Draw so many items to have checked, spread over quality and any --by."
_GOLD_OUT = "The items to have checked. Fill in its column gold, and read it back with --gold."
_MODELS = "A rule other than the recommended one, such as offset, affine, monotone or mean."


@with_flags(IDS, SCORES, TRUTH, RATINGS, EXPORTS, FILES)
def calibrate(
    file: options.File,
    accept: selecting.Accept = None,
    by: selecting.By = None,
    budget: selecting.Budget = None,
    cost: selecting.Cost = None,
    maximize: selecting.Maximize = "rank",
    lottery_seed: selecting.LotterySeed = None,
    withdrawn: selecting.Withdrawn = None,
    explain: Annotated[list[str] | None, option(WRITING, "ITEM", _EXPLAIN)] = None,
    out: options.Out = None,
    raters_out: options.RatersOut = None,
    sample_gold: Annotated[int | None, option(WRITING, "N", _SAMPLE)] = None,
    gold_out: Annotated[Path | None, option(WRITING, "FILE", _GOLD_OUT)] = None,
    report: options.Report = None,
    titles: options.Titles = None,
    hide: options.Hide = None,
    anonymize: options.Anonymize = False,
    save: options.Save = None,
    model: Annotated[str | None, option(FITTING, "NAME", _MODELS)] = None,
    adjust: Annotated[list[str] | None, option(FITTING, "A,B,...", _ADJUST)] = None,
    quality: options.Formula = None,
    harshness: options.Formula = None,
    noise: options.Formula = None,
    ci_prob: options.CiProb = None,
    seed: options.Seed = 0,
    engine: options.Engine = None,
    draws: options.Draws = None,
    **reading: Any,
) -> None:
    """Rank items, and select the best, from a file of scores."""
    flags = dict(locals())
    job = Job(flags)
    with job.terminal.reporting():
        if (sample_gold is None) != (gold_out is None):
            raise DataError("--sample-gold and --gold-out go together: how many items, and where.")
        asked, adjusted = Selecting(flags), entries("adjust", adjust)
        scores = job.read(bc.read_scores, [*asked.columns, *adjusted])
        asked.check(scores)
        explained = _explained(scores, explain or [])
        fit = job.fit(bc.calibrate, scores, **{"adjust": adjusted} if adjusted else {})
        fit = asked.settle(fit, job.terminal)
        selection = asked.decide(fit)
        terms = {"k": asked.k, "lottery_seed": lottery_seed, **asked.conditions}
        tables = {
            "out": lambda: with_selection(_with_criteria(fit), selection),
            "raters_out": lambda: fit.raters,
        }
        if sample_gold is not None:
            plan = fit.sample_gold(sample_gold, by=by)
            tables["gold_out"] = lambda: plan.assign(gold=None)
        job.write(fit, tables, **terms)
        summarize_scores(job.terminal, fit, selection)
        asked.summarize(job.terminal, selection)
        for id_ in explained:
            job.terminal.heading(f"Item {id_}")
            job.terminal.say(fit.explain(id_, anonymize=anonymize, **terms))
        job.list_outputs()


def _with_criteria(fit: "ScoreFit") -> Any:
    criteria = fit.criteria
    return fit.items if criteria is None else fit.items.join(criteria, rsuffix=" (criterion)")


def _explained(scores: "bc.Scores", given: list[str]) -> list[str]:
    # An id may itself hold a comma.
    ids = [i for text in given for i in ([text] if text in scores.items else text.split(","))]
    if unknown := [id_ for id_ in ids if id_ not in scores.items]:
        raise DataError(f"--explain names items that have no scores: {listed(unknown)}.")
    return ids
