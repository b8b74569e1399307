"""Breaking rankings, or the order of each rater's scores, into pairs."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError, DataWarning, warn
from bayescal.core.types import Codes, Floats
from bayescal.core.wording import counted, listed, quoted
from bayescal.data.coding.log import Log
from bayescal.data.comparisons import TIE, Comparisons, arranged
from bayescal.data.ratings import Ratings
from bayescal.data.scores import Scores

#: In a long ranking each item meets twice this many others, which says nearly as much as all would.
_REACH = 20


def from_scores(scores: Scores, within: Hashable | None) -> Comparisons:
    """Do the work of `Comparisons.from_scores`."""
    if not isinstance(scores, Scores):
        raise DataError(
            f"from_scores takes what bayescal.read_scores returns, not a {type(scores).__name__}."
        )
    scores, log = scores.combined, Log()
    group = scores.rater
    if within is not None:
        part = pd.factorize(scores.covariate(within, of="rating"), sort=True)[0]
        if (part < 0).any():
            raise DataError(f"{quoted(within)} is blank for some scores. Fill it in.")
        group = np.unique(group * (part.max() + 1) + part, return_inverse=True)[1]
    cell = group * scores.n_items + scores.item
    merit = pd.Series(scores.sign * scores.score).groupby(cell).transform("mean").to_numpy()
    first = ~pd.Index(cell).duplicated()
    data = pairs_within(scores.subset(first), group[first], merit[first], log)
    for doubt in log.doubts:
        warn(doubt, DataWarning)
    notes, doubts = (*data.reading.notes, *log.notes), (*data.reading.doubts, *log.doubts)
    return replace(data, reading=replace(data.reading, notes=notes, doubts=doubts))


def pairs_within(
    ranked: Ratings,
    group: Codes,
    merit: Floats,
    log: Log,
    width: Floats | None = None,
    *,
    sides: bool = False,
) -> Comparisons:
    """Compare the items within each `group` of ratings.

    An item wins if its `merit` is greater by more than any `width`. With `sides`, each group is a
    pair whose first rating is the left.
    """
    first, second = np.sort(_pairs(group, ranked.item, log), axis=0)
    if not len(first):
        raise DataError("No rater judged two items together, so there is nothing to compare.")
    lead = merit[first] - merit[second]
    outcome = TIE - np.sign(lead).astype(int) * (abs(lead) > (0 if width is None else width[first]))
    left, right, rater = ranked.item[first], ranked.item[second], ranked.rater[first]
    of_pairs: dict[Hashable, pd.Categorical] = {}
    others = {}
    for name, covariate in ranked.covariates.items():
        one, other = (ranked._at_ratings(name)[side] for side in (first, second))
        if covariate.owner != "rating":
            others[name] = covariate
        elif np.array_equal(one.codes, other.codes):
            of_pairs[name] = one
        else:
            of_pairs |= {f"left_{name}": one, f"right_{name}": other}
    row, fields = arranged(left, right, outcome, rater, of_pairs, sides=sides)
    fields["covariates"] |= others
    if (clusters := ranked.clusters()) is not None and (clusters[first] == clusters[second]).all():
        fields["cluster"] = ranked.cluster
    first, second = first[row], second[row]
    # A pair is as sure as the less sure of its two ratings, and a blank level is the least.
    order = np.where(ranked.level < ranked.n_ordered_levels, ranked.level, -1)
    weaker = np.where(order[first] <= order[second], first, second)

    lost = ranked.items.delete(np.union1d(left, right))
    if len(lost):
        log.doubts.append(
            f"{counted(len(lost), 'item')} cannot be ranked, since no rater judged another item "
            f"with them: {listed(lost)}. Have them judged beside some other item."
        )
    data = Comparisons(
        **fields,
        items=ranked.items,
        raters=ranked.raters,
        levels=ranked.levels,
        level=ranked.level[weaker],
        has_blank_level=ranked.has_blank_level,
        expertise=None if ranked.expertise is None else ranked.expertise[weaker],
        ranking=None if sides else group[first].astype(np.int64),
        reading=replace(ranked.reading, unrated=(*ranked.reading.unrated, *lost)),
    )
    return data.subset(np.ones(len(data), dtype=bool))


def _pairs(group: Codes, item: Codes, log: Log) -> tuple[Codes, Codes]:
    """Seat each group's ratings in a ring, and pair those within reach of each other."""
    # A hash seats them, so that neither their ids nor their order decides who meets whom.
    seating = np.lexsort((pd.util.hash_array(group * (item.max() + 1) + item), group))
    sizes = np.bincount(group)
    size, start = sizes[group[seating]], (sizes.cumsum() - sizes)[group[seating]]
    seat = np.arange(len(group)) - start
    if sizes.max() > 2 * _REACH + 1:
        log.notes.append(f"In long rankings, each item was paired with {2 * _REACH} of the others.")
    first, second = [], []
    for apart in range(1, min(_REACH, int(sizes.max())) + 1):
        # Those who sit exactly opposite would otherwise meet twice.
        meets = (2 * apart < size) | ((2 * apart == size) & (seat < apart))
        first.append(seating[meets])
        second.append(seating[(start + (seat + apart) % size)[meets]])
    return np.concatenate(first), np.concatenate(second)
