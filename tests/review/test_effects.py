"""The effect of a covariate on scores, and scales whose low end is best."""

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import bayescal as bc
from bayescal.cli import app

pytestmark = pytest.mark.filterwarnings("ignore::bayescal.ConvergenceWarning")


def reviews(seed, items=80, shift=0.0, by_seniors=0.0):
    scores, _ = bc.simulate.Panel(items, 16, miscalibration="offset", scale=None).sample(seed)
    table = scores.to_frame()
    table = table.assign(group=np.where(table["item"] % 3, "a", "b"), senior=table["rater"] % 2 > 0)
    table["score"] += (table["group"] == "b") * (shift + by_seniors * table["senior"])
    return table


def fitted(table, covariates=("group", "senior")):
    return bc.review.PlugIn().fit(bc.read_scores(table, covariates=covariates), seed=0)


def test_an_effect_is_that_of_generalised_least_squares():
    table = reviews(0, shift=1.0)
    fit = fitted(table)
    items, raters, noise = fit._summaries["variance"][0]
    same = {name: np.equal.outer(*[table[name].to_numpy()] * 2) for name in ("item", "rater")}
    precision = np.linalg.inv(
        items * same["item"] + raters * same["rater"] + noise * np.eye(len(table))
    )
    design = np.c_[np.ones(len(table)), table["group"] == "b"]
    expected = np.linalg.solve(design.T @ precision @ design, design.T @ precision @ table["score"])
    effect = fit.effect("group", against="a")
    np.testing.assert_allclose(effect["difference"], [0, expected[1]], atol=1e-7)
    around = fit.effect("group")
    assert around["difference"].diff()["b"] == pytest.approx(expected[1])
    assert around["difference"] @ around["n"] == pytest.approx(0, abs=1e-9)


def test_intervals_hold_the_true_effect_and_its_dependence_on_the_rater():
    trials, held = 60, []
    for seed in range(trials):
        fit = fitted(reviews(seed, shift=0.3, by_seniors=0.5))
        row = fit.effect("group", by="senior", against="a").loc[True, "b"]
        held.append([row["lower"] < 0.8 < row["upper"], row["gap_lower"] < 0.5 < row["gap_upper"]])
    assert (abs(np.mean(held, axis=0) - 0.9) < 2.5 * np.sqrt(0.9 * 0.1 / trials)).all()


def test_many_numbers_are_binned_and_blanks_left_out():
    table = reviews(0)
    table["amount"] = (1000 * table["item"]).where(table["item"] >= 5)
    effect = fitted(table, ["amount"]).effect("amount")
    assert (len(effect), effect["n"].sum()) == (5, 75 * 3)


def test_covariates_move_no_ranking():
    table = reviews(0, shift=1.0)
    pd.testing.assert_frame_equal(fitted(table).items, fitted(table, None).items)


def test_what_cannot_be_compared_is_refused():
    table = reviews(0).assign(year=2026)
    fit = fitted(table, ["group", "year"])
    for call, message in [
        (lambda: fit.effect("track"), "no covariate 'track'"),
        (lambda: fit.effect("year"), "groups to compare"),
        (lambda: fit.effect("group", against="c"), "'a', 'b'"),
        (lambda: bc.review.Mean().fit(fit.data).effect("group"), "default model"),
    ]:
        with pytest.raises(bc.DataError, match=message):
            call()


@pytest.mark.parametrize("model", ["mean", "z-score", "exact-mle", "plug-in"])
def test_a_scale_whose_low_end_is_best_is_the_mirror_of_the_usual_one(model):
    table = reviews(0)
    high = bc.calibrate(table, model=model, seed=0)
    mirrored = bc.read_scores(table.assign(score=11 - table["score"]), best="low")
    low = bc.calibrate(mirrored, model=model, seed=0)
    np.testing.assert_allclose(low.quality, 11 - high.quality, atol=1e-4)
    assert low.items["rank"].equals(high.items["rank"])
    assert low.select(10).equals(high.select(10))
    if model != "mean":
        np.testing.assert_allclose(low.raters["harshness"], high.raters["harshness"], atol=1e-4)


@pytest.mark.slow
def test_the_summary_and_the_page_say_that_low_is_best(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = reviews(0, items=30)
    table["score"] = (table["score"] + 6 * (table["rater"] == 3)).round(1)
    table.to_csv("reviews.csv", index=False)
    flags = "--model affine --best low --accept 5 --out items.csv --raters-out raters.csv"
    result = CliRunner().invoke(app, f"calibrate reviews.csv {flags} --report page.html".split())
    assert "low is best" in result.output
    items, raters = pd.read_csv("items.csv"), pd.read_csv("raters.csv", index_col="rater")
    assert items["quality"].is_monotonic_increasing
    assert raters["harshness"].idxmax() == 3
    assert raters.loc[3, "harshness_lower"] < raters.loc[3, "harshness_upper"]
    assert "Harsh raters lie above" in (tmp_path / "page.html").read_text("utf-8")
