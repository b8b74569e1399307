import itertools

import numpy as np
import pandas as pd
import pytest

from bayescal import DataError
from bayescal.data import Scores
from bayescal.randomized import assign, rank
from tests.review.handmade import scores_of
from tests.support import z_limit


class Script(np.random.Generator):
    """Makes the given choices, then first options, and notes the odds and the roads not taken."""

    def __init__(self, choices):
        super().__init__(BITS)
        self.planned, self.made, self.chance, self.others = list(choices), [], 1.0, []

    def choice(self, n, p=None):
        if not self.planned:
            self.others += [[*self.made, option] for option in range(1, n)]
        self.made.append(self.planned.pop(0) if self.planned else 0)
        self.chance *= 1 / n if p is None else p[self.made[-1]]
        return self.made[-1]


BITS = np.random.PCG64(0)


def outcomes(scores, **options):
    """Return the exact chance of every order, by following every choice of the rule."""
    chances, scripts = {}, [[]]
    while scripts:
        script = Script(scripts.pop())
        order = tuple(rank(scores, seed=script, **options))
        chances[order] = chances.get(order, 0) + script.chance
        scripts += script.others
    assert sum(chances.values()) == pytest.approx(1)
    return chances


def scored(pairs, given):
    """Rater j scores the items pairs[j], and gives item i the score given[j, i]."""
    item, rater = np.array(sorted((i, j) for j, pair in enumerate(pairs) for i in pair)).T
    present, code = np.unique(item, return_inverse=True)
    scores = Scores.from_codes(code, rater, given[rater, item])
    return Scores(**{**vars(scores), "items": pd.Index(present)})


def success(given, rule):
    """Average over every way to give the raters different pairs. Item 0 is truly the best."""
    raters, items = given.shape
    truth = tuple(range(items))
    assignments = itertools.permutations(itertools.combinations(truth, 2), raters)
    return np.mean(
        [outcomes(scored(p, given), items=truth, rule=rule).get(truth, 0) for p in assignments]
    )


@pytest.mark.parametrize(("items", "raters", "panels"), [(3, 2, 25), (4, 2, 3), (4, 3, 2)])
def test_the_rule_beats_its_starting_order_under_any_calibration(items, raters, panels):
    # The rule treats all ids alike, so one true order stands for the average over all of them.
    rng = np.random.default_rng(0)
    start = success(np.tile(-np.arange(items, dtype=float), (raters, 1)), "ordinal")
    for _ in range(panels):
        steps = 10 ** rng.uniform(-2, 1, (raters, items))
        given = rng.normal(0, 5, (raters, 1)) - steps.cumsum(axis=1)
        assert success(given, "randomized") > start + 1e-9


@pytest.mark.slow
def test_four_items_and_three_affine_raters_are_ordered_as_often_as_reported():
    rng, trials, right = np.random.default_rng(0), 6000, []
    for _ in range(trials):
        merit = -np.sort(-rng.uniform(0, 4, 4))
        given = rng.random((3, 1)) * merit + rng.random((3, 1))
        pairs = assign(range(4), range(3), per_rater=2, seed=rng)["item"].to_numpy().reshape(3, 2)
        scores = scored(pairs, given)
        right.append(
            [
                outcomes(scores, items=range(4), rule=rule).get((0, 1, 2, 3), 0)
                for rule in ("randomized", "ordinal")
            ]
        )
    error = np.std(right, axis=0) / np.sqrt(trials)
    assert (abs(np.mean(right, axis=0) - [0.348, 0.314]) < z_limit(2) * error + 0.0005).all()


def test_comparisons_are_kept_and_open_neighbours_go_to_the_two_item_rule():
    scores = scores_of(("a", 1, 9), ("b", 1, 7), ("a", 2, 5), ("c", 2, 4))
    assert outcomes(scores) == pytest.approx({tuple("abc"): 0.875, tuple("acb"): 0.125})
    assert outcomes(scores, rule="ordinal") == {tuple("abc"): 0.5, tuple("acb"): 0.5}


def test_a_retired_rater_is_not_used_again():
    scores = scores_of(("a", 1, 9), ("c", 1, 8), ("b", 2, 9), ("d", 2, 1))
    # Ordering a and b retires both raters, so d stays ahead of c whenever it starts there.
    assert outcomes(scores)[tuple("abdc")] == pytest.approx(1 / 8)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ([("a", 1, 2), ("b", 1, 1), ("a", 2, 1), ("b", 2, 2)], {}, "contradict .*a > b"),
        ([("a", 1, 2), ("b", 1, 1), ("c", 1, 0)], {}, "rater 1 scored 'a', 'b', 'c'"),
        ([("a", 1, 2), ("b", 1, 1)], {"items": ["a", "c"]}, "lacks .*: 'b'"),
        ([("a", 1, 9), ("b", 1, 1)], {"g": lambda u: u}, r"within \[0, 1\]"),
        ([("a", 1, 2), ("b", 1, 1)], {"rule": "mean"}, "rule must be"),
    ],
)
def test_bad_input_is_refused(rows, options, message):
    with pytest.raises(DataError, match=message):
        rank(scores_of(*rows), **options)
