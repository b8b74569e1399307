import hashlib
import io
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayescal import DataError
from bayescal.io import write_table
from bayescal.review import draw
from tests.support import z_limit

P_TOP = pd.Series({"a": 1.0, "b": 0.85, "c": 0.55, "d": 0.4, "e": 0.15, "f": 0.05, "g": 0.0})


def winners(p_top, seed):
    selected = draw(p_top, seed=seed)
    return selected.index[selected].tolist()


def by_the_manual(names, chances, seed):
    """The draw as docs/scores.md specifies it, with every ticket laid out."""

    def h(text):
        return int(hashlib.sha256(text.encode("utf-8")).hexdigest(), 16)

    order = sorted(range(len(names)), key=lambda i: h(f"{seed}:{names[i]}"))
    tickets = {i: round(Fraction(chances[i]) * 10**6) for i in order}
    k = round(sum(tickets.values()) / 10**6)
    while excess := sum(tickets.values()) - k * 10**6:
        for i in order:
            if excess and 0 < tickets[i] < 10**6:
                tickets[i] -= np.sign(excess)
                excess -= np.sign(excess)
    holder = np.repeat(order, [tickets[i] for i in order])
    return sorted(holder[h(str(seed)) % 10**6 :: 10**6])


def test_published_draws_never_change():
    # If this fails, the code is wrong: people hold these results.
    assert ["".join(winners(P_TOP, seed)) for seed in (0, 1, 2, 2027, -5, 2**80)] == [
        "abc",
        "abc",
        "abc",
        "abd",
        "abd",
        "abc",
    ]
    thirds = pd.Series(1 / 3, index=["007", 12, 2.5, "Zoë", "-0", "1e3", "x 1", "2027-03-01", 100])
    assert [winners(thirds, seed) for seed in (1, 2027)] == [
        [2.5, "Zoë", "x 1"],
        ["Zoë", "-0", "1e3"],
    ]


def test_the_draw_follows_its_specification():
    ids = ["007", "120", "2.50", "-0", "Zoë", "A1", "-3"]
    names = ["7e0", "12e1", "25e-1", "0e0", "Zoë", "A1", "-3e0"]
    rng = np.random.default_rng(0)
    for seed in range(20):
        chances = np.mean([rng.permutation(7) < 3 for _ in range(7)], axis=0)
        selected = draw(pd.Series(chances, ids), seed)
        assert np.flatnonzero(selected).tolist() == by_the_manual(names, chances, seed)


def test_each_item_wins_as_often_as_its_chance():
    trials = 1500
    share = np.mean([draw(P_TOP, seed) for seed in range(trials)], axis=0)
    error = np.sqrt(P_TOP * (1 - P_TOP) / trials)
    assert (abs(share - P_TOP) <= z_limit(5) * error).all()


@settings(max_examples=60)
@given(st.integers(1, 40), st.integers(1, 300), st.integers(0, 2**64), st.data())
def test_exactly_k_win_whatever_the_order_of_the_rows(n, draws, seed, data):
    k = data.draw(st.integers(1, n))
    rng = np.random.default_rng(seed)
    p_top = pd.Series(np.mean([rng.permutation(n) < k for _ in range(draws)], axis=0))
    chosen = winners(p_top, seed)
    assert len(chosen) == k
    assert set(p_top.index[p_top == 1]) <= set(chosen) <= set(p_top.index[p_top > 0])
    assert sorted(winners(p_top.sample(frac=1, random_state=rng), seed)) == chosen
    assert winners(p_top[p_top > 0], seed) == chosen


@pytest.mark.parametrize(
    "ids",
    [
        list(range(1, 22)),
        [f"{i:03}" for i in range(21)],
        [f"{i / 10:.2f}" for i in range(21)],
        [2.5 * i for i in range(21)],
        [10**17 + i for i in range(21)],
        [*range(20), "late entry"],
        list(pd.date_range("2027-01-01", periods=21)),
    ],
)
@pytest.mark.parametrize("dtype", [None, {"item": str}])
@pytest.mark.parametrize("float_format", [None, "%.6f"])
def test_a_published_csv_repeats_the_draw(ids, dtype, float_format):
    p_top = pd.Series(np.arange(1, 22) / 33, pd.Index(ids, name="item"), name="p_top")
    text = p_top.to_csv(float_format=float_format)
    published = pd.read_csv(io.StringIO(text), dtype=dtype).set_index("item")["p_top"]
    for seed in range(5):
        assert draw(published, seed).tolist() == draw(p_top, seed).tolist()


@pytest.mark.filterwarnings("ignore::bayescal.DataWarning")
def test_ids_that_were_guarded_against_spreadsheets_repeat_the_draw(tmp_path):
    p_top = pd.Series(0.5, pd.Index(["=1+1", "@x", "-a", "-3", "+b", "c"], name="item"))
    write_table(p_top.to_frame("p_top"), tmp_path / "published.csv")
    published = pd.read_csv(tmp_path / "published.csv", index_col="item")["p_top"]
    assert published.index[0] == "'=1+1"
    for seed in range(10):
        assert draw(published, seed).tolist() == draw(p_top, seed).tolist()


def test_two_spellings_of_a_number_are_two_items():
    p_top = pd.Series({"7": 0.5, "007": 0.5})
    assert {winners(p_top, seed)[0] for seed in range(20)} == {"7", "007"}
    assert all(winners(p_top, seed) == winners(p_top[::-1], seed) for seed in range(20))


@pytest.mark.parametrize(
    ("p_top", "seed", "message"),
    [
        ({"a": 0.5, "b": 0.4}, 1, "add up to 0.9"),
        ({"a": 1.5, "b": 0.5}, 1, "'a' is 1.5"),
        ({"a": -0.5, "b": 0.5}, 1, "'a' is -0.5"),
        ({"a": np.nan, "b": 1}, 1, "'a' is nan"),
        ({"a": "high", "b": 1}, 1, "'a' is 'high'"),
        (pd.Series([0.5, 0.5], [7, 7]), 1, "7 is listed twice"),
        (pd.Series([0.5, 0.5], ["a", None]), 1, "blank id"),
        (P_TOP.to_frame(), 1, "one column"),
        ({}, 1, "no probabilities"),
        (P_TOP, None, "whole number"),
        (P_TOP, 1.5, "whole number"),
    ],
)
def test_bad_input_is_refused(p_top, seed, message):
    with pytest.raises(DataError, match=message):
        draw(p_top, seed)
