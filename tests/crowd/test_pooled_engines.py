"""The fast engine against the PyMC model: by NUTS, and by simulation-based calibration."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import bayescal as bc
from bayescal.crowd import DawidSkene, OneCoin
from bayescal.crowd.samplers import DawidSkeneSampler
from tests.crowd.crowds import answers, design, labelled

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::bayescal.ConvergenceWarning")]


def awkward_design(rng, items):
    """Five raters: two at both levels and three at a level of their own, with repeated labels."""
    item, rater = design(rng, items, 5, 4)
    rater[1::12] = rater[::12]
    return item, rater, np.where(rater < 2, rng.integers(2, size=len(item)), 2)


@pytest.mark.parametrize(
    ("model", "classes"),
    [
        (OneCoin(use_expertise=True), 3),
        (DawidSkene(), 2),
        (DawidSkene(use_expertise=True), 3),
        (DawidSkene(subtypes=2, use_expertise=False), 2),
        (bc.crowd.Expertise(), 3),
    ],
    ids=["one coin", "matrices", "matrices by level", "subtypes", "expertise"],
)
def test_the_model_conforms(model, classes):
    rng = np.random.default_rng(0)
    item, rater, level = awkward_design(rng, 40)
    truth = rng.integers(classes, size=40)
    label = answers(rng, truth[item], 0.65 + 0.1 * level, classes)
    gold = np.where(np.arange(40) < 6, truth, -1)
    bc.testing.check_model(model, labelled(item, rater, label, classes, level, gold), draws=500)


def calibration(model, *, by_rater=True, trials=150):
    rng = np.random.default_rng(0)
    item, rater, level = awkward_design(rng, 30)
    gold = np.where(np.arange(30) < 6, rng.integers(3, size=30), -1)
    given = rng.integers(3, size=len(item))
    labels = labelled(item, rater, given, 3, rater % 3 if by_rater else level, gold)
    run = {"draws": 500, "tune": 100, "chains": 1}
    with ThreadPoolExecutor(1) as here:  # other processes would not see a patch
        return bc.risk.sbc(model, labels, trials=trials, seed=0, options=run, executor=here)


@pytest.mark.parametrize(
    ("model", "by_rater"),
    [
        (OneCoin(use_expertise=True), False),
        (DawidSkene(use_expertise=True), True),
        (DawidSkene(use_expertise=True), False),
        (DawidSkene(subtypes=3, use_expertise=True), True),
    ],
    ids=["one coin", "matrices", "matrices by level", "subtypes"],
)
def test_the_fast_engine_is_calibrated(model, by_rater):
    result = calibration(model, by_rater=by_rater, trials=300)
    assert result.ok, result.explanation


def test_calibration_catches_a_kernel_that_counts_each_label_twice(monkeypatch):
    make = DawidSkeneSampler._problem

    def doubled(*arguments):
        problem = make(*arguments)
        items = problem.items
        twice = items._replace(start=2 * items.start, cell=items.cell.repeat(2))
        return problem._replace(items=twice)

    monkeypatch.setattr(DawidSkeneSampler, "_problem", doubled)
    assert not calibration(DawidSkene(use_expertise=True)).ok
