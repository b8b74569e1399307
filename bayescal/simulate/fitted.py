"""The parameters of a simulated panel that resembles a fitted one."""

from typing import Any

import numpy as np

from bayescal.core.errors import DataError
from bayescal.review.results.fit import ScoreFit

_MOST_OPTIONS = 101
_MOST_STRENGTH = 5.0
_LEAST_NOISE = 0.05


def panel_like(fit: ScoreFit, offset_sd: float, scale_per_unit: float) -> dict[str, Any]:
    """Return the arguments of `Panel`, given the size of its offsets and of its unit of merit."""
    if not isinstance(fit, ScoreFit):
        raise DataError(f"A panel is made from a fit of scores, not from a {type(fit).__name__}.")
    data = fit.data.combined
    items, raters, noise = fit._variance_shares().mean(axis=0)
    steps = np.diff(data.options)
    even = len(data.options) <= _MOST_OPTIONS and np.allclose(steps, steps[0])
    # Rounding to the options adds noise of its own: a twelfth of a step squared.
    rounding = (scale_per_unit * len(data.options)) ** -2 / 12 if even else 0.0
    items = max(items, 1e-3)
    variance = noise / items * np.ones(data.n_levels)
    if "noise" in (levels := fit.levels):
        relative = levels["noise"].to_numpy() ** 2
        variance *= relative / relative.mean()  # a panel has equally many scores at each level
    sd = np.sqrt(np.maximum(variance - rounding, _LEAST_NOISE**2)).round(3).tolist()
    return {
        "items": data.n_items,
        "raters": data.n_raters,
        "per_item": min(round(len(data) / data.n_items), data.n_raters),
        "miscalibration": "offset",
        "strength": min(round(float(np.sqrt(raters / items)) / offset_sd, 3), _MOST_STRENGTH),
        "noise": dict(zip(data.levels, sd, strict=True)) if data.n_levels > 1 else sd[0],
        "scale": data.options if even else None,
    }
