"""Clusters, sides' covariates, probabilities, features and the chances of gold."""

import numpy as np
import pandas as pd
import pytest

import bayescal as bc
from bayescal.data.ids import locate
from bayescal.storage.ratings import decode_ratings, encode_ratings

LABELS = pd.DataFrame(
    {
        "item": [3, 3, 1, 1, 2, 2, 4, 4],
        "rater": ["a", "b"] * 4,
        "label": ["yes", "yes", "no", "yes", "no", "no", "yes", "no"],
    }
)
YES = np.array([0.9, 0.8, 0.3, 0.6, 0.1, 0.2, 0.7, 0.4])
FEATURES = pd.DataFrame({"x": [5.0, 4, 3, 2, 1], "y": 0.5}, index=["5", "4", "3", "2", "1"])


def saved(data):
    return decode_ratings(*encode_ratings(data))


def test_ids_are_matched_by_their_text():
    wanted = [7, 7.0, "7.0", " 7\xa0", "007", None, np.float32(8), ("a", 1)]
    assert locate(pd.Index(["7", "8", "None"]), wanted).tolist() == [0, 0, 0, 0, -1, -1, 1, -1]
    assert locate(pd.Index([7, 8]), ["8.0", "08"]).tolist() == [1, -1]
    assert locate(pd.Index(["7", "7.0"]), [7, "7.0"]).tolist() == [-1, 1]
    assert locate(pd.MultiIndex.from_tuples([("a", 1), ("b", 2)]), [("b", 2)]).tolist() == [1]


@pytest.mark.parametrize("name", ["prompt", "Conversation ID", "question_id"])
def test_a_cluster_with_a_usual_name_is_found_and_kept(name):
    frame = LABELS.assign(**{name: ["q", None, "p", "p", "p", "p", None, None]})
    data = bc.read_labels(frame)
    assert f"3 clusters by {name!r}" in repr(data)
    for each in data, saved(data), bc.read_labels(data, missing=["?"]):
        assert each.clusters("item").tolist() == [0, 0, 1, 2]
        assert each.clusters().tolist() == [0, 0, 0, 0, 1, 1, 2, 2]
    assert data.subset(data.item > 1).clusters("item").tolist() == [0, 1]
    assert bc.read_labels(frame, cluster="none").clusters() is None


def test_a_column_that_is_the_item_is_no_cluster():
    assert bc.read_labels(LABELS.assign(prompt=LABELS["item"] * 2)).cluster is None
    assert bc.read_labels(LABELS.rename(columns={"item": "question_id"})).cluster is None


def test_scores_of_one_item_on_two_prompts_are_no_repeats():
    frame = pd.DataFrame({"item": list("aabb"), "rater": "r", "prompt": [1, 2] * 2})
    data = bc.read_scores(frame.assign(score=[1, 2, 3, 5]), duplicates="last")
    assert data.clusters().tolist() == [0, 1, 0, 1]
    assert data.clusters("item") is None


@pytest.mark.parametrize(
    ("items", "lengths", "options"),
    [
        (("left", "right"), ("left_length", "right_length"), {}),
        (("model_a", "model_b"), ("length_a", "length_b"), {}),
        (("model_b", "model_a"), ("length_b", "length_a"), {"left": "model_b", "right": "model_a"}),
        (("system1", "system2"), ("Length 1", "Length 2"), {}),
        (("winner", "loser"), ("winner_length", "loser_length"), {}),
    ],
)
def test_each_sides_covariate_stays_with_its_item(items, lengths, options):
    cells = [["z", "x", 30, 11, 1], ["x", "y", 12, 20, 1], ["y", "x", 21, 13, 2]]
    frame = pd.DataFrame(cells, columns=[*items, *lengths, "prompt"])
    if "winner" not in frame:
        frame["winner"] = frame[items[0]]
    data = bc.read_comparisons(frame, covariates=["length"], **options)
    again = bc.read_comparisons(data.to_frame(), covariates=["length"])
    for each in data, saved(data), again, data.subset(np.arange(3) > 0):
        for side, values in zip((each.left, each.right), each.sides("length"), strict=True):
            assert [" xyz"[length // 10] for length in values] == each.items[side].tolist()
        assert each.cluster == "prompt"


def test_sides_of_whole_numbers_and_of_fractions_are_numbers():
    frame = pd.DataFrame({"left": "x", "right": "y", "winner": "x", "left_n": [1.5, None]})
    left, right = bc.read_comparisons(frame.assign(right_n=[2, 3]), covariates="n").sides("n")
    assert left.dtype == right.dtype == float


def test_a_ranked_items_own_covariate_becomes_a_sides():
    frame = pd.DataFrame({"item": list("yxxy"), "rank": [1, 2] * 2, "prompt": [1, 1, 2, 2]})
    frame["length"] = [20, 10, 11, 21]
    data = bc.read_comparisons(frame, ranking="prompt", covariates=["length"])
    assert [sorted(side) for side in data.sides("length")] == [[10, 11], [20, 21]]
    assert sorted(data.clusters()) == [0, 1]


def test_a_sides_covariate_that_never_changes_is_the_items():
    frame = pd.DataFrame({"winner": list("zx"), "loser": list("xy"), "winner_size": [3, 1]})
    data = bc.read_comparisons(frame.assign(loser_size=[1, 2]), covariates=["size"])
    assert data.covariate("size").to_dict() == {"x": 1, "y": 2, "z": 3}


@pytest.mark.parametrize(
    "written", [lambda p: p, lambda p: 100 * p, np.log, lambda p: [f"{x:.0%}" for x in p]]
)
def test_probabilities_are_read_in_any_unit(written):
    frame = LABELS.assign(p_yes=written(YES), p_no=written(1 - YES))
    own = LABELS.assign(confidence=written(np.maximum(YES, 1 - YES)))
    for data in (
        bc.read_labels(frame, probabilities=["p_yes", "p_no"]),
        bc.read_labels(frame.drop(columns="label"), probabilities="p_yes,p_no"),
        bc.read_labels(frame, probabilities=["p_yes"]),
        bc.read_labels(own, probability="confidence"),
    ):
        for each in data, saved(data), bc.read_labels(data, missing=["?"]):
            assert each.to_frame()["p(yes)"].to_numpy() == pytest.approx(YES)
            assert each.to_frame()["label"].tolist() == LABELS["label"].tolist()
            assert each.expertise is None


@pytest.mark.parametrize(
    ("columns", "option", "cause"),
    [
        ({"no": 1 - YES, "yes": YES / 2}, "probabilities", "add up to"),
        ({"no": -YES, "yes": 1 + YES}, "probabilities", "not all positive"),
        ({"cat": 1 - YES, "dog": YES}, "probabilities", "one column for each"),
        ({"p": YES}, "probability", "another class"),
        ({"p": [1, 2, 3, 4] * 2}, "probability", "expertise="),
        ({"p": ["high"] * 8}, "probability", "'high' in row"),
    ],
)
def test_bad_probabilities_are_refused_by_name(columns, option, cause):
    with pytest.raises(bc.DataError, match=cause):
        bc.read_labels(LABELS.assign(**columns), **{option: ",".join(columns)})


def test_features_follow_the_items_and_keep_the_unlabelled(tmp_path):
    FEATURES.rename_axis("item").to_csv(tmp_path / "features.csv")
    classifier = pd.DataFrame({"yes": FEATURES["x"] * 10, "no": 100 - FEATURES["x"] * 10})
    for features in FEATURES, tmp_path / "features.csv":
        data = bc.read_labels(LABELS, features=features, classifier=classifier)
        for each in data, saved(data), bc.read_labels(data, missing=["?"]):
            assert list(each.features["x"].items()) == [(n, n) for n in range(1, 6)]
            assert each.classifier.loc[5].tolist() == [0.5, 0.5]
            assert each.classifier.loc[1].tolist() == pytest.approx([0.9, 0.1])
    assert data.subset(data.item > 1).features.index.tolist() == [3, 4, 5]


def test_features_in_order_are_not_copied():
    frame = pd.DataFrame(np.ones((4, 3), np.float32)).assign(item=[1, 2, 3, 4])
    data = bc.read_labels(LABELS, features=frame)
    assert np.shares_memory(data.subset(data.rater == 0).features.to_numpy(), frame[0].to_numpy())


@pytest.mark.parametrize(
    ("features", "cause"),
    [
        (FEATURES[:3], "no row for 2 labelled items: 1, 2"),
        (pd.DataFrame({"x": [1, 2]}), "only numbered"),
        (pd.DataFrame({"x": [1, 2]}, range(1, 3)), r"Its ids are 1, 2\.$"),
        (FEATURES.rename("id{}".format), "Its ids are 'id5'"),
        (FEATURES.mask(FEATURES == 3), "NaN .* 'x' for '3'"),
        (FEATURES.assign(title="Tidy Sheds"), "'title' has the text"),
        (pd.concat([FEATURES, FEATURES[:1]]), "repeated: '5'"),
        (pd.concat([FEATURES, FEATURES[:1].set_axis([5])]), "repeated: 5"),
        (pd.DataFrame({"e": [[1, 2], None, [3, 4], [5, 6]]}, [1, 2, 3, 4]), "blank.* for 2"),
        (np.ones((4, 2)), "needs ids"),
    ],
)
def test_bad_features_are_refused_by_name(features, cause):
    with pytest.raises(bc.DataError, match=cause):
        bc.read_labels(LABELS, features=features)


def test_the_chances_of_gold_come_from_a_series_or_the_list_filled_in(tmp_path):
    plan = pd.DataFrame({"chance": [0.5, 0.25]}, pd.Index([4, 2], name="item"))
    plan.assign(system="new", gold=["yes", "no"]).to_csv(tmp_path / "gold.csv")
    data = bc.read_labels(LABELS, gold={4: "yes", 2: "no"}, gold_chance=plan["chance"])
    from_file = bc.read_labels(LABELS, gold=tmp_path / "gold.csv")
    for each in data, saved(data), from_file, bc.read_labels(data, missing=["?"]):
        assert each.gold_is_random
        np.testing.assert_array_equal(each.gold_chance, [np.nan, 0.25, np.nan, 0.5])
    with pytest.raises(bc.DataError, match="no chance for 1 item with gold: 1"):
        bc.read_labels(LABELS, gold={1: "no"}, gold_chance=plan)
    with pytest.raises(bc.DataError, match="not a weight"):
        bc.read_labels(LABELS, gold={4: "no"}, gold_chance=1 / plan["chance"])
    with pytest.warns(bc.DataWarning, match="came back without"):
        bc.read_scores(LABELS.assign(score=YES), gold={4: 0.5}, gold_chance=plan)


@pytest.mark.parametrize(
    ("cells", "kind"), [("0.0 -0.0 .5 2.50", "f"), ("-1 2.5 2.50 3", "f"), ("1.1 1.10 1.2 2", "O")]
)
def test_a_covariate_in_a_file_is_numbers_unless_it_holds_versions(tmp_path, cells, kind):
    LABELS.assign(x=np.repeat(cells.split(), 2)).to_csv(tmp_path / "a.csv")
    assert bc.read_labels(tmp_path / "a.csv", covariates="x").covariate("x").dtype.kind == kind
