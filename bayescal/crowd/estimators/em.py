"""The classical estimate of Dawid and Skene (1979)."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from bayescal.core.errors import ConvergenceWarning, DataError, warn
from bayescal.core.types import Codes, Floats
from bayescal.core.validation import whole_number
from bayescal.crowd.estimators.voting import LabelEstimator
from bayescal.crowd.models.mixture import Evidence, Mixture
from bayescal.crowd.results.fit import LabelFit
from bayescal.crowd.votes import gold_codes, pin_gold, vote_counts
from bayescal.data import Labels
from bayescal.data.labels import NO_GOLD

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
        fit._warn_of_overruled_unanimity()
        return fit


def _has_converged(history: list[float], tolerance: float) -> bool:
    return len(history) > 1 and history[-1] - history[-2] < tolerance


def _normalised(counts: Any) -> Floats:
    counts = counts + _FLOOR
    return counts / counts.sum(axis=-1, keepdims=True)
