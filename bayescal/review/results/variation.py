"""Whether calibration matters on a panel, in plain words."""

import numpy as np
import pandas as pd

from bayescal.data import Scores
from bayescal.review.checks.design import count_matrix

# Raters' share of the variance is about 1% on grant panels, and 25% or more among peer graders.
_SMALL_SHARE = 0.05
_LARGE_SHARE = 0.15


def explain_variation(variation: pd.DataFrame, scores: Scores) -> str:
    """Describe the shares of variation, and what they mean for the ranking."""
    if not np.ptp(scores.score):
        return "All scores are equal, so they say nothing about which items are better."
    if variation.empty:
        return ""
    items, raters, noise = variation["share"]
    return (
        f"Of the variation in the scores, {items:.0%} is due to the items, {raters:.0%} to the "
        f"raters' calibration and {noise:.0%} to noise. {_verdict(variation.loc['raters'], scores)}"
    )


def _verdict(raters: pd.Series, scores: Scores) -> str:
    share = raters["share"]
    lower, upper = raters.get("lower", share), raters.get("upper", share)
    if count_matrix(scores).nnz == scores.n_items * scores.n_raters:
        return (
            "Calibration matters little here: every rater scored every item, so harshness "
            "falls on all items alike."
        )
    if lower < _SMALL_SHARE and upper > _LARGE_SHARE:
        return (
            "These scores cannot tell whether calibration matters: the raters' share may be "
            f"anything from {lower:.0%} to {upper:.0%}."
        )
    if share < _SMALL_SHARE:
        return "Calibration matters little here: the raters use the scale much alike."
    if share < _LARGE_SHARE:
        return "Calibration matters somewhat here, chiefly for items near the cut."
    return "Calibration matters here: an item's raw mean depends on which raters it drew."
