"""Checks of the arguments that many functions take."""

from numbers import Integral, Real
from typing import Any

import numpy as np

from bayescal.core.errors import DataError
from bayescal.core.types import Seed

#: The probability of an interval, unless ``ci_prob=`` gives another.
CI_PROB = 0.9


def tails(ci_prob: float) -> tuple[float, float]:
    """Return the quantiles that bound a central interval of this probability."""
    if not isinstance(ci_prob, Real) or not 0 < ci_prob < 1:
        raise DataError(f"ci_prob must be between 0 and 1, such as 0.95, not {ci_prob!r}.")
    return round((1 - ci_prob) / 2, 12), round((1 + ci_prob) / 2, 12)


def resolve_seed(seed: Seed) -> int:
    """Return an integer seed, a fresh one if none is given, so that a fit can record it."""
    if seed is None or isinstance(seed, np.random.Generator | np.random.SeedSequence):
        return int(np.random.default_rng(seed).integers(2**63))
    return whole_number("seed", seed, least=0)


def whole_number(name: str, value: Any, *, least: int) -> int:
    """Return `value` as an int, or refuse it by name."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise DataError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)
