"""The model in which each rater has an increasing calibration curve of their own."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from bayescal.core.types import Arrays, Floats
from bayescal.data import Scores
from bayescal.inference import Posterior, Prior, Sampling
from bayescal.review.gibbs.monotone import MANY_SCORES, run_chain
from bayescal.review.models.base import (
    CURVE_POINTS,
    SHARED_PRIORS,
    ScoreModel,
    effect,
    level_shares,
    points,
)
from bayescal.review.models.bins import bin_of, is_discrete, log_normal_mass, midpoints
from bayescal.review.models.expected_scores import average_rise, expected_rise
from bayescal.review.models.segments import Segments

if TYPE_CHECKING:
    import pymc as pm

# In SDs of noise, an edge this far away stands for an open end; infinity has no gradient.
_OPEN = 100.0
# Noise in the scale's units is averaged over at most this many raters in each draw.
_NOISE_RATERS = 32


@dataclass(frozen=True, kw_only=True)
class Monotone(ScoreModel):
    """An ordered probit in which raters' cut points are pooled toward common ones.

    A rater perceives ``mean + offset[rater] + item[item]`` plus normal noise, and reports the
    option between whose cut points that falls. On segment ``m`` of the scale, the distance
    between cut points is that between the options, times::

        exp(bend[m] + stretch[rater] + shape[rater, zone[m]])

    The bend is common to all. How much raters differ in offset, stretch and shape is learned,
    down to nothing. A scale of up to 12 options has a segment for each inner option; a finer or
    continuous one has at most six. Where raters gave few scores, neighbouring segments share
    a zone.

    Parameters
    ----------
    priors : mapping, optional
        Replacements for the priors of `Offset`, ``bend``, ``stretch_sd`` and ``shape_sd``.
    """

    default_priors: ClassVar[Mapping[str, Prior]] = {
        **SHARED_PRIORS,
        "bend": Prior("Normal", mu=0.0, sigma=0.5),
        "stretch_sd": Prior("HalfNormal", sigma=0.3),
        "shape_sd": Prior("HalfNormal", sigma=0.3),
    }

    def build(self, data: Scores) -> "pm.Model":
        """Return the PyMC model. A subclass that overrides this is fitted by NUTS."""
        import pymc as pm

        data = self._accept(data)
        scale = Segments.of(data)
        with pm.Model(coords=self._coords(data)) as model:
            mean = self._variable("mean")
            item, offset = self._effects("item"), self._effects("offset")
            bend = self._variable("bend", "segment")
            stretch, shape = self._effects("stretch"), self._effects("shape")
            slopes = pm.math.exp(bend + stretch[:, None] + shape[:, scale.zone])
            pm.CustomDist(
                "score",
                mean + offset[data.rater] + item[data.item],
                self._level_noise(data)[data.level],
                slopes[data.rater],
                logp=partial(_logp, scale),
                dist=partial(_random, scale),
                signature="(),(),(m)->()",
                observed=data.score,
                dims="rating",
            )
        return model

    def _coords(self, data: Scores) -> dict[str, Any]:
        scale = Segments.of(data)
        return super()._coords(data) | {"segment": range(len(scale)), "zone": range(scale.n_zones)}

    def _gibbs_length(self, data: Scores) -> Mapping[str, int]:
        # Fewer chains discard fewer draws, which counts once a draw is dear.
        if len(data) > MANY_SCORES:
            return {"draws": 1000, "tune": 75, "chains": 2}
        return {"draws": 1000, "tune": 100, "chains": 4}

    def _gibbs(self, data: Scores, sampling: Sampling) -> Posterior:
        scale = Segments.of(data)
        bins = scale.bins(data)
        raters = data.n_raters
        shapes = {"stretch": (raters,), "shape": (raters, scale.n_zones), "bend": (len(scale),)}
        lowest = scale.options[0]
        return self._run(lambda *chain: run_chain(*chain, bins), data, sampling, shapes, lowest)

    def _derive(self, data: Scores, posterior: Posterior) -> Posterior:
        # In PyMC, quality would cost items times raters times options for every draw.
        if "quality" in posterior.draws or not self._has_own_variables(posterior):
            return posterior
        scale, share = Segments.of(data), level_shares(data)
        steps, rise = scale.steps()
        rises = [
            average_rise(
                _cuts(scale, p, steps), rise, effect(p, "item"), p["level_noise"].copy(), share
            )
            for p in points(posterior)
        ]
        quality = scale.options[0] + scale.unit * np.reshape(rises, posterior.draws["item_z"].shape)
        draws, dims = (
            posterior.draws | {"quality": quality},
            posterior.dims | {"quality": ("item",)},
        )
        return replace(posterior, draws=draws, dims=dims)

    def _replicate(self, data: Scores, point: Arrays, rng: np.random.Generator) -> Floats:
        scale = Segments.of(data)
        perceived = rng.normal(_expected(data, point), point["level_noise"][data.level])
        return scale.options[_reported(np, scale, perceived, _slopes(scale, point)[data.rater])]

    def _log_likelihoods(self, data: Scores, draws: Iterator[Arrays]) -> Iterator[Floats]:
        scale = Segments.of(data)
        option, top = bin_of(scale.options, data.score), len(scale.edges)
        lower, upper = (scale.place(edge[option]) for edge in scale.bounds())
        # On a continuous scale, a bin's probability over its width is a density.
        log_width = 0.0 if is_discrete(data) else np.log(np.gradient(scale.options))[option]
        for point in draws:
            slopes, expected = _slopes(scale, point)[data.rater], _expected(data, point)
            noise = point["level_noise"][data.level]
            low = np.where(option == 0, -np.inf, np.vecdot(slopes, lower) - expected)
            high = np.where(option == top, np.inf, np.vecdot(slopes, upper) - expected)
            yield log_normal_mass(low / noise, high / noise) - log_width

    def _describe_raters(self, data: Scores, draws: Iterator[Arrays]) -> Arrays:
        scale, share = Segments.of(data), level_shares(data)
        steps, rise = scale.steps()
        rise = scale.unit * rise
        stride = -(-data.n_raters // _NOISE_RATERS)
        rows, summed = [], np.zeros((data.n_raters, len(CURVE_POINTS)))
        for number, point in enumerate(draws):
            cuts, at = _cuts(scale, point, steps), point["item_sd"] * CURVE_POINTS
            noise = point["level_noise"].copy()
            curves = expected_rise(cuts, rise, at, noise, share)
            typical = curves.mean(axis=0)
            noise_variance = _noise_variance(
                cuts[number % stride :: stride].copy(), rise, at, noise
            )
            variance = typical.var(), curves.var(axis=0).mean(), noise_variance @ share
            # Where items hardly differ, a ratio of SDs would be one of rounding errors.
            least = 1e-9 * scale.unit
            spread = (curves.std(axis=1) + least) / (typical.std() + least)
            harshness = typical.mean() - curves.mean(axis=1)
            rows.append((harshness, spread, np.sqrt(noise_variance), variance))
            summed += curves
        curves = scale.options[0] + summed / len(rows)
        names = "harshness", "spread", "noise", "variance"
        described = dict(zip(names, map(np.array, zip(*rows, strict=True)), strict=True))
        return described | {"curve_quality": curves.mean(axis=0), "curves": curves}


def _slopes(scale: Segments, point: Arrays) -> Floats:
    shape = effect(point, "shape")[:, scale.zone]
    return np.exp(point["bend"] + effect(point, "stretch")[:, None] + shape)


def _expected(data: Scores, point: Arrays) -> Floats:
    return point["mean"] + effect(point, "offset")[data.rater] + effect(point, "item")[data.item]


def _cuts(scale: Segments, point: Arrays, places: Floats) -> Floats:
    """Return, by rater and place, the item effect at which the rater's perception reaches it."""
    return _slopes(scale, point) @ places.T - point["mean"] - effect(point, "offset")[:, None]


def _noise_variance(cuts: Floats, rise: Floats, at: Floats, noise: Floats) -> Floats:
    """Return, by level, the variance of a score about its rater's expected score."""
    rise_of_square = np.diff(rise.cumsum() ** 2, prepend=0.0)
    variance = np.empty(len(noise))
    for level in range(len(noise)):
        mixture = noise[level : level + 1], np.ones(1)
        first, second = (expected_rise(cuts, r, at, *mixture) for r in (rise, rise_of_square))
        variance[level] = max((second - first**2).mean(), 0.0)
    return variance


def _reported(xp: Any, scale: Segments, perceived: Any, slopes: Any) -> Any:
    """Return the position of the option that each perception leads to, in NumPy or PyTensor."""
    starts = slopes @ scale.place(scale.knots[:-1]).T
    covered = xp.clip((perceived[..., None] - starts) / slopes, 0, np.diff(scale.knots))
    # Rounding must not leave a perception above every cut point short of the last edge.
    option = xp.searchsorted(scale.edges - scale.edges[0] - 1e-12, covered.sum(axis=-1))
    return xp.where(perceived < starts[..., 0], 0, option)


def _random(scale: Segments, expected: Any, noise: Any, slopes: Any, size: Any) -> Any:
    import pymc as pm
    import pytensor.tensor as pt

    perceived = pm.Normal.dist(expected, noise, size=size)
    return pt.as_tensor(scale.options)[_reported(pt, scale, perceived, slopes)]


def _logp(scale: Segments, value: Any, expected: Any, noise: Any, slopes: Any) -> Any:
    import pymc as pm
    import pytensor.tensor as pt

    option = pt.searchsorted(midpoints(scale.options), value)
    low, high = (
        ((slopes * pt.as_tensor(scale.place(edge))[option]).sum(axis=-1) - expected) / noise
        for edge in scale.bounds()
    )
    low -= _OPEN * pt.eq(option, 0)
    high += _OPEN * pt.eq(option, len(scale.edges))
    # The lower tail keeps its precision, so a bin in the upper one is mirrored.
    flip = low > -high
    near = pm.logcdf(pm.Normal.dist(), pt.where(flip, -low, high))
    far = pm.logcdf(pm.Normal.dist(), pt.where(flip, -high, low))
    return near + pt.log1mexp(far - near)
