"""The bins that a scale's options stand for, and the chance that a normal falls in one."""

import numpy as np
from scipy import special

from bayescal.core.types import Codes, Floats
from bayescal.data import Scores


def is_discrete(data: Scores) -> bool:
    """Say whether the scale is stated, or its scores are whole numbers or mostly repeats."""
    if data.scale is not None or (data.score == data.score.round()).all():
        return True
    return 2 * len(data.options) <= len(data)


def midpoints(options: Floats) -> Floats:
    """Return the edges between the bins of neighbouring options."""
    return options[:-1] + np.diff(options) / 2


def bin_of(options: Floats, values: Floats) -> Codes:
    """Return the position of the option nearest to each value."""
    return np.searchsorted(midpoints(options), values)


def log_normal_mass(low: Floats, high: Floats) -> Floats:
    """Return the log probability of a standard normal between two bounds, even far in a tail."""
    flip = low > -high
    near = special.log_ndtr(np.where(flip, -low, high))
    far = special.log_ndtr(np.where(flip, -high, low))
    return near + np.log(np.maximum(-np.expm1(far - near), np.finfo(float).tiny))
