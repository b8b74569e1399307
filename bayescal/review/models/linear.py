"""The models in which a rater's score is a straight line in the item's quality."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from bayescal.data import Scores
from bayescal.inference import Prior
from bayescal.review.gibbs.linear_engine import AffineEngine, OffsetEngine
from bayescal.review.models.effects import (
    SHARED_PRIORS,
    EffectsModel,
    Point,
    effect,
    level_shares,
    standard_units,
)
from bayescal.review.models.outputs import CURVE_POINTS

if TYPE_CHECKING:
    import pymc as pm

type Units = tuple[float, float]


@dataclass(frozen=True, kw_only=True)
class Linear(EffectsModel):
    """The equations of both models, written once for PyTensor and for NumPy."""

    # Without a floor, raters who agree exactly would make the posterior improper.
    _noise_floor: ClassVar[float] = 0.01

    def _slopes(self, point: Point) -> Any:
        return 1 + 0 * point["offset_z"]

    def _moments(self, data: Scores, units: Units, point: Point) -> tuple[Any, Any]:
        """Return each score's mean and SD."""
        centre, unit = units
        seen = self._slopes(point)[data.rater] * effect(point, "item")[data.item]
        expected = point["mean"] + effect(point, "offset")[data.rater] + seen
        return centre + unit * expected, unit * point["level_noise"][data.level]

    def _quality(self, units: Units, point: Point) -> Any:
        centre, unit = units
        seen = self._slopes(point).mean() * effect(point, "item")
        return centre + unit * (point["mean"] + effect(point, "offset").mean() + seen)

    def _describe(self, xp: Any, data: Scores, units: Units, point: Point) -> dict[str, Any]:
        """Return the outputs other than quality."""
        centre, unit = units
        intercept = centre + unit * (point["mean"] + effect(point, "offset"))
        gradient, noise = unit * point["item_sd"] * self._slopes(point), unit * point["level_noise"]
        variance = [
            gradient.mean() ** 2,
            intercept.var() + gradient.var(),
            (noise**2 * level_shares(data)).sum(),
        ]
        return {
            "harshness": intercept.mean() - intercept,
            "score_noise": noise,
            "variance": xp.stack(variance),
            "curves": intercept[:, None] + gradient[:, None] * CURVE_POINTS,
        }

    def _observe(self, data: Scores, model: "pm.Model") -> None:
        """Add the outputs and the scores to a model that has all its parameters."""
        import pymc as pm
        import pytensor.tensor as pt

        units = standard_units(data)
        self._add_outputs({"quality": self._quality(units, model)})
        self._add_outputs(self._describe(pt, data, units, model))
        pm.Normal("score", *self._moments(data, units, model), observed=data.score, dims="rating")


@dataclass(frozen=True, kw_only=True)
class Offset(Linear):
    """Each rater is harsh or generous by a constant, pooled toward zero by a learned amount.

    With the scores standardised to mean 0 and SD 1::

        score ~ Normal(mean + offset[rater] + item[item], level_noise[level])

    Parameters
    ----------
    priors : mapping, optional
        Replacements, in those standard units, for the priors of ``mean``, ``item_sd``,
        ``offset_sd``, ``noise`` and ``expertise_sd``.

    Examples
    --------
    >>> import bayescal as bc
    >>> scores, _ = bc.simulate.Panel(miscalibration="offset").sample(seed=0)
    >>> bc.review.Offset().fit(scores, seed=0).quality.shape
    (100,)
    """

    default_priors: ClassVar[Mapping[str, Prior]] = SHARED_PRIORS
    gibbs = OffsetEngine()

    def build(self, data: Scores) -> "pm.Model":
        """Return the PyMC model. A subclass that overrides this is fitted by NUTS."""
        data = self._accept(data)
        with self._new_model(data) as model:
            self.add_prior("mean")
            self._add_effects("item", "offset")
            self._add_noise(data)
            self._observe(data, model)
        return model


@dataclass(frozen=True, kw_only=True)
class Affine(Linear):
    """Each rater has an offset and a slope, pooled toward 0 and 1 by learned amounts.

    With the scores standardised to mean 0 and SD 1::

        score ~ Normal(mean + offset[rater] + slope[rater] * item[item], level_noise[level])

    A slope can come out negative, for a rater who reads the scale backwards.

    Parameters
    ----------
    priors : mapping, optional
        Replacements, in those standard units, for the priors of `Offset` and ``slope_sd``.
    """

    default_priors: ClassVar[Mapping[str, Prior]] = {
        **SHARED_PRIORS,
        "slope_sd": Prior("HalfNormal", sigma=0.3),
    }
    gibbs = AffineEngine()

    def build(self, data: Scores) -> "pm.Model":
        """Return the PyMC model. A subclass that overrides this is fitted by NUTS."""
        data = self._accept(data)
        with self._new_model(data) as model:
            self.add_prior("mean")
            self._add_effects("item", "offset", "slope")
            self._add_noise(data)
            self._observe(data, model)
        return model

    def _slopes(self, point: Point) -> Any:
        return 1 + effect(point, "slope")

    def _describe(self, xp: Any, data: Scores, units: Units, point: Point) -> dict[str, Any]:
        slope = self._slopes(point)
        return super()._describe(xp, data, units, point) | {"spread": slope / slope.mean()}
