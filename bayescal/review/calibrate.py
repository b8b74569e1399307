"""One call from scores to a fit, with the model that suits them."""

import re
from typing import Any

import numpy as np

from bayescal.data import Scores
from bayescal.errors import DataError
from bayescal.inference import Model
from bayescal.inference.sampling import Seed
from bayescal.review.estimators import ExactMLE, Mean, PlugIn, ZScore, as_scores
from bayescal.review.fit_bayes import BayesianScoreFit
from bayescal.review.linear import Affine, Offset
from bayescal.review.monotone import Monotone

#: The rules that have a name, for `calibrate` and the command line.
MODELS = {
    "offset": Offset,
    "affine": Affine,
    "monotone": Monotone,
    "mean": Mean,
    "z-score": ZScore,
    "exact-mle": ExactMLE,
    "plug-in": PlugIn,
}

_LEAST_FOR_CURVES = 50
_MOST_FOR_CURVES = 100_000


def calibrate(data: Any, *, model: Any = None, seed: Seed = None, **options: Any) -> Any:
    """Estimate each item's quality, allowing for how raters use the scale.

    Parameters
    ----------
    data : Scores, path or DataFrame
        The scores. Use `bayescal.read_scores` first if they need any of its options.
    model : rule or str, optional
        A model or estimator, or its name: ``"offset"``, ``"affine"``, ``"monotone"``,
        ``"mean"``, ``"z-score"``, ``"exact-mle"`` or ``"plug-in"``. By default one is chosen to
        suit the data; ``fit.rule`` is the choice and ``fit.reason`` says why.
    seed : int, optional
        The same seed gives the same fit.
    **options
        For a Bayesian model: ``engine``, ``draws``, ``tune``, ``chains`` and ``progressbar``.

    Returns
    -------
    BayesianScoreFit or ScoreFit
        With ``quality``, ``items``, ``raters``, ``select`` and ``lottery``.

    Examples
    --------
    >>> import bayescal as bc
    >>> scores, _ = bc.simulate.Panel().sample(seed=0)
    >>> int(bc.calibrate(scores, seed=0).select(10)["selected"].sum())
    10
    """
    scores = as_scores(data)
    if model is None or model == "auto":
        rule, reason = _choose(scores)
        return rule.fit(scores, seed=seed, **options)._with_reason(reason)
    rule = _rule(model)
    if not isinstance(rule, Model):
        options.pop("progressbar", None)
        if given := [f"{name}=" for name, value in options.items() if value not in (None, "auto")]:
            raise DataError(f"{type(rule).__name__} does not sample, so drop {', '.join(given)}.")
        options = {}
    return rule.fit(scores, seed=seed, **options)


def _rule(model: Any) -> Any:
    if isinstance(model, str):
        for name, rule in MODELS.items():
            if name.replace("-", "") == re.sub("[-_ ]", "", model.lower()):
                return rule()
        raise DataError(f"There is no model named {model!r}. Choose from: {', '.join(MODELS)}.")
    if isinstance(model, type) or not hasattr(model, "fit"):
        raise DataError(f"model must be a name, or a rule such as review.Offset(), not {model!r}.")
    return model


def _choose(scores: Scores) -> tuple[Model[Scores, BayesianScoreFit], str]:
    """Return the model for these scores, and the reason for it."""
    if len(scores) < _LEAST_FOR_CURVES:
        why = f"with fewer than {_LEAST_FOR_CURVES} scores there is too little to learn curves from"
    elif len(scores) > _MOST_FOR_CURVES:
        why = f"on more than {_MOST_FOR_CURVES:,} scores Monotone takes minutes; ask for it by name"
    elif len(scores) == scores.n_items:
        why = "no item has two scores, so raters' curves cannot be compared"
    elif not np.diff(scores.score)[np.diff(scores.item) == 0].any():
        why = "the raters agree on every item, so there are no curves to tell apart"
    elif np.bincount(scores.rater).max() < 2:
        why = "no rater gave two scores, so no rater shows a curve"
    else:
        return Monotone(), (
            "Monotone was chosen because there are enough shared items to learn how each rater "
            "uses the scale; it corrects only as far as the raters prove to differ."
        )
    return Offset(), f"Offset was chosen because {why}."
