from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bayescal as bc
from bayescal.simulate import Tournament
from tests.report.pages import page_of
from tests.support import z_limit

ROGUES = {0: "backwards", 1: "erratic", 2: "favours left"}


@pytest.fixture(scope="module")
def study():
    tournament = Tournament(
        20,
        10,
        3000,
        discrimination_sd=0.1,
        ties=0.2,
        expertise={"low": 0.6, "high": 1.4},
        backwards=1,
        guessing=1,
        left_leaning=1,
    )
    data, truth = tournament.sample(seed=0)
    return bc.rank(data, seed=0, chains=2), truth


@pytest.fixture(scope="module")
def fit(study):
    return study[0]


def test_recovers_quality_and_expertise(study):
    fit, truth = study
    z = (fit.quality - truth.quality) / fit.quality_draws.std(axis=0)
    assert z.abs().max() < z_limit(len(z))
    levels = fit.levels
    assert levels.loc["low", "discrimination_upper"] < levels.loc["high", "discrimination_lower"]
    assert fit.diagnose().ok
    assert fit.check_predictions().ok


def test_flags_the_rogues_and_nobody_else(fit):
    flag = fit.raters["flag"]
    assert flag[flag != ""].to_dict() == ROGUES
    assert "Flagged 'favours left', and allowed for: 2." in fit.explain()


def test_swapping_the_sides_turns_the_flag(fit):
    frame = fit.data.to_frame()
    frame["outcome"] = frame["outcome"].replace({"left": "right", "right": "left"})
    swapped = bc.read_comparisons(frame, left="right", right="left", outcomes=["left", "right"])
    assert bc.rank(swapped, seed=0, chains=1).raters.loc[2, "flag"] == "favours right"


def test_raters_who_are_alike_are_left_alike():
    data = Tournament(20, 10, 2000, discrimination_sd=0).sample(seed=0)[0]
    raters = bc.rank(data, seed=0, chains=1).raters
    # Alone, a rater's 200 comparisons would fix either figure to about 0.17.
    assert raters["discrimination"].std() < 0.17 / 2
    assert raters["lean"].std() < 0.17 / 2


def test_two_items_have_the_posterior_that_quadrature_gives():
    frame = pd.DataFrame({"winner": ["x", "y"], "loser": ["y", "x"], "count": [7, 1]})
    fit = bc.rank(frame, seed=0, draws=2000)
    prior = fit.rule.default_priors["item_sd"]
    z, log_sd = np.meshgrid(*[np.linspace(-6, 6, 401)] * 2)
    gap = np.sqrt(2) * z * np.exp(prior["mu"] + prior["sigma"] * log_sd)
    density = np.exp(-(z**2 + log_sd**2) / 2) * expit(gap) ** 7 * expit(-gap)
    drawn = -np.diff(fit.quality_draws).ravel()
    error = z_limit(2) / np.sqrt(fit.diagnose().table["min_ess"].min())
    assert drawn.mean() == pytest.approx(np.average(gap, weights=density), abs=error * drawn.std())
    chance = fit.predict({"left": ["x"], "right": ["y"]}).loc[0, "left"]
    exact = np.average(expit(gap), weights=density)
    assert chance == pytest.approx(exact, abs=error * expit(drawn).std())


def test_the_order_of_rows_changes_nothing():
    frame = Tournament(8, 3, 80, ties=0.2).sample(seed=0)[0].to_frame()
    first, second = (bc.rank(rows, seed=0) for rows in (frame, frame[::-1]))
    pd.testing.assert_frame_equal(first.items, second.items)


def test_groups_that_never_meet_are_named_in_a_warning_and_on_the_page(tmp_path):
    frame = pd.DataFrame({"winner": [*"abcd"], "loser": [*"badc"]})
    with pytest.warns(bc.ResultWarning, match=r"never meet: \{'a', 'b'\}; \{'c', 'd'\}"):
        fit = bc.rank(frame, seed=0)
    assert "2 groups that never meet" in page_of(fit, tmp_path).text[""]


def test_preferences_that_run_in_a_circle_fail_the_check():
    frame = pd.DataFrame({"winner": [*"abc"], "loser": [*"bca"], "count": 30})
    check = bc.rank(frame, seed=0).check_predictions()
    assert not check.ok
    assert "circles" in check.explanation


def test_predictions_match_how_often_each_outcome_happened(fit):
    frame = fit.data.to_frame()
    chances = fit.predict(frame)
    assert chances.sum(axis=1).to_numpy() == pytest.approx(1)
    happened = pd.get_dummies(frame["outcome"])[chances.columns]
    groups = [frame["rater"], chances["left"] > chances["right"]]
    surplus = (happened - chances).groupby(groups).sum()
    z = surplus / np.sqrt((chances * (1 - chances)).groupby(groups).sum())
    assert z.abs().max(axis=None) < z_limit(z.size)


def test_a_pair_without_a_rater_gets_the_average_of_the_raters(fit):
    pair = {"left": fit.quality.idxmax(), "right": fit.quality.idxmin()}
    each = fit.predict(pd.DataFrame(pair | {"rater": fit.data.raters}))
    anyone = fit.predict(pd.DataFrame(pair, index=["final"]))
    expected = np.average(each, weights=fit.raters["n"], axis=0)
    assert anyone.loc["final"].to_numpy() == pytest.approx(expected, abs=0.01)
    assert each.loc[0, "right"] > 0.5 > each.loc[3, "right"]


def test_predict_says_what_it_does_not_know(fit):
    with pytest.warns(bc.DataWarning, match="no comparisons of 'new'"):
        chances = fit.predict({"left": [fit.quality.idxmax()], "right": ["new"]}).loc[0]
    assert chances["left"] > chances["right"] > 0
    for pairs, message in [
        ({"a": [0], "b": [1]}, "columns 'left' and 'right'"),
        ({"left": ["p"], "right": ["q"]}, "no comparisons of 'p', 'q'"),
        ({"left": [0], "right": [None]}, "blank"),
        ({"left": [0], "right": [1], "expertise": ["vast"]}, "'vast' is not among"),
    ]:
        with pytest.raises(bc.DataError, match=message):
            fit.predict(pairs)
    with pytest.raises(bc.DataError, match="WinRate gives no chances"):
        bc.rank(fit.data, model="win-rate").predict({"left": [0], "right": [1]})


def test_elo_stands_beside_the_plain_model(fit):
    # Here ties, rogues and leans make quality far wider than the plain model's.
    plain = bc.rank(fit.data, model="exact-mle")
    assert plain.elo()["rating"].to_numpy() == pytest.approx(
        1000 + plain.quality * 400 / np.log(10)
    )
    slope = np.polyfit(plain.elo()["rating"], fit.elo()["rating"], 1)[0]
    assert slope == pytest.approx(1, abs=0.1)
    assert fit.quality.std() > 1.3 * plain.quality.std()


def test_elo_is_anchored_on_one_item(fit):
    free, anchored = fit.elo(), fit.elo({"3": 1200})
    assert anchored.loc[3].tolist() == [1200] * 3
    assert (anchored - free)["rating"].to_numpy() == pytest.approx(1200 - free.loc[3, "rating"])
    for anchor in {3: 1, 4: 2}, {3: "high"}, {3: np.nan}, 1200:
        with pytest.raises(bc.DataError, match="one item's rating"):
            fit.elo(anchor)


def test_next_pairs_are_distinct_and_go_where_the_order_is_in_doubt():
    frame = Tournament(10, 5, 1500).sample(seed=0)[0].to_frame()
    frame.loc[len(frame)] = [10, 0, "tie", 0]  # a new item
    fit = bc.rank(frame, seed=0, chains=2)
    assert (fit.next_pairs(3)[["left", "right"]] == 10).any(axis=1).all()
    every = fit.next_pairs(55)
    assert len(set(map(frozenset, every[["left", "right"]].to_numpy()))) == 55
    with pytest.raises(bc.DataError, match="only 55 pairs"):
        fit.next_pairs(56)


def test_a_fit_that_the_release_saved_predicts_for_its_raters_as_it_did():
    fit = bc.load(Path(__file__).parents[1] / "storage/saved/v2-pairwise.BradleyTerry-sides.nc")
    pairs = {"left": [0, 1], "right": [2, 3], "rater": [0, 2], "expertise": ["low", "high"]}
    assert fit.predict(pairs)["left"].tolist() == pytest.approx([0.847806, 0.995596], abs=1e-6)
    lean = fit.idata["posterior"]["lean"].mean(("chain", "draw"))
    assert lean.to_numpy() == pytest.approx(fit.raters["lean"], abs=1e-6)
    assert len(fit.next_pairs(3)) == 3
    with pytest.raises(bc.DataError, match="Fit again"):
        fit.add_log_likelihood()


def test_selection_and_lottery_follow_the_draws(fit):
    among_best = ((-fit.quality_draws).argsort().argsort() < 5).mean(axis=0)
    lottery = fit.lottery(5, seed=0)
    assert lottery["p_top"].to_numpy() == pytest.approx(among_best)
    assert lottery["selected"].sum() == 5


def test_a_saved_fit_gives_the_same_answers(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    loaded, pairs = bc.load(tmp_path / "fit.nc"), fit.data.to_frame()[:20]
    for table in "items", "raters", "levels":
        pd.testing.assert_frame_equal(getattr(loaded, table), getattr(fit, table))
    pd.testing.assert_frame_equal(loaded.predict(pairs), fit.predict(pairs))
    pd.testing.assert_frame_equal(loaded.data.to_frame(), fit.data.to_frame())


@pytest.mark.filterwarnings("ignore::bayescal.ResultWarning")
def test_leave_one_out_leaves_out_a_comparison_or_a_whole_ranking(tmp_path):
    for ranked in 2, 4:
        fit = bc.rank(Tournament(8, 3, 40, ranked=ranked).sample(seed=0)[0], seed=0)
        fit.save(tmp_path / "fit.nc")
        loo = bc.load(tmp_path / "fit.nc").loo()
        assert loo.n_data_points == 40


def test_the_log_likelihood_is_that_of_the_predicted_outcome():
    frame = Tournament(8, 3, 60, ties=0.2).sample(seed=0)[0].to_frame()
    # What repeats share is no part of a prediction.
    frame = frame[
        ~frame.assign(pair=2 ** frame["left"] + 2 ** frame["right"]).duplicated(["rater", "pair"])
    ]
    fit = bc.rank(frame, seed=0)
    frame = fit.data.to_frame()
    log_p = fit.add_log_likelihood()["log_likelihood"]["outcome"].sortby("row")
    seen = (fit.predict(frame) * pd.get_dummies(frame["outcome"])).sum(axis=1)
    assert np.exp(log_p).mean(("chain", "draw")).to_numpy() == pytest.approx(seen, abs=1e-5)


def test_the_plots_name_items_and_raters(fit):
    def labels(ax):
        return [label.get_text() for label in ax.get_yticklabels()]

    assert str(fit.quality.idxmax()) in labels(bc.plots.rank_intervals(fit, 3))
    assert set(labels(bc.plots.rater_intervals(fit))) == set(map(str, range(10)))


def test_the_report_gives_records_and_flags(fit, tmp_path):
    page = page_of(fit, tmp_path)
    assert "flags 3 raters" in page.text[""]
    assert set(page.column("raters", "Flag")) == {"", *ROGUES.values()}
    won, tied, lost = (sum(map(int, page.column("items", c))) for c in ("Won", "Tied", "Lost"))
    assert won == lost == len(fit.data) - tied / 2


def test_the_report_hides_what_it_is_asked_to(tmp_path):
    frame = Tournament(6, 4, 600, left_leaning=1).sample(seed=0)[0].to_frame()
    frame[["left", "right"]] = "<b>entry" + frame[["left", "right"]].astype(str)
    fit = bc.rank(frame.assign(rater="judge" + frame["rater"].astype(str)), seed=0, chains=1)
    page = page_of(fit, tmp_path, hide=["<b>entry0"], anonymize=True)
    assert "flags 1 rater" in page.text[""]
    assert "&lt;b&gt;entry1" in page.source
    assert not any(text in page.source for text in ("<b>entry", "entry0", "judge0"))


@pytest.mark.slow
def test_the_public_arena_is_read_and_ranked(shared):
    fit = bc.rank(shared / "data/comparisons/llmfao.csv", seed=0)
    assert fit.diagnose().ok
    assert (len(fit.data), fit.data.n_items, fit.data.n_raters) == (8931, 59, 124)
    assert fit.quality.idxmax() == "GPT 4"


@pytest.mark.slow
def test_adaptive_pairing_does_not_turn_a_rater_backwards(shared):
    frame = pd.read_csv(shared / "data/comparisons/Pollitt2012a.csv")
    fit = bc.rank(frame.loc[frame["test"] == 0, ["rater", "winner", "loser"]], seed=0)
    assert "matching_z" in fit.structure.dims
    assert fit.diagnose().ok
    assert (fit.raters["discrimination"] > 0).all()
