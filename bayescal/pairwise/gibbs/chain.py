"""One chain of the fast engine, and how it learns its guide while tuning."""

import math
from collections.abc import Mapping

import numpy as np
from scipy import sparse

from bayescal.core.types import Arrays, Floats
from bayescal.data.comparisons import LEFT, RIGHT, TIE, Comparisons
from bayescal.inference import Prior
from bayescal.pairwise.gibbs.likelihood import LEAN, LONGEST_RUN, N_FAMILIES, Design, information
from bayescal.pairwise.gibbs.moves import Guide, Priors, State, sweep
from bayescal.pairwise.models.effects import FAMILIES, means, shares

SCALARS = [*(f"{name}_sd" for name in FAMILIES), "lean_mean", "tie_mean"]
# The values at which a scalar that the model lacks has no effect.
_ABSENT = [*[1.0] * N_FAMILIES, 0.0, -50.0]
# The guide is made anew after these shares of the tuning.
_WINDOW_ENDS = (0.05, 0.12, 0.25, 0.45, 0.75)
_ACCEPTANCE = 0.85
# Turning the items costs their number squared, which may be this much for each comparison.
_TURNING_PER_COMPARISON, _MOST_TURNED = 10, 1000


def make_design(data: Comparisons) -> Design:
    """Lay out the comparisons and the effects for the kernels."""
    order = np.lexsort((data.level, data.rater))
    rater, level, outcome = data.rater[order], data.level[order], data.outcome[order]
    weight, share = data.weight[order].astype(np.float32), shares(data)
    first = np.flatnonzero(np.diff(rater * data.n_levels + level, prepend=-1))
    first = np.union1d(first, np.arange(0, len(data), LONGEST_RUN))
    return Design(
        left=data.left[order].astype(np.uint32),
        right=data.right[order].astype(np.uint32),
        for_left=weight * (outcome != RIGHT),
        for_right=weight * (outcome != LEFT),
        run_start=np.append(first, len(data)).astype(np.uint32),
        run_rater=rater[first],
        run_level=level[first],
        run_ties=np.add.reduceat(weight * (outcome == TIE), first, dtype=float),
        start=np.cumsum([0, *(len(share.get(name, ())) for name in FAMILIES)]),
        share=np.concatenate(list(share.values())),
    )


def make_priors(priors: Mapping[str, Prior]) -> Priors:
    """State normal, half-normal and log-normal priors in the kernels' terms."""

    def terms(prior: Prior) -> tuple[float, ...]:
        mean, precision = prior.parameters.get("mu", 0.0), prior["sigma"] ** -2
        if prior.family == "LogNormal":
            return mean * precision - 1, precision, 0.0, 0.0
        return 0.0, 0.0, mean * precision, precision

    freedom = np.array([family.freedom for family in FAMILIES.values()])
    return Priors(freedom, np.array([terms(priors[name]) for name in SCALARS]))


class PairChain:
    """A chain that starts near `quality`, with raters much alike, and tunes for `tuning` sweeps."""

    def __init__(
        self,
        data: Comparisons,
        design: Design,
        priors: Priors,
        quality: Floats,
        tuning: int,
        rng: np.random.Generator,
    ) -> None:
        self.design, self.priors, self.rng = design, priors, rng
        self.sizes = np.diff(design.start)
        self.used = np.r_[self.sizes > 0, [name in means(data) for name in ("lean", "tie")]]
        tied = ((data.outcome == TIE).sum() + 1) / (len(data) + 2)
        scalars = np.r_[quality.std() + 0.3, [0.15] * (N_FAMILIES - 1)]
        scalars *= rng.uniform(0.7, 1.4, N_FAMILIES)
        scalars = np.where(self.used, [*scalars, 0.0, math.log(tied / (1 - tied))], _ABSENT)
        z = rng.standard_normal(design.start[-1])
        z[: data.n_items] = quality / scalars[0] + 0.1 * z[: data.n_items]
        self.state = State(z, np.ones(len(z)), scalars, np.array([np.nan]))

        self.step = len(z) ** -0.25
        self._ends = sorted({math.ceil(share * tuning) for share in _WINDOW_ENDS})
        self._tuned, self._forces = 0, list[Floats]()
        self._sums = np.zeros((2, len(z) + 2))
        x = np.r_[z * np.repeat(scalars[:N_FAMILIES], self.sizes), scalars[N_FAMILIES:]]
        self.guide = self._guide(x, 0 * x, np.zeros(len(scalars)))

    def tune(self, sweeps: int) -> None:
        """Make sweeps that adapt the step and the guide."""
        if not sweeps:
            sweep.compile(self._signature())
        for _ in range(sweeps):
            chance, force, x, pull = self._sweep()
            self._forces.append(force[-len(SCALARS) :].copy())
            self._sums += x, pull
            self.step *= math.exp((chance - _ACCEPTANCE) / math.sqrt(2 + len(self._forces)))
            self.step = min(self.step, 1.0)
            self._tuned += 1
            if self._tuned in self._ends:
                x, pull = self._sums / len(self._forces)
                self.guide = self._guide(x, pull, np.var(self._forces, axis=0))
                self._sums[:], self._forces = 0, []

    def run(self, draws: int, sweeps: int) -> Arrays:
        """Make more draws, `sweeps` apart, and return them by variable."""
        state = self.state
        z = np.empty((draws, len(state.z)), dtype=np.float32)
        scalars = np.empty((draws, len(SCALARS)))
        for draw in range(draws):
            for _ in range(sweeps):
                self._sweep()
            z[draw], scalars[draw] = state.z * state.stretch, state.scalars
        parts = zip(FAMILIES, np.split(z, self.design.start[1:-1], axis=1), strict=True)
        found = {name: scalars[:, k] for k, name in enumerate(SCALARS) if self.used[k]}
        return found | {f"{name}_z": part for name, part in parts if part.size}

    def _arguments(self) -> tuple[object, ...]:
        return self.rng, self.design, self.priors, self.guide, self.state, self.step

    def _signature(self) -> tuple[object, ...]:
        return tuple(map(sweep.typeof_pyval, self._arguments()))

    def _sweep(self) -> tuple[float, Floats, Floats, Floats]:
        return sweep(*self._arguments())

    def _guide(self, x: Floats, slope: Floats, force_variance: Floats) -> Guide:
        """Approximate the likelihood about the effects `x`, where its gradient is `slope`."""
        design, n_items = self.design, self.sizes[0]
        of_effect, of_gap = information(design, x)
        precision, slope = of_effect[:-2] * (1 - design.share), slope[:-2].copy()
        offsets = np.r_[-self._by_family(x[:-2] * design.share)[:LEAN], x[-2:]]
        x = x[:-2] + np.repeat(offsets, self.sizes)
        met = sparse.coo_array((of_gap, (design.left, design.right)), (n_items, n_items))
        precision[:n_items] = met.sum(axis=0) + met.sum(axis=1)
        axes = np.zeros((0, 0))
        if n_items <= min(_MOST_TURNED, math.sqrt(_TURNING_PER_COMPARISON * len(of_gap))):
            # Groups of items that seldom meet then move as freely as single items.
            dense = met.toarray()
            values, vectors = np.linalg.eigh(np.diag(precision[:n_items]) - dense - dense.T)
            precision[:n_items], axes = values.clip(0), np.ascontiguousarray(vectors.T)
            x[:n_items], slope[:n_items] = axes @ x[:n_items], axes @ slope[:n_items]

        sd, terms = self.state.scalars[:N_FAMILIES], self.priors.terms
        learned = 1 - 1 / (1 + precision * np.repeat(sd, self.sizes) ** 2)
        of_sd = (2 * self._by_family(learned**2) + terms[:N_FAMILIES, 1]) / sd**2
        of_mean = of_effect[-2:] - self._by_family(precision * learned)[LEAN:]
        of_scalar = np.maximum(np.r_[of_sd, of_mean] + terms[:, 3], force_variance)
        return Guide(precision, precision * x + slope, axes, self.used / np.sqrt(of_scalar))

    def _by_family(self, values: Floats) -> Floats:
        return np.bincount(np.repeat(np.arange(N_FAMILIES), self.sizes), values, N_FAMILIES)
