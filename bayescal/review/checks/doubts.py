"""What the scores cannot show, or show to be amiss, in words for the user."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bayescal.core.types import Codes, Floats
from bayescal.core.wording import counted, listed, option, quoted
from bayescal.data import Scores
from bayescal.review.checks.design import (
    connected_parts,
    count_matrix,
    describe_groups,
    rater_groups,
)
from bayescal.review.checks.surprises import describe
from bayescal.review.models.robust.pools import Pools

# Independent reviews of proposals have a reliability of about 0.35, and of video clips 0.8.
_MOST_RELIABILITY = 0.85
# The SD of what items borrow from their pools, as a share of the SD of their quality.
_MOST_BORROWED = 0.1
_MOST_RATERS_FOR_BRIDGES = 600
_LEAST_GROUP_SHARE, _LEAST_GROUP = 0.1, 5
_REMEDY = (
    "Have a few more raters score items of another group. If the groups should not be compared, "
    f"select by track, or name the track in {option('adjust')}."
)


def of_design(scores: Scores, track: Codes) -> Iterator[str]:
    """Say where the assignment cannot separate raters from items, or items from noise.

    Items are compared only within their `track`, since what tells tracks apart was adjusted for.
    """
    if count_matrix(scores).count_nonzero(axis=0).max() < 2:
        yield (
            "No rater scored two items, so a harsh rater cannot be told from noise, and "
            "calibration can add nothing to the raw mean."
        )
    elif count_splits(scores, track, least=1):
        yield (
            f"{describe_groups(scores, rater_groups(scores))} A harsh group cannot be told from a "
            f"group with weak items, so comparisons between groups rest on the priors. {_REMEDY}"
        )
    if bridges := find_bridges(scores, track):
        yield (
            f"Only {counted(len(bridges), 'rater')}, {listed(scores.raters[bridges])}, "
            f"{'links' if len(bridges) == 1 else 'link'} groups of raters who share no other "
            "items. Comparisons between the groups rest on those scores, and on their having been "
            f"given on one scale. {_REMEDY}"
        )
    if len(scores) == scores.n_items:
        yield (
            "No item has two scores, so the data cannot tell quality from noise, and the "
            "intervals and probabilities rest on the priors."
        )


def of_agreement(scores: Scores, variance: Floats) -> Iterator[str]:
    """Say so if the scores agree too well, given the `variance` of items, raters and noise."""
    items, _, noise = variance
    if len(scores) > scores.n_items and items > _MOST_RELIABILITY * (items + noise):
        yield (
            f"The scores of an item agree unusually well: {items / (items + noise):.0%} of their "
            "variation, apart from calibration, is shared. If the raters discussed the items or "
            "saw each other's scores, they share their errors too, which no model can see, and the "
            "intervals and probabilities are far too sure. If so, use the scores given before that."
        )


def of_raters(flag: pd.Series) -> Iterator[str]:
    """Name the flagged raters."""
    findings = {
        "backwards": "run against the others', and were read from the other end of the scale",
        "erratic": "look like guesses, and were set aside",
    }
    for name, finding in findings.items():
        if len(raters := flag.index[flag == name]):
            yield (
                f"The scores of {'rater' if len(raters) == 1 else 'raters'} {listed(raters)} "
                f"{finding}. Ask them, and correct or remove those scores."
            )


def of_slips(slips: pd.DataFrame, rank: pd.Series) -> Iterator[str]:
    """Name the scores that were set aside."""
    if len(slips):
        yield (
            f"{counted(len(slips), 'score')} counted for almost nothing, being far from the item's "
            f"others. {describe(slips, rank)} Check with the rater, and correct any slip."
        )


def of_borrowing(borrowed: pd.Series, quality: Floats) -> Iterator[str]:
    """Say so if items owe much of their quality to who reviewed them."""
    if np.std(borrowed) > _MOST_BORROWED * quality.std():
        up, down = borrowed.idxmax(), borrowed.idxmin()
        yield (
            "The items were not dealt out at random: those that share raters are alike in quality. "
            "So each estimate leans on who reviewed the item, beyond its own scores, from "
            f"{borrowed[down]:+.2g} points for item {quoted(down)} to {borrowed[up]:+.2g} for item "
            f"{quoted(up)}; see fit.borrowed. If that must not count, model='exact-mle' (--model) "
            "corrects for harshness alone."
        )


def count_splits(scores: Scores, track: Codes, least: float, without: Codes | None = None) -> int:
    """Count the breaks within tracks, between connected parts that have at least so many items."""
    part = connected_parts(scores, without)[1]
    large = np.bincount(part)[part] >= least
    return len(np.unique(np.c_[part, track][large], axis=0)) - len(np.unique(track[large]))


def find_bridges(scores: Scores, track: Codes) -> list[int]:
    """Return the one or two raters without whom a large part of the design would fall apart."""
    if scores.n_raters > _MOST_RATERS_FOR_BRIDGES or not len(pools := Pools.of(scores)):
        return []
    strain = (pools.item[:, scores.item] - pools.rater[:, scores.rater]).power(2).sum(axis=0)
    suspects = np.argsort(-np.bincount(scores.rater, strain))[:3]
    least = max(_LEAST_GROUP, _LEAST_GROUP_SHARE * scores.n_items)
    before = count_splits(scores, track, least)
    for bridges in (*suspects[:, None], suspects[:2]):
        if count_splits(scores, track, least, bridges) > before:
            return sorted(bridges.tolist())
    return []
