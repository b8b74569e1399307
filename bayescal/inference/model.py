"""The base of every Bayesian model, which its PyMC model defines."""

from abc import ABC, abstractmethod
from collections import UserDict
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from bayescal.core.errors import ConvergenceWarning, DataError, ResultWarning, warn
from bayescal.core.types import Arrays, Seed
from bayescal.core.validation import resolve_seed
from bayescal.core.wording import listed
from bayescal.data.ratings import Ratings
from bayescal.inference.diagnostics import Diagnosis
from bayescal.inference.engine import Engine
from bayescal.inference.fit import BayesianFit
from bayescal.inference.nuts import NUTS_LENGTH, labelled, sample_nuts
from bayescal.inference.posterior import Posterior
from bayescal.inference.predictive import compare_with_prior
from bayescal.inference.priors import Prior, add_variable, is_prior
from bayescal.inference.sampling import Sampling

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
    #: The fast engine, if there is one.
    gibbs: ClassVar[Engine[Any, Any] | None] = None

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
            if the model has one that serves its `build` and its priors.
        draws, tune, chains : int, optional
            Kept and discarded steps per chain, and the number of chains. The defaults depend
            on the model and the engine.
        progressbar : bool
            Whether to show progress.

        Returns
        -------
        fit
            The decisions, their uncertainty and the posterior behind them.
        """
        whole = self._accept(data)
        data = self._sampled(whole)
        asked = {"draws": draws, "tune": tune, "chains": chains, "progressbar": progressbar}
        gibbs, sampling = self._plan(data, resolve_seed(seed), engine, **asked)
        if gibbs:
            posterior = gibbs.sample(self, data, sampling)
            posterior = self._completed(data, posterior, sampling.seed)
        else:
            posterior = self._nuts(data, sampling)
        if any(v.dtype.kind == "f" and np.isnan(v).any() for v in posterior.summaries.values()):
            raise DataError(
                f"{type(self).__name__}'s sampler broke down on these data, so there is no result. "
                "Try a simpler model, or the other engine."
            )
        fit = self._fit_of_all(whole, posterior, sampling.seed)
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
    def _engine(self) -> Any:
        """The fast engine if its shortcuts hold for this `build`, or else None."""
        return self.gibbs if self.gibbs and self.gibbs.describes(self) else None

    def _with(self, **attributes: Any) -> Self:
        """Return a copy with other attributes, without running a subclass's constructor."""
        changed = copy(self)
        vars(changed).update(attributes)
        return changed

    def _prior(self, name: str) -> Any:
        """Return the prior in force for a variable."""
        return self.priors.get(name, self.default_priors.get(name))

    def _coords(self, data: Data) -> dict[str, Any]:
        """Return the labels of every named dimension, for the PyMC model and for `idata`."""
        return data.coords

    def _new_model(self, data: Data) -> "pm.Model":
        from bayescal.inference.graph import Extensible

        return Extensible(coords=self._coords(data))

    def _plan(
        self, data: Data, seed: int, engine: str = "auto", **asked: Any
    ) -> tuple[Engine[Any, Any] | None, Sampling]:
        """Return the fast engine if it is to be used, and the settings of the run."""
        if engine not in _ENGINES:
            raise DataError(f"engine must be one of {', '.join(_ENGINES)}, not {engine!r}.")
        obstacle = self.gibbs.obstacle(self) if self.gibbs else f"{type(self).__name__} has none"
        if engine == "gibbs" and obstacle:
            raise DataError(f"A Gibbs engine cannot serve here: {obstacle}. Use engine='nuts'.")
        gibbs = None if engine == "nuts" or obstacle else self.gibbs
        length: dict[str, Any] = dict(gibbs.length(self, data) if gibbs else NUTS_LENGTH)
        length |= {name: value for name, value in asked.items() if value is not None}
        return gibbs, Sampling(**length, seed=seed)

    def _nuts(self, data: Data, sampling: Sampling) -> Posterior:
        engine = self._engine
        model = engine.nuts_model(self, data) if engine else self._checked_build(data)
        posterior = sample_nuts(model, sampling, self._nuts_start(data), outputs=not engine)
        posterior = self._completed(data, posterior, sampling.seed, model)
        bytes_per_draw = sum(values[0, 0].nbytes for values in posterior.draws.values())
        return posterior.thinned(sampling.thinning(bytes_per_draw))

    def _completed(
        self, data: Data, posterior: Posterior, seed: int, model: "pm.Model | None" = None
    ) -> Posterior:
        """Add what the fit reads: by the engine's shortcuts, or from the model's named outputs."""
        if self._engine:
            return self._engine.complete(self, data, posterior, seed)
        return self._summarized(data, labelled(posterior, model, data), model)

    def _checked_build(self, data: Data) -> "pm.Model":
        """Build a model that may be a user's, and refuse before sampling what no fit could read."""
        import pymc as pm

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

    def _fit_of_all(self, data: Data, posterior: Posterior, seed: int) -> Fit:
        """Return the fit of all the data, given the posterior of their `_sampled` part."""
        return self._make_fit(data, posterior, seed)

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
    def _summarized(self, data: Data, posterior: Posterior, model: "pm.Model") -> Posterior:
        """Add the summaries that the fit reads, given draws of all the named outputs."""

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
