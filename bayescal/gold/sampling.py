"""Drawing the items that get gold, and telling whether gold can be a random sample."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError, DataWarning, warn
from bayescal.core.types import Codes, Floats, Mask, Seed
from bayescal.core.validation import resolve_seed, whole_number
from bayescal.core.wording import counted, option, quoted
from bayescal.data import Labels, Scores
from bayescal.data.labels import NO_GOLD

#: A group needs so many gold items for their errors to have a spread.
LEAST_GOLD = 2
#: Fewer random gold items than this say too little to correct anything.
_LEAST_RANDOM_GOLD = 10
_GOLD_IN_STRATUM = 10
_PICKED_Z = 2.5
_TINY = 1e-12


def sample_gold(
    data: Labels | Scores, predicted: Floats, n: int, *, seed: Seed, by: Hashable | None = None
) -> pd.DataFrame:
    """Sort each group's items by their prediction, and draw evenly from a random start.

    `predicted` holds the items' qualities, or their probabilities by item and class.
    """
    rng, known = np.random.default_rng(resolve_seed(seed)), has_gold(data)
    n = whole_number("n", n, least=1)
    if n > (left := int((~known).sum())):
        raise DataError(f"{n:,} items cannot be drawn from the {left:,} that have no gold.")
    group = np.zeros(data.n_items, dtype=int)
    if by is not None:
        # Items with no value are a group too, so that the rate of all items stays valid.
        group = pd.factorize(data.covariate(by, of="item"), sort=True, use_na_sentinel=False)[0]
    sizes = np.bincount(group[~known])
    if by is not None and n < (least := np.minimum(sizes, LEAST_GOLD).sum()):
        raise DataError(
            f"{quoted(by)} has {np.count_nonzero(sizes):,} groups, and each needs {LEAST_GOLD} "
            f"gold items. Draw at least {least:,}, or leave out {option('by')}."
        )
    order = np.lexsort((rng.random(data.n_items), order_key(predicted), group))
    order = order[~known[order]]
    chance = np.ones(data.n_items)
    chance[order] = _equal_shares(sizes, n)[group[order]] / sizes[group[order]]
    drawn = order[np.searchsorted(chance[order].cumsum(), rng.random() + np.arange(n))]
    # In a random order, the list tells its checkers nothing about the predictions.
    listed = np.concatenate([rng.permutation(drawn), np.flatnonzero(known)])
    plan = pd.DataFrame({"chance": _with_earlier(data, chance, n)}, data.items.rename("item"))
    if by is not None and by not in ("chance", "known"):
        plan[by] = data.covariate(by, of="item").to_numpy()
    return (plan.assign(known=known) if known.any() else plan).iloc[listed]


def order_key(predicted: Floats) -> Floats:
    """Return a number for each item that is close for items with like predictions."""
    if predicted.ndim == 1:
        return predicted
    best = predicted.argmax(axis=1)
    # Sure items of one class, its doubtful ones, doubtful ones of the next, and so on.
    return 2 * best + np.where(best % 2, 1, -1) * predicted.max(axis=1)


def strata(key: Floats, gold: Codes) -> Codes:
    """Cut the order of `key` into as many equal parts as leave enough `gold` in each."""
    rank = (pd.Series(key).rank().to_numpy() - 0.5) / len(key)
    for count in range(len(gold) // _GOLD_IN_STRATUM, 1, -1):
        parts, stratum = np.unique((rank * count).astype(int), return_inverse=True)
        if np.bincount(stratum[gold], minlength=len(parts)).min() >= _GOLD_IN_STRATUM / 2:
            return stratum
    return np.zeros(len(key), dtype=int)


def groups_of(data: Labels | Scores, by: Hashable | None) -> tuple[pd.Index, list[Codes]]:
    """Return the values of a covariate and the items that have each, or one group of all."""
    if by is None:
        return pd.Index(["all"]), [np.arange(data.n_items)]
    values = data.covariate(by, of="item")
    if values.isna().all():
        raise DataError(f"No item has a value of {quoted(by)}.")
    if blank := int(values.isna().sum()):
        warn(f"Left out {counted(blank, 'item')} with no value of {quoted(by)}.", DataWarning)
    codes, names = pd.factorize(values, sort=True)
    order = np.argsort(codes, kind="stable")[blank:]
    return pd.Index(names, name=by), np.split(order, np.bincount(codes[order]).cumsum()[:-1])


def has_gold(data: Labels | Scores) -> Mask:
    """Mark the items that have gold, for any question."""
    if data.gold is None:
        return np.zeros(data.n_items, dtype=bool)
    known = data.gold != NO_GOLD if isinstance(data, Labels) else ~np.isnan(data.gold)
    return known.reshape(data.n_items, -1).any(axis=1)


def unlikeness(
    said: Floats, known: Mask, inverse: Floats, groups: list[Codes], clusters: Codes | None
) -> float:
    """Return by how many standard errors what was `said` of the gold items exceeds the others'."""
    sway, variance = np.zeros(len(said)), 0.0
    for items in groups:
        gold = items[known[items]]
        weight = inverse[gold] / inverse[gold].mean()
        sway[gold] = weight * (said[gold] - said[items].mean())
        variance += float(weight @ weight * said[items].var())
    if clusters is not None:
        # Gold may have been drawn a cluster at a time.
        variance *= max(np.square(np.bincount(clusters, sway)).sum() / (sway @ sway + _TINY), 1)
    return float(sway.sum() / np.sqrt(variance + np.ptp(said) ** 2 / 16 + _TINY))


def check_random_gold(data: Labels | Scores) -> None:
    """Refuse gold that is called random, but is too little or was plainly picked."""
    if not data.gold_is_random:
        return
    flag, given = option("gold_is_random"), data.label if isinstance(data, Labels) else data.score
    theirs = np.zeros(len(data), bool) if data.reference is None else data.reference[data.rater]
    if data.gold is None:
        known, answers = np.bincount(data.item, theirs) > 0, given[theirs]
    else:
        known, gold = has_gold(data), data.gold
        answers = gold[gold != NO_GOLD if isinstance(data, Labels) else ~np.isnan(gold)]
    if known.sum() < _LEAST_RANDOM_GOLD:
        raise DataError(
            f"There is too little gold for {flag}: {counted(int(known.sum()), 'item')}. It needs "
            f"at least {_LEAST_RANDOM_GOLD}, and about 100 serve well."
        )
    if np.ptp(answers):
        return
    # A random sample may well hold no rare event, but it then looks like the rest to the raters.
    agreed = np.bincount(data.item, (given == answers[0]) & ~theirs)
    agreed = agreed / np.maximum(np.bincount(data.item, ~theirs), 1)
    inverse = np.ones(data.n_items) if data.gold_chance is None else 1 / data.gold_chance
    everything = [np.arange(data.n_items)]
    if unlikeness(agreed, known, inverse, everything, data.clusters(of="item")) > _PICKED_Z:
        same = (
            f"of one class, {quoted(data.classes[answers[0]])}"
            if isinstance(data, Labels)
            else "scored alike"
        )
        raise DataError(
            f"All {known.sum():,} gold items are {same}, and the raters say so of them more often "
            f"than of the rest. If they were chosen for that, drop {flag}. If they are random, "
            "draw more."
        )


def _equal_shares(sizes: Codes, n: int) -> Floats:
    """Share `n` equally among groups, but give none more than it holds."""
    levels = np.append(0, np.sort(sizes))
    totals = levels.cumsum() + levels * np.arange(len(levels))[::-1]
    return np.minimum(sizes, np.interp(n, totals, levels))


def _with_earlier(data: Labels | Scores, chance: Floats, n: int) -> Floats:
    """Average this sample's weights with those of earlier random gold, by their sizes.

    Each set of weights is valid alone, since known items are sure to be in the new sample.
    """
    known = has_gold(data)
    if not data.gold_is_random or not known.any():
        return chance
    earlier = known.mean() if data.gold_chance is None else data.gold_chance
    share = known.sum() / (known.sum() + n)
    return 1 / (share * np.where(known, 1 / earlier, 0) + (1 - share) / chance).clip(1)
