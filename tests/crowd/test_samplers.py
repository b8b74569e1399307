"""The fast samplers against the PyMC models: by NUTS, and by simulation-based calibration."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import pymc as pm
import pytest

import bayescal as bc
from bayescal.crowd import Cautious, DawidSkene, OneCoin
from bayescal.crowd.models import cautious
from bayescal.crowd.samplers import DawidSkeneSampler
from bayescal.crowd.structure import NONE
from bayescal.inference.graph import evaluate
from tests.crowd.crowds import answers, design, labelled

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::bayescal.ConvergenceWarning"),
    pytest.mark.filterwarnings("ignore::bayescal.ResultWarning"),
]


def awkward(classes, *, by_rater=False, items=36):
    """Six raters, of whom two answer at two levels, with repeats, gold and two covariates."""
    rng = np.random.default_rng(0)
    item, rater = design(rng, items, 6, 4)
    rater[1::12] = rater[::12]
    level = rater % 3 if by_rater else np.where(rater < 2, rng.integers(2, size=len(item)), 2)
    truth = rng.integers(classes, size=items)
    label = answers(rng, truth[item], 0.65 + 0.1 * level, classes)
    frame = labelled(item, rater, label, classes, level).to_frame()
    frame = frame.assign(hours=rng.normal(size=len(item)) + rater / 3, day=item % 3)
    gold = dict(enumerate(truth[:6]))
    return bc.read_labels(frame, gold=gold, covariates=["hours", "day"], duplicates="keep")


@dataclass(frozen=True, kw_only=True)
class EveryTerm(Cautious):
    """Rater 5 is a rule, the others are in two pools, and 0 and 1 are a camp."""

    def _rules(self, labels):
        return np.where(np.arange(6) == 5, 1, NONE)

    def _pools(self, labels, people):
        return np.array([0, 0, 1, 1, 1, NONE]), np.ones(6)

    def _camp(self, labels, people):
        return np.arange(6) < 2


def with_a_rule(labels):
    return replace(labels, label=np.where(labels.rater == 5, 1, labels.label))


# These priors keep the Dirichlets' parameters from the tiny values that NUTS cannot reach.
FIRM = dict.fromkeys(
    ["likeness", "evenness", "mixing"], bc.Prior("LogNormal", mu=3.5, sigma=0.3)
) | {"typical": bc.Prior("Dirichlet", a=5)}


def test_the_default_conforms_with_every_term():
    model = EveryTerm(accuracy="~ hours", priors=FIRM)
    bc.testing.check_model(model, with_a_rule(awkward(2)), draws=300)


@pytest.mark.parametrize(
    "rule",
    [
        EveryTerm(accuracy="~ hours"),
        OneCoin(use_expertise=True),
        DawidSkene(subtypes=2, use_expertise=True),
        bc.crowd.Expertise(),
    ],
    ids=["cautious", "one coin", "matrices", "expertise"],
)
def test_the_likelihood_is_the_same_in_pymc_and_numpy(rule):
    fit = rule.fit(with_a_rule(awkward(3)), seed=0, draws=10, chains=1)
    model, point = fit.model, next(fit.posterior.points(1))
    observed = model["labels"]
    logp = pm.logp(observed, model.rvs_to_values[observed])
    ((found,),) = evaluate(model, [logp], [point])
    assert found == pytest.approx(fit._log_likelihood()["labels"].to_numpy()[0, 0])


def calibration(model, labels, trials=80):
    run = {"draws": 500, "tune": 100, "chains": 1}
    with ThreadPoolExecutor(1) as here:  # other processes would not see a patch
        return bc.risk.sbc(model, labels, trials=trials, seed=0, options=run, executor=here)


def test_every_term_of_the_default_is_calibrated():
    model = EveryTerm(accuracy="~ hours + (1|day)")
    result = calibration(model, replace(with_a_rule(awkward(3)), ordered=True))
    terms = "pool_shares", "pull", "camp_misled", "repeat", "level_z", "accuracy_group_z"
    assert all(result.table.index.str.contains(term).any() for term in terms)
    assert result.ok, result.explanation


def test_the_default_is_calibrated_without_matrices(monkeypatch):
    monkeypatch.setattr(cautious, "_MOST_ENTRIES", 0)
    result = calibration(Cautious(), awkward(6))
    assert not result.table.index.str.contains("confusion").any()
    assert result.ok, result.explanation


def test_subtypes_are_calibrated():
    result = calibration(DawidSkene(subtypes=2), awkward(3, by_rater=True))
    assert result.ok, result.explanation


def test_calibration_catches_a_sweep_that_counts_each_label_twice(monkeypatch):
    make = DawidSkeneSampler._problem

    def doubled(*arguments):
        problem = make(*arguments)
        items = problem.items
        return problem._replace(
            items=items._replace(start=2 * items.start, cell=items.cell.repeat(2))
        )

    monkeypatch.setattr(DawidSkeneSampler, "_problem", doubled)
    assert not calibration(DawidSkene(), awkward(3, by_rater=True), trials=40).ok
