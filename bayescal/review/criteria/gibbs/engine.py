"""The fast engine of the model of criteria."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from bayescal.core.types import Arrays, Codes, Floats
from bayescal.data import Scores
from bayescal.inference import Posterior, Sampling
from bayescal.review.checks.design import twins
from bayescal.review.criteria import verdicts
from bayescal.review.criteria.equations import Equations
from bayescal.review.criteria.gibbs.chain import CriteriaChain, read_priors
from bayescal.review.criteria.state import SLIP_SD
from bayescal.review.gibbs.engine import ScoreEngine
from bayescal.review.models.bins import bin_of, is_discrete, log_normal_mass, midpoints
from bayescal.review.models.robust.adjustments import circumstances
from bayescal.samplers.driver import Pace, run_chains

if TYPE_CHECKING:
    from bayescal.review.criteria.model import Criteria

DIMS = {
    **dict.fromkeys(("mean", "noise", "item_profile_sd", "rater_profile_sd"), ("question",)),
    **dict.fromkeys(("loading_shift", "weight", "weight_sd"), ("criterion",)),
    **dict.fromkeys(("offset_z", "slope"), ("rater",)),
    **dict.fromkeys(("item_z", "theme_z"), ("item",)),
    "theme_loading": ("question",),
    "item_profile_z": ("question", "item"),
    "rater_profile_z": ("question", "rater"),
    "weight_z": ("criterion", "rater"),
    "impression_z": ("review",),
    "expertise": ("level",),
    "blank_z": ("blank",),
    "shift": ("question", "adjustment"),
    **dict.fromkeys(("pool_z", "pool_offset_z"), ("pattern",)),
}
# Every rater has several effects for each column, and few users read their draws.
_MEMORY_BUDGET = 128 * 2**20
# A sweep goes over each score about this many times.
_PASSES = 10
# Chains that mix slowly are carried on, until their sweeps have been over this many scores.
_MOST_SCORES = 120_000_000


class CriteriaEngine(ScoreEngine["Criteria"]):
    """Its shortcuts are the model's own equations, given arrays in place of tensors."""

    def length(self, model: "Criteria", data: Scores) -> Mapping[str, int]:
        """Return the default `draws`, `tune` and `chains`."""
        return {"draws": 400, "tune": 100, "chains": 4}

    def sample(self, model: "Criteria", data: Scores, sampling: Sampling) -> Posterior:
        """Return the draws, with quality at every one."""
        equations, priors = Equations(data, model.adjust), read_priors(model._prior)
        chains = [CriteriaChain(equations, priors, rng) for rng in sampling.streams()]
        size = sum(values.size for values in chains[0].point().values())
        pace = Pace(
            visits=_PASSES * len(data),
            step=sampling.thinning(4 * size, _MEMORY_BUDGET),
            unthinned=["quality"],
            budget=_PASSES * _MOST_SCORES,
        )
        draws = run_chains(chains, sampling, pace)
        quality = draws["quality"].astype(float)
        return Posterior(
            draws=draws | {"quality": np.ascontiguousarray(quality[:, :: pace.step])},
            summaries={"quality": quality.reshape(-1, data.n_items)},
            step=pace.step,
        )

    def complete(
        self, model: "Criteria", data: Scores, posterior: Posterior, seed: int
    ) -> Posterior:
        """Add each criterion's quality, and what the draws say of each rater and review, too."""
        found = verdicts.summarize(Equations(data, model.adjust), posterior)
        dims = {name: DIMS[name] for name in posterior.draws if name in DIMS}
        posterior = replace(posterior, dims=dims, summaries=posterior.summaries | found)
        return super().complete(model, data, posterior, seed)

    def describe(
        self, model: "Criteria", data: Scores, draws: Iterator[Arrays]
    ) -> Iterator[Arrays]:
        """Yield the raters' lines, and what follows from them."""
        return map(Equations(data, model.adjust).describe, draws)

    def quality(self, model: "Criteria", data: Scores, draws: Iterator[Arrays]) -> Iterator[Floats]:
        """Yield each item's quality."""
        return map(Equations(data, model.adjust).quality, draws)

    def log_likelihoods(
        self, model: "Criteria", data: Scores, draws: Iterator[Arrays]
    ) -> Iterator[Floats]:
        """Yield densities, or on a discrete scale the bins' probabilities."""
        equations, option = Equations(data, model.adjust), bin_of(data.options, data.score)
        edges = np.r_[-np.inf, midpoints(data.options), np.inf]
        low, value, high = map(
            equations.to_standard, (edges[option], data.score, edges[option + 1])
        )
        unit, discrete = equations.unit[equations.column], is_discrete(data)

        def normal(mean: Floats | float, sd: Floats | float) -> Floats:
            if discrete:
                return log_normal_mass((low - mean) / sd, (high - mean) / sd)
            return -0.5 * ((value - mean) / sd) ** 2 - np.log(unit * sd * np.sqrt(2 * np.pi))

        slip = np.log(equations.slip_chance) + normal(0.0, SLIP_SD)
        for mean, sd, weight in map(equations.moments, draws):
            sound = normal(mean + equations.carried(weight, value), sd)
            yield np.logaddexp(np.log1p(-equations.slip_chance) + sound, slip)

    def replicas(
        self, model: "Criteria", data: Scores, draws: Iterator[Arrays], rng: np.random.Generator
    ) -> Iterator[Floats]:
        """Yield the criteria anew, and overall scores that follow from them."""
        equations = Equations(data, model.adjust)
        for mean, sd, weight in map(equations.moments, draws):
            slip, z = rng.random(len(data)) < equations.slip_chance, rng.standard_normal(len(data))
            alone = np.where(slip, SLIP_SD * z, mean + sd * z)
            yield equations.to_scores(alone + ~slip * equations.carried(weight, alone))

    def twins(self, model: "Criteria", data: Scores) -> Codes:
        """Number the items alike where they have the same reviews."""
        reviews = np.nan_to_num(data.by_review, nan=np.inf)
        kind = np.unique(reviews, axis=0, return_inverse=True)[1]
        alike = circumstances(data.combined, Equations(data, model.adjust).adjustments)
        return twins(replace(data.combined, score=kind.ravel().astype(float)), circumstance=alike)

    def tracks(self, model: "Criteria", data: Scores) -> Codes:
        """Number the items alike where they are in the same group of every adjusted covariate."""
        reviews, adjustments = data.combined, Equations(data, model.adjust).adjustments
        grouping = [each for each in adjustments if each.grouped and each.owner == "item"]
        return circumstances(reviews, grouping)[reviews.item_start[:-1]]
