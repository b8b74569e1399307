"""All that a fit knows beyond its data and its model."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayescal.core.types import Arrays
from bayescal.core.validation import CI_PROB
from bayescal.inference.structure import Structure


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Posterior:
    """Draws and their summaries as plain arrays, which are cheap to make and simple to save.

    Attributes
    ----------
    draws : dict of str to numpy.ndarray
        Every free variable of the model, and chosen deterministic ones, shaped
        ``(chain, draw, ...)``. They may be thinned.
    dims : dict of str to tuple of str
        The names of each variable's axes after chain and draw. Scalars may be left out.
    coords : dict of str to pandas.Index
        The labels of any dimension that the model brought, beyond those of the data.
    observed : dict of str to numpy.ndarray
        The observed variables, unless they are the job's usual one. `dims` names their axes.
    summaries : dict of str to numpy.ndarray
        What the fit's tables need, computed from all the draws before any thinning.
    outputs : dict of str to numpy.ndarray
        The other named outputs at every draw, if they came from a file. A fresh fit computes
        them on first use.
    stages : dict of str to dict
        By name, the arrays of each step that follows the posterior, such as a correction by gold.
    structure : Structure
        What was decided before sampling.
    outdated : bool
        Whether the draws are of an earlier form of the model, which this release cannot build.
    ci_prob : float
        The probability of every interval.
    stats : dict of str to numpy.ndarray
        The sampler's statistics, shaped ``(chain, draw)``.
    step : int
        The thinning: one draw in this many was kept.
    divergences : int
        The number of divergent transitions, counted before any thinning.
    engine : str
        ``"gibbs"`` or ``"nuts"``.
    """

    draws: Arrays
    dims: dict[str, tuple[str, ...]] = field(default_factory=dict)
    coords: dict[str, pd.Index] = field(default_factory=dict)
    observed: Arrays = field(default_factory=dict)
    summaries: Arrays = field(default_factory=dict)
    outputs: Arrays = field(default_factory=dict)
    stages: dict[str, Arrays] = field(default_factory=dict)
    structure: Structure = field(default_factory=Structure)
    outdated: bool = False
    ci_prob: float = CI_PROB
    stats: Arrays = field(default_factory=dict)
    step: int = 1
    divergences: int = 0
    engine: str = "gibbs"

    @property
    def shape(self) -> tuple[int, int]:
        """The number of chains, and of stored draws in each."""
        chains, length = next(iter(self.draws.values())).shape[:2]
        return chains, length

    def pooled(self, name: str) -> NDArray[Any]:
        """Return the draws of one variable with its chains laid end to end."""
        values = self.draws[name]
        return values.reshape(values.shape[0] * values.shape[1], *values.shape[2:])

    def points(self, most: int | None = None) -> Iterator[Arrays]:
        """Yield single draws by variable name, chain after chain: all, or `most` evenly spaced."""
        chains, length = self.shape
        return self.repeated(min(chains * length, most or chains * length))

    def repeated(self, count: int) -> Iterator[Arrays]:
        """Yield exactly `count` evenly spaced draws, each several times if there are fewer."""
        chains, length = self.shape
        for position in np.linspace(0, chains * length - 1, count).round().astype(int):
            yield {name: values[divmod(position, length)] for name, values in self.draws.items()}

    def stacked(self, rows: Iterator[NDArray[Any]]) -> NDArray[Any]:
        """Arrange by chain and draw one array for each of `points`."""
        first, total = next(rows), np.prod(self.shape)
        values = np.fromiter(chain([first], rows), (first.dtype, first.shape), total)
        return values.reshape(*self.shape, *first.shape)

    def of_chain(self, number: int) -> Self:
        """Keep the draws of one chain."""
        return replace(self, draws={k: v[number : number + 1] for k, v in self.draws.items()})

    def thinned(self, step: int) -> Self:
        """Keep every `step`-th draw."""
        if step == 1:
            return self

        def thin(arrays: Arrays) -> Arrays:
            return {name: values[:, ::step].copy() for name, values in arrays.items()}

        return replace(self, draws=thin(self.draws), stats=thin(self.stats), step=self.step * step)
