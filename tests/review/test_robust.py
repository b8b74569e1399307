"""The default model on panels that are unevenly assigned, have rogues, or need adjusting."""

import pickle
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayescal as bc
from bayescal.review import Robust
from bayescal.review.structure import Pools, unlinked_parts
from bayescal.simulate import Panel
from tests.support import z_limit

pytestmark = pytest.mark.filterwarnings("ignore::bayescal.ConvergenceWarning")
HONEST = Panel(raters=10, miscalibration="offset", strength=0.5)


def fitted(data, **options):
    """Return a short fit, and its warnings about the result in one text."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", bc.ResultWarning)
        fit = bc.calibrate(data, seed=0, **{"draws": 300, "chains": 1} | options)
    return fit, " ".join(str(w.message) for w in caught if w.category is bc.ResultWarning)


def wrong_pairs(estimate, truth):
    signs = [np.sign(np.subtract.outer(*[np.asarray(v)] * 2)) for v in (estimate, truth)]
    return (1 - (signs[0] * signs[1]).mean()) / 2


@pytest.fixture(scope="module")
def honest():
    scores, _ = HONEST.sample(seed=0)
    return fitted(scores)


@pytest.fixture(scope="module")
def slipped(honest):
    """The best item's first score is turned into the lowest."""
    scores, best = honest[0].data, honest[0].quality.idxmax()
    row = scores.item_start[best]
    return replace(scores, score=np.where(np.arange(len(scores)) == row, 1.0, scores.score)), row


def test_an_honest_random_panel_raises_no_doubt(honest):
    fit, said = honest
    assert said == ""
    assert (fit.raters["flag"] == "").all()
    assert fit.borrowed.abs().max() < 0.1


@pytest.mark.parametrize(("assignment", "kind"), [("sorted", "none"), ("blocks", "offset")])
def test_uneven_assignment_is_learned_and_said(assignment, kind):
    scores, truth = Panel(assignment=assignment, miscalibration=kind).sample(seed=0)
    fit, said = fitted(scores)
    assert wrong_pairs(fit.quality, truth.quality) < wrong_pairs(
        fit.items["raw_mean"], truth.quality
    )
    assert truth.quality.between(fit.items["lower"], fit.items["upper"]).mean() > 0.75
    assert np.corrcoef(fit.borrowed, truth.quality)[0, 1] > 0.7
    assert "leans on who reviewed" in said


def test_intervals_widen_and_a_warning_stays_as_the_links_between_pools_thin_out():
    widths, warned = [], []
    for overlap in 0.0, 0.05, 0.6:
        scores, _ = Panel(
            120, 19, assignment="pools", overlap=overlap, miscalibration="none"
        ).sample(0)
        fit, said = fitted(scores)
        merit = fit.quality_draws[:, np.argsort(fit.borrowed.to_numpy())]
        widths.append((merit[:, -40:].mean(axis=1) - merit[:, :40].mean(axis=1)).std())
        warned.append(said)
    assert widths[0] > widths[2]
    assert "3 groups that share no items" in warned[0]
    assert "Only 1 rater, 18, links" in warned[1]


def test_where_groups_share_no_items_the_intervals_allow_for_their_levels():
    """The strongest items meet the harshest raters, so that the scores hide the difference."""
    scores, truth = Panel(assignment="blocks", overlap=0, miscalibration="offset").sample(seed=0)
    fit, _ = fitted(scores)
    part = fit.structure.parts[0]
    gap = fit.quality_draws[:, part == 0].mean(axis=1) - fit.quality_draws[:, part == 2].mean(
        axis=1
    )
    true = truth.quality[part == 0].mean() - truth.quality[part == 2].mean()
    assert abs(true) > scores.score.std()
    assert abs(gap.mean() - true) < z_limit() * gap.std()


def test_parts_that_chance_or_the_tracks_explain_get_no_level():
    sparse, _ = Panel(600, 900, 2).sample(seed=0)
    assert (unlinked_parts(sparse, np.zeros(600, int))[0] == -1).all()
    scores, _ = Panel(assignment="blocks", overlap=0).sample(seed=0)
    part = unlinked_parts(scores, np.zeros(100, int))[0]
    assert set(part) == {0, 1, 2}
    assert (unlinked_parts(scores, part)[0] == -1).all()


@pytest.mark.filterwarnings("ignore::bayescal.DataWarning")
def test_a_file_given_twice_is_as_sure_as_one_given_once(honest):
    once, twice = honest[0].items, fitted(pd.concat([honest[0].data.to_frame()] * 2))[0].items
    ratio = (twice["upper"] - twice["lower"]).mean() / (once["upper"] - once["lower"]).mean()
    assert ratio == pytest.approx(1, abs=0.05)  # independent scores would give 0.7


@pytest.mark.filterwarnings("ignore::bayescal.DataWarning")
def test_copies_of_one_score_count_once_and_fresh_looks_count_for_more(honest):
    fit, frame = honest[0], honest[0].data.to_frame()
    row = (frame["score"] - frame.groupby("item")["score"].transform("mean")).idxmax()
    item = frame["item"][row]
    copied, _ = fitted(pd.concat([frame, frame.loc[[row] * 4]]))
    raw = copied.items["raw_mean"][item] - fit.items["raw_mean"][item]
    assert abs(copied.quality[item] - fit.quality[item]) < raw / 3
    first = replace(HONEST, scale=None, noise=0.05).sample(seed=0)[0].to_frame()
    rng = np.random.default_rng(0)
    looks = [first.assign(score=rng.normal(first["score"])) for _ in range(3)]
    once, thrice = (fitted(pd.concat(looks[:n]))[0].quality_draws.std(0).mean() for n in (1, 3))
    assert thrice < 0.8 * once  # independent scores would give 0.6


def test_a_dropped_digit_among_35_scores_leaves_the_best_item_near_the_top():
    fit, _ = fitted(Path(__file__).with_name("dropped_digit_35.csv"))
    assert fit.items["raw_mean"].idxmin() == "11"
    assert fit.items["rank"]["11"] <= 3


def test_patterns_appear_only_beyond_chance_and_any_size_finds_the_same(monkeypatch):
    assert not len(Pools.of(Panel(2000, 600).sample(seed=0)[0]))
    scores, _ = Panel(600, 90, assignment="blocks").sample(seed=0)
    dense = Pools.of(scores)
    monkeypatch.setattr("bayescal.review.structure._MOST_DENSE", 10)
    assert len(dense) == 2
    assert np.allclose(Pools.of(scores).item.toarray(), dense.item.toarray(), atol=1e-6)


@pytest.mark.parametrize(
    ("rogue", "flag"),
    [("backwards", "backwards"), ("guessing", "erratic"), ("strategic", "erratic")],
)
def test_a_rogue_is_named_and_does_no_more_harm_than_their_absence(rogue, flag):
    scores, _ = replace(HONEST, **{rogue: 1}).sample(seed=0)
    fit, said = fitted(scores)
    absent, _ = fitted(
        scores.subset(scores.rater != 0) if flag == "erratic" else HONEST.sample(0)[0]
    )
    assert fit.raters["flag"].tolist() == [flag] + [""] * 9
    assert "scores of rater 0" in said
    assert np.corrcoef(fit.quality, absent.quality)[0, 1] > 0.995


def test_one_of_three_is_found_backwards_though_scores_crowd_the_top():
    frame = Panel(60, 3, miscalibration="none", scale=None).sample(seed=0)[0].to_frame()
    frame["score"] = (60 + 4 * frame["score"]).round()
    frame.loc[frame["rater"] == 2, "score"] = 100 - frame["score"]
    fit, _ = fitted(bc.read_scores(frame, scale=range(101)))
    assert fit.raters["flag"].tolist() == ["", "", "backwards"]
    assert fit.quality.mean() == pytest.approx(82, abs=2)


def test_a_slip_moves_its_item_little_and_is_named(honest, slipped):
    (scores, row), before = slipped, honest[0].quality
    fit, said = fitted(scores)
    item, rater = scores.item[row], scores.rater[row]
    raw = honest[0].items["raw_mean"][item] - fit.items["raw_mean"][item]
    assert abs(before[item] - fit.quality[item]) < raw / 4
    odd = fit.surprises()
    assert list(odd.columns) == ["item", "rater", "score", "expected", "p", "rank_without"]
    assert odd.iloc[0][["item", "rater", "score"]].tolist() == [item, rater, 1]
    assert odd["p"].is_monotonic_increasing
    assert f"Rater {rater} gave item {item} 1 " in said
    assert fit._readings["weight"][row] < 0.01
    with pytest.warns(bc.ResultWarning, match="selection turns on 1 odd score"):
        fit.select(5)


@pytest.mark.parametrize("model", ["auto", "offset"])
def test_a_surprise_says_what_a_fit_without_the_score_would(honest, model):
    scores = honest[0].data
    fit, _ = fitted(scores, model=model, draws=1000)
    odd = fit.surprises(0.05).iloc[0]
    row = (scores.item == odd["item"]) & (scores.rater == odd["rater"])
    without, _ = fitted(scores.subset(~row), model=model, draws=1000)
    quality, curve = without.quality[odd["item"]], without.curves.loc[odd["rater"]]
    assert odd["expected"] == pytest.approx(np.interp(quality, curve.index, curve), abs=0.25)
    moved = without.items["rank"][odd["item"]] - fit.items["rank"][odd["item"]]
    assert abs(odd["rank_without"] - without.items["rank"][odd["item"]]) <= max(3, abs(moved) / 3)


def test_an_odd_score_far_from_the_cut_or_in_another_track_is_no_warning(slipped, recwarn):
    scores, row = slipped
    fit, _ = fitted(scores)
    alone = pd.Series(scores.items == scores.item[row], scores.items).map({True: "A", False: "B"})
    recwarn.clear()
    fit.select(95)
    fit.select({"A": 1, "B": 5}, by=alone)
    assert not [w for w in recwarn if f"item {scores.item[row]} " in str(w.message)]


def test_turning_the_scale_round_keeps_the_surprises(slipped):
    scores, _ = slipped
    high, low = (
        fitted(data)[0].surprises().iloc[0]
        for data in (scores, replace(scores, score=11 - scores.score, best="low"))
    )
    assert (low["item"], low["score"]) == (high["item"], 10)
    assert low["rank_without"] == pytest.approx(high["rank_without"], abs=2)


def test_scores_after_a_discussion_are_doubted():
    assert "agree unusually well" in fitted(replace(HONEST, discussion=0.7).sample(seed=0)[0])[1]


@pytest.fixture(scope="module")
def tracks():
    """Odd items are scored on half the scale, and each rater's scores drift upward."""
    scores, truth = replace(HONEST, scale=None).sample(seed=0)
    frame = scores.to_frame().assign(track=np.where(scores.item % 2, "half", "whole"))
    frame["order"] = frame.sample(frac=1, random_state=0).groupby("rater").cumcount()
    frame["score"] = (frame["score"] + frame["order"] / 10) / (1 + scores.item % 2)
    return frame, truth.quality


def test_adjusting_recovers_the_ranking_of_the_undistorted_panel(tracks, tmp_path):
    frame, truth = tracks
    plain, _ = fitted(replace(HONEST, scale=None).sample(seed=0)[0])
    fits = [fitted(frame, adjust=names)[0] for names in ([], "track", ["track", "order"])]
    errors = [wrong_pairs(fit.quality, truth) for fit in (*fits, plain)]
    assert errors[0] > errors[1] > errors[2]
    assert errors[2] < errors[3] + 0.02
    assert "'track', 'order' on scoring were left out" in fits[2].reason
    fits[2].save(tmp_path / "fit.nc")
    loaded = pickle.loads(pickle.dumps(bc.load(tmp_path / "fit.nc")))
    assert loaded.rule == Robust(adjust=["track", "order"])
    pd.testing.assert_frame_equal(loaded.surprises(0.05), fits[2].surprises(0.05))


def test_items_with_the_same_scores_are_twins_only_in_the_same_track():
    rows = [(i, r, 1 + (i // 4 + r) % 5, i % 2) for i in range(16) for r in range(3)]
    fit, _ = fitted(pd.DataFrame(rows, columns=["item", "rater", "score", "track"]), adjust="track")
    assert fit.quality[0] == fit.quality[2] != fit.quality[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"adjust": ["room"]}, "no covariate 'room'"),
        ({"adjust": ["same"]}, "only one value"),
        ({"adjust": ["title"]}, "100 values"),
        ({"adjust": [["track"]]}, "names of covariates"),
        ({"adjust": ["track"], "model": "offset"}, "needs the default model"),
    ],
)
def test_impossible_adjustments_are_refused(tracks, options, message):
    frame = tracks[0].assign(same=1, title=lambda frame: "no. " + frame["item"].astype(str))
    with pytest.raises(bc.DataError, match=message):
        fitted(bc.read_scores(frame, covariates=["track", "same", "title"]), **options)
