"""The fit of a Bayesian model to scores."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayescal.core.types import Arrays, Codes, Floats
from bayescal.data import Scores
from bayescal.decisions.bayesian import BayesianQualityFit
from bayescal.inference import BayesianFit, Diagnosis, Posterior
from bayescal.inference.nuts import labelled
from bayescal.review.checks.predictive import REPLICAS, check_replicas
from bayescal.review.models.bins import bin_of, is_discrete
from bayescal.review.models.observed import ObservedScores
from bayescal.review.results.oddities import OddityFit

if TYPE_CHECKING:
    import xarray as xr

    from bayescal.review.models.base import ScoreModel


class BayesianScoreFit(OddityFit, BayesianQualityFit, BayesianFit):
    """A `ScoreFit` with 90% intervals, real probabilities and the posterior behind them."""

    rule: "ScoreModel"

    def __init__(self, data: Scores, rule: "ScoreModel", posterior: Posterior, seed: int) -> None:
        super().__init__(data, rule, posterior.summaries, seed)
        self.posterior = posterior

    @cached_property
    def curves(self) -> pd.DataFrame:
        """The score that each rater (row) is expected to give at each quality (column).

        It has no columns if the model names neither ``curves`` nor ``harshness``.
        """
        if self._summaries.keys() & {"curves", "harshness"}:
            return super().curves
        return pd.DataFrame(index=self.data.raters, columns=pd.Index([], float, name="quality"))

    @cached_property
    def _twins(self) -> Codes:
        # Only an engine knows that its model sees nothing of an item but the scores.
        engine = self.rule._engine if self._correction is None else None
        return engine.twins(self.rule, self.data) if engine else np.arange(self.data.n_items)

    def _check_predictions(self, rng: np.random.Generator) -> Diagnosis:
        # What was found to be a mistake has been said already, and must not fail every check.
        given, replicas = self.data.score, self._replicas(REPLICAS, rng)
        return check_replicas(self.data, (np.where(self._mistaken, given, r) for r in replicas))

    def _replicas(self, count: int, rng: np.random.Generator) -> Iterator[Floats]:
        """Yield the scores simulated anew under `count` evenly spaced draws."""
        data, draws = self.data, self.posterior.repeated(count)
        if engine := self.rule._engine:
            replicas = engine.replicas(self.rule, data, draws, rng)
        else:
            scores = self._observed_scores()
            replicas = map(scores.to_scores, self._simulate_at(draws, rng)[scores.name])
        options, discrete = data.options, is_discrete(data)
        return (options[bin_of(options, values)] if discrete else values for values in replicas)

    def _observed(self) -> tuple[Arrays, Mapping[str, tuple[str, ...]]]:
        if self.posterior.observed:
            return super()._observed()
        return {"score": self.data.score}, {"score": ("rating",)}

    def _observed_scores(self) -> ObservedScores:
        return ObservedScores(self.data, labelled(self.posterior, self.model, self.data).observed)

    def _log_likelihood(self) -> "xr.Dataset":
        name, draws = "score", self.posterior.points()
        if engine := self.rule._engine:
            rows = engine.log_likelihoods(self.rule, self.data, draws)
        else:
            scores = self._observed_scores()
            name, rows = scores.name, scores.log_likelihoods(self.model, draws)
        dims = self._observed()[1].get(name, ("rating",))
        return self._dataset({name: self.posterior.stacked(rows)}, {name: dims})
