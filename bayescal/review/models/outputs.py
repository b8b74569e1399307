"""The outputs that a score model may name, and the summaries of them that a fit keeps."""

from collections.abc import Iterable

import numpy as np
from scipy import special

from bayescal.core.types import Arrays

#: By name, the dims that make a variable an output. All are in the units of the scores.
OUTPUTS = {
    "quality": ("item",),
    "harshness": ("rater",),
    "spread": ("rater",),
    "score_noise": ("level",),
    "variance": ("variance_source",),
    "curves": ("rater", "curve_point"),
}
#: Equally likely items, in SDs from the average one, at which raters' curves are read.
CURVE_POINTS = special.ndtri((np.arange(21) + 0.5) / 21)
CURVE_POINTS /= CURVE_POINTS.std()
COORDS = {"variance_source": ["items", "raters", "noise"], "curve_point": CURVE_POINTS}
#: Raters are described from at most this many draws.
DESCRIBING_DRAWS = 400


def summarize(described: Iterable[Arrays]) -> Arrays:
    """Stack the outputs of some draws, but keep only the mean of the bulky curves."""
    rows, curves = [], np.zeros(())
    for outputs in described:
        curves = curves + outputs.get("curves", 0.0)
        rows.append({name: values for name, values in outputs.items() if name != "curves"})
    summaries = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    if "score_noise" in summaries:
        summaries["noise"] = summaries.pop("score_noise")
    if curves.ndim:
        summaries |= {
            "curves": curves / len(rows),
            "curve_quality": curves.mean(axis=0) / len(rows),
        }
    return summaries
