"""The default model, on simulated crowds whose raters are dependent or unevenly assigned."""

import warnings

import numpy as np
import pandas as pd
import pytest

import bayescal as bc
from bayescal.crowd import Cautious, MajorityVote
from benchmarks import label_crowds
from benchmarks.label_measures import measure, vote
from tests.crowd.crowds import answers, design, independent, labelled

pytestmark = pytest.mark.filterwarnings("ignore::bayescal.ConvergenceWarning")

SHORT = {"seed": 0, "draws": 200, "chains": 2}
LEAST_GAIN = {"near_copies": -0.02, "constant_majority": 0.3}


def fitted(frame, **options):
    with warnings.catch_warnings(action="ignore", category=bc.ResultWarning):
        return bc.aggregate(frame, **SHORT | options)


@pytest.mark.parametrize("name", label_crowds.CROWDS)
def test_it_keeps_up_with_the_vote(name):
    gains = []
    for seed in range(100, 104):
        frame, truth = label_crowds.CROWDS[name](np.random.default_rng(seed))
        ours, plain = (measure(p, truth)["accuracy"] for p in (fitted(frame).proba, vote(frame)))
        gains.append(ours - plain)
    assert np.mean(gains) >= LEAST_GAIN.get(name, -0.01)


def test_where_two_camps_disagree_neither_wins():
    frame, _ = label_crowds.near_copies(np.random.default_rng(0))
    ones = frame.groupby(["item", frame["rater"] < 3])["label"].sum().unstack()
    split = (ones[True] - ones[False]).abs() == 3
    assert fitted(frame).items["probability"][split].mean() < 0.8


def test_a_rater_below_chance_is_read_backwards():
    rng = np.random.default_rng(0)
    item, rater = design(rng, 600, 5, 5)
    truth = rng.integers(2, size=600)
    label = answers(rng, truth[item], np.where(rater == 0, 0.05, 0.75), 2)
    raters = fitted(labelled(item, rater, label, 2)).raters
    assert raters["flag"].tolist() == ["backwards", "", "", "", ""]
    assert raters["accuracy"][0] < 0.2


def graded(seed, items=600):
    """Five grades, from raters who miss by little and lean high or low."""
    rng = np.random.default_rng(seed)
    item, rater = design(rng, items, 60, 3)
    truth = rng.integers(1, 6, size=items)
    seen = truth[item] + rng.normal(0, 0.5, size=60)[rater] + rng.normal(0, 0.7, size=len(item))
    label = np.clip(seen.round(), 1, 5).astype(int)
    return pd.DataFrame({"item": item, "rater": rater, "label": label}), truth


def test_order_helps_with_grades():
    gains = []
    for seed in range(5):
        frame, truth = graded(seed)
        plain, ordered = (fitted(bc.read_labels(frame, ordered=flag)) for flag in (False, True))
        gains.append((ordered.labels == truth).mean() - (plain.labels == truth).mean())
    assert np.mean(gains) > 2 * np.std(gains, ddof=1) / np.sqrt(len(gains))
    apart = pd.DataFrame({"item": 0, "rater": [100, 101], "label": [1, 4]})
    assert ordered.predict(apart).labels[0] in (2, 3)


def test_distances_are_least_at_the_median_and_nearest_the_mean():
    frame = pd.DataFrame({"item": 0, "rater": range(5), "label": [1, 1, 2, 4, 10]})
    fit = MajorityVote().fit(bc.read_labels(frame, ordered=True), seed=0)
    assert [fit.decide(costs)[0] for costs in (None, "absolute", "squared")] == [1, 2, 4]


def test_distances_need_an_order():
    frame = pd.DataFrame({"item": 0, "rater": range(5), "label": list("aabcc")})
    with pytest.raises(bc.DataError, match="ordered"):
        MajorityVote().fit(bc.read_labels(frame)).decide("squared")
    fit = MajorityVote().fit(bc.read_labels(frame, ordered=True, classes=list("abc")))
    assert fit.decide("squared")[0] == "b"
    with pytest.raises(bc.DataError, match="absolute"):
        fit.decide("cubed")


def test_a_thousand_classes_need_no_matrices():
    labels, truth = independent(0, items=1500, raters=300, shares=[0.001] * 1000)
    fit = fitted(labels, draws=50, tune=50)
    assert "confusion" not in fit.posterior.draws
    assert (fit.labels == truth).sum() >= (MajorityVote().fit(labels, seed=0).labels == truth).sum()
    assert len(fit.raters) == 300


def test_a_small_panel_is_said_to_give_its_consensus(tmp_path):
    labels, truth = independent(0, raters=3, per_item=3)
    with pytest.warns(bc.ResultWarning, match="consensus"):
        fit = bc.aggregate(labels, **SHORT)
    assert "consensus" in repr(fit)
    assert "consensus" in fit.report(tmp_path / "page.html").read_text()
    assert "consensus" not in repr(fitted(bc.read_labels(labels, gold=dict(enumerate(truth[:40])))))
    assert "consensus" not in repr(fitted(independent(0)[0]))


def test_answers_far_from_the_vote_are_warned_of():
    frame, _ = label_crowds.constant_majority(np.random.default_rng(0))
    with pytest.warns(bc.ResultWarning) as caught:
        bc.aggregate(frame, **SHORT)
    assert any("class 0 has" in str(each.message) for each in caught)


def small(name):
    rng = np.random.default_rng(0)
    if name in ("two classes", "ordered"):
        classes = 2 if name == "two classes" else 3
        per_item = 10 if classes == 2 else 6
        item, rater = design(rng, 40, per_item, per_item)
        accuracy = np.where(item % 4, 0.98, 1 / classes)
        truth = rng.integers(classes, size=40)
        gold = np.where(np.arange(40) < 6, truth, -1)
        given = answers(rng, truth[item], accuracy, classes)
        labels = labelled(item, rater, given, classes, gold=gold)
        return bc.read_labels(labels, ordered=classes > 2)
    if name == "camp":
        frame, _ = label_crowds.near_copies(rng, fidelity=0.97)
        return bc.read_labels(frame[frame["item"] < 150])
    frame, truth = label_crowds.batches_by_class(rng)
    frame = frame[frame["item"] % 8 == 0]
    fired = truth[(truth == 1) & (truth.index % 16 == 0)]
    rule = pd.DataFrame({"item": fired.index, "rater": 99, "label": 1})
    return bc.read_labels(pd.concat([frame, rule]))


TERMS = {
    "two classes": {"unclear"},
    "ordered": {"concentration", "unclear"},
    "camp": {"disputed"},
    "pools and a rule": {"pool_shares", "pull"},
}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bayescal.ResultWarning")
def test_the_model_conforms():
    # NUTS takes minutes on each design, so calibration alone holds the others to the model.
    # These priors keep the Dirichlets' parameters from the tiny values that NUTS cannot reach.
    firm = bc.Prior("LogNormal", mu=3.5, sigma=0.3)
    priors = dict.fromkeys(["likeness", "evenness", "concentration"], firm)
    model = Cautious(priors=priors | {"typical": bc.Prior("Dirichlet", a=5)})
    bc.testing.check_model(model, small("ordered"), draws=600)


@pytest.mark.slow
def test_the_fast_engine_is_calibrated_where_nuts_cannot_follow():
    unlike = Cautious(priors={"likeness": bc.Prior("LogNormal", mu=0.0, sigma=1.0)})
    result = bc.risk.sbc(unlike, small("ordered"), trials=200, seed=0)
    assert result.ok, result.explanation


@pytest.mark.slow
@pytest.mark.parametrize("name", TERMS)
def test_the_fast_engine_is_calibrated(name):
    result = bc.risk.sbc(Cautious(), small(name), trials=100, seed=0)
    assert all(any(term in quantity for quantity in result.table.index) for term in TERMS[name])
    assert result.ok, result.explanation
