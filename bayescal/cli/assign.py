"""``bayescal assign``: from lists of items and raters to who reviews what."""

from pathlib import Path
from typing import Annotated

import typer

import bayescal as bc
from bayescal.cli.flags import WRITING, option
from bayescal.cli.job import Job
from bayescal.core.wording import counted

_ASSIGNING = "Assigning"
_OUT = "The assignment: .csv, .xlsx, .parquet, .json, or - for standard output."


def assign(
    items: Annotated[
        Path, typer.Argument(metavar="ITEMS", help="A table of items, or their ids, one to a line.")
    ],
    raters: Annotated[
        Path,
        typer.Argument(metavar="RATERS", help="The same of raters, with any column 'capacity'."),
    ],
    per_item: Annotated[int, option(_ASSIGNING, "N", "The number of raters for each item.")] = 3,
    conflicts: Annotated[
        Path | None, option(_ASSIGNING, "FILE", "A table of forbidden pairs: item and rater.")
    ] = None,
    bids: Annotated[
        Path | None, option(_ASSIGNING, "FILE", "A table of item, rater and bid; higher is keener.")
    ] = None,
    capacity: Annotated[
        int | None, option(_ASSIGNING, "N", "The most items for a rater who states no capacity.")
    ] = None,
    seed: Annotated[int, option(_ASSIGNING, "N", "The same seed gives the same result.")] = 0,
    out: Annotated[Path, option(WRITING, "FILE", _OUT)] = Path("-"),
) -> None:
    """Assign raters to items: at random, with even loads, and so that they can be calibrated."""
    job = Job(locals())
    from bayescal.io import write_table
    from bayescal.io.lists import read_ids, read_pairs

    with job.terminal.reporting():
        job.check_outputs()
        item_ids, rater_table = read_ids(items, "item").index, read_ids(raters, "rater")
        limits = rater_table["capacity"]
        wishes = None if bids is None else read_pairs(bids, "bid")
        with job.terminal.working("Assigning"):
            plan = bc.assign(
                item_ids,
                rater_table.index,
                per_item,
                conflicts=None if conflicts is None else read_pairs(conflicts),
                capacity=limits if capacity is None else limits.fillna(capacity),
                bids=wishes,
                seed=seed,
            )
        write_table(plan, out)
        loads = plan["rater"].value_counts().reindex(rater_table.index, fill_value=0)
        each = loads.max() if loads.nunique() == 1 else f"{loads.min()} to {loads.max()}"
        job.terminal.say(
            f"Assigned {counted(len(plan), 'review')} of {counted(len(item_ids), 'item')} to "
            f"{counted(len(loads), 'rater')}, who have {each} each."
        )
        if wishes is not None:
            wanted = len(plan.merge(wishes[wishes["bid"] > 0].drop_duplicates()))
            job.terminal.say(f"{wanted:,} of them went to a rater who bid for the item.")
        job.list_outputs()
