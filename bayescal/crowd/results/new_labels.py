"""Putting new labels into the codes of fitted ones."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayescal.core.errors import DataError
from bayescal.core.types import Codes
from bayescal.core.wording import listed
from bayescal.crowd.models.mixture import UNSEEN
from bayescal.crowd.votes import as_labels, cross_count, positions
from bayescal.data import Labels, Scores
from bayescal.data.coding.classes import match
from bayescal.data.labels import NO_GOLD


def recode(new: Any, fitted: Labels) -> tuple[Labels, Codes, Codes]:
    """Return `new` in the fitted classes, with each rating's fitted rater and level, or -1."""
    try:
        new = as_labels(new if isinstance(new, Labels | Scores) else _read(new, fitted))
    except DataError as error:
        advice = "To use the reader's options, give predict the result of bayescal.read_labels."
        raise DataError(f"{error} {advice}") from error
    classes = match(new.classes.tolist(), fitted.classes.tolist())
    used = new.label if new.gold is None else np.append(new.label, new.gold[new.gold != NO_GOLD])
    if len(strange := np.unique(used[classes[used] < 0])):
        raise DataError(
            f"The new labels hold {listed(new.classes[strange])}, but the fit knows only the "
            f"classes {listed(fitted.classes)}."
        )
    gold = None if new.gold is None else np.where(new.gold == NO_GOLD, NO_GOLD, classes[new.gold])
    new = replace(new, classes=fitted.classes, label=classes[new.label], gold=gold)
    if fitted.expertise is None:
        level = np.zeros_like(new.level)
    elif new.expertise is None:
        level = _usual_levels(fitted)[positions(fitted.raters, new.raters)[new.rater]]
    else:
        ordered = new.levels[: new.n_ordered_levels]
        if (match(ordered.tolist(), fitted.levels.tolist()) < 0).any():
            # The new data's own bins mean nothing to the fit.
            new = replace(_read(new, fitted), classes=fitted.classes)
        level = match(new.levels.tolist(), fitted.levels.tolist())[new.level]
    return new, positions(fitted.raters, new.raters)[new.rater], level


def _read(source: Any, fitted: Labels) -> Labels:
    from bayescal.io import read_labels

    classes = fitted.classes.tolist()
    if fitted.expertise is None:
        return read_labels(source, classes=classes, expertise=False)
    try:
        return read_labels(source, classes=classes, levels=fitted.levels.tolist())
    except DataError as error:
        # Levels are refused for labels that state no expertise, and those can be predicted.
        labels = read_labels(source, classes=classes)
        if labels.expertise is not None:
            raise DataError(f"The new labels must use the fit's levels. {error}") from error
        return labels


def _usual_levels(fitted: Labels) -> Codes:
    """Return each rater's commonest level, and last that of a rater about whom nothing is known."""
    counts = cross_count(fitted.rater, fitted.level, (fitted.n_raters, fitted.n_levels))
    return np.append(counts.argmax(axis=1), UNSEEN)
