"""What the solver gives when money is tight or time runs out, and decisions that hide items."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog

import bayescal as bc
from bayescal.decisions.terms import read_terms
from tests.decisions.made_up import Drawn, Point, chosen, normal


def test_six_that_are_two_cents_over_a_million_are_five():
    table = Point(np.arange(1, 41)).select(
        budget=1e6, cost=pd.Series(166_666.67, range(40)), maximize="total"
    )
    assert chosen(table) == [35, 36, 37, 38, 39]
    assert table.attrs["gap"] == 0


def greatest_total(worth, cost, budget):
    best = np.zeros(budget + 1)
    for gain, price in zip(worth, cost, strict=True):
        best[price:] = np.maximum(best[price:], best[:-price] + gain)
    return best[-1]


def test_two_thousand_items_match_dynamic_programming_or_say_by_how_much_not(monkeypatch):
    rng = np.random.default_rng(0)
    worth, cost = rng.uniform(1, 9, 2000), pd.Series(rng.integers(10, 100, 2000))
    best, terms = greatest_total(worth, cost, 20_011), {"budget": 20_011, "maximize": "total"}
    monkeypatch.setattr("bayescal.decisions.budget._SECONDS", 60)
    table = Point(worth).select(cost=cost, **terms)
    assert worth @ table["selected"] == pytest.approx(best)
    assert table.attrs["gap"] == 0

    monkeypatch.setattr("bayescal.decisions.budget._SECONDS", 0)
    with pytest.warns(bc.ResultWarning, match="at most .*% below the greatest"):
        table = Point(worth).select(cost=cost, **terms)
    assert cost @ table["selected"] <= 20_011
    assert 0.99 * best < worth @ table["selected"] >= (1 - table.attrs["gap"]) * best


def test_an_assignment_that_the_solver_did_not_finish_is_refused(monkeypatch):
    def cut_short(*given, options, **named):
        return linprog(*given, options=options | {"maxiter": 1}, **named)

    monkeypatch.setattr("scipy.optimize.linprog", cut_short)
    with pytest.raises(bc.DataError, match="found no assignment"):
        bc.assign(range(300), range(40), seed=0)


COST = pd.Series(np.random.default_rng(0).integers(10, 90, 30))
TRACK = pd.Series(["A", "B"] * 15)


@pytest.mark.parametrize("seed", [None, 7])
@pytest.mark.parametrize(
    "asked",
    [
        {"k": 10},
        {"k": 1},
        {"k": {"A": 4, "B": 6}, "by": TRACK},
        {"budget": 500, "cost": COST},
        {"k": 5, "by": TRACK, "budget": 500, "cost": COST},
        {"budget": 500, "cost": COST, "maximize": "total"},
    ],
)
def test_a_decision_among_the_shown_is_true_and_the_same_however_the_hidden_fare(asked, seed):
    draws, shown = normal(np.linspace(1, 9, 30), draws=96).quality_draws, np.arange(30) > 1
    seen = []
    for hidden in (0.1, 0.1), (20, 20), (20, 0.1), (6.5, 6.3):
        fit = Drawn(np.c_[np.tile(hidden, (96, 1)), draws[:, 2:]])
        decision = fit._decide(read_terms(fit.data, **asked))
        real = decision.outcome["selected"] if seed is None else decision.winners(seed)
        table = decision.among(shown, fit._evidence, seed).outcome
        assert (table["selected"] == real[shown])[~table["depends"]].all()
        seen.append(table)
    assert all(table.equals(seen[0]) for table in seen)
    assert 0 < seen[0]["depends"].sum() <= (8 if seed is None else 27)
