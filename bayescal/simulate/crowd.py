"""Simulated crowds of raters who label items."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property, partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError, DataWarning, warn
from bayescal.core.types import Seed
from bayescal.core.validation import resolve_seed, whole_number
from bayescal.core.wording import listed, quoted
from bayescal.data import Labels
from bayescal.simulate.options import class_names, class_shares, keyed, number

if TYPE_CHECKING:
    from bayescal.crowd import Oracle


@dataclass(frozen=True, eq=False)
class CrowdTruth:
    """What lies behind a simulated crowd.

    Attributes
    ----------
    labels : pandas.Series
        Each item's true class.
    parameters : dict of pandas.Series
        ``"accuracy"`` by level, ``"rater_accuracy"`` by rater and ``"shares"`` by class.
    """

    labels: pd.Series
    parameters: dict[str, pd.Series]
    _raters_vary: bool = field(repr=False)

    @cached_property
    def oracle(self) -> "Oracle":
        """The best rule for someone who knows the parameters."""
        from bayescal.crowd import Oracle

        shares = self.parameters["shares"]
        known = partial(Oracle, shares=shares.to_dict() if np.ptp(shares.array) else None)
        if self._raters_vary:
            return known(self.parameters["rater_accuracy"].to_dict(), by="rater")
        return known(self.parameters["accuracy"].to_dict())


@dataclass(frozen=True)
class Crowd:
    """A crowd in which every item gets the same number of labels from each level of expertise.

    Labels are independent given the true class. A wrong one is any other class with equal chance.

    Parameters
    ----------
    items
        The number of items.
    raters
        The number of labels per item from each level, the lowest level first.
    accuracy
        Each level's chance of giving the true class.
    classes
        The number of classes, which are then 0, 1, ..., or their names.
    shares
        The classes' shares, as a list or by name. Equal by default.
    pool
        How many raters each level has. Each item draws its own from them, without repeats. By
        default there are just enough, and so each rates every item.
    spread
        The standard deviation of accuracy among a level's raters, for all levels or by level.
        Accuracies are drawn anew for each sample, from a beta distribution.

    Examples
    --------
    >>> crowd = Crowd(items=100, raters={"low": 2, "high": 1}, accuracy={"low": 0.7, "high": 0.8})
    >>> labels, truth = crowd.sample(seed=0)
    >>> len(labels), len(truth.labels)
    (300, 100)
    """

    items: int
    raters: Mapping[Any, int] = field(hash=False)
    accuracy: Mapping[Any, float] = field(hash=False)
    _: KW_ONLY
    classes: int | Sequence[Any] = 2
    shares: Sequence[float] | Mapping[Any, float] | None = field(default=None, hash=False)
    pool: Mapping[Any, int] | None = field(default=None, hash=False)
    spread: float | Mapping[Any, float] = field(default=0.0, hash=False)

    def __post_init__(self) -> None:
        keep = partial(object.__setattr__, self)
        keep("items", whole_number("items", self.items, least=1))
        keep("raters", keyed("raters", self.raters))
        keep("accuracy", keyed("accuracy", self.accuracy, self.raters))
        if self.pool is not None:
            keep("pool", keyed("pool", self.pool, self.raters))
        if isinstance(self.spread, Mapping | pd.Series):
            keep("spread", keyed("spread", self.spread, self.raters, default=0.0))
        names = class_names(self.classes)
        keep("classes", len(names) if names == tuple(range(len(names))) else names)
        if self.shares is not None:
            keep("shares", class_shares(self.shares, names))
        for level in self.raters:
            self._check_level(level)
        if not any(self.raters.values()):
            raise DataError("raters must give each item at least one label.")
        if not is_ordered(self.accuracy):
            warn(
                f"Levels are taken in the order of raters, lowest first ({listed(self.raters)}), "
                "but accuracy falls along it. Rules that trust the order will be misled.",
                DataWarning,
            )

    def _check_level(self, level: Any) -> None:
        key = f"[{quoted(level)}]"
        count = whole_number(f"raters{key}", self.raters[level], least=0)
        if self.pool is not None:
            whole_number(f"pool{key}", self.pool[level], least=count)
        mean = number(f"accuracy{key}", self.accuracy[level], 0, 1)
        spread, widest = number("spread", self._spread(level)), np.sqrt(mean * (1 - mean))
        if spread and spread >= widest:
            raise DataError(
                f"Accuracies that average {mean:g} have a spread below {widest:.3f}, "
                f"but level {quoted(level)} is given {spread:g}."
            )

    def _spread(self, level: Any) -> float:
        return self.spread[level] if isinstance(self.spread, Mapping) else self.spread

    @property
    def _raters_vary(self) -> bool:
        return any(map(self._spread, self.raters))

    def sample(self, seed: Seed = None) -> tuple[Labels, CrowdTruth]:
        """Simulate one set of labels.

        Parameters
        ----------
        seed : int, optional
            The same seed gives the same labels.

        Returns
        -------
        labels : Labels
            Items are numbered from 0, and raters named ``"low-1"``, ``"low-2"`` and so on. A rater
            or a level that gave no label is left out.
        truth : CrowdTruth
        """
        rng = np.random.default_rng(resolve_seed(seed))
        shares = pd.Series(class_shares(self.shares, class_names(self.classes)), name="share")
        truth = rng.choice(len(shares), self.items, p=shares.to_numpy() / shares.sum())

        levels = [level for level, count in self.raters.items() if count]
        sizes = [(self.pool or self.raters)[level] for level in levels]
        pools = list(zip(levels, sizes, np.cumsum(sizes) - sizes, strict=True))
        names = np.array([f"{v}-{j + 1:0{len(str(n))}}" for v, n, _ in pools for j in range(n)])
        accuracy = np.concatenate([self._draw_accuracies(v, n, rng) for v, n, _ in pools])
        drawn = np.hstack([at + _subsets(n, self.raters[v], self.items, rng) for v, n, at in pools])

        # Raters are coded and ordered by name, as they would be if the labels were read back.
        present = np.flatnonzero(np.bincount(drawn.ravel()))
        present = present[np.argsort(names[present])]
        code = np.empty(len(names), dtype=np.int64)
        code[present] = np.arange(len(present))
        rater = np.sort(code[drawn], axis=1).ravel()
        item = np.repeat(np.arange(self.items), drawn.shape[1])
        wrong = rng.random(len(item)) >= accuracy[present][rater]
        label = (truth[item] + wrong * rng.integers(1, len(shares), len(item))) % len(shares)

        labels = Labels.from_codes(
            item,
            rater,
            label,
            classes=shares.index,
            level=np.repeat(np.arange(len(levels)), sizes)[present][rater],
            levels=levels,
            raters=names[present],
        )
        by_level = [self.accuracy[level] for level in levels]
        parameters = {
            "accuracy": pd.Series(by_level, labels.levels, dtype=float, name="accuracy"),
            "rater_accuracy": pd.Series(accuracy[present], labels.raters, name="accuracy"),
            "shares": shares.set_axis(labels.classes),
        }
        answers = pd.Series(labels.classes[truth], labels.items, name="label")
        return labels, CrowdTruth(answers, parameters, self._raters_vary)

    def _draw_accuracies(self, level: Any, count: int, rng: np.random.Generator) -> np.ndarray:
        mean, spread = float(self.accuracy[level]), self._spread(level)
        if not spread:
            return np.full(count, mean)
        concentration = mean * (1 - mean) / spread**2 - 1
        return rng.beta(mean * concentration, (1 - mean) * concentration, count)


def is_ordered(accuracy: Mapping[Any, float]) -> bool:
    """Whether no level is less accurate than the one before it, rounding errors apart."""
    return all(low <= high + 1e-12 for low, high in pairwise(accuracy.values()))


def _subsets(pool: int, size: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """Draw so many uniform subsets by Floyd's method, whose cost does not grow with the pool."""
    chosen = np.tile(np.arange(pool - size, pool), (count, 1))
    if size < pool:
        for column, top in enumerate(range(pool - size, pool)):
            pick = rng.integers(top + 1, size=count)
            taken = (chosen[:, :column] == pick[:, None]).any(axis=1)
            chosen[:, column] = np.where(taken, top, pick)
    return chosen
