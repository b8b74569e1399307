"""The measure of shared errors, and the hedge that follows from it."""

import numpy as np
import pytest

import bayescal as bc
from bayescal.crowd import Cautious, DawidSkene
from bayescal.crowd.dependence import measure_dependence
from bayescal.crowd.mixture import Mixture, Mixtures, one_coin
from bayescal.inference import Posterior
from benchmarks.label_crowds import hard_negatives
from tests.crowd.crowds import independent, labelled, log_loss, with_hard_items

pytestmark = pytest.mark.filterwarnings("ignore::bayescal.ConvergenceWarning")

SHORT = {"seed": 0, "draws": 200, "chains": 2}


def at_accuracy(labels, accuracy):
    mixture = Mixture(np.full(2, 0.5), one_coin(np.array([accuracy]), 2))
    posterior = Posterior(draws={"unused": np.zeros((1, 8))}, dims={})
    return Mixtures(posterior, lambda _: mixture, np.zeros(len(labels), int), 1)


def test_correlation_matches_its_closed_form_when_the_truth_is_known():
    labels, truth = with_hard_items(0, items=20_000)
    labels = labelled(labels.item, labels.rater, labels.label, 2, gold=truth)
    between, accuracy = 0.2 * 0.8 * 0.45**2, 0.2 * 0.45 + 0.8 * 0.9
    found = measure_dependence(labels, at_accuracy(labels, accuracy))
    assert found.chance == pytest.approx(1)
    assert found.correlation == pytest.approx(between / (accuracy * (1 - accuracy)), abs=0.015)


def test_the_true_model_leaves_little_doubt():
    labels, _ = independent(0, items=5000, accuracy=(0.8, 0.8))
    assert measure_dependence(labels, at_accuracy(labels, 0.8)).chance < 0.25  # the prior


@pytest.mark.parametrize("model", [Cautious(), DawidSkene()], ids=["default", "matrices"])
def test_independent_raters_are_left_calibrated(model):
    labels, truth = independent(0, items=8000, accuracy=(0.55, 0.85))
    fit = model.fit(labels, **SHORT)
    sure, right = fit.items["probability"].to_numpy(), fit.labels.to_numpy() == truth
    assert np.abs(np.bincount((10 * sure).astype(int), right - sure)).sum() / len(sure) < 0.03


def test_tempering_helps_on_hard_items_and_touches_neither_shares_nor_draws():
    labels, truth = with_hard_items(0)
    fit, raw = (DawidSkene(temper=temper).fit(labels, **SHORT) for temper in (True, False))
    assert log_loss(fit, truth) < 0.8 * log_loss(raw, truth)
    assert np.allclose(fit.proba.mean(), raw.proba.mean(), atol=3 / labels.n_items)
    assert np.array_equal(fit.posterior.draws["confusion"], raw.posterior.draws["confusion"])
    assert np.allclose(raw.proba, raw.posterior.summaries["proba"])


@pytest.mark.filterwarnings("ignore::bayescal.ResultWarning")
@pytest.mark.parametrize("model", [Cautious(), DawidSkene()], ids=["default", "matrices"])
def test_a_rare_class_stays_rare_under_shared_errors(model):
    frame, _ = hard_negatives(np.random.default_rng(0), share=0.023)
    fit = model.fit(bc.read_labels(frame), **SHORT)
    shares = fit.posterior.pooled("shares")[:, 1]
    assert fit.proba[1].mean() == pytest.approx(shares.mean(), abs=shares.std())
