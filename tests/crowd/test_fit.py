from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bayescal as bc
from bayescal.crowd import EM, Expertise, MajorityVote, OneCoin, Oracle
from tests.crowd.made_up import answers, crowd, from_table, written

ORACLE = Oracle({"low": 0.6, "high": 0.9})


@pytest.fixture(scope="module")
def fit():
    """The chances of class a are 0.2, 0.6, 0.931 and 0.1."""
    return ORACLE.fit(written(["aa|b", "a", "a|a", "ab|b"]), seed=0)


def frame(*rows):
    return pd.DataFrame(rows, columns=["item", "rater", "label", "expertise"][: len(rows[0])])


def test_items_flag_where_the_vote_is_overruled(fit):
    assert fit.items["label"].tolist() == list("baab")
    assert fit.items["vote"].tolist() == list("aaab")
    assert fit.items["overruled"].tolist() == [True, False, False, False]
    assert fit.items["probability"].tolist() == pytest.approx([0.8, 0.6, 27 / 29, 0.9])
    assert fit.items["n"].tolist() == [3, 1, 2, 3]


@pytest.mark.parametrize(
    "costs",
    [
        {"a": {"b": 5}},
        [[0, 5], [1, 0]],
        np.array([[0, 5], [1, 0]]) * 1e-15,
        pd.DataFrame([[0, 1], [5, 0]], index=["b", "a"], columns=["b", "a"]),
    ],
)
def test_costs_move_the_threshold(fit, costs):
    assert fit.decide(costs).tolist() == list("aaab")


def test_decide_abstains_below_a_probability(fit):
    assert fit.decide().equals(fit.labels)
    assert fit.decide(min_probability=0.85).dropna().to_dict() == {2: "a", 3: "b"}
    assert fit.decide(min_probability=0.8).isna().tolist() == [False, True, False, False]


def test_abstaining_keeps_whole_numbers_whole():
    labels = from_table(np.array([[1, 1], [0, 1]]))
    assert MajorityVote().fit(labels).decide(min_probability=0.9).tolist() == [1, pd.NA]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"costs": {"a": {"c": 1}}}, "names 'c'"),
        ({"costs": {"a": 3}}, "must hold numbers"),
        ({"costs": [[0, 1, 2]]}, "a row and a column"),
        ({"costs": [[0, np.nan], [1, 0]]}, "finite"),
        ({"min_probability": 80}, "from 0 to 1"),
    ],
)
def test_bad_decisions_are_refused(fit, options, message):
    with pytest.raises(bc.DataError, match=message):
        fit.decide(**options)


def test_display_keeps_ids_as_text():
    fit = MajorityVote().fit(frame(("<script>", 1, "<b>"), ("y", 1, "no")))
    assert "<script>" in repr(fit)
    assert "&lt;script&gt;" in fit._repr_html_()
    assert "<b>" not in fit._repr_html_()


def test_predict_matches_classes_and_levels_by_name(fit):
    new = bc.read_labels(frame(("x", "new", "b", "high")), classes=["b", "a"])
    prediction = fit.predict(new)
    assert prediction.proba.loc["x"].to_dict() == pytest.approx({"a": 0.1, "b": 0.9})
    assert prediction.decide(min_probability=0.95).isna().all()


def test_predict_without_expertise_takes_a_raters_usual_level_or_the_average(fit):
    proba = fit.predict(frame((1, "high0", "a"), (2, "stranger", "a"))).proba["a"]
    assert proba.tolist() == pytest.approx([0.9, 0.7])


def test_predict_puts_numeric_expertise_in_the_fitted_bins():
    data = bc.read_labels(frame(*[(i, "r", "ab"[i % 2], i) for i in range(100)]))
    fit = Oracle(dict(zip(data.levels, [0.55, 0.6, 0.7, 0.8, 0.9], strict=True))).fit(data)
    new = frame((1, "r", "a", 50.5), (2, "r", "a", 1000))
    for given in new, bc.read_labels(new, classes=["a", "b"]):
        assert fit.predict(given).proba["a"].tolist() == pytest.approx([0.7, 0.9])


def test_predict_refuses_what_the_fit_has_not_seen(fit):
    with pytest.raises(bc.DataError, match="'c'"):
        fit.predict(written(["ac"], "ac"))
    with pytest.raises(bc.DataError, match="'medium'"):
        fit.predict(frame((1, "r", "a", "medium")))


@pytest.mark.parametrize("rule", [EM(), OneCoin(temper=False)], ids=["EM", "OneCoin"])
def test_predict_knows_the_raters_it_has_seen(rule):
    fit = rule.fit(crowd(600, [0.95, 0.6, 0.8, 0.8, 0.8], seed=0)[0], seed=0)
    new = frame(("good", 0, 1), ("poor", 1, 1), ("unseen", 99, 1))
    proba = fit.predict(new).proba[1]
    assert proba["good"] > proba["unseen"] > proba["poor"]
    # Four standard errors of an accuracy measured on 600 labels.
    assert proba[["good", "poor"]].tolist() == pytest.approx([0.95, 0.6], abs=4 * 0.02)


@pytest.mark.parametrize("n", [3, 1000])
def test_next_items_ranks_by_the_expected_gain(n, monkeypatch):
    monkeypatch.setattr("bayescal.crowd.fit._BLOCK_VALUES", 60)
    labels, _ = crowd(100, [0.5, 0.6, 0.7, 0.8], seed=0, n_classes=3, n_gold=10)
    fit = EM().fit(labels, seed=0)
    gain = {
        item: np.mean([fit.confusion.loc[r].mul(p.array, axis=0).max().sum() for r in range(4)])
        - p.max()
        for item, p in fit.proba.iloc[10:].iterrows()
    }
    chosen = fit.next_items(n)
    assert chosen["gain"].tolist() == pytest.approx([gain[item] for item in chosen.index])
    assert chosen["gain"].tolist() == pytest.approx(sorted(gain.values())[::-1][:n])


def test_next_items_needs_a_count(fit):
    with pytest.raises(bc.DataError, match="whole number"):
        fit.next_items(0)


def test_held_out_probabilities_do_not_see_their_own_gold():
    labels, _ = crowd(60, [0.7, 0.7, 0.8], seed=0, n_gold=20)
    gold = labels.gold.copy()
    gold[0] = 1 - gold[0]
    first, second = (EM().fit(d, seed=0).held_out for d in (labels, replace(labels, gold=gold)))
    assert first.index.tolist() == list(range(20))
    assert first.loc[0].equals(second.loc[0])
    assert not first.equals(second)


def test_check_gold_scores_the_held_out_answers():
    labels = written(["aa|b", "a", "ab", "a|a"], gold={0: "b", 1: "b", 2: "a"})
    check = ORACLE.fit(labels, seed=0).check_gold()
    assert check.to_dict() == pytest.approx(
        {
            "n": 3,
            "accuracy": 1.5 / 3,
            "vote_accuracy": 0.5 / 3,
            "expected_accuracy": 1.9 / 3,
            "log_loss": -np.log([0.8, 0.4, 0.5]).mean(),
            "brier": (0.08 + 0.72 + 0.5) / 3,
        }
    )


def test_check_gold_needs_gold(fit):
    with pytest.raises(bc.DataError, match="no gold"):
        fit.check_gold()


def test_overruling_a_unanimous_vote_warns():
    rng = np.random.default_rng(0)
    table = answers(rng.integers(2, size=200), [0.9, 0.9, 0.9, 0.9, 0.1, 0.1], 2, rng)
    table[7] = [-1, -1, -1, -1, 1, 1]
    with pytest.warns(bc.ResultWarning, match=r"unanimous vote on 1 of 200 items \(7\)"):
        assert EM().fit(from_table(table), seed=0).items.loc[7, "overruled"]


@pytest.mark.filterwarnings("error")
def test_gold_that_overrules_a_unanimous_vote_does_not_warn():
    Expertise().fit(written(["aa|a"] * 5, gold={0: "b"}), seed=0)
