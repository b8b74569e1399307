import numpy as np
import pandas as pd
import pytest

import bayescal as bc
from bayescal.simulate import Tournament
from tests.support import z_limit


@pytest.mark.parametrize(
    "options",
    [{"lean": 0.3, "left_leaning": 1, "backwards": 1}, {"ties": 0.3, "tie_sd": 0.5}],
    ids=str,
)
def test_outcomes_have_the_chances_that_the_truth_gives(options):
    tournament = Tournament(10, 5, 20_000, expertise={"low": 0.5, "high": 2}, **options)
    data, truth = tournament.sample(seed=0)
    true = {name: values.to_numpy() for name, values in truth.parameters.items()}
    gap = truth.quality.to_numpy()[data.left] - truth.quality.to_numpy()[data.right]
    gap *= true["discrimination"][data.rater] * true["level_discrimination"][data.level]
    chance = 1 / (1 + np.exp(true["tie_width"][data.rater] - true["lean"][data.rater] - gap))
    cell = 2 * data.rater + (gap > 0)
    surplus = np.bincount(cell, (data.outcome == 0) - chance)
    assert abs(surplus / np.sqrt(np.bincount(cell, chance * (1 - chance)))).max() < z_limit(20)


def test_equal_items_tie_as_often_as_asked():
    data = Tournament(10, 5, 10_000, spread=0.001, ties=0.3).sample(seed=0)[0]
    assert abs((data.outcome == 1).mean() - 0.3) < z_limit() * np.sqrt(0.3 * 0.7 / len(data))


def test_swiss_pairing_makes_like_items_meet():
    def likeness(pairing):
        data, truth = Tournament(100, 5, 1000, pairing=pairing).sample(seed=0)
        quality = truth.quality.to_numpy()
        return np.corrcoef(quality[data.left], quality[data.right])[0, 1]

    assert abs(likeness("random")) < z_limit() / np.sqrt(1000) < likeness("swiss")


def test_a_seed_repeats_a_tournament_of_rankings():
    first, second = (Tournament(12, 3, 9, ranked=4).sample(seed=1)[0] for _ in range(2))
    pd.testing.assert_frame_equal(first.to_frame(), second.to_frame())
    assert set(first.by_item(None, None)) == {9}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"comparisons": 5}, "comparisons"),
        ({"pairing": "knockout"}, "pairing"),
        ({"backwards": 10}, "too many"),
        ({"ranked": 3, "lean": 1}, "no sides"),
    ],
)
def test_refuses_what_cannot_be(options, message):
    with pytest.raises(bc.DataError, match=message):
        Tournament(**options)
