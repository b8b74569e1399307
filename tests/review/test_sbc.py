"""Simulation-based calibration of the Gibbs engines.

The models state their priors in units of the data, so the kernels are run here on a fixed scale.
The simulation is written from the documented equations, and shares no code with them.
"""

import numpy as np
import pytest
from numba import njit
from scipy.special import ndtr

from bayescal import Prior, Scores
from bayescal.inference import Sampling
from bayescal.inference.chains import Pace, run_chains
from bayescal.inference.kernels.compiling import helper
from bayescal.inference.kernels.univariate import draw_log_factor
from bayescal.review import Affine, Monotone, Offset
from bayescal.review.gibbs import linear_sweeps, monotone_sweep
from bayescal.review.gibbs.chain import ScoreChain, make_design
from bayescal.review.models.segments import Segments
from tests.support import miscalibrated

pytestmark = pytest.mark.slow

ITEMS, RATERS, ZONES = 12, 6, 2
ITEM = np.repeat(np.arange(ITEMS), 3)
# Two groups of raters who share no items.
RATER = np.tile(np.arange(3), ITEMS) + 3 * (ITEM >= 8)
LEVEL = np.arange(len(ITEM)) // 2 % 2
ZONE = np.array([0, 0, 1])
COARSE = np.array([-1.5, -0.5, 0.0, 0.7, 1.5]), [0, 1, 2, 3]
FINE = np.linspace(-2, 2, 41), [0, 12, 25, 39]


def from_prior(priors, segments, rng):
    point = {}
    for name, prior in priors.items():
        value = rng.normal(0, prior["sigma"], segments if name == "bend" else None)
        point[name] = abs(value) if prior.family == "HalfNormal" else prior["mu"] + value
    sizes = {"item": ITEMS, "expertise": 2, "shape": (RATERS, ZONES)}
    for name in ("item", "offset", "expertise", "slope", "stretch", "shape"):
        if f"{name}_sd" in priors:
            point[f"{name}_z"] = rng.standard_normal(sizes.get(name, RATERS))
    return point


def effects(point):
    return {n[:-2]: point[n] * point[n[:-1] + "sd"] for n in point if n.endswith("_z")}


def scores_from(score):
    return Scores.from_codes(ITEM, RATER, score, level=LEVEL, levels=["low", "high"])


def compare(point, quality, draws):
    pairs = {"quality": (quality[0], draws["rise"][..., 0])}
    for name, truth in point.items():
        flat = draws[name].reshape(-1, np.size(truth))
        pairs[name] = np.ravel(truth)[0], flat[:, 0]
        if np.size(truth) > 1:
            pairs[f"mean of {name}"] = np.mean(truth), flat.mean(axis=1)
    return pairs


def short_run(sweep, scores, data, priors, shapes, floor, rng):
    shapes = shapes | {"item": (ITEMS,), "offset": (RATERS,), "expertise": (2,)}
    chain = ScoreChain(sweep, scores, make_design(data), shapes, priors, floor, rng)
    return run_chains([chain], Sampling(draws=400, tune=50, chains=1, seed=0), Pace(visits=36))


def linear_trial(model, sweep=None, believed=None):
    sweep = sweep or getattr(linear_sweeps, model.__name__.lower())

    def trial(rng):
        point = from_prior(model.default_priors, 0, rng)
        own = effects(point)
        slope = 1 + own.get("slope", np.zeros(RATERS))
        expected = point["mean"] + own["offset"] + np.outer(own["item"], slope)
        noise = np.hypot(point["noise"] * np.exp(own["expertise"]), 0.01)
        score = rng.normal(expected[ITEM, RATER], noise[LEVEL])
        shapes = {"slope": (RATERS,)} if model is Affine else {}
        priors = model.default_priors | (believed or {})
        run = short_run(sweep, score, scores_from(score), priors, shapes, 0.01, rng)
        return compare(point, expected.mean(axis=1), run)

    return trial


def monotone_trial(layout, sweep=monotone_sweep.sweep, believed=None):
    options, knots = layout
    edges = (options[1:] + options[:-1]) / 2
    knots, segments = edges[knots], len(knots) - 1
    scale = Segments(options, 1.0, edges, knots, np.diff(knots) / 2, ZONE)
    # Priors off zero show a move that forgets their means.
    stated = Monotone.default_priors | {
        "mean": Prior("Normal", mu=0.2, sigma=0.4),
        "bend": Prior("Normal", mu=-0.3, sigma=0.4),
    }

    def trial(rng):
        point = from_prior(stated, segments, rng)
        own = effects(point)
        gaps = np.diff(knots) * np.exp(
            point["bend"] + own["stretch"][:, None] + own["shape"][:, ZONE]
        )
        heights = np.c_[np.zeros(RATERS), gaps.cumsum(axis=1)] - gaps.sum(axis=1)[:, None] / 2
        cuts = np.array([np.interp(edges, knots, row) for row in heights])
        expected = point["mean"] + own["offset"] + own["item"][:, None]
        noise = point["noise"] * np.exp(own["expertise"])
        perceived = rng.normal(expected[ITEM, RATER], noise[LEVEL])
        data = scores_from(options[(perceived[:, None] > cuts[RATER]).sum(axis=1)])
        above = ndtr((expected[..., None] - cuts)[..., None] / noise).mean(axis=(1, 3))
        shapes = {"stretch": (RATERS,), "shape": (RATERS, ZONES), "bend": (segments,)}
        bins, priors = scale.bins(data), stated | (believed or {})
        run = short_run(sweep, bins, data, priors, shapes, 0.0, rng)
        return compare(point, above @ np.diff(options), run)

    return trial


@pytest.mark.parametrize(
    "trial",
    [linear_trial(Offset), linear_trial(Affine), monotone_trial(COARSE), monotone_trial(FINE)],
    ids=["offset", "affine", "monotone-coarse", "monotone-fine"],
)
def test_the_truth_ranks_uniformly_among_the_draws(trial):
    assert miscalibrated(trial, trials=500, seed=0) == {}


def test_a_wrong_prior_is_caught():
    tight = Prior("HalfNormal", sigma=0.1)
    trial = linear_trial(Offset, believed={"offset_sd": tight})
    assert "offset_sd" in miscalibrated(trial, trials=150, seed=0)
    trial = monotone_trial(COARSE, believed={"shape_sd": tight})
    assert "shape_sd" in miscalibrated(trial, trials=150, seed=0)


def test_a_linear_kernel_without_its_jacobian_is_caught(monkeypatch):
    @helper
    def without_jacobian(rng, width, terms):
        return draw_log_factor(rng, width, (0.0, terms[1], terms[2], terms[3], terms[4]))

    monkeypatch.setattr(linear_sweeps, "draw_log_factor", without_jacobian)
    monkeypatch.setattr(
        linear_sweeps, "_rescale_slopes", helper(linear_sweeps._rescale_slopes.py_func)
    )
    broken = njit(linear_sweeps.affine.py_func)
    assert "mean of slope_z" in miscalibrated(linear_trial(Affine, broken), trials=300, seed=0)


def test_a_monotone_kernel_that_clips_instead_of_truncating_is_caught(monkeypatch):
    @helper
    def clipped(rng, low, high):
        return min(max(rng.standard_normal(), low), high)

    monkeypatch.setattr(monotone_sweep, "draw_truncated", clipped)
    monkeypatch.setattr(monotone_sweep, "_draw_places", helper(monotone_sweep._draw_places.py_func))
    broken = njit(monotone_sweep.sweep.py_func, error_model="numpy")
    assert "noise" in miscalibrated(monotone_trial(COARSE, broken), trials=150, seed=0)
