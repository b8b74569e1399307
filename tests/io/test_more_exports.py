"""The samples of each tool, changed in the ways that its real exports differ."""

import json

import pandas as pd
import pytest

import bayescal as bc
from tests.io.test_cases import FOLDER
from tests.io.test_exports import SAMPLES, expected, loaded, read, rows, text_frame

pytestmark = pytest.mark.filterwarnings("error", "ignore:Each signature is an alias")


def case(name):
    return json.loads((FOLDER / name).read_text())


@pytest.mark.parametrize("name", ["label", "score", "response", "confidence"])
def test_labelstudio_imported_data_are_neither_answer_nor_expertise(name):
    frame = text_frame("labelstudio_table.csv").drop(columns="sure").query("annotator != ''")
    frame[name] = frame["id"].astype(int) % 2
    wanted = [[*row[:3], ""] for row in expected("labelstudio_table.csv")]
    for source in frame, frame.to_dict("records"):
        assert rows(bc.read_labels(source)) == wanted
    assert list(bc.read_labels(frame, label=name, expertise="none").classes) == [0, 1]


def test_labelstudio_without_overlap_doubts_a_usual_name():
    frame = pd.read_csv(FOLDER / "ls_imported_label.csv").drop_duplicates("id")
    with pytest.warns(bc.DataWarning, match=r"'label'.*may be imported.*'sentiment'"):
        bc.read_labels(frame)
    assert len(bc.read_labels(frame.drop(columns="sentiment"))) == len(frame)


def test_labelstudio_refuses_an_imported_id_that_joins_tasks():
    frame = pd.read_csv(FOLDER / "ls_imported_label.csv").assign(id=lambda f: f["id"] // 2)
    with pytest.raises(bc.DataError, match=r"differ in 'text'.*imported id.*item="):
        bc.read_labels(frame, label="sentiment")
    assert len(bc.read_labels(frame, item="text")) == len(frame)


def test_labelstudio_storage_with_a_file_for_each_annotation(tmp_path):
    for task in loaded("labelstudio_rating.json"):
        for annotation in task.pop("annotations"):
            (tmp_path / str(annotation["id"])).write_text(json.dumps(annotation | {"task": task}))
    assert rows(bc.read_scores(tmp_path)) == expected("labelstudio_rating.json")


@pytest.mark.parametrize("sign", ["venue", "invitation", "reply"])
def test_openreview_leaves_out_what_cannot_be_accepted(sign):
    notes = case("openreview_withdrawn.json")[:5]
    paper = notes[1]
    del paper["content"]["venueid"]
    if sign == "venue":
        paper["content"]["venueid"] = {"value": "X.cc/Desk_Rejected_Submission"}
    elif sign == "invitation":
        paper["invitations"] = ["X.cc/-/Withdrawn_Submission"]
    else:
        reply = {"id": "w", "forum": paper["id"], "invitation": "X.cc/Paper2/-/Withdraw"}
        paper["details"]["replies"].append(reply)
    with pytest.warns(bc.DataWarning, match=r"withdrawn or desk-rejected papers.*2.*keep_rejected"):
        assert list(bc.read_scores(notes).items) == ["1", "3", "4", "5"]
    assert bc.read_scores(notes, keep_rejected=True).n_items == 5


def test_openreview_is_settled_by_naming_the_rating():
    notes = case("openreview_final.json")
    assert bc.read_scores(notes, score="final_rating").score[:3].tolist() == [8, 8, 8]
    assert list(bc.read_scores(case("openreview_2019.json")).items) == list("12345")


def test_mturk_slots_by_name_and_one_at_a_time():
    frame = text_frame("mturk_multi_item.csv")
    frame["Answer.feedback"] = "Fine"
    frame.columns = frame.columns.str.replace(r"score(\d+)", r"\1_stars.label", regex=True)
    for options in {}, {"score": "stars", "item": "photo"}:
        assert rows(bc.read_scores(frame, **options)) == expected("mturk_multi_item.csv")
    assert list(bc.read_scores(frame, score="2_stars", item="photo2").items) == ["p2", "p5"]
    without_inputs = frame.drop(columns=frame.filter(like="Input").columns)
    assert bc.read_scores(without_inputs, score="stars").items[0] == "3HITINVENTED01|1"


def test_prodigy_with_a_file_for_each_annotator(tmp_path):
    frame = pd.read_json(SAMPLES / "prodigy_choice.jsonl", lines=True)
    for name, part in frame.groupby(frame["_session_id"].fillna(frame["_annotator_id"])):
        part = part.drop(columns=["_annotator_id", "_session_id"])
        part.to_json(tmp_path / f"{name}.jsonl", orient="records", lines=True)
    assert rows(bc.read_labels(tmp_path)) == expected("prodigy_choice.csv")
    with pytest.raises(bc.DataError, match="who annotated"):
        bc.read_labels(part)
    with pytest.raises(bc.DataError, match="set of spans"):
        bc.read_labels(frame.drop(columns="accept").assign(_view_id="ner_manual"))


def test_argilla_as_a_frame_and_as_parquet(tmp_path):
    frame = pd.DataFrame(loaded("argilla_flat.json"))
    frame.to_parquet(tmp_path / "a.parquet")
    assert rows(read("argilla_flat.json", tmp_path / "a.parquet")) == expected("argilla_flat.json")
    assert bc.read_labels(frame, label=["animal", "sure"]).questions.tolist() == ["animal", "sure"]


def test_qualtrics_with_words_for_codes_and_one_further_header_row():
    frame = pd.read_csv(FOLDER / "qualtrics.csv", dtype=str).drop(index=1)
    frame = frame.assign(Q9_TEXT="3", **{"Q10_Page Submit": "4"})
    frame.loc[2, "Status"] = "Survey Preview"
    for options in {}, {"layout": "items-in-columns"}:
        scores = bc.read_scores(frame, ignore="listener_code", **options)
        assert list(scores.items) == [f"Q{n}" for n in range(3, 9)]
        assert list(scores.raters) == [f"R_x0{n}" for n in range(2, 8)]


def test_a_form_in_another_language_keeps_the_later_submission():
    frame = text_frame("google_forms_grid.csv")
    frame["Timestamp"] = ["28.02.2031 09:00:00", *["01.03.2031 10:00:00"] * 5]
    frame = frame.rename(columns={"Timestamp": "Zeitstempel", "Email Address": "Nutzername"})
    assert rows(read("google_forms_grid.csv", frame[::-1])) == expected("google_forms_grid.csv")
    assert read("google_forms_grid.csv", frame, duplicates="first").score[0] == 1


def test_a_form_filled_in_once_for_each_item_is_a_long_table():
    frame = pd.DataFrame(
        {"Timestamp": "3/9/2031 9:00:00", "Email Address": "a@example.org", "Which?": list("pqr")}
    ).assign(**{"Rate [Novelty]": [1, 2, 3], "Rate [Rigour]": [2, 2, 1]})
    with pytest.raises(bc.DataError, match=r"2 earlier submissions.*item="):
        bc.read_scores(frame)
    assert bc.read_scores(frame, item="Which?", score="Rate [Novelty]").score.tolist() == [1, 2, 3]
