"""What a fit of labels cannot vouch for, in words."""

import numpy as np

from bayescal.core.types import Codes, Floats
from bayescal.core.wording import counted, option, quoted
from bayescal.crowd.votes import leaders, vote_counts
from bayescal.data import Labels

#: A panel has at most so many raters, who each label at least this share of the items on average.
_PANEL, _NEARLY_ALL = 12, 0.8
#: A class's share is far from the vote's if it differs by this much, or by less and twofold...
_FAR, _FAR_IF_TWOFOLD = 0.1, 0.03
#: ...and by so many items.
_LEAST_ITEMS = 10


def consensus_doubt(labels: Labels) -> str:
    """Say that a few raters who label everything can show only their consensus, if so."""
    met = len(np.unique(labels.item * labels.n_raters + labels.rater)) / labels.n_items
    if labels.gold is not None or labels.n_raters > _PANEL or met < _NEARLY_ALL * labels.n_raters:
        return ""
    return (
        f"With {counted(labels.n_raters, 'rater')} for nearly every item and no gold, the "
        "probabilities measure their consensus, not the truth: a mistake that they share goes "
        f"unseen. Gold answers for a random sample would show it ({option('gold_is_random')})."
    )


def share_doubt(labels: Labels, answers: Codes) -> str:
    """Name the class whose share of the answers is furthest from the vote's, if that is far."""
    ahead = leaders(vote_counts(labels))
    voted: Floats = (ahead / ahead.sum(axis=1, keepdims=True)).mean(axis=0)
    answered = np.bincount(answers, minlength=labels.n_classes) / labels.n_items
    gap = np.abs(answered - voted)
    twofold = np.maximum(answered, voted) > 2 * np.minimum(answered, voted)
    least = np.maximum(np.where(twofold, _FAR_IF_TWOFOLD, _FAR), _LEAST_ITEMS / labels.n_items)
    if (gap < least).all():
        return ""
    k = int((gap / least).argmax())
    return (
        f"The class {quoted(labels.classes[k])} has {answered[k]:.0%} of the answers, but "
        f"{voted[k]:.0%} of the plain vote. That is right if raters lean toward or away from it, "
        "and wrong if the model has taken one class for another. Check some of the rows of "
        f"fit.items marked overruled, and give their true classes as {option('gold')}."
    )
