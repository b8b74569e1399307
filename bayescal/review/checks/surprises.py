"""Scores that the other scores did not lead one to expect, and raters who give many."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from bayescal.core.types import Codes, Floats
from bayescal.core.wording import counted, quoted
from bayescal.data import Scores

#: A score with a lower p is warned of if it decides a selection.
ODD = 0.002
#: A slip is warned of in any case if so few honest panels have a score as odd.
FALSE_ALARM = 0.05
# One rater's odds of being a rogue must be this many times the number of raters, and better than
# even, since the more raters there are, the more an unlucky one will look like a rogue.
_ODDS_PER_RATER = 0.1
_NAMED = 5


class LeftOut(NamedTuple):
    """What the other scores say of some scores, each in turn.

    Attributes
    ----------
    rows : the scores' positions in the data
    expected : the score that its rater was expected to give
    p : the chance of a careful score as far out, on either side
    without, trusted : how far its item's quality moves if it is left out, or taken at face value
    """

    rows: Codes
    expected: Floats
    p: Floats
    without: Floats
    trusted: Floats


def roughly_left_out(
    score: Floats, expected: Floats, noise: Floats, pull: Floats, leverage: Floats
) -> LeftOut:
    """Leave each score out of a fit that trusts them all, as if it were linear and normal.

    A point of score moves its item's quality by `pull`, and its own `expected` by `leverage`.
    """
    error = (score - expected) / (1 - leverage)
    p = 2 * special.ndtr(-np.abs(error) * np.sqrt(1 - leverage) / noise)
    return LeftOut(np.arange(len(score)), score - error, p, -pull * error, np.zeros(len(score)))


def flags(kind: Floats) -> np.ndarray:
    """Flag raters, given each one's chances of being careful, backwards and any other kinds."""
    careful, backwards = kind[:, 0], kind[:, 1]
    rogue = 1 - careful > careful * max(1, _ODDS_PER_RATER * len(kind))
    return np.where(rogue, np.where(2 * backwards > 1 - careful, "backwards", "erratic"), "")


def tabulate(data: Scores, left_out: LeftOut, merit: Floats, below: float) -> pd.DataFrame:
    """List the scores whose p is `below` this, oddest first, by their positions in the data.

    `merit` is the items' quality, turned so that high is best.
    """
    order = np.argsort(left_out.p, kind="stable")[: np.count_nonzero(left_out.p < below)]
    rows, ranked = left_out.rows[order], np.sort(merit)
    own = merit[data.item[rows]]

    def rank_after(change: Floats) -> Codes:
        moved = own + data.sign * change[order]
        return 1 + len(merit) - np.searchsorted(ranked, moved, side="right") - (own > moved)

    columns = {
        "item": data.items[data.item[rows]],
        "rater": data.raters[data.rater[rows]],
        "score": data.score[rows],
        "expected": left_out.expected[order],
        "p": left_out.p[order],
        "rank_without": rank_after(left_out.without),
        "rank_trusted": rank_after(left_out.trusted),
    }
    return pd.DataFrame(columns, index=pd.Index(rows, name="rating"))


def decisive(
    odd: pd.DataFrame, rank: pd.Series, selected: pd.Series, track: pd.Series | None
) -> pd.DataFrame:
    """Keep the scores that, left out or trusted, take their item across the cut of `selected`.

    A selected item crosses if it falls behind the first who was passed over, and another if it
    overtakes the last who was selected. Those are of its own `track`, if there are tracks.
    """
    odd, rank, crosses = odd[odd["item"].isin(selected.index)], rank.loc[selected.index], []
    track = pd.Series(0 if track is None else track.to_numpy(), selected.index)
    for item, *ranks in odd[["item", "rank_without", "rank_trusted"]].itertuples(index=False):
        rivals = rank[(track == track[item]) & (selected != selected[item])]
        if selected[item]:
            crosses.append(max(ranks) >= rivals[rivals > rank[item]].min())
        else:
            crosses.append(min(ranks) <= rivals[rivals < rank[item]].max())
    return odd[np.array(crosses, dtype=bool)]


def describe(odd: pd.DataFrame, rank: pd.Series) -> str:
    """Say who gave the first few of these scores to what, and what each does to its rank."""
    sentences = [
        f"Rater {quoted(row.rater)} gave item {quoted(row.item)} {row.score:g}"
        f"{f' for {quoted(row.question)}' if getattr(row, 'question', '') != '' else ''} where "
        f"{row.expected:.3g} was expected: it ranks {rank[row.item]}, and would rank "
        f"{row.rank_without} without that score and {row.rank_trusted} with it at face value."
        for row in odd.head(_NAMED).itertuples()
    ]
    if len(odd) > _NAMED:
        sentences.append(f"fit.surprises() lists {counted(len(odd) - _NAMED, 'other')}.")
    return " ".join(sentences)
