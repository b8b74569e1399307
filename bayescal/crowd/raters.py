"""The columns of the tables of raters and levels."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from bayescal.core.types import Codes, Floats
from bayescal.crowd.models.mixture import one_coin
from bayescal.crowd.votes import cross_count, pin_gold, vote_counts
from bayescal.data import Labels
from bayescal.data.labels import NO_GOLD

#: The quantiles that bound a 90% interval.
BOUNDS = (0.05, 0.95)
# A spammer's skill is under this share of a typical rater's...
_SPAMMER_SKILL = 0.25
# ...and under this share even at its upper bound, this many standard errors higher.
_SPAMMER_BOUND = 0.6
_STANDARD_ERRORS = 2.33
_LEAST_LABELS = 10


def share_with_interval(right: Floats, group: Codes, size: int) -> Floats:
    """Return rows of each group's mean of `right` and the bounds of its Jeffreys interval."""
    n, hits = np.bincount(group, minlength=size), np.bincount(group, right, size)
    share = np.divide(hits, n, out=np.full(size, right.mean()), where=n > 0).clip(0, 1)
    lower, upper = (special.betaincinv(hits + 0.5, n - hits + 0.5, bound) for bound in BOUNDS)
    return np.array([share, np.minimum(lower, share), np.maximum(upper, share)])


def accuracy_table(group: Codes, index: pd.Index, accuracy: Floats) -> pd.DataFrame:
    """Lay out rows of accuracy and bounds beside the size of each group."""
    columns = dict(zip(("accuracy", "lower", "upper"), accuracy, strict=True))
    return pd.DataFrame({"n": np.bincount(group, minlength=len(index)), **columns}, index=index)


def gold_columns(labels: Labels, group: Codes, size: int) -> dict[str, Any]:
    """Count each group's labels on gold items, and the share right: missing if there are none."""
    if labels.gold is None:
        return {}
    truth = labels.gold[labels.item]
    n = np.bincount(group[truth != NO_GOLD], minlength=size)
    right = np.bincount(group[truth == labels.label], minlength=size)
    return {"n_gold": n, "gold_accuracy": right / np.where(n > 0, n, np.nan)}


def counted_confusions(labels: Labels, belief: Floats, raters: Codes) -> Floats:
    """Tally some raters' labels against the believed classes.

    Each row starts from one label at the overall accuracy, so that none is empty.
    """
    kept = np.isin(labels.rater, raters)
    row, item = np.searchsorted(raters, labels.rater[kept]), labels.item[kept]
    shape = (len(raters), labels.n_classes)
    tallies = [cross_count(row, labels.label[kept], shape, truth[item]) for truth in belief.T]
    overall = belief[labels.item, labels.label].mean(keepdims=True)
    counts = np.stack(tallies, axis=1) + one_coin(overall, labels.n_classes)
    return counts / counts.sum(axis=2, keepdims=True)


def flags(labels: Labels, reference: Floats | None) -> NDArray[np.str_]:
    """Mark the raters whose labels are unrelated to the class, or point away from it.

    Skill is agreement with `reference` beyond what the rater's own use of the classes would
    earn by chance, as a share of a perfect rater's. So always giving the commonest class shows
    no skill, however accurate it is. Without a reference the other raters' votes serve.
    """
    size, n_classes = labels.n_raters, labels.n_classes
    if reference is None:
        votes = vote_counts(labels)
        others = np.diff(labels.item_start) - 1.0
        pinned = pin_gold(np.zeros(votes.shape), labels)
        is_gold = pinned.any(axis=1)
        kept = (is_gold | (others > 0))[labels.item]
        own = np.where(is_gold, 0, 1 / np.maximum(others, 1))
        reference = pinned + votes * own[:, None]
    else:
        kept, own = np.ones(len(labels), dtype=bool), np.zeros(labels.n_items)
    item, rater, label = labels.item[kept], labels.rater[kept], labels.label[kept]
    n = np.bincount(rater, minlength=size)

    def mean(values: Any) -> Floats:
        return np.bincount(rater, values, size) / np.maximum(n, 1)

    chance, unevenness, spread = np.zeros((3, size))
    for k in range(n_classes):
        truth = reference[item, k] - own[item] * (label == k)
        share, use = mean(truth), mean(label == k)
        chance += share * use
        unevenness += share**2
        spread += mean(truth**2)
    agreement = mean(reference[item, label] - own[item])
    room = 1 - unevenness
    judged = (n >= _LEAST_LABELS) & (room > 1e-6)
    room = np.where(judged, room, 1)
    skill = (agreement - chance) / room
    if not (skilled := judged & (skill > 0)).any():
        return np.full(size, "")
    typical = np.average(skill[skilled], weights=(n * skill)[skilled])
    # The standard error of the skill of someone who guesses evenly.
    error = np.sqrt(np.maximum(spread - unevenness, 0) / n_classes / np.maximum(n, 1)) / room
    upper = skill + _STANDARD_ERRORS * error
    backwards = (upper < 0) & (skill < -_SPAMMER_SKILL * typical / (n_classes - 1))
    spammer = (skill < _SPAMMER_SKILL * typical) & (upper < _SPAMMER_BOUND * typical)
    return np.select([judged & backwards, judged & spammer], ["backwards", "spammer"], "")
