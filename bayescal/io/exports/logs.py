"""The logs of Inspect and promptfoo, as one table with a row for each grade."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from bayescal.core.errors import DataError
from bayescal.core.wording import listed, option, quoted
from bayescal.data.coding.column import as_text, meaning
from bayescal.io.exports.form import object_in, objects_in
from bayescal.io.formats import Source
from bayescal.io.formats.records import Record, log_format
from bayescal.io.request import Request
from bayescal.io.table import FILE, Table, dug, key

FORMATS = ("inspect", "promptfoo")
# What tells answers apart. The task and the run are part of an id only where they vary.
_ANSWER = ("task", "id", "prompt", "model", "epoch", "run")
_NUMBERS = {"c": 1, "p": 0.5, "i": 0, "n": 0, "true": 1, "false": 0, "yes": 1, "no": 0}


def read_logs(source: Source, request: Request) -> tuple[Source, Request]:
    """Return the grades as a plain long table, and the request that reads it."""
    logs = [(tool, log) for log in source.records if (tool := log_format(log))]
    if not logs:
        raise DataError(f"This is no log of {request.format}. {source.tables()[0].found()}")
    graded = {"inspect": _inspect, "promptfoo": _promptfoo}
    rows = [row for tool, log in logs for row in graded[tool](log, request, len(logs) > 1)]
    frame = _asked(pd.DataFrame(_answered(rows, request), dtype=object), request)
    frame[request.kind] = _in_one_vocabulary(frame.pop("grade"), request.kind)
    if frame.groupby(["task", "model"], dropna=False)["run"].nunique().max() < 2:
        frame["run"] = None
    varying = [name for name in _ANSWER if frame[name].nunique() > 1]
    parts = [n for n in _ANSWER if n in varying or (n not in ("task", "run") and frame[n].count())]
    frame["item"] = _joined(frame, parts)
    frame["sample"] = _joined(frame, ["task"] * ("task" in varying) + ["sample"])
    regraded = frame.groupby("scorer")["grader"].transform("nunique") > 1
    frame["rater"] = frame["scorer"].mask(regraded, _joined(frame, ["scorer", "grader"]))
    several = frame["question"].nunique() > 1
    tool = "Inspect" if logs[0][0] == "inspect" else "promptfoo"
    request.log.notes.append(f"Read the grades of {tool}, with items named by {listed(parts)}.")

    kept = ["model", *(name for name in ("task", "prompt") if name in varying)]
    grouped = frame["sample"].nunique() < frame["item"].nunique()
    seen = set(map(meaning, frame[request.kind]))
    # A judge that passed everything could still have failed something.
    both = [c for c in (("I", "C"), ("False", "True")) if seen < set(map(meaning, c))]
    request = replace(
        request,
        item=request.item or "item",
        rater=request.rater or "rater",
        value=request.kind,
        asked=(),
        question="question" if several else None,
        covariates=list(dict.fromkeys([*kept, *request.covariates])),
        cluster=(grouped and "sample") if request.cluster is None else request.cluster,
        order=request.order or (both[0] if both and request.kind == "label" else ()),
        format="table",
        layout="long",
    )
    frame.index = pd.Index(frame["item"].to_numpy())
    return Source([Table(frame.drop(columns=["grader", "scorer"]), unit="answer")]), request


def _answered(rows: list[Record], request: Request) -> list[Record]:
    """Count and leave out the grades that failed, and those of scorers that are to be ignored."""
    ignored, kept = set(map(key, request.ignore)), []
    for row in rows:
        if key(row["scorer"]) in ignored:
            request.log.drop(f"named in {option('ignore')}", 1)
        elif row["grade"] is None or row["grade"] != row["grade"]:
            request.log.drop("the grader failed", 1)
        else:
            ids = {name: as_text(row[name]) for name in _ANSWER if row.get(name) is not None}
            kept.append(dict.fromkeys(_ANSWER) | row | ids)
    if not kept:
        why = ", ".join(f"{reason}: {count:,}" for reason, count in request.log.dropped.items())
        raise DataError(f"The log holds no grades ({why or 'it has no scored samples'}).")
    return kept


def _asked(frame: pd.DataFrame, request: Request) -> pd.DataFrame:
    """Keep the questions that were named or else, beside plain grades, only those."""
    questions = {key(name): name for name in frame["question"].dropna()}
    wanted = [name for name in (*request.asked, request.value) if name is not None]
    if unknown := [name for name in wanted if key(name) not in questions]:
        raise DataError(
            f"The log has no question {quoted(unknown[0])}. It has "
            f"{listed(questions.values()) or 'only plain grades, which need no name'}."
        )
    kept = frame["question"].isin([questions[key(name)] for name in wanted])
    if not wanted:
        kept = frame["question"].isna() | frame["question"].notna().all()
        if not kept.all():
            request.log.notes.append(
                f"Some scorers answer {listed(questions.values())}. To read those, name them in "
                f"{option('label' if request.kind == 'label' else 'criteria')}."
            )
    request.log.drop("a grade of another question", (~kept).sum())
    return frame[kept].copy()


def _in_one_vocabulary(grades: pd.Series, kind: str) -> list[Any]:
    """Count C as 1 and I as 0, as Inspect does, for scores and where scorers write both."""
    words = [meaning(grade) for grade in grades]
    if kind == "score":
        return [_NUMBERS.get(word, grade) for word, grade in zip(words, grades, strict=True)]
    letters = {"1": "C", "true": "C", "0.5": "P", "0": "I", "false": "I"}
    if not {"c", "i"} & set(words) or not set(words) <= {*letters, *"cipn"}:
        return grades.tolist()
    return [letters.get(word, grade) for word, grade in zip(words, grades, strict=True)]


def _joined(frame: pd.DataFrame, names: list[str]) -> list[str]:
    rows = frame[names].to_numpy().tolist()
    return ["|".join(as_text(part) for part in row if part is not None) for row in rows]


def _model(given: Any) -> str | None:
    """Return the name of a model that is given as text or as an object."""
    if isinstance(given, dict):
        return _model(next(filter(None, map(given.get, ("label", "model", "id", "text"))), None))
    return given if isinstance(given, str) else None


def _inspect(log: Record, request: Request, several: bool) -> Iterator[Record]:
    about = object_in(log.get("eval"), "A log's 'eval'")
    models, uses = {}, Counter[str]()
    for entry in objects_in(about.get("scorers"), "A log's 'scorers'"):
        name = str(entry.get("name")).rpartition("/")[2]
        models[f"{name}{uses[name] or ''}"] = dug(entry, "options.model")
        uses[name] += 1
    if log.get("status", "success") != "success":
        request.log.doubts.append(
            f"The run of {quoted(about.get('model'))} has the status {quoted(log['status'])}, so "
            "its log may lack samples."
        )
    for sample in objects_in(log.get("samples"), "A log's 'samples'"):
        if not (scores := object_in(sample.get("scores"), "A sample's 'scores'")):
            request.log.drop("a sample that failed or was not scored", 1)
        answer = object_in(sample.get("metadata"), "A sample's 'metadata'") | {
            **{name: sample.get(name) for name in ("id", "epoch", "metadata")},
            "sample": sample.get("id"),
            "task": about.get("task"),
            "prompt": None,
            "model": _model(about.get("model")),
            "run": about.get("eval_id") or about.get("run_id") or log.get(FILE),
        }
        for name, score in scores.items():
            grader = models.get(name) or dug(about, "model_roles.grader")
            for scorer, model, value in _votes(name, object_in(score, "A score"), grader):
                parts = dict(enumerate(value, 1)) if isinstance(value, list) else value
                for question, grade in (
                    parts.items() if isinstance(parts, dict) else [(None, parts)]
                ):
                    own = {"scorer": scorer, "grader": model, "question": question}
                    yield answer | own | {"grade": grade}


def _votes(name: str, score: Record, grader: Any) -> Iterator[tuple[str, str | None, Any]]:
    """Yield the rater, the grading model and the value: a panel's votes, not its majority."""
    votes = dug(score, "metadata.panel.votes")
    if not isinstance(votes, list):
        failed = str(score.get("explanation")).startswith("Grade not found")
        said = dug(score, "metadata.grading")
        model = _model(grader) or (
            _model(said[-1].get("model")) if objects_in(said, "It") else None
        )
        yield name, model, None if failed else score.get("value")
        return
    size = dug(score, "metadata.panel.size")
    size = size if isinstance(size, int) and size < 1000 else len(votes)
    if len(votes) < size:  # those who failed were left out
        failures = dug(score, "metadata.panel.failures") or ()
        failed_at = {f.get("index") if isinstance(f, dict) else f for f in failures}
        seats = [at for at in range(size) if at not in failed_at]
        cast = dict(zip(seats, votes, strict=True)) if len(seats) == len(votes) else {}
        votes = [cast.get(at) for at in range(size)]
    models = list(map(_model, grader)) if isinstance(grader, list) else []
    named = None not in models and len(set(models)) == len(votes)
    for at, vote in enumerate(votes):
        yield f"{name}|{models[at] if named else at + 1}", None, vote


def _promptfoo(log: Record, request: Request, several: bool) -> Iterator[Record]:
    results = log["results"]["results"] if isinstance(log["results"], dict) else log["results"]
    for result in objects_in(results, "promptfoo's 'results'"):
        checks = [] if result.get("failureReason") == 2 else _checks(result.get("gradingResult"))
        if not checks:
            request.log.drop("a test that gave an error or was not graded", 1)
        given = object_in(result.get("vars") or dug(result, "testCase.vars"), "A result's 'vars'")
        places = ("repeatGroupId", "metadata.repeatGroupId", "testCase.metadata.repeatGroupId")
        groups = (dug(result, place) for place in (*places, "testIdx"))
        sample = next((group for group in groups if group is not None), None)
        answer = given | {
            "id": result.get("testIdx"),
            # Each file numbers its own tests.
            "sample": json.dumps(given, sort_keys=True) if several and given else sample,
            "task": None,
            "epoch": None,
            "prompt": result.get("promptIdx"),
            "model": _model(result.get("provider")),
            "run": log.get("evalId") or log.get(FILE),
            "vars": given,
            "metadata": result.get("metadata"),
        }
        # Assertions that differ only in their grader ask the same question.
        questions: dict[str, str] = {}
        for check in checks:
            assertion = object_in(check.get("assertion"), "An assertion")
            kind = str(assertion.get("type", "assertion"))
            unnamed = sum(name.startswith(kind) for name in questions.values())
            name = assertion.get("metric") or (f"{kind} {unnamed + 1}" if unnamed else kind)
            rubric = json.dumps([kind, assertion.get("value") or assertion.get("metric")])
            grader = _model(assertion.get("provider"))
            if re.search("rubric|graded|eval|factual|relevance|context|best", kind):
                grader = grader or _model(dug(result, "testCase.options.provider"))
            grade = check.get("pass" if request.kind == "label" else "score")
            yield answer | {
                "scorer": grader or kind,
                "grader": None,
                "question": questions.setdefault(rubric, str(name)),
                "grade": None if dug(check, "metadata.graderError") else grade,
            }


def _checks(result: Any) -> list[Record]:
    """List the single assertions' results. A set lists its children, and so may its parent."""
    result = object_in(result, "A 'gradingResult'")
    parts = objects_in(result.get("componentResults"), "A result's 'componentResults'")
    if not parts:
        is_set = (
            dug(result, "metadata.assertionSet") or dug(result, "assertion.type") == "assert-set"
        )
        return [result] if result.get("assertion") and not is_set else []
    own = [check for part in parts if not part.get("componentResults") for check in _checks(part)]
    for part in (part for part in parts if part.get("componentResults")):
        own += [check for check in _checks(part) if check not in own]
    return own
