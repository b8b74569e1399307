"""The rules that estimate nothing: the plain vote, the expert's word, and the oracle."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from numbers import Real
from typing import Any

import numpy as np

from bayescal.core.errors import DataError
from bayescal.core.types import Floats
from bayescal.crowd.results.fit import LabelFit
from bayescal.crowd.results.point import (
    ExpertFit,
    RaterWeightedFit,
    VoteFit,
    WeightedFit,
)
from bayescal.crowd.votes import as_labels, by_name
from bayescal.data import Labels
from bayescal.inference.rules import Estimator


class LabelEstimator[Fit: LabelFit](Estimator[Labels, Fit]):
    """A rule that gives a point estimate of each item's class."""

    def _accept(self, data: Any) -> Labels:
        return as_labels(data)


@dataclass(frozen=True)
class MajorityVote(LabelEstimator[LabelFit]):
    """The class with the most votes. Probabilities are vote shares; the seed breaks ties."""

    def _fit(self, labels: Labels, seed: int) -> LabelFit:
        return VoteFit(labels, self, seed)


@dataclass(frozen=True)
class FollowExpert(LabelEstimator[LabelFit]):
    """The vote among each item's most expert labels. Lower levels only break ties."""

    def _fit(self, labels: Labels, seed: int) -> LabelFit:
        return ExpertFit(labels, self, seed)


@dataclass(frozen=True)
class Oracle(LabelEstimator[LabelFit]):
    """The best rule for one who knows each level's accuracy: a vote weighted by log odds.

    With K classes a label of accuracy p weighs ``log((K - 1) p / (1 - p))``. Ties go to
    the expert.

    Parameters
    ----------
    accuracy : mapping
        The chance that a label is right, by level. Data without expertise have the one
        level ``"all"``.
    shares : mapping, optional
        The share of each class; equal by default.
    by : {"level", "rater"}
        What the keys of `accuracy` name.

    Examples
    --------
    >>> rule = Oracle({"low": 0.7, "high": 0.8})
    """

    accuracy: Mapping[Any, float] = field(hash=False)
    _: KW_ONLY
    shares: Mapping[Any, float] | None = field(default=None, hash=False)
    by: str = "level"

    def __post_init__(self) -> None:
        if self.by not in ("level", "rater"):
            raise DataError(f"by must be 'level' or 'rater', not {self.by!r}.")
        object.__setattr__(self, "accuracy", _numbers(self.accuracy, "accuracy", self.by))
        for level, value in self.accuracy.items():
            if not 0 <= value <= 1:
                raise DataError(f"The accuracy of {level!r} must be from 0 to 1, not {value}.")
        object.__setattr__(self, "shares", checked_shares(self.shares))

    def _fit(self, labels: Labels, seed: int) -> LabelFit:
        shares = None if self.shares is None else class_shares(self.shares, labels)
        by_level = self.by == "level"
        accuracy = by_name(self.accuracy, labels.levels if by_level else labels.raters, "accuracy")
        return (WeightedFit if by_level else RaterWeightedFit)(labels, self, seed, accuracy, shares)


def _numbers(values: Any, name: str, key: str) -> dict[Any, float]:
    if not hasattr(values, "items") or not all(isinstance(v, Real) for _, v in values.items()):
        raise DataError(f"{name} must map each {key} to a number, not be {values!r}.")
    return {label: float(value) for label, value in values.items()}


def checked_shares(shares: Any) -> dict[Any, float] | None:
    """Return a copy of a mapping from class to share, or refuse it."""
    if shares is None:
        return None
    shares = _numbers(shares, "shares", "class")
    for name, value in shares.items():
        if not 0 < value < np.inf:
            raise DataError(f"The share of {name!r} must be positive, not {value}.")
    return shares


def class_shares(shares: Mapping[Any, float] | None, labels: Labels) -> Floats:
    """Return the share of each of the data's classes: equal unless given."""
    given = (
        np.ones(labels.n_classes) if shares is None else by_name(shares, labels.classes, "share")
    )
    return given / given.sum()
