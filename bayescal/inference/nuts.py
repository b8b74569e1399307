"""The general engine: NUTS, by nutpie."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError
from bayescal.core.types import Arrays
from bayescal.data.ratings import Ratings
from bayescal.inference.posterior import Posterior
from bayescal.inference.sampling import Sampling

if TYPE_CHECKING:
    import pymc as pm

NUTS_LENGTH = {"draws": 1000, "tune": 600, "chains": 4}
# Hierarchical scales near zero need smaller steps than the default of 0.8 takes.
_TARGET_ACCEPT = 0.9


def sample_nuts(
    model: "pm.Model", sampling: Sampling, start: Mapping[str, Any], kept: list[str] | None
) -> Posterior:
    """Sample a PyMC model from near `start`, and keep the named variables, or all."""
    import nutpie

    compiled = nutpie.compile_pymc_model(
        model, initial_points=_free_only(start, model), var_names=kept
    )
    tree = _run(compiled, sampling)
    variables = tree.posterior.data_vars
    stats = {
        name: values.to_numpy()
        for name, values in tree.sample_stats.data_vars.items()
        if values.ndim == 2 and values.dtype.kind in "biuf"
    }
    return Posterior(
        draws={name: values.to_numpy() for name, values in variables.items()},
        dims={name: values.dims[2:] for name, values in variables.items()},
        stats=stats,
        divergences=int(stats["diverging"].sum()) if "diverging" in stats else 0,
        engine="nuts",
    )


def resampler(
    model: "pm.Model", sampling: Sampling, start: Mapping[str, Any]
) -> Callable[[Arrays, int], Arrays]:
    """Compile a model once, which uses it up, and return ``sample(observed, seed)``."""
    import nutpie
    from pytensor import shared

    from bayescal.inference.graph import constant

    for variable in model.observed_RVs:
        del model.values_to_rvs[old := model.rvs_to_values[variable]]
        new = shared(constant(old).astype(variable.dtype), name=f"observed_{variable.name}")
        model.rvs_to_values[variable], model.values_to_rvs[new] = new, variable
    compiled = nutpie.compile_pymc_model(model, initial_points=_free_only(start, model))

    def sample(observed: Arrays, seed: int) -> Arrays:
        data = {f"observed_{name}": new for name, new in observed.items()}
        tree = _run(compiled.with_data(**data), replace(sampling, seed=seed))
        return {name: values.to_numpy() for name, values in tree.posterior.data_vars.items()}

    return sample


def _run(compiled: Any, sampling: Sampling) -> Any:
    import nutpie

    # PyMC's name for the depth of a tree is not nutpie's.
    options = {{"max_treedepth": "maxdepth"}.get(k, k): v for k, v in sampling.nuts.items()}
    try:
        if not 0 < options.setdefault("target_accept", _TARGET_ACCEPT) < 1:
            raise ValueError("target_accept must be between 0 and 1")
        running = nutpie.sample(
            compiled,
            draws=sampling.draws,
            tune=max(sampling.tune, 1),
            chains=sampling.chains,
            cores=sampling.workers,
            seed=int(np.random.default_rng(sampling.seed).integers(2**30)),
            save_warmup=False,
            progress_bar=sampling.progressbar,
            blocking=False,  # nutpie would answer Ctrl-C with the draws so far, as if whole
            **options,
        )
    except (AttributeError, TypeError, ValueError) as error:
        raise DataError(f"NUTS cannot run with nuts={dict(sampling.nuts)}: {error}") from error
    try:
        return running.wait()
    except BaseException:
        with suppress(RuntimeError):  # it had stopped already
            running.cancel()
        raise


def _free_only(start: Mapping[str, Any], model: "pm.Model") -> dict[str, Any] | None:
    return {v.name: start[v.name] for v in model.free_RVs if v.name in start} or None


def labelled(posterior: Posterior, model: "pm.Model", data: Ratings) -> Posterior:
    """Add the model's own coordinates and observed data, so that a saved fit needs no code."""
    from bayescal.inference.graph import constant, dims_of

    observed, dims = {}, dict(posterior.dims)
    for variable in model.observed_RVs:
        name = variable.name
        observed[name] = constant(model.rvs_to_values[variable])
        by_rating = observed[name].shape == (len(data),)
        unnamed = tuple(f"{name}_dim_{axis}" for axis in range(observed[name].ndim))
        dims[name] = dims_of(model, name) or (("rating",) if by_rating else unnamed)
    given = data.coords
    coords = {
        dim: pd.Index(values, tupleize_cols=False)
        for dim, values in model.coords.items()
        if values is not None and not np.array_equal(_objects(values), _objects(given.get(dim, ())))
    }
    return replace(posterior, observed=observed, dims=dims, coords=coords)


def _objects(values: Any) -> np.ndarray:
    return np.fromiter(values, dtype=object)
