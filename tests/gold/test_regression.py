import numpy as np
import pytest
from scipy import linalg, optimize, special, stats

from bayescal.gold import regression
from bayescal.gold.correction import correct
from bayescal.gold.regression import Categorical, Design, Term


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
    mean, usual = np.array([1, 0, 2, 0, 0, 0, 0, 0.0]), np.array([0.3, 0.5])
    shape = np.eye(3) + 0.5

    def prior(log_variance):
        first, second = np.exp(log_variance)
        return linalg.block_diag(first * shape, second * np.eye(5))

    def loss(log_variance):
        spread = rows @ prior(log_variance) @ rows.T + np.eye(40)
        evidence = stats.multivariate_normal(rows @ mean, spread)
        return (log_variance + usual**2 / np.exp(log_variance)).sum() / 2 - evidence.logpdf(truth)

    precision = np.linalg.inv(prior(optimize.minimize(loss, [0, 0]).x))
    covariance = np.linalg.inv(rows.T @ rows + precision)
    terms = [Term(rows[:, :3], 0.3, mean[:3], shape), Term(rows[:, 3:], 0.5)]
    found = Design(terms).fit(Normal(rows, truth))
    assert found.mean == pytest.approx(covariance @ (rows.T @ truth + precision @ mean), abs=5e-3)
    assert found.covariance == pytest.approx(covariance, abs=5e-4)


def test_the_slopes_are_those_of_the_likelihood():
    rng = np.random.default_rng(0)
    weighted = np.eye(3)[rng.integers(3, size=10)] * rng.random((10, 1))
    likelihood, at = Categorical(rng.normal(size=(30, 4)), weighted), rng.normal(size=4)
    gradient, curvature = likelihood.slopes(at)
    assert gradient == pytest.approx(optimize.approx_fprime(at, likelihood.value), abs=1e-5)
    numeric = optimize.approx_fprime(at, lambda point: likelihood.slopes(point)[0])
    assert curvature == pytest.approx(-numeric, abs=1e-5)


ODDS = np.random.default_rng(0).normal(size=(150, 3))
TERMS = [Term(ODDS.reshape(-1, 1), mean=1.0), Term(np.tile(np.eye(3), (150, 1)))]
KNOWN = np.eye(3)[np.arange(150) % 3] * (np.arange(150) < 40)[:, None]


def test_without_known_answers_the_stage_is_its_prior():
    stage = correct(TERMS, 0 * KNOWN, seed=0)
    assert stage["predicted"] == pytest.approx(special.softmax(ODDS, axis=1))
    assert stage["covariance"] == pytest.approx(np.eye(4))
    assert correct(TERMS, KNOWN, seed=0)["plain"] == pytest.approx(stage["predicted"])


def test_much_gold_takes_a_sparse_route_to_the_same_answer(monkeypatch):
    dense = correct(TERMS, KNOWN, seed=0)["predicted"]
    monkeypatch.setattr(regression, "_DENSE_VALUES", 0)
    assert correct(TERMS, KNOWN, seed=0)["predicted"] == pytest.approx(dense)


def test_a_held_out_prediction_ignores_its_own_gold():
    changed = KNOWN.copy()
    changed[0] = np.roll(KNOWN[0], 1)
    before, after = (correct(TERMS, known, seed=0)["held_out"] for known in (KNOWN, changed))
    assert (before[0] == after[0]).all()
    assert not np.allclose(before[1:], after[1:])


def test_unequal_chances_do_not_shift_the_correction():
    rare = np.arange(1000) < 500
    chance, known = np.where(rare, 0.9, 0.1), np.eye(2)[rare * 1]
    stage = correct([Term(np.tile(np.eye(2), (1000, 1)), 10)], known, seed=0, chance=chance)
    assert stage["predicted"][0] == pytest.approx([0.9, 0.1], abs=1e-3)
