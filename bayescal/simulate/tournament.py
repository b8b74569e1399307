"""Simulated comparisons."""

from collections.abc import Hashable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit

from bayescal.core.errors import DataError
from bayescal.core.types import Codes, Floats, Seed
from bayescal.core.validation import resolve_seed, whole_number
from bayescal.data.coding.log import Log
from bayescal.data.comparisons import Comparisons
from bayescal.data.rankings import pairs_within
from bayescal.data.ratings import Ratings, fields_from_codes
from bayescal.pairwise.estimators import Oracle
from bayescal.simulate.options import keyed, number

_PAIRINGS = ("random", "swiss")
_ROGUES = ("backwards", "guessing", "left_leaning")
_ROGUE_LEAN = 1.5


@dataclass(frozen=True, eq=False)
class TournamentTruth:
    """What lies behind a simulated tournament.

    Attributes
    ----------
    quality : pandas.Series
        For each item, in the units of `bayescal.rank`: the mean is 0, and a difference is the
        log-odds that the average comparison goes to the first.
    parameters : dict
        ``"discrimination"``, ``"lean"``, ``"tie_width"`` and ``"kind"`` by rater, and
        ``"level_discrimination"`` by level.
    oracle : bayescal.pairwise.Oracle
        The rule that knows these and the spread of quality.
    """

    quality: pd.Series
    parameters: dict[str, Any] = field(repr=False)
    oracle: Oracle


@dataclass(frozen=True)
class Tournament:
    """Raters who compare items, each with their own discrimination, lean and liking for ties.

    Parameters
    ----------
    items, raters, comparisons
        How many there are. Items get about equal numbers of comparisons, and each comparison a
        random rater.
    spread
        The standard deviation of quality, in log-odds.
    discrimination_sd
        That of the logarithm of raters' discrimination.
    expertise
        A factor on discrimination for each level of expertise, from low to high. Each comparison's
        level is then drawn at random.
    lean, lean_sd
        The mean and standard deviation of the log-odds that raters add in favour of the left.
    ties, tie_sd
        The chance that a typical rater calls a tie between equal items, and the standard deviation
        of its log-odds between raters.
    backwards, guessing, left_leaning
        How many raters, from the first on and in this order, pick the worse item; answer at
        random; or add 1.5 to their lean.
    pairing
        ``"random"``, or ``"swiss"``, where each round pairs items with like records so far.
    ranked
        How many items a rater orders at a time. With more than 2, `comparisons` counts rankings,
        which have no sides.

    Examples
    --------
    >>> data, truth = Tournament(items=20, comparisons=300, ties=0.2).sample(seed=0)
    >>> len(data), len(truth.quality)
    (300, 20)
    """

    items: int = 50
    raters: int = 20
    comparisons: int = 1000
    _: KW_ONLY
    spread: float = 1.5
    discrimination_sd: float = 0.3
    expertise: Mapping[Hashable, float] | None = field(default=None, hash=False)
    lean: float = 0.0
    lean_sd: float = 0.0
    ties: float = 0.0
    tie_sd: float = 0.0
    backwards: int = 0
    guessing: int = 0
    left_leaning: int = 0
    pairing: str = "random"
    ranked: int = 2

    def __post_init__(self) -> None:
        whole_number("items", self.items, least=whole_number("ranked", self.ranked, least=2))
        whole_number("raters", self.raters, least=1)
        whole_number("comparisons", self.comparisons, least=-(-self.items // self.ranked))
        for name in "discrimination_sd", "lean_sd", "tie_sd":
            number(name, getattr(self, name), 0, 5)
        number("spread", self.spread, 0.001, 50)
        number("lean", self.lean, -10, 10)
        number("ties", self.ties, 0, 0.99)
        if self.expertise is not None:
            for level, factor in keyed("expertise", self.expertise).items():
                number(f"The factor of level {level!r}", factor, 0.001)
        if self.pairing not in _PAIRINGS:
            raise DataError(f"pairing must be one of {', '.join(_PAIRINGS)}, not {self.pairing!r}.")
        rogues = sum(whole_number(name, getattr(self, name), least=0) for name in _ROGUES)
        if rogues > self.raters or 2 * self.backwards + self.guessing >= self.raters:
            raise DataError(f"{rogues} rogues are too many for {self.raters} raters.")
        if self.ranked > 2 and (self.lean or self.lean_sd or self.left_leaning):
            raise DataError("Rankings have no sides, so with ranked above 2 there is no lean.")

    def sample(self, seed: Seed = None) -> tuple[Comparisons, TournamentTruth]:
        """Simulate one tournament.

        Parameters
        ----------
        seed : int, optional
            The same seed gives the same tournament.

        Returns
        -------
        data : Comparisons
            Items and raters are numbered from 0. A rater who judged nothing is left out.
        truth : TournamentTruth
        """
        rng = np.random.default_rng(resolve_seed(seed))
        true, kind = self._parameters(rng)
        used, rater = np.unique(
            rng.integers(self.raters, size=self.comparisons), return_inverse=True
        )
        true |= {name: true[name][used] for name in ("discrimination", "lean", "tie_width")}
        level = rng.integers(len(true["level_discrimination"]), size=self.comparisons)
        slope = true["discrimination"][rater] * true["level_discrimination"][level]
        # The difference of two Gumbel errors is logistic, as the model has it.
        error = rng.gumbel(size=(self.comparisons, self.ranked))
        error[:, 0] += true["lean"][rater]
        item = self._seat(true["quality"], slope, error, rng)
        impression = slope[:, None] * true["quality"][item] + error

        turn = np.repeat(np.arange(self.comparisons), self.ranked)
        stated = None if self.expertise is None else level[turn]
        fields = fields_from_codes(
            item.ravel(), rater[turn], stated, list(self.expertise or ()), used
        )
        seen = Ratings(**fields | {"items": pd.RangeIndex(self.items, name="item")})
        width = true["tie_width"][seen.rater]
        data = pairs_within(seen, turn, impression.ravel(), Log(), width, sides=self.ranked == 2)
        return data, self._truth(data, true, kind[used])

    def _parameters(self, rng: np.random.Generator) -> tuple[dict[str, Floats], np.ndarray]:
        quality = self.spread * rng.standard_normal(self.items)
        keen, lean, tie = rng.standard_normal((3, self.raters))
        kind = np.full(self.raters, "", dtype=object)
        rogues = np.repeat(_ROGUES, [getattr(self, name) for name in _ROGUES]).tolist()
        kind[: len(rogues)] = rogues
        sign = np.select([kind == "backwards", kind == "guessing"], [-1, 0], 1)
        return {
            "quality": quality - quality.mean(),
            "discrimination": sign * np.exp(self.discrimination_sd * keen),
            "level_discrimination": np.array([*dict(self.expertise or {0: 1}).values()], float),
            "lean": self.lean + self.lean_sd * lean + _ROGUE_LEAN * (kind == "left_leaning"),
            "tie_width": np.log1p(2 * np.exp(logit(self.ties) + self.tie_sd * tie)),
        }, kind

    def _seat(
        self, quality: Floats, slope: Floats, error: Floats, rng: np.random.Generator
    ) -> Codes:
        """Return the items of each comparison. They are dealt in rounds, each item once."""
        item, record = np.empty(error.shape, dtype=np.int64), np.zeros(self.items)
        per_round = -(-self.items // self.ranked)
        for first in range(0, self.comparisons, per_round):
            order = np.lexsort((rng.random(self.items), record))
            # The last table is filled from the one before it.
            starts = np.minimum(np.arange(per_round) * self.ranked, self.items - self.ranked)
            tables = rng.permuted(order[starts[:, None] + np.arange(self.ranked)], axis=1)
            turns = slice(first, first + per_round)
            item[turns] = rng.permutation(tables)[: self.comparisons - first]
            if self.pairing == "swiss":
                impression = slope[turns, None] * quality[item[turns]] + error[turns]
                np.add.at(
                    record, item[turns], impression.argsort().argsort() - (self.ranked - 1) / 2
                )
        return item

    def _truth(
        self, data: Comparisons, true: dict[str, Floats], kind: np.ndarray
    ) -> TournamentTruth:
        """State the truth in units in which the average comparison has a discrimination of 1."""
        by_rater = np.average(true["discrimination"][data.rater], weights=data.weight)
        log_factor = np.log(true["level_discrimination"])[data.level]
        by_level = np.exp(np.average(log_factor, weights=data.weight))
        unit = abs(by_rater) * by_level or 1.0
        known = {
            "discrimination": pd.Series(true["discrimination"] * by_level / unit, data.raters),
            "level_discrimination": pd.Series(true["level_discrimination"] / by_level, data.levels),
            "lean": pd.Series(true["lean"], data.raters),
            "tie_width": pd.Series(true["tie_width"], data.raters),
        }
        return TournamentTruth(
            pd.Series(unit * true["quality"], data.items, name="quality"),
            known | {"kind": pd.Series(kind, data.raters)},
            Oracle(unit * self.spread, **{name: dict(values) for name, values in known.items()}),
        )
