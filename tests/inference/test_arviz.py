"""ArviZ and PyMC take the fast engine's draws as they are, for every model."""

import matplotlib.pyplot as plt
import numpy as np
import pytest

import bayescal as bc
from tests.support import z_limit

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:Estimated shape parameter")]

JOBS = {
    "labels": (
        bc.simulate.Crowd(80, {"low": 3, "high": 1}, {"low": 0.7, "high": 0.9}, classes=3),
        [bc.crowd.Expertise(), bc.crowd.OneCoin(), bc.crowd.DawidSkene(), bc.crowd.Cautious()],
    ),
    "scores": (
        bc.simulate.Panel(items=30, raters=6),
        [bc.review.Offset(), bc.review.Affine(), bc.review.Monotone(), bc.review.Robust()],
    ),
}


@pytest.fixture(scope="module", params=JOBS)
def fits(request):
    scenario, rules = JOBS[request.param]
    data, _ = scenario.sample(seed=0)
    return {type(rule).__name__: rule.fit(data, seed=0, draws=200, chains=2) for rule in rules}


def test_summary_and_plots(fits):
    import arviz as az

    for fit in fits.values():
        name = next(n for n in ("quality", "accuracy", "skill") if n in fit.idata.posterior)
        draws = fit.idata.posterior[name].to_numpy()
        summary = az.summary(fit.idata, var_names=name, round_to="none")
        assert summary["mean"].to_numpy() == pytest.approx(
            draws.mean(axis=(0, 1)).ravel(), rel=1e-5
        )
        assert az.plot_forest(fit.idata, var_names=name).get_viz("figure").axes
        assert az.plot_trace_dist(fit.idata, var_names=name).get_viz("figure").axes
        plt.close("all")


def test_models_of_one_job_are_compared_on_the_same_points(fits):
    import arviz as az

    table = az.compare({name: fit.add_log_likelihood() for name, fit in fits.items()})
    assert set(table.index) == set(fits)
    for fit in fits.values():
        loo = fit.loo()
        points = fit.data.n_items if isinstance(fit.data, bc.Labels) else len(fit.data)
        assert loo.n_data_points == points
        assert (loo.elpd_i < 0).all()  # probabilities, never densities


def test_posterior_predictive_draws_resemble_the_data(fits):
    for fit in fits.values():
        idata = fit.add_posterior_predictive(seed=0)
        assert {variable.name for variable in fit.model.free_RVs} <= set(idata.posterior)
        ((name, replicas),) = idata.posterior_predictive.data_vars.items()
        observed = idata.observed_data[name]
        assert replicas.dims == ("chain", "draw", *observed.dims)
        for statistic in np.mean, np.std:
            values = statistic(replicas.to_numpy().reshape(-1, observed.size), axis=1)
            assert abs(statistic(observed.to_numpy()) - values.mean()) < z_limit(12) * values.std()
