"""Rank-normalised split R-hat and bulk effective sample size (Vehtari and others, 2021).

ArviZ computes the same numbers one parameter at a time. These run after every fit, on
thousands of parameters at once, and without the cost of importing it.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft, special

from bayescal.core.types import Floats

#: Fewer draws per chain than this cannot be split and compared.
LEAST_DRAWS = 8
_BLOCK_VALUES = 2**20


def rhat_and_ess(draws: NDArray[Any]) -> tuple[Floats, Floats]:
    """Return R-hat and bulk ESS for each column of ``(chain, draw, parameter)`` draws.

    Parameters that never vary are fixed by the model, and are left out.
    """
    chains, length, parameters = draws.shape
    half = length // 2
    width = max(1, _BLOCK_VALUES // (chains * length))
    rhat, ess = [np.empty(0)], [np.empty(0)]
    for start in range(0, parameters, width):
        block = np.moveaxis(draws[..., start : start + width], -1, 0)
        block = np.concatenate([block[..., :half], block[..., length - half :]], axis=1)
        block = block[block.max(axis=(1, 2)) != block.min(axis=(1, 2))]
        if len(block):
            bulk = _normal_scores(block)
            tails = _normal_scores(np.abs(block - np.median(block, axis=(1, 2), keepdims=True)))
            rhat.append(np.maximum(_rhat(bulk), _rhat(tails)))
            ess.append(_ess(bulk))
    return np.concatenate(rhat), np.concatenate(ess)


def _normal_scores(block: Floats) -> Floats:
    """Replace each parameter's draws by the normal quantiles of their ranks; ties share one."""
    flat = block.reshape(len(block), -1)
    size = flat.shape[1]
    order = flat.argsort(axis=1)
    ordered = np.take_along_axis(flat, order, axis=1)
    first = np.ones(flat.shape, dtype=bool)
    first[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    starts = np.flatnonzero(first)
    lengths = np.diff(starts, append=flat.size)
    twice_rank = np.repeat(2 * (starts % size) + lengths + 1, lengths).reshape(flat.shape)
    quantiles = special.ndtri((np.arange(1, 2 * size + 1) / 2 - 3 / 8) / (size + 1 / 4))
    scores = np.empty(flat.shape)
    np.put_along_axis(scores, order, quantiles[twice_rank - 1], axis=1)
    return scores.reshape(block.shape)


def _variances(block: Floats) -> tuple[Floats, Floats]:
    """Return the variance within chains, and the estimate that adds the variance between."""
    length = block.shape[2]
    within = block.var(axis=2, ddof=1).mean(axis=1)
    total = within * (length - 1) / length + block.mean(axis=2).var(axis=1, ddof=1)
    tiny = np.finfo(float).eps
    return np.maximum(within, tiny), np.maximum(total, tiny)


def _rhat(block: Floats) -> Floats:
    within, total = _variances(block)
    return np.sqrt(total / within)


def _ess(block: Floats) -> Floats:
    _, chains, length = block.shape
    within, total = _variances(block)
    padded = fft.next_fast_len(2 * length, real=True)
    spectrum = fft.rfft(block - block.mean(axis=2, keepdims=True), padded)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
    covariance = fft.irfft(power, padded)[:, : length - length % 2] / length
    correlation = 1 - (within[:, None] - covariance) / total[:, None]
    correlation[:, 0] = 1
    # Geyer's rule: sums of neighbouring lags are positive and falling; the rest is noise.
    pairs = np.minimum.accumulate(correlation[:, ::2] + correlation[:, 1::2], axis=1)
    time = 2 * np.maximum(pairs, 0).sum(axis=1) - 1
    size = chains * length
    return size / np.maximum(time, 1 / np.log10(size))
