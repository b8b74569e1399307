"""The scores that raters with known cut points are expected to give."""

import math

import numpy as np

from bayescal.core.types import Floats
from bayescal.samplers.compile import helper, kernel

_TABLE_POINTS = 256
_GRID_POINTS = 128
#: So many SDs of noise from a cut point, a score is taken to be sure of its side.
_REACH = 4.5


@helper
def _place(x: float, low: float, density: float, points: int) -> tuple[int, float]:
    """Return the cell of an even grid that holds `x`, or the nearest, and how far along it is."""
    position = min(max((x - low) * density, 0.0), points - 1.0)
    cell = min(int(position), points - 2)
    return cell, position - cell


@helper
def _reach(noise: Floats) -> float:
    widest = 0.0
    for sd in noise:
        widest = max(widest, sd)
    return _REACH * widest


@kernel
def expected_rise(cuts: Floats, rise: Floats, at: Floats, noise: Floats, share: Floats) -> Floats:
    """Return, by rater and latent value `at`, the sum of each `rise` times the chance of its cut.

    The noise is a mixture of normals with these SDs and shares.
    """
    reach = _reach(noise)
    density = (_TABLE_POINTS - 1) / (2 * reach)
    table = np.zeros(_TABLE_POINTS)
    for k in range(_TABLE_POINTS):
        for level in range(len(noise)):
            table[k] += share[level] * math.erfc((reach - k / density) / noise[level] / 2**0.5) / 2
    result = np.zeros((len(cuts), len(at)))
    for j in range(len(cuts)):
        for step in range(len(rise)):
            for k in range(len(at)):
                cell, along = _place(at[k] - cuts[j, step], -reach, density, _TABLE_POINTS)
                result[j, k] += rise[step] * (table[cell] + along * (table[cell + 1] - table[cell]))
    return result


@kernel
def average_rise(cuts: Floats, rise: Floats, at: Floats, noise: Floats, share: Floats) -> Floats:
    """Return the mean of `expected_rise` over raters, at a cost that adds raters and items.

    All the raters' cut points are shared out on one grid, as if they were a single rater's.
    """
    low = high = at[0]
    for x in at:
        low, high = min(low, x), max(high, x)
    reach = _reach(noise)
    low, density = low - reach, (_GRID_POINTS - 1) / (high - low + 2 * reach)
    grid, mass = np.empty((1, _GRID_POINTS)), np.zeros(_GRID_POINTS)
    for k in range(_GRID_POINTS):
        grid[0, k] = low + k / density
    for j in range(len(cuts)):
        for step in range(len(rise)):
            cell, along = _place(cuts[j, step], low, density, _GRID_POINTS)
            mass[cell] += rise[step] * (1 - along)
            mass[cell + 1] += rise[step] * along
    curve = expected_rise(grid, mass, grid[0], noise, share)[0]
    result = np.empty(len(at))
    for i in range(len(at)):
        cell, along = _place(at[i], low, density, _GRID_POINTS)
        result[i] = (curve[cell] + along * (curve[cell + 1] - curve[cell])) / len(cuts)
    return result
