"""What a fit of scores does with known scores, and the means of groups."""

from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayescal.core.types import Floats
from bayescal.core.wording import counted
from bayescal.gold.means import Estimator, PredictionPowered
from bayescal.gold.tables import difference_of_means, table_of_means
from bayescal.review.committee.fit import CommitteeFit
from bayescal.review.gold.correction import Correction
from bayescal.review.gold.means import RatersMeans
from bayescal.review.models.bins import is_discrete


class GoldScores(CommitteeFit):
    """The part of `ScoreFit` in which gold, or the reference raters, define quality."""

    def mean(self, *, by: Hashable | None = None) -> pd.DataFrame:
        """Estimate the items' mean quality.

        With random gold scores the interval holds however bad the raters are. It is for the source
        of the items, so it allows for their being a sample.

        Parameters
        ----------
        by : str, optional
            One of the ``covariates=`` that were read, for a row for each of its values.

        Returns
        -------
        pandas.DataFrame
            ``mean`` with a 90% interval from ``lower`` to ``upper``, for ``n`` items of which
            ``n_gold`` have a known score. ``attrs["assumes"]`` says what the interval rests on.
        """
        return table_of_means(self.data, self._estimator, "mean", by)

    def mean_difference(
        self,
        *,
        by: Hashable,
        groups: Sequence[Any] | None = None,
        paired_on: Hashable | None = None,
    ) -> pd.Series:
        """Estimate one group's `mean` less another's.

        Parameters
        ----------
        by, groups, paired_on
            As for `LabelFit.rate_difference`.

        Returns
        -------
        pandas.Series
            ``difference``, ``lower`` and ``upper``, with ``attrs["assumes"]`` as for `mean`.
        """
        return difference_of_means(self.data, self._estimator, by, groups, paired_on)

    @cached_property
    def _correction(self) -> Correction | None:
        data = self.data.combined
        if data.gold is None and data.reference is None:
            return None
        return Correction(data, self._raters_quality)

    @property
    def _raters_quality(self) -> Floats:
        if self.data.gold is None and self.data.reference is None:
            return self._quality
        return self._summaries["quality"].mean(axis=0, dtype=float)

    @cached_property
    def _draws(self) -> Floats:
        own = self._summaries["quality"]
        if self._correction is None:
            return own
        data, draws = self.data.combined, self._correction.draws(len(own), self.seed)
        (low, high), known = data.options[[0, -1]], self._correction.known
        on_scale = is_discrete(data) and not ((known < low) | (known > high)).any()
        return draws.clip(low, high) if on_scale and not self._correction.rescaled else draws

    @cached_property
    def _estimator(self) -> Estimator:
        data = self.data.combined
        if self._correction is None:
            return RatersMeans(data, self._summaries.get("harshness", np.zeros((1, data.n_raters))))
        random = data.gold_is_random
        truth = data.gold if random and data.gold is not None else self._correction.known
        prediction = self._correction.held_out(self.seed)
        return PredictionPowered(prediction, truth, share=False, random=random)

    @property
    def _known_truth(self) -> str:
        """What quality is, if known scores define it."""
        if self._correction is None:
            return ""
        return "the gold score" if self.data.reference is None else "the reference raters' mean"

    @property
    def _correction_note(self) -> str:
        if self._correction is None:
            return ""
        n_known = int(np.isfinite(self._correction.known).sum())
        return (
            f"Quality is {self._known_truth}. It is known for {counted(n_known, 'item')}, and is "
            "predicted for any others by a regression on the raters' scores."
        )
