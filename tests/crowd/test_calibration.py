import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayescal as bc
from bayescal.crowd import Cautious, calibration
from bayescal.crowd.dependence import Dependence
from bayescal.crowd.mixture import Evidence, Mixture, one_coin
from benchmarks.label_crowds import hard_negatives
from tests.crowd.crowds import independent, log_loss, with_hard_items
from tests.crowd.made_up import crowd
from tests.gold.judges import QUICK, judged

pytestmark = pytest.mark.filterwarnings("ignore::bayescal.BayescalWarning")


def inputs_of(labels, accuracy, shares=(0.5, 0.5)):
    """Give the stage the probabilities of a model that believes in these accuracies."""
    mixture = Mixture(np.array(shares), one_coin(np.array(accuracy), 2))
    proba = Evidence(labels, labels.rater).proba(mixture)
    return calibration.Inputs(labels, labels.rater, np.ones(len(labels), bool), proba)


def prior(inputs, chance=1.0, correlation=0.1):
    return calibration.learn_prior(inputs, Dependence(chance, correlation))


def test_it_fades_only_where_dependence_could_have_shown():
    few, many = (inputs_of(crowd(50, [0.8] * n, seed=0)[0], [0.8] * n) for n in (3, 8))
    assert prior(few, 1e-6)["strength"] == prior(many, 0.0, 0.0)["strength"] > 0.5
    assert prior(many)["strength"] > 0.9
    assert calibration.calibrated(prior(many, 1e-6), many) == pytest.approx(many.proba, abs=1e-3)


def test_independent_raters_are_left_calibrated():
    labels, truth = independent(0, items=8000, accuracy=(0.55, 0.85))
    fit = Cautious().fit(labels, **QUICK)
    sure, right = fit.items["probability"].to_numpy(), fit.labels.to_numpy() == truth
    assert np.abs(np.bincount((10 * sure).astype(int), right - sure)).sum() / len(sure) < 0.03


def test_it_helps_on_hard_items_and_can_be_turned_off():
    labels, truth = with_hard_items(0)
    fit, raw = (bc.crowd.DawidSkene(temper=on).fit(labels, **QUICK) for on in (True, False))
    assert log_loss(fit, truth) < 0.8 * log_loss(raw, truth)
    assert (list(fit.stages), raw.stages) == (["calibration"], {})
    assert np.allclose(raw.proba, fit.posterior.summaries["proba"])
    assert fit.rate(1).equals(raw.rate(1))


def test_a_rare_class_stays_rare():
    labels, _ = independent(
        0, items=4000, raters=3, per_item=3, shares=(0.98, 0.02), accuracy=(0.95, 0.95)
    )
    inputs = inputs_of(labels, [0.95] * 3, (0.98, 0.02))
    proba, votes = calibration.calibrated(prior(inputs), inputs)[:, 1], inputs.votes[:, 1]
    # An even smoothing would give it an eighth of the items on which nobody chose it.
    assert proba[votes == 0].max() < 0.125 / 2
    assert proba[votes == 3].min() > 0.75


def test_uneven_classes_keep_what_the_model_and_the_vote_agree_on():
    labels, _ = independent(0, items=2000, raters=3, per_item=3, shares=(0.8, 0.2))
    inputs = inputs_of(labels, [0.9, 0.8, 0.7], (0.8, 0.2))
    answers = calibration.calibrated(prior(inputs), inputs).argmax(axis=1)
    agreed = inputs.proba.argmax(axis=1) == inputs.votes.argmax(axis=1)
    assert (answers == inputs.votes.argmax(axis=1))[agreed].all()


def test_a_sure_model_overrules_two_of_three_raters():
    labels, _ = crowd(200, [0.98, 0.55, 0.55], seed=0)
    inputs = inputs_of(labels, [0.98, 0.55, 0.55])
    answers = calibration.calibrated(prior(inputs, 0.25, 0.04), inputs).argmax(axis=1)
    assert (answers == labels.label[labels.rater == 0]).all()


@pytest.mark.parametrize(("believed", "direction"), [((0.99, 0.5), -1), ((0.5, 0.99), 1)])
def test_picked_gold_moves_weight_to_whichever_of_model_and_vote_does_better(believed, direction):
    labels, truth = crowd(400, [0.99, 0.5, 0.5], seed=0)
    inputs = inputs_of(labels, [*believed, 0.5])
    stage = calibration.update_lean(prior(inputs) | {"lean": np.array(0.5)}, inputs, truth)
    assert direction * (stage["lean"] - 0.5) > 0.4


def test_gold_finds_what_judges_probabilities_are_worth():
    rng = np.random.default_rng(0)
    truth, item = rng.integers(2, size=1500), np.repeat(np.arange(1500), 2)
    log_odds = 2 * (2 * truth[item] - 1 + rng.normal(size=3000))
    # The judges claim three times the log odds that they have.
    said = pd.DataFrame({"item": item, "rater": [0, 1] * 1500, "label": 1 * (log_odds > 0)})
    said["p"] = 1 / (1 + np.exp(-3 * np.abs(log_odds)))
    gold = {"gold": pd.Series(truth[:200]), "gold_is_random": True}
    votes = bc.aggregate(bc.read_labels(said.drop(columns="p"), **gold), **QUICK)
    fit = bc.aggregate(bc.read_labels(said, probability="p", **gold), **QUICK)
    assert log_loss(fit, truth) < 0.9 * log_loss(votes, truth)
    np.testing.assert_allclose(fit.predict(said).proba[200:], fit.proba[200:], atol=0.01)


def test_a_saved_correction_is_not_fitted_again_and_keeps_every_rater(tmp_path, monkeypatch):
    frame, truth = judged(n_prompts=60)
    expert = pd.DataFrame({"item": range(40), "rater": "expert", "label": truth[:40]})
    fit = bc.aggregate(bc.read_labels(pd.concat([frame, expert]), reference=["expert"]), **QUICK)
    fit.save(tmp_path / "fit.nc")
    monkeypatch.delattr("bayescal.gold.regression.Design.fit")
    loaded = bc.load(tmp_path / "fit.nc")
    assert loaded.raters.equals(fit.raters)
    assert loaded.predict(frame).proba.equals(fit.predict(frame).proba)
    for tree in xr.load_datatree(tmp_path / "fit.nc"), loaded.idata:
        accuracy = tree["posterior"]["accuracy"].mean(["chain", "draw"]).to_series()
        assert accuracy.index.tolist() == fit.raters.index.tolist()
        np.testing.assert_allclose(accuracy, fit.raters["accuracy"], atol=1e-3)
    assert sum(c.__module__.startswith("bayescal") for c in type(fit).__mro__) <= 5


def test_a_raters_repeats_share_one_vote():
    said = {"item": 0, "rater": [0, 0, 0, 0, 1, 2], "label": [0, 0, 0, 1, 1, 1]}
    labels = bc.read_labels(pd.DataFrame(said), duplicates="keep")
    inputs = calibration.Inputs(labels, labels.rater, np.ones(6, bool), np.full((1, 2), 0.5))
    assert inputs.votes.tolist() == [[0.75, 2.25]]


def test_hard_negatives_do_not_pass_for_a_rare_class():
    frame, truth = hard_negatives(np.random.default_rng(202))
    fit = bc.aggregate(frame, **QUICK)
    right = fit.items[["label", "vote"]].eq(truth, axis=0).mean()
    assert right["label"] > right["vote"] - 0.015
    # Nor may the true ones be given up for that.
    assert (fit.labels[fit.items["vote"].eq(1) & truth.eq(1)] == 1).mean() > 0.9
