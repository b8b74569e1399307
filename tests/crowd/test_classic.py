"""OneCoin and DawidSkene under the fast engine."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayescal as bc
from bayescal.crowd import DawidSkene, OneCoin
from tests.crowd.crowds import answers, choose, design, independent, labelled, log_loss
from tests.support import mean_and_error, z_limit

pytestmark = pytest.mark.filterwarnings("ignore::bayescal.ConvergenceWarning")

MODELS = [OneCoin(), DawidSkene(), DawidSkene(subtypes=2)]
NAMES = ["one coin", "matrices", "subtypes"]
SHORT = {"seed": 0, "draws": 200, "chains": 2}
each_model = pytest.mark.parametrize("model", MODELS, ids=NAMES)


def exact_proba(model, labels, rng, size=40_000):
    """Enumerate every item's state, integrating the population's parameters over their prior.

    Returns class probabilities from 20 independent batches.
    """
    n_classes, subtypes = labels.n_classes, getattr(model, "subtypes", 1)
    typical = 1 / n_classes + (1 - 1 / n_classes) * rng.beta(2, 2, size)
    offset = np.abs(rng.normal(size=size)) * rng.normal(size=(labels.n_raters, size))
    accuracy = special.expit(special.logit(typical) + offset)
    shares = rng.dirichlet(np.full(n_classes, 3), size).T
    kinds = rng.dirichlet(np.ones(subtypes), size).T
    concentration = rng.lognormal(2.3, 1.5, size)
    mistakes = rng.dirichlet(np.full(n_classes - 1, 10.0), (size, n_classes)).T
    if isinstance(model, OneCoin):
        concentration, mistakes = 1e12, np.full_like(mistakes, 1 / (n_classes - 1))
    total = np.zeros((labels.n_items, n_classes, 20))
    for states in product(product(range(n_classes), range(subtypes)), repeat=labels.n_items):
        if any(gold not in (-1, k) for gold, (k, _) in zip(labels.gold, states, strict=True)):
            continue
        weight, seen = np.ones(size), []
        for gold, (k, m) in zip(labels.gold, states, strict=True):
            weight *= kinds[m] * (shares[k] if gold < 0 else 1)
        for item, rater, given in zip(labels.item, labels.rater, labels.label, strict=True):
            k, right = states[item][0], accuracy[rater]
            mean = right if given == k else (1 - right) * mistakes[given - (given > k), k]
            earlier = [answer for row, answer in seen if row == (rater, states[item])]
            weight *= (concentration * mean + earlier.count(given)) / (concentration + len(earlier))
            seen.append(((rater, states[item]), given))
        total[range(labels.n_items), [k for k, _ in states]] += weight.reshape(20, -1).sum(axis=1)
    return total / total.sum(axis=1, keepdims=True)


@pytest.mark.slow
@each_model
def test_probabilities_match_enumeration_with_gold_and_repeated_labels(model):
    item = np.array([0, 0, 0, 0, 1, 1, 1, 2, 2])
    rater = np.array([0, 0, 0, 1, 0, 1, 1, 0, 1])
    label = np.array([0, 0, 0, 1, 2, 1, 2, 0, 1])
    labels = labelled(item, rater, label, 3, gold=np.array([-1, -1, 1]))
    exact = exact_proba(model, labels, np.random.default_rng(0))[:2]
    fits = [model.fit(labels, seed=seed, draws=1500, chains=1) for seed in range(20)]
    sampled = np.stack([fit.posterior.summaries["proba"][:2] for fit in fits], axis=-1)
    error = np.hypot(stats.sem(exact, axis=-1), stats.sem(sampled, axis=-1))
    assert error.max() < 0.01
    assert (abs(exact.mean(axis=-1) - sampled.mean(axis=-1)) <= z_limit(6) * error).all()


@pytest.mark.parametrize("model", MODELS[:2], ids=NAMES[:2])
def test_default_fit_converges_and_recovers_the_raters(model):
    labels, _ = independent(1, shares=(0.5, 0.3, 0.2))
    fit = model.fit(labels, seed=0)
    assert fit.diagnose().ok
    accuracy = np.linspace(0.6, 0.95, 20)
    covered = (fit.raters["lower"] <= accuracy) & (accuracy <= fit.raters["upper"])
    assert covered.sum() >= stats.binom.ppf(1e-3, 20, 0.9)
    assert fit.raters["accuracy"].corr(pd.Series(accuracy)) > 0.9


def test_concentration_tells_biased_raters_from_coins():
    rng = np.random.default_rng(0)
    item, rater = design(rng, 1500, 12, 5)
    truth = rng.integers(2, size=1500)
    sensitivity = np.where(rater % 2, 0.97, 0.55)
    accuracy = np.where(truth[item], sensitivity, 1.52 - sensitivity)
    labels = labelled(item, rater, answers(rng, truth[item], accuracy, 2), 2)
    biased, coins = (DawidSkene().fit(data, **SHORT) for data in (labels, independent(0, 1500)[0]))
    concentration = [np.median(fit.posterior.draws["concentration"]) for fit in (biased, coins)]
    assert 5 * concentration[0] < concentration[1]
    assert log_loss(biased, truth) < 0.9 * log_loss(OneCoin().fit(labels, **SHORT), truth)


def test_the_crowds_mistakes_are_learned_and_given_to_newcomers():
    rng = np.random.default_rng(0)
    item, rater = design(rng, 1500, 60, 5)
    truth = rng.integers(3, size=1500)
    confusion = np.array([[0.75, 0.23, 0.02], [0.02, 0.75, 0.23], [0.23, 0.02, 0.75]])
    fit = DawidSkene().fit(labelled(item, rater, choose(rng, confusion[truth[item]]), 3), **SHORT)
    new = fit.predict(pd.DataFrame({"item": [0, 1], "rater": ["new", "new"], "label": [1, 2]}))
    assert np.allclose(new.proba, confusion.T[1:], atol=0.06)


@each_model
def test_gold_turns_round_a_crowd_whose_majority_answers_backwards(model):
    rng = np.random.default_rng(0)
    item, rater = design(rng, 200, 5, 5)
    truth = rng.integers(2, size=200)
    labels = labelled(item, rater, answers(rng, truth[item], np.where(rater < 3, 0.2, 0.9), 2), 2)
    gold = np.where(np.arange(200) < 40, truth, -1)
    assert (bc.crowd.MajorityVote().fit(labels).labels == truth).mean() < 0.6
    assert (model.fit(replace(labels, gold=gold), **SHORT).labels == truth)[40:].mean() > 0.9


def stated(seed, effect):
    rng = np.random.default_rng(seed)
    item, rater = design(rng, 1000, 20, 5)
    truth, level = rng.integers(2, size=1000), rng.integers(3, size=5000)
    label = answers(rng, truth[item], 0.75 + effect * (level - 1), 2)
    return labelled(item, rater, label, 2, level), labelled(item, rater, label, 2), truth


@pytest.mark.parametrize("model", MODELS[:2], ids=NAMES[:2])
@pytest.mark.parametrize("effect", [0.2, -0.2])
def test_what_a_level_is_worth_is_learned_whatever_its_order(model, effect):
    labels, blind, truth = stated(0, effect)
    fit = model.fit(labels, **SHORT)
    assert np.allclose(fit.levels["accuracy"], 0.75 + effect * np.array([-1, 0, 1]), atol=0.05)
    assert log_loss(fit, truth) < 0.8 * log_loss(model.fit(blind, **SHORT), truth)


def test_expertise_that_is_noise_changes_nothing_unless_forced():
    labels, blind, _ = stated(0, 0.0)
    assert DawidSkene().fit(labels, **SHORT).proba.equals(DawidSkene().fit(blind, **SHORT).proba)
    forced = DawidSkene(use_expertise=True).fit(labels, **SHORT).idata.posterior
    assert forced["level_effect"].sizes["level"] == 3


def test_a_known_rater_at_a_level_new_to_them_is_judged_by_that_level():
    frame = stated(0, 0.2)[0].to_frame().query("rater != 0 or expertise == 0")
    fit = DawidSkene().fit(frame, **SHORT)
    new = pd.DataFrame({"item": [0, 1], "rater": 0, "label": [0, 1], "expertise": [0, 2]})
    assert np.allclose(np.diag(fit.predict(new).proba), [0.55, 0.95], atol=0.1)


@each_model
def test_predicting_the_fitted_items_gives_back_their_probabilities(model):
    labels, _ = independent(2, shares=(0.5, 0.3, 0.2))
    fit = model.fit(labels, **SHORT)
    assert (fit.predict(labels).proba - fit.proba).abs().mean(axis=None) < 0.005


@each_model
def test_thousands_of_labels_on_an_item_neither_overflow_nor_vanish(model):
    labels, truth = independent(0, items=6, raters=3000, per_item=3000)
    fit = model.fit(labels, seed=0, draws=10, tune=10, chains=1)
    assert np.allclose(fit.posterior.summaries["proba"], np.eye(2)[truth])


@each_model
@pytest.mark.parametrize(
    ("item", "rater"), [([0], [0]), ([0, 0, 0], [0, 1, 2]), ([0, 1, 2], [0, 0, 0])]
)
def test_the_least_of_data_give_finite_answers_that_follow_them(model, item, rater):
    fit = model.fit(labelled(np.array(item), np.array(rater), np.ones(len(item), int), 2), **SHORT)
    assert (fit.proba[1] > 0.6).all()
    assert all(np.isfinite(values).all() for values in fit.posterior.draws.values())


@each_model
def test_raters_without_labels_keep_their_prior(model):
    labels, _ = independent(0, items=60, raters=4, per_item=3)
    labels = bc.Labels.from_codes(
        labels.item, 2 * labels.rater, labels.label, classes=[0, 1], raters=range(8)
    )
    mean, error = mean_and_error(model.fit(labels, **SHORT).posterior.draws["rater_z"][..., 1::2])
    assert (abs(mean) < z_limit(4) * error).all()


def test_a_prior_of_the_same_form_stays_on_the_fast_engine_and_is_obeyed():
    labels = labelled(np.array([0]), np.array([0]), np.array([0]), 2)
    priors = {
        "concentration": bc.Prior("LogNormal", mu=4, sigma=0.5),
        "skill": bc.Prior("Beta", alpha=9, beta=1),
        "rater_sd": bc.Prior("HalfNormal", sigma=0.2),
    }
    posterior = DawidSkene(priors=priors).fit(labels, seed=0).posterior
    assert posterior.engine == "gibbs"
    # By symmetry, one label says nothing about these.
    expected = [np.exp(4 + 0.5**2 / 2), 0.9, 0.2 * np.sqrt(2 / np.pi)]
    mean, error = mean_and_error(np.dstack([posterior.draws[name] for name in priors]))
    assert (abs(mean - expected) < z_limit(3) * error).all()


@pytest.mark.parametrize(
    "options", [{"subtypes": 0}, {"subtypes": 1.5}, {"temper": "no"}, {"use_expertise": "auto"}]
)
def test_a_bad_option_is_refused_by_name(options):
    with pytest.raises(bc.DataError, match=next(iter(options))):
        DawidSkene(**options)


def test_a_starved_run_says_on_how_many_items_its_chains_agree():
    # Five raters are unanimous on 40 items, and the chains can only guess the 40 with a tied pair.
    clear = [(item, rater, item % 2) for item in range(40) for rater in range(5)]
    tied = [(item, 2 * item + label, label) for item in range(40, 80) for label in (0, 1)]
    frame = pd.DataFrame(clear + tied, columns=["item", "rater", "label"])
    with pytest.warns(bc.ConvergenceWarning, match="same answer for [4-7][0-9] of the 80 items"):
        OneCoin().fit(frame, seed=0, draws=12, tune=10)
