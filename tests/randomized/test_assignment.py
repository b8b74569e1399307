import itertools
from collections import Counter

import numpy as np
import pytest
from scipy import stats

from bayescal.core.errors import DataError
from bayescal.randomized import assign


def test_every_split_and_pairing_is_equally_likely():
    rng = np.random.default_rng(0)
    orders = Counter(
        "".join(assign(["A", "B"], list("wxyz"), seed=rng)["rater"]) for _ in range(600)
    )
    assert len(orders) == 24
    assert stats.chisquare(list(orders.values())).pvalue > 0.001


def test_each_rater_is_equally_likely_to_get_any_pair():
    rng = np.random.default_rng(0)
    plans = [assign(range(4), range(8), per_rater=2, seed=rng) for _ in range(300)]
    pairs = Counter(tuple(plan["item"][plan["rater"] == 0]) for plan in plans)
    assert set(pairs) == set(itertools.combinations(range(4), 2))
    assert stats.chisquare(list(pairs.values())).pvalue > 0.001


def test_no_pair_repeats_until_all_are_used():
    plan = assign(range(6), range(15), per_rater=2, seed=0)
    assert set(plan.groupby("rater")["item"].agg(tuple)) == set(itertools.combinations(range(6), 2))


def test_the_order_of_the_ids_does_not_matter():
    assert assign(["A", 2], [1, "x"], seed=3).equals(assign([2, "A"], ["x", 1], seed=3))


@pytest.mark.parametrize(
    ("items", "raters", "per_rater", "message"),
    [
        ([1, 2], [1, 2, 3], 1, "evenly"),
        ([1], [1], 1, "two items"),
        ([1, 1], [1, 2], 1, "twice"),
        (2, [1, 2], 1, "list of ids"),
        ([1, 2, 3], [1], 3, "1 or 2"),
    ],
)
def test_impossible_assignments_are_refused(items, raters, per_rater, message):
    with pytest.raises(DataError, match=message):
        assign(items, raters, per_rater=per_rater)
