"""Accuracies estimated from agreement rates, and handed to the oracle's rule.

A level's skill is its accuracy on a scale from 0 at chance to 1. On that same scale, two
independent labels agree at the product of their skills.
"""

from dataclasses import dataclass
from itertools import pairwise
from math import isqrt
from typing import Any

import numpy as np
from scipy import optimize, sparse

from bayescal.core.errors import DataError
from bayescal.core.types import Codes, Floats
from bayescal.core.wording import listed
from bayescal.crowd.estimators.voting import LabelEstimator
from bayescal.crowd.patterns import fill_unused
from bayescal.crowd.results.fit import LabelFit
from bayescal.crowd.results.point import WeightedFit
from bayescal.data import Labels


@dataclass(frozen=True, kw_only=True)
class PlugIn(LabelEstimator[LabelFit]):
    """The vote weighted by accuracies that are estimated from how often labels agree.

    With several low labels and one high label per item this is Algorithm 1 of the paper. Any
    other design is fitted to its agreement rates by least squares, or refused if they do not
    identify the accuracies. Ties go to the expert.

    Parameters
    ----------
    split : bool
        Estimate from the first square root of the items only, as the paper's proof does: half
        for two low labels' agreement, half for the first low label's with the high one.

    References
    ----------
    Rastogi, Stelmakh, Shah and Balakrishnan. No Rose for MLE: Inadmissibility of MLE for
    Evaluation Aggregation Under Levels of Expertise.
    """

    split: bool = False

    def _fit(self, labels: Labels, seed: int) -> LabelFit:
        used = np.flatnonzero(np.bincount(labels.level))
        chance, n_ordered = 1 / labels.n_classes, int((used < labels.n_ordered_levels).sum())
        if self.split:
            skill = _two_skills(*_rescale(_split_agreement(labels, used), chance))
        else:
            pairs = _count_pairs(labels, labels.item, used)
            agreeing = _count_pairs(labels, labels.item * labels.n_classes + labels.label, used)
            _refuse_unidentified(pairs, labels.levels[used])
            product = _rescale(agreeing / np.maximum(pairs, 1), chance)
            if n_ordered == len(used) == 2 and pairs[1, 1] == 0:
                skill = _two_skills(*product[0])
            else:
                skill = _least_squares(product, pairs)
                if n_ordered:
                    skill[:n_ordered] = optimize.isotonic_regression(skill[:n_ordered]).x
        accuracy = 1 - (1 - chance) * (1 - skill)
        return WeightedFit(labels, self, seed, fill_unused(accuracy, labels))


def _rescale(agreement: Any, chance: float) -> Floats:
    return (agreement - chance) / (1 - chance)


def _two_skills(low_low: Any, low_high: Any) -> Floats:
    """Steps 1 to 3 of Algorithm 1. Low labels at chance leave the expert to be followed."""
    low = np.sqrt(np.maximum(low_low, 0))
    high = np.minimum(1, np.where(low > 0, low_high / np.where(low > 0, low, 1), low_high > 0))
    return np.maximum(0, np.where(low > high, (low + high) / 2, [low, high]))


def _count_pairs(labels: Labels, group: Codes, used: Codes) -> Floats:
    """Count the ordered pairs of labels within a group, by the levels of the two."""
    counts = sparse.csr_array((np.ones(len(labels)), (group, labels.level)))
    pairs = (counts.T @ counts).toarray() - np.diag(np.bincount(labels.level))
    return pairs[np.ix_(used, used)]


def _refuse_unidentified(pairs: Floats, levels: Any) -> None:
    """Products of skills fix a level's own only if a chain of odd length leads back to it."""
    linked = pairs > 0
    odd = linked
    for _ in levels:
        odd = odd | (odd @ linked @ linked)
    if not odd.diagonal().all():
        raise DataError(
            f"Agreement rates do not identify the accuracy of {listed(levels[~odd.diagonal()])}: "
            "they give at most a product of two accuracies. PlugIn needs items with two labels "
            "at one level, or three levels that meet. Use Expertise, whose prior fills the gap."
        )


def _least_squares(product: Floats, pairs: Floats) -> Floats:
    if len(pairs) == 1:
        return np.sqrt(np.maximum(product[0], 0))
    a, b = np.nonzero(pairs)
    weight = np.sqrt(pairs[a, b] / pairs.sum())
    return optimize.least_squares(
        lambda skill: weight * (skill[a] * skill[b] - product[a, b]),
        np.full(len(pairs), 0.5),
        bounds=(0, 1),
        gtol=1e-12,
    ).x


def _split_agreement(labels: Labels, used: Codes) -> Floats:
    half = isqrt(labels.n_items) // 2
    starts = labels.item_start[: 2 * half + 1]
    rows = [slice(start, stop) for start, stop in pairwise(starts)]
    low = [labels.label[row][labels.level[row] == used[0]] for row in rows]
    high = [labels.label[row][labels.level[row] == used[-1]] for row in rows]
    two_levels = len(used) == 2 and used[-1] < labels.n_ordered_levels
    if not (two_levels and half and min(map(len, low)) >= 2 and min(map(len, high)) >= 1):
        raise DataError(
            "PlugIn(split=True) needs two levels of expertise, and at least 4 items that each "
            "have two low labels and a high one. Leave split out for other designs."
        )
    low_low = [given[0] == given[1] for given in low[:half]]
    low_high = [low[item][0] == high[item][0] for item in range(half, 2 * half)]
    return np.mean([low_low, low_high], axis=1)
