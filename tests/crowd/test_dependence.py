"""The measure of shared errors."""

import numpy as np
import pytest

from bayescal.crowd.dependence import measure_dependence
from bayescal.crowd.mixture import Mixture, Mixtures, one_coin
from bayescal.inference import Posterior
from tests.crowd.crowds import independent, labelled, with_hard_items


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


def test_a_raters_repeats_are_no_shared_error():
    labels, truth = independent(0, items=5000, accuracy=(0.8, 0.8))
    twice = [np.repeat(codes, 2) for codes in (labels.item, labels.rater, labels.label)]
    labels = labelled(*twice, 2, gold=truth)
    assert measure_dependence(labels, at_accuracy(labels, 0.8)).correlation < 0.02
