import numpy as np
import pytest
from scipy import stats

from bayescal import ResultWarning
from bayescal.crowd.gold.shares import PosteriorShares
from bayescal.gold.means import PredictionPowered, difference

TRIALS = 300
SLACK = 3 * np.sqrt(0.09 / TRIALS)


def with_gold(truth, count, rng):
    known = np.full(len(truth), np.nan)
    chosen = rng.choice(len(truth), count, replace=False)
    known[chosen] = truth[chosen]
    return known


@pytest.mark.parametrize(
    ("rate", "missed", "invented"),
    [(0.3, 0.05, 0.3), (0.3, 0.9, 0.9), (0.5, 0.5, 0.5), (0.04, 0.3, 0.01), (0.5, 0.04, 0)],
    ids=["biased", "backwards", "useless", "rare", "nearly perfect"],
)
def test_a_rate_is_covered_whatever_the_judge(rate, missed, invented):
    rng, covered = np.random.default_rng(0), 0
    for _ in range(TRIALS):
        truth = rng.random(1000) < rate
        said = rng.random(1000) < np.where(truth, 1 - missed, invented)
        estimator = PredictionPowered(said * 1.0, with_gold(truth, 100, rng), share=True)
        (mean,) = estimator.means([np.arange(1000)])
        covered += mean.lower <= rate <= mean.upper
    assert abs(covered / TRIALS - 0.9) < SLACK


def test_a_useless_prediction_leaves_the_t_interval_of_the_gold():
    gold = with_gold(np.random.default_rng(0).normal(size=200), 20, np.random.default_rng(1))
    (mean,) = PredictionPowered(np.ones(200), gold, share=False).means([np.arange(200)])
    expected = stats.ttest_1samp(gold, 0, nan_policy="omit").confidence_interval(0.9)
    assert (mean.lower, mean.upper) == pytest.approx(expected)


def test_pairing_narrows_a_difference_and_still_covers():
    rng, found = np.random.default_rng(0), []
    groups, pairs = np.arange(400).reshape(2, -1), (np.arange(200),) * 2
    for _ in range(TRIALS):
        truth = (rng.normal(0, 2, 200) + rng.normal([[0.5], [0]], 0.5, (2, 200))).ravel()
        said = truth + rng.normal(1, 0.3, 400)
        means = PredictionPowered(said, with_gold(truth, 80, rng), share=False).means(groups)
        found.append([difference(*means, pairs), difference(*means, None)])
    _, lower, upper = np.transpose(found)
    assert abs(((lower[0] < 0.5) & (upper[0] > 0.5)).mean() - 0.9) < SLACK
    assert (upper - lower)[0].mean() < (upper - lower)[1].mean() / 2


def test_gold_that_the_judges_can_tell_from_the_rest_is_doubted():
    said = np.linspace(0, 1, 1000)
    with pytest.warns(ResultWarning, match="does not look like a random sample"):
        PredictionPowered(said, np.where(said > 0.9, 1, np.nan), share=True).means(
            [np.arange(1000)]
        )


def test_with_certain_answers_a_groups_share_has_jeffreys_interval():
    proba = np.repeat([1.0, 0, 1, 0], [3, 37, 100, 100])
    (mean,) = PosteriorShares(proba, [proba] * 2, proba < 0).means([np.arange(40)])
    expected = stats.beta(3.5, 37.5).ppf([0.05, 0.5, 0.95])
    assert (mean.lower, mean.value, mean.upper) == pytest.approx(expected, abs=1e-3)


def test_groups_shares_are_not_drawn_toward_each_other():
    rng, groups, covered = np.random.default_rng(0), np.arange(600).reshape(2, -1), []
    for _ in range(TRIALS):
        said = (rng.random(600) < np.repeat([0.8, 0.2], 300)) ^ (rng.random(600) < 0.25)
        proba = np.where(said, 0.75, 0.25)
        # The fit's probabilities are those of equal shares, as its items' are.
        proba = np.append(proba, 1 - proba)
        means = PosteriorShares(proba, [proba] * 2, proba < 0).means(groups)
        _, lower, upper = difference(*means, None)
        covered.append(lower < 0.6 < upper)
    assert abs(np.mean(covered) - 0.9) < SLACK
