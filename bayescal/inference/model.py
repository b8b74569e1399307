"""The base of every Bayesian model, which its PyMC model defines."""

from abc import ABC, abstractmethod
from collections import UserDict
from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from bayescal.core.errors import ConvergenceWarning, DataError, ResultWarning, warn
from bayescal.core.types import Arrays, Seed
from bayescal.core.validation import CI_PROB, resolve_seed, tails
from bayescal.core.wording import listed
from bayescal.data.ratings import Ratings
from bayescal.inference.diagnostics import Diagnosis
from bayescal.inference.fit import BayesianFit
from bayescal.inference.nuts import NUTS_LENGTH, labelled, sample_nuts
from bayescal.inference.posterior import Posterior
from bayescal.inference.predictive import compare_with_prior
from bayescal.inference.priors import Prior, add_variable, is_prior
from bayescal.inference.sampling import Sampling
from bayescal.inference.structure import Structure
from bayescal.inference.terms import Regression, add_terms

if TYPE_CHECKING:
    import pymc as pm

_ENGINES = ("auto", "gibbs", "nuts")
_PRIOR_REPLICAS = 1000


@dataclass(frozen=True, kw_only=True)
class Model[Data: Ratings, Fit: BayesianFit](ABC):
    """An immutable bundle of priors and options, which holds no data and no draws.

    Parameters
    ----------
    priors : mapping, optional
        Replacements for `default_priors`, by variable name: each a `bayescal.Prior` or an
        unnamed PyMC distribution such as ``pm.HalfNormal.dist(0.5)``.
    """

    priors: Mapping[str, Any] = field(default_factory=dict, hash=False)

    default_priors: ClassVar[Mapping[str, Prior]] = {}
    #: The parts that take `terms`, with their dims. A field of the same name is its formula.
    parts: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    #: As ``module:name``, the fast sampler of the `build` and `outputs` of the class that names it.
    sampler: ClassVar[str | None] = None
    #: It rises when the equations change, so that saved draws never meet another model.
    revision: ClassVar[int] = 0
    _structure_type: ClassVar[type[Structure]] = Structure
    #: The variables that the tables read.
    _tabled: ClassVar[tuple[str, ...]] = ("quality", "harshness", "spread")

    def __post_init__(self) -> None:
        object.__setattr__(self, "priors", dict(self.priors or {}))
        for name, prior in self.priors.items():
            if name not in self.default_priors:
                raise DataError(
                    f"{type(self).__name__} has no prior named {name!r}. "
                    f"It has: {', '.join(self.default_priors) or 'none in its default_priors'}."
                )
            if not is_prior(prior):
                raise DataError(
                    f"The prior of {name} must be a PyMC .dist() or a bayescal.Prior, such as "
                    f"{self.default_priors[name]!r}, not {prior!r}."
                )
        for part, formula in self._formulas.items():
            if not isinstance(formula, str):
                raise DataError(f"{part}= takes a formula such as '~ pages', not {formula!r}.")

    def structure(self, data: Data) -> Structure:
        """Return all that is decided from the data before sampling. A fit keeps it."""
        return Structure(regressions=self._regressions(data))

    def terms(self, data: Data) -> Mapping[str, Any]:
        """Return tensors to add to the model's `parts`. Override this to extend a model.

        It is called inside the PyMC model, so it may make variables. The model is then fitted by
        NUTS, and keeps all its tables, flags and plots.
        """
        return {}

    def outputs(self, xp: Any, structure: Any, point: Any) -> dict[str, Any]:
        """Return the named outputs, given the free variables by name.

        `point` is the PyMC model being built, with ``pytensor.tensor`` as `xp`, or one draw, with
        NumPy.
        """
        return {}

    @abstractmethod
    def build(self, data: Data) -> "pm.Model":
        """Return the PyMC model. A subclass that overrides this is fitted by NUTS."""

    def add_prior(self, name: str, dims: str | tuple[str, ...] | None = None) -> Any:
        """Add a variable to the PyMC model being built, with the prior in force.

        Parameters
        ----------
        name : str
            A key of the class's `default_priors`.
        dims : str or tuple of str, optional
            The variable's dimensions.

        Returns
        -------
        tensor
            The PyMC variable.
        """
        if name not in self.default_priors:
            raise DataError(f"{type(self).__name__}.default_priors has no {name!r}.")
        return add_variable(name, self._prior(name), (dims,) if isinstance(dims, str) else dims)

    def fit(
        self,
        data: Data,
        *,
        seed: Seed = None,
        engine: str = "auto",
        draws: int | None = None,
        tune: int | None = None,
        chains: int | None = None,
        nuts: Mapping[str, Any] | None = None,
        ci_prob: float = CI_PROB,
        progressbar: bool = False,
    ) -> Fit:
        """Sample the posterior, and warn if sampling did not converge.

        Parameters
        ----------
        data : Labels or Scores
            The ratings.
        seed : int, optional
            The same seed gives the same fit. Without one a fresh seed is drawn, and kept as
            ``fit.seed``.
        engine : {"auto", "gibbs", "nuts"}
            Both engines sample the same posterior. ``"auto"`` takes the fast one, Gibbs,
            if the model has one that serves its `build`, its terms and its priors.
        draws, tune, chains : int, optional
            Kept and discarded steps per chain, and the number of chains. The defaults depend
            on the model and the engine.
        nuts : mapping, optional
            Settings for NUTS, if it runs, such as ``{"target_accept": 0.95}``.
        ci_prob : float
            The probability of every interval.
        progressbar : bool
            Whether to show progress.

        Returns
        -------
        fit
            The decisions, their uncertainty and the posterior behind them.
        """
        tails(ci_prob)
        whole = self._accept(data)
        data = self._sampled(whole)
        rule = self._given(structure := self._structure_for(data))
        asked = {"draws": draws, "tune": tune, "chains": chains, "progressbar": progressbar}
        sampler, sampling = rule._plan(data, resolve_seed(seed), engine, nuts=nuts, **asked)
        model = None
        if sampler:
            posterior = sampler.sample(structure, self._priors, sampling)
        else:
            model, kept = rule._nuts_model(data)
            posterior = sample_nuts(model, sampling, rule._nuts_start(data), kept)
        posterior = replace(posterior, structure=structure, ci_prob=ci_prob)
        posterior = rule._completed(data, posterior, model)
        if not sampler:
            size = sum(values[0, 0].nbytes for values in posterior.draws.values())
            posterior = posterior.thinned(sampling.thinning(size))
        if any(v.dtype.kind == "f" and np.isnan(v).any() for v in posterior.summaries.values()):
            raise DataError(
                f"{type(self).__name__}'s sampler broke down on these data, so there is no result. "
                "Try a simpler model, or the other engine."
            )
        posterior = self._staged(whole, posterior, sampling.seed)
        fit = self._make_fit(whole, posterior, sampling.seed)
        if not (diagnosis := fit._quick_diagnosis).ok:
            warn(diagnosis.explanation, ConvergenceWarning)
        fit._warn_of_doubts()
        return fit

    def check_priors(self, data: Data, *, seed: Seed = None) -> Diagnosis:
        """Compare the ratings with replicas simulated from the priors alone, before any fit.

        Parameters
        ----------
        data : Labels or Scores
            The ratings, whose design the replicas share.
        seed : int, optional
            The same seed gives the same check.

        Returns
        -------
        Diagnosis
            With a ``table`` of a few statistics, in the ratings' own units: the ``observed`` value,
            and the priors' 90% interval from ``lower`` to ``upper``. It is not ``ok`` if the
            priors all but rule out the data.
        """
        from bayescal.inference.graph import from_prior

        data = self._accept(data)
        model = self._checked_build(data)
        drawn = from_prior(model, model.observed_RVs, _PRIOR_REPLICAS, resolve_seed(seed))
        replica = self._replicator(data, model)
        replicas = (replica({k: v[n] for k, v in drawn.items()}) for n in range(_PRIOR_REPLICAS))
        return compare_with_prior(self._statistics(data), list(map(self._statistics, replicas)))

    @property
    def _written_for(self) -> "type[Model[Any, Any]]":
        """The class that names the `sampler`."""
        return next(cls for cls in type(self).__mro__ if "sampler" in vars(cls))

    @property
    def _built_in(self) -> bool:
        """Whether `build` is a built-in one, so that NumPy can stand in for PyMC's graph."""
        return bool(self.sampler) and not self._overrides("build")

    def _overrides(self, method: str) -> bool:
        return getattr(type(self), method) is not getattr(self._written_for, method)

    @property
    def _formulas(self) -> dict[str, str]:
        return {part: found for part in self.parts if (found := getattr(self, part, None))}

    def _regressions(self, data: Data) -> dict[str, Regression]:
        """Evaluate the formulas, for `structure`."""
        from bayescal.inference.formulas import regression

        return {
            part: regression(part, formula, data, self.parts[part], self._unit(data, part))
            for part, formula in self._formulas.items()
        }

    def _unit(self, data: Data, part: str) -> float:
        """Return the size by which the priors of a part's formula are scaled."""
        return 1.0

    def _given(self, structure: Structure) -> Self:
        """Return a copy that takes this structure whatever the data, as replicas of them must."""
        return self._with(_pinned=structure)

    def _structure_for(self, data: Data) -> Any:
        return vars(self).get("_pinned") or self.structure(data)

    def _with(self, **attributes: Any) -> Self:
        """Return a copy with other attributes, without running a subclass's constructor."""
        changed = copy(self)
        vars(changed).update(attributes)
        return changed

    def _prior(self, name: str) -> Any:
        """Return the prior in force for a variable."""
        return self.priors.get(name, self.default_priors.get(name))

    @property
    def _priors(self) -> dict[str, Any]:
        return {name: self._prior(name) for name in self.default_priors}

    def _coords(self, data: Data) -> dict[str, Any]:
        """Return the labels of every named dimension, for the PyMC model and for `idata`."""
        return data.coords

    def _new_model(self, data: Data, structure: Structure | None = None) -> "pm.Model":
        """Start a built-in PyMC model, with the variables of its formulas and `terms` in it."""
        from bayescal.inference.graph import Extensible

        structure = structure or Structure()
        with Extensible(coords=self._coords(data) | structure.all_coords) as model:
            add_terms(self, data, structure)
        return model

    def _add_named_outputs(self, structure: Structure, model: "pm.Model") -> dict[str, Any]:
        """Return the `outputs` of the model being built, and name those that have dims in it."""
        import pytensor.tensor as pt

        from bayescal.inference.graph import output

        outputs = self.outputs(pt, structure, model)
        for name in (name for name in outputs if name in structure.dims):
            output(name, outputs[name], structure.dims[name])
        return outputs

    def _outputs_at(self, structure: Structure, points: Iterable[Arrays]) -> Iterator[Arrays]:
        """Yield each draw with its named outputs, which a user's own `build` has stored there."""
        for point in points:
            yield point | self.outputs(np, structure, point) if self._built_in else point

    def _obstacle(self) -> str | None:
        """Return what keeps the fast sampler from serving, if anything does."""
        name = type(self).__name__
        if not self.sampler:
            return f"{name} has none"
        if method := next(filter(self._overrides, ("build", "outputs", "terms")), None):
            return f"{name} overrides {method}"
        sampler = resolve_name(self.sampler)
        if part := next((part for part in self._formulas if part not in sampler.parts), None):
            return f"{name} has a formula for {part}"
        for name, default in self._written_for.default_priors.items():
            if not sampler.reads(self._prior(name), default):
                return f"the prior of {name} is not of the form {default!r}"
        return None

    def _plan(
        self, data: Data, seed: int, engine: str = "auto", **asked: Any
    ) -> tuple[Any, Sampling]:
        """Return the fast sampler if it is to be used, and the settings of the run."""
        if engine not in _ENGINES:
            raise DataError(f"engine must be one of {', '.join(_ENGINES)}, not {engine!r}.")
        obstacle = None if engine == "nuts" else self._obstacle()
        if engine == "gibbs" and obstacle:
            raise DataError(f"A Gibbs engine cannot serve here: {obstacle}. Use engine='nuts'.")
        sampler: Any = None
        length: dict[str, Any] = dict(NUTS_LENGTH)
        if engine != "nuts" and not obstacle:
            sampler = resolve_name(str(self.sampler))(data)
            length = dict(sampler.length(self._structure_for(data)))
        length |= {name: value for name, value in asked.items() if value is not None}
        return sampler, Sampling(**length, seed=seed)

    def _nuts_model(self, data: Data) -> tuple["pm.Model", list[str] | None]:
        """Return the model that NUTS samples, and which variables to keep if not all."""
        if not self._built_in:
            return self._checked_build(data), None
        model = self.build(data)
        # All else follows from these by `outputs`, and would only slow the compiler.
        terms = [name for part in self.parts if (name := f"{part}_term") in model.named_vars]
        return model, [*(variable.name for variable in model.free_RVs), *terms]

    def _completed(
        self, data: Data, posterior: Posterior, model: "pm.Model | None" = None
    ) -> Posterior:
        """Add what the fit reads to draws of the free variables, whichever sampler made them."""
        structure, draws = posterior.structure, dict(posterior.draws)
        if model is not None:
            posterior = labelled(posterior, model, data)
        if self._built_in:
            for part, regression in structure.regressions.items():
                rows = (regression.coefficients(np, point) for point in posterior.points())
                draws[f"{part}_coefficient"] = posterior.stacked(rows)
            dims, coords = posterior.dims | structure.all_dims, posterior.coords
            coords = coords | structure.all_coords
            posterior = replace(posterior, draws=draws, dims=dims, coords=coords, observed={})
        return self._summarized(data, posterior, model)

    def _staged(self, data: Data, posterior: Posterior, seed: int) -> Posterior:
        """Add the `Posterior.stages`, given all the data. A loaded fit has them already."""
        return posterior

    def _checked_build(self, data: Data) -> "pm.Model":
        """Build a model that may be a user's, and refuse before sampling what no fit could read."""
        import pymc as pm

        from bayescal.inference.graph import unreachable

        name, priors = type(self).__name__, _Watched(self.priors)
        model = self._with(priors=priors).build(data)
        if not isinstance(model, pm.Model):
            raise DataError(f"{name}.build must return its pm.Model, not {model!r}.")
        if unread := [key for key in self.priors if key not in priors.read]:
            warn(
                f"{name}.build ignores what priors= gives for {listed(unread)}. Have it make "
                f"such a variable by self.add_prior({unread[0]!r}), or drop the prior.",
                ResultWarning,
            )
        self._check_outputs(data, model)
        if self._overrides("terms") and not any(
            f"{p}_term" in model.named_vars for p in self.parts
        ):
            with model:
                ignored = self.terms(data)
            if ignored:
                raise DataError(f"{name}.build makes a model of its own, which ignores its terms.")
        if unreached := unreachable(model, self._tabled):
            raise DataError(
                f"The results of {name} depend on {listed(unreached)}, which its likelihood does "
                "not, so they would show the prior. A variable that is added after super().build "
                "comes too late: return it from terms(self, data) instead."
            )
        return model

    def _replicator(self, data: Data, model: "pm.Model") -> Callable[[Arrays], Data]:
        """Return the function that makes data of simulated values of the model's observed ones."""
        return partial(self._replica, data)

    def _statistics(self, data: Data) -> dict[str, float]:
        """Return by name a few figures of the ratings that a user can judge priors by."""
        return {}

    def _sampled(self, data: Data) -> Data:
        """Return the part of the data that the posterior is given."""
        return data

    def _nuts_start(self, data: Data) -> dict[str, Any]:
        """Return starting values for NUTS, by variable name."""
        return {}

    @abstractmethod
    def _accept(self, data: Any) -> Data:
        """Return data that this model can fit, or refuse them."""

    @abstractmethod
    def _check_outputs(self, data: Data, model: "pm.Model") -> None:
        """Refuse a PyMC model that lacks what every model of this job must name."""

    @abstractmethod
    def _summarized(self, data: Data, posterior: Posterior, model: Any) -> Posterior:
        """Add the summaries that the fit reads. `model` is None if a fast sampler ran."""

    @abstractmethod
    def _make_fit(self, data: Data, posterior: Posterior, seed: int) -> Fit:
        """Wrap a posterior, fresh or loaded, in the fit of this job."""

    @abstractmethod
    def _replica(self, data: Data, observed: Arrays) -> Data:
        """Return the same design, under the same priors, with simulated observed variables."""


class _Watched(UserDict[str, Any]):
    """A mapping that remembers which of its values were asked for."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        super().__init__(values)
        self.read: set[str] = set()

    def __getitem__(self, name: str) -> Any:
        self.read.add(name)
        return super().__getitem__(name)
