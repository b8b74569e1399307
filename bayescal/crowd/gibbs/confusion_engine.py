"""Hands labels to the kernel of `OneCoin` and `DawidSkene`, and names what comes back."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit

from bayescal.core.types import Arrays, Codes, Floats
from bayescal.crowd.gibbs.confusion_moves import Priors, Trace, run_chain
from bayescal.crowd.gibbs.item_moves import Votes
from bayescal.crowd.gibbs.level_moves import Tilt
from bayescal.crowd.gibbs.skill_moves import Population
from bayescal.crowd.models.grouping import Grouping
from bayescal.crowd.votes import gold_codes, vote_counts
from bayescal.data import Labels
from bayescal.inference.priors import Prior
from bayescal.inference.sampling import Sampling

#: Matrices are drawn only to be stored, so storing fewer than the budget allows saves time.
_MOST_VALUES = 2 * 10**6
_ENOUGH_DRAWS = 500


def sample(
    labels: Labels,
    grouping: Grouping,
    pairs: Grouping | None,
    priors: Mapping[str, Prior],
    subtypes: int,
    sampling: Sampling,
) -> tuple[Arrays, Floats, int]:
    """Return the stored draws, each chain's class probabilities, and the thinning.

    Without a prior for the concentration the model is `OneCoin`. `pairs` are the raters at each
    level, if levels tilt the matrices of `grouping`.
    """
    one_coin = "concentration" not in priors
    n_classes, chains = labels.n_classes, sampling.chains
    matrices = (0 if one_coin else len(grouping.rater), subtypes, n_classes, n_classes)
    values = int(np.prod(matrices)) + labels.n_raters + n_classes**2
    thin = max(
        sampling.thinning(4 * values),
        sampling.draws * chains // max(_ENOUGH_DRAWS, _MOST_VALUES // values),
    )
    stored = (chains, -(-sampling.draws // thin))
    trace = Trace(
        proba=np.zeros((chains, labels.n_items, n_classes)),
        shares=np.empty((*stored, n_classes)),
        subtype_shares=np.empty((*stored, subtypes)),
        base=np.empty((*stored, grouping.n_levels)),
        rater_sd=np.empty(stored),
        rater_z=np.empty((*stored, labels.n_raters)),
        mistakes=np.empty((*stored, n_classes, n_classes)),
        concentration=np.empty(stored),
        level_effect=np.empty((*stored, pairs.n_levels if pairs else 0)),
        confusion=np.empty((*stored, *matrices), dtype=np.float32),
    )
    votes = _votes(labels, (pairs or grouping).source, one_coin or pairs is not None)
    tilt = _tilt(pairs, priors)
    population = _population(grouping, priors, n_classes)
    numbers = _numbers(priors)
    tally = vote_counts(labels)
    # Where raters are few for their labels, moving them is cheap beside a sweep of the items.
    rounds = int(np.clip(len(labels) // (15 * len(grouping.rater) * n_classes**2), 1, 3))

    def run(chain: int, rng: np.random.Generator) -> None:
        start = (tally + rng.random(tally.shape)).argmax(axis=1)
        start = np.where(votes.gold < 0, start, votes.gold)
        state = (rng.integers(subtypes, size=len(start)) * n_classes + start).astype(np.uint32)
        out = Trace(*(array[chain] for array in trace))
        length = int(sampling.tune), int(sampling.draws), int(thin), rounds
        run_chain(rng, votes, population, tilt, numbers, one_coin, state, *length, out)

    sampling.map_chains(run)
    draws = _named(trace, grouping, one_coin)
    if pairs:
        draws["level_effect"] = trace.level_effect + priors["level_effect"]["mu"]
    return draws, trace.proba, thin


def _votes(labels: Labels, source: Codes, fixed_matrices: bool) -> Votes:
    cell = source * labels.n_classes + labels.label

    def earlier(codes: Codes) -> NDArray[np.float32]:
        # With fixed matrices, a rater's second label of an item learns nothing from the first.
        if fixed_matrices:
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


def _tilt(pairs: Grouping | None, priors: Mapping[str, Prior]) -> Tilt:
    if pairs is None:
        return Tilt(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0), 1.0)
    return Tilt(pairs.rater, pairs.level, pairs.level_shares, priors["level_effect"]["sigma"])


def _population(grouping: Grouping, priors: Mapping[str, Prior], n_classes: int) -> Population:
    return Population(
        rater=grouping.rater.astype(np.int64),
        level=grouping.level.astype(np.int64),
        rater_start=np.searchsorted(grouping.rater, np.arange(grouping.n_raters + 1)),
        rater_group=grouping.level_group[grouping.usual_level],
        level_group=grouping.level_group,
        chance=1 / n_classes,
        skill_alpha=priors["skill"]["alpha"],
        skill_beta=priors["skill"]["beta"],
        sd_scale=priors["rater_sd"]["sigma"],
    )


def _numbers(priors: Mapping[str, Prior]) -> Priors:
    def number(name: str, parameter: str) -> float:
        return priors[name][parameter] if name in priors else 1.0

    return Priors(
        shares=number("shares", "a"),
        subtype_shares=number("subtype_shares", "a"),
        mistakes=number("mistakes", "a"),
        concentration_mu=number("concentration", "mu"),
        concentration_sigma=number("concentration", "sigma"),
    )


def _named(trace: Trace, grouping: Grouping, one_coin: bool) -> Arrays:
    """Express a trace in the variables of the PyMC model."""
    n_classes = trace.shares.shape[-1]
    skill = (n_classes * expit(trace.base) - 1) / (n_classes - 1)
    draws = {
        "shares": trace.shares,
        "skill": skill if grouping.by_level else skill[..., 0],
        "rater_sd": trace.rater_sd,
        "rater_z": trace.rater_z,
    }
    if one_coin:
        return draws
    draws |= {"concentration": trace.concentration, "confusion": trace.confusion[:, :, :, 0]}
    if n_classes > 2:
        wrong = trace.mistakes[..., ~np.eye(n_classes, dtype=bool)]
        draws["mistakes"] = wrong.reshape(*trace.shares.shape, n_classes - 1)
    if trace.subtype_shares.shape[-1] > 1:
        draws |= {"subtype_shares": trace.subtype_shares, "confusion": trace.confusion}
    return draws
