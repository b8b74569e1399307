"""The models in which a rater's score is a straight line in the item's quality."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from bayescal.core.types import Arrays, Floats
from bayescal.data import Scores
from bayescal.inference import Posterior, Prior, Sampling
from bayescal.review.gibbs.engine import Shapes
from bayescal.review.gibbs.linear import run_chain
from bayescal.review.models.base import (
    CURVE_POINTS,
    SHARED_PRIORS,
    ScoreModel,
    effect,
    level_shares,
    standard_units,
)
from bayescal.review.models.bins import bin_of, is_discrete, log_normal_mass, midpoints

if TYPE_CHECKING:
    import pymc as pm


@dataclass(frozen=True, kw_only=True)
class _Linear(ScoreModel):
    # Without a floor, raters who agree exactly would make the posterior improper.
    _noise_floor: ClassVar[float] = 0.01

    def _observe(self, data: Scores, expected: Any, quality: Any) -> None:
        """Add quality and the scores to the model being built, given both in standard units."""
        import pymc as pm

        centre, unit = standard_units(data)
        pm.Deterministic("quality", centre + unit * quality, dims="item")
        sigma = unit * self._level_noise(data)[data.level]
        pm.Normal("score", centre + unit * expected, sigma, observed=data.score, dims="rating")

    def _sample(self, data: Scores, sampling: Sampling, shapes: Shapes) -> Posterior:
        centre, unit = standard_units(data)
        score = (data.score - centre) / unit
        return self._run(lambda *chain: run_chain(*chain, score), data, sampling, shapes, centre)

    def _gibbs_length(self, data: Scores) -> Mapping[str, int]:
        return {"draws": 500, "tune": 100, "chains": 4}

    def _slopes(self, point: Arrays) -> Floats:
        return np.ones_like(point["offset_z"])

    def _moments(self, data: Scores, point: Arrays) -> tuple[Floats, Floats]:
        """Return each score's mean and SD under one draw."""
        centre, unit = standard_units(data)
        seen = self._slopes(point)[data.rater] * effect(point, "item")[data.item]
        expected = point["mean"] + effect(point, "offset")[data.rater] + seen
        return centre + unit * expected, unit * point["level_noise"][data.level]

    def _replicate(self, data: Scores, point: Arrays, rng: np.random.Generator) -> Floats:
        return self._to_scores(data, rng.normal(*self._moments(data, point)))

    def _to_scores(self, data: Scores, observed: Floats) -> Floats:
        options = data.options
        return options[bin_of(options, observed)] if is_discrete(data) else observed

    def _log_likelihoods(self, data: Scores, draws: Iterator[Arrays]) -> Iterator[Floats]:
        from scipy import stats  # slow to import, and no command needs it

        edges = np.r_[-np.inf, midpoints(data.options), np.inf]
        option, discrete = bin_of(data.options, data.score), is_discrete(data)
        for point in draws:
            mean, sd = self._moments(data, point)
            if discrete:
                yield log_normal_mass((edges[option] - mean) / sd, (edges[option + 1] - mean) / sd)
            else:
                yield stats.norm.logpdf(data.score, mean, sd)

    def _describe_raters(self, data: Scores, draws: Iterator[Arrays]) -> Arrays:
        centre, unit = standard_units(data)
        rows = [
            (p["mean"], p["item_sd"], effect(p, "offset"), self._slopes(p), p["level_noise"])
            for p in draws
        ]
        mean, item_sd, offset, slope, noise = map(np.array, zip(*rows, strict=True))
        intercept = centre + unit * (mean[:, None] + offset)
        gradient = unit * item_sd[:, None] * slope
        curves = intercept.mean(axis=0)[:, None] + np.outer(gradient.mean(axis=0), CURVE_POINTS)
        variance = [
            gradient.mean(axis=1) ** 2,
            intercept.var(axis=1) + gradient.var(axis=1),
            (unit * noise) ** 2 @ level_shares(data),
        ]
        described = {
            "harshness": intercept.mean(axis=1, keepdims=True) - intercept,
            "noise": unit * noise,
            "variance": np.column_stack(variance),
            "curve_quality": curves.mean(axis=0),
            "curves": curves,
        }
        if "slope_sd" in self.default_priors:
            described["spread"] = slope / slope.mean(axis=1, keepdims=True)
        return described


@dataclass(frozen=True, kw_only=True)
class Offset(_Linear):
    """Each rater is harsh or generous by a constant, pooled toward zero by a learned amount.

    With the scores standardised to mean 0 and SD 1::

        score ~ Normal(mean + offset[rater] + item[item], level_noise[level])

    Parameters
    ----------
    priors : mapping, optional
        Replacements, in those standard units, for the priors of ``mean``, ``item_sd``,
        ``offset_sd``, ``noise`` and ``expertise_sd``.

    Examples
    --------
    >>> import bayescal as bc
    >>> scores, _ = bc.simulate.Panel(miscalibration="offset").sample(seed=0)
    >>> bc.review.Offset().fit(scores, seed=0).quality.shape
    (100,)
    """

    default_priors: ClassVar[Mapping[str, Prior]] = SHARED_PRIORS
    _additive: ClassVar[bool] = True

    def build(self, data: Scores) -> "pm.Model":
        """Return the PyMC model. A subclass that overrides this is fitted by NUTS."""
        import pymc as pm

        data = self._accept(data)
        with pm.Model(coords=self._coords(data)) as model:
            mean = self._variable("mean")
            item, offset = self._effects("item"), self._effects("offset")
            expected = mean + offset[data.rater] + item[data.item]
            self._observe(data, expected, quality=mean + offset.mean() + item)
        return model

    def _gibbs(self, data: Scores, sampling: Sampling) -> Posterior:
        return self._sample(data, sampling, {})


@dataclass(frozen=True, kw_only=True)
class Affine(_Linear):
    """Each rater has an offset and a slope, pooled toward 0 and 1 by learned amounts.

    With the scores standardised to mean 0 and SD 1::

        score ~ Normal(mean + offset[rater] + slope[rater] * item[item], level_noise[level])

    A slope can come out negative, for a rater who reads the scale backwards.

    Parameters
    ----------
    priors : mapping, optional
        Replacements, in those standard units, for the priors of `Offset` and ``slope_sd``.
    """

    default_priors: ClassVar[Mapping[str, Prior]] = {
        **SHARED_PRIORS,
        "slope_sd": Prior("HalfNormal", sigma=0.3),
    }

    def build(self, data: Scores) -> "pm.Model":
        """Return the PyMC model. A subclass that overrides this is fitted by NUTS."""
        import pymc as pm

        data = self._accept(data)
        with pm.Model(coords=self._coords(data)) as model:
            mean = self._variable("mean")
            item, offset = self._effects("item"), self._effects("offset")
            slope = 1 + self._effects("slope")
            expected = mean + offset[data.rater] + slope[data.rater] * item[data.item]
            self._observe(data, expected, quality=mean + offset.mean() + slope.mean() * item)
        return model

    def _gibbs(self, data: Scores, sampling: Sampling) -> Posterior:
        return self._sample(data, sampling, {"slope": (data.n_raters,)})

    def _slopes(self, point: Arrays) -> Floats:
        return 1 + effect(point, "slope")
