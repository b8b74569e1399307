"""The fit of a Bayesian label model."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np

from bayescal.core.errors import ResultWarning, warn
from bayescal.core.types import Arrays, Codes, Floats, Mask
from bayescal.core.wording import quoted
from bayescal.crowd.findings import Clash, consensus_doubt, find_clash, share_doubt
from bayescal.crowd.fit import LabelFit
from bayescal.crowd.models import named_outputs, observed
from bayescal.crowd.models.mixture import (
    UNSEEN,
    Evidence,
    Given,
    Mixtures,
    affordable_draws,
    averager,
)
from bayescal.crowd.predictive import check_predictions
from bayescal.crowd.raters import BOUNDS
from bayescal.crowd.votes import some_items
from bayescal.data import Labels
from bayescal.inference import BayesianFit, Diagnosis, Posterior

if TYPE_CHECKING:
    import xarray as xr

    from bayescal.crowd.models.base import LabelModel

# Two chains contradict each other on an item if this much probability lies on other classes.
_CONTRADICTION = 0.6
_CONTRADICTED_SHARE = 0.05
_DRAWS_PER_CHAIN = 16
_NOTABLE_DOUBT = 0.1


class BayesianLabelFit(LabelFit, BayesianFit):
    """A fit of labels with a posterior: all of `LabelFit`, with draws, checks and storage."""

    rule: "LabelModel"

    def __init__(self, data: Labels, rule: "LabelModel", posterior: Posterior, seed: int) -> None:
        super().__init__(data, rule, seed)
        self.posterior = posterior

    def _mixtures(self, kept: Mask | slice = slice(None)) -> Mixtures:
        """Return the mixtures for the fitted ratings, or for those `kept`."""
        if self._names_outputs:
            return named_outputs.of_fitted(self.data, self.posterior, kept)
        return self._new_mixtures(Given.of(self.data, kept))

    def _new_mixtures(self, given: Given) -> Mixtures:
        """Return the mixtures for any ratings, by raters and at levels that may be unseen."""
        if self._names_outputs:
            return named_outputs.of_new(self.data, self.posterior, given.rater, given.level)
        # Format version 1 kept no outputs, and read a subclass as its parent's engine does.
        engine: Any = self.rule.gibbs
        return engine.mixtures(self.rule, self.data, self.posterior, given)

    @property
    def _names_outputs(self) -> bool:
        return observed.RESPONSE in self.posterior.draws

    @cached_property
    def _by_rater(self) -> bool:
        return self._mixtures(slice(1)).by_rater

    def _check_predictions(self, rng: np.random.Generator) -> Diagnosis:
        n_classes = self.data.n_classes
        kept = some_items(self.data, min(400_000 // n_classes, 10**7 // n_classes**2), rng)
        return check_predictions(self.data.subset(kept), self._mixtures(kept), rng)

    def _replicas(self, count: int, rng: np.random.Generator) -> Iterator[Codes]:
        draws = self.posterior.repeated(count)
        if not self.rule._engine:
            tables = self._simulate_at(draws, rng)[observed.NAME]
            return (observed.unpadded(self.data, table) for table in tables)
        mixtures = self._mixtures()
        return (mixtures.at(point).simulate(self.data, mixtures.source, rng) for point in draws)

    def _unpinned(self) -> Floats:
        proba = np.asarray(self.posterior.summaries["proba"], dtype=float)
        proba = proba / proba.sum(axis=1, keepdims=True)
        return self.rule._adjust(proba, self.data, self.posterior)

    def _classify(self, labels: Labels, rater: Codes, level: Codes) -> Floats:
        proba = self._new_mixtures(Given(labels.item, rater, level, labels.label)).proba(
            labels, most=1000
        )
        return self.rule._adjust(proba, labels, self.posterior)

    def _classify_kept(self, kept: Mask) -> Floats:
        part = replace(self.data.subset(kept), gold=None)
        return self.rule._adjust(self._mixtures(kept).proba(part, most=100), part, self.posterior)

    def _reference(self) -> Floats | None:
        return self._proba if self._by_rater else None

    @cached_property
    def _accuracies(self) -> tuple[Floats, Floats]:
        """The mean and bounds of each rater's accuracy, and of each level's."""
        data, mixtures = self.data, self._mixtures()
        most = affordable_draws(4 * mixtures.n_sources * data.n_classes**2, 2000)

        def summary(draws: Floats, group: Codes, size: int) -> Floats:
            return _summary(averager(group, mixtures.source, (size, len(draws))) @ draws)

        def accuracy(mixtures: Mixtures) -> Floats:
            return np.array([mixture.accuracy() for mixture in mixtures.draws(most)]).T

        draws = accuracy(mixtures)
        of_raters = summary(draws, data.rater, data.n_raters) if self._by_rater else draws[:0]
        of_levels = summary(draws, data.level, data.n_levels)
        # A level that nobody used is as accurate as the model expects a newcomer there to be.
        if len(unused := np.setdiff1d(np.arange(data.n_levels), data.level)):
            of_levels[:, unused] = np.nan
            if not self._names_outputs:
                nobody, one_item = np.full_like(unused, UNSEEN), np.zeros_like(unused)
                newcomers = self._new_mixtures(Given(one_item, nobody, unused, one_item))
                of_levels[:, unused] = _summary(accuracy(newcomers))
        return of_raters, of_levels

    def _rater_accuracy(self) -> Floats:
        return self._accuracies[0] if self._by_rater else super()._rater_accuracy()

    def _level_accuracy(self) -> Floats:
        return self._accuracies[1]

    def _confusions(self, raters: Codes) -> Floats:
        data, n_classes = self.data, self.data.n_classes
        kept = np.isin(data.rater, raters)
        mixtures = self._mixtures(kept)
        most = affordable_draws(mixtures.n_sources * n_classes**2, 1000)
        total = sum(mixture.confusion() for mixture in mixtures.draws(most))
        by_rater = averager(np.searchsorted(raters, data.rater[kept]), mixtures.source)
        mean = by_rater @ np.reshape(total, (mixtures.n_sources, -1))
        mean = mean.reshape(-1, n_classes, n_classes)
        return mean / mean.sum(axis=2, keepdims=True)

    @cached_property
    def _contradicted_share(self) -> float:
        """The largest share of items on which two chains are sure of different classes."""
        kept = some_items(self.data, min(2000, 100_000 // self.data.n_classes**2), self._rng())
        labels, mixtures = self.data.subset(kept), self._mixtures(kept)
        by_chain = [
            replace(mixtures, posterior=self.posterior.of_chain(c)).proba(labels, _DRAWS_PER_CHAIN)
            for c in range(self.posterior.shape[0])
        ]
        distances = [np.abs(a - b).sum(axis=1) / 2 for a, b in combinations(by_chain, 2)]
        return max((float((gap > _CONTRADICTION).mean()) for gap in distances), default=0.0)

    def _chain_problems(self) -> list[str]:
        # Without a parameter for each rater, accuracy above chance fixes the labelling.
        if not self._by_rater or self._contradicted_share < _CONTRADICTED_SHARE:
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
        if self._by_rater:
            _ = self._copies
        if clash := self._clash:
            warn(clash.sentence(self.data.raters.map(quoted)), ResultWarning)
        for doubt in self._doubts:
            warn(doubt, ResultWarning)

    @cached_property
    def _doubts(self) -> list[str]:
        """What the answers cannot vouch for, in sentences that name no rater and no item."""
        # Raters who show no sign of dependence get the words on consensus in the summary alone.
        suspect = self.posterior.summaries.get("doubt", 0) >= _NOTABLE_DOUBT
        doubts = [share_doubt(self.data, self.codes), self._consensus if suspect else ""]
        return list(filter(None, doubts))

    @cached_property
    def _consensus(self) -> str:
        return consensus_doubt(self.data) if self._by_rater else ""

    @cached_property
    def _clash(self) -> Clash | None:
        return find_clash(self.data, self._classify_kept, self._confusions)

    def _proba_draws(self, count: int) -> Iterator[Floats]:
        mixtures = self._mixtures()
        evidence = Evidence(self.data, mixtures.source)
        for mixture in mixtures.draws(count):
            yield self.rule._adjust(evidence.proba(mixture), self.data, self.posterior)

    def _observed(self) -> tuple[Arrays, Mapping[str, tuple[str, ...]]]:
        if self.posterior.observed:
            return super()._observed()
        return {observed.NAME: observed.padded(self.data)}, {observed.NAME: observed.DIMS}

    def _log_likelihood(self) -> "xr.Dataset":
        if not (self._names_outputs or self.rule._engine):
            return super()._log_likelihood()
        mixtures = self._mixtures()
        evidence = Evidence(self.data, mixtures.source)
        values = self.posterior.stacked(map(evidence.log_likelihood, mixtures.draws()))
        return self._dataset({observed.NAME: values}, {observed.NAME: ("item",)})

    def _summary(self) -> list[str]:
        wrong = (1 - self.items["probability"]).sum()
        converged = "converged" if self._quick_diagnosis.ok else "did not converge: see diagnose()"
        return [
            *super()._summary(),
            *filter(None, [self.reason, self._consensus]),
            f"The model expects about {wrong:,.0f} wrong answers. Sampling {converged}.",
        ]


def _summary(draws: Floats) -> Floats:
    return np.vstack([draws.mean(axis=1), np.quantile(draws, BOUNDS, axis=1)])
