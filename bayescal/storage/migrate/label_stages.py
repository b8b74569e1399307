"""Fits of labels of format 1 or 2: what followed their posterior, as today's stages.

The tempering of format 1, and the hedge and the gold's regression of format 2, are all values of
the calibration stage. The regression and the raters' tables were computed on loading, and are
computed here once, with the constants of their day.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from bayescal.core.types import Arrays, Codes, Floats
from bayescal.crowd import calibration
from bayescal.crowd.bayesian import BayesianLabelFit, modelled_accuracy
from bayescal.crowd.known import known_answers, truth_decides
from bayescal.crowd.mixture import affordable_draws
from bayescal.crowd.raters import mean_with_interval
from bayescal.data import Labels
from bayescal.inference import Posterior

_TAILS = (0.05, 0.95)
_TERMS = {
    "prior": (0.6, 0.4),
    "vote": (1.0, 1.0),
    "class": (0.0, 0.4),
    "rater": (0.0, 0.3),
    "confusion": (0.0, 0.4),
    "grade": (0.0, 1.5),
    "rater_grade": (0.0, 0.4),
    "class_grade": (0.0, 0.7),
}


def posterior(data: Labels, rule: Any, old: Posterior, seed: int) -> Posterior:
    """Return the posterior with its stages, and with the accuracies that its tables showed."""
    stages: dict[str, Arrays] = {}

    def so_far() -> BayesianLabelFit:
        return BayesianLabelFit(data, rule, replace(old, stages=dict(stages)), seed)

    stage = _prior(old.summaries, data, rule) if rule._calibrates else {}
    if stage or truth_decides(data):
        stages["calibration"] = stage | {"every_repeat": np.ones(())}
    fit = so_far()
    if truth_decides(data):
        stage, heard = fit._calibration, fit._inputs.n[:, 0] > 0
        stage = stage | {"unheard": fit._unpinned()[heard].mean(axis=0)}
        known = known_answers(data)
        stages["calibration"] = calibration.update(stage, fit._inputs, known, seed, _TERMS)
        counted = _counted(so_far())
        stages["accuracy"] = {name: rows[1:] for name, rows in counted.items()}
        tables = [_bounded(*rows) for rows in counted.values()]
    else:
        most = affordable_draws(4 * fit._mixtures().n_sources * data.n_classes**2, 2000)
        tables = [mean_with_interval(draws, _TAILS) for draws in modelled_accuracy(fit, most)]
    summaries = old.summaries | dict(zip(("rater_accuracy", "level_accuracy"), tables, strict=True))
    return replace(old, stages=stages, summaries=summaries)


def _prior(summaries: Arrays, data: Labels, rule: Any) -> Arrays:
    if "hedge_weights" in summaries:
        return {k.removeprefix("hedge_"): v for k, v in summaries.items() if k.startswith("hedge_")}
    correlation = summaries.get("error_correlation", 0) / getattr(rule, "subtypes", 1)
    if "doubt" in summaries or correlation <= 0:
        return {}
    ones, zero = np.ones(data.n_classes), np.zeros(())
    return {
        "discount": np.asarray(0.8 * correlation / (correlation + 0.01)),
        "shares": ones / data.n_classes,
        **dict.fromkeys(("bend", "lean", "floor"), zero),
        **dict.fromkeys(("vote_weights", "weights"), ones),
    }


def _counted(fit: BayesianLabelFit) -> Arrays:
    """Return rows of the accuracy and of its beta distribution, by rater and by level."""
    data, heard = fit.data, fit._inputs.heard

    def count(group: Codes, size: int, kept: Any) -> Floats:
        given, group = (data.item[kept], data.label[kept]), group[kept]
        right = fit._proba[given]
        n, hits = np.bincount(group, minlength=size), np.bincount(group, right, size)
        overall, used = right.mean(), n > 0
        excess = (hits[used] / n[used] - overall) ** 2 - right.var() / n[used]
        between = max(np.average(excess, weights=n[used]), 1e-9)
        weight = np.clip(overall * (1 - overall) / between - 1, 2, 50)
        mean = ((hits + weight * overall) / (n + weight)).clip(1e-9, 1 - 1e-9)
        drawn = [np.bincount(group, proba[given], size) for proba in fit._proba_draws(100)]
        variance = mean * (1 - mean) / (n + weight + 1) + np.var(drawn, axis=0) / (n + weight) ** 2
        trials = np.maximum(mean * (1 - mean) / variance - 1, 1)
        return np.array([mean, mean * trials + 0.5, (1 - mean) * trials + 0.5])

    by_rater = count(data.rater, data.n_raters, heard)
    if data.reference is not None and not heard.all():
        by_rater = np.where(data.reference, count(data.rater, data.n_raters, ~heard), by_rater)
    return {"rater": by_rater, "level": count(data.level, data.n_levels, slice(None))}


def _bounded(mean: Floats, a: Floats, b: Floats) -> Floats:
    lower, upper = (special.betaincinv(a, b, tail) for tail in _TAILS)
    return np.array([mean, np.minimum(lower, mean), np.maximum(upper, mean)])
