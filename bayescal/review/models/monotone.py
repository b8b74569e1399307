"""The model in which each rater has an increasing calibration curve of their own."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

from bayescal.data import Scores
from bayescal.inference import Prior
from bayescal.review.gibbs.monotone_engine import MonotoneEngine
from bayescal.review.models import cut_points
from bayescal.review.models.effects import SHARED_PRIORS, EffectsModel, level_shares
from bayescal.review.models.segments import Segments

if TYPE_CHECKING:
    import pymc as pm


@dataclass(frozen=True, kw_only=True)
class Monotone(EffectsModel):
    """An ordered probit in which raters' cut points are pooled toward common ones.

    A rater perceives ``mean + offset[rater] + item[item]`` plus normal noise, and reports the
    option between whose cut points that falls. On segment ``m`` of the scale, the distance
    between cut points is that between the options, times::

        exp(bend[m] + stretch[rater] + shape[rater, zone[m]])

    The bend is common to all. How much raters differ in offset, stretch and shape is learned,
    down to nothing. A scale of up to 12 options has a segment for each inner option; a finer or
    continuous one has at most six. Where raters gave few scores, neighbouring segments share
    a zone.

    Parameters
    ----------
    priors : mapping, optional
        Replacements for the priors of `Offset`, ``bend``, ``stretch_sd`` and ``shape_sd``.
    """

    default_priors: ClassVar[Mapping[str, Prior]] = {
        **SHARED_PRIORS,
        "bend": Prior("Normal", mu=0.0, sigma=0.5),
        "stretch_sd": Prior("HalfNormal", sigma=0.3),
        "shape_sd": Prior("HalfNormal", sigma=0.3),
    }
    gibbs = MonotoneEngine()

    def build(self, data: Scores) -> "pm.Model":
        """Return the PyMC model. A subclass that overrides this is fitted by NUTS."""
        import pymc as pm
        import pytensor.tensor as pt

        data = self._accept(data)
        scale = Segments.of(data)
        with self._new_model(data) as model:
            self.add_prior("mean")
            self.add_prior("bend", "segment")
            self._add_effects("item", "offset", "stretch", "shape")
            self._add_noise(data)
            self._add_outputs(cut_points.outputs(scale, model, level_shares(data)))
            pm.CustomDist(
                "score",
                *cut_points.perceived(data, model),
                cut_points.slopes_of(pt, scale, model)[data.rater],
                logp=partial(cut_points.logp, scale),
                dist=partial(cut_points.simulate, scale),
                signature="(),(),(m)->()",
                observed=data.score,
                dims="rating",
            )
        return model

    def _coords(self, data: Scores) -> dict[str, Any]:
        scale = Segments.of(data)
        return super()._coords(data) | {"segment": range(len(scale)), "zone": range(scale.n_zones)}
