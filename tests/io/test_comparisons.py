import numpy as np
import pandas as pd
import pytest

import bayescal as bc

pytestmark = pytest.mark.filterwarnings("error::bayescal.DataWarning")

SIDED = [["x", "y", "left"], ["y", "z", "right"], ["x", "z", "tie"]]
#: The ranking x > y = z, and then y > x, as (winner, loser, tie).
RANKED = [("x", "y", False), ("x", "z", False), ("y", "x", False), ("y", "z", True)]


@pytest.fixture
def read(tmp_path):
    """Read a CSV file whose lines are given with slashes between them."""

    def read(text, **options):
        (path := tmp_path / "votes.csv").write_text(text.replace("/", "\n"), encoding="utf-8")
        return bc.read_comparisons(path, **options)

    return read


def rows(data, *columns):
    return data.to_frame()[list(columns or ("left", "right", "outcome"))].to_numpy().tolist()


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("left,right,winner/x,y,left/y,z,right/x,z,tie", {}),
        ("left,right,winner/x,y,x/y,z,z/x,z,Draw", {}),
        ("left,right,label/x,y,x/y,z,z/x,z,tie", {}),
        ("model_a,model_b,winner/x,y,model_a/y,z,model_b/x,z,tie (bothbad)", {}),
        ("model_a,model_b,response_a,response_b,winner/x,y,p,q,A/y,z,p,q,B/x,z,p,q,both_bad", {}),
        (
            "model_a,model_b,winner_model_a,winner_model_b,winner_tie/x,y,1,0,0/y,z,0,1,0/x,z,0,0,1",
            {},
        ),
        ("home_team,away_team,result/x,y,H/y,z,A/x,z,D", {}),
        ("left,right,winner,tie/x,y,x,0/y,z,z,0/x,z,,1", {}),
        ("p,q,r/x,y,p/y,z,q/x,z,tie", {"left": "p", "right": "q", "winner": "r"}),
        ("left,right,winner/x,y,1/y,z,0/x,z,0.5", {"outcomes": [1, 0, 0.5]}),
        ("left,right,winner/x,y,[[A>>B]]/y,z,A<B/x,z,A=B", {}),
        ("left,right,winner/x,y,Model A much better/y,z,slightly prefer B/x,z,Both good", {}),
        ("left,right,winner/x,y,-2/y,z,1/x,z,0", {"outcomes": "-2|-1,1|2,0"}),
        ("left,right,winner/x,y,0.93/y,z,0.2/x,z,0.5", {"outcomes": [1, 0]}),
        ("sys1_id,sys1_rank,sys2_id,sys2_rank/x,1,y,2/y,5,z,3/x,2,z,2", {}),
        ("home,away,home_goals,away_goals/x,y,2,1/y,z,0,3/x,z,1,1", {}),
        ("model_a,model_b,bleu_a,bleu_b/x,y,2,1/y,z,0,3/x,z,1,1", {"winner": "bleu"}),
        ("model_a,model_b,final_reward_a,final_reward_b/x,y,2,1/y,z,0,3/x,z,1,1", {}),
        ("left,right,winner,is_spam/x,y,a,0/x,y,b,1/y,z,b,0/x,z,tie,0", {"where": "is_spam=0"}),
        ("left,right,winner/x,y,x/y,z,z/y,x,skip/x,z,tie", {"missing": ["skip"]}),
    ],
)
def test_reads_each_way_of_writing_the_winner(read, text, options):
    data = read(text, **options)
    assert rows(data) == SIDED
    assert data.has_sides
    assert data.has_ties


def test_numbered_items_win_by_id_in_a_column_that_also_holds_ties():
    frame = pd.DataFrame({"left": [1, 2, 2], "right": [2, 1, 3], "winner": ["1", "1", "tie"]})
    assert rows(bc.read_comparisons(frame)) == [[1, 2, "left"], [2, 1, "right"], [2, 3, "tie"]]


def test_items_named_like_sides_are_doubted_only_if_both_readings_work(read):
    assert rows(read("left,right,label/b,a,a/a,c,c"), "outcome") == [["right"], ["right"]]
    with pytest.warns(bc.DataWarning, match="items or sides, and were read as items"):
        assert rows(read("left,right,winner/B,A,A"), "outcome") == [["right"]]
    assert rows(read("left,right,winner/B,A,A", outcomes=["A", "B"]), "outcome") == [["left"]]


def test_winner_and_loser_leave_no_trace_of_the_result_in_the_sides(read):
    data = read("judge,winner,loser/ann,y,x/bo,x,y")
    assert rows(data, "winner", "loser", "rater") == [["y", "x", "ann"], ["x", "y", "bo"]]
    assert not data.has_sides
    assert (data.left < data.right).all()


def test_sides_that_are_sorted_by_result_are_not_taken_for_a_lean(read):
    with pytest.warns(bc.DataWarning, match="left item never loses"):
        assert not read("left,right,winner" + "/x,y,left/y,z,left" * 5).has_sides


def test_a_count_repeats_its_row(read):
    data = read("winner,loser,count/x,y,3/y,x,1/x,z,0")
    assert rows(data, "winner") == [["x"], ["x"], ["x"], ["y"]]
    with pytest.raises(bc.DataError, match="If 'wins' says how often"):
        read("winner,loser,wins/x,y,3/y,x,1")
    assert len(read("winner,loser,wins/x,y,3/y,x,1", ignore="wins")) == 2
    assert len(read("winner,loser,wins/x,y,3/y,x,1", count="wins")) == 4


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("judge,item,rank/a,x,1/a,y,2/a,z,2/b,y,1/b,x,2", {}),
        ("prompt,item,rank/p,x,1/p,y,2/p,z,2/q,y,1/q,x,2", {"ranking": "prompt"}),
        ("id,ranking/1,x > y = z/2,y>x", {}),
        ("judge,order/a,x > y = z/a,y > x", {"ranking": "order"}),
    ],
)
def test_reads_rankings(read, text, options):
    data = read(text, **options)
    assert sorted(map(tuple, rows(data, "winner", "loser", "tie"))) == RANKED
    assert sorted(data.weight) == [0.75, 0.75, 0.75, 1]


@pytest.mark.parametrize("cell", [["z", "x", "y"], ("z", "x", "y"), "z;x;y;", "z, x, y"])
def test_a_ranking_may_be_a_list(cell):
    data = bc.read_comparisons(pd.DataFrame({"ranking": [cell]}))
    assert sorted(rows(data, "winner", "loser")) == [["x", "y"], ["z", "x"], ["z", "y"]]


@pytest.mark.parametrize(
    "text",
    [
        "voter,1st choice,2nd choice,3rd choice/a,z,x,y",
        "voter,rank_1,rank_2,rank_3/a,z,x,y",
        "Timestamp,Order [x],Order [y],Order [z]/Monday,2,3,1",
        "option_a,option_b,option_c,best,worst/x,y,z,z,y",
        "voter,x,y,z/a,2nd,3rd,1st",
        "voter,x,y,z/a,1,2,0",
        "team_a,team_b,wins,losses/z,x,1,0/y,x,0,1/y,z,0,1",
        "options,best,worst/x;y;z,z,y",
        "team_a,team_b,wins_a,wins_b/z,x,1,0/y,x,0,1/y,z,0,1",
    ],
)
def test_reads_ballots_picks_and_tallies(read, text):
    data = read(text)
    wins = np.where(data.outcome == 0, [data.left, data.right], [data.right, data.left])
    assert sorted(data.items.to_numpy()[wins].T.tolist()) == [["x", "y"], ["z", "x"], ["z", "y"]]


def test_counts_of_ties_are_not_also_marks(read):
    data = read("left,right,left_wins,right_wins,ties/x,y,3,2,1/y,z,0,4,0")
    assert np.bincount(data.outcome).tolist() == [3, 1, 6]


def test_judges_columns_can_be_listed_and_keep_the_covariates(read):
    text = "left,right,winner,gpt,left_size,right_size/x,y,a,,1,2/y,z,b,tie,2,3"
    data = read(text, winner=["winner", "gpt"], covariates="size")
    assert rows(data, "rater", "outcome", "left_size") == [
        ["winner", "left", 1],
        ["winner", "right", 2],
        ["gpt", "tie", 2],
    ]


def test_a_file_for_each_pair_is_no_rater(tmp_path):
    for name in "yz":
        (tmp_path / f"{name}.csv").write_text(f"left,right,winner\nx,{name},a\n{name},x,b\n")
    assert list(bc.read_comparisons(tmp_path).raters) == ["all"]
    for name in "yz":
        (tmp_path / f"{name}.csv").write_text("left,right,winner\nx,y,a\nx,z,b\n")
    assert list(bc.read_comparisons(tmp_path).raters) == ["y", "z"]


def test_a_long_ranking_pairs_every_item_equally_often():
    data = bc.read_comparisons(pd.DataFrame({"item": range(300), "rank": range(300)}))
    assert set(data.by_item(None, None)) == {40}
    assert (data.to_frame().eval("winner < loser")).all()


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("left,right,winner/x,y,x/y,z,q", {}, "'q' in row 3, column 'winner' is neither 'y' nor"),
        ("left,right,winner/x,y,x/y,z,x", {}, "'x' in row 3, column 'winner' is neither 'y' nor"),
        ("left,right,winner/x,y,1/y,z,2", {}, "--outcomes"),
        ("left,right,winner/x,y,0.9/y,z,0.2", {}, "probability.*--outcomes"),
        ("left,right,winner/x,y,2/y,z,4", {"outcomes": [1, 2, 3, 4, 5]}, r"scale.*'1\|2,4\|5,3'"),
        ("left,right,winner/x,y,A/y,z,B", {"outcomes": "A,tie,B"}, "look like a scale"),
        ("left,right,winner,gpt/x,y,a,a/y,z,b,b/x,z,a,b", {}, "any of 'winner', 'gpt'"),
        ("left_1,right_1,pick_1,left_2,right_2,pick_2/x,y,x,y,z,z", {}, "recipes"),
        ("left,right,winner,left.1,right.1,winner.1/x,y,x,y,z,z", {}, "recipes"),
        ("winner1,loser1,winner2,loser2/x,y,y,z", {}, "recipes"),
        ("left,right,bleu_left,bleu_right/x,y,2,1", {}, "who won.*give one of 'bleu'"),
        ("left,right,winner,is_spam/x,y,a,0/x,y,b,1", {}, "--where.*'is_spam=0'"),
        ("winner,loser,passed_attention_check/x,y,yes/y,x,no", {}, "marks 1 row"),
        ("item1,item2,item3,best,worst/x,y,z,1,3", {}, "lack the pick"),
        ("winner,loser/x,y/,z", {}, "winner id is blank in row 3"),
        ("winner,loser/x,x", {}, "compared with itself"),
        ("winner,loser", {}, "no comparisons to read"),
        ("winner,loser/x,y", {"loser": "beaten"}, "no column 'beaten'"),
        ("winner,loser,left/x,y,x", {"loser": "loser", "left": "left"}, "different layouts"),
        ("winner,loser,count/x,y,1.5", {}, "count in row 2, column 'count' must be a whole"),
        ("winner,loser,count/x,y,1e12", {}, "counts add up to"),
        ("left,right,winner_left,winner_right/x,y,1,1", {}, "Two outcomes are marked"),
        ("judge,x,y/a,4,2", {}, "from_scores"),
        ("item,rank/x,1/y,top", {}, "'top' in row 3, column 'rank' is not a number"),
        ("item,rank/x,1/y,inf", {}, "'inf' in row 3, column 'rank' is not a number"),
        ("item,rank/x,1/y,2/x,2/y,1", {}, "ranked a second time"),
        ("judge,ranking/a,x > y > x", {}, "ranked a second time in one ranking, in row 2"),
        ("judge,ranking/a,x > > y", {}, "item id is blank in row 2"),
        ("item,rank,n/x,1,2/y,2,2", {"count": "n"}, "serves for pairs"),
    ],
)
def test_bad_input_is_named(read, text, options, message):
    with pytest.raises(bc.DataError, match=message):
        read(text, **options)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("winner,loser/x,x/y,z", "'x' is compared with itself in row 2"),
        ("left,right,winner/x,y,/y,z,y", "1 row without a winner"),
        ("item,rank/x,/y,1/z,2", "1 row without a rank"),
    ],
)
def test_a_row_that_says_nothing_is_dropped_aloud(read, text, message):
    with pytest.warns(bc.DataWarning, match=message):
        data = read(text)
    assert list(data.items) == ["y", "z"]
    assert data.reading.unrated == ("x",)


@pytest.mark.parametrize("options", [{"ties": 0.3}, {"ranked": 4, "ties": 0.3}])
def test_its_own_frame_reads_back_alike_in_any_order(options):
    tournament = bc.simulate.Tournament(12, 4, 60, expertise={"low": 1, "high": 2}, **options)
    data = tournament.sample(seed=0)[0]
    again = bc.read_comparisons(data.to_frame().sample(frac=1, random_state=0))
    fields = ["left", "right", "outcome", "rater", "level", "weight"]
    first, second = (np.array([getattr(each, name) for name in fields]) for each in (data, again))
    assert sorted(first.T.tolist()) == sorted(second.T.tolist())


def scores(text, **options):
    frame = pd.DataFrame([row.split() for row in text.split("/")])
    frame.columns = ["rater", "item", "score", "round"][: frame.shape[1]]
    return bc.read_scores(frame.astype({"score": float}), **options)


def test_scores_become_each_raters_order():
    for data in (
        scores("a x 9/a y 2/a z 2/b x 4/b y 5"),
        scores("a x 1/a y 7/a z 7/b x 4/b y 3", best="low"),
    ):
        pairs = rows(bc.Comparisons.from_scores(data), "winner", "loser", "tie")
        assert sorted(map(tuple, pairs)) == RANKED


def test_no_miscalibration_touches_the_comparisons():
    frames = [
        bc.Comparisons.from_scores(
            bc.simulate.Panel(30, 8, miscalibration=kind, scale=None).sample(seed=0)[0]
        ).to_frame()
        for kind in ("none", "monotone")
    ]
    pd.testing.assert_frame_equal(*frames)


def test_scores_can_be_compared_within_rounds_only():
    data = scores("a x 9 one/a y 2 one/a z 5 two/a w 7 two", covariates=["round"])
    pairs = rows(bc.Comparisons.from_scores(data, within="round"), "winner", "loser")
    assert sorted(pairs) == [["w", "z"], ["x", "y"]]


def test_an_item_whose_rater_scored_nothing_else_is_named():
    with pytest.warns(bc.DataWarning, match="1 item cannot be ranked.*'z'"):
        data = bc.Comparisons.from_scores(scores("a x 9/a y 2/b z 5"))
    assert list(data.items) == ["x", "y"]
    with pytest.raises(bc.DataError, match="from_scores keeps their order"):
        bc.rank(scores("a x 9/a y 2"))
