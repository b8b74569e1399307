"""The Bayesian models of comparisons."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import islice
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from bayescal.core.errors import DataError, ResultWarning, warn
from bayescal.core.types import Arrays
from bayescal.data.comparisons import LEFT, TIE, Comparisons
from bayescal.inference import Model, Posterior, Prior
from bayescal.inference.formulas import covariates_of
from bayescal.inference.terms import term, term_priors
from bayescal.pairwise.estimators import Contests, as_comparisons
from bayescal.pairwise.fit import BayesianComparisonFit
from bayescal.pairwise.outcomes import (
    ObservedOutcomes,
    advantage_and_width,
    log_chances,
    observe,
    observed_name,
)
from bayescal.pairwise.structure import OUTPUTS, ComparisonStructure, structure_of, win_rate

if TYPE_CHECKING:
    import pymc as pm

_DRAWS_COMPARED = 3


@dataclass(frozen=True, kw_only=True)
class ComparisonModel(Model[Comparisons, BayesianComparisonFit]):
    """A Bayesian model of comparisons. Subclass it, and write a `build` that calls `observe`.

    ``fit`` samples the PyMC model by NUTS. The tables come from the variables below. Only the
    first is required, and a table leaves out what the model does.

    - ``quality`` (item): higher is better.
    - ``discrimination`` (rater) and ``level_discrimination`` (level): factors on a gap in quality.
    - ``lean`` (rater): the log-odds that are added in favour of the left item.
    - ``tie_width`` (rater): the advantage within which a rater calls a tie.

    ``fit.predict`` works if they account for the model's likelihood as they do in `BradleyTerry`.
    To add to that model, subclass it and write `terms` instead.

    Parameters
    ----------
    priors : mapping, optional
        Replacements for the class's `default_priors`, which `build` reads by `add_prior`.

    Examples
    --------
    >>> import bayescal as bc, pymc as pm
    >>> class Plain(bc.pairwise.ComparisonModel):
    ...     def build(self, data):
    ...         with pm.Model(coords=data.coords) as model:
    ...             quality = pm.ZeroSumNormal("quality", 1.5, dims="item")
    ...             bc.pairwise.observe(data, quality[data.left] - quality[data.right])
    ...         return model
    """

    _tabled = tuple(OUTPUTS)

    def _accept(self, data: Any) -> Comparisons:
        if isinstance(data, Comparisons):
            return data
        return as_comparisons(data, covariates=covariates_of(self, {}, self.parts) or None)

    def _check_outputs(self, data: Comparisons, model: "pm.Model") -> None:
        from bayescal.inference.graph import at_start

        name = type(self).__name__
        quality = model.named_vars.get("quality")
        if quality is None or at_start(model, [quality])[0].shape != (data.n_items,):
            raise DataError(
                f"{name}.build must define a variable named 'quality', with dims='item'."
            )
        if (items := model.coords.get("item")) is not None and list(items) != list(data.items):
            raise DataError(f"{name}.build must have its items in the order of data.items.")
        if (data.weight < 1).any() and not model.potentials:
            warn(
                f"{name}.build counts the pairs of one ranking as independent, so its intervals "
                "are too narrow. Have it call bayescal.pairwise.observe, which weighs them.",
                ResultWarning,
            )

    def _summarized(self, data: Comparisons, posterior: Posterior, model: "pm.Model") -> Posterior:
        if self._built_in:
            return self._with_outputs(posterior)
        dims, summaries = dict(posterior.dims), {}
        for name, dim in OUTPUTS.items():
            if name not in posterior.draws:
                continue
            values, size = posterior.pooled(name), len(data.coords[dim])
            if values.ndim == 1:  # one for all
                summaries[name] = np.repeat(values[:, None], size, axis=1)
            elif values.shape[1:] == (size,) and (
                name == "quality" or model.named_vars_to_dims.get(name) in (None, (dim,))
            ):
                summaries[name], dims[name] = values, (dim,)
        predicts = self._follows_outputs(data, posterior, summaries, model)
        return replace(
            posterior, dims=dims, summaries=summaries | {"predicts": np.array([predicts])}
        )

    def _with_outputs(self, posterior: Posterior) -> Posterior:
        """Add the outputs at every draw. Only quality is among the draws that are checked."""
        summaries: Arrays = {"predicts": np.array([True])}
        for draw, point in enumerate(posterior.points()):
            for name, values in self.outputs(np, posterior.structure, point).items():
                if not draw:
                    kind = float if name == "quality" else np.float32
                    summaries[name] = np.empty((np.prod(posterior.shape), len(values)), kind)
                summaries[name][draw] = values
        draws = posterior.draws | {"quality": summaries["quality"].reshape(*posterior.shape, -1)}
        return replace(posterior, draws=draws, summaries=summaries)

    def _follows_outputs(
        self, data: Comparisons, posterior: Posterior, outputs: Arrays, model: "pm.Model"
    ) -> bool:
        """Say whether the outputs give the likelihood that the PyMC model does."""
        if observed_name(data, posterior.observed) is None:
            return False
        draws = list(islice(posterior.points(), _DRAWS_COMPARED))
        found = ObservedOutcomes(data, posterior.observed).log_likelihoods(model, draws)
        for at, (draw, log_p) in enumerate(zip(draws, found, strict=True)):
            point = {name: value for name, value in draw.items() if name not in OUTPUTS}
            point |= {name: values[at] for name, values in outputs.items()}
            if not np.allclose(log_p, log_chances(data, posterior.structure, point), atol=1e-4):
                return False
        return True

    def _make_fit(
        self, data: Comparisons, posterior: Posterior, seed: int
    ) -> BayesianComparisonFit:
        return BayesianComparisonFit(data, self, posterior, seed)

    def _statistics(self, data: Comparisons) -> dict[str, float]:
        found = {"SD of the items' win rates": float(win_rate(data).std())}
        if data.has_ties:
            found["share of ties"] = float((data.outcome == TIE).mean())
        if data.has_sides:
            found["share won by the left"] = float((data.outcome == LEFT).mean())
        return found

    def _replica(self, data: Comparisons, observed: Arrays) -> Comparisons:
        if "outcome" not in observed:
            raise DataError(f"This needs {type(self).__name__}.build to call pairwise.observe.")
        return replace(data, outcome=observed["outcome"].astype(np.int64))


@dataclass(frozen=True, kw_only=True)
class BradleyTerry(ComparisonModel):
    """Each item has a quality, and the better one wins the more often the greater the gap.

    A rater sees the left item's advantage plus logistic noise, and calls a tie if that lies within
    their ``tie_width`` of zero::

        gap = quality[left] - quality[right] + cluster[cluster, left] - cluster[cluster, right]
        advantage = gap * discrimination[rater] * level_discrimination[level]
                    + lean[rater] + taste[rater, left] - taste[rater, right]

    A rater's repeats of a pair, in either order, share part of their noise.
    Quality is an item's own effect, plus one that it shares with the items that it met. Each
    family of effects has a learned SD, which may come to nothing. All are there only if the data
    call for them: see ``fit.structure``. Discrimination can come out negative, for a rater who
    picks the worse item.

    Parameters
    ----------
    quality : str, optional
        A formula of the items' covariates, such as ``"~ size + (1|maker)"``. Its effects are part
        of quality.
    advantage : str, optional
        A formula of what else sways a comparison, such as ``"~ log(length)"``. A covariate that
        each side has enters as the left's term less the right's. Its effects are left out of
        quality.
    priors : mapping, optional
        Replacements for the priors of ``item_sd``, ``slope_sd`` (of raters' discrimination),
        ``expertise_sd``, ``lean_mean``, ``lean_sd``, ``tie_mean`` (the log-odds of a tie between
        equal items), ``tie_sd``, ``taste_sd``, ``cluster_sd`` and ``repeat_sd``, and of each
        formula's ``<part>_beta`` and ``<part>_group_sd``.

    References
    ----------
    Bradley and Terry (1952), Biometrika 39, 324. Rao and Kupper (1967), JASA 62, 194.

    Examples
    --------
    >>> import bayescal as bc
    >>> data, _ = bc.simulate.Tournament(items=20).sample(seed=0)
    >>> bc.pairwise.BradleyTerry().fit(data, seed=0).quality.shape
    (20,)
    """

    quality: str | None = None
    advantage: str | None = None

    parts: ClassVar[Mapping[str, tuple[str, ...]]] = {
        "quality": ("item",),
        "advantage": ("rating",),
    }
    default_priors: ClassVar[Mapping[str, Prior]] = {
        "item_sd": Prior("LogNormal", mu=0.3, sigma=0.5),
        "slope_sd": Prior("HalfNormal", sigma=0.3),
        "expertise_sd": Prior("HalfNormal", sigma=0.3),
        # Narrow where sides are confounded with quality, but no bar to a strong bias that shows.
        "lean_mean": Prior("StudentT", nu=3.0, mu=0.0, sigma=0.2),
        "lean_sd": Prior("HalfNormal", sigma=0.3),
        "tie_mean": Prior("Normal", mu=-1.0, sigma=1.5),
        "tie_sd": Prior("HalfNormal", sigma=0.7),
        "taste_sd": Prior("HalfNormal", sigma=0.5),
        "cluster_sd": Prior("HalfNormal", sigma=0.7),
        "repeat_sd": Prior("HalfNormal", sigma=1.0),
        **term_priors(parts),
    }
    sampler = "bayescal.samplers.comparisons:ComparisonSampler"
    revision = 1
    _structure_type = ComparisonStructure

    def structure(self, data: Comparisons) -> ComparisonStructure:
        """Return the effects that the comparisons call for."""
        data = self._accept(data)
        start = Contests.of(data).mode(spread=1.5)
        return structure_of(data, start, regressions=self._regressions(data))

    def outputs(self, xp: Any, structure: ComparisonStructure, point: Any) -> dict[str, Any]:
        """Return quality, and the habits of raters and levels that the structure has."""

        def effect(name: str) -> Any:
            if f"{name}_z" not in structure.dims:
                return np.zeros(1)
            z = point[f"{name}_z"]
            # Centring discrimination fixes the unit of quality.
            centre = xp.dot(z, structure.shares[name]) if name in structure.shares else 0.0
            return point[f"{name}_sd"] * (z - centre)

        quality = effect("item") + term(xp, structure, point, "quality")
        if "matching_z" in structure.dims:
            # With an SD of its own, pairs that were chosen by earlier results would inflate it.
            quality = quality + point["item_sd"] * xp.dot(structure.axes, point["matching_z"])
        found = {"quality": quality - quality.sum() / len(structure.axes)}
        if "discrimination" in structure.dims:
            found["discrimination"] = 1 + effect("slope")
        if "level_discrimination" in structure.dims:
            found["level_discrimination"] = xp.exp(effect("expertise"))
        if "lean" in structure.dims:
            found["lean"] = (point["lean_mean"] + effect("lean")) * structure.sided
        if structure.ties:
            # This makes the sum the log-odds of a tie between equal items.
            found["tie_width"] = xp.logaddexp(0.0, np.log(2) + point["tie_mean"] + effect("tie"))
        return found

    def build(self, data: Comparisons) -> "pm.Model":
        """Return the PyMC model. A subclass that overrides this is fitted by NUTS."""
        import pymc as pm
        import pytensor.tensor as pt

        data = self._accept(data)
        structure = self._structure_for(data)
        with self._new_model(data, structure) as model:
            for name in structure.means:
                self.add_prior(f"{name}_mean")
            if "matching_z" in structure.dims:
                pm.Normal("matching_z", dims=structure.dims["matching_z"])
            for name, freedom in structure.families.items():
                self.add_prior(f"{name}_sd")
                dims = structure.dims[f"{name}_z"]
                if freedom == np.inf:
                    pm.Normal(f"{name}_z", dims=dims)
                else:
                    pm.StudentT(f"{name}_z", nu=freedom, dims=dims)
            outputs = self._add_named_outputs(structure, model)
            observe(
                data, *advantage_and_width(pt, data, structure, {**model.named_vars, **outputs})
            )
        return model
