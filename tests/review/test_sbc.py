"""Simulation-based calibration of the Gibbs engines, on scores drawn from the PyMC models."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import bayescal as bc
from bayescal.review import Affine, Monotone, Offset, Robust
from bayescal.samplers import scores as sampler

pytestmark = pytest.mark.slow

# Ranks among too few effective draws pile up at the ends, as those of a wrong sampler do.
SHORT = {"trials": 120, "seed": 0, "options": {"draws": 300, "tune": 50, "chains": 1}}
# Priors off zero show a move that forgets their means.
OFF_ZERO = {
    "mean": bc.Prior("Normal", mu=0.2, sigma=0.4),
    "bend": bc.Prior("Normal", mu=-0.3, sigma=0.4),
}
COARSE, FINE = [1, 3, 4, 6, 9], list(range(41))


@dataclass(frozen=True, kw_only=True)
class Careless(Robust):
    """Mistakes so common that a few small panels have every kind."""

    _slip = 0.1
    _rogue = 0.05


def design(options, items=16, repeats=0):
    """Two groups of three raters who share no items, at two levels, with four covariates."""
    row, rng = np.arange(3 * items), np.random.default_rng(0)
    row = np.r_[row, rng.choice(row, repeats)]
    rater = row % 3 + 3 * (row >= 3 * (items // 2))
    columns = {
        "item": row // 3,
        "rater": rater,
        "score": rng.choice(options, len(row)),
        "expertise": row // 2 % 2,
        "track": row // 3 % 2,
        "order": rng.permutation(len(row)),
        "pages": row // 3 % 5,
        "years": rater**2,
    }
    return bc.read_scores(pd.DataFrame(columns), scale=options, covariates=list(columns)[4:])


FORMULAS = {"quality": "~ pages + (1|track)", "harshness": "~ years"}
CASES = {
    "offset": (Offset(**FORMULAS), (FINE, 12)),
    "affine": (Affine(harshness="~ years"), (FINE, 12)),
    "monotone": (Monotone(priors=OFF_ZERO), (FINE, 12)),
    "robust-shapes-formulas": (Careless(priors=OFF_ZERO, **FORMULAS), (COARSE, 16)),
    "robust-stretches-adjusted": (Careless(adjust=["track", "order"]), (FINE, 12)),
    "robust-repeats": (Careless(), (COARSE, 16, 30)),
}


@pytest.mark.parametrize(("model", "layout"), CASES.values(), ids=CASES)
def test_the_truth_ranks_uniformly_among_the_draws(model, layout):
    more = {} if isinstance(model, Monotone | Robust) else {"trials": 300}  # these are cheap
    result = bc.risk.sbc(model, design(*layout), **SHORT | more)
    assert result.ok, result.explanation


def test_a_kernel_that_sees_no_mistakes_is_caught(monkeypatch):
    def trusting(*arguments, make=sampler._doubts):
        return make(*arguments)._replace(slip=0.0)

    monkeypatch.setattr(sampler, "_doubts", trusting)
    with ThreadPoolExecutor(1) as here:  # other processes would not see the patch
        result = bc.risk.sbc(Careless(), design(COARSE), **SHORT, executor=here)
    assert not result.table.loc["base_noise", "ok"]
