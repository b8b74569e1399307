"""The one step that follows a label model's posterior: allowing for errors that it lacks.

It discounts the evidence of an item's labels, and leans toward the plain vote, by as much as raters
are found to err together. The class shares stay as the posterior has them.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from bayescal.core.types import Arrays, Floats, Mask
from bayescal.crowd.checks.dependence import Dependence, measure_dependence
from bayescal.crowd.models.mixture import Mixtures
from bayescal.crowd.votes import gold_codes, softmax, some_items, vote_counts
from bayescal.data import Labels

type MixturesOf = Callable[[Mask], Mixtures]

_TINY = np.finfo(float).tiny
#: Dependence is measured on a sample of the items with about so many labels times classes.
_MEASURED_VALUES = 400_000
#: Three raters of two classes, or any two, fit a model of independence whatever they do.
_UNTESTABLE_DOUBT = 0.1
#: In full doubt, each class is taken to have so many more items, as under the prior of the shares.
_PRIOR_ITEMS = 3
#: Against gold answers, the weight that the vote would otherwise get is worth so many of them.
_LEAN_WEIGHT = 4
_LEANS = np.linspace(0, 1, 101)[1:-1]
_ROUNDS, _SETTLED = 200, 1e-4


@dataclass(frozen=True)
class Hedge:
    """How doubt acts. ``benchmarks/label_hedge.py`` chooses these, and leaves each set out.

    Attributes
    ----------
    half : float
        The correlation of errors that earns half of the full doubt.
    discount : float
        In full doubt, an item's n labels count as ``n ** (1 - discount)``.
    knee : float
        Beyond these log odds, evidence then grows only as its logarithm.
    lean : float
        The weight of the vote in a large crowd.
    panel : float
        With so many raters, the vote gets half of the remaining weight as well.
    """

    half: float = 0.015
    discount: float = 0.25
    knee: float = 1.5
    lean: float = 0.1
    panel: float = 11.0

    def terms(self, labels: Labels, proba: Floats, found: Dependence) -> Arrays:
        """Return what `hedged` needs, which a fit keeps."""
        doubt = found.chance * found.correlation / (found.correlation + self.half)
        if labels.n_raters + (labels.n_classes > 2) <= 3 and labels.n_items < len(labels):
            doubt = max(doubt, _UNTESTABLE_DOUBT)
        few = 1 / (1 + (effective_raters(labels) / self.panel) ** 2)
        counts = proba[gold_codes(labels) < 0].sum(axis=0) + max(doubt * _PRIOR_ITEMS, _TINY)
        terms = {
            "error_correlation": found.chance * found.correlation,
            "doubt": doubt,
            "hedge_discount": doubt * self.discount,
            "hedge_bend": doubt / self.knee,
            "hedge_lean": doubt * (self.lean + (1 - self.lean) * few),
            "hedge_shares": counts / counts.sum(),
        }
        return {name: np.asarray(value) for name, value in terms.items()}


def effective_raters(labels: Labels) -> float:
    """Return how many equally busy raters the crowd is worth."""
    return len(labels) ** 2 / (np.bincount(labels.rater).astype(float) ** 2).sum()


def dependence_of(labels: Labels, mixtures_of: MixturesOf) -> Dependence:
    """Measure the errors that raters share, on as many items as can be afforded."""
    kept = some_items(labels, _MEASURED_VALUES // labels.n_classes, np.random.default_rng(0))
    return measure_dependence(labels.subset(kept), mixtures_of(kept))


def learn_hedge(labels: Labels, proba: Floats, mixtures_of: MixturesOf) -> Arrays:
    """Return the terms of the hedge for a fresh posterior."""
    terms = Hedge().terms(labels, proba, dependence_of(labels, mixtures_of))
    if terms["hedge_lean"] and (known := (gold_codes(labels) >= 0)[labels.item]).any():
        part = labels.subset(known)
        unpinned = mixtures_of(known).proba(replace(part, gold=None), most=100)
        terms["hedge_lean"] = _lean_by_gold(part, unpinned, terms)
    return balanced(labels, proba, terms)


def balanced(labels: Labels, proba: Floats, terms: Arrays) -> Arrays:
    """Add the weight for each class under which the hedged probabilities keep the class shares."""
    blend = _blend(proba, labels, terms)[gold_codes(labels) < 0]
    weights, wanted = np.ones(labels.n_classes), terms["hedge_shares"] * len(blend)
    for _ in range(_ROUNDS if len(blend) and terms["doubt"] else 0):
        ratio = wanted / np.maximum(weights * (1 / (blend @ weights) @ blend), _TINY)
        weights *= ratio / (ratio @ terms["hedge_shares"])
        if np.ptp(ratio) < _SETTLED:
            break
    return terms | {"hedge_weights": weights}


def hedged(proba: Floats, labels: Labels, summaries: Arrays) -> Floats:
    """Return the class probabilities of some items, hedged as a fit's `summaries` say."""
    if "doubt" not in summaries or not summaries["doubt"]:
        return proba
    weighted = _blend(proba, labels, summaries) * summaries["hedge_weights"]
    return weighted / weighted.sum(axis=1, keepdims=True)


def _blend(proba: Floats, labels: Labels, terms: Arrays) -> Floats:
    model, vote = _views(proba, labels, terms)
    return model + terms["hedge_lean"] * (vote - model)


def _views(proba: Floats, labels: Labels, terms: Arrays) -> tuple[Floats, Floats]:
    """Return the model's probabilities with their evidence discounted, and the smoothed vote."""
    n, shares = np.diff(labels.item_start)[:, None], terms["hedge_shares"]
    evidence = np.log(np.maximum(proba, _TINY) / shares)
    behind = (evidence.max(axis=1, keepdims=True) - evidence) * n ** -terms["hedge_discount"]
    bend = max(float(terms["hedge_bend"]), 1e-12)
    model = softmax(np.log(shares) - np.arcsinh(bend * behind) / bend)
    return model, (vote_counts(labels) + shares) / (n + 1)


def _lean_by_gold(labels: Labels, proba: Floats, terms: Arrays) -> Floats:
    """Return the posterior mean of the vote's weight, given how both views do on gold items."""
    right = np.arange(labels.n_items), gold_codes(labels)
    model, vote = (view[right] for view in _views(proba, labels, terms))
    yes, no = _LEAN_WEIGHT * terms["hedge_lean"], _LEAN_WEIGHT * (1 - terms["hedge_lean"])
    prior = (yes - 1) * np.log(_LEANS) + (no - 1) * np.log1p(-_LEANS)
    fit = np.log(model + _LEANS[:, None] * (vote - model) + _TINY).sum(axis=1)
    learned = softmax((prior + fit)[None])[0] @ _LEANS
    # The grid is coarse near 0, so only the change from its own prior mean is taken.
    return np.asarray(learned * terms["hedge_lean"] / (softmax(prior[None])[0] @ _LEANS)).clip(0, 1)
