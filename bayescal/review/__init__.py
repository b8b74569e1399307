"""Scores: how good each item is, and which are the best."""

from bayescal.review.calibrate import calibrate
from bayescal.review.estimators import ExactMLE, Mean, PlugIn, ZScore
from bayescal.review.fit import ScoreFit
from bayescal.review.fit_bayes import BayesianScoreFit
from bayescal.review.linear import Affine, Offset
from bayescal.review.lottery import draw
from bayescal.review.monotone import Monotone
from bayescal.review.oracle import Oracle

__all__ = [
    "Affine",
    "BayesianScoreFit",
    "ExactMLE",
    "Mean",
    "Monotone",
    "Offset",
    "Oracle",
    "PlugIn",
    "ScoreFit",
    "ZScore",
    "calibrate",
    "draw",
]
