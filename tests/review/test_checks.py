from dataclasses import replace

import numpy as np
import pytest

from bayescal.data import Scores
from bayescal.review import Monotone, Offset
from bayescal.simulate import Panel
from tests.review.handmade import exact_fit, scores_of

ITEMS, RATERS = 60, 6


def panel(seed, *, noise=1.0):
    """Every rater scores every item, just as `exact_fit` assumes when `noise` is 1."""
    rng = np.random.default_rng(seed)
    item, rater = np.divmod(np.arange(ITEMS * RATERS), RATERS)
    score = rng.normal(size=ITEMS)[item] + noise * rng.normal(size=len(item))
    return Scores.from_codes(item, rater, score)


def failures(scores):
    result = exact_fit(scores, draws=400).check_predictions()
    failed = result.table[~result.table["ok"]]
    assert result.ok == failed.empty
    return set(zip(failed["check"], failed["rater"], strict=True))


def test_a_true_model_rarely_fails():
    # Seven checks at 1% each: three or more alarms in 12 panels have a chance below 5%.
    assert sum(bool(failures(panel(seed))) for seed in range(12)) <= 2


@pytest.mark.parametrize(("noise", "finding"), [(0.6, "closer together"), (1.5, "further apart")])
def test_the_wrong_agreement_is_found(noise, finding):
    result = exact_fit(panel(0, noise=noise)).check_predictions()
    assert not result.ok
    assert finding in result.explanation


def test_divisive_items_are_found():
    noise = np.repeat(np.where(np.arange(ITEMS) < 6, 2.8, 0.5), RATERS)
    assert ("unevenness of disagreement", "") in failures(panel(0, noise=noise))


@pytest.mark.parametrize(
    ("habit", "check"),
    [
        (lambda score: score + 1.5, "rater's mean"),
        (lambda score: score / 4, "rater's spread"),
        (lambda score: np.where(abs(score) < 1.6, 0, score), "rater's favourite option"),
    ],
)
def test_a_raters_own_use_of_the_scale_is_found(habit, check):
    scores = panel(0)
    score = np.where(scores.rater == 4, habit(scores.score), scores.score).round()
    found = failures(replace(scores, score=score))
    assert {rater for name, rater in found if name == check} == {4}


def test_the_explanation_names_no_rater_and_the_seed_fixes_the_result():
    scores = panel(0)
    scores = replace(
        scores, raters=scores.raters.map("Dr {}".format), score=scores.score + 2 * scores.rater
    )
    fit = exact_fit(scores)
    first = fit.check_predictions(seed=1)
    assert "raters" in first.explanation
    assert "Dr" not in first.explanation
    assert first.table.equals(fit.check_predictions(seed=1).table)
    assert not first.table.equals(fit.check_predictions(seed=2).table)


def test_tiny_and_constant_panels_give_no_nan():
    assert "too few" in exact_fit(scores_of(("a", 1, 5))).check_predictions().explanation
    constant = replace(panel(0), score=np.zeros(ITEMS * RATERS))
    result = exact_fit(constant).check_predictions()
    assert result.ok
    assert not result.table.isna().any(axis=None)


@pytest.mark.filterwarnings("ignore::bayescal.ConvergenceWarning")
def test_stretched_scales_fail_a_model_of_offsets_and_pass_a_monotone_one():
    scores, _ = Panel(200, 20, miscalibration="affine").sample(seed=0)
    offset, monotone = (
        model.fit(scores, seed=0, draws=200, chains=2).check_predictions()
        for model in (Offset(), Monotone())
    )
    assert "how much of the scale they use" in offset.explanation
    assert monotone.ok
