import numpy as np
import pytest
from numba import njit
from scipy import stats

from bayescal.review.scale import log_normal_mass
from bayescal.samplers.blocks.univariate import draw_truncated, slice_sampler

BOUNDS = [(-np.inf, 0.5), (-np.inf, -6.0), (0.2, 0.2001), (-1.0, 1.5), (-2.5, 3.0), (2.0, 4.0)]


@njit
def truncated_draws(rng, low, high):
    return [draw_truncated(rng, low, high) for _ in range(5000)]


@pytest.mark.parametrize(("low", "high"), BOUNDS)
def test_truncated_normals_follow_scipys(low, high):
    draws = truncated_draws(np.random.default_rng(0), low, high)
    assert stats.kstest(draws, stats.truncnorm(low, high).cdf).pvalue > 1e-3 / len(BOUNDS)


def test_the_mass_of_a_bin_keeps_its_precision_in_both_tails():
    low, high = np.array([-1.0, 50.0, -np.inf]), np.array([2.0, np.inf, -50.0])
    central = np.log(stats.norm.cdf(2) - stats.norm.cdf(-1))
    tail = stats.norm.logsf(50)
    np.testing.assert_allclose(log_normal_mass(low, high), [central, tail, tail])


def gamma_density(step, start):
    return 3 * np.log(start + step) - (start + step) if start + step > 0 else -np.inf


reflect = slice_sampler(gamma_density, reflects=True)


@njit
def reflected(rng, starts, width):
    return np.array([start + reflect(rng, width, start) for start in starts])


@pytest.mark.parametrize("width", [2.0, 8.0])
def test_reflection_keeps_a_skewed_distribution(width):
    rng = np.random.default_rng(0)
    draws = starts = rng.gamma(4, size=20_000)
    for _ in range(9):
        draws = reflected(rng, draws, width)
    assert stats.kstest(draws, stats.gamma(4).cdf).pvalue > 1e-3
    assert (draws != starts).mean() > 0.9
