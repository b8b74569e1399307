"""The page of a decision by track, under budgets, and with close calls."""

import base64
import io

import numpy as np
import pandas as pd
import pytest

import bayescal as bc
from bayescal.report.scores import _scores
from tests.awkward import ITEMS, SCRIPT, quietly, score_fit
from tests.report.pages import page_of
from tests.review.handmade import scores_of

pytestmark = pytest.mark.filterwarnings("ignore:.*too close to call")

TRACK = pd.Series(["plain", SCRIPT] * 20, ITEMS)
COST = pd.Series(100 + 37 * np.arange(40), ITEMS)
TERMS = {"budget": {"plain": 3100, SCRIPT: 5300}, "by": TRACK, "cost": COST}


def test_each_track_has_its_decision_and_the_lottery_can_be_repeated(tmp_path):
    page = page_of(score_fit(), tmp_path, lottery_seed=4, **TERMS)
    won = score_fit().lottery(seed=4, **TERMS)["selected"]
    *tracks, total = page.rows["decision"]
    assert (total["Track"], total["Left"]) == ("Total", f"{8400 - COST @ won:,}")
    assert {row["Item"]: (row["Result"], row["Cost"]) for row in page.rows["index"]} == {
        item: ("selected" if won[item] else "not selected", f"{COST[item]:,}") for item in ITEMS
    }
    for number, row in enumerate(tracks, 1):
        own = won & (row["Track"] == TRACK)
        assert (row["Spent"], row["Selected"]) == (f"{COST @ own:,}", str(own.sum()))
        assert row["Left"] == f"{TERMS['budget'][row['Track']] - COST @ own:,}"
        assert f"which leaves {row['Left']}." in page.text[f"track-{number}"]
        rows = page.rows[f"track-{number}"]
        assert {row["Item"] for row in rows if "Chance" in row and "Selected" not in row} == set(
            own.index[own]
        )
        assert {row["Item"] for row in rows} <= set(TRACK.index[row["Track"] == TRACK])
        assert "Review 1 gave" in page.text[f"track-{number}"]
    assert "script" not in {tag for tag, _ in page.tags}
    (link,) = (attrs["href"] for _, attrs in page.tags if "download" in attrs)
    published = pd.read_csv(io.BytesIO(base64.b64decode(link.partition(",")[2])), index_col="item")
    assert bc.review.draw_ticket(published["tickets"], 4).to_dict() == won.to_dict()


def test_borderline_items_are_the_nearest_to_the_cut_in_order_and_a_close_call_is_told(tmp_path):
    scores, _ = bc.simulate.Panel(90, 20, noise=2.0).sample(seed=0)
    fit = quietly(bc.review.Offset(), scores, draws=100)
    page, table = page_of(fit, tmp_path, k=30), fit.select(30)
    ranks = [int(rank) for rank in page.column("borderline", "Rank")]
    assert ranks[:20] == list(range(21, 41))
    assert f"leave {table['p_top'].between(0.1, 0.9).sum()} items in doubt" in page.source
    assert f"<b>{table['p_top'].between(0.1, 0.9).sum()}</b> borderline" in page.source
    assert f"too close to call for {table['close'].sum()} items" in page.text[""]
    assert set(page.column("borderline", "Item")[20:]) == set(map(str, table.query("close").index))
    reliability = fit.reliability([1, 2, 3], 30)
    assert page.column("planning", "Overlap")[:3] == [f"{x:.0%}" for x in reliability["overlap"]]
    assert page.column("planning", "Item")[0] == str(fit.next_reviews(30, 15)["item"][0])


def test_take_care_has_its_reason_beside_it(tmp_path):
    rng = np.random.default_rng(0)
    # On half of the items the raters copy each other.
    rows = [(i, r, 1 + (i if i % 2 else rng.integers(99)) % 9) for i in range(60) for r in range(4)]
    fit = quietly(bc.review.Offset(), scores_of(*rows))
    page = page_of(fit, tmp_path)
    verdicts = page.column("checks", "In the real ratings")
    failed = [verdict for verdict in verdicts if verdict != "As expected."]
    assert len(failed) == fit.check_predictions().table.query("not ok")["check"].nunique()
    assert f"Take care. {failed[0]}" in page.text[""]
    assert "simulated ones in their" not in page.source  # each check has words of its own


@pytest.mark.parametrize(
    ("given", "text"),
    [
        ([5, 4, 5], "4, 5, 5"),
        ([14 / 3, 5], "4.67, 5"),
        ([5] * 12, "5 (12×)"),
        ([4, *[5] * 9], "4, 5 (9×)"),
        (range(1, 21), "20 scores, 1 to 20"),
    ],
)
def test_many_scores_are_tallied(given, text):
    assert _scores(scores_of(*[("a", *pair) for pair in enumerate(given)]), 0, ".2f") == text


@pytest.fixture(scope="module")
def troubled():
    """A panel with one rater who reads the scale backwards, and a slip on the best item."""
    scores, truth = bc.simulate.Panel(60, 8, 4, miscalibration="none", noise=0.3).sample(seed=0)
    table = scores.to_frame().assign(item=lambda t: "P-" + t["item"].astype(str) + "x")
    table.loc[table["rater"] == 0, "score"] = 11 - table["score"]
    best = f"P-{truth.quality.idxmax()}x"
    table.loc[table.query("item == @best and rater > 0").index[0], "score"] = 1
    table["rater"] = "name" + table["rater"].astype(str)
    return quietly(bc.review.Robust(), table, draws=150), best


def test_a_flagged_rater_and_a_slip_stand_at_the_top(troubled, tmp_path):
    fit, best = troubled
    page = page_of(fit, tmp_path, k=5)
    assert "name0" in page.text[""]
    assert best in page.text[""] or "turns on" in page.text[""]
    first = page.rows["surprises"][0]
    assert (first["Item"], first["Score"]) == (best, "1")
    assert first["Note"] in ("set aside", "decides the result")
    assert first["Rater"] == fit.surprises().query("item == @best")["rater"].iloc[0]


def test_an_explanation_says_why_a_score_was_turned_round_or_set_aside(troubled):
    fit, best = troubled
    table = fit.data.to_frame()
    turned = fit.explain(table.query("rater == 'name0'")["item"].iloc[0]).splitlines()
    assert [line.split()[2] for line in turned if "turned round" in line] == ["name0"]
    (slip,) = (line for line in fit.explain(best).splitlines() if "likely slip" in line)
    assert "gave 1." in slip


def test_they_give_away_no_name_and_no_hidden_item(troubled, tmp_path):
    fit, best = troubled
    page = page_of(fit, tmp_path, k=5, hide=[best], anonymize=True)
    assert "anon-" in page.text[""]
    assert [trace for trace in (best, *fit.data.raters) if trace in page.source] == []
