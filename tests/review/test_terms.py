"""Formulas and a user's own terms on the models of single scores."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bayescal as bc
from bayescal.review import Affine, Offset, Robust
from bayescal.simulate import Panel
from tests.support import z_limit

pytestmark = [
    pytest.mark.filterwarnings("ignore::bayescal.ConvergenceWarning"),
    pytest.mark.filterwarnings("ignore::bayescal.ResultWarning"),
]
SHORT = {"seed": 0, "draws": 300, "chains": 1}
PER_PAGE, PER_YEAR = 0.1, 0.05


def simulated(items=100, raters=30, seed=0, **options):
    """Each page adds `PER_PAGE` to a score, and each year of its rater's takes `PER_YEAR` away."""
    panel = Panel(items, raters, miscalibration="offset", strength=0.5, scale=None, **options)
    frame, rng = panel.sample(seed=seed)[0].to_frame(), np.random.default_rng([seed, 1])
    frame["pages"] = rng.integers(5, 30, items)[frame["item"]]
    frame["years"] = rng.integers(0, 30, raters)[frame["rater"]]
    frame["late"] = rng.integers(0, 2, len(frame))
    sign = np.where(frame["rater"] < panel.backwards, -1, 1)
    frame["score"] += sign * (PER_PAGE * (frame["pages"] - 17) - PER_YEAR * (frame["years"] - 15))
    return frame


def holds(draws, truth):
    """Say whether the posterior is near the truth, and sure that it is not zero."""
    return abs(draws.mean() - truth) < z_limit() * draws.std() < abs(truth)


@pytest.mark.parametrize("model", [Offset, Robust])
@pytest.mark.parametrize("best", ["high", "low"])
def test_coefficients_are_in_the_scores_units_and_harsh_is_positive(model, best):
    scores = bc.read_scores(simulated(200), covariates=["pages", "years"], best=best)
    fit = model(quality="~ pages", harshness="~ years").fit(scores, **SHORT)
    assert fit.engine == "gibbs"
    assert holds(fit.posterior.pooled("quality_coefficient"), PER_PAGE)
    assert holds(fit.posterior.pooled("harshness_coefficient"), scores.sign * PER_YEAR)
    assert scores.sign * fit.raters["harshness"].corr(scores.covariate("years", "rater")) > 0.5
    assert list(fit.coefficients.index) == [("quality", "pages"), ("harshness", "years")]


def test_a_formula_keeps_an_effect_in_quality_and_adjusting_takes_it_out(tmp_path):
    frame = simulated(200)
    kept, removed = (bc.calibrate(frame, **SHORT, **{k: "pages"}) for k in ("quality", "adjust"))
    pages = frame.groupby("item")["pages"].first()
    assert kept.quality.corr(pages) > z_limit() / np.sqrt(200) > abs(removed.quality.corr(pages))
    assert holds(removed.posterior.pooled("adjust_coefficient"), PER_PAGE)
    for fit in kept, removed:
        fit.save(tmp_path / "fit.nc")
        pd.testing.assert_frame_equal(bc.load(tmp_path / "fit.nc").coefficients, fit.coefficients)


@pytest.mark.parametrize("model", [Robust(noise="~ late"), Affine(quality="~ pages")])
def test_the_fast_engine_refuses_a_formula_that_it_would_ignore(model):
    scores = bc.read_scores(simulated(20, 5), covariates=["pages", "late"])
    with pytest.raises(bc.DataError, match="has a formula for"):
        model.fit(scores, engine="gibbs")


class WithPages(Robust):
    def terms(self, data):
        import pymc as pm

        return {"quality": pm.Normal("b") * data.covariate("pages").to_numpy()}


@pytest.mark.slow
def test_a_term_recovers_its_coefficient_and_the_backwards_rater_is_still_flagged():
    scores = bc.read_scores(simulated(100, 8, backwards=1, noise=0.4), covariates=["pages"])
    fit = WithPages().fit(scores, seed=0, draws=300, tune=300, chains=2)
    assert fit.engine == "nuts"
    assert holds(fit.posterior.pooled("b"), PER_PAGE)
    assert fit.raters["flag"].tolist() == ["backwards"] + [""] * 7


@pytest.mark.slow
def test_a_model_with_a_term_conforms():
    scores = bc.read_scores(simulated(24, 8), covariates=["pages"])
    bc.testing.check_model(WithPages(), scores, draws=300)


@pytest.mark.slow
def test_a_formula_for_noise_gives_the_logarithm_of_the_ratio():
    scores = bc.read_scores(simulated(100, 10, noise=0.1), covariates=["late"])
    late = scores.covariate("late", "rating").to_numpy()
    error = np.random.default_rng(0).normal(0, np.where(late, 1.5, 0.5))
    fit = Offset(noise="~ late").fit(replace(scores, score=scores.score + error), **SHORT)
    own = 0.1 * 0.15 * 9  # the panel's own noise, in points
    ratio = np.hypot(1.5, own) / np.hypot(0.5, own)
    assert holds(fit.posterior.pooled("noise_coefficient"), np.log(ratio))
