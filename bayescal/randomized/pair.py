"""The two-item rule."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayescal.core.errors import DataError
from bayescal.core.types import Seed
from bayescal.core.validation import resolve_seed

type Curve = Callable[[float], float]

_LARGEST = 1e300  # so that no gap overflows


def pair_probability(y1: ArrayLike, y2: ArrayLike, *, g: Curve | None = None) -> Any:
    """Return the chance that the two-item rule picks the first item.

    The rule picks the item with the higher score with probability ``(1 + g(|y1 - y2|)) / 2``. If
    the two items were assigned to two raters **at random**, it picks the better one more than half
    the time, whatever increasing function each rater applies to quality.

    Parameters
    ----------
    y1, y2
        The items' scores. Arrays are broadcast against each other.
    g
        A strictly rising function from the gap between the scores to [0, 1]. The default is
        ``u / (1 + u)``. The identity serves for scores between 0 and 1.

    Returns
    -------
    float or numpy.ndarray

    Examples
    --------
    >>> pair_probability(7, 4)
    0.875
    """
    first, second = finite_pair(y1, y2, names=("y1", "y2"))
    gap = first - second
    return _plain((1 + np.sign(gap) * _confidence(np.abs(gap), g)) / 2)


def choose(y1: ArrayLike, y2: ArrayLike, *, g: Curve | None = None, seed: Seed = None) -> Any:
    """Pick one of two items by the two-item rule.

    Parameters
    ----------
    y1, y2, g
        As for `pair_probability`. Each pair in an array gets a draw of its own.
    seed
        Fixes the draw.

    Returns
    -------
    int or numpy.ndarray
        0 for the first item, 1 for the second.
    """
    chance = np.asarray(pair_probability(y1, y2, g=g))
    return _plain((generator(seed).random(chance.shape) >= chance).astype(int))


def success_probability(
    f1: Curve, f2: Curve, x1: ArrayLike, x2: ArrayLike, *, g: Curve | None = None
) -> Any:
    """Return the exact chance that the two-item rule picks the better item.

    The chance is over the random assignment and the rule's own draw.

    Parameters
    ----------
    f1, f2
        The raters' calibration functions, from true quality to score.
    x1, x2
        The items' true qualities, which must differ. Arrays are broadcast.
    g
        As for `pair_probability`.

    Returns
    -------
    float or numpy.ndarray

    Examples
    --------
    >>> lenient, harsh = lambda x: 0.6 + 0.4 * x, lambda x: 0.4 * x
    >>> round(success_probability(lenient, harsh, 0.2, 0.7, g=lambda u: u), 6)
    0.6
    """
    first, second = finite_pair(x1, x2, names=("x1", "x2"))
    if (first == second).any():
        raise DataError("x1 and x2 are equal, so neither item is the better one.")
    better, worse = np.maximum(first, second), np.minimum(first, second)
    assignments = [
        pair_probability(_apply(f, better), _apply(other, worse), g=g)
        for f, other in ((f1, f2), (f2, f1))
    ]
    return _plain(np.mean(assignments, axis=0))


def finite_pair(
    first: ArrayLike, second: ArrayLike, *, names: tuple[str, str]
) -> tuple[np.ndarray, ...]:
    """Return two arguments as finite arrays of one shape, or refuse them."""
    try:
        arrays = np.broadcast_arrays(np.asarray(first, float), np.asarray(second, float))
    except (TypeError, ValueError) as error:
        raise DataError(
            f"{' and '.join(names)} must be numbers, or arrays of matching shape: {error}"
        ) from error
    for name, values in zip(names, arrays, strict=True):
        if (invalid := values[~(np.abs(values) <= _LARGEST)]).size:
            raise DataError(f"{name} holds {invalid[0]}, which is not finite, or is too large.")
    return arrays


def generator(seed: Seed) -> np.random.Generator:
    """Return the random stream of a seed, or the stream itself if one is given."""
    if isinstance(seed, np.random.Generator):
        return seed
    return np.random.default_rng(resolve_seed(seed))


def _confidence(gap: np.ndarray, g: Curve | None) -> np.ndarray:
    if g is None:
        return gap / (1 + gap)
    gaps, position = np.unique(gap, return_inverse=True)
    values = _apply(g, gaps)
    invalid = np.flatnonzero(~((values >= 0) & (values <= 1)))
    if invalid.size:
        raise DataError(
            f"g({gaps[invalid[0]]:g}) is {values[invalid[0]]:g}, but g must stay within [0, 1]. "
            "Rescale the scores, or use a bounded g such as u / (1 + u)."
        )
    falls = np.flatnonzero(np.diff(values) < -1e-12)
    if falls.size:
        raise DataError(f"g must rise, but g({gaps[falls[0] + 1]:g}) < g({gaps[falls[0]]:g}).")
    return values[position].reshape(gap.shape)


def _apply(function: Curve, values: np.ndarray) -> np.ndarray:
    if not callable(function):
        raise DataError(f"Expected a function of one number, not {function!r}.")
    # One value at a time, so that functions written with `math` or `if` work too.
    return np.vectorize(function, otypes=[float])(values)


def _plain(values: np.ndarray) -> Any:
    return values.item() if values.ndim == 0 else values
