"""Whether gold can serve as a random sample."""

import numpy as np

from bayescal.core.errors import DataError
from bayescal.core.wording import counted, option, quoted
from bayescal.data import Labels, Scores
from bayescal.data.labels import NO_GOLD

#: Fewer random gold items than this say too little to correct anything.
_LEAST_RANDOM_GOLD = 10


def check_random_gold(data: Labels | Scores) -> None:
    """Refuse gold that is called random, but is too little or cannot be."""
    if not data.gold_is_random:
        return
    flag = option("gold_is_random")
    if data.gold is not None:
        known = data.gold != NO_GOLD if isinstance(data, Labels) else ~np.isnan(data.gold)
        count, answers = known.reshape(data.n_items, -1).any(axis=1).sum(), data.gold[known]
    else:
        theirs = np.asarray(data.reference)[data.rater]
        count = len(np.unique(data.item[theirs]))
        answers = (data.label if isinstance(data, Labels) else data.score)[theirs]
    if count < _LEAST_RANDOM_GOLD:
        raise DataError(
            f"There is too little gold for {flag}: {counted(int(count), 'item')}. It needs at "
            f"least {_LEAST_RANDOM_GOLD}, and about 100 serve well."
        )
    if not np.ptp(answers):
        same = (
            f"of one class, {quoted(data.classes[answers[0]])}"
            if isinstance(data, Labels)
            else "scored alike"
        )
        raise DataError(
            f"All {count:,} gold items are {same}. If they were chosen for that, drop {flag}. If "
            "they are random, draw more until they differ."
        )
