"""What many draws of quality add to one: intervals, and real chances of being among the best."""

from functools import cached_property

import numpy as np

from bayescal.decisions import selection
from bayescal.decisions.fit import QualityFit

_TAILS = (0.05, 0.95)


class BayesianQualityFit(QualityFit):
    """A `QualityFit` whose draws come from a posterior."""

    @property
    def quality_draws(self) -> np.ndarray:
        """The draws of quality behind the tables and decisions, shaped ``(draw, item)``."""
        return self._draws

    @cached_property
    def _twins(self) -> np.ndarray:
        """A number below ``n_items`` for each item, shared by those the model cannot tell apart."""
        return np.arange(self.data.n_items)

    @cached_property
    def _merit_draws(self) -> np.ndarray:
        """The draws, turned so that high is best."""
        return self._draws if self._sign > 0 else -self._draws

    @cached_property
    def _quality(self) -> np.ndarray:
        return self._evened(self._draws.mean(axis=0, dtype=float))

    def _top_probability(self, k: int, candidates: np.ndarray) -> np.ndarray:
        p_top = selection.top_probability(self._merit_draws, k, candidates)
        return self._evened(p_top, candidates)

    def _evened(self, values: np.ndarray, items: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Average over twins, whose Monte Carlo error must not pass for a reason to prefer one."""
        twin = self._twins[items]
        return np.bincount(twin, values)[twin] / np.bincount(twin)[twin]

    def _interval(self, draws: np.ndarray, prefix: str = "") -> dict[str, np.ndarray]:
        lower, upper = np.quantile(draws, _TAILS, axis=0).astype(float)
        return {f"{prefix}lower": lower, f"{prefix}upper": upper}

    def _rank_interval(self, rank: np.ndarray) -> dict[str, np.ndarray]:
        lower, upper = selection.rank_interval(self._merit_draws, _TAILS)
        return {"rank_lower": np.minimum(lower, rank), "rank_upper": np.maximum(upper, rank)}
