"""The likelihood and the replicas of any model of comparisons, from its PyMC graph."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from bayescal.core.errors import DataError
from bayescal.core.types import Arrays, Codes, Floats
from bayescal.data.comparisons import RIGHT, Comparisons

if TYPE_CHECKING:
    import pymc as pm


def observed_name(data: Comparisons, observed: Arrays) -> str | None:
    """Name the observed variable that has one value for each comparison."""
    return next((name for name, seen in observed.items() if seen.shape == (len(data),)), None)


class ObservedOutcomes:
    """The observed variable that holds the outcomes, in whatever coding the model chose."""

    def __init__(self, data: Comparisons, observed: Arrays) -> None:
        if (name := observed_name(data, observed)) is None:
            raise DataError(
                "This needs an observed variable with one value for each comparison, such as "
                "bayescal.pairwise.observe adds. Use PyMC's own functions on fit.model."
            )
        self.data, self.name, self._values = data, name, observed[name]

    def log_likelihoods(self, model: "pm.Model", draws: Iterable[Arrays]) -> Iterator[Floats]:
        """Yield each outcome's log-likelihood under each draw, before any weight."""
        import pymc as pm

        from bayescal.inference.graph import evaluate

        log_p = pm.logp(model[self.name], self._values, warn_rvs=False)
        return (values for (values,) in evaluate(model, [log_p], draws))

    def to_outcomes(self, values: np.ndarray) -> Codes:
        """Turn values of the variable into outcomes."""
        outcome = self.data.outcome
        if np.array_equal(self._values, outcome):
            return values
        if not self.data.has_ties:
            return np.where(values == self._values, outcome, RIGHT - outcome)
        seen, first, which = np.unique(self._values, return_index=True, return_inverse=True)
        if not np.array_equal(outcome[first][which], outcome) or not np.isin(values, seen).all():
            raise DataError(f"This needs {self.name!r} to observe data.outcome, or codes for it.")
        return outcome[first][np.searchsorted(seen, values)]
