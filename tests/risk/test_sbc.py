"""Simulation-based calibration and the conformance test catch an engine that is wrong."""

from dataclasses import replace

import numpy as np
import pytest

import bayescal as bc
from bayescal.samplers.scores import ScoreSampler

SCORES, _ = bc.simulate.Panel(items=10, raters=5, scale=None).sample(seed=0)


class TooSureSampler(ScoreSampler):
    def sample(self, structure, priors, sampling):
        posterior = super().sample(structure, priors, sampling)
        noise = posterior.draws["base_noise"]
        narrow = {"base_noise": (noise + noise.mean()) / 2}
        return replace(posterior, draws=posterior.draws | narrow)


class TooSure(bc.review.Offset):
    sampler = "tests.risk.test_sbc:TooSureSampler"


@pytest.mark.slow
def test_sbc_names_what_a_wrong_engine_gets_wrong():
    result = bc.risk.sbc(TooSure(), SCORES, trials=100, seed=0)
    assert not result.ok
    assert set(result.table.index[~result.table["ok"]]) == {"base_noise"}
    assert "too narrow for" in result.explanation
    assert result.ranks.shape == (100, len(result.table))
    assert len(bc.plots.sbc_ranks(result).axes) >= 1


@pytest.mark.slow
def test_check_model_names_what_a_wrong_engine_gets_wrong():
    with pytest.raises(AssertionError, match=r"engine and NUTS differ.*spread of base_noise"):
        bc.testing.check_model(TooSure(), SCORES, draws=500)


@pytest.mark.slow
def test_the_log_prior_serves_power_scaling():
    import arviz as az
    from scipy import stats

    fit = bc.review.Offset(priors={"noise": bc.Prior("HalfNormal", sigma=0.05)}).fit(SCORES, seed=0)
    idata = fit.add_log_prior()
    exact = stats.halfnorm.logpdf(fit.posterior.draws["base_noise"], scale=0.05)
    np.testing.assert_allclose(idata["log_prior"]["noise"].squeeze(), exact.squeeze(), rtol=1e-5)
    table = az.psense_summary(idata, var_names=["noise"], prior_var_names=["noise"])
    assert "conflict" in table["diagnosis"].iloc[0]


def test_sbc_refuses_a_point_estimator_and_too_few_trials():
    with pytest.raises(bc.DataError, match="takes a Bayesian model"):
        bc.risk.sbc(bc.review.Mean(), SCORES)
    with pytest.raises(bc.DataError, match="trials"):
        bc.risk.sbc(bc.review.Offset(), SCORES, trials=5)
