import itertools

import numpy as np
import pandas as pd
import pytest

import bayescal as bc
from bayescal.review.structure import connected_parts

pytestmark = pytest.mark.filterwarnings("error::bayescal.BayescalWarning")


def pairs_of(plan):
    return set(plan.itertuples(index=False, name=None))


def parts(plan):
    return connected_parts(bc.read_scores(plan.assign(score=np.arange(len(plan)) % 5)))[0]


@pytest.mark.parametrize(("items", "raters"), [(30, 11), (400, 250)], ids=["all pairs", "sampled"])
def test_an_assignment_is_even_connected_and_free_of_conflicts(items, raters):
    rng = np.random.default_rng(0)
    conflicts = np.argwhere(rng.random((items, raters)) < 0.2)
    plan = bc.assign(range(items), range(raters), conflicts=conflicts, capacity={0: 1}, seed=0)
    assert list(plan) == ["item", "rater"]
    assert (plan.groupby("item")["rater"].nunique() == 3).all()
    assert len(plan) == 3 * items
    assert not pairs_of(plan) & set(map(tuple, conflicts))
    loads = plan["rater"].value_counts()
    assert loads.pop(0) == 1
    assert (len(loads), np.ptp(loads)) == (raters - 1, 1)
    assert parts(plan) == 1


def test_the_seed_alone_decides_and_every_pair_has_an_equal_chance():
    items, raters = list("abcd"), list("wxyz")
    assert bc.assign(items, raters, 2, seed=1).equals(bc.assign(items[::-1], {*raters}, 2, seed=1))
    plans = pd.concat(bc.assign(items, raters, 2, seed=seed) for seed in range(60))
    assert (abs(pd.crosstab(*plans.to_numpy().T) - 30) < 4 * np.sqrt(60 / 4)).all(axis=None)


@pytest.mark.parametrize("seed", range(4))
def test_loads_and_then_bids_are_the_best_that_brute_force_finds(seed):
    rng = np.random.default_rng(seed)
    bid, barred = rng.integers(-2, 4, (5, 3)), {(0, 0), (1, 0), (2, 0), (3, seed % 3)}

    def merit(pairs):
        loads = np.bincount([rater for _, rater in pairs])
        return -(loads**2).sum(), sum(bid[pair] for pair in pairs)

    every = (
        {(item, rater) for item, hand in enumerate(hands) for rater in hand}
        for hands in itertools.product(itertools.combinations(range(3), 2), repeat=5)
    )
    plan = bc.assign(range(5), range(3), 2, conflicts=barred, bids=dict(np.ndenumerate(bid)))
    assert merit(pairs_of(plan)) == max(merit(pairs) for pairs in every if not pairs & barred)


def test_camps_that_bid_only_among_themselves_are_joined_at_the_least_cost():
    bids = [(i, r, 1) for i in range(30) for r in range(15) if i % 5 == r % 5]
    plan = bc.assign(range(30), range(15), bids=bids, seed=0)
    assert parts(plan) == 1
    assert set(plan["rater"].value_counts()) == {6}
    assert (plan["item"] % 5 != plan["rater"] % 5).sum() <= 2 * 4


def test_a_sample_of_pairs_grows_until_it_holds_the_only_way():
    conflicts = [(item, rater) for item in range(4) for rater in range(3, 300)]
    plan = bc.assign(range(400), range(300), conflicts=conflicts, seed=0)
    # Four each would leave the first three raters on their own.
    assert plan["rater"].value_counts().value_counts().to_dict() == {4: 298, 3: 1, 5: 1}
    assert parts(plan) == 1
    assert set(plan.query("item < 4")["rater"]) == {0, 1, 2}


def test_groups_that_cannot_be_joined_are_warned_of():
    conflicts = [(i, r) for i in range(8) for r in range(4) if i % 2 != r % 2]
    with pytest.warns(bc.ResultWarning, match="2 groups .* Conflicts keep them apart"):
        bc.assign(range(8), range(4), 2, conflicts=conflicts)
    with pytest.warns(bc.ResultWarning, match="too few reviews"):
        bc.assign(range(8), range(4), 1)


def test_conflicts_match_ids_read_as_text_and_a_misspelt_one_is_told():
    conflicts = pd.DataFrame({"rater": ["x", "Y"], "item": ["1", "2"]})
    with pytest.warns(bc.DataWarning, match="unknown raters, whose rows have no effect: 'Y'"):
        plan = bc.assign([1, 2, 3], list("xyz"), 2, conflicts=conflicts)
    assert (1, "x") not in pairs_of(plan)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"per_item": 5}, "5 different raters, but only 4"),
        ({"per_item": 0}, "per_item must be"),
        ({"capacity": 1}, "need 8 reviews, but the raters' capacities allow only 4"),
        ({"capacity": {"v": 1}}, "unknown raters: 'v'"),
        ({"capacity": {"w": -1}}, "capacity of 'w'"),
        ({"conflicts": [("b", rater) for rater in "wxy"]}, "fewer than 2 raters for 1 item: 'b'"),
        (
            {"conflicts": list(itertools.product("abc", "yz")), "capacity": {"w": 2}},
            r"3 items \('a', 'b', 'c'\) need 6 reviews, .* only 5: .* full \('w'\)",
        ),
        ({"conflicts": ["aw"]}, "rows of"),
        ({"bids": [("a", "w", "eager")]}, "bid of 'w' on 'a' is 'eager'"),
        ({"bids": [("a", "w", 1), ("a", "w", 2)]}, "one bid"),
    ],
)
def test_an_impossible_request_names_what_makes_it_so(options, message):
    with pytest.raises(bc.DataError, match=message):
        bc.assign(list("abcd"), list("wxyz"), **{"per_item": 2} | options)
