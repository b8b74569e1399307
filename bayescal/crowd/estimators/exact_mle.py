"""The joint maximum-likelihood estimate of the answers and the accuracies."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import xlogy

from bayescal.core.errors import DataError
from bayescal.core.types import Floats
from bayescal.core.wording import listed
from bayescal.crowd.estimators.voting import LabelEstimator
from bayescal.crowd.patterns import fill_unused, vote_patterns
from bayescal.crowd.results.fit import LabelFit
from bayescal.crowd.results.point import WeightedFit
from bayescal.crowd.votes import TIE
from bayescal.data import Labels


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
