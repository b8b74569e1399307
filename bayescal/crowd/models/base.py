"""The base of the Bayesian label models."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from bayescal.core.types import Arrays, Codes, Floats
from bayescal.crowd.models.mixture import UNSEEN, Evidence, Mixture, distinct_sources, sources
from bayescal.crowd.models.observed import coords, observe
from bayescal.crowd.results.bayesian import BayesianLabelFit
from bayescal.crowd.votes import as_labels
from bayescal.data import Labels
from bayescal.inference import Model, Posterior

__all__ = ["LabelModel", "Mixture", "coords", "observe", "sources"]

# Averages over the posterior take as many draws as cost about this many operations...
_WORK = 2 * 10**8
# ...and no fewer than this.
_LEAST_DRAWS = 100


@dataclass(frozen=True, kw_only=True)
class LabelModel(Model[Labels, BayesianLabelFit]):
    """A Bayesian model of labels: a finite mixture over each item's hidden state.

    A model supplies `build`, ending in `observe`; `_gibbs`, whose summaries hold ``"proba"``;
    and `_mixture`. The fit derives all else from those.
    """

    #: Whether raters at one level may differ.
    _per_rater: ClassVar[bool] = True

    @abstractmethod
    def _mixture(self, point: Arrays, labels: Labels, rater: Codes, level: Codes) -> Mixture:
        """Return the mixture at one draw, for sources coded as in the fitted `labels`.

        A code of -1 is an unseen rater or level, who responds as the population does.
        """

    def _adjust(self, proba: Floats, labels: Labels, posterior: Posterior) -> Floats:
        """Apply any step that follows the posterior to the probabilities of these items."""
        return proba

    def _accept(self, data: Any) -> Labels:
        return as_labels(data)

    def _coords(self, data: Labels) -> dict[str, Any]:
        return coords(data)

    def _make_fit(self, data: Labels, posterior: Posterior, seed: int) -> BayesianLabelFit:
        return BayesianLabelFit(data, self, posterior, seed)

    def _summarize(self, data: Labels, posterior: Posterior, seed: int) -> Arrays:
        return self._summaries(data, posterior.draws)

    def _summaries(self, labels: Labels, draws: Arrays) -> Arrays:
        """Compute from draws of the parameters what the fast engine gathers as it runs."""
        return {"proba": self._mean_proba(labels, draws, labels, labels.rater, labels.level)}

    def _sources(self, rater: Codes, level: Codes) -> tuple[Codes, Codes, Codes]:
        """Group ratings by what this model can tell apart."""
        return distinct_sources(rater if self._per_rater else np.full_like(rater, UNSEEN), level)

    def _mixtures(
        self, fitted: Labels, draws: Arrays, rater: Codes, level: Codes, most: int | None = None
    ) -> Iterator[Mixture]:
        """Yield the mixture at every draw, or at `most` evenly spaced ones, chain by chain."""
        chains, length = next(iter(draws.values())).shape[:2]
        total = chains * length
        for position in np.linspace(0, total - 1, min(total, most or total)).round().astype(int):
            point = {name: values[divmod(position, length)] for name, values in draws.items()}
            yield self._mixture(point, fitted, rater, level)

    def _affordable_draws(self, cost: int, most: int) -> int:
        """Return how many draws to average over, at `cost` operations each."""
        return min(most, max(_LEAST_DRAWS, _WORK // cost))

    def _mean_proba(
        self,
        fitted: Labels,
        draws: Arrays,
        labels: Labels,
        rater: Codes,
        level: Codes,
        most: int = 4000,
    ) -> Floats:
        """Average the class probabilities of `labels`, whose sources are coded as in `fitted`."""
        rater, level, source = self._sources(rater, level)
        evidence = Evidence(labels, source)
        cost = labels.n_classes * (len(labels) + len(rater) * labels.n_classes)
        total = np.zeros((labels.n_items, labels.n_classes))
        most = self._affordable_draws(cost, most)
        for mixture in self._mixtures(fitted, draws, rater, level, most):
            total += evidence.proba(mixture)
        return total / total.sum(axis=1, keepdims=True)
