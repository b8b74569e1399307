import numpy as np
import pandas as pd
import pytest

import bayescal as bc
from bayescal.crowd import EM, ExactMLE, Expertise, FollowExpert, MajorityVote, Oracle, PlugIn
from tests.crowd.made_up import crowd, written

RULES = [
    MajorityVote(),
    FollowExpert(),
    Oracle({"low": 0.7, "high": 0.8}),
    ExactMLE(),
    PlugIn(),
    EM(),
    Expertise(),
]
every_rule = pytest.mark.parametrize("rule", RULES, ids=lambda rule: type(rule).__name__)


def said(rule, rows, **options):
    return "".join(rule.fit(written(rows, **options), seed=0).labels)


def test_majority_vote_gives_vote_shares():
    fit = MajorityVote().fit(written(["aa|b", "b|b", "abbb"]), seed=0)
    assert fit.labels.tolist() == ["a", "b", "b"]
    assert fit.proba["a"].tolist() == pytest.approx([2 / 3, 0, 1 / 4])


def test_ties_are_reported_and_broken_evenly_by_the_seed():
    labels = written(["ab"] * 400)
    first, second = (MajorityVote().fit(labels, seed=seed) for seed in (0, 1))
    assert first.items["tied"].all()
    assert not first.items["overruled"].any()
    assert abs((first.labels == "a").sum() - 200) < 4 * 10
    assert not first.labels.equals(second.labels)


def test_follow_expert_asks_lower_levels_only_for_a_tie_or_when_alone():
    assert said(FollowExpert(), ["aaa|b", "a|ab", "b|ab", "abb"]) == "babb"


def test_oracle_is_bayes_rule():
    rule = Oracle({"low": 0.6, "high": 0.9}, shares={"a": 0.5, "b": 0.3, "c": 0.2})
    joint = np.array([0.5 * 0.6**2 * 0.05, 0.3 * 0.2**2 * 0.9, 0.2 * 0.2**2 * 0.05])
    proba = rule.fit(written(["aa|b"], "abc")).proba
    assert proba.loc[0].tolist() == pytest.approx(joint / joint.sum())


@pytest.mark.parametrize(
    ("low", "high", "answer"),
    [
        (0.7, 0.8, "a"),
        (0.6, 0.9, "b"),
        (0.75, 0.9, "b"),
        (0.5, 0.5, "b"),
        (0.99, 1, "b"),
        (1, 1, "b"),
    ],
)
def test_oracle_follows_lemma_one_and_gives_ties_to_the_expert(low, high, answer):
    assert said(Oracle({"low": low, "high": high}), ["aa|b"] * 20) == answer * 20


def test_oracle_by_rater_reads_a_backwards_rater_backwards():
    rule = Oracle({"low0": 0.1, "low1": 0.5, "high0": 0.6}, by="rater")
    fit = rule.fit(written(["aa|a"]))
    assert fit.proba.loc[0, "b"] == pytest.approx(0.9 * 0.4 / (0.9 * 0.4 + 0.1 * 0.6))
    assert fit.levels["accuracy"].tolist() == pytest.approx([0.3, 0.6])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Oracle({"low": 1.2}), "from 0 to 1"),
        (lambda: Oracle(0.7), "must map each level"),
        (lambda: Oracle({"low": 0.7}, by="item"), "by must be"),
        (lambda: Oracle({"low": 0.7}, shares={"a": 0}), "must be positive"),
        (lambda: Oracle({"low": 0.7}).fit(written(["a|b"])), "no accuracy for 'high'"),
        (lambda: Expertise(shares={"a": 1}).fit(written(["a|b"])), "no share for 'b'"),
        (lambda: MajorityVote().fit(written(["a|b"]), seed=-1), "seed"),
    ],
)
def test_bad_options_are_named(make, message):
    with pytest.raises(bc.DataError, match=message):
        make()


def test_scores_are_refused():
    scores = bc.read_scores(pd.DataFrame({"item": [1, 2], "rater": [1, 1], "score": [3.0, 4.0]}))
    with pytest.raises(bc.DataError, match="not scores"):
        MajorityVote().fit(scores)


@every_rule
def test_row_order_changes_nothing(rule):
    frame = crowd(60, [0.7, 0.7, 0.7, 0.8], seed=0, level=[0, 0, 0, 1])[0].to_frame()
    first, second = (
        rule.fit(rows, seed=3) for rows in (frame, frame.sample(frac=1, random_state=0))
    )
    pd.testing.assert_frame_equal(first.items, second.items, check_exact=True)


@every_rule
@pytest.mark.parametrize("rows", [["ab|a"], ["aa|a"] * 5, ["aa|a", "bb|b"], ["ab", "aa"]])
def test_degenerate_labels_give_finite_tables(rule, rows):
    fit = rule.fit(written(rows), seed=0)
    for table in fit.proba, fit.items, fit.raters, fit.levels, fit.confusion, fit.next_items(1):
        assert np.isfinite(table.select_dtypes("number")).all(axis=None)
    assert fit.proba.sum(axis=1).to_numpy() == pytest.approx(1)
    assert (fit.levels["lower"] <= fit.levels["upper"]).all()


@every_rule
def test_gold_is_pinned(rule):
    fit = rule.fit(written(["aa|a", "bb|b", "ab|a", "aa|a"], gold={0: "b"}), seed=0)
    assert fit.proba.loc[0].tolist() == [0, 1]
    assert fit.items["gold"].tolist() == [True, False, False, False]


@every_rule
def test_predicting_the_fitted_labels_repeats_the_fit(rule):
    labels = crowd(80, [0.7, 0.7, 0.9], seed=1, level=[0, 0, 1], n_classes=3)[0]
    fit = rule.fit(labels, seed=0)
    # A Bayesian prediction averages over a subset of the draws.
    tolerance = 0.01 if isinstance(rule, Expertise) else 1e-12
    pd.testing.assert_frame_equal(fit.predict(labels.to_frame()).proba, fit.proba, atol=tolerance)


@pytest.mark.parametrize("rule", RULES[:2] + RULES[3:], ids=lambda rule: type(rule).__name__)
@pytest.mark.parametrize("stated", [["mid"] * 4, ["low", "low", None, None], [None] * 4])
def test_unused_and_blank_levels_get_an_accuracy(rule, stated):
    frame = crowd(40, [0.8] * 4, seed=0)[0].to_frame().assign(expertise=stated * 40)
    levels = ["low", "mid", "high"] if any(stated) else None
    fit = rule.fit(bc.read_labels(frame, levels=levels), seed=0)
    assert fit.levels["accuracy"].between(0.5, 1).all()
    assert fit.levels["n"].sum() == 160
    assert fit.predict(frame).proba.to_numpy() == pytest.approx(fit.proba.to_numpy(), abs=0.01)
