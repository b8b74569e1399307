"""A chain of `Offset`, `Affine` or `Monotone`: its arrays, and their names in the PyMC model."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from bayescal.core.types import Arrays, Floats
from bayescal.data import Scores
from bayescal.inference import Prior
from bayescal.review.gibbs.state import SCALARS, Design, Priors, State, Trace
from bayescal.review.structure import connected_parts

type Shapes = Mapping[str, tuple[int, ...]]

_EFFECTS = State._fields[2:]


class ScoreChain:
    """Runs ``sweep(rng, design, state, priors, trace, scores)``, which works in standard units.

    `shapes` are those of the model's effects, beyond items, offsets and levels.
    """

    def __init__(
        self,
        sweep: Callable[..., None],
        scores: Any,
        design: Design,
        shapes: Shapes,
        priors: Mapping[str, Prior],
        noise_floor: float,
        rng: np.random.Generator,
    ) -> None:
        self.sweep, self.scores, self.design, self.rng = sweep, scores, design, rng
        self.names = set(priors) - ({"expertise_sd"} if shapes["expertise"] == (1,) else set())
        self.shapes = {
            "scalars": (len(SCALARS),),
            **{name: shapes.get(name, (0, 0) if name == "shape" else (0,)) for name in _EFFECTS},
        }
        stated = [priors[name].parameters if name in priors else {} for name in (*SCALARS, "bend")]
        mu = np.array([prior.get("mu", 0.0) for prior in stated])
        sigma = np.array([prior.get("sigma", 1.0) for prior in stated])
        self.priors = Priors(mu, sigma, noise_floor)
        values = np.zeros(sum(map(math.prod, self.shapes.values())))
        self.state = State(values, **self._views(values))
        # Chains start apart, so that R-hat can tell whether they have forgotten where.
        self.state.scalars[:] = mu[:-1] + sigma[:-1] * rng.uniform(0.2, 1.0, len(SCALARS))
        self.state.bend[:] = mu[-1]

    def tune(self, sweeps: int) -> None:
        """Make sweeps and discard them; no move adapts."""
        self._advance(1, sweeps)

    def run(self, draws: int, sweeps: int) -> Arrays:
        """Make more draws. ``rise`` is quality in the sweep's own units."""
        trace = self._advance(draws, sweeps)
        views = self._views(trace.values)
        found = {n: views["scalars"][:, k] for k, n in enumerate(SCALARS) if n in self.names}
        for name in _EFFECTS:
            # PyMC holds each effect divided by its SD.
            if (sd := found.get(f"{name}_sd")) is not None:
                found[f"{name}_z"] = (views[name].T / sd).T
            elif name in self.names:
                found[name] = views[name]
        return found | {"rise": trace.quality}

    def _advance(self, draws: int, sweeps: int) -> Trace:
        state = self.state
        quality = np.empty((draws, len(state.item)), dtype=np.float32)
        trace = Trace(np.empty((draws, len(state.values))), quality, int(sweeps))
        self._sweep(trace)
        return trace

    def _sweep(self, trace: Trace) -> None:
        self.sweep(self.rng, self.design, self.state, self.priors, trace, self.scores)

    def _views(self, values: Floats) -> Arrays:
        """Cut the last axis into the state's pieces, without copying."""
        ends = np.cumsum([math.prod(shape) for shape in self.shapes.values()])
        pieces = np.split(values, ends[:-1], axis=-1)
        return {
            name: piece.reshape(*values.shape[:-1], *shape)
            for (name, shape), piece in zip(self.shapes.items(), pieces, strict=True)
        }


def make_design(data: Scores) -> Design:
    """Lay out who rated what."""
    n_parts, *parts = connected_parts(data)
    # Fresh copies are writable and contiguous, so a sweep is compiled for one signature.
    codes = data.item, data.rater, data.level, *parts
    item, rater, level, item_part, rater_part = (np.array(c, dtype=np.int64) for c in codes)
    return Design(item, rater, level, item_part, rater_part, n_parts)
