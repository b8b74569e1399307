"""Rows of probabilities that are Dirichlet about a mean, with a learned concentration.

A label model is a stack of such layers. A move integrates the rows out, and passes up to the mean
only the counts that came from it: the tables of a Chinese restaurant process.
"""

import math
from typing import NamedTuple

import numpy as np

from bayescal.core.types import Floats
from bayescal.samplers.blocks.univariate import accepts, adapted
from bayescal.samplers.compile import helper, inlined, lean

#: The places in `Layer.scalars`. The last two are the log-normal prior of the concentration,
#: which a sigma of zero fixes.
CONCENTRATION, STEP, MU, SIGMA = range(4)
#: Probabilities stay above this, so that their logarithms are finite in single precision.
LEAST = 1e-30
_SHORT = 8
_SELDOM = 0.1
#: One random step a sweep would leave a concentration the slowest of all the variables.
_TRIES = 2


class Layer(NamedTuple):
    """Rows, their means and the counts drawn from them, all of one shape."""

    rows: Floats
    means: Floats
    counts: Floats
    scalars: Floats


def layer(means: Floats, mu: float, sigma: float) -> Layer:
    """Return a layer whose rows are at their means, and its concentration at its prior's median."""
    means = np.array(means, dtype=float, order="C")
    scalars = np.array([math.exp(mu), 0.3, mu, sigma])
    return Layer(means.copy(), means, np.zeros_like(means), scalars)


@inlined
def stirling(x: float) -> float:
    """Return the log gamma function of 8 or more, less a constant."""
    r = 1 / x
    return (x - 0.5) * math.log(x) - x + r * (1 / 12 - r * r * (1 / 360 - r * r * (1 / 1260)))


@inlined
def _rising(start: float, count: float) -> tuple[float, float]:
    """Return a rising factorial as a product of its first few terms, and the log of the rest."""
    product = start
    for n in range(1, min(int(count), _SHORT)):
        product *= start + n
    return product, stirling(start + count) - stirling(start + _SHORT) if count > _SHORT else 0.0


@helper
def _log_density(layer: Layer, concentration: float) -> float:
    means, counts, scalars = layer.means, layer.counts, layer.scalars
    total, ratio = -0.5 * ((math.log(concentration) - scalars[MU]) / scalars[SIGMA]) ** 2, 1.0
    for row in range(len(counts)):
        size = 0.0
        for k in range(counts.shape[1]):
            if counts[row, k]:
                product, rest = _rising(concentration * means[row, k], counts[row, k])
                total, ratio, size = total + rest, ratio * product, size + counts[row, k]
                if not 1e-100 < ratio < 1e100:
                    total, ratio = total + math.log(ratio), 1.0
        if size:
            product, rest = _rising(concentration, size)
            total, ratio = total - rest, ratio / product
    return total + math.log(ratio)


@helper
def move_concentration(rng: np.random.Generator, layer: Layer, rate: float) -> None:
    """Move the concentration with the rows integrated out, and adapt its step at `rate`."""
    scalars = layer.scalars
    if not scalars[SIGMA]:
        return
    density = _log_density(layer, scalars[CONCENTRATION])
    for _ in range(_TRIES):
        proposal = scalars[CONCENTRATION] * math.exp(scalars[STEP] * rng.standard_normal())
        proposed = _log_density(layer, proposal)
        accepted = accepts(rng, proposed - density)
        scalars[STEP] = adapted(scalars[STEP], accepted, rate)
        if accepted:
            scalars[CONCENTRATION], density = proposal, proposed


@lean
def tables(rng: np.random.Generator, mass: float, count: float) -> int:
    """Draw how many of `count` observations came from a prior of this mass, not from each other."""
    found, seen = 1, 1.0
    while seen < min(count, mass / _SELDOM + _SHORT):
        found += rng.random() * (mass + seen) < mass
        seen += 1
    while seen < count:
        # New tables are rare by now, so skip to the next candidate and thin it.
        bound = mass / (mass + seen)
        seen += np.floor(rng.standard_exponential() / math.log1p(mass / seen))
        found += seen < count and bound * rng.random() * (mass + seen) < mass
        seen += 1
    return found


@helper
def dirichlet(rng: np.random.Generator, rows: Floats) -> None:
    """Replace each row of parameters of a Dirichlet distribution by a draw from it."""
    for row in range(len(rows)):
        total = 0.0
        for k in range(rows.shape[1]):
            mass = rows[row, k]
            draw = rng.standard_gamma(mass if mass >= 1 else mass + 1)
            if mass < 1:
                draw *= math.exp(-rng.standard_exponential() / mass)
            rows[row, k] = draw
            total += draw
        if total < 1e-300:  # every mass was tiny, and any one class takes all
            rows[row, int(rng.random() * rows.shape[1])] = total = 1.0
        for k in range(rows.shape[1]):
            rows[row, k] = max(rows[row, k] / total, LEAST)


@helper
def draw_rows(rng: np.random.Generator, layer: Layer) -> None:
    """Draw the rows given their means and counts. An infinite concentration leaves them be."""
    rows, means, counts, scalars = layer
    if scalars[CONCENTRATION] == math.inf:
        return
    for row in range(len(rows)):
        for k in range(rows.shape[1]):
            rows[row, k] = scalars[CONCENTRATION] * means[row, k] + counts[row, k]
    dirichlet(rng, rows)


@helper
def move_hierarchy(
    rng: np.random.Generator, layer: Layer, parent: np.ndarray, tops: Floats, rate: float
) -> None:
    """Move a layer whose means are rows of `tops`. These hold their Dirichlet prior on entry."""
    _, means, counts, scalars = layer
    move_concentration(rng, layer, rate)
    for row in range(len(counts)):
        for k in range(counts.shape[1]):
            if counts[row, k]:
                mass = scalars[CONCENTRATION] * means[row, k]
                tops[parent[row], k] += tables(rng, mass, counts[row, k])
    dirichlet(rng, tops)
    for row in range(len(means)):
        for k in range(means.shape[1]):
            means[row, k] = tops[parent[row], k]
    draw_rows(rng, layer)
