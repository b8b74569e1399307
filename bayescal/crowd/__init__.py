"""Which class is each item? Models and estimators for labels from raters of uneven skill."""

from bayescal.crowd.estimators import FollowExpert, MajorityVote, Oracle
from bayescal.crowd.fit import LabelFit, Prediction
from bayescal.crowd.fit_bayes import BayesianLabelFit

__all__ = [
    "BayesianLabelFit",
    "FollowExpert",
    "LabelFit",
    "MajorityVote",
    "Oracle",
    "Prediction",
]
