"""Priors, stated once and read by both engines."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from bayescal.core.errors import DataError

_POSITIVE_PARAMETERS = {"a", "alpha", "b", "beta", "lam", "nu", "scale", "sigma", "tau"}
_ANY_SIGN = {("Cauchy", "alpha"), ("SkewNormal", "alpha")}


@dataclass(frozen=True, init=False, repr=False)
class Prior:
    """A prior distribution, named as PyMC names it.

    Unlike a PyMC distribution it is plain data, so the fast engines can read it and a
    saved fit keeps it.

    Parameters
    ----------
    family : str
        The name of a PyMC distribution, such as ``"HalfNormal"``.
    **parameters : float or sequence of float
        Its parameters, by PyMC's names.

    Examples
    --------
    >>> Prior("HalfNormal", sigma=0.5)
    Prior('HalfNormal', sigma=0.5)
    """

    family: str
    parameters: dict[str, Any]

    def __init__(self, family: str, /, **parameters: Any) -> None:
        numbers = {name: _numbers(family, name, value) for name, value in parameters.items()}
        object.__setattr__(self, "family", family)
        object.__setattr__(self, "parameters", numbers)

    def __getitem__(self, name: str) -> Any:
        return self.parameters[name]

    def __hash__(self) -> int:
        return hash((self.family, frozenset(self.parameters)))

    def __repr__(self) -> str:
        arguments = "".join(f", {name}={value!r}" for name, value in self.parameters.items())
        return f"Prior({self.family!r}{arguments})"


def _numbers(family: str, name: str, value: Any) -> Any:
    array = np.asarray(value)
    if array.dtype.kind not in "iuf" or not np.isfinite(array).all():
        raise DataError(f"The {family} prior needs a finite number for {name}, not {value!r}.")
    if name in _POSITIVE_PARAMETERS and (family, name) not in _ANY_SIGN and (array <= 0).any():
        raise DataError(f"The {family} prior needs a positive {name}, not {value!r}.")
    return array.astype(float).tolist()


def same_form(prior: Any, default: Prior) -> bool:
    """Say whether `prior` differs from `default` only in the values of scalar parameters."""
    return (
        isinstance(prior, Prior)
        and prior.family == default.family
        and prior.parameters.keys() == default.parameters.keys()
        and all(isinstance(value, Real) for value in prior.parameters.values())
    )


def is_prior(prior: Any) -> bool:
    """Say whether this is a `Prior` or an unnamed PyMC distribution, without importing PyMC."""
    return isinstance(prior, Prior) or getattr(prior, "owner", None) is not None


def add_variable(name: str, prior: Any, dims: tuple[str, ...] | None) -> Any:
    """Add a variable with this prior to the PyMC model being built."""
    import pymc as pm
    from pymc.distributions.shape_utils import change_dist_size

    model = pm.modelcontext(None)
    if isinstance(prior, Prior):
        family = getattr(pm, prior.family, None)
        if not hasattr(family, "dist"):
            raise DataError(f"The prior of {name} names {prior.family!r}, which PyMC lacks.")
        parameters = prior.parameters
        if prior.family == "Dirichlet" and dims:  # one number serves as every parameter
            size = len(model.coords[dims[-1]])
            if np.shape(prior["a"])[-1:] not in ((), (size,)):
                raise DataError(f"The prior of {name} needs one number or {size}, not {prior!r}.")
            parameters = {"a": prior["a"] * np.ones(size)}
        return family(name, **parameters, dims=dims)  # type: ignore[misc]
    shape = [model.dim_lengths[dim] for dim in dims or ()]
    batch = shape[: len(shape) - prior.owner.op.ndim_supp]
    return model.register_rv(change_dist_size(prior, batch), name, dims=dims)
