import numpy as np
import pytest
from scipy import signal

from bayescal.inference import Posterior
from bayescal.inference.diagnostics import diagnose, rhat_and_ess


def chains(memory, shape, seed=0):
    """Stationary AR(1) chains, whose effective size is n (1 - memory) / (1 + memory)."""
    noise = np.random.default_rng(seed).normal(size=(shape[0], shape[1] + 500, *shape[2:]))
    return signal.lfilter([1], [1, -memory], noise, axis=1)[:, 500:]


@pytest.mark.parametrize("memory", [0.0, 0.5, 0.9])
def test_effective_size_matches_the_closed_form(memory):
    ess = rhat_and_ess(chains(memory, (4, 4000, 20)))[1]
    # The truncated sum of correlations has a small bias, about 2%, beside its noise.
    assert ess.mean() == pytest.approx(16_000 * (1 - memory) / (1 + memory), rel=0.05)


@pytest.mark.parametrize("transform", [np.exp, np.round])
def test_agrees_with_arviz_on_skewed_and_tied_draws(transform):
    from arviz_stats.base import array_stats

    draws = transform(chains(0.6, (4, 501, 6)) + np.linspace(0, 0.3, 4)[:, None, None])
    rhat, ess = rhat_and_ess(draws)
    axes = {"chain_axis": 0, "draw_axis": 1}
    assert rhat == pytest.approx(array_stats.rhat(draws, **axes), abs=1e-3)
    assert ess == pytest.approx(array_stats.ess(draws, **axes), rel=0.03)


def test_thousands_of_healthy_parameters_pass_though_a_few_miss_the_limits():
    diagnosis = diagnose(Posterior(draws={"quality": chains(0.55, (4, 200, 4000))}))
    assert diagnosis.ok
    assert diagnosis.table.loc["quality", "min_ess"] < 100


def test_one_stuck_parameter_among_thousands_fails():
    draws = chains(0.0, (4, 100, 2000))
    draws[0, :, 77] += 5
    diagnosis = diagnose(Posterior(draws={"quality": draws}))
    assert not diagnosis.ok
    assert "quality" in diagnosis.explanation


@pytest.mark.parametrize(
    ("posterior", "cause"),
    [
        (Posterior(draws={"x": chains(0.99, (4, 100))}), "moved too little"),
        (Posterior(draws={"x": np.arange(4.0).repeat(100).reshape(4, 100)}), "disagree"),
        (Posterior(draws={"x": np.full((4, 100), np.nan)}), "disagree"),
        (Posterior(draws={"x": chains(0.0, (4, 3))}), "cannot be judged"),
        (Posterior(draws={"x": chains(0.0, (4, 500))}, divergences=3), "diverged 3 times"),
    ],
)
def test_each_fault_is_named(posterior, cause):
    diagnosis = diagnose(posterior)
    assert not diagnosis.ok
    assert cause in diagnosis.explanation


def test_a_value_fixed_by_the_model_is_no_fault():
    assert diagnose(Posterior(draws={"x": chains(0.0, (4, 500)), "one": np.ones((4, 500))})).ok


def test_thinning_to_a_memory_budget_is_no_fault_but_hides_none():
    draws = chains(0.5, (4, 400, 500))
    assert diagnose(Posterior(draws={"x": draws}).thinned(16)).ok
    assert not diagnose(Posterior(draws={"x": draws[:, :25]})).ok
    draws[0] += 4
    assert not diagnose(Posterior(draws={"x": draws}).thinned(16)).ok
