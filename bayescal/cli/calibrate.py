"""``bayescal calibrate``: from a file of scores to a ranking and a selection."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import bayescal as bc
from bayescal.cli import flags
from bayescal.cli.flags import FITTING, SELECTING, WRITING, File, Formula, option
from bayescal.cli.job import Job, entries
from bayescal.cli.selecting import Selecting, with_selection
from bayescal.cli.summaries import summarize_groups, summarize_scores
from bayescal.core.errors import DataError
from bayescal.core.wording import listed

if TYPE_CHECKING:
    from bayescal.review import ScoreFit

_EXPLAIN = "Set out how an item got its result; with --anonymize, without raters' names."
_ADJUST = "Columns, such as a track, whose effect on scoring is taken out of quality."
_MEANS = "Means"
_BY = "The column of each item's track, or of its group for --mean and --sample-gold."
_MEAN = "Estimate the items' mean quality, or with --by that of each group."
_MODELS = "A rule other than the recommended one, such as offset, affine, monotone or mean."


@flags.offering(flags.SELECTION, flags.FIT, flags.GROUPS, flags.SCORES, flags.READERS)
def calibrate(
    file: File,
    by: Annotated[str | None, option(SELECTING, "COLUMN", _BY)] = None,
    explain: Annotated[list[str] | None, option(WRITING, "ITEM", _EXPLAIN)] = None,
    mean: Annotated[bool, option(_MEANS, None, _MEAN, "--mean")] = False,
    means_out: Annotated[Path | None, option(WRITING, "FILE", "The table of means.")] = None,
    model: Annotated[str | None, option(FITTING, "NAME", _MODELS)] = None,
    adjust: Annotated[list[str] | None, option(FITTING, "A,B,...", _ADJUST)] = None,
    quality: Formula = None,
    harshness: Formula = None,
    noise: Formula = None,
    **shared: Any,
) -> None:
    """Rank items, and select the best, from a file of scores."""
    job = Job(locals())
    given, paired_on, sample_gold = job.flags, shared["paired_on"], shared["sample_gold"]
    with job.terminal.reporting():
        mean = mean or means_out is not None
        if paired_on and not (mean and by):
            raise DataError("--paired-on needs --mean, and --by to tell two groups apart.")
        if given["accept"] is None and given["budget"] is None and (mean or given["gold_out"]):
            given["by"] = None  # it names groups, and no tracks
        asked, adjusted = Selecting(given), entries("adjust", adjust)
        columns = [*asked.columns, *adjusted, *filter(None, [by, paired_on])]
        scores = job.read(bc.read_scores, columns)
        asked.check(scores)
        explained = _explained(scores, explain or [])
        fit = job.fit(bc.calibrate, scores, **{"adjust": adjusted} if adjusted else {})
        fit = asked.settle(fit, job.terminal)
        selection = asked.decide(fit)
        plan = None if sample_gold is None else _to_check(fit, sample_gold, by)
        means, gap = fit.mean(by=by) if mean else None, None
        if means is not None and (len(means) == 2 or paired_on):
            gap = fit.mean_difference(by=by, paired_on=paired_on)
        tables = {
            "out": lambda: with_selection(_with_criteria(fit), selection),
            "means_out": lambda: means,
            "gold_out": lambda: plan,
        }
        job.write(fit, tables, **asked.keywords)
        summarize_scores(job.terminal, fit, selection)
        asked.summarize(job.terminal, selection)
        if means is not None:
            summarize_groups(job.terminal, "Mean quality", means, gap)
        for id_ in explained:
            job.terminal.heading(f"Item {id_}")
            job.terminal.say(fit.explain(id_, anonymize=given["anonymize"], **asked.keywords))
        job.list_outputs()


def _with_criteria(fit: "ScoreFit") -> Any:
    criteria = fit.criteria
    return fit.items if criteria is None else fit.items.join(criteria, rsuffix=" (criterion)")


def _to_check(fit: "ScoreFit", n: int, by: str | None) -> Any:
    """Return the list for gold. It keeps what is known, since it takes the last list's place."""
    plan, data = fit.sample_gold(n, by=by), fit.data
    plan["gold"] = None if data.gold is None else data.gold[data.items.get_indexer(plan.index)]
    if data.scale is not None and data.positional:
        plan["gold"] = plan["gold"].map(dict(enumerate(data.scale, 1)))
    return plan


def _explained(scores: "bc.Scores", given: list[str]) -> list[str]:
    # An id may itself hold a comma.
    ids = [i for text in given for i in ([text] if text in scores.items else text.split(","))]
    if unknown := [id_ for id_ in ids if id_ not in scores.items]:
        raise DataError(f"--explain names items that have no scores: {listed(unknown)}.")
    return ids
