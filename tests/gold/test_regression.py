import numpy as np
import pytest
from scipy import optimize, stats

import bayescal as bc
from bayescal.crowd.gold import correction
from bayescal.crowd.gold.correction import Correction
from bayescal.gold.regression import Design, Term


class Normal:
    def __init__(self, rows, truth):
        self.rows, self.truth = rows, truth

    def value(self, at):
        return -((self.truth - self.rows @ at) ** 2).sum() / 2

    def slopes(self, at):
        return self.rows.T @ (self.truth - self.rows @ at), self.rows.T @ self.rows


def test_the_scales_maximise_the_exact_evidence():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(40, 8))
    truth = rows[:, :3] @ [2, -1, 3] + rng.normal(size=40)
    sizes, mean, usual = [3, 5], np.repeat([1.0, 0], [3, 5]), np.array([0.3, 0.5])

    def loss(log_variance):
        variance = np.repeat(np.exp(log_variance), sizes)
        evidence = stats.multivariate_normal(rows @ mean, rows * variance @ rows.T + np.eye(40))
        return (log_variance + usual**2 / np.exp(log_variance)).sum() / 2 - evidence.logpdf(truth)

    precision = 1 / np.repeat(np.exp(optimize.minimize(loss, [0, 0]).x), sizes)
    covariance = np.linalg.inv(rows.T @ rows + np.diag(precision))
    terms = [Term(rows[:, :3], 0.3, mean=1.0), Term(rows[:, 3:], 0.5)]
    found = Design(terms).fit(Normal(rows, truth))
    assert found.mean == pytest.approx(covariance @ (rows.T @ truth + precision * mean), abs=5e-3)
    assert found.covariance == pytest.approx(covariance, abs=5e-4)


@pytest.fixture(scope="module")
def stage():
    labels, truth = bc.simulate.Crowd(150, {"all": 3}, {"all": 0.7}, classes=3).sample(seed=0)
    first = bc.crowd.EM().fit(labels, seed=0).proba.to_numpy()
    known = np.eye(3)[labels.classes.get_indexer(truth.labels)]
    known[40:] = 0
    return labels, first, known


def test_the_slopes_are_those_of_the_likelihood():
    rng = np.random.default_rng(0)
    likelihood = correction._Categorical(
        Design([Term(rng.normal(size=(30, 4)), 1)]).matrix, np.eye(3)[rng.integers(3, size=10)]
    )
    at = rng.normal(size=4)
    gradient, curvature = likelihood.slopes(at)
    assert gradient == pytest.approx(optimize.approx_fprime(at, likelihood.value), abs=1e-5)
    numeric = optimize.approx_fprime(at, lambda point: likelihood.slopes(point)[0])
    assert curvature == pytest.approx(-numeric, abs=1e-5)


def test_much_gold_takes_a_sparse_route_to_the_same_answer(stage, monkeypatch):
    dense = Correction(*stage).proba
    monkeypatch.setattr(correction, "_DENSE_VALUES", 0)
    assert Correction(*stage).proba == pytest.approx(dense)


def test_a_held_out_prediction_ignores_its_own_gold(stage):
    labels, first, known = stage
    changed = known.copy()
    changed[0] = np.roll(known[0], 1)
    before, after = (Correction(labels, first, gold).held_out(0) for gold in (known, changed))
    assert (before[0] == after[0]).all()
    assert not np.allclose(before[1:], after[1:])
