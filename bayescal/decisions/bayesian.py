"""What many draws of quality add to one: intervals, and real chances of being among the best."""

import warnings
from dataclasses import replace
from functools import cached_property
from typing import Any, Self, Unpack

import numpy as np

from bayescal.core.errors import ResultWarning
from bayescal.decisions import selection
from bayescal.decisions.fit import QualityFit
from bayescal.decisions.pools import Evidence, evened
from bayescal.decisions.terms import Conditions, Quota, Terms, read_terms
from bayescal.inference import Model, Posterior

_TAILS = (0.05, 0.95)
_GROWTH, _REFITS = 4, 2


class BayesianQualityFit(QualityFit):
    """A `QualityFit` whose draws come from a posterior."""

    rule: Model[Any, Any]
    posterior: Posterior

    @property
    def quality_draws(self) -> np.ndarray:
        """The draws of quality behind the tables and decisions, shaped ``(draw, item)``."""
        return self._draws

    def settle(self, k: Quota = None, **conditions: Unpack[Conditions]) -> Self:
        """Draw more, if that keeps the sampler's seed from deciding a selection.

        While any item is too close to call, the model is fitted again from the same seed with four
        times the draws, up to 16 times as many. `select` still names any that remain.

        Parameters
        ----------
        k, **conditions
            As for `select`.

        Returns
        -------
        fit
            A new fit, or this one if nothing is too close to call.
        """
        return self._settled(read_terms(self.data, k, **conditions))

    def _settled(self, terms: Terms, most_work: float = np.inf) -> Self:
        """Settle close calls, with no fit whose draws times ratings exceed `most_work`."""
        fit = self
        for _ in range(_REFITS):
            work = _GROWTH * len(fit._draws) * len(fit.data)
            if work > most_work or not fit._decide(terms).outcome["close"].any():
                break
            fit = fit._refitted(_GROWTH)
        return fit

    def _refitted(self, growth: int) -> Self:
        """Fit the same model from the same seed, with `growth` times the draws."""
        chains, length = self.posterior.shape
        run: dict[str, Any] = {"draws": growth * length * self.posterior.step, "chains": chains}
        # The first fit has given the doubts about the data, which more draws do not change.
        with warnings.catch_warnings(action="ignore", category=ResultWarning):
            fit = self.rule.fit(self.data, seed=self.seed, engine=self.posterior.engine, **run)
        fit.reason = self.reason
        return fit

    @cached_property
    def _twins(self) -> np.ndarray:
        """A number below ``n_items`` for each item, shared by those the model cannot tell apart."""
        return np.arange(self.data.n_items)

    @cached_property
    def _quality(self) -> np.ndarray:
        return evened(self._draws.mean(axis=0, dtype=float), self._twins)

    @cached_property
    def _merit_draws(self) -> np.ndarray:
        """The draws, turned so that high is best."""
        return self._draws if self._sign > 0 else -self._draws

    @cached_property
    def _evidence(self) -> Evidence:
        return replace(super()._evidence, draws=self._merit_draws, twin=self._twins)

    def _interval(self, draws: np.ndarray, prefix: str = "") -> dict[str, np.ndarray]:
        lower, upper = np.quantile(draws, _TAILS, axis=0).astype(float)
        return {f"{prefix}lower": lower, f"{prefix}upper": upper}

    def _rank_interval(self, rank: np.ndarray) -> dict[str, np.ndarray]:
        lower, upper = selection.rank_interval(self._merit_draws, _TAILS)
        return {"rank_lower": np.minimum(lower, rank), "rank_upper": np.maximum(upper, rank)}
