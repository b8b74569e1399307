import csv
import json
from pathlib import Path

import pandas as pd
import pytest

import bayescal as bc
from bayescal.data.coding.column import as_text
from bayescal.io import read_titles
from bayescal.io.exports import FORMATS

SAMPLES = Path(__file__).parent / "samples"
ANIMAL = {"label": "animal", "expertise": "sure"}
CMT = {"score": "Overall verdict", "expertise": "How sure are you?"}
CASES = {
    "hotcrp_reviews.csv": (bc.read_scores, "hotcrp", {}),
    "hotcrp_scores.csv": (bc.read_scores, "hotcrp", {}),
    "openreview_v1.json": (
        bc.read_scores,
        "openreview",
        {"groups": SAMPLES / "openreview_v1.groups.json"},
    ),
    "openreview_v2.json": (
        bc.read_scores,
        "openreview",
        {"groups": SAMPLES / "openreview_v2.groups.json"},
    ),
    "easychair_review.csv": (bc.read_scores, "easychair", {}),
    "cmt_reviews.xls": (bc.read_scores, "cmt", CMT),
    "labelstudio_choices.json": (bc.read_labels, "labelstudio", ANIMAL),
    "labelstudio_rating.json": (bc.read_scores, "labelstudio", {}),
    "labelstudio_table.csv": (bc.read_labels, "labelstudio", ANIMAL),
    "mturk_batch.csv": (bc.read_labels, "mturk", ANIMAL),
    "mturk_taskanswers.csv": (bc.read_labels, "mturk", ANIMAL),
    "toloka_assignments.tsv": (bc.read_labels, "toloka", {}),
    "mturk_multi_item.csv": (bc.read_scores, "mturk", {}),
    "argilla_nested.json": (bc.read_labels, "argilla", ANIMAL),
    "argilla_flat.json": (bc.read_labels, "argilla", ANIMAL),
    "prodigy_choice.jsonl": (bc.read_labels, "prodigy", {}),
    "prodigy_binary.jsonl": (bc.read_labels, "prodigy", {}),
    "google_forms_grid.csv": (
        bc.read_scores,
        "googleforms",
        {"scale": "Poor,Weak,Fair,Good,Great", "missing": "Conflict"},
    ),
    "crowdkit_long.csv": (bc.read_labels, "table", {}),
    "cleanlab_wide.csv": (bc.read_labels, "table", {}),
    "spreadsheet_wide.csv": (bc.read_scores, "table", {"missing": ["COI", "n/a", "-"]}),
}

pytestmark = pytest.mark.filterwarnings("ignore::bayescal.DataWarning")


def rows(data):
    frame = data.to_frame().astype(object)
    cells = [["" if pd.isna(cell) else as_text(cell) for cell in row] for row in frame.to_numpy()]
    return sorted(row + [""] * (4 - len(row)) for row in cells)


def expected(name):
    with (SAMPLES / f"{Path(name).stem}.expected.csv").open(encoding="utf-8", newline="") as file:
        return sorted(list(csv.reader(file))[1:])


def read(name, path=None, **options):
    reader, _, needed = CASES[name]
    return reader(SAMPLES / name if path is None else path, **needed | options)


@pytest.mark.parametrize("name", CASES)
def test_a_sample_gives_its_expected_rows(name):
    assert rows(read(name)) == expected(name)
    assert rows(read(name, format=CASES[name][1])) == expected(name)


TABLES = [name for name in CASES if name.endswith((".csv", ".tsv")) and "spreadsheet" not in name]


@pytest.mark.parametrize("name", TABLES)
def test_an_export_saved_again_gives_the_same_rows(name, tmp_path):
    frame = text_frame(name).iloc[::-1]
    frame.to_excel(tmp_path / "a.xlsx", index=False, startrow=2)
    frame.to_csv(tmp_path / "a.csv", index=False, sep=";", encoding="utf-16")
    for source in tmp_path / "a.xlsx", tmp_path / "a.csv":
        assert rows(read(name, source)) == expected(name)


def text_frame(name):
    separator = "\t" if name.endswith(".tsv") else ","
    return pd.read_csv(SAMPLES / name, sep=separator, dtype=str, keep_default_na=False)


def loaded(name):
    return json.loads((SAMPLES / name).read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", ["hotcrp_reviews.csv", "easychair_review.csv"])
def test_an_export_that_pandas_has_loaded_is_still_recognised(name):
    assert rows(bc.read_scores(pd.read_csv(SAMPLES / name))) == expected(name)


def test_several_questions_are_listed_and_an_unknown_one_is_named():
    with pytest.raises(bc.DataError, match=r"'Overall verdict', 'How sure are you\?'.*score="):
        bc.read_scores(SAMPLES / "cmt_reviews.xls")
    with pytest.raises(bc.DataError, match=r"no question 'bird'.*'animal', 'sure'"):
        bc.read_labels(SAMPLES / "labelstudio_choices.json", label="bird")


@pytest.mark.parametrize("name", [name for name in FORMATS if name != "table"])
def test_a_wrong_format_is_refused(name):
    with pytest.raises(bc.DataError):
        bc.read_labels(SAMPLES / "crowdkit_long.csv", format=name)


def test_hotcrp_letters_run_backwards():
    scores = read("hotcrp_scores.csv")
    assert list(scores.scale) == ["D", "C", "B", "A"]
    assert list(scores.levels) == ["Z", "Y", "X", "unstated"]
    assert sorted(scores.score[scores.item == 0]) == [3, 4, 4]


def test_hotcrp_does_not_take_the_scale_from_the_letters_seen():
    frame = text_frame("hotcrp_scores.csv").query("OveMer in ('B', 'C')")
    assert set(bc.read_scores(frame).score) == {2, 3}


def test_hotcrp_warns_of_hidden_reviewers_and_refuses_when_all_trace_is_gone():
    with pytest.warns(bc.DataWarning, match="No email is given for 2 reviews"):
        read("hotcrp_reviews.csv")
    with pytest.raises(bc.DataError, match="who wrote"):
        bc.read_scores(
            text_frame("hotcrp_reviews.csv").drop(columns=["email", "review", "reviewername"])
        )


def test_hotcrp_command_line_export_leaves_out_drafts():
    narrow = pd.DataFrame(
        [
            (1, "1A", "a@example.org", "", "submitted", "Overall merit", "4"),
            (1, "1A", "a@example.org", "", "submitted", "Reviewer expertise", "2"),
            (1, "1B", "b@example.org", "", "draft", "Overall merit", "1"),
        ],
        columns=["pid", "review", "email", "vtag", "status", "field", "data"],
    )
    scores = bc.read_scores(narrow)
    assert rows(scores) == [["1", "a@example.org", "4", "2"]]
    assert scores.reading.dropped == {"review not submitted": 1}


def test_openreview_without_groups_keeps_whole_signatures_and_warns():
    with pytest.warns(bc.DataWarning, match="no rater spans two items"):
        scores = bc.read_scores(SAMPLES / "openreview_v2.json")
    assert rows(scores) == expected("openreview_v2.no_groups.csv")
    assert scores.reading.unrated == ("7",)


def test_openreview_reports_deleted_reviews_and_signatures_without_a_group():
    groups = loaded("openreview_v1.groups.json")["groups"][1:]
    with pytest.warns(bc.DataWarning, match="no one for 1 signature"):
        scores = read("openreview_v1.json", groups=groups)
    assert scores.reading.dropped["review was deleted"] == 1


def test_openreview_with_its_own_names(tmp_path):
    text = (SAMPLES / "openreview_v2.json").read_text(encoding="utf-8")
    path = tmp_path / "notes.json"
    path.write_text(
        text.replace("Official_Review", "Report").replace('"rating"', '"overall_assessment"')
    )
    with pytest.raises(bc.DataError, match=r"'Report'.*invitation="):
        read("openreview_v2.json", path)
    assert rows(read("openreview_v2.json", path, invitation="Report")) == expected(
        "openreview_v2.json"
    )


def test_the_openreview_console_is_refused_with_advice():
    with pytest.raises(bc.DataError, match=r"no individual scores.*review notes.*groups"):
        bc.read_scores(SAMPLES / "openreview_pc_console.csv")


def test_easychair_can_credit_the_member_and_keeps_the_highest_version():
    assert list(read("easychair_review.csv", rater="member").raters) == [
        f"member:{n}" for n in range(11, 15)
    ]
    frame = text_frame("easychair_review.csv")
    older = frame.iloc[:1].assign(version="1", scores="Overall evaluation: -3")
    assert rows(bc.read_scores(pd.concat([frame, older]))) == expected("easychair_review.csv")


def test_easychair_without_a_header_is_told_the_header(tmp_path):
    text_frame("easychair_review.csv").to_csv(tmp_path / "review.csv", index=False, header=False)
    with pytest.raises(bc.DataError, match=r"no header.*#,submission #,member #"):
        bc.read_scores(tmp_path / "review.csv")


def test_cmt_tracks_with_different_forms_are_not_pooled(tmp_path):
    main, mark, short = (
        (SAMPLES / "cmt_reviews.xls").read_text(encoding="utf-8").partition('"Short"')
    )
    path = tmp_path / "Reviews.xls"
    path.write_text(main + mark + short.replace("Overall verdict", "Revised"), encoding="utf-8")
    with pytest.raises(bc.DataError, match=r"'Short' do not ask.*sheet="):
        read("cmt_reviews.xls", path)
    assert list(read("cmt_reviews.xls", path, sheet="main").items) == ["1", "2", "3", "4"]


def test_labelstudio_reports_what_it_left_out():
    reading = read("labelstudio_choices.json").reading
    assert reading.repeats == reading.dropped["repeated rating (the last was kept)"] == 1
    assert reading.dropped["annotation was cancelled"] >= 1
    assert read("labelstudio_table.csv").reading.unrated == ("107",)


def test_labelstudio_items_can_be_named_by_their_data():
    assert read("labelstudio_choices.json", item="text").items[0] == "Invented note 1"


def test_labelstudio_refuses_several_choices():
    tasks = loaded("labelstudio_choices.json")
    tasks[0]["annotations"][0]["result"][0]["value"]["choices"] = ["vole", "otter"]
    table = text_frame("labelstudio_table.csv")
    table.loc[0, "animal"] = '{"choices": ["vole", "otter"]}'
    for source in tasks, table:
        with pytest.raises(bc.DataError, match="several values"):
            bc.read_labels(source, label="animal")


def test_labelstudio_json_min():
    table = text_frame("labelstudio_table.csv").to_dict("records")
    records = [row | {"sure": json.loads(row["sure"] or "null")} for row in table]
    assert rows(bc.read_labels(records, **ANIMAL)) == expected("labelstudio_table.csv")


@pytest.mark.parametrize("name", ["mturk_batch.csv", "toloka_assignments.tsv"])
def test_rejected_work_is_counted_and_can_be_kept(name):
    labels = read(name)
    (rejected,) = (n for reason, n in labels.reading.dropped.items() if "rejected" in reason)
    assert len(read(name, keep_rejected=True)) == len(labels) + rejected


def test_mturk_radio_buttons_in_columns_of_their_own():
    frame = text_frame("mturk_batch.csv")
    animal = frame.pop("Answer.animal.label")
    for choice in "heron", "otter", "vole":
        frame[f"Answer.animal.{choice}"] = (animal == choice).map({True: "true", False: "false"})
    assert rows(bc.read_labels(frame, **ANIMAL)) == expected("mturk_batch.csv")


def test_toloka_gives_its_gold_and_drops_training():
    labels = read("toloka_assignments.tsv")
    known = labels.gold >= 0
    gold = pd.read_csv(SAMPLES / "toloka_assignments.gold.csv").to_numpy().tolist()
    assert (
        list(map(list, zip(labels.items[known], labels.classes[labels.gold[known]], strict=True)))
        == gold
    )
    frame = text_frame("toloka_assignments.tsv")
    frame.loc[0, "HINT:text"] = "It swims."
    assert bc.read_labels(frame).reading.dropped["training task"] == 1


@pytest.mark.parametrize("name", ["hotcrp_reviews.csv", "cmt_reviews.xls"])
def test_an_export_serves_for_titles(name):
    titles = read_titles(SAMPLES / name)
    assert (len(titles), titles["6"]) == (6, "Tidy Sheds")
