"""The mean of a group of items with its 90% interval, from random gold or from a posterior."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from scipy import special

from bayescal.core.errors import ResultWarning, warn
from bayescal.core.types import Codes, Floats, Mask
from bayescal.core.wording import option

UPPER_TAIL = 0.95
#: How to get intervals that do not rest on a model.
REMEDY = (
    "For intervals that hold however the raters err, give gold for a random sample of the items, "
    f"with {option('gold_is_random')}."
)
#: The normal quantile of a 90% interval.
Z = float(special.ndtri(UPPER_TAIL))
#: A group needs so many gold items for their errors to have a spread.
LEAST_GOLD = 2
#: Rare errors may be missing from the gold altogether, so a share allows for half of one.
_UNSEEN_ERROR = 0.5
_UNLIKE_Z = 4.0
_TINY = 1e-12


@dataclass(frozen=True, eq=False)
class Mean:
    """An estimate, with the parts of its variance that a difference of two needs.

    Attributes
    ----------
    influence : numpy.ndarray
        How far each of the group's items sways the estimate.
    shared : numpy.ndarray
        How far each posterior draw does, which is the same draw for every group.
    private : float
        Any further variance. The whole is this and the squares of the other two.
    """

    value: float
    lower: float
    upper: float
    influence: Floats
    shared: Floats = field(default_factory=lambda: np.zeros(0))
    private: float = 0.0


class Estimator(Protocol):
    """A way to estimate groups' means.

    Attributes
    ----------
    known : numpy.ndarray
        For each item, whether its truth is known.
    least_gold : int
        How many such items a group must have.
    assumes : str
        What the intervals rest on, in plain words.
    """

    known: Mask
    least_gold: int
    assumes: str

    def means(self, groups: Sequence[Codes]) -> list[Mean]:
        """Estimate the mean of each group of items."""


class PredictionPowered:
    """The mean prediction, corrected by its mean error on random gold (PPI++).

    See Angelopoulos, Duchi and Zrnic (2023). The intervals hold however poor the predictions are.

    Parameters
    ----------
    prediction : numpy.ndarray
        For each item, made without that item's own gold.
    truth : numpy.ndarray
        For each item, its gold or NaN.
    share : bool
        Whether the truth lies from 0 to 1.
    random : bool
        Whether the user says that the gold is random.
    """

    least_gold = LEAST_GOLD

    def __init__(
        self, prediction: Floats, truth: Floats, *, share: bool, random: bool = True
    ) -> None:
        self._prediction, self._truth, self._share = prediction, truth, share
        self.known = ~np.isnan(truth)
        self.assumes = (
            "The 90% intervals assume only that the gold items are a random sample."
            if random
            else "The 90% intervals assume that raters err alike whether or not the truth is "
            f"known. If those items are a random sample, say so with {option('gold_is_random')}."
        )

    def means(self, groups: Sequence[Codes]) -> list[Mean]:
        """Estimate the mean of each group of items."""
        gold = [items[self.known[items]] for items in groups]
        self._doubt_randomness(groups, gold)
        predicted = np.concatenate([_centred(self._prediction[items]) for items in gold])
        true = np.concatenate([_centred(self._truth[items]) for items in gold])
        trust = float(np.clip(predicted @ true / (predicted @ predicted + _TINY), 0, 1))
        return [self._mean(items, trust) for items in groups]

    def _mean(self, items: Codes, trust: float) -> Mean:
        prediction, known = trust * self._prediction[items], self.known[items]
        error = (self._truth[items] - prediction)[known]
        n, value = len(error), float(prediction.mean() + error.mean())
        influence = _centred(prediction) / len(items)
        influence[known] += _centred(error) / np.sqrt(n * (n - 1))
        private = _UNSEEN_ERROR / n**2 if self._share else 0.0
        variance = float(influence @ influence) + private
        quantile = float(special.stdtrit(n - 1, UPPER_TAIL))
        if self._share:
            value = float(np.clip(value, 0, 1))
            lower, upper = share_interval(value, variance, quantile, n)
        else:
            lower, upper = value + quantile * np.sqrt(variance) * np.array([-1, 1])
        return Mean(value, float(lower), float(upper), influence, private=private)

    def _doubt_randomness(self, groups: Sequence[Codes], gold: Sequence[Codes]) -> None:
        gap = variance = 0.0
        for items, known in zip(groups, gold, strict=True):
            gap += len(known) * (self._prediction[known].mean() - self._prediction[items].mean())
            variance += len(known) * self._prediction[items].var()
        if gap**2 > _UNLIKE_Z**2 * variance + len(groups):
            warn(
                "The raters judged the gold items quite unlike the others, so the gold does not "
                "look like a random sample, and the intervals may miss. Draw the gold items at "
                "random from all the items.",
                ResultWarning,
            )


def share_interval(share: float, variance: float, quantile: float, n: int) -> tuple[float, float]:
    """Return Wilson's interval, with as many trials as would give this variance, or else `n`."""
    trials = max(share * (1 - share) / variance, n) if variance > 0 else n
    pull = quantile**2 / trials
    half = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    lower, upper = (share + pull / 2 - half) / (1 + pull), (share + pull / 2 + half) / (1 + pull)
    return float(np.clip(lower, 0, share)), float(np.clip(upper, share, 1))


def difference(first: Mean, second: Mean, pairs: tuple[Codes, Codes] | None) -> Floats:
    """Return the difference and its bounds, recovered from the two intervals (Newcombe 1998).

    `pairs` gives the pair that each item of the two groups belongs to, if they are paired.
    """
    means = (first, second)
    swings = [mean.influence for mean in means]
    covariance = first.shared @ second.shared
    if pairs is not None:
        swings = [np.bincount(pair, swing) for pair, swing in zip(pairs, swings, strict=True)]
        covariance += swings[0] @ swings[1]
    rest = np.array([mean.shared @ mean.shared + mean.private + _TINY for mean in means])
    variance = rest + np.array([swing @ swing for swing in swings])
    # Several items of a group in one pair say less than as many separate ones.
    stretch = np.sqrt(variance / (rest + np.array([m.influence @ m.influence for m in means])))
    down = stretch * np.array([mean.value - mean.lower for mean in means])
    up = stretch * np.array([mean.upper - mean.value for mean in means])
    correlation = covariance / np.sqrt(variance.prod())

    def reach(a: float, b: float) -> float:
        return float(np.sqrt(max(a**2 + b**2 - 2 * correlation * a * b, 0)))

    gap = first.value - second.value
    return np.array([gap, gap - reach(down[0], up[1]), gap + reach(up[0], down[1])])


def _centred(values: Floats) -> Floats:
    return values - values.mean()
