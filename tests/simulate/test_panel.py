import pickle

import numpy as np
import pytest

from bayescal import DataError
from bayescal.review.checks import rater_groups
from bayescal.review.structure import group_mean
from bayescal.simulate import Panel
from tests.support import z_limit

REGIMES = ["none", "offset", "affine", "monotone", "adversarial"]


def curves(**options):
    _, truth = Panel(scale=None, **options).sample(seed=0)
    return np.array([f(np.linspace(-3, 3, 49)) for f in truth.parameters["calibration"].values()])


@pytest.mark.parametrize("miscalibration", REGIMES)
@pytest.mark.parametrize("scale", [None, (1, 3, 5, 6, 8, 10)])
def test_quality_is_the_score_expected_from_a_random_rater(miscalibration, scale):
    noise = {"low": 1.0, "high": 0.3}
    panel = Panel(8, 6, miscalibration=miscalibration, scale=scale, noise=noise)
    scores, truth = panel.sample(seed=0)
    rng = np.random.default_rng(1)
    errors = rng.normal(0, rng.choice(np.array([1.0, 0.3])[scores.level], (10_000, 1)))
    impression = truth.parameters["merit"].to_numpy() + errors
    given = np.mean([f(impression) for f in truth.parameters["calibration"].values()], axis=0)
    assert (abs(given.mean(axis=0) - truth.quality) <= z_limit(80) * given.std(axis=0) / 100).all()


def test_each_regime_has_the_curves_that_it_names():
    differ = {name: curves(miscalibration=name) for name in REGIMES}
    orders = {
        name: [np.ptp(np.diff(values, n), axis=0).max() > 1e-6 for n in range(3)]
        for name, values in differ.items()
    }
    assert orders == {
        "none": [False, False, False],
        "offset": [True, False, False],
        "affine": [True, True, False],
        "monotone": [True, True, True],
        "adversarial": [True, True, True],
    }
    assert all((np.diff(values) > 0).all() for values in differ.values())
    assert np.allclose(curves(miscalibration="adversarial", strength=0), differ["none"])


@pytest.mark.parametrize("assignment", ["random", "blocks", "sorted", "pools"])
def test_every_item_gets_different_raters(assignment):
    scores, truth = Panel(50, 14, 4, assignment=assignment).sample(seed=0)
    assert (scores.to_frame().groupby("item")["rater"].nunique() == 4).all()
    assert truth.quality.index.equals(scores.items)
    assert len(rater_groups(scores)) == 1


def test_loads_are_even_and_idle_raters_are_left_out():
    assert set(np.bincount(Panel(100, 30, 3).sample(seed=0)[0].rater)) == {10}
    scores, truth = Panel(2, 30, 3).sample(seed=0)
    assert scores.n_raters == len(truth.parameters["harshness"]) == 6


def test_strong_items_meet_harsh_raters_only_in_blocks():
    def link(assignment):
        scores, truth = Panel(900, 90, assignment=assignment).sample(seed=0)
        harshness = truth.parameters["harshness"].to_numpy()[scores.rater]
        return np.corrcoef(truth.quality.to_numpy()[scores.item], harshness)[0, 1]

    assert abs(link("random")) < z_limit() / np.sqrt(2700)
    assert link("blocks") > 0.5
    assert len(rater_groups(Panel(assignment="blocks", overlap=0).sample(seed=0)[0])) == 3


def test_raters_meet_items_of_unlike_merit_in_pools_and_more_so_if_sorted():
    def chi_squared(assignment):
        scores, truth = Panel(900, assignment=assignment).sample(seed=0)
        merit = truth.parameters["merit"].to_numpy()[scores.item]
        usual = group_mean(merit, scores.rater, scores.n_raters)
        return len(merit) * usual[scores.rater].var() / merit.var()

    by_chance = 29 + z_limit() * np.sqrt(2 * 29)
    assert chi_squared("random") < by_chance < chi_squared("pools") < chi_squared("sorted")


def test_only_the_last_rater_links_the_pools():
    scores, _ = Panel(assignment="pools").sample(seed=0)
    assert len(rater_groups(scores.subset(scores.rater != 29))) == 3


@pytest.mark.parametrize("scale", [None, range(1, 11)])
def test_rogues_change_their_own_scores_alone(scale):
    honest, before = Panel(600, 6, scale=scale).sample(seed=0)
    scores, truth = Panel(600, 6, scale=scale, backwards=1, guessing=1, strategic=1).sample(seed=0)
    given, meant = ([data.score[data.rater == j] for j in range(6)] for data in (scores, honest))
    assert truth.parameters["kind"].tolist() == ["backwards", "guessing", "strategic", "", "", ""]
    assert np.allclose(given[0], 11 - meant[0])
    assert abs(np.corrcoef(given[1], meant[1])[0, 1]) < z_limit() / np.sqrt(300)
    assert sorted(given[2]) == [1] * 299 + [10]
    assert np.array_equal(given[3:], meant[3:])
    assert truth.quality.equals(before.quality)


def test_slips_are_marked():
    honest, _ = Panel(1000, scale=None).sample(seed=0)
    scores, truth = Panel(1000, scale=None, slips=0.1).sample(seed=0)
    slipped = truth.parameters["slipped"]
    assert np.array_equal(slipped, scores.score != honest.score)
    assert slipped.mean() == pytest.approx(0.1, abs=z_limit() * np.sqrt(0.09 / 3000))


def test_discussion_narrows_an_items_scores_about_the_same_mean():
    before, after = (
        Panel(miscalibration="none", scale=None, discussion=pull).sample(seed=0)[0].score
        for pull in (0, 0.75)
    )
    before, after = before.reshape(-1, 3), after.reshape(-1, 3)
    assert np.allclose(after.mean(axis=1), before.mean(axis=1))
    assert np.allclose(after.std(axis=1), before.std(axis=1) / 4)


def test_levels_have_their_own_noise():
    panel = Panel(2000, miscalibration="none", scale=None, noise={"low": 1.0, "high": 0.25})
    scores, truth = panel.sample(seed=0)
    frame = scores.to_frame()
    error = frame["score"] - truth.quality.to_numpy()[scores.item]
    spread = error.groupby(frame["expertise"]).std()
    assert list(scores.levels) == ["low", "high"]
    assert spread["low"] / spread["high"] == pytest.approx(4, rel=z_limit() / np.sqrt(3000))


def test_scores_lie_on_the_scale():
    scores, _ = Panel(scale=[1, 3, 5, 6, 8, 10]).sample(seed=0)
    assert set(scores.score) == set(scores.scale) == {1, 3, 5, 6, 8, 10}


def test_a_seed_fixes_the_panel_and_the_truth_can_be_pickled():
    (scores, truth), (again, _), (other, _) = (Panel().sample(seed=s) for s in (1, 1, 2))
    assert scores.to_frame().equals(again.to_frame())
    assert not scores.to_frame().equals(other.to_frame())
    oracle = pickle.loads(pickle.dumps(truth)).oracle
    assert oracle.fit(scores).quality.equals(truth.oracle.fit(scores).quality)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"items": 0}, "items must be"),
        ({"raters": 2}, "at least 3 raters"),
        ({"raters": 8, "assignment": "blocks"}, "at least 9 raters"),
        ({"miscalibration": "linear"}, "none, offset"),
        ({"assignment": "bids"}, "random, blocks"),
        ({"noise": {"low": -1}}, "noise must be"),
        ({"backwards": 20, "guessing": 11}, "31 rogues among 30"),
        ({"slips": -1}, "slips must be"),
        ({"overlap": 2}, "overlap must be"),
        ({"scale": (3, 2, 1)}, "rising numbers"),
        ({"scale": 10}, "rising numbers"),
    ],
)
def test_impossible_panels_are_refused(options, message):
    with pytest.raises(DataError, match=message):
        Panel(**options)
