"""The answers that are known, from gold or from the reference raters."""

from dataclasses import replace

import numpy as np

from bayescal.core.errors import DataError
from bayescal.core.types import Floats
from bayescal.core.wording import option
from bayescal.crowd.votes import leaders, pin_gold, vote_counts
from bayescal.data import Labels


def known_answers(labels: Labels) -> Floats:
    """Return a row for each item: its true class marked 1, or all 0 if that is not known.

    Gold comes first. Otherwise the truth is the class that most reference raters chose, and
    classes on which they tie share the 1.
    """
    known = np.zeros((labels.n_items, labels.n_classes))
    if labels.reference is not None:
        votes = vote_counts(labels, labels.reference[labels.rater])
        best = leaders(votes) & (votes > 0)
        known = best / np.maximum(best.sum(axis=1, keepdims=True), 1)
    return pin_gold(known, labels)


def settle(proba: Floats, labels: Labels) -> Floats:
    """Make the known answers certain. `proba` only settles a tie among the reference raters."""
    if labels.reference is None:
        return pin_gold(proba, labels)
    known = known_answers(labels)
    allowed = np.where(known.any(axis=1, keepdims=True), known * np.maximum(proba, 1e-12), proba)
    return allowed / allowed.sum(axis=1, keepdims=True)


def truth_decides(labels: Labels) -> bool:
    """Say whether the known answers are to correct the fit, and not only to take part in it."""
    return labels.gold_is_random or (labels.reference is not None and bool(labels.reference.any()))


def for_first_stage(labels: Labels) -> Labels:
    """Return the labels without any gold and reference raters that are to correct their fit."""
    if not truth_decides(labels):
        return labels
    if labels.reference is not None:
        if labels.reference.all():
            raise DataError(
                f"{option('reference')} names every rater, which leaves none to compare with them."
            )
        labels = labels.subset(~labels.reference[labels.rater])
    return replace(labels, gold=None, gold_is_random=False, gold_chance=None, reference=None)


def laid_out(proba: Floats, part: Labels, whole: Labels) -> Floats:
    """Give every item of `whole` probabilities: those of `part`, or else their mean."""
    if part.n_items == whole.n_items:
        return proba
    every = np.tile(proba.mean(axis=0), (whole.n_items, 1))
    every[whole.items.get_indexer(part.items)] = proba
    return every
