"""The flags that commands share, in groups: the readers' keywords, selecting and the outputs."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from bayescal.core.errors import DataError

type Flags = dict[str, Any]

READING, FITTING, SELECTING, WRITING = "Reading", "Fitting", "Selecting", "Writing"
_DEFAULTS = {"seed": 0, "maximize": "rank"}


def option(panel: str, metavar: str | None, text: str, *names: str) -> Any:
    """Describe an option and the section of the help page that lists it."""
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel=panel)


def _flag(metavar: str, text: str, kind: Any = str, panel: str = READING) -> Any:
    return Annotated[kind | None, option(panel, metavar, text)]


def _list(text: str, panel: str = READING) -> Any:
    return _flag("A,B,...", text, list[str], panel)


def _switch(name: str, text: str, panel: str = READING) -> Any:
    return Annotated[bool, option(panel, None, text, name)]


def _file(text: str) -> Any:
    return _flag("FILE", text, Path, WRITING)


File = Annotated[
    list[Path],
    typer.Argument(
        metavar="FILE...",
        readable=False,
        help="Tables of ratings or exports from a tool, a folder or zip of them, or - for standard "
        "input.",
    ),
]

Formula = Annotated[
    str | None, option(FITTING, "FORMULA", "What this depends on, such as '~ pages + (1|track)'.")
]

IDS: Flags = {
    "item": _list("The column that names the items, or several that make one id."),
    "rater": _list("The column that names the raters, or several that make one id."),
    "cluster": _flag("COLUMN", "The column that groups ratings, such as a prompt, or 'none'."),
    "ignore": _list("Columns or rows that hold no ratings."),
    "where": _flag("COLUMN=VALUE", "Read only the rows that have this value."),
}
LABELS: Flags = {
    "label": _list("The column or question that holds the labels, or several."),
    "classes": _flag("A,B,...", "The possible answers."),
    "ordered": _switch("--ordered", "The classes run from low to high."),
    "multilabel": _switch("--multilabel", "Each cell lists any number of labels."),
    "probabilities": _list("The columns of each rater's probability of each class."),
    "probability": _flag("COLUMN", "The column of the rater's probability of their label."),
    "features": _flag("FILE", "A table of items and numbers, such as embeddings.", Path),
    "classifier": _flag("FILE", "A table of items and a classifier's probabilities.", Path),
}
SCORES: Flags = {
    "score": _flag("COLUMN", "The column or question that holds the scores."),
    "scale": _flag("A,B,...", "The options, worst to best."),
    "best": _flag("END", "Which end of the scores is best: high or low."),
    "criteria": _list("The columns or questions of the criteria."),
    "weights": _flag("2,1,...", "The criteria's weights, with no overall --score."),
}
COMPARISONS: Flags = {
    "winner": _flag("COLUMN", "The column of the winner, or one for each judge."),
    "loser": _flag("COLUMN", "The column of the item that lost."),
    "left": _flag("COLUMN", "The column of the item shown on the left, or first."),
    "right": _flag("COLUMN", "The column of the item shown on the right, or second."),
    "tie": _flag("COLUMN", "A column that marks ties, with 1 or true."),
    "count": _flag("COLUMN", "A column that says how many comparisons each row stands for."),
    "outcomes": _flag(
        "A,B,...", "Your words in --winner for left, right and ties; | joins several."
    ),
    "rank": _flag("COLUMN", "For rankings, the column of each --item's rank; 1 is best."),
    "ranking": _flag(
        "COLUMN", "The column that tells a rater's rankings apart, or of 'x > y > z'."
    ),
}
TRUTH: Flags = {
    "gold": _flag("FILE", "A table of items whose true answer is known.", Path),
    "gold_is_random": _switch("--gold-is-random", "The gold items are a random sample of all."),
    "gold_chance": _flag("FILE", "The list drawn for gold, with each item's chance.", Path),
    "reference": _list("Raters whose judgment is the truth."),
}
RATINGS: Flags = {
    "question": _flag("COLUMN", "The column that names each row's question or criterion."),
    "covariates": _list("Further columns to keep, such as a track."),
    "expertise": _flag("COLUMN", "The column or question of expertise, or 'none'."),
    "levels": _flag("A,B,...", "The levels of expertise, low to high."),
    "missing": _list("Words that mean no answer."),
    "duplicates": _flag(
        "RULE", "For repeated ratings: keep, first, last, error, or mean of scores."
    ),
    "layout": _flag("NAME", "long, wide, items-in-rows or items-in-columns."),
}
EXPORTS: Flags = {
    "format": _flag(
        "NAME",
        "table, hotcrp, openreview, easychair, cmt, labelstudio, mturk, toloka, prodigy, argilla, "
        "qualtrics, googleforms, inspect or promptfoo.",
    ),
    "groups": _flag("FILE", "OpenReview's groups file.", Path),
    "invitation": _flag("NAME", "OpenReview's name for a review."),
    "keep_rejected": _switch("--keep-rejected", "Keep rejected crowd work, and withdrawn papers."),
}
FILES: Flags = {
    "sheet": _flag("NAME", "The sheet of a workbook, or the key of JSON records."),
    "encoding": _flag("NAME", "The encoding of a text file."),
    "separator": _flag("MARK", "The mark between the cells of a text file, or 'tab'."),
    "decimal": _flag("MARK", "The decimal mark: '.' or ','."),
}
#: What `read_labels` and `read_scores` share.
READERS = IDS | TRUTH | RATINGS | EXPORTS | FILES
FIT: Flags = {
    "ci_prob": _flag("P", "The probability of every interval; 0.9 by default.", float, FITTING),
    "seed": _flag("N", "The same seed gives the same result.", int, FITTING),
    "engine": _flag("NAME", "auto, gibbs or nuts.", str, FITTING),
    "draws": _flag("N", "Draws per chain, if sampling needs more.", int, FITTING),
    "out": _file("The table of items: .csv, .xlsx, .parquet, .json, or - for standard output."),
    "raters_out": _file("The table of raters."),
    "report": _file("One HTML page about the result."),
    "titles": _file("A table of items and their titles, for the report."),
    "hide": _list("Items to leave off the report.", WRITING),
    "anonymize": _switch("--anonymize", "Replace raters' names with codes in the report.", WRITING),
    "save": _file("The whole fit, for bayescal.load."),
}
SELECTION: Flags = {
    "accept": _flag("K", "Select the best K items, or quotas such as A=10,B=5.", str, SELECTING),
    "budget": _flag(
        "N", "The most to spend: an amount, A=5000,B=2000, or a column of budgets.", str, SELECTING
    ),
    "cost": _flag("COLUMN", "The column of each item's cost.", str, SELECTING),
    "maximize": _flag(
        "GOAL", "Spend down the ranking (rank), or for the most quality (total).", str, SELECTING
    ),
    "lottery_seed": _flag("N", "Draw the winners by lottery, by their chances.", int, SELECTING),
    "withdrawn": _list("Items that cannot be selected; their ratings still count.", SELECTING),
}
GROUPS: Flags = {
    "paired_on": _flag("COLUMN", "What two groups' items share, such as the prompt.", str, FITTING),
    "sample_gold": _flag("N", "Draw so many items to have checked, for --gold-out.", int, WRITING),
    "gold_out": _file("The items to check: fill it in, for --gold."),
}


def named_numbers[T](
    flag: str, text: str, number: Callable[[str], T], example: str
) -> dict[str, T]:
    """Read a flag's list of names and numbers, such as ``low=2,high=1``."""
    values: dict[str, T] = {}
    for entry in text.split(","):
        name, _, value = (part.strip() for part in entry.rpartition("="))
        if name in values:
            raise DataError(f"{flag} names {name!r} twice.")
        try:
            values[name] = number(value if name else "")
        except ValueError:
            raise DataError(f"{flag} takes a list such as {example}, not {entry!r}.") from None
    return values


def offering[Command: Callable[..., None]](*groups: Flags) -> Callable[[Command], Command]:
    """Offer these flags on a command, which receives them as its ``**shared``."""

    def offer(command: Command) -> Command:
        *own, _ = inspect.signature(command).parameters.values()
        added = [
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=False if annotation.__origin__ is bool else _DEFAULTS.get(name),
                annotation=annotation,
            )
            for group in groups
            for name, annotation in group.items()
        ]
        command.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        return command

    return offer
