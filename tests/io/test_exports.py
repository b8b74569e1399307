import csv
import json
import warnings
from pathlib import Path

import pandas as pd
import pytest

import bayescal as bc
from bayescal.data.column import as_text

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
    return reader(path or SAMPLES / name, **needed | options)


@pytest.mark.parametrize("name", CASES)
def test_a_sample_gives_its_expected_rows(name):
    assert rows(read(name)) == expected(name)
    assert rows(read(name, format=CASES[name][1])) == expected(name)
