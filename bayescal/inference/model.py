"""The base of every Bayesian model: one definition, two engines."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from bayescal.core.errors import ConvergenceWarning, DataError, warn
from bayescal.core.types import Arrays, Seed
from bayescal.core.validation import resolve_seed
from bayescal.data.ratings import Ratings
from bayescal.inference.fit import BayesianFit
from bayescal.inference.nuts import sample_nuts
from bayescal.inference.posterior import Posterior
from bayescal.inference.priors import Prior, add_variable, is_prior, same_form
from bayescal.inference.sampling import Sampling

if TYPE_CHECKING:
    import pymc as pm

_ENGINES = ("auto", "gibbs", "nuts")
_NUTS_LENGTH = {"draws": 1000, "tune": 600, "chains": 4}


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

    def __post_init__(self) -> None:
        object.__setattr__(self, "priors", dict(self.priors or {}))
        for name, prior in self.priors.items():
            if name not in self.default_priors:
                raise DataError(
                    f"{type(self).__name__} has no prior named {name!r}. "
                    f"It has: {', '.join(self.default_priors)}."
                )
            if not is_prior(prior):
                raise DataError(
                    f"The prior of {name} must be a PyMC .dist() or a bayescal.Prior, such as "
                    f"{self.default_priors[name]!r}, not {prior!r}."
                )

    @abstractmethod
    def build(self, data: Data) -> "pm.Model":
        """Return the PyMC model. A subclass that overrides this is fitted by NUTS."""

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
            unless the priors or an overridden `build` need NUTS.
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
        data = self._accept(data)
        gibbs = self._takes_gibbs(engine)
        asked = {"draws": draws, "tune": tune, "chains": chains}
        length = dict(self._gibbs_length(data) if gibbs else _NUTS_LENGTH)
        length |= {name: value for name, value in asked.items() if value is not None}
        sampling = Sampling(**length, seed=resolve_seed(seed), progressbar=progressbar)
        posterior = self._gibbs(data, sampling) if gibbs else self._nuts(data, sampling)
        if any(v.dtype.kind == "f" and np.isnan(v).any() for v in posterior.summaries.values()):
            raise DataError(
                f"{type(self).__name__}'s sampler broke down on these data, so there is no result. "
                "Try a simpler model, or the other engine."
            )
        fit = self._make_fit(data, posterior, sampling.seed)
        if not (diagnosis := fit._quick_diagnosis).ok:
            warn(diagnosis.explanation, ConvergenceWarning)
        fit._warn_of_doubts()
        return fit

    def _prior(self, name: str) -> Any:
        """Return the prior in force for a variable."""
        return self.priors.get(name, self.default_priors[name])

    def _variable(
        self, name: str, dims: str | tuple[str, ...] | None = None, **options: Any
    ) -> Any:
        """Add the variable `name`, with the prior in force, to the model being built."""
        dims = (dims,) if isinstance(dims, str) else dims
        return add_variable(name, self._prior(name), dims, **options)

    def _coords(self, data: Data) -> dict[str, Any]:
        """Return the labels of every named dimension, for the PyMC model and for `idata`."""
        return {"item": data.items, "rater": data.raters, "level": data.levels}

    def _overrides_build(self) -> bool:
        """Say whether a subclass has redefined the model that the fast engine was written for."""
        for cls in type(self).__mro__:
            if "_gibbs" in vars(cls):
                return False
            if "build" in vars(cls):
                return True
        return False

    def _why_not_gibbs(self) -> str | None:
        """Return what keeps the fast engine from serving this model, if anything does."""
        if self._overrides_build():
            return f"{type(self).__name__} overrides build"
        for name, prior in self.priors.items():
            if not same_form(prior, self.default_priors[name]):
                return f"the prior of {name} is not of the form {self.default_priors[name]!r}"
        return None

    def _takes_gibbs(self, engine: str) -> bool:
        if engine not in _ENGINES:
            raise DataError(f"engine must be one of {', '.join(_ENGINES)}, not {engine!r}.")
        obstacle = self._why_not_gibbs()
        if engine == "gibbs" and obstacle:
            raise DataError(f"The Gibbs engine cannot serve here: {obstacle}. Use engine='nuts'.")
        return engine != "nuts" and not obstacle

    def _nuts(self, data: Data, sampling: Sampling) -> Posterior:
        model = self.build(data) if self._overrides_build() else self._nuts_model(data)
        free = {variable.name for variable in model.free_RVs}
        start = {name: value for name, value in self._nuts_start(data).items() if name in free}
        posterior = sample_nuts(model, sampling, start)
        posterior = replace(posterior, summaries=self._summarize(data, posterior, sampling.seed))
        bytes_per_draw = sum(values[0, 0].nbytes for values in posterior.draws.values())
        return posterior.thinned(sampling.thinning(bytes_per_draw))

    def _nuts_model(self, data: Data) -> "pm.Model":
        """Return the model that NUTS samples: `build`, or a cheaper one of equal posterior."""
        return self.build(data)

    def _nuts_start(self, data: Data) -> dict[str, Any]:
        """Return starting values for NUTS, by variable name."""
        return {}

    def _gibbs_length(self, data: Data) -> Mapping[str, int]:
        """Return the fast engine's default `draws`, `tune` and `chains`."""
        return {"draws": 500, "tune": 200, "chains": 4}

    @abstractmethod
    def _accept(self, data: Any) -> Data:
        """Return data that this model can fit, or refuse them."""

    @abstractmethod
    def _gibbs(self, data: Data, sampling: Sampling) -> Posterior:
        """Run the fast engine, and return its draws with their summaries."""

    @abstractmethod
    def _summarize(self, data: Data, posterior: Posterior, seed: int) -> Arrays:
        """Compute from NUTS's draws the summaries that the fast engine gathers as it runs."""

    @abstractmethod
    def _make_fit(self, data: Data, posterior: Posterior, seed: int) -> Fit:
        """Wrap a posterior, fresh or loaded, in the fit of this job."""
