import inspect
from pathlib import Path

import pandas as pd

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


def test_an_mle_that_does_not_exist_is_bad_input(run):
    Path("votes.csv").write_text("winner,loser\nx,y\ny,z\nz,y\n", encoding="utf-8")
    assert "never lose" in run("rank votes.csv --model exact-mle", status=2).output


def test_every_keyword_of_the_reader_is_a_flag():
    keywords = set(inspect.signature(bc.read_comparisons).parameters) - {"source"}
    assert keywords <= set(inspect.signature(rank).parameters)
