"""The rules for labels that do not sample, and their fits."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from itertools import pairwise
from math import isqrt
from numbers import Real
from typing import Any

import numpy as np
from scipy import optimize, sparse
from scipy.special import xlogy

from bayescal.core.errors import ConvergenceWarning, DataError, ResultWarning, warn
from bayescal.core.types import Codes, Floats, Mask
from bayescal.core.validation import whole_number
from bayescal.core.wording import listed
from bayescal.crowd.fit import LabelFit
from bayescal.crowd.mixture import Evidence, Mixture
from bayescal.crowd.patterns import fill_unused, vote_patterns
from bayescal.crowd.raters import share_with_interval
from bayescal.crowd.votes import (
    TIE,
    as_labels,
    as_numbers,
    by_name,
    checked_shares,
    class_shares,
    cross_count,
    gold_codes,
    leaders,
    log_odds,
    pin_gold,
    softmax,
    vote_counts,
)
from bayescal.data import Labels
from bayescal.data.labels import NO_GOLD
from bayescal.inference.rules import Estimator, Rule

# A lead of this much in log odds is certainty, to rounding.
_CERTAIN = 40.0


class VoteFit(LabelFit):
    """A fit whose probabilities are shares of the vote."""

    def _classify(self, labels: Labels, rater: Codes, level: Codes) -> Floats:
        votes = vote_counts(labels)
        return votes / votes.sum(axis=1, keepdims=True)

    @cached_property
    def _belief(self) -> Floats:
        best = self._settle_ties(leaders(self._proba))
        return best / best.sum(axis=1, keepdims=True)


class ExpertFit(VoteFit):
    """A fit whose probabilities are shares of the vote at each item's highest level."""

    def _classify(self, labels: Labels, rater: Codes, level: Codes) -> Floats:
        rank = _rank(level, self.data)
        highest = np.maximum.reduceat(rank, labels.item_start[:-1])
        votes = vote_counts(labels, rank == highest[labels.item])
        return votes / votes.sum(axis=1, keepdims=True)

    def _prefer(self, candidates: Mask, labels: Labels, level: Codes) -> Any:
        return _prefer_experts(candidates, labels, _rank(level, self.data))


class WeightedFit(LabelFit):
    """A fit that weighs each label by the log odds of its level's accuracy."""

    def __init__(
        self, data: Labels, rule: Rule, seed: int, accuracy: Floats, shares: Floats | None = None
    ) -> None:
        super().__init__(data, rule, seed)
        self._accuracy, self._shares = accuracy, shares

    def _classify(self, labels: Labels, rater: Codes, level: Codes) -> Floats:
        accuracy = self._accuracy
        if level.min() < 0:
            accuracy = np.append(accuracy, accuracy[self.data.level].mean())
        weights = log_odds(accuracy, labels.n_classes)
        prior = 0.0 if self._shares is None else np.log(self._shares)
        # A level that is never wrong, or never right, outweighs all below it and all that can err.
        for sure in np.flatnonzero(np.isinf(weights)):
            largest = np.abs(weights[np.isfinite(weights)]).max(initial=0)
            most = largest * np.diff(labels.item_start).max() + np.ptp(prior) + _CERTAIN
            weights[sure] = np.sign(weights[sure]) * most
        return softmax(vote_counts(labels, weights[level]) + prior)

    def _prefer(self, candidates: Mask, labels: Labels, level: Codes) -> Any:
        return _prefer_experts(candidates, labels, _rank(level, self.data))

    def _level_accuracy(self) -> Floats:
        # These rules give no interval, and one from agreement would claim too much.
        return np.array([self._accuracy] * 3)


class RaterWeightedFit(WeightedFit):
    """A fit that weighs each label by the log odds of its rater's accuracy."""

    def _classify(self, labels: Labels, rater: Codes, level: Codes) -> Floats:
        typical = np.append(self._level_accuracy()[0], self._accuracy[self.data.rater].mean())
        accuracy = np.where(rater < 0, typical[level], self._accuracy[rater])
        weights = log_odds(accuracy, labels.n_classes).clip(-_CERTAIN, _CERTAIN)
        prior = 0.0 if self._shares is None else np.log(self._shares)
        return softmax(vote_counts(labels, weights) + prior)

    def _rater_accuracy(self) -> Floats:
        return np.array([self._accuracy] * 3)

    def _level_accuracy(self) -> Floats:
        data = self.data
        means = share_with_interval(
            self._accuracy[data.rater], data.level, data.n_levels, self._tails
        )[0]
        return np.array([means] * 3)


def _rank(level: Codes, fitted: Labels) -> Codes:
    """Rank the levels from 1, with 0 for those outside the order."""
    return np.where(level < fitted.n_ordered_levels, level + 1, 0)


def _prefer_experts(candidates: Mask, labels: Labels, rank: Codes) -> Any:
    """Among tied classes keep those with most votes at the highest level, then at the next."""
    tied = candidates.sum(axis=1) > 1
    if not tied.any():
        return candidates
    kept = tied[labels.item]
    row, label, rank = (tied.cumsum() - 1)[labels.item[kept]], labels.label[kept], rank[kept]
    left = candidates[tied]
    for value in range(rank.max(), -1, -1):
        left = leaders(np.where(left, cross_count(row, label, left.shape, rank == value), -1))
    settled = candidates.copy()
    settled[tied] = left
    return settled


class LabelEstimator[Fit: LabelFit](Estimator[Labels, Fit]):
    """A rule that gives a point estimate of each item's class."""

    def _accept(self, data: Any) -> Labels:
        return as_labels(data)


@dataclass(frozen=True)
class MajorityVote(LabelEstimator[LabelFit]):
    """The class with the most votes. Probabilities are vote shares; the seed breaks ties."""

    def _fit(self, labels: Labels, seed: int) -> LabelFit:
        return VoteFit(labels, self, seed)


@dataclass(frozen=True)
class FollowExpert(LabelEstimator[LabelFit]):
    """The vote among each item's most expert labels. Lower levels only break ties."""

    def _fit(self, labels: Labels, seed: int) -> LabelFit:
        return ExpertFit(labels, self, seed)


@dataclass(frozen=True)
class Oracle(LabelEstimator[LabelFit]):
    """The best rule for one who knows each level's accuracy: a vote weighted by log odds.

    With K classes a label of accuracy p weighs ``log((K - 1) p / (1 - p))``. Ties go to
    the expert.

    Parameters
    ----------
    accuracy : mapping
        The chance that a label is right, by level. Data without expertise have the one
        level ``"all"``.
    shares : mapping, optional
        The share of each class; equal by default.
    by : {"level", "rater"}
        What the keys of `accuracy` name.

    Examples
    --------
    >>> rule = Oracle({"low": 0.7, "high": 0.8})
    """

    accuracy: Mapping[Any, float] = field(hash=False)
    _: KW_ONLY
    shares: Mapping[Any, float] | None = field(default=None, hash=False)
    by: str = "level"

    def __post_init__(self) -> None:
        if self.by not in ("level", "rater"):
            raise DataError(f"by must be 'level' or 'rater', not {self.by!r}.")
        object.__setattr__(self, "accuracy", as_numbers(self.accuracy, "accuracy", self.by))
        for level, value in self.accuracy.items():
            if not 0 <= value <= 1:
                raise DataError(f"The accuracy of {level!r} must be from 0 to 1, not {value}.")
        object.__setattr__(self, "shares", checked_shares(self.shares))

    def _fit(self, labels: Labels, seed: int) -> LabelFit:
        shares = None if self.shares is None else class_shares(self.shares, labels)
        by_level = self.by == "level"
        accuracy = by_name(self.accuracy, labels.levels if by_level else labels.raters, "accuracy")
        return (WeightedFit if by_level else RaterWeightedFit)(labels, self, seed, accuracy, shares)


# Added to every count, so that a class that a rater never met gives no 0 / 0.
_FLOOR = 1e-10


class EMFit(LabelFit):
    """A fit by `EM`.

    Attributes
    ----------
    converged : bool
        Whether the likelihood stopped rising within the iterations allowed.
    iterations : int
        The number of iterations taken.
    log_likelihood : float
        The marginal log-likelihood reached.
    """

    def __init__(
        self, data: Labels, rule: "EM", seed: int, estimate: Mixture, history: list[float]
    ) -> None:
        super().__init__(data, rule, seed)
        self._estimate = estimate
        self.converged = _has_converged(history, rule.tolerance * len(data))
        self.iterations, self.log_likelihood = len(history), history[-1]

    def _classify(self, labels: Labels, rater: Codes, level: Codes) -> Floats:
        shares, confusions = self._estimate.weights, self._estimate.response
        work = np.bincount(self.data.rater, minlength=self.data.n_raters)
        newcomer = np.average(confusions, axis=0, weights=work, keepdims=True)
        return Evidence(labels, rater + 1).proba(Mixture(shares, np.vstack([newcomer, confusions])))

    def _reference(self) -> Floats:
        return self._proba

    def _confusions(self, raters: Codes) -> Floats:
        return self._estimate.response[raters]

    def _summary(self) -> list[str]:
        outcome = "converged" if self.converged else "had not converged"
        return [*super()._summary(), f"EM {outcome} after {self.iterations:,} iterations."]


@dataclass(frozen=True, kw_only=True)
class EM(LabelEstimator[EMFit]):
    """A confusion matrix for each rater, by maximising the marginal likelihood.

    It starts from the vote shares and climbs to a local maximum. It pools nothing and ignores
    expertise, so with few labels per rater its probabilities are far too sure.

    Parameters
    ----------
    max_iterations : int
        When to give up, with a warning.
    tolerance : float
        Stop once an iteration raises the log-likelihood per label by less than this.

    References
    ----------
    Dawid and Skene (1979). Maximum likelihood estimation of observer error-rates using the EM
    algorithm. Applied Statistics 28, 20-28.
    """

    max_iterations: int = 1000
    tolerance: float = 1e-7

    def __post_init__(self) -> None:
        whole_number("max_iterations", self.max_iterations, least=1)
        if not isinstance(self.tolerance, Real) or not self.tolerance > 0:
            raise DataError(f"tolerance must be a positive number, not {self.tolerance!r}.")

    def _fit(self, labels: Labels, seed: int) -> EMFit:
        n_classes, evidence = labels.n_classes, Evidence(labels, labels.rater)
        said = sparse.csr_array(
            (np.ones(len(labels)), (labels.rater * n_classes + labels.label, labels.item)),
            shape=(labels.n_raters * n_classes, labels.n_items),
        )
        unknown = gold_codes(labels) == NO_GOLD
        proba = pin_gold(_normalised(vote_counts(labels)), labels)
        history: list[float] = []
        while len(history) < self.max_iterations:
            tallies = (said @ proba).reshape(-1, n_classes, n_classes).transpose(0, 2, 1)
            estimate = Mixture(_normalised(unknown @ proba), _normalised(tallies))
            proba, log_likelihood = evidence.weigh(estimate)
            history.append(float(log_likelihood.sum()))
            if _has_converged(history, self.tolerance * len(labels)):
                break
        fit = EMFit(labels, self, seed, estimate, history)
        if not fit.converged:
            warn(
                f"EM had not converged after {fit.iterations:,} iterations. Raise max_iterations=.",
                ConvergenceWarning,
            )
        for finding in fit.findings:
            warn(str(finding), ResultWarning)
        return fit


def _has_converged(history: list[float], tolerance: float) -> bool:
    return len(history) > 1 and history[-1] - history[-2] < tolerance


def _normalised(counts: Any) -> Floats:
    counts = counts + _FLOOR
    return counts / counts.sum(axis=-1, keepdims=True)


@dataclass(frozen=True)
class ExactMLE(LabelEstimator[LabelFit]):
    """The global maximum of the likelihood over the answers and ordered accuracies together.

    The best answers depend on two accuracies only through the ratio of their weights, so there
    are finitely many candidate rules. Each is tried with its own best accuracies. That is exact
    for any number of labels and classes; more than two levels are refused. Ties go to the expert.

    This is not `EM`, which sums the answers out. It is inadmissible: it often declares the expert
    perfect, however many items there are.

    References
    ----------
    Rastogi, Stelmakh, Shah and Balakrishnan. No Rose for MLE: Inadmissibility of MLE for
    Evaluation Aggregation Under Levels of Expertise.
    """

    def _fit(self, labels: Labels, seed: int) -> LabelFit:
        used = np.flatnonzero(np.bincount(labels.level))
        if len(used) > 2:
            raise DataError(
                f"ExactMLE is exact for one or two levels of expertise, and these labels have "
                f"{len(used)}: {listed(labels.levels[used])}. Merge some, or use Expertise or "
                "PlugIn."
            )
        # A blank level is listed last but has no rank, so it goes first: it wins no tie.
        ordered = used[-1] < labels.n_ordered_levels
        step = 1 if ordered else -1
        used = used[::step]
        patterns = vote_patterns(labels)
        votes, rows = patterns.votes[..., used], np.arange(len(patterns.count))
        right = patterns.gold_right[used] + [
            patterns.count @ votes[rows, (votes @ weights).argmax(axis=1)]
            for weights in _candidate_weights(votes)
        ]
        accuracy, likelihood = _maximise(right, patterns.total[used], labels.n_classes, ordered)
        best = accuracy[np.argmax(np.isclose(likelihood, likelihood.max(), rtol=1e-13, atol=TIE))]
        return WeightedFit(labels, self, seed, fill_unused(best[::step], labels))


def _candidate_weights(votes: Floats) -> Floats:
    """Return weights for every distinct weighted vote, from the most deferential to the least."""
    if votes.shape[2] == 1:
        return np.ones((1, 1))
    # The winner of a pattern changes only where two of its classes tie.
    ties = [np.zeros(1)]
    for slot in range(1, votes.shape[1]):
        low, high = (votes[:, :slot] - votes[:, slot, None]).reshape(-1, 2).T
        opposed = low * high < 0
        ties.append(np.unique(-high[opposed] / low[opposed]))
    edges = np.unique(np.concatenate(ties))
    ratios = (edges + np.append(edges[1:], edges[-1] + 1)) / 2
    return np.column_stack([ratios, np.ones(len(ratios))])


def _maximise(right: Any, total: Any, n_classes: int, ordered: bool) -> tuple[Floats, Floats]:
    """Return the best accuracies given the labels that are right, and their log-likelihood."""
    accuracy = right / total
    if ordered:
        pooled = right.sum(axis=-1, keepdims=True) / total.sum(axis=-1, keepdims=True)
        accuracy = np.where(accuracy[..., :1] > accuracy[..., -1:], pooled, accuracy)
    accuracy = np.maximum(accuracy, 1 / n_classes)
    terms = xlogy(right, accuracy) + xlogy(total - right, (1 - accuracy) / (n_classes - 1))
    return accuracy, terms.sum(axis=-1)


@dataclass(frozen=True, kw_only=True)
class PlugIn(LabelEstimator[LabelFit]):
    """The vote weighted by accuracies that are estimated from how often labels agree.

    With several low labels and one high label per item this is Algorithm 1 of the paper. Any
    other design is fitted to its agreement rates by least squares, or refused if they do not
    identify the accuracies. Ties go to the expert.

    Parameters
    ----------
    split : bool
        Estimate from the first square root of the items only, as the paper's proof does: half
        for two low labels' agreement, half for the first low label's with the high one.

    References
    ----------
    Rastogi, Stelmakh, Shah and Balakrishnan. No Rose for MLE: Inadmissibility of MLE for
    Evaluation Aggregation Under Levels of Expertise.
    """

    split: bool = False

    def _fit(self, labels: Labels, seed: int) -> LabelFit:
        used = np.flatnonzero(np.bincount(labels.level))
        chance, n_ordered = 1 / labels.n_classes, int((used < labels.n_ordered_levels).sum())
        if self.split:
            skill = _two_skills(*_rescale(_split_agreement(labels, used), chance))
        else:
            pairs = _count_pairs(labels, labels.item, used)
            agreeing = _count_pairs(labels, labels.item * labels.n_classes + labels.label, used)
            _refuse_unidentified(pairs, labels.levels[used])
            product = _rescale(agreeing / np.maximum(pairs, 1), chance)
            if n_ordered == len(used) == 2 and pairs[1, 1] == 0:
                skill = _two_skills(*product[0])
            else:
                skill = _least_squares(product, pairs)
                if n_ordered:
                    skill[:n_ordered] = optimize.isotonic_regression(skill[:n_ordered]).x
        accuracy = 1 - (1 - chance) * (1 - skill)
        return WeightedFit(labels, self, seed, fill_unused(accuracy, labels))


def _rescale(agreement: Any, chance: float) -> Floats:
    return (agreement - chance) / (1 - chance)


def _two_skills(low_low: Any, low_high: Any) -> Floats:
    """Steps 1 to 3 of Algorithm 1. Low labels at chance leave the expert to be followed."""
    low = np.sqrt(np.maximum(low_low, 0))
    high = np.minimum(1, np.where(low > 0, low_high / np.where(low > 0, low, 1), low_high > 0))
    return np.maximum(0, np.where(low > high, (low + high) / 2, [low, high]))


def _count_pairs(labels: Labels, group: Codes, used: Codes) -> Floats:
    """Count the ordered pairs of labels within a group, by the levels of the two."""
    counts = sparse.csr_array((np.ones(len(labels)), (group, labels.level)))
    pairs = (counts.T @ counts).toarray() - np.diag(np.bincount(labels.level))
    return pairs[np.ix_(used, used)]


def _refuse_unidentified(pairs: Floats, levels: Any) -> None:
    """Products of skills fix a level's own only if a chain of odd length leads back to it."""
    linked = pairs > 0
    odd = linked
    for _ in levels:
        odd = odd | (odd @ linked @ linked)
    if not odd.diagonal().all():
        raise DataError(
            f"Agreement rates do not identify the accuracy of {listed(levels[~odd.diagonal()])}: "
            "they give at most a product of two accuracies. PlugIn needs items with two labels "
            "at one level, or three levels that meet. Use Expertise, whose prior fills the gap."
        )


def _least_squares(product: Floats, pairs: Floats) -> Floats:
    if len(pairs) == 1:
        return np.sqrt(np.maximum(product[0], 0))
    a, b = np.nonzero(pairs)
    weight = np.sqrt(pairs[a, b] / pairs.sum())
    return optimize.least_squares(
        lambda skill: weight * (skill[a] * skill[b] - product[a, b]),
        np.full(len(pairs), 0.5),
        bounds=(0, 1),
        gtol=1e-12,
    ).x


def _split_agreement(labels: Labels, used: Codes) -> Floats:
    half = isqrt(labels.n_items) // 2
    starts = labels.item_start[: 2 * half + 1]
    rows = [slice(start, stop) for start, stop in pairwise(starts)]
    low = [labels.label[row][labels.level[row] == used[0]] for row in rows]
    high = [labels.label[row][labels.level[row] == used[-1]] for row in rows]
    two_levels = len(used) == 2 and used[-1] < labels.n_ordered_levels
    if not (two_levels and half and min(map(len, low)) >= 2 and min(map(len, high)) >= 1):
        raise DataError(
            "PlugIn(split=True) needs two levels of expertise, and at least 4 items that each "
            "have two low labels and a high one. Leave split out for other designs."
        )
    low_low = [given[0] == given[1] for given in low[:half]]
    low_high = [low[item][0] == high[item][0] for item in range(half, 2 * half)]
    return np.mean([low_low, low_high], axis=1)
