import numpy as np
import pandas as pd
import pytest

import bayescal as bc
from tests.gold.judges import QUICK

pytestmark = pytest.mark.filterwarnings("ignore::bayescal.ConvergenceWarning")

RNG = np.random.default_rng(0)
IS_B = np.arange(400) % 2
TRUTH = pd.Series(RNG.normal(5 - 0.5 * IS_B, 1))
ITEMS = pd.DataFrame({"item": TRUTH.index, "system": np.where(IS_B, "B", "A")})
# The judges are generous, and two of them favour B.
FRAME = pd.concat(
    ITEMS.assign(rater=name, score=TRUTH + 2 + favour * IS_B + RNG.normal(0, 0.4, 400))
    for name, favour in {"first": 1.5, "second": 1.5, "fair": 0}.items()
)
GOLD = TRUTH.sample(80, random_state=0)
REST = TRUTH.drop(GOLD.index)


def calibrate(frame=FRAME, **options):
    return bc.calibrate(bc.read_scores(frame, covariates=["system"], **options), **QUICK)


@pytest.fixture(scope="module")
def corrected():
    return calibrate(gold=GOLD, gold_is_random=True)


def test_gold_scores_set_the_scale_and_the_intervals_cover(corrected):
    assert corrected.quality[GOLD.index].tolist() == pytest.approx(GOLD.tolist())
    rest = corrected.items.loc[REST.index]
    assert np.sqrt(((rest["quality"] - REST) ** 2).mean()) < 0.45
    # The errors' size is learned from 80 items, which adds to the binomial error of 320.
    error = np.hypot(np.sqrt(0.09 / len(REST)), 0.34 / np.sqrt(2 * len(GOLD)))
    assert abs(REST.between(rest["lower"], rest["upper"]).mean() - 0.9) < 3 * error


def test_gold_scores_overturn_the_judges_favourite(corrected):
    plain = calibrate()
    assert plain.mean_difference(by="system")["upper"] < 0
    raw = FRAME.groupby("system")["score"].mean()
    assert plain.mean(by="system")["mean"].tolist() == pytest.approx(raw.tolist(), abs=0.05)
    gap, lower, upper = corrected.mean_difference(by="system")
    assert lower > 0
    assert abs(gap - 0.5) < 3 * (upper - lower) / (2 * 1.645)
    assert corrected.mean()["n_gold"].item() == 80


def test_gold_may_be_on_a_scale_of_its_own():
    fit = calibrate(gold=GOLD * 20 - 300)
    assert np.sqrt((((fit.quality[REST.index] + 300) / 20 - REST) ** 2).mean()) < 0.45
    assert "gold_is_random" in fit.mean().attrs["assumes"]


@pytest.mark.slow
def test_reference_raters_define_quality(tmp_path):
    experts = [
        pd.DataFrame({"item": GOLD.index, "rater": name, "score": GOLD.to_numpy() + offset})
        for name, offset in {"ana": 0.2, "bo": -0.2}.items()
    ]
    fit = calibrate(pd.concat([FRAME, *experts]), reference=["ana", "bo"])
    assert fit.quality[GOLD.index].tolist() == pytest.approx(GOLD.tolist())
    assert np.sqrt(((fit.quality[REST.index] - REST) ** 2).mean()) < 0.45
    assert "reference raters' mean" in fit.explain(REST.index[0])
    fit.save(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(bc.load(tmp_path / "fit.nc").items, fit.items)
    assert "reference raters" in fit.report(tmp_path / "page.html", k=20).read_text("utf-8")


@pytest.mark.filterwarnings("ignore:The scores of an item agree")
def test_a_mean_at_the_ceiling_stays_on_the_scale_and_covers(shared):
    case = shared / "cases" / "fits" / "gold_at_ceiling"
    fit = calibrate(f"{case}.csv", gold=f"{case}.gold.csv", gold_is_random=True)
    mean, lower, upper = fit.mean(by="system").loc["new"].iloc[:3]
    assert lower < 4.84 < mean <= upper <= 5


def test_designed_gold_scores_give_a_valid_mean():
    plan = calibrate().sample_gold(60, by="system")
    fit = calibrate(gold=TRUTH[plan.index], gold_chance=plan["chance"])
    gap, lower, upper = fit.mean_difference(by="system")
    assert abs(gap - 0.5) < 3 * (upper - lower) / (2 * 1.645)
    assert fit.mean()["worth"].item() > 60


def test_too_little_random_gold_is_refused():
    with pytest.raises(bc.DataError, match="too little gold"):
        calibrate(gold=GOLD[:3], gold_is_random=True)
