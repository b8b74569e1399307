"""Simulated panels whose reviews score several criteria."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from bayescal.core.errors import DataError
from bayescal.core.types import Floats, Seed
from bayescal.core.validation import resolve_seed
from bayescal.data import Scores
from bayescal.simulate.options import number
from bayescal.simulate.panel import Panel

_OVERALL = "overall"
_OFFSET_SD = 0.4
_SCALE_PER_UNIT = 0.15  # the share of the scale that one standard deviation of merit spans
_OVERALL_NOISE = 0.2  # in standard deviations of merit
_CONTINUOUS = (1.0, 10.0)


@dataclass(frozen=True, eq=False)
class CriteriaTruth:
    """What lies behind a simulated panel with criteria.

    Attributes
    ----------
    quality : pandas.Series
        For each item, the weighted mean of its criteria that a random rater is expected to make.
    criteria : pandas.DataFrame
        By item and criterion, the score expected from a random rater.
    parameters : dict
        ``"weights"``, by rater and criterion.
    """

    quality: pd.Series
    criteria: pd.DataFrame = field(repr=False)
    parameters: dict[str, Any] = field(repr=False)


@dataclass(frozen=True)
class CriteriaPanel:
    """A panel whose raters score several criteria, and weigh them in their own ways.

    An item's merit on each criterion is standard normal. A rater scores that merit plus their own
    offset and noise, and their overall score is their own weighted mean of those scores.

    Parameters
    ----------
    items, raters, per_item
        As for `Panel`.
    weights
        The criteria by name, each with its weight for the typical rater.
    subjectivity
        The SD of the logarithm of a rater's weight; at 0 all raters weigh alike.
    correlation
        Between one item's merits on two criteria.
    shared_noise, noise
        The SDs of the noise that a review's criteria share, and of each one's own.
    overall
        Whether reviews have an overall score. If not, the data state the weights.
    blanks
        The chance that a criterion other than the first is left blank.
    scale
        The options, rising. None gives continuous scores, mostly between 1 and 10.

    Examples
    --------
    >>> scores, truth = CriteriaPanel(items=50, raters=10).sample(seed=0)
    >>> scores.criteria.tolist(), truth.criteria.shape
    (['novelty', 'rigour', 'clarity'], (50, 3))
    """

    items: int = 100
    raters: int = 30
    per_item: int = 3
    _: KW_ONLY
    weights: Mapping[Any, float] = field(
        default_factory=lambda: {"novelty": 0.5, "rigour": 0.3, "clarity": 0.2}, hash=False
    )
    subjectivity: float = 0.7
    correlation: float = 0.3
    shared_noise: float = 0.4
    noise: float = 0.5
    overall: bool = True
    blanks: float = 0.0
    scale: Sequence[float] | None = tuple(range(1, 11))

    def __post_init__(self) -> None:
        object.__setattr__(self, "scale", self._assignment.scale)
        named = isinstance(self.weights, Mapping) and len(self.weights) > 1
        if not named or _OVERALL in self.weights:
            raise DataError(
                f"weights must map two or more criteria, none named {_OVERALL!r}, to their "
                f"weights, not {self.weights!r}."
            )
        if not sum(number("A weight", weight) for weight in self.weights.values()):
            raise DataError("The weights must not all be zero.")
        for name, most in ("subjectivity", 5), ("correlation", 1), ("blanks", 0.9):
            number(name, getattr(self, name), most=most)
        number("shared_noise", self.shared_noise, most=100)
        number("noise", self.noise, least=0.01, most=100)

    @property
    def _assignment(self) -> Panel:
        return Panel(
            self.items, self.raters, self.per_item, miscalibration="none", scale=self.scale
        )

    def sample(self, seed: Seed = None) -> tuple[Scores, CriteriaTruth]:
        """Simulate one panel.

        Parameters
        ----------
        seed : int, optional
            The same seed gives the same panel.

        Returns
        -------
        scores : Scores
            Items and raters are numbered from 0.
        truth : CriteriaTruth
        """
        dealing, rng = np.random.default_rng(resolve_seed(seed)).spawn(2)
        reviews, _ = self._assignment.sample(dealing)
        count, item, rater = len(self.weights), reviews.item, reviews.rater
        together = np.sqrt(self.correlation) * rng.standard_normal((self.items, 1))
        merit = together + np.sqrt(1 - self.correlation) * rng.standard_normal((self.items, count))
        offset = _OFFSET_SD * rng.standard_normal(reviews.n_raters)
        usual = np.array(list(self.weights.values()), dtype=float)
        leaning = self.subjectivity * rng.standard_normal((reviews.n_raters, count))
        weights = usual * np.exp(self.overall * leaning)
        weights /= weights.sum(axis=1, keepdims=True)

        impression = merit[item] + offset[rater, None]
        impression += self.shared_noise * rng.standard_normal((len(item), 1))
        impression += self.noise * rng.standard_normal(impression.shape)
        table = self._rounded(self._middle + self._unit * impression)
        overall = (weights[rater] * table).sum(axis=1)
        overall += _OVERALL_NOISE * self._unit * rng.standard_normal(len(item))
        table[:, 1:][rng.random((len(item), count - 1)) < self.blanks] = np.nan
        if self.overall:
            table = np.column_stack([table, self._rounded(overall)])

        review, question = np.nonzero(~np.isnan(table))
        scores = replace(
            Scores.from_codes(
                item[review], rater[review], table[review, question], scale=self.scale
            ),
            questions=pd.Index([*self.weights, *[_OVERALL] * self.overall], name="question"),
            question=question,
            has_overall=bool(self.overall),
            weights=None if self.overall else weights[0],
        )
        criteria, quality = np.zeros_like(merit), np.zeros(self.items)
        for own_offset, own_weights in zip(offset, weights, strict=True):
            expected = self._expected(merit + own_offset) / len(offset)
            criteria, quality = criteria + expected, quality + expected @ own_weights
        return scores, CriteriaTruth(
            pd.Series(quality, scores.items, name="quality"),
            pd.DataFrame(criteria, scores.items, scores.criteria),
            {"weights": pd.DataFrame(weights, scores.raters, scores.criteria)},
        )

    @property
    def _middle(self) -> float:
        options = self.scale or _CONTINUOUS
        return (options[0] + options[-1]) / 2

    @property
    def _unit(self) -> float:
        options = self.scale or _CONTINUOUS
        return _SCALE_PER_UNIT * (options[-1] - options[0])

    def _edges(self) -> tuple[Floats, Floats]:
        options = np.asarray(self.scale, dtype=float)
        return options, (options[1:] + options[:-1]) / 2

    def _rounded(self, values: Floats) -> Floats:
        if self.scale is None:
            return values
        options, edges = self._edges()
        return options[np.searchsorted(edges, values)]

    def _expected(self, impression: Floats) -> Floats:
        """Return the mean of the scores that noise and rounding make of each impression."""
        values = self._middle + self._unit * impression
        if self.scale is None:
            return values
        options, edges = self._edges()
        sd = self._unit * np.hypot(self.shared_noise, self.noise)
        return options[0] + ndtr((values[..., None] - edges) / sd) @ np.diff(options)
