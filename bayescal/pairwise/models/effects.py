"""The families of effects in `BradleyTerry`, and how its outputs follow from them."""

from typing import Any, NamedTuple

import numpy as np

from bayescal.core.types import Floats
from bayescal.data.comparisons import Comparisons


class Family(NamedTuple):
    """Effects with a learned SD: what they belong to, and their degrees of freedom."""

    dim: str
    freedom: float = np.inf


#: Raters' effects have heavy tails, so that one odd rater among many can stand out.
FAMILIES = {
    "item": Family("item"),
    "slope": Family("rater", 4.0),
    "expertise": Family("level"),
    "lean": Family("rater", 3.0),
    "tie": Family("rater", 4.0),
}


def shares(data: Comparisons) -> dict[str, Floats]:
    """Return the families that the data call for, with the weights by which each is centred.

    Discrimination is centred on the average comparison, which fixes the unit of quality. A family
    with a learned mean is not centred.
    """
    total = data.weight.sum()
    by_rater = np.bincount(data.rater, data.weight, data.n_raters) / total
    found = {"item": np.full(data.n_items, 1 / data.n_items), "slope": by_rater}
    found["expertise"] = np.bincount(data.level, data.weight, data.n_levels) / total
    found |= dict.fromkeys(means(data), 0 * by_rater)
    return {name: share for name, share in found.items() if len(share) > 1}


def means(data: Comparisons) -> list[str]:
    """Name the families that have a learned mean, if the data call for them."""
    return ["lean"] * data.has_sides + ["tie"] * data.has_ties


def named_outputs(xp: Any, data: Comparisons, share: dict[str, Floats], point: Any) -> Any:
    """Return the outputs of a PyMC model that is being built, or of one draw of it."""

    def effect(name: str) -> Any:
        if name not in share:
            return np.zeros(1)
        z = point[f"{name}_z"]
        return point[f"{name}_sd"] * (z - (z * share[name]).sum())

    found = {"quality": effect("item")}
    if "slope" in share:
        found["discrimination"] = 1 + effect("slope")
    if "expertise" in share:
        found["level_discrimination"] = xp.exp(effect("expertise"))
    if data.has_sides:
        found["lean"] = point["lean_mean"] + effect("lean")
    if data.has_ties:
        # This makes the sum the log-odds of a tie between equal items.
        found["tie_width"] = xp.logaddexp(0.0, np.log(2) + point["tie_mean"] + effect("tie"))
    return found
