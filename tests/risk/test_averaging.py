import pytest
from scipy import stats

import bayescal as bc
from tests.risk.designs import design, fixed, learners
from tests.support import z_limit

# The mean of the larger of two uniform accuracies is 5/6; the majority's error integrates to 1/5.
OVER_THE_TRIANGLE = [1 / 5, 1 / 6]


@pytest.mark.parametrize(
    ("items", "expected"),
    [
        (30, [0.0119, 0.0236, 0.0107]),
        (100, [0.0124, 0.0206, 0.0081]),
        (1000, [0.0127, 0.0105, 0.0032]),
        pytest.param(10_000, [0.0128, 0.0039, 0.0008], marks=pytest.mark.slow),
    ],
)
def test_reference_regrets_over_the_triangle(items, expected):
    regret = bc.risk.bayes_risk(learners(), design(items))["regret"]
    assert regret.tolist() == pytest.approx(expected, abs=0.0003)
    if items == 1000:
        assert regret["bayes"] <= min(regret["mle"], regret["plug-in"]) / 3


def test_integration_and_simulation_both_give_the_closed_form():
    assert bc.risk.bayes_risk(fixed(), design())["risk"].tolist() == pytest.approx(
        OVER_THE_TRIANGLE
    )
    options = {"method": "simulate", "trials": 300, "seed": 0, "oracle": True}
    simulated = bc.risk.bayes_risk(fixed(), design(), **options)
    integrated = bc.risk.bayes_risk(fixed(), design(), oracle=True)
    for column, error in ("risk", "se"), ("regret", "regret_se"):
        assert (abs(simulated - integrated)[column] <= z_limit(5) * simulated[error]).all()


@pytest.mark.parametrize(
    "prior",
    [
        {"accuracy_high": stats.uniform(0.9, 0.1)},
        lambda rng: {"accuracy": {"low": 0.7, "high": rng.uniform(0.9, 1)}},
    ],
)
def test_each_trial_draws_from_a_users_prior(prior):
    expert = bc.risk.bayes_risk(fixed(), design(), prior, trials=60, seed=0).loc["expert"]
    assert abs(expert["risk"] - 0.05) < z_limit() * expert["se"]
    assert expert["regret"] == 0  # which the scenario's own oracle would not give


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"scenario": bc.simulate.Panel()}, "Only a Crowd has a default"),
        ({"prior": {"accuracy_low": 0.6}}, "SciPy distributions"),
        ({"prior": lambda rng: 0.6}, "dict by name"),
        ({"prior": {"skill": stats.uniform()}}, "no parameter 'skill'"),
        ({"prior": lambda rng: {}, "method": "exact"}, "not the default"),
    ],
)
def test_a_mistaken_prior_is_refused(change, message):
    with pytest.raises(bc.DataError, match=message):
        bc.risk.bayes_risk(**{"rules": fixed(), "scenario": design()} | change)
