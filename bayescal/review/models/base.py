"""What the Bayesian models of scores share."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from scipy import special

from bayescal.core.errors import DataError
from bayescal.core.types import Arrays, Floats
from bayescal.data import Scores
from bayescal.inference import Model, Posterior, Prior, Sampling
from bayescal.review.estimators.plain import as_scores
from bayescal.review.gibbs.engine import Kernel, Shapes, run_chains
from bayescal.review.results.bayesian import BayesianScoreFit

SHARED_PRIORS = {
    "mean": Prior("Normal", mu=0.0, sigma=1.0),
    "item_sd": Prior("HalfNormal", sigma=1.0),
    "offset_sd": Prior("HalfNormal", sigma=0.5),
    "noise": Prior("HalfNormal", sigma=1.0),
    "expertise_sd": Prior("HalfNormal", sigma=0.2),
}

#: Equally likely items, in SDs from the average one, at which raters' curves are read.
CURVE_POINTS = special.ndtri((np.arange(21) + 0.5) / 21)
CURVE_POINTS /= CURVE_POINTS.std()

_DIMS = {
    "quality": ("item",),
    "level_noise": ("level",),
    "item_z": ("item",),
    "offset_z": ("rater",),
    "expertise_z": ("level",),
    "slope_z": ("rater",),
    "stretch_z": ("rater",),
    "shape_z": ("rater", "zone"),
    "bend": ("segment",),
}
# Raters are described from at most this many draws.
_DESCRIBING_DRAWS = 400


def standard_units(data: Scores) -> tuple[float, float]:
    """Return the scores' mean and SD, in terms of which the priors are stated."""
    return float(data.score.mean()), float(data.score.std())


def effect(point: Mapping[str, Any], name: str) -> Any:
    """Return one draw of a family of effects, at its own size."""
    return point[f"{name}_sd"] * point[f"{name}_z"]


def level_shares(data: Scores) -> Floats:
    """Return each level's share of the scores."""
    return np.bincount(data.level, minlength=data.n_levels) / len(data)


def points(posterior: Posterior, most: int | None = None) -> Iterator[Arrays]:
    """Yield single draws by variable name, chain after chain: all, or `most` evenly spaced."""
    chains, length = posterior.shape
    count = min(most or chains * length, chains * length)
    for position in np.arange(count) * chains * length // count:
        yield {name: draws[divmod(position, length)] for name, draws in posterior.draws.items()}


@dataclass(frozen=True, kw_only=True)
class ScoreModel(Model[Scores, BayesianScoreFit]):
    """The base of the models in which items and raters have normal effects."""

    #: The least noise, in SDs of the scores.
    _noise_floor: ClassVar[float] = 0.0
    #: Whether raters differ by offsets alone.
    _additive: ClassVar[bool] = False

    def _accept(self, data: Any) -> Scores:
        scores = as_scores(data)
        if not np.ptp(scores.score):
            raise DataError(
                f"Every score is {scores.to_frame()['score'].iloc[0]}, so nothing tells the items "
                "or the raters apart."
            )
        return scores

    def _coords(self, data: Scores) -> dict[str, Any]:
        return {**super()._coords(data), "rating": np.arange(len(data))}

    def _effects(self, name: str) -> Any:
        """Add normal effects with a learned SD to the model being built."""
        import pymc as pm

        return self._variable(f"{name}_sd") * pm.Normal(f"{name}_z", dims=_DIMS[f"{name}_z"])

    def _level_noise(self, data: Scores) -> Any:
        """Add the noise at each level of expertise to the model being built."""
        import pymc as pm

        expertise = self._effects("expertise") if data.n_levels > 1 else np.zeros(1)
        noise = self._variable("noise") * pm.math.exp(expertise)
        floored = pm.math.sqrt(noise**2 + self._noise_floor**2)
        return pm.Deterministic("level_noise", floored, dims="level")

    def _run(
        self, kernel: Kernel, data: Scores, sampling: Sampling, shapes: Shapes, origin: float
    ) -> Posterior:
        """Run a kernel that gives quality in standard units above `origin`."""
        priors = {name: self._prior(name) for name in self.default_priors}
        draws, rise, step = run_chains(kernel, data, sampling, priors, shapes, self._noise_floor)
        expertise = np.zeros(1)
        if data.n_levels > 1:
            expertise = draws["expertise_sd"][..., None] * draws["expertise_z"]
        noise = draws["noise"][..., None] * np.exp(expertise)
        draws["level_noise"] = np.hypot(noise, self._noise_floor)
        quality = rise * np.float64(standard_units(data)[1])
        quality += origin
        draws["quality"] = np.ascontiguousarray(quality[:, ::step])
        dims = {name: _DIMS[name] for name in draws if name in _DIMS}
        posterior = Posterior(draws=draws, dims=dims, step=step)
        return replace(posterior, summaries=self._summaries(data, posterior, quality))

    def _nuts(self, data: Scores, sampling: Sampling) -> Posterior:
        posterior = super()._nuts(data, sampling)
        return replace(self._derive(data, posterior), summaries=posterior.summaries)

    def _derive(self, data: Scores, posterior: Posterior) -> Posterior:
        """Add to NUTS's draws any variable that the PyMC model leaves out."""
        return posterior

    def _summarize(self, data: Scores, posterior: Posterior, seed: int) -> Arrays:
        posterior = self._derive(data, posterior)
        if "quality" not in posterior.draws:
            raise DataError(
                f"{type(self).__name__}.build must define a variable named 'quality', with "
                "dims='item': the score expected from a random rater."
            )
        if self._has_own_variables(posterior):
            return self._summaries(data, posterior, posterior.draws["quality"])
        return {"quality": posterior.pooled("quality")}

    def _has_own_variables(self, posterior: Posterior) -> bool:
        """Say whether the draws hold this model's variables, as a user's `build` need not."""
        needed = {"level_noise", *self.default_priors} - {"expertise_sd"}
        needed |= {name.replace("_sd", "_z") for name in needed}
        return needed <= posterior.draws.keys()

    def _summaries(self, data: Scores, posterior: Posterior, quality: Floats) -> Arrays:
        raters = self._describe_raters(data, points(posterior, _DESCRIBING_DRAWS))
        return {"quality": quality.reshape(-1, data.n_items), **raters}

    def _make_fit(self, data: Scores, posterior: Posterior, seed: int) -> BayesianScoreFit:
        return BayesianScoreFit(data, self, posterior, seed)

    def _observed(self, data: Scores) -> dict[str, tuple[tuple[str, ...], Any]]:
        return {"score": (("rating",), data.score)}

    def _to_scores(self, data: Scores, observed: Floats) -> Floats:
        return observed

    def _log_likelihood(self, data: Scores, posterior: Posterior) -> Floats | None:
        """Return each score's log-likelihood by chain and draw, or None to leave it to PyMC."""
        if self._overrides_build():
            return None
        values = np.array(list(self._log_likelihoods(data, points(posterior))))
        return values.reshape(*posterior.draws["mean"].shape, len(data))

    @abstractmethod
    def _log_likelihoods(self, data: Scores, draws: Iterator[Arrays]) -> Iterator[Floats]:
        """Yield each score's log-likelihood under each draw: of its bin, on a discrete scale."""

    @abstractmethod
    def _describe_raters(self, data: Scores, draws: Iterator[Arrays]) -> Arrays:
        """Return harshness, any spread, noise, variance and curves, in the scale's units."""

    @abstractmethod
    def _replicate(self, data: Scores, point: Arrays, rng: np.random.Generator) -> Floats:
        """Simulate the scores anew under one draw."""
