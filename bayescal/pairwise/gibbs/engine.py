"""The fast engine of `BradleyTerry`, with NumPy shortcuts for its outputs."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bayescal.core.types import Arrays
from bayescal.data.comparisons import Comparisons
from bayescal.inference import Engine, Posterior, Sampling
from bayescal.pairwise.estimators.mode import Contests
from bayescal.pairwise.models.effects import FAMILIES, named_outputs, shares
from bayescal.pairwise.models.outcomes import OUTPUTS
from bayescal.samplers.driver import Pace, run_chains

# A sweep passes over the comparisons about ten times, each much quicker than a Gibbs visit.
_VISITS_PER_COMPARISON = 1
_MOST_FOR_FOUR_CHAINS, _MOST_FOR_LONG_CHAINS = 50_000, 250_000


class BradleyTerryEngine(Engine[Any, Comparisons]):
    """Hamiltonian Monte Carlo within Gibbs, with a gradient written by hand."""

    def length(self, model: Any, data: Comparisons) -> Mapping[str, int]:
        """Return the default length. Draws are nearly independent, so large data need few."""
        if len(data) <= _MOST_FOR_FOUR_CHAINS:
            return {"draws": 500, "tune": 150, "chains": 4}
        if len(data) <= _MOST_FOR_LONG_CHAINS:
            return {"draws": 500, "tune": 100, "chains": 2}
        return {"draws": 200, "tune": 60, "chains": 2}

    def sample(self, model: Any, data: Comparisons, sampling: Sampling) -> Posterior:
        """Return draws of the free variables."""
        from bayescal.pairwise.gibbs.chain import SCALARS, PairChain, make_design, make_priors

        design, start = make_design(data), Contests.of(data).mode(spread=1.5)
        priors = make_priors({name: model._prior(name) for name in SCALARS})
        chains = [
            PairChain(data, design, priors, start, sampling.tune, rng) for rng in sampling.streams()
        ]
        step = sampling.thinning(8 * int(design.start[-1]))
        pace = Pace(visits=_VISITS_PER_COMPARISON * len(data), step=step)
        return Posterior(draws=run_chains(chains, sampling, pace), step=step)

    def describe(self, data: Comparisons, draws: Iterator[Arrays]) -> Iterator[Arrays]:
        """Yield the named outputs under each draw."""
        share = shares(data)
        return (named_outputs(np, data, share, point) for point in draws)

    def complete(self, model: Any, data: Comparisons, posterior: Posterior, seed: int) -> Posterior:
        """Add the outputs at every draw. Only quality is among the draws that are checked."""
        summaries: Arrays = {"predicts": np.array([True])}
        for draw, outputs in enumerate(self.describe(data, posterior.points())):
            for name, values in outputs.items():
                if not draw:
                    kind = float if name == "quality" else np.float32
                    summaries[name] = np.empty((np.prod(posterior.shape), len(values)), kind)
                summaries[name][draw] = values
        draws = posterior.draws | {"quality": summaries["quality"].reshape(*posterior.shape, -1)}
        dims: dict[str, tuple[str, ...]] = {"quality": (OUTPUTS["quality"],)}
        dims |= {f"{name}_z": (dim,) for name, (dim, _) in FAMILIES.items() if f"{name}_z" in draws}
        return replace(posterior, draws=draws, dims=dims, summaries=summaries)

    def outputs(
        self, model: Any, data: Comparisons, posterior: Posterior
    ) -> tuple[Arrays, dict[str, Any]]:
        """Return the outputs by rater and level at every draw."""
        rows = list(self.describe(data, posterior.points()))
        found = {name: posterior.stacked(row[name] for row in rows) for name in rows[0]}
        return found, {name: (OUTPUTS[name],) for name in found}
