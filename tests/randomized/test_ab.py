import itertools

import numpy as np
import pytest

from bayescal.core.errors import DataError
from bayescal.randomized import ab_probability, ab_test, pair_probability


def success(better, worse, rule):
    """Average over every way to split and pair raters who would give these scores."""
    half = len(better) // 2
    return np.mean(
        [
            ab_probability(better[order[:half]], worse[order[half:]], rule=rule)
            for order in map(list, itertools.permutations(range(len(better))))
        ]
    )


@pytest.mark.parametrize(("raters", "panels"), [(2, 100), (4, 60), (6, 5)])
def test_the_randomized_rule_beats_a_coin_under_any_calibration(raters, panels):
    rng = np.random.default_rng(raters)
    for _ in range(panels):
        # Any two rising scores per rater lie on some increasing calibration function.
        worse = rng.normal(0, 10 ** rng.uniform(-1, 2), raters)
        assert success(worse + 10 ** rng.uniform(-2, 1, raters), worse, "randomized") > 0.5


@pytest.mark.parametrize("rule", ["sign", "mean", "median"])
@pytest.mark.parametrize("worse", [[0, 10], [0, 10, 100, 1000]])
def test_the_other_rules_are_a_coin_when_raters_are_far_apart(rule, worse):
    worse = np.array(worse, float)
    assert success(worse + 1, worse, rule) == pytest.approx(0.5, abs=1e-12)
    assert success(worse + 1, worse, "randomized") > 0.5 + 1e-6


def test_the_other_rules_win_when_raters_are_calibrated():
    worse = np.zeros(4)
    assert success(worse + 1, worse, "mean") == 1 > success(worse + 1, worse, "randomized")


@pytest.mark.parametrize("pairs", [1, 2, 3, 4])
def test_the_chance_is_that_of_winning_most_pairs(pairs):
    a, b = np.random.default_rng(pairs).normal(size=(2, pairs))
    chance = pair_probability(a, b)
    expected = sum(
        np.where(wins, chance, 1 - chance).prod() * (1 + np.sign(2 * sum(wins) - pairs)) / 2
        for wins in itertools.product([0, 1], repeat=pairs)
    )
    assert ab_probability(a, b) == pytest.approx(expected)


def test_the_rules_differ_as_their_names_say():
    a, b = [2, 3, 30], [1, 5, 6]
    assert [ab_test(a, b, rule=rule) for rule in ("sign", "mean", "median")] == [0, 0, 1]
    assert ab_probability([0.1, 0.2], [0.3, 0.0], rule="mean") == 0.5


def test_the_test_draws_with_that_chance():
    rng = np.random.default_rng(0)
    picks = [ab_test([7, 5], [4, 5], seed=rng) for _ in range(2000)]
    assert 1 - np.mean(picks) == pytest.approx(0.6875, abs=4 * 0.5 / 2000**0.5)


@pytest.mark.parametrize(("a", "b"), [([1, 2], [1]), ([], []), (1, 2), ([[1]], [[2]])])
def test_unequal_or_empty_groups_are_refused(a, b):
    with pytest.raises(DataError, match="equally many"):
        ab_test(a, b)


def test_an_unknown_rule_is_refused():
    with pytest.raises(DataError, match="median"):
        ab_test([1], [2], rule="mode")
