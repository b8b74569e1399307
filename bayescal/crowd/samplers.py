"""The fast samplers of the label models: their arrays, where they start, and their PyMC names."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import logit

from bayescal.core.errors import DataError
from bayescal.core.types import Arrays, Codes, Floats
from bayescal.crowd.mixture import Given, averager, distinct
from bayescal.crowd.models.raters import shuffled
from bayescal.crowd.patterns import Patterns, vote_patterns
from bayescal.crowd.structure import NONE, CautiousStructure, RaterStructure
from bayescal.crowd.votes import gold_codes
from bayescal.data import Labels
from bayescal.inference import Prior
from bayescal.samplers import label_sweep
from bayescal.samplers.blocks.dirichlet import CONCENTRATION, Layer, layer
from bayescal.samplers.blocks.logistic import Effects, effects
from bayescal.samplers.blocks.mixture import Classes, Items
from bayescal.samplers.driver import Sampler
from bayescal.samplers.expertise_walk import Target, walk
from bayescal.samplers.label_sweep import PULL, REPEAT_ODDS, SIDE_ODDS, Problem, State

type Priors = Mapping[str, Prior]

#: A run starts with as many sweeps as make about this many visits, within limits on their total.
_FIRST_VISITS = 10**7
_FEWEST_SWEEPS, _MOST_SWEEPS = 1000, 4000
#: Beyond so many visits a sweep, two chains run, which halves the discarded sweeps.
_LARGE = 5_000
#: Beyond so many labels, the run is as short as can still be judged.
_HUGE = 500_000
#: Drawing an entry of a matrix costs as much as visiting so many labels.
_ENTRY_COST = 8
#: The layers above the matrices mix slowest, so they take several rounds if that costs little.
_MOST_ROUNDS = 3
#: A variable with more elements than this is stored in single precision...
_SMALL = 500
#: ...and draws are thinned to so many bytes, though not below the fewest that can be judged.
_MEMORY, _ENOUGH_DRAWS = 8 * 2**20, 500
_FIRST_SKILL, _FIRST_ODDS = 0.7, 20.0


class _LabelSampler(Sampler[State]):
    """Draws the items' states, and moves each layer of the model with the one below summed out.

    A subclass says how its raters' matrices come about, and which other terms it has.
    """

    budget = 5 * 10**8
    problem: Problem

    def __init__(self, data: Labels) -> None:
        self.data = data

    def length(self, structure: Any) -> Mapping[str, int]:
        """Return a length that falls as the labels grow."""
        data, classes = self.data, self.data.n_classes
        entries = data.n_raters * (self._rows(structure) * classes or 4)
        self.visits = len(data) + data.n_items * classes // 4 + _ENTRY_COST * entries
        self.memory = min(self.memory, max(_MEMORY, 6 * entries * _ENOUGH_DRAWS))
        self.rounds = min(1 + len(data) // (_ENTRY_COST * entries), _MOST_ROUNDS)
        if len(data) > _HUGE:
            self.rounds = 1  # busy raters make a round as dear as the items' classes
            return {"draws": 350, "tune": 50, "chains": 2}
        chains = 2 if self.visits > _LARGE else 4
        sweeps = int(np.clip(_FIRST_VISITS // self.visits, _FEWEST_SWEEPS, _MOST_SWEEPS))
        return {"draws": -(-sweeps // chains), "tune": 100, "chains": chains}

    def init(self, structure: Any, priors: Priors, rng: np.random.Generator) -> State:
        """Return a state from which the first classes are drawn near the vote."""
        if "problem" not in vars(self):
            self.structure, self.problem = structure, self._problem(structure, priors)
        problem, classes = self.problem, self.data.n_classes
        owners, rows = len(problem.level), self._rows(structure)
        even, ways = np.full((1, classes), 1 / classes), len(problem.aims) + 1
        typical = np.array([[_FIRST_SKILL, *[(1 - _FIRST_SKILL) / (ways - 1)] * (ways - 1)]])
        expected = np.tensordot(typical[0, :-1], problem.aims, 1).T + typical[0, -1] / classes
        n_pools, width = getattr(structure, "n_pools", 0), 2 if problem.items.coins else rows
        every_pool = np.tile(even, (n_pools + 1, 1))
        pools = _layer(every_pool[:-1], priors.get("mixing"))
        counts = np.zeros((len(problem.source), width or classes))
        by_pool, proba = np.zeros_like(every_pool), np.zeros((self.data.n_items, classes))
        drawn, kinds = (
            np.zeros(self.data.n_items, np.int64),
            problem.items.heard.shape[1] // classes,
        )
        matrices = np.tile(expected, (owners * rows // classes, 1))
        return self._started(
            State(
                classes=Classes(drawn, counts, by_pool, np.zeros(kinds), proba),
                response=self._first_response(counts.shape[1]),
                shares=every_pool[-1:],
                pools=pools._replace(rows=every_pool[:-1], counts=by_pool[:-1]),
                every_pool=every_pool,
                kind_shares=problem.kind_prior[None] / problem.kind_prior.sum(),
                confusion=_layer(matrices, priors.get("concentration")),
                ways=_layer(np.tile(typical, (owners, 1)), priors.get("likeness")),
                typical=np.tile(typical, (len(structure.population_shares), 1)),
                habit=_layer(even, None),
                tilts=self._tilts(structure, priors),
                tilt=np.ones(len(problem.owner)),
                base=np.empty(0),
                offsets=_no_effects(),
                scalars=np.array([1.0, 1.0 * (len(problem.repeats) > 1), 1.0, 0.0]),
            ),
            priors,
        )

    def step(
        self, rng: np.random.Generator, structure: Any, state: State, sweeps: int, tuning: int
    ) -> None:
        """Make so many sweeps, and forget their class probabilities if they are for tuning."""
        label_sweep.sweep(rng, self.problem, state, int(sweeps), bool(tuning))
        if tuning:
            state.classes.proba.fill(0.0)

    def position(self, state: State) -> Arrays:
        """Return the free variables, by their PyMC names."""
        found = {"shares": state.shares[0], **self._variables(state)}
        return {k: v.astype(np.float32) if v.size > _SMALL else v for k, v in found.items()}

    def gathered(self, states: Sequence[State]) -> Arrays:
        """Join the class probabilities that the chains summed, and say how often they agree."""
        proba = np.array([state.classes.proba for state in states])
        found = {"proba": proba.sum(axis=0) / proba[:, 0].sum()}
        if len(proba) > 1:
            found["chain_agreement"] = np.array((np.ptp(proba.argmax(axis=2), axis=0) == 0).mean())
        return found

    def _rows(self, structure: Any) -> int:
        """Return the number of rows in a rater's matrices, which is 0 if there are none."""
        raise NotImplementedError

    def _problem(self, structure: Any, priors: Priors) -> Problem:
        raise NotImplementedError

    def _started(self, state: State, priors: Priors) -> State:
        """Add what only this model has to a first state."""
        raise NotImplementedError

    def _variables(self, state: State) -> Arrays:
        raise NotImplementedError

    def _tilts(self, structure: Any, priors: Priors) -> Effects:
        raise NotImplementedError

    def _plain_problem(
        self,
        structure: RaterStructure,
        priors: Priors,
        owner: Codes,
        level: Codes,
        *,
        terms: Sequence[Codes] = (),
        side: Codes | None = None,
        kept: Any = slice(None),
        same: Codes | None = None,
    ) -> Problem:
        """Lay out the `kept` labels of a model with even habits, no kinds, pools or rules.

        Each owner has a `level`. Each rating has an `owner`, a `side`, codes of the `terms` that
        tilt it, and a count of the `same` label before it.
        """
        data, classes, none = self.data, self.data.n_classes, np.zeros_like(self.data.item)
        source, self.example = distinct(owner, data.level * structure.tilted, *terms)
        side, same = (none if values is None else values for values in (side, same))
        cell, at = distinct(source, data.label, same)
        self.cell_example, sides = at, int(side.max()) + 1
        run = (data.item * sides + side)[kept]
        items = Items(
            start=_index(np.append(0, np.bincount(run, minlength=data.n_items * sides).cumsum())),
            cell=_index(cell[kept][np.argsort(run, kind="stable")]),
            label=_index(data.label[at]),
            heard=_index(np.arange(self._rows(structure) or classes)[None]),
            gold=_codes(gold_codes(data)),
            pool=_index(np.zeros(data.n_items)),
            ruled=_index(np.zeros(data.n_items)),
            votes=np.zeros((1, classes)),
            tested=_index([]),
            coins=not self._rows(structure) and not getattr(structure, "ordered", False),
        )
        return Problem(
            items=items,
            source=_codes(source[at]),
            same=same[at].astype(float),
            repeats=np.zeros(1),
            owner=_codes(owner[self.example]),
            level=_codes(level),
            aims=np.eye(classes)[None],
            habit=np.zeros((len(level), 1), np.int64),
            shares_prior=float(priors["shares"]["a"]),
            typical_prior=0.0,
            kind_prior=np.ones(1),
            side_prior=np.ones(2),
            pull_prior=np.ones(2),
            repeat_prior=np.ones(2),
            skill_prior=np.empty(0),
            centred=data.n_levels * structure.tilted,
            rounds=self.rounds,
        )

    def _first_response(self, width: int) -> Floats:
        """Weigh each vote by how seldom its rater gives it, so that habit counts for little."""
        data, at = self.data, self.cell_example
        use = distinct(data.rater, data.label)[0]
        usual = np.bincount(use)[use[at]] / (np.bincount(data.rater)[data.rater[at]] + 1)
        right = 0 * at if self.problem.items.coins else data.label[at]
        hit = right[:, None] == np.arange(width) % data.n_classes
        return _FIRST_ODDS ** (np.minimum(1 - usual, 0.1)[:, None] * 10 * hit - 1)

    def _lines(self, by_source: Any, by_owner: Any) -> Any:
        """Stack what some effects add to each source's log-odds, and to each owner's matrices."""
        rows = self._rows(self.structure)
        width = 2 if self.problem.items.coins else rows or self.data.n_classes
        parts = (sparse.csr_array(x) for x in (by_source, by_owner))
        return sparse.vstack(
            [x[np.arange(x.shape[0]).repeat(n)] for x, n in zip(parts, (width, rows), strict=True)]
        )

    def _level_lines(self) -> Any:
        """Return a line for each level's effect, along which the other levels stay as they are."""
        shares, owners = self.structure.level_shares, len(self.problem.level)
        at = np.eye(len(shares))[self.data.level[self.example]]
        return self._lines(
            at if self._rows(self.structure) else at - shares, np.tile(shares, (owners, 1))
        )


class CautiousSampler(_LabelSampler):
    """The sampler of `Cautious`."""

    parts = ("accuracy",)

    def _rows(self, structure: CautiousStructure) -> int:
        return structure.n_classes * structure.detailed

    def _problem(self, structure: CautiousStructure, priors: Priors) -> Problem:
        s, data, given, classes = structure, self.data, Given.of(self.data), structure.n_classes
        people, terms = s.named[data.rater] == NONE, []
        if regression := s.regressions.get("accuracy"):
            terms = [np.unique(x, return_inverse=True)[1] for x in regression.matrix.T]
            terms += list(regression.group)
        repeats = given.repeats if s.repeats else None
        problem = self._plain_problem(
            s,
            priors,
            data.rater,
            s.usual_level * s.by_level,
            terms=terms,
            side=s.camp[data.rater] * 1,
            kept=people,
            same=repeats.same(data.label) if repeats else None,
        )
        items = problem.items
        if s.n_pools:
            items = items._replace(pool=_index(s.item_pools(given)))
        if s.has_rules:
            votes = s.firings(given).toarray().reshape(-1, classes)
            ruled = votes.any(axis=1)
            tested = ruled & (np.bincount(data.item, people) > 0) & (items.gold < 0)
            items = items._replace(
                ruled=_index(ruled * ruled.cumsum()),
                votes=np.vstack([np.zeros(classes), votes[ruled]]),
                tested=_index(np.flatnonzero(tested)),
            )
        if s.camp.any():
            items = items._replace(heard=_index(s.blend.argmax(axis=2)))
            disputed = _pair(priors["disputed"])[::-1].copy()
            problem = problem._replace(kind_prior=disputed, side_prior=np.array(s.side_prior))
        if repeats:
            counts = np.bincount(repeats.earlier[people], minlength=2)
            problem = problem._replace(repeats=counts.astype(float))
        return problem._replace(
            items=items,
            aims=np.ascontiguousarray(s.aims.transpose(0, 2, 1)),
            habit=np.arange(data.n_raters)[:, None] * s.detailed,
            typical_prior=float(priors["typical"]["a"]),
            pull_prior=_pair(priors["pull"]),
            repeat_prior=_pair(priors["repeat"]),
        )

    def _started(self, state: State, priors: Priors) -> State:
        s = self.structure
        if not s.detailed:
            return state
        if s.concentration:
            state = state._replace(
                confusion=layer(state.confusion.means, math.log(s.concentration), 0.0)
            )
        even = np.tile(state.habit.means, (self.data.n_raters, 1))
        return state._replace(habit=_layer(even, priors["evenness"]))

    def _tilts(self, structure: CautiousStructure, priors: Priors) -> Effects:
        """Return the levels' effects and then the formula's, each with two lines to move along."""
        groups: list[tuple[Any, Any, tuple[float, float, float]]] = []  # two sets of lines, a prior
        if structure.tilted:
            lines, scale = self._level_lines(), priors["level_sd"]["sigma"]
            groups.append((lines, lines, (0.0, scale, scale)))
        if regression := structure.regressions.get("accuracy"):
            beta, scale = priors["accuracy_beta"], priors["accuracy_group_sd"]["sigma"]
            if regression.predictors:
                groups.append((*self._both(regression.matrix), (beta["mu"], beta["sigma"], 0.0)))
            for codes in regression.group:
                marks = sparse.eye_array(np.ptp(codes) + 1, format="csr")[codes - codes.min()]
                groups.append((*self._both(marks), (0.0, scale, scale)))
        if not groups:
            return _no_effects()
        alone, against, spreads = zip(*groups, strict=True)
        group = np.arange(len(groups)).repeat([lines.shape[1] for lines in alone])
        lines = sparse.hstack(alone + against if regression else alone)
        return effects(lines, group, np.array(spreads))

    def _both(self, columns: Any) -> tuple[Any, Any]:
        """Return lines for some columns alone, and with each owner's matrices giving way."""
        by_source, owner = sparse.csr_array(columns)[self.example], self.problem.owner
        by_owner = averager(owner, np.arange(len(owner)), (len(self.problem.level), len(owner)))
        mean = by_owner @ (by_source * self.structure.detailed)
        return self._lines(by_source, 0 * mean), self._lines(by_source - mean[owner], -mean)

    def _variables(self, state: State) -> Arrays:
        s, tilts, odds = self.structure, state.tilts, state.scalars[REPEAT_ODDS]
        found = {
            "typical": state.typical if s.by_level else state.typical[0],
            "likeness": _concentration(state.ways),
            "ways": state.ways.rows,
        }
        if s.detailed:
            found |= {"evenness": _concentration(state.habit), "habit": state.habit.rows}
            found["confusion"] = state.confusion.rows.reshape(-1, s.n_classes, s.n_classes)
            found |= {} if s.concentration else {"concentration": _concentration(state.confusion)}
        if s.n_pools:
            found |= {"mixing": _concentration(state.pools), "pool_shares": state.pools.rows}
        if len(self.problem.items.votes) > 1:
            found["pull"] = state.scalars[PULL]
        if len(self.problem.items.heard) > 1:
            side = state.scalars[SIDE_ODDS]
            found |= {"disputed": state.kind_shares[0, 1], "camp_misled": side / (1 + side)}
        if s.repeats:
            found["repeat"] = odds / (1 + odds)
        z, levels = tilts.value / tilts.sd[tilts.group], self.problem.centred
        if s.tilted:
            found |= {"level_sd": tilts.sd[0], "level_z": z[:levels]}
        if regression := s.regressions.get("accuracy"):
            end = levels + len(regression.predictors)
            if regression.predictors:
                found["accuracy_beta"] = tilts.value[levels:end]
            if groupings := len(regression.groupings):
                found |= {"accuracy_group_sd": tilts.sd[-groupings:], "accuracy_group_z": z[end:]}
        return found


class OneCoinSampler(_LabelSampler):
    """The sampler of `OneCoin`, in which a rater at a level owns an accuracy."""

    def _rows(self, structure: Any) -> int:
        return 0

    def _problem(self, structure: RaterStructure, priors: Priors) -> Problem:
        # Each rater is an owner at their usual level, even with no labels, and at any other.
        data, usual = self.data, structure.usual_level
        rater = np.append(data.rater, np.arange(data.n_raters))
        level = np.append(usual[data.rater] if self._rows(structure) else data.level, usual)
        owner, example = distinct(rater, level := level * structure.by_level)
        self.rater = rater[example]
        problem = self._plain_problem(structure, priors, owner[: len(data)], level[example])
        habit = np.tile(np.arange(structure.n_classes), (len(self.rater), 1))
        return problem._replace(habit=habit, skill_prior=_pair(priors["skill"]))

    def _started(self, state: State, priors: Priors) -> State:
        classes, raters = self.data.n_classes, self.data.n_raters
        scale, first = priors["rater_sd"]["sigma"], 1 - (1 - _FIRST_SKILL) * (1 - 1 / classes)
        lines = sparse.eye_array(raters, format="csr")[self.rater]
        state.ways.rows[:] = first, 1 - first
        return state._replace(
            habit=_layer((1 - np.eye(classes)) / (classes - 1), None),
            base=np.full(len(state.typical), logit(first)),
            offsets=effects(lines, np.zeros(raters, int), np.array([0.0, scale, scale])),
        )

    def _tilts(self, structure: Any, priors: Priors) -> Effects:
        return _no_effects()

    def _variables(self, state: State) -> Arrays:
        chance, (sd,) = 1 / self.data.n_classes, state.offsets.sd
        skill = (1 / (1 + np.exp(-state.base)) - chance) / (1 - chance)
        skill = skill if self.structure.by_level else skill[0]
        return {"skill": skill, "rater_sd": sd, "rater_z": state.offsets.value / sd}


class DawidSkeneSampler(OneCoinSampler):
    """The sampler of `DawidSkene`."""

    def _rows(self, structure: Any) -> int:
        return structure.n_classes * len(structure.coords["subtype"])

    def _problem(self, structure: RaterStructure, priors: Priors) -> Problem:
        mass = np.full(len(structure.coords["subtype"]), float(priors["subtype_shares"]["a"]))
        return super()._problem(structure, priors)._replace(kind_prior=mass)

    def _started(self, state: State, priors: Priors) -> State:
        state, mass = super()._started(state, priors), priors["mistakes"]["a"]
        if (others := self.data.n_classes - 1) == 1:
            return state
        return state._replace(habit=layer(state.habit.means, math.log(mass * others), 0.0))

    def _tilts(self, structure: Any, priors: Priors) -> Effects:
        if not structure.tilted:
            return _no_effects()
        prior, group = priors["level_effect"], np.zeros(self.data.n_levels, int)
        return effects(self._level_lines(), group, np.array([prior["mu"], prior["sigma"], 0.0]))

    def _variables(self, state: State) -> Arrays:
        dims, classes = self.structure.dims, self.data.n_classes
        shape = self.data.n_raters, *[-1] * ("subtype_shares" in dims), classes, classes
        found = super()._variables(state) | {"concentration": _concentration(state.confusion)}
        optional = {
            "confusion": state.confusion.rows.reshape(shape),
            "mistakes": state.habit.rows[~np.eye(classes, dtype=bool)].reshape(classes, -1),
            "level_effect": state.tilts.value,
            "subtype_shares": state.kind_shares[0],
        }
        return found | {name: values for name, values in optional.items() if name in dims}

    def draws(
        self, rng: np.random.Generator, structure: Any, state: State, count: int, sweeps: int
    ) -> Arrays:
        """Return positions, with any subtypes in a random order."""
        found = super().draws(rng, structure, state, count, sweeps)
        return shuffled(found, rng) if "subtype_shares" in found else found


def _index(values: Any) -> Any:
    """Return positions that compiled code need not test for a sign."""
    return np.ascontiguousarray(values, dtype=np.uint32)


def _codes(values: Any) -> Codes:
    return np.array(values, dtype=np.int64)


def _pair(prior: Prior) -> Floats:
    return np.array([prior["alpha"], prior["beta"]], dtype=float)


def _layer(means: Floats, prior: Prior | None) -> Layer:
    """Return a layer with this prior of its concentration, or one whose rows are their means."""
    return layer(means, prior["mu"], prior["sigma"]) if prior else layer(means, math.inf, 0.0)


def _concentration(found: Layer) -> Floats:
    return found.scalars[CONCENTRATION]


def _no_effects() -> Effects:
    return effects(sparse.csc_array((0, 0)), np.zeros(0, int), np.empty((0, 3)))


# Beyond this many slots in all, drawing the items' classes is cheaper than summing them out. It
# mixes well there too, since patterns are many only when items have many labels.
_MOST_SUMMED_SLOTS = 2000
# Given the classes a sweep over the skills costs next to nothing, so take several.
_SWEEPS = 3
# A slice's first bracket spans this many posterior standard deviations.
_BRACKET = 10.0
_LEAST_TUNING = 10


@dataclass
class _Walk:
    """The levels' skills, the directions of their slices, and the path that tuning has taken."""

    skill: Floats
    directions: Floats
    path: list[Floats]


class ExpertiseSampler(Sampler[_Walk]):
    """Slice-samples the levels' skills along the posterior's own axes, on distinct patterns."""

    budget = 0
    patterns: Patterns

    def __init__(self, data: Labels) -> None:
        self.data = data

    @classmethod
    def reads(cls, prior: Any, default: Prior) -> bool:
        """Accept a Dirichlet prior with a parameter for each gap, too."""
        dirichlet = isinstance(prior, Prior) and prior.family == default.family == "Dirichlet"
        return (dirichlet and list(prior.parameters) == ["a"]) or super().reads(prior, default)

    def length(self, structure: Any) -> Mapping[str, int]:
        """Return a short run, as the draws are nearly independent."""
        return {"draws": 400, "tune": 90, "chains": 4}

    def init(self, structure: Any, priors: Priors, rng: np.random.Generator) -> _Walk:
        """Return random skills, in their order."""
        data, ordered = self.data, self.data.n_ordered_levels
        if "patterns" not in vars(self):
            gaps = np.array(priors["gaps"]["a"] if ordered else 1.0)
            if gaps.shape not in ((), (ordered + 1,)):
                raise DataError(
                    f"The prior of gaps needs one number, or {ordered + 1} for {ordered} ordered "
                    f"levels, not {gaps.tolist()}."
                )
            found = self.patterns = vote_patterns(data, structure.shares)
            arrays = found.votes, found.prior, found.count, found.gold_right, found.total
            votes, prior, counts, right, total = (np.array(a, float, order="C") for a in arrays)
            gaps, blank = np.full(ordered + 1, gaps, float), _pair(priors["unstated_skill"])
            self.target = Target(votes, prior, counts, right, total, gaps, blank, data.n_classes)
            self.visits = votes.size + 1
        skill = rng.uniform(0.05, 0.95, data.n_levels)
        skill[:ordered].sort()
        return _Walk(skill, np.eye(len(skill)), [])

    def step(
        self, rng: np.random.Generator, structure: Any, state: _Walk, sweeps: int, tuning: int
    ) -> None:
        """Walk on. Tuning turns the directions of the slices, after a third and at its end."""
        self._walk(rng, state, 0 if tuning else sweeps)
        for _ in range(sweeps if tuning else 0):
            state.path.append(self._walk(rng, state, 1)[0])
            path = state.path[len(state.path) // 3 :]
            if len(state.path) in (tuning // 3, tuning) and len(path) >= _LEAST_TUNING:
                # The posterior's own axes join the levels', as it may be a ridge or in a corner.
                variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(np.transpose(path))))
                own = (axes * np.sqrt(np.abs(variances))).T
                state.directions = _BRACKET * np.vstack([own, np.diag(np.std(path, axis=0))])

    def position(self, state: _Walk) -> Arrays:
        """Return the free variables, by their PyMC names."""
        return self._named(state.skill)

    def draws(
        self, rng: np.random.Generator, structure: Any, state: _Walk, count: int, sweeps: int
    ) -> Arrays:
        """Return positions from one compiled walk."""
        return self._named(self._walk(rng, state, count * sweeps)[sweeps - 1 :: sweeps])

    def _named(self, skill: Floats) -> Arrays:
        ordered = self.data.n_ordered_levels
        found = {"gaps": np.diff(skill[..., :ordered], prepend=0, append=1)} if ordered else {}
        return found | ({"unstated_skill": skill[..., -1]} if self.data.has_blank_level else {})

    def _walk(self, rng: np.random.Generator, state: _Walk, steps: int) -> Floats:
        target, skill = self.target, state.skill
        if target.prior.size <= _MOST_SUMMED_SLOTS or not steps:
            return walk(skill, state.directions, int(steps), target, rng)
        # Alternate between drawing how many items of each pattern fall in each slot, and skills.
        path, votes = np.empty((steps, len(skill))), target.votes
        bare = target._replace(votes=votes[:0], prior=target.prior[:0], counts=target.counts[:0])
        for step in range(steps):
            proba = self.patterns.slot_proba(1 - (1 - 1 / target.n_classes) * (1 - skill))
            drawn = rng.multinomial(self.patterns.count, proba)
            right = target.right + drawn.ravel() @ votes.reshape(-1, len(skill))
            path[step] = walk(skill, state.directions, _SWEEPS, bare._replace(right=right), rng)[-1]
        return path
