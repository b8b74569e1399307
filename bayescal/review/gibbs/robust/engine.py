"""The fast engine of `Robust`."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from bayescal.core.types import Arrays, Codes, Floats
from bayescal.data import Scores
from bayescal.inference import Posterior, Sampling
from bayescal.review.gibbs.monotone_engine import MonotoneEngine
from bayescal.review.gibbs.monotone_sweep import MANY_SCORES
from bayescal.review.gibbs.robust.chain import RobustChain, make_doubts, make_terms
from bayescal.review.models.bins import bin_of, is_discrete
from bayescal.review.models.robust import verdicts
from bayescal.review.models.robust.adjustments import circumstances
from bayescal.review.structure import twins

if TYPE_CHECKING:
    from bayescal.review.models.robust.model import Robust

_MANY_RATERS = 1000


class RobustEngine(MonotoneEngine["Robust"]):
    """Draws which scores to trust and how to read them, and then moves as `Monotone` does."""

    def length(self, model: "Robust", data: Scores) -> Mapping[str, int]:
        """Return fewer chains for many scores: they discard fewer draws, and a draw is dear."""
        return {"draws": 1000, "tune": 100, "chains": 2 if len(data) > MANY_SCORES else 4}

    def sample(self, model: "Robust", data: Scores, sampling: Sampling) -> Posterior:
        """Return the draws, with quality at every one."""
        layout = model._layout(data)
        priors = {name: model._prior(name) for name in self.written_for.default_priors}
        doubts, terms = make_doubts(data, layout), make_terms(data, layout, priors)
        chains = [RobustChain(data, layout, doubts, terms, priors, r) for r in sampling.streams()]
        return self.collect(chains, data, sampling, layout.scale.options[0])

    def complete(self, model: "Robust", data: Scores, posterior: Posterior, seed: int) -> Posterior:
        """Add what the draws say of each rater's kind, each score and each item's pool, too."""
        posterior = super().complete(model, data, posterior, seed)
        found = verdicts.summarize(model._layout(data), data, posterior)
        return replace(posterior, summaries=posterior.summaries | found)

    def quality(self, model: "Robust", data: Scores, draws: Iterator[Arrays]) -> Iterator[Floats]:
        """Yield the mean of the raters' curves, all read the right way, at each item."""
        return super().quality(model, data, _as_monotone(model, data, draws))

    def describe(self, model: "Robust", data: Scores, draws: Iterator[Arrays]) -> Iterator[Arrays]:
        """Yield the curves that the raters have if they are careful, and what follows from them."""
        return super().describe(model, data, _as_monotone(model, data, draws))

    def log_likelihoods(
        self, model: "Robust", data: Scores, draws: Iterator[Arrays]
    ) -> Iterator[Floats]:
        """Yield each score's share of its rater's log-likelihood; see `Mistakes.logp`."""
        layout = model._layout(data)
        mistakes, option = layout.mistakes, bin_of(layout.scale.options, data.score)
        log_width = 0.0 if is_discrete(data) else np.log(np.gradient(layout.scale.options))[option]
        places = mistakes.places(np, option)
        for point in draws:
            bounds = mistakes.bounds(np, places, layout.perception(np, data, point))
            yield mistakes.shares(np, mistakes.chances(np, option, bounds)) - log_width

    def replicas(
        self, model: "Robust", data: Scores, draws: Iterator[Arrays], rng: np.random.Generator
    ) -> Iterator[Floats]:
        """Yield the options that fresh impressions, and fresh mistakes, lead to."""
        layout = model._layout(data)
        return (layout.mistakes.simulate(*layout.perception(np, data, p), rng=rng) for p in draws)

    def left_out(self, model: "Robust", data: Scores, posterior: Posterior) -> Arrays:
        """Return what the other scores say of each score that may be odd, and of its item."""
        return verdicts.left_out(model._layout(data), data, posterior)

    def twins(self, model: "Robust", data: Scores) -> Codes:
        """Number the items alike where they have the same scores in the same circumstances."""
        return twins(data, circumstance=circumstances(data, model._layout(data).adjustments))

    def tracks(self, model: "Robust", data: Scores) -> Codes:
        """Number the items alike where they are in the same group of every adjusted covariate."""
        grouping = [a for a in model._layout(data).adjustments if a.grouped and a.owner == "item"]
        return circumstances(data, grouping)[data.item_start[:-1]]

    def describing_draws(self, data: Scores) -> int:
        """Return fewer draws for so many raters that describing them would rival sampling."""
        return super().describing_draws(data) // (2 if data.n_raters > _MANY_RATERS else 1)


def _as_monotone(model: "Robust", data: Scores, draws: Iterator[Arrays]) -> Iterator[Arrays]:
    layout = model._layout(data)
    return (layout.as_monotone(np, point) for point in draws)
