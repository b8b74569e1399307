"""Scores and fits made by hand, so that tests of the fit need no sampler."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

import bayescal as bc
from bayescal.inference import Posterior
from bayescal.review import BayesianScoreFit, ScoreModel
from bayescal.review.structure import twins


def scores_of(*rows, **options):
    """Read (item, rater, score) rows."""
    return bc.read_scores(pd.DataFrame(rows, columns=["item", "rater", "score"]), **options)


@dataclass(frozen=True, kw_only=True)
class KnownNoise(ScoreModel):
    """Stands in for a model: a score is quality plus normal noise."""

    noise: float = 1.0
    _built_in = True

    def build(self, data):
        raise NotImplementedError

    def _twins(self, data):
        return twins(data)

    def _replicas(self, data, draws, rng):
        return (rng.normal(point["quality"][data.item], self.noise) for point in draws)


def fit_of(scores, quality, *, noise=1.0, seed=0, **summaries):
    """Wrap (draw, item) draws of quality, and any other summaries, in a Bayesian fit."""
    quality = np.asarray(quality, dtype=float)
    posterior = Posterior(
        draws={"quality": quality[None]}, summaries={"quality": quality, **summaries}
    )
    return BayesianScoreFit(scores, KnownNoise(noise=noise), posterior, seed)


def exact_fit(scores, *, noise=1.0, draws=2000, seed=0, **summaries):
    """Fit KnownNoise under a standard normal prior, whose posterior has a closed form."""
    precision = 1 + np.bincount(scores.item) / noise**2
    mean = np.bincount(scores.item, scores.score) / noise**2 / precision
    quality = np.random.default_rng(seed).normal(mean, precision**-0.5, (draws, len(mean)))
    return fit_of(scores, quality, noise=noise, seed=seed, **summaries)
