"""Comparisons not yet made: their chances, the scale of a random rater, and which to make next."""

import heapq
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar
from scipy.special import expit

from bayescal.core.errors import DataError, DataWarning, warn
from bayescal.core.types import Codes, Floats
from bayescal.core.wording import listed
from bayescal.data.comparisons import OUTCOMES, TIE, Comparisons
from bayescal.data.ids import locate
from bayescal.pairwise.outcomes import chances
from bayescal.pairwise.structure import OUTPUTS

# A point estimate is repeated so often, to average over those who stand in for the unknown.
_LEAST_DRAWS = 400
_VALUES_AT_ONCE, _SIMULATED = 1_000_000, 200_000
# Pairs are chosen within blocks of so many items that are near in rank.
_BLOCK = 300


@dataclass(frozen=True)
class Forecast:
    """What a fit expects of new comparisons, with any term of the advantage at zero.

    Attributes
    ----------
    data : Comparisons
        Those that were fitted.
    outputs : mapping of str to numpy.ndarray
        The named outputs, by draw.
    share : numpy.ndarray
        Each rater's chance of being the one picked at random.
    effects : mapping of str to tuple
        For taste and cluster: the `cell_effects` by draw, and the structure's cells.
    """

    data: Comparisons
    outputs: Mapping[str, np.ndarray]
    share: Floats
    effects: Mapping[str, tuple[Floats, Codes]]

    def predict(self, pairs: Any, rng: np.random.Generator) -> pd.DataFrame:
        """Average the chances of a table of new pairs over the draws."""
        data, pairs = self.data, _as_frame(pairs)
        left, right = _items(data, pairs)
        rater = _codes(data.raters, pairs, "rater")
        if "rater" in pairs and data.n_raters > 1 and len(pairs) and (rater < 0).all():
            warn(
                f"None of these raters is in the fit, whose ids look like {listed(data.raters[:3])}"
                ". Each counts as a random rater; drop the column if that is meant.",
                DataWarning,
            )
        groups, cluster = {"taste": (data.rater, rater)}, np.full(len(pairs), -1)
        if "cluster" in self.effects:
            fitted, ids = pd.factorize(data.covariate(data.cluster, "rating"))
            groups["cluster"] = fitted, (cluster := _codes(ids, pairs, data.cluster))
        codes = np.c_[left, right, rater, _levels(data, pairs), cluster]
        _, first, case = np.unique(codes, axis=0, return_index=True, return_inverse=True)

        n_draws = len(self.outputs["quality"])
        draw = np.arange(max(n_draws, _LEAST_DRAWS))[:, None] % n_draws
        # In each draw, a random one of those fitted stands in for an item or rater that was not.
        strangers = rng.permutation(np.resize(rng.permutation(data.n_items), len(draw)))[:, None]
        stand_ins = strangers, np.roll(strangers, 1), self._raters(len(draw), rng)[:, None]
        fresh = self._fresh_effects(draw, rng)
        own = {k: self._cells(k, *v, codes[:, :2].T) for k, v in groups.items() if k in fresh}

        def of(rows: Codes) -> Floats:
            given = zip(codes[rows].T[:3], stand_ins, strict=True)
            who = (np.where(known < 0, other, known) for known, other in given)
            effects = {}
            for name, cells in own.items():
                known = np.subtract(*self._effects_at(name, draw, cells[:, None, rows]))
                effects[name] = np.where(groups[name][1][rows] < 0, fresh[name], known)
            return self._chances(draw, effects, *who, codes[rows, 3]).mean(axis=0)

        parts = np.array_split(first, 1 + len(first) * len(draw) // _VALUES_AT_ONCE)
        found = np.concatenate([of(part) for part in parts])[case.ravel()]
        found /= found.sum(axis=1, keepdims=True)
        if data.has_ties and "tie_width" not in self.outputs:
            # The rule counted a tie as half a win, so ties take as much from either side.
            tie = np.minimum((data.outcome == TIE).mean(), 2 * found[:, 0] * found[:, 2])
            found += np.outer(tie, [-0.5, 1, -0.5])
        return pd.DataFrame(found, index=pairs.index, columns=list(OUTCOMES))

    def steepness(self, rng: np.random.Generator, rows: Codes) -> float:
        """Return the factor that makes a gap in quality the log-odds of a random rater's choice.

        Differences between raters, their tastes and leans, and ties, each of which counts half,
        all flatten that chance. This is the slope of a plain Bradley-Terry fit to the expected
        outcomes of the pairs in these `rows`, shown in either order.
        """
        data, quality = self.data, self.outputs["quality"]
        draw, row = rng.integers(len(quality), size=_SIMULATED), rng.choice(rows, _SIMULATED)
        left, right = rng.permuted(np.stack([data.left[row], data.right[row]]), axis=0)
        rater = self._raters(_SIMULATED, rng)
        found = self._chances(draw, self._fresh_effects(draw, rng), left, right, rater, -1)
        score, gap = found @ [1, 0.5, 0], quality[draw, left] - quality[draw, right]

        def loss(slope: float) -> float:
            return np.mean(np.logaddexp(0, slope * gap) - score * slope * gap)

        return float(minimize_scalar(loss, bounds=(0.01, 5), options={"xatol": 1e-8}).x)

    def _chances(self, draw: Codes, effects: Mapping[str, Any], *who: Any) -> Floats:
        """Return the chances of the outcomes, given left, right, rater and level (or -1)."""
        (left, right, rater, level), outputs, data = who, self.outputs, self.data
        own = {n: v[draw, rater] for n, v in outputs.items() if OUTPUTS.get(n) == "rater"}
        gap = outputs["quality"][draw, left] - outputs["quality"][draw, right]
        gap += effects.get("cluster", 0.0)
        if (factor := outputs.get("level_discrimination")) is not None:
            usual = np.bincount(data.rater, factor.mean(axis=0)[data.level])
            usual /= np.bincount(data.rater)
            gap *= np.where(level < 0, usual[rater], factor[draw, level])
        advantage = own.get("lean", 0.0) + own.get("discrimination", 1.0) * gap
        return chances(advantage + effects.get("taste", 0.0), own.get("tie_width", 0.0))

    def _raters(self, count: int, rng: np.random.Generator) -> Codes:
        """Return so many raters in a random order, each about as often as their `share`."""
        running = self.share.cumsum()
        picks = np.searchsorted(running, (np.arange(count) + 0.5) / count * running[-1])
        return rng.permutation(picks)

    def _fresh_effects(self, draw: Codes, rng: np.random.Generator) -> dict[str, Floats]:
        """Return each family's effect on a new comparison: its effect on a random old one."""
        chance = (self.share / np.bincount(self.data.rater))[self.data.rater]
        row = rng.choice(len(chance), draw.shape, p=chance / chance.sum())
        return {
            name: np.subtract(*self._effects_at(name, draw, cells[:, row]))
            * rng.choice([-1, 1], draw.shape)
            for name, (_, cells) in self.effects.items()
        }

    def _effects_at(self, name: str, draw: Codes, cells: Codes) -> Floats:
        # The draws of free variables may have been thinned more than those of the outputs.
        values = self.effects[name][0]
        return values[draw * len(values) // len(self.outputs["quality"]), cells]

    def _cells(self, name: str, fitted: Codes, group: Codes, sides: Codes) -> Codes:
        """Return the cells of new pairs in known groups, or -1, which is the last: none."""
        data, size = self.data, self.data.n_items + 1
        keys, first = np.unique(fitted * size + [data.left, data.right], return_index=True)
        at = pd.Index(keys).get_indexer((group * size + sides).ravel()).reshape(sides.shape)
        return np.append(self.effects[name][1].ravel()[first], -1)[at]


def best_pairs(draws: Floats, count: int) -> list[tuple[float, int, int]]:
    """Return the gain and items of the most useful pairs, given draws of quality in log-odds."""
    order = np.argsort(draws.mean(axis=0))
    blocks = np.array_split(order, -(-len(order) // _BLOCK))
    return list(islice(heapq.merge(*(_greedy(draws, b) for b in blocks), reverse=True), count))


def _greedy(draws: Floats, items: Codes) -> Iterator[tuple[float, int, int]]:
    """Yield the pairs of some items, each the most useful once those before it are answered.

    The posterior is taken as normal, so an answer shrinks its covariance by a known amount. The
    gain weighs what that does to each gap by how fast the chance of a wrong order falls with it.
    """

    def of_gaps(matrix: Floats) -> Floats:
        return np.diag(matrix)[:, None] + np.diag(matrix) - 2 * matrix

    mean, covariance = draws[:, items].mean(axis=0), np.cov(draws[:, items].T)
    gap, variance = mean[:, None] - mean, of_gaps(covariance) + 1e-12
    chance = expit(gap / np.sqrt(1 + np.pi * variance / 8))
    information = chance * (1 - chance)
    weight = np.exp(-(gap**2) / variance / 2) / np.sqrt(8 * np.pi * variance)
    np.fill_diagonal(weight, 0)
    stakes = covariance @ (np.diag(weight.sum(axis=1)) - weight) @ covariance
    taken = np.tri(len(items), dtype=bool)
    while not taken.all():
        learned = information / (1 + information * of_gaps(covariance))
        gain = np.where(taken, -np.inf, learned * of_gaps(stakes))
        i, j = divmod(int(gain.argmax()), len(items))
        yield float(gain[i, j]), items[i], items[j]
        taken[i, j] = True
        moved, at_stake = covariance[i] - covariance[j], stakes[i] - stakes[j]
        covariance = covariance - learned[i, j] * np.outer(moved, moved)
        cross = learned[i, j] * np.outer(moved, at_stake - gain[i, j] * moved / 2)
        stakes = stakes - cross - cross.T


def _as_frame(pairs: Any) -> pd.DataFrame:
    if hasattr(pairs, "to_pandas") and not isinstance(pairs, pd.DataFrame):
        pairs = pairs.to_pandas()
    if isinstance(pairs, Mapping):
        pairs = pd.DataFrame(pairs)
    if not isinstance(pairs, pd.DataFrame) or not {"left", "right"} <= set(pairs.columns):
        given = listed(pairs.columns) if isinstance(pairs, pd.DataFrame) else type(pairs).__name__
        raise DataError(
            "predict takes a DataFrame with the columns 'left' and 'right', and perhaps 'rater' "
            f"and 'expertise', not {given}."
        )
    return pairs


def _codes(ids: pd.Index, pairs: pd.DataFrame, column: Any) -> Codes:
    """Return the position of each cell of a column among `ids`; -1 if absent, blank or unknown."""
    if column not in pairs:
        return np.full(len(pairs), -1)
    codes, values = pd.factorize(pairs[column])
    return np.append(locate(ids, values), -1)[codes]


def _items(data: Comparisons, pairs: pd.DataFrame) -> tuple[Codes, Codes]:
    cells = pairs[["left", "right"]].to_numpy(dtype=object)
    if (blank := pd.isna(cells).any(axis=1)).any():
        raise DataError(f"An item is blank in the rows {listed(pairs.index[blank])}.")
    left, right = (_codes(data.items, pairs, side) for side in ("left", "right"))
    if (unknown := np.c_[left, right] < 0).any():
        found = (
            f"The fit has no comparisons of {listed(pd.unique(cells[unknown]))}; its items look "
            f"like {listed(data.items[:3])}."
        )
        if unknown.all():
            raise DataError(found)
        warn(f"{found} Each counts as an item picked at random from the fit.", DataWarning)
    return left, right


def _levels(data: Comparisons, pairs: pd.DataFrame) -> Codes:
    if data.expertise is None or "expertise" not in pairs:
        return np.full(len(pairs), -1)
    # Expertise may be given as it was read, or as the level that it was binned into.
    stated, level = data.expertise, _codes(data.levels, pairs, "expertise")
    level_of = np.full(len(stated.categories) + 1, -1)
    level_of[stated.codes[stated.codes >= 0]] = data.level[stated.codes >= 0]
    level = np.where(level < 0, level_of[_codes(stated.categories, pairs, "expertise")], level)
    if len(unknown := pairs["expertise"][level < 0].dropna().unique()):
        raise DataError(f"The expertise {listed(unknown)} is not among {listed(data.levels)}.")
    return level
