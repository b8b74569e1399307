"""What a fit offers once it has draws of quality, whether scores or comparisons gave them."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable
from functools import cached_property
from html import escape

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError, ResultWarning, warn
from bayescal.core.wording import listed
from bayescal.data.ratings import Ratings
from bayescal.decisions import selection
from bayescal.decisions.lottery import draw

_SHOWN_ITEMS = 10


class QualityFit(ABC):
    """Quality, ranks and decisions. Alone it serves a point estimate, which is a single draw.

    A job's fit sets `data` and `seed`, and defines the abstract members. Its Bayesian fit
    inherits `bayescal.decisions.bayesian.BayesianQualityFit` too.
    """

    data: Ratings
    seed: int

    @property
    @abstractmethod
    def _draws(self) -> np.ndarray:
        """The draws of quality in the user's units, shaped ``(draw, item)``."""

    @property
    @abstractmethod
    def _plain_quality(self) -> np.ndarray:
        """What each item would be ranked by without a model, such as its raw mean."""

    @property
    def _sign(self) -> int:
        """1 if high quality is best, and -1 if low is. Whatever ranks multiplies by it."""
        return 1

    @property
    @abstractmethod
    def items(self) -> pd.DataFrame:
        """The table by item: `_quality_columns`, among any of the job's own."""

    @abstractmethod
    def explain(self) -> str:
        """Say in plain words what was fitted."""

    @cached_property
    def quality(self) -> pd.Series:
        """Each item's estimated quality. Higher is better, unless the data say that low is best."""
        return pd.Series(self._quality, index=self.data.items, name="quality", copy=True)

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
        p_top = self._top_probability(k, candidates)
        merit = self._sign * self._quality[candidates]
        luck = np.random.default_rng(self.seed).random(self.data.n_items)[candidates]
        selected, tied = selection.take_top(p_top, merit, k, luck)
        # An item that the plain estimate leaves tied at the cut is on neither side of it.
        raw = selection.top_share(self._sign * self._plain_quality[candidates], k)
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

    def _top_probability(self, k: int, candidates: np.ndarray) -> np.ndarray:
        """Return the candidates' chances of being among the best `k` of them."""
        return selection.top_share(self._sign * self._quality[candidates], k)

    def _quality_columns(self) -> dict[str, np.ndarray]:
        """Return ``quality`` and ``rank``, each followed by any interval."""
        rank = selection.ranks(self._sign * self._quality)
        columns = {"quality": self._quality, **self._interval(self._draws), "rank": rank}
        return columns | self._rank_interval(rank)

    def _interval(self, draws: np.ndarray, prefix: str = "") -> dict[str, np.ndarray]:
        """Return the columns of a 90% interval, of which a point estimate has none."""
        return {}

    def _rank_interval(self, rank: np.ndarray) -> dict[str, np.ndarray]:
        return {}

    @cached_property
    def _quality(self) -> np.ndarray:
        return self._draws.mean(axis=0, dtype=float)


def _cost(table: pd.DataFrame) -> float:
    p_top = table["p_top"].to_numpy()
    return max(0.0, float(p_top @ (table["selected"].to_numpy() - p_top)))
