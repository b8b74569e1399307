"""What an engine hands back."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

from numpy.typing import NDArray

from bayescal.core.types import Arrays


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
    summaries : dict of str to numpy.ndarray
        What the fit's tables need, computed from all the draws before any thinning.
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
    summaries: Arrays = field(default_factory=dict)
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

    def thinned(self, step: int) -> Self:
        """Keep every `step`-th draw."""
        if step == 1:
            return self

        def thin(arrays: Arrays) -> Arrays:
            return {name: values[:, ::step].copy() for name, values in arrays.items()}

        return replace(self, draws=thin(self.draws), stats=thin(self.stats), step=self.step * step)
