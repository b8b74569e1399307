"""The Gibbs engines held to the PyMC models."""

import pytest

import bayescal as bc
from bayescal.review import Affine, Monotone, Offset, Robust

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::bayescal.ConvergenceWarning")]

LEVELS = {"noise": {"low": 0.9, "high": 0.5}}
PRIORS = {"mean": bc.Prior("Normal", mu=0.3, sigma=0.2), "noise": bc.Prior("HalfNormal", sigma=0.4)}
CASES = {
    "offset": (Offset(priors=PRIORS), {"scale": None}),
    "affine": (Affine(), LEVELS),
    "monotone-gaps": (Monotone(priors=PRIORS), {"scale": (1, 3, 5, 6, 8, 10), **LEVELS}),
    "robust-continuous": (Robust(), {"scale": None, "assignment": "blocks", "blocks": 2}),
}


@pytest.mark.parametrize(("model", "options"), CASES.values(), ids=CASES)
def test_the_model_conforms(model, options):
    scores, _ = bc.simulate.Panel(24, 8, **options).sample(seed=0)
    bc.testing.check_model(model, scores, draws=500)
