"""The terms of the robust model on one set of scores, and the equations that add them up.

Where a function takes `xp`, that is NumPy or PyTensor.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from bayescal.core.types import Codes
from bayescal.data import Scores
from bayescal.review.models.cut_points import perceived, slopes_of
from bayescal.review.models.effects import Point, effect
from bayescal.review.models.robust.adjustments import Adjustment, without
from bayescal.review.models.robust.mistakes import Mistakes, Perception
from bayescal.review.models.robust.pools import Pools
from bayescal.review.models.segments import Segments

# How many scores the rater of the average score must have given, for raters to have their own.
_LEAST_LOAD = {"stretch": 2.5, "shape": 7.0}


@dataclass(frozen=True, eq=False)
class Layout:
    """What the design and the scale fix before any sampling.

    Attributes
    ----------
    scale, mistakes, pools, adjustments
    curves : list of str
        Which of ``"stretch"`` and ``"shape"`` the raters gave enough scores to show.
    shifted : scipy.sparse.csr_array
        The adjustments' columns over the scores, a row for each.
    zooms : numpy.ndarray
        Those of the rows that mark a group.
    """

    scale: Segments
    mistakes: Mistakes
    pools: Pools
    adjustments: list[Adjustment]
    curves: list[str]
    shifted: sparse.csr_array
    zooms: Codes

    @classmethod
    def of(cls, data: Scores, adjust: Sequence[Hashable], slip: float, rogue: float) -> Self:
        """Lay out these scores."""
        scale, pools = Segments.of(data), Pools.of(data)
        adjustments = [Adjustment.of(data, name) for name in adjust]
        columns = [sparse.csr_array((0, len(data))), *(a.by_score(data) for a in adjustments)]
        return cls(
            scale,
            Mistakes.of(data, scale, slip, rogue),
            Pools(without(pools.item, adjustments), pools.rater),
            adjustments,
            curves_shown(data),
            sparse.vstack(columns, "csr"),
            np.flatnonzero([a.grouped for a in adjustments for _ in a.labels]),
        )

    @cached_property
    def zoomed(self) -> sparse.csr_array:
        """The marks of each group, over the scores."""
        return self.shifted[self.zooms]

    def pooled(self, xp: Any, point: Point) -> tuple[Any, Any]:
        """Return what the pools add to each item's effect, and to each rater's offset."""
        if not len(self.pools):
            return np.zeros(self.pools.item.shape[1]), np.zeros(self.pools.rater.shape[1])
        offsets = point["pool_sd"] * point["pool_ratio"] * point["pool_offset_z"]
        return _times(xp, effect(point, "pool"), self.pools.item), _times(
            xp, offsets, self.pools.rater
        )

    def adjusted(self, xp: Any, point: Point) -> tuple[Any, Any]:
        """Return what the adjustments add to each score's impression, and to its log slopes."""
        none = np.zeros(self.shifted.shape[1])
        shift = _times(xp, point["shift"], self.shifted) if self.adjustments else none
        return shift, _times(xp, point["zoom"], self.zoomed) if len(self.zooms) else none

    def as_monotone(self, xp: Any, point: Point) -> dict[str, Any]:
        """Return the variables of `Monotone` that give careful scores at average covariates."""
        (items, offsets), (shift, zoom) = self.pooled(xp, point), self.adjusted(xp, point)
        item_sd = xp.sqrt(point["item_sd"] ** 2 + (items**2).mean())
        found = {
            "mean": point["mean"] + shift.mean(),
            "bend": point["bend"] + zoom.mean(),
            "level_noise": point["level_noise"],
            "item_sd": item_sd,
            "item_z": (effect(point, "item") + items) / item_sd,
            "offset_sd": 1.0,
            "offset_z": effect(point, "offset") + offsets,
        }
        raters = self.pools.rater.shape[1]
        for name, shape in ("stretch", raters), ("shape", (raters, self.scale.n_zones)):
            found[f"{name}_sd"] = 1.0
            found[f"{name}_z"] = effect(point, name) if name in self.curves else np.zeros(shape)
        return found

    def perception(self, xp: Any, data: Scores, point: Point) -> Perception:
        """Return how each score's rater sees its item."""
        plain, (shift, zoom) = self.as_monotone(xp, point), self.adjusted(xp, point)
        mean, noise = perceived(data, plain)
        slopes = slopes_of(xp, self.scale, plain)[data.rater]
        return Perception(mean + shift - shift.mean(), noise, xp.exp(zoom - zoom.mean()), slopes)


def curves_shown(data: Scores) -> list[str]:
    """Return those of ``"stretch"`` and ``"shape"`` that the raters gave enough scores to show."""
    load = np.bincount(data.rater)[data.rater].mean()
    return [name for name, least in _LEAST_LOAD.items() if load >= least]


def _times(xp: Any, vector: Any, rows: sparse.csr_array) -> Any:
    return rows.T @ vector if xp is np else vector @ rows.toarray()
