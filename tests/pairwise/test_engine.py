"""The fast engine held to the PyMC model, and the model's intervals to simulated truth."""

from dataclasses import replace

import numpy as np
import pytest
from numba import njit
from scipy.optimize import approx_fprime

import bayescal as bc
from bayescal.pairwise import BradleyTerry
from bayescal.pairwise.gibbs.chain import make_design
from bayescal.pairwise.gibbs.likelihood import gradient, log_likelihood
from bayescal.simulate import Tournament
from tests.support import z_limit

pytestmark = pytest.mark.filterwarnings("ignore::bayescal.ConvergenceWarning")

EVERYTHING = Tournament(8, 4, 120, ties=0.25, lean_sd=0.4, expertise={"low": 0.7, "high": 1.3})
DESIGNS = {
    "every term": EVERYTHING,
    "rankings": Tournament(8, 4, 20, ranked=4),
    # So many items are not turned to the axes of who met whom.
    "sparse": Tournament(40, 1, 100),
}


@pytest.mark.slow
def test_the_gradient_is_that_of_the_likelihood():
    design = make_design(EVERYTHING.sample(seed=0)[0])
    x = np.random.default_rng(0).normal(0, 0.5, design.start[-1] + 2)
    # Only compiled code can call the kernels' helpers.
    both = njit(lambda design, x: (log_likelihood(design, x), gradient(design, x)))
    numeric = approx_fprime(x, lambda x: both(design, x)[0])
    assert both(design, x)[1] == pytest.approx(numeric, abs=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("tournament", DESIGNS.values(), ids=DESIGNS)
def test_the_model_conforms(tournament):
    bc.testing.check_model(BradleyTerry(), tournament.sample(seed=0)[0])


@pytest.mark.slow
def test_the_engine_is_calibrated():
    result = bc.risk.sbc(BradleyTerry(), EVERYTHING.sample(seed=0)[0], trials=200, seed=0)
    assert result.ok, result.explanation
    assert {"item_sd", "lean_mean", "tie_sd", "first of quality"} <= set(result.table.index)


@pytest.mark.slow
def test_a_model_of_ones_own_conforms_and_predicts():
    import pymc as pm

    class Plain(bc.pairwise.ComparisonModel):
        def build(self, data):
            with pm.Model(coords=data.coords) as model:
                quality = pm.ZeroSumNormal("quality", 1.5, dims="item")
                bc.pairwise.observe(data, quality[data.left] - quality[data.right])
            return model

    data = Tournament(6, 2, 60).sample(seed=0)[0]
    bc.testing.check_model(Plain(), data, draws=300)
    fit = bc.rank(data, model=Plain(), seed=0, draws=300)
    assert list(fit.raters.columns) == ["n", "flag"]
    best, worst = fit.quality.idxmax(), fit.quality.idxmin()
    assert fit.predict({"left": [best], "right": [worst]}).loc[0, "left"] > 0.7


def coverage(tournament, prepare=lambda data: data, trials=30):
    """Return the share of true qualities in their 90% intervals, and its standard error."""
    shares = []
    for seed in range(trials):
        data, truth = tournament.sample(seed=seed)
        items = bc.rank(prepare(data), seed=seed, chains=1, draws=300, tune=60).items
        shares.append(truth.quality.between(items["lower"], items["upper"]).mean())
    return np.mean(shares), np.std(shares, ddof=1) / np.sqrt(trials)


@pytest.mark.slow
@pytest.mark.parametrize("options", [{"ties": 0.2}, {"pairing": "swiss"}], ids=str)
def test_intervals_cover(options):
    share, error = coverage(Tournament(40, 10, 500, **options))
    assert abs(share - 0.9) < z_limit(2) * error


@pytest.mark.slow
def test_rankings_cover_only_because_their_pairs_are_weighed():
    tournament = Tournament(30, 10, 20, ranked=8)
    share, error = coverage(tournament)
    assert abs(share - 0.9) < z_limit() * error
    share, error = coverage(tournament, lambda data: replace(data, ranking=None))
    assert share < 0.9 - z_limit() * error
