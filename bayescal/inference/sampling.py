"""The settings of one run."""

import math
import os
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

    def streams(self) -> list[np.random.Generator]:
        """Return a random stream for each chain."""
        return np.random.default_rng(self.seed).spawn(self.chains)
