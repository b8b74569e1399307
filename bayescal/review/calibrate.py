"""One call from scores to a fit, with the model that suits them."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bayescal.core.errors import DataError
from bayescal.core.types import Seed
from bayescal.core.wording import listed, option
from bayescal.data import Scores
from bayescal.gold.sampling import check_random_gold
from bayescal.inference.formulas import covariates_of
from bayescal.inference.rules import Choice, fit_rule
from bayescal.review.criteria import Criteria
from bayescal.review.estimators import ExactMLE, Mean, PlugIn, ZScore, as_scores
from bayescal.review.models import Affine, Monotone, Offset, Robust, covariate_names, curves_shown

#: The rules that have a name, for `calibrate` and the command line.
MODELS = {
    "offset": Offset,
    "affine": Affine,
    "monotone": Monotone,
    "robust": Robust,
    "criteria": Criteria,
    "mean": Mean,
    "z-score": ZScore,
    "exact-mle": ExactMLE,
    "plug-in": PlugIn,
}


def calibrate(
    data: Any,
    *,
    model: Any = None,
    adjust: Sequence[Hashable] = (),
    seed: Seed = None,
    **options: Any,
) -> Any:
    """Estimate each item's quality, allowing for how raters use the scale.

    Parameters
    ----------
    data : Scores, path or DataFrame
        The scores. Use `bayescal.read_scores` first if they need any of its options.
    model : rule or str, optional
        A model or estimator, or its name: ``"offset"``, ``"affine"``, ``"monotone"``,
        ``"robust"``, ``"criteria"``, ``"mean"``, ``"z-score"``, ``"exact-mle"`` or ``"plug-in"``.
        The default is `Robust`, or `Criteria` if there are several; ``fit.reason`` says what it
        could learn. Of several criteria, all but `Criteria` take one score for each review: the
        overall one, or else their weighted mean.
    adjust : str or list of str, optional
        Covariates whose effects on scoring should not count as quality, such as a track with a
        scale of its own, or the order of viewing. Of a path or DataFrame, name the columns.
    seed : int, optional
        The same seed gives the same fit.
    **options
        For a Bayesian model: the formulas ``quality``, ``harshness`` and ``noise``, such as
        ``"~ pages"``; and ``engine``, ``draws``, ``tune``, ``chains``, ``nuts``, ``ci_prob`` and
        ``progressbar``.

    Returns
    -------
    BayesianScoreFit or ScoreFit
        With ``quality``, ``items``, ``raters``, ``select`` and ``lottery``, and for several
        criteria ``criteria`` and ``weights``.

    Examples
    --------
    >>> import bayescal as bc
    >>> scores, _ = bc.simulate.Panel().sample(seed=0)
    >>> int(bc.calibrate(scores, seed=0).select(10)["selected"].sum())
    10
    """
    if adjusted := covariate_names(adjust):
        model = _adjusting(model, adjusted)
    needed = list(dict.fromkeys([*adjusted, *covariates_of(model, options, Robust.parts)]))
    covariates = {"covariates": needed} if needed else {}
    scores = data if isinstance(data, Scores) else as_scores(data, **covariates)
    check_random_gold(scores)
    return fit_rule(model, MODELS, partial(_choose, adjust=adjusted), scores, seed, options)


def _adjusting(model: Any, adjust: Sequence[Hashable]) -> Any:
    """Return the named model with these adjustments, which only the default models can make."""
    if model is None or model == "auto":
        return model
    if isinstance(model, Robust | Criteria):
        return replace(model, adjust=[*model.adjust, *adjust])
    if isinstance(model, str) and model.lower() in ("robust", "criteria"):
        return MODELS[model.lower()](adjust=adjust)
    raise DataError(f"{option('adjust')} needs the default model, so drop {option('model')}.")


def _choose(scores: Scores, adjust: Sequence[Hashable] = ()) -> Choice:
    if scores.criteria is not None and len(scores.criteria) > 1:
        return Choice(Criteria(adjust=adjust), _what_criteria_learns(scores, adjust))
    if scores.criteria is not None:
        rule, reason = _choose(scores.combined, adjust)
        return Choice(rule, f"{reason} With only one criterion, the overall score was used alone.")
    return Choice(Robust(adjust=adjust), _what_robust_learns(scores, adjust))


def _what_criteria_learns(scores: Scores, adjust: Sequence[Hashable]) -> str:
    whole = "the overall score" if scores.has_overall else "their weighted mean"
    return (
        "Criteria was chosen because the reviews score several criteria, which it pools to "
        f"estimate {whole}.{_removed(adjust)}"
    )


def _removed(adjust: Sequence[Hashable]) -> str:
    return f" The effects of {listed(adjust)} on scoring were left out." if adjust else ""


def _what_robust_learns(scores: Scores, adjust: Sequence[Hashable]) -> str:
    single = np.mean(np.bincount(scores.rater) == 1)
    if len(scores) == scores.n_items:
        learned = "But no item has two scores, so noise cannot be told from quality."
    elif single > 0.5:
        learned = (
            f"But {single:.0%} of the raters gave only one score, so little can be learned of how "
            "each uses the scale."
        )
    elif not curves_shown(scores):
        learned = (
            "Raters gave too few scores to show more of their use of the scale than harshness."
        )
    else:
        learned = (
            "It learns how each rater uses the scale, and corrects only as far as they differ."
        )
    return (
        "Robust was chosen because it allows for slips, rogue raters and items that were not dealt "
        f"out at random. {learned}{_removed(adjust)}"
    )
