"""Quotas and budgets, in selections and lotteries."""

import hashlib
import io
import itertools
import pickle

import numpy as np
import pandas as pd
import pytest

import bayescal as bc
from tests.decisions.made_up import Drawn, Point, chosen, normal

pytestmark = pytest.mark.filterwarnings("ignore:.*too close to call")

MEAN = [5, 4.6, 4.3, 4, 3.6, 3.3, 3, 2.5, 2, 1.6]
TRACK = pd.Series(list("ABABABABAB"), name="track")
COST = pd.Series([50, 80, 30, 10, 45, 25, 5, 60, 20, 15], name="amount")
BUDGETS = [
    {"budget": 150},
    {"budget": {"A": 90, "B": 100}, "by": TRACK},
    {"k": {"A": 1, "B": 3}, "budget": 150, "by": TRACK},
    {"k": 2, "budget": {"A": 90, "B": 100}, "by": TRACK},
    {"k": 3, "budget": 150},
]
SUBSETS = np.array(list(itertools.product([True, False], repeat=10)))


def within(subsets, cost, budget, k=None, by=None):
    """Say which rows keep to the terms."""
    tracks = {None: np.ones(10)} if by is None else {name: name == by for name in "AB"}
    ok = np.ones(len(subsets), dtype=bool)
    if not isinstance(budget, dict):
        ok &= subsets @ cost.to_numpy() <= budget
    for name, member in tracks.items():
        if isinstance(budget, dict):
            ok &= subsets @ (cost * member).to_numpy() <= budget[name]
        if k is not None:
            ok &= subsets @ np.array(member, int) <= (k[name] if isinstance(k, dict) else k)
    return ok


def down_the_ranking(quality, allowed):
    """The best item outweighs all below it together, and so on down."""
    return allowed[(allowed @ 2.0 ** quality.argsort().argsort()).argmax()]


@pytest.mark.parametrize("terms", BUDGETS)
@pytest.mark.parametrize("seed", range(4))
def test_a_selection_under_a_budget_equals_brute_force(terms, seed):
    rng = np.random.default_rng(seed)
    quality, cost = rng.uniform(1, 5, 10), pd.Series(rng.integers(1, 80, 10))
    allowed = SUBSETS[within(SUBSETS, cost, **terms)]
    by_rank = Point(quality).select(cost=cost, **terms)
    assert (by_rank["selected"] == down_the_ranking(quality, allowed)).all()
    by_total = Point(quality).select(cost=cost, maximize="total", **terms)
    assert (by_total["selected"] == allowed[(allowed @ quality).argmax()]).all()
    assert (by_total["p_top"] == by_total["selected"]).all()


def test_the_chance_is_that_of_being_funded_if_quality_were_known():
    fit, allowed = normal(MEAN, draws=250), SUBSETS[within(SUBSETS, COST, 150)]
    by_rank = np.mean([down_the_ranking(draw, allowed) for draw in fit.quality_draws], axis=0)
    assert np.allclose(fit.select(budget=150, cost=COST)["p_top"], by_rank)
    by_total = allowed[(fit.quality_draws @ allowed.T).argmax(axis=1)].mean(axis=0)
    nearly = fit.select(budget=150, cost=COST, maximize="total")["p_top"]
    assert np.allclose(nearly, by_total, atol=0.1)


@pytest.mark.parametrize("maximize", ["rank", "total"])
def test_a_budget_holds_to_the_last_cent(maximize):
    fit, cost = Point([3, 2, 1]), {0: 5e8, 1: 5e8 + 0.01, 2: 1e8}
    assert chosen(fit.select(budget=1e9, cost=cost, maximize=maximize)) == [0, 2]
    cost = {0: 0.1, 1: 0.2, 2: 0.0}
    assert chosen(fit.select(budget=0.3, cost=cost, maximize=maximize)) == [0, 1, 2]


@pytest.mark.parametrize("terms", [*BUDGETS, {"budget": 150, "maximize": "total"}])
def test_no_ticket_overspends_and_the_tickets_are_the_chances(terms):
    table = normal(MEAN).select(cost=COST, **terms)
    held = np.array([list(f"{int(text[1:], 16):01000b}") for text in table["tickets"]]).T == "1"
    assert within(held, COST, **{n: v for n, v in terms.items() if n != "maximize"}).all()
    assert np.allclose(held.mean(axis=0), table["p_top"])


def test_a_lottery_under_a_budget_gives_each_item_its_published_chance():
    fit, seeds = normal(MEAN), 400
    won = np.array([fit.lottery(budget=150, cost=COST, seed=s)["selected"] for s in range(seeds)])
    assert (won @ COST.to_numpy()).max() <= 150
    chance = fit.select(budget=150, cost=COST)["p_top"]
    assert (abs(won.mean(axis=0) - chance) <= 4 * np.sqrt(chance * (1 - chance) / seeds)).all()


@pytest.mark.parametrize("seed", [0, 1, 2027, -5])
def test_anyone_can_repeat_it_from_the_published_file_and_the_specification(seed):
    fit = normal(MEAN)
    published = pd.read_csv(io.StringIO(fit.select(budget=150, cost=COST).to_csv()), index_col=0)
    winners = fit.lottery(budget=150, cost=COST, seed=seed)["selected"].tolist()
    assert bc.review.draw_ticket(published["tickets"], seed).tolist() == winners
    ticket = int(hashlib.sha256(str(seed).encode()).hexdigest(), 16) % 1000
    assert [f"{int(t[1:], 16):01000b}"[ticket] == "1" for t in published["tickets"]] == winners
    with pytest.raises(bc.DataError, match=r"tickets of item 0 are 0\.\d+"):
        bc.review.draw_ticket(published["p_top"], seed)


def test_quotas_are_a_selection_and_a_lottery_within_each_track():
    fit, quotas = normal(MEAN), {"A": 2, "B": 1}
    table, lottery = fit.select(quotas, by=TRACK), fit.lottery(quotas, 7, by=TRACK)
    assert table["track"].tolist() == TRACK.tolist()
    for name, k in quotas.items():
        among = TRACK.index[name == TRACK]
        assert table.loc[among].drop(columns="track").equals(fit.select(k, among=among))
        assert lottery["selected"][among].equals(bc.review.draw(table["p_top"][among], 7))
    assert chosen(fit.select(2, by=TRACK, among=range(1, 10))) == [1, 2, 3, 4]


def test_a_track_that_is_left_out_gets_nothing_and_a_warning():
    with pytest.warns(bc.DataWarning, match="no quota for 'B'"):
        assert chosen(normal(MEAN).lottery({"A": 5}, 0, by=TRACK)) == [0, 2, 4, 6, 8]
    with pytest.warns(bc.DataWarning, match="no budget for 'A'"):
        assert chosen(Point(MEAN).select(budget={"B": 80}, by=TRACK, cost=COST)) == [1]


@pytest.mark.parametrize("terms", [{"k": 3}, {"budget": 150, "cost": COST}])
def test_where_low_is_best_the_mirror_image_is_selected(terms):
    fit = normal(MEAN)
    mirror = Drawn(6 - fit.quality_draws, sign=-1)
    assert mirror.select(**terms).equals(fit.select(**terms))
    assert mirror.items.filter(like="rank").equals(fit.items.filter(like="rank"))


@pytest.mark.parametrize("maximize", ["rank", "total"])
def test_a_tie_under_a_budget_is_told_and_shares_the_chance(maximize):
    terms, winners = {"budget": 2, "cost": dict.fromkeys(range(5), 1), "maximize": maximize}, set()
    for seed in range(12):
        with pytest.warns(bc.ResultWarning, match="3 items tie exactly at the cut: 1, 2, 3"):
            table = Point([9, 5, 5, 5, 1], seed=seed).select(**terms)
        winners.update(chosen(table))
    assert winners == {0, 1, 2, 3}
    assert table["p_top"].tolist() == pytest.approx([1, 1 / 3, 1 / 3, 1 / 3, 0], abs=0.001)
    assert not table["moved"].any()


def test_moved_compares_with_spending_by_the_plain_estimate():
    table = Point([4, 2, 3, 1], plain=[4, 3, 2, 1]).select(budget=5, cost={0: 2, 1: 3, 2: 2, 3: 1})
    assert table["moved"].tolist() == [False, True, True, True]


def test_a_table_can_be_changed_without_changing_the_next():
    fit = normal(MEAN)
    first = fit.select(3)
    first.loc[:, "selected"] = False
    assert chosen(fit.select(3)) == chosen(pickle.loads(pickle.dumps(fit)).select(3)) == [0, 1, 2]


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ({"budget": 99, "cost": COST.drop(3)}, "cost is missing for 1 item: 3"),
        ({"budget": 99, "cost": COST.replace(30, -30)}, "cost of item 2 is -30"),
        ({"budget": 99, "cost": COST.replace(30, "$30")}, r"cost of item 2 is '\$30'"),
        ({"budget": 4, "cost": COST}, "is 4, which is below every cost.* costs 5"),
        ({"budget": {"A": 9, "B": 9}, "cost": COST, "by": TRACK}, "budget of 'B' is 9"),
        ({"budget": np.nan, "cost": COST}, "must be a number"),
        ({"budget": 99}, "needs cost="),
        ({"budget": 99, "cost": "amount"}, "no covariate 'amount'"),
        ({"budget": 99, "cost": COST, "by": TRACK}, "single budget is shared"),
        ({"budget": 99, "cost": COST, "maximize": "joy"}, "'rank' or 'total'"),
        ({"k": 2, "cost": COST}, "need budget="),
        ({"k": {"A": 1, "C": 1}, "by": TRACK}, "quota for 'C', but no item has that track"),
        ({"k": {"A": 6, "B": 1}, "by": TRACK}, "quota of 'A' is 6, .* only 5 candidates"),
        ({"k": {"A": 1.5, "B": 1}, "by": TRACK}, "whole number"),
        ({"k": {"A": 0, "B": 0}, "by": TRACK}, "Every quota is 0"),
        ({"k": {"A": 1}}, "need by="),
        ({"k": 1, "by": TRACK.drop(4)}, "track is missing for 1 item: 4"),
    ],
)
def test_bad_terms_are_refused_by_name(terms, message):
    for decide in Point(MEAN).select, lambda **terms: Point(MEAN).lottery(seed=1, **terms):
        with pytest.raises(bc.DataError, match=message):
            decide(**terms)


def test_a_withdrawn_item_needs_no_cost():
    assert chosen(Point(MEAN).select(budget=90, cost=COST.drop(0), among=range(1, 10))) == [1, 3]
