"""What the fast engines of the score models share."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bayescal.core.types import Arrays, Codes, Floats
from bayescal.data import Scores
from bayescal.inference import Engine, Posterior, Sampling
from bayescal.review.gibbs.chain import ScoreChain, Shapes, make_design
from bayescal.review.models.effects import DIMS, effect, standard_units
from bayescal.review.models.outputs import DESCRIBING_DRAWS, OUTPUTS, summarize
from bayescal.review.structure import twins
from bayescal.samplers.driver import Pace, run_chains


class ScoreEngine[M: Any](Engine[M, Scores]):
    """An engine with shortcuts for a model's named outputs, its likelihood and its replicas."""

    @abstractmethod
    def describe(self, model: M, data: Scores, draws: Iterator[Arrays]) -> Iterator[Arrays]:
        """Yield for each draw those of `OUTPUTS` that the model names, but for quality."""

    @abstractmethod
    def quality(self, model: M, data: Scores, draws: Iterator[Arrays]) -> Iterator[Floats]:
        """Yield each item's quality under each draw."""

    @abstractmethod
    def log_likelihoods(self, model: M, data: Scores, draws: Iterator[Arrays]) -> Iterator[Floats]:
        """Yield each score's log-likelihood under each draw: of its bin, on a discrete scale."""

    @abstractmethod
    def replicas(
        self, model: M, data: Scores, draws: Iterator[Arrays], rng: np.random.Generator
    ) -> Iterator[Floats]:
        """Yield the scores simulated anew under each draw, not yet rounded to the scale."""

    def twins(self, model: M, data: Scores) -> Codes:
        """Number the items alike where the model cannot tell them apart.

        An engine whose model reads a covariate must tell apart the items that differ in it.
        """
        return twins(data)

    def tracks(self, model: M, data: Scores) -> Codes:
        """Number the items alike where no difference between them is taken out of quality."""
        return np.zeros(data.n_items, dtype=np.int64)

    def describing_draws(self, data: Scores) -> int:
        """Return from how many draws the raters are described."""
        return DESCRIBING_DRAWS

    def complete(self, model: M, data: Scores, posterior: Posterior, seed: int) -> Posterior:
        """Add quality, unless the chains gave it, and the summaries of the other outputs."""
        if "quality" not in posterior.draws:
            quality = posterior.stacked(self.quality(model, data, posterior.points()))
            posterior = replace(posterior, draws=posterior.draws | {"quality": quality})
        described = self.describe(model, data, posterior.points(self.describing_draws(data)))
        summaries = {"quality": posterior.pooled("quality"), **summarize(described)}
        summaries["harshness"] = data.sign * summaries["harshness"]
        dims = posterior.dims | {"quality": OUTPUTS["quality"]}
        return replace(posterior, dims=dims, summaries=summaries | posterior.summaries)

    def outputs(
        self, model: M, data: Scores, posterior: Posterior
    ) -> tuple[Arrays, dict[str, Any]]:
        """Return the raters' harshness, and any spread, at every draw."""
        dims: dict[str, Any] = {
            name: OUTPUTS[name] for name in ("harshness", "spread") if name in posterior.summaries
        }
        described = self.describe(model, data, posterior.points())
        both = posterior.stacked(np.array([found[name] for name in dims]) for found in described)
        return {name: both[:, :, k] for k, name in enumerate(dims)}, dims


class EffectsEngine[M: Any](ScoreEngine[M]):
    """The engine of a model whose items and raters have normal effects."""

    def complete(self, model: M, data: Scores, posterior: Posterior, seed: int) -> Posterior:
        """Add the noise at each level of expertise, too."""
        draws = posterior.draws
        expertise = np.zeros(1)
        if data.n_levels > 1:
            expertise = effect(
                {**draws, "expertise_sd": draws["expertise_sd"][..., None]}, "expertise"
            )
        noise = np.hypot(draws["noise"][..., None] * np.exp(expertise), model._noise_floor)
        draws = draws | {"level_noise": noise}
        dims = {name: DIMS[name] for name in draws if name in DIMS}
        return super().complete(model, data, replace(posterior, draws=draws, dims=dims), seed)

    def run(
        self,
        sweep: Callable[..., None],
        scores: Any,
        model: M,
        data: Scores,
        sampling: Sampling,
        shapes: Shapes,
        origin: float,
    ) -> Posterior:
        """Run a sweep that gives quality in standard units above `origin`."""
        priors = {name: model._prior(name) for name in self.written_for.default_priors}
        sizes = {"item": data.n_items, "offset": data.n_raters, "expertise": data.n_levels}
        shapes, design = {name: (n,) for name, n in sizes.items()} | dict(shapes), make_design(data)
        chains = [
            ScoreChain(sweep, scores, design, shapes, priors, model._noise_floor, rng)
            for rng in sampling.streams()
        ]
        return self.collect(chains, data, sampling, origin)

    def collect(
        self, chains: Sequence[ScoreChain], data: Scores, sampling: Sampling, origin: float
    ) -> Posterior:
        """Run chains that give quality in standard units above `origin`."""
        step = sampling.thinning(8 * (len(chains[0].state.values) + data.n_items))
        pace = Pace(visits=len(data), step=step, unthinned=["rise"])
        draws = run_chains(chains, sampling, pace)
        quality = draws.pop("rise") * np.float64(standard_units(data)[1])
        quality += origin
        return Posterior(
            draws=draws | {"quality": np.ascontiguousarray(quality[:, ::step])},
            summaries={"quality": quality.reshape(-1, data.n_items)},
            step=step,
        )
