"""The one step that follows a label model's posterior: allowing for errors that it lacks.

It discounts the evidence of an item's labels, and leans toward the plain vote, by as much as raters
are found to err together. The class shares stay as the posterior has them.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from bayescal.core.types import Arrays, Floats, Mask
from bayescal.crowd.dependence import Dependence, measure_dependence
from bayescal.crowd.mixture import Mixtures
from bayescal.crowd.votes import gold_codes, softmax, some_items, vote_counts
from bayescal.data import Labels

type MixturesOf = Callable[[Mask], Mixtures]

_TINY = np.finfo(float).tiny
#: Dependence is measured on a sample of the items with about so many labels times classes.
_MEASURED_VALUES = 400_000
#: Three raters of two classes, or any two, fit a model of independence whatever they do.
_UNTESTABLE_DOUBT = 0.1
#: In full doubt, each class is taken to have so many more items, as under the prior of the shares,
#: but all together no more than this share of the real ones.
_PRIOR_ITEMS, _MOST_PRIOR_SHARE = 3, 0.1
#: Against gold answers, the weight that the vote would otherwise get is worth so many of them.
_LEAN_WEIGHT = 4
_LEANS = np.linspace(0, 1, 101)[1:-1]
#: Up to so much of the share that a class has lost is given back to all items alike.
_MOST_FLOOR = 0.01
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
    discount: float = 0.2
    knee: float = 1.5
    lean: float = 0.1
    panel: float = 11.0

    def terms(self, labels: Labels, proba: Floats, found: Dependence) -> Arrays:
        """Return what `hedged` needs, which a fit keeps."""
        doubt = found.chance * found.correlation / (found.correlation + self.half)
        if labels.n_raters + (labels.n_classes > 2) <= 3 and labels.n_items < len(labels):
            doubt = max(doubt, _UNTESTABLE_DOUBT)
        few = 1 / (1 + (effective_raters(labels) / self.panel) ** 2)
        extra = doubt * min(_PRIOR_ITEMS, _MOST_PRIOR_SHARE * labels.n_items / labels.n_classes)
        counts = proba[gold_codes(labels) < 0].sum(axis=0) + max(extra, 1e-9)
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
    found = dependence_of(labels, mixtures_of)
    terms = balanced(labels, proba, Hedge().terms(labels, proba, found))
    known = (gold_codes(labels) >= 0)[labels.item]
    if "hedge_weights" not in terms or not known.any():
        return terms
    part = labels.subset(known)
    unpinned = mixtures_of(known).proba(replace(part, gold=None), most=100)
    return balanced(labels, proba, terms | {"hedge_lean": _lean_by_gold(part, unpinned, terms)})


def balanced(labels: Labels, proba: Floats, terms: Arrays) -> Arrays:
    """Add the terms under which the hedged probabilities keep the class shares."""
    free, shares = gold_codes(labels) < 0, terms["hedge_shares"]
    if not free.any() or not terms["doubt"]:
        return terms
    terms = terms | {"hedge_vote_weights": _weights_for(_vote(labels, shares)[free], shares)}
    blend = _blend(proba, labels, terms)[free]
    # Weights alone would heap all that a rare class has lost on its few doubtful items.
    floor = np.clip(shares - blend.mean(axis=0), 0, _MOST_FLOOR)
    return terms | {"hedge_floor": floor, "hedge_weights": _weights_for(blend + floor, shares)}


def hedged(proba: Floats, labels: Labels, summaries: Arrays) -> Floats:
    """Return the class probabilities of some items, hedged as a fit's `summaries` say."""
    if "hedge_weights" not in summaries:
        return proba
    blend = _blend(proba, labels, summaries) + summaries["hedge_floor"]
    return _reweighted(blend, summaries["hedge_weights"])


def _weights_for(proba: Floats, shares: Floats) -> Floats:
    """Return the weight for each class under which rows of probabilities have these means."""
    weights = np.ones(len(shares))
    for _ in range(_ROUNDS):
        ratio = shares * len(proba) / np.maximum(weights * (1 / (proba @ weights) @ proba), _TINY)
        weights *= ratio / (ratio @ shares)
        if np.ptp(ratio) < _SETTLED:
            break
    return weights


def _reweighted(proba: Floats, weights: Floats) -> Floats:
    return proba * weights / (proba @ weights)[:, None]


def _vote(labels: Labels, shares: Floats) -> Floats:
    return (vote_counts(labels) + shares) / (np.diff(labels.item_start)[:, None] + 1)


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
    return model, _reweighted(_vote(labels, shares), terms["hedge_vote_weights"])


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
