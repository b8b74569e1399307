"""A laboratory for what each rule risks, on labels and on scores."""

from bayescal.risk.averaging import bayes_risk
from bayescal.risk.calibration import sbc
from bayescal.risk.comparison import compare
from bayescal.risk.exact_risk import exact
from bayescal.risk.planning import plan
from bayescal.risk.surfaces import surface

__all__ = ["bayes_risk", "compare", "exact", "plan", "sbc", "surface"]
