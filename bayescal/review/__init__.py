"""Scores: how good each item is, and which are the best."""

from bayescal.review.estimators import ExactMLE, Mean, PlugIn, ZScore
from bayescal.review.fit import ScoreFit
from bayescal.review.fit_bayes import BayesianScoreFit
from bayescal.review.lottery import draw
from bayescal.review.oracle import Oracle

__all__ = [
    "BayesianScoreFit",
    "ExactMLE",
    "Mean",
    "Oracle",
    "PlugIn",
    "ScoreFit",
    "ZScore",
    "draw",
]
