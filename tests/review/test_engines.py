"""The Gibbs engines held to the PyMC models."""

from dataclasses import dataclass

import numpy as np
import pytest

import bayescal as bc
from bayescal.review import Affine, Monotone, Offset
from tests.support import assert_same_posterior, z_limit

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::bayescal.BayescalWarning")]

LEVELS = {"noise": {"low": 0.9, "high": 0.5}}
PRIORS = {"mean": bc.Prior("Normal", mu=0.3, sigma=0.2), "noise": bc.Prior("HalfNormal", sigma=0.4)}
CASES = {
    "offset": (Offset(priors=PRIORS), {"scale": None}),
    "affine": (Affine(), LEVELS),
    "monotone-gaps": (Monotone(priors=PRIORS), {"scale": (1, 3, 5, 6, 8, 10), **LEVELS}),
    "monotone-continuous": (Monotone(), {"scale": None}),
}


@pytest.fixture(scope="module", params=CASES)
def fit(request):
    model, options = CASES[request.param]
    scores, _ = bc.simulate.Panel(24, 8, **options).sample(seed=0)
    return model.fit(scores, seed=0, draws=2000)


def test_gibbs_and_nuts_sample_one_posterior(fit):
    nuts = fit.rule.fit(fit.data, seed=0, engine="nuts")
    assert_same_posterior(fit, nuts)
    assert nuts.posterior.summaries.keys() == fit.posterior.summaries.keys()


def test_pymc_predicts_scores_like_the_data_from_gibbs_draws(fit):
    import pymc as pm

    draws = fit.idata.isel(draw=slice(0, None, 20), missing_dims="ignore")
    assert {variable.name for variable in fit.model.free_RVs} <= set(draws["posterior"])
    predicted = pm.sample_posterior_predictive(
        draws, model=fit.model, random_seed=0, progressbar=False
    )["posterior_predictive"]
    assert list(predicted) == ["score"]
    replicas, score = predicted["score"].to_numpy().reshape(-1, len(fit.data)), fit.data.score
    for statistic in np.mean, np.std:
        values = statistic(replicas, axis=1)
        assert abs(values.mean() - statistic(score)) < z_limit(2) * values.std()
    assert np.corrcoef(replicas.mean(axis=0), score)[0, 1] > 0.7
    if isinstance(fit.rule, Monotone):
        assert np.isin(replicas, fit.data.options).all()


def test_a_model_of_the_users_own_needs_only_a_quality():
    import pymc as pm

    @dataclass(frozen=True, kw_only=True)
    class Plain(Offset):
        def build(self, data):
            with pm.Model(coords={"item": data.items, "rating": range(len(data))}) as model:
                quality = pm.Normal("quality", 5, 100, dims="item")
                pm.Normal("score", quality[data.item], 1, observed=data.score, dims="rating")
            return model

    fit = Plain().fit(bc.simulate.Panel(10, 5).sample(seed=0)[0], seed=0)
    assert fit.engine == "nuts"
    error = np.sqrt(1 / 3 / fit.diagnose().table.loc["quality", "min_ess"])
    np.testing.assert_allclose(fit.quality, fit.items["raw_mean"], atol=z_limit(10) * error)
