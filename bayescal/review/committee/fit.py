"""The methods by which a fit of scores answers a committee's questions."""

from abc import abstractmethod
from collections.abc import Hashable, Iterable, Mapping
from functools import cached_property
from typing import Unpack

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError
from bayescal.core.types import Floats
from bayescal.core.validation import whole_number
from bayescal.core.wording import quoted
from bayescal.data import Scores
from bayescal.decisions.fit import QualityFit
from bayescal.decisions.ids import Capacity, Pairs, capacities, coded_pairs, locate
from bayescal.decisions.next_reviews import plan_reviews
from bayescal.decisions.terms import Conditions, Quota, optional_terms, read_terms
from bayescal.decisions.wording import describe_standing
from bayescal.review.checks.design import group_mean
from bayescal.review.committee import explanation
from bayescal.review.committee.reliability import overlaps, reliability_of_mean, review_counts

#: A score that is trusted less than this was set aside.
LEAST_TRUST = 0.1


class CommitteeFit(QualityFit):
    """The part of `ScoreFit` that explains, and that plans further reviews."""

    data: Scores
    _summaries: Mapping[str, np.ndarray]

    @property
    @abstractmethod
    def raters(self) -> pd.DataFrame:
        """The table by rater."""

    @property
    @abstractmethod
    def curves(self) -> pd.DataFrame:
        """The score that each rater (row) is expected to give at each quality (column)."""

    @abstractmethod
    def _explain_fit(self) -> str:
        """Say which rule was used, and whether calibration matters here."""

    def explain(
        self,
        item: Hashable | None = None,
        k: Quota = None,
        *,
        anonymize: bool = False,
        lottery_seed: int | None = None,
        **conditions: Unpack[Conditions],
    ) -> str:
        """Explain the fit in plain words, or one item's result in words fit for its author.

        Parameters
        ----------
        item : optional
            The item whose scores, corrections, weights and shrinkage to set out. Without one, the
            text says which rule was used, and whether calibration matters here.
        k, **conditions
            As for `select`. They add the decision on the item, and its distance to the cut.
        anonymize : bool
            Whether to withhold the raters' names. No other item is ever named.
        lottery_seed : int, optional
            Tells the result of the `lottery` with this seed instead.

        Returns
        -------
        str
        """
        terms = optional_terms(self.data, k, conditions, lottery_seed)
        if item is None:
            if terms:
                raise DataError("Name the item whose result is to be explained.")
            return self._explain_fit()
        data = self.data.combined
        spec = explanation.number_format(data.score)
        if not isinstance(item, Hashable) or (at := int(locate(data.items, [item])[0])) < 0:
            raise DataError(
                f"There is no item {quoted(item)} with a score. "
                f"The ids here look like {quoted(data.items[0])}."
            )
        own = slice(*data.item_start[at : at + 2])
        given = {"rater": data.raters[data.rater[own]].astype(object), "score": data.score[own]}
        readings = self._readings.iloc[own].filter(["correction", "weight"])
        reviews = (
            pd.DataFrame(given, readings.index).join(readings).assign(doubt=self._doubts_of(own))
        )
        averaged = self.data.criteria is not None and not self.data.has_overall
        estimate = explanation.describe_estimate(self.items, at, data, spec)
        if (criteria := self._by_criterion) is not None:
            estimate += explanation.describe_criteria(criteria.iloc[at], spec)
        if terms:
            decision = self._decide(terms)
            cut = describe_standing(decision, self._evidence, at, self._sign, lottery_seed, spec)
        else:
            cut = "No number of places or budget was given, so there is no cut to compare it with."
        if note := self._correction_note:
            reviews = reviews[["rater", "score"]].assign(doubt="")
        quality = self._quality
        paragraphs = [
            estimate,
            explanation.describe_scores(
                data, reviews, spec, averaged=averaged, anonymize=anonymize
            ),
            note or explanation.describe_shrinkage(reviews, quality[at], quality.mean(), spec),
            cut,
        ]
        return "\n\n".join(paragraphs)

    def reliability(
        self,
        reviews: int | Iterable[int] = range(1, 8),
        k: Quota = None,
        **conditions: Unpack[Conditions],
    ) -> pd.DataFrame:
        """Say how reliable the plain mean of several reviews by random raters would be.

        Parameters
        ----------
        reviews : int or iterable of int
            The numbers of reviews for each item.
        k, **conditions
            As for `select`. They add the overlap of two committees.

        Returns
        -------
        pandas.DataFrame
            By number of reviews. ``reliability`` is the share of the mean's variance that is due to
            the items, and so the correlation of two committees' means. ``overlap`` is the share of
            one committee's selection that a second would also select. A Bayesian fit adds their 90%
            intervals.
        """
        counts = review_counts(reviews)
        stepped = reliability_of_mean(self._variance_shares()[:, 0], counts)
        columns = {"reliability": stepped.mean(axis=0), **self._interval(stepped)}
        if terms := optional_terms(self.data, k, conditions):
            shared = overlaps(stepped, self._evidence, terms, self.seed)
            columns |= {"overlap": shared.mean(axis=0), **self._interval(shared, "overlap_")}
        return pd.DataFrame(columns, index=pd.Index(counts, name="reviews"))

    def next_reviews(
        self,
        k: Quota = None,
        n: int = 20,
        *,
        conflicts: Pairs = None,
        capacity: Capacity = None,
        per_item: int = 1,
        **conditions: Unpack[Conditions],
    ) -> pd.DataFrame:
        """Choose the further reviews that are expected to improve the selection most.

        They go to items that could fall on either side of the cut, from raters whose scores are
        precise and whose use of the scale is well known. It needs a Bayesian fit.

        Parameters
        ----------
        k, **conditions
            As for `select`.
        n : int, default 20
            The number of reviews to ask for.
        conflicts : iterable or DataFrame, optional
            The (item, rater) pairs that must not be asked. Nobody gets an item a second time.
        capacity : int or mapping, optional
            The most further reviews that a rater takes: one number for all, or numbers by rater.
            Otherwise it is one more than an even share, and none for a flagged rater.
        per_item : int, default 1
            The most further reviews of one item.

        Returns
        -------
        pandas.DataFrame
            ``item``, ``rater`` and ``gain``, the most useful first. The gain is how many more of
            the truly best items the selection is then expected to hold.
        """
        data = self.data.combined
        if self._evidence.draws is None:
            raise DataError(
                f"{type(self.rule).__name__} does not say how uncertain each item is, which "
                "next_reviews needs. Fit a Bayesian model, as bayescal.calibrate does by default."
            )
        decision = self._decide(read_terms(data, k, **conditions))
        trusted = np.asarray(self.raters.get("flag", np.full(data.n_raters, "")) == "")
        count = whole_number("n", n, least=1)
        limit = capacities(
            capacity, data.raters, trusted * (-(-count // max(trusted.sum(), 1)) + 1)
        )
        barred = coded_pairs(conflicts, data.items, data.raters, "conflicts").to_numpy()
        item, rater, gain = plan_reviews(
            decision,
            self._evidence,
            error=self._error_variance(),
            capacity=limit,
            barred=np.r_[barred, np.c_[data.item, data.rater]],
            count=count,
            per_item=whole_number("per_item", per_item, least=1),
        )
        return pd.DataFrame({"item": data.items[item], "rater": data.raters[rater], "gain": gain})

    @property
    @abstractmethod
    def _raters_quality(self) -> Floats:
        """The quality that raters' curves refer to, which gold has not corrected."""

    @property
    @abstractmethod
    def _correction_note(self) -> str:
        """What quality means, if known scores define it."""

    @property
    def _worst_quality(self) -> float:
        return float(self.data.combined.options[0 if self._sign > 0 else -1])

    @cached_property
    def _readings(self) -> pd.DataFrame:
        """By score, its ``correction`` and its ``weight`` within its item, if the rule has them."""
        data, summaries = self.data.combined, self._summaries
        readings = pd.DataFrame(index=range(len(data)))
        if "harshness" not in summaries:
            return readings
        quality, spread = self._raters_quality[data.item], self._spread()[data.rater]
        surprise = data.score - read_curves(self.curves, data.rater, quality)
        readings["correction"] = quality + np.sign(spread) * surprise - data.score
        if "noise" in summaries:
            weight = np.abs(spread) / self._noise()[data.level] ** 2
            readings["weight"] = weight / np.bincount(data.item, weight)[data.item]
        return readings

    def _doubts_of(self, scores: slice) -> np.ndarray:
        """For these scores, their rater's flag, or ``"slip"`` for one set aside, or nothing."""
        flags = np.asarray(self.raters.get("flag", np.full(self.data.n_raters, "")))
        flag = flags[self.data.combined.rater[scores]]
        trust = self._readings["trust"].to_numpy()[scores] if "trust" in self._readings else 1.0
        return np.where((flag == "") & (trust < LEAST_TRUST), "slip", flag)

    @cached_property
    def _by_criterion(self) -> pd.DataFrame | None:
        """Each item's quality on each criterion, if there are any and the rule estimates them."""
        try:
            return getattr(self, "criteria", None)
        except DataError:
            return None

    def _variance_shares(self) -> Floats:
        """Return draws of the shares of the scores' variance due to items, raters and noise."""
        variance = np.asarray(self._summaries.get("variance", np.zeros((1, 3))), dtype=float)
        variance = variance[variance.sum(axis=1) > 0]
        if not len(variance) or not np.ptp(self.data.combined.score):
            raise DataError(
                f"{type(self.rule).__name__} does not say how much of the variation in these "
                "scores is noise. Fit them with the default model of bayescal.calibrate."
            )
        return variance / variance.sum(axis=1, keepdims=True)

    def _error_variance(self) -> Floats:
        """By rater, the variance of what a new score would say about quality."""
        data, summaries = self.data.combined, self._summaries
        if "noise" in summaries:
            noise = self._noise()[data.level] ** 2
            error = group_mean(noise, data.rater, data.n_raters)
        else:
            # The model gives no noise, but scores scatter about quality by definition.
            scatter = (data.score - self._raters_quality[data.item]) ** 2
            error = np.full(data.n_raters, (scatter + self._draws.var(axis=0)[data.item]).mean())
        if "harshness" in summaries:
            error = error + summaries["harshness"].var(axis=0)
        # A narrow range tells less. A wide one often stretches the noise too, so it earns nothing.
        return error / np.clip(np.abs(self._spread()), 0.01, 1) ** 2

    def _noise(self) -> Floats:
        return np.maximum(self._summaries["noise"].mean(axis=0, dtype=float), 1e-100)

    def _spread(self) -> Floats:
        return self._summaries.get("spread", np.ones((1, self.data.n_raters))).mean(axis=0)


def read_curves(curves: pd.DataFrame, rater: np.ndarray, quality: Floats) -> Floats:
    """Return what each `rater` is expected to give at each `quality`, beyond the grid too."""
    grid, values = curves.columns.to_numpy(), curves.to_numpy()
    if not np.ptp(grid):
        return values[rater, 0]
    left = np.clip(np.searchsorted(grid, quality) - 1, 0, len(grid) - 2)
    along = (quality - grid[left]) / np.maximum(grid[left + 1] - grid[left], 1e-9 * np.ptp(grid))
    return values[rater, left] + along * (values[rater, left + 1] - values[rater, left])
