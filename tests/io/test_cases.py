"""Invented files in the shape of real ones that are easy to misread, with what must happen."""

import json
import re
import warnings
from pathlib import Path

import pandas as pd
import pytest

import bayescal as bc
from bayescal.data.coding.column import as_text
from tests.test_docs import ROOT, run_code

FOLDER = Path(__file__).parent / "cases"
CASES = json.loads((FOLDER / "manifest.json").read_text())


def attempt(case, **options):
    """Return the data, or None if they are refused, and the error or the warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            data = getattr(bc, f"read_{case['job']}")(
                FOLDER / case["file"], **case["options"] | options
            )
        except bc.DataError as error:
            return None, str(error)
    assert all(warning.category is bc.DataWarning for warning in caught)
    return data, " ".join(str(warning.message) for warning in caught)


def has_expected_rows(data, case, without=()):
    name = f"{Path(case['file']).stem}.expected.csv"
    wanted = pd.read_csv(FOLDER / name, dtype=str, keep_default_na=False).drop(columns=[*without])
    found = data.to_frame()[wanted.columns].astype(object).map(as_text)
    return sorted(found.to_numpy().tolist()) == sorted(wanted.to_numpy().tolist())


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_a_case_is_read_rightly_or_refused(case):
    data, said = attempt(case)
    counts = {name: case[name] for name in ("ratings", "items", "raters") if name in case}
    if "refused" in case:
        assert data is None
        assert case["refused"] in said
    elif "says" in case:
        assert case["says"] in f"{said} {data}"
    elif data is None:
        assert case.get("ambiguous", "recipes" if case.get("rare") else "no error") in said, said
    elif counts:
        found = {"ratings": len(data), "items": data.n_items, "raters": data.n_raters}
        assert counts.items() <= found.items()
    else:
        assert has_expected_rows(data, case)
        assert case.get("never_says", "\0") not in f"{said} {data}"
    if "settled_by" in case:
        settled, said = attempt(case, **case["settled_by"])
        assert settled is not None, said
        assert has_expected_rows(settled, case)


#: What a user would make of advice that names an option, and leaves its value to them.
FOLLOWED = {
    "key_value_log.csv": {"question": "key"},
    "soft_preference.json": {"outcomes": "1,2"},
    "zooniverse.csv": {"label": "annotations.value"},
}
RECIPES = {
    "comparison_slots.csv": "read_several_pairs",
    "headerless_pairs.csv": "read_without_header",
    "preflib.soc": "read_preflib",
    "question_by_rater.csv": "read_questions_by_rater",
    "vote_counts.csv": "read_vote_counts",
    "forms_section_per_item.csv": "read_sections",
}
#: These lack the ratings, so no option could help.
HOPELESS = {"openreview_to_json.json", "prodigy_blocks_spans.jsonl"}


@pytest.fixture(scope="module")
def recipes():
    return run_code(ROOT / "docs/recipes.md")


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_the_advice_of_a_refusal_leads_to_the_right_rows(case, recipes):
    name, options = case["file"], {}
    data, said = attempt(case)
    if data is not None or name in HOPELESS:
        assert (data is None) == (name in HOPELESS)
        return
    if name in RECIPES:
        assert "recipes" in said
        data = recipes[RECIPES[name]](FOLDER / name)
    for _ in range(2 * (data is None)):  # one mended column may uncover another
        exact = re.search(r"[Ss]et (\w+)= \(--[\w-]+\) to '(.*?)'", said)
        named = FOLLOWED.get(name) or case.get("settled_by")
        vague = name in FOLLOWED or not exact or said.startswith("Found no column")
        options |= named if vague else {exact[1]: exact[2]}
        assert all(f"{option}=" in said for option in options)
        data, said = attempt(case, **options)
        if data is not None:
            break
    if name == "forms_section_per_item.csv":
        assert data.by_review[:: data.n_raters].tolist() == [[1, 2], [4, 4], [4, 1]]
    else:
        assert has_expected_rows(data, case, without=["rater"] * (name == "vote_counts.csv")), said


def test_the_recipes_for_lists_and_for_free_text(recipes):
    lists = pd.DataFrame({"item": [1], "raters": [["x", "y"]], "labels": [["cat", "dog"]]})
    frame = recipes["read_parallel_lists"](lists).to_frame()
    assert frame.to_numpy().tolist() == [[1, "x", "cat"], [1, "y", "dog"]]
    replies = ["It rambles. Verdict: FAIL", "verdict: pass.", "I cannot say."]
    replies = pd.DataFrame({"item": 1, "rater": list("xyz"), "reply": replies})
    assert recipes["read_replies"](replies).to_frame()["label"].tolist() == ["fail", "pass"]
