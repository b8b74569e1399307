"""Explanations, reliability and further reviews."""

import re
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr

import bayescal as bc
from bayescal.decisions.next_reviews import expected_gain
from bayescal.simulate import Panel
from tests.awkward import quietly
from tests.decisions.made_up import Point
from tests.review.handmade import exact_fit, scores_of

pytestmark = pytest.mark.filterwarnings("ignore:.*too close to call")

NUMBER = r"[+-]?\d+\.\d+"


@pytest.fixture(scope="module")
def fit():
    noise = {"low": 1.0, "high": 0.4}
    scores, _ = Panel(60, 12, miscalibration="offset", noise=noise, scale=None).sample(seed=0)
    frame = scores.to_frame().assign(rater=lambda table: "name" + table["rater"].astype(str))
    return quietly(bc.review.Offset(), bc.read_scores(frame, levels=list(noise)))


def figures(pattern, text):
    return np.array(re.findall(pattern.replace("#", f"({NUMBER})"), text), dtype=float)


def test_an_explanation_adds_up_to_the_quality(fit):
    item = fit.quality.idxmax()
    text, own = fit.explain(item), fit.data.to_frame().query("item == @item").sort_values("score")
    assert re.findall(r"Rater (\w+) gave", text) == own["rater"].tolist()
    correction, weight = figures("correction is #", text), figures(r"weight is (\d+)%", text) / 100
    assert correction == pytest.approx(fit.raters["harshness"][own["rater"]], abs=0.02)
    precision = fit.levels["noise"][own["expertise"]] ** -2
    assert weight == pytest.approx(precision / precision.sum(), abs=0.01)
    mean = figures("corrected scores is #", text)[0]
    assert mean == pytest.approx(weight @ (own["score"] + correction), abs=0.1)
    move, quality = figures("shrinkage moves it by #, to #", text)[0]
    assert (mean + move, quality) == pytest.approx([fit.quality[item]] * 2, abs=0.011)
    assert move < 0


def test_an_explanation_gives_the_gap_to_the_cut_and_can_withhold_names(fit):
    ranked = fit.quality.sort_values(ascending=False)
    above, below = (fit.explain(ranked.index[rank], 10, anonymize=True) for rank in (2, 30))
    assert figures("clears that by #", above) == pytest.approx(
        ranked.iloc[2] - ranked.iloc[10], abs=0.01
    )
    assert figures("misses that by #", below) == pytest.approx(
        ranked.iloc[9] - ranked.iloc[30], abs=0.01
    )
    assert "It was selected" in above
    assert "It was not selected" in below
    assert "name" not in above + below
    assert "not a candidate" in fit.explain(0, 3, among=range(1, 9))
    won = fit.lottery(10, 5)["selected"]
    for item in ranked.index[7:14]:
        assert fit.explain(item, 10, lottery_seed=5).endswith("it won.") == won[item]


@pytest.mark.parametrize("maximize", ["rank", "total"])
def test_under_a_budget_the_cut_is_the_quality_at_which_the_item_is_just_selected(maximize):
    from bayescal.decisions.terms import read_terms

    rng = np.random.default_rng(0)
    quality, cost = rng.uniform(1, 5, 8), pd.Series(rng.integers(10, 60, 8))
    terms, point = {"k": 3, "budget": 90, "cost": cost, "maximize": maximize}, Point(quality)
    (pool,) = read_terms(point.data, **terms).pools
    for item in range(8):
        bar = max(pool.bar(point._evidence, item), 0)
        for shift in (0.01, -0.01)[: 1 + (bar > 0)]:
            changed = Point(np.where(np.arange(8) == item, bar + shift, quality))
            assert changed.select(**terms)["selected"][item] == (shift > 0)


def test_a_model_with_only_quality_invents_no_corrections_and_no_reliability(fit):
    bare = exact_fit(fit.data)
    text = bare.explain(3, 10)
    assert "does not state a correction" in text
    assert not re.search("correction is|weight is", text)
    assert len(bare.next_reviews(10, 5)) == 5
    for refused in bare.reliability, lambda: Panel.from_fit(bare):
        with pytest.raises(bc.DataError, match="does not say how much"):
            refused()


def test_bad_requests_are_refused(fit):
    point = bc.review.Mean().fit(fit.data)
    for call, message in [
        (lambda: fit.explain("nobody"), "no item 'nobody'"),
        (lambda: fit.explain(k=3), "Name the item"),
        (lambda: fit.explain(3, lottery_seed=1), "would need k="),
        (lambda: fit.reliability([0, 1]), "at least 1"),
        (lambda: fit.next_reviews(10, 0), "n must be"),
        (lambda: point.next_reviews(10), "Bayesian"),
    ]:
        with pytest.raises(bc.DataError, match=message):
            call()


def test_reliability_and_overlap_agree_with_two_simulated_committees():
    rng, (items, k) = np.random.default_rng(1), (200, 40)
    scores = scores_of(*[(item, "r", rng.normal(0, 3**0.5)) for item in range(items)])
    fit = exact_fit(scores, noise=2**0.5, variance=np.array([[1.0, 0.5, 1.5]]))
    table = fit.reliability([1, 4], k)
    assert table["reliability"].tolist() == pytest.approx([1 / 3, 2 / 3])
    for reviews, row in table.iterrows():
        merit = fit.quality_draws[:400, :, None]
        means = (merit + rng.normal(0, 2**0.5, (2, 400, items, reviews))).mean(axis=-1)
        top = (-means).argsort().argsort() < k
        shared = (top[0] & top[1]).sum(axis=1) / k
        assert row["overlap"] == pytest.approx(shared.mean(), abs=4 * shared.std() / 400**0.5)
        assert row["overlap_lower"] == pytest.approx(np.quantile(shared, 0.05), abs=1.5 / k)


def one_way(frame):
    """Return the reliability of one score by analysis of variance, on a balanced design."""
    groups = frame.groupby("item")["score"]
    n, within = groups.size().mean(), groups.var().mean()
    between = groups.mean().var() - within / n
    return between / (between + within)


def test_a_panel_made_from_a_fit_is_as_reliable_as_the_fit(fit):
    panel = Panel.from_fit(fit)
    assert (panel.items, panel.raters, panel.per_item, panel.scale) == (60, 12, 3, None)
    assert panel.noise["low"] > 1.5 * panel.noise["high"]
    large = Panel.from_fit(fit, items=4000, raters=800).sample(seed=0)[0].to_frame()
    assert one_way(large) == pytest.approx(fit.reliability(1)["reliability"][1], abs=0.04)


def test_the_gain_of_a_review_is_what_simulating_it_gives():
    rng, (mean, noise, bar) = np.random.default_rng(0), (-0.3, 1.2, 0.45)
    quality = rng.normal(mean, 1, 200_000)  # deserving if above 0
    score = rng.normal(quality, noise)
    learned = 1 / (1 + noise**2)
    taken = ndtr((mean + learned * (score - mean)) / np.sqrt(1 - learned)) > bar
    gains = taken * ((quality > 0) - bar)
    error = gains.std() / len(gains) ** 0.5
    assert expected_gain(ndtr(mean), bar, learned) == pytest.approx(gains.mean(), abs=4 * error)


def test_further_reviews_go_to_the_cut_and_respect_conflicts_and_loads(fit):
    free = fit.next_reviews(15, 8)
    assert list(free) == ["item", "rater", "gain"]
    assert free["item"].is_unique
    assert free["gain"].is_monotonic_decreasing
    assert fit.select(15)["p_top"][free["item"]].between(0.1, 0.9).all()
    assert free["rater"].value_counts().max() == 2

    capacity = dict.fromkeys(fit.data.raters, 1) | {"name0": 0, "name1": 5}
    plan = fit.next_reviews(15, 12, conflicts=free, capacity=capacity, per_item=2)
    assert len(plan) == 12
    taken = pd.concat([plan, free, fit.data.to_frame()])
    assert not taken.duplicated(["item", "rater"]).any()
    assert all(load <= capacity[rater] for rater, load in plan["rater"].value_counts().items())
    with pytest.warns(bc.ResultWarning, match="Only 12 of 20 reviews"):
        fit.next_reviews(15, 20, capacity=1)


def test_settling_draws_more_only_while_the_call_is_close():
    given = {"a": (9, 8, 9), "b": (6, 5, 6), "c": (6, 5, 5.9), "d": (1, 2, 1.5), "e": (3, 4, 2)}
    scores = scores_of(*[(i, r, s) for i, row in given.items() for r, s in enumerate(row)])
    with warnings.catch_warnings(action="ignore", category=bc.ConvergenceWarning):
        fit = bc.calibrate(scores, model="offset", seed=0, draws=100)
        settled = fit.settle(2)
    assert fit.settle(3) is fit
    assert fit.lottery(2, 0)["close"].tolist() == [False, True, True, False, False]
    assert settled.select(2)[["selected", "close"]].sum().tolist() == [2, 0]
    assert settled.select(2)["selected"]["b"]
    assert (settled.reason, settled.seed) == (fit.reason, 0)
