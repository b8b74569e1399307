"""The default model, which trusts neither the assignment nor every score."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar
from weakref import WeakKeyDictionary

from bayescal.core.errors import DataError
from bayescal.data import Scores
from bayescal.inference import Prior
from bayescal.review.gibbs.robust.engine import RobustEngine
from bayescal.review.gibbs.robust.term_moves import SHIFT_SD, ZOOM_SD
from bayescal.review.models import cut_points
from bayescal.review.models.base import basis
from bayescal.review.models.effects import DIMS, EffectsModel, level_shares
from bayescal.review.models.monotone import Monotone
from bayescal.review.models.robust.layout import Layout

if TYPE_CHECKING:
    import pymc as pm

_LAYOUTS: WeakKeyDictionary[Scores, dict[Hashable, Layout]] = WeakKeyDictionary()


@dataclass(frozen=True, kw_only=True)
class Robust(EffectsModel):
    """`Monotone`, for panels that may not be dealt out at random and raters who may err.

    **Pools.** Where groups of raters share their items more than chance would have it, both the
    items' quality and the raters' harshness may follow those groups, by learned amounts. The
    raters who cross between groups decide which it is.

    **Mistakes.** One score in 250 is taken to be a slip, which says nothing of its item. One rater
    in 500 is taken to read the scale backwards, two to guess, and one to mark down all but a
    favourite. The scores decide which.

    Parameters
    ----------
    adjust : str or list of str, optional
        Covariates whose effects on scoring are to be left out of quality. Each group of a
        covariate gets a shift and a zoom of the scale; a number with more than eight values
        shifts it along a straight line.
    priors : mapping, optional
        Replacements for the priors of `Monotone`, ``pool_sd`` and ``pool_ratio``.

    Examples
    --------
    >>> import bayescal as bc
    >>> scores, _ = bc.simulate.Panel(raters=10, miscalibration="offset").sample(seed=0)
    >>> bc.review.Robust().fit(scores, seed=0).raters["flag"].unique().tolist()
    ['']
    """

    adjust: Sequence[Hashable] = ()

    default_priors: ClassVar[Mapping[str, Prior]] = {
        **Monotone.default_priors,
        # Most of the mass is near zero, since most panels need neither, and the tails are long.
        "pool_sd": Prior("HalfCauchy", beta=0.05),
        "pool_ratio": Prior("HalfCauchy", beta=0.2),
    }
    gibbs = RobustEngine()
    #: The chance of a slip, and of each of the four kinds of rater who are not careful.
    _slip: ClassVar[float] = 0.004
    _rogue: ClassVar[float] = 0.002

    def __post_init__(self) -> None:
        super().__post_init__()
        names = () if self.adjust is None else self.adjust
        names = (
            [names] if isinstance(names, str) or not isinstance(names, Iterable) else list(names)
        )
        if not all(isinstance(name, Hashable) for name in names):
            raise DataError(f"adjust= takes the names of covariates, not {self.adjust!r}.")
        object.__setattr__(self, "adjust", tuple(dict.fromkeys(names)))

    def build(self, data: Scores) -> "pm.Model":
        """Return the PyMC model. A subclass that overrides this is fitted by NUTS."""
        import pymc as pm
        import pytensor.tensor as pt

        data = self._accept(data)
        layout = self._layout(data)
        with self._new_model(data) as model:
            self.add_prior("mean")
            self.add_prior("bend", "segment")
            self._add_effects("item", "offset", *layout.curves)
            self._add_noise(data)
            if len(layout.pools):
                self._add_effects("pool")
                self.add_prior("pool_ratio")
                pm.Normal("pool_offset_z", dims=DIMS["pool_offset_z"])
            if layout.adjustments:
                pm.Normal("shift", sigma=SHIFT_SD, dims=DIMS["shift"])
            if len(layout.zooms):
                pm.Normal("zoom", sigma=ZOOM_SD, dims=DIMS["zoom"])
            careful = layout.as_monotone(pt, model)
            self._add_outputs(cut_points.outputs(layout.scale, careful, level_shares(data)))
            pm.CustomDist(
                "score",
                *layout.perception(pt, data, model),
                logp=layout.mistakes.logp,
                random=layout.mistakes.simulate,
                signature="(),(),(),(m)->()",
                observed=data.score,
                dims="rating",
            )
        return model

    def _layout(self, data: Scores) -> Layout:
        """Return the layout, which is kept as long as the scores are."""
        data, settings = basis(data), (tuple(self.adjust), self._slip, self._rogue)
        known = _LAYOUTS.setdefault(data, {})
        if settings not in known:
            known[settings] = Layout.of(data, *settings)
        return known[settings]

    def _coords(self, data: Scores) -> dict[str, Any]:
        layout = self._layout(data)
        labels = [label for adjustment in layout.adjustments for label in adjustment.labels]
        own = {
            "segment": range(len(layout.scale)),
            "zone": range(layout.scale.n_zones),
            "pattern": range(len(layout.pools)),
            "adjustment": labels,
            "adjusted_group": [labels[row] for row in layout.zooms],
        }
        return super()._coords(data) | {name: values for name, values in own.items() if values}
