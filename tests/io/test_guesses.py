"""Simulated tables that invite a wrong guess, and their clean twins, which must pass quietly."""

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


def test_a_majority_is_doubted_whatever_its_name_and_either_option_settles_it(rng):
    frame = labels_of(rng)
    frame["Ergebnis"] = frame.mode(axis=1)[0]
    with pytest.warns(bc.DataWarning, match="'Ergebnis'.*majority in every row"):
        bc.read_labels(frame)
    assert bc.read_labels(frame, ignore="Ergebnis").n_raters == 3
    assert bc.read_labels(frame, layout="items-in-rows", rater=list(frame)).n_raters == 4
    assert bc.read_labels(frame.rename(columns={"Ergebnis": "majority"})).n_raters == 3


@pytest.mark.parametrize(
    "result", [lambda f: f.median(axis=1), lambda f: f.mean(axis=1).round()], ids=["median", "mean"]
)
def test_a_whole_number_in_the_middle_is_doubted(rng, result):
    frame = scores_of(rng)
    with pytest.warns(bc.DataWarning, match="'Snitt'.*average in every row"):
        bc.read_scores(frame.assign(Snitt=result(frame)))


@pytest.mark.parametrize("weights", [(1, 1, 0), (0.5, 0.3, 0.2)])
def test_a_sum_is_found_behind_other_columns(rng, weights):
    frame = scores_of(rng)
    frame = frame.assign(batch=2, prompt=rng.integers(1, 4, N), Poeng=frame @ weights)
    with pytest.raises(bc.DataError, match="'Poeng' is the mean or the sum"):
        bc.read_scores(frame)


@pytest.mark.parametrize(
    ("result", "word"),
    [
        (lambda f: f.max(axis=1), "highest"),
        (lambda f: f.max(axis=1) - f.min(axis=1), "range"),
        (lambda f: f.std(axis=1).round(2), "standard deviation"),
        (lambda f: f.nunique(axis=1).eq(1) * 1, "agreement"),
        (lambda f: f.sum(axis=1).rank(method="dense", ascending=False), "total, as a rank"),
    ],
)
def test_a_statistic_of_the_raters_is_doubted(rng, result, word):
    frame = scores_of(rng)
    with pytest.warns(bc.DataWarning, match=f"'Wert' was read as a rater.* others' {word}"):
        bc.read_scores(frame.assign(Wert=result(frame)))


def test_a_result_is_found_before_another(rng):
    frame = labels_of(rng, (0, 1), n=60)
    frame = frame.assign(Ergebnis=frame.mode(axis=1)[0], sicher=rng.integers(2, size=60))
    with pytest.warns(bc.DataWarning, match="'Ergebnis'.*majority"):
        bc.read_labels(frame)


def test_a_sum_of_two_is_found_in_a_few_rows():
    frame = pd.DataFrame({"a": [1, 2, 2, 0, 3, 1], "b": [1, 2, 1, 0, 3, 1], "set": 3})
    with pytest.raises(bc.DataError, match="'both' is the mean or the sum"):
        bc.read_scores(frame.assign(both=frame.a + frame.b).rename_axis("item"))


def test_a_sum_of_labels_is_refused(rng):
    frame = labels_of(rng, (0, 1))
    with pytest.raises(bc.DataError, match="'hits' is the mean or the sum"):
        bc.read_labels(frame.assign(hits=frame.sum(axis=1)))


@pytest.mark.parametrize(
    "about",
    [
        {"pages": lambda rng: rng.integers(6, 14, N)},
        {"batch": lambda rng: 1},
        {"fold": lambda rng: np.arange(N) % 4},
        {"arm": lambda rng: rng.integers(1, 3, N)},
        {"batch": lambda rng: rng.integers(1, 6, N)},
        {"overlap": lambda rng: rng.random(N).round(2)},
        {"author age": lambda rng: rng.integers(1, 6, N)},
    ],
    ids=lambda about: next(iter(about)),
)
def test_a_number_about_the_item_is_doubted(rng, about):
    ((name, cells),) = about.items()
    with pytest.warns(bc.DataWarning, match=f"'{name}' were read as raters"):
        bc.read_scores(scores_of(rng).assign(**{name: cells(rng)}))


@pytest.mark.parametrize("reader", [bc.read_scores, bc.read_labels])
def test_a_survey_loses_its_bookkeeping_with_a_warning(rng, reader):
    items = ["clip1", "clip2", "clip3", "clip4"]
    frame = survey_of(rng, items)
    frame = frame.assign(study="s", wave=1, pay=3, took=rng.integers(200, 900, 12))
    with pytest.warns(bc.DataWarning, match="Left out the columns(?=.*'wave', 'pay').*'took'"):
        assert list(reader(frame).items) == items


def test_bookkeeping_on_the_scale_of_the_ratings_is_left_out_too(rng):
    frame = labels_of(rng, names=range(6), n=3).T.set_axis(["q1", "q2", "q3"], axis=1)
    about = {"state": ["done", "open"] * 3, "study": "s", "pay": 3, "slots": 6, "took": range(6)}
    frame = pd.DataFrame(about).join(frame).rename_axis("worker")
    with pytest.warns(bc.DataWarning, match="Left out the columns"):
        assert list(bc.read_labels(frame).items) == ["q1", "q2", "q3"]


def test_a_number_about_the_rater_is_doubted_if_it_is_off_the_scale(rng):
    frame = survey_of(rng, list("abcd")) * 20
    frame.insert(0, "cm", rng.integers(150, 195, 12))
    with pytest.warns(bc.DataWarning, match="'cm' were read as items"):
        bc.read_scores(frame)


def test_a_column_of_respondents_says_that_raters_are_in_the_rows(rng):
    frame = (
        scores_of(rng)
        .rename_axis("submission")
        .assign(participant_id=list(map(chr, range(65, 65 + N))))
    )
    with pytest.warns(bc.DataWarning, match="Left out the columns|raters are in the rows") as said:
        bc.read_scores(frame)
    assert "raters are in the rows" in str(said[-1].message)


def test_a_word_about_the_rater_is_doubted(rng):
    frame = labels_of(rng, names=list(range(10)), n=4).T.set_axis(list("abcd"), axis=1)
    frame.insert(0, "hand", rng.choice(["left", "right"], 10))
    with pytest.warns(bc.DataWarning, match="'hand' were read as items"):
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
    with pytest.warns(bc.DataWarning, match="raters are in the rows.*layout="):
        bc.read_labels(frame)
    assert bc.read_labels(frame, layout="items-in-columns").n_raters == 9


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


@pytest.mark.parametrize("classes", [("1", "2", "None"), ("yes", "no", "unknown")])
def test_a_word_for_nothing_among_codes_is_doubted(rng, classes):
    with pytest.warns(bc.DataWarning, match=f"'{classes[2]}'.*perhaps no answer"):
        bc.read_labels(labels_of(rng, classes))


def test_repeats_name_the_column_that_tells_them_apart(rng):
    frame = scores_of(rng).stack().rename_axis(["item", "rater"]).reset_index(name="score")
    frame = pd.concat([frame.assign(codec="a"), frame.assign(codec="b")], ignore_index=True)
    frame = frame.assign(at=pd.date_range("2031", periods=len(frame), freq="min"), lab="x")
    with pytest.warns(bc.DataWarning, match="^Ratings that repeat differ in 'codec'. .*item="):
        bc.read_scores(frame)
    assert bc.read_scores(frame, item=["item", "codec"]).n_items == 2 * N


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
