"""Numeric or ordinal scores from many raters."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayescal.core.types import Codes
from bayescal.core.wording import listed
from bayescal.data.ratings import Ratings, fields_from_codes


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Scores(Ratings):
    """Scores given to items by raters. Make one with `bayescal.read_scores`.

    Attributes
    ----------
    score : numpy.ndarray
        For each rating, a finite number; higher is better.
    scale : pandas.Index or None
        The options from worst to best, where they were stated.
    positional : bool
        Whether `score` counts positions on `scale` from 1, as it does for words and for
        numbers that fall.
    """

    score: NDArray[np.float64]
    scale: pd.Index | None = None
    positional: bool = False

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

    def _describe_values(self) -> str:
        if self.scale is None:
            return f"from {self.score.min():g} to {self.score.max():g}"
        counting = ", counted from 1" if self.positional else ""
        return f"on the scale {listed(self.scale, 12)} (worst to best{counting})"

    def to_frame(self) -> pd.DataFrame:
        """Return the ratings as they were read: item, rater, score and any expertise."""
        if self.scale is not None and self.positional:
            return self._frame("score", self.scale[self.score.astype(int) - 1])
        return self._frame("score", self.score)
