"""The posterior decision for two low labels and one high label per item, by quadrature."""

from typing import Any

import numpy as np

from bayescal.crowd.votes import Floats

_BLOCK_VALUES = 2**21


def overrules(n0: Any, n1: Any, n2: Any, gaps: Floats) -> Floats:
    """Say whether the posterior sides with two low raters against the expert.

    `n0`, `n1` and `n2` count the items on which so many low raters agree with the expert, and
    `gaps` holds the parameters of the Dirichlet prior.
    """
    n0, n1, n2 = np.broadcast_arrays(n0, n1, n2)
    counts = np.column_stack([n0.ravel(), n1.ravel(), n2.ravel()]).astype(np.int64)
    grid = _Grid(int(counts.sum(axis=1).max(initial=1)), gaps)
    if (gaps != 1).any():
        return grid.overrules(counts).reshape(n0.shape).astype(float)
    # Under the uniform prior, among data sets in which the low raters agree equally often, the
    # expert is overruled from some number of dissents on. Bisect for that number.
    agreeing = counts[:, 0] + counts[:, 2]
    width = agreeing.max(initial=0) + 1
    lines, line = np.unique(counts[:, 1] * width + agreeing, return_inverse=True)
    split, agreeing = np.divmod(lines, width)
    kept, overruled = np.zeros_like(agreeing), agreeing + 1
    while len(unsettled := np.flatnonzero(overruled - kept > 1)):
        middle = (kept + overruled)[unsettled] // 2
        trial = np.column_stack([middle, split[unsettled], agreeing[unsettled] - middle])
        verdict = grid.overrules(trial)
        overruled[unsettled[verdict]], kept[unsettled[~verdict]] = middle[verdict], middle[~verdict]
    return (counts[:, 0] >= overruled[line]).reshape(n0.shape).astype(float)


class _Grid:
    """Gauss-Legendre nodes on the triangle of accuracies, as fine as the posterior needs."""

    def __init__(self, n_items: int, gaps: Floats) -> None:
        nodes, weights = np.polynomial.legendre.leggauss(24 + int(1.5 * np.sqrt(n_items)))
        nodes = (nodes + 1) / 2
        low = np.repeat(nodes, len(nodes))
        high = low + (1 - low) * np.tile(nodes, len(nodes))
        self._log_prior = np.log(np.outer(weights, weights).ravel() * (1 - low))
        self._log_prior += (gaps - 1) @ np.log([low, high - low, 1 - high])
        low, high = (1 + low) / 2, (1 + high) / 2
        lows_right, expert_right = low**2 * (1 - high), (1 - low) ** 2 * high
        dissent, split = lows_right + expert_right, 2 * low * (1 - low)
        self._log_chances = np.log([dissent, split, 1 - dissent - split])
        self._advantage = (lows_right - expert_right) / dissent

    def overrules(self, counts: Any) -> Any:
        """Decide for each row of counts."""
        verdict = np.empty(len(counts), dtype=bool)
        step = max(1, _BLOCK_VALUES // len(self._advantage))
        for start in range(0, len(counts), step):
            density = counts[start : start + step] @ self._log_chances + self._log_prior
            density -= density.max(axis=1, keepdims=True)
            # Flooring spares the slow arithmetic of numbers that underflow.
            weights = np.exp(np.maximum(density, -60, out=density), out=density)
            verdict[start : start + step] = weights @ self._advantage > 0
        return verdict
