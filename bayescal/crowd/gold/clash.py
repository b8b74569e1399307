"""Whether gold that is not known to be random contradicts the fit."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from bayescal.core.types import Codes, Floats, Mask
from bayescal.core.wording import option
from bayescal.crowd.gold.known import truth_decides
from bayescal.data import Labels
from bayescal.data.labels import NO_GOLD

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
