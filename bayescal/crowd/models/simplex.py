"""Coordinates in which NUTS samples a Dirichlet variable whose parameters are learned."""

from typing import Any

import pytensor.tensor as pt
from pymc.logprob.transforms import Transform

from bayescal.core.types import Floats


class Standardized(Transform):
    """Stick breaking, with each break's log-odds scaled to be about a standard normal.

    In PyMC's own coordinates a large concentration makes a funnel, and a small one makes a long
    tail that ends in a wall. Here the centre, the width and the skew all follow the Dirichlet's
    parameters, with `counts` added as a guess at what the data will add. The density is unchanged.
    """

    name = "standardized"
    ndim_supp = 1

    def __init__(self, counts: Floats) -> None:
        self.counts = counts

    def forward(self, value: Any, *inputs: Any) -> Any:
        """Return the coordinates of a point of the simplex."""
        centre, width, left, right = self._shape(inputs[-1])
        gap = pt.log(value[..., :-1]) - pt.log(_rest(value)) - centre
        curve = pt.where(gap < 0, left, right)
        return 2 * gap / (width + pt.sqrt(width**2 + 4 * curve * pt.abs(gap)))

    def backward(self, value: Any, *inputs: Any) -> Any:
        """Return the point of the simplex at these coordinates."""
        return pt.exp(self._logs(value, inputs[-1])[0])

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        """Return the logarithm of the volume that `backward` gives a unit of the coordinates."""
        logs, slope = self._logs(value, inputs[-1])
        return logs.sum(axis=-1) + pt.log(slope).sum(axis=-1)

    def _logs(self, value: Any, mass: Any) -> tuple[Any, Any]:
        centre, width, left, right = self._shape(mass)
        bend = pt.where(value < 0, left, right) * pt.abs(value)
        log_odds = centre + value * (width + bend)
        none = pt.zeros_like(log_odds[..., :1])
        taken = pt.concatenate([-pt.softplus(-log_odds), none], axis=-1)
        remaining = pt.concatenate([none, -pt.cumsum(pt.softplus(log_odds), axis=-1)], axis=-1)
        return taken + remaining, width + 2 * bend

    def _shape(self, mass: Any) -> tuple[Any, Any, Any, Any]:
        """Return each break's centre and width, and how its two tails curve away."""
        mass = mass + self.counts
        this, rest = mass[..., :-1], _rest(mass)
        width = pt.sqrt(1 / (this + 0.5) + 1 / (rest + 0.5))
        return pt.log(this / rest), width, 1 / (3 * this), 1 / (3 * rest)


def _rest(values: Any) -> Any:
    """Sum, for each entry but the last, those after it."""
    return pt.cumsum(values[..., :0:-1], axis=-1)[..., ::-1]
