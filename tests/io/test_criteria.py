"""Criteria as users lay them out, and what is said of those that cannot simply be averaged."""

import json

import numpy as np
import pandas as pd
import pytest

import bayescal as bc

NAMES = ["Novelty", "Rigour"]


@pytest.fixture(scope="module")
def table():
    panel = bc.simulate.CriteriaPanel(60, 8, weights=dict.fromkeys(NAMES, 1), correlation=0.7)
    frame = panel.sample(seed=0)[0].to_frame()
    wide = frame.pivot(index=["item", "rater"], columns="question", values="score").astype(int)
    return wide.rename_axis(columns=None).rename(columns={"overall": "Overall merit"}).reset_index()


def hotcrp(table, path):
    names = {"item": "paper", "rater": "email"}
    table = table.rename(columns=names).assign(title="T", review="1A", reviewername="A reviewer")
    table.assign(email=table["email"].map("r{}@example.org".format)).to_csv(path, index=False)


def easychair(table, path):
    lines = table[[*NAMES, "Overall merit"]].apply(
        lambda row: "\n".join(f"{name}: {value}" for name, value in row.items()), axis=1
    )
    columns = {"#": table.index, "submission #": table["item"], "member #": table["rater"]}
    columns |= {"member name": "A member", "number": 1, "version": 1, "text": "", "scores": lines}
    pd.DataFrame(columns).to_csv(path, index=False)


def openreview(table, path):
    notes = [
        {
            "id": f"n{at}",
            "forum": f"p{row['item']:02}",
            "replyto": f"p{row['item']:02}",
            "invitations": [f"Venue/Submission{row['item']}/-/Official_Review"],
            "signatures": [f"~Reviewer{row['rater']}"],
            "content": {n: {"value": f"{row[n]}: words"} for n in [*NAMES, "Overall merit"]},
        }
        for at, row in table.iterrows()
    ]
    path.write_text(json.dumps({"notes": notes}), "utf-8")


def google_forms(table, path):
    grid = table.pivot(index="rater", columns="item")
    grid.columns = [f"{question} [Proposal {item}]" for question, item in grid.columns]
    grid.insert(0, "Email Address", grid.index.map("r{}@example.org".format))
    grid.insert(0, "Timestamp", "3/9/2031 9:00:00")
    grid.to_csv(path, index=False)


def long_table(table, path):
    table.melt(["item", "rater"], var_name="aspect", value_name="score").to_csv(path, index=False)


@pytest.mark.parametrize("write", [hotcrp, easychair, openreview, google_forms, long_table])
def test_every_layout_gives_the_same_reviews(table, write, tmp_path):
    path = tmp_path / ("reviews.json" if write is openreview else "reviews.csv")
    write(table, path)
    scores = bc.read_scores(path, criteria=NAMES, score="Overall merit")
    assert (scores.n_items, scores.n_raters) == (60, 8)
    np.testing.assert_array_equal(scores.by_review, table[[*NAMES, "Overall merit"]])


def test_an_overall_score_that_goes_unread_is_pointed_out(table):
    assert "'Overall merit' was not read" in repr(bc.read_scores(table, criteria=NAMES))
    assert "not read" not in repr(bc.read_scores(table, criteria=NAMES, weights=[2, 1]))


@pytest.mark.parametrize("criteria", [["Novelty", "Rigor"], ["Rigor", "Novelty"]])
def test_a_misspelt_criterion_is_blamed_on_its_option(table, criteria):
    with pytest.raises(bc.DataError, match="'Rigor' for criteria="):
        bc.read_scores(table, criteria=criteria)


def test_a_mean_of_unlike_scales_is_doubted_until_weights_are_given(table):
    table = table.assign(Rigour=10 * table["Rigour"])
    with pytest.warns(bc.DataWarning, match=f"'Rigour' reaches {table['Rigour'].max()}"):
        bc.read_scores(table, criteria=NAMES)
    assert not bc.read_scores(table, criteria=NAMES, weights=[10, 1]).reading.doubts


def test_a_criterion_that_runs_the_other_way_is_doubted(table):
    table = table.assign(Risk=11 - table["Overall merit"])
    with pytest.warns(bc.DataWarning, match="high on 'Risk' are low on the other"):
        bc.read_scores(table, criteria=[*NAMES, "Risk"])
    assert not bc.read_scores(table, criteria=[*NAMES, "Risk"], weights=[1, 1, 0]).reading.doubts


@pytest.mark.parametrize("best", ["high", "low"])
def test_the_description_says_which_end_is_best(table, best):
    assert f"({best} is best)" in repr(bc.read_scores(table, score="Novelty", best=best))
