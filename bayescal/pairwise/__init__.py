"""Comparisons: how good each item is, and which are the best, from "A beats B"."""

from bayescal.pairwise.estimators import ExactMLE, Oracle, PlugIn, WinRate
from bayescal.pairwise.fit import BayesianComparisonFit, ComparisonFit
from bayescal.pairwise.models import BradleyTerry, ComparisonModel
from bayescal.pairwise.outcomes import observe
from bayescal.pairwise.rank import rank

__all__ = [
    "BayesianComparisonFit",
    "BradleyTerry",
    "ComparisonFit",
    "ComparisonModel",
    "ExactMLE",
    "Oracle",
    "PlugIn",
    "WinRate",
    "observe",
    "rank",
]
