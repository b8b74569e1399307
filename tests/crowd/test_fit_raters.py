import numpy as np
import pytest

import bayescal as bc
from bayescal.crowd import EM, MajorityVote, OneCoin
from bayescal.crowd.copies import near_copies
from tests.crowd.made_up import answers, crowd, from_table, written
from tests.support import z_limit


@pytest.mark.parametrize("rule", [MajorityVote(), EM(), OneCoin()], ids=lambda r: type(r).__name__)
@pytest.mark.parametrize("n_classes", [2, 4])
def test_spammers_and_backwards_raters_are_exposed(rule, n_classes):
    rng = np.random.default_rng(0)
    truth = np.where(rng.random(500) < 0.4, 0, rng.integers(n_classes, size=500))
    table = answers(truth, [0.9, 0.85, 0.8, 0.8, 0.8, 0.75, 1 / n_classes, 0.03], n_classes, rng)
    always_the_commonest = np.zeros((500, 1), dtype=int)
    raters = rule.fit(
        from_table(np.hstack([table, always_the_commonest]), n_classes), seed=0
    ).raters
    assert raters["flag"].tolist() == [""] * 6 + ["spammer", "backwards", "spammer"]


def test_a_few_labels_are_too_few_for_a_flag():
    assert MajorityVote().fit(written(["aaab", "bbba"] * 4)).raters["flag"].eq("").all()


def test_accuracy_on_gold_is_counted():
    raters = MajorityVote().fit(written(["ab", "aa", "bbb"], gold={0: "a", 1: "a"})).raters
    assert raters["n_gold"].tolist() == [2, 2, 0]
    assert raters["gold_accuracy"].dropna().tolist() == [1, 0.5]


def test_intervals_cover_the_true_accuracies():
    accuracy = np.random.default_rng(0).beta(8, 3, 200)
    fit = OneCoin().fit(crowd(40, accuracy, seed=1)[0], seed=0, draws=300)
    covered = (fit.raters["lower"] < accuracy) & (accuracy < fit.raters["upper"])
    assert abs(covered.mean() - 0.9) < z_limit() * np.sqrt(0.9 * 0.1 / 200)
    assert fit.confusion.loc[(slice(None), 0), 0].to_numpy() == pytest.approx(
        fit.raters["accuracy"], abs=0.02
    )


def with_copies(n_items, accuracy, noise, seed, n_copies=1):
    rng = np.random.default_rng(seed)
    table = answers(rng.integers(2, size=n_items), accuracy, 2, rng)
    return np.hstack([table, table[:, :1] ^ (rng.random((n_items, n_copies)) < noise)])


def pairs(labels):
    return {(copy.first, copy.second) for copy in near_copies(labels)}


def test_a_near_copy_is_named():
    labels = from_table(with_copies(400, [0.8] * 4, 0.03, 0), raters=["gpt", *"abc", "clone"])
    with pytest.warns(bc.ResultWarning, match="near copies.*'gpt' and 'clone'"):
        fit = OneCoin().fit(labels, seed=0, draws=300)
    assert fit.raters["copy_of"].dropna().to_dict() == {"gpt": "clone", "clone": "gpt"}


@pytest.mark.parametrize("accuracy", [[0.8, 0.75], [0.8] * 4, [0.95] * 5])
def test_an_exact_copy_is_found_in_a_small_or_a_good_crowd(accuracy):
    assert pairs(from_table(with_copies(400, accuracy, 0, 0))) == {(0, len(accuracy))}


def test_copies_do_not_vouch_for_each_other():
    assert len(pairs(from_table(with_copies(1000, [0.8] * 4, 0.01, 0, n_copies=3)))) == 6


@pytest.mark.parametrize("accuracy", [[0.99, 0.99, 0.7, 0.7, 0.7], [0.97] * 6, [1] * 4, [0.9] * 20])
def test_good_independent_raters_are_not_copies(accuracy):
    alarms = [pairs(crowd(n, accuracy, seed=s)[0]) for n in (30, 300) for s in range(15)]
    assert sum(map(bool, alarms)) <= 3


def test_a_copy_is_found_among_thirty_thousand_raters():
    rng = np.random.default_rng(0)
    n_items, n_raters = 120_000, 30_000
    rater = rng.integers(2, n_raters, (n_items, 6))
    rater[:300, :2] = [0, 1]
    table = answers(rng.integers(2, size=n_items), [0.8] * 6, 2, rng)
    table[:300, 1] = table[:300, 0]
    item = np.repeat(np.arange(n_items), 6)
    assert pairs(bc.Labels.from_codes(item, rater.ravel(), table.ravel(), classes=[0, 1])) == {
        (0, 1)
    }
