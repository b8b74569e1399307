from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayescal as bc
from bayescal.review import Affine, Monotone, Offset, Robust
from tests.review.handmade import scores_of
from tests.support import z_limit

pytestmark = pytest.mark.filterwarnings("ignore::bayescal.ResultWarning")
short_runs = pytest.mark.filterwarnings("ignore::bayescal.ConvergenceWarning")
every_model = pytest.mark.parametrize("model", [Offset, Affine, Monotone, Robust])
SHORT = {"seed": 0, "draws": 100, "tune": 50, "chains": 2}


@cache
def fitted(model, **options):
    scores, truth = bc.simulate.Panel(100, 10, 4, **options).sample(seed=0)
    return model().fit(scores, seed=0), truth


@every_model
def test_default_fits_converge_and_beat_the_raw_mean(model):
    fit, truth = fitted(model)
    assert fit.diagnose().ok
    assert (fit.quality - truth.quality).std() < (fit.items["raw_mean"] - truth.quality).std()


@every_model
def test_harshness_and_curves_follow_the_simulated_raters(model):
    fit, truth = fitted(model)
    true, table = truth.parameters["harshness"], fit.raters
    error = (table["harshness_upper"] - table["harshness_lower"]) / (2 * stats.norm.isf(0.05))
    assert (abs(table["harshness"] - true) < z_limit(len(true)) * error).all()
    assert table["harshness"].corr(true) > 0.9
    summaries = fit.posterior.summaries
    assert (np.diff(summaries["curves"]) > 0).all()
    np.testing.assert_allclose(summaries["curves"].mean(axis=0), summaries["curve_quality"])


@every_model
def test_the_three_variances_add_up_to_that_of_the_scores(model):
    fit, _ = fitted(model)
    totals = fit.posterior.summaries["variance"].sum(axis=1)
    assert abs(totals.mean() - fit.data.score.var()) < z_limit() * totals.std()


@pytest.mark.parametrize("model", [Affine, Monotone])
def test_spread_follows_the_simulated_raters(model):
    fit, truth = fitted(model, miscalibration="affine")
    impressions = np.random.default_rng(0).standard_normal(2000)
    true = pd.Series({j: f(impressions).std() for j, f in truth.parameters["calibration"].items()})
    assert stats.pearsonr(fit.raters["spread"], true).pvalue < 0.01


@short_runs
@every_model
@pytest.mark.parametrize("ratio", [0.5, 1.0, 2.0])
def test_what_expertise_is_worth_is_learned_even_if_nil_or_reversed(model, ratio):
    noise = {"low": 0.6, "high": 0.6 * ratio}
    panel = bc.simulate.Panel(150, 10, 4, miscalibration="offset", noise=noise, strength=0.3)
    low, high = model().fit(panel.sample(seed=0)[0], **SHORT).posterior.pooled("level_noise").T
    draws = np.log(high / low)
    if ratio == 1:
        assert abs(draws.mean()) < z_limit() * draws.std()
    else:
        assert (draws * np.log(ratio) > 0).all()


def test_calibrated_raters_are_left_alone():
    fit, _ = fitted(Monotone, miscalibration="none")
    items, raters, noise = fit.posterior.summaries["variance"].mean(axis=0)
    assert raters < 0.02 * (items + noise)


@short_runs
@every_model
def test_a_prior_reaches_the_fast_engine(model):
    scores, _ = bc.simulate.Panel(30, 6).sample(seed=0)
    fit = model(priors={"offset_sd": bc.Prior("HalfNormal", sigma=1e-3)}).fit(scores, **SHORT)
    assert fit.engine == "gibbs"
    assert fit.posterior.draws["offset_sd"].max() < 6e-3


@short_runs
@every_model
def test_neither_row_order_nor_units_change_the_answer(model):
    frame = bc.simulate.Panel(20, 5).sample(seed=0)[0].to_frame()
    fit = model().fit(frame, **SHORT)
    shuffled = model().fit(frame.sample(frac=1, random_state=0), **SHORT)
    pd.testing.assert_series_equal(fit.quality, shuffled.quality, check_exact=True)
    scaled = model().fit(frame.assign(score=frame["score"] * 1024), **SHORT)
    np.testing.assert_allclose(scaled.quality, fit.quality * 1024)


@every_model
def test_log_likelihood_is_how_often_a_replica_repeats_the_score(model):
    fit, _ = fitted(model)
    values = fit.add_log_likelihood()["log_likelihood"]["score"]
    chance, first = np.exp(values[0, 0].to_numpy()), replace(fit.posterior, draws={})
    first.draws.update({name: draws[:1, :1] for name, draws in fit.posterior.draws.items()})
    rng, replicas = np.random.default_rng(0), 400
    hits = sum(
        r == fit.data.score for r in fit.rule._make_fit(fit.data, first, 0)._replicas(replicas, rng)
    )
    tails = stats.binom.cdf(hits, replicas, chance), stats.binom.sf(hits - 1, replicas, chance)
    assert np.min(tails) > 1e-3 / 2 / len(chance)


@short_runs
def test_on_a_continuous_scale_log_likelihoods_are_comparable_densities():
    scores, _ = bc.simulate.Panel(miscalibration="offset", scale=None).sample(seed=0)
    offset, monotone = (
        model().fit(scores, **SHORT).add_log_likelihood()["log_likelihood"]["score"].mean()
        for model in (Offset, Monotone)
    )
    # Left as probabilities of bins, the two would differ by the log of a bin's width, about 4.
    assert abs(offset - monotone) < 0.2


@pytest.mark.parametrize("scale", [(1, 3, 5, 6, 8, 10), None])
def test_quality_is_the_mean_score_of_all_raters_by_brute_force(scale):
    fit, _ = fitted(Monotone, scale=scale)
    layout, point = fit.structure.scale, next(fit.posterior.points())
    stretch, shape = (point[f"{name}_sd"] * point[f"{name}_z"] for name in ("stretch", "shape"))
    slopes = np.exp(point["bend"] + stretch[:, None] + shape[:, fit.structure.zone])
    offset = point["mean"] + point["offset_sd"] * point["offset_z"]
    cuts = slopes @ layout.place(layout.edges[0]).T - offset[:, None]
    item = point["item_sd"] * point["item_z"]
    above = stats.norm.cdf(item[:, None, None], cuts, point["level_noise"][0]).mean(axis=1)
    exact = layout.options[0] + above @ np.diff(layout.options)
    np.testing.assert_allclose(point["quality"], exact, atol=0.01 * layout.unit)


@short_runs
def test_an_option_that_nobody_used_gets_a_narrow_bin():
    frame = bc.simulate.Panel(scale=(1, 2, 4, 5)).sample(seed=0)[0].to_frame()
    fit = Monotone().fit(bc.read_scores(frame, scale=[1, 2, 3, 4, 5]), **SHORT)
    rng = np.random.default_rng(0)
    replicas = np.array(list(fit._replicas(20, rng)))
    assert 0 < (replicas == 3).mean() < 0.05


DEGENERATE = {
    "one item": [("a", "x", 1), ("a", "y", 4), ("a", "z", 2)],
    "one rater": [("a", "x", 1), ("b", "x", 4), ("c", "x", 2)],
    "two scores": [("a", "x", 0.25), ("b", "y", 0.5)],
    "unanimous": [(item, rater, item % 4) for item in range(12) for rater in "xyz"],
    "constant raters": [(item, rater, rater) for item in range(12) for rater in range(3)],
    "outlier": [(n // 2, n % 3, 1e9 if n == 5 else n / 7) for n in range(30)],
}


@short_runs
@every_model
@pytest.mark.parametrize("case", DEGENERATE)
@pytest.mark.filterwarnings("ignore::bayescal.DataWarning")
def test_degenerate_panels_give_finite_tables(model, case):
    fit = model().fit(scores_of(*DEGENERATE[case]), **SHORT)
    assert np.isfinite(fit.items.to_numpy(float)).all()
    assert np.isfinite(fit.raters.select_dtypes("number").to_numpy(float)).all()
    assert np.isfinite(fit.add_log_likelihood()["log_likelihood"]["score"]).all()


@short_runs
def test_tiny_panels_with_many_levels_never_run_away():
    noise = dict.fromkeys("abcdefg", 0.6)
    for seed in range(8):
        scores, _ = bc.simulate.Panel(8, 4, noise=noise).sample(seed=seed)
        fit = Monotone().fit(scores, seed=seed, draws=900, chains=1)
        assert fit.posterior.draws["expertise_sd"].max() < 2


@every_model
@pytest.mark.parametrize("rows", [1, 4])
def test_constant_scores_are_refused(model, rows):
    with pytest.raises(bc.DataError, match="Every score is 3"):
        model().fit(scores_of(*[(n // 2, n, 3) for n in range(rows)]))


def test_no_chain_stays_where_every_slope_is_negative():
    scores, _ = bc.simulate.Panel(items=150, raters=15, per_item=4).sample(seed=0)
    draws = Affine().fit(scores, seed=0, draws=200, chains=16).posterior.draws
    assert ((1 + draws["slope_sd"][..., None] * draws["slope_z"]).mean(axis=(1, 2)) > 0).all()
