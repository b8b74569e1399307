"""The protocol of a fast sampler, and running its chains: in threads, and on while slow."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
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
        run = _Run(self, structure, priors, sampling)
        draws, summaries = run.finish(), self.gathered(run.states)
        for name in self.unthinned:
            summaries[name] = draws[name].reshape(-1, *draws[name].shape[2:])
            draws[name] = np.ascontiguousarray(draws[name][:, :: run.step])
        return Posterior(draws=draws, summaries=summaries, step=run.step)


#: A chain's work, which yields the share done after each block of sweeps.
type Work = Iterator[float]


class _Run:
    """The chains of one sampler, and their draws shaped ``(chain, draw, ...)``."""

    def __init__(
        self, sampler: Sampler[Any], structure: Any, priors: Mapping[str, Prior], sampling: Sampling
    ) -> None:
        self.sampler, self.structure, self.sampling = sampler, structure, sampling
        self.streams = sampling.streams()
        self.states = [sampler.init(structure, priors, rng) for rng in self.streams]
        first = {name: np.asarray(v) for name, v in sampler.position(self.states[0]).items()}
        self.step = sampling.thinning(sum(v.nbytes for v in first.values()), sampler.memory)
        # Unless some variable is wanted at every draw, those between stored ones need not be made.
        every, self.sweeps = (self.step, 1) if sampler.unthinned else (1, self.step)
        self.length = math.ceil(sampling.draws / self.sweeps)
        self.every = {name: 1 if name in sampler.unthinned else every for name in first}
        self.per_block = max(1, _VISITS_PER_BLOCK // sampler.visits)
        self.stored: Arrays = {
            name: np.empty(
                (sampling.chains, math.ceil(self.length / self.every[name]), *value.shape),
                value.dtype,
            )
            for name, value in first.items()
        }

    def finish(self) -> Arrays:
        """Tune and run the chains. While they mix slowly, double the run and halve its draws."""
        sampler, sampling, chains = self.sampler, self.sampling, range(self.sampling.chains)
        # Compiling here, not in a thread, can be interrupted.
        sampler.step(self.streams[0], self.structure, self.states[0], 0, sampling.tune)
        _in_threads([self._tune(chain) for chain in chains], sampling, "Tuning")
        _in_threads([self._fill(chain, 0, 1) for chain in chains], sampling, "Sampling")
        total, factor = sampling.chains * sampling.draws, 2
        while (
            factor <= min(_MOST_GROWTH, sampler.budget // (sampler.visits * total))
            and total >= _LEAST_DRAWS_TO_CARRY_ON
            and mixes_slowly(self.stored, thinned=self.step > 1)
        ):
            for values in self.stored.values():
                values[:, : math.ceil(values.shape[1] / 2)] = values[:, ::2]
            work = [self._fill(chain, math.ceil(self.length / 2), factor) for chain in chains]
            _in_threads(work, sampling, "Carrying on")
            factor *= 2
        return self.stored

    def _tune(self, chain: int) -> Work:
        rng, state, tune = self.streams[chain], self.states[chain], self.sampling.tune
        for done in range(0, tune, self.per_block):
            self.sampler.step(rng, self.structure, state, min(self.per_block, tune - done), tune)
            yield done / tune

    def _fill(self, chain: int, start: int, factor: int) -> Work:
        rng, state, sweeps = self.streams[chain], self.states[chain], factor * self.sweeps
        size = max(1, self.per_block // sweeps)
        for place in range(start, self.length, size):
            count = min(size, self.length - place)
            block = self.sampler.draws(rng, self.structure, state, count, sweeps)
            for name, every in self.every.items():
                kept, first = block[name][-place % every :: every], math.ceil(place / every)
                self.stored[name][chain, first : first + len(kept)] = kept
            yield (place + count - start) / (self.length - start)


def _in_threads(work: list[Work], sampling: Sampling, description: str) -> None:
    stopped, shares = Event(), [0.0] * len(work)

    def finish(chain: int, report: Callable[[int, int], None]) -> None:
        while not stopped.is_set() and (share := next(work[chain], None)) is not None:
            shares[chain] = share
            report(round(100 * sum(shares) / len(shares)), 100)

    with (
        progress(description, shown=sampling.progressbar) as report,
        ThreadPoolExecutor(sampling.workers) as pool,
    ):
        try:
            list(pool.map(finish, range(len(work)), [report] * len(work)))
        finally:
            stopped.set()  # on Ctrl-C or an error, the other chains end with their block
