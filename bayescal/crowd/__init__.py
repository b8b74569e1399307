"""Which class is each item? Models and estimators for labels from raters of uneven skill."""

from bayescal.crowd.aggregate import aggregate
from bayescal.crowd.bayesian import BayesianLabelFit
from bayescal.crowd.estimators import EM, ExactMLE, FollowExpert, MajorityVote, Oracle, PlugIn
from bayescal.crowd.fit import LabelFit, Prediction
from bayescal.crowd.models.base import LabelModel
from bayescal.crowd.models.cautious import Cautious
from bayescal.crowd.models.expertise import Expertise
from bayescal.crowd.models.raters import DawidSkene, OneCoin
from bayescal.crowd.observe import observe

__all__ = [
    "EM",
    "BayesianLabelFit",
    "Cautious",
    "DawidSkene",
    "ExactMLE",
    "Expertise",
    "FollowExpert",
    "LabelFit",
    "LabelModel",
    "MajorityVote",
    "OneCoin",
    "Oracle",
    "PlugIn",
    "Prediction",
    "aggregate",
    "observe",
]
