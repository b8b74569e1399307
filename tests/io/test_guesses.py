"""Simulated tables that invite a wrong guess, and their clean twins, which must pass quietly."""

import re

import numpy as np
import pandas as pd
import pytest

import bayescal as bc

pytestmark = pytest.mark.filterwarnings("error")

PEOPLE = ["Ines", "Omar", "Tuva"]
N = 24


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def labels_of(rng, classes=("cat", "dog"), names=PEOPLE, n=N):
    truth = rng.choice(classes, (n, 1))
    shape = n, len(names)
    cells = np.where(rng.random(shape) < 0.6, truth, rng.choice(classes, shape))
    return pd.DataFrame(cells, columns=names, index=pd.Index(range(n), name="item"))


def scores_of(rng, names=PEOPLE, n=N):
    cells = rng.normal(3, 1, (n, 1)) + rng.normal(0, 0.8, (n, len(names)))
    frame = pd.DataFrame(cells.round().clip(1, 5).astype(int), columns=names)
    return frame.rename_axis("item")


def survey_of(rng, names):
    return scores_of(rng, range(12), len(names)).T.set_axis(names, axis=1).rename_axis("rater")


def advised(reader, frame, cause):
    """Expect a refusal, and return the option and the value that its advice gives first."""
    with pytest.raises(bc.DataError, match=cause) as refusal:
        reader(frame)
    advice = re.search(r"[Ss]et (\w+)= \(--[\w-]+\) to '(.*?)'", str(refusal.value))
    return {advice[1]: advice[2]}


def test_a_majority_is_refused_whatever_its_name_and_either_option_settles_it(rng):
    frame = labels_of(rng)
    frame["Ergebnis"] = frame.mode(axis=1)[0]
    options = advised(bc.read_labels, frame, "'Ergebnis'.*majority in every row")
    assert list(bc.read_labels(frame, **options).raters) == PEOPLE
    assert bc.read_labels(frame, layout="items-in-rows", rater=list(frame)).n_raters == 4
    with pytest.warns(bc.DataWarning, match="They were read as raters"):
        assert bc.read_labels(frame, layout="items-in-rows").n_raters == 4
    assert bc.read_labels(frame.rename(columns={"Ergebnis": "majority"})).n_raters == 3


@pytest.mark.parametrize("weights", [(1, 1, 0), (0.5, 0.3, 0.2)])
def test_a_sum_is_found_behind_other_columns(rng, weights):
    frame = scores_of(rng)
    frame = frame.assign(batch=2, prompt=rng.integers(1, 4, N), Poeng=frame @ weights)
    with pytest.raises(bc.DataError, match="'Poeng' is the mean or the sum"):
        bc.read_scores(frame)


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (lambda f: f.median(axis=1), "median"),
        (lambda f: f.mean(axis=1).round(), "average"),
        (lambda f: f.max(axis=1), "highest"),
        (lambda f: f.max(axis=1) - f.min(axis=1), "range"),
        (lambda f: f.std(axis=1).round(2), "standard deviation"),
        (lambda f: f.nunique(axis=1).eq(1) * 1, "agreement"),
        (lambda f: f.sum(axis=1).rank(method="dense", ascending=False), "unlike"),
        (lambda f: 1, "unlike"),
        (lambda f: np.arange(N) % 4, "unlike"),
        (lambda f: np.random.default_rng(1).integers(6, 14, N), "unlike"),
        (lambda f: np.random.default_rng(1).integers(1, 3, N), "unlike"),
        (lambda f: np.random.default_rng(1).random(N).round(2), "unlike"),
    ],
)
def test_a_number_about_the_item_is_refused_and_the_advice_leaves_it_out(rng, cells, cause):
    frame = scores_of(rng)
    frame = frame.assign(Wert=cells(frame))
    options = advised(bc.read_scores, frame, f"'Wert' .*{cause}")
    assert list(bc.read_scores(frame, **options).raters) == PEOPLE


def test_a_result_is_found_before_another(rng):
    frame = labels_of(rng, (0, 1), n=60)
    frame = frame.assign(Ergebnis=frame.mode(axis=1)[0], sicher=rng.integers(2, size=60))
    with pytest.raises(bc.DataError, match=r"'Ergebnis'.*majority"):
        bc.read_labels(frame)


def test_a_sum_of_two_is_found_in_a_few_rows():
    frame = pd.DataFrame({"a": [1, 2, 2, 0, 3, 1], "b": [1, 2, 1, 0, 3, 1], "set": 3})
    with pytest.raises(bc.DataError, match="'both' is the mean or the sum"):
        bc.read_scores(frame.assign(both=frame.a + frame.b).rename_axis("item"))


def test_a_sum_of_labels_is_refused(rng):
    frame = labels_of(rng, (0, 1))
    with pytest.raises(bc.DataError, match="'hits' is the mean or the sum"):
        bc.read_labels(frame.assign(hits=frame.sum(axis=1)))


@pytest.mark.parametrize("reader", [bc.read_scores, bc.read_labels])
def test_a_survey_loses_its_bookkeeping_with_a_warning(rng, reader):
    items = ["clip1", "clip2", "clip3", "clip4"]
    frame = survey_of(rng, items)
    frame = frame.assign(study="s", wave=1, pay=3, took=rng.integers(200, 900, 12))
    with pytest.warns(bc.DataWarning, match=r"Left out the columns(?=.*'wave', 'pay').*'took'"):
        assert list(reader(frame).items) == items


def test_bookkeeping_on_the_scale_of_the_ratings_is_left_out_too(rng):
    frame = labels_of(rng, names=range(6), n=3).T.set_axis(["q1", "q2", "q3"], axis=1)
    about = {"state": ["done", "open"] * 3, "study": "s", "pay": 3, "slots": 6, "took": range(6)}
    frame = pd.DataFrame(about).join(frame).rename_axis("worker")
    with pytest.warns(bc.DataWarning, match="Left out the columns"):
        assert list(bc.read_labels(frame).items) == ["q1", "q2", "q3"]


def test_a_number_about_the_rater_is_refused_if_it_is_off_the_scale(rng):
    frame = survey_of(rng, list("abcd")) * 20
    frame.insert(0, "cm", rng.integers(150, 195, 12))
    options = advised(bc.read_scores, frame, "'cm' are unlike")
    assert list(bc.read_scores(frame, **options).items) == list("abcd")


def test_a_column_of_respondents_says_that_raters_are_in_the_rows(rng):
    frame = (
        scores_of(rng)
        .rename_axis("submission")
        .assign(participant_id=list(map(chr, range(65, 65 + N))))
    )
    with pytest.raises(bc.DataError, match="raters are in the rows"):
        bc.read_scores(frame)


def test_a_word_about_the_rater_is_refused(rng):
    frame = labels_of(rng, names=list(range(10)), n=4).T.set_axis(list("abcd"), axis=1)
    frame.insert(0, "hand", rng.choice(["left", "right"], 10))
    with pytest.raises(bc.DataError, match="'hand' are unlike"):
        bc.read_labels(frame.rename_axis("rater"))


@pytest.mark.parametrize("make", [labels_of, scores_of])
def test_a_rater_whose_name_sounds_like_a_remark_is_read(rng, make):
    names = ["grok-4", "grok-4-reasoning", "gpt-5"]
    frame = make(rng, names=names).assign(**{"gpt-5 reasoning": [f"As {n}." for n in range(N)]})
    reader = bc.read_labels if make is labels_of else bc.read_scores
    assert sorted(reader(frame).raters) == sorted(names)


@pytest.mark.parametrize("name", ["Gold", "mean-teacher", "Panel"])
def test_valid_ratings_are_not_left_out_quietly(rng, name):
    for make, reader in (labels_of, bc.read_labels), (scores_of, bc.read_scores):
        frame = make(rng, names=[*PEOPLE, name])
        with pytest.warns(bc.DataWarning, match=f"'{name}', for their names"):
            reader(frame)
        assert reader(frame, layout="items-in-rows", rater=list(frame)).n_raters == 4


@pytest.mark.parametrize("total", ["fixed", "stated", "unstated"])
def test_vote_counts_are_not_taken_for_raters(rng, total):
    sizes = np.full(N, 5) if total == "fixed" else rng.integers(3, 8, N)
    counts = rng.multinomial(sizes, rng.dirichlet([0.5] * 3, N))
    frame = pd.DataFrame(counts, columns=["ja", "nej", "kanske"]).rename_axis("item")
    with pytest.raises((bc.DataError, bc.DataWarning), match="vote counts"):
        bc.read_labels(frame.assign(n=sizes) if total == "stated" else frame)


def test_a_long_table_with_a_row_number_is_not_taken_for_a_wide_one(rng):
    frame = labels_of(rng, (0, 1, 2), range(6)).stack().rename_axis(["bild", "vem"])
    frame = frame.reset_index(name="svar").sample(frac=0.6, random_state=0)
    frame = frame.assign(arm=frame.vem % 2, dag=frame.bild % 3).reset_index(names="id")
    with pytest.raises(bc.DataError, match="layout="):
        bc.read_labels(frame)


@pytest.mark.parametrize("names", [list("abcdefgh"), ["Q1", "Q2", "Q3"]])
def test_raters_in_rows_are_noticed(rng, names):
    frame = labels_of(rng, range(6), range(9), len(names)).T.set_axis(names, axis=1)
    frame.index = pd.Index([f"p{n}" for n in range(9)], name="who")
    options = advised(bc.read_labels, frame, "raters are in the rows")
    assert bc.read_labels(frame, **options).n_raters == 9


def test_numbered_answers_are_not_taken_for_names(rng):
    frame = labels_of(rng, ["A", "B"], ["annotator1", "annotator2"])
    frame = frame.assign(**{f"response{n}": [f"Text {n} {i}" for i in range(N)] for n in (1, 2)})
    with pytest.warns(bc.DataWarning, match="Left out the columns 'response1', 'response2'"):
        assert list(bc.read_labels(frame).raters) == ["annotator1", "annotator2"]


def test_numbered_texts_are_not_taken_for_scores(rng):
    frame = scores_of(rng, ["judge1", "judge2"]) + rng.integers(50, size=(N, 2)) / 100
    frame = frame.assign(**{f"response{n}": [f"Text {n} {i}" for i in range(N)] for n in (1, 2)})
    with pytest.warns(bc.DataWarning, match="Left out the columns 'response1', 'response2'"):
        assert list(bc.read_scores(frame).raters) == ["judge1", "judge2"]


def test_repeated_names_are_listed_together_and_can_be_ignored(rng):
    frame = survey_of(rng, ["a", "Sure?", "b", "Sure?", "Done", "Done"])
    with pytest.raises(bc.DataError, match=r"'Sure\?', 'Done'.*ignore="):
        bc.read_scores(frame)
    numbered = frame.set_axis(["a", "Sure?", "b", "Sure?.1", "Done", "Done.1"], axis=1)
    for source in frame, numbered:
        assert list(bc.read_scores(source, ignore="Sure?,Done").items) == ["a", "b"]


@pytest.mark.parametrize(
    "classes",
    [("1", "2", "None"), ("0", "1", "PARSE_ERROR"), ("cat", "dog", "-99"), (1, 2, 99), (1, 2, 9)],
)
def test_a_word_or_a_code_for_nothing_is_refused_among_labels(rng, classes):
    frame = labels_of(rng, classes)
    options = advised(bc.read_labels, frame, "no (answer|label)")
    assert bc.read_labels(frame, **options).classes.tolist() == sorted(classes[:2])
    assert bc.read_labels(frame, classes=classes).n_classes == 3


def long_of(frame, name="score"):
    return frame.stack().rename_axis(["item", "rater"]).reset_index(name=name)


@pytest.mark.parametrize("share", [0.04, 0.3, 0.7])
@pytest.mark.parametrize("codes", [[99], [-1], [-100], [9], [98, 99], [-1, 999]])
def test_a_code_for_no_score_is_refused_however_common(rng, codes, share):
    frame = long_of(scores_of(rng, n=60))
    coded = rng.random(len(frame)) < share
    frame.loc[coded, "score"] = np.resize(codes, coded.sum())
    scores = bc.read_scores(frame, **advised(bc.read_scores, frame, "stands apart"))
    assert scores.to_frame()["score"].tolist() == frame["score"][~coded].tolist()


@pytest.mark.parametrize(
    "scale", [range(-3, 4), range(-1, 4), range(1, 10), range(100), (-1, 1, 2)]
)
def test_a_scale_that_holds_such_a_number_is_read(rng, scale):
    assert len(bc.read_scores(long_of(labels_of(rng, scale, n=99)))) == 297


def test_a_code_is_no_level_of_expertise(rng):
    frame = long_of(scores_of(rng)).assign(confidence=np.resize([1, 2, 3, 99], 3 * N))
    scores = bc.read_scores(frame, **advised(bc.read_scores, frame, "expertise 99 .*stands apart"))
    assert scores.levels.tolist() == [1, 2, 3, "unstated"]


def test_a_number_that_looks_like_a_code_can_be_meant(rng):
    frame = long_of(labels_of(rng, (1, 2, 3, 99)))
    assert bc.read_scores(frame, missing="").score.max() == 99


@pytest.mark.parametrize("start", [0, 1])
def test_ranks_are_not_taken_for_scores(rng, start):
    ranks = pd.DataFrame(rng.random((5, 6)).argsort(axis=0) + start)
    frame = long_of(ranks)
    assert bc.read_scores(frame, **advised(bc.read_scores, frame, "like ranks")).best == "low"
    by_prompt = pd.concat([frame.assign(prompt=n, item=frame["item"] + 5 * n) for n in (0, 1)])
    advised(bc.read_scores, by_prompt, "like ranks")


@pytest.mark.parametrize(
    "options", [("1 - Strong concern", "5 - No concern"), ("1: High priority", "3: Low priority")]
)
def test_wording_that_may_run_either_way_is_refused(options):
    frame = pd.DataFrame({"item": [1, 2], "rater": "a", "score": options})
    advised(bc.read_scores, frame, "low scores may be the best")


@pytest.mark.parametrize(
    ("name", "good", "bad"), [("is_valid", 1, 0), ("Excluded", None, "x"), ("status", "ok", "void")]
)
def test_rows_that_are_marked_invalid_are_not_counted(rng, name, good, bad):
    frame = long_of(scores_of(rng, n=4)).assign(**{name: [good, good, bad] * 4})
    pairs = frame.assign(winner="x", loser="y").drop(columns=["item", "score"])
    for reader, table in (bc.read_scores, frame), (bc.read_comparisons, pairs):
        data = reader(table, **advised(reader, table, f"'{name}' marks 4 rows"))
        assert (list(data.raters), sum(data.reading.dropped.values())) == (PEOPLE[:2], 4)
        assert reader(table, ignore=name).n_raters == 3


@pytest.mark.parametrize("steps", [(1, 1), (2,)])
def test_logged_events_are_not_taken_for_labels(rng, steps):
    frame = long_of(labels_of(rng), "label")
    log = pd.concat([frame, *(frame[::k].assign(label=f"CUE {n}") for n, k in enumerate(steps))])
    assert len(bc.read_labels(log, **advised(bc.read_labels, log, "logged event"))) == len(frame)


def test_the_known_answer_is_not_taken_for_the_raters(rng):
    frame = long_of(scores_of(rng), "judge_said").assign(score=lambda f: f["item"] % 5 + 1)
    with pytest.raises(bc.DataError, match=r"theirs in 'judge_said'.*score="):
        bc.read_scores(frame)
    assert len(bc.read_scores(frame, score="judge_said")) == len(frame)


def test_a_column_for_each_criterion_and_rater_is_not_pooled(rng):
    frame = scores_of(rng, [f"{who} {what}" for who in PEOPLE for what in ("novelty", "rigour")])
    with pytest.raises(bc.DataError, match=r"each question.*recipes"):
        bc.read_scores(frame)


def test_repeats_name_the_column_that_tells_them_apart(rng):
    frame = scores_of(rng).stack().rename_axis(["item", "rater"]).reset_index(name="score")
    frame = pd.concat([frame.assign(codec="a"), frame.assign(codec="b")], ignore_index=True)
    frame = frame.assign(at=pd.date_range("2031", periods=len(frame), freq="min"), lab="x")
    with pytest.raises(bc.DataError, match=r"^Ratings that repeat differ in 'codec'. .*item="):
        bc.read_scores(frame)
    assert bc.read_scores(frame, item=["item", "codec"]).n_items == 2 * N


@pytest.mark.parametrize("name", ["swapped", "template"])
def test_a_judge_asked_twice_about_an_item_is_read(rng, name):
    twice = [long_of(labels_of(rng), "label").assign(**{name: n}) for n in (0, 1)]
    with pytest.warns(bc.DataWarning, match=f"differ in '{name}'.*All were kept"):
        assert len(bc.read_labels(pd.concat(twice))) == 6 * N


def test_rules_that_name_one_class_or_abstain_are_raters(rng):
    fires = rng.random((200, 60)) < 0.3
    frame = pd.DataFrame(np.where(fires, [0] * 30 + [1] * 29 + [2], -1))
    for source, missing in (frame, [-1]), (frame.mask(~fires), None):
        assert len(bc.read_labels(source, layout="wide", missing=missing)) == fires.sum()


def test_ids_from_several_columns_serve_in_every_layout(rng):
    wide = labels_of(rng, n=4).assign(task=[1, 1, 2, 2], model=list("abab")).reset_index(drop=True)
    long = wide.melt(["task", "model"], var_name="who", value_name="label").assign(lab="x")
    gold = pd.DataFrame({"model": ["b"], "task": [1], "truth": ["cat"]})
    for source, options in (wide, {}), (long, {"rater": ["lab", "who"]}):
        labels = bc.read_labels(source, item="task,model", gold=gold, covariates="model", **options)
        assert list(labels.items) == ["1|a", "1|b", "2|a", "2|b"]
        assert labels.gold.tolist() == [-1, 0, -1, -1]
        assert list(labels.covariate("model")) == list("abab")
    assert labels.raters[0] == "x|Ines"


@pytest.mark.parametrize(
    ("first", "cause"), [("a|b", r"same id, 'a\|b\|c'"), (None, "blank in row 0, column 'x'")]
)
def test_an_id_of_several_columns_must_be_whole_and_unambiguous(first, cause):
    frame = pd.DataFrame({"x": [first, "a"], "y": ["c", "b|c"], "rater": "r", "score": [1, 2]})
    with pytest.raises(bc.DataError, match=cause):
        bc.read_scores(frame, item=["x", "y"])
