import io
from pathlib import Path

import pandas as pd
import pytest

import bayescal as bc


def table(result):
    return pd.read_csv(io.StringIO(result.stdout), dtype={"item": str}, index_col="item")


def test_standard_output_holds_the_table_and_nothing_else(run):
    result = run("aggregate labels.csv --out -")
    expected = bc.aggregate("labels.csv", seed=0).items
    assert table(result)["probability"].tolist() == pytest.approx(expected["probability"].tolist())
    for phrase in "240 labels", "plain vote", "Least sure", "Sampling":
        assert phrase in result.stderr


@pytest.mark.parametrize("line", ["aggregate labels.csv", "calibrate scores.csv --accept 5"])
def test_the_order_of_rows_changes_nothing(run, line):
    before = run(f"{line} --out -").stdout
    path = line.split()[1]
    pd.read_csv(path).sample(frac=1, random_state=1).to_csv(path, index=False)
    assert run(f"{line} --out -").stdout == before


def test_every_output_is_written(run):
    run("aggregate labels.csv --out a.xlsx --proba-out p.json --raters-out r.parquet --save f.nc")
    assert pd.read_excel("a.xlsx")["probability"].tolist() == pytest.approx(
        bc.load("f.nc").items["probability"].tolist()
    )
    assert pd.read_json("p.json").drop(columns="item").sum(axis=1).tolist() == pytest.approx(
        [1] * 60
    )
    assert pd.read_parquet("r.parquet")["n"].tolist() == [60] * 4


def test_withdrawn_items_are_listed_but_never_selected(run):
    best = table(run("calibrate scores.csv --out -")).index[:3]
    items = table(
        run(
            f"calibrate scores.csv --accept 5 --out - --withdrawn {best[0]},{best[1]}",
            "--withdrawn",
            best[2],
        )
    )
    assert len(items) == 30
    assert items["selected"].sum() == 5
    assert items["p_top"].sum() == pytest.approx(5)
    assert not items.loc[best, ["selected", "p_top"]].any(axis=None)


def test_a_lottery_can_be_repeated_from_the_published_file(run):
    result = run("calibrate scores.csv --accept 8 --lottery-seed 2027 --out -")
    items = table(result)
    assert bc.review.draw(items["p_top"], seed=2027).to_dict() == items["selected"].to_dict()
    assert "seed 2027" in result.stderr


def test_the_report_takes_titles_and_hides_items(run):
    Path("titles.csv").write_text("item,title\n1,Shown proposal\n2,Conflicted proposal\n")
    run("calibrate scores.csv --accept 5 --report r.html --titles titles.csv --hide 2 --anonymize")
    page = Path("r.html").read_text(encoding="utf-8")
    assert "Shown proposal" in page
    assert "Conflicted proposal" not in page


def test_readers_keywords_are_flags(run):
    Path("odd.csv").write_text("doc,who,mark\na,x,good\na,y,COI\nb,x,poor\nb,y,fair\n")
    flags = "--item doc --rater who --score mark --scale poor,fair,good --missing COI"
    result = run(f"calibrate odd.csv {flags} --model mean --out -")
    assert table(result)["quality"].to_dict() == {"a": 3, "b": 1.5}
    assert "1 row" in result.stderr


def test_a_starved_run_warns(run):
    assert "Warning: Sampling did not converge" in run("aggregate labels.csv --draws 10").stderr


def test_ids_are_shown_as_text(run):
    plain = "".join(f"{item},x,a\n{item},y,a\n" for item in range(20))
    odd = "[/bold],x,a\n[/bold],y,b\n\x1b[2Jb,x,a\n\x1b[2Jb,y,b\n"
    Path("odd.csv").write_text(f"item,rater,label\n{plain}{odd}")
    shown = run("aggregate odd.csv --model majority-vote").stdout
    assert "[/bold]" in shown
    assert "\\x1b[2Jb" in shown
    assert "\x1b" not in shown


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("aggregate absent.csv", "absent.csv"),
        ("aggregate labels.csv --label verdict", "'label'"),
        ("aggregate labels.csv --model best", "best"),
        ("aggregate labels.csv --seed -1", "seed"),
        ("aggregate labels.csv --out labels.csv", "would replace the input"),
        ("aggregate labels.csv --report ./labels.csv", "would replace the input"),
        ("aggregate labels.csv --out a.csv --raters-out a.csv", "both name"),
        ("aggregate labels.csv --out - --proba-out -", "both name"),
        ("aggregate labels.csv --out no/a.csv", "does not exist"),
        ("aggregate labels.csv --out a.docx", "must end in"),
        ("aggregate labels.csv --report -", "needs a file name"),
        ("aggregate labels.csv --anonymize", "needs --report"),
        ("aggregate labels.csv --model majority-vote --out a.csv --save f.nc", "Bayesian"),
        ("calibrate scores.csv --accept 0", "from 1 to 30"),
        ("calibrate scores.csv --accept 31", "from 1 to 30"),
        ("calibrate scores.csv --lottery-seed 1", "need --accept"),
        ("calibrate scores.csv --accept 3 --withdrawn 007", "'007'"),
        ("risk --raters low=two --accuracy low=0.7", "low=2,high=1"),
        ("risk --raters low=2 --accuracy low=0.7,low=0.8", "twice"),
        ("risk --raters low=2,high=1 --accuracy low=0.7", "high"),
        ("demo --folder labels.csv", "labels.csv"),
    ],
)
def test_bad_input_gets_one_message_and_changes_no_file(run, line, cause):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = run(line, status=2)
    (message,) = (text for text in result.stderr.splitlines() if text.startswith("Error: "))
    assert cause in message
    assert result.stdout == ""
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_real_labels(run, shared):
    folder = shared / "data/labels/rte"
    answers = table(run("aggregate --out -", folder / "labels.csv"))["label"]
    truth = pd.read_csv(folder / "truth.csv", dtype={"item": str}, index_col="item")["truth"]
    assert answers.eq(truth).mean() >= 0.92


def test_real_scores(run, shared):
    items = table(run("calibrate --accept 100 --out -", shared / "data/scores/snsf/scores.csv"))
    assert (len(items), items["selected"].sum()) == (353, 100)
    assert items["p_top"].sum() == pytest.approx(100)


def test_several_files_and_an_id_of_several_columns(run, tmp_path):
    (tmp_path / "in").mkdir()
    for rater, score in ("ana", 1), ("bo", 3):
        text = f"song~codec~score\ns~a~{score}\ns~b~{score + 1}\n"
        (tmp_path / "in" / f"{rater}.csv").write_text(text)
    flags = "--separator ~ --model mean --item song"
    for source in f"in {flags},codec", f"in/ana.csv in/bo.csv {flags} --item codec":
        assert "s|b,3" in run(f"calibrate {source} --out -").stdout
    assert "would replace" in run(f"calibrate in {flags},codec --out in/bo.csv", status=2).output
