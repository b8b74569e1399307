import inspect
from pathlib import Path

import pandas as pd
import pytest

import bayescal as bc
from bayescal.cli.rank import rank


def test_ranks_selects_and_writes_what_the_library_gives(run):
    data = bc.simulate.Tournament(8, 4, 800, ties=0.2, left_leaning=1).sample(seed=0)[0]
    data.to_frame().set_axis(["p", "q", "won", "who"], axis=1).to_csv("votes.csv", index=False)
    result = run(
        "rank votes.csv --left p --right q --winner won --rater who --accept 3 --out items.csv "
        "--raters-out raters.csv --save fit.nc --report page.html"
    )
    assert "800 comparisons of 8 items by 4 raters" in result.output
    assert "favours left" in result.output
    items, fit = pd.read_csv("items.csv", dtype={"item": str}), bc.load("fit.nc")
    assert list(items["item"][items["selected"]]) == list(fit.quality.nlargest(3).index)
    assert pd.read_csv("raters.csv")["flag"][0] == "favours left"
    assert "Selection report" in Path("page.html").read_text(encoding="utf-8")


def test_gives_a_leaderboard_at_equal_length_and_the_next_pairs(run):
    frame = bc.simulate.Tournament(6, 4, 300).sample(seed=0)[0].to_frame()
    lengths = {"length_a": frame.index % 7, "length_b": frame.index % 5}
    frame.assign(**lengths).to_csv("votes.csv", index=False)
    result = run(
        "rank votes.csv --adjust length --anchor 2=1200 --difference 0,1 --ci-prob 0.8 --out "
        "items.csv --beats-out beats.csv --next-pairs 4 --pairs-out pairs.csv --save fit.nc"
    )
    fit = bc.load("fit.nc")
    assert (fit.ci_prob, fit.rule.advantage) == (0.8, "~ length")
    assert f"{fit.difference(0, 1)['lower']:.2f}" in result.output
    ratings = pd.read_csv("items.csv", index_col=0).sort_index()[["elo", "elo_lower", "elo_upper"]]
    assert ratings.to_numpy() == pytest.approx(fit.elo({2: 1200}).to_numpy(), abs=0.01)
    beats = pd.read_csv("beats.csv", index_col=0)
    assert beats.to_numpy() == pytest.approx(fit.beats.to_numpy(), abs=0.001)
    assert list(pd.read_csv("pairs.csv", dtype=str)["left"]) == list(fit.next_pairs(4)["left"])
    assert "'9'" in run("rank votes.csv --difference 0,9", status=2).output


def test_an_mle_that_does_not_exist_is_bad_input(run):
    Path("votes.csv").write_text("winner,loser\nx,y\ny,z\nz,y\n", encoding="utf-8")
    assert "never lose" in run("rank votes.csv --model exact-mle", status=2).output


def test_every_keyword_of_the_reader_is_a_flag():
    keywords = set(inspect.signature(bc.read_comparisons).parameters) - {"source"}
    assert keywords <= set(inspect.signature(rank).parameters)
