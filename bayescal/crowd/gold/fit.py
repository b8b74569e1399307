"""The fit of labels in which known answers decide."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayescal.core.types import Codes, Floats, Mask, Seed
from bayescal.crowd.bayesian import BayesianLabelFit
from bayescal.crowd.checks.near_copies import Copy, near_copies
from bayescal.crowd.gold.accuracy import accuracy_with_interval
from bayescal.crowd.gold.correction import Correction
from bayescal.crowd.known import known_answers, laid_out, settle
from bayescal.crowd.raters import counted_confusions, flags
from bayescal.data import Labels
from bayescal.inference import Diagnosis

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr

_DRAWS = 100


class CorrectedFit(BayesianLabelFit):
    """A fit in two stages, as random gold or reference raters call for.

    Its answers, raters and rates come from the second stage. Its `model`, `idata` and checks are
    those of the first, which fitted the other raters' labels without any gold.
    """

    def __init__(self, data: Labels, first: BayesianLabelFit) -> None:
        super().__init__(data, first.rule, first.posterior, first.seed)
        self._first = first
        # The last entry serves a rater who was not in the fit, as all -1s do.
        self._first_rater = np.append(first.data.raters.get_indexer(data.raters), -1)
        self._is_reference = np.append(self._first_rater[:-1] < 0, False)

    @cached_property
    def raters(self) -> pd.DataFrame:
        """`LabelFit.raters`, against the corrected answers. A reference rater has no flag."""
        # Beside those who define the truth, any other rater would look like a spammer.
        others = self._first.data
        flag = flags(others, self._proba[self.data.items.get_indexer(others.items)])
        return super().raters.assign(flag=np.append(flag, "")[self._first_rater[:-1]])

    @cached_property
    def _correction(self) -> Correction:
        first = laid_out(self._first._proba, self._first.data, self.data)
        return Correction(self.data, first, known_answers(self.data))

    def _unpinned(self) -> Floats:
        return self._correction.proba

    def _classify(self, labels: Labels, rater: Codes, level: Codes) -> Floats:
        def first(heard: Mask) -> Floats:
            part = replace(labels.subset(heard), gold=None)
            return self._first._classify(part, self._first_rater[rater[heard]], level[heard])

        return self._corrected(labels, rater, first)

    def _classify_kept(self, kept: Mask) -> Floats:
        of_first = kept[~self._is_reference[self.data.rater]]
        part = replace(self.data.subset(kept), gold=None)
        rater = self.data.rater[kept]
        return self._corrected(part, rater, lambda _: self._first._classify_kept(of_first))

    def _corrected(self, labels: Labels, rater: Codes, first: Callable[[Mask], Floats]) -> Floats:
        """Correct what `first` makes of the labels that are not the reference raters'."""
        proba = np.tile(self._first._proba.mean(axis=0), (labels.n_items, 1))
        if (heard := ~self._is_reference[rater]).any():
            proba[np.unique(labels.item[heard])] = first(heard)
        reference = np.bincount(labels.rater, ~heard, labels.n_raters) > 0
        proba = self._correction.predict(labels, rater, proba)
        return settle(proba, replace(labels, reference=reference))

    @cached_property
    def _blind_proba(self) -> Floats:
        return self._correction.held_out(self.seed)

    def _held_out(self, known: Codes) -> Floats:
        return self._blind_proba[known]

    def _proba_draws(self, count: int) -> Iterator[Floats]:
        known = known_answers(self.data).any(axis=1, keepdims=True)
        for proba in self._correction.draws(count, np.random.default_rng(self.seed)):
            yield np.where(known, self._proba, proba)

    def _accuracy(self, group: Codes, size: int, kept: Mask | slice = slice(None)) -> Floats:
        given = self.data.item[kept], self.data.label[kept]
        draws = (proba[given] for proba in self._proba_draws(_DRAWS))
        return accuracy_with_interval(self._proba[given], draws, group[kept], size)

    def _rater_accuracy(self) -> Floats:
        # Reference raters are not drawn toward the others' accuracy, nor the others toward theirs.
        data, theirs = self.data, self._is_reference[self.data.rater]
        accuracy = self._accuracy(data.rater, data.n_raters, ~theirs)
        if not theirs.any():
            return accuracy
        of_reference = self._accuracy(data.rater, data.n_raters, theirs)
        return np.where(self._is_reference[:-1], of_reference, accuracy)

    def _level_accuracy(self) -> Floats:
        return self._accuracy(self.data.level, self.data.n_levels)

    def _confusions(self, raters: Codes) -> Floats:
        return counted_confusions(self.data, self._proba, raters)

    def _reference(self) -> Floats:
        return self._proba

    @cached_property
    def _copies(self) -> list[Copy]:
        # Reference raters ought to agree, and the others' copying is corrected: so no warning.
        theirs = self._is_reference
        return [c for c in near_copies(self.data) if not theirs[[c.first, c.second]].any()]

    def _warn_of_overruled_unanimity(self) -> None:
        """Stay silent: to overrule raters who agree in error is what the correction is for."""

    @cached_property
    def _doubts(self) -> list[str]:
        return []

    @cached_property
    def _consensus(self) -> str:
        return ""

    def _summary(self) -> list[str]:
        n_known = known_answers(self.data).any(axis=1).sum()
        source = "the random gold" if self.data.reference is None else "the reference raters"
        return [*super()._summary(), f"It is corrected by {source}, on {n_known:,} items."]

    # The posterior is the first stage's, and so is all that reads it.

    @property
    def model(self) -> "pm.Model":
        """The PyMC model of the first stage."""
        return self._first.model

    @property
    def idata(self) -> "xr.DataTree":
        """The draws of the first stage, for ArviZ."""
        return self._first.idata

    def add_log_likelihood(self) -> "xr.DataTree":
        """Add the first stage's pointwise log-likelihood to `idata`."""
        return self._first.add_log_likelihood()

    def add_posterior_predictive(self, *, seed: Seed = None) -> "xr.DataTree":
        """Add the first stage's replicas of the labels to `idata`."""
        return self._first.add_posterior_predictive(seed=seed)

    def check_predictions(self, *, seed: Seed = None) -> Diagnosis:
        """Compare the labels that the first stage fitted with its replicas."""
        return self._first.check_predictions(seed=seed)

    @property
    def _by_rater(self) -> bool:
        return True

    def _chain_problems(self) -> list[str]:
        return self._first._chain_problems()

    def _stakes(self) -> str | None:
        return (
            "This concerns the first stage alone. The known answers correct whatever it found, and "
            "rates from random gold stay valid."
        )
