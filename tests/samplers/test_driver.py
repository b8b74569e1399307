import numpy as np
import pytest

from bayescal.inference import Sampling
from bayescal.samplers.driver import Sampler


class Counter(Sampler):
    """Its draw is the number of sweeps since tuning, so it never mixes."""

    def __init__(self, **settings):
        vars(self).update(settings)
        self.tuned = self.swept = self.longest = 0

    def init(self, structure, priors, rng):
        return None

    def step(self, rng, structure, state, sweeps, tuning):
        self.tuned += sweeps if tuning else 0
        self.swept += 0 if tuning else sweeps
        self.longest = max(self.longest, sweeps)

    def position(self, state):
        return dict.fromkeys("ab", float(self.swept))

    def draws(self, rng, structure, state, count, sweeps):
        self.longest = max(self.longest, count * sweeps)
        return super().draws(rng, structure, state, count, sweeps)


class Independent(Counter):
    rng = np.random.default_rng(0)

    def position(self, state):
        return {"a": self.rng.normal()}


def run(sampler, draws, step=1):
    sampler.memory = -(-16 * draws // step)
    posterior = sampler.sample(None, {}, Sampling(draws=draws, tune=70, chains=1, seed=0))
    return posterior.draws | {name: whole[None] for name, whole in posterior.summaries.items()}


def test_a_run_is_made_in_short_blocks():
    draws = run(chain := Counter(visits=10_000), 100)
    assert draws["a"].tolist() == [list(range(1, 101))]
    assert (chain.tuned, chain.longest) == (70, 30)


def test_thinning_spares_the_variables_that_are_wanted_whole():
    draws = run(Counter(visits=7_000, unthinned=["a"]), 100, step=3)
    assert draws["a"][0].tolist() == list(range(1, 101))
    assert draws["b"][0].tolist() == list(range(1, 101, 3))
    assert run(Counter(visits=7_000), 99, step=3)["b"][0].tolist() == list(range(3, 100, 3))


@pytest.mark.parametrize("length", [1000, 1001])
def test_slow_chains_are_carried_on_within_the_budget_and_not_started_again(length):
    draws = run(chain := Counter(visits=10, budget=50_000, unthinned=["a"]), length, step=3)
    assert chain.tuned == 70
    assert chain.swept == pytest.approx(4 * length, abs=4)
    for name, step in ("a", 4), ("b", 12):
        assert draws[name][0, 0] == 1
        assert np.median(np.diff(draws[name][0])) == step
        assert (np.diff(draws[name][0]) > 0).all()


def test_chains_that_mix_or_were_asked_to_be_short_are_left():
    run(mixing := Independent(visits=10), 2000)
    run(short := Counter(visits=10), 500)
    assert (mixing.swept, short.swept) == (2000, 500)
