"""When each rule sides with two low raters against one expert, and the chance that it does.

With two classes, that is the only choice a rule has: on every other item it follows the expert.
Call such an item disputed, and one on which the low raters differ split. A rule that learns the
accuracies makes the choice once, from the numbers of disputed, split and unanimous items.
"""

from collections.abc import Callable
from functools import cache, partial
from math import ceil, isqrt

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import bdtrc, gammaln, roots_legendre, xlog1py, xlogy

#: Decides for every pair of a number of disputed items (rows) and of split ones (columns).
type Choice = Callable[[np.ndarray, np.ndarray], np.ndarray]

_TIE = 1e-12
_CELLS_AT_ONCE = 2**21
_TILE = 128
_SAFE_EXPONENT = 300


def gain(low: ArrayLike, high: ArrayLike) -> np.ndarray:
    """Return how much less often the majority errs than the expert."""
    low, high = np.asarray(low), np.asarray(high)
    return low**2 * (1 - high) - (1 - low) ** 2 * high


def oracle_overrules(low: ArrayLike, high: ArrayLike) -> np.ndarray:
    """Return the choice of someone who takes these accuracies for the truth."""
    return gain(low, high) > _TIE


def item_chances(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the chances that an item is disputed, split and unanimous."""
    right, wrong = low**2, (1 - low) ** 2
    return right * (1 - high) + wrong * high, 2 * low * (1 - low), right * high + wrong * (1 - high)


def mle_overrules(disputed: np.ndarray, split: np.ndarray) -> np.ndarray:
    """Return the joint MLE's choice, from the shares of disputed and split items."""

    def fitted(share_wrong: np.ndarray) -> np.ndarray:
        share_wrong = np.clip(share_wrong, 0, 0.5)
        return xlogy(share_wrong, share_wrong) + xlog1py(1 - share_wrong, -share_wrong)

    following = 2 * fitted(disputed + split / 2)
    apart, pooled = 2 * fitted(split / 2) + fitted(disputed), 3 * fitted((disputed + split) / 3)
    return np.where(disputed <= split / 2, apart, pooled) > following + _TIE


def plug_in_overrules(lows_agree: np.ndarray, low_and_high_agree: np.ndarray) -> np.ndarray:
    """Return the choice of the paper's Algorithm 1, from its two rates of agreement.

    It overrules if the low raters are above chance, remain so when pooled with a worse expert,
    and together outweigh the expert. Written without the square root, ties stay ties.
    """
    lows, mixed = 2 * lows_agree - 1, 2 * low_and_high_agree - 1
    return (lows > _TIE) & (lows + mixed > _TIE) & (2 * lows > mixed * (1 + lows) + _TIE)


def mle_choice(items: int) -> Choice:
    """Return the joint MLE's choice for so many items."""
    return lambda disputed, split: mle_overrules(disputed[:, None] / items, split / items)


def plug_in_choice(items: int) -> Choice:
    """Return the choice of the plug-in that learns from all of so many items."""
    return lambda disputed, split: plug_in_overrules(
        (items - split) / items, (items - disputed[:, None] - split / 2) / items
    )


@cache
def unit_nodes(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return Gauss-Legendre nodes and weights on the interval from 0 to 1."""
    nodes, weights = roots_legendre(count)
    return (1 + nodes) / 2, weights / 2


def posterior_choice(items: int) -> Choice:
    """Return the posterior decision's choice under the uniform prior on the triangle."""
    # Gauss-Legendre nodes, closer together than the posterior is wide.
    most, strips = 20 + 3 * isqrt(items), []
    for height, weight in zip(*unit_nodes(most), strict=True):
        across, weights = unit_nodes(20 * (1 + ceil(most * height / 20)))
        strips.append([height * across, np.full_like(across, height), height * weight * weights])
    low, high, area = np.hstack(strips)
    low, high = (1 + low) / 2, (1 + high) / 2
    disputed, split, unanimous = map(np.log, item_chances(low, high))
    base = np.log(area) + items * unanimous - disputed
    terms = np.stack([base, disputed - unanimous, split - unanimous, gain(low, high)])
    return partial(_expects_gain, terms)


def _expects_gain(terms: np.ndarray, disputed: np.ndarray, split: np.ndarray) -> np.ndarray:
    """Whether the gain is positive on average, given the items other than one disputed one.

    A node's log weight is linear in the two counts. So nodes that are negligible all over a block
    of counts are dropped, and the block is halved until the rest agree or one product sums them.
    """
    rows, columns = disputed - disputed.mean(), split - split.mean()
    weight = terms[0] + disputed.mean() * terms[1] + split.mean() * terms[2]
    best = weight.argmax()
    weight, slopes = weight - weight[best], terms[1:3] - terms[1:3, [best]]
    reach = rows[-1] * abs(slopes[0]) + columns[-1] * abs(slopes[1])
    kept = weight + reach > -30
    terms, weight, slopes = terms[:, kept], weight[kept], slopes[:, kept]
    if terms[3].min() > 0 or terms[3].max() <= 0:
        return np.full((len(rows), len(columns)), terms[3, 0] > 0)
    if max(len(rows), len(columns)) <= _TILE and reach[kept].max() < _SAFE_EXPONENT:
        by_row = np.exp(np.outer(rows, slopes[0]) + weight) * terms[3]
        return by_row @ np.exp(np.outer(slopes[1], columns)) > 0
    if len(rows) > len(columns):
        return np.vstack(
            [_expects_gain(terms, part, split) for part in np.array_split(disputed, 2)]
        )
    return np.hstack([_expects_gain(terms, disputed, part) for part in np.array_split(split, 2)])


def chance_to_overrule(choice: Choice, items: int, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Return the chance that a given disputed item goes to the low raters, at each accuracy.

    The other items' counts are multinomial. The choice is tabulated once for all the accuracies,
    and each run of split counts over which it overrules is a difference of two binomial tails.
    """
    others = items - 1
    disputed, split, _ = item_chances(low, high)
    (top, bottom), (left, right) = _likely(others, disputed), _likely(others, split)
    total = np.zeros(len(low))
    height = max(1, _CELLS_AT_ONCE // (right.max() - left.min()))
    for start in range(top.min(), bottom.max(), height):
        points = np.flatnonzero((top < start + height) & (bottom > start))
        if not len(points):
            continue
        rows = np.arange(start, min(start + height, bottom.max()))
        columns = np.arange(left[points].min(), right[points].max())
        steps = np.diff(np.pad(choice(rows + 1, columns), ((0, 0), (1, 1))).astype(np.int8))
        row, column = np.nonzero(steps)
        sign, count, edge = steps[row, column], row + start, column + columns[0]
        for point in points:
            near = slice(*np.searchsorted(count, [top[point], bottom[point]]))
            rest = others - count[near]
            tail = bdtrc(
                np.minimum(edge[near] - 1, rest), rest, split[point] / (1 - disputed[point])
            )
            total[point] += sign[near] * _binomial(count[near], others, disputed[point]) @ tail
    return np.clip(total, 0, 1)


def chance_to_overrule_split(items: int, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Return the same chance for Algorithm 1 to the letter, which learns from two small samples."""
    size = isqrt(items) // 2
    counts = np.arange(size + 1)
    choice = plug_in_overrules(counts[:, None] / size, counts / size)
    disputed, split, unanimous = (chance[:, None] for chance in item_chances(low, high))
    lows, mixed = disputed + unanimous, unanimous + split / 2
    first, second = _binomial(counts, size, lows), _binomial(counts, size, mixed)
    # A disputed item in the first sample is one agreement, and in the second one disagreement.
    in_first = _binomial(counts[:-1], size - 1, lows) @ choice[1:] * second
    in_second = first @ choice[:, :-1] * _binomial(counts[:-1], size - 1, mixed)
    elsewhere = first @ choice * second
    inside = in_first.sum(axis=1) + in_second.sum(axis=1)
    return (size * inside + (items - 2 * size) * elsewhere.sum(axis=1)) / items


def _likely(trials: int, chance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Bound binomial counts, leaving out less than 1e-10 of their probability."""
    mean, reach = trials * chance, 7 * np.sqrt(trials * chance * (1 - chance)) + 10
    return np.maximum(mean - reach, 0).astype(int), np.minimum(mean + reach, trials).astype(int) + 1


def _binomial(count: np.ndarray, trials: int, chance: np.ndarray) -> np.ndarray:
    ways = gammaln(trials + 1) - gammaln(count + 1) - gammaln(trials - count + 1)
    return np.exp(ways + xlogy(count, chance) + xlog1py(trials - count, -chance))
