"""What every fit to comparisons offers: its tables, its predictions and its decisions."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError, ResultWarning, warn
from bayescal.core.wording import counted, listed
from bayescal.data.comparisons import Comparisons
from bayescal.decisions.fit import QualityFit
from bayescal.inference.rules import Rule
from bayescal.pairwise.checks.design import describe_groups, win_rate
from bayescal.pairwise.results.prediction import predict


class ComparisonFit(QualityFit):
    """Estimates of quality, and the decisions that follow from them.

    The difference of two qualities is the log-odds that a typical rater prefers the first, and the
    average item has quality 0. Only `WinRate` has other units. Tables list items and raters in the
    order of ``data.items`` and ``data.raters``, with columns only for what the rule estimates.

    Attributes
    ----------
    data : Comparisons
        The comparisons that were fitted.
    rule
        The estimator or model that fitted them.
    seed : int
        Breaks exact ties at the cut.
    """

    data: Comparisons

    # The summaries are the named outputs, each with a leading axis of draws, and "predicts".
    def __init__(
        self, data: Comparisons, rule: Rule, summaries: Mapping[str, np.ndarray], seed: int
    ) -> None:
        self.data = data
        self.rule = rule
        self.seed = seed
        self._summaries = summaries

    @cached_property
    def items(self) -> pd.DataFrame:
        """By item: ``win_rate``, ``quality``, ``rank`` (1 is best) and ``n``, its comparisons.

        A Bayesian fit adds the 90% intervals ``lower``, ``upper``, ``rank_lower`` and
        ``rank_upper``.
        """
        counts = self.data.by_item(None, None)
        columns = {"win_rate": self._plain_quality, **self._quality_columns(), "n": counts}
        return pd.DataFrame(columns, index=self.data.items)

    @cached_property
    def raters(self) -> pd.DataFrame:
        """By rater: ``n``, ``discrimination``, ``lean`` and ``tie_width``, with any 90% intervals.

        Discrimination is how surely a rater picks the better item: 1 is typical, 0 is guessing.
        Lean is the log-odds that they add in favour of the left. They call a tie if the advantage
        that they see is within their tie width. In a Bayesian fit, ``flag`` is ``"backwards"``,
        ``"favours left"``, ``"favours right"``, ``"erratic"`` or empty.
        """
        outputs = {name: name for name in ("discrimination", "lean", "tie_width")}
        return self._table(self.data.rater, self.data.raters, outputs).assign(**self._flags())

    @cached_property
    def levels(self) -> pd.DataFrame:
        """By level of expertise: ``n`` and ``discrimination``, a factor on the rater's own."""
        outputs = {"discrimination": "level_discrimination"}
        return self._table(self.data.level, self.data.levels, outputs)

    def predict(self, pairs: Any) -> pd.DataFrame:
        """Give the chances of the outcomes of new comparisons.

        Parameters
        ----------
        pairs : DataFrame
            With the items in ``left`` and ``right``, and perhaps ``rater`` and ``expertise``. A
            rater who is absent or new counts as one picked at random from the fit. So does a new
            item, with a warning.

        Returns
        -------
        pandas.DataFrame
            With the index of `pairs`, and the columns ``left``, ``tie`` and ``right``.
        """
        if not self._summaries["predicts"].all():
            raise DataError(
                f"{type(self.rule).__name__} gives no chances for new pairs, since the outcomes do "
                "not follow from its quality and other outputs as they do in BradleyTerry. Use "
                "that or, for a PyMC model, pm.sample_posterior_predictive."
            )
        return predict(self.data, self._summaries, pairs, np.random.default_rng(self.seed))

    def explain(self) -> str:
        """Say in plain words what was fitted, and which raters stand out."""
        data = self.data
        sentences = [
            f"{type(self.rule).__name__} was fitted to {counted(len(data), 'comparison')} of "
            f"{counted(data.n_items, 'item')} by {counted(data.n_raters, 'rater')}.",
            self.reason,
            self._explain_lean(),
        ]
        flag = self.raters.get("flag", pd.Series(dtype=object))
        for name, raters in flag[flag != ""].groupby(flag):
            sentences.append(f"Flagged {name!r}, and allowed for: {listed(raters.index, 5)}.")
        return " ".join(filter(None, sentences))

    def _explain_lean(self) -> str:
        """Say how far raters as a whole favour one side, if they surely do."""
        if "lean" not in self._summaries:
            return ""
        lean = self._summaries["lean"] @ np.bincount(self.data.rater) / len(self.data)
        if np.prod(np.quantile(lean, [0.025, 0.975])) <= 0:
            return ""
        side, odds = "left" if lean.mean() > 0 else "right", np.exp(abs(lean.mean()))
        return f"Raters lean to the {side}, by odds of about {odds:.2f} to 1."

    def _warn_of_doubts(self) -> None:
        if groups := describe_groups(self.data):
            warn(
                f"{groups} Nothing tells a strong group from a weak one, so the ranking takes them "
                "to be alike on average. Compare some items across the groups, or rank each alone.",
                ResultWarning,
            )

    def _flags(self) -> dict[str, np.ndarray]:
        """Return the column of flags, which only a posterior is sure enough to give."""
        return {}

    @property
    def _draws(self) -> np.ndarray:
        return self._summaries["quality"]

    @cached_property
    def _plain_quality(self) -> np.ndarray:
        return win_rate(self.data)

    def _table(self, codes: np.ndarray, index: pd.Index, outputs: dict[str, str]) -> pd.DataFrame:
        columns = {"n": np.bincount(codes, minlength=len(index))}
        for column, name in outputs.items():
            if name in self._summaries:
                columns[column] = self._summaries[name].mean(axis=0, dtype=float)
                columns |= self._interval(self._summaries[name], f"{column}_")
        return pd.DataFrame(columns, index=index)
