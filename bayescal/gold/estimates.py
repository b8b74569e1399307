"""Rates and means of groups of items, and their differences, as tables that say what they assume.

Each is for the source of the items, and so allows for their being a sample, and for their cluster.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from html import escape
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, sparse

from bayescal.core.errors import DataError, DataWarning, ResultWarning, warn
from bayescal.core.types import Arrays, Codes, Floats, Mask
from bayescal.core.validation import tails
from bayescal.core.wording import counted, listed, option, quoted
from bayescal.data import Labels, Scores
from bayescal.data.coding.classes import match
from bayescal.data.labels import NO_GOLD
from bayescal.gold.correction import known_scores
from bayescal.gold.intervals import UNBOUNDED, Mean, missed, worth
from bayescal.gold.sampling import LEAST_GOLD, groups_of, order_key, strata, unlikeness

_SHARE = (0.0, 1.0)
_UNLIKE_Z = 4.0
#: Scores that pile up so at their highest or lowest value show that the scale ends there.
_PILED = 0.02
_EDGE, _TINY = 1e-7, 1e-12

_RANDOM = "assume only that the gold items are a random sample."
_DESIGNED = "assume only that the gold items were drawn at random, with the chances given."
_SAY_SO = (
    f"If those items are a random sample, say so with {option('gold_is_random')}, for intervals "
    "that hold however the raters err."
)
_REMEDY = (
    "For intervals that hold however the raters err, give gold for a random sample of the items, "
    f"with {option('gold_is_random')}."
)


class Estimates(pd.DataFrame):
    """A DataFrame that is shown with ``attrs["assumes"]`` beneath it."""

    def __repr__(self) -> str:
        return f"{super().__repr__()}\n{self.attrs['assumes']}"

    def _repr_html_(self) -> str:
        return f"{self.to_html(max_rows=60)}<p>{escape(self.attrs['assumes'])}</p>"


class Difference(pd.Series):
    """A Series that is shown with ``attrs["assumes"]`` beneath it."""

    def __repr__(self) -> str:
        return f"{self.to_string()}\n{self.attrs['assumes']}"


@dataclass(frozen=True, eq=False)
class _Parts:
    """A group's estimate as weighted sums, before its items are put into clusters.

    Attributes
    ----------
    value : float
        The estimate.
    seen : numpy.ndarray
        The items that stand for the truth: those with gold, or else all.
    error, weight : numpy.ndarray
        For each of them, its deviation and its share of the group.
    leverage : numpy.ndarray or float
        Its share of the mean from which it deviates.
    moments : pair of float
        The truth's variance, and its third central moment divided by that.
    shared : numpy.ndarray
        As in `Mean`.
    predicted : numpy.ndarray or float
        With gold, the deviation of every item's prediction.
    guessed : numpy.ndarray or float
        How much of `value`, and of the rest of the scale, rests on no rating.
    """

    value: float
    seen: Codes
    error: Floats
    weight: Floats
    leverage: Floats | float
    moments: tuple[float, float]
    shared: Floats
    predicted: Floats | float = 0.0
    guessed: Floats | float = 0.0


@dataclass(eq=False, kw_only=True)
class Estimator(ABC):
    """A way to estimate the means of groups of items.

    Attributes
    ----------
    data : Labels or Scores
        The ratings, with their covariates and cluster.
    known : numpy.ndarray
        For each item, whether its truth is known.
    scale : pair of float
        The least and the most that the truth can be.
    assumes : str
        What the intervals rest on, as the end of a sentence about them.
    ci_prob : float
        Their probability.
    """

    data: Labels | Scores
    known: Mask
    scale: tuple[float, float]
    assumes: str
    ci_prob: float

    def table(self, by: Hashable | None) -> pd.DataFrame:
        """Estimate the mean of all items, or of each group."""
        index, groups = groups_of(self.data, by)
        clusters, rows = self.data.clusters(of="item"), []
        for items, parts in zip(groups, self._parts(index, groups), strict=True):
            bounds = self._mean(items, parts, clusters).bounds(self._tail)
            counts = len(items), self.known[items].sum(), self._worth(items, parts)
            rows.append((parts.value, *bounds, *counts))
        name = "rate" if isinstance(self.data, Labels) else "mean"
        table = Estimates(rows, index, [name, "lower", "upper", "n", "n_gold", "worth"])
        table.attrs["assumes"] = self._assumed(table["worth"].sum())
        return table

    def difference(
        self, by: Hashable, groups: Sequence[Any] | None, paired_on: Hashable | None
    ) -> pd.Series:
        """Estimate the first group's mean less the second's."""
        if by is None:
            raise DataError("A difference needs by=, the covariate that tells the groups apart.")
        index, members = groups_of(self.data, by)
        chosen = two_of(index, groups)
        members, units = [members[at] for at in chosen], self.data.clusters(of="item")
        if paired_on is not None:
            members, units = _paired(self.data, members, paired_on, units)
        both = list(zip(members, self._parts(index[chosen], members), strict=True))
        gap = self._mean(*both[0], units) - self._mean(*both[1], units)
        found = Difference([gap.value, *gap.bounds(self._tail)], ["difference", "lower", "upper"])
        found.attrs["worth"] = sum(self._worth(*one) for one in both)
        found.attrs["assumes"] = self._assumed(found.attrs["worth"])
        return found

    @abstractmethod
    def _parts(self, index: pd.Index, groups: list[Codes]) -> list[_Parts]:
        """Estimate each group's mean."""

    @property
    def _tail(self) -> float:
        return tails(self.ci_prob)[1]

    def _mean(self, items: Codes, parts: _Parts, units: Codes | None) -> Mean:
        """Put the items into their `units`, and allow for how few those are."""
        unit = _units(items, units)
        codes, seen = np.unique(unit, return_inverse=True)[1], parts.seen
        weight = np.bincount(codes[seen], parts.weight)
        # A cluster's deviation from a mean that includes it is too small (Bell and McCaffrey 2002).
        own = _unbiased(parts.weight * parts.error, np.maximum(parts.leverage, weight[codes[seen]]))
        influence = np.zeros(len(items))
        influence += _unbiased(parts.predicted / len(items), np.bincount(codes)[codes] / len(items))
        influence[seen] += own

        n_units, n_items = 1 / float(weight @ weight), 1 / float(parts.weight @ parts.weight)
        freedom = max(n_units - 1, 1) if len(seen) > 1 or self.scale != UNBOUNDED else np.nan
        # Rare events may come a cluster at a time. The more are seen, the more the data tell.
        events = (parts.error**2).sum() / (np.ptp(self.scale) ** 2 + _TINY)
        size = n_items / (1 + (n_items / n_units - 1) / (1 + events))
        least = missed(parts.value, self.scale, size, self._tail)
        shown = Mean(parts.value, unit[seen], own, freedom).reach(self._tail)
        unseen = np.maximum(least**2 - shown**2, 0) + np.square(parts.guessed)
        return Mean(parts.value, unit, influence, freedom, parts.shared, unseen, self.scale)

    def _worth(self, items: Codes, parts: _Parts) -> int:
        """Count the gold items of equal width. Clusters would widen both, so they are left out."""
        if len(parts.seen) == 1 or not (parts.moments[0] or self.scale != UNBOUNDED):
            return len(parts.seen)
        found = worth(self._mean(items, parts, None), *parts.moments, self._tail)
        return min(round(found), len(items))

    def _assumed(self, total: int) -> str:
        said = f"The {100 * self.ci_prob:g}% intervals {self.assumes}"
        if self.data.clusters(of="item") is not None:
            said += f" They allow for clusters by {quoted(self.data.cluster)}."
        return f"{said} Gold alone would need {counted(int(total), 'item')} for this width."


@dataclass(eq=False, kw_only=True)
class _PredictionPowered(Estimator):
    """The mean prediction, corrected by its mean error on random gold (PPI++).

    See Angelopoulos, Duchi and Zrnic (2023). The intervals hold however poor the predictions are.
    Designed gold is weighted by its chances, within strata of the order in which it was drawn. That
    is valid whatever the design, and costs nothing where the gold was spread over the order.

    Attributes
    ----------
    truth : numpy.ndarray
        For each item, its gold where that is `known`.
    held_out : numpy.ndarray
        Its prediction, made without its own gold.
    plain : numpy.ndarray
        Its predictions without any gold, as `sample_gold` had them.
    """

    truth: Floats
    held_out: Floats
    plain: Floats

    def _parts(self, index: pd.Index, groups: list[Codes]) -> list[_Parts]:
        chance, key = self.data.gold_chance, order_key(self.plain)
        inverse = np.ones(len(key)) if chance is None else 1 / chance
        self._check(index, groups, inverse)
        stratum = np.full(len(key), -1)
        for items in groups:
            own = 0 if chance is None else strata(key[items], np.flatnonzero(self.known[items]))
            stratum[items] = stratum.max() + 1 + own
        gold = np.flatnonzero(self.known & (stratum >= 0))
        share = np.zeros(len(key))
        share[gold] = inverse[gold] / np.bincount(stratum[gold], inverse[gold])[stratum[gold]]

        def stratum_mean(values: Floats) -> Floats:
            return np.bincount(stratum[gold], (share * values)[gold])[stratum]

        said = self.held_out - stratum_mean(self.held_out)
        weighted = (inverse * said)[gold]
        trust = np.clip(weighted @ self.truth[gold] / (weighted @ said[gold] + _TINY), 0, 1)
        prediction = stratum_mean(self.truth) + trust * said
        size = np.bincount(stratum + 1)[stratum + 1]
        return [self._of(items, prediction[items], share[items], size[items]) for items in groups]

    def _of(self, items: Codes, prediction: Floats, share: Floats, size: Codes) -> _Parts:
        """Sum up a group, given each item's `share` of its stratum's gold and that one's `size`."""
        seen = np.flatnonzero(self.known[items])
        truth, share, size = self.truth[items[seen]], share[seen], size[seen]
        value, weight = float(prediction.mean().clip(*self.scale)), share * size / len(items)
        is_rate = isinstance(self.data, Labels)
        return _Parts(
            value,
            seen,
            error=truth - prediction[seen],
            weight=weight,
            # Part of the noise of a stratum's mean is counted already, among the predictions.
            leverage=(share * size - 1) / (size - 1),
            moments=_share_moments(value) if is_rate else _moments(truth, weight),
            shared=np.zeros(0),
            predicted=_centred(prediction),
        )

    def _check(self, index: pd.Index, groups: list[Codes], inverse: Floats) -> None:
        """Refuse a group with too little gold, and doubt gold that does not look random."""
        clusters, lacking = self.data.clusters(of="item"), []
        for name, items in zip(index, groups, strict=True):
            if len(np.unique(_units(items, clusters)[self.known[items]])) < LEAST_GOLD:
                lacking.append(name)
        if lacking:
            apart = "" if clusters is None else f" that differ in {quoted(self.data.cluster)}"
            raise DataError(
                f"Each group needs at least {LEAST_GOLD} gold items{apart}, but there are fewer "
                f"for {listed(lacking)}. Draw more gold at random, or join some groups."
            )
        if abs(unlikeness(self.held_out, self.known, inverse, groups, clusters)) > _UNLIKE_Z:
            warn(
                "The raters judged the gold items quite unlike the others, so the gold does not "
                "look like a random sample, and the intervals may miss. Draw the gold items at "
                "random from all the items.",
                ResultWarning,
            )


@dataclass(eq=False, kw_only=True)
class _PosteriorShares(Estimator):
    """A class's share by the posterior alone.

    An item's probability is shrunk toward its prior, so a group's mean probability would understate
    how groups differ. The group's mean prior is divided out, and its likeliest share is found.

    Attributes
    ----------
    proba : numpy.ndarray
        Each item's probability of the class.
    draws : numpy.ndarray
        The same under each posterior draw, which carry the doubt about the raters.
    votes : numpy.ndarray
        The share of its labels that name the class, or the known answer.
    prior : numpy.ndarray
        Its probability before its labels are seen.
    """

    proba: Floats
    draws: Floats
    votes: Floats
    prior: Floats

    def _parts(self, index: pd.Index, groups: list[Codes]) -> list[_Parts]:
        swing = self.draws.mean(axis=1, dtype=float, keepdims=True) - self.proba.mean()
        return [self._of(items, swing) for items in groups]

    def _of(self, items: Codes, swing: Floats) -> _Parts:
        proba, usual = self.proba[items], self.prior[items].mean()
        overall, by_draw = (np.clip(usual + by, _EDGE, 1 - _EDGE) for by in (0, swing))

        def slope(share: float, proba: Floats, overall: Any) -> Floats:
            # One more item, at the overall share, settles labels that tell nothing.
            prior = (overall - share) / (share * (1 - share))
            return (_slopes(share, proba, overall) + prior / len(items)).sum(axis=-1)

        share = optimize.brentq(slope, _EDGE**2, 1 - _EDGE**2, args=(proba, overall))
        slopes = _slopes(share, proba, overall)
        information = slopes @ slopes + 1 / (share * (1 - share))
        swings = _centred(slope(share, self.draws[:, items], by_draw)) / np.sqrt(len(self.draws))
        values = len(items) * slopes / information
        parts = _plain(share, values, swings / information, _share_moments(share))
        # What the model makes of items on which no rater said so may be nothing at all.
        sides = np.array([proba, 1 - proba]) + _TINY
        unsaid = sides * [self.votes[items] == 0, self.votes[items] == 1]
        return replace(parts, guessed=unsaid.sum(axis=1) / sides.sum(axis=1) * [share, 1 - share])


@dataclass(eq=False, kw_only=True)
class _RatersMeans(Estimator):
    """The mean score, corrected for harshness. Shrunken qualities would understate a gap.

    Attributes
    ----------
    offsets : numpy.ndarray
        Draws of what is added to each rater's scores.
    """

    data: Scores
    offsets: Floats

    def _parts(self, index: pd.Index, groups: list[Codes]) -> list[_Parts]:
        data, usual = self.data, self.offsets.mean(axis=0, dtype=float)
        weight = 1 / np.diff(data.item_start)[data.item]
        raters = sparse.csr_array((weight, (data.item, data.rater)))
        values = np.bincount(data.item, weight * data.score) + raters @ usual
        swings = (self.offsets - usual) / np.sqrt(len(self.offsets))
        return [
            _plain(
                float(values[items].mean().clip(*self.scale)),
                values[items],
                swings @ raters[items].mean(axis=0),
                _moments(values[items]),
            )
            for items in groups
        ]


def rates_from_gold(
    data: Labels, label: Any, known: Floats, held_out: Floats, plain: Floats, ci_prob: float
) -> Estimator:
    """Estimate the rates of a class from random gold.

    The arrays are by item and class: the known answers, and the arrays of `correction`.
    """
    at = class_code(data, label)
    return _PredictionPowered(
        data=data,
        known=known.any(axis=1) if data.gold is None else data.gold != NO_GOLD,
        scale=_SHARE,
        assumes=_RANDOM if data.gold_chance is None else _DESIGNED,
        ci_prob=ci_prob,
        truth=known[:, at],
        held_out=held_out[:, at],
        plain=plain,
    )


def rates_from_posterior(
    data: Labels,
    label: Any,
    known: Floats,
    proba: Floats,
    draws: Iterable[Floats],
    ci_prob: float,
    prior: Floats | None = None,
) -> Estimator:
    """Estimate the rates of a class without random gold.

    The arrays are by item and class: the known answers, the probabilities and draws of them. These
    are the model's own, since tempered ones would overstate how groups differ. The `prior` is
    needed where it is not the same for all items, as it may know their groups already.
    """
    at, is_known = class_code(data, label), known.any(axis=1)
    if data.reference is None:
        assumes = (
            "assume that the model is right, and that raters err alike in every group. They "
            f"cannot allow for a mistake that the raters share. {_REMEDY}"
        )
    elif is_known.all():
        assumes = "assume only that the reference raters are right."
    else:
        assumes = (
            "assume that the other raters err alike in every group, and whether or not a "
            f"reference rater saw the item. {_SAY_SO}"
        )

    def pinned(values: Floats) -> Floats:
        return np.where(is_known, known[:, at], values)

    return _PosteriorShares(
        data=data,
        known=is_known,
        scale=_SHARE,
        assumes=assumes,
        ci_prob=ci_prob,
        proba=pinned(proba[:, at]),
        draws=np.array([pinned(draw[:, at]).astype(np.float32) for draw in draws]),
        votes=pinned(np.bincount(data.item, data.label == at) / np.bincount(data.item)),
        prior=np.full(len(known), pinned(proba[:, at]).mean()) if prior is None else prior[:, at],
    )


def means_from_gold(data: Scores, stage: Arrays, ci_prob: float) -> Estimator:
    """Estimate mean qualities from known scores, given their correction."""
    truth = data.gold if data.gold_is_random and data.gold is not None else known_scores(data)
    known = ~np.isnan(truth)
    if data.gold_is_random:
        assumes = _RANDOM if data.gold_chance is None else _DESIGNED
    else:
        assumes = f"assume that raters err alike whether or not the truth is known. {_SAY_SO}"
    low, high = _ends(data.score, data.options if data.scale is not None else None)
    if stage["rescaled"].any() or truth[known].min() < low or truth[known].max() > high:
        low, high = _ends(truth[known], None)
    return _PredictionPowered(
        data=data,
        known=known,
        scale=(low, high),
        assumes=assumes,
        ci_prob=ci_prob,
        truth=truth,
        held_out=stage["held_out"],
        plain=stage["plain"],
    )


def means_from_scores(data: Scores, offsets: Floats, ci_prob: float) -> Estimator:
    """Estimate mean qualities without known scores, given draws of what corrects each rater."""
    return _RatersMeans(
        data=data,
        known=np.zeros(data.n_items, dtype=bool),
        scale=_ends(data.score, data.options if data.scale is not None else None),
        assumes="are of the score that a random rater would give. They cannot allow for a bias "
        f"that the raters share. {_REMEDY}",
        ci_prob=ci_prob,
        offsets=offsets,
    )


def class_code(data: Labels, label: Any) -> int:
    """Return the position of a class."""
    (at,) = match([label], data.classes.tolist())
    if at < 0:
        raise DataError(
            f"There is no class {quoted(label)}. The classes are {listed(data.classes)}. Name one "
            f"that nobody chose in {option('classes')} when reading."
        )
    return int(at)


def _ends(scores: Floats, stated: Floats | None) -> tuple[float, float]:
    """Return the ends of the scale, if it is stated or the scores pile up at one of them."""
    if stated is not None:
        return float(stated[0]), float(stated[-1])
    low, high = float(scores.min()), float(scores.max())
    piled = max((scores == low).sum(), (scores == high).sum()) > max(_PILED * len(scores), 2)
    return (low, high) if piled and low < high else UNBOUNDED


def _units(items: Codes, clusters: Codes | None) -> Codes:
    """Return what is sampled independently. A group within one cluster is of that cluster alone."""
    return -1 - items if clusters is None or not np.ptp(clusters[items]) else clusters[items]


def _slopes(share: float, proba: Floats, overall: Any) -> Floats:
    """Return the slope of each item's log-likelihood at a group's `share`."""
    yes, no = proba / overall, (1 - proba) / (1 - overall)
    return (yes - no) / (share * yes + (1 - share) * no)


def _plain(value: float, values: Floats, shared: Floats, moments: tuple[float, float]) -> _Parts:
    n = len(values)
    return _Parts(value, np.arange(n), _centred(values), np.full(n, 1 / n), 1 / n, moments, shared)


def _share_moments(share: float) -> tuple[float, float]:
    return share * (1 - share), (1 - 2 * share) * (0 < share < 1)


def _moments(values: Floats, weight: Floats | None = None) -> tuple[float, float]:
    second, third = (np.average(_centred(values, weight) ** k, weights=weight) for k in (2, 3))
    return float(second), float(third / (second + _TINY))


def _centred(values: Floats, weight: Floats | None = None) -> Floats:
    return values - np.average(values, weights=weight)


def _unbiased(influence: Any, leverage: Floats) -> Floats:
    return influence / np.sqrt(np.maximum(1 - leverage, _TINY))


def two_of(index: pd.Index, groups: Sequence[Any] | None) -> Codes:
    """Return the positions of the two groups to compare."""
    names = index.tolist() if groups is None else groups
    known = f"The values of {quoted(index.name)} are {listed(index)}."
    if not pd.api.types.is_list_like(names) or len(names := list(names)) != 2:
        raise DataError(f"groups= must name the two groups to compare. {known}")
    found = match(names, index.tolist())
    if (found < 0).any():
        raise DataError(f"There is no group {quoted(names[int(found.argmin())])}. {known}")
    if found[0] == found[1]:
        raise DataError(f"groups= names {quoted(names[0])} twice. {known}")
    return found


def _paired(
    data: Labels | Scores, members: list[Codes], paired_on: Hashable, clusters: Codes | None
) -> tuple[list[Codes], Codes]:
    """Keep the items that have a partner in the other group, and join pairs of one cluster."""
    pair = pd.factorize(data.covariate(paired_on, of="item"))[0]
    common = np.intersect1d(*(pair[items] for items in members))
    common = common[common >= 0]
    if len(common) < 2:
        raise DataError(
            f"The groups share {counted(len(common), 'value')} of {quoted(paired_on)}, so they "
            "cannot be paired on it."
        )
    kept = [items[np.isin(pair[items], common)] for items in members]
    if alone := sum(map(len, members)) - sum(map(len, kept)):
        warn(
            f"Left out {counted(alone, 'item')} whose {quoted(paired_on)} the other group lacks.",
            DataWarning,
        )
    if clusters is None:
        return kept, pair
    items = np.concatenate(kept)
    links = sparse.csr_array((np.ones(len(items)), (pair[items], clusters[items])))
    n_units, unit = sparse.csgraph.connected_components(links @ links.T)
    units = np.full(len(pair), n_units)
    units[items] = unit[pair[items]]
    # Pairs that cut across the clusters join them all, and then only the clusters can count.
    return kept, units if np.ptp(units[items]) else clusters
