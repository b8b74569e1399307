"""Putting new labels into the codes of fitted ones."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayescal.crowd.mixture import UNSEEN
from bayescal.crowd.votes import as_labels, positions
from bayescal.data import Labels
from bayescal.data.labels import NO_GOLD
from bayescal.data.ratings import Codes, Ratings
from bayescal.errors import DataError, DataWarning, warn


def recode(new: Any, fitted: Labels) -> tuple[Labels, Codes, Codes]:
    """Return `new` in the fitted classes, with each rating's fitted rater and level, or -1."""
    if not isinstance(new, Ratings):
        new = _read(new, fitted)
    if not isinstance(new, Labels):
        new = as_labels(new)
    classes = positions(fitted.classes, new.classes)
    used = new.label if new.gold is None else np.append(new.label, new.gold[new.gold != NO_GOLD])
    if len(strange := np.unique(used[classes[used] < 0])):
        raise DataError(
            f"The new labels hold {new.classes[strange].tolist()}, but the fit knows only the "
            f"classes {fitted.classes.tolist()}."
        )
    gold = None if new.gold is None else np.where(new.gold == NO_GOLD, NO_GOLD, classes[new.gold])
    recoded = replace(new, classes=fitted.classes, label=classes[new.label], gold=gold)
    return recoded, positions(fitted.raters, new.raters)[new.rater], _levels(new, fitted)


def _read(source: Any, fitted: Labels) -> Labels:
    from bayescal.io import read_labels

    return read_labels(source, classes=fitted.classes.tolist())


def _levels(new: Labels, fitted: Labels) -> Codes:
    """Match expertise as it was read, since the new data's own bins and order mean nothing."""
    if fitted.expertise is None:
        return np.zeros_like(new.level)
    blank = fitted.n_levels - 1 if fitted.has_blank_level else UNSEEN
    if new.expertise is None:
        return np.full_like(new.level, blank)
    stated = fitted.level < fitted.n_ordered_levels
    codes, first = np.unique(fitted.expertise.codes[stated], return_index=True)
    seen, seen_level = fitted.expertise.categories[codes], fitted.level[stated][first]
    values = new.expertise.categories
    level = np.append(seen_level, UNSEEN)[positions(seen, values)]
    level = np.where(level == UNSEEN, positions(fitted.levels, values), level)
    seen_numbers = pd.to_numeric(seen.to_numpy(object), errors="coerce").astype(float)
    if len(seen) and np.isfinite(seen_numbers).all():
        numbers = pd.to_numeric(values.to_numpy(object), errors="coerce").astype(float)
        order = np.argsort(seen_numbers)
        midpoints = (seen_numbers[order][1:] + seen_numbers[order][:-1]) / 2
        nearest = seen_level[order][np.searchsorted(midpoints, numbers)]
        level = np.where((level == UNSEEN) & np.isfinite(numbers), nearest, level)
    is_blank = new.level >= new.n_ordered_levels
    result = np.where(is_blank, blank, np.append(level, blank)[new.expertise.codes])
    if len(strange := np.unique(new.expertise.codes[(result == UNSEEN) & ~is_blank])):
        warn(
            f"The fit has not seen the expertise {values[strange][:5].tolist()}, so those labels "
            f"count as typical ones. It knows {fitted.levels.tolist()}.",
            DataWarning,
        )
    return result
