"""The protocol of a fast sampler, and running its chains: in threads, and on while slow."""

import math
from collections.abc import Callable, Collection, Generator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from threading import Event
from typing import Any, ClassVar, Protocol

import numpy as np

from bayescal.core.progress import progress
from bayescal.core.types import Arrays
from bayescal.inference.diagnostics import mixes_slowly
from bayescal.inference.posterior import Posterior
from bayescal.inference.priors import Prior, same_form
from bayescal.inference.sampling import MEMORY_BUDGET, Sampling

# Compiled code cannot be interrupted, so one call of it visits no more ratings than this.
_VISITS_PER_BLOCK = 300_000
# A run with fewer draws than this was meant to be short, and is left so.
_LEAST_DRAWS_TO_CARRY_ON = 1000
_MOST_GROWTH = 16


class Sampler[State](Protocol):
    """A Markov chain for one model. It is made as ``Sampler(data)``, and keeps only arrays.

    A sampler inherits from this and writes `init`, `step` and `position`. All that changes is in
    the state, so that one sampler serves every chain, and a chain can be stopped and carried on.
    """

    #: The parts whose formulas it samples. A formula for any other part goes to NUTS.
    parts: ClassVar[Collection[str]] = ()
    #: The variables that are kept at every draw, even when the others are thinned to save memory.
    unthinned: ClassVar[Collection[str]] = ()
    #: The bytes of draws that a fit keeps; beyond this they are thinned.
    memory: int = MEMORY_BUDGET
    #: The cost of one sweep, in ratings visited.
    visits: int
    #: A run that mixes slowly doubles its length, as long as it stays within so many visits.
    budget: int = 10**8

    def init(self, structure: Any, priors: Mapping[str, Prior], rng: np.random.Generator) -> State:
        """Return the state in which a chain starts."""

    def step(
        self, rng: np.random.Generator, structure: Any, state: State, sweeps: int, tuning: int
    ) -> None:
        """Make so many sweeps, in place. With none, only compile.

        `tuning` is the whole number of tuning sweeps while they are being made, and then 0.
        """

    def position(self, state: State) -> Arrays:
        """Return the free variables, by their PyMC names. They may be views of the state."""

    def length(self, structure: Any) -> Mapping[str, int]:
        """Return the default `draws`, `tune` and `chains`."""
        return {"draws": 500, "tune": 100, "chains": 4}

    @classmethod
    def reads(cls, prior: Any, default: Prior) -> bool:
        """Say whether the moves hold under `prior`, given that they were written for `default`."""
        return same_form(prior, default)

    def gathered(self, states: Sequence[State]) -> Arrays:
        """Return what the chains summed as they ran, for `Posterior.summaries`."""
        return {}

    def draws(
        self, rng: np.random.Generator, structure: Any, state: State, count: int, sweeps: int
    ) -> Arrays:
        """Return `count` positions, `sweeps` apart. A very cheap sweep may compile this loop."""
        found: Arrays = {}
        for draw in range(count):
            self.step(rng, structure, state, sweeps, 0)
            for name, value in self.position(state).items():
                if not draw:
                    found[name] = np.empty((count, *np.shape(value)), np.asarray(value).dtype)
                found[name][draw] = value
        return found

    def sample(self, structure: Any, priors: Mapping[str, Prior], sampling: Sampling) -> Posterior:
        """Run the chains. The `unthinned` variables are also among the summaries, pooled."""
        chains = [
            _Chain(self, rng, structure, self.init(structure, priors, rng), sampling.tune)
            for rng in sampling.streams()
        ]
        first = self.position(chains[0].state)
        size = sum(np.asarray(value).nbytes for value in first.values())
        step = sampling.thinning(size, self.memory)
        pace = Pace(visits=self.visits, step=step, unthinned=self.unthinned, budget=self.budget)
        draws = run_chains(chains, sampling, pace)
        summaries = self.gathered([chain.state for chain in chains])
        for name in self.unthinned:
            summaries[name] = draws[name].reshape(-1, *draws[name].shape[2:])
            draws[name] = np.ascontiguousarray(draws[name][:, ::step])
        return Posterior(draws=draws, summaries=summaries, step=step)


@dataclass(frozen=True)
class _Chain:
    sampler: Sampler[Any]
    rng: np.random.Generator
    structure: Any
    state: Any
    tuning: int

    def tune(self, sweeps: int) -> None:
        self.sampler.step(self.rng, self.structure, self.state, sweeps, self.tuning)

    def run(self, draws: int, sweeps: int) -> Arrays:
        return self.sampler.draws(self.rng, self.structure, self.state, draws, sweeps)


class Chain(Protocol):
    """A Markov chain that holds all its state, so that it can be stopped and carried on."""

    def tune(self, sweeps: int) -> None:
        """Make so many sweeps, perhaps none, which may adapt the moves and are discarded."""

    def run(self, draws: int, sweeps: int) -> Arrays:
        """Make more draws, `sweeps` apart, and return them by variable, shaped ``(draws, ...)``."""


@dataclass(frozen=True, kw_only=True)
class Pace:
    """What a run costs and keeps.

    Attributes
    ----------
    visits : int
        The cost of one sweep, in ratings visited.
    step : int
        The thinning: one draw in this many is stored.
    unthinned : collection of str
        Variables that are kept at every draw all the same.
    budget : int
        A run that mixes slowly doubles its length, as long as it stays within so many visits.
    """

    visits: int
    step: int = 1
    unthinned: Collection[str] = ()
    budget: int = 10**8


def run_chains(chains: Sequence[Chain], sampling: Sampling, pace: Pace) -> Arrays:
    """Tune and run the chains, and return their draws shaped ``(chain, draw, ...)``.

    While they mix slowly they are carried on for as long again, and every other draw is kept.
    """
    # Unless some variable is wanted at every draw, those between stored ones need not be made.
    every, sweeps = (pace.step, 1) if pace.unthinned else (1, pace.step)
    length = math.ceil(sampling.draws / sweeps)
    per_block = max(1, _VISITS_PER_BLOCK // pace.visits)
    chains[0].tune(0)  # compiling here, not in a thread, can be interrupted
    first = _in_threads(
        [_tuned(chain, sampling.tune, sweeps, per_block) for chain in chains], sampling, "Tuning"
    )
    steps = {name: 1 if name in pace.unthinned else every for name in first[0]}
    stored = {
        name: np.empty(
            (len(chains), math.ceil(length / steps[name]), *values.shape[1:]), values.dtype
        )
        for name, values in first[0].items()
    }

    def store(chain: int, start: int, block: Arrays) -> None:
        for name, values in block.items():
            kept, place = values[-start % steps[name] :: steps[name]], -(-start // steps[name])
            stored[name][chain, place : place + len(kept)] = kept

    def fill(chain: int, start: int, sweeps: int) -> Work:
        size = max(1, per_block // sweeps)
        for place in range(start, length, size):
            count = min(size, length - place)
            store(chain, place, chains[chain].run(count, sweeps))
            yield (place + count - start) / (length - start)
        return {}

    def fill_all(start: int, sweeps: int, description: str) -> None:
        work = [fill(chain, start, sweeps) for chain in range(len(chains))]
        _in_threads(work, sampling, description)

    for chain, block in enumerate(first):
        store(chain, 0, block)
    fill_all(1, sweeps, "Sampling")
    factor = 2
    while (
        factor <= min(_MOST_GROWTH, pace.budget // (pace.visits * len(chains) * sampling.draws))
        and sampling.chains * sampling.draws >= _LEAST_DRAWS_TO_CARRY_ON
        and mixes_slowly(stored, thinned=pace.step > 1)
    ):
        for values in stored.values():
            values[:, : math.ceil(values.shape[1] / 2)] = values[:, ::2]
        fill_all(math.ceil(length / 2), factor * sweeps, "Carrying on")
        factor *= 2
    return stored


type Work = Generator[float, None, Arrays]


def _tuned(chain: Chain, tune: int, sweeps: int, per_block: int) -> Work:
    """Tune a chain, and return its first draw, which shows what there is to store."""
    for done in range(0, tune, per_block):
        chain.tune(min(per_block, tune - done))
        yield done / tune
    return chain.run(1, sweeps)


def _in_threads(work: list[Work], sampling: Sampling, description: str) -> list[Arrays]:
    """Run generators that yield the share done after each block, and return their results."""
    stopped, shares = Event(), [0.0] * len(work)

    def finish(chain: int, report: Callable[[int, int], None]) -> Arrays:
        try:
            while not stopped.is_set():
                shares[chain] = next(work[chain])
                report(round(100 * sum(shares) / len(shares)), 100)
        except StopIteration as end:
            return end.value
        return {}

    with (
        progress(description, shown=sampling.progressbar) as report,
        ThreadPoolExecutor(sampling.workers) as pool,
    ):
        try:
            return list(pool.map(finish, range(len(work)), [report] * len(work)))
        finally:
            stopped.set()  # on Ctrl-C or an error, the other chains end with their block
