"""The fast sampler of comparisons, held to the PyMC model."""

import numpy as np
import pytest
from numba import njit
from scipy.optimize import approx_fprime

import bayescal as bc
from bayescal.pairwise import BradleyTerry
from bayescal.samplers.comparisons import _Layout, gradient, log_likelihood
from bayescal.simulate import Tournament

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::bayescal.ConvergenceWarning")]

FORMULAS = BradleyTerry(quality="~ size + (1|maker)", advantage="~ length + (1|day)")


def every_term():
    """Comparisons that call for each family, in which items meet mostly their neighbours."""
    tournament = Tournament(9, 3, 400, ties=0.25, lean_sd=0.4, expertise={"low": 0.7, "high": 1.3})
    frame, rng = tournament.sample(seed=0)[0].to_frame(), np.random.default_rng(0)
    frame = frame[abs(frame["left"] - frame["right"]) < 3].copy()
    frame["prompt"], frame["day"] = rng.integers(3, size=(2, len(frame)))
    for side in "left", "right":
        frame[f"{side}_length"] = rng.normal(size=len(frame))
        frame[f"{side}_size"], frame[f"{side}_maker"] = frame[side] % 4, frame[side] % 3
    return bc.read_comparisons(frame, covariates=["length", "size", "maker", "day"])


def test_the_gradient_is_that_of_the_likelihood():
    data = every_term()
    layout = _Layout(data, FORMULAS.structure(data), FORMULAS._priors)
    of, at = layout.likelihood, np.random.default_rng(0).normal(0, 0.4, layout.size + 1)
    # Only compiled code can call the kernels' helpers.
    both = njit(lambda of, x, sharp: (log_likelihood(of, x, sharp), gradient(of, x, sharp)))
    numeric = approx_fprime(at, lambda at: both(of, at[:-1], np.exp(at[-1]))[0])
    assert np.append(*both(of, at[:-1], np.exp(at[-1]))[1]) == pytest.approx(numeric, abs=1e-4)


def test_the_model_conforms_with_every_term():
    data = every_term()
    structure = FORMULAS.structure(data)
    assert "matching_z" in structure.dims
    assert set(structure.families) == {
        *("item", "slope", "expertise", "lean", "tie", "taste", "cluster", "repeat")
    }
    bc.testing.check_model(FORMULAS, data, draws=600)


def test_the_model_conforms_where_rankings_are_weighed_and_items_are_in_the_tail():
    bc.testing.check_model(BradleyTerry(), Tournament(40, 1, 30, ranked=3).sample(seed=0)[0])


def test_the_sampler_is_calibrated():
    options = {"chains": 1, "draws": 200}
    result = bc.risk.sbc(FORMULAS, every_term(), trials=100, seed=0, options=options)
    assert result.ok, result.explanation
    assert {"item_sd", "lean_mean", "repeat_sd", "first of quality"} <= set(result.table.index)
