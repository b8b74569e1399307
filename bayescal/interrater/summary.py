"""One call from labels or scores to how far the raters agree."""

from collections.abc import Callable
from functools import cached_property
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError, DataWarning, warn
from bayescal.core.types import Seed
from bayescal.core.validation import CI_PROB, resolve_seed
from bayescal.core.wording import listed, quoted
from bayescal.data import Labels, Scores
from bayescal.interrater.breakdown import by_pair, by_rater
from bayescal.interrater.coefficients import coefficients
from bayescal.interrater.judgments import Judgments, as_ratings, first_ratings, judgments

#: Scores with more options than this are measurements, which have no kappa.
_MOST_OPTIONS = 25
_ENDS = "where 0 is chance and 1 is perfect agreement"
_UNDEFINED = "The answers never vary, so agreement beyond chance is undefined."


class Agreement:
    """How far raters agree. Make one with `bayescal.agreement`.

    With several questions or criteria, each table has the question as its first level.

    Attributes
    ----------
    table : pandas.DataFrame
        The ``estimate`` of each coefficient, with an interval from ``lower`` to ``upper``.
    level : str
        The level of measurement of alpha, and of the kappas in `pairs` and `raters`.
    ci_prob : float
        The probability of every interval.
    """

    def __init__(self, data: Labels | Scores, level: str | None, seed: int, ci_prob: float) -> None:
        self.ci_prob = ci_prob
        if data.n_raters < 2:
            raise DataError(
                f"Agreement needs two raters, and {quoted(data.raters[0])} is the only one."
            )
        self._several = data.questions is not None
        if self._several:  # one warning of repeats serves all the questions
            data = data.subset(first_ratings(data))
        asked = [] if data.question is None else pd.Index(data.questions)[np.unique(data.question)]
        parts = {name: data.of_question(name) for name in asked} or {None: data}
        found = {name: judgments(part, level) for name, part in parts.items()}
        self._parts = {name: part for name, part in found.items() if part.size.max() > 1}
        if not self._parts:
            raise DataError("No item was rated by two raters, so there is nothing to agree on.")
        if alone := [name for name in found if name not in self._parts]:
            warn(f"No item has two raters' answers to {listed(alone)}.", DataWarning)
        self.level = next(iter(found.values())).level
        rng = np.random.default_rng(seed)
        self.table = self._each(lambda part: coefficients(part, _names(data, part), rng, ci_prob))

    def _each(self, make: Callable[[Judgments], pd.DataFrame]) -> pd.DataFrame:
        tables = {name: make(part) for name, part in self._parts.items()}
        return pd.concat(tables, names=["question"]) if self._several else tables[None]

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """A row for each two raters who share items.

        ``n`` counts those items, ``percent`` is the share with equal answers, and ``kappa`` is
        Cohen's, with an interval. Above the nominal level it has quadratic weights.
        """
        return self._each(lambda part: by_pair(part, self.ci_prob))

    @cached_property
    def raters(self) -> pd.DataFrame:
        """The columns of `pairs` for each rater, against a random other rater of each item."""
        return self._each(lambda part: by_rater(part, self.ci_prob))

    @property
    def explanation(self) -> str:
        """The main figures in a sentence or two."""
        if self._several:
            alpha = self.table["estimate"].xs("alpha", level="coefficient").dropna()
            if alpha.empty:
                return _UNDEFINED
            return (
                f"Krippendorff's alpha ({self.level}) runs from {alpha.min():.2f} for "
                f"{quoted(alpha.idxmin())} to {alpha.max():.2f} for {quoted(alpha.idxmax())}, "
                f"{_ENDS}."
            )
        alpha, lower, upper = self.table.loc["alpha"]
        percent = self.table.loc["percent", "estimate"]
        same = f"Two raters of an item give the same answer {percent:.0%} of the time."
        if np.isnan(alpha):
            return f"{same} {_UNDEFINED}"
        return (
            f"{same} Krippendorff's alpha ({self.level}) is {alpha:.2f}, with a "
            f"{100 * self.ci_prob:g}% interval from {lower:.2f} to {upper:.2f}, {_ENDS}."
        )

    def __repr__(self) -> str:
        return f"{self.explanation}\n\n{self.table.round(3)}"

    def _repr_html_(self) -> str:
        return f"<p>{escape(self.explanation)}</p>{self.table.round(3).to_html()}"


def _names(data: Labels | Scores, ratings: Judgments) -> list[str]:
    names = ["percent", "alpha"]
    if isinstance(data, Labels) or len(ratings.points) <= _MOST_OPTIONS:
        names += ["fleiss_kappa", "gwet_ac1"]
    return names if isinstance(data, Labels) else [*names, "icc"]


def agreement(
    data: Any, *, level: str | None = None, seed: Seed = 0, ci_prob: float = CI_PROB
) -> Agreement:
    """Measure how far raters agree, overall, by pair and by rater.

    Any rater may rate any items. The intervals allow for the choice of items, and take the
    raters as given.

    Parameters
    ----------
    data : Labels, Scores, path or DataFrame
        The ratings. A path or a DataFrame is read as labels.
    level : {"nominal", "ordinal", "interval"}, optional
        Whether two answers differ all alike, by their ranks or by their values. The default
        is nominal for labels, ordinal for ordered labels and interval for scores.
    seed : int, optional
        Deals the items into blocks for the intervals, if there are more than 2,000.
    ci_prob : float
        The probability of every interval.

    Returns
    -------
    Agreement
        Its ``table`` has the rows ``percent`` (the share of pairs of ratings that are equal),
        ``alpha`` (Krippendorff's), ``fleiss_kappa``, ``gwet_ac1`` and, for scores, ``icc`` (the
        one-way intraclass correlation of a single score). It also has ``pairs`` and ``raters``.

    Examples
    --------
    >>> import bayescal as bc
    >>> labels, _ = bc.simulate.Crowd(200, {"all": 5}, {"all": 0.8}).sample(seed=0)
    >>> list(bc.agreement(labels).table.index)
    ['percent', 'alpha', 'fleiss_kappa', 'gwet_ac1']
    """
    return Agreement(as_ratings(data), level, resolve_seed(seed), ci_prob)
