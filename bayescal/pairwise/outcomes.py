"""From a model's variables to the outcome of a comparison, for PyTensor and for NumPy."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import expit

from bayescal.core.errors import DataError
from bayescal.core.types import Arrays, Codes, Floats
from bayescal.data.comparisons import LEFT, RIGHT, TIE, Comparisons
from bayescal.inference import Structure
from bayescal.inference.terms import has_term, term

if TYPE_CHECKING:
    import pymc as pm


def cell_effects(xp: Any, structure: Structure, point: Any) -> dict[str, Any]:
    """Return the effects of each family in the structure's ``cells``, and last a zero for none."""
    return {
        name: xp.concatenate([point[f"{name}_sd"] * point[f"{name}_z"], np.zeros(1)])
        for name in getattr(structure, "cells", ())
        if f"{name}_z" in point
    }


def advantage_and_width(
    xp: Any, data: Comparisons, structure: Any, point: Any, rows: Any = slice(None)
) -> tuple[Any, Any]:
    """Return each left item's advantage in log-odds, and the width of a tie.

    `point` holds the free variables and the named outputs. `rows` picks some comparisons.
    """
    rater, effects = data.rater[rows], cell_effects(xp, structure, point)

    def of(family: str) -> Any:
        if family not in effects:
            return 0.0
        for_left, for_right = structure.cells[family][:, rows]
        return effects[family][for_left] - effects[family][for_right]

    gap = point["quality"][data.left[rows]] - point["quality"][data.right[rows]] + of("cluster")
    if "discrimination" in point:
        gap = gap * point["discrimination"][rater]
    if "level_discrimination" in point:
        gap = gap * point["level_discrimination"][data.level[rows]]
    advantage = gap + of("taste") + (point["lean"][rater] if "lean" in point else 0.0)
    if has_term(structure, point, "advantage"):
        advantage = advantage + term(xp, structure, point, "advantage")[rows]
    width = point["tie_width"][rater] if "tie_width" in point else 0.0
    if "repeat" not in effects:
        return advantage, width
    # A shared impression is part of the rater's noise, not more of it, so what is left is smaller.
    # One comparison alone then has the same chances, repeated or not.
    variance = structure.repeated(len(data))[rows] * point["repeat_sd"] ** 2
    sharpness = xp.sqrt(1 + structure.sharpening * variance)
    return sharpness * advantage + of("repeat"), sharpness * width


def chances(advantage: Any, width: Any, xp: Any = np, sigmoid: Any = expit) -> Any:
    """Return the chances that the left wins, of a tie and that the right wins, on a last axis."""
    tie = -xp.expm1(-2 * width) * sigmoid(width - advantage) * sigmoid(width + advantage)
    return xp.stack([sigmoid(advantage - width), tie, sigmoid(-advantage - width)], axis=-1)


def log_chances(data: Comparisons, structure: Structure, point: Arrays) -> Floats:
    """Return the logarithm of the chance of each outcome that was seen."""
    found = chances(*advantage_and_width(np, data, structure, point))
    seen = found[np.arange(len(data)), data.outcome]
    return np.log(np.maximum(seen, np.finfo(float).tiny))


def impressions(data: Comparisons, rows: Any) -> Codes:
    """Number the impressions behind the left and right items. A ranking has one of each item."""
    occasion = np.arange(len(data)) if data.ranking is None else data.ranking
    cells = (occasion * data.n_items + np.stack([data.left, data.right]))[:, rows]
    return np.unique(cells, return_inverse=True)[1].reshape(2, -1)


def simulate(advantage: Floats, width: Any, impression: Codes, rng: np.random.Generator) -> Codes:
    """Draw outcomes with these `chances`, such that the pairs of one ranking agree."""
    left, right = rng.gumbel(size=impression.max() + 1)[impression]
    gap = advantage + left - right
    return np.where(gap > width, LEFT, np.where(gap < -width, RIGHT, TIE))


def observe(data: Comparisons, advantage: Any, tie_width: Any = None) -> Any:
    """Add the outcomes to the PyMC model being built, each counting for its ``data.weight``.

    The rater sees the left item's advantage plus logistic noise, and calls a tie if that lies
    within `tie_width` of zero (Rao and Kupper, 1967).

    Parameters
    ----------
    data : Comparisons
        The comparisons that ``build`` was given.
    advantage : tensor
        For each comparison, the log-odds in favour of the left item, such as
        ``quality[data.left] - quality[data.right]``.
    tie_width : tensor, optional
        Positive; one for all, or one for each comparison. Required if ``data.has_ties``.

    Returns
    -------
    tensor
        The observed variable, ``outcome``.
    """
    import pymc as pm
    import pytensor.tensor as pt

    if tie_width is None and data.has_ties:
        raise DataError("These comparisons have ties, so observe needs a tie_width.")
    p = chances(advantage, 0.0 if tie_width is None else tie_width, pt, pt.sigmoid)
    dims = "rating" if "rating" in pm.modelcontext(None).coords else None
    if data.ranking is not None:
        seen = pt.log(p[np.arange(len(data)), data.outcome])
        pm.Potential("ranking_weight", ((data.weight - 1) * seen).sum())
    return pm.Categorical("outcome", p=p, observed=data.outcome, dims=dims)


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
