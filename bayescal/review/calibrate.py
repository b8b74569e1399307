"""One call from scores to a fit, with the model that suits them."""

from typing import Any

import numpy as np

from bayescal.core.types import Seed
from bayescal.data import Scores
from bayescal.inference.rules import Choice, fit_rule
from bayescal.review.estimators.plain import ExactMLE, Mean, PlugIn, ZScore, as_scores
from bayescal.review.models.linear import Affine, Offset
from bayescal.review.models.monotone import Monotone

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
    return fit_rule(model, MODELS, _choose, as_scores(data), seed, options)


def _choose(scores: Scores) -> Choice:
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
        return Choice(
            Monotone(),
            "Monotone was chosen because there are enough shared items to learn how each rater "
            "uses the scale; it corrects only as far as the raters prove to differ.",
        )
    return Choice(Offset(), f"Offset was chosen because {why}.")
