"""Putting new labels into the codes of fitted ones."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayescal.core.errors import DataError
from bayescal.core.types import Codes
from bayescal.core.wording import listed
from bayescal.crowd.mixture import UNSEEN
from bayescal.crowd.votes import as_labels, cross_count
from bayescal.data import Labels, Scores
from bayescal.data.coding.classes import match
from bayescal.data.ids import locate
from bayescal.data.labels import NO_GOLD


def recode(
    source: Any, fitted: Labels, features: Any = None, classifier: Any = None
) -> tuple[Labels, Codes, Codes]:
    """Return new labels in the fitted classes, with each rating's fitted rater and level, or -1."""
    from bayescal.io.features import with_features
    from bayescal.io.request import Request

    if source is None and features is None and classifier is None:
        raise DataError("predict needs new labels, or features= or classifier= for new items.")
    new = _no_labels(fitted) if source is None else _in_classes(_read(source, fitted), fitted)
    new = with_features(new, features, classifier, Request(kind="label"))
    rater = locate(fitted.raters, new.raters)[new.rater]
    if fitted.expertise is None:
        return new, rater, np.zeros_like(new.level)
    if new.expertise is None:
        counts = cross_count(fitted.rater, fitted.level, (fitted.n_raters, fitted.n_levels))
        return new, rater, np.append(counts.argmax(axis=1), UNSEEN)[rater]
    return new, rater, match(new.levels.tolist(), fitted.levels.tolist())[new.level]


def _no_labels(fitted: Labels) -> Labels:
    none = fitted.item[:0]
    names = {"items": fitted.items[:0], "raters": fitted.raters[:0], "levels": fitted.levels}
    return Labels(**names, classes=fitted.classes, item=none, rater=none, level=none, label=none)


def _read(source: Any, fitted: Labels) -> Labels:
    from bayescal.io import read_labels
    from bayescal.io.batches import read_batch

    try:
        new = source if isinstance(source, Labels | Scores) else read_batch(fitted, source)
    except DataError as error:
        advice = "To use the reader's options, give predict the result of bayescal.read_labels."
        raise DataError(f"{error} {advice}") from error
    new = as_labels(new, least_classes=1)
    ordered, levels = new.levels[: new.n_ordered_levels].tolist(), fitted.levels.tolist()
    if fitted.expertise is None or new.expertise is None or (match(ordered, levels) >= 0).all():
        return new
    try:  # the new data's own bins mean nothing to the fit
        return read_labels(new, levels=levels)
    except DataError as error:
        raise DataError(f"The new labels must use the fit's levels. {error}") from error


def _in_classes(new: Labels, fitted: Labels) -> Labels:
    code = match(new.classes.tolist(), fitted.classes.tolist())
    used = new.label if new.gold is None else np.append(new.label, new.gold[new.gold != NO_GOLD])
    if len(strange := np.unique(used[code[used] < 0])):
        raise DataError(
            f"The new labels hold {listed(new.classes[strange])}, but the fit knows only the "
            f"classes {listed(fitted.classes)}."
        )
    columns = (code[:, None] == np.arange(fitted.n_classes)).astype(float)
    classifier = new.classifier
    return replace(
        new,
        classes=fitted.classes,
        label=code[new.label],
        gold=None if new.gold is None else np.where(new.gold == NO_GOLD, NO_GOLD, code[new.gold]),
        probabilities=None if new.probabilities is None else new.probabilities @ columns,
        classifier=None if classifier is None else classifier @ columns,
    )
