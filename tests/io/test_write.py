import json
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest

import bayescal as bc
from bayescal.io import check_output, write_table

IDS = ["007", "Zoë", "a,\rb", "-3"]
RESULTS = pd.DataFrame(
    {"p": [0.1 + 0.2, np.nan, 1e-20, 1], "selected": [True, False, True, False]},
    index=pd.Index(IDS, name="item"),
)
FORMULAS = pd.DataFrame({"=A1": [-1.5, 2]}, index=pd.Index(["=1+1", "@x"], name="item"))


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("a.CSV", lambda path: pd.read_csv(path, dtype={"item": str})),
        ("a.tsv", lambda path: pd.read_csv(path, dtype={"item": str}, sep="\t")),
        ("a.xlsx", lambda path: pd.read_excel(path, engine="openpyxl", dtype={"item": str})),
        ("a.parquet", pd.read_parquet),
        ("a.json", lambda path: pd.DataFrame(json.loads(path.read_bytes()))),
        ("a.jsonl", lambda path: pd.DataFrame(map(json.loads, path.read_bytes().splitlines()))),
    ],
)
def test_results_read_back(tmp_path, name, read):
    results = RESULTS.drop(IDS[2]) if name == "a.xlsx" else RESULTS  # XML rewrites line ends
    write_table(results, tmp_path / name)
    pd.testing.assert_frame_equal(read(tmp_path / name), results.reset_index())


def test_a_formula_stays_text_in_a_workbook(tmp_path):
    write_table(FORMULAS, tmp_path / "a.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "a.xlsx").active
    cells = [(sheet[at].value, sheet[at].data_type) for at in ("B1", "A2", "B2")]
    assert cells == [("=A1", "s"), ("=1+1", "s"), (-1.5, "n")]


def test_a_formula_stays_text_in_csv_and_standard_output_holds_nothing_else(capsys):
    with pytest.warns(bc.DataWarning, match="apostrophe"):
        write_table(FORMULAS, "-")
    assert capsys.readouterr().out == "item,'=A1\n'=1+1,-1.5\n'@x,2.0\n"


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx", "a.parquet", "a.json"])
def test_mixed_ids_and_a_class_called_item(tmp_path, name):
    index = pd.Index([10**17 + 1, "b"], name="item")
    write_table(pd.DataFrame({"item": [0.5, 1], 0: [0.5, 0]}, index=index), tmp_path / name)
    back = bc.read_scores(tmp_path / name, layout="wide", item="item", ignore=["item_"])
    assert (list(back.items), list(back.raters)) == ([str(10**17 + 1), "b"], ["0"])


def test_a_bad_target_is_refused_beforehand(tmp_path):
    for name, cause in ("a.xls", r"end in one of '\.csv'"), ("no/a.csv", "does not exist"):
        with pytest.raises(bc.DataError, match=cause):
            check_output(tmp_path / name)


def test_text_that_a_workbook_cannot_hold_leaves_the_old_file(tmp_path):
    (tmp_path / "a.xlsx").write_text("old")
    with pytest.raises(bc.DataError, match="cannot hold"):
        write_table(pd.DataFrame({"item": ["\x07"]}), tmp_path / "a.xlsx")
    assert (tmp_path / "a.xlsx").read_text() == "old"


def test_the_writer_is_there_after_a_bare_import():
    code = "import bayescal; bayescal.io.write_table"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
