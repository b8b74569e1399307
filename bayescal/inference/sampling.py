"""The settings of one run."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import loky
import numpy as np

from bayescal.core.errors import DataError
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
    nuts: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        whole_number("draws", self.draws, least=1)
        whole_number("tune", self.tune, least=0)
        whole_number("chains", self.chains, least=1)
        if not isinstance(self.nuts, Mapping):
            raise DataError(f"nuts= is a dict such as {{'target_accept': 0.95}}: {self.nuts!r}.")

    @property
    def workers(self) -> int:
        """How many chains run at once, on the cores that this process may use."""
        return min(self.chains, loky.cpu_count())

    def thinning(self, bytes_per_draw: int, budget: int = MEMORY_BUDGET) -> int:
        """Return the step between stored draws that keeps all the chains within `budget`."""
        return min(
            self.draws, max(1, math.ceil(bytes_per_draw * self.draws * self.chains / budget))
        )

    def streams(self) -> list[np.random.Generator]:
        """Return a random stream for each chain."""
        return np.random.default_rng(self.seed).spawn(self.chains)
