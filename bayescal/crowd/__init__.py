"""Which class is each item? Models and estimators for labels from raters of uneven skill."""

from bayescal.crowd.aggregate import aggregate
from bayescal.crowd.estimators.em import EM
from bayescal.crowd.estimators.exact_mle import ExactMLE
from bayescal.crowd.estimators.plug_in import PlugIn
from bayescal.crowd.estimators.voting import FollowExpert, MajorityVote, Oracle
from bayescal.crowd.models.base import LabelModel
from bayescal.crowd.models.cautious.model import Cautious
from bayescal.crowd.models.dawid_skene import DawidSkene
from bayescal.crowd.models.expertise import Expertise
from bayescal.crowd.models.one_coin import OneCoin
from bayescal.crowd.observe import observe
from bayescal.crowd.results.bayesian import BayesianLabelFit
from bayescal.crowd.results.fit import LabelFit, Prediction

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
