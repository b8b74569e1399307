"""Whether some items draw more scattered labels than their raters' skill can explain."""

import numpy as np
from scipy import special

from bayescal.core.types import Floats, Mask
from bayescal.crowd.votes import cross_count, softmax, some_items, vote_counts
from bayescal.data import Labels

_MOST_LABELS, _ITERATIONS = 30_000, 25
#: A rater's accuracy is drawn toward the crowd's by the weight of so many labels.
_POOLING = 4
_SHARES = np.geomspace(0.002, 0.5, 12)


def gain_from_unclear_items(labels: Labels, counted: Mask, sway: float) -> float:
    """Return the rise in log-likelihood if some items' labels are guesses, with the chance `sway`.

    The raters keep the accuracies of a quick fit without such items, so the gain is understated.
    """
    part = labels.subset(counted)
    part = part.subset(some_items(part, _MOST_LABELS, np.random.default_rng(0)))
    shape, work = (part.n_items, part.n_classes), np.bincount(part.rater)

    def joint(accuracy: Floats, shares: Floats) -> Floats:
        wrong = np.log((1 - accuracy) / (part.n_classes - 1))
        for_class = cross_count(
            part.item, part.label, shape, (np.log(accuracy) - wrong)[part.rater]
        )
        return np.log(shares) + for_class + np.bincount(part.item, wrong[part.rater])[:, None]

    proba = softmax(vote_counts(part).astype(float))
    for _ in range(_ITERATIONS):
        right = np.bincount(part.rater, proba[part.item, part.label])
        usual = (right.sum() + 1) / (len(part) + 2)
        accuracy = (right + _POOLING * usual) / (work + _POOLING)
        shares = (proba.sum(axis=0) + 1) / sum(shape)
        proba = softmax(clear := joint(accuracy, shares))
    unclear = joint(accuracy + sway * (1 / part.n_classes - accuracy), shares)
    ratio = special.logsumexp(unclear, axis=1) - special.logsumexp(clear, axis=1)
    gains = np.logaddexp(np.log1p(-_SHARES), np.log(_SHARES) + ratio[:, None]).sum(axis=0)
    return float(gains.max())
