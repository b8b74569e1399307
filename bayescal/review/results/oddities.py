"""What a Bayesian fit of scores says of odd scores, odd raters and an odd assignment."""

from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError, ResultWarning, warn
from bayescal.core.wording import counted
from bayescal.decisions.terms import Terms
from bayescal.inference import Posterior
from bayescal.review.checks import doubts, surprises
from bayescal.review.checks.surprises import LeftOut
from bayescal.review.committee.fit import LEAST_TRUST, read_curves
from bayescal.review.results.fit import ScoreFit

if TYPE_CHECKING:
    from bayescal.review.models.base import ScoreModel

_MOST_P = 0.05


class OddityFit(ScoreFit):
    """The part of `BayesianScoreFit` that doubts.

    A model that allows for mistakes gives these summaries: ``kind`` (rater, kind), of which the
    first two are careful and backwards; ``trust`` and ``correction``, by score; and ``borrowed``,
    by item. Its engine may have a method ``left_out``.
    """

    rule: "ScoreModel"
    posterior: Posterior

    @cached_property
    def raters(self) -> pd.DataFrame:
        """By rater: ``n``, ``raw_mean``, and ``harshness`` and ``spread`` with 90% intervals.

        Harshness is how many points worse than a random rater this one scores the same items.
        Spread is how far apart they score good and bad items, where 1 is typical. The default adds
        ``flag``: ``"backwards"``, ``"erratic"`` or empty. A backwards rater's harshness and
        spread are those of their scores turned round.
        """
        table = super().raters
        if "kind" in self._summaries:
            table["flag"] = surprises.flags(self._summaries["kind"])
        return table

    @cached_property
    def borrowed(self) -> pd.Series:
        """By item, the points of its quality that come from the other items of its raters.

        It is near 0 if items were dealt out at random, and 0 under a model that assumes so.
        """
        points = self._summaries.get("borrowed", np.zeros(self.data.n_items))
        return pd.Series(points, self.data.items, name="borrowed", copy=True)

    def surprises(self, below: float = 0.01) -> pd.DataFrame:
        """List the scores that the other scores did not lead one to expect, oddest first.

        Parameters
        ----------
        below : float, default 0.01
            List those whose ``p`` is less than this, which may be up to 0.05. About this share of
            honest scores is listed by chance.

        Returns
        -------
        pandas.DataFrame
            ``item``, ``rater`` and ``score``; ``expected``, from that rater given all other scores;
            ``p``, the chance of a careful score as far out; and ``rank_without``, the item's rank
            if the score is left out. Under a model other than the default, these are approximate.
            With criteria, ``question`` names the score, which may be odd beside the rest of its own
            review; it is empty for the weighted mean of a review's criteria.
        """
        if not isinstance(below, Real) or not 0 < float(below) <= _MOST_P:
            raise DataError(f"below must be a number above 0 and up to {_MOST_P}, not {below!r}.")
        # Those ranks are the model's own, which known scores have overruled.
        ranks = ["rank_trusted"] if self._correction is None else ["rank_trusted", "rank_without"]
        return self._odd(below).drop(columns=ranks).reset_index(drop=True)

    def _odd(self, below: float) -> pd.DataFrame:
        merit = self._sign * self._mean("quality")
        return surprises.tabulate(self.data.combined, self._left_out, merit, below)

    @cached_property
    def _left_out(self) -> LeftOut:
        data, summaries = self.data.combined, self._summaries
        if hasattr(engine := self.rule._engine, "left_out"):
            return LeftOut(**engine.left_out(self.rule, self.data, self.posterior))
        if not summaries.keys() >= {"noise", "harshness"}:
            raise DataError(
                f"{type(self.rule).__name__} must name score_noise and harshness to say which "
                "scores are odd."
            )
        noise, spread = self._noise()[data.level], self._spread()[data.rater]
        expected = read_curves(self.curves, data.rater, self._mean("quality")[data.item])
        weight = (spread / noise) ** 2 * summaries.get("trust", 1.0)
        # An item's variance includes its raters' own, so their share of its weight is the bound.
        prior = 1 / max(summaries["quality"].var(dtype=float), 1e-200)
        leverage = (weight / (prior + np.bincount(data.item, weight)[data.item])).clip(max=0.99)
        pull = leverage / np.where(spread == 0, 1, spread)
        return surprises.roughly_left_out(data.score, expected, noise, pull, leverage)

    def _odd_unflagged(self, below: float) -> pd.DataFrame:
        odd = self._odd(below)
        return odd[~self._flagged[self.data.combined.rater[odd.index]]]

    @cached_property
    def _flagged(self) -> np.ndarray:
        return np.asarray(self.raters.get("flag", np.full(self.data.n_raters, "")) != "")

    @cached_property
    def _mistaken(self) -> np.ndarray:
        """By score, whether it was set aside or its rater is flagged."""
        trust = self._summaries.get("trust", 1.0)
        return (trust < LEAST_TRUST) | self._flagged[self.data.combined.rater]

    @cached_property
    def _slips(self) -> pd.DataFrame:
        """The scores of unflagged raters that were set aside, and are too odd to be chance."""
        data = self.data.combined
        slips = self._mistaken & ~self._flagged[data.rater]
        if self._correction is not None or not slips.any():
            return pd.DataFrame()
        odd = self._odd_unflagged(surprises.FALSE_ALARM / len(data))
        return odd[slips[odd.index]]

    @property
    def _tracks(self) -> np.ndarray:
        """By item, a code for those that are compared with each other after any adjustment."""
        engine = self.rule._engine
        return engine.tracks(self.rule, self.data) if engine else np.zeros(self.data.n_items, int)

    @cached_property
    def _doubts(self) -> list[str]:
        """Every doubt about the scores, the raters and the assignment, each in a few sentences."""
        data, summaries = self.data.combined, self._summaries
        flagging = "kind" in summaries and self._correction is None
        found = [*doubts.of_raters(self.raters["flag"])] if flagging else []
        if len(self._slips):
            found += doubts.of_slips(self._slips, self.items["rank"])
        found += doubts.of_design(data, self._tracks)
        found += doubts.of_borrowing(self.borrowed, self._mean("quality"))
        if "variance" in summaries:
            found += doubts.of_agreement(data, self._mean("variance"))
        return found

    def _warn_of_doubts(self) -> None:
        for doubt in self._doubts:
            warn(doubt, ResultWarning)

    def _decisive(self, table: pd.DataFrame, terms: Terms) -> pd.DataFrame:
        """Return the odd scores that take their item across the cut of this selection."""
        odd = self._odd_unflagged(surprises.ODD)
        if self._correction is not None:
            return odd[:0]
        return surprises.decisive(odd, self.items["rank"], table["selected"], terms.track)

    def _warn_of_selection(self, table: pd.DataFrame, terms: Terms) -> None:
        if not self._summaries.keys() >= {"noise", "harshness"}:
            return
        if len(odd := self._decisive(table, terms)):
            rank = self.items["rank"]
            warn(
                f"The selection turns on {counted(len(odd), 'odd score')}. "
                f"{surprises.describe(odd, rank)} Check with the rater before deciding.",
                ResultWarning,
            )

    @cached_property
    def _readings(self) -> pd.DataFrame:
        readings, item = super()._readings, self.data.combined.item
        if "trust" not in self._summaries:
            return readings
        weight = readings["weight"] * (self._summaries["trust"] + 1e-12)
        return readings.assign(
            correction=self._summaries.get("correction", readings["correction"]),
            weight=weight / np.bincount(item, weight)[item],
            trust=self._summaries["trust"],
        )
