"""One call from labels to answers, with the model that suits them."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayescal.core.errors import DataError, ResultWarning, warn
from bayescal.core.types import Mask, Seed
from bayescal.core.validation import resolve_seed
from bayescal.core.wording import listed, option
from bayescal.crowd.estimators import EM, ExactMLE, FollowExpert, MajorityVote, PlugIn
from bayescal.crowd.known import for_first_stage, settle
from bayescal.crowd.models.cautious import Cautious
from bayescal.crowd.models.expertise import Expertise
from bayescal.crowd.models.raters import DawidSkene, OneCoin
from bayescal.crowd.questions import fit_questions
from bayescal.crowd.structure import NONE, find_rules
from bayescal.crowd.votes import as_labels, gold_codes, leaders, vote_counts
from bayescal.data import Labels
from bayescal.data.labels import NO_GOLD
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
#: So many disagreements, with no agreement at all, are taken for corrections. If other raters do
#: agree, a rater's own disagreements must be this unlikely for a guesser.
_LEAST_CORRECTIONS, _BY_CHANCE = 12, 1e-6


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
        if model in (None, "auto") and (correctors := _correctors(part)).any():
            part = as_read = _corrected(part, correctors)
        return fit_rule(
            model, MODELS, lambda _: _choose(for_first_stage(as_read)), part, seed, options
        )

    if labels.questions is None:
        return fit(labels, labels, seed)
    learns_levels = model in (None, "auto") or getattr(model, "use_expertise", False) is not False
    return fit_questions(labels, fit, resolve_seed(seed), share_skill=learns_levels)


def _correctors(labels: Labels) -> Mask:
    """Mark the raters who seem to have a row only where they overrule an item's one label."""
    n, size = np.diff(labels.item_start), labels.n_raters
    if labels.gold_is_random or np.median(n) > 1 or find_rules(labels).max() != NONE:
        return np.zeros(size, bool)
    agrees = vote_counts(labels)[labels.item, labels.label] > 1
    shared = np.bincount(labels.rater, n[labels.item] > 1, size)
    never = np.bincount(labels.rater, agrees, size) == 0
    never &= 2 * shared > np.bincount(labels.rater, minlength=size)
    if not agrees.any():
        return never & (shared[never].sum() >= _LEAST_CORRECTIONS)
    chance = ((np.bincount(labels.label) / len(labels)) ** 2).sum()
    return never & ((1 - chance) ** shared < _BY_CHANCE)


def _corrected(labels: Labels, correctors: Mask) -> Labels:
    """Take every label as right unless a reference rater overrules it, or else refuse the data."""
    names = listed(labels.raters[correctors])
    if labels.reference is None or not labels.reference[correctors].all():
        raise DataError(
            f"The labels by {names} never agree with another label of their item, so they look "
            "like corrections. The labels that were checked and let stand are then missing, and "
            "every rater would seem poor. If the corrections are right and every item was checked, "
            f"name those raters in {option('reference')}. Otherwise add a row for each label that "
            "they let stand. To take the labels as they are, name a model, such as 'cautious'."
        )
    warn(
        f"The labels by {names} are only corrections, so every label that they did not correct is "
        "taken as checked, and as gold.",
        ResultWarning,
    )
    votes = settle(vote_counts(labels).astype(float), labels)
    gold = np.where(leaders(votes).sum(axis=1) == 1, votes.argmax(axis=1), NO_GOLD)
    return replace(labels, gold=gold, reference=None)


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
