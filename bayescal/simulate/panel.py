"""Simulated review panels."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bayescal.core.errors import DataError
from bayescal.core.types import Seed
from bayescal.core.validation import resolve_seed, whole_number
from bayescal.data import Scores
from bayescal.review.estimators import Noise, Oracle, check_noise
from bayescal.review.fit import ScoreFit

_MISCALIBRATIONS = ("none", "offset", "affine", "monotone", "adversarial")
_ASSIGNMENTS = ("random", "blocks", "sorted", "pools")
_ROGUES = ("backwards", "guessing", "strategic")

# Calibration curves are broken lines with these corners; the outer two are never reached.
_KNOTS = np.r_[-1e3, np.linspace(-3, 3, 25), 1e3]
_SEGMENTS = len(_KNOTS) - 1
_OFFSET_SD, _LOG_SLOPE_SD, _LOG_SHAPE_SD = 0.6, 0.35, 0.6
_SCALE_PER_UNIT = 0.15  # the share of the scale that one standard deviation of merit spans
_MOST_OPTIONS = 101
_MOST_STRENGTH = 5.0
_LEAST_NOISE = 0.05
_TASTE = 0.25  # how far an item's merit tends to lie from its raters' usual, if items are sorted
_SORTING = 0.75  # the correlation of an item's merit with the track record that decides its pool


@dataclass(frozen=True, eq=False)
class PanelTruth:
    """What lies behind a simulated panel.

    Attributes
    ----------
    quality : pandas.Series
        For each item, the score expected from a random rater of the panel.
    parameters : dict
        ``"merit"`` by item, ``"harshness"`` by rater, ``"noise"`` by level, and ``"calibration"``,
        each rater's function from impression to score. A panel with rogues has their ``"kind"``
        by rater, and one with slips has ``"slipped"`` by score.
    oracle : bayescal.review.Oracle
        The rule that knows the calibration and the noise. It knows nothing of rogues, slips,
        discussion or assignment.
    """

    quality: pd.Series
    parameters: dict[str, Any] = field(repr=False)
    oracle: Oracle


@dataclass(frozen=True)
class Panel:
    """A review panel whose raters use the scale in their own ways.

    An item's merit is standard normal. A rater's impression of it is merit plus normal noise, and
    their score is their own rising function of that impression.

    Parameters
    ----------
    items, raters, per_item
        The numbers of items, of raters, and of different raters for each item. Raters get about
        equal loads.
    miscalibration
        ``"none"``; ``"offset"``, a shift per rater; ``"affine"``, a stretch too; ``"monotone"``,
        a bend too; or ``"adversarial"``, where a harsh and a lenient camp use opposite ends of the
        scale, and each rater's curve is nearly flat but for one jump.
    strength
        Multiplies the miscalibration; 0 removes it.
    assignment
        ``"random"``; ``"blocks"``, where the strongest items meet the harshest raters;
        ``"sorted"``, where each rater gets items of like merit; or ``"pools"``, where separate
        groups of raters get pools of unequal strength, and the last rater reads across them.
    blocks, overlap
        The number of blocks or pools, and the share of items that get one rater from outside.
    noise
        The noise's standard deviation, or a dict of them by level of expertise, from low to high.
        Each score's level is then drawn at random.
    scale
        The options, rising. None gives continuous scores, mostly between 1 and 10.
    backwards, guessing, strategic
        How many raters, from the first on and in this order, reverse the scale; answer at random;
        or give the top score to one of their items and the lowest to the rest.
    slips
        The share of scores that are replaced by one drawn at random from the scale.
    discussion
        How far, from 0 to 1, the impressions of an item move toward their mean before scoring.

    Examples
    --------
    >>> scores, truth = Panel(items=50, raters=10, miscalibration="affine").sample(seed=0)
    >>> len(scores), len(truth.quality)
    (150, 50)
    """

    items: int = 100
    raters: int = 30
    per_item: int = 3
    _: KW_ONLY
    miscalibration: str = "monotone"
    strength: float = 1.0
    assignment: str = "random"
    blocks: int = 3
    overlap: float = 0.3
    noise: Noise = field(default=0.6, hash=False)
    scale: Sequence[float] | None = tuple(range(1, 11))
    backwards: int = 0
    guessing: int = 0
    strategic: int = 0
    slips: float = 0.0
    discussion: float = 0.0

    def __post_init__(self) -> None:
        for name in ("items", "raters", "per_item", "blocks"):
            whole_number(name, getattr(self, name), least=2 if name == "blocks" else 1)
        for name, choices in ("miscalibration", _MISCALIBRATIONS), ("assignment", _ASSIGNMENTS):
            if (value := getattr(self, name)) not in choices:
                raise DataError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")
        for name, most in ("strength", 5), ("overlap", 1), ("slips", 1), ("discussion", 1):
            if not isinstance(value := getattr(self, name), Real) or not 0 <= float(value) <= most:
                raise DataError(f"{name} must be a number from 0 to {most}, not {value!r}.")
        for name in _ROGUES:
            whole_number(name, getattr(self, name), least=0)
        if (rogues := self.backwards + self.guessing + self.strategic) > self.raters:
            raise DataError(f"There cannot be {rogues} rogues among {self.raters} raters.")
        grouped = self.assignment in ("blocks", "pools")
        needed = self.per_item * (self.blocks if grouped else 1) + (self.assignment == "pools")
        if self.raters < needed:
            raise DataError(
                f"{self.per_item} different raters per item, with assignment={self.assignment!r}, "
                f"need at least {needed} raters, not {self.raters}."
            )
        check_noise(self.noise)
        if self.scale is not None:
            object.__setattr__(self, "scale", _checked_scale(self.scale))

    @classmethod
    def from_fit(cls, fit: ScoreFit, **changes: Any) -> Self:
        """Describe a panel like a fitted one, to plan the next with `bayescal.risk`.

        It has the fit's size and scale, and its shares of variance due to items, raters and noise.
        All differences between raters are simulated as offsets, and items are dealt out at random.

        Parameters
        ----------
        fit
            A fit of scores that estimates those shares, such as `bayescal.calibrate` returns.
        **changes
            Parameters to set otherwise, such as ``per_item=5``.
        """
        return cls(**_panel_like(fit) | changes)

    def sample(self, seed: Seed = None) -> tuple[Scores, PanelTruth]:
        """Simulate one panel.

        Parameters
        ----------
        seed : int, optional
            The same seed gives the same panel.

        Returns
        -------
        scores : Scores
            Items and raters are numbered from 0. A rater who got no item is left out.
        truth : PanelTruth
        """
        rng = np.random.default_rng(resolve_seed(seed))
        merit = rng.standard_normal(self.items)
        curves = [_Calibration(heights, self.scale) for heights in self._heights(rng)]
        noise = dict(self.noise) if isinstance(self.noise, Mapping) else None
        sd = np.array([self.noise] if noise is None else list(noise.values()), dtype=float)
        typical = ndtri((np.arange(200) + 0.5) / 200) * np.sqrt(1 + np.mean(sd**2))
        leniency = np.array([curve(typical).mean() for curve in curves])

        item = np.repeat(np.arange(self.items), self.per_item)
        chosen = np.sort(self._assign(merit, leniency, rng), axis=1).ravel()
        used, rater = np.unique(chosen, return_inverse=True)
        level = rng.integers(len(sd), size=len(item))
        impression = merit[item] + sd[level] * rng.standard_normal(len(item))
        consensus = impression.reshape(self.items, -1).mean(axis=1)
        impression += self.discussion * (consensus[item] - impression)
        score = np.empty(len(item))
        for code, rows in pd.Series(chosen).groupby(chosen).indices.items():
            score[rows] = curves[code](impression[rows])
        kind = np.full(self.raters, "", dtype=object)
        rogues = np.repeat(_ROGUES, [getattr(self, name) for name in _ROGUES]).tolist()
        kind[: len(rogues)] = rogues
        for code in used[used < len(rogues)]:
            score[chosen == code] = self._misreport(kind[code], score[chosen == code], rng)
        slipped = rng.random(len(item)) < self.slips
        score[slipped] = self._misreport("guessing", score[slipped], rng)

        stated: dict[str, Any] = {} if noise is None else {"level": level, "levels": list(noise)}
        scores = Scores.from_codes(item, rater, score, scale=self.scale, raters=used, **stated)
        calibration = {code: curves[code] for code in used.tolist()}
        oracle = Oracle(calibration, noise=self.noise)
        parameters = {
            "merit": pd.Series(merit, scores.items, name="merit"),
            "harshness": pd.Series(
                leniency[used].mean() - leniency[used], scores.raters, name="harshness"
            ),
            "noise": pd.Series(sd, scores.levels, name="noise"),
            "calibration": calibration,
        }
        if rogues:
            parameters["kind"] = pd.Series(kind[used], scores.raters, name="kind")
        if self.slips:
            parameters["slipped"] = slipped
        quality = pd.Series(oracle._quality(merit, scores), scores.items, name="quality")
        return scores, PanelTruth(quality, parameters, oracle)

    def _misreport(self, kind: str, honest: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return what a rogue of this kind gives in place of these honest scores."""
        options = np.array(self.scale or (1, 10), dtype=float)
        if kind == "strategic":
            favourite = np.arange(len(honest)) == rng.integers(len(honest))
            return np.where(favourite, options[-1], options[0])
        if self.scale is None:
            return (
                options.sum() - honest if kind == "backwards" else rng.uniform(1, 10, len(honest))
            )
        if kind == "backwards":
            return options[::-1][np.searchsorted(options, honest)]
        return rng.choice(options, len(honest))

    def _heights(self, rng: np.random.Generator) -> np.ndarray:
        """Draw each rater's curve, as its heights at the knots in units of merit."""
        # Every regime takes the same draws, so that one seed gives comparable panels.
        shift, stretch, jump = rng.standard_normal((3, self.raters, 1))
        bend = np.repeat(rng.standard_normal((self.raters, 6)), 4, axis=1)
        bend = np.pad(bend, ((0, 0), (1, 1)), mode="edge")
        offset, log_slope = np.zeros_like(shift), np.zeros((self.raters, _SEGMENTS))
        if self.miscalibration in ("offset", "affine", "monotone"):
            offset += _OFFSET_SD * shift
        if self.miscalibration in ("affine", "monotone"):
            log_slope += _LOG_SLOPE_SD * stretch
        if self.miscalibration == "monotone":
            log_slope += _LOG_SHAPE_SD * bend - _LOG_SHAPE_SD**2 / 2
        if self.miscalibration == "adversarial":
            offset += 1.5 * np.sign(shift)
            steep = np.searchsorted(_KNOTS, jump.clip(-2, 2)) - 1
            log_slope += np.log(np.where(np.arange(_SEGMENTS) == steep, 5, 0.15))
        rises = np.exp(self.strength * log_slope) * np.diff(_KNOTS)
        heights = np.pad(rises.cumsum(axis=1), ((0, 0), (1, 0)))
        return self.strength * offset + heights - heights[:, [_SEGMENTS // 2]]

    def _assign(
        self, merit: np.ndarray, leniency: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        if self.assignment == "random":
            return _deal(np.arange(self.raters), self.items, self.per_item, rng)
        if self.assignment == "sorted":
            usual = rng.permutation(ndtri((np.arange(self.raters) + 0.5) / self.raters))
            appeal = -(((merit[:, None] - usual) / _TASTE) ** 2) / 2
            return np.argsort(-appeal - rng.gumbel(size=appeal.shape))[:, : self.per_item]
        chosen = np.empty((self.items, self.per_item), dtype=np.int64)
        if self.assignment == "pools":
            record = _SORTING * merit + np.sqrt(1 - _SORTING**2) * rng.standard_normal(self.items)
            pools = np.array_split(np.argsort(record), self.blocks)
            groups = np.array_split(np.arange(self.raters - 1), self.blocks)
            for items, raters in zip(pools, groups, strict=True):
                chosen[items] = _deal(raters, len(items), self.per_item, rng)
                bridges = rng.permutation(items)[: int(np.ceil(self.overlap * len(items)))]
                chosen[bridges, 0] = self.raters - 1
            return chosen
        strongest = np.array_split(np.argsort(-merit), self.blocks)
        harshest = np.array_split(np.argsort(leniency, kind="stable"), self.blocks)
        for items, raters in zip(strongest, harshest, strict=True):
            chosen[items] = _deal(raters, len(items), self.per_item, rng)
            bridges = rng.permutation(items)[: int(np.ceil(self.overlap * len(items)))]
            outsiders = np.setdiff1d(np.arange(self.raters), raters)
            chosen[bridges, 0] = rng.choice(outsiders, len(bridges))
        return chosen


@dataclass(frozen=True, eq=False, repr=False)
class _Calibration:
    """One rater's function from impression to score; a class, so that it can be pickled."""

    heights: np.ndarray
    scale: Sequence[float] | None

    def __call__(self, impression: np.ndarray) -> np.ndarray:
        place = 0.5 + _SCALE_PER_UNIT * np.interp(impression, _KNOTS, self.heights)
        if self.scale is None:
            return 0.5 + 10 * place
        position = np.clip(place * len(self.scale), 0, len(self.scale) - 1).astype(int)
        return np.asarray(self.scale, dtype=float)[position]


def _deal(raters: np.ndarray, items: int, per_item: int, rng: np.random.Generator) -> np.ndarray:
    """Deal hands from shuffled decks of raters, so that loads are even and no hand has a repeat."""
    hands = len(raters) // per_item
    decks = rng.permuted(np.tile(raters, (-(-items // hands), 1)), axis=1)
    return decks[:, : hands * per_item].reshape(-1, per_item)[:items]


def _checked_scale(scale: Any) -> tuple[float, ...]:
    options = np.asarray(scale)
    numbers = options.ndim == 1 and options.dtype.kind in "iuf" and np.isfinite(options).all()
    if not numbers or len(options) < 2 or (options[1:] <= options[:-1]).any():
        raise DataError(f"scale must list two or more rising numbers, or be None, not {scale!r}.")
    return tuple(options.tolist())


def _panel_like(fit: ScoreFit) -> dict[str, Any]:
    """Return the arguments of `Panel` that resemble a fitted panel."""
    if not isinstance(fit, ScoreFit):
        raise DataError(f"A panel is made from a fit of scores, not from a {type(fit).__name__}.")
    data = fit.data.combined
    items, raters, noise = fit._variance_shares().mean(axis=0)
    steps = np.diff(data.options)
    even = len(data.options) <= _MOST_OPTIONS and np.allclose(steps, steps[0])
    # Rounding to the options adds noise of its own: a twelfth of a step squared.
    rounding = (_SCALE_PER_UNIT * len(data.options)) ** -2 / 12 if even else 0.0
    items = max(items, 1e-3)
    variance = noise / items * np.ones(data.n_levels)
    if "noise" in (levels := fit.levels):
        relative = levels["noise"].to_numpy() ** 2
        variance *= relative / relative.mean()  # a panel has equally many scores at each level
    sd = np.sqrt(np.maximum(variance - rounding, _LEAST_NOISE**2)).round(3).tolist()
    return {
        "items": data.n_items,
        "raters": data.n_raters,
        "per_item": min(round(len(data) / data.n_items), data.n_raters),
        "miscalibration": "offset",
        "strength": min(round(float(np.sqrt(raters / items)) / _OFFSET_SD, 3), _MOST_STRENGTH),
        "noise": dict(zip(data.levels, sd, strict=True)) if data.n_levels > 1 else sd[0],
        "scale": data.options if even else None,
    }
