"""How common a class is, overall and by group."""

from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError
from bayescal.core.types import Floats
from bayescal.core.wording import listed, option, quoted
from bayescal.crowd.gold.known import for_first_stage, known_answers, laid_out
from bayescal.crowd.gold.shares import ASSUMES, PosteriorShares
from bayescal.crowd.results.answers import Answers
from bayescal.data import Labels
from bayescal.data.coding.classes import match
from bayescal.data.labels import NO_GOLD
from bayescal.gold.means import Estimator, PredictionPowered
from bayescal.gold.tables import difference_of_means, table_of_means
from bayescal.inference.rules import Fit

_DRAWS = 60


class Rates(Answers, Fit):
    """The part of `LabelFit` that estimates rates."""

    data: Labels

    def rate(self, label: Any, *, by: Hashable | None = None) -> pd.DataFrame:
        """Estimate the share of items that are truly of one class.

        With random gold the interval holds however bad the raters are. Without it, it comes from
        the posterior. Either way it is for the source of the items, so it allows for their being
        a sample.

        Parameters
        ----------
        label
            The class.
        by : str, optional
            One of the ``covariates=`` that were read, for a row for each of its values.

        Returns
        -------
        pandas.DataFrame
            ``rate`` with a 90% interval from ``lower`` to ``upper``, for ``n`` items of which
            ``n_gold`` have a known answer. ``attrs["assumes"]`` says what the interval rests on.
        """
        return table_of_means(self.data, self._estimator(label), "rate", by)

    def rate_difference(
        self,
        label: Any,
        *,
        by: Hashable,
        groups: Sequence[Any] | None = None,
        paired_on: Hashable | None = None,
    ) -> pd.Series:
        """Estimate one group's `rate` less another's.

        Parameters
        ----------
        label
            The class.
        by : str
            The covariate that tells the groups apart.
        groups : pair, optional
            The first group and the second. The default is the only two, in their order.
        paired_on : str, optional
            A covariate that items of both groups share, such as the prompt that two systems
            answered. Pairing takes what they have in common out of the interval.

        Returns
        -------
        pandas.Series
            ``difference``, ``lower`` and ``upper``, with ``attrs["assumes"]`` as for `rate`.
        """
        return difference_of_means(self.data, self._estimator(label), by, groups, paired_on)

    def _estimator(self, label: Any) -> Estimator:
        data = self.data
        (at,) = match([label], data.classes.tolist())
        if at < 0:
            raise DataError(
                f"There is no class {quoted(label)}. The classes are {listed(data.classes)}."
            )
        answers = known_answers(data)
        known = answers.any(axis=1)
        if not data.gold_is_random:
            draws = (proba[:, at] for proba in self._proba_draws(_DRAWS))
            return PosteriorShares(self._proba[:, at], draws, known, self._assumed())
        sample = known if data.gold is None else data.gold != NO_GOLD
        truth = np.where(sample, answers[:, at], np.nan)
        return PredictionPowered(self._blind_proba[:, at], truth, share=True)

    def _assumed(self) -> str:
        """Say what a rate from the posterior rests on."""
        if self.data.reference is None:
            return ASSUMES
        if known_answers(self.data).any(axis=1).all():
            return "The 90% intervals assume only that the reference raters are right."
        return (
            "The 90% intervals assume that the other raters err alike in every group, and whether "
            "or not a reference rater saw the item. If those items are a random sample, say so "
            f"with {option('gold_is_random')}, for intervals that hold however the raters err."
        )

    @cached_property
    def _blind_proba(self) -> Floats:
        """Probabilities that owe nothing to each item's own known answer."""
        first = self.rule.fit(for_first_stage(self.data), seed=self.seed)
        return laid_out(first._proba, first.data, self.data)

    def _proba_draws(self, count: int) -> Iterator[Floats]:
        """Yield the probabilities of the items under each of up to `count` posterior draws."""
        raise DataError(
            f"{self._title()} has no posterior to give a rate its interval. Fit a Bayesian model, "
            f"or give gold for a random sample of the items, with {option('gold_is_random')}."
        )
