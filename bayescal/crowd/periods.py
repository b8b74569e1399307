"""Each rater's accuracy in each period, and whether it changed.

In a period, a rater's log odds of being right are those of their fitted confusion matrix plus a
shift. Its likelihood comes from their labels, given what the items' other labels say.
"""

from collections.abc import Callable, Hashable
from functools import cache

import numpy as np
import pandas as pd
from scipy import special

from bayescal.core.errors import DataError, DataWarning, warn
from bayescal.core.types import Codes, Floats, Mask
from bayescal.core.wording import counted, quoted
from bayescal.data import Labels

_COARSE, _FINE = np.linspace(-6, 6, 49), np.linspace(-6, 6, 1201)
_PRIOR = -((_FINE / 1.5) ** 2) / 2
#: Among raters who never change, a table flags anyone about this often.
_FALSE_ALARM = 0.02
_LEAST_CHANGE = 0.05
#: An item's raters are left out in at most this many turns.
_TURNS = 5
_MOST_ROUNDS = 3
_EDGE = 1e-4

#: Gives the class probabilities of the items that have any of the marked labels, from those alone.
type Classifier = Callable[[Mask], Floats]


def by_period(
    data: Labels,
    name: Hashable,
    classify: Classifier,
    confusions: Floats,
    accuracy: Floats,
    usual: Floats,
    tails: tuple[float, float],
) -> pd.DataFrame:
    """Return the table of `LabelFit.raters_by`.

    `confusions` and `accuracy` are each rater's in the fit. `usual` holds each item's class
    probabilities were none of its labels known.
    """
    period, names = pd.factorize(data.covariate(name, of="rating"), sort=True)
    if not len(names):
        raise DataError(f"No label has a value of {quoted(name)}.")
    if blank := int((period < 0).sum()):
        warn(f"Left out {counted(blank, 'label')} with no value of {quoted(name)}.", DataWarning)
    dated = np.flatnonzero(period >= 0)
    cells, cell = np.unique(data.rater[dated] * len(names) + period[dated], return_inverse=True)
    rater, when = np.divmod(cells, len(names))
    limit = special.chdtri(1, _FALSE_ALARM / max(int((np.bincount(rater)[rater] > 1).sum()), 1))
    order = np.argsort(cell, kind="stable")
    of_rater = np.split(order, np.flatnonzero(np.diff(rater[cell[order]])) + 1)

    # One rater's bad week makes the others disagree with the consensus too. So the clearest change
    # in each period is set aside, and the rest are judged again without it.
    aside = np.zeros(len(cells), dtype=bool)
    for _ in range(_MOST_ROUNDS):
        heard = np.ones(len(data), dtype=bool)
        heard[dated[aside[cell]]] = False
        belief = _beliefs(data, classify, heard, usual)[dated]
        rows = []
        for at in of_rater:
            who = rater[cell[at[0]]]
            heights, curve = _likelihood(
                belief[at], data.label[dated[at]], cell[at], confusions[who]
            )
            rows.append(_judge(heights, curve, accuracy[who], limit, tails))
        mean, lower, upper, evidence = np.hstack(rows)
        fresh = pd.Series(evidence)[(evidence > 0) & ~aside]
        if not fresh.size or not (np.bincount(when[evidence > 0]) > 1).any():
            break
        aside[fresh.groupby(when[fresh.index]).idxmax()] = True

    index = pd.MultiIndex([data.raters, names], [rater, when], names=["rater", name])
    columns = {"accuracy": mean, "lower": lower, "upper": upper, "changed": evidence > 0}
    return pd.DataFrame({"n": np.bincount(cell), **columns}, index=index)


def _beliefs(data: Labels, classify: Classifier, heard: Mask, usual: Floats) -> Floats:
    """For each label, return its item's class probabilities from other raters' `heard` labels."""
    pair = np.unique(data.item * data.n_raters + data.rater, return_inverse=True)[1]
    turn = (pair - np.minimum.reduceat(pair, data.item_start[:-1])[data.item]) % _TURNS
    belief = np.empty((len(data), data.n_classes))
    for number in np.unique(turn):
        out, proba = turn == number, usual.copy()
        if (kept := heard & ~out & np.isin(data.item, data.item[out])).any():
            proba[np.unique(data.item[kept])] = classify(kept)
        belief[out] = proba[data.item[out]]
    return belief


def _likelihood(
    belief: Floats, label: Codes, cell: Codes, confusion: Floats
) -> tuple[Floats, Floats]:
    """Return one rater's log-likelihood by period and shift, and their accuracy by shift."""
    rows, confusion = np.arange(len(label)), confusion + _EDGE
    mistakes = confusion - np.diag(np.diag(confusion))
    odds = np.log(np.diag(confusion) / mistakes.sum(axis=1))[:, None]
    right = special.expit(odds + _COARSE)
    mistaken = belief * (mistakes / mistakes.sum(axis=1, keepdims=True)).T[label]
    chance = belief[rows, label, None] * right[label] + mistaken @ (1 - right)
    starts = np.flatnonzero(np.diff(cell, prepend=-1))
    heights = np.add.reduceat(np.log(chance), starts) @ _refiner()
    return heights, belief.mean(axis=0) @ special.expit(odds + _FINE)


@cache
def _refiner() -> Floats:
    """Return the matrix that takes a smooth curve from the coarse grid to the fine one."""
    from scipy.interpolate import CubicSpline

    return CubicSpline(_COARSE, np.eye(len(_COARSE)))(_FINE).T


def _judge(
    heights: Floats, curve: Floats, accuracy: float, limit: float, tails: tuple[float, float]
) -> Floats:
    """Return rows of each period's accuracy, its bounds, and the evidence for a change or 0."""
    # Over all periods together, the rater is as accurate as the fit says.
    pooled = special.softmax(heights.sum(axis=0) + _PRIOR) @ curve
    offset = np.diff(special.logit(np.clip([pooled, accuracy], _EDGE, 1 - _EDGE)))
    curve = special.expit(special.logit(curve) + offset)
    mass = special.softmax(heights + _PRIOR, axis=1)
    mean = mass @ curve
    lower, upper = (curve[(mass.cumsum(axis=1) >= tail).argmax(axis=1)] for tail in tails)

    evidence = np.zeros(len(heights))
    while len(steady := np.flatnonzero(evidence == 0)) > 1:
        own, together = heights[steady], heights[steady].sum(axis=0)
        rest = together - own
        ratio = 2 * (own.max(axis=1) + rest.max(axis=1) - together.max())
        ratio[np.abs(mean[steady] - curve[(rest + _PRIOR).argmax(axis=1)]) < _LEAST_CHANGE] = 0
        # Two periods differ from each other alike, and then it is the later that changed.
        worst = len(steady) - 1 - ratio[::-1].round(6).argmax()
        if ratio[worst] < limit:
            break
        evidence[steady[worst]] = ratio[worst]
    return np.array([mean, np.minimum(lower, mean), np.maximum(upper, mean), evidence])
