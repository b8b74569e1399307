"""The one stage that follows a label model: from its probabilities to ones that hold.

Real raters share errors that no model of their labels can see. So before any gold, the stage is
what public data with known answers teach. With e the log odds by which an item's n labels put a
class behind the leader, and shares that are even but for rare classes::

    model = softmax(log shares - asinh(bend e n ** -discount) / bend - restraint)
    prior = (1 - lean) model + lean (votes + shares) / (n + 1), times what any features say

Gold updates it. Picked gold moves only ``lean``. Random gold, or reference raters, are the outcome
of a multinomial regression on ``log prior`` and on what the raters said.

A stage is a dict of arrays, which is saved. Either half may be absent. Fits of earlier releases
also have ``weights`` and ``vote_weights`` for the classes, a ``floor`` and an ``unheard`` row, and
count ``every_repeat`` as a vote.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from bayescal.core.types import Arrays, Codes, Floats, Mask
from bayescal.crowd.dependence import Dependence
from bayescal.crowd.votes import cross_count, impressions, leaders, softmax
from bayescal.data import Labels
from bayescal.data.coding.numbers import looks_numeric
from bayescal.gold import correction
from bayescal.gold.regression import Term

_TINY = np.finfo(float).tiny
#: Fewer raters than this fit a model of independence whatever they do. The stage then has the
#: strength at which a very sure model can still overrule two labels to one.
_LEAST_TESTABLE, _UNTESTED = 4, 0.75
#: The correlation of errors that earns half of the full doubt.
_HALF_DOUBT = 0.015
#: The doubt that earns half of the full strength, and the steepness of the rise. It lies above what
#: independent raters show by chance, and below the doubt of labels too few to show anything.
_HALF_STRENGTH, _STEEPNESS = 0.15, 4
#: The vote's weight is stated for a crowd of so many raters.
_USUAL_RATERS = 20
#: Doubt draws a class toward no more than this multiple of its share, so a rare one stays rare.
_MOST_INFLATION = 2
#: Hard items of a common class pass for a rare one. So where a very rare class loses the vote, its
#: odds fall by up to this power of the factor by which the model multiplies its share of the vote.
_RESTRAINT, _MOST_EXCESS = 3, 20
_ROUNDS = 200
#: Against picked gold, the weight that the vote would otherwise get is worth so many answers.
_LEAN_WEIGHT = 4
#: Features share the raters' errors, so at full strength their weight falls as n to this power.
_FEATURE_DISCOUNT = 0.5

#: Before their logarithm is taken, probabilities are raised by this, spread over the classes.
_FLOOR = 0.003
_BUSY_RATERS = 40
#: With more classes than this, a table of confusions has more cells than gold could fill.
_MOST_CONFUSED = 12
_TERM = "term_"
#: The prior mean and usual scale of the coefficients of each term of the regression. At these
#: means it gives the prior back.
TERMS = {
    "prior": (1.0, 0.4),
    "vote": (0.0, 1.0),
    "class": (0.0, 0.4),
    "rater": (0.0, 0.3),
    "confusion": (0.0, 0.4),
    "grade": (0.0, 1.5),
    "rater_grade": (0.0, 0.4),
    "class_grade": (0.0, 0.7),
    "features": (0.0, 0.3),
    "stated": (0.0, 0.3),
    "rater_stated": (0.0, 0.1),
}


@dataclass(frozen=True)
class Constants:
    """What public data teach. ``benchmarks/label_calibration.py`` fits these, leaving sets out.

    Attributes
    ----------
    discount, bend : float
        Their values in full doubt.
    lean, slope : float
        The log odds of the vote's weight with 20 raters, and their fall per log of the raters.
    """

    discount: float = 0.7
    bend: float = 0.45
    lean: float = -1.5
    slope: float = 2.2


@dataclass(frozen=True, eq=False)
class Inputs:
    """What the stage is given about some items.

    Attributes
    ----------
    rater : numpy.ndarray
        Each rating's rater by their code in the fit, or -1.
    heard : numpy.ndarray
        The ratings that are evidence. Those of reference raters are the truth instead.
    proba : numpy.ndarray
        The model's probabilities, by item and class.
    features : numpy.ndarray or None
        The log odds that the items' features add.
    every_repeat : bool
        Whether a rater's repeats on an item have a vote each, or share one.
    """

    labels: Labels
    rater: Codes
    heard: Mask
    proba: Floats
    features: Floats | None = None
    every_repeat: bool = False

    @cached_property
    def weight(self) -> Floats:
        """Each rating's part of a vote."""
        pair = impressions(self.labels)
        return self.heard / (1.0 if self.every_repeat else np.bincount(pair)[pair])

    @cached_property
    def votes(self) -> Floats:
        """The heard labels, counted by item and class."""
        return cross_count(self.labels.item, self.labels.label, self.proba.shape, self.weight)

    @cached_property
    def soft_votes(self) -> Floats:
        """The same, with a label split as its rater's own probabilities are, where it has any."""
        labels = self.labels
        if (stated := labels.probabilities) is None:
            return self.votes
        split = np.where(
            np.isnan(stated), labels.label[:, None] == np.arange(labels.n_classes), stated
        )
        return np.add.reduceat(split * self.weight[:, None], labels.item_start[:-1])

    @cached_property
    def n(self) -> Floats:
        """A column of each item's number of votes."""
        return self.votes.sum(axis=1, keepdims=True)


def calibrated(stage: Arrays, inputs: Inputs) -> Floats:
    """Return the probabilities of some items, before any known answer is pinned."""
    if not is_updated(stage):
        return _prior(stage, inputs)
    return correction.probabilities(_terms(stage, inputs), stage["mean"], inputs.labels.n_classes)


def is_updated(stage: Arrays) -> bool:
    """Say whether the stage has a regression on known answers."""
    return "covariance" in stage


def updated_draws(
    stage: Arrays, inputs: Inputs, count: int, rng: np.random.Generator
) -> Iterator[Floats]:
    """Yield `calibrated` under posterior draws of the regression's coefficients."""
    terms, n_classes = _terms(stage, inputs), inputs.labels.n_classes
    return correction.probability_draws(terms, stage, n_classes, count, rng)


def learn_prior(
    inputs: Inputs, dependence: Dependence, constants: Constants | None = None
) -> Arrays:
    """Return the stage before any gold.

    Its ``doubt``, from 0 to 1, is how far the labels show errors that the model lacks. Its
    ``strength`` fades with that, unless the raters are too few, or meet too seldom, to show any.
    """
    usual, labels = constants or Constants(), inputs.labels
    work = np.bincount(labels.rater, inputs.weight)
    raters = work.sum() ** 2 / (work @ work)
    doubt = dependence.chance * dependence.correlation / (dependence.correlation + _HALF_DOUBT)
    testable = raters >= _LEAST_TESTABLE and doubt > 0
    strength = 1 / (1 + (_HALF_STRENGTH / doubt) ** _STEEPNESS) if testable else _UNTESTED
    use = (inputs.votes.sum(axis=0) + 1) / inputs.n.sum()
    shares = np.minimum(_MOST_INFLATION * use, 1 / labels.n_classes)
    ahead = leaders(inputs.votes)
    voted = (ahead / ahead.sum(axis=1, keepdims=True)).sum(axis=0)
    excess = ((inputs.proba.sum(axis=0) + 1) / (voted + 1)).clip(1, _MOST_EXCESS)
    stage = {
        "doubt": doubt,
        "strength": strength,
        "discount": doubt * usual.discount,
        "bend": doubt * usual.bend,
        "lean": strength / (1 + np.exp(-usual.lean) * (raters / _USUAL_RATERS) ** usual.slope),
        "shares": shares / shares.sum(),
        "restraint": strength * _RESTRAINT * (1 - labels.n_classes * shares) * np.log(excess),
        "feature_discount": strength * _FEATURE_DISCOUNT,
    }
    return {name: np.asarray(value) for name, value in stage.items()}


def update_lean(stage: Arrays, inputs: Inputs, gold: Codes) -> Arrays:
    """Move the vote's weight toward whichever view better predicts the gold, which is -1 if none.

    Gold that was picked says no more than that: it may be easy, hard, or all of one class.
    """
    right = np.flatnonzero(gold >= 0), gold[gold >= 0]
    model, vote = (view[right] for view in _views(stage, inputs))
    lean = stage["lean"]
    for _ in range(_ROUNDS):  # EM for the weight of a mixture
        credit = lean * vote / (model + lean * (vote - model) + _TINY)
        lean = (credit.sum() + _LEAN_WEIGHT * stage["lean"]) / (len(credit) + _LEAN_WEIGHT)
    return stage | {"lean": np.asarray(lean)}


def update(
    stage: Arrays,
    inputs: Inputs,
    known: Floats,
    seed: int,
    terms: Mapping[str, tuple[float, float]] = TERMS,
) -> Arrays:
    """Add the regression on the `known` answers, which have a row of zeros where there is none.

    Its ``held_out`` probabilities owe nothing to each item's own known answer.
    """
    labels = inputs.labels
    work = np.bincount(labels.rater, inputs.heard, labels.n_raters)
    busy = np.argsort(-work, kind="stable")[: min(_BUSY_RATERS, np.count_nonzero(work))]
    # The last entry serves a rater who was not in the fit.
    stage = stage | {"rater_column": np.full(labels.n_raters + 1, -1)}
    stage["rater_column"][busy] = np.arange(len(busy))
    stage |= {_TERM + name: np.array(terms[name]) for name in terms if _has_room(name, inputs)}
    return stage | correction.correct(
        _terms(stage, inputs), known, seed=seed, chance=labels.gold_chance
    )


def _views(stage: Arrays, inputs: Inputs) -> tuple[Floats, Floats]:
    """Return the model's probabilities with their evidence discounted, and the smoothed vote."""
    centre, bend = np.log(stage["shares"]), max(float(stage["bend"]), 1e-12)
    evidence = np.log(np.maximum(inputs.proba, _TINY)) - centre
    behind = evidence.max(axis=1, keepdims=True) - evidence
    behind *= np.maximum(inputs.n, 1) ** -stage["discount"]
    restraint = stage.get("restraint", 0.0) * ~leaders(inputs.votes)
    vote = _reweighted(inputs.soft_votes + stage["shares"], stage.get("vote_weights", 1.0))
    return softmax(centre - np.arcsinh(bend * behind) / bend - restraint), vote


def _prior(stage: Arrays, inputs: Inputs) -> Floats:
    proba = inputs.proba
    if "lean" in stage:
        model, vote = _views(stage, inputs)
        blend = model + stage["lean"] * (vote - model) + stage.get("floor", 0.0)
        proba = _reweighted(blend, stage.get("weights", 1.0))
    if inputs.features is not None:
        weight = np.maximum(inputs.n, 1) ** -stage.get("feature_discount", np.zeros(1))
        proba = softmax(np.log(np.maximum(proba, _TINY)) + weight * inputs.features)
    return np.where(inputs.n > 0, proba, stage["unheard"]) if "unheard" in stage else proba


def _reweighted(proba: Floats, weights: Floats | float) -> Floats:
    weighted = proba * weights
    return weighted / weighted.sum(axis=1, keepdims=True)


def _has_room(term: str, inputs: Inputs) -> bool:
    """Say whether these labels have what a term of the regression reads."""
    labels = inputs.labels
    if term.endswith("grade"):
        return labels.n_classes > 2 and (labels.ordered or all(map(looks_numeric, labels.classes)))
    if term.endswith("stated"):
        return labels.probabilities is not None
    absent = {"features": inputs.features is None, "confusion": labels.n_classes > _MOST_CONFUSED}
    return not absent.get(term, False)


def _columns(stage: Arrays, inputs: Inputs) -> dict[str, Callable[[], Any]]:
    """Return for each term the maker of its columns, which have a row for each item and class."""
    labels, (n_items, n_classes) = inputs.labels, inputs.proba.shape
    shares, classes = inputs.votes / np.maximum(inputs.n, 1), sparse.eye_array(n_classes)
    column, n_busy = stage["rater_column"][inputs.rater], stage["rater_column"].max() + 1
    busy, grade = np.flatnonzero(column >= 0), np.linspace(-1, 1, n_classes)
    features = np.zeros_like(shares) if inputs.features is None else inputs.features

    def summed(values: Floats, ratings: Codes, place: Codes, width: int) -> Any:
        """Add up some ratings' values for each class, by item and in the columns `place`."""
        rows = labels.item[ratings, None] * n_classes + np.arange(n_classes)
        where = rows.ravel(), np.repeat(place, n_classes)
        values = values * inputs.weight[ratings, None]
        return sparse.csr_array((values.ravel(), where), shape=(shares.size, width))

    def stated(ratings: Codes) -> Floats:
        """Return the raters' own log probabilities, centred, or 0 where they state none."""
        if labels.probabilities is None:
            return np.zeros((len(ratings), n_classes))
        logs = np.log(labels.probabilities[ratings] + _FLOOR / n_classes)
        return np.nan_to_num(logs - logs.mean(axis=1, keepdims=True))

    heard = np.flatnonzero(inputs.heard)
    each = 1 / inputs.n[labels.item[heard]]
    chosen = labels.item[busy] * n_classes + labels.label[busy], column[busy]
    return {
        "prior": lambda: np.log(_prior(stage, inputs) + _FLOOR / n_classes).reshape(-1, 1),
        "vote": lambda: shares.reshape(-1, 1),
        "class": lambda: sparse.kron(np.ones((n_items, 1)), classes),
        "rater": lambda: sparse.csr_array((inputs.weight[busy], chosen), (shares.size, n_busy)),
        "confusion": lambda: sparse.kron(shares, classes),
        # Raters who grade high or low throughout still tell high items from low ones.
        "grade": lambda: np.outer(shares @ grade, grade).reshape(-1, 1),
        "rater_grade": lambda: summed(
            np.outer(grade[labels.label[busy]], grade), busy, column[busy], n_busy
        ),
        "class_grade": lambda: np.tile(np.column_stack([grade, grade**2]), (n_items, 1)),
        "features": lambda: features.reshape(-1, 1),
        "stated": lambda: summed(stated(heard) * each, heard, np.zeros_like(heard), 1),
        "rater_stated": lambda: summed(stated(busy), busy, column[busy], n_busy),
    }


def _terms(stage: Arrays, inputs: Inputs) -> list[Term]:
    columns = _columns(stage, inputs)
    priors = {name: stage[_TERM + name] for name in TERMS if _TERM + name in stage}
    return [Term(columns[name](), mean=mean, scale=scale) for name, (mean, scale) in priors.items()]
