"""How impressions become scores: between cut points, or by a slip, a guess or a copy.

A rater is careful, or reads the scale backwards, or ignores quality: by guessing evenly over the
scale, by guessing with the habits of the panel, or by giving the best score to a few items and the
worst to the rest. The first two kinds may slip, and a slip is an even guess. Any rater's repeat
may copy one of their earlier scores of the item. All of these are summed out.

`xp` and `point` are as in `bayescal.review.equations`.
"""

from collections.abc import Iterable, Iterator
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from bayescal.core.types import Arrays, Codes, Floats
from bayescal.data import Scores
from bayescal.inference import Posterior
from bayescal.review import equations
from bayescal.review.base import Forecast
from bayescal.review.equations import batches, normal_cdf, summed
from bayescal.review.scale import Scale, bin_of, is_discrete, log_normal_mass, midpoints
from bayescal.review.structure import ScoreStructure

CAREFUL, BACKWARDS = range(2)
# In SDs of noise, an edge this far away stands for an open end; infinity has no gradient.
_OPEN = 100.0
# The chances that a strategic rater gives the worst score, the best, and any at random.
_WORST, _BEST, _ANY = 0.8, 0.17, 0.03
# Mistakes are judged from as many draws as make so many scores in all, within these bounds.
_VISITS, _LEAST_DRAWS, _MOST_DRAWS = 2_000_000, 100, 400


class Impressions(NamedTuple):
    """All that the chances of the scores depend on.

    Attributes
    ----------
    mean, noise, factor : by score, its impression's mean and SD, and a factor on its cut points
    heights : by rater and knot, their cut point
    copying : the chance that a repeat is a copy
    """

    mean: Any
    noise: Any
    factor: Any
    heights: Any
    copying: Any


class _Bins(NamedTuple):
    """The scores' bins.

    Attributes
    ----------
    knot, along, beyond : for each edge, the rater's knot below it, its share of the way to the
        next, and how far beyond that an open one lies; lower then upper, as stated then mirrored
    guess : by kind of guesser and score, its chance
    later, echo : by score, 1 if it is a repeat, and the share of the earlier ones that equal it
    """

    knot: list[Any]
    along: list[Any]
    beyond: list[Any]
    guess: Any
    later: Any
    echo: Any


def guesses(data: Scores, scale: Scale) -> Floats:
    """Return each option's chance under each kind of guesser."""
    width = np.gradient(scale.options)
    # Habits are no finer than the bend, or they would fit a fine scale's gaps and so win.
    stretch = np.r_[0, 1 + scale.located[0][CAREFUL, :-1], len(scale) + 1]
    given = stretch[bin_of(scale.options, data.score)]
    habit = (np.bincount(given, minlength=len(scale) + 2) + 0.5)[stretch]
    tactics = _ANY * width / width.sum()
    tactics[[0, -1]] += (_WORST, _BEST)[:: data.sign]
    guess = np.array([width, habit * width / np.bincount(stretch, width)[stretch], tactics])
    return guess / guess.sum(axis=1, keepdims=True)


def impressions(xp: Any, structure: ScoreStructure, point: Any) -> Impressions:
    """Return how each score's rater sees its item."""
    terms, scale, dims = equations.latent(xp, structure, point), structure.scale, structure.dims
    item, rater, level = structure.item, structure.rater, structure.level
    mean, noise = xp.take(terms.item, item, axis=-1), xp.take(terms.noise, level, axis=-1)
    if "slope_z" in dims:
        mean = mean * xp.take(terms.slopes, rater, axis=-1)
    mean, factor = mean + xp.take(terms.offset, rater, axis=-1), xp.ones_like(mean)
    if "part" in dims and xp is not np:  # it cancels, but is a term of the model like any other
        better, harsher = equations.part_levels(structure, point)
        mean = mean + better[item] - harsher[rater]
    if "shift" in dims:
        shift, zoom = equations.adjusted(xp, structure, point, structure.shifted)
        usual_shift, usual_zoom = equations.adjusted(
            xp, structure, point, structure.average_shifted
        )
        mean, factor = mean + shift - usual_shift, factor * xp.exp(zoom - usual_zoom)
    if "noise" in structure.regressions:
        noise = noise * xp.exp(equations.formula_term(xp, structure, point, "noise"))
    if (own := equations.own_term(point, "noise")) is not None:
        noise = noise * xp.exp(own)
    if "repeat_z" in dims:
        share = point["repeat_share"][..., None]
        repeated, shared = structure.pair >= 0, point["repeat_z"][..., structure.pair]
        mean = mean + repeated * noise * xp.sqrt(share) * shared
        noise = noise * xp.sqrt(1 - repeated * share)
    knots = scale.place(scale.knots).T
    heights = equations.product(xp, terms.slopes, knots) if structure.ordered else None
    copying = point["copying"] if "copying" in dims else xp.zeros_like(point["mean"])
    return Impressions(mean, noise, factor, heights, copying)


def echoes(xp: Any, structure: ScoreStructure, option: Any) -> tuple[Floats, Any]:
    """Return by score whether it is a repeat, and the share of the earlier ones that equal it."""
    (later, earlier), size = structure.precedents, len(structure.item)
    count = np.bincount(later, minlength=size)
    same = 1 - xp.minimum(abs(option[later] - option[earlier]), 1)
    return (count > 0).astype(float), summed(xp, same / count[later], later, size)


def _bins(xp: Any, structure: ScoreStructure, score: Any) -> _Bins:
    scale, constant = structure.scale, np.asarray if xp is np else xp.as_tensor
    option, top = xp.searchsorted(midpoints(scale.options), score), len(scale.options) - 1
    padded: list[Any] = [np.pad(values, ((0, 0), (1, 1)), "edge") for values in scale.located]
    segment, along = padded
    along = along / np.maximum(np.diff(scale.knots), np.finfo(float).tiny)[segment]
    beyond, first = np.r_[-_OPEN, np.zeros(top), _OPEN], structure.rater * len(scale.knots)
    readings = (option, top - option)[: len(structure.kinds)]
    edges = [(kind, at + side) for kind, at in enumerate(readings) for side in range(2)]
    return _Bins(
        [first + constant(segment[kind])[at] for kind, at in edges],
        [constant(along[kind])[at] for kind, at in edges],
        [constant(beyond)[at] for _, at in edges],
        [constant(chances)[option] for chances in structure.guess],
        *(echoes(xp, structure, option) if "copying" in structure.dims else (None, None)),
    )


def _bounds(xp: Any, bins: _Bins, seen: Impressions) -> list[Any]:
    """Return the edges of the bins, in SDs of noise from the mean impression."""
    heights = seen.heights.reshape((*tuple(seen.heights.shape)[:-2], -1))
    scaled, centre, bounds = seen.factor / seen.noise, seen.mean / seen.noise, []
    for knot, along, beyond in zip(bins.knot, bins.along, bins.beyond, strict=True):
        below, above = (xp.take(heights, knot + k, axis=-1) for k in range(2))
        bounds.append(scaled * (below + along * (above - below)) - centre + beyond)
    return bounds


def _chances(
    xp: Any, structure: ScoreStructure, bins: _Bins, bounds: list[Any], copying: Any
) -> list[Any]:
    """Return each score's chance under each kind of rater."""
    below, slip = [normal_cdf(xp, bound) for bound in bounds], structure.slip
    meant = [(1 - slip) * (below[k + 1] - below[k]) + slip * bins.guess[0] for k in (0, 2)]
    if bins.echo is None:
        return meant + bins.guess
    fresh, copy = 1 - copying[..., None] * bins.later, copying[..., None] * bins.echo
    return [fresh * chance + copy for chance in meant + bins.guess]


def _by_rater(xp: Any, structure: ScoreStructure, chances: list[Any]) -> list[Any]:
    """Return, by kind and rater, the log chance of that kind together with all their scores."""
    rater, size = structure.rater, int(structure.rater.max()) + 1
    return [
        np.log(prior) + summed(xp, xp.log(chance), rater, size)
        for prior, chance in zip(structure.kinds, chances, strict=True)
    ]


def _log_sum(xp: Any, logs: list[Any]) -> Any:
    top = reduce(xp.maximum, logs)
    return top + xp.log(sum(xp.exp(log - top) for log in logs))


def _log_likelihood(
    xp: Any, structure: ScoreStructure, bins: _Bins, seen: Impressions, *, pointwise: bool = True
) -> Any:
    """Return the log chance of all the scores, with each rater's shared among theirs.

    A score's share is its chance given the rater's others, plus an equal part of the rest. NUTS
    needs only the sum, so unless they are `pointwise` the shares are simply equal.
    """
    bounds, rater = _bounds(xp, bins, seen), structure.rater
    if not structure.slip:
        if xp is np:
            return log_normal_mass(*bounds)
        import pymc as pm

        return log_normal_mass(bounds[0], bounds[1], xp, partial(pm.logcdf, pm.Normal.dist()))
    chances, load = _chances(xp, structure, bins, bounds, seen.copying), np.bincount(rater)
    joint = _by_rater(xp, structure, chances)
    whole = _log_sum(xp, joint)
    if not pointwise:
        return (whole / load)[rater]
    others = [joint[kind][..., rater] - xp.log(chance) for kind, chance in enumerate(chances)]
    own = whole[..., rater] - _log_sum(xp, others)
    return own + ((whole - summed(xp, own, rater, len(load))) / load)[..., rater]


def logp(structure: ScoreStructure, value: Any, *seen: Any, pointwise: bool) -> Any:
    """Return for PyMC the log-likelihood of an ordered model."""
    import pytensor.tensor as pt

    bins = _bins(pt, structure, value)
    return _log_likelihood(pt, structure, bins, Impressions(*seen), pointwise=pointwise)


def simulate(
    structure: ScoreStructure, *seen: Any, rng: np.random.Generator, size: Any = None
) -> Floats:
    """Return new scores at one draw, from raters whose kinds are drawn anew. PyMC passes `size`."""
    (mean, noise, factor, heights, copying), scale = seen, structure.scale
    height, rater = rng.normal(mean, noise) / factor, structure.rater
    if not structure.ordered:
        return scale.centre + scale.unit * height
    gaps = np.maximum(np.diff(heights), np.finfo(float).eps)[rater]
    covered = np.clip((height[:, None] - heights[rater, :-1]) / gaps, 0, 1) @ np.diff(scale.knots)
    # Rounding must not leave an impression above every cut point short of the last edge.
    reached = np.where(height < heights[rater, 0], -np.inf, scale.knots[0] + covered + 1e-9)
    option, mirrored = (np.searchsorted(edges, reached) for edges in scale.edges)
    if structure.slip:
        kind = rng.choice(len(structure.kinds), len(heights), p=structure.kinds)[rater]
        even, *others = (rng.choice(len(row), len(rater), p=row) for row in structure.guess)
        option = np.choose(kind, [option, len(scale.options) - 1 - mirrored, even, *others])
        slipped = (kind <= BACKWARDS) & (rng.random(len(rater)) < structure.slip)
        option = np.where(slipped, even, option)
    if "copying" in structure.dims:
        later, earlier = structure.precedents
        order = np.lexsort((rng.random(len(later)), later))
        copies, first = np.unique(later[order], return_index=True)
        for copy, source in zip(copies, earlier[order][first], strict=True):
            option[copy] = option[source if rng.random() < copying else copy]
    return scale.options[option]


def _normal_bounds(data: Scores, scale: Scale, seen: Impressions) -> tuple[Floats, Floats, Floats]:
    """Return the bounds and log-likelihood of normal scores: of bins, if the scale is discrete."""
    mean, sd = scale.centre + scale.unit * seen.mean, scale.unit * seen.noise
    if not is_discrete(data):
        error = (data.score - mean) / sd
        return error, error, -(error**2) / 2 - np.log(sd * np.sqrt(2 * np.pi))
    edges = np.r_[-np.inf, midpoints(data.options), np.inf]
    option = bin_of(data.options, data.score)
    low, high = ((edges[option + side] - mean) / sd for side in range(2))
    return low, high, log_normal_mass(low, high)


def log_likelihoods(
    structure: ScoreStructure, data: Scores, draws: Iterable[Arrays]
) -> Iterator[Floats]:
    """Yield at each draw the chances of the bins, or densities if the scale is continuous."""
    options = structure.scale.options
    width = 1.0 if is_discrete(data) else np.gradient(options)[bin_of(options, data.score)]
    bins = _bins(np, structure, data.score) if structure.ordered else None
    for batch in batches(structure, draws):
        seen = impressions(np, structure, batch)
        if bins is None:
            yield from _normal_bounds(data, structure.scale, seen)[2]
        else:
            yield from _log_likelihood(np, structure, bins, seen) - np.log(width)


def _expected(structure: ScoreStructure, seen: Impressions, rows: Any) -> Floats:
    """Return the scores that careful raters are expected to give."""
    scale, (steps, rise) = structure.scale, structure.scale.steps
    mean, noise, factor = (values[..., rows, None] for values in seen[:3])
    if not structure.ordered:
        return scale.centre + scale.unit * mean[..., 0]
    slopes = np.diff(seen.heights) / np.maximum(np.diff(scale.knots), np.finfo(float).tiny)
    cuts = (slopes @ steps.T)[..., structure.rater[rows], :]
    return scale.options[0] + scale.unit * special.ndtr((mean - factor * cuts) / noise) @ rise


def forecasts(
    structure: ScoreStructure, data: Scores, posterior: Posterior, rows: Codes, most: int
) -> Forecast:
    """Return what some draws say of some scores. A backwards rater's are read from their end."""
    scale, found = structure.scale, []
    kind = posterior.summaries.get("kind", np.eye(BACKWARDS + 1)[0 * data.rater])
    kind = kind[data.rater[rows]].T
    turned = kind[BACKWARDS] > 0.5
    bins = _bins(np, structure, data.score) if structure.ordered else None
    if bins is not None:
        by_row = ([values[rows] for values in field] for field in bins[:4])
        repeats = (None if values is None else values[rows] for values in bins[4:])
        bins = _Bins(*by_row, *repeats)
    for batch in batches(structure, posterior.points(most)):
        seen = impressions(np, structure, batch)
        expected = _expected(structure, seen, rows)
        if bins is None:
            low, high, log_chance = (v[:, rows] for v in _normal_bounds(data, scale, seen))
            chance = np.exp(log_chance)
        else:
            bounds = _bounds(np, bins, Impressions(*[*(v[:, rows] for v in seen[:3]), *seen[3:]]))
            low, high = bounds[:2]
            if structure.slip:
                chances = _chances(np, structure, bins, bounds, seen.copying)
                chance = np.reciprocal(sum(k / c for k, c in zip(kind, chances, strict=True)))
                low, high = np.where(turned, -bounds[3], low), np.where(turned, -bounds[2], high)
                expected = np.where(turned, scale.mirrored(expected), expected)
            else:
                chance = np.exp(log_normal_mass(low, high))
        quality = batch["quality"][:, data.item[rows]]
        found.append([chance, special.ndtr(high), special.ndtr(-low), expected, quality])
    return Forecast(*(np.concatenate(column) for column in zip(*found, strict=True)))


def verdicts(structure: ScoreStructure, data: Scores, posterior: Posterior) -> Arrays:
    """Return what the draws say of mistakes and pools, and the variance with the mistakes' in it.

    Returns
    -------
    dict
        ``kind``, by rater, the chance of each. By score: ``trust``, the chance that it is neither
        a slip nor a guess; ``copied``, that it is a copy; and the ``correction`` that would give a
        random rater's. By item, ``borrowed``, the points of quality that come from its pool.
    """
    bins, rater, totals = _bins(np, structure, data.score), data.rater, dict[str, Any]()
    count = min(np.clip(_VISITS // len(data), _LEAST_DRAWS, _MOST_DRAWS), np.prod(posterior.shape))
    for batch in batches(structure, posterior.points(int(count))):
        seen = impressions(np, structure, batch)
        chances = _chances(np, structure, bins, _bounds(np, bins, seen), seen.copying)
        kind = special.softmax(np.broadcast_arrays(*_by_rater(np, structure, chances)), axis=0)
        copied, slipped = np.zeros_like(seen.mean), structure.slip * bins.guess[0]
        if bins.echo is not None:
            copy = seen.copying[:, None] * bins.echo
            copied = copy * sum(kind[k][:, rater] / chance for k, chance in enumerate(chances))
            slipped = slipped * (1 - seen.copying[:, None] * bins.later) + copy
        careful, backwards = (kind[k][:, rater] * (1 - slipped / chances[k]) for k in range(2))
        found = {"kind": np.moveaxis(kind, 0, -1), "copied": copied, **seen._asdict()}
        found |= {"careful": careful, "backwards": backwards}
        found["borrowed"] = _borrowed(structure, batch, (careful + backwards) / seen.noise**2)
        totals = {name: totals.get(name, 0) + v.sum(axis=0) / count for name, v in found.items()}

    summaries, scale, copied = posterior.summaries, structure.scale, totals["copied"]
    quality = summaries["quality"].mean(axis=0)[data.item]
    expected = _expected(structure, Impressions(*map(totals.get, Impressions._fields)), slice(None))
    meaning = np.where(
        totals["kind"][rater, BACKWARDS] > 0.5, scale.mirrored(data.score), data.score
    )
    astray, variance = 1 - totals["careful"] - copied, summaries["variance"].copy()
    excess = astray @ (data.score - quality) ** 2 - astray.sum() * variance[:, 2]
    variance[:, 2] += excess / (1 - copied).sum()
    return {
        "kind": totals["kind"],
        "trust": (totals["careful"] + totals["backwards"] + copied).clip(0, 1),
        "copied": copied,
        "correction": meaning - data.score + quality - expected,
        "borrowed": totals["borrowed"],
        "variance": variance,
    }


def _borrowed(structure: ScoreStructure, batch: Arrays, precision: Floats) -> Floats:
    """Return the points by which each item's pool moves it from what its own scores say."""
    item = equations.effect(batch, "item")
    if "pool_z" not in structure.dims:
        return np.zeros_like(item)
    pool, _ = equations.pooled(np, structure, batch)
    weight = summed(np, precision, structure.item, item.shape[1])
    per_unit = structure.scale.unit * equations.latent(np, structure, batch).average_slope[:, None]
    pool = pool - pool.mean(axis=1, keepdims=True)
    return per_unit * pool / (1 + batch["item_sd"][:, None] ** 2 * weight)
