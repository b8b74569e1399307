"""A fast engine: an optional object beside a model, which samples the same posterior."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from bayescal.core.types import Arrays
from bayescal.data.ratings import Ratings
from bayescal.inference.posterior import Posterior
from bayescal.inference.priors import Prior, same_form
from bayescal.inference.sampling import Sampling

if TYPE_CHECKING:
    import pymc as pm

    from bayescal.inference.model import Model


class Engine[M: "Model[Any, Any]", Data: Ratings](ABC):
    """A Gibbs sampler for one `build`, with NumPy shortcuts for what PyMC would compute slowly.

    A model names it as ``gibbs = ItsEngine()``. `bayescal.testing.check_model` holds it to the
    PyMC model.
    """

    written_for: type[M]
    #: That of the built-in model.
    name: str

    def __set_name__(self, owner: type[M], name: str) -> None:
        self.written_for, self.name = owner, getattr(self, "name", owner.__name__)

    def describes(self, model: M) -> bool:
        """Say whether the shortcuts hold for this model, as they do under any priors."""
        return type(model).build is self.written_for.build

    def obstacle(self, model: M) -> str | None:
        """Return what keeps this engine from sampling the model, if anything does."""
        if not self.describes(model):
            return f"{type(model).__name__} overrides build"
        for name, default in self.written_for.default_priors.items():
            if not self.reads(model._prior(name), default):
                return f"the prior of {name} is not of the form {default!r}"
        return None

    def reads(self, prior: Any, default: Prior) -> bool:
        """Say whether the moves hold under `prior`, given that they were written for `default`."""
        return same_form(prior, default)

    def length(self, model: M, data: Data) -> Mapping[str, int]:
        """Return the default `draws`, `tune` and `chains`."""
        return {"draws": 500, "tune": 100, "chains": 4}

    @abstractmethod
    def sample(self, model: M, data: Data, sampling: Sampling) -> Posterior:
        """Return draws of the free variables by their PyMC names, and anything gathered beside."""

    @abstractmethod
    def complete(self, model: M, data: Data, posterior: Posterior, seed: int) -> Posterior:
        """Add what the fit reads to draws of the free variables, whichever engine made them."""

    def outputs(self, model: M, data: Data, posterior: Posterior) -> tuple[Arrays, dict[str, Any]]:
        """Return, with their dims, named outputs that `idata` shows but that are not stored."""
        return {}, {}

    def nuts_model(self, model: M, data: Data) -> "pm.Model":
        """Return the model that NUTS samples: `build`, or a cheaper one of equal posterior."""
        return model.build(data)
