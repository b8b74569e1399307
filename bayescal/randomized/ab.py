"""A/B tests between two items that different raters scored."""

from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from bayescal.core.errors import DataError
from bayescal.core.types import Seed
from bayescal.randomized.pair import Curve, finite_pair, generator, pair_probability

type Rule = Literal["randomized", "sign", "mean", "median"]


def ab_test(
    a: ArrayLike,
    b: ArrayLike,
    *,
    rule: Rule = "randomized",
    g: Curve | None = None,
    seed: Seed = None,
) -> int:
    """Pick the better of two items, each scored by half of the raters.

    The randomised rule runs the two-item rule on each pair of scores, and takes the item with more
    wins. It beats a coin under every calibration, provided that the raters were split and paired
    **at random**. Each of the other rules fails to under some calibration.

    Parameters
    ----------
    a, b
        The items' scores, equally many. They are paired by position, so list them in the order
        in which `assign` drew the raters, and never sort them.
    rule
        ``"randomized"``; ``"sign"``, the item that scores higher in more pairs; or ``"mean"`` or
        ``"median"``, the item for which that is higher. A coin settles every tie.
    g
        As for `pair_probability`.
    seed
        Fixes the draw.

    Returns
    -------
    int
        0 for `a`, 1 for `b`.
    """
    return int(generator(seed).random() >= ab_probability(a, b, rule=rule, g=g))


def ab_probability(
    a: ArrayLike, b: ArrayLike, *, rule: Rule = "randomized", g: Curve | None = None
) -> float:
    """Return the exact chance that `ab_test` picks `a`, given the same arguments.

    Examples
    --------
    >>> ab_probability([7, 5], [4, 6])
    0.5625
    """
    if np.shape(a) != np.shape(b) or np.ndim(a) != 1 or np.size(a) == 0:
        raise DataError(
            "An A/B test needs two flat lists of equally many scores, at least one each, "
            f"but their shapes are {np.shape(a)} and {np.shape(b)}."
        )
    first, second = finite_pair(a, b, names=("a", "b"))
    if rule == "randomized":
        return _chance_of_majority(pair_probability(first, second, g=g))
    if rule == "sign":
        lead = np.sign(first - second).sum()
    elif rule in ("mean", "median"):
        centre = np.mean if rule == "mean" else np.median
        lead = centre(first) - centre(second)
        if abs(lead) <= 1e-12 * np.abs([first, second]).max():  # a tie but for rounding
            lead = 0
    else:
        raise DataError(f"Unknown rule {rule!r}. Choose from {get_args(Rule.__value__)}.")
    return float(1 + np.sign(lead)) / 2


def _chance_of_majority(chances: np.ndarray) -> float:
    wins = np.ones(1)
    for chance in chances:
        wins = np.convolve(wins, [1 - chance, chance])
    lead = 2 * np.arange(len(wins)) - len(chances)
    return float(wins @ (1 + np.sign(lead)) / 2)
