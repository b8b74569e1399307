"""What every fit to scores offers: its tables and its decisions."""

from collections.abc import Hashable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError
from bayescal.core.wording import counted
from bayescal.data import Scores
from bayescal.inference.rules import Rule
from bayescal.review.checks.design import group_mean
from bayescal.review.gold.fit import GoldScores
from bayescal.review.results.effects import effect_table
from bayescal.review.results.variation import explain_variation

_SOURCES = ["items", "raters", "noise"]


class ScoreFit(GoldScores):
    """Estimates of quality, and the decisions that follow from them.

    An item's quality is the score expected from a random rater. Tables list items and raters in
    the order of ``data.items`` and ``data.raters``. They have columns only for what the rule
    estimates.

    Attributes
    ----------
    data : Scores
        The scores that were fitted.
    rule
        The estimator or model that fitted them.
    seed : int
        Breaks exact ties at the cut.
    """

    data: Scores

    # Summaries are in units of the scores. Those with a leading axis of draws have one draw in a
    # point fit. Only "quality" is required.
    #   quality (draw, item); harshness, spread (draw, rater); noise (draw, level);
    #   variance (draw, source); curve_quality (point); curves (rater, point).
    def __init__(
        self, data: Scores, rule: Rule, summaries: Mapping[str, np.ndarray], seed: int
    ) -> None:
        self.data = data
        self.rule = rule
        self.seed = seed
        self._summaries = summaries

    @cached_property
    def items(self) -> pd.DataFrame:
        """By item: ``raw_mean``, ``quality``, ``rank`` (1 is best) and ``n``, its scores.

        A Bayesian fit adds the 90% intervals ``lower``, ``upper``, ``rank_lower`` and
        ``rank_upper``.
        """
        counts = np.diff(self.data.combined.item_start)
        columns = {"raw_mean": self._plain_quality, **self._quality_columns(), "n": counts}
        return pd.DataFrame(columns, index=self.data.items)

    @cached_property
    def raters(self) -> pd.DataFrame:
        """By rater: ``n``, ``raw_mean``, ``harshness`` and ``spread``, with any 90% intervals.

        Harshness is how many points worse than a random rater this one scores the same items.
        Spread is how far apart they score good and bad items, where 1 is typical.
        """
        data = self.data.combined
        table = self._table(data.rater, data.raters, "harshness", "spread")
        table.insert(1, "raw_mean", group_mean(data.score, data.rater, data.n_raters))
        return table

    @cached_property
    def levels(self) -> pd.DataFrame:
        """By level of expertise: ``n`` and ``noise``, with any 90% interval.

        Noise is the standard deviation of a score about what that rater is expected to give.
        """
        return self._table(self.data.combined.level, self.data.levels, "noise")

    @cached_property
    def variation(self) -> pd.DataFrame:
        """The ``share`` of the scores' variance due to items, raters and noise.

        It is empty if the rule does not estimate this, or the scores do not vary.
        """
        variance = np.asarray(self._summaries.get("variance", np.zeros((1, 3))), dtype=float)
        variance = variance[variance.sum(axis=1) > 0]
        if not len(variance) or not np.ptp(self.data.combined.score):
            return pd.DataFrame({"share": []}, index=pd.Index([], name="source"))
        shares = variance / variance.sum(axis=1, keepdims=True)
        columns = {"share": shares.mean(axis=0), **self._interval(shares)}
        return pd.DataFrame(columns, index=pd.Index(_SOURCES, name="source"))

    @cached_property
    def curves(self) -> pd.DataFrame:
        """The score that each rater (row) is expected to give at each quality (column)."""
        if "curves" in self._summaries:
            grid, curves = self._summaries["curve_quality"], self._summaries["curves"]
        else:
            quality = self._raters_quality
            grid = np.unique(np.linspace(quality.min(), quality.max(), 21))
            ones = np.ones(self.data.n_raters)
            harshness = self._mean("harshness") if "harshness" in self._summaries else 0 * ones
            spread = self._mean("spread") if "spread" in self._summaries else ones
            curves = quality.mean() - harshness[:, None] + np.outer(spread, grid - quality.mean())
        columns = pd.Index(grid, dtype=float, name="quality")
        return pd.DataFrame(curves, index=self.data.raters, columns=columns, dtype=float)

    def effect(
        self, covariate: Hashable, *, by: Hashable | None = None, against: Any = None
    ) -> pd.DataFrame:
        """Say how scores differ with a covariate. This never changes a quality or a ranking.

        It allows for which raters scored which items. It cannot say whether a group's lower scores
        are deserved.

        Parameters
        ----------
        covariate : str
            One of the ``covariates=`` that were read. More than ten different numbers are put in
            five bins, and blanks are left out.
        by : str, optional
            A second covariate, such as one of the rater, on which the effect may depend.
        against : optional
            The value to compare with. By default it is the average over all the scores.

        Returns
        -------
        pandas.DataFrame
            By value: ``difference``, in points of score, with its 90% interval ``lower`` and
            ``upper``, and ``n``, its scores. With `by` there is a row for each pair of values, and
            ``gap`` is how far the difference lies from that at the first value of `by`.
        """
        if "variance" not in self._summaries or not self._mean("variance").sum():
            raise DataError(
                f"{type(self.rule).__name__} does not say how items, raters and noise vary, which "
                "an effect needs. Use the default model of bayescal.calibrate."
            )
        return effect_table(self.data.combined, self._mean("variance"), covariate, by, against)

    def _explain_fit(self) -> str:
        data, noun = self.data.combined, "score" if self.data.questions is None else "review"
        sentences = [
            f"{type(self.rule).__name__} was fitted to {counted(len(data), noun)} of "
            f"{counted(data.n_items, 'item')} by {counted(data.n_raters, 'rater')}.",
            self.reason,
            self._correction_note,
            explain_variation(self.variation, data),
        ]
        return " ".join(filter(None, sentences))

    def _mean(self, name: str) -> np.ndarray:
        return self._summaries[name].mean(axis=0, dtype=float)

    @property
    def _sign(self) -> int:
        return self.data.sign

    @cached_property
    def _plain_quality(self) -> np.ndarray:
        data = self.data.combined
        return group_mean(data.score, data.item, data.n_items)

    def _table(self, codes: np.ndarray, index: pd.Index, *names: str) -> pd.DataFrame:
        columns = {"n": np.bincount(codes, minlength=len(index))}
        for name in names:
            if name in self._summaries:
                # A model's harshness is in points below others, which is lenient if low is best.
                sign = self._sign if name == "harshness" else 1
                columns[name] = sign * self._mean(name)
                columns |= self._interval(sign * self._summaries[name], f"{name}_")
        return pd.DataFrame(columns, index=index)
