"""What every fit to scores offers: its tables and its decisions."""

from collections.abc import Hashable, Iterable, Mapping
from functools import cached_property
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError, ResultWarning, warn
from bayescal.core.wording import counted, listed
from bayescal.data import Scores
from bayescal.decisions import selection
from bayescal.decisions.lottery import draw
from bayescal.review.checks.design import group_mean
from bayescal.review.results.variation import explain_variation

_SOURCES = ["items", "raters", "noise"]
_SHOWN_ITEMS = 10


class ScoreFit:
    """Estimates of quality, and the decisions that follow from them.

    Tables list items and raters in the order of ``data.items`` and ``data.raters``. They have
    columns only for what the rule estimates.

    Attributes
    ----------
    data : Scores
        The scores that were fitted.
    rule
        The estimator or model that fitted them.
    seed : int
        Breaks exact ties at the cut.
    """

    # Summaries are in units of the scores. Those with a leading axis of draws have one draw in a
    # point fit. Only "quality" is required.
    #   quality (draw, item); harshness, spread (draw, rater); noise (draw, level);
    #   variance (draw, source); curve_quality (point); curves (rater, point); reason ().
    def __init__(
        self, data: Scores, rule: Any, summaries: Mapping[str, np.ndarray], seed: int
    ) -> None:
        self.data = data
        self.rule = rule
        self.seed = seed
        self._summaries = summaries

    @cached_property
    def quality(self) -> pd.Series:
        """For each item, the score expected from a random rater; higher is better."""
        return pd.Series(self._quality, index=self.data.items, name="quality", copy=True)

    @cached_property
    def items(self) -> pd.DataFrame:
        """By item: ``raw_mean``, ``quality``, ``rank`` (1 is best) and ``n``, its scores.

        A Bayesian fit adds the 90% intervals ``lower``, ``upper``, ``rank_lower`` and
        ``rank_upper``.
        """
        quality = self._quality
        columns = {
            "raw_mean": self._raw_mean,
            "quality": quality,
            **self._interval(self._summaries["quality"]),
            "rank": selection.ranks(quality),
            **self._rank_interval(),
            "n": np.diff(self.data.item_start),
        }
        return pd.DataFrame(columns, index=self.data.items)

    @cached_property
    def raters(self) -> pd.DataFrame:
        """By rater: ``n``, ``raw_mean``, ``harshness`` and ``spread``, with any 90% intervals.

        Harshness is how many points below a random rater this one scores the same items. Spread
        is how far apart they score good and bad items, where 1 is typical.
        """
        data = self.data
        table = self._table(data.rater, data.raters, "harshness", "spread")
        table.insert(1, "raw_mean", group_mean(data.score, data.rater, data.n_raters))
        return table

    @cached_property
    def levels(self) -> pd.DataFrame:
        """By level of expertise: ``n`` and ``noise``, with any 90% interval.

        Noise is the standard deviation of a score about what that rater is expected to give.
        """
        return self._table(self.data.level, self.data.levels, "noise")

    @cached_property
    def variation(self) -> pd.DataFrame:
        """The ``share`` of the scores' variance due to items, raters and noise.

        It is empty if the rule does not estimate this, or the scores do not vary.
        """
        variance = np.asarray(self._summaries.get("variance", np.zeros((1, 3))), dtype=float)
        variance = variance[variance.sum(axis=1) > 0]
        if not len(variance) or not np.ptp(self.data.score):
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
            quality = self._quality
            grid = np.unique(np.linspace(quality.min(), quality.max(), 21))
            ones = np.ones(self.data.n_raters)
            harshness = self._mean("harshness") if "harshness" in self._summaries else 0 * ones
            spread = self._mean("spread") if "spread" in self._summaries else ones
            curves = quality.mean() - harshness[:, None] + np.outer(spread, grid - quality.mean())
        columns = pd.Index(grid, dtype=float, name="quality")
        return pd.DataFrame(curves, index=self.data.raters, columns=columns, dtype=float)

    @property
    def reason(self) -> str:
        """Why `bayescal.calibrate` chose this model; empty if the caller chose it."""
        return str(self._summaries.get("reason", ""))

    def explain(self) -> str:
        """Say in plain words which rule was used, and whether calibration matters here."""
        data = self.data
        sentences = [
            f"{type(self.rule).__name__} was fitted to {counted(len(data), 'score')} of "
            f"{counted(data.n_items, 'item')} by {counted(data.n_raters, 'rater')}.",
            self.reason,
            explain_variation(self.variation, data),
        ]
        return " ".join(filter(None, sentences))

    def select(self, k: int, *, among: Iterable[Hashable] | None = None) -> pd.DataFrame:
        """Select the `k` items that are most likely to be among the best `k`.

        Equal chances are settled by quality. An exact tie at the cut is broken by the fit's seed,
        with a warning.

        Parameters
        ----------
        k
            How many items to select.
        among
            The ids of the candidates; all items by default. The scores of the others still
            inform the calibration.

        Returns
        -------
        pandas.DataFrame
            By candidate: ``p_top``, its chance of being among the best `k`, which adds up to `k`;
            ``selected``; ``moved``, whether the raw mean puts it on the other side of the cut;
            and ``tied``, whether the seed decided.
        """
        table = self._selection(k, among)
        if len(tied := table[table["tied"]]):
            warn(
                f"{len(tied)} items tie exactly at the cut: {listed(tied.index)}. "
                f"Seed {self.seed} chose {tied['selected'].sum()} of them.",
                ResultWarning,
            )
        return table

    def lottery(
        self, k: int, seed: int, *, among: Iterable[Hashable] | None = None
    ) -> pd.DataFrame:
        """Draw exactly `k` items, each with its ``p_top`` as its chance.

        Parameters
        ----------
        k, among
            As for `select`.
        seed
            The draw's own seed. With it and ``p_top``, `bayescal.review.draw` repeats the draw.

        Returns
        -------
        pandas.DataFrame
            The table of `select`, with the winners as ``selected``. ``moved`` and ``tied`` still
            describe the cut of `select`, not the luck of the draw. ``attrs["cost"]`` holds the
            `lottery_cost`.
        """
        table = self._selection(k, among)
        table.attrs["cost"] = _cost(table)
        table["selected"] = draw(table["p_top"], seed).to_numpy()
        return table

    def lottery_cost(self, k: int, *, among: Iterable[Hashable] | None = None) -> float:
        """Return how many fewer of the truly best `k` a `lottery` is expected to pick.

        The comparison is with `select`, whose arguments this takes.
        """
        return _cost(self._selection(k, among))

    def __repr__(self) -> str:
        return f"{self.explain()}\n\n{self._best_items()}"

    def _repr_html_(self) -> str:
        return f"<p>{escape(self.explain())}</p>{self._best_items().to_html()}"

    def _best_items(self) -> pd.DataFrame:
        return self.items.nsmallest(_SHOWN_ITEMS, "rank").round(2)

    def _selection(self, k: int, among: Iterable[Hashable] | None) -> pd.DataFrame:
        candidates = self._candidates(among)
        k = selection.check_k(k, len(candidates))
        p_top, quality = self._standing(k, candidates)
        luck = np.random.default_rng(self.seed).random(self.data.n_items)[candidates]
        selected, tied = selection.take_top(p_top, quality, k, luck)
        # An item that the raw mean leaves tied at the cut is on neither side of it.
        raw = selection.top_share(self._raw_mean[candidates], k)
        moved = np.where(selected, raw == 0, raw == 1)
        columns = {"p_top": p_top, "selected": selected, "moved": moved, "tied": tied}
        return pd.DataFrame(columns, index=self.data.items[candidates])

    def _candidates(self, among: Iterable[Hashable] | None) -> np.ndarray:
        if among is None:
            return np.arange(self.data.n_items)
        if isinstance(among, str) or not isinstance(among, Iterable):
            raise DataError(f"among= takes a list of item ids, not {among!r}.")
        among = list(among)
        if odd := [entry for entry in among if not isinstance(entry, Hashable)]:
            raise DataError(f"among= takes one flat list of item ids, and {odd[0]!r} is no id.")
        ids = pd.Index(among, tupleize_cols=False)
        if ids.empty:
            raise DataError("among= is empty, so there is nothing to select from.")
        if ids.dtype == bool and self.data.items.dtype != bool:
            raise DataError("among= takes item ids, not a mask. Try fit.items.index[mask].")
        positions = self.data.items.get_indexer(ids)
        if unknown := ids[positions < 0].tolist():
            raise DataError(
                f"among= names items that have no scores: {listed(unknown)}. "
                f"The ids here look like {self.data.items[:1].tolist()[0]!r}."
            )
        return np.unique(positions)

    def _standing(self, k: int, candidates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the candidates' chances of being among the best `k`, and their quality."""
        quality = self._quality[candidates]
        return selection.top_share(quality, k), quality

    def _interval(self, draws: np.ndarray, prefix: str = "") -> dict[str, np.ndarray]:
        return {}

    def _rank_interval(self) -> dict[str, np.ndarray]:
        return {}

    def _mean(self, name: str) -> np.ndarray:
        return self._summaries[name].mean(axis=0, dtype=float)

    @cached_property
    def _quality(self) -> np.ndarray:
        return self._mean("quality")

    @cached_property
    def _raw_mean(self) -> np.ndarray:
        return group_mean(self.data.score, self.data.item, self.data.n_items)

    def _table(self, codes: np.ndarray, index: pd.Index, *names: str) -> pd.DataFrame:
        columns = {"n": np.bincount(codes, minlength=len(index))}
        for name in names:
            if name in self._summaries:
                columns[name] = self._mean(name)
                columns |= self._interval(self._summaries[name], f"{name}_")
        return pd.DataFrame(columns, index=index)


def _cost(table: pd.DataFrame) -> float:
    p_top = table["p_top"].to_numpy()
    return max(0.0, float(p_top @ (table["selected"].to_numpy() - p_top)))
