import math

import numpy as np
import pytest
from scipy import integrate, stats

from bayescal.core.errors import DataError
from bayescal.randomized import choose, pair_probability, success_probability


def identity(u):
    return u


def random_monotone(rng, low, high):
    """A strictly rising broken line on [0, 1], often steep in places and nearly flat in others."""
    ends = np.sort(rng.uniform(low, high, 2))
    steps = np.cumsum(np.r_[0, rng.gamma(0.3, size=8) + 1e-3])
    heights = ends[0] + steps / steps[-1] * (ends[1] - ends[0])
    return lambda x: np.interp(x, np.linspace(0, 1, 9), heights)


@pytest.mark.parametrize(
    ("g", "low", "high"), [(None, -20, 20), (identity, 0, 1), (lambda u: math.tanh(u / 2), 1, 10)]
)
def test_theorem_2_the_rule_beats_a_coin_under_any_monotone_calibration(g, low, high):
    rng = np.random.default_rng(0)
    for _ in range(150):
        f1, f2 = random_monotone(rng, low, high), random_monotone(rng, low, high)
        assert (success_probability(f1, f2, *rng.random((2, 10)), g=g) > 0.5).all()


# Each takes the items' scores and the rater of the first item, and returns the item it picks.
DETERMINISTIC = {
    "higher score": lambda y1, y2, rater: int(y2 > y1),
    "lower score": lambda y1, y2, rater: int(y2 < y1),
    "always the first": lambda y1, y2, rater: 0,
    "rater 0 decides": lambda y1, y2, rater: int(y1 < 5 if rater == 0 else y2 >= 5),
    "rater 1 is lenient": lambda y1, y2, rater: int(y2 - 3 > y1 if rater == 0 else y2 > y1 - 3),
    "posterior mean": lambda y1, y2, rater: int(0.4 * (y2 - 5) > 0.4 * (y1 - 5)),
}


@pytest.mark.parametrize("rule", DETERMINISTIC.values(), ids=DETERMINISTIC)
@pytest.mark.parametrize(("y1", "y2"), [(3, 8), (8, 3), (5, 5)])
def test_theorem_1_an_adversary_holds_any_deterministic_rule_to_a_coin(rule, y1, y2):
    # See what the rule picks, make the other item better, and shift the raters to match.
    x = (1, 0) if rule(y1, y2, 0) == 1 else (0, 1)
    f = (lambda q: q - x[0] + y1, lambda q: q - x[1] + y2)
    right = [rule(f[r](x[0]), f[1 - r](x[1]), r) == np.argmax(x) for r in (0, 1)]
    assert np.mean(right) <= 0.5
    assert success_probability(*f, *x) > 0.5


def test_exact_success_with_a_lenient_and_a_harsh_rater():
    f1, f2 = lambda x: 0.6 + 0.4 * x, lambda x: 0.4 * x
    assert success_probability(f1, f2, 0.2, 0.7, g=identity) == pytest.approx(0.6, abs=1e-12)
    assert success_probability(f2, f1, 0.7, 0.2, g=identity) == pytest.approx(0.6, abs=1e-12)


@pytest.mark.parametrize(
    ("shift", "fewer_errors"),
    [(0, 3 - 4 * math.log(2)), (1, 2 - math.log(2) - 3 * math.log(1.5))],
)
def test_exact_gain_over_a_coin_for_uniform_quality(shift, fewer_errors):
    def success(worse, better):
        return success_probability(identity, lambda x: x + shift, worse, better)

    mean = 2 * integrate.dblquad(success, 0, 1, 0, identity)[0]
    assert (mean - 0.5) / 0.5 == pytest.approx(fewer_errors, abs=1e-8)


def test_one_posterior_draw_is_the_rule_with_a_probit_g():
    prior, error, y = 1.5, 0.8, np.array([0.9, 0.2])
    shrink = prior**2 / (prior**2 + error**2)
    draws = np.random.default_rng(0).normal(shrink * y, error * shrink**0.5, (100_000, 2))
    c = (shrink / 2) ** 0.5 / error
    chance = pair_probability(*y, g=lambda u: 2 * stats.norm.cdf(c * u) - 1)
    assert (draws[:, 0] > draws[:, 1]).mean() == pytest.approx(chance, abs=4 * 0.5 / 100_000**0.5)


def test_probabilities_are_symmetric_and_broadcast():
    assert pair_probability(7, 4) == 0.875
    assert pair_probability([4, 7, 10], 7).tolist() == [0.125, 0.5, 0.875]
    assert pair_probability(2, 2, g=lambda u: 1 / (1 + math.exp(-u))) == 0.5


def test_choose_draws_with_that_probability():
    picks = choose(np.full(20_000, 7), 4, seed=0)
    assert (picks == 0).mean() == pytest.approx(0.875, abs=4 * (0.875 * 0.125 / 20_000) ** 0.5)
    assert (picks == choose(np.full(20_000, 7), 4, seed=0)).all()
    assert choose(0, 1, g=identity) == 1


@pytest.mark.parametrize(
    ("arguments", "g", "message"),
    [
        ((7, 4), identity, r"g\(3\) is 3"),
        ((7, 4), lambda u: -0.1, r"within \[0, 1\]"),
        ((7, 4), lambda u: math.nan, r"within \[0, 1\]"),
        (([7, 9], 4), lambda u: 1 / u, "must rise"),
        ((7, 4), 0.5, "Expected a function"),
        ((1e308, -1e308), None, "too large"),
        ((math.inf, 4), None, "y1 holds inf"),
        ((1, math.nan), None, "y2 holds nan"),
        (("good", 4), None, "must be numbers"),
        (([1, 2], [1, 2, 3]), None, "matching shape"),
    ],
)
def test_bad_input_is_refused(arguments, g, message):
    with pytest.raises(DataError, match=message):
        pair_probability(*arguments, g=g)


def test_equal_qualities_have_no_success_probability():
    with pytest.raises(DataError, match="neither item"):
        success_probability(identity, identity, 1, 1)


def test_a_bad_seed_is_refused():
    with pytest.raises(DataError, match="seed must be"):
        choose(7, 4, seed=-1)
