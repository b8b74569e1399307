"""A later batch is read as the first was."""

import numpy as np
import pandas as pd
import pytest

import bayescal as bc
from bayescal.io.batches import join, read_batch
from bayescal.storage.ratings import decode_ratings, encode_ratings


def table(items, labels, **columns):
    return pd.DataFrame({"item": items, "rater": "ana", "label": labels, **columns})


def answers(data):
    return dict(zip(data.items[data.item], data.classes[data.label], strict=True))


def test_corrections_replace_old_answers_also_after_saving():
    first = table([1, 2, 3], ["a", "b", "b"])
    old = decode_ratings(*encode_ratings(bc.read_labels(first, duplicates="last")))
    joined = join(join(old, table([2], ["a"])), table([1], ["b"]))
    assert (len(joined), answers(joined)) == (3, {1: "b", 2: "a", 3: "b"})
    assert len(join(bc.read_labels(first), table([2], ["a"]), duplicates="last")) == 3
    with pytest.warns(bc.DataWarning, match="1 repeated rating"):
        assert len(join(bc.read_labels(first), table([2], ["a"]))) == 4


def test_corrections_that_are_kept_are_not_taken_for_logged_events():
    old = bc.read_labels(table(range(40), ["a", "b"] * 20))
    with pytest.warns(bc.DataWarning, match="10 repeated ratings"):
        assert len(join(old, table(range(0, 20, 2), "b"))) == 50


def test_a_batch_is_read_with_the_first_ones_options(tmp_path):
    frame = pd.DataFrame({"pic": [1, 2, 3], "who": "ana", "label": "z", "said": ["a", "b", "?"]})
    old = bc.read_labels(frame, item="pic", rater="who", label="said", missing=["?"])
    frame.assign(pic=[4, 3, 5]).to_csv(tmp_path / "new.csv", index=False)
    joined = join(old, tmp_path / "new.csv")
    assert answers(joined) == {1: "a", 2: "b", 3: "b", 4: "a"}
    assert joined.reading.dropped == {"'?' means no label": 2}
    assert answers(read_batch(old, table([9], ["B"]))) == {9: "b"}


def test_a_wide_first_batch_may_be_followed_by_a_long_one():
    wide = pd.DataFrame({"ana": ["a", "b"], "bo": ["a", "a"]})
    old = bc.read_labels(wide, layout="items-in-rows")
    assert len(join(join(old, wide.set_axis([2, 3])), table([4], ["b"]))) == 9


def test_only_a_join_needs_the_covariates():
    old = bc.read_labels(table([1, 2], ["a", "b"], week=1), covariates=["week"])
    assert not read_batch(old, table([3], ["a"])).covariates
    with pytest.raises(bc.DataError, match="no column 'week'"):
        join(old, table([3], ["a"]))


def test_joining_keeps_gold_reference_and_expertise():
    old = table([1, 2, 1], ["a", "b", "a"], expertise=["high", "high", "low"])
    old = bc.read_labels(old.assign(rater=["ana", "ana", "bo"]), gold={1: "b"}, reference=["bo"])
    joined = join(old, table([3, 4], ["c", "a"]), gold={3: "a"})
    assert joined.classes.tolist() == ["a", "b", "c"]
    assert joined.gold.tolist() == [1, -1, 0, -1]
    assert joined.raters[joined.reference].tolist() == ["bo"]
    assert joined.to_frame()["expertise"].tolist() == ["high", "high", "low", "high", "high"]


def test_joining_keeps_clusters_probabilities_features_and_chances():
    first = table([1, 2, 3], ["a", "b", "b"], prompt=["p", "p", "q"], p=0.75)
    features = pd.DataFrame({"x": [1.0, 2, 3, 4]}, [1, 2, 3, 4])
    old = bc.read_labels(first, probability="p", features=features, gold={1: "a"}, gold_chance=0.2)
    new = table([4, 5], ["a", "b"], prompt=["q", "r"], p=[0.5, 1])
    more = pd.DataFrame({"x": [5.0]}, ["5"])
    joined = join(old, new, features=more, gold={5: "b"}, gold_is_random=True)
    assert joined.clusters("item").tolist() == [0, 0, 1, 1, 2]
    assert joined.probabilities[:, 0].tolist() == [0.75, 0.25, 0.25, 0.5, 0]
    assert joined.features["x"].tolist() == joined.items.tolist() == [1, 2, 3, 4, 5]
    np.testing.assert_array_equal(joined.gold_chance, [0.2, *[np.nan] * 3, 0.5])


def test_new_items_cannot_lose_their_cluster_in_silence():
    old = bc.read_labels(table([1, 2, 3], ["a", "b", "b"], prompt=["p", "p", "q"]))
    new = table([4, 5], ["a", "b"], prompt="r")  # one value alone is not taken for a cluster
    for batch in (new.drop(columns="prompt"), bc.read_labels(new)):
        with pytest.raises(bc.DataError, match="clusters by 'prompt'"):
            join(old, batch)
    for batch in (new, bc.read_labels(new, cluster="prompt")):
        assert join(old, batch).clusters("item").tolist() == [0, 0, 1, 2, 2]
    assert join(old, new.assign(prompt=None)).clusters("item").tolist() == [0, 0, 1, 2, 3]
    assert join(old, table([1, 2], ["a", "b"], rater="bo")).clusters("item").tolist() == [0, 0, 1]


def test_questions_may_come_in_either_layout():
    frame = pd.DataFrame({"item": [1, 2], "rater": "ana", "rude": [0, 1], "tone": ["dry", "warm"]})
    old = bc.read_labels(frame, label=["rude", "tone"])
    joined = join(join(old, frame.assign(item=[3, 4])), old.to_frame().assign(item=[5, 5, 6, 6]))
    assert len(joined) == 12
    assert joined.of_question("tone").classes.tolist() == ["dry", "warm"]


def test_random_gold_of_one_batch_is_not_taken_for_a_sample_of_both():
    old = bc.read_labels(table([1, 2], ["a", "b"]), gold={1: "a"}, gold_is_random=True)
    with pytest.warns(bc.DataWarning, match="drawn from one batch"):
        joined = join(old, table([3, 4], ["a", "b"]))
    assert "drawn from one batch" in joined.reading.doubts[-1]
    with pytest.raises(bc.DataError, match="cannot be mixed"):
        join(old, bc.read_labels(table([3, 4], ["a", "b"]), gold={3: "a"}))
