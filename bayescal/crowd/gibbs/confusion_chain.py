"""A chain of `OneCoin` or `DawidSkene`: its arrays, and their names in the PyMC model."""

import math
from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit

from bayescal.core.types import Arrays, Codes
from bayescal.crowd.gibbs import confusion_sweeps
from bayescal.crowd.gibbs.accuracy_moves import Population
from bayescal.crowd.gibbs.confusion_moves import Priors, Problem, State, Trace
from bayescal.crowd.gibbs.item_moves import Items, Votes
from bayescal.crowd.gibbs.level_moves import Levels
from bayescal.crowd.models.grouping import Grouping
from bayescal.crowd.votes import cross_count, gold_codes, vote_counts
from bayescal.data import Labels
from bayescal.inference.priors import Prior

_FIRST_ACCURACY = 0.75


class CoinChain:
    """A chain of `OneCoin`, which starts from the plain vote."""

    sweep: Callable[..., None] = staticmethod(confusion_sweeps.one_coin)

    def __init__(
        self,
        problem: Problem,
        labels: Labels,
        grouping: Grouping,
        subtypes: int,
        rng: np.random.Generator,
    ) -> None:
        self.problem, self.by_level, self.rng = problem, grouping.by_level, rng
        sources, classes, votes = len(grouping.rater), labels.n_classes, problem.votes
        states = subtypes * classes
        start = (vote_counts(labels) + rng.random((labels.n_items, classes))).argmax(axis=1)
        state = np.where(votes.gold < 0, start, votes.gold)
        state += classes * rng.integers(subtypes, size=len(state))
        cells = (problem.sources * classes, states)
        owner = np.repeat(state, np.diff(votes.item_start))
        items = Items(
            state=state.astype(np.uint32),
            labels=cross_count(votes.cell.astype(np.int64), owner, cells).astype(float),
            items=cross_count((votes.gold >= 0).astype(np.int64), state, (2, states)).astype(float),
            proba=np.zeros((labels.n_items, classes)),
        )
        self.now = State(
            items=items,
            shares=np.ones(classes),
            subtype_shares=np.ones(subtypes),
            weights=np.ones(states),
            base=np.ones(grouping.n_levels),
            offset=np.zeros(grouping.n_raters),
            accuracy=np.full(sources, _FIRST_ACCURACY),
            mistakes=np.full((classes, classes), 1 / (classes - 1)),
            scalars=np.array([0.5, math.exp(problem.priors.concentration_mu), 0.3, 0.0]),
            steps=np.full(grouping.n_levels + 1, 0.2),
            mass=np.zeros((sources * classes, states)),
            updated=np.ones((sources * classes, states)),
            row_mass=np.ones((sources, states)),
            right=np.zeros((sources, states)),
            wrong=np.zeros(sources),
        )
        self.matrices = 0, subtypes, classes, classes
        self.levels: tuple[Levels, ...] = ()

    def tune(self, sweeps: int) -> None:
        """Make sweeps that adapt the proposals, and forget their class probabilities."""
        self._advance(1, sweeps, tuning=True)
        self.now.items.proba.fill(0.0)

    def run(self, draws: int, sweeps: int) -> Arrays:
        """Make more draws."""
        return self._named(self._advance(draws, sweeps, tuning=False))

    def _advance(self, draws: int, sweeps: int, *, tuning: bool) -> Trace:
        now = self.now
        out = Trace(
            shares=np.empty((draws, *now.shares.shape)),
            subtype_shares=np.empty((draws, *now.subtype_shares.shape)),
            base=np.empty((draws, *now.base.shape)),
            rater_sd=np.empty(draws),
            rater_z=np.empty((draws, *now.offset.shape)),
            mistakes=np.empty((draws, *now.mistakes.shape)),
            concentration=np.empty(draws),
            level_effect=np.empty((draws, sum(len(levels.effect) for levels in self.levels))),
            confusion=np.empty((draws, *self.matrices), dtype=np.float32),
        )
        self.sweep(self.rng, self.problem, now, int(sweeps), tuning, out, *self.levels)
        return out

    def _named(self, trace: Trace) -> Arrays:
        classes = trace.shares.shape[-1]
        skill = (classes * expit(trace.base) - 1) / (classes - 1)
        return {
            "shares": trace.shares,
            "skill": skill if self.by_level else skill[:, 0],
            "rater_sd": trace.rater_sd,
            "rater_z": trace.rater_z,
        }


class MatrixChain(CoinChain):
    """A chain of `DawidSkene`."""

    sweep = staticmethod(confusion_sweeps.matrices)

    def __init__(
        self,
        problem: Problem,
        labels: Labels,
        grouping: Grouping,
        subtypes: int,
        rng: np.random.Generator,
    ) -> None:
        super().__init__(problem, labels, grouping, subtypes, rng)
        self.matrices = len(grouping.rater), *self.matrices[1:]

    def _named(self, trace: Trace) -> Arrays:
        draws = super()._named(trace)
        draws |= {"concentration": trace.concentration, "confusion": trace.confusion[:, :, 0]}
        if (classes := trace.shares.shape[-1]) > 2:
            wrong = trace.mistakes[:, ~np.eye(classes, dtype=bool)]
            draws["mistakes"] = wrong.reshape(-1, classes, classes - 1)
        if trace.subtype_shares.shape[-1] > 1:
            draws |= {"subtype_shares": trace.subtype_shares, "confusion": trace.confusion}
            shuffle_subtypes(draws, self.rng)
        return draws


class LevelChain(MatrixChain):
    """A chain of `DawidSkene` where raters answer at several levels of expertise."""

    sweep = staticmethod(confusion_sweeps.matrices_by_level)

    def __init__(
        self,
        problem: Problem,
        labels: Labels,
        grouping: Grouping,
        subtypes: int,
        rng: np.random.Generator,
        *,
        pairs: Grouping,
        prior: Prior,
    ) -> None:
        super().__init__(problem, labels, grouping, subtypes, rng)
        classes, states, self.mean_effect = labels.n_classes, len(self.now.weights), prior["mu"]
        levels = Levels(
            rater=pairs.rater,
            level=pairs.level,
            shares=pairs.level_shares,
            sigma=prior["sigma"],
            effect=np.zeros(pairs.n_levels),
            steps=np.full(pairs.n_levels, 0.2),
            confusion=np.full(self.matrices, 1 / classes, dtype=np.float32),
            counts=np.zeros_like(self.now.mass),
            response=np.zeros((len(pairs.rater) * classes, states)),
            totals=np.ones((len(pairs.rater), states)),
        )
        self.levels = (levels,)

    def _named(self, trace: Trace) -> Arrays:
        return super()._named(trace) | {"level_effect": trace.level_effect + self.mean_effect}


def shuffle_subtypes(draws: Arrays, rng: np.random.Generator) -> None:
    """Renumber in place the subtypes of each draw, at random.

    The numbers are arbitrary, so this leaves the posterior as it is, and chains that differ
    only in their numbering are not taken to disagree.
    """
    shares, confusion = draws["subtype_shares"], draws["confusion"]
    for draw in np.ndindex(shares.shape[:-1]):
        order = rng.permutation(shares.shape[-1])
        shares[draw], confusion[draw] = shares[draw][order], confusion[draw][:, order]


def make_problem(
    labels: Labels, grouping: Grouping, priors: Mapping[str, Prior], votes: Votes, sources: int
) -> Problem:
    """Lay out what all the chains share and none changes."""

    def number(name: str, parameter: str, otherwise: float = 1.0) -> float:
        return priors[name][parameter] if name in priors else otherwise

    who = Population(
        rater=grouping.rater.astype(np.int64),
        level=grouping.level.astype(np.int64),
        rater_start=np.searchsorted(grouping.rater, np.arange(grouping.n_raters + 1)),
        rater_group=grouping.level_group[grouping.usual_level],
        level_group=grouping.level_group,
        chance=1 / labels.n_classes,
        skill_alpha=priors["skill"]["alpha"],
        skill_beta=priors["skill"]["beta"],
        sd_scale=priors["rater_sd"]["sigma"],
    )
    numbers = Priors(
        shares=number("shares", "a"),
        subtype_shares=number("subtype_shares", "a"),
        mistakes=number("mistakes", "a"),
        concentration_mu=number("concentration", "mu", 0.0),
        concentration_sigma=number("concentration", "sigma"),
    )
    # Where raters are few for their labels, moving them is cheap beside a sweep of the items.
    rounds = np.clip(len(labels) // (15 * len(grouping.rater) * labels.n_classes**2), 1, 3)
    return Problem(votes, who, numbers, sources, int(rounds))


def make_votes(labels: Labels, source: Codes, *, count_repeats: bool) -> Votes:
    """Lay out the labels. Repeats matter only where the matrices are integrated out."""
    cell = source * labels.n_classes + labels.label

    def earlier(codes: Codes) -> NDArray[np.float32]:
        if not count_repeats:
            return np.zeros(len(codes), dtype=np.float32)
        key = pd.Series(labels.item * (codes.max() + 1) + codes)
        return key.groupby(key, sort=False).cumcount().to_numpy(np.float32, copy=True)

    return Votes(
        item_start=labels.item_start.astype(np.uint32),
        source=source.astype(np.uint32),
        cell=cell.astype(np.uint32),
        source_repeats=earlier(source),
        cell_repeats=earlier(cell),
        gold=gold_codes(labels).astype(np.int64),
    )
