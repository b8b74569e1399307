"""The fit of a Bayesian label model."""

from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from bayescal.core.types import Codes, Floats, Seed
from bayescal.core.validation import resolve_seed
from bayescal.crowd.checks.predictive import REPLICAS, check_predictions
from bayescal.crowd.models import observed
from bayescal.crowd.models.mixture import UNSEEN, Evidence
from bayescal.crowd.results.fit import LabelFit
from bayescal.crowd.results.rater_tables import BOUNDS
from bayescal.crowd.votes import some_items
from bayescal.data import Labels
from bayescal.inference import BayesianFit, Diagnosis, Posterior

if TYPE_CHECKING:
    import xarray as xr

# Two chains contradict each other on an item if this much probability lies on other classes.
_CONTRADICTION = 0.6
_CONTRADICTED_SHARE = 0.05
_DRAWS_PER_CHAIN = 16
_ROUNDING = 1e-10


class BayesianLabelFit(LabelFit, BayesianFit):
    """A fit of labels with a posterior: all of `LabelFit`, with draws, checks and storage."""

    def __init__(self, data: Labels, rule: Any, posterior: Posterior, seed: int) -> None:
        super().__init__(data, rule, seed)
        self.posterior = posterior

    def check_predictions(self, *, seed: Seed = None) -> Diagnosis:
        """Compare the labels with replicas simulated from the posterior.

        The checks are of agreement within items, and of each rater's use of the classes.
        Large data are checked on a random sample of the items.

        Parameters
        ----------
        seed : int, optional
            The fit's own seed by default.

        Returns
        -------
        Diagnosis
            With ``ok``, a ``table`` by check and a plain ``explanation``.
        """
        rng = np.random.default_rng(self.seed if seed is None else resolve_seed(seed))
        n_classes = self.data.n_classes
        labels = some_items(self.data, min(400_000 // n_classes, 10**7 // n_classes**2), rng)
        rater, level, source = self.rule._sources(labels.rater, labels.level)
        return check_predictions(labels, source, self._replica_mixtures(rater, level), rng)

    def _replica_mixtures(self, rater: Codes, level: Codes) -> Any:
        """Yield a mixture for each replica, going round again if the draws are few."""
        left = REPLICAS
        while left:
            for mixture in self._mixtures(rater, level, left):
                left -= 1
                yield mixture

    def _mixtures(self, rater: Codes, level: Codes, most: int | None = None) -> Any:
        return self.rule._mixtures(self.data, self.posterior.draws, rater, level, most)

    def _unpinned(self) -> Floats:
        proba = np.asarray(self.posterior.summaries["proba"], dtype=float)
        proba = proba / proba.sum(axis=1, keepdims=True)
        return self.rule._adjust(proba, self.data, self.posterior)

    def _classify(self, labels: Labels, rater: Codes, level: Codes) -> Floats:
        draws = self.posterior.draws
        proba = self.rule._mean_proba(self.data, draws, labels, rater, level, most=1000)
        return self.rule._adjust(proba, labels, self.posterior)

    def _reference(self) -> Floats | None:
        return self._proba if self.rule._per_rater else None

    @cached_property
    def _accuracies(self) -> tuple[Floats, Floats]:
        """The mean and bounds of each rater's accuracy, and of each level's."""
        data = self.data
        rater, level, source = self.rule._sources(data.rater, data.level)
        # A level that nobody used is as accurate as the model expects a newcomer there to be.
        unused = np.setdiff1d(np.arange(data.n_levels), level)
        by_level = _averager(
            np.append(data.level, unused), np.append(source, len(level) + np.arange(len(unused)))
        )
        by_rater = _averager(data.rater, source, (data.n_raters, by_level.shape[1]))
        rater, level = np.append(rater, np.full_like(unused, UNSEEN)), np.append(level, unused)
        most = self.rule._affordable_draws(4 * len(rater) * data.n_classes**2, 2000)
        draws = np.array([mixture.accuracy() for mixture in self._mixtures(rater, level, most)])
        of_raters = _summary(by_rater @ draws.T) if self.rule._per_rater else np.empty((3, 0))
        return of_raters, _summary(by_level @ draws.T)

    def _rater_accuracy(self) -> Floats:
        return self._accuracies[0] if self.rule._per_rater else super()._rater_accuracy()

    def _level_accuracy(self) -> Floats:
        return self._accuracies[1]

    def _confusions(self, raters: Codes) -> Floats:
        data, n_classes = self.data, self.data.n_classes
        kept = np.isin(data.rater, raters)
        rater, level, source = self.rule._sources(data.rater[kept], data.level[kept])
        most = self.rule._affordable_draws(len(rater) * n_classes**2, 1000)
        total = sum(mixture.confusion() for mixture in self._mixtures(rater, level, most))
        by_rater = _averager(np.searchsorted(raters, data.rater[kept]), source)
        mean = (by_rater @ np.reshape(total, (len(rater), -1))).reshape(-1, n_classes, n_classes)
        return mean / mean.sum(axis=2, keepdims=True)

    @cached_property
    def _contradicted_share(self) -> float:
        """The largest share of items on which two chains are sure of different classes."""
        draws, rng = self.posterior.draws, np.random.default_rng(self.seed)
        n_chains = self.posterior.shape[0]
        labels = some_items(self.data, min(2000, 100_000 // self.data.n_classes**2), rng)
        by_chain = [
            self.rule._mean_proba(
                self.data,
                {name: values[chain : chain + 1] for name, values in draws.items()},
                labels,
                labels.rater,
                labels.level,
                most=_DRAWS_PER_CHAIN,
            )
            for chain in range(n_chains)
        ]
        distances = [np.abs(a - b).sum(axis=1) / 2 for a, b in combinations(by_chain, 2)]
        return max((float((gap > _CONTRADICTION).mean()) for gap in distances), default=0.0)

    def _chain_problems(self) -> list[str]:
        # Without a parameter for each rater, accuracy above chance fixes the labelling.
        if not self.rule._per_rater or self._contradicted_share < _CONTRADICTED_SHARE:
            return []
        return [
            "The chains are stuck in different labellings: two of them give opposite answers on "
            f"{self._contradicted_share:.0%} of the items, as when the data cannot tell which "
            "camp of raters is right. More draws will not help. Give gold answers for a few "
            "items of each class (gold=), or a prior that trusts the raters more."
        ]

    def _stakes(self) -> str | None:
        if (agreement := self.posterior.summaries.get("chain_agreement")) is None:
            return None
        agreed = round(float(agreement) * self.data.n_items)
        unsure = "The intervals" if agreement == 1 else "The other answers, and the intervals,"
        return (
            f"All the chains give the same answer for {agreed:,} of the {self.data.n_items:,} "
            f"items. {unsure} may change with the seed."
        )

    def _warn_of_doubts(self) -> None:
        self._warn_of_overruled_unanimity()
        if self.rule._per_rater:
            _ = self._copies

    def _observed(self) -> dict[str, tuple[tuple[str, ...], Any]]:
        return {observed.NAME: (observed.DIMS, observed.padded(self.data))}

    def _log_likelihood(self) -> "xr.Dataset":
        if self.rule._overrides_build():
            dataset = super()._log_likelihood()
        else:
            rater, level, source = self.rule._sources(self.data.rater, self.data.level)
            evidence = Evidence(self.data, source)
            chains, length = self.posterior.shape
            values = np.fromiter(
                map(evidence.log_likelihood, self._mixtures(rater, level)),
                dtype=(float, (self.data.n_items,)),
                count=chains * length,
            ).reshape(chains, length, -1)
            dataset = self._dataset({observed.NAME: values}, {observed.NAME: ("item",)})
        for variable in dataset.data_vars.values():
            _roughen_constants(variable.to_numpy())
        return dataset

    def _summary(self) -> list[str]:
        wrong = (1 - self.items["probability"]).sum()
        converged = "converged" if self._quick_diagnosis.ok else "did not converge: see diagnose()"
        return [
            *super()._summary(),
            f"The model expects about {wrong:,.0f} wrong answers. Sampling {converged}.",
        ]


def _roughen_constants(values: Floats) -> None:
    """Add a negligible ramp, in place, to each point whose log-likelihood never varies.

    An item with one label is such a point under equal shares, and ArviZ refuses to fit its tail.
    """
    ramp = np.linspace(-_ROUNDING, _ROUNDING, values.shape[0] * values.shape[1])
    if values.ndim == 3:
        values[..., np.ptp(values, axis=(0, 1)) < _ROUNDING] += ramp.reshape(len(values), -1, 1)


def _averager(group: Codes, source: Codes, shape: tuple[int, int] | None = None) -> Any:
    """Return the matrix that averages over sources, as often as each occurs in each group."""
    return sparse.csr_array((1 / np.bincount(group)[group], (group, source)), shape=shape)


def _summary(draws: Floats) -> Floats:
    return np.vstack([draws.mean(axis=1), np.quantile(draws, BOUNDS, axis=1)])
