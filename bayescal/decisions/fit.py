"""What every ranking offers, whether scores or comparisons gave it."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Hashable
from functools import cached_property
from html import escape
from typing import Any, Self, Unpack

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from bayescal.core.errors import DataError, ResultWarning, warn
from bayescal.core.types import Codes, Floats
from bayescal.core.wording import counted, listed
from bayescal.decisions import ids, selection
from bayescal.decisions.decision import Decision, tabulate
from bayescal.decisions.pools import Evidence, evened
from bayescal.decisions.terms import Conditions, Quota, Terms, read_terms
from bayescal.decisions.wording import describe_gap
from bayescal.inference.fit import BayesianFit
from bayescal.inference.rules import Fit

_SHOWN_ITEMS = 10
_MOST_COMPARED = 5_000
_GROWTH, _REFITS = 4, 2


class QualityFit(ABC, Fit):
    """Quality, ranks and decisions, from a posterior or from a point estimate.

    A job's fit sets `data` and `seed`, and defines the abstract members. A point estimate is a
    single draw, and has intervals if it gives a `_standard_error`. A fit that also inherits
    `BayesianFit` has intervals and chances from its draws.
    """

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

    @cached_property
    def _twins(self) -> Codes:
        """A number below ``n_items`` for each item, shared by those the model cannot tell apart."""
        return np.arange(self.data.n_items)

    def _standard_error(self, pair: tuple[int, int] | None = None) -> tuple[Any, float] | None:
        """Return a point estimate's standard error and degrees of freedom, if it has them.

        It is that of every item's quality, or of the difference between a `pair` of items.
        """
        return None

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

    @property
    def quality_draws(self) -> np.ndarray:
        """The draws of quality behind the tables and decisions, shaped ``(draw, item)``."""
        return self._draws

    @cached_property
    def beats(self) -> pd.DataFrame:
        """The chance that the row's item is truly better than the column's.

        It says how sure the order is, not how often a rater would prefer the row. An item has
        0.5 against itself. It needs a Bayesian fit.
        """
        self._need_posterior("beats")
        if (count := self.data.n_items) > _MOST_COMPARED:
            raise DataError(
                f"beats would hold {count**2:,} chances, and takes at most {_MOST_COMPARED:,} "
                "items. Use fit.difference(a, b) for the pairs that matter."
            )
        return pd.DataFrame(self._beats(np.arange(count)), self.data.items, self.data.items)

    def difference(self, a: Hashable, b: Hashable) -> pd.Series:
        """Estimate the quality of one item less that of another.

        Two items can differ surely although their own intervals overlap.

        Parameters
        ----------
        a, b
            The items' ids.

        Returns
        -------
        pandas.Series
            ``difference``, with ``lower`` and ``upper`` if the fit has intervals.
        """
        first, second = (ids.position(self.data.items, item) for item in (a, b))
        estimate = self._quality[first] - self._quality[second]
        draws = self._draws[:, first] - self._draws[:, second]
        bounds = self._interval(draws) or self._confidence_interval(estimate, (first, second))
        return pd.Series({"difference": estimate, **bounds}, dtype=float)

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
            ``attrs["gap"]`` is then the most, as a share, by which the total may fall short of the
            greatest. It is 0 unless the solver ran out of time, of which there is a warning.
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
        if gap := table.attrs.get("gap"):
            warn(describe_gap(gap), ResultWarning)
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

    def settle(self, k: Quota = None, **conditions: Unpack[Conditions]) -> Self:
        """Draw more, if that keeps the sampler's seed from deciding a selection.

        While any item is too close to call, the model is fitted again from the same seed with four
        times the draws, up to 16 times as many. `select` still names any that remain.

        Parameters
        ----------
        k, **conditions
            As for `select`.

        Returns
        -------
        fit
            A new fit, or this one if nothing is too close to call.
        """
        self._need_posterior("settle")
        return self._settled(read_terms(self.data, k, **conditions))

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
            outcome = tabulate(terms, self._evidence, self.data.items)
            self._last_outcome = terms.key, outcome
        return Decision(terms, outcome)

    def _settled(self, terms: Terms, most_work: float = np.inf) -> Self:
        """Settle close calls, with no fit whose draws times ratings exceed `most_work`."""
        fit = self
        for _ in range(_REFITS):
            work = _GROWTH * len(fit._draws) * len(fit.data)
            if work > most_work or not fit._decide(terms).outcome["close"].any():
                break
            fit = fit._refitted(_GROWTH)
        return fit

    def _refitted(self, growth: int) -> Self:
        """Fit the same model from the same seed, with `growth` times the draws."""
        assert isinstance(self, BayesianFit)
        chains, length = self.posterior.shape
        run: dict[str, Any] = {"draws": growth * length * self.posterior.step, "chains": chains}
        run |= {"seed": self.seed, "engine": self.engine, "ci_prob": self.ci_prob}
        # The first fit has given the doubts about the data, which more draws do not change.
        with warnings.catch_warnings(action="ignore", category=ResultWarning):
            fit = self.rule.fit(self.data, **run)
        fit.reason = self.reason
        return fit

    def _warn_of_selection(self, table: pd.DataFrame, terms: Terms) -> None:
        """Give any warnings about the table of `select` that only this job can see."""

    @property
    def _has_posterior(self) -> bool:
        return isinstance(self, BayesianFit)

    def _need_posterior(self, call: str) -> None:
        if not self._has_posterior:
            raise DataError(
                f"{type(self.rule).__name__} gives no chances, which {call} needs. Fit a Bayesian "
                "model, such as the default one."
            )

    @cached_property
    def _quality(self) -> np.ndarray:
        return evened(self._draws.mean(axis=0, dtype=float), self._twins)

    @cached_property
    def _merit_draws(self) -> np.ndarray:
        """The draws, turned so that high is best."""
        return self._draws if self._sign > 0 else -self._draws

    @cached_property
    def _evidence(self) -> Evidence:
        merit = self._sign * self._quality
        return Evidence(
            merit=merit,
            plain=self._sign * self._plain_quality,
            draws=self._merit_draws if self._has_posterior else None,
            twin=self._twins if self._has_posterior else selection.tiers(merit),
            luck=np.random.default_rng(self.seed).random(self.data.n_items),
            worthless=self._sign * self._worst_quality,
        )

    def _beats(self, items: Codes) -> Floats:
        """Return `beats` among the items at these positions."""
        draws = np.ascontiguousarray(self._merit_draws[:, items].T)
        above = np.array([np.count_nonzero(own > draws, axis=1) for own in draws])
        chance = 0.5 + (above - above.T) / (2 * draws.shape[1])
        twin = self._twins[items]
        return np.where(twin[:, None] == twin, 0.5, chance)

    def _quality_columns(self) -> dict[str, np.ndarray]:
        """Return ``quality`` and ``rank``, each followed by any interval."""
        quality, rank = self._quality, selection.ranks(self._sign * self._quality)
        bounds = self._interval(self._draws) or self._confidence_interval(quality)
        columns = {"quality": quality, **bounds, "rank": rank}
        if self._has_posterior:
            best, worst = selection.rank_interval(self._merit_draws, self._tails)
            columns |= {"rank_lower": np.minimum(best, rank), "rank_upper": np.maximum(worst, rank)}
        return columns

    def _interval(self, draws: np.ndarray, prefix: str = "") -> dict[str, np.ndarray]:
        """Return the columns of the interval of some draws. A point estimate has none."""
        if not self._has_posterior:
            return {}
        lower, upper = np.quantile(draws, self._tails, axis=0).astype(float)
        return {f"{prefix}lower": lower, f"{prefix}upper": upper}

    def _confidence_interval(
        self, estimate: Any, pair: tuple[int, int] | None = None
    ) -> dict[str, np.ndarray]:
        if (found := self._standard_error(pair)) is None:
            return {}
        error, freedom = found
        reach = error * stdtrit(freedom, self._tails[1])
        return {"lower": estimate - reach, "upper": estimate + reach}
