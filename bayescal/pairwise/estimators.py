"""Rules that rank without sampling. All but `Oracle` take raters alike, and a tie as half a win."""

from abc import abstractmethod
from collections.abc import Hashable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import cg
from scipy.special import expit, log_expit

from bayescal.core.errors import ConvergenceWarning, DataError, ResultWarning, warn
from bayescal.core.types import Codes, Floats
from bayescal.core.wording import listed
from bayescal.data.comparisons import LEFT, RIGHT, Comparisons
from bayescal.inference.rules import Estimator
from bayescal.pairwise.fit import ComparisonFit
from bayescal.pairwise.structure import OUTPUTS, never_meet, win_rate

_TOLERANCE = 1e-9
_MOST_STEPS = 200
# With less, rounding error would blur the order that even a vanishing spread leaves.
_LEAST_SPREAD = 0.01
_MOST_INVERTED = 3000

type Known = float | Mapping[Hashable, float]


@dataclass(frozen=True)
class Contests:
    """Wins by `weight`, each with log-odds ``offset + slope * (winner's quality - loser's)``."""

    n_items: int
    winner: Codes
    loser: Codes
    weight: Floats
    slope: Any = 1.0
    offset: Any = 0.0

    @classmethod
    def of(cls, data: Comparisons) -> Self:
        """Count how often each item beat each other one. A tie is half a win for each."""
        lost = data.weight * data.outcome / RIGHT
        sides = np.r_[data.left, data.right], np.r_[data.right, data.left]
        wins = sparse.csr_array((np.r_[data.weight - lost, lost], sides), (data.n_items,) * 2)
        wins.eliminate_zeros()
        wins = wins.tocoo()
        return cls(data.n_items, wins.row, wins.col, wins.data)

    def matrix(self, values: Floats) -> sparse.csr_array:
        """Sum a value of each contest by winner (row) and loser (column)."""
        return sparse.csr_array((values, (self.winner, self.loser)), (self.n_items,) * 2)

    def mode(self, spread: float, start: Floats | None = None) -> Floats:
        """Return the likeliest qualities under a prior of this SD, by Newton's method."""

        def height(quality: Floats) -> float:
            prior = quality @ quality / spread**2 / 2
            return float(self.weight @ log_expit(self._log_odds(quality)) - prior)

        quality = np.zeros(self.n_items) if start is None else start
        for _ in range(_MOST_STEPS):
            pulls = self.matrix(self.weight * self.slope * expit(-self._log_odds(quality)))
            pull = pulls.sum(axis=1) - pulls.sum(axis=0) - quality / spread**2
            met = self._information(quality)
            own = met.sum(axis=1) + spread**-2 + _TOLERANCE
            step = cg(sparse.diags_array(own) - met, pull, M=sparse.diags_array(1 / own))[0]
            step -= step.mean()
            if step @ pull < _TOLERANCE * self.weight.sum() ** 0.5:
                return quality + step
            before = height(quality)
            while height(quality + step) < before:
                step /= 2
            quality = quality + step
        warn("The search for the likeliest qualities did not converge.", ConvergenceWarning)
        return quality

    def likeliest_spread(self) -> float:
        """Return the SD of quality that the data suggest, by MacKay's iteration."""
        spread, quality = 1.0, None
        for _ in range(_MOST_STEPS):
            quality = self.mode(spread, quality)
            learned = 1 - 1 / (1 + spread**2 * self._information(quality).sum(axis=1))
            degrees = learned.sum() * (1 - 1 / self.n_items)
            before, spread = spread, max(np.sqrt(quality @ quality / degrees), _LEAST_SPREAD)
            if abs(spread / before - 1) < 1e-3:
                break
        return spread

    def covariance(self, quality: Floats, spread: float) -> Any:
        """Return the covariance of the centred qualities: the inverse of the curvature there.

        Of very many items it is a diagonal matrix, which takes their opponents as known.
        """
        met = self._information(quality)
        own = met.sum(axis=1) + spread**-2
        if self.n_items > _MOST_INVERTED:
            return sparse.diags_array(1 / own).tocsr()
        # The data say nothing of the mean, so any curvature will do there until it is taken out.
        whole = np.linalg.inv(np.diag(own) - met.toarray() + 1 / self.n_items)
        return whole - whole.mean()

    def _log_odds(self, quality: Floats) -> Floats:
        return self.offset + self.slope * (quality[self.winner] - quality[self.loser])

    def _information(self, quality: Floats) -> sparse.csr_array:
        """Return how much the contests of each pair of items say about their gap."""
        p = expit(self._log_odds(quality))
        one_way = self.matrix(self.weight * self.slope**2 * p * (1 - p))
        return one_way + one_way.T


def as_comparisons(data: Any, **options: Any) -> Comparisons:
    """Return `data` if it is already `Comparisons`, or else read it with these options."""
    if isinstance(data, Comparisons):
        return data
    from bayescal.io import read_comparisons

    return read_comparisons(data, **options)


class ComparisonEstimator(Estimator[Comparisons, ComparisonFit]):
    """A rule that gives one estimate of each item's quality."""

    #: Whether the difference of two qualities is a log-odds.
    _predicts = True

    def _accept(self, data: Any) -> Comparisons:
        return as_comparisons(data)

    def _fit(self, data: Comparisons, seed: int) -> ComparisonFit:
        found = self._estimate(data)
        covariance = found.pop("covariance", None)
        summaries = {name: values[None] for name, values in found.items()}
        summaries["predicts"] = np.array([self._predicts])
        fit = ComparisonFit(data, self, summaries, seed, covariance)
        for finding in fit.findings:
            warn(str(finding), ResultWarning)
        return fit

    @abstractmethod
    def _estimate(self, data: Comparisons) -> dict[str, Any]:
        """Return quality, any other outputs, and any function that gives its ``covariance``."""


@dataclass(frozen=True)
class WinRate(ComparisonEstimator):
    """The share of its comparisons that each item won, whomever it met."""

    _predicts = False

    def _estimate(self, data: Comparisons) -> dict[str, Any]:
        return {"quality": win_rate(data)}


@dataclass(frozen=True)
class ExactMLE(ComparisonEstimator):
    """The maximum-likelihood estimate of the plain Bradley-Terry model.

    It exists only if every group of items both won and lost against the rest (Ford, 1957).
    Otherwise the data are refused, and the items named. Its intervals are Wald's, and take all
    comparisons to be independent.
    """

    def _estimate(self, data: Comparisons) -> dict[str, Any]:
        contests = Contests.of(data)
        if obstacle := never_meet(data) or _describe_unbeaten(data, contests):
            raise DataError(
                f"{obstacle} So the maximum-likelihood estimate does not exist. Use a rule with a "
                "prior, such as BradleyTerry or PlugIn."
            )
        return _with_covariance(contests, np.inf)


@dataclass(frozen=True)
class PlugIn(ComparisonEstimator):
    """Empirical Bayes for the plain Bradley-Terry model.

    The spread of quality is estimated from the comparisons, then taken as known. Its intervals
    are those of a normal approximation, and take all comparisons to be independent.
    """

    def _estimate(self, data: Comparisons) -> dict[str, Any]:
        contests = Contests.of(data)
        return _with_covariance(contests, contests.likeliest_spread())


@dataclass(frozen=True)
class Oracle(ComparisonEstimator):
    """The likeliest qualities under `BradleyTerry`, given the truth about all else.

    Parameters
    ----------
    spread
        The standard deviation of quality, which is normal.
    discrimination, lean, tie_width
        Each one number, or a mapping by rater.
    level_discrimination
        One number, or a mapping by level of expertise.
    """

    spread: float = 1.0
    _: KW_ONLY
    discrimination: Known = field(default=1.0, hash=False, repr=False)
    level_discrimination: Known = field(default=1.0, hash=False, repr=False)
    lean: Known = field(default=0.0, hash=False, repr=False)
    tie_width: Known = field(default=0.0, hash=False, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.spread, Real) or not 0 < self.spread < np.inf:
            raise DataError(f"spread must be a number above 0, not {self.spread!r}.")

    def _estimate(self, data: Comparisons) -> dict[str, Any]:
        known = {
            name: self._by(name, data.coords[dim]) for name, dim in OUTPUTS.items() if dim != "item"
        }
        slope = known["discrimination"][data.rater] * known["level_discrimination"][data.level]
        lean, width = known["lean"][data.rater], known["tie_width"][data.rater]
        # A tie is as likely as a win for each side, times a factor that quality does not move.
        won = np.r_[data.outcome != RIGHT, data.outcome != LEFT]
        contests = Contests(
            data.n_items,
            winner=np.r_[data.left, data.right][won],
            loser=np.r_[data.right, data.left][won],
            weight=np.tile(data.weight, 2)[won],
            slope=np.tile(slope, 2)[won],
            offset=np.r_[lean - width, -lean - width][won],
        )
        return {"quality": contests.mode(self.spread), **known}

    def _by(self, name: str, ids: pd.Index) -> Floats:
        given = getattr(self, name)
        if not isinstance(given, Mapping | pd.Series):
            given = dict.fromkeys(ids, given)
        if missing := [id_ for id_ in ids if id_ not in given]:
            raise DataError(f"Oracle was given no {name} for {listed(missing)}.")
        values = [given[id_] for id_ in ids]
        if not all(isinstance(value, Real) and np.isfinite(float(value)) for value in values):
            raise DataError(f"Oracle needs finite numbers for {name}, not {listed(values)}.")
        return np.array(values, dtype=float)


def _with_covariance(contests: Contests, spread: float) -> dict[str, Any]:
    quality = contests.mode(spread)
    return {"quality": quality, "covariance": partial(contests.covariance, quality, spread)}


def _describe_unbeaten(data: Comparisons, contests: Contests) -> str:
    """Name the items that, alone or as a group, never lose to the rest or never beat them."""
    wins = contests.matrix(contests.weight)
    count, part = connected_components(wins, connection="strong")
    winner, loser = (part[side] for side in wins.nonzero())
    across, sentences = winner != loser, []
    for side, verb in (loser, "lose to"), (winner, "beat"):
        extreme = ~np.isin(part, side[across])
        if count > 1 and 2 * extreme.sum() <= data.n_items:
            sentences.append(f"These items never {verb} the rest: {listed(data.items[extreme])}.")
    return " ".join(sentences)
