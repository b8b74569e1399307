"""Running a Gibbs kernel: from data and priors to arrays, and back to named draws."""

import math
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from bayescal.core.types import Arrays, Floats
from bayescal.data import Scores
from bayescal.inference import Prior, Sampling
from bayescal.inference.checks.convergence import rhat_and_ess
from bayescal.inference.checks.diagnosis import MAX_RHAT, MIN_ESS
from bayescal.review.checks.design import connected_parts
from bayescal.review.gibbs.state import SCALARS, Design, Priors, State, Trace

type Shapes = Mapping[str, tuple[int, ...]]
type Kernel = Callable[[np.random.Generator, Design, State, Priors, Trace], None]

_EFFECTS = State._fields[2:]

# A run that mixed slowly, judged by so many elements of each variable, is repeated once with
# more sweeps per draw, unless it was asked to be short or would visit too many scores.
_WATCHED = 8
_BATCHES = 8
_LEAST_DRAWS_TO_REPEAT = 1000
_MOST_SWEEPS = 12
_MOST_WORK = 10**8


def run_chains(
    kernel: Kernel,
    data: Scores,
    sampling: Sampling,
    priors: Mapping[str, Prior],
    shapes: Shapes,
    noise_floor: float,
) -> tuple[Arrays, np.ndarray, int]:
    """Run the chains of a model whose effects, beyond items, offsets and levels, have `shapes`.

    Returns the thinned draws by the PyMC model's names, every draw of quality in the kernel's
    units, and the step of the thinning.
    """
    shapes = {
        "scalars": (len(SCALARS),),
        **{name: (0, 0) if name == "shape" else (0,) for name in _EFFECTS},
        "item": (data.n_items,),
        "offset": (data.n_raters,),
        "expertise": (data.n_levels,),
        **shapes,
    }
    size = sum(map(math.prod, shapes.values()))
    thinning = sampling.thinning(8 * (size + data.n_items))
    values = np.empty((sampling.chains, math.ceil(sampling.draws / thinning), size))
    quality = np.empty((sampling.chains, sampling.draws, data.n_items), dtype=np.float32)
    design = _design(data)
    stated = [priors[name].parameters if name in priors else {} for name in (*SCALARS, "bend")]
    mu = np.array([prior.get("mu", 0.0) for prior in stated])
    sigma = np.array([prior.get("sigma", 1.0) for prior in stated])

    def run(sweeps: int, chain: int, rng: np.random.Generator) -> None:
        start = np.zeros(size)
        state = State(start, **_views(start, shapes))
        # Chains start apart, so that R-hat can tell whether they have forgotten where.
        state.scalars[:] = mu[:-1] + sigma[:-1] * rng.uniform(0.2, 1.0, len(SCALARS))
        state.bend[:] = mu[-1]
        trace = Trace(values[chain], quality[chain], int(sampling.tune), int(thinning), sweeps)
        kernel(rng, design, state, Priors(mu, sigma, noise_floor), trace)

    def sample(sweeps: int) -> Arrays:
        sampling.map_chains(partial(run, sweeps))
        return _named(_views(values, shapes), priors, data.n_levels)

    draws = sample(1)
    if (sweeps := _sweeps_needed(draws, sampling, len(data))) > 1:
        draws = sample(sweeps)
    return draws, quality, thinning


def _sweeps_needed(draws: Arrays, sampling: Sampling, scores: int) -> int:
    """Return how many sweeps per draw would make up for slow mixing, as far as is affordable."""
    affordable = _MOST_WORK // (scores * sampling.chains * (sampling.tune + sampling.draws))
    if affordable < 2 or sampling.chains * sampling.draws < _LEAST_DRAWS_TO_REPEAT:
        return 1
    watched = np.dstack([_slowest(values) for values in draws.values()])
    rhat, ess = rhat_and_ess(watched)
    # The margin is for the elements that are not watched.
    if ess.min() >= 1.1 * MIN_ESS and rhat.max() <= MAX_RHAT - 0.005:
        return 1
    return min(max(2, math.ceil(3 * MIN_ESS / ess.min())), affordable, _MOST_SWEEPS)


def _slowest(draws: Floats) -> Floats:
    """Return the elements of a variable whose means differ most between stretches of a chain."""
    flat = draws.reshape(*draws.shape[:2], -1)
    batches = np.array_split(flat, min(_BATCHES, flat.shape[1]), axis=1)
    between = np.var([batch.mean(axis=1) for batch in batches], axis=(0, 1))
    return flat[..., np.argsort(between / flat.var(axis=(0, 1)))[-_WATCHED:]]


def _design(data: Scores) -> Design:
    n_parts, *parts = connected_parts(data)
    # Fresh copies are writable and contiguous, so the kernel is compiled for one signature.
    codes = data.item, data.rater, data.level, *parts
    item, rater, level, item_part, rater_part = (np.array(c, dtype=np.int64) for c in codes)
    return Design(item, rater, level, item_part, rater_part, n_parts)


def _views(values: Floats, shapes: Shapes) -> Arrays:
    """Cut the last axis into pieces of these shapes, without copying."""
    ends = np.cumsum([math.prod(shape) for shape in shapes.values()])
    pieces = np.split(values, ends[:-1], axis=-1)
    return {
        name: piece.reshape(*values.shape[:-1], *shape)
        for (name, shape), piece in zip(shapes.items(), pieces, strict=True)
    }


def _named(views: Arrays, priors: Mapping[str, Prior], n_levels: int) -> Arrays:
    """Keep the variables that the model has, dividing each effect by its SD as PyMC holds it."""
    draws = {name: views["scalars"][..., k] for k, name in enumerate(SCALARS) if name in priors}
    if n_levels == 1:
        del draws["expertise_sd"]
    for name in _EFFECTS:
        if (sd := draws.get(f"{name}_sd")) is not None:
            views[name] /= np.expand_dims(sd, tuple(range(2, views[name].ndim)))
            draws[f"{name}_z"] = views[name]
        elif name in priors:
            draws[name] = views[name]
    return draws
