"""Numeric or ordinal scores from many raters."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayescal.core.types import Codes, Mask
from bayescal.core.wording import listed, quoted
from bayescal.data.kinds import SCORES
from bayescal.data.ratings import Ratings, fields_from_codes


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Scores(Ratings):
    """Scores given to items by raters. Make one with `bayescal.read_scores`.

    Attributes
    ----------
    score : numpy.ndarray
        For each rating, a finite number.
    scale : pandas.Index or None
        The options in the order of their scores, where they were stated.
    positional : bool
        Whether `score` counts positions on `scale` from 1, as it does for words and for
        numbers that fall.
    best : {"high", "low"}
        Which end of `score` is the better.
    gold : numpy.ndarray or None
        For each item, its known score, or NaN.
    gold_chance : numpy.ndarray or None
        For each item with gold, the chance with which it was drawn; NaN for the others.
    has_overall : bool
        Whether the last of `questions` is an overall score. The others are the `criteria`.
    weights : numpy.ndarray or None
        The stated weight of each criterion, where there is no overall score. They sum to 1.
    """

    kind = SCORES

    score: NDArray[np.float64]
    scale: pd.Index | None = None
    positional: bool = False
    best: Literal["high", "low"] = "high"
    gold: NDArray[np.float64] | None = None
    gold_chance: NDArray[np.float64] | None = None
    has_overall: bool = False
    weights: NDArray[np.float64] | None = None

    @classmethod
    def from_codes(
        cls,
        item: Codes,
        rater: Codes,
        score: NDArray[np.float64],
        *,
        scale: Any = None,
        level: Codes | None = None,
        levels: Any = None,
        raters: Any = None,
    ) -> Self:
        """Wrap trusted codes, sorted by item, without validating them."""
        shared = fields_from_codes(item, rater, level, levels, raters)
        return cls(**shared, score=score, scale=None if scale is None else pd.Index(scale))

    @property
    def options(self) -> NDArray[np.float64]:
        """The rising values that `score` can take: the stated scale, or else those seen."""
        if self.scale is None:
            return np.unique(self.score)
        if self.positional:
            return np.arange(1.0, len(self.scale) + 1)
        return self.scale.to_numpy(dtype=float)

    @property
    def has_gold(self) -> Mask:
        """For each item, whether it has gold."""
        return np.zeros(self.n_items, dtype=bool) if self.gold is None else ~np.isnan(self.gold)

    @property
    def sign(self) -> int:
        """1 or -1, such that an item is the better the greater ``sign * score`` is."""
        return 1 if self.best == "high" else -1

    @property
    def criteria(self) -> pd.Index | None:
        """The questions other than the overall score, if there are several."""
        if self.questions is None:
            return None
        return self.questions[: len(self.questions) - self.has_overall].rename("criterion")

    @cached_property
    def review(self) -> Codes:
        """For each rating, its review: the scores that one rater gave one item at one go."""
        if self.question is None:
            return np.arange(len(self))
        # A rater's second score of a criterion belongs to their second review of the item.
        pair = self.item * self.n_raters + self.rater
        order = np.arange(len(self)) if self.row is None else self.row
        turn = pd.Series(order).groupby([pair, self.question]).rank(method="first").to_numpy(int)
        return pd.factorize(pair * turn.max() + turn - 1)[0]

    @property
    def by_review(self) -> NDArray[np.float64]:
        """The scores with a row for each review and a column for each question; NaN if blank."""
        if self.questions is None:
            return self.score[:, None]
        table = np.full((self.review.max() + 1, len(self.questions)), np.nan)
        table[self.review, self.question] = self.score
        return table

    @property
    def combined(self) -> Self:
        """One score for each review: the overall one, or else the weighted mean of its criteria.

        Without criteria, these scores themselves. A blank counts as lying as far from its
        column's mean as the rest of its review does from theirs.
        """
        return self if self.questions is None else self._combined

    @cached_property
    def _combined(self) -> Self:
        table = pd.DataFrame(self.by_review)
        spread = table.std(ddof=0)
        standing = ((table - table.mean()) / spread.where(spread > 0)).mean(axis=1).fillna(0)
        filled = table.mask(table.isna(), table.mean().to_numpy() + np.outer(standing, spread))
        filled = filled.clip(table.min(), table.max(), axis=1).to_numpy()
        if self.has_overall:
            score = filled[:, -1]
        else:
            score = np.average(filled, axis=1, weights=self.weights).round(12)
        first = np.unique(self.review, return_index=True)[1]
        reviews = self.subset(np.isin(np.arange(len(self)), first))
        on_scale = self.scale is not None and np.isin(score, self.options).all()
        taken = "overall score" if self.has_overall else "weighted mean"
        note = f"The criteria of each review count as one score: their {taken}."
        return replace(
            reviews,
            score=score,
            scale=self.scale if on_scale else None,
            positional=self.positional and bool(on_scale),
            questions=None,
            question=None,
            has_overall=False,
            weights=None,
            reading=replace(self.reading, notes=(*self.reading.notes, note)),
        )

    def _describe_values(self) -> str:
        gold = self._describe_gold(self.has_gold)
        if self.scale is None:
            return f"from {self.score.min():g} to {self.score.max():g} ({self.best} is best){gold}"
        order = "best to worst" if self.best == "low" else "worst to best"
        counting = ", counted from 1" if self.positional else ""
        return f"on the scale {listed(self.scale, 12)} ({order}{counting}){gold}"

    def _describe_questions(self) -> list[str]:
        if self.questions is None or self.criteria is None:
            return []
        if self.has_overall:
            whole = f"and the overall score is {quoted(self.questions[-1])}"
        elif self.weights is None:
            whole = "with equal weights"
        else:
            whole = f"with the weights {listed(self.weights.round(3))}"
        return [f"The criteria are {listed(self.criteria)}, {whole}."]

    def _own_fields(self, question: int) -> dict[str, Any]:
        alone: dict[str, Any] = {"has_overall": False, "weights": None}
        if self.criteria is not None and question < len(self.criteria):
            # The gold is of the whole.
            alone |= {"gold": None, "gold_chance": None, "gold_is_random": False}
        return alone

    def to_frame(self) -> pd.DataFrame:
        """Return the ratings as they were read: a row for each, with every column that was kept."""
        if self.scale is not None and self.positional:
            return self._frame("score", self.scale[self.score.astype(int) - 1])
        return self._frame("score", self.score)
