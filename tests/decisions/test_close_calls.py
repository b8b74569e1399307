import warnings

import numpy as np
import pytest
from scipy.signal import lfilter

import bayescal as bc
from tests.decisions.made_up import Drawn, chosen, normal

TERMS = [{"k": 2}, {"budget": 2, "cost": dict.fromkeys(range(4), 1)}]


@pytest.mark.parametrize("terms", TERMS)
def test_items_that_the_seed_decides_between_are_named(terms):
    winners = set()
    for seed in range(10):
        with pytest.warns(bc.ResultWarning, match="too close to call for 2 items .*: 1, 2"):
            winners.update(chosen(normal([3, 0.002, 0, -3], seed=seed).select(**terms)))
    assert winners == {0, 1, 2}


@pytest.mark.parametrize("terms", TERMS)
def test_an_uncertain_item_is_no_close_call_if_every_seed_agrees(terms):
    with warnings.catch_warnings(action="error"):
        table = normal([3, 0.3, 0, -3]).select(**terms)
    assert 0.2 < table.loc[2, "p_top"] < 0.5


def test_draws_that_mix_slowly_count_for_less():
    noise = np.random.default_rng(0).standard_normal((8000, 2))
    slow = lfilter([np.sqrt(1 - 0.98**2)], [1, -0.98], noise, axis=0)
    slow += [0.2, 0] - slow.mean(axis=0)
    assert Drawn(slow).lottery(1, 0)["close"].all()
    assert not Drawn(np.random.default_rng(0).permutation(slow)).lottery(1, 0)["close"].any()
