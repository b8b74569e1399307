import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayescal as bc
from bayescal.simulate import Crowd
from tests.support import FALSE_ALARM, z_limit

PAPER = {"items": 200, "raters": {"low": 2, "high": 1}, "accuracy": {"low": 0.7, "high": 0.8}}


def with_truth(crowd, seed=0):
    labels, truth = crowd.sample(seed=seed)
    frame = labels.to_frame()
    frame["truth"] = frame["item"].map(truth.labels)
    return frame.assign(right=frame["label"] == frame["truth"]), truth


def test_labels_follow_the_stated_shares_and_accuracies():
    raters, accuracy = {"c": 3, "b": 2, "a": 1}, {"a": 0.9, "b": 0.6, "c": 0.4}
    shares = {"dog": 0.1, "cat": 0.6, "owl": 0.3}
    crowd = Crowd(20_000, raters, accuracy, classes=["cat", "dog", "owl"], shares=shares)
    frame, truth = with_truth(crowd)

    assert (
        pd.crosstab(frame["item"], frame["expertise"]) == pd.Series(raters)[["a", "b", "c"]]
    ).all(axis=None)
    seen = truth.labels.value_counts()
    assert stats.chisquare(seen, 20_000 * seen.index.map(shares)).pvalue > FALSE_ALARM
    for (level, answer), given in frame.groupby(["expertise", "truth"])["label"]:
        seen = given.value_counts()
        chance = np.where(seen.index == answer, accuracy[level], (1 - accuracy[level]) / 2)
        assert stats.chisquare(seen, len(given) * chance).pvalue > FALSE_ALARM / 9


def test_each_item_draws_a_uniform_set_of_different_raters():
    frame, _ = with_truth(Crowd(10_000, {"all": 3}, {"all": 0.7}, pool={"all": 6}))
    teams = pd.Series(map(frozenset, frame["rater"].to_numpy().reshape(-1, 3))).value_counts()
    assert set(map(len, teams.index)) == {3}
    assert len(teams) == 20
    assert stats.chisquare(teams).pvalue > FALSE_ALARM


def test_raters_vary_within_a_level_as_stated():
    crowd = Crowd(**PAPER | {"items": 50_000}, pool={"low": 1000, "high": 5}, spread={"low": 0.1})
    frame, truth = with_truth(crowd)
    accuracy = truth.parameters["rater_accuracy"]
    assert (accuracy.filter(like="high") == 0.8).all()
    law = stats.beta(14, 6)
    assert (law.mean(), law.std()) == pytest.approx((0.7, 0.1))
    assert stats.kstest(accuracy.filter(like="low"), law.cdf).pvalue > FALSE_ALARM
    seen = frame.groupby("rater")["right"].agg(["mean", "size"])
    z = (seen["mean"] - accuracy) / np.sqrt(accuracy * (1 - accuracy) / seen["size"])
    assert abs((z**2).mean() - 1) < z_limit() * np.sqrt(2 / len(z))


def test_a_sample_is_coded_as_if_it_had_been_read():
    labels, _ = Crowd(**PAPER, pool={"low": 500, "high": 12}).sample(seed=1)
    read = bc.read_labels(labels.to_frame().sample(frac=1, random_state=0))
    for name in ("items", "raters", "levels", "classes", "item", "rater", "level", "label"):
        assert list(getattr(read, name)) == list(getattr(labels, name)), name


def test_the_seed_decides_the_sample():
    first, again, other = (with_truth(Crowd(**PAPER), seed)[0] for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)


def test_a_level_without_raters_is_left_out():
    labels, truth = Crowd(**PAPER | {"raters": {"low": 3, "high": 0}}).sample(seed=0)
    assert list(labels.levels) == list(truth.parameters["accuracy"].index) == ["low"]


def test_the_oracle_is_bayes_rule_for_each_raters_own_accuracy():
    crowd = Crowd(
        **PAPER, classes=3, shares=[0.6, 0.3, 0.1], pool={"low": 9, "high": 4}, spread=0.25
    )
    labels, truth = crowd.sample(seed=0)
    accuracy = truth.parameters["rater_accuracy"]
    assert accuracy.min() < 1 / 3
    belief = np.tile([0.6, 0.3, 0.1], (200, 1))
    for row in labels.to_frame().itertuples():
        p = accuracy[row.rater]
        belief[row.item] *= np.where(np.arange(3) == row.label, p, (1 - p) / 2)
    assert truth.oracle.fit(labels).labels.tolist() == belief.argmax(axis=1).tolist()


def test_accuracy_that_falls_with_expertise_is_warned_of():
    with pytest.warns(bc.DataWarning, match="lowest first"):
        Crowd(**PAPER | {"raters": {"high": 1, "low": 2}})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"items": 0}, "items"),
        ({"raters": 3}, "raters must be a dict"),
        ({"raters": {"low": 1.5, "high": 1}}, r"raters\['low'\]"),
        ({"raters": {"low": 0, "high": 0}}, "at least one label"),
        ({"accuracy": {"low": 0.7}}, "should name 'low', 'high'"),
        ({"accuracy": {"low": 0.7, "high": 80}}, r"accuracy\['high'\].*from 0 to 1"),
        ({"accuracy": {"low": np.nan, "high": 0.8}}, r"accuracy\['low'\]"),
        ({"classes": 1}, "classes"),
        ({"classes": ["a", "a"]}, "different names"),
        ({"shares": [0.5, 0.6]}, "sum to 1"),
        ({"shares": [0.2, 0.3, 0.5]}, "each of 2 classes"),
        ({"pool": {"low": 1, "high": 1}}, r"pool\['low'\]"),
        ({"spread": 0.42}, "level 'high'"),
        ({"spread": {"mid": 0.1}}, "'mid'"),
    ],
)
def test_bad_designs_are_refused(change, message):
    with pytest.raises(bc.DataError, match=message):
        Crowd(**PAPER | change)
