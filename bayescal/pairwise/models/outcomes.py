"""From the named outputs to the outcome of a comparison, for PyTensor and for NumPy."""

from typing import Any

import numpy as np
from scipy.special import expit

from bayescal.core.errors import DataError
from bayescal.core.types import Codes, Floats
from bayescal.data.comparisons import LEFT, RIGHT, TIE, Comparisons

#: By name, the dim that makes a variable an output.
OUTPUTS = {
    "quality": "item",
    "discrimination": "rater",
    "level_discrimination": "level",
    "lean": "rater",
    "tie_width": "rater",
}


def advantage_and_width(outputs: Any, data: Comparisons) -> tuple[Any, Any]:
    """Return each left item's advantage in log-odds, and the width of a tie, given the outputs."""
    advantage = outputs["quality"][data.left] - outputs["quality"][data.right]
    if "discrimination" in outputs:
        advantage = advantage * outputs["discrimination"][data.rater]
    if "level_discrimination" in outputs:
        advantage = advantage * outputs["level_discrimination"][data.level]
    if "lean" in outputs:
        advantage = advantage + outputs["lean"][data.rater]
    return advantage, outputs["tie_width"][data.rater] if "tie_width" in outputs else 0.0


def chances(advantage: Any, width: Any, xp: Any = np, sigmoid: Any = expit) -> Any:
    """Return the chances that the left wins, of a tie and that the right wins, on a last axis."""
    tie = -xp.expm1(-2 * width) * sigmoid(width - advantage) * sigmoid(width + advantage)
    return xp.stack([sigmoid(advantage - width), tie, sigmoid(-advantage - width)], axis=-1)


def log_chances(outputs: Any, data: Comparisons) -> Floats:
    """Return the logarithm of the chance of each outcome that was seen."""
    seen = chances(*advantage_and_width(outputs, data))[np.arange(len(data)), data.outcome]
    return np.log(np.maximum(seen, np.finfo(float).tiny))


def impressions(data: Comparisons) -> Codes:
    """Number the impressions behind the left and right items. A ranking has one of each item."""
    if data.ranking is None:
        return np.arange(2 * len(data)).reshape(2, -1)
    cells = data.ranking * data.n_items + np.stack([data.left, data.right])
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
