"""Quotas, budgets and explanations in `calibrate`, and the command `assign`."""

import io
from pathlib import Path

import pandas as pd
import pytest

import bayescal as bc

CALIBRATE = "calibrate grants.csv --model offset"
BUDGETS = {"A": 300, "B": 500}


@pytest.fixture
def run(run):
    scores = pd.read_csv("scores.csv")
    track = scores["item"].mod(2).map({0: "A", 1: "B"})
    grants = scores.assign(track=track, amount=40 + 3 * scores["item"], pot=track.map(BUDGETS))
    grants.assign(rater="name" + grants["rater"].astype(str)).to_csv("grants.csv", index=False)
    Path("items.csv").write_text("Paper ID,title\n" + "".join(f"P{n},t\n" for n in range(8)))
    Path("raters.csv").write_text("name,capacity\nana,2\nbo,\ncy,\ndee,\n")
    return run


def table(result):
    return pd.read_csv(io.StringIO(result.stdout), dtype={"item": str}, index_col="item")


def test_quotas_fill_each_track(run):
    result = run(f"{CALIBRATE} --accept A=4,B=2 --by track --out -")
    assert table(result).groupby("track")["selected"].sum().to_dict() == {"A": 4, "B": 2}
    assert "By track" in result.stderr


def test_a_lottery_under_budgets_can_be_repeated_from_the_file(run):
    line = f"{CALIBRATE} --by track --cost amount --lottery-seed 3 --withdrawn 5 --out -"
    items = table(run(line, "--budget", "pot"))
    assert items.equals(table(run(line, "--budget", "A=300,B=5e2")))
    spent = items[items["selected"]].groupby("track")["amount"].sum()
    assert spent.between(pd.Series(BUDGETS) - 130, pd.Series(BUDGETS)).all()
    assert bc.review.draw_ticket(items["tickets"], 3).equals(items["selected"])
    assert not items.loc["5", "selected"]


def test_an_item_is_explained_with_or_without_names(run):
    line = f"{CALIBRATE} --budget 600 --cost amount --explain 7"
    named, withheld = (run(line, *more).stdout for more in ([], ["--anonymize"]))
    assert named.count("Rater name") == withheld.count("- Review ") == 3
    assert "It costs 61, and was one of 30 candidates for a budget of 600" in withheld


def test_a_close_call_gets_more_draws_unless_they_are_set(run):
    given = {"a": (9, 8, 9), "b": (6, 5, 6), "c": (6, 5, 5.9999), "d": (1, 2, 1.5), "e": (3, 4, 2)}
    rows = "".join(f"{i},{r},{s}\n" for i, row in given.items() for r, s in enumerate(row))
    Path("close.csv").write_text(f"item,rater,score\n{rows}")
    result = run("calibrate close.csv --model offset --accept 2")
    assert "16 times the usual draws" in result.stderr
    assert "Too close to call: 'b', 'c'." in result.stdout
    assert (
        "usual draws" not in run("calibrate close.csv --model offset --accept 2 --draws 500").stderr
    )


def test_assign_reads_capacities_conflicts_and_bids(run):
    Path("coi.csv").write_text("reviewer,paper\nbo,P0\ncy,P0\n")
    Path("bids.csv").write_text("item,rater,bid\nP5,ana,2\n")
    result = run("assign items.csv raters.csv --per-item 2 --conflicts coi.csv --bids bids.csv")
    raters = table(result)["rater"]
    assert raters.index[raters == "ana"].tolist() == ["P0", "P5"]
    assert sorted(raters.value_counts()) == [2, 4, 5, 5]
    assert "16 reviews of 8 items to 4 raters, who have 2 to 5 each" in result.stderr


def test_a_bare_list_loses_no_id(run):
    Path("people.txt").write_text("Ana Silva\nBo\nCy Young\n")
    pd.read_csv("items.csv").to_excel("items.xlsx", index=False)
    result = run("assign items.xlsx people.txt --out plan.csv")
    assert set(pd.read_csv("plan.csv")["rater"]) == {"Ana Silva", "Bo", "Cy Young"}
    assert "no heading" in result.stderr


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (f"{CALIBRATE} --accept A=4,C=2 --by track", "quota for 'C'"),
        (f"{CALIBRATE} --accept A=40,B=2 --by track", "only 15 candidates"),
        (f"{CALIBRATE} --accept A=4,B=2", "--by"),
        (f"{CALIBRATE} --accept ten", "whole number"),
        (f"{CALIBRATE} --accept 3 --by theme", "'theme'"),
        (f"{CALIBRATE} --budget 10 --cost amount", "below every cost"),
        (f"{CALIBRATE} --budget 1,000 --cost amount", "plain number"),
        (f"{CALIBRATE} --budget pot --cost amount", "--by"),
        (f"{CALIBRATE} --cost amount", "--budget"),
        (f"{CALIBRATE} --explain 77", "'77'"),
        ("assign items.csv raters.csv --capacity 2", "allow only 8"),
        ("assign items.csv raters.csv --conflicts items.csv", "needs the columns"),
        ("assign items.csv raters.csv --out raters.csv", "would replace the input"),
    ],
)
def test_bad_terms_are_refused_before_the_fit(run, line, cause):
    stderr = run(line, status=2).stderr
    assert cause in stderr.partition("Error: ")[2]
    assert "Fitting" not in stderr
