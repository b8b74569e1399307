"""The fast engine of `Offset` and `Affine`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from bayescal.core.types import Arrays, Codes, Floats
from bayescal.data import Scores
from bayescal.inference import Posterior, Sampling
from bayescal.review.gibbs import linear_sweeps
from bayescal.review.gibbs.engine import EffectsEngine
from bayescal.review.models.bins import bin_of, is_discrete, log_normal_mass, midpoints
from bayescal.review.models.effects import standard_units
from bayescal.review.structure import twins

if TYPE_CHECKING:
    from bayescal.review.models.linear import Linear


class LinearEngine(EffectsEngine["Linear"]):
    """Its shortcuts are the model's own equations, given arrays in place of tensors."""

    def describe(self, model: "Linear", data: Scores, draws: Iterator[Arrays]) -> Iterator[Arrays]:
        """Yield the raters' lines, and what follows from them."""
        units = standard_units(data)
        return (model._describe(np, data, units, point) for point in draws)

    def quality(self, model: "Linear", data: Scores, draws: Iterator[Arrays]) -> Iterator[Floats]:
        """Yield the mean of the raters' lines at each item."""
        units = standard_units(data)
        return (model._quality(units, point) for point in draws)

    def log_likelihoods(
        self, model: "Linear", data: Scores, draws: Iterator[Arrays]
    ) -> Iterator[Floats]:
        """Yield normal densities, or on a discrete scale the bins' probabilities."""
        edges, units = np.r_[-np.inf, midpoints(data.options), np.inf], standard_units(data)
        option, discrete = bin_of(data.options, data.score), is_discrete(data)
        for point in draws:
            mean, sd = model._moments(data, units, point)
            if discrete:
                yield log_normal_mass((edges[option] - mean) / sd, (edges[option + 1] - mean) / sd)
            else:
                yield -0.5 * ((data.score - mean) / sd) ** 2 - np.log(sd * np.sqrt(2 * np.pi))

    def replicas(
        self, model: "Linear", data: Scores, draws: Iterator[Arrays], rng: np.random.Generator
    ) -> Iterator[Floats]:
        """Yield normal scores."""
        units = standard_units(data)
        return (rng.normal(*model._moments(data, units, point)) for point in draws)


class OffsetEngine(LinearEngine):
    """Draws items and offsets, each with its SD and the noise."""

    def sample(self, model: "Linear", data: Scores, sampling: Sampling) -> Posterior:
        """Return the draws, with quality at every one."""
        centre, unit = standard_units(data)
        score = (data.score - centre) / unit
        return self.run(linear_sweeps.offset, score, model, data, sampling, {}, centre)

    def twins(self, model: "Linear", data: Scores) -> Codes:
        """Number the items alike where they have the same raters and the same mean."""
        return twins(data, additive=True)


class AffineEngine(LinearEngine):
    """Draws the slopes too."""

    def sample(self, model: "Linear", data: Scores, sampling: Sampling) -> Posterior:
        """Return the draws, with quality at every one."""
        centre, unit = standard_units(data)
        score, shapes = (data.score - centre) / unit, {"slope": (data.n_raters,)}
        return self.run(linear_sweeps.affine, score, model, data, sampling, shapes, centre)
