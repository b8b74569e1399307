"""Whether a posterior can be trusted, and what to try if not."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import fft, special

from bayescal.core.types import Arrays, Floats
from bayescal.core.wording import option
from bayescal.inference.posterior import Posterior

#: Fewer draws per chain than this cannot be split and compared.
LEAST_DRAWS = 8
MAX_RHAT = 1.05
MIN_ESS = 100
#: Among thousands of parameters a few miss any limit by chance, so this share of each
#: variable's elements may, as long as none is beyond the gross limits.
TOLERATED_SHARE = 0.01
GROSS_RHAT = 1.25
GROSS_ESS = 10
# Draws that were thinned to fit in memory can show no more than their number allows.
_THINNED_EFFICIENCY = 0.25
# While chains run, their mixing is judged by so many elements of each variable.
_WATCHED = 8
_BATCHES = 8
_BLOCK_VALUES = 2**20

_COLUMNS = ["variable", "size", "max_rhat", "min_ess", "share_failing", "ok"]
_NAMED_VARIABLES = 3
_STAKES = "Probabilities and intervals may change with the seed."


@dataclass(frozen=True)
class _Limits:
    """The limits, eased by a factor of `share` where thinning left few draws."""

    share: float

    @classmethod
    def of(cls, draws: int, *, thinned: bool) -> Self:
        return cls(min(1.0, _THINNED_EFFICIENCY * draws / MIN_ESS) if thinned else 1.0)

    @property
    def ess(self) -> float:
        return MIN_ESS * self.share

    @property
    def rhat(self) -> float:
        return self._eased(MAX_RHAT)

    def grossly_missed(self, rhat: float, ess: float) -> bool:
        return rhat > self._eased(GROSS_RHAT) or ess < GROSS_ESS * self.share

    def _eased(self, rhat: float) -> float:
        # By chance alone, R-hat exceeds 1 in inverse proportion to the effective draws.
        return 1 + (rhat - 1) / self.share


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis:
    """The outcome of a check.

    Attributes
    ----------
    ok : bool
        Whether nothing was found wrong.
    table : pandas.DataFrame
        The figures behind the verdict.
    explanation : str
        In plain words, what is wrong and what to try.
    """

    ok: bool
    table: pd.DataFrame
    explanation: str

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return f"{self.explanation}\n\n{self.table.round(3)}"

    def _repr_html_(self) -> str:
        return f"<p>{escape(self.explanation)}</p>{self.table.round(3).to_html(max_rows=20)}"


def diagnose(
    posterior: Posterior,
    other_problems: Sequence[str] = (),
    *,
    stakes: str | None = None,
    most_values: int | None = None,
) -> Diagnosis:
    """Check a posterior, reading about `most_values` numbers of each variable if that is given.

    `stakes` is a sentence on what slow mixing means for the results.
    """
    chains, length = posterior.shape
    limits = _Limits.of(chains * length, thinned=posterior.step > 1)
    problems = list(other_problems)
    rows = []
    if length < LEAST_DRAWS:
        problems.append(f"With {length} draws per chain it cannot be judged. Raise draws=.")
    else:
        most = None if most_values is None else max(1, most_values // (chains * length))
        rows = [
            _row(name, values, most, limits)
            for name, values in posterior.draws.items()
            if values.size
        ]
        if failing := [row for row in rows if not row["ok"]]:
            problems.append(_mixing_problem(failing, limits, stakes or _STAKES))
    if posterior.divergences:
        problems.append(
            f"NUTS diverged {posterior.divergences} times, so it may have missed part of the "
            "posterior. Try nuts={'target_accept': 0.99}, or tighter priors on the scales."
        )
    if problems:
        explanation = " ".join(["Sampling did not converge.", *problems])
    else:
        explanation = (
            f"Sampling converged: R-hat is at most {limits.rhat:.3g} and the effective sample size "
            f"at least {limits.ess:.0f} for {1 - TOLERATED_SHARE:.0%} or more of every variable"
            + (", with no divergences." if posterior.engine == "nuts" else ".")
        )
    table = pd.DataFrame(
        {column: [row[column] for row in rows] for column in _COLUMNS[1:]},
        index=pd.Index([row["variable"] for row in rows], name="variable"),
    )
    return Diagnosis(not problems, table, explanation)


def mixes_slowly(draws: Arrays, *, thinned: bool) -> bool:
    """Say, at a small part of its cost, whether `diagnose` is likely to fault these draws."""
    for values in draws.values():
        chains, length = values.shape[:2]
        if length < LEAST_DRAWS or not values.size:
            continue
        limits = _Limits.of(chains * length, thinned=thinned)
        rhat, ess = rhat_and_ess(_slowest(values))
        # The margins are for the elements that are not watched.
        if (ess < 1.1 * limits.ess).any() or (rhat > limits.rhat - 0.005).any():
            return True
    return False


def _slowest(draws: NDArray[Any]) -> Floats:
    """Return the elements whose means differ most between stretches of a chain.

    The very worst are passed over, up to half of those that may fail.
    """
    flat = draws.reshape(*draws.shape[:2], -1)
    if flat.shape[2] <= _WATCHED:
        return flat
    means = [batch.mean(axis=1) for batch in np.array_split(flat, _BATCHES, axis=1)]
    within = sum(chain.var(axis=0) for chain in flat) + np.finfo(np.float32).tiny
    order = np.argsort(-np.var(means, axis=(0, 1)) / within)
    return flat[..., order[int(TOLERATED_SHARE / 2 * len(order)) :][:_WATCHED]]


def _row(name: str, values: NDArray[Any], most: int | None, limits: _Limits) -> dict[str, Any]:
    flat = values.reshape(*values.shape[:2], -1)
    size = flat.shape[2]
    if most is not None and size > most:
        flat = flat[..., np.linspace(0, size - 1, most).astype(int)]
    if np.isnan(flat).any():
        rhat, ess = np.array([np.inf]), np.array([0.0])
    else:
        rhat, ess = rhat_and_ess(flat)
    failing = int(((rhat > limits.rhat) | (ess < limits.ess)).sum())
    allowed = TOLERATED_SHARE * flat.shape[2]
    if flat.shape[2] < size:
        # A sample of the elements holds more than its share of failures by chance.
        allowed += 3 * np.sqrt(allowed)
    max_rhat = rhat.max(initial=1.0)
    min_ess = ess.min() if len(ess) else float(flat.shape[0] * flat.shape[1])
    ok = bool(failing <= allowed and not limits.grossly_missed(max_rhat, min_ess))
    share = failing / flat.shape[2]
    return dict(zip(_COLUMNS, (name, size, max_rhat, min_ess, share, ok), strict=True))


def _mixing_problem(failing: list[dict[str, Any]], limits: _Limits, stakes: str) -> str:
    worst = sorted(failing, key=lambda row: row["min_ess"])
    named = ", ".join(
        f"{row['variable']} (R-hat {row['max_rhat']:.2f}, {row['min_ess']:.0f} effective draws)"
        for row in worst[:_NAMED_VARIABLES]
    )
    if len(worst) > _NAMED_VARIABLES:
        named += f" and {len(worst) - _NAMED_VARIABLES} more"
    return (
        f"The chains disagree, or moved too little, on {named}; the limits are R-hat "
        f"{limits.rhat:.3g} and {limits.ess:.0f} effective draws. {stakes} "
        f"Try a few thousand draws with {option('draws')}, or a simpler model."
    )


def rhat_and_ess(draws: NDArray[Any]) -> tuple[Floats, Floats]:
    """Return R-hat and bulk ESS for each column of ``(chain, draw, parameter)`` draws.

    Parameters that never vary are fixed by the model, and are left out. These are the
    rank-normalised, split forms (Vehtari and others, 2021). ArviZ gives the same numbers one
    parameter at a time; these run after every fit, on thousands at once, without importing it.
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
