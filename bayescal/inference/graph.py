"""Working on a PyMC model's graph. Importing this imports PyMC, so it is done on first need."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pymc as pm
from pytensor.graph.traversal import ancestors

from bayescal.core.errors import DataError
from bayescal.core.types import Arrays
from bayescal.core.validation import resolve_seed

_VALUES_WORTH_COMPILING = 10**6


class Extensible(pm.Model):
    """A built-in model. A `build` that extends it may give an output's name to its own variable."""

    def add_named_variable(self, var: Any, dims: Any = None) -> None:
        """Register a variable, in place of any `output` of that name."""
        earlier = self.named_vars.get(var.name)
        if getattr(getattr(earlier, "tag", None), "is_output", False):
            self.deterministics.remove(earlier)
            del self.named_vars[var.name], self.named_vars_to_dims[var.name]
        super().add_named_variable(var, dims)


def output(name: str, value: Any, dims: str | tuple[str, ...]) -> None:
    """Name a result in the model being built, unless the model already has a use for the name."""
    if name not in pm.modelcontext(None).named_vars:
        pm.Deterministic(name, value, dims=dims).tag.is_output = True


def dims_of(model: pm.Model, name: str) -> tuple[str, ...]:
    """Return the dims that a variable was given, if any."""
    return tuple(model.named_vars_to_dims.get(name) or ())


def unreachable(model: pm.Model, names: Iterable[str]) -> list[str]:
    """Name the free variables on which some outputs depend, but the likelihood does not."""
    reached = set(ancestors([*model.observed_RVs, *model.potentials]))
    used = set(ancestors([model[name] for name in names if name in model.named_vars]))
    return [v.name for v in model.free_RVs if v in used and v not in reached]


def constant(tensor: Any) -> np.ndarray:
    """Return the value of observed or stored data."""
    return np.asarray(tensor.eval(mode="FAST_COMPILE"))


def _mode(model: pm.Model, calls: int) -> str | None:
    """Compile only where that repays the ten seconds or more that it takes."""
    size = sum(constant(model.rvs_to_values[v]).size for v in model.observed_RVs)
    return None if calls * size > _VALUES_WORTH_COMPILING else "FAST_COMPILE"


def evaluate(
    model: pm.Model,
    tensors: Sequence[Any],
    points: Iterable[Arrays],
    rng: np.random.Generator | None = None,
) -> Iterator[list[np.ndarray]]:
    """Yield the tensors' values at each point, which gives every free variable by name.

    Any other random variable among them is drawn afresh, by `rng`.
    """
    free, seed = model.free_RVs, resolve_seed(rng or 0)
    points = list(points)
    mode = _mode(model, len(points))
    function = pm.compile(free, list(tensors), seed, mode=mode, on_unused_input="ignore")
    for point in points:
        yield function(*(np.asarray(point[v.name], dtype=v.dtype) for v in free))


def from_prior(model: pm.Model, variables: Sequence[Any], count: int, seed: int) -> Arrays:
    """Draw some variables `count` times from the prior, the observed ones given the others."""
    if model.potentials:
        raise DataError("A model with a pm.Potential has no prior that can be drawn from.")
    try:
        values = pm.draw(list(variables), count, random_seed=seed, mode=_mode(model, count))
    except NotImplementedError as error:
        raise DataError(f"The model's prior cannot be drawn from: {error}.") from error
    return {variable.name: found for variable, found in zip(variables, values, strict=True)}


def at_start(model: pm.Model, tensors: Sequence[Any]) -> list[np.ndarray]:
    """Return the tensors' values at the model's starting point, without compiling them."""
    function = model.compile_fn(
        model.replace_rvs_by_values(tensors),
        inputs=model.value_vars,
        on_unused_input="ignore",
        mode="FAST_COMPILE",
    )
    return function(model.initial_point(random_seed=0))
