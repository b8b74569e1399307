"""What a fit of labels offers for work that comes in batches."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayescal.core.types import Codes, Floats, Mask, Seed
from bayescal.crowd.answers import Answers
from bayescal.crowd.known import settle
from bayescal.crowd.later import join
from bayescal.crowd.periods import by_period
from bayescal.crowd.votes import pin_gold
from bayescal.data import Labels
from bayescal.inference.rules import Fit


class Batches(Answers, Fit):
    """The part of `LabelFit` that adds batches, and compares them."""

    data: Labels

    def update(self, new_labels: Any, *, seed: Seed = None, **options: Any) -> Any:
        """Fit the old and the new labels together. This fit stays as it is.

        A rule that you named is used again. One that `bayescal.aggregate` chose is chosen afresh.

        Parameters
        ----------
        new_labels : Labels, DataFrame or path
            Labels of new or old items, by new or old raters, with any gold of their own.
        seed : int, optional
            The same seed gives the same fit.
        **options
            As for `bayescal.aggregate`, such as ``draws``.

        Returns
        -------
        fit
            The fit of all the labels.
        """
        from bayescal.crowd.aggregate import aggregate

        model = None if self.reason else self.rule
        return aggregate(join(self.data, new_labels), model=model, seed=seed, **options)

    def raters_by(self, covariate: Hashable) -> pd.DataFrame:
        """Return each rater's accuracy in each period, and flag those who changed.

        Parameters
        ----------
        covariate : str
            One of the ``covariates=`` that were read, such as a week or a batch.

        Returns
        -------
        pandas.DataFrame
            By rater and period: ``n`` labels, and ``accuracy`` with a 90% interval from ``lower``
            to ``upper``. ``changed`` marks a period that differs from the rater's others by five
            points or more, and by more than chance would give anywhere in the table. Accuracy
            is at the rater's usual mix of classes, so that a change in the mix flags nobody.
        """
        data = self.data

        def classify(kept: Mask) -> Floats:
            return settle(self._classify_kept(kept), data.subset(kept))

        shares = np.tile(self._proba.mean(axis=0), (data.n_items, 1))
        confusions, accuracy = self._confusions(np.arange(data.n_raters)), self._rater_accuracy()[0]
        return by_period(data, covariate, classify, confusions, accuracy, pin_gold(shares, data))

    def _classify(self, labels: Labels, rater: Codes, level: Codes) -> Floats:
        """Return class probabilities for `labels`, whose sources are coded as in the fit."""
        raise NotImplementedError

    def _classify_kept(self, kept: Mask) -> Floats:
        """Return class probabilities from some of the fitted labels alone, without any gold."""
        part = replace(self.data.subset(kept), gold=None)
        return self._classify(part, self.data.rater[kept], self.data.level[kept])

    def _confusions(self, raters: Codes) -> Floats:
        raise NotImplementedError

    def _rater_accuracy(self) -> Floats:
        raise NotImplementedError
