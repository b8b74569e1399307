import pandas as pd
import pytest

import bayescal as bc


def test_it_writes_the_tables_of_labels(run):
    result = run("agreement labels.csv --out a.csv --raters-out r.csv --pairs-out p.csv")
    found = bc.agreement("labels.csv")
    assert found.explanation in result.stdout
    written = pd.read_csv("a.csv", index_col=0)
    assert written["estimate"].to_dict() == pytest.approx(
        found.table["estimate"].to_dict(), abs=1e-3
    )
    assert (len(pd.read_csv("r.csv")), len(pd.read_csv("p.csv"))) == (4, 6)


def test_a_column_called_score_is_read_as_scores(run):
    assert "icc" in run("agreement scores.csv").stdout
    assert "icc" not in run("agreement scores.csv --label score").stdout
    assert "(ordinal)" in run("agreement scores.csv --level ordinal").stdout


def test_it_puts_a_judge_on_trial(run):
    result = run("agreement labels.csv --judge high-1 --reference low-1,low-2,low-3")
    assert "of the 3 tested" in result.stdout
    assert "not among the raters" in run("agreement labels.csv --judge zed", status=2).stderr


def test_several_questions_get_a_row_each(run):
    pd.read_csv("labels.csv").assign(spam=["y", "n", "n"] * 80).to_csv("two.csv", index=False)
    run("agreement two.csv --label label --label spam --out a.csv")
    assert pd.read_csv("a.csv")["question"].tolist() == ["label"] * 4 + ["spam"] * 4


def test_a_report_states_the_agreement_on_the_items_shown(run, tmp_path):
    run("aggregate labels.csv --report page.html --hide 0,1,2,3,4,5,6,7,8,9")
    frame = pd.read_csv("labels.csv")
    line = bc.agreement(frame[frame["item"] > 9]).explanation
    assert line.replace("'", "&#39;") in (tmp_path / "page.html").read_text("utf-8")
