"""The fast engine of `Expertise`, which works on distinct vote patterns and not on items."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bayescal.core.errors import DataError
from bayescal.core.types import Arrays, Floats
from bayescal.crowd.estimators import class_shares
from bayescal.crowd.gibbs.engine import LabelEngine
from bayescal.crowd.gibbs.expertise_moves import Target, walk
from bayescal.crowd.mixture import (
    UNSEEN,
    Given,
    Mixture,
    Mixtures,
    affordable_draws,
    one_coin,
)
from bayescal.crowd.patterns import Patterns, vote_patterns
from bayescal.crowd.votes import log_odds, softmax
from bayescal.data import Labels
from bayescal.inference import Posterior, Prior, Sampling
from bayescal.samplers.driver import Pace, run_chains

if TYPE_CHECKING:
    import pymc as pm

    from bayescal.crowd.models.expertise import Expertise

# Beyond this many slots in all, drawing the items' classes is cheaper than summing them out. It
# mixes well there too, since patterns are many only when items have many labels.
_MOST_SUMMED_SLOTS = 2000
# Given the classes a sweep over the skills costs next to nothing, so take several.
_SWEEPS = 3
# A slice's first bracket spans this many posterior standard deviations.
_BRACKET = 10.0
_LEAST_TUNING = 10
_BLOCK_VALUES = 2**20


class ExpertiseEngine(LabelEngine["Expertise"]):
    """Slice-samples the levels' skills, along the posterior's own axes."""

    def reads(self, prior: Any, default: Prior) -> bool:
        """Accept a Dirichlet prior with a parameter for each gap, too."""
        dirichlet = isinstance(prior, Prior) and prior.family == default.family == "Dirichlet"
        return (dirichlet and list(prior.parameters) == ["a"]) or super().reads(prior, default)

    def length(self, model: "Expertise", data: Labels) -> Mapping[str, int]:
        """Return a short run, as the draws are nearly independent."""
        return {"draws": 400, "tune": 90, "chains": 4}

    def sample(self, model: "Expertise", data: Labels, sampling: Sampling) -> Posterior:
        """Return the draws, with the class probabilities."""
        patterns, ordered = _patterns(model, data), data.n_ordered_levels
        blank = model._prior("unstated_skill")
        arrays = patterns.votes, patterns.prior, patterns.count, patterns.gold_right, patterns.total
        votes, prior, counts, right, total = (np.ascontiguousarray(a, dtype=float) for a in arrays)
        gaps, beta = _gap_prior(model, ordered), np.array([blank["alpha"], blank["beta"]])
        target = Target(votes, prior, counts, right, total, gaps, beta, data.n_classes)
        chains = [_Chain(target, sampling.tune, rng) for rng in sampling.streams()]
        skill = run_chains(chains, sampling, Pace(visits=votes.size + 1, budget=0))["skill"]
        draws = {"gaps": np.diff(skill[..., :ordered], prepend=0, append=1)} if ordered else {}
        if data.has_blank_level:
            draws["unstated_skill"] = skill[..., -1]
        posterior = Posterior(draws=draws, dims={"gaps": ("gap",)} if ordered else {})
        return _with_outputs(posterior, patterns, data.n_classes)

    def complete(
        self, model: "Expertise", data: Labels, posterior: Posterior, seed: int
    ) -> Posterior:
        """Add the levels' accuracies and the class probabilities."""
        if posterior.summaries:
            return posterior
        return _with_outputs(posterior, _patterns(model, data), data.n_classes)

    def mixtures(
        self, model: "Expertise", fitted: Labels, posterior: Posterior, given: Given
    ) -> Mixtures:
        """Return mixtures that know a rating by its level alone."""
        level, source = np.unique(given.level, return_inverse=True)
        shares = class_shares(model.shares, fitted)

        def at(point: Arrays) -> Mixture:
            accuracy = np.where(level == UNSEEN, point["accuracy"].mean(), point["accuracy"][level])
            return Mixture(shares, one_coin(accuracy, fitted.n_classes))

        return Mixtures(posterior, at, source, len(level), by_rater=False)

    def nuts_model(self, model: "Expertise", data: Labels) -> "pm.Model":
        """Return the same posterior with one term for each pattern."""
        import pymc as pm
        import pytensor.tensor as pt

        patterns = _patterns(model, data)
        log_prior = np.log(np.maximum(patterns.prior, np.finfo(float).tiny))
        coords = {"level": data.levels, "gap": range(data.n_ordered_levels + 1)}
        with pm.Model(coords=coords) as reduced:
            accuracy = model._accuracy(data)
            log_wrong = pt.log((1 - accuracy) / (data.n_classes - 1))
            weights = pt.log(accuracy) - log_wrong
            scores = pt.logsumexp((patterns.votes * weights).sum(axis=2) + log_prior, axis=1)
            known = (patterns.total * log_wrong + patterns.gold_right * weights).sum()
            pm.Potential("patterns", known + (patterns.count * scores).sum())
        return reduced


class _Chain:
    """Tunes in two stages, each of which ends by turning the directions of the slices."""

    def __init__(self, target: Target, tune: int, rng: np.random.Generator) -> None:
        self.target, self.rng = target, rng
        self.skill = rng.uniform(0.05, 0.95, len(target.total))
        self.skill[: len(target.gaps) - 1].sort()
        self.directions = np.eye(len(self.skill))
        self.stages, self.path = [tune // 3, tune - tune // 3], self._walk(0)

    def tune(self, sweeps: int) -> None:
        while sweeps:
            steps = min(sweeps, self.stages[0] - len(self.path))
            self.path, sweeps = np.vstack([self.path, self._walk(steps)]), sweeps - steps
            if len(self.path) == self.stages[0]:
                self._turn(self.path[self.stages.pop(0) // 4 :])
                self.path = self.path[:0]

    def run(self, draws: int, sweeps: int) -> Arrays:
        return {"skill": self._walk(draws * sweeps)[sweeps - 1 :: sweeps]}

    def _turn(self, path: Floats) -> None:
        if len(path) >= _LEAST_TUNING:
            # The posterior's own axes join the levels', as it may be a ridge or lie in a corner.
            variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(path.T)))
            lengths = np.sqrt(np.abs(variances))
            self.directions = _BRACKET * np.vstack([(axes * lengths).T, np.diag(path.std(axis=0))])

    def _walk(self, steps: int) -> Floats:
        summed = self.target.prior.size <= _MOST_SUMMED_SLOTS
        move = walk if summed else _walk_with_classes
        return move(self.skill, self.directions, int(steps), self.target, self.rng)


def _walk_with_classes(
    skill: Floats, directions: Floats, steps: int, target: Target, rng: np.random.Generator
) -> Floats:
    """Alternate between drawing how many items of each pattern fall in each slot, and skills."""
    path = np.empty((steps, len(skill)))
    votes, counts = target.votes, target.counts.astype(np.int64)
    bare = target._replace(votes=votes[:0], prior=target.prior[:0], counts=target.counts[:0])
    for step in range(steps):
        accuracy = 1 - (1 - 1 / target.n_classes) * (1 - skill)
        proba = _slot_proba(votes, target.prior, accuracy, target.n_classes)
        drawn = rng.multinomial(counts, proba)
        right = target.right + drawn.ravel() @ votes.reshape(-1, len(skill))
        path[step] = walk(skill, directions, _SWEEPS, bare._replace(right=right), rng)[-1]
    return path


def _slot_proba(votes: Floats, prior: Floats, accuracy: Floats, n_classes: int) -> Floats:
    """Return the probability that each slot holds the true class, for any stack of accuracies."""
    weights = log_odds(np.minimum(accuracy, 1 - 1e-16), n_classes)
    with np.errstate(divide="ignore"):
        return softmax(np.inner(weights, votes) + np.log(prior))


def _patterns(model: "Expertise", labels: Labels) -> Patterns:
    return vote_patterns(labels, class_shares(model.shares, labels))


def _gap_prior(model: "Expertise", ordered: int) -> Floats:
    given = np.array(model._prior("gaps")["a"] if ordered else 1.0)
    if given.shape not in ((), (ordered + 1,)):
        raise DataError(
            f"The prior of gaps needs one number, or {ordered + 1} for {ordered} ordered "
            f"levels, not {given.tolist()}."
        )
    return np.full(ordered + 1, given)


def _with_outputs(posterior: Posterior, patterns: Patterns, n_classes: int) -> Posterior:
    draws = posterior.draws
    skills = [draws["gaps"].cumsum(axis=2)[..., :-1]] if "gaps" in draws else []
    skills += [draws["unstated_skill"][..., None]] if "unstated_skill" in draws else []
    accuracy = 1 / n_classes + (1 - 1 / n_classes) * np.concatenate(skills, axis=2)
    some = accuracy.reshape(-1, accuracy.shape[-1])
    some = some[:: len(some) // affordable_draws(patterns.prior.size, len(some))]
    blocks = np.array_split(some, 1 + len(some) * patterns.prior.size // _BLOCK_VALUES)
    total = sum(
        _slot_proba(patterns.votes, patterns.prior, block, n_classes).sum(axis=0)
        for block in blocks
    )
    return replace(
        posterior,
        draws={"accuracy": accuracy, **draws},
        dims={"accuracy": ("level",), **posterior.dims},
        summaries={"proba": patterns.by_item(np.divide(total, len(some)))},
    )
