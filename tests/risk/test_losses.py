from itertools import combinations, permutations
from types import SimpleNamespace as Fit

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayescal as bc
from bayescal.risk import losses

tied_values = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=6)


def fit_and_truth(pairs):
    estimate, quality = (pd.Series(values, dtype=float) for values in zip(*pairs, strict=True))
    return Fit(quality=estimate[::-1]), Fit(quality=quality)


@given(tied_values)
def test_ranking_loss_counts_pairs(pairs):
    signs = [np.sign((a - c) * (b - d)) for (a, b), (c, d) in combinations(pairs, 2) if b != d]
    expected = (1 - np.mean(signs)) / 2 if signs else 0
    assert losses.ranking(*fit_and_truth(pairs)) == pytest.approx(expected)


@given(tied_values, st.data())
def test_top_k_loss_averages_over_every_way_to_break_ties(pairs, data):
    k = data.draw(st.integers(1, len(pairs)))
    bar = sorted(quality for _, quality in pairs)[-k]
    picks = [sorted(order, key=lambda pair: pair[0])[-k:] for order in permutations(pairs)]
    expected = np.mean([[quality < bar for _, quality in pick] for pick in picks])
    assert losses.top_k(*fit_and_truth(pairs), k=k) == pytest.approx(expected)


@pytest.mark.parametrize(
    "answers",
    [
        pd.Series(["b", "b", None, "a"], [3, 2, 1, 0], dtype="string"),
        pd.Series(["a", None, "b", "b"], dtype="category"),
        {3: "b", 0: "a", 2: "b", 1: "a"},
        ["a", "a", "b", "b"],
    ],
)
def test_error_matches_answers_by_item_and_counts_no_answer_as_wrong(answers):
    assert losses.error(Fit(labels=answers), Fit(labels=pd.Series(list("abba")))) == 0.5


def test_a_fit_must_cover_every_item_with_finite_values():
    truth = Fit(quality=pd.Series([1.0, 2.0, 3.0]))
    for quality, message in [
        (truth.quality[:2], "leaves out 1 item: 2"),
        (np.ones(2), "shape"),
        ([1, np.nan, 2], "not finite"),
    ]:
        with pytest.raises(bc.DataError, match=message):
            losses.ranking(Fit(quality=quality), truth)


def test_the_losses_of_probabilities_match_hand_sums():
    proba = pd.DataFrame({"b": [0.5, 0.2], "a": [0.5, 0.8]}, index=[1, 0])
    fit, truth = Fit(proba=proba), Fit(labels=pd.Series(["a", "b"]))
    assert losses.log_loss(fit, truth) == pytest.approx(-np.log(0.8 * 0.5) / 2)
    assert losses.brier(fit, truth) == pytest.approx((0.08 + 0.5) / 2)
    # A class that the fit never met has probability 0.
    unmet = Fit(labels=pd.Series(["c", "c"]))
    assert losses.brier(fit, unmet) == pytest.approx(1 + (0.68 + 0.5) / 2)
    assert np.isfinite(losses.log_loss(fit, unmet))


def test_rmse_and_coverage_match_hand_sums():
    items = pd.DataFrame({"quality": [5, 1], "lower": [4, 0], "upper": [6, 2]}, index=[1, 0])
    fit, truth = Fit(quality=items["quality"], items=items), Fit(quality=pd.Series([2.0, 8.0]))
    assert losses.rmse(fit, truth) == pytest.approx(5**0.5)
    assert losses.coverage(fit, truth) == 0.5


@pytest.mark.filterwarnings("error::bayescal.ResultWarning")
def test_a_loss_that_the_oracle_lacks_is_no_warning_and_options_reach_the_sampler():
    def draws(fit, truth):
        return fit.posterior.shape[1]

    panel, options = bc.simulate.Panel(30, 6, miscalibration="offset"), {"draws": 700}
    table = bc.risk.compare(
        [bc.review.Offset()], panel, loss=["coverage", draws], trials=2, seed=0, options=options
    )
    assert table.loc[("draws", "Offset"), "risk"] == 700
    assert table["failed"].tolist() == [0, 0]
    with pytest.raises(bc.DataError, match="options= is a dict"):
        bc.risk.compare([bc.review.Offset()], panel, options={"steps": 1})


@pytest.mark.filterwarnings("error")
def test_a_scenario_without_an_oracle_has_a_risk_and_no_regret():
    panel = bc.simulate.CriteriaPanel(items=20, raters=5)
    row = bc.risk.compare([bc.review.Mean()], panel, trials=3, seed=0).loc["Mean"]
    assert 0 < row["risk"] < 0.5
    assert row[["regret"]].isna().all()
