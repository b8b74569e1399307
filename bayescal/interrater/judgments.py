"""Labels or scores as values with a distance between them, one for each rater and item."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from bayescal.core.errors import DataError, DataWarning, warn
from bayescal.core.types import Codes, Floats, Mask
from bayescal.core.wording import counted, listed, option
from bayescal.data import Labels, Scores
from bayescal.data.coding.numbers import to_number
from bayescal.io import read_labels

LEVELS = ("nominal", "ordinal", "interval")


@dataclass(frozen=True, eq=False)
class Judgments:
    """Ratings without repeats. Each `value` is a position in `points`, the options as numbers."""

    item: Codes
    rater: Codes
    value: Codes
    points: Floats
    raters: pd.Index
    level: str

    def where(self, kept: Mask) -> Self:
        """Keep some ratings. Items, raters and values keep their codes."""
        return replace(self, item=self.item[kept], rater=self.rater[kept], value=self.value[kept])

    @cached_property
    def size(self) -> Codes:
        """For each rating, the number of ratings that its item has."""
        return np.bincount(self.item)[self.item]

    @cached_property
    def places(self) -> Floats | None:
        """Where the options lie on a line, or None if they have no order."""
        if self.level == "nominal":
            return None
        used = np.bincount(self.value[self.size > 1], minlength=len(self.points))
        # Krippendorff's ordinal distance is the difference of mid-ranks.
        places = used.cumsum() - used / 2 if self.level == "ordinal" else self.points
        return places - np.average(places, weights=used)

    def tally(self, group: Codes, weights: Floats | None = None) -> sparse.csr_array:
        """Count, or sum `weights` over, the ratings of each group (row) and value (column)."""
        weights = np.ones(len(group)) if weights is None else weights
        shape = (int(group.max()) + 1, len(self.points))
        return sparse.csr_array((weights, (group, self.value)), shape=shape)


def mean_distance(
    places: Floats | None, group: Codes, value: Codes, pool: Codes, weight: Floats | None = None
) -> Floats:
    """Return the mean distance from each `value` to the `pool` of values in its own group.

    The distance is the squared difference of `places`, or else 1 between unequal values.
    """
    weight = np.ones(len(group)) if weight is None else weight
    total = np.bincount(group, weight)[group]
    if places is None:
        shape = (group.max() + 1, max(value.max(), pool.max()) + 1)
        return 1 - sparse.csr_array((weight, (group, pool)), shape=shape)[group, value] / total
    centre = np.bincount(group, weight * places[pool])[group] / total
    spread = np.bincount(group, weight * (places[pool] - centre) ** 2)[group] / total
    return (places[value] - centre) ** 2 + spread


def as_ratings(data: Any) -> Labels | Scores:
    """Return labels or scores as they are, and read anything else as labels."""
    return data if isinstance(data, Labels | Scores) else read_labels(data)


def judgments(data: Labels | Scores, level: str | None) -> Judgments:
    """Put ratings at a level of measurement, which by default follows from their kind."""
    if isinstance(data, Scores):
        points = data.options
        value, usual = np.searchsorted(points, data.score), "interval"
    else:
        points, value = _points(data, level), data.label
        usual = "ordinal" if data.ordered else "nominal"
    if level is not None and level not in LEVELS:
        raise DataError(f"{option('level')} must be one of {listed(LEVELS)}, not {level!r}.")
    found = Judgments(data.item, data.rater, value, points, data.raters, level or usual)
    return found.where(first_ratings(data))


def _points(labels: Labels, level: str | None) -> Floats:
    """Return the classes as the numbers that they are, or else as their positions."""
    numbers = np.array([to_number(name) for name in labels.classes], dtype=float)
    numeric = np.isfinite(numbers).all()
    if numeric and ((np.diff(numbers) > 0).all() or (np.diff(numbers) < 0).all()):
        return numbers
    if level in ("ordinal", "interval") and not labels.ordered:
        warn(
            f"At the {level} level the classes were taken in this order: {listed(labels.classes)}. "
            f"State their order with {option('classes')} and {option('ordered')}.",
            DataWarning,
        )
    return np.arange(labels.n_classes, dtype=float)


def first_ratings(data: Labels | Scores) -> Mask:
    """Mark each rater's first rating of each item: agreeing with oneself does not count."""
    order = np.arange(len(data)) if data.row is None else np.argsort(data.row, kind="stable")
    first = np.empty(len(data), dtype=bool)
    pair = data.item * data.n_raters + data.rater
    if data.questions is not None:
        pair = pair * len(data.questions) + data.question
    first[order] = ~pd.Index(pair[order]).duplicated()
    if repeats := int((~first).sum()):
        warn(
            f"Only a rater's first rating of an item is compared with other raters', so "
            f"{counted(repeats, 'repeat')} did not count.",
            DataWarning,
        )
    return first
