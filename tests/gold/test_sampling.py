from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bayescal as bc
from bayescal.gold.sampling import check_random_gold, sample_gold

ITEM = np.arange(300)
FRAME = pd.DataFrame(
    {
        "item": [f"i{at:03}" for at in ITEM],
        "rater": "judge",
        "label": np.where(ITEM % 10, "ok", "bad"),
        "system": ["big"] * 240 + ["small"] * 50 + ["tiny"] * 4 + [None] * 6,
    }
)
DATA = bc.read_labels(FRAME, covariates=["system"])
QUALITY = np.random.default_rng(0).permutation(300) / 300


def test_the_list_is_spread_over_the_predictions_and_hides_them():
    plan = sample_gold(DATA, QUALITY, 30, seed=0)
    quality = QUALITY[DATA.items.get_indexer(plan.index)]
    assert sorted((quality * 30 + 1e-9).astype(int)) == list(range(30))
    assert abs(np.corrcoef(quality, range(30))[0, 1]) < 3 / np.sqrt(30)
    assert plan.to_dict("list") == {"chance": [0.1] * 30}
    assert plan.equals(sample_gold(DATA, QUALITY, 30, seed=0))


def test_groups_get_equal_numbers_as_far_as_they_have_items():
    plan = sample_gold(DATA, QUALITY, 60, seed=0, by="system")
    counts = plan["system"].fillna("blank").value_counts().to_dict()
    assert counts == {"big": 25, "small": 25, "blank": 6, "tiny": 4}
    assert (1 / plan["chance"]).sum() == pytest.approx(300)


def test_each_item_is_drawn_as_often_as_its_chance_says():
    plans = pd.concat(sample_gold(DATA, QUALITY, 51, seed=seed, by="system") for seed in range(300))
    found = plans.groupby("item")["chance"].agg(["size", "mean"])
    error = np.sqrt(found["mean"] * (1 - found["mean"]) / 300)
    assert len(found) == 300
    assert ((found["size"] / 300 - found["mean"]).abs() <= 4 * error).all()


@pytest.mark.parametrize("random", [False, True])
def test_a_second_round_lists_new_items_first_and_keeps_the_old(random):
    data = replace(DATA, gold=np.where(ITEM % 6, -1, 0), gold_is_random=random)
    plan = sample_gold(data, QUALITY, 50, seed=0)
    assert plan["known"].tolist() == [False] * 50 + [True] * 50
    assert plan.index.is_unique
    assert (1 / plan["chance"]).sum() == pytest.approx(300)
    assert (plan["chance"][plan["known"]] == 1).all() != random


@pytest.mark.parametrize(
    ("n", "by", "message"),
    [
        (0, None, "at least 1"),
        (2.5, None, "whole number"),
        (301, None, "from the 300"),
        (7, "system", "at least 8"),
        (20, "model", "no covariate"),
    ],
)
def test_a_bad_request_is_refused(n, by, message):
    with pytest.raises(bc.DataError, match=message):
        sample_gold(DATA, QUALITY, n, seed=0, by=by)


def test_gold_with_no_events_is_refused_only_if_it_looks_picked():
    def check(items):
        gold = pd.Series("ok", FRAME["item"][items])
        check_random_gold(bc.read_labels(FRAME, gold=gold, gold_is_random=True))

    check(ITEM < 100)
    with pytest.raises(bc.DataError, match="of one class, 'ok'"):
        check((ITEM < 150) & (FRAME["label"] == "ok"))
