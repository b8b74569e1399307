"""The general engine: NUTS, by nutpie."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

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
    model: "pm.Model", sampling: Sampling, start: Mapping[str, Any], *, outputs: bool
) -> Posterior:
    """Sample a PyMC model from near `start`, with or without its named `outputs`."""
    import pymc as pm

    free = [variable.name for variable in model.free_RVs]
    tree = pm.sample(
        model=model,
        draws=sampling.draws,
        tune=max(sampling.tune, 1),
        chains=sampling.chains,
        cores=sampling.workers,  # PyMC would take half of them
        random_seed=sampling.seed,
        initvals=_free_only(start, model),
        var_names=None if outputs else free,
        nuts_sampler="nutpie",
        nuts={"target_accept": _TARGET_ACCEPT},
        progressbar=sampling.progressbar,
        quiet=not sampling.progressbar,
        compute_convergence_checks=False,
    )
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
        tree = nutpie.sample(
            compiled.with_data(**{f"observed_{name}": new for name, new in observed.items()}),
            draws=sampling.draws,
            tune=max(sampling.tune, 1),
            chains=sampling.chains,
            seed=seed,
            target_accept=_TARGET_ACCEPT,
            save_warmup=False,
            progress_bar=False,
        )
        return {name: values.to_numpy() for name, values in tree.posterior.data_vars.items()}

    return sample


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
