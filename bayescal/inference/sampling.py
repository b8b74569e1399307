"""The settings of one run, and the running of its chains."""

import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from bayescal.core.validation import whole_number

#: The bytes of draws that a fit keeps; beyond this they are thinned.
MEMORY_BUDGET = 320 * 2**20


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """How long to sample: `chains` chains of `tune` discarded steps, then `draws` kept ones."""

    draws: int
    tune: int
    chains: int
    seed: int
    progressbar: bool = False

    def __post_init__(self) -> None:
        whole_number("draws", self.draws, least=1)
        whole_number("tune", self.tune, least=0)
        whole_number("chains", self.chains, least=1)

    @property
    def workers(self) -> int:
        """How many chains run at once."""
        return min(self.chains, os.cpu_count() or 1)

    def thinning(self, bytes_per_draw: int, budget: int = MEMORY_BUDGET) -> int:
        """Return the step between stored draws that keeps all the chains within `budget`."""
        return min(
            self.draws, max(1, math.ceil(bytes_per_draw * self.draws * self.chains / budget))
        )

    def map_chains[T](self, run: Callable[[int, np.random.Generator], T]) -> list[T]:
        """Call ``run(chain, rng)`` for every chain, in threads, each with its own stream."""
        streams = np.random.default_rng(self.seed).spawn(self.chains)
        with ThreadPoolExecutor(self.workers) as pool:
            results = pool.map(run, range(self.chains), streams)
            if not self.progressbar:
                return list(results)
            from rich.console import Console
            from rich.progress import track

            console = Console(stderr=True)
            return list(track(results, "Sampling chains", total=self.chains, console=console))
