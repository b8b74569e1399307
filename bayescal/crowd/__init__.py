"""Which class is each item? Models and estimators for labels from raters of uneven skill."""

from bayescal.crowd.aggregate import aggregate
from bayescal.crowd.dawid_skene import DawidSkene
from bayescal.crowd.em import EM
from bayescal.crowd.estimators import FollowExpert, MajorityVote, Oracle
from bayescal.crowd.exact_mle import ExactMLE
from bayescal.crowd.expertise import Expertise
from bayescal.crowd.fit import LabelFit, Prediction
from bayescal.crowd.fit_bayes import BayesianLabelFit
from bayescal.crowd.one_coin import OneCoin
from bayescal.crowd.plug_in import PlugIn

__all__ = [
    "EM",
    "BayesianLabelFit",
    "DawidSkene",
    "ExactMLE",
    "Expertise",
    "FollowExpert",
    "LabelFit",
    "MajorityVote",
    "OneCoin",
    "Oracle",
    "PlugIn",
    "Prediction",
    "aggregate",
]
