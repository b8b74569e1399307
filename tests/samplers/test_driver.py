import numpy as np
import pytest

from bayescal.inference import Sampling
from bayescal.samplers.driver import Pace, run_chains


class Counter:
    """Its draw is the number of sweeps since tuning, so it never mixes."""

    def __init__(self):
        self.tuned = self.swept = self.longest = 0

    def tune(self, sweeps):
        self.tuned += sweeps
        self.longest = max(self.longest, sweeps)

    def run(self, draws, sweeps):
        counts = self.swept + sweeps * np.arange(1.0, draws + 1)
        self.swept += draws * sweeps
        self.longest = max(self.longest, draws * sweeps)
        return {"a": counts, "b": counts}


class Independent(Counter):
    rng = np.random.default_rng(0)

    def run(self, draws, sweeps):
        return {"a": self.rng.normal(size=len(super().run(draws, sweeps)["a"]))}


def run(chain, draws, **pace):
    return run_chains([chain], Sampling(draws=draws, tune=70, chains=1, seed=0), Pace(**pace))


def test_a_run_is_made_in_short_blocks():
    draws = run(chain := Counter(), 100, visits=10_000)
    assert draws["a"].tolist() == [list(range(1, 101))]
    assert (chain.tuned, chain.longest) == (70, 30)


def test_thinning_spares_the_variables_that_are_wanted_whole():
    draws = run(Counter(), 100, visits=7_000, step=3, unthinned=["a"])
    assert draws["a"][0].tolist() == list(range(1, 101))
    assert draws["b"][0].tolist() == list(range(1, 101, 3))
    assert run(Counter(), 99, visits=7_000, step=3)["b"][0].tolist() == list(range(3, 100, 3))


@pytest.mark.parametrize("length", [1000, 1001])
def test_slow_chains_are_carried_on_within_the_budget_and_not_started_again(length):
    draws = run(chain := Counter(), length, visits=10, budget=50_000, step=3, unthinned=["a"])
    assert chain.tuned == 70
    assert chain.swept == pytest.approx(4 * length, abs=4)
    for name, step in ("a", 4), ("b", 12):
        assert draws[name][0, 0] == 1
        assert np.median(np.diff(draws[name][0])) == step
        assert (np.diff(draws[name][0]) > 0).all()


def test_chains_that_mix_or_were_asked_to_be_short_are_left():
    run(mixing := Independent(), 2000, visits=10)
    run(short := Counter(), 500, visits=10)
    assert (mixing.swept, short.swept) == (2000, 500)
