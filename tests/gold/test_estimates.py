"""The intervals, on arrays that a correct model would give, so that many trials are cheap."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayescal as bc
from bayescal.gold import estimates
from bayescal.gold.sampling import sample_gold

TRIALS = 200
SLACK = 3 * np.sqrt(0.09 / TRIALS)
N = 1000
IS_B, TOPIC = np.arange(N) % 2, np.arange(N) // 25
FRAME = pd.DataFrame(
    {"item": range(N), "rater": 0, "system": IS_B, "topic": TOPIC, "pair": np.arange(N) // 2}
)
KEPT = {"covariates": ["system", "topic", "pair"]}
LABELS = bc.read_labels(FRAME.assign(label=IS_B), **KEPT)
SCORES = bc.read_scores(FRAME.assign(score=np.arange(N) / N), **KEPT)


def both(share):
    return np.column_stack([1 - share, share])


def drawn(rng, count=100):
    return np.isin(np.arange(N), rng.choice(N, count, replace=False))


def gold_rates(truth, said, known, chance=None, ci_prob=0.9, cluster=None):
    chance = None if chance is None else np.where(known, chance, np.nan)
    gold = np.where(known, truth, -1)
    data = replace(LABELS, gold=gold, gold_is_random=True, gold_chance=chance, cluster=cluster)
    answers = both(truth * 1.0) * known[:, None]
    return estimates.rates_from_gold(data, 1, answers, both(said), both(said), ci_prob)


def model_rates(proba, cluster=None, label=None, prior=None):
    # Unless told otherwise, every item has had a label of each class.
    if label is None:
        data = replace(LABELS, item=np.arange(2 * N) // 2, label=np.arange(2 * N) % 2)
    else:
        data = replace(LABELS, label=label)
    data, proba = replace(data, cluster=cluster), both(proba)
    return estimates.rates_from_posterior(data, 1, 0 * proba, proba, [proba], 0.9, prior)


def gold_means(truth, said, known, data=SCORES):
    data = replace(data, gold=np.where(known, truth, np.nan), gold_is_random=True)
    stage = {"held_out": said, "plain": said, "rescaled": np.zeros(1)}
    return estimates.means_from_gold(data, stage, 0.9)


def posterior(said, accuracy):
    """The probabilities of one rater's items, at the share that best explains the labels."""
    share = (said.mean() + accuracy - 1) / (2 * accuracy - 1)
    return special.expit(special.logit(share) + special.logit(accuracy) * (2 * said - 1))


def bounds(found):
    return np.ravel(found[["lower", "upper"]])[:2]


def coverage(intervals, value):
    lower, upper = np.transpose(intervals)
    return ((lower <= value) & (value <= upper)).mean(axis=-1)


@pytest.mark.parametrize(
    ("rate", "missed", "invented"),
    [(0.3, 0.05, 0.3), (0.3, 0.9, 0.9), (0.04, 0.3, 0.01), (0.5, 0.04, 0)],
    ids=["biased", "backwards", "rare", "nearly perfect"],
)
def test_a_rate_is_covered_whatever_the_judge(rate, missed, invented):
    rng, found = np.random.default_rng(0), []
    for _ in range(TRIALS):
        truth = rng.random(N) < rate
        said = rng.random(N) < np.where(truth, 1 - missed, invented)
        found.append(bounds(gold_rates(truth, said * 1.0, drawn(rng)).table(None)))
    assert abs(coverage(found, rate) - 0.9) < SLACK


@pytest.mark.parametrize("gold", [False, True], ids=["no gold", "gold"])
@pytest.mark.parametrize("kind", ["rate", "mean"])
def test_clustered_items_are_covered_and_so_are_their_differences(kind, gold):
    rng, found = np.random.default_rng(0), []
    for _ in range(TRIALS):
        level = (rng.beta(0.6, 1.4, (40, 2)) + rng.beta(0.6, 1.4, (40, 1)))[TOPIC, IS_B] / 2
        if kind == "rate":
            truth = rng.random(N) < level
            proba = posterior(truth ^ (rng.random(N) < 0.1), 0.9)
            estimator = (
                gold_rates(truth, proba, drawn(rng, 200), cluster="topic")
                if gold
                else model_rates(proba, "topic")
            )
        else:
            truth = rng.normal(level, 0.2)
            data = replace(SCORES, score=rng.normal(truth, 0.1), cluster="topic")
            estimator = (
                gold_means(truth, data.score + IS_B, drawn(rng, 200), data)
                if gold
                else estimates.means_from_scores(data, np.zeros((1, 1)), 0.9)
            )
        gap = estimator.difference("system", None, None)
        found.append([bounds(estimator.table(None)) - 0.3, bounds(gap)])
    assert abs(coverage(found, 0) - 0.9).max() < SLACK
    assert "clusters by 'topic'" in gap.attrs["assumes"]


def test_equal_clusters_give_the_t_interval_of_their_means():
    spread = np.random.default_rng(0).normal(size=20)
    score = np.append(spread, -spread)[TOPIC] + (np.arange(N) % 25 - 12) / 100
    data = replace(SCORES, score=score, cluster="topic")
    estimator = estimates.means_from_scores(data, np.zeros((1, 1)), 0.8)
    expected = stats.ttest_1samp(np.append(spread, -spread), 0).confidence_interval(0.8)
    assert bounds(estimator.table(None)) == pytest.approx(expected)
    # The mean of one cluster is of that cluster alone.
    expected = stats.ttest_1samp(score[:25], 0).confidence_interval(0.8)
    assert bounds(estimator.table("topic")) == pytest.approx(expected)


@pytest.mark.parametrize("events", [0, 1, 5, 50, 100])
def test_a_useless_judge_leaves_wilsons_interval_and_is_worth_nothing(events):
    rates = gold_rates(np.arange(N) < events, np.full(N, 0.5), np.arange(N) < 100, ci_prob=0.95)
    table = rates.table(None)
    expected = stats.binomtest(events, 100).proportion_ci(0.95, "wilson")
    assert bounds(table) == pytest.approx(expected, abs=0.004)
    assert table["worth"].item() == 100
    assert "95% intervals" in repr(table)


def test_a_perfect_judge_is_worth_nearly_every_item():
    rng = np.random.default_rng(0)
    truth = rng.normal(size=N)
    assert gold_means(truth, truth, drawn(rng)).table(None)["worth"].item() > 0.7 * N


@pytest.mark.slow
def test_pairing_narrows_a_difference_and_still_covers():
    rng, found = np.random.default_rng(0), []
    for _ in range(TRIALS):
        truth = rng.normal(0, 2, N // 2).repeat(2) + rng.normal(0.5 - IS_B / 2, 0.5)
        means = gold_means(truth, truth + rng.normal(1, 0.3, N), drawn(rng))
        found.append([bounds(means.difference("system", None, on)) for on in ("pair", None)])
    assert abs(coverage(found, 0.5)[0] - 0.9) < SLACK
    paired, apart = np.ptp(found, axis=2).mean(axis=0)
    assert paired < apart / 2


def test_pairs_within_clusters_count_by_cluster():
    data = replace(SCORES, score=np.random.default_rng(0).normal(size=N), cluster="pair")
    by_pair = estimates.means_from_scores(data, np.zeros((1, 1)), 0.9)
    by_topic = replace(by_pair, data=replace(data, cluster="topic"))
    first, second = (
        one.difference("system", None, on) for one, on in ((by_pair, "topic"), (by_topic, "pair"))
    )
    assert first.tolist() == pytest.approx(second.tolist())


def test_a_mean_at_the_ceiling_allows_for_failures_that_judges_and_gold_miss():
    rng, found = np.random.default_rng(0), []
    for _ in range(TRIALS):
        truth, said = np.where(rng.random(N) < 0.04, 1.0, 5), 5.0 - (rng.random(N) < 0.2)
        data = replace(SCORES, score=said, scale=pd.Index(range(1, 6)))
        found.append(bounds(gold_means(truth, said, drawn(rng, 40), data).table(None)))
    assert np.max(found) <= 5
    assert coverage(found, 4.84) > 0.9 - SLACK


def test_a_class_that_nobody_chose_may_be_absent_from_every_group():
    rates = model_rates(np.full(N, 0.01), label=np.zeros(N, int))
    table = rates.table("system")
    assert (table["lower"] == 0).all()
    assert table["upper"].between(0.01, 0.03).all()
    gap = rates.difference("system", None, None)
    assert gap["lower"] < -0.005 < 0.005 < gap["upper"]


def test_no_events_in_few_clusters_say_little():
    nothing = np.zeros(N)
    alone, clustered = (model_rates(nothing, name, nothing) for name in (None, "topic"))
    for rates, size in ((alone, N), (clustered, 40)):
        expected = stats.binomtest(0, size).proportion_ci(0.9, "wilson")
        assert bounds(rates.table(None)) == pytest.approx(expected, abs=1e-6)


def test_groups_shares_are_not_drawn_toward_each_other():
    rng, found = np.random.default_rng(0), []
    for _ in range(TRIALS):
        said = (rng.random(N) < 0.8 - 0.6 * IS_B) ^ (rng.random(N) < 0.25)
        found.append(bounds(model_rates(posterior(said, 0.75)).difference("system", None, None)))
    assert abs(coverage(found, 0.6) - 0.9) < SLACK


def test_gold_that_the_judges_can_tell_from_the_rest_is_doubted():
    said = np.linspace(0, 1, N)
    with pytest.warns(bc.ResultWarning, match="does not look like a random sample"):
        gold_rates(said > 0.95, said, said > 0.9).table(None)


def test_gold_in_one_cluster_is_refused():
    with pytest.raises(bc.DataError, match="2 gold items that differ in 'topic'"):
        gold_rates(IS_B, IS_B * 1.0, TOPIC == 0, cluster="topic").table(None)


@pytest.mark.parametrize("design", ["ours", "independent", "two rounds"])
@pytest.mark.slow
def test_designed_gold_is_covered(design):
    rng, found = np.random.default_rng(0), []
    for _ in range(TRIALS):
        said = rng.random(N)
        truth = rng.random(N) < said**3
        if design != "ours":
            chance = 0.02 + 0.16 * said
            known = rng.random(N) < chance
        if design != "independent":
            data = LABELS if design == "ours" else gold_rates(truth, said, known, chance).data
            chance = sample_gold(data, both(said), 100, seed=rng)["chance"].reindex(range(N))
            chance, known = chance.to_numpy(), chance.notna().to_numpy()
        found.append(bounds(gold_rates(truth, said, known, chance).table(None)))
    assert abs(coverage(found, 0.25) - 0.9) < SLACK


def test_designed_gold_gains_what_a_line_through_the_predictions_misses():
    rng = np.random.default_rng(0)
    said = rng.random(N)
    truth = abs(said - 0.5) < 0.25
    known = np.isin(range(N), sample_gold(LABELS, both(said), 100, seed=0).index)
    designed = gold_rates(truth, said, known, np.full(N, 0.1)).table(None)
    random = gold_rates(truth, said, drawn(rng)).table(None)
    assert np.ptp(bounds(designed)) < np.ptp(bounds(random)) * 2 / 3


def test_a_group_with_surer_labels_is_not_stretched_like_the_other():
    rng, found, accuracy = np.random.default_rng(0), [], np.where(IS_B, 0.7, 0.99)
    for _ in range(50):
        said = (rng.random(N) < 0.7 - 0.4 * IS_B) ^ (rng.random(N) > accuracy)
        proba = np.where(said, accuracy, 1 - accuracy)
        rates = model_rates(proba, prior=np.full((N, 2), 0.5))
        found.append(rates.difference("system", None, None)["difference"])
    assert abs(np.mean(found) - 0.4) < 3 * stats.sem(found)


def test_a_prior_that_knows_the_groups_does_not_count_twice():
    rng, found, share = np.random.default_rng(0), [], 0.7 - 0.4 * IS_B
    for _ in range(50):
        said = (rng.random(N) < share) ^ (rng.random(N) > 0.8)
        proba = special.expit(special.logit(share) + special.logit(0.8) * (2 * said - 1))
        rates = model_rates(proba, prior=both(share))
        found.append(rates.difference("system", None, None)["difference"])
    assert abs(np.mean(found) - 0.4) < 3 * stats.sem(found)
