"""The built-in models of single scores, each a choice among the terms of one set of equations."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError
from bayescal.core.types import Arrays, Codes, Floats
from bayescal.core.wording import counted, listed
from bayescal.data import Scores
from bayescal.inference import Posterior, Prior, Sampling
from bayescal.inference.priors import add_variable
from bayescal.inference.terms import term_priors
from bayescal.review import equations, likelihood
from bayescal.review.base import COORDS, OUTPUTS, PARTS, Forecast, ScoreModel
from bayescal.review.scale import Scale
from bayescal.review.structure import (
    Adjustment,
    Pools,
    ScoreStructure,
    circumstances,
    originals,
    packed,
    repeats,
    tracks,
    twins,
    unlinked_parts,
    without,
)

if TYPE_CHECKING:
    import pymc as pm

# The outputs that a fit keeps among its summaries, at every stored draw.
_SUMMARIZED = ("harshness", "spread", "noise", "variance")
# The raters' mean curves are read from as many draws as make so many curves, within these bounds.
_CURVES, _LEAST_CURVE_DRAWS, _MOST_CURVE_DRAWS = 200_000, 100, 400
# How many scores the rater of the average score must have given, for raters to have their own.
_LEAST_LOAD = {"stretch": 2.5, "shape": 7.0}
# A rater's own shape is no finer than the average rater's scores can inform.
_SCORES_PER_ZONE, _LEAST_ZONES = 3, 3


@dataclass(frozen=True, kw_only=True)
class EffectsModel(ScoreModel):
    """The base of the models in which items and raters have normal effects."""

    quality: str | None = None
    harshness: str | None = None
    noise: str | None = None

    parts: ClassVar[Mapping[str, tuple[str, ...]]] = PARTS
    default_priors: ClassVar[Mapping[str, Prior]] = {
        "mean": Prior("Normal", mu=0.0, sigma=1.0),
        "item_sd": Prior("HalfNormal", sigma=1.0),
        "offset_sd": Prior("HalfNormal", sigma=0.5),
        "noise": Prior("HalfNormal", sigma=1.0),
        "expertise_sd": Prior("HalfNormal", sigma=0.2),
        **term_priors(PARTS),
    }
    revision = 1
    _structure_type = ScoreStructure
    # NUTS is given a cheaper likelihood of the same sum.
    _pointwise: ClassVar[bool] = True

    def structure(self, data: Scores) -> ScoreStructure:
        """Return the scale, the design and the terms that these scores get."""
        dims: dict[str, tuple[str, ...]] = {"item_z": ("item",), "offset_z": ("rater",)}
        dims["level_noise"] = ("level",)
        dims |= {"expertise_z": ("level",)} if data.n_levels > 1 else {}
        dims |= {k: v for k, v in OUTPUTS.items() if k not in ("score_noise", "spread")}
        regressions = self._regressions(data)
        return ScoreStructure(
            coords={name: pd.Index(labels) for name, labels in COORDS.items()},
            dims=dims | ({"average_slope": ()} if regressions or self._overrides("terms") else {}),
            regressions=regressions,
            item=np.array(data.item, np.int64),
            rater=np.array(data.rater, np.int64),
            level=np.array(data.level, np.int64),
            share=np.bincount(data.level, minlength=data.n_levels) / len(data),
            sign=data.sign,
            scale_fields=asdict(Scale.of(data)),
            # Without a floor, raters who agree exactly would make a density unbounded.
            noise_floor=0.01,
        )

    def outputs(self, xp: Any, structure: ScoreStructure, point: Any) -> dict[str, Any]:
        """Return quality, and what describes the raters and the noise, in the scores' units."""
        return equations.outputs(xp, structure, point)

    def build(self, data: Scores) -> "pm.Model":
        """Return the PyMC model. A subclass that overrides this is fitted by NUTS."""
        import pymc as pm
        import pytensor.tensor as pt

        data = self._accept(data)
        structure = self._structure_for(data)
        with self._new_model(data, structure) as model:
            self.add_prior("mean")
            add_variable("base_noise", self._prior("noise"), None)
            for name, dims in structure.dims.items():
                if name.endswith("_z"):
                    if (sd := f"{name[:-2]}_sd") in self.default_priors:
                        self.add_prior(sd)
                    pm.Normal(name, dims=dims)
                elif name in self.default_priors and name != "noise":
                    self.add_prior(name, dims or None)
            slope = self._add_named_outputs(structure, model).get("average_slope")
            for name in _converted(structure):
                model[name].tag.is_output = True
                pm.Deterministic(name, slope * model[name], dims=structure.all_dims[name])
            seen, scale = likelihood.impressions(pt, structure, model), structure.scale
            observed = {"observed": data.score, "dims": "rating"}
            if structure.ordered:
                pm.CustomDist(
                    "score",
                    *seen,
                    logp=partial(likelihood.logp, structure, pointwise=self._pointwise),
                    random=partial(likelihood.simulate, structure),
                    signature="(n),(n),(n),(j,m),()->(n)",
                    **observed,
                )
            else:
                mean, sd = scale.centre + scale.unit * seen.mean, scale.unit * seen.noise
                pm.Normal("score", mean, sd, **observed)
        return model

    def _unit(self, data: Scores, part: str) -> float:
        return 1.0 if part == "noise" else float(data.score.std())

    def _plan(
        self, data: Scores, seed: int, engine: str = "auto", **asked: Any
    ) -> tuple[Any, Sampling]:
        sampler, sampling = super()._plan(data, seed, engine, **asked)
        if sampler:  # its chains run side by side, and make draws that memory cannot keep
            sampler.derive = partial(self._outputs_of, self._structure_for(data))
        return sampler, sampling

    def _nuts_model(self, data: Scores) -> tuple["pm.Model", list[str] | None]:
        return ScoreModel._nuts_model(self._with(_pointwise=not self._built_in), data)

    def _outputs_of(self, structure: ScoreStructure, draws: Arrays) -> Arrays:
        """Return the outputs but the bulky curves, at some draws along a first axis."""
        size, found = equations.batch_size(structure), []
        for start in range(0, len(draws["mean"]), size):
            batch = {name: v[start : start + size].astype(float) for name, v in draws.items()}
            found.append(self.outputs(np, structure, batch))
            del found[-1]["curves"]
        # The raters' rival the draws in size, and are differences, which need fewer digits.
        types = {"harshness": np.float32, "spread": np.float32}
        return {k: np.concatenate([f[k] for f in found], dtype=types.get(k)) for k in found[0]}

    def _summarized(self, data: Scores, posterior: Posterior, model: Any) -> Posterior:
        if not self._built_in:
            return super()._summarized(data, posterior, model)
        structure: Any = posterior.structure
        draws, shape = dict(posterior.draws), posterior.shape
        if "quality" not in draws:
            found = self._outputs_of(structure, {name: posterior.pooled(name) for name in draws})
            draws |= {name: v.reshape(*shape, *v.shape[1:]) for name, v in found.items()}
        for name in _converted(structure):
            draws[name] = draws[name] * draws["average_slope"][..., None]
        posterior = replace(posterior, draws=draws)
        names = [name for name in ("quality", *_SUMMARIZED) if name in draws]
        summaries = {name: posterior.pooled(name) for name in names} | posterior.summaries
        draws = {name: values for name, values in draws.items() if name not in _SUMMARIZED}
        posterior = replace(posterior, draws=draws, summaries=summaries)
        count = np.clip(_CURVES // data.n_raters, _LEAST_CURVE_DRAWS, _MOST_CURVE_DRAWS)
        batches = equations.batches(structure, posterior.points(count))
        curves: Any = sum(self.outputs(np, structure, b)["curves"].sum(axis=0) for b in batches)
        summaries["curves"] = curves / min(count, np.prod(shape))
        summaries["curve_quality"] = summaries["curves"].mean(axis=0)
        if structure.slip:
            summaries |= likelihood.verdicts(structure, data, posterior)
        return posterior

    def _twins(self, data: Scores) -> Codes:
        if not self._built_in or self._overrides("terms"):
            return super()._twins(data)
        circumstance = circumstances(data, self._adjustments(data), self._structure_for(data))
        return twins(data, additive=isinstance(self, Offset), circumstance=circumstance)

    def _tracks(self, data: Scores) -> Codes:
        return tracks(data, self._adjustments(data))

    def _adjustments(self, data: Scores) -> list[Adjustment]:
        return []

    def _log_likelihoods(self, data: Scores, draws: Iterable[Arrays]) -> Iterator[Floats]:
        return likelihood.log_likelihoods(self._structure_for(data), data, draws)

    def _replicas(
        self, data: Scores, draws: Iterable[Arrays], rng: np.random.Generator
    ) -> Iterator[Floats]:
        structure = self._structure_for(data)
        for point in draws:
            seen = likelihood.impressions(np, structure, point)
            yield likelihood.simulate(structure, *seen, rng=rng)

    def _forecasts(
        self, data: Scores, posterior: Posterior, rows: Codes, most: int
    ) -> Forecast | None:
        if not self._built_in:
            return None
        return likelihood.forecasts(self._structure_for(data), data, posterior, rows, most)


def _converted(structure: ScoreStructure) -> list[str]:
    """Name the formulas' coefficients that the average slope must put in the scores' units."""
    parts = ("quality", "harshness") if structure.ordered else ("quality",)
    return [f"{part}_coefficient" for part in parts if part in structure.regressions]


def _extended(
    structure: ScoreStructure,
    dims: Mapping[str, tuple[str, ...]],
    labels: Mapping[str, Any] | None = None,
    note: str = "",
    **fields: Any,
) -> ScoreStructure:
    """Add a term: the dims of its variables, the labels of any new dims, and what it needs."""
    coords = {**structure.coords, **{k: pd.Index(v) for k, v in (labels or {}).items()}}
    notes = (*structure.notes, note) if note else structure.notes
    return replace(structure, dims={**structure.dims, **dims}, coords=coords, notes=notes, **fields)


@dataclass(frozen=True, kw_only=True)
class Offset(EffectsModel):
    """Each rater is harsh or generous by a constant, pooled toward zero by a learned amount.

    With the scores standardised to mean 0 and SD 1::

        score ~ Normal(mean + offset[rater] + item[item], level_noise[level])

    Parameters
    ----------
    quality, harshness, noise : str, optional
        Formulas such as ``"~ pages + (1|track)"``, of covariates of the items, of the raters and
        of the scores. One for noise is fitted by NUTS.
    priors : mapping, optional
        Replacements, in those standard units, for the priors of ``mean``, ``item_sd``,
        ``offset_sd``, ``noise`` and ``expertise_sd``, and for those of the formulas.

    Examples
    --------
    >>> import bayescal as bc
    >>> scores, _ = bc.simulate.Panel(miscalibration="offset").sample(seed=0)
    >>> bc.review.Offset().fit(scores, seed=0).quality.shape
    (100,)
    """

    sampler = "bayescal.samplers.scores:ScoreSampler"


@dataclass(frozen=True, kw_only=True)
class Affine(EffectsModel):
    """Each rater has an offset and a slope, pooled toward 0 and 1 by learned amounts.

    With the scores standardised to mean 0 and SD 1::

        score ~ Normal(mean + offset[rater] + slope[rater] * item[item], level_noise[level])

    A slope can come out negative, for a rater who reads the scale backwards.

    Parameters
    ----------
    quality, harshness, noise : str, optional
        Formulas, as for `Offset`. One for quality or noise is fitted by NUTS.
    priors : mapping, optional
        Replacements, in those standard units, for the priors of `Offset` and ``slope_sd``.
    """

    default_priors: ClassVar[Mapping[str, Prior]] = {
        **EffectsModel.default_priors,
        "slope_sd": Prior("HalfNormal", sigma=0.3),
    }
    sampler = "bayescal.samplers.scores:AffineSampler"

    def structure(self, data: Scores) -> ScoreStructure:
        """Return the structure of `Offset`, with a slope for each rater."""
        return _extended(super().structure(data), {"slope_z": ("rater",), "spread": ("rater",)})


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
    quality, harshness, noise : str, optional
        Formulas, as for `Offset`.
    priors : mapping, optional
        Replacements for the priors of `Offset`, ``bend``, ``stretch_sd`` and ``shape_sd``.
    """

    default_priors: ClassVar[Mapping[str, Prior]] = {
        **EffectsModel.default_priors,
        "bend": Prior("Normal", mu=0.0, sigma=0.5),
        "stretch_sd": Prior("HalfNormal", sigma=0.3),
        "shape_sd": Prior("HalfNormal", sigma=0.3),
    }
    sampler = "bayescal.samplers.scores:ScoreSampler"

    def structure(self, data: Scores) -> ScoreStructure:
        """Return the structure of `Offset`, with cut points."""
        return _curved(super().structure(data), data, list(_LEAST_LOAD))


def _curved(structure: ScoreStructure, data: Scores, own: list[str]) -> ScoreStructure:
    """Add the common bend, and the raters' `own` stretch or shape."""
    segments = len(structure.scale)
    zones = min(segments, max(_LEAST_ZONES, len(data) // (_SCORES_PER_ZONE * data.n_raters)))
    dims = {"stretch": ("rater",), "shape": ("rater", "zone")}
    return _extended(
        structure,
        {"bend": ("segment",), "spread": ("rater",)} | {f"{name}_z": dims[name] for name in own},
        {"segment": range(segments), "zone": range(zones)},
        f"The scale has {counted(segments, 'segment')}. Raters have their own "
        f"{', '.join(['offset', *own])}.",
        zone=np.arange(segments) * zones // segments,
        noise_floor=0.0,
    )


def curves_shown(data: Scores) -> list[str]:
    """Return those of ``"stretch"`` and ``"shape"`` that the raters gave enough scores to show."""
    load = np.bincount(data.rater)[data.rater].mean()
    return [name for name, least in _LEAST_LOAD.items() if load >= least]


def covariate_names(adjust: Any) -> tuple[Hashable, ...]:
    """Return the distinct names that ``adjust=`` was given, or refuse it."""
    names = () if adjust is None else adjust
    names = [names] if isinstance(names, str) or not isinstance(names, Iterable) else list(names)
    if not all(isinstance(name, Hashable) for name in names):
        raise DataError(f"adjust= takes the names of covariates, not {adjust!r}.")
    return tuple(dict.fromkeys(names))


@dataclass(frozen=True, kw_only=True)
class Robust(EffectsModel):
    """`Monotone`, for panels that may not be dealt out at random and raters who may err or repeat.

    **Pools.** Where groups of raters share their items more than chance would have it, both the
    items' quality and the raters' harshness may follow those groups, by learned amounts. The
    raters who cross between groups decide which it is. Where none does, a group may have both
    better items and harsher raters than its scores show, and the intervals allow for that.

    **Mistakes.** One score in 250 is taken to be a slip, which says nothing of its item. One rater
    in 500 is taken to read the scale backwards, two to guess, and one to mark down all but a
    favourite. The scores decide which.

    **Repeats.** A rater's scores of one item have a learned share of their noise in common, and
    each may be a mere copy of an earlier one.

    Parameters
    ----------
    adjust : str or list of str, optional
        Covariates whose effects on scoring are to be left out of quality. Each group of a
        covariate gets a shift and a zoom of the scale; a number with more than eight values
        shifts it along a straight line.
    quality, harshness, noise : str, optional
        Formulas such as ``"~ pages + (1|track)"``, of covariates of the items, of the raters and
        of the scores. What they explain stays in quality. One for noise is fitted by NUTS.
    priors : mapping, optional
        Replacements for any of ``Robust.default_priors``.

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
        "part": Prior("Normal", sigma=0.9),
        "repeat_share": Prior("Beta", alpha=2.0, beta=2.0),
        "copying": Prior("Beta", alpha=1.0, beta=1.0),
        "shift": Prior("Normal", sigma=1.0),
        "zoom": Prior("Normal", sigma=0.3),
    }
    sampler = "bayescal.samplers.scores:ScoreSampler"
    #: The chance of a slip, and of each of the four kinds of rater who are not careful.
    _slip: ClassVar[float] = 0.004
    _rogue: ClassVar[float] = 0.002

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "adjust", covariate_names(self.adjust))

    def structure(self, data: Scores) -> ScoreStructure:
        """Return the structure of `Monotone`, with the terms that this design calls for."""
        pair = repeats(data)
        first = originals(pair)
        # Repeats say nothing of who was dealt what, nor of how much a rater has shown.
        design = data.subset(first == np.arange(len(data))) if pair.max() >= 0 else data
        structure = self._guarded(data, design)
        parts = unlinked_parts(data, self._tracks(data))
        if count := int(parts[0].max()) + 1:
            note = (
                f"{count} groups of raters share no items, so the intervals allow for their levels."
            )
            labels = {"unlinked_part": range(count)}
            structure = _extended(
                structure, {"part": ("unlinked_part",)}, labels, note, parts=parts
            )
        if count := int(pair.max()) + 1:
            note = (
                f"{counted(len(data) - len(design), 'score')} came from a rater who had scored the "
                "item before. Each may be a copy, or share that score's noise."
            )
            dims: dict[str, tuple[str, ...]] = {"copying": ()}
            # Where no item has two raters, what repeats share cannot be told from quality.
            if len(np.unique(data.item * data.n_raters + data.rater)) > data.n_items:
                dims |= {"repeat_share": (), "repeat_z": ("repeat",)}
            level = structure.level[first]
            structure = _extended(
                structure, dims, {"repeat": range(count)}, note, pair=pair, level=level
            )
        return structure

    def _guarded(self, data: Scores, design: Scores) -> ScoreStructure:
        """Return the structure with curves, mistakes, pools and adjustments."""
        structure = _curved(EffectsModel.structure(self, data), design, curves_shown(design))
        kinds = np.r_[1 - 4 * self._rogue, np.full(4, self._rogue)]
        guess = likelihood.guesses(design, structure.scale)
        structure = replace(structure, slip=self._slip, kinds=kinds, guess=guess)
        pools, adjustments = Pools.of(design), self._adjustments(data)
        if len(pools):
            structure = _extended(
                structure,
                {"pool_z": ("pattern",), "pool_ratio": (), "pool_offset_z": ("pattern",)},
                {"pattern": range(len(pools))},
                f"Quality and harshness may follow {counted(len(pools), 'pattern')} of assignment.",
                patterns=(packed(without(pools.item, adjustments)), packed(pools.rater)),
            )
        if adjustments:
            labels = {
                "adjustment": [label for a in adjustments for label in a.labels],
                "adjusted_group": [label for a in adjustments if a.grouped for label in a.labels],
                "adjust_effect": [label for a in adjustments for label in a.labels[a.grouped :]],
            }
            dims = {"shift": ("adjustment",), "adjust_coefficient": ("adjust_effect",)}
            dims |= {"zoom": ("adjusted_group",)} if labels["adjusted_group"] else {}
            structure = _extended(
                structure,
                dims,
                {dim: found for dim, found in labels.items() if found},
                f"The effects of {listed(self.adjust)} on scoring are left out of quality.",
                adjusted=tuple(
                    (a.owner, tuple(a.labels), packed(a.columns), a.grouped, a.scale)
                    for a in adjustments
                ),
            )
        return structure

    def _adjustments(self, data: Scores) -> list[Adjustment]:
        return [Adjustment.of(data, name) for name in self.adjust]
