"""What the three readers can all do: nested fields, records under a key, and lists of ratings."""

import json

import pandas as pd
import pytest

import bayescal as bc

pytestmark = pytest.mark.filterwarnings("error")

VOTES = [("a", "x", 1), ("a", "y", 2), ("b", "x", 3)]
READERS = {"label": bc.read_labels, "score": bc.read_scores}


def found(data):
    rows = data.to_frame().to_numpy().tolist()
    return [(item, rater, int(value)) for item, rater, value, *_ in rows]


@pytest.mark.parametrize("kind", READERS)
@pytest.mark.parametrize("ending", ["json", "csv", "parquet"])
def test_a_dotted_path_names_a_nested_field(tmp_path, kind, ending):
    rows = [{"item": i, "by": {"who": {"id": r}}, "said": [{"value": v}]} for i, r, v in VOTES]
    frame, path = pd.DataFrame(rows), tmp_path / f"a.{ending}"
    if ending == "csv":
        frame.assign(by=frame.by.map(json.dumps), said=frame.said.map(json.dumps)).to_csv(path)
    else:
        frame.to_parquet(path) if ending == "parquet" else path.write_text(json.dumps(rows))
    with pytest.raises(bc.DataError, match=r"Inside them are 'by\.who\.id', 'said\.value'"):
        READERS[kind](path)
    assert found(READERS[kind](path, rater="by.who.id", **{kind: "said.value"})) == VOTES


@pytest.mark.parametrize("kind", READERS)
def test_records_may_lie_under_a_key_or_inside_each_other(kind):
    flat = [{"item": i, "rater": r, kind: v} for i, r, v in VOTES]
    inner = {i: {r: v for j, r, v in VOTES if j == i} for i in "ab"}
    for source in (
        {"run": 1, "data": {"rows": flat}},
        {"settings": [{"seed": 1}], "rows": flat},
        [
            {"id": i, "by": [{"id": 9, "judge": r, kind: v} for r, v in inner[i].items()]}
            for i in inner
        ],
        [{"id": i, f"{kind}s": inner[i]} for i in inner],
    ):
        assert found(READERS[kind](source)) == VOTES
    with pytest.raises(bc.DataError, match=r"'may', 'june'.*sheet="):
        READERS[kind]({"may": flat, "june": flat[:1]})
    assert found(READERS[kind]({"may": flat, "june": flat[:2]}, sheet="june")) == VOTES[:2]


def test_an_object_of_scores_holds_criteria_but_one_with_a_value_must_be_named():
    rows = [{"item": i, "rater": r, "scores": {"wit": v, "overall": 4}} for i, r, v in VOTES]
    scores = bc.read_scores(rows)
    assert (list(scores.criteria), scores.has_overall) == (["wit"], True)
    rows = [{"item": i, "rater": r, "label": {"value": v, "why": "so"}} for i, r, v in VOTES]
    with pytest.raises(bc.DataError, match="add a dot and one of 'value', 'why'"):
        bc.read_labels(rows)
    assert found(bc.read_labels(rows, label="label.value")) == VOTES


def test_a_list_of_answers_may_name_its_questions():
    answers = [{"task": "nest", "value": "yes"}, {"task": "eggs", "value": "no"}]
    rows = [{"item": "a", "rater": rater, "said": answers} for rater in "xy"]
    with pytest.raises(bc.DataError, match=r"one of 'task', 'value'.*question="):
        bc.read_labels(rows, label="said")
    frame = bc.read_labels(rows, label="said.value", question="said.task").to_frame()
    assert frame[["question", "label"]].to_numpy().tolist() == [["nest", "yes"], ["eggs", "no"]] * 2


def test_comparisons_may_be_nested_too():
    votes = [{"judge": ["m", "v1"], "winner": "a"}, {"judge": ["n", "v1"], "winner": "b"}]
    battles = {"meta": {"rows": [{"a": {"model": "x"}, "b": {"model": "y"}, "votes": votes}]}}
    frame = bc.read_comparisons(battles, left="a.model", right="b.model").to_frame()
    assert frame.to_numpy().tolist() == [["x", "y", "left", "m|v1"], ["x", "y", "right", "n|v1"]]
