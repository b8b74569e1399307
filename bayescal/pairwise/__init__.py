"""Comparisons: how good each item is, and which are the best, from "A beats B"."""

from bayescal.pairwise.estimators.oracle import Oracle
from bayescal.pairwise.estimators.plain import ExactMLE, PlugIn, WinRate
from bayescal.pairwise.models.base import ComparisonModel
from bayescal.pairwise.models.bradley_terry import BradleyTerry
from bayescal.pairwise.models.outcomes import observe
from bayescal.pairwise.rank import rank
from bayescal.pairwise.results.bayesian import BayesianComparisonFit
from bayescal.pairwise.results.fit import ComparisonFit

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
