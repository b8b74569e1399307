"""The logs of Inspect, which wrote its samples itself, and invented ones of promptfoo."""

import copy
import json

import pytest

import bayescal as bc
from bayescal.io.batches import join
from tests.io.test_exports import SAMPLES, loaded

pytestmark = pytest.mark.filterwarnings("error")

PANEL = {f"model_graded_qa2|mockllm/j{n}": vote for n, vote in zip((3, 4, 5), "CII", strict=True)}


def answers(data, item):
    frame = data.to_frame()
    return frame[frame["item"] == item].set_index("rater")[data.kind.name[:-1]].to_dict()


@pytest.mark.parametrize("name", ["inspect_log.json", "inspect_log.eval"])
def test_inspect_gives_each_vote_and_counts_what_failed(name):
    labels = bc.read_labels(SAMPLES / name)
    assert list(labels.items) == [f"{n}|mockllm/m|{epoch}" for n in (1, 2) for epoch in (1, 2)]
    assert (
        answers(labels, "2|mockllm/m|1")
        == {"model_graded_fact": "I", "model_graded_qa": "C"} | PANEL
    )
    assert labels.clusters("item").tolist() == [0, 0, 1, 1]
    assert labels.reading.dropped == {
        "a sample that failed or was not scored": 2,
        "the grader failed": 4,
        "a grade of another question": 8,
    }
    assert sorted(answers(bc.read_scores(SAMPLES / name), "1|mockllm/m|1").values()) == [
        0,
        0,
        0,
        1,
        1,
    ]
    assert bc.read_scores(SAMPLES / name, criteria=["a", "b"]).by_review[0].tolist() == [1, 0.5]


def test_several_logs_make_one_table(tmp_path):
    log = loaded("inspect_log.json")
    other = copy.deepcopy(log)
    other["eval"] |= {"model": "lab/new", "eval_id": "second"}
    other["eval"]["scorers"][0]["options"]["model"] = "lab/judge"
    for name, content in ("a", log), ("b", other), ("logs", {"a.json": {"status": "success"}}):
        (tmp_path / f"{name}.json").write_text(json.dumps(content))
    labels = bc.read_labels(tmp_path, ignore="model_graded_fact")
    assert labels.covariate("model").value_counts().to_dict() == {"lab/new": 4, "mockllm/m": 4}
    assert labels.clusters("item").tolist() == [0] * 4 + [1] * 4
    assert answers(labels, "1|lab/new|2") == {"model_graded_qa|lab/judge": "C"} | PANEL


def test_a_second_run_gives_new_answers_and_one_class_is_enough():
    samples = [{"id": n, "epoch": 1, "scores": {"judge": {"value": "C"}}} for n in (1, 2)]
    logs = [{"eval": {"model": "m", "eval_id": run}, "samples": samples} for run in "pq"]
    labels = bc.read_labels(logs)
    assert list(labels.items) == ["1|m|1|p", "1|m|1|q", "2|m|1|p", "2|m|1|q"]
    assert list(labels.classes) == ["I", "C"]


def test_a_later_log_of_another_model_adds_items():
    log = loaded("inspect_log.json")
    joined = join(bc.read_labels(log), log | {"eval": log["eval"] | {"model": "lab/new"}})
    assert (joined.n_items, joined.reading.repeats, joined.clusters().max()) == (8, 0, 1)


def test_a_part_of_an_id_may_be_of_any_type():
    log = {"eval": {"task": {}}, "samples": [{"id": [1], "scores": {"judge": {"value": "C"}}}]}
    assert list(bc.read_labels(log).items) == ["[1]"]


def check(judge, passed, metric="polite", **more):
    assertion = {"type": "llm-rubric", "value": f"Is {metric}", "metric": metric, "provider": judge}
    return {"pass": passed, "score": 0.9 * passed, "assertion": assertion, **more}


def promptfoo(*tests):
    results = [
        {
            "testIdx": number,
            "promptIdx": 0,
            "repeatGroupId": f"g{number // 2}",
            "provider": {"id": "lab:heron", "label": ""},
            "testCase": {"options": {"provider": {"id": "usual"}}},
            "failureReason": 1 if checks else 2,
            "error": "It was rude.",
            "gradingResult": {"pass": False, "score": 0, "componentResults": checks},
        }
        for number, checks in enumerate(tests)
    ]
    return {"evalId": "e", "results": {"version": 3, "prompts": [{}], "results": results}}


def test_promptfoo_counts_each_grade_once_and_a_failed_one_as_missing():
    nested = [check("a", True), check(None, False)]
    log = promptfoo(
        [{"pass": False, "score": 0.45, "componentResults": nested}, *nested],
        [check({"id": "a"}, False, metadata={"graderError": True}), check(None, True)],
        [check("a", False)],
        [],
    )
    labels, scores = bc.read_labels(log), bc.read_scores(log)
    assert answers(labels, "0|0|lab:heron") == {"a": "True", "usual": "False"}
    assert answers(scores, "1|0|lab:heron") == {"usual": 0.9}
    assert (len(labels), sum(labels.reading.dropped.values())) == (4, 2)
    assert labels.clusters("item").tolist() == [0, 0, 1]
    assert set(labels.covariate("model")) == {"lab:heron"}


def test_promptfoos_metrics_are_questions():
    log = promptfoo(*([check("a", n > 0), check("a", n < 1, "brief")] for n in range(3)))
    assert list(bc.read_labels(log).questions) == ["brief", "polite"]
    assert answers(bc.read_labels(log, label="brief"), "0|0|lab:heron") == {"a": "True"}
    with pytest.raises(bc.DataError, match=r"no question 'kind'.*'polite', 'brief'"):
        bc.read_labels(log, label="kind")
