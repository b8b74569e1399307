"""Pictures of risk studies and fits.

Each function returns Matplotlib objects, and one that draws a single panel takes ``ax=``.
None changes Matplotlib's settings, and none reads a user's text as mathematics.
"""

from bayescal.plots.labels import confusion_matrices, confusion_matrix, reliability
from bayescal.plots.levels import level_accuracies
from bayescal.plots.ranks import rank_intervals
from bayescal.plots.raters import calibration_curves, coefficients, rater_intervals
from bayescal.plots.risk import risk_bars, risk_curves, risk_surface, sbc_ranks

__all__ = [
    "calibration_curves",
    "coefficients",
    "confusion_matrices",
    "confusion_matrix",
    "level_accuracies",
    "rank_intervals",
    "rater_intervals",
    "reliability",
    "risk_bars",
    "risk_curves",
    "risk_surface",
    "sbc_ranks",
]
