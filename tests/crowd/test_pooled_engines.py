"""The fast engine against the PyMC model: by NUTS, and by simulation-based calibration."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import special

import bayescal as bc
from bayescal.crowd import DawidSkene, OneCoin
from bayescal.crowd.gibbs import confusion_engine
from tests.crowd.crowds import answers, choose, design, labelled
from tests.support import miscalibrated

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::bayescal.BayescalWarning")]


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


def trial(model, subtypes=0, tilted=False):
    """Make one trial of calibration, from the default priors. No subtypes means one coin."""

    def simulate_and_fit(rng):
        item, rater, level = awkward_design(rng, 30)
        if not tilted and subtypes:
            level = rater % 3
        true = {
            "shares": rng.dirichlet(np.full(3, 3)),
            "skill": rng.beta(2, 2, size=1 if tilted else 3),
            "rater_sd": abs(rng.normal()),
            "rater_z": rng.normal(size=5),
        }
        pairs, source = np.unique(rater * 3 + (0 if tilted else level), return_inverse=True)
        typical = special.logit(1 / 3 + 2 / 3 * true["skill"])
        offset = true["rater_sd"] * true["rater_z"]
        accuracy = special.expit(typical[pairs % 3] + offset[pairs // 3])
        truth = rng.choice(3, size=30, p=true["shares"])
        gold = np.where(np.arange(30) < 6, rng.integers(3, size=30), -1)
        truth = np.where(gold < 0, truth, gold)
        label = answers(rng, truth[item], accuracy[source], 3)
        if subtypes:
            true["concentration"] = rng.lognormal(2.3, 1.5)
            true["mistakes"] = rng.dirichlet([10, 10], size=3)
            kinds = rng.dirichlet(np.ones(subtypes))
            confusion = np.empty((len(pairs), subtypes, 3, 3))
            for g, m, k in np.ndindex(confusion.shape[:3]):
                mean = np.insert((1 - accuracy[g]) * true["mistakes"][k], k, accuracy[g])
                confusion[g, m, k] = rng.dirichlet(true["concentration"] * mean)
            kind = rng.choice(subtypes, size=30, p=kinds)
            response = confusion[source, kind[item], truth[item]]
            if tilted:
                true["level_effect"] = rng.normal(0, 1.5, size=3)
                effect = true["level_effect"][level]
                response[np.arange(len(item)), truth[item]] *= np.exp(effect - effect.mean())
            label = choose(rng, response / response.sum(axis=1, keepdims=True))
        labels = labelled(item, rater, label, 3, level, gold)
        posterior = model.fit(labels, seed=rng, draws=500, tune=100, chains=1).posterior
        found = {name: posterior.pooled(name).reshape(500, -1) for name in true}
        checks = {name: (np.ravel(true[name])[0], found[name][:, 0]) for name in true}
        checks["last skill"] = true["skill"][-1], found["skill"][:, -1]
        if subtypes:
            rows = posterior.pooled("confusion").reshape(500, *confusion.shape)
            checks["confusion"] = np.float32(confusion[0, 0, 0, 0]), rows[:, 0, 0, 0, 0]
        if tilted:
            checks["contrast"] = (
                np.diff(true["level_effect"])[0],
                np.diff(found["level_effect"])[:, 0],
            )
        if subtypes > 1:
            checks["largest subtype"] = kinds.max(), posterior.pooled("subtype_shares").max(axis=1)
        return checks

    return simulate_and_fit


@pytest.mark.parametrize(("subtypes", "tilted"), [(0, False), (1, False), (1, True), (3, False)])
def test_the_fast_engine_is_calibrated(subtypes, tilted):
    model = replace(DawidSkene(subtypes=subtypes) if subtypes else OneCoin(), use_expertise=True)
    assert miscalibrated(trial(model, subtypes, tilted), trials=300, seed=0) == {}


def test_calibration_catches_a_wrong_prior():
    model = OneCoin(priors={"rater_sd": bc.Prior("HalfNormal", sigma=0.5)}, use_expertise=True)
    assert "rater_sd" in miscalibrated(trial(model), trials=150, seed=0)


def test_calibration_catches_a_kernel_that_counts_each_label_twice(monkeypatch):
    make_votes = confusion_engine.make_votes

    def doubled(labels, source, **options):
        votes = make_votes(labels, source, **options)
        per_label = "source", "cell", "source_repeats", "cell_repeats"
        twice = {name: np.repeat(getattr(votes, name), 2) for name in per_label}
        return votes._replace(item_start=2 * votes.item_start, **twice)

    monkeypatch.setattr(confusion_engine, "make_votes", doubled)
    assert miscalibrated(trial(DawidSkene(use_expertise=True), 1), trials=150, seed=0)
