"""Scores: how good each item is, and which are the best."""

from bayescal.decisions.lottery import draw, draw_ticket
from bayescal.review.base import ScoreModel
from bayescal.review.calibrate import calibrate
from bayescal.review.criteria import Criteria
from bayescal.review.estimators import ExactMLE, Mean, Oracle, PlugIn, ZScore
from bayescal.review.fit import BayesianScoreFit, CriteriaFit, ScoreFit
from bayescal.review.models import Affine, Monotone, Offset, Robust

__all__ = [
    "Affine",
    "BayesianScoreFit",
    "Criteria",
    "CriteriaFit",
    "ExactMLE",
    "Mean",
    "Monotone",
    "Offset",
    "Oracle",
    "PlugIn",
    "Robust",
    "ScoreFit",
    "ScoreModel",
    "ZScore",
    "calibrate",
    "draw",
    "draw_ticket",
]
