"""The equations of the built-in score models, from their free variables to their outputs.

`xp` is NumPy or PyTensor, and `point` gives the variables by name. It is a PyMC model that is being
built, or one draw, or a batch of draws along a first axis.
"""

import math
from collections.abc import Iterable, Iterator
from itertools import batched
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special

from bayescal.core.types import Arrays, Floats
from bayescal.review.base import CURVE_POINTS
from bayescal.review.structure import ScoreStructure, marks

# Cut points are shared out on a grid, so that the cost of quality adds items and raters.
_GRID = np.arange(64)
_LAGS = np.arange(1 - len(_GRID), len(_GRID))
_LAG_OF = np.subtract.outer(_GRID, _GRID) + len(_GRID) - 1
# So many SDs of noise from a cut point, a score is taken to be sure of its side.
_REACH = 4.0
# Noise in the scale's units is averaged over about so many raters at most.
_NOISE_RATERS = 500
# A batch of draws has so many scores in all, which keeps its arrays in the cache.
_BATCH_SCORES = 30_000
_MOST_IN_BATCH = 64


class Latent(NamedTuple):
    """The sums of the terms, on the scale of impressions.

    Attributes
    ----------
    item, offset : by item and by rater; an offset includes the mean and the average adjustment
    item_sd : the SD of a new item's
    slopes : by rater, in an ordered model their distance between cut points on each segment
    noise : by level
    average_slope : the SDs of score by which a unit of this scale raises the average score
    """

    item: Any
    offset: Any
    item_sd: Any
    slopes: Any
    noise: Any
    average_slope: Any


def batches(structure: ScoreStructure, draws: Iterable[Arrays]) -> Iterator[Arrays]:
    """Stack single draws into batches."""
    for points in batched(draws, batch_size(structure)):
        yield {name: np.array([point[name] for point in points], float) for name in points[0]}


def batch_size(structure: ScoreStructure) -> int:
    """Return how many draws are best computed at once."""
    return max(1, min(_MOST_IN_BATCH, _BATCH_SCORES // len(structure.item)))


def effect(point: Any, name: str) -> Any:
    """Return a family of effects, at its own size."""
    sd, standard = point[f"{name}_sd"], point[f"{name}_z"]
    return sd[(..., *[None] * (standard.ndim - sd.ndim))] * standard


def times(xp: Any, values: Any, rows: sparse.csr_array) -> Any:
    """Return the sum of some rows, each times its value."""
    return (rows.T @ values.T).T if xp is np else product(xp, values, rows.toarray())


def product(xp: Any, values: Any, matrix: Floats) -> Any:
    """Multiply by a small matrix. PyTensor takes seconds to compile each ``@``, but not a sum."""
    return values @ matrix if xp is np else (values[..., None] * matrix).sum(axis=-2)


def summed(xp: Any, values: Any, group: Any, size: int) -> Any:
    """Add up the last axis by group."""
    leading = tuple(values.shape)[:-1]
    count = math.prod(leading)
    if leading:
        group = (group + size * xp.arange(count).reshape((*leading, 1))).ravel()
    if xp is np:
        return np.bincount(group, values.ravel(), count * size).reshape(*leading, size)
    return xp.zeros(count * size)[group].inc(values.ravel()).reshape((*leading, size))


def normal_cdf(xp: Any, values: Any) -> Any:
    """Return the standard normal's distribution function."""
    return special.ndtr(values) if xp is np else xp.erfc(values / -(2**0.5)) / 2


def formula_term(xp: Any, structure: ScoreStructure, point: Any, part: str) -> Any:
    """Return what a part's formula adds on the scale of impressions, or 0."""
    if (regression := structure.regressions.get(part)) is None:
        return 0.0
    free = (name for name in regression.dims if not name.endswith("_coefficient"))
    return regression.value(xp, {name: point[name].T for name in free}).T / regression.unit


def own_term(point: Any, part: str) -> Any:
    """Return a user's term about its mean, since the model has a mean of its own; or None."""
    term = getattr(point, "named_vars", point).get(f"{part}_term")
    return None if term is None else term - term.mean(axis=-1, keepdims=True)


def pooled(xp: Any, structure: ScoreStructure, point: Any) -> tuple[Any, Any]:
    """Return what the pools add to each item's effect, and to each rater's offset."""
    if "pool_z" not in structure.dims:
        return 0.0, 0.0
    offsets = (point["pool_sd"] * point["pool_ratio"])[..., None] * point["pool_offset_z"]
    pools = structure.pools
    return times(xp, effect(point, "pool"), pools.item), times(xp, offsets, pools.rater)


def part_levels(structure: ScoreStructure, point: Any) -> tuple[Any, Any]:
    """Return what its unlinked part adds to each item's effect, and takes from each offset."""
    item, rater = (point["part"][..., part] * (part >= 0) for part in structure.parts)
    return item, rater


def adjusted(xp: Any, structure: ScoreStructure, point: Any, rows: Any) -> tuple[Any, Any]:
    """Return what the adjustments add to impressions and to log slopes, given their `rows`."""
    shift = times(xp, point["shift"], rows) if "shift" in structure.dims else 0.0
    zoom = times(xp, point["zoom"], rows[structure.zooms]) if "zoom" in structure.dims else 0.0
    return shift, zoom


def latent(xp: Any, structure: ScoreStructure, point: Any) -> Latent:
    """Add up the terms, but for those of the unlinked parts, which cancel in every impression."""
    dims, unit, sign = structure.dims, structure.scale.unit, structure.sign
    added, offset = pooled(xp, structure, point)
    shift, zoom = adjusted(xp, structure, point, structure.average_shifted)
    added = added + formula_term(xp, structure, point, "quality")
    offset = offset - sign * formula_term(xp, structure, point, "harshness")
    offset = offset + point["mean"][..., None] + effect(point, "offset") + shift
    own = effect(point, "item")
    expertise = effect(point, "expertise") if "expertise_z" in dims else 0.0
    noise = point["base_noise"][..., None] * xp.exp(expertise)
    if structure.noise_floor:
        noise = xp.sqrt(noise**2 + structure.noise_floor**2)
    merit, severity = own_term(point, "quality"), own_term(point, "harshness")
    if structure.ordered:
        logs = effect(point, "stretch") if "stretch_z" in dims else xp.zeros_like(offset)
        factors = xp.exp(logs[..., None] + (effect(point, "shape") if "shape_z" in dims else 0.0))
        if "shape_z" in dims:
            factors = product(xp, factors, marks(structure.zone).toarray())
        slopes = xp.exp(point["bend"] + zoom)[..., None, :] * factors
        terms = [term / unit for term in (merit, severity) if term is not None]
        slope = _average_slope(xp, structure, (own + added, offset), slopes, noise, terms)
    else:
        slopes = 1 + (effect(point, "slope") if "slope_z" in dims else xp.zeros_like(offset))
        slope = slopes.mean(axis=-1)
    if merit is not None:
        added = added + merit / (unit * slope[..., None])
    if severity is not None:
        offset = offset - sign * severity / (unit * (slope[..., None] if structure.ordered else 1))
    item_sd = xp.sqrt(point["item_sd"] ** 2 + ((added + xp.zeros_like(own)) ** 2).mean(axis=-1))
    return Latent(own + added, offset, item_sd, slopes, noise, slope)


def _average_slope(
    xp: Any,
    structure: ScoreStructure,
    effects: tuple[Any, Any],
    slopes: Any,
    noise: Any,
    terms: list[Any],
) -> Any:
    """Return how fast the average rater's score rises with impressions, taken to be normal.

    A user's `terms` widen the impressions by an amount that this very slope decides, so the slope
    without them is corrected once.
    """
    steps, rise = structure.scale.steps
    centre: Any = sum(values.mean(axis=-1) for values in effects)
    variance = sum((values**2).mean(axis=-1) - values.mean(axis=-1) ** 2 for values in effects)
    variance = variance + (noise**2 * structure.share).sum(axis=-1)
    cuts = product(xp, slopes.mean(axis=-2), steps.T) - centre[..., None]

    def slope_at(variance: Any) -> Any:
        density = xp.exp(cuts**2 / (-2 * variance[..., None]))
        return (density * rise).sum(axis=-1) / xp.sqrt(2 * np.pi * variance)

    # Where nothing varies, impressions lie far from every cut point.
    slope = slope_at(variance) + 1e-6
    if terms:
        slope = slope_at(variance + sum((term**2).mean(axis=-1) for term in terms) / slope**2)
    return slope


def outputs(xp: Any, structure: ScoreStructure, point: Any) -> dict[str, Any]:
    """Return every named output, in the units of the scores."""
    plain = latent(xp, structure, point)
    found = _described(xp, structure, plain)
    if "part" in structure.dims:
        # The parts' levels are doubt about the variance's sources, and add nothing to it.
        item, rater = part_levels(structure, point)
        doubted = plain._replace(item=plain.item + item, offset=plain.offset - rater)
        found = _described(xp, structure, doubted) | {"variance": found["variance"]}
    if "shift" in structure.dims:
        contrasts = times(xp, point["shift"], structure.contrasts)
        found["adjust_coefficient"] = (
            structure.scale.unit * plain.average_slope[..., None] * contrasts
        )
    found |= {"level_noise": plain.noise, "average_slope": plain.average_slope}
    return {name: value for name, value in found.items() if name in structure.dims}


def _described(xp: Any, structure: ScoreStructure, terms: Latent) -> dict[str, Any]:
    scale, at = structure.scale, terms.item_sd[..., None] * CURVE_POINTS
    if structure.ordered:
        origin, (quality, curves, noise) = scale.options[0], _expected(xp, structure, terms, at)
    else:
        origin, noise = scale.centre, terms.noise**2
        curves = terms.offset[..., None] + terms.slopes[..., None] * at[..., None, :]
        quality = terms.offset.mean(axis=-1, keepdims=True)
        quality = quality + terms.average_slope[..., None] * terms.item
    # Means are products with a vector, which NumPy makes many times faster along a short axis.
    even = np.full(len(CURVE_POINTS), 1 / len(CURVE_POINTS))
    each = np.full(structure.rater.max() + 1, 1 / (structure.rater.max() + 1))
    typical, level = each @ curves, curves @ even
    own = xp.maximum(xp.vecdot(curves, curves) / len(even) - level**2, 0)
    items = typical.var(axis=-1)
    raters = own.mean(axis=-1) + level.var(axis=-1) - items
    # Where items hardly differ, a ratio of SDs would be one of rounding errors.
    spread = xp.sqrt((own + 1e-14) / (items[..., None] + 1e-14))
    variance = [items, xp.maximum(raters, 0), noise @ structure.share]
    return {
        "quality": origin + scale.unit * quality,
        "harshness": structure.sign * scale.unit * (level.mean(axis=-1, keepdims=True) - level),
        "spread": spread if structure.ordered else terms.slopes / terms.average_slope[..., None],
        "noise": scale.unit * xp.sqrt(noise),
        "variance": scale.unit**2 * xp.stack(variance, axis=-1),
        "curves": origin + scale.unit * curves,
    }


def _expected(xp: Any, structure: ScoreStructure, terms: Latent, at: Any) -> tuple[Any, Any, Any]:
    """Return quality, the raters' curves `at` some item effects, and the noise's variance.

    A score is expected to rise at each cut point by the chance of passing it. All is in standard
    units above the lowest option.
    """
    (steps, rise), share, size = structure.scale.steps, structure.share, len(_GRID)
    reach, noise = _REACH * terms.noise.max(axis=-1), terms.noise[..., None]
    low = (xp.minimum(terms.item.min(axis=-1), at[..., 0]) - reach)[..., None]
    high = (xp.maximum(terms.item.max(axis=-1), at[..., -1]) + reach)[..., None]
    gap = (high - low) / (size - 1)

    def on_grid(position: Any) -> tuple[Any, Any]:
        position = xp.clip(position, 0, size - 1 - 1e-9)
        cell = position.astype("int32")
        return cell, position - cell

    start = ((terms.offset + low) / gap)[..., None]
    cell, along = on_grid(terms.slopes @ (steps.T / gap[..., None]) - start)
    distance = at[..., None, :] - (low + gap * _GRID)[..., None]
    passed = normal_cdf(xp, distance[..., None, :, :] / noise[..., None])
    mixed = (passed * share[:, None, None]).sum(axis=-3)
    mass, (curves,) = _shared_out(xp, cell, along, rise, [mixed])

    some = (..., slice(None, None, 1 + structure.rater.max() // _NOISE_RATERS), slice(None))
    levels = [passed[..., level, :, :] for level in range(len(share))]
    first = (
        _shared_out(xp, cell[some], along[some], rise, levels)[1] if levels[1:] else [curves[some]]
    )
    squares = np.diff(rise.cumsum() ** 2, prepend=0)
    squared, _ = _shared_out(xp, cell[some], along[some], squares, [])
    second = (squared[..., None, :] * passed.mean(axis=-1)).sum(axis=-1)
    first = xp.stack([(curve**2).mean(axis=(-2, -1)) for curve in first], axis=-1)

    by_lag = (normal_cdf(xp, gap[..., None] * _LAGS / noise) * share[:, None]).sum(axis=-2)
    typical = (xp.take(by_lag, _LAG_OF, axis=-1) @ mass[..., None])[..., 0]
    cell, along = on_grid((terms.item - low) / gap)
    below, above = (xp.take_along_axis(typical, cell + k, axis=-1) for k in range(2))
    return below + along * (above - below), curves, xp.maximum(second - first, 0)


def _shared_out(
    xp: Any, cell: Any, along: Any, rise: Floats, tables: list[Any]
) -> tuple[Any, list[Any]]:
    """Share each rater's steps between the two nearest points of the grid.

    Returns the raters' mean at each point, and for each table every rater's sum of its rows.
    """
    upper, size = rise * along, len(_GRID)
    if xp is not np:
        mass = summed(xp, rise - upper, cell, size) + summed(xp, upper, cell + 1, size)
        return mass.mean(axis=0), [mass @ table for table in tables]
    # Most of the mass is zeros. The draws of a batch lie along the diagonal.
    (*batch, raters, steps), draws = cell.shape, math.prod(cell.shape[:-2])
    column = (cell + size * np.arange(draws, dtype=cell.dtype).reshape(*batch, 1, 1)).ravel()
    starts = np.arange(0, len(column) + 1, steps, dtype=cell.dtype)
    shape = draws * raters, draws * size
    halves = [
        sparse.csr_array((mass.ravel(), column + k, starts), shape)
        for k, mass in enumerate((rise - upper, upper))
    ]
    mass = np.add(*(np.ones(shape[0]) @ half for half in halves)).reshape(*batch, size) / raters
    found = []
    for table in tables:
        rows = halves[0] @ table.reshape(shape[1], -1)
        rows += halves[1] @ table.reshape(shape[1], -1)
        found.append(rows.reshape(*batch, raters, -1))
    return mass, found
