"""The general engine: NUTS, by nutpie."""

from typing import TYPE_CHECKING, Any

from bayescal.inference.posterior import Posterior
from bayescal.inference.sampling import Sampling

if TYPE_CHECKING:
    import pymc as pm

# Hierarchical scales near zero need smaller steps than the default of 0.8 takes.
_TARGET_ACCEPT = 0.9


def sample_nuts(model: "pm.Model", sampling: Sampling, start: dict[str, Any]) -> Posterior:
    """Sample a PyMC model, starting near `start`."""
    import pymc as pm

    tree = pm.sample(
        model=model,
        draws=sampling.draws,
        tune=max(sampling.tune, 1),
        chains=sampling.chains,
        cores=sampling.workers,  # PyMC would take half of them
        random_seed=sampling.seed,
        initvals=start or None,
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
