from itertools import product

import numpy as np
import pytest
from scipy import stats

import bayescal as bc
from bayescal.risk.planning import mix_errors

COST, ACCURACY = {"low": 1, "high": 3}, {"low": 0.7, "high": 0.88}


def error_by_listing(accuracy, counts, shares):
    classes, each = len(shares), np.repeat(accuracy, counts)
    answers = np.array(list(product(range(classes), repeat=len(each))))
    likelihood = [
        np.where(answers == truth, each, (1 - each) / (classes - 1)).prod(axis=1)
        for truth in range(classes)
    ]
    return 1 - (np.transpose(likelihood) * shares).max(axis=1).sum()


@pytest.mark.parametrize(
    "shares", [[0.5, 0.5], [0.9, 0.1], [0.25] * 4, [0.5, 0.3, 0.2], [0.3, 0.2, 0.3, 0.2]]
)
@pytest.mark.parametrize("accuracy", [[0.6, 0.75, 0.9], [0.5, 0.7, 1.0], [0.8, 0.8, 0.8]])
def test_errors_are_those_of_listing_every_set_of_answers(accuracy, shares):
    errors = mix_errors(np.array(accuracy), [3, 2, 1], shares)
    for counts in np.ndindex(errors.shape):
        assert errors[counts] == pytest.approx(
            error_by_listing(accuracy, counts, shares), abs=1e-12
        )


@pytest.mark.parametrize(
    ("lows", "accuracy", "expected"),
    [(2, [0.7, 0.8], 0.1740), (3, [0.75, 0.85], 0.1000), (5, [0.72, 0.72], 0.1376)],
)
def test_the_oracles_risks_in_figure_2(lows, accuracy, expected):
    error = mix_errors(np.array(accuracy), [lows, 1], [0.5, 0.5])[lows, 1]
    assert error == pytest.approx(expected, abs=5e-5)


def test_one_level_gives_odd_majorities_up_to_the_limit():
    with pytest.warns(bc.ResultWarning, match="over 100 raters"):
        table = bc.risk.plan({"all": 0.1}, {"all": 0.6}, budget=1e300)
    assert table["all"].tolist() == list(range(1, 100, 2))
    np.testing.assert_allclose(
        table["error"], stats.binom.cdf(table["all"] // 2, table["all"], 0.6)
    )


def test_each_budget_gets_its_least_error():
    table = bc.risk.plan(COST, ACCURACY, budget=10)
    assert (table["cost"] == table["low"] + 3 * table["high"]).all()
    assert (table["error"].diff()[1:] < 0).all()
    for budget in range(1, 11):
        affordable = [(budget - 3 * high, high) for high in range(budget // 3 + 1)]
        least = min(error_by_listing([0.7, 0.88], mix, [0.5, 0.5]) for mix in affordable)
        assert table.query("cost <= @budget")["error"].iloc[-1] == pytest.approx(least)


def test_the_plan_ends_at_the_cheapest_mix_that_reaches_the_target():
    whole = bc.risk.plan(COST, ACCURACY, budget=40, classes=3)
    table = bc.risk.plan(COST, ACCURACY, target=0.002, classes=3)
    assert table["error"].iloc[-1] <= 0.002 < table["error"].iloc[-2]
    np.testing.assert_allclose(table, whole[: len(table)])


def test_limits_on_raters_and_budgets_that_round_badly():
    assert bc.risk.plan(COST, ACCURACY, budget=20, max_raters={"high": 1})["high"].max() == 1
    assert bc.risk.plan({"all": 0.1}, {"all": 0.7}, budget=0.3)["all"].tolist() == [1, 3]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"budget": 0.5}, "No rater is available"),
        ({"budget": 3, "target": 0.01}, "The least is 0.12, at a cost of 3"),
        ({"accuracy": {"low": 0.5, "high": 0.5}, "target": 0.1, "max_raters": 9}, "least is 0.5"),
        ({"target": 5}, "target"),
        ({"cost": {"low": 0, "high": 1}}, "above 0"),
        ({"accuracy": {"low": 0.7}}, "should name"),
        ({"accuracy": {"low": 0.3, "high": 0.8}}, "from 0.5 to 1"),
        ({"cost": {"cost": 1}}, "cannot be named"),
        ({"classes": 20, "shares": np.arange(1, 21) / 210, "budget": 60}, "too many mixes"),
    ],
)
def test_a_mistaken_plan_is_refused(change, message):
    with pytest.raises(bc.DataError, match=message):
        bc.risk.plan(**{"cost": COST, "accuracy": ACCURACY} | change)
