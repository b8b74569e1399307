from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from bayescal.crowd import BayesianLabelFit, Expertise, OneCoin
from bayescal.crowd.mixture import Evidence, Mixture
from tests.crowd.made_up import answers, crowd, from_table, written
from tests.support import FALSE_ALARM, z_limit


def failed(check):
    return check.table.loc[~check.table["ok"], "check"].tolist()


@pytest.mark.slow
def test_predictive_checks_seldom_fail_when_the_model_is_right():
    sets = [crowd(100, [0.7] * 3 + [0.9], seed=s, level=[0, 0, 0, 1])[0] for s in range(30)]
    fits = [Expertise().fit(labels, seed=0) for labels in sets]
    checks = [fit.check_predictions(seed=1) for fit in fits]
    # Each of the four checks may fail one time in a hundred.
    assert sum(not check.ok for check in checks) <= stats.binom.isf(FALSE_ALARM, 30, 0.04)
    assert checks[0].table.equals(fits[0].check_predictions(seed=1).table)


def test_predictive_checks_see_hard_items():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=600)
    table = np.vstack(
        [answers(truth[:300], [0.98] * 7, 2, rng), answers(truth[300:], [0.55] * 7, 2, rng)]
    )
    check = Expertise().fit(from_table(table), seed=0).check_predictions()
    assert "spread of agreement" in failed(check)
    assert "harder than others" in check.explanation


def test_predictive_checks_see_a_rater_who_favours_a_class():
    rng = np.random.default_rng(0)
    table = answers(rng.integers(2, size=500), [0.8] * 6, 2, rng)
    table[rng.random(500) < 0.4, 4] = 0
    check = Expertise().fit(from_table(table), seed=0).check_predictions()
    assert "oddest rater" in failed(check)
    assert check.table["rater"].iloc[-1] == 4


def test_agreement_is_not_checked_without_pairs_of_labels():
    check = Expertise().fit(written(["a", "b"] * 5), seed=0).check_predictions()
    assert check.table["check"].tolist() == ["use of the classes", "oddest rater"]


def test_chains_in_opposite_labellings_are_reported():
    labels, _ = crowd(200, [0.9, 0.9, 0.9, 0.15, 0.15], seed=0)
    fit = OneCoin().fit(labels, seed=0, draws=300, chains=1)
    assert "labellings" not in fit.diagnose().explanation
    draws = {name: np.repeat(values, 2, axis=0) for name, values in fit.posterior.draws.items()}
    # Mirror every rater's accuracy in the second chain, which leaves the likelihood as it is.
    typical = np.log((1 + draws["skill"][1]) / (1 - draws["skill"][1])).reshape(-1, 1)
    draws["rater_z"][1] = -draws["rater_z"][1] - 2 * typical / draws["rater_sd"][1, :, None]
    stuck = BayesianLabelFit(labels, fit.rule, replace(fit.posterior, draws=draws), 0).diagnose()
    assert not stuck.ok
    assert "stuck in different labellings" in stuck.explanation


def test_a_mixture_of_subtypes_is_weighed_and_simulated_as_defined():
    rng = np.random.default_rng(0)
    weights, classes = np.array([0.2, 0.5, 0.3]), np.array([0, 0, 1])
    mixture = Mixture(weights, rng.dirichlet([2, 2], (2, 3)), classes)
    table = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    joint = weights * (mixture.response[0][:, table[:, 0]] * mixture.response[1][:, table[:, 1]]).T
    labels = from_table(table)
    proba, log_likelihood = Evidence(labels, labels.rater).weigh(mixture)
    assert np.exp(log_likelihood) == pytest.approx(joint.sum(axis=1))
    assert proba[:, 1] == pytest.approx(joint[:, 2] / joint.sum(axis=1))
    by_class = mixture.confusion()[:, [0, 1], [0, 1]]
    assert mixture.accuracy() == pytest.approx(by_class @ [0.7, 0.3])

    given_gold = joint[:, :2].sum(axis=1) / 0.7
    gold = from_table(table, gold=np.zeros(4, dtype=int))
    assert np.exp(Evidence(gold, gold.rater).log_likelihood(mixture)) == pytest.approx(given_gold)
    many = from_table(np.zeros((40_000, 2), dtype=int), gold=np.zeros(40_000, dtype=int))
    shares = np.bincount(mixture.simulate(many, many.rater, rng).reshape(-1, 2) @ [2, 1]) / 40_000
    assert shares == pytest.approx(given_gold, abs=z_limit(4) * 0.5 / 200)
