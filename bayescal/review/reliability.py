"""How far the mean of several reviews can be trusted, and how far two committees would agree."""

from collections.abc import Iterable

import numpy as np

from bayescal.core.errors import DataError
from bayescal.core.types import Floats
from bayescal.core.validation import whole_number
from bayescal.decisions.pools import Evidence
from bayescal.decisions.terms import Terms

# Large panels vary less between repeats, so they need fewer.
_SIMULATED_ITEMS, _REPEATS = 400_000, (100, 2000)


def review_counts(reviews: int | Iterable[int]) -> list[int]:
    """Return the numbers of reviews that were asked about."""
    counts = list(reviews) if isinstance(reviews, Iterable) else [reviews]
    if not counts:
        raise DataError("reviews= is empty. Give numbers of reviews, such as range(1, 8).")
    return [whole_number("Each of reviews=", count, least=1) for count in counts]


def reliability_of_mean(single: Floats, counts: list[int]) -> Floats:
    """Step draws of one score's reliability up to that of a mean, by Spearman and Brown."""
    stepped = np.outer(single, counts)
    return stepped / (stepped + 1 - single[:, None])


def overlaps(reliability: Floats, evidence: Evidence, terms: Terms, seed: int) -> Floats:
    """Simulate pairs of committees, and return the share of a selection that each pair shares.

    Each committee decides by the mean of its own new reviews of the same items. `reliability` is
    shaped (draw, number of reviews), and so is the result.
    """
    rng = np.random.default_rng([seed, 1])  # a stream apart from that of the draws
    repeats = np.clip(_SIMULATED_ITEMS // len(evidence.merit), *_REPEATS)
    draws = evidence.merit[None] if evidence.draws is None else evidence.draws
    merit = draws[np.arange(repeats) * len(draws) // repeats].astype(float)
    signal = np.maximum(reliability[rng.integers(len(reliability), size=repeats)], 1e-9)
    errors = rng.standard_normal((2, *merit.shape)) * merit.std(axis=1, keepdims=True)
    shares = []
    for size in np.sqrt(1 / signal - 1).T:
        means = (merit + size[:, None] * errors).reshape(2 * repeats, -1)
        chosen = [pool.choose(means[:, pool.items], evidence.worthless) for pool in terms.pools]
        first, second = np.split(np.hstack(chosen), 2)
        shares.append(2 * (first & second).sum(axis=1) / (first.sum(axis=1) + second.sum(axis=1)))
    return np.column_stack(shares)
