"""One call from labels to answers, with the model that suits them."""

from typing import Any

import numpy as np

from bayescal.core.errors import ResultWarning, warn
from bayescal.core.types import Seed
from bayescal.core.validation import resolve_seed
from bayescal.crowd.estimators import EM, ExactMLE, FollowExpert, MajorityVote, PlugIn
from bayescal.crowd.known import for_first_stage
from bayescal.crowd.models.cautious import Cautious
from bayescal.crowd.models.expertise import Expertise
from bayescal.crowd.models.raters import DawidSkene, OneCoin
from bayescal.crowd.questions import fit_questions
from bayescal.crowd.votes import as_labels, gold_codes
from bayescal.data import Labels
from bayescal.data.ratings import Ratings
from bayescal.gold.sampling import check_random_gold
from bayescal.inference.formulas import covariates_of
from bayescal.inference.rules import Choice, fit_rule

#: The rules that have a name, for `aggregate` and the command line.
MODELS: dict[str, Any] = {
    "cautious": Cautious,
    "dawid-skene": DawidSkene,
    "one-coin": OneCoin,
    "expertise": Expertise,
    "em": EM,
    "exact-mle": ExactMLE,
    "plug-in": PlugIn,
    "majority-vote": MajorityVote,
    "follow-expert": FollowExpert,
}

#: So many items must have gold, a third label or two at one level, to learn the levels' order.
_LEAST_TELLING = 30


def aggregate(data: Any, *, model: Any = None, seed: Seed = None, **options: Any) -> Any:
    """Decide each item's class, with a probability, allowing for how good each rater is.

    Parameters
    ----------
    data : Labels, path or DataFrame
        The labels. Use `bayescal.read_labels` first if they need any of its options.
    model : rule or str, optional
        A model or estimator, or its name, such as ``"one-coin"`` or ``"majority-vote"``. The
        default is `Cautious`, or `Expertise` if only their stated order can tell the levels
        apart. ``fit.rule`` is the choice, and ``fit.reason`` says why.
    seed : int, optional
        The same seed gives the same fit.
    **options
        For a Bayesian model, the options of its ``fit``, such as ``draws`` and ``ci_prob``. For
        `Cautious`, also the formulas ``prevalence`` and ``accuracy``.

    Returns
    -------
    BayesianLabelFit or LabelFit
        With ``labels``, ``proba``, ``items``, ``raters``, ``decide`` and ``predict``. With
        several questions, ``fit[question]`` is such a fit, and the whole has their tables joined.

    Examples
    --------
    >>> import bayescal as bc
    >>> labels, _ = bc.simulate.Crowd(200, {"all": 5}, {"all": 0.8}).sample(seed=0)
    >>> len(bc.aggregate(labels, seed=0).labels)
    200
    """
    if not isinstance(data, Ratings) and (named := covariates_of(model, options, Cautious.parts)):
        from bayescal.io import read_labels

        data = read_labels(data, covariates=named)
    labels = as_labels(data, several=True)
    check_random_gold(labels)

    def fit(part: Labels, as_read: Labels, seed: Seed) -> Any:
        return fit_rule(
            model, MODELS, lambda _: _choose(for_first_stage(as_read)), part, seed, options
        )

    if labels.questions is None:
        return fit(labels, labels, seed)
    learns_levels = model in (None, "auto") or getattr(model, "use_expertise", False) is not False
    return fit_questions(labels, fit, resolve_seed(seed), share_skill=learns_levels)


def _choose(labels: Labels) -> Choice:
    if _only_order_tells_levels_apart(labels):
        reason = (
            "Hardly any item has a third label, or two at one level, so agreement cannot show "
            "which level of expertise is the more accurate. The Expertise model was used, which "
            "takes the levels' order on trust."
        )
        warn(f"{reason} Gold answers would test it.", ResultWarning)
        return Choice(Expertise(), reason)
    reason = "Cautious was chosen: it allows for raters who err together, or meet unlike items."
    return Choice(Cautious(), reason)


def _only_order_tells_levels_apart(labels: Labels) -> bool:
    """Say whether the labels come in pairs across levels, whose agreement blames neither."""
    n, start = np.diff(labels.item_start), labels.item_start[:-1]
    first, second = labels.level[start[n == 2]], labels.level[start[n == 2] + 1]
    across = ((first != second) & (np.maximum(first, second) < labels.n_ordered_levels)).sum()
    telling = (n >= 2).sum() - across + (gold_codes(labels) >= 0).sum()
    return bool(telling < min(_LEAST_TELLING, across / 5))
