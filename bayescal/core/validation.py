"""Checks of the arguments that many functions take."""

from numbers import Integral
from typing import Any

import numpy as np

from bayescal.core.errors import DataError
from bayescal.core.types import Seed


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
