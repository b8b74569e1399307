import pickle

import numpy as np
import pandas as pd
import pytest

import bayescal as bc
from tests.gold.judges import QUICK

pytestmark = pytest.mark.filterwarnings("ignore::bayescal.ConvergenceWarning")


def survey(n_questions=2, n_items=80, n_raters=8, seed=0):
    """Three raters answer all the questions about an item. Every other rater guesses."""
    rng = np.random.default_rng(seed)
    rater = rng.random((n_items, n_raters)).argsort()[:, :3].ravel()
    item, truth = np.repeat(np.arange(n_items), 3), rng.random((n_items, n_questions)) < 0.4
    wrong = rng.random((len(item), n_questions)) < np.where(rater % 2, 0.5, 0.05)[:, None]
    frame = pd.DataFrame(np.where(truth[item] ^ wrong, "yes", "no")).add_prefix("q")
    frame = frame.assign(item=item, rater=[f"person {n}" for n in rater], half=item % 2)
    return frame, pd.DataFrame(np.where(truth, "yes", "no")).add_prefix("q")


@pytest.fixture(scope="module")
def fit():
    frame, _ = survey()
    frame["tone"] = np.array(["cold", "dry", "warm"])[frame["item"] % 3]
    data = bc.read_labels(frame, label=["q0", "q1", "tone"], covariates=["half"])
    return bc.aggregate(data, **QUICK)


def test_the_tables_are_by_question_and_item(fit):
    assert list(fit) == ["q0", "q1", "tone"]
    assert fit["tone"].proba.columns.tolist() == ["cold", "dry", "warm"]
    assert fit.items.index.names == ["question", "item"]
    assert (fit.labels["q1"] == fit["q1"].labels).all()
    assert fit.proba.sum(axis=1).tolist() == pytest.approx([1] * 240)
    assert fit.proba.loc["tone", "yes"].max() == 0
    assert fit.raters.index.names == ["question", "rater"]
    assert fit.coefficients.index.names == ["question", "part", "term"]
    assert fit.raters_by("half").index.names == ["question", "rater", "half"]
    assert len(fit.next_items(5)) == 5
    assert "3 questions" in repr(fit)


def test_a_rate_takes_a_question_or_a_class(fit):
    pd.testing.assert_frame_equal(fit.rate("q0", by="half"), fit["q0"].rate("yes", by="half"))
    assert fit.rate("yes").index.tolist() == [("q0", "all"), ("q1", "all")]
    assert fit.rate_difference("q0", by="half").equals(fit["q0"].rate_difference("yes", by="half"))
    for name, message in {"tone": "not a question of yes or no", "rude": "neither"}.items():
        with pytest.raises(bc.DataError, match=message):
            fit.rate(name)
    with pytest.raises(bc.DataError, match="no question 'rude'"):
        fit["rude"]
    with pytest.raises(AttributeError, match=r"as in fit\['q0'\].confusion"):
        _ = fit.confusion


def test_random_gold_may_cover_some_questions_only():
    frame, truth = survey()
    gold = truth[["q0"]][:40].rename_axis("item").reset_index()
    data = bc.read_labels(frame, label=list(truth), gold=gold, gold_is_random=True)
    fit = bc.aggregate(data, **QUICK)
    assert fit.rate("yes")["n_gold"].tolist() == [40, 0]
    assert "model is right" in fit.rate("q1").attrs["assumes"]
    assert "only that the gold" in fit.rate("q0").attrs["assumes"]


@pytest.mark.slow
def test_skill_on_other_questions_helps_where_labels_are_few():
    frame, truth = survey(n_questions=6, n_items=120, n_raters=60)
    data = bc.read_labels(frame, label=list(truth))
    together = bc.aggregate(data, **QUICK)
    wrong_alone = sum(
        (bc.aggregate(data.of_question(q), **QUICK).labels != truth[q]).sum() for q in truth
    )
    assert sum((together[q].labels != truth[q]).sum() for q in truth) < 0.8 * wrong_alone


@pytest.mark.slow
def test_one_file_and_one_page_hold_every_question(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    for copy in (bc.load(tmp_path / "fit.nc"), pickle.loads(pickle.dumps(fit))):
        pd.testing.assert_frame_equal(copy.proba, fit.proba)
        pd.testing.assert_frame_equal(copy.raters, fit.raters)
    titles = {7: "<b>seven</b>", 8: "secret"}
    page = fit.report(tmp_path / "page.html", titles=titles, hide=[8], anonymize=True).read_text(
        "utf-8"
    )
    assert all(text in page for text in ["q0", "q1", "tone", "&lt;b&gt;seven", "alpha"])
    assert not any(text in page for text in ["secret", "person ", "<b>seven"])


def test_an_update_keeps_each_questions_classes(fit):
    new = survey(n_items=5, seed=1)[0].assign(tone="dry")
    updated = fit.update(new.assign(item=new["item"] + 100), **QUICK)
    assert len(updated.labels) == 255
    assert updated["q0"].proba.columns.tolist() == ["no", "yes"]


def test_lists_of_labels_are_questions_of_yes_or_no():
    tags = ["spam", "spam, rude", "[]", "rude"]
    frame = pd.DataFrame(
        [(n, rater, tags[n % 4]) for n in range(12) for rater in "abc"],
        columns=["item", "rater", "label"],
    )
    fit = bc.aggregate(bc.read_labels(frame, multilabel=True), model="majority-vote")
    assert fit["rude"].labels.tolist() == [False, True] * 6


def test_a_warning_names_its_question_and_a_rule_alone_refuses_several(fit):
    with pytest.warns(bc.ConvergenceWarning, match="Question 'q1': "):
        bc.aggregate(fit.data, seed=0, draws=8, tune=5)
    with pytest.raises(bc.DataError, match="several questions"):
        bc.crowd.MajorityVote().fit(fit.data)
