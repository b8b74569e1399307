"""A chain of `Cautious`: its arrays, where they start, and their names in the PyMC model."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from bayescal.core.types import Arrays, Codes, Floats
from bayescal.crowd.gibbs.cautious import sweeps as kernels
from bayescal.crowd.gibbs.cautious.layers import CONCENTRATION, SIGMA, Layer
from bayescal.crowd.gibbs.cautious.state import Items, Problem, Raters, Rules, State
from bayescal.crowd.mixture import Given
from bayescal.crowd.models.cautious.design import Design
from bayescal.crowd.models.cautious.kinds import FORKS
from bayescal.crowd.votes import cross_count, gold_codes
from bayescal.data import Labels
from bayescal.inference.priors import Prior

#: A variable with more elements than this is stored in single precision.
_SMALL = 500
_FIRST_STEP = 0.3
_FIRST_SKILL = 0.7
#: The first sweep counts this share of the items as unclear, and as disputed, where any may be.
_FIRST_FORK = 0.1


def make_problem(labels: Labels, design: Design, priors: Mapping[str, Prior]) -> Problem:
    """Lay out what all the chains share."""
    classes, gold, item = labels.n_classes, gold_codes(labels), labels.item
    fired, rule = design.fired(Given.of(labels)), design.rule[labels.rater]
    pulling = fired & (gold < 0)[item]
    tested = np.flatnonzero(pulling & (np.bincount(item, ~fired) > 0)[item])
    tested = tested[np.argsort(rule[tested], kind="stable")]
    pool = design.item_pools(Given.of(labels))
    forks = [(priors[fork]["alpha"], priors[fork]["beta"]) for fork in FORKS[:-1]]
    return Problem(
        items=Items(
            label_start=_starts(item[~fired], labels.n_items),
            cell=_codes((design.grouping.source * classes + labels.label)[~fired]),
            firing_start=_starts(item[pulling], labels.n_items),
            fired=_codes(rule[pulling]),
            named=_codes(design.named),
            origin=_codes(np.where(gold < 0, pool, design.n_pools + 1 + gold)),
        ),
        rules=Rules(
            start=_starts(rule[tested], len(design.named)),
            item=_codes(item[tested]),
            tested=_codes(np.unique(item[tested])),
            shape=float(priors["pull"]["alpha"]),
            rate=float(priors["pull"]["beta"]),
        ),
        raters=Raters(
            level=_codes(design.grouping.level),
            heard=_codes(design.kinds.heard[design.camp[design.grouping.rater].astype(int)]),
            sway=design.kinds.sway,
            aims=np.ascontiguousarray(design.aims.transpose(0, 2, 1)),
            band=classes if design.ordered else 0,
        ),
        shares_prior=float(priors["shares"]["a"]),
        typical_prior=float(priors["typical"]["a"]),
        fork_prior=np.array([*forks, design.side_prior], dtype=float),
        twins=_codes(design.kinds.twins),
        learned=_codes([FORKS.index(fork) for fork in design.forks]),
        branches=design.kinds.branches,
    )


def _codes(values: Any) -> Codes:
    return np.ascontiguousarray(values, dtype=np.uint32)


def _starts(rising: Codes, size: int) -> Codes:
    return _codes(np.searchsorted(rising, np.arange(size + 1)))


def first_state(
    design: Design, problem: Problem, priors: Mapping[str, Prior], start: Codes
) -> State:
    """Return a state in which the items are clear, and of the classes in `start` or their gold."""
    items, classes, states = problem.items, design.n_classes, len(design.kinds.classes)
    detailed, width = design.n_sources * design.detailed, 4 * math.ceil(states / 4)
    origin, n = items.origin.astype(int), np.diff(items.label_start).astype(int)
    start = np.where(origin > design.n_pools, origin - design.n_pools - 1, start)
    counts = np.zeros((0, states))
    if detailed:
        counts = cross_count(items.cell.astype(int), start.repeat(n), (detailed * classes, states))
    members = cross_count(origin, start, (design.n_pools + 1 + classes, width), n > 0)
    members[-1, classes:states] = _FIRST_FORK * len(start) / classes
    others = len(design.ways) - 1
    typical = np.array([_FIRST_SKILL, *[(1 - _FIRST_SKILL) / others] * others])
    even = np.full(classes, 1 / classes)
    now = State(
        state=_codes(start),
        labels=counts.astype(float),
        response=np.zeros((detailed * classes, width)),
        origins=np.zeros_like(members),
        members=members,
        confusion=_layer(detailed * classes, even, priors["concentration"]),
        ways=_layer(design.n_sources, typical, priors["likeness"]),
        habit=_layer(detailed, even, priors["evenness"]),
        pools=_layer(design.n_pools, even, priors["mixing"]),
        typical=np.tile(typical, (design.grouping.n_levels, 1)),
        shares=even[None].copy(),
        forks=np.array([[0.0, 1.0], [0.0, 1.0], [0.5, 0.5]]),
        pull=np.ones(len(design.named)),
        pull_step=np.ones(len(design.named)),
        proba=np.zeros((len(start), classes)),
        tuned=np.zeros(1),
    )
    if detailed:
        expected = np.tensordot(typical[:-1], design.aims, 1) + typical[-1] / classes
        now.confusion.means[:] = np.tile(expected, (detailed, 1))
    if design.fixed_concentration:
        now.confusion.scalars[[CONCENTRATION, SIGMA]] = design.fixed_concentration, 0
    return now


def telling_votes(labels: Labels, design: Design) -> Floats:
    """Count the votes, each by how seldom its rater gives it, so that habit counts for little."""
    cell = np.unique(labels.rater * labels.n_classes + labels.label, return_inverse=True)[1]
    usual = np.bincount(cell)[cell] / (np.bincount(labels.rater)[labels.rater] + 1)
    weight = np.minimum(1 - usual, 0.1) * 10 * ~design.fired(Given.of(labels))
    return cross_count(labels.item, labels.label, (labels.n_items, labels.n_classes), weight)


class CautiousChain:
    """A chain of `Cautious`."""

    def __init__(
        self, problem: Problem, design: Design, now: State, rng: np.random.Generator
    ) -> None:
        self.problem, self.design, self.now, self.rng = problem, design, now, rng
        self.sweep = kernels.with_matrices if design.detailed else kernels.without_matrices

    def tune(self, sweeps: int) -> None:
        """Make sweeps that adapt the steps, and forget their class probabilities."""
        self.sweep(self.rng, self.problem, self.now, int(sweeps), True)
        self.now.proba.fill(0.0)

    def run(self, draws: int, sweeps: int) -> Arrays:
        """Make more draws."""
        variables = self.variables()
        out = {
            name: np.empty((draws, *values.shape), np.float32 if values.size > _SMALL else float)
            for name, values in variables.items()
        }
        for draw in range(draws):
            self.sweep(self.rng, self.problem, self.now, int(sweeps), False)
            for name, values in variables.items():
                out[name][draw] = values
        return out

    def variables(self) -> Arrays:
        """Return views of the state, by the names of the PyMC model."""
        now, design = self.now, self.design
        matrices = design.n_sources * design.detailed, design.n_classes, design.n_classes
        learns_concentration = design.detailed and not design.fixed_concentration

        def concentration(layer: Layer) -> Floats:
            return layer.scalars[CONCENTRATION, ...]

        terms = [
            ("shares", now.shares[0], True),
            ("mixing", concentration(now.pools), design.n_pools),
            ("pool_shares", now.pools.rows, design.n_pools),
            ("pull", now.pull, len(design.named)),
            ("typical", now.typical if design.grouping.by_level else now.typical[0], True),
            ("likeness", concentration(now.ways), True),
            ("ways", now.ways.rows, True),
            ("evenness", concentration(now.habit), design.detailed),
            ("habit", now.habit.rows, design.detailed),
            ("concentration", concentration(now.confusion), learns_concentration),
            ("confusion", now.confusion.rows.reshape(matrices), design.detailed),
            *((fork, now.forks[n, 0, ...], fork in design.forks) for n, fork in enumerate(FORKS)),
        ]
        return {name: values for name, values, present in terms if present}


def _layer(rows: int, mean: Floats, prior: Prior) -> Layer:
    means = np.tile(mean, (rows, 1))
    scalars = np.array([math.exp(prior["mu"]), _FIRST_STEP, prior["mu"], prior["sigma"]])
    return Layer(means.copy(), means, np.zeros_like(means), scalars)
