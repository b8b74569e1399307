"""Counting votes, breaking ties, and the checks at every label rule's entrance."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayescal.core.errors import DataError
from bayescal.core.types import Codes, Floats, Mask
from bayescal.core.wording import listed
from bayescal.data import Labels, Scores
from bayescal.data.ids import locate
from bayescal.data.labels import NO_GOLD

#: Scores closer than this differ only by rounding.
TIE = 1e-9


def as_labels(data: Any, *, several: bool = False, least_classes: int = 2) -> Labels:
    """Return `data` as labels with classes to choose between, reading a path or a DataFrame.

    They must answer one question, unless `several` are allowed.
    """
    if isinstance(data, Scores):
        raise DataError("This rule is for labels, not scores. Use bayescal.review for scores.")
    if not isinstance(data, Labels):
        from bayescal.io import read_labels

        data = read_labels(data)
    if data.questions is not None and not several:
        raise DataError(
            f"These labels answer several questions, {listed(data.questions)}. Fit them all with "
            "bayescal.aggregate, or take one with data.of_question."
        )
    if data.n_classes < least_classes:
        raise DataError(
            f"Every label is {data.classes[0]!r}, so there is nothing to choose between. "
            "List the possible answers in classes= (--classes)."
        )
    return data


def cross_count(row: Codes, column: Codes, shape: tuple[int, int], weights: Any = None) -> Any:
    """Count, or sum `weights` over, each pair of codes."""
    return np.bincount(row * shape[1] + column, weights, shape[0] * shape[1]).reshape(shape)


def vote_counts(labels: Labels, weights: Any = None) -> Any:
    """Return the votes, or their summed `weights`, by item and class."""
    return cross_count(labels.item, labels.label, (labels.n_items, labels.n_classes), weights)


def impressions(labels: Labels) -> Codes:
    """Number the pairs of an item and a rater, as they first occur. Repeats share a number."""
    return pd.factorize(labels.item * labels.n_raters + labels.rater)[0]


def leaders(scores: NDArray[Any]) -> NDArray[np.bool_]:
    """Mark the highest scores in each row."""
    return scores >= scores.max(axis=1, keepdims=True) - TIE


def pick(candidates: NDArray[np.bool_], seed: int) -> Codes:
    """Choose a marked column in each row, by the seed where there are several."""
    choice = candidates.argmax(axis=1)
    tied = np.flatnonzero(candidates.sum(axis=1) > 1)
    if len(tied):
        lots = np.random.default_rng(seed).random((len(tied), candidates.shape[1]))
        choice[tied] = np.where(candidates[tied], lots, -1).argmax(axis=1)
    return choice


def softmax(scores: Floats) -> Floats:
    """Turn each row of log weights into probabilities."""
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def gold_codes(labels: Labels) -> Codes:
    """Return each item's gold class, or -1."""
    return np.full(labels.n_items, NO_GOLD) if labels.gold is None else labels.gold


def pin_gold(proba: Floats, labels: Labels) -> Floats:
    """Make the gold items certain."""
    if labels.gold is None:
        return proba
    known = labels.gold != NO_GOLD
    return np.where(known[:, None], labels.gold[:, None] == np.arange(labels.n_classes), proba)


def some_items(labels: Labels, n_ratings: int, rng: np.random.Generator, least: int = 30) -> Mask:
    """Mark the ratings of random items, about `n_ratings` in all."""
    n_items = min(labels.n_items, max(least, n_ratings * labels.n_items // len(labels)))
    return np.isin(labels.item, rng.choice(labels.n_items, n_items, replace=False))


def by_name(values: Any, names: pd.Index, what: str) -> Floats:
    """Lay out a mapping in the order of `names`, all of which it must hold."""
    found = locate(pd.Index(list(values), tupleize_cols=False), names)
    if (found < 0).any():
        raise DataError(
            f"There is no {what} for {listed(names[found < 0])}, only for {listed(values)}."
        )
    return np.array(list(values.values()), dtype=float)[found]


def as_numbers(values: Any, name: str, key: str) -> dict[Any, float]:
    """Return a copy of a mapping to numbers, or refuse it."""
    if not hasattr(values, "items") or not all(isinstance(v, Real) for _, v in values.items()):
        raise DataError(f"{name} must map each {key} to a number, not be {values!r}.")
    return {label: float(value) for label, value in values.items()}


def checked_shares(shares: Any) -> dict[Any, float] | None:
    """Return a copy of a mapping from class to share, or refuse it."""
    if shares is None:
        return None
    shares = as_numbers(shares, "shares", "class")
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


def log_odds(accuracy: Any, n_classes: int) -> Floats:
    """Return the weight of a label: the log odds of its class against any one other."""
    with np.errstate(divide="ignore"):
        return np.log((n_classes - 1) * accuracy) - np.log1p(-accuracy)
