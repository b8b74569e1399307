"""What the built-in score models share: normal effects of items and raters, in standard units."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from bayescal.core.types import Floats
from bayescal.data import Scores
from bayescal.inference import Prior
from bayescal.review.models.base import ScoreModel, basis
from bayescal.review.models.outputs import COORDS, OUTPUTS

SHARED_PRIORS = {
    "mean": Prior("Normal", mu=0.0, sigma=1.0),
    "item_sd": Prior("HalfNormal", sigma=1.0),
    "offset_sd": Prior("HalfNormal", sigma=0.5),
    "noise": Prior("HalfNormal", sigma=1.0),
    "expertise_sd": Prior("HalfNormal", sigma=0.2),
}
DIMS = {
    "quality": ("item",),
    "level_noise": ("level",),
    "item_z": ("item",),
    "offset_z": ("rater",),
    "expertise_z": ("level",),
    "slope_z": ("rater",),
    "stretch_z": ("rater",),
    "shape_z": ("rater", "zone"),
    "bend": ("segment",),
    "pool_z": ("pattern",),
    "pool_offset_z": ("pattern",),
    "shift": ("adjustment",),
    "zoom": ("adjusted_group",),
}

#: The variables by name: a PyMC model that is being built, or one draw of it.
type Point = Any


def standard_units(data: Scores) -> tuple[float, float]:
    """Return the scores' mean and SD, in terms of which the priors are stated."""
    score = basis(data).score
    return float(score.mean()), float(score.std())


def effect(point: Point, name: str) -> Any:
    """Return a family of effects, at its own size."""
    return point[f"{name}_sd"] * point[f"{name}_z"]


def level_shares(data: Scores) -> Floats:
    """Return each level's share of the scores."""
    return np.bincount(data.level, minlength=data.n_levels) / len(data)


@dataclass(frozen=True, kw_only=True)
class EffectsModel(ScoreModel):
    """The base of the models in which items and raters have normal effects."""

    #: The least noise, in SDs of the scores.
    _noise_floor: ClassVar[float] = 0.0

    def _coords(self, data: Scores) -> dict[str, Any]:
        return data.coords | COORDS

    def _add_effects(self, *names: str) -> None:
        """Add families of normal effects, each with a learned SD, to the model being built."""
        import pymc as pm

        for name in names:
            self.add_prior(f"{name}_sd")
            pm.Normal(f"{name}_z", dims=DIMS[f"{name}_z"])

    def _add_noise(self, data: Scores) -> None:
        """Add the noise at each level of expertise to the model being built."""
        import pymc as pm

        expertise = np.zeros(1)
        if data.n_levels > 1:
            self._add_effects("expertise")
            expertise = effect(pm.modelcontext(None), "expertise")
        noise = self.add_prior("noise") * pm.math.exp(expertise)
        pm.Deterministic("level_noise", pm.math.sqrt(noise**2 + self._noise_floor**2), dims="level")

    def _add_outputs(self, outputs: Mapping[str, Any]) -> None:
        from bayescal.inference.graph import output

        for name, value in outputs.items():
            output(name, value, OUTPUTS[name])
