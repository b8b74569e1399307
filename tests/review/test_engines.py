"""The Gibbs engines held to the PyMC models."""

import numpy as np
import pandas as pd
import pytest

import bayescal as bc
from bayescal.review import Affine, Monotone, Offset, Robust

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::bayescal.ConvergenceWarning")]

LEVELS = {"noise": {"low": 0.9, "high": 0.5}}
PRIORS = {"mean": bc.Prior("Normal", mu=0.3, sigma=0.2), "noise": bc.Prior("HalfNormal", sigma=0.4)}
FORMULAS = {"quality": "~ pages + (1|track)", "harshness": "~ years"}
UNLINKED = {"assignment": "blocks", "blocks": 2, "overlap": 0}
CASES = {
    "affine": (Affine(), LEVELS),
    "monotone-gaps": (Monotone(priors=PRIORS), {"scale": (1, 3, 5, 6, 8, 10), **LEVELS}),
    "offset-formulas": (Offset(priors=PRIORS, **FORMULAS), {"scale": None}),
    "robust-unlinked": (Robust(**FORMULAS), {"scale": None, **UNLINKED}),
}


def panel(**options):
    frame = bc.simulate.Panel(24, 8, **options).sample(seed=0)[0].to_frame()
    return frame.assign(pages=frame["item"] % 7, track=frame["item"] % 4, years=frame["rater"] % 3)


@pytest.mark.parametrize(("model", "options"), CASES.values(), ids=CASES)
def test_the_model_conforms(model, options):
    scores = bc.read_scores(panel(**options), covariates=["pages", "track", "years"])
    bc.testing.check_model(model, scores, draws=500)


@pytest.mark.filterwarnings("ignore::bayescal.DataWarning")
def test_repeats_and_adjustments_conform():
    frame, rng = panel(scale=range(1, 6), **LEVELS), np.random.default_rng(0)
    again = frame.sample(40, replace=True, random_state=0)
    again["score"] = (again["score"] + rng.choice([-1, 0, 0, 1], len(again))).clip(1, 5)
    scores = bc.read_scores(pd.concat([frame, again]), covariates=["track"])
    bc.testing.check_model(Robust(adjust="track"), scores, draws=500)
