"""Covariates, several questions and criteria, and what is known beside the ratings."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayescal as bc
from bayescal.storage.ratings import decode_ratings, encode_ratings

SAMPLES = Path(__file__).parent / "samples"


@pytest.fixture
def frame():
    return pd.DataFrame(
        {
            "item": ["b", "b", "a", "a", "c"],
            "rater": ["ana", "bo", "bo", "ana", "cy"],
            "toxic": ["yes", "no", "no", "no", "yes"],
            "tone": ["warm", "cold", None, "warm", "dry"],
            "novelty": [1, 2, 3, 4, 5],
            "rigour": [2, None, 3, 5, 4],
            "overall": [1, 3, 3, 5, 4],
            "system": ["x", "x", "y", "y", "x"],
            "age": [30, 41, 41, 30, 30],
            "week": [1, 2, 1, 10, None],
        }
    )


def assert_same(first, second):
    pd.testing.assert_frame_equal(first.to_frame(), second.to_frame())
    assert first.describe()[0] == second.describe()[0]
    for name in first.kind.arrays.keys() - {"row"}:
        np.testing.assert_array_equal(getattr(first, name), getattr(second, name), name)
    for name in first.kind.flags:
        assert getattr(first, name) == getattr(second, name)


def test_covariates_belong_to_where_they_are_constant(frame, tmp_path):
    frame.to_csv(path := tmp_path / "labels.csv", index=False)
    for source in frame, path:
        labels = bc.read_labels(source, label="toxic", covariates="system,age,week")
        assert [c.owner for c in labels.covariates.values()] == ["item", "rater", "rating"]
        assert labels.covariate("system").to_dict() == {"a": "y", "b": "x", "c": "x"}
        assert labels.covariate("age", of="rater").to_dict() == {"ana": 30, "bo": 41, "cy": 30}
        np.testing.assert_array_equal(labels.covariate("week", of="rating"), [10, 1, 1, 2, np.nan])
        pd.testing.assert_frame_equal(labels.to_frame().iloc[:, 3:], frame.iloc[:, -3:])
    with pytest.raises(bc.DataError, match="one value of 'age', but 'a' has 30, 41"):
        labels.covariate("age")
    with pytest.raises(bc.DataError, match=r"no covariate 'track'.*covariates="):
        labels.covariate("track")


@pytest.mark.parametrize("cells", [["007", "08"], ["1.1", "1.10"], ["1e5", "2"]])
def test_names_that_look_like_numbers_stay_text(cells, tmp_path):
    path = tmp_path / "scores.csv"
    path.write_text(f"item,rater,score,version\na,r,1,{cells[0]}\nb,r,2,{cells[1]}\n")
    assert bc.read_scores(path, covariates=["version"]).covariate("version").tolist() == cells


@pytest.mark.parametrize(
    "text",
    [
        "paper,cost,ana,bo\np1,900,1,2\np2,400,3,\n",
        "paper,cost,Reviewer 1,Score 1,Reviewer 2,Score 2\np1,900,ana,1,bo,2\np2,400,ana,3,,\n",
    ],
)
def test_a_covariate_of_a_wide_table_is_no_rater(text, tmp_path):
    (path := tmp_path / "wide.csv").write_text(text)
    scores = bc.read_scores(path, covariates=["cost"])
    assert scores.raters.tolist() == ["ana", "bo"]
    assert scores.covariate("cost").to_dict() == {"p1": 900, "p2": 400}


def test_questions_read_alike_from_columns_and_from_rows(frame):
    labels = bc.read_labels(frame, label=["tone", "toxic"])
    long = frame.melt(["item", "rater"], ["tone", "toxic"], "key", "label")
    named = bc.read_labels(long, question="key")
    assert labels.reading.repeats == named.reading.repeats == 0
    assert labels.to_frame().columns.tolist() == ["item", "rater", "question", "label"]
    for name in "tone", "toxic":
        alone = bc.read_labels(frame, label=name)
        assert_same_codes(labels.of_question(name), alone)
        assert_same_codes(named.of_question(name), alone)
    with pytest.raises(bc.DataError, match="no question 'spam'"):
        labels.of_question("spam")


def assert_same_codes(first, second):
    for name in "items", "raters", "classes", "item", "rater", "label":
        np.testing.assert_array_equal(getattr(first, name), getattr(second, name))


def test_a_wide_table_may_have_a_row_for_each_question():
    wide = pd.DataFrame(
        {"item": [1, 1, 2, 2], "key": [*"pqpq"], "ana": [*"ynyn"], "bo": [*"yynn"]},
    )
    labels = bc.read_labels(wide, question="key")
    assert labels.of_question("q").to_frame()["label"].tolist() == [*"nynn"]


@pytest.mark.parametrize(
    "gold",
    [
        pd.DataFrame({"item": ["a", "c"], "toxic": ["no", None], "tone": ["dry", "cold"]}),
        pd.DataFrame(
            {"item": [*"aac"], "question": ["toxic", "tone", "tone"], "gold": ["no", "dry", "cold"]}
        ),
        {"toxic": {"a": "no"}, "tone": {"a": "dry", "c": "cold"}},
        {("a", "toxic"): "no", ("a", "tone"): "dry", ("c", "tone"): "cold"},
    ],
)
def test_gold_answers_each_question(frame, gold):
    labels = bc.read_labels(frame, label="toxic,tone", gold=gold)
    assert labels.of_question("toxic").gold.tolist() == [0, -1, -1]
    assert labels.of_question("tone").gold.tolist() == [1, -1, 0]


@pytest.mark.parametrize(
    "cells",
    [
        [["cat", "dog"], ["dog"], [], None],
        ['["cat", "dog"]', '["dog"]', "[]", None],
        ["['cat', 'dog']", "['dog']", "[]", None],
        ["cat;dog", "Dog", None, "skip"],
        ["cat, dog", "dog", "", "skip"],
    ],
)
def test_lists_become_a_question_for_each_label(cells):
    frame = pd.DataFrame({"item": [1, 1, 2, 2], "rater": [*"abab"], "label": cells})
    labels = bc.read_labels(frame, multilabel=True, missing=["skip"], gold={1: ["dog"]})
    assert labels.questions.tolist() == ["cat", "dog"]
    assert labels.to_frame()["label"].tolist() == [True, True, False, True, False, False]
    assert labels.gold.tolist() == [[0, 1], [-1, -1]]


def test_ordered_classes(frame):
    assert "taken as unordered" in repr(bc.read_labels(frame, label="novelty"))
    graded = bc.read_labels(frame, label="novelty", ordered=True)
    assert "5 ordered classes" in repr(graded)
    assert "unordered" not in repr(graded)
    order = ["cold", "dry", "warm"][::-1]
    frame["tone"] = pd.Categorical(frame["tone"], order, ordered=True)
    assert bc.read_labels(frame, label="tone", ordered=True).classes.tolist() == order


def test_criteria_read_alike_from_columns_and_from_rows(frame):
    criteria = ["rigour", "novelty"]
    scores = bc.read_scores(frame, criteria=criteria, score="overall")
    assert (scores.criteria.tolist(), scores.has_overall, len(scores)) == (criteria, True, 14)
    long = frame.melt(["item", "rater"], ["overall", "novelty", "rigour", "age"], "aspect")
    for named in {"score": "overall"}, {"score": "value"}, {}:
        other = bc.read_scores(long, question="aspect", criteria=criteria, **named)
        assert other.questions.equals(scores.questions)
        np.testing.assert_array_equal(other.score, scores.score)
    assert other.reading.dropped["not one of the criteria"] == 5


@pytest.mark.parametrize(
    "weights", [[3, 1], {"novelty": 1, "rigour": 3}, "3,1", "novelty=1,rigour=3"]
)
def test_weights_follow_the_criteria(frame, weights):
    scores = bc.read_scores(frame, criteria=["rigour", "novelty"], weights=weights)
    assert scores.weights.tolist() == [0.75, 0.25]


@pytest.mark.filterwarnings("ignore:No email")
def test_criteria_and_covariates_come_from_an_export():
    path = SAMPLES / "hotcrp_reviews.csv"
    scores = bc.read_scores(
        path, criteria=["Reviewer expertise"], score="Overall merit", covariates=["title"]
    )
    assert scores.expertise is None
    assert scores.covariates["title"].owner == "item"
    np.testing.assert_array_equal(
        scores.of_question("Overall merit").score, bc.read_scores(path).score
    )


@pytest.mark.parametrize("scale", [None, [1, 2, 3, 4, 5], [5, 4, 3, 2, 1]])
def test_scores_keep_their_units_when_low_is_best(frame, scale):
    scores = bc.read_scores(frame, score="overall", best="low", scale=scale)
    assert scores.sign == -1
    assert scores.score.tolist() == [5, 3, 1, 3, 4]


@pytest.mark.parametrize(
    ("options", "best"),
    [
        (["1 - Exceptional", "5 - Poor"], "low"),
        (["1 - Outstanding", "3 - Good"], "low"),
        (["1 (best)", "4"], "low"),
        (["2 - Very good", "4 - Fair"], "low"),
        (["1: strong reject", "6: weak accept"], "high"),
    ],
)
def test_the_words_of_a_scale_say_which_end_is_best(options, best):
    frame = pd.DataFrame({"item": [1, 2], "rater": "a", "score": options})
    for scores in bc.read_scores(frame), bc.read_scores(frame, best=best):
        assert (scores.best, scores.reading.doubts) == (best, ())
    with pytest.warns(bc.DataWarning, match=f"If {best} is best"):
        bc.read_scores(frame, best={"low": "high", "high": "low"}[best])


def test_everything_survives_a_second_reading_saving_and_pickling(frame):
    shared = {"covariates": ["system", "week"], "reference": ["bo"], "gold_is_random": True}
    gold = {"toxic": {"a": "no"}}
    for read, options in [
        (bc.read_labels, {"label": ["toxic", "tone"], "gold": gold}),
        (bc.read_labels, {"label": "novelty", "ordered": True, "gold": {"a": 3}}),
        (bc.read_scores, {"criteria": "rigour,novelty", "score": "overall", "gold": {"c": 1.5}}),
        (bc.read_scores, {"weights": {"rigour": 1, "novelty": 2}, "best": "low", "gold": {"a": 2}}),
    ]:
        data = read(frame, **options, **shared)
        assert data.reference.tolist() == [False, True, False]
        assert_same(data, read(data, duplicates="error"))
        assert_same(data, decode_ratings(*encode_ratings(data)))
        assert_same(data, pickle.loads(pickle.dumps(data)))


def test_a_subset_is_what_reading_those_rows_gives(frame):
    options = {"score": "overall", "covariates": ["system", "age"], "reference": ["cy"]}
    scores = bc.read_scores(frame, **options, gold={"c": 4})
    part = scores.subset(scores.raters[scores.rater] != "ana")
    assert_same(part, bc.read_scores(frame[frame["rater"] != "ana"], **options, gold={"c": 4}))
    assert {name: len(values) for name, values in part.coords.items()} == {
        **{"item": 3, "rater": 2, "level": 1, "rating": 3}
    }


@pytest.mark.parametrize(
    ("read", "options", "message"),
    [
        (bc.read_labels, {"label": "toxic", "covariates": ["track"]}, "'track' for covariates="),
        (bc.read_labels, {"label": "toxic", "covariates": ["item"]}, "cannot be named 'item'"),
        (bc.read_labels, {"label": "toxic", "reference": ["di"]}, "'di', who rated nothing"),
        (bc.read_labels, {"label": "toxic", "gold_is_random": True}, "needs gold="),
        (bc.read_labels, {"label": "tone", "ordered": True}, "lowest first"),
        (bc.read_labels, {"label": ["toxic", "tone"], "gold": {"a": "no"}}, "which of the quest"),
        (bc.read_labels, {"label": "toxic", "question": "tone"}, "question id is blank"),
        (bc.read_scores, {"criteria": ["depth", "rigour"]}, "'depth' for criteria="),
        (bc.read_scores, {"criteria": ["rigour"]}, "only one criterion"),
        (bc.read_scores, {"criteria": "novelty,rigour", "weights": [1]}, "one weight to each"),
        (bc.read_scores, {"criteria": "novelty,rigour", "weights": [1, -1]}, "none below zero"),
        (bc.read_scores, {"criteria": "rigour", "score": "overall", "weights": [1]}, "learned"),
        (bc.read_scores, {"score": "toxic", "scale": "no,yes", "best": "low"}, "is for numbers"),
        (bc.read_scores, {"score": "overall", "gold": {"a": "fine"}}, "not a finite number"),
    ],
)
def test_bad_options_are_refused(frame, read, options, message):
    with pytest.raises(bc.DataError, match=message):
        read(frame, **options)


def test_criteria_combine_into_one_score_for_each_review(frame):
    whole = frame.dropna(subset="rigour")
    weighted = bc.read_scores(whole, criteria=["novelty", "rigour"], weights=[1, 3]).combined
    expected = (whole["novelty"] + 3 * whole["rigour"]) / 4
    assert weighted.to_frame()["score"].tolist() == expected.tolist()
    overall = bc.read_scores(frame, criteria=["novelty", "rigour"], score="overall").combined
    assert_same(overall, bc.read_scores(frame, score="overall"))


def test_a_second_review_of_one_item_stays_apart(frame):
    twice = frame.assign(item="a", rater="bo").dropna(subset="rigour")
    scores = bc.read_scores(twice, criteria=["novelty", "rigour"], duplicates="keep")
    np.testing.assert_array_equal(scores.by_review, twice[["novelty", "rigour"]])


def asked_of(name):
    rows = pd.MultiIndex.from_product([range(4), ["ana", "bo"], ["rude", "spam", "true"]])
    return rows.to_frame(index=False, name=["item", "rater", name]).assign(label=[0, 1] * 12)


def test_a_column_called_question_needs_no_option():
    frame = asked_of("Question")
    assert bc.read_labels(frame).questions.tolist() == ["rude", "spam", "true"]
    assert bc.read_labels(frame, gold={(0, "spam"): 1}).gold[0].tolist() == [-1, 1, -1]
    assert bc.read_labels(frame[frame["Question"] == "rude"]).questions is None
    with pytest.raises(bc.DataError, match="differ in 'Question'"):
        bc.read_labels(frame.assign(Question=frame["Question"] + frame["item"].astype(str)))


def test_answers_to_other_questions_are_not_taken_for_repeats():
    with pytest.raises(bc.DataError, match=r"differ in 'key'.*question="):
        bc.read_labels(asked_of("key"))
    with pytest.warns(bc.DataWarning, match="differ in 'key'"):
        bc.read_labels(asked_of("key"), duplicates="last")
    with pytest.warns(bc.DataWarning, match="All were kept"):
        assert len(bc.read_labels(asked_of("run"))) == 24
