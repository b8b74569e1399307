"""Fits of scores in format 1 or 2: what their tables computed on loading."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayescal.core.types import Arrays, Floats
from bayescal.data import Scores
from bayescal.inference import Posterior
from bayescal.review.criteria import Criteria, repeated_cells
from bayescal.review.fit import gold_stages
from bayescal.review.structure import originals, repeats


def posterior(data: Scores, rule: Any, old: Posterior, seed: int) -> Posterior:
    """Return the posterior with the gold's stage, and with summaries as the tables show them."""
    summaries = dict(old.summaries)
    if "harshness" in summaries:
        summaries["harshness"] = data.sign * summaries["harshness"]
    if isinstance(rule, Criteria):
        summaries |= _weights(data, old) | _without_repeats(data, summaries)
        old = replace(old, coords={"criterion": data.criteria} | old.coords)
    return replace(old, summaries=summaries, stages=gold_stages(data, summaries["quality"], seed))


def _without_repeats(data: Scores, summaries: Arrays) -> Arrays:
    """Keep the verdicts on each rater's first review of an item, which now stands for them all."""
    if "trust" not in summaries:
        return {}
    reviews = np.unique(originals(repeats(data.combined)))
    ratings = np.sort(np.unique(repeated_cells(data), return_index=True)[1])
    return {"trust": summaries["trust"][reviews], "slip": summaries["slip"][ratings]}


def _weights(data: Scores, old: Posterior) -> Arrays:
    """Return the draws of the criteria's weights, in points of the overall score for a point."""
    if not data.has_overall:
        count = len(data.coords["question"])
        return {"weight": np.full((1, count), 1 / count if data.weights is None else data.weights)}
    if not old.draws.keys() >= {"weight", "weight_sd"}:
        return {}
    unit = np.array([_unit(column[~np.isnan(column)]) for column in data.by_review.T])
    ratio = unit[-1] / unit[:-1]
    return {"weight": ratio * old.pooled("weight"), "rater_sd": ratio * old.pooled("weight_sd")}


def _unit(score: Floats) -> float:
    """Return a column's SD, without the scores that those releases took for strays."""
    values, counts = np.unique(score, return_counts=True)
    while len(values) > 3:
        gap = int(np.diff(values).argmax()) + 1
        kept = max(slice(gap), slice(gap, None), key=lambda side: counts[side].sum())
        near = values[gap] - values[gap - 1] <= 3 * np.ptp(values[kept])
        if near or counts[kept].sum() < (1 - 0.1) * len(score) or len(values[kept]) < 3:
            break
        values, counts = values[kept], counts[kept]
    return float(np.repeat(values, counts).std()) if len(values) > 1 else 1.0
