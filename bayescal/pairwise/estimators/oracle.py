"""What can be done by one who knows every rater's habits."""

from collections.abc import Hashable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from numbers import Real

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError
from bayescal.core.types import Arrays, Floats
from bayescal.core.wording import listed
from bayescal.data.comparisons import LEFT, RIGHT, Comparisons
from bayescal.pairwise.estimators.mode import Contests
from bayescal.pairwise.estimators.plain import ComparisonEstimator
from bayescal.pairwise.models.outcomes import OUTPUTS

type Known = float | Mapping[Hashable, float]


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

    def _estimate(self, data: Comparisons) -> Arrays:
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
