"""The fast engine of `Monotone`."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from bayescal.core.types import Arrays, Floats
from bayescal.data import Scores
from bayescal.inference import Posterior, Sampling
from bayescal.review.gibbs import monotone_sweep
from bayescal.review.gibbs.engine import EffectsEngine
from bayescal.review.gibbs.expected_scores import average_rise, expected_rise
from bayescal.review.models.bins import bin_of, is_discrete, log_normal_mass
from bayescal.review.models.cut_points import cuts_of, describe, perceived, reported, slopes_of
from bayescal.review.models.effects import EffectsModel, effect, level_shares
from bayescal.review.models.outputs import CURVE_POINTS
from bayescal.review.models.segments import Segments

# Noise in the scale's units is averaged over at most this many raters in each draw.
_NOISE_RATERS = 32


class MonotoneEngine[M: EffectsModel](EffectsEngine[M]):
    """Draws what each rater perceived, and given that the effects and the cut points."""

    def length(self, model: M, data: Scores) -> Mapping[str, int]:
        """Return fewer chains for many scores: they discard fewer draws, and a draw is dear."""
        if len(data) > monotone_sweep.MANY_SCORES:
            return {"draws": 1000, "tune": 75, "chains": 2}
        return {"draws": 1000, "tune": 100, "chains": 4}

    def sample(self, model: M, data: Scores, sampling: Sampling) -> Posterior:
        """Return the draws, with quality at every one."""
        scale, raters = Segments.of(data), data.n_raters
        shapes = {"stretch": (raters,), "shape": (raters, scale.n_zones), "bend": (len(scale),)}
        sweep, lowest = monotone_sweep.sweep, scale.options[0]
        return self.run(sweep, scale.bins(data), model, data, sampling, shapes, lowest)

    def quality(self, model: Any, data: Scores, draws: Iterator[Arrays]) -> Iterator[Floats]:
        """Yield the raters' mean curve at each item."""
        scale, share = Segments.of(data), level_shares(data)
        steps, rise = scale.steps()
        for point in draws:
            cuts, noise = cuts_of(np, scale, point, steps), point["level_noise"].copy()
            above = average_rise(cuts, rise, effect(point, "item"), noise, share)
            yield scale.options[0] + scale.unit * above

    def describe(self, model: Any, data: Scores, draws: Iterator[Arrays]) -> Iterator[Arrays]:
        """Yield the raters' curves, and what follows from them."""
        scale, share = Segments.of(data), level_shares(data)
        steps, rise = scale.steps()
        rise, stride = scale.unit * rise, -(-data.n_raters // _NOISE_RATERS)
        for number, point in enumerate(draws):
            cuts, at = cuts_of(np, scale, point, steps), point["item_sd"] * CURVE_POINTS
            noise = point["level_noise"].copy()
            variance = _noise_variance(cuts[number % stride :: stride].copy(), rise, at, noise)
            yield describe(np, scale, expected_rise(cuts, rise, at, noise, share), variance, share)

    def log_likelihoods(
        self, model: Any, data: Scores, draws: Iterator[Arrays]
    ) -> Iterator[Floats]:
        """Yield the bins' probabilities, over their widths if the scale is continuous."""
        scale = Segments.of(data)
        option, top = bin_of(scale.options, data.score), len(scale.edges)
        lower, upper = (scale.place(edge[option]) for edge in scale.bounds())
        log_width = 0.0 if is_discrete(data) else np.log(np.gradient(scale.options))[option]
        for point in draws:
            slopes, (mean, noise) = slopes_of(np, scale, point)[data.rater], perceived(data, point)
            low = np.where(option == 0, -np.inf, np.vecdot(slopes, lower) - mean)
            high = np.where(option == top, np.inf, np.vecdot(slopes, upper) - mean)
            yield log_normal_mass(low / noise, high / noise) - log_width

    def replicas(
        self, model: Any, data: Scores, draws: Iterator[Arrays], rng: np.random.Generator
    ) -> Iterator[Floats]:
        """Yield the options that fresh perceptions lead to."""
        scale = Segments.of(data)
        for point in draws:
            slopes = slopes_of(np, scale, point)[data.rater]
            yield scale.options[reported(np, scale, rng.normal(*perceived(data, point)), slopes)]


def _noise_variance(cuts: Floats, rise: Floats, at: Floats, noise: Floats) -> Floats:
    """Return, by level, the variance of a score about its rater's expected score."""
    rise_of_square = np.diff(rise.cumsum() ** 2, prepend=0.0)
    variance = np.empty(len(noise))
    for level in range(len(noise)):
        mixture = noise[level : level + 1], np.ones(1)
        first, second = (expected_rise(cuts, r, at, *mixture) for r in (rise, rise_of_square))
        variance[level] = max((second - first**2).mean(), 0.0)
    return variance
