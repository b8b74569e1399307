"""The weights of criteria that have no overall score, and whether their mean makes sense."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError
from bayescal.core.types import Floats
from bayescal.core.wording import listed, option, quoted
from bayescal.data import Scores
from bayescal.data.coding.classes import match
from bayescal.data.coding.log import Log
from bayescal.data.coding.numbers import to_number

# Criteria on one scale differ in their SD by a factor of up to about 2.
_MOST_SD_RATIO = 4
# A criterion is doubted if it correlates with the rest below this, by three standard errors.
_LEAST_CORRELATION = -0.15


def named_weights(weights: Any) -> Any:
    """Return weights by name as a dict, and bare ones as a list. Text is ``a=2,b=1`` or ``2,1``."""
    if isinstance(weights, str):
        parts = [part.rpartition("=") for part in weights.split(",")]
        named = {name.strip(): number for name, _, number in parts if name}
        return named if len(named) == len(parts) else weights.split(",")
    if isinstance(weights, Mapping | pd.Series):
        return dict(weights.items())
    return None if weights is None else np.ravel(weights).tolist()


def weights_of(weights: dict[Any, Any] | list[Any], criteria: pd.Index) -> Floats:
    """Return the weights in the order of the criteria, scaled to sum to 1."""
    given = list(weights.values()) if isinstance(weights, dict) else weights
    place = match([*weights], [*criteria]) if isinstance(weights, dict) else np.arange(len(given))
    if sorted(place) != list(range(len(criteria))):
        raise DataError(
            f"{option('weights')} must give one weight to each of {listed(criteria, 20)}, but it "
            f"has {listed(weights, 20) or 'none'}."
        )
    numbers = np.array([to_number(weight) for weight in given])[np.argsort(place)]
    if not (np.isfinite(numbers).all() and (numbers >= 0).all() and numbers.any()):
        raise DataError(
            f"{option('weights')} must be numbers, none below zero and not all zero, but they "
            f"are {listed(given, 20)}."
        )
    return numbers / numbers.sum()


def doubt_criteria(scores: Scores, log: Log) -> None:
    """Warn if the criteria's mean adds up unlike scales, or one that runs the other way."""
    if scores.criteria is None or scores.has_overall:
        return
    table = pd.DataFrame(scores.by_review, columns=scores.criteria)
    counted = True if scores.weights is None else scores.weights > 0
    table = table.loc[:, (table.std() > 0) & counted]
    if table.shape[1] < 2:
        return
    sd, top = table.std(), table.abs().max()
    wide, narrow = sd.idxmax(), sd.idxmin()
    unlike = sd[wide] > _MOST_SD_RATIO * sd[narrow] and top[wide] >= 2 * top[narrow]
    if unlike and scores.weights is None:
        log.doubts.append(
            f"The criteria count alike point for point, but {quoted(wide)} reaches {top[wide]:g} "
            f"and {quoted(narrow)} only {top[narrow]:g}, so the first will outweigh the second. "
            f"Put them on one scale, or give {option('weights')}."
        )
    standard = (table - table.mean()) / sd
    with np.errstate(divide="ignore", invalid="ignore"):  # columns that share too few reviews
        together = standard.corr(min_periods=3).mask(np.eye(len(sd), dtype=bool)).mean()
    if (against := together + 3 / np.sqrt(table.count()) < _LEAST_CORRELATION).any():
        name = together[against].idxmin()
        log.doubts.append(
            f"Reviews that are high on {quoted(name)} are low on the other criteria (correlation "
            f"{together[name]:.2f}), yet {scores.best} counts as best in all. If its scale runs "
            "the other way, as that of a risk or a cost may, turn it round before reading."
        )
