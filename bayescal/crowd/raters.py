"""The columns of the tables of raters and levels."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from bayescal.core.types import Arrays, Codes, Floats
from bayescal.crowd.mixture import one_coin
from bayescal.crowd.votes import cross_count, pin_gold, vote_counts
from bayescal.data import Labels
from bayescal.data.labels import NO_GOLD

#: Counted accuracies are drawn toward the overall one by the weight of so many labels.
_POOLING = 4
_EDGE = 1e-9
# A spammer's skill is under this share of a typical rater's...
_SPAMMER_SKILL = 0.25
# ...and under this share even at its upper bound, this many standard errors higher.
_SPAMMER_BOUND = 0.6
_STANDARD_ERRORS = 2.33
_LEAST_LABELS = 10


def share_with_interval(
    right: Floats, group: Codes, size: int, tails: tuple[float, float]
) -> Floats:
    """Return rows of each group's mean of `right` and the bounds of its Jeffreys interval."""
    n, hits = np.bincount(group, minlength=size), np.bincount(group, right, size)
    share = np.divide(hits, n, out=np.full(size, right.mean()), where=n > 0).clip(0, 1)
    lower, upper = (special.betaincinv(hits + 0.5, n - hits + 0.5, bound) for bound in tails)
    return np.array([share, np.minimum(lower, share), np.maximum(upper, share)])


def counted_accuracy(labels: Labels, proba: Floats, draws: Iterable[Floats]) -> Arrays:
    """Return the two rows of the beta posterior of each rater's accuracy, and of each level's.

    A label is right with the chance that `proba` gives its class, of which there are `draws`.
    """
    groups = {"rater": (labels.rater, labels.n_raters), "level": (labels.level, labels.n_levels)}
    given, found = (labels.item, labels.label), {}
    right = proba[given]
    hits = [[np.bincount(g, draw[given], size) for g, size in groups.values()] for draw in draws]
    # Reference raters are not drawn toward the others' accuracy, nor the others toward theirs.
    side = np.zeros(labels.n_raters, int) if labels.reference is None else 1 * labels.reference
    usual = (np.bincount(side[labels.rater], right) + 0.5) / (np.bincount(side[labels.rater]) + 1)
    for (name, (group, size)), drawn in zip(groups.items(), zip(*hits, strict=True), strict=True):
        n = np.bincount(group, minlength=size) + _POOLING
        prior = usual[side] if name == "rater" else right.mean()
        mean = ((np.bincount(group, right, size) + _POOLING * prior) / n).clip(_EDGE, 1 - _EDGE)
        unsure = np.bincount(group, right * (1 - right), size) + np.var(drawn, axis=0)
        trials = np.maximum(1 / (1 / (n + 1) + unsure / (n**2 * mean * (1 - mean))) - 1, 1)
        found[name] = np.array([mean * trials, (1 - mean) * trials])
    return found


def mean_with_interval(draws: Floats, tails: tuple[float, float]) -> Floats:
    """Return rows of the mean and the bounds of each row of draws."""
    return np.vstack([draws.mean(axis=1), np.quantile(draws, tails, axis=1)])


def beta_with_interval(shapes: Floats, tails: tuple[float, float]) -> Floats:
    """Return rows of the mean and the bounds of beta distributions."""
    mean = shapes[0] / shapes.sum(axis=0)
    lower, upper = (special.betaincinv(shapes[0], shapes[1], tail) for tail in tails)
    return np.array([mean, np.minimum(lower, mean), np.maximum(upper, mean)])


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
    counts = np.stack(tallies, axis=1) + _one_label(labels, belief)
    return counts / counts.sum(axis=2, keepdims=True)


def confusion_draws(
    labels: Labels, belief: Floats, truths: Codes, count: int, rng: np.random.Generator
) -> Iterator[Floats]:
    """Yield draws around every rater's `counted_confusions`, given draws of the items' classes."""
    n_classes, prior = labels.n_classes, _one_label(labels, belief)
    for truth in rng.integers(len(truths), size=count):
        row = labels.rater * n_classes + truths[truth, labels.item]
        counts = cross_count(row, labels.label, (labels.n_raters * n_classes, n_classes))
        mass = rng.gamma(counts.reshape(-1, n_classes, n_classes) + prior) + np.finfo(float).tiny
        yield mass / mass.sum(axis=2, keepdims=True)


def _one_label(labels: Labels, belief: Floats) -> Floats:
    return one_coin(belief[labels.item, labels.label].mean(keepdims=True), labels.n_classes)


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
