"""One call from labels to answers, with the model that suits them."""

import re
from typing import Any

from bayescal.crowd.dawid_skene import DawidSkene
from bayescal.crowd.dependence import camps
from bayescal.crowd.em import EM
from bayescal.crowd.estimators import FollowExpert, MajorityVote
from bayescal.crowd.exact_mle import ExactMLE
from bayescal.crowd.expertise import Expertise
from bayescal.crowd.one_coin import OneCoin
from bayescal.crowd.plug_in import PlugIn
from bayescal.crowd.votes import as_labels
from bayescal.data import Labels
from bayescal.errors import DataError
from bayescal.inference import Model
from bayescal.inference.sampling import Sampling, Seed

#: The rules that have a name, for `aggregate` and the command line.
MODELS: dict[str, Any] = {
    "dawid-skene": DawidSkene,
    "one-coin": OneCoin,
    "expertise": Expertise,
    "em": EM,
    "exact-mle": ExactMLE,
    "plug-in": PlugIn,
    "majority-vote": MajorityVote,
    "follow-expert": FollowExpert,
}

# The pilot's seed is fixed, so that the choice of model depends on the labels alone.
_PILOT = Sampling(draws=60, tune=40, chains=1, seed=0)
_SUBTYPES = 3
_LEAST_SPREAD = 0.08
_LEAST_RATIO = 2.0
_LEAST_Z = 4.0


def aggregate(data: Any, *, model: Any = None, seed: Seed = None, **options: Any) -> Any:
    """Decide each item's class, with a probability, allowing for how good each rater is.

    Parameters
    ----------
    data : Labels, path or DataFrame
        The labels. Use `bayescal.read_labels` first if they need any of its options.
    model : rule or str, optional
        A model or estimator, or its name, such as ``"one-coin"`` or ``"majority-vote"``. The
        default is `DawidSkene`, with three subtypes if camps of raters err together.
        ``fit.rule`` shows the choice.
    seed : int, optional
        The same seed gives the same fit.
    **options
        For a Bayesian model: ``engine``, ``draws``, ``tune``, ``chains`` and ``progressbar``.

    Returns
    -------
    BayesianLabelFit or LabelFit
        With ``labels``, ``proba``, ``items``, ``raters``, ``decide`` and ``predict``.

    Examples
    --------
    >>> import bayescal as bc
    >>> labels, _ = bc.simulate.Crowd(200, {"all": 5}, {"all": 0.8}).sample(seed=0)
    >>> len(bc.aggregate(labels, seed=0).labels)
    200
    """
    labels = as_labels(data)
    rule = _choose(labels) if model is None or model == "auto" else _rule(model)
    if not isinstance(rule, Model):
        options.pop("progressbar", None)
        if given := [f"{name}=" for name, value in options.items() if value not in (None, "auto")]:
            raise DataError(f"{type(rule).__name__} does not sample, so drop {', '.join(given)}.")
        options = {}
    return rule.fit(labels, seed=seed, **options)


def _rule(model: Any) -> Any:
    if isinstance(model, str):
        for name, rule in MODELS.items():
            if name.replace("-", "") == re.sub("[-_ ]", "", model.lower()):
                return rule()
        raise DataError(f"There is no model named {model!r}. Choose from: {', '.join(MODELS)}.")
    if isinstance(model, type) or not hasattr(model, "fit"):
        raise DataError(f"model must be a name, or a rule such as crowd.OneCoin(), not {model!r}.")
    return model


def _choose(labels: Labels) -> DawidSkene:
    """Add subtypes only for camps: tempering answers for errors that all raters share alike."""
    plain = DawidSkene()
    proba = plain._gibbs(labels, _PILOT).summaries["proba"]
    found = camps(labels, plain._grouping(labels).source, proba)
    marked = found.spread > max(_LEAST_SPREAD, _LEAST_RATIO * found.mean) and found.z > _LEAST_Z
    return DawidSkene(subtypes=_SUBTYPES) if marked else plain
