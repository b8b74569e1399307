"""Statistical checks that the tests of every model share."""

import numpy as np
from scipy import stats

from bayescal.inference.checks.convergence import rhat_and_ess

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


def miscalibrated(simulate_and_fit, *, trials, seed):
    """Run simulation-based calibration, and return the quantities that fail it.

    `simulate_and_fit(rng)` draws parameters from the prior and data from them, fits, and
    returns ``{name: (true value, posterior draws)}`` for some scalars. Under a correct sampler
    the true value's rank among the draws is uniform; the first two Legendre moments of the
    ranks catch a shifted and a too narrow or too wide posterior.
    """
    rng = np.random.default_rng(seed)
    ranks = {}
    for _ in range(trials):
        for name, (truth, draws) in simulate_and_fit(rng).items():
            draws = np.ravel(draws)
            below = (draws < truth).sum() + rng.random() * ((draws == truth).sum() + 1)
            ranks.setdefault(name, []).append(2 * below / (len(draws) + 1) - 1)
    limit = z_limit(2 * len(ranks))
    failures = {}
    for name, values in ranks.items():
        u = np.array(values)
        moments = np.sqrt(3) * u.mean(), np.sqrt(5) * (1.5 * u**2 - 0.5).mean()
        if (z := np.abs(moments).max() * np.sqrt(len(u))) > limit:
            failures[name] = round(z, 1)
    return failures
