"""``bayescal calibrate``: from a file of scores to a ranking and a selection."""

from typing import Annotated, Any

import bayescal as bc
from bayescal.cli import options
from bayescal.cli.job import Job, entries
from bayescal.cli.options import FITTING, option
from bayescal.cli.reading import EXPORTS, FILES, IDS, RATINGS, SCORES, TRUTH, with_flags
from bayescal.cli.summaries import summarize_scores
from bayescal.core.errors import DataError

_SELECTING = "Selecting"
_MODELS = "A rule other than the recommended one, such as offset, affine, monotone or mean."


@with_flags(IDS, SCORES, TRUTH, RATINGS, EXPORTS, FILES)
def calibrate(
    file: options.File,
    accept: Annotated[int | None, option(_SELECTING, "K", "Select the best K items.")] = None,
    lottery_seed: Annotated[
        int | None,
        option(_SELECTING, "N", "Draw the K by lottery, each with its chance of being among them."),
    ] = None,
    withdrawn: Annotated[
        list[str] | None,
        option(_SELECTING, "A,B,...", "Items that cannot be selected; their scores still count."),
    ] = None,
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
    """Rank items, and select the best, from a file of scores."""
    job = Job(locals())
    with job.terminal.reporting():
        if accept is None and (lottery_seed is not None or withdrawn):
            raise DataError("--lottery-seed and --withdrawn need --accept, the number to select.")
        scores = job.read(bc.read_scores)
        among = _candidates(scores, entries("withdrawn", withdrawn))
        most = scores.n_items if among is None else len(among)
        if accept is not None and not 1 <= accept <= most:
            raise DataError(
                f"--accept must be from 1 to {most}, the number of items, not {accept}."
            )
        fit = job.fit(bc.calibrate, scores)
        if accept is None:
            selection = None
        elif lottery_seed is None:
            selection = fit.select(accept, among=among)
        else:
            selection = fit.lottery(accept, lottery_seed, among=among)
        tables = {"out": lambda: _items(fit, selection), "raters_out": lambda: fit.raters}
        job.write(fit, tables, k=accept, among=among, lottery_seed=lottery_seed)
        summarize_scores(job.terminal, fit, selection)
        if lottery_seed is not None:
            job.terminal.say(
                f"\nThe selection is a lottery, drawn with seed {lottery_seed}. It is expected to "
                f"hold {fit.lottery_cost(accept, among=among):.1f} fewer of the truly best "
                f"{accept} than the fixed selection would."
            )
        job.list_outputs()


def _candidates(scores: Any, withdrawn: list[str]) -> Any:
    from bayescal.core.wording import listed

    if not withdrawn:
        return None
    if unknown := [item for item in withdrawn if item not in scores.items]:
        raise DataError(f"--withdrawn names items that have no scores: {listed(unknown)}.")
    return scores.items[~scores.items.isin(withdrawn)]


def _items(fit: Any, selection: Any) -> Any:
    """Return the table of items, best first, with any selection beside it."""
    table = fit.items
    if selection is not None:
        # A withdrawn item has no chance, and is not selected.
        widened = selection.reindex(table.index).fillna(0).astype(selection.dtypes)
        table = table.join(widened)
    return table.sort_values("rank", kind="stable")
