"""``bayescal rank``: from a file of comparisons to a ranking and a selection."""

from pathlib import Path
from typing import Annotated, Any

import bayescal as bc
from bayescal.cli import flags
from bayescal.cli.flags import FITTING, SELECTING, WRITING, File, Formula, named_numbers, option
from bayescal.cli.job import Job, entries
from bayescal.cli.selecting import Selecting, with_selection
from bayescal.cli.summaries import summarize_scores
from bayescal.core.errors import DataError
from bayescal.core.wording import quoted

_MODELS = "A rule other than the recommended one: win-rate, exact-mle or plug-in."
_ADJUST = "Columns that each side has, such as length, to be held equal."
_BY = "The column of each item's track."
_ELO = "Add Elo ratings to the table of items. Their average is 1000."
_ANCHOR = "Add Elo ratings, with this item's rating fixed."
_DIFFERENCE = "Print the first item's quality less the second's."
_BEATS = "For every two items, the chance that the row's is the better."
_NEXT = "Choose so many pairs to compare next."
_SHOWN = 10
_SHARED = {name: flags.RATINGS[name] for name in ("covariates", "expertise", "levels", "missing")}


@flags.offering(flags.SELECTION, flags.FIT, flags.COMPARISONS, flags.IDS, _SHARED, flags.FILES)
def rank(
    file: File,
    by: Annotated[str | None, option(SELECTING, "COLUMN", _BY)] = None,
    elo: Annotated[bool, option(WRITING, None, _ELO, "--elo")] = False,
    anchor: Annotated[str | None, option(WRITING, "ITEM=RATING", _ANCHOR)] = None,
    difference: Annotated[list[str] | None, option(WRITING, "A,B", _DIFFERENCE)] = None,
    beats_out: Annotated[Path | None, option(WRITING, "FILE", _BEATS)] = None,
    next_pairs: Annotated[int | None, option(WRITING, "N", _NEXT)] = None,
    pairs_out: Annotated[Path | None, option(WRITING, "FILE", "The table of those pairs.")] = None,
    model: Annotated[str | None, option(FITTING, "NAME", _MODELS)] = None,
    adjust: Annotated[list[str] | None, option(FITTING, "A,B,...", _ADJUST)] = None,
    quality: Formula = None,
    advantage: Formula = None,
    **shared: Any,
) -> None:
    """Rank items, and select the best, from a file of comparisons or rankings."""
    job = Job(locals())
    from bayescal.decisions.ids import position

    with job.terminal.reporting():
        asked, adjusted = Selecting(job.flags), entries("adjust", adjust)
        anchored = named_numbers("--anchor", anchor, float, "gpt-4=1200") if anchor else None
        if len(two := entries("difference", difference)) not in (0, 2):
            raise DataError("--difference takes two items, such as --difference a,b.")
        if pairs_out and next_pairs is None:
            raise DataError("--pairs-out needs the number of pairs, as in --next-pairs 20.")
        data = job.read(bc.read_comparisons, [*asked.columns, *adjusted])
        asked.check(data)
        for item in (*two, *(anchored or ())):  # a mistyped name should not cost a fit
            position(data.items, item)
        fit = asked.settle(job.fit(bc.rank, data, adjust=adjusted), job.terminal)
        selection, items = asked.decide(fit), fit.items
        if elo or anchored:
            ratings = fit.elo(anchored).add_prefix("elo_").rename(columns={"elo_rating": "elo"})
            items = items.join(ratings)
        if next_pairs is not None:
            fit._need_posterior("--next-pairs")
            pairs = fit.next_pairs(next_pairs).set_index("left")
        tables = {
            "out": lambda: with_selection(items, selection),
            "beats_out": lambda: fit.beats,
            "pairs_out": lambda: pairs,
        }
        job.write(fit, tables, **asked.keywords)
        summarize_scores(job.terminal, fit, selection, plain="win_rate")
        asked.summarize(job.terminal, selection)
        if elo or anchored:
            job.terminal.heading("Highest Elo ratings")
            job.terminal.table(ratings.nlargest(_SHOWN, "elo"), digits=0)
        if two:
            job.terminal.heading(f"The quality of {quoted(two[0])} less that of {quoted(two[1])}")
            job.terminal.table(fit.difference(*two).to_frame("log-odds").T)
        if next_pairs is not None and not pairs_out:
            job.terminal.heading("Compare next")
            job.terminal.table(pairs, digits=3)
        job.list_outputs()
