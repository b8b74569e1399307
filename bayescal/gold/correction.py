"""The correction: a regression of the known answers on what the raters said.

Thousands of agreeing ratings would outweigh a hundred known answers in a model that is slightly
wrong. So the model fits the ratings alone, and only the known answers inform this stage. Its prior
says that the model is about right. It is kept as plain arrays:

    mean, covariance    the posterior of the coefficients
    plain               each item's prediction without any known answer
    predicted           the same with them
    held_out            the same with all but the item's own, and those of its fold
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse, special

from bayescal.core.types import Arrays, Codes, Floats
from bayescal.data import Scores
from bayescal.gold.regression import (
    Categorical,
    Coefficients,
    Design,
    Likelihood,
    Normal,
    Term,
    folds,
)

_BUSY_RATERS = 40
#: Known scores this many standard deviations off, or times as spread, are on a scale of their own.
_OTHER_SCALE = 3.0
_LEAST_FOR_SPREAD = 10


def correct(
    terms: Sequence[Term], known: Floats, *, seed: int, chance: Floats | None = None
) -> Arrays:
    """Fit the correction of labels. An item's probabilities are the softmax of its terms' sum.

    Parameters
    ----------
    terms : sequence of Term
        With a row for each item and class.
    known : numpy.ndarray
        The known answers by item and class, with a row of zeros where there is none.
    seed : int
        Deals the known answers into folds.
    chance : numpy.ndarray, optional
        Each gold item's chance of having been drawn.
    """
    design, items = Design(terms), np.flatnonzero(known.any(axis=1))
    rows = np.arange(known.size).reshape(known.shape)
    weighted = known * _weights(chance, items, len(known))[:, None]

    def likelihood(items: Codes) -> Likelihood:
        return Categorical(design.matrix[rows[items].ravel()], weighted[items])

    found, sums = _cross_fit(design, likelihood, rows, items, seed)
    proba = {name: special.softmax(values, axis=1) for name, values in sums.items()}
    return {"mean": found.mean, "covariance": found.covariance, **proba}


def probabilities(terms: Sequence[Term], coefficients: Floats, n_classes: int) -> Floats:
    """Return the corrected probabilities of any items, by item and class."""
    return _softmax(Design(terms).matrix, coefficients, n_classes)


def probability_draws(
    terms: Sequence[Term], stage: Arrays, n_classes: int, count: int, rng: np.random.Generator
) -> Iterator[Floats]:
    """Yield `probabilities` for posterior draws of the coefficients."""
    matrix = Design(terms).matrix
    for coefficients in Coefficients(stage["mean"], stage["covariance"]).draws(count, rng):
        yield _softmax(matrix, coefficients, n_classes)


def known_scores(scores: Scores) -> Floats:
    """Return each item's gold, or else the mean of its reference raters' scores, or else NaN."""
    known = np.full(scores.n_items, np.nan)
    if scores.reference is not None:
        counted = scores.reference[scores.rater]
        n = np.bincount(scores.item, counted)
        known = np.bincount(scores.item, scores.score * counted) / np.where(n > 0, n, np.nan)
    return known if scores.gold is None else np.where(np.isnan(scores.gold), known, scores.gold)


def correct_scores(scores: Scores, first: Floats, *, seed: int) -> Arrays:
    """Fit the correction of scores, on whatever scale the known ones have.

    Parameters
    ----------
    scores : Scores
        All the scores, with gold or reference raters.
    first : numpy.ndarray
        Each item's quality by the other raters alone; NaN if none of them scored it.
    seed : int
        Deals the known scores into folds.
    """
    design, standard, own_unit = _score_design(scores, first)
    known = known_scores(scores)
    items = np.flatnonzero(~np.isnan(known + first))
    centre, unit = _units(known[items], standard[items], float(np.nanmean(first)), own_unit)
    truth, weight = (known - centre) / unit, _weights(scores.gold_chance, items, len(known))

    def likelihood(items: Codes) -> Normal:
        return Normal(design.matrix[items], truth[items], weight[items])

    found, sums = _cross_fit(design, likelihood, np.arange(len(known)), items, seed)
    return {
        "mean": found.mean,
        "covariance": found.covariance,
        **{name: centre + unit * values for name, values in sums.items()},
        "first": first,
        "unit": np.array([unit]),
        "error": np.array([likelihood(items).error(found)]),
        "rescaled": np.array([int(unit != own_unit)]),
    }


def quality_draws(scores: Scores, stage: Arrays, count: int, seed: int) -> Floats:
    """Return each item's known score, or else draws of it, shaped ``(draw, item)``."""
    known = known_scores(scores)
    draws = np.tile(np.where(np.isnan(known), stage["predicted"], known), (count, 1))
    unknown = np.isnan(known) & ~np.isnan(stage["first"])
    if count > 1 and unknown.any():
        rng = np.random.default_rng(seed)
        rows = _score_design(scores, stage["first"])[0].matrix[unknown]
        swings = Coefficients(stage["mean"], stage["covariance"]).draws(count, rng) @ rows.T
        swings += stage["error"] * rng.standard_normal(swings.shape)
        draws[:, unknown] += stage["unit"] * (swings - swings.mean(axis=0))
    low, high = scores.options[[0, -1]]
    on_scale = not stage["rescaled"].any() and not ((known < low) | (known > high)).any()
    return draws.clip(low, high) if on_scale and _is_discrete(scores) else draws


def _cross_fit(
    design: Design, likelihood: Callable[[Codes], Likelihood], rows: Codes, items: Codes, seed: int
) -> tuple[Coefficients, Arrays]:
    """Fit the known `items`, and return the terms' sums in the shape of `rows`."""
    found, parts = design.fit(likelihood(items)), folds(items, seed)
    means = [design.fit(likelihood(np.setdiff1d(items, part))).mean for part in parts]
    # The other items get the folds' mean, so that errors on the gold stand for theirs.
    at = {"plain": design.mean, "predicted": found.mean, "held_out": np.mean(means, axis=0)}
    sums = {name: (design.matrix @ mean)[rows] for name, mean in at.items()}
    for part, mean in zip(parts, means, strict=True):
        own = rows[part]
        sums["held_out"][part] = (design.matrix[own.ravel()] @ mean).reshape(own.shape)
    return found, sums


def _weights(chance: Floats | None, items: Codes, size: int) -> Floats:
    """Undo unequal chances, with weights that sum to the sample's effective size (Kish 1965)."""
    weights = np.ones(size)
    if chance is not None and len(drawn := items[~np.isnan(chance[items])]):
        inverse = 1 / chance[drawn]
        weights[drawn] = inverse * inverse.sum() / (inverse @ inverse)
    return weights


def _softmax(matrix: Any, coefficients: Floats, n_classes: int) -> Floats:
    return special.softmax((matrix @ coefficients).reshape(-1, n_classes), axis=1)


def _score_design(scores: Scores, first: Floats) -> tuple[Design, Floats, float]:
    """Return the design, and the standardised quality and the unit that it was made from.

    The terms are that quality, its square, and how each busy rater departs from it.
    """
    if scores.reference is not None and not scores.reference.all():
        kept = ~scores.reference[scores.rater]
    else:
        kept = np.ones(len(scores), dtype=bool)
    item, score = scores.item[kept], scores.score[kept]
    rater = np.unique(scores.rater[kept], return_inverse=True)[1]
    heard, n, unit = ~np.isnan(first), np.bincount(rater), float(score.std()) or 1.0
    standard = np.nan_to_num(first - first[heard].mean()) / unit
    departure = score / unit - standard[item]
    departure -= (np.bincount(rater, departure) / n)[rater]
    departure /= np.bincount(item)[item]
    by_rater = sparse.csr_array((departure, (item, rater)), shape=(len(first), len(n)))
    terms = [
        Term(heard[:, None] * 1.0, scale=1.0),
        Term(standard[:, None], mean=1.0, scale=0.4),
        Term((heard * (standard**2 - standard[heard].var()))[:, None], scale=0.1),
        Term(by_rater[:, np.argsort(-n, kind="stable")[:_BUSY_RATERS]], scale=0.5),
    ]
    return Design(terms), standard, unit


def _units(known: Floats, standard: Floats, centre: float, unit: float) -> tuple[float, float]:
    """Return the centre and unit of the known scores: the raters' own, unless they cannot be."""
    if len(known) < 2 or not np.ptp(known):
        return centre, unit
    far = abs(known.mean() - centre) > _OTHER_SCALE * unit
    wide = known.std() > _OTHER_SCALE * unit
    narrow = len(known) >= _LEAST_FOR_SPREAD and known.std() * _OTHER_SCALE < unit
    if far or wide or narrow:
        return known.mean() - known.std() * standard.mean(), known.std()
    return centre, unit


def _is_discrete(scores: Scores) -> bool:
    if scores.scale is not None or (scores.score == scores.score.round()).all():
        return True
    return 2 * len(scores.options) <= len(scores)
