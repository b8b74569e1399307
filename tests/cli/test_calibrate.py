import numpy as np
import pandas as pd
import pytest

import bayescal as bc

QUICK = "calibrate marks.csv --model plug-in"


@pytest.fixture
def truth(run):
    """Write two judges' marks of two systems' answers to 100 prompts, and return the merits."""
    rng, item = np.random.default_rng(0), np.arange(200)
    merit = pd.Series(5 + np.repeat(rng.standard_normal(100), 2) + item % 2).round(2)
    items = pd.DataFrame(
        {"item": item, "prompt": item // 2, "system": np.where(item % 2, "B", "A")}
    )
    marks = (items.assign(rater=judge, score=rng.normal(merit, 0.5).round(1)) for judge in "xy")
    pd.concat(marks).to_csv("marks.csv", index=False)
    return merit


def test_it_gives_means_by_group_and_their_difference(run, truth):
    result = run(f"{QUICK} --mean --by system --paired-on prompt --means-out means.csv")
    raw = pd.read_csv("marks.csv").groupby("system")["score"].mean()
    assert pd.read_csv("means.csv")["mean"].tolist() == pytest.approx(raw.tolist(), abs=1e-3)
    assert f"A less B is {raw['A'] - raw['B']:+.3f}" in result.stdout


def test_the_list_for_gold_is_written_and_read_back(run, truth):
    run(f"{QUICK} --by system --sample-gold 40 --gold-out list.csv")
    plan = pd.read_csv("list.csv", index_col="item")
    assert plan["system"].value_counts().tolist() == [20, 20]
    plan.assign(gold=truth).to_csv("list.csv")
    more = "--sample-gold 10 --gold-out more.csv --means-out means.csv"
    assert "random" in run(f"{QUICK} --by system --gold list.csv {more}").stdout
    assert pd.read_csv("means.csv")["n_gold"].tolist() == [20, 20]
    again = pd.read_csv("more.csv", index_col="item")["gold"]
    assert (len(again), again.dropna().to_dict()) == (50, truth[plan.index].to_dict())


def test_a_formula_and_the_intervals_probability_reach_the_fit(run, truth):
    shown = run("calibrate marks.csv --quality ~system --ci-prob 0.5 --draws 100 --save fit.nc")
    fit = bc.load("fit.nc")
    estimate, lower, upper = fit.coefficients.loc["quality", "system[B]"]
    row = f"quality system[B] {estimate:+.3g} {lower:+.3g} {upper:+.3g}"
    assert row in " ".join(shown.stdout.split())
    assert abs(estimate - 1) < 3 * (upper - lower) / 1.35
    inside = fit.items["lower"].to_numpy() < fit.quality_draws
    assert inside.mean() == pytest.approx(0.75, abs=0.01)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--sample-gold 5", "go together"),
        ("--mean --paired-on prompt", "--paired-on needs"),
        ("--by system", "would need --accept"),
    ],
)
def test_flags_that_lack_their_partner_are_refused(run, flags, message):
    assert message in run(f"calibrate scores.csv {flags}", status=2).stderr
