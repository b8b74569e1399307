"""What a fit offers once it has draws of quality, whether scores or comparisons gave them."""

from abc import ABC, abstractmethod
from functools import cached_property
from html import escape
from typing import Unpack

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError, ResultWarning, warn
from bayescal.core.wording import counted, listed
from bayescal.data.ratings import Ratings
from bayescal.decisions import selection
from bayescal.decisions.decision import Decision, tabulate
from bayescal.decisions.pools import Evidence
from bayescal.decisions.terms import Conditions, Quota, Terms, read_terms
from bayescal.inference.rules import Fit

_SHOWN_ITEMS = 10


class QualityFit(ABC, Fit):
    """Quality, ranks and decisions. Alone it serves a point estimate, which is a single draw.

    A job's fit sets `data` and `seed`, and defines the abstract members. Its Bayesian fit
    inherits `bayescal.decisions.bayesian.BayesianQualityFit` too.
    """

    data: Ratings
    seed: int

    _last_outcome: tuple[bytes, pd.DataFrame | None] = b"", None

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
    def _worst_quality(self) -> float:
        """The quality from which a selection's total is counted."""
        return self._sign * float((self._sign * self._quality).min())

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

    def select(self, k: Quota = None, **conditions: Unpack[Conditions]) -> pd.DataFrame:
        """Select the best items: `k` of them, a quota of each track, or what a budget pays for.

        Without a budget, the items most likely to be among the best `k` are selected, and equal
        chances are settled by quality. An exact tie is broken by the fit's seed. There is a warning
        of that, and of items that another seed of the sampler could have selected instead.

        Parameters
        ----------
        k : int or mapping, optional
            How many items to select; with `by`, of each track. Beside a budget it is the most.
        among : iterable, optional
            The ids of the candidates; all items by default. The ratings of the others still
            inform the fit.
        by, cost : str, mapping or Series, optional
            Each item's track, and its cost: the name of a covariate, or the values by item.
        budget : float, mapping or str, optional
            The most to spend: one amount for all candidates, an amount for each track, or the
            name of a covariate that states them.
        maximize : {"rank", "total"}, default "rank"
            ``"rank"`` goes down the ranking, and passes over an item only if it no longer fits.
            ``"total"`` takes the greatest sum of expected quality, counted from the worst end of
            the scale, and so prefers two fair items to one excellent item of twice the cost.

        Returns
        -------
        pandas.DataFrame
            By candidate: ``p_top``, the chance that it would be selected if true qualities were
            known; ``selected``; ``moved``, whether the raw mean puts it on the other side of the
            cut; ``tied``, whether it ties exactly; and ``close``, whether it is too close to call.
            Any track and cost follow, and under a budget its ``tickets`` in the `lottery`.
        """
        terms = read_terms(self.data, k, **conditions)
        table = self._decide(terms).table()
        if len(tied := table[table["tied"]]):
            warn(
                f"{len(tied)} items tie exactly at the cut: {listed(tied.index)}. "
                f"Seed {self.seed} chose {tied['selected'].sum()} of them.",
                ResultWarning,
            )
        if len(close := table[table["close"]]):
            warn(
                f"It is too close to call for {counted(len(close), 'item')} at the cut: "
                f"{listed(close.index, 20)}. With another seed, the sampler could decide them "
                "otherwise. More draws (fit.settle, or --draws) may tell them apart; if not, "
                "decide by discussion, another review or a lottery.",
                ResultWarning,
            )
        self._warn_of_selection(table, terms)
        return table

    def lottery(
        self, k: Quota = None, seed: int | None = None, **conditions: Unpack[Conditions]
    ) -> pd.DataFrame:
        """Draw the winners, each with its ``p_top`` as its chance.

        Without a budget every quota is filled exactly. With one, no draw ever exceeds it.

        Parameters
        ----------
        k, **conditions
            As for `select`.
        seed : int
            The draw's own seed, which is required. With it, `bayescal.review.draw` repeats the
            draw of a track from ``p_top``, and `bayescal.review.draw_ticket` a draw under a budget
            from ``tickets``.

        Returns
        -------
        pandas.DataFrame
            The table of `select`, with the winners as ``selected``. ``moved``, ``tied`` and
            ``close`` still describe the cut of `select`, not the luck of the draw.
            ``attrs["cost"]`` holds the `lottery_cost`.
        """
        decision = self._decide(read_terms(self.data, k, **conditions))
        if seed is None:
            raise DataError("The lottery's seed must be a whole number. Give one with seed=.")
        table = decision.table().assign(selected=decision.winners(seed))
        table.attrs["cost"] = decision.lottery_cost()
        return table

    def lottery_cost(self, k: Quota = None, **conditions: Unpack[Conditions]) -> float:
        """Return how many fewer of the truly best items a `lottery` is expected to pick.

        The comparison is with `select`, whose arguments this takes.
        """
        return self._decide(read_terms(self.data, k, **conditions)).lottery_cost()

    def __repr__(self) -> str:
        return f"{self.explain()}\n\n{self._best_items()}"

    def _repr_html_(self) -> str:
        return f"<p>{escape(self.explain())}</p>{self._best_items().to_html()}"

    def _best_items(self) -> pd.DataFrame:
        return self.items.nsmallest(_SHOWN_ITEMS, "rank").round(2)

    def _decide(self, terms: Terms) -> Decision:
        # The last outcome is kept, since a selection, its lotteries and its page all need it.
        key, outcome = self._last_outcome
        if key != terms.key:
            outcomes = [pool.decide(self._evidence.of(pool.items)) for pool in terms.pools]
            outcome = tabulate(terms, outcomes, self.data.items)
            self._last_outcome = terms.key, outcome
        return Decision(terms, outcome)

    def _warn_of_selection(self, table: pd.DataFrame, terms: Terms) -> None:
        """Give any warnings about the table of `select` that only this job can see."""

    @cached_property
    def _evidence(self) -> Evidence:
        merit = self._sign * self._quality
        return Evidence(
            merit=merit,
            plain=self._sign * self._plain_quality,
            draws=None,
            twin=selection.tiers(merit),
            luck=np.random.default_rng(self.seed).random(self.data.n_items),
            worthless=self._sign * self._worst_quality,
        )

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
