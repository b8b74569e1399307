"""Predictive checks: whether panels simulated from a fit look like the real one."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from bayescal.core.wording import counted
from bayescal.data import Scores
from bayescal.inference import Diagnosis
from bayescal.inference.predictive import compare, verdict
from bayescal.review.checks.design import group_mean

REPLICAS = 400
_LEAST_SCORES = 5  # fewer say nothing about how a rater uses the scale

# For each check of the whole panel, what it means if the data lie below or above the replicas.
_PANEL_FINDINGS = {
    "disagreement within items": (
        "Scores of one item are closer together than the model expects.",
        "Scores of one item are further apart than the model expects.",
    ),
    "unevenness of disagreement": (
        "Raters disagree about all items more evenly than the model expects.",
        "Some items divide the raters much more than others, so their intervals are too narrow.",
    ),
    "exact agreement": (
        "Raters give an item the very same score less often than the model expects.",
        "Raters give an item the very same score more often than the model expects; they may "
        "have conferred, or share a favourite option.",
    ),
    "differences in raters' means": (
        "Raters' mean scores are more alike than the model expects; they may mark on a curve.",
        "Raters' mean scores differ more than the model expects.",
    ),
    "differences in raters' spreads": (
        "Raters spread their scores more alike than the model expects.",
        "Raters differ in how much of the scale they use more than the model expects.",
    ),
    "use of favourite options": (
        "Raters repeat a favourite option less often than the model expects.",
        "Raters repeat a favourite option more often than the model expects.",
    ),
}
_PASSED = (
    "Panels simulated from the model look like this one, in the agreement within items and in the "
    "raters' use of the scale."
)
_RATER_FINDINGS = {
    "rater's mean": "the mean score of",
    "rater's spread": "the spread of the scores of",
    "rater's favourite option": "the use of one favourite option by",
}


def check_replicas(scores: Scores, replicas: Iterable[np.ndarray]) -> Diagnosis:
    """Hold statistics of the scores against those of replicas, each a full set of scores."""
    options = scores.options
    discrete = scores.scale is not None or len(options) <= len(scores) / 4
    if discrete:
        midpoints = (options[1:] + options[:-1]) / 2
        replicas = (options[np.searchsorted(midpoints, replica)] for replica in replicas)
    busy = np.flatnonzero(np.bincount(scores.rater) >= _LEAST_SCORES)
    statistics = [
        _statistics(scores, values, busy, options if discrete else None)
        for part in ([scores.score], replicas)
        for values in part
    ]
    tables = []
    for check in (*_PANEL_FINDINGS, *_RATER_FINDINGS):
        if check in statistics[0]:
            values = np.array([found[check] for found in statistics]).reshape(len(statistics), -1)
            raters = scores.raters[busy] if check in _RATER_FINDINGS else [""]
            tables.append(compare(check, values[0], values[1:], raters))
    return verdict(tables, _PASSED, _explain)


def _statistics(
    scores: Scores, values: np.ndarray, busy: np.ndarray, options: np.ndarray | None
) -> dict[str, np.ndarray]:
    found = {}
    sizes = np.diff(scores.item_start)
    if (sizes > 1).any():
        spread = _mean_and_spread(values, scores.item, scores.n_items)[1][sizes > 1]
        found["disagreement within items"] = np.sqrt(np.mean(spread**2))
        found["unevenness of disagreement"] = spread.std()
        if options is not None:
            _, repeats = _repeats(values, scores.item, options)
            found["exact agreement"] = (repeats @ (repeats - 1)) / (sizes @ (sizes - 1))
    if len(busy):
        mean, spread = _mean_and_spread(values, scores.rater, scores.n_raters)
        found["rater's mean"], found["rater's spread"] = mean[busy], spread[busy]
        if len(busy) > 1:
            found["differences in raters' means"] = mean[busy].std()
            found["differences in raters' spreads"] = spread[busy].std()
        if options is not None:
            most = np.zeros(scores.n_raters, dtype=np.int64)
            np.maximum.at(most, *_repeats(values, scores.rater, options))
            found["rater's favourite option"] = most[busy] / np.bincount(scores.rater)[busy]
            found["use of favourite options"] = found["rater's favourite option"].mean()
    return found


def _mean_and_spread(
    values: np.ndarray, group: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray]:
    mean = group_mean(values, group, size)
    squares = np.bincount(group, (values - mean[group]) ** 2, size)
    return mean, np.sqrt(squares / np.maximum(np.bincount(group, minlength=size) - 1, 1))


def _repeats(
    values: np.ndarray, group: np.ndarray, options: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each option that occurs in a group, return that group and how often it occurs."""
    cells = group * len(options) + np.searchsorted(options, values)
    used, counts = np.unique(cells, return_counts=True)
    return used // len(options), counts


def _explain(failed: pd.DataFrame) -> str:
    findings = []
    for check, rows in failed.groupby("check", sort=False):
        if check in _RATER_FINDINGS:
            raters = counted(len(rows), "rater")
            findings.append(f"The model misses {_RATER_FINDINGS[check]} {raters}; see the table.")
        else:
            above = (rows["observed"] > rows["expected"]).all()
            findings.append(_PANEL_FINDINGS[str(check)][int(above)])
    advice = (
        "Read the intervals and probabilities with care, and see whether the selection holds "
        "under another model."
    )
    return " ".join([*findings, advice])
