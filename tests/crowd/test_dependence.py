import numpy as np
import pytest

from bayescal.crowd import DawidSkene
from bayescal.crowd.checks.dependence import error_correlation, tempered
from tests.crowd.crowds import independent, labelled, log_loss, with_hard_items

pytestmark = pytest.mark.filterwarnings("ignore::bayescal.BayescalWarning")

SHORT = {"seed": 0, "draws": 200, "chains": 2}


def test_correlation_matches_its_closed_form_when_the_truth_is_known():
    labels, truth = with_hard_items(0, items=20_000)
    between, accuracy = 0.2 * 0.8 * 0.45**2, 0.2 * 0.45 + 0.8 * 0.9
    found = error_correlation(labels, labels.rater, np.eye(2)[truth])
    assert found == pytest.approx(between / (accuracy * (1 - accuracy)), abs=0.015)


def test_independent_raters_are_left_calibrated():
    labels, truth = independent(0, items=8000, accuracy=(0.55, 0.85))
    fit = DawidSkene().fit(labels, **SHORT)
    sure, right = fit.items["probability"].to_numpy(), fit.labels.to_numpy() == truth
    assert np.abs(np.bincount((10 * sure).astype(int), right - sure)).sum() / len(sure) < 0.03


def test_tempering_helps_on_hard_items_and_touches_neither_labels_nor_draws():
    labels, truth = with_hard_items(0)
    fit, raw = (DawidSkene(temper=temper).fit(labels, **SHORT) for temper in (True, False))
    assert log_loss(fit, truth) < 0.8 * log_loss(raw, truth)
    assert fit.labels.equals(raw.labels)
    assert np.array_equal(fit.posterior.draws["confusion"], raw.posterior.draws["confusion"])
    assert np.allclose(raw.proba, raw.posterior.summaries["proba"])


def test_an_item_is_flattened_by_its_number_of_labels():
    labels = labelled(np.repeat([0, 1], [1, 32]), np.arange(33), np.zeros(33, int), 2)
    # This correlation earns half of the largest discount: 32 labels count as 32 ** 0.6 = 8.
    proba = tempered(np.array([[16, 1], [16, 1]]) / 17, labels, 0.01)
    assert np.allclose(proba, [[16 / 17, 1 / 17], [2 / 3, 1 / 3]])
