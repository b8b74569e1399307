"""Draws of a single number, from which every move of the samplers is made."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from bayescal.samplers.compile import helper

_MOST_SHRINKS = 100
_ACCEPTANCE = 0.44


def slice_sampler(
    log_density: Callable[..., float], *, reflects: bool = False
) -> Callable[..., float]:
    """Turn ``log_density(step, context)`` into ``draw(rng, width, context)``, which gives a step.

    This is Neal's slice sampler with shrinkage alone, started at a step of zero. The width must
    not depend on where along the line the chain stands.

    If it `reflects`, then wherever a parabola through three points of the interval peaks inside
    it, the mirror image in that peak is proposed instead. A parameter that the others hold close
    then travels twice as far. Only the interval decides this, so the move stays reversible.
    """
    density = helper(log_density)

    @helper
    def draw(rng: np.random.Generator, width: float, context: Any) -> float:
        height = density(0.0, context) - rng.standard_exponential()
        low = -width * rng.random()
        high = low + width
        if reflects:
            middle, apart = low + width / 2, width / 4
            left, right = density(middle - apart, context), density(middle + apart, context)
            curvature = 2 * density(middle, context) - left - right
            if 0 < curvature < math.inf and abs(right - left) < 4 * curvature:
                step = 2 * middle + apart * (right - left) / curvature
                return step if low < step < high and density(step, context) > height else 0.0
        for _ in range(_MOST_SHRINKS):
            step = low + (high - low) * rng.random()
            if density(step, context) > height:
                return step
            if step < 0:
                low = step
            else:
                high = step
        return 0.0

    return draw


@slice_sampler
def draw_log_factor(step: float, terms: tuple[float, float, float, float, float]) -> float:
    """Draw the logarithm of a factor by which some parameters are multiplied.

    The terms weigh, in order: the logarithm and its square, as a Jacobian or a log-normal
    prior does; the factor and its square, as normal variables that grow with it do; and its
    inverse square, as those that shrink do.
    """
    linear, quadratic, pull, grow, shrink = terms
    factor = math.exp(step)
    squares = quadratic * step**2 + grow * factor**2 + shrink / factor**2
    return linear * step + pull * factor - squares / 2


@helper
def draw_sd(rng: np.random.Generator, sd: float, prior: float, n: int, squares: float) -> float:
    """Update the half-normal SD of `n` normal effects, given the sum of their squares."""
    terms = (1.0 - n, 0.0, 0.0, (sd / prior) ** 2, squares / sd**2)
    return sd * math.exp(draw_log_factor(rng, 5 / math.sqrt(n), terms))


@helper
def draw_normal(rng: np.random.Generator, pull: float, precision: float) -> float:
    """Draw from the normal with this precision, and mean ``pull / precision``."""
    return pull / precision + rng.standard_normal() / math.sqrt(precision)


@helper
def draw_truncated(rng: np.random.Generator, low: float, high: float) -> float:
    """Draw a standard normal between two bounds, by rejection (Robert, 1995)."""
    sign = 1.0
    if low + high < 0:
        sign, low, high = -1.0, -high, -low
    nearest = max(low, 0.0)
    if not high**2 - nearest**2 > 3:
        while True:
            x = low + (high - low) * rng.random()
            if not x**2 - nearest**2 > 2 * rng.standard_exponential():
                return sign * x
    if low < 0:
        while True:
            x = rng.standard_normal()
            if low < x < high:
                return sign * x
    rate = (low + math.sqrt(low**2 + 4)) / 2
    while True:
        x = low + rng.standard_exponential() / rate
        if x < high and (x - rate) ** 2 < 2 * rng.standard_exponential():
            return sign * x


@helper
def accepts(rng: np.random.Generator, log_ratio: float) -> bool:
    """Make the Metropolis decision."""
    return log_ratio >= 0 or rng.random() < math.exp(log_ratio)


@helper
def adapted(step: float, accepted: bool, rate: float) -> float:
    """Widen a proposal that was accepted and narrow one that was not."""
    return step * math.exp(rate * (accepted - _ACCEPTANCE))


@helper
def total(values: np.ndarray) -> float:
    """Sum a vector; NumPy's own sum takes longer to compile."""
    result = 0.0
    for value in values:
        result += value
    return result


@helper
def dot(first: np.ndarray, second: np.ndarray) -> float:
    """Return the inner product of two vectors."""
    result = 0.0
    for k in range(len(first)):
        result += first[k] * second[k]
    return result


@helper
def transform(values: np.ndarray, factor: float, shift: float) -> None:
    """Multiply a vector by `factor` and add `shift`, in place."""
    for k in range(len(values)):
        values[k] = values[k] * factor + shift
