"""The fast engines of `OneCoin` and `DawidSkene`."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit, logit

from bayescal.core.types import Arrays, Codes, Floats
from bayescal.crowd.gibbs.confusion_chain import (
    CoinChain,
    LevelChain,
    MatrixChain,
    make_problem,
    make_votes,
    shuffle_subtypes,
)
from bayescal.crowd.gibbs.engine import LabelEngine, gathered
from bayescal.crowd.mixture import (
    UNSEEN,
    Given,
    Mixture,
    Mixtures,
    distinct_sources,
    one_coin,
)
from bayescal.crowd.models.grouping import Grouping
from bayescal.data import Labels
from bayescal.inference import Posterior, Sampling
from bayescal.samplers.driver import Pace, run_chains

if TYPE_CHECKING:
    from bayescal.crowd.models.dawid_skene import DawidSkene
    from bayescal.crowd.models.pooled import PooledModel

_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(21)
#: By default a chain makes as many steps as visit about this many labels, within limits.
_LABEL_VISITS = 11 * 10**6
_FEWEST_DRAWS, _MOST_DRAWS = 250, 1000
#: Beyond these many visits a step, two chains run, which halves the discarded steps.
_LARGE, _HUGE = 100_000, 600_000
#: Matrices are drawn only to be stored, so storing fewer than the budget allows saves time.
_MOST_VALUES = 2 * 10**6
_ENOUGH_DRAWS = 500


class OneCoinEngine(LabelEngine["PooledModel"]):
    """Draws the items' classes, and moves the accuracies given the counts of right answers."""

    def length(self, model: "PooledModel", data: Labels) -> Mapping[str, int]:
        """Return a length that falls as the labels grow."""
        return _length(data)

    def sample(self, model: "PooledModel", data: Labels, sampling: Sampling) -> Posterior:
        """Return the draws, with the class probabilities of every sweep."""
        return _sample(CoinChain, model, data, sampling, model._grouping(data))

    def mixtures(
        self, model: "PooledModel", fitted: Labels, posterior: Posterior, given: Given
    ) -> Mixtures:
        """Return mixtures in which errors fall evenly."""
        rater, level, source = distinct_sources(given.rater, given.level)
        grouping, classes = model._grouping(fitted), fitted.n_classes

        def at(point: Arrays) -> Mixture:
            accuracy = _accuracy(point, grouping, classes, rater, level)
            return Mixture(point["shares"], one_coin(accuracy, classes))

        return Mixtures(posterior, at, source, len(rater))


class DawidSkeneEngine(LabelEngine["DawidSkene"]):
    """Draws the items' classes with the confusion matrices integrated out, where it can."""

    def length(self, model: "DawidSkene", data: Labels) -> Mapping[str, int]:
        """Return a length that falls as the labels grow."""
        length = _length(data)
        if model.subtypes == 1 and not model._pairs(data):
            return length
        # Subtypes start at random, and matrices by level are not integrated out: both settle later.
        return {**length, "tune": max(120, length["draws"] // 6)}

    def sample(self, model: "DawidSkene", data: Labels, sampling: Sampling) -> Posterior:
        """Return the draws, with the class probabilities of every sweep."""
        if pairs := model._pairs(data):
            start = partial(LevelChain, pairs=pairs, prior=model._prior("level_effect"))
            return _sample(start, model, data, sampling, pairs, model.subtypes)
        return _sample(MatrixChain, model, data, sampling, model._grouping(data), model.subtypes)

    def complete(
        self, model: "DawidSkene", data: Labels, posterior: Posterior, seed: int
    ) -> Posterior:
        """Add the class probabilities, and shuffle NUTS's subtypes if their prior lets it."""
        if posterior.engine == "nuts" and model.subtypes > 1:
            default = self.written_for.default_priors["subtype_shares"]
            if self.reads(model._prior("subtype_shares"), default):
                posterior = replace(
                    posterior, draws={k: np.array(v) for k, v in posterior.draws.items()}
                )
                shuffle_subtypes(posterior.draws, np.random.default_rng(seed))
        return super().complete(model, data, posterior, seed)

    def mixtures(
        self, model: "DawidSkene", fitted: Labels, posterior: Posterior, given: Given
    ) -> Mixtures:
        """Return mixtures of the raters' own matrices, and the expected one for a newcomer."""
        rater, level, source = distinct_sources(given.rater, given.level)
        grouping, pairs, classes = model._grouping(fitted), model._pairs(fitted), fitted.n_classes
        right, new, repeat = np.eye(classes), rater == UNSEEN, (model.subtypes, 1)

        def at(point: Arrays) -> Mixture:
            response = point["confusion"][rater].reshape(len(rater), -1, classes).astype(float)
            if new.any():
                hit = _accuracy(point, grouping, classes, rater[new], level[new])[:, None, None]
                wrong = 1 - right
                wrong[right == 0] = np.ravel(point.get("mistakes", 1.0))
                response[new] = np.tile(hit * right + (1 - hit) * wrong, repeat)
            if pairs:
                effect = point["level_effect"] - pairs.level_shares @ point["level_effect"]
                effect = np.where(level == UNSEEN, 0.0, effect[level])[:, None, None]
                response *= np.exp(effect * np.tile(right, repeat))
                response /= response.sum(axis=2, keepdims=True)
            weights = np.outer(point.get("subtype_shares", 1.0), point["shares"]).ravel()
            return Mixture(weights, response, model._classes(fitted))

        return Mixtures(posterior, at, source, len(rater))


def _visits(data: Labels) -> int:
    # A step visits every label, and a row of a confusion matrix costs as much as 25 labels.
    return len(data) + 25 * data.n_raters * data.n_classes


def _length(data: Labels) -> dict[str, int]:
    visits = _visits(data)
    if visits > _LARGE:
        draws = 500 if visits < _HUGE else 350
        return {"draws": draws, "tune": draws // 5, "chains": 2}
    draws = int(np.clip(_LABEL_VISITS // visits, _FEWEST_DRAWS, _MOST_DRAWS))
    return {"draws": draws, "tune": max(60, draws // 10), "chains": 4}


def _sample(
    start: Callable[..., CoinChain],
    model: "PooledModel",
    data: Labels,
    sampling: Sampling,
    sources: Grouping,
    subtypes: int = 1,
) -> Posterior:
    grouping = model._grouping(data)
    priors = {name: model._prior(name) for name in model._engine.written_for.default_priors}
    votes = make_votes(data, sources.source, count_repeats=start is MatrixChain)
    problem = make_problem(data, grouping, priors, votes, len(sources.rater))
    chains = [start(problem, data, grouping, subtypes, rng) for rng in sampling.streams()]
    values = int(np.prod(chains[0].matrices)) + data.n_raters + data.n_classes**2
    enough = max(_ENOUGH_DRAWS, _MOST_VALUES // values)
    step = max(sampling.thinning(4 * values), sampling.draws * sampling.chains // enough)
    draws = run_chains(chains, sampling, Pace(visits=_visits(data), step=step))
    summaries = gathered([chain.now.items.proba for chain in chains])
    dims = {name: axes for name, axes in model._dims(data).items() if name in draws}
    return Posterior(draws=draws, dims=dims, summaries=summaries, step=step)


def _accuracy(
    point: Arrays, grouping: Grouping, classes: int, rater: Codes, level: Codes
) -> Floats:
    """Return the accuracy at one draw, of raters and levels that may be unseen."""
    level, _ = grouping.locate(rater, level)
    typical = logit(1 / classes + (1 - 1 / classes) * np.atleast_1d(point["skill"]))
    accuracy = expit(typical[level] + point["rater_sd"] * point["rater_z"][rater])
    if (rater != UNSEEN).all():
        return accuracy
    spread = expit(typical[:, None] + point["rater_sd"] * _NODES)
    newcomer = np.average(spread, axis=1, weights=_NODE_WEIGHTS)
    newcomer = np.append(newcomer, newcomer @ grouping.level_shares)
    return np.where(rater == UNSEEN, newcomer[level], accuracy)
