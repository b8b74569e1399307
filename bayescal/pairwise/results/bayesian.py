"""The fit of a Bayesian model to comparisons."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from bayescal.core.types import Arrays, Codes
from bayescal.data.comparisons import Comparisons
from bayescal.decisions.bayesian import BayesianQualityFit
from bayescal.inference import BayesianFit, Diagnosis, Posterior
from bayescal.pairwise.checks.predictive import REPLICAS, check_replicas
from bayescal.pairwise.models import outcomes
from bayescal.pairwise.models.observed import ObservedOutcomes
from bayescal.pairwise.results.fit import ComparisonFit
from bayescal.pairwise.results.flags import flags

if TYPE_CHECKING:
    import xarray as xr

    from bayescal.pairwise.models.base import ComparisonModel

_MOST_CHECKED = 50_000


class BayesianComparisonFit(ComparisonFit, BayesianQualityFit, BayesianFit):
    """A `ComparisonFit` with 90% intervals, real probabilities and the posterior behind them.

    Leave-one-out leaves out a comparison or, if they came from rankings, a whole ranking.
    """

    rule: "ComparisonModel"

    def __init__(
        self, data: Comparisons, rule: "ComparisonModel", posterior: Posterior, seed: int
    ) -> None:
        super().__init__(data, rule, posterior.summaries, seed)
        self.posterior = posterior

    def _flags(self) -> dict[str, np.ndarray]:
        return {"flag": flags(self._summaries, self.data.n_raters)}

    def _check_predictions(self, rng: np.random.Generator) -> Diagnosis:
        data = self.data
        if len(data) <= _MOST_CHECKED or not self.rule._engine:
            return check_replicas(data, self._replicas(REPLICAS, rng))
        rows = np.sort(rng.choice(len(data), _MOST_CHECKED, replace=False))
        arrays = {name: getattr(data, name) for name in data.kind.arrays}
        part = replace(data, **{k: v[rows] for k, v in arrays.items() if v is not None})
        return check_replicas(part, self._shortcut_replicas(part, REPLICAS, rng))

    def _replicas(self, count: int, rng: np.random.Generator) -> Iterator[Codes]:
        """Yield the outcomes simulated anew under `count` evenly spaced draws."""
        if self.rule._engine:
            return self._shortcut_replicas(self.data, count, rng)
        observed = ObservedOutcomes(self.data, self.posterior.observed)
        simulated = self._simulate_at(self.posterior.repeated(count), rng)
        return map(observed.to_outcomes, simulated[observed.name])

    def _shortcut_replicas(
        self, part: Comparisons, count: int, rng: np.random.Generator
    ) -> Iterator[Codes]:
        impression = outcomes.impressions(part)
        for outputs in self.rule._engine.describe(self.data, self.posterior.repeated(count)):
            yield outcomes.simulate(*outcomes.advantage_and_width(outputs, part), impression, rng)

    def _observed(self) -> tuple[Arrays, Mapping[str, tuple[str, ...]]]:
        if self.posterior.observed:
            return super()._observed()
        return {"outcome": self.data.outcome}, {"outcome": ("rating",)}

    def _log_likelihood(self) -> "xr.Dataset":
        data, name, draws = self.data, "outcome", self.posterior.points()
        rows: Iterator[np.ndarray]
        if engine := self.rule._engine:
            rows = (outcomes.log_chances(found, data) for found in engine.describe(data, draws))
        else:
            observed = ObservedOutcomes(data, self.posterior.observed)
            name, rows = observed.name, observed.log_likelihoods(self.model, draws)
        if data.ranking is None:
            return self._dataset({name: self.posterior.stacked(rows)}, {name: ("rating",)})
        numbers, ranking = np.unique(data.ranking, return_inverse=True)
        sums = self.posterior.stacked(np.bincount(ranking, data.weight * row) for row in rows)
        return self._dataset({name: sums}, {name: ("ranking",)}).assign_coords(ranking=numbers)
