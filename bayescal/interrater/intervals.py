"""Intervals for coefficients of the form 1 - observed disagreement / chance disagreement."""

from typing import Any

import numpy as np
from scipy import special

from bayescal.core.types import Floats

#: Chance disagreement where values lie on a line: a coefficient then runs from -1 to 1.
ON_A_LINE = 0.5
_ROUNDING = 1e-12


def ratio(top: Any, bottom: Any) -> Floats:
    """Divide, giving NaN where the divisor is no more than rounding."""
    return top / np.where(bottom > _ROUNDING, bottom, np.nan)


def bounds(estimate: Any, variance: Any, n: Any, chance: Any) -> tuple[Floats, Floats]:
    """Return the 90% interval of a coefficient, whose `variance` was estimated from `n` items.

    It is Wilson's interval for the share of disagreement, with as many trials as would give
    that variance. So it leans away from 1, and has a width even if nobody disagreed.
    """
    share = np.clip((1 - estimate) * chance, 0, 1)
    trials = ratio(share * (1 - share), variance * chance**2)
    trials = np.where(trials > _ROUNDING, trials, n)
    pull = special.stdtrit(np.maximum(n - 1, 1), 0.95) ** 2 / np.maximum(trials, _ROUNDING)
    centre = (share + pull / 2) / (1 + pull)
    half = np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    lower, upper = (
        np.maximum(1 - ratio(centre + half, chance), -1),
        1 - ratio(centre - half, chance),
    )
    return np.minimum(lower, estimate), np.maximum(upper, estimate)
