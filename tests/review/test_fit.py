import itertools
import re
import warnings
from copy import copy

import numpy as np
import pandas as pd
import pytest

from bayescal import DataError, ResultWarning, calibrate, read_scores
from bayescal.review import ExactMLE, Mean, PlugIn, ZScore, draw
from bayescal.review.checks import design_findings
from bayescal.simulate import Panel
from tests.review.handmade import exact_fit, fit_of, scores_of

pytestmark = pytest.mark.filterwarnings("error::bayescal.BayescalWarning")


@pytest.fixture(scope="module")
def fit():
    return exact_fit(Panel(items=12, raters=5, scale=None).sample(seed=0)[0], noise=2.0)


def one_rater(*scores):
    return scores_of(*[(item, "r", score) for item, score in zip("abcdefgh", scores, strict=False)])


def test_the_item_table_summarises_the_draws(fit):
    draws, items = fit.quality_draws, fit.items
    assert " ".join(items) == "raw_mean quality lower upper rank rank_lower rank_upper n"
    assert items["quality"].equals(fit.quality)
    assert np.allclose(items["raw_mean"], fit.data.to_frame().groupby("item")["score"].mean())
    assert np.allclose((draws < items["lower"].to_numpy()).mean(axis=0), 0.05)
    assert np.allclose((draws > items["upper"].to_numpy()).mean(axis=0), 0.05)
    assert items.sort_values("rank")["quality"].is_monotonic_decreasing
    rank = (-draws).argsort(axis=1).argsort(axis=1) + 1
    lower, upper = items["rank_lower"].to_numpy(), items["rank_upper"].to_numpy()
    assert ((rank < lower).mean(axis=0) <= 0.05).all()
    assert ((rank <= lower).mean(axis=0) >= 0.05).all()
    assert ((rank > upper).mean(axis=0) <= 0.05).all()


@pytest.mark.parametrize("k", [1, 4, 12])
def test_p_top_counts_the_draws_in_which_an_item_is_among_the_best(fit, k):
    table = fit.select(k)
    in_top = (-fit.quality_draws).argsort(axis=1).argsort(axis=1) < k
    assert np.allclose(table["p_top"], in_top.mean(axis=0))
    assert table["p_top"].sum() == pytest.approx(k, abs=1e-12)
    assert table["selected"].sum() == k
    best = max(in_top[:, list(c)].sum() for c in itertools.combinations(range(12), k))
    assert in_top[:, table["selected"]].sum() == best


def test_selection_goes_by_probability_and_not_by_mean():
    fit = fit_of(one_rater(1, 2), [[1, 0], [1, 0], [1, 9]])
    assert fit.quality.idxmax() == "b"
    assert fit.select(1)["selected"].to_dict() == {"a": True, "b": False}


def test_equal_probabilities_go_by_quality():
    table = fit_of(one_rater(1, 2), [[1, 0], [1, 9]]).select(1)
    assert table["selected"].to_dict() == {"a": False, "b": True}
    assert not table["tied"].any()


def test_among_limits_the_candidates(fit):
    candidates = fit.quality.nsmallest(5).index
    table = fit.select(2, among=[*candidates, candidates[0]])
    assert set(table.index) == set(candidates)
    in_top = (-fit.quality_draws[:, table.index]).argsort(axis=1).argsort(axis=1) < 2
    assert np.allclose(table["p_top"], in_top.mean(axis=0))
    assert fit.lottery(2, 7, among=set(candidates))["p_top"].equals(table["p_top"])


@pytest.mark.parametrize(
    ("among", "message"),
    [([0, "z"], "not rated: 'z'"), ([], "empty"), ("ab", "list"), ([True] * 12, "mask")],
)
def test_bad_candidates_are_refused(fit, among, message):
    with pytest.raises(DataError, match=message):
        fit.select(1, among=among)


@pytest.mark.parametrize("k", [0, -1, 13, 2.5, "3", True, None])
def test_k_out_of_range_is_refused(fit, k):
    for decide in (fit.select, fit.lottery_cost, lambda k: fit.lottery(k, seed=1)):
        with pytest.raises(DataError, match="from 1 to 12"):
            decide(k)


def test_moved_marks_the_items_that_crossed_the_cut():
    fit = fit_of(one_rater(9, 8, 7, 1), [[9, 6, 7, 1]])
    assert fit.select(2)["moved"].tolist() == [False, True, True, False]
    assert fit.lottery(2, seed=0)["moved"].tolist() == [False, True, True, False]
    assert not fit.select(1, among=["a", "b"])["moved"].any()


def test_settling_a_tie_of_the_raw_mean_moves_nothing():
    scores = scores_of(("a", 1, 9), ("b", 1, 7), ("c", 2, 7), ("d", 2, 1))
    assert not fit_of(scores, [[9, 6, 8, 1]]).select(2)["moved"].any()


def test_ties_at_the_cut_are_reported_and_broken_by_the_seed_alone():
    rows = [("top", 1, 0.5), ("low", 1, 0), ("x", 1, 0.1), ("x", 2, 0.2), ("y", 1, 0.3)]
    rows += [("y", 2, 0.0), ("z", 2, 0.15)]
    chosen = []
    for seed in range(20):
        with pytest.warns(ResultWarning, match="3 items tie exactly at the cut: 'x', 'y', 'z'"):
            table, reverse = (
                Mean().fit(scores_of(*order), seed=seed).select(2) for order in (rows, rows[::-1])
            )
        pd.testing.assert_frame_equal(table, reverse)
        chosen += table.index[table["selected"] & table["tied"]].tolist()
    assert len(chosen) == 20
    assert set(chosen) == {"x", "y", "z"}
    assert table["p_top"].tolist() == pytest.approx([0, 1, 1 / 3, 1 / 3, 1 / 3])
    assert not table["moved"].any()
    assert not Mean().fit(scores_of(*rows)).select(4)["tied"].any()


def test_a_fit_without_a_seed_breaks_ties_the_same_way_each_time():
    fit = Mean().fit(one_rater(*[5] * 8))
    with pytest.warns(ResultWarning):
        assert fit.select(4).equals(fit.select(4))


def test_items_with_the_same_evidence_tie_despite_monte_carlo_error():
    rows = [(item, rater, 1) for item in "ab" for rater in ("shared", f"only {item}")]
    fit = exact_fit(scores_of(*rows, ("c", "shared", -3), ("c", "other", -3)))
    with pytest.warns(ResultWarning, match="2 items tie"):
        table = fit.select(1)
    assert table.loc["a", "p_top"] == table.loc["b", "p_top"]
    assert table["p_top"].sum() == pytest.approx(1)


def test_the_lottery_is_the_public_draw_on_p_top(fit):
    table = fit.lottery(4, seed=2027)
    assert table["p_top"].equals(fit.select(4)["p_top"])
    assert table["selected"].equals(draw(table["p_top"], seed=2027))
    assert table["selected"].sum() == 4
    assert table.attrs["cost"] == fit.lottery_cost(4)


def test_the_cost_is_the_expected_loss_of_truly_best_items(fit):
    table = fit.select(4)
    p_top = table["p_top"]
    losses = [p_top[table["selected"]].sum() - p_top[draw(p_top, s)].sum() for s in range(400)]
    assert fit.lottery_cost(4) == pytest.approx(np.mean(losses), abs=4 * np.std(losses) / 20)
    assert fit.lottery_cost(4) > 0 == fit.lottery_cost(12)


def test_raters_and_levels_show_what_was_estimated():
    scores = scores_of(("a", "x", 1), ("b", "x", 2), ("a", "y", 5))
    ramp = np.linspace(0, 1, 101)[:, None]
    fit = fit_of(scores, [[1, 2]], harshness=ramp * [2, -2], spread=ramp + np.ones(2))
    assert fit.raters.loc["x"].to_dict() == pytest.approx(
        {"n": 2, "raw_mean": 1.5, "harshness": 1, "harshness_lower": 0.1, "harshness_upper": 1.9}
        | {"spread": 1.5, "spread_lower": 1.05, "spread_upper": 1.95}
    )
    assert fit.levels.to_dict() == {"n": {"all": 3}}
    assert fit.curves.loc["x", [1.0, 2.0]].tolist() == pytest.approx([-0.25, 1.25])
    assert list(Mean().fit(scores).raters) == ["n", "raw_mean"]


@pytest.mark.parametrize(
    ("variance", "verdict"),
    [
        ([[5, 0.1, 4.9]], "50% is due to the items, 1% to the raters'.* matters little"),
        ([[5, 1, 4]], "matters somewhat"),
        ([[4, 3, 3]], "Calibration matters here"),
        ([[4, 3, 3], [5, 0, 5]], "cannot tell"),
    ],
)
def test_the_fit_says_whether_calibration_matters(fit, variance, verdict):
    fit = fit_of(fit.data, fit.quality_draws, variance=np.array(variance))
    assert fit.variation["share"].sum() == pytest.approx(1)
    assert pd.Series(fit.explain()).str.contains(verdict).all()


def test_harshness_does_not_matter_when_everyone_scores_everything():
    scores, _ = Panel(items=30, raters=6, per_item=6, strength=2).sample(seed=0)
    assert "every rater scored every item" in PlugIn().fit(scores).explain()


@pytest.mark.parametrize(("best", "known"), [("low", 0), ("high", 20)])
def test_idata_has_the_tables_in_value_and_sign(best, known):
    scores, truth = Panel(40, 8, noise={"low": 0.9, "high": 0.5}).sample(seed=0)
    gold = {"gold": 3 * truth.quality[:known]} if known else {}
    with warnings.catch_warnings(action="ignore"):  # the run is short
        fit = calibrate(
            read_scores(scores.to_frame(), best=best, **gold), seed=0, draws=300, chains=2
        )
    means = fit.idata["posterior"].to_dataset().mean(("chain", "draw"))
    tables = {"quality": fit.items, "noise": fit.levels}
    for name, found in (tables | dict.fromkeys(["harshness", "spread"], fit.raters)).items():
        np.testing.assert_allclose(means[name], found[name], atol=1e-4)
    assert (fit.raters["harshness"].corr(fit.raters["raw_mean"]) > 0) == (best == "low")


def test_the_reason_for_a_model_is_shown(fit):
    chosen = copy(fit)
    chosen.reason = "The scale is short."
    assert (fit.reason, chosen.reason) == ("", "The scale is short.")
    assert "The scale is short." in repr(chosen)


def test_the_notebook_display_keeps_ids_as_text():
    html = Mean().fit(scores_of(("<script>", 1, 5), ("b", 1, 4)))._repr_html_()
    assert "&lt;script&gt;" in html
    assert "<script>" not in html


@pytest.mark.parametrize("rule", [Mean(), ZScore(), ExactMLE(), PlugIn()], ids=repr)
@pytest.mark.parametrize(
    "rows",
    [
        [("a", 1, 5)],
        [("a", 1, 5), ("a", 2, 7)],
        [("a", 1, 5), ("b", 1, 7)],
        [(item, rater, 0.1) for item in "abc" for rater in (1, 2, 3)],
        [(item, rater, ord(item)) for item in "abc" for rater in (1, 2)],
        [(item, rater, rater) for item in "abc" for rater in (1, 2)],
    ],
    ids=["one score", "one item", "one rater", "constant", "unanimous", "only harshness"],
)
def test_degenerate_panels_give_finite_tables(rule, rows):
    fit = rule.fit(scores_of(*rows))
    for table in (fit.items, fit.raters, fit.levels, fit.variation, fit.curves, fit.lottery(1, 0)):
        assert np.isfinite(table.to_numpy(dtype=float)).all()
    assert fit.items["rank"].equals(Mean().fit(fit.data).items["rank"])
    with warnings.catch_warnings(action="ignore", category=ResultWarning):
        assert fit.select(1)["selected"].sum() == 1
    assert "nan" not in repr(fit)


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        ("ax bx ay cz dz", r"2 groups that share no items: \{'x', 'y'\}; \{'z'\}"),
        ("aw ax by bz", "No rater scored two items"),
        ("ax bx", "No item has two scores"),
    ],
)
def test_weak_designs_get_one_warning(pairs, message):
    scores = scores_of(*[(item, rater, 1) for item, rater in pairs.split()])
    (doubt,) = design_findings(scores, np.zeros(scores.n_items, int))
    assert re.search(message, str(doubt))


def test_a_connected_design_gets_no_warning(fit):
    assert not list(design_findings(fit.data, np.zeros(fit.data.n_items, int)))
