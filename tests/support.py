"""Statistical checks that the tests of every model share."""

import numpy as np
from scipy import stats

from bayescal.inference.diagnostics import rhat_and_ess

#: The chance that a check fails on a correct sampler, over all the numbers that it compares.
FALSE_ALARM = 1e-3


def z_limit(comparisons=1):
    """How many standard errors the worst of so many comparisons may be off."""
    return stats.norm.isf(FALSE_ALARM / 2 / comparisons)


def mean_and_error(draws):
    """The mean of each column of (chain, draw, parameter) draws, and its Monte Carlo error."""
    varies = np.ptp(draws, axis=(0, 1)) > 0
    error = np.zeros(draws.shape[2])
    error[varies] = draws.std(axis=(0, 1))[varies] / np.sqrt(rhat_and_ess(draws)[1])
    return draws.mean(axis=(0, 1)), error


def assert_same_posterior(first, second, names=None):
    """Two fits agree in every parameter's mean and spread, within Monte Carlo error."""
    if names is None:
        assert first.posterior.draws.keys() == second.posterior.draws.keys()
        names = list(first.posterior.draws)
    gaps = {}
    for name in names:
        pair = [fit.posterior.draws[name] for fit in (first, second)]
        assert pair[0].shape[2:] == pair[1].shape[2:], name
        if not pair[0].size:
            continue
        pair = [draws.reshape(*draws.shape[:2], -1).astype(float) for draws in pair]
        centre = np.mean([draws.mean(axis=(0, 1)) for draws in pair], axis=0)
        for moment, values in ("mean", pair), ("spread", [abs(draws - centre) for draws in pair]):
            (a, a_error), (b, b_error) = map(mean_and_error, values)
            gaps[name, moment] = abs(a - b) / (np.hypot(a_error, b_error) + 1e-9)
    limit = z_limit(sum(gap.size for gap in gaps.values()))
    beyond = {key: round(gap.max(), 1) for key, gap in gaps.items() if not gap.max() <= limit}
    assert not beyond, f"more than {limit:.1f} standard errors apart: {beyond}"
