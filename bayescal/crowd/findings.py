"""What a fit of labels cannot vouch for."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from bayescal.core.types import Codes, Floats, Mask
from bayescal.core.wording import counted, option, quoted
from bayescal.crowd.known import truth_decides
from bayescal.crowd.votes import leaders, vote_counts
from bayescal.data import Labels
from bayescal.data.labels import NO_GOLD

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


#: A fit that is right clashes about this often.
_FALSE_ALARM = 0.002
#: Smaller gaps between the share right and the share expected do not matter, however sure.
_LEAST_GAP = 0.08


@dataclass(frozen=True)
class Clash:
    """The share of `n` answers on gold items that are `right`, where the fit `expected` more.

    They are the answers of the `rater` with this code, or else the fit's own.
    """

    rater: int | None
    n: int
    right: float
    expected: float

    def sentence(self, names: pd.Index) -> str:
        """Word the clash, calling its rater by one of `names`."""
        whose = "its own answers" if self.rater is None else f"the labels of {names[self.rater]}"
        return (
            f"The gold contradicts the fit, which expects {self.expected:.0%} of {whose} on gold "
            f"items to be right, where {self.right:.0%} of {self.n:,} are. The raters may share a "
            "mistake, and their many labels outvote the gold. If the gold items are a random "
            f"sample, set {option('gold_is_random')} and the gold will correct the fit. If they "
            "were picked for being hard, this may be harmless."
        )


def find_clash(
    data: Labels,
    classify: Callable[[Mask], Floats],
    confusions: Callable[[Codes], Floats],
) -> Clash | None:
    """Return the clearest clash of the gold with a fit, given that fit's two methods."""
    if data.gold is None or truth_decides(data):
        return None
    kept = data.gold[data.item] != NO_GOLD
    if not kept.any():
        return None
    gold, truth = data.gold[data.gold != NO_GOLD], data.gold[data.item[kept]]
    rater, right = data.rater[kept], data.label[kept] == truth
    proba = classify(kept)
    raters, row = np.unique(rater, return_inverse=True)
    expected = confusions(raters)[row, truth, truth]
    answers = _shortfalls(np.zeros_like(gold), proba.argmax(axis=1) == gold, proba.max(axis=1))
    p, n, hits, hoped = np.hstack([answers, _shortfalls(rater, right, expected)])
    p[1:] *= np.count_nonzero(n[1:])
    p[hoped - hits < _LEAST_GAP * n] = 1
    if p[at := int(p.argmin())] > _FALSE_ALARM / 2:
        return None
    return Clash(at - 1 if at else None, int(n[at]), hits[at] / n[at], hoped[at] / n[at])


def _shortfalls(group: Codes, right: Floats, expected: Floats) -> Floats:
    """Return rows of each group's chance of so few right answers, its size, hits and hopes."""
    n, hits, hoped = (np.bincount(group, weights) for weights in (None, right, expected))
    # The binomial has heavier tails than a sum of unequal chances, so this errs toward silence.
    p = special.bdtr(hits, n, (hoped / np.maximum(n, 1)).clip(0, 0.995))
    return np.array([np.where(n > 0, p, 1), n, hits, hoped])
