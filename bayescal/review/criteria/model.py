"""The model of several criteria, with or without an overall score."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from bayescal.core.errors import DataError
from bayescal.core.wording import listed, option
from bayescal.data import Scores
from bayescal.inference import Posterior, Prior
from bayescal.review.criteria.equations import Equations
from bayescal.review.criteria.gibbs.engine import DIMS, CriteriaEngine
from bayescal.review.criteria.state import (
    SHIFT_SD,
    SLIP_SD,
    SLOPE_SD,
    SLOPES,
    WILD,
    WILD_FACTOR,
)
from bayescal.review.models.base import ScoreModel, basis
from bayescal.review.models.outputs import COORDS, OUTPUTS
from bayescal.review.models.robust.model import Robust

if TYPE_CHECKING:
    import pymc as pm


@dataclass(frozen=True, kw_only=True)
class Criteria(ScoreModel):
    """Each criterion has its own quality, and all of them share a review's general impression.

    With each column standardised to mean 0 and SD 1, for criterion ``c``::

        merit[c, item] = loading[c] * item[item] + theme_loading[c] * theme[item] + profile[c, item]
        habit[c, rater] = mean[c] + loading[c] * offset[rater] + rater_profile[c, rater]
        score[c] ~ Normal(habit + slope[rater] * merit + loading[c] * impression[review], noise[c])

    The theme lets some of three or more criteria go together, such as the team and its institution.
    An overall score has a merit and a habit of its own, with ``halo`` for the loading of the item,
    and adds the review's criteria under weights that differ between raters::

        overall ~ Normal(habit + slope[rater] * merit + sum(weight[c, rater] * score[c]), noise)

    Quality is the overall score expected from a random rater or, without one, the criteria's mean
    under the stated weights. Now and then a score is a slip, an impression is wild, or a rater's
    slope is near -1 or 0, and those then count for little or are read the right way round. Items
    and offsets may follow the pools of the assignment, as under `Robust`.

    Parameters
    ----------
    adjust : str or list of str, optional
        Covariates whose effects on scoring are to be left out of quality. Each group of a
        covariate shifts each criterion by an amount of its own.
    priors : mapping, optional
        Replacements, in those standard units, for any of ``Criteria.default_priors``.

    Examples
    --------
    >>> import bayescal as bc
    >>> scores, _ = bc.simulate.CriteriaPanel(items=30, raters=10).sample(seed=0)
    >>> bc.review.Criteria().fit(scores, seed=0).criteria.shape
    (30, 3)
    """

    adjust: Sequence[Hashable] = ()

    default_priors: ClassVar[Mapping[str, Prior]] = {
        "mean": Prior("Normal", mu=0.0, sigma=1.0),
        "item_sd": Prior("Exponential", scale=1.0),
        "offset_sd": Prior("Exponential", scale=0.3),
        "impression_sd": Prior("HalfNormal", sigma=1.0),
        "item_profile_sd": Prior("Exponential", scale=0.15),
        "rater_profile_sd": Prior("Exponential", scale=0.1),
        "noise": Prior("HalfNormal", sigma=1.0),
        "loading_shift": Prior("ZeroSumNormal", sigma=0.3),
        "theme_loading": Prior("Normal", sigma=0.15),
        "expertise": Prior("Normal", sigma=0.15),
        "weight": Prior("Normal", mu=0.2, sigma=0.3),
        "weight_sd": Prior("Exponential", scale=0.07),
        "halo": Prior("Normal", mu=0.0, sigma=0.25),
        **{name: Robust.default_priors[name] for name in ("pool_sd", "pool_ratio")},
    }
    gibbs = CriteriaEngine()

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "adjust", Robust(adjust=self.adjust).adjust)

    def build(self, data: Scores) -> "pm.Model":
        """Return the PyMC model. A subclass that overrides this is fitted by NUTS."""
        import pymc as pm
        import pytensor.tensor as pt

        from bayescal.inference.graph import output

        data = self._accept(data)
        equations = Equations(data, self.adjust, pt)
        with self._new_model(data) as model:
            self._add("mean", "noise", "impression_sd")
            self._add_effects("item", "offset", "item_profile", "rater_profile")
            _add_slopes(equations)
            wild = {"w": [1 - WILD, WILD], "mu": np.zeros(2), "sigma": [1.0, WILD_FACTOR]}
            pm.NormalMixture("impression_z", **wild, dims="review")
            if equations.has_loadings:
                self._add("loading_shift", "theme_loading")
                pm.Normal("theme_z", dims="item")
            if data.n_levels > 1:
                self._add("expertise")
            if data.has_overall:
                self._add("halo", "weight")
                self._add_effects("weight")
            if equations.design.blank.any():
                pm.Normal("blank_z", dims="blank")
            if len(equations.design.item_pattern):
                self._add("pool_ratio")
                self._add_effects("pool")
                pm.Normal("pool_offset_z", dims="pattern")
            if self.adjust:
                pm.Normal("shift", sigma=SHIFT_SD, dims=DIMS["shift"])

            outputs = {"quality": equations.quality(model), **equations.describe(model)}
            for name, value in outputs.items():
                output(name, value, OUTPUTS[name])
            output("criteria", equations.criteria(model), ("item", "criterion"))
            _observe(equations, *equations.moments(model))
        return model

    def _add(self, *names: str) -> None:
        for name in names:
            self.add_prior(name, DIMS.get(name))

    def _add_effects(self, *names: str) -> None:
        import pymc as pm

        for name in names:
            self._add(f"{name}_sd")
            pm.Normal(f"{name}_z", dims=DIMS[f"{name}_z"])

    def _coords(self, data: Scores) -> dict[str, Any]:
        equations = Equations(data, self.adjust)
        own = {
            "review": range(len(equations.reviews)),
            "blank": range(equations.design.blank.sum()),
            "pattern": range(len(equations.design.item_pattern)),
            "adjustment": [label for each in equations.adjustments for label in each.labels],
        }
        own = {name: values for name, values in own.items() if values}
        return data.coords | COORDS | own | {"criterion": data.criteria}

    def _accept(self, data: Any) -> Scores:
        if not isinstance(data, Scores) or data.criteria is None or len(data.criteria) < 2:
            raise DataError(
                f"Criteria needs two criteria or more. Read the scores with {option('criteria')}."
            )
        table = basis(data).by_review
        if unscored := data.coords["question"][np.isnan(table).all(axis=0)].tolist():
            raise DataError(f"No review scores {listed(unscored)}. Leave it out.")
        super()._accept(basis(data))
        return data

    def _summarized(self, data: Scores, posterior: Posterior, model: "pm.Model") -> Posterior:
        posterior = super()._summarized(data, posterior, model)
        if "criteria" not in posterior.draws:
            return posterior
        criteria = posterior.pooled("criteria").mean(axis=0)
        return replace(posterior, summaries=posterior.summaries | {"criteria": criteria})


def _add_slopes(equations: Equations) -> None:
    import pymc as pm
    from pymc.logprob.transforms import ScaleTransform

    # NUTS cannot cross between the slopes, so its random start must not reach beyond the sound one.
    narrow = ScaleTransform(lambda *_: 1 / SLOPE_SD)
    kinds = equations.design.kinds
    pm.NormalMixture("slope", kinds, SLOPES, sigma=SLOPE_SD, dims="rater", transform=narrow)


def _observe(equations: Equations, *moments: Any) -> None:
    """Add the scores, as one variable in which an overall score follows its review's criteria."""
    import pymc as pm
    import pytensor.tensor as pt

    score, unit = equations.data.score, equations.unit[equations.column]
    chance = equations.slip_chance

    def simulate(mean: Any, sd: Any, weight: Any, size: Any) -> Any:
        slip, z = pm.Bernoulli.dist(chance), pm.Normal.dist(size=len(score))
        alone = pt.where(slip, SLIP_SD * z, mean + sd * z)
        return equations.to_scores(alone + (1 - slip) * equations.carried(weight, alone))

    def mixed(function: Any, value: Any, given: Any, mean: Any, sd: Any, weight: Any) -> Any:
        mean = mean + equations.carried(weight, equations.to_standard(given))
        sound, slip = (
            function(pm.Normal.dist(*each), equations.to_standard(value))
            for each in ((mean, sd), (0.0, SLIP_SD))
        )
        return pt.logaddexp(np.log1p(-chance) + sound, np.log(chance) + slip)

    pm.CustomDist(
        "score",
        *moments,
        dist=simulate,
        logp=lambda value, *moments: mixed(pm.logp, value, value, *moments) - np.log(unit),
        logcdf=lambda value, *moments: mixed(pm.logcdf, value, score, *moments),
        signature="(n),(n),(n)->(n)",
        observed=score,
        dims="rating",
    )
