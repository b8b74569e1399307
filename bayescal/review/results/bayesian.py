"""The fit of a Bayesian model to scores."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bayescal.core.types import Seed
from bayescal.core.validation import resolve_seed
from bayescal.data import Scores
from bayescal.decisions.bayesian import BayesianQualityFit
from bayescal.inference import BayesianFit, Diagnosis, Posterior
from bayescal.review.checks.design import twins, warn_of_weak_design
from bayescal.review.checks.predictive import REPLICAS, check_replicas
from bayescal.review.results.fit import ScoreFit

if TYPE_CHECKING:
    import xarray as xr


class BayesianScoreFit(ScoreFit, BayesianQualityFit, BayesianFit):
    """A `ScoreFit` with 90% intervals, real probabilities and the posterior behind them."""

    def __init__(self, data: Scores, rule: Any, posterior: Posterior, seed: int) -> None:
        super().__init__(data, rule, posterior.summaries, seed)
        self.posterior = posterior

    def check_predictions(self, *, seed: Seed = None) -> Diagnosis:
        """Compare the scores with panels simulated from the posterior.

        The checks cover agreement within items, and each rater's use of the scale.

        Parameters
        ----------
        seed : int, optional
            The fit's own seed by default.

        Returns
        -------
        Diagnosis
            With ``ok``, a plain ``explanation``, and a ``table`` that has a row for each check of
            the whole panel, then one for each check of a rater who gave five scores or more.
        """
        rng = np.random.default_rng(self.seed if seed is None else resolve_seed(seed))
        return check_replicas(self.data, self._replicas(rng))

    def _with_reason(self, reason: str) -> Self:
        summaries = {**self.posterior.summaries, "reason": np.array(reason)}
        posterior = replace(self.posterior, summaries=summaries)
        return type(self)(self.data, self.rule, posterior, self.seed)

    def _refitted(self, growth: int) -> Self:
        return super()._refitted(growth)._with_reason(self.reason)

    def _replicas(self, rng: np.random.Generator) -> Iterator[np.ndarray]:
        if self.rule._overrides_build():
            yield from self._pymc_replicas(rng)
            return
        draws = self.posterior.draws
        chains, length = self.posterior.shape
        for position in np.arange(REPLICAS) * chains * length // REPLICAS:
            point = {name: values[divmod(position, length)] for name, values in draws.items()}
            yield self.rule._replicate(self.data, point, rng)

    def _pymc_replicas(self, rng: np.random.Generator) -> Iterator[np.ndarray]:
        import pymc as pm

        posterior = self.idata["posterior"].to_dataset()
        chains, length = posterior.sizes["chain"], posterior.sizes["draw"]
        per_chain = -(-REPLICAS // chains)
        posterior = posterior.isel(draw=np.arange(per_chain) * length // per_chain)
        name = self.model.observed_RVs[0].name
        replicas = pm.sample_posterior_predictive(
            posterior.assign_coords(draw=np.arange(per_chain)),
            model=self.model,
            freeze_vars=[variable.name for variable in self.model.free_RVs],
            random_seed=rng,
            progressbar=False,
            return_inferencedata=False,
        )[name]
        for observed in replicas.reshape(-1, len(self.data)):
            yield self.rule._to_scores(self.data, observed)

    @cached_property
    def _twins(self) -> np.ndarray:
        # A user's own model may know more about an item than its scores.
        if self.rule._overrides_build():
            return np.arange(self.data.n_items)
        return twins(self.data, additive=self.rule._additive)

    def _warn_of_doubts(self) -> None:
        warn_of_weak_design(self.data)

    def _observed(self) -> dict[str, tuple[tuple[str, ...], Any]]:
        return self.rule._observed(self.data)

    def _log_likelihood(self) -> "xr.Dataset":
        values = self.rule._log_likelihood(self.data, self.posterior)
        if values is None:
            return super()._log_likelihood()
        ((name, (dims, _)),) = self._observed().items()
        return self._dataset({name: values}, {name: dims})
