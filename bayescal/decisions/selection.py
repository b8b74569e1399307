"""Ranks, and the chance of being among the best, from draws of quality."""

from collections.abc import Iterator
from numbers import Integral

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError

_BLOCK = 2_000_000  # values handled at once, so that temporaries stay small beside the draws


def check_k(k: object, candidates: int) -> int:
    """Return `k` if so many items can be selected, or refuse it."""
    if isinstance(k, bool) or not isinstance(k, Integral) or not 1 <= int(k) <= candidates:
        raise DataError(
            f"Cannot select {k!r} of {candidates} items: "
            f"k must be a whole number from 1 to {candidates}."
        )
    return int(k)


def tiers(values: np.ndarray) -> np.ndarray:
    """Number values upwards, giving one number to those that differ only by rounding error."""
    order = np.argsort(values, kind="stable")
    tolerance = 1e-9 * np.ptp(values) + 1e-14 * np.abs(values).max()
    tier = np.empty(len(values), dtype=np.int64)
    tier[order] = np.r_[0, np.cumsum(np.diff(values[order]) > tolerance)]
    return tier


def ranks(values: np.ndarray) -> np.ndarray:
    """Rank values from 1 for the highest; ties share the best of their ranks."""
    return np.array(pd.Series(-tiers(values)).rank(method="min"), np.int64)


def rank_interval(draws: np.ndarray, tails: tuple[float, float]) -> np.ndarray:
    """Return each item's best and worst plausible rank, from draws of shape (sample, item)."""
    rank = np.empty(draws.shape, np.min_scalar_type(draws.shape[1]))
    for rows in _blocks(draws.shape):
        rank[rows] = pd.DataFrame(draws[rows]).rank(axis=1, method="min", ascending=False)
    best = np.quantile(rank, tails[0], axis=0, method="lower", overwrite_input=True)
    worst = np.quantile(rank, tails[1], axis=0, method="higher", overwrite_input=True)
    return np.array([best, worst], dtype=np.int64)


def top_probability(draws: np.ndarray, k: int, columns: np.ndarray) -> np.ndarray:
    """Return the share of draws in which each of `columns` is among the best `k` of them.

    Items that tie at the cut share the places left, so the result always adds up to `k`.
    """
    total = np.zeros(len(columns))
    for rows in _blocks(draws.shape):
        block = draws[rows][:, columns]
        cut = np.partition(block, -k, axis=1)[:, [-k]]
        above, at = block > cut, block == cut
        total += above.sum(axis=0) + ((k - above.sum(axis=1)) / at.sum(axis=1)) @ at
    return np.minimum(total / len(draws), 1.0)


def top_share(values: np.ndarray, k: int) -> np.ndarray:
    """Return 1 for the `k` highest values and 0 for the rest, shared between ties at the cut."""
    return top_probability(tiers(values)[None], k, np.arange(len(values)))


def take_top(
    p_top: np.ndarray, quality: np.ndarray, k: int, luck: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Take `k` items by `p_top`, then `quality`, then `luck`; also flag those that needed luck."""
    standing = tiers(p_top) * len(quality) + tiers(quality)
    order = np.lexsort((luck, -standing))
    selected = np.zeros(len(order), dtype=bool)
    selected[order[:k]] = True
    at_cut = standing == standing[order[k - 1]]
    return selected, at_cut & (at_cut & ~selected).any()


def _blocks(shape: tuple[int, ...]) -> Iterator[slice]:
    step = max(1, _BLOCK // shape[1])
    return (slice(start, start + step) for start in range(0, shape[0], step))
