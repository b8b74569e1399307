"""What `BradleyTerry` allows for, against simulated truth, and models of one's own."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bayescal as bc
from bayescal.pairwise import BradleyTerry
from bayescal.simulate import Tournament
from tests.support import z_limit

pytestmark = pytest.mark.filterwarnings("ignore::bayescal.ConvergenceWarning")


def votes(seed, items=12, count=1200, raters=40):
    """Return random pairs with no outcome yet, the true qualities and a generator."""
    rng = np.random.default_rng(seed)
    left, step = rng.integers([[0], [1]], items, (2, count))
    frame = pd.DataFrame({"left": left, "right": (left + step) % items})
    quality = rng.normal(0, 0.8, items)
    return frame.assign(rater=rng.integers(raters, size=count)), quality - quality.mean(), rng


def decided(frame, advantage, rng):
    won = rng.random(len(frame)) < expit(advantage)
    return frame.assign(winner=np.where(won, frame["left"], frame["right"]))


def gap(values, frame, *group):
    return values[*group, frame["left"]] - values[*group, frame["right"]]


def rank(frame, **options):
    return bc.rank(frame, **{"seed": 0, "chains": 1} | options)


def assert_recovers(fit, quality):
    z = (fit.quality - quality[fit.data.items]) / fit.quality_draws.std(axis=0)
    assert z.abs().max() < z_limit(len(z))


def width(fit):
    return (fit.items["upper"] - fit.items["lower"]).mean()


def test_one_busy_voter_does_not_overrule_the_rest():
    frame, quality, rng = votes(0)
    frame.loc[:600, "rater"] = 40
    own = gap(rng.normal(0, 2, 12), frame)
    frame = decided(frame, np.where(frame["rater"] == 40, own, gap(quality, frame)), rng)
    assert_recovers(fit := rank(frame), quality)
    # The voter's own next votes follow their taste.
    expected = fit.predict(frame[:600])["left"]
    assert np.abs(expected - expit(own[:600])).mean() < 0.1


def test_a_few_prompts_count_for_a_few():
    frame, quality, rng = votes(1)
    frame["prompt"] = rng.integers(6, size=len(frame))
    advantage = gap(quality + rng.normal(0, 1, (6, 12)), frame, frame["prompt"])
    frame = decided(frame, advantage, rng)
    assert_recovers(fit := rank(frame), quality)
    # The mean of six effects of SD 1 is in doubt by this much, however many votes there are.
    assert fit.quality_draws.std(axis=0).mean() > 0.75 / np.sqrt(6)
    assert "cluster" in str(fit.structure)
    known, new = (fit.predict(rows)["left"] for rows in (frame, frame.drop(columns="prompt")))
    assert np.abs(known - expit(advantage)).mean() < np.abs(new - expit(advantage)).mean() * 0.75


def test_a_pair_in_both_orders_counts_once():
    frame, quality, rng = votes(2, items=40, count=300, raters=1)
    once = decided(frame, gap(quality, frame), rng)
    twice = pd.concat([once, once.rename(columns={"left": "right", "right": "left"})])
    assert width(rank(twice)) / width(rank(once)) == pytest.approx(1, abs=0.15)


def test_qualities_do_not_collapse_under_matchmaking():
    rng, quality = np.random.default_rng(3), 0.6 * (np.arange(24) - 11.5)
    pairs = [(i, j) for i in range(24) for j in (i + 1, i + 2) if j < 24] * 6
    frame = pd.DataFrame(pairs, columns=["left", "right"])
    frame = decided(frame, gap(quality, frame), rng)
    frame["loser"] = frame["left"] + frame["right"] - frame["winner"]
    assert_recovers(rank(frame[["winner", "loser"]]), quality)


@pytest.mark.parametrize("pairing", ["random", "swiss"])
def test_pairs_chosen_by_chance_or_by_results_say_nothing_of_quality(pairing):
    data = Tournament(pairing=pairing).sample(seed=0)[0]
    assert "matching_z" not in BradleyTerry().structure(data).dims


def test_effects_that_could_not_be_told_from_quality_are_left_out():
    frame = pd.DataFrame({"winner": [*"xyxz"], "loser": [*"yxzx"], "count": 3})
    assert list(BradleyTerry().structure(frame).families) == ["item"]


@pytest.mark.parametrize("side", ["left", "right"])
def test_winners_that_are_written_on_one_side_still_count(side):
    frame, quality, rng = votes(4, items=30, count=600, raters=10)
    frame = decided(frame, gap(quality, frame), rng)
    swap = (frame["winner"] != frame[side]) & (frame["rater"] < 9)
    frame.loc[swap, ["left", "right"]] = frame.loc[swap, ["right", "left"]].to_numpy()
    with pytest.warns(bc.ResultWarning, match="not dealt at random"):
        fit = rank(frame)
    assert fit.findings[0].raters == tuple(range(9))
    assert_recovers(fit, quality)
    # Without sides there can be no lean. A width's Monte Carlo error is a few percent.
    frame["loser"] = frame["left"] + frame["right"] - frame["winner"]
    assert width(fit) == pytest.approx(width(rank(frame[["winner", "loser", "rater"]])), rel=0.1)


def test_a_strong_bias_over_random_sides_is_a_lean():
    frame, quality, rng = votes(5, raters=1)
    fit = rank(decided(frame, 2.5 + gap(quality, frame), rng))
    lean = fit.posterior.pooled("lean_mean")
    assert abs(lean.mean() - 2.5) < z_limit() * lean.std()


def with_lengths(seed, count=1200):
    frame, quality, rng = votes(seed, count=count)
    usual = rng.normal(size=12)
    for side in "left", "right":
        frame[f"{side}_length"] = usual[frame[side]] + rng.normal(size=count)
    longer = frame["left_length"] - frame["right_length"]
    return decided(frame, gap(quality, frame) + 0.7 * longer, rng), quality


def test_adjusting_gives_quality_at_equal_length(tmp_path):
    frame, quality = with_lengths(6)
    assert_recovers(fit := rank(frame, adjust="length"), quality)
    drawn = fit.posterior.pooled("advantage_coefficient")
    assert fit.engine == "gibbs"
    estimate = fit.coefficients.loc[("advantage", "length"), "estimate"]
    assert abs(estimate - 0.7) < z_limit() * drawn.std()
    fit.save(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(bc.load(tmp_path / "fit.nc").elo(), fit.elo())
    by_formula = rank(frame, advantage="~ length")
    pd.testing.assert_frame_equal(by_formula.coefficients, fit.coefficients)
    with pytest.raises(bc.DataError, match="needs the default model"):
        bc.rank(frame, adjust="length", model="plug-in")


def test_a_formula_can_name_both_sides():
    frame = with_lengths(8, count=50)[0]
    rule = BradleyTerry(
        advantage="~ I((left_length - right_length) / (left_length + right_length))"
    )
    data = rule._accept(frame)
    (left, right), found = data.sides("length"), rule.structure(data).regressions["advantage"]
    relative = ((left - right) / (left + right)).to_numpy()
    assert (found.matrix * found.scale).ravel() == pytest.approx(relative)


@pytest.mark.slow
def test_a_term_of_ones_own_is_recovered_and_conforms():
    import pymc as pm

    class WithLength(BradleyTerry):
        def terms(self, data):
            left, right = data.sides("length")
            return {"advantage": pm.Normal("b") * (left - right).to_numpy()}

    frame = with_lengths(7, count=200)[0].drop(columns="rater")
    data = bc.read_comparisons(frame, covariates=["length"])
    bc.testing.check_model(WithLength(), data, draws=200)
    fit = rank(data, model=WithLength(), draws=300)
    b = fit.posterior.pooled("b")
    assert fit.engine == "nuts"
    assert abs(b.mean() - 0.7) < z_limit() * b.std()
    assert fit.elo()["rating"].idxmax() == fit.quality.idxmax()


@pytest.mark.slow
def test_a_model_of_ones_own_conforms_and_predicts():
    import pymc as pm

    class Plain(bc.pairwise.ComparisonModel):
        def build(self, data):
            with pm.Model(coords=data.coords) as model:
                quality = pm.ZeroSumNormal("quality", 1.5, dims="item")
                bc.pairwise.observe(data, quality[data.left] - quality[data.right])
            return model

    data = Tournament(6, 2, 60).sample(seed=0)[0]
    bc.testing.check_model(Plain(), data, draws=300)
    fit = bc.rank(data, model=Plain(), seed=0, draws=300)
    assert list(fit.raters.columns) == ["n", "flag"]
    best, worst = fit.quality.idxmax(), fit.quality.idxmin()
    assert fit.predict({"left": [best], "right": [worst]}).loc[0, "left"] > 0.7


def coverage(tournament, prepare=lambda data: data, trials=20):
    """Return the share of true qualities in their 90% intervals, and its standard error."""
    shares = []
    for seed in range(trials):
        data, truth = tournament.sample(seed=seed)
        items = bc.rank(prepare(data), seed=seed, chains=1, draws=300, tune=60).items
        shares.append(truth.quality.between(items["lower"], items["upper"]).mean())
    return np.mean(shares), np.std(shares, ddof=1) / np.sqrt(trials)


@pytest.mark.slow
@pytest.mark.parametrize("options", [{"ties": 0.2}, {"pairing": "swiss"}], ids=str)
def test_intervals_cover(options):
    share, error = coverage(Tournament(40, 10, 500, **options))
    assert abs(share - 0.9) < z_limit(2) * error


@pytest.mark.slow
def test_rankings_cover_only_because_their_pairs_are_weighed():
    tournament = Tournament(30, 10, 20, ranked=8)
    share, error = coverage(tournament)
    assert abs(share - 0.9) < z_limit() * error
    share, error = coverage(tournament, lambda data: replace(data, ranking=None))
    assert share < 0.9 - z_limit() * error
