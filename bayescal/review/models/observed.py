"""The likelihood and the replicas of any score model, from its PyMC graph and in the scores' units.

Leave-one-out can compare two models only if they give the same kind of number. So on a discrete
scale every model gives the probability of a score's bin, and on a continuous one a density.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from bayescal.core.errors import DataError
from bayescal.core.types import Arrays, Floats
from bayescal.data import Scores
from bayescal.review.models.bins import bin_of, is_discrete, midpoints

if TYPE_CHECKING:
    import pymc as pm

_LEAST_LOG = np.log(np.finfo(float).tiny)


class ObservedScores:
    """The observed variable that holds the scores: as they are, or on a scale of the model's own.

    Attributes
    ----------
    name : str
        The variable's name.
    """

    def __init__(self, data: Scores, observed: Arrays) -> None:
        self.data = data
        self._seen, first, which = np.unique(data.score, return_index=True, return_inverse=True)
        for self.name, values in observed.items():
            if values.shape == data.score.shape and np.allclose(values[first][which], values):
                self._values, self._knots = values, values[first].astype(float)
                if (np.diff(self._knots) > 0).all() or (np.diff(self._knots) < 0).all():
                    return
        raise DataError(
            "This needs a variable that observes data.score, or a monotone function of it, with "
            "one value for each rating. Use PyMC's own functions on fit.model and fit.idata."
        )

    def to_scores(self, values: Floats) -> Floats:
        """Put values of the variable in the units of the scores."""
        return _through(values, self._knots, self._seen)

    def log_likelihoods(self, model: "pm.Model", draws: Iterator[Arrays]) -> Iterator[Floats]:
        """Yield each score's log-likelihood under each draw."""
        import pymc as pm

        from bayescal.inference.graph import evaluate

        data, variable = self.data, model[self.name]
        option = bin_of(data.options, data.score)
        log_p = pm.logp(variable, self._values, warn_rvs=False)
        if self._has_bins(model):
            widths = np.gradient(data.options)[option]
            log_p -= 0.0 if is_discrete(data) else np.log(widths)
        elif is_discrete(data):
            log_p = self._log_mass(variable, option)
        else:
            slope = np.abs(np.gradient(self._knots, self._seen))
            log_p += np.log(slope[np.searchsorted(self._seen, data.score)])
        return (values for (values,) in evaluate(model, [log_p], draws))

    def _has_bins(self, model: "pm.Model") -> bool:
        """Say whether the variable gives probabilities, which unlike densities move in steps."""
        import pymc as pm

        from bayescal.inference.graph import at_start

        variable = model[self.name]
        if np.dtype(variable.dtype).kind != "f":
            return True
        nudged = self._values + np.abs(np.diff(self._knots)).min() / 4
        here, near = at_start(
            model, [pm.logp(variable, at, warn_rvs=False) for at in (self._values, nudged)]
        )
        return bool(((near == here) | ~np.isfinite(near)).all())

    def _log_mass(self, variable: Any, option: np.ndarray) -> Any:
        import pymc as pm
        import pytensor.tensor as pt

        edges = _through(midpoints(self.data.options), self._seen, self._knots)
        if edges[0] > _through(self.data.options[-1], self._seen, self._knots):  # a falling scale
            edges, option = edges[::-1], len(edges) - option
        try:
            below, up_to = (
                pm.logcdf(variable, edges[edge.clip(0, len(edges) - 1)], warn_rvs=False)
                for edge in (option - 1, option)
            )
        except NotImplementedError as error:
            raise DataError(
                f"The scale is discrete, and {self.name!r} gives a density, which cannot be "
                "compared with other models' probabilities of each option. Give its distribution "
                "a logcdf, or use pm.compute_log_likelihood and compare it with densities alone."
            ) from error
        below = pt.where(option == 0, -np.inf, below)
        up_to = pt.where(option == len(edges), 0.0, up_to)
        return pt.maximum(up_to + pt.log1mexp(pt.minimum(below - up_to, 0)), _LEAST_LOG)


def _through(values: Any, knots: Floats, heights: Floats) -> Floats:
    """Follow the straight lines through some points, beyond the outermost too."""
    from scipy.interpolate import make_interp_spline

    order = np.argsort(knots)
    return make_interp_spline(knots[order], heights[order], k=1)(values)
