"""How often raters say that an item is of a class when it is, and not when it is not."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayescal.core.errors import DataError, DataWarning, warn
from bayescal.core.types import Codes, Floats, Mask
from bayescal.core.wording import counted, quoted
from bayescal.crowd.votes import cross_count
from bayescal.data import Labels
from bayescal.gold.estimates import two_of

#: A share may have missed a rare error altogether, so its variance allows for half of one.
_UNSEEN_ERROR = 0.5


@dataclass(frozen=True)
class Measure:
    """The ``"sensitivity"`` or the ``"specificity"`` for the class at the position `code`."""

    name: str
    code: int

    def counts(self, classes: Codes) -> Mask:
        """Mark the classes on the measure's side: an item counts, and a label is right, if so."""
        return (classes == self.code) == (self.name == "sensitivity")


def by_rater(
    data: Labels,
    measure: Measure,
    proba: Floats,
    confusions: Floats,
    draws: Iterable[Floats],
    tails: tuple[float, float],
) -> pd.DataFrame:
    """Read the measure off each rater's matrix and its `draws`, at the classes that they met."""
    side = measure.counts(np.arange(data.n_classes))
    met = np.column_stack([np.bincount(data.rater, p[data.item], data.n_raters) for p in proba.T])
    mix = met[:, side] + 1e-9
    mix /= mix.sum(axis=1, keepdims=True)

    def value(matrices: Floats) -> Floats:
        return ((matrices[:, side] @ side) * mix).sum(axis=1)

    mean, (lower, upper) = value(confusions), np.quantile(list(map(value, draws)), tails, axis=0)
    columns = {"lower": np.minimum(lower, mean), "upper": np.maximum(upper, mean)}
    return pd.DataFrame({measure.name: mean, **columns}, data.raters)


class Groups:
    """The measure in each group of labels, with both the raters and the items as samples.

    Variances are clustered both ways (Cameron, Gelbach and Miller 2011), and joined over draws of
    the items' classes by Rubin's rules.

    Parameters
    ----------
    proba : numpy.ndarray
        Each item's probability of each class.
    truths : numpy.ndarray
        Draws of the items' classes, shaped ``(draw, item)``.
    """

    def __init__(
        self, data: Labels, measure: Measure, by: Hashable, proba: Floats, truths: Codes
    ) -> None:
        group, names = pd.factorize(data.covariate(by, of="rating"), sort=True)
        judged = np.ones(len(data), bool) if data.reference is None else ~data.reference[data.rater]
        if not (kept := judged & (group >= 0)).any():
            raise DataError(f"No label has a value of {quoted(by)}.")
        if blank := int((judged & ~kept).sum()):
            warn(f"Left out {counted(blank, 'label')} with no value of {quoted(by)}.", DataWarning)
        used, self._group = np.unique(group[kept], return_inverse=True)
        self._names, self._measure = pd.Index(names[used], name=by), measure
        clusters, self._item, self._rater = data.clusters(), data.item[kept], data.rater[kept]
        self._unit = self._item if clusters is None else clusters[kept]
        self._cell = np.unique(self._unit * data.n_raters + self._rater, return_inverse=True)[1]
        self._right, self._truths = measure.counts(data.label[kept]), measure.counts(truths)
        weight = (proba @ measure.counts(np.arange(data.n_classes)))[self._item]
        self._n = np.bincount(self._group, weight)
        hits = np.bincount(self._group, weight * self._right)
        self._value = hits / np.where(self._n > 0, self._n, np.nan)
        self._n_raters = (
            cross_count(self._group, self._rater, (len(used), data.n_raters)) > 0
        ).sum(1)

    def table(self, tails: tuple[float, float]) -> pd.DataFrame:
        """Return each group's measure, with Jeffreys's interval for its effective size."""
        spread = np.array([self._spread({at: 1}, tails) for at in range(len(self._names))])
        value, reach = self._value, spread / special.ndtri(tails[1])
        trials = np.fmin(value * (1 - value) / reach**2, self._n)
        trials = np.where(trials > 0, trials, self._n)
        lower, upper = (
            special.betaincinv(value * trials + 0.5, (1 - value) * trials + 0.5, tail)
            for tail in tails
        )
        columns = {"lower": np.minimum(lower, value), "upper": np.maximum(upper, value)}
        return pd.DataFrame({self._measure.name: value, **columns}, self._names)

    def difference(self, groups: Sequence[Any] | None, tails: tuple[float, float]) -> pd.Series:
        """Return the first group's measure less the second's, with its bounds."""
        found = two_of(self._names, groups)
        gap = self._value[found[0]] - self._value[found[1]]
        reach = self._spread({found[0]: 1, found[1]: -1}, tails)
        bounds = np.clip([gap - reach, gap + reach], -1, 1)
        return pd.Series([gap, *bounds], ["difference", "lower", "upper"])

    def _spread(self, signs: dict[int, int], tails: tuple[float, float]) -> float:
        """Return half the width of the interval for a signed sum of some groups' measures."""
        chosen, sign = list(signs), np.zeros(len(self._names))
        sign[chosen] = list(signs.values())
        at = np.flatnonzero(sign[self._group])
        group, right, item, rater = (
            x[at] for x in (self._group, self._right, self._item, self._rater)
        )
        # Residuals from a mean of few raters understate how raters differ.
        widen = np.sqrt(self._n_raters / np.maximum(self._n_raters - 1, 1))[group]
        rows = []
        for truth in self._truths:
            counts = truth[item]
            n = np.maximum(np.bincount(group, counts, len(sign)), 1)
            value = np.bincount(group, counts & right, len(sign)) / n
            sway = counts * (right - value[group]) * (sign / n)[group]
            sums = (self._unit[at], sway), (rater, widen * sway), (self._cell[at], sway)
            rows.append([sign @ value, *((np.bincount(*pair) ** 2).sum() for pair in sums)])
        _, items, raters, cells = np.mean(rows, axis=0)
        variance = max(items + raters - cells, items, raters) + np.var(rows, axis=0)[0]
        variance += (_UNSEEN_ERROR / np.maximum(self._n[chosen], 1) ** 2).sum()
        # Satterthwaite's degrees of freedom, of which the raters give few.
        of_raters = max(len(np.unique(rater)) - len(chosen), 1)
        freedom = of_raters / max(raters / variance, 1e-3) ** 2
        return float(special.stdtrit(freedom, tails[1]) * np.sqrt(variance))
