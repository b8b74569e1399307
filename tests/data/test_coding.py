import numpy as np
import pandas as pd
import pytest

import bayescal as bc

pytestmark = pytest.mark.filterwarnings("error")


def table(**columns):
    count = len(next(iter(columns.values())))
    return pd.DataFrame({"item": np.arange(count) // 2, "rater": np.arange(count) % 2} | columns)


def scores_of(values, **options):
    return bc.read_scores(table(score=values), **options)


def with_expertise(values, **options):
    return bc.read_scores(table(score=range(len(values)), expertise=values), **options)


def test_coding_does_not_depend_on_the_order_of_the_rows():
    rng = np.random.default_rng(0)
    items = pd.Series([3, "3", "b", 2.5, (1, 2), "P10", "P9"])
    frame = table(
        item=items.sample(200, replace=True, random_state=rng).to_numpy(),
        label=rng.choice(["cat", "Cat", "dog"], 200),
        expertise=rng.choice([*rng.random(30), np.nan], 200),
    )
    with pytest.warns(bc.DataWarning, match="repeated"):
        first, second = map(bc.read_labels, [frame, frame.sample(frac=1, random_state=rng)])
    for name in "items", "raters", "classes", "levels", "item", "rater", "label", "level":
        assert getattr(first, name).tolist() == getattr(second, name).tolist()
    assert first.n_items == 7
    assert (np.diff(first.item) >= 0).all()
    pd.testing.assert_series_equal(first.to_frame()["expertise"], frame["expertise"])


def test_a_file_and_a_frame_of_it_get_the_same_codes(tmp_path):
    frame = table(item=[10, 9, 9, 100], label=[-1, 10, 2, -1])
    frame.to_csv(tmp_path / "a.csv", index=False)
    typed, text = bc.read_labels(frame), bc.read_labels(tmp_path / "a.csv")
    assert (list(typed.items), list(text.items)) == ([9, 10, 100], ["9", "10", "100"])
    assert (list(typed.classes), list(text.classes)) == ([-1, 2, 10], ["-1", "2", "10"])
    assert typed.label.tolist() == text.label.tolist()
    pd.testing.assert_frame_equal(typed.to_frame(), frame)


@pytest.mark.parametrize(
    ("written", "read"),
    [
        (["1.0", "1", "2.0"], ["1", "2"]),
        (["007", "7"], ["7", "007"]),
        (["1.0", "1.1", "1.10"], ["1.0", "1.1", "1.10"]),
        (["Zoë", "Zoe\u0308\xa0"], ["Zoë"]),
    ],
)
def test_ids_in_a_file(tmp_path, written, read):
    table(item=written, score=range(len(written))).to_csv(tmp_path / "a.csv", index=False)
    assert list(bc.read_scores(tmp_path / "a.csv").items) == read


def test_ids_in_a_frame_change_only_where_they_collide():
    assert list(bc.read_scores(table(item=["a ", "a", "b "], score=[1, 2, 3])).items) == ["a", "b "]


@pytest.mark.parametrize(
    ("items", "doubt"),
    [
        (["Ann", "ann"], "letter case"),
        (["1.23457E+11", "5"], "rounded"),
        (["1234567890123450000", "1234567890999990000", "5"], "rounded"),
        ([*"12345", "n/a"], "except"),
        ([*"12345", "#N/A"], "failed formula"),
        (["Ann", "Bo", "#REF!"], "failed formula"),
    ],
)
def test_doubtful_ids_are_warned_of(items, doubt):
    with pytest.warns(bc.DataWarning, match=doubt):
        bc.read_scores(table(item=items, score=range(len(items))))


def test_one_long_id_may_end_in_zeros_among_others_that_do_not():
    items = ["1234567890123450000", "1234567890123456789"]
    assert not bc.read_scores(table(item=items, score=[1, 2])).reading.doubts


def test_spellings_of_a_class_merge_unless_they_are_listed_apart():
    frame = table(label=["Cat", "cat ", "cat", "CAT.", "dog", "dog"])
    labels = bc.read_labels(frame)
    assert list(labels.classes) == ["cat", "dog"]
    assert "'Cat'" in labels.reading.notes[0]
    assert bc.read_labels(table(label=["a", "A"]), classes="A,a,b").label.tolist() == [1, 0]


@pytest.mark.parametrize(
    ("odd", "doubt"),
    [("ottre", "slip for 'otter'"), ("I cannot say", "no answer"), ("N/A", "no answer")],
)
def test_a_rare_label_is_doubted_until_it_is_settled(odd, doubt):
    frame = table(label=["otter", "heron"] * 10 + [odd])
    with pytest.warns(bc.DataWarning, match=doubt):
        bc.read_labels(frame)
    assert bc.read_labels(frame, classes=["otter", "heron", odd]).n_classes == 3
    reading = bc.read_labels(frame, missing=[odd]).reading
    assert (reading.dropped, reading.unrated) == ({f"{odd!r} means no label": 1}, (10,))


@pytest.mark.parametrize(
    ("labels", "options", "cause"),
    [
        (["cat", "cat"], {}, "Every label is 'cat'.*classes="),
        (["cat", "cow"], {"classes": ["cat", "dog"]}, "'cow' in row 1"),
        ([f"I think it is number {n}" for n in range(12)], {}, "free text"),
        (list(range(2_001)) * 2, {}, "limit is 2,000 classes"),
        ([["cat", "dog"], ["cat"]], {}, "row 0.*several values"),
    ],
)
def test_bad_labels(labels, options, cause):
    with pytest.raises(bc.DataError, match=cause):
        bc.read_labels(table(label=labels), **options)


@pytest.mark.parametrize(
    ("written", "read"),
    [
        (["10: top 5%: best", "6:fine", "−2 (reject)", "4 - good", "3. ok"], [10, 6, -2, 4, 3]),
        (["3,5", "1,234", "2.5", "1e1", "８"], [3.5, 1.234, 2.5, 10, 8]),
        (["1.234,5", "1 200", "80"], [1234.5, 1200, 80]),
        (["80%", "7.5 %"], [80, 7.5]),
        (["1.234", "2"], [1.234, 2]),
    ],
)
def test_numbers_as_people_write_them(written, read):
    assert scores_of(written).score.tolist() == read


@pytest.mark.parametrize(
    "cell",
    [
        "3-4",
        "03-Apr",
        "3. Mai",
        "6:30",
        "7/10",
        "1.2.3",
        "1,234",
        "50%",
        "nan",
        np.inf,
        1e200,
        10**400,
    ],
)
def test_an_unclear_score_is_refused(cell):
    with pytest.raises(bc.DataError, match="row 1"):
        scores_of(pd.Series(["2", cell], dtype=object))


def test_the_decimal_mark_can_be_named():
    assert [scores_of(["1,234"], decimal=mark).score[0] for mark in ",."] == [1.234, 1234]


@pytest.mark.parametrize(
    ("written", "scale", "read"),
    [
        (["Good", "poor"], ["poor", "fair", "good"], [3, 1]),
        ([1, 4], [5, 4, 3, 2, 1], [5, 2]),
        (["8: accept", "3.0"], "1,3,5,6,8,10", [8, 3]),
        (pd.Categorical(["A", "C"], list("CBA"), ordered=True), None, [3, 1]),
    ],
)
def test_scales(written, scale, read):
    assert scores_of(written, scale=scale).score.tolist() == read


def test_words_come_back_as_words_and_need_an_order():
    assert scores_of(["A", "B"], scale="B,A").to_frame()["score"].tolist() == ["A", "B"]
    with pytest.raises(bc.DataError, match=r"never guessed.*scale= \(--scale\)"):
        scores_of(["good", "poor"])
    with pytest.raises(bc.DataError, match=r"7 in row 1.*not on the scale"):
        scores_of([1, 7], scale=range(1, 6))


@pytest.mark.parametrize(
    ("stated", "given", "levels"),
    [
        (["high", "low", "Medium", "very_high"], None, ["low", "Medium", "high", "very_high"]),
        (["expert", "novice", "Expert", "expert"], None, ["novice", "expert"]),
        (["10", "9: sure", "NA", ""], None, [9, 10, "unstated"]),
        ([1, 2], ["2", "1"], [2, 1]),
        ([True, False], None, [False, True]),
        (["nurse", "doctor"], "student,nurse,doctor", ["student", "nurse", "doctor"]),
        ([None, None], None, ["all"]),
    ],
)
def test_levels(stated, given, levels):
    assert with_expertise(stated, levels=given).levels.tolist() == levels


@pytest.mark.parametrize(
    ("stated", "given", "cause"),
    [
        (["nurse", "doctor"], None, "do not state their order.*levels="),
        (["low", "high"], ["low", "top"], "'high' in row 1"),
        (["1", "lots"], None, "'lots' in row 1"),
        ([1, np.inf], None, "infinite"),
    ],
)
def test_bad_expertise_is_refused_unless_it_is_left_unread(stated, given, cause):
    with pytest.raises(bc.DataError, match=cause):
        with_expertise(stated, levels=given)
    assert with_expertise(stated, expertise="none").expertise is None


def test_many_values_are_binned_and_the_bins_serve_again():
    scores = with_expertise(np.arange(1, 101))
    assert list(scores.levels) == ["1 to 20", "21 to 40", "41 to 60", "61 to 80", "81 to 100"]
    assert np.bincount(scores.level).tolist() == [20] * 5
    assert with_expertise([0, 20.5, 21, 999], levels=scores.levels).level.tolist() == [0, 0, 1, 4]


@pytest.mark.parametrize("seed", range(5))
def test_bins_are_filled_and_ordered_whatever_the_values(seed):
    rng = np.random.default_rng(seed)
    values = np.append(rng.normal(size=60) * 10.0 ** rng.integers(-8, 8), np.zeros(seed * 200))
    scores = with_expertise(values)
    assert 2 <= scores.n_levels <= 5
    assert np.bincount(scores.level, minlength=scores.n_levels).all()
    assert (np.diff(scores.level[np.argsort(values)]) >= 0).all()


def test_repeats():
    frame = table(item=[1, 1, 1, 1], rater=list("abaa"), score=[4, 9, 2.5, 7])
    with pytest.warns(bc.DataWarning, match=r"2 repeated ratings.*row 0.*row 2"):
        assert bc.read_scores(frame).score.tolist() == [2.5, 4, 7, 9]
    for policy, kept in ("first", 4), ("last", 7), ("mean", 4.5):
        scores = bc.read_scores(frame, duplicates=policy)
        assert (scores.score.tolist(), scores.reading.repeats) == ([kept, 9], 2)
        assert sum(scores.reading.dropped.values()) == 2
    with pytest.raises(bc.DataError, match="'a' rated 1"):
        bc.read_scores(frame, duplicates="error")


LABELS = table(label=["cat", "dog", "dog", "dog", "cat", None])


def test_gold_from_a_mapping_a_series_a_frame_and_a_file(tmp_path):
    (tmp_path / "a.csv").write_text("truth;item\nDog;0.0\n;1\ncat;2\n")
    (tmp_path / "a.json").write_text('{"0": "dog", "2": "cat"}')
    known = {0: "dog", 2: "cat"}
    frame = pd.DataFrame({"task": known.keys(), "animal": known.values()})
    for gold in known, pd.Series(known), frame, tmp_path / "a.csv", tmp_path / "a.json":
        assert bc.read_labels(LABELS, gold=gold).gold.tolist() == [1, -1, 0]


@pytest.mark.parametrize(
    ("stray", "doubt"), [({9: "cat"}, "no labelled item.*9"), ({1: "cow"}, "no class: 'cow'")]
)
def test_gold_that_matches_nothing_is_reported(stray, doubt):
    with pytest.warns(bc.DataWarning, match=doubt):
        assert bc.read_labels(LABELS, gold={0: "cat"} | stray).gold.tolist() == [0, -1, -1]


def test_gold_that_contradicts_itself_is_refused():
    with pytest.raises(bc.DataError, match="item 0 both 'cat', 'dog'"):
        bc.read_labels(LABELS, gold=pd.Series(["cat", "dog"], [0, 0]))


def test_data_that_were_read_pass_through_or_take_further_options():
    labels = bc.read_labels(LABELS.assign(expertise=[1, 2, None] * 2), classes="dog,cat,cow")
    assert bc.read_labels(labels) is labels
    again = bc.read_labels(bc.read_labels(labels, gold={1: "cow"}), missing=["cat"])
    assert (list(again.classes), again.gold.tolist()) == (["dog", "cow"], [-1, 1])
    assert again.reading.dropped == {"no label": 1, "'cat' means no label": 2}
    assert again.levels.tolist() == [1, 2, "unstated"]
    with pytest.raises(bc.DataError, match="Expected scores"):
        bc.read_scores(labels)


def test_printing_says_what_was_read_and_dropped():
    assert repr(bc.read_labels(LABELS.assign(item=list("aabbcd")))).splitlines() == [
        "5 labels of 3 items by 2 raters, in 2 classes ('cat', 'dog').",
        "Dropped 1 row: no label.",
        "1 item left with no rating: 'd'.",
    ]


@pytest.mark.parametrize("strays", [[77], [-99], [55, 999]])
def test_scores_far_from_the_rest_are_kept_with_a_warning(strays):
    with pytest.warns(bc.DataWarning, match=f"score {strays[0]} in .* run from 1 to 10"):
        scores = scores_of([*strays, *range(1, 11)] + [5] * 30)
    assert set(strays) <= set(scores.score)
    assert scores_of([*strays, *range(1, 11)], missing=strays).score.max() == 10


@pytest.mark.parametrize("values", [[0] * 40 + [100], [7, 8, 9] * 9 + [1], [1, 2, 3, 50, 51] * 9])
def test_a_skewed_or_split_scale_holds_no_strays(values):
    assert not scores_of(values).reading.doubts


def test_scores_too_close_to_square_are_refused():
    with pytest.raises(bc.DataError, match="differ by less than"):
        scores_of([1e-200, 2e-200])


@pytest.mark.parametrize("mark", ["-", "?", "—", ".", "n.a.", "skip"])
def test_a_mark_for_no_answer_is_doubted_however_common(mark):
    with pytest.warns(bc.DataWarning, match="perhaps no answer"):
        bc.read_labels(table(label=["cat", "dog", mark] * 10))


def test_a_minus_beside_a_plus_is_a_class_and_half_precision_a_number():
    assert bc.read_labels(table(label=["+", "-"] * 10)).n_classes == 2
    assert bc.read_labels(table(label=np.float16([0, 1] * 10))).classes.tolist() == [0, 1]
