import numpy as np
import pandas as pd
import pytest

import bayescal as bc
from bayescal.crowd import Cautious, DawidSkene, MajorityVote, OneCoin
from benchmarks.label_crowds import corrections_only
from tests.crowd.crowds import independent, log_loss, with_camp, with_hard_items
from tests.support import z_limit

pytestmark = pytest.mark.filterwarnings("ignore::bayescal.ConvergenceWarning")

SHORT = {"seed": 0, "draws": 200, "chains": 2}


@pytest.fixture(scope="module")
def frame():
    return independent(0, items=300, shares=(0.5, 0.3, 0.2))[0].to_frame()


def test_a_frame_in_any_order_and_its_labels_give_one_fit(frame):
    fit = bc.aggregate(bc.read_labels(frame), **SHORT)
    assert bc.aggregate(frame.sample(frac=1, random_state=0), **SHORT).proba.equals(fit.proba)


def test_a_path_is_read(frame, tmp_path):
    frame.to_csv(tmp_path / "labels.csv", index=False)
    assert len(bc.aggregate(tmp_path / "labels.csv", **SHORT).labels) == 300


def test_renaming_changes_no_more_than_a_new_seed_does(frame):
    fit = bc.aggregate(frame, seed=0)
    renamed = bc.aggregate(-frame, seed=0).proba.rename(index=abs, columns=abs)
    by_seed = (bc.aggregate(frame, seed=1).proba - fit.proba).abs().mean(axis=None)
    assert by_seed < 0.01
    assert (renamed - fit.proba).abs().mean(axis=None) < 2 * by_seed


@pytest.mark.parametrize(
    ("model", "rule"),
    [("One_Coin", OneCoin()), ("majority-vote", MajorityVote()), (OneCoin(), OneCoin())],
)
def test_a_model_is_a_rule_or_a_name(frame, model, rule):
    assert bc.aggregate(frame, model=model, seed=0, progressbar=False).rule == rule


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "glad"}, "dawid-skene"),
        ({"model": OneCoin}, "must be a name"),
        ({"model": "majority-vote", "draws": 10}, "drop draws="),
    ],
)
def test_a_bad_model_is_refused(frame, options, message):
    with pytest.raises(bc.DataError, match=message):
        bc.aggregate(frame, **options)


@pytest.mark.parametrize("simulate", [independent, with_hard_items])
def test_independent_raters_and_hard_items_make_no_camp(simulate):
    fit = bc.aggregate(simulate(0)[0], **SHORT)
    assert fit.rule == Cautious()
    assert "disputed" not in fit.posterior.draws


def test_a_camp_is_found_and_gets_better_answers():
    labels, truth = with_camp(0)
    fit, plain = bc.aggregate(labels, **SHORT), DawidSkene().fit(labels, **SHORT)
    assert "disputed" in fit.posterior.draws
    assert (fit.labels != truth).sum() < (plain.labels != truth).sum()
    assert log_loss(fit, truth) < log_loss(plain, truth)


def test_a_rare_class_is_not_overcalled():
    labels, truth = independent(0, items=3000, shares=(0.995, 0.005))
    errors = (bc.aggregate(labels, **SHORT).labels != truth).sum()
    assert errors < np.sum(truth) < (MajorityVote().fit(labels).labels != truth).sum()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "least"),
    [("rte", 0.92), ("ZC_us", 0.85), ("bird", 0.85), ("prelec_states", 0.85), ("rules_trec", 0.55)],
)
def test_public_crowds(shared, name, least):
    folder = shared / "data" / "labels" / name
    truth = pd.read_csv(folder / "truth.csv", dtype=str).set_index("item")["truth"]
    answers = bc.aggregate(folder / "labels.csv", seed=0).labels
    assert (answers[truth.index] == truth).mean() >= least


@pytest.mark.slow
def test_sole_labels_of_a_minority_class_are_not_taken_for_mistakes():
    crowd = bc.simulate.Crowd(500, {"all": 1}, {"all": 0.95}, shares=[0.8, 0.2], pool={"all": 20})
    rules = {"model": DawidSkene(), "vote": MajorityVote()}
    table = bc.risk.compare(rules, crowd, trials=10, seed=0)
    excess = table["risk"]["model"] - table["risk"]["vote"]
    assert excess < z_limit(1) * table["se"]["vote"]


def test_overruling_many_sole_labels_is_warned_of():
    labels, _ = bc.simulate.Crowd(200, {"all": 1}, {"all": 0.8}, shares=[0.9, 0.1]).sample(seed=0)
    # A rater known to be right 75% of the time would give all these minority labels by mistake.
    known = {"skill": bc.Prior("Beta", alpha=500, beta=500)}
    doubting = OneCoin(
        temper=False, priors=known | {"rater_sd": bc.Prior("HalfNormal", sigma=0.01)}
    )
    with pytest.warns(bc.ResultWarning, match="only label"):
        doubting.fit(labels, seed=0)


def test_corrections_alone_are_refused_with_advice_that_works():
    frame, truth = corrections_only(np.random.default_rng(0))
    with pytest.raises(bc.DataError, match=r"labels by 5 .* reference="):
        bc.aggregate(frame, **SHORT)
    with pytest.warns(bc.ResultWarning, match="only corrections"):
        fit = bc.aggregate(bc.read_labels(frame, reference=[5]), **SHORT)
    last = frame.groupby("item")["label"].last()
    assert fit.labels.tolist() == last.tolist()
    assert (fit.labels == truth).mean() > 0.95
    # One label in five that the lead let stand makes these ordinary second labels.
    agreed = last[::5].reset_index().assign(rater=5)
    assert bc.aggregate(pd.concat([frame, agreed]).drop_duplicates(), **SHORT).rule == Cautious()


def test_a_rule_that_always_conflicts_is_no_corrector():
    rows = [(item, item % 2, item % 2) for item in range(200)]
    rows += [(item, 2, 1) for item in range(0, 60, 2)]
    fit = bc.aggregate(pd.DataFrame(rows, columns=["item", "rater", "label"]), **SHORT)
    assert fit.labels[0] == 1  # the narrow rule outweighs the broad one
    assert fit.labels[60] == 0


def test_one_novice_and_one_expert_are_told_apart_by_their_order():
    crowd = bc.simulate.Crowd(500, {"low": 1, "high": 1}, {"low": 0.7, "high": 0.9})
    labels, truth = crowd.sample(seed=0)
    with pytest.warns(bc.ResultWarning, match="on trust"):
        fit = bc.aggregate(labels, seed=0)
    assert fit.labels.equals(bc.crowd.FollowExpert().fit(labels).labels)
    with_gold = bc.read_labels(labels, gold=truth.labels[:50])
    assert bc.aggregate(with_gold, **SHORT).rule == Cautious()


def test_predict_says_where_the_readers_options_go(frame):
    with pytest.raises(bc.DataError, match=r"missing=.*read_labels"):
        bc.aggregate(frame, **SHORT).predict(frame.assign(label="skip"))
