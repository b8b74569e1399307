import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression

import bayescal as bc
from bayescal.crowd.features import learn_features
from tests.crowd.crowds import independent, log_loss
from tests.gold.judges import QUICK

pytestmark = pytest.mark.filterwarnings("ignore::bayescal.BayescalWarning")

LABELS, TRUTH = independent(0, items=900, per_item=2, shares=(0.5, 0.3, 0.2))
FRAME = LABELS.to_frame().query("item < 700")
NOISE = pd.DataFrame(np.random.default_rng(0).normal(size=(900, 30)))
FEATURES = NOISE + 2 * np.eye(3, 30)[TRUTH]


def fitted(frame=FRAME, **options):
    return bc.aggregate(bc.read_labels(frame, **options), **QUICK)


def right(fit, items=slice(0, 699)):
    return (fit.labels.loc[items] == pd.Series(TRUTH).loc[items]).mean()


@pytest.fixture(scope="module")
def plain():
    return fitted()


@pytest.fixture(scope="module")
def informed():
    return fitted(features=FEATURES)


def test_features_help_and_answer_items_that_nobody_labelled(plain, informed):
    assert right(informed) > right(plain) + 0.05
    peer = LogisticRegression().fit(FEATURES[:700], plain.labels.sort_index())
    ours, theirs = (
        informed.labels.loc[700:] == TRUTH[700:],
        peer.predict(FEATURES[700:]) == TRUTH[700:],
    )
    assert ours.mean() > theirs.mean() - 2 * stats.sem(1 * ours - theirs)
    rest = informed.items.loc[700:]
    assert (len(rest), rest["n"].sum(), rest["vote"].notna().sum()) == (200, 0, 0)
    assert informed.decide(min_probability=0.9).index.equals(informed.proba.index)
    assert informed.next_items(20).index.max() >= 700


def test_useless_features_do_no_harm_however_many(plain):
    wide = pd.DataFrame(np.random.default_rng(1).normal(size=(700, 1000)))
    for table in NOISE[:700], wide:
        assert log_loss(fitted(features=table), TRUTH[:700]) < log_loss(plain, TRUTH[:700]) + 0.01


def test_an_items_own_labels_do_not_move_its_prior():
    data, proba = bc.read_labels(FRAME, features=FEATURES), 0.1 + 0.7 * np.eye(3)[TRUTH[:700]]
    changed = np.vstack([np.roll(proba[:1], 1), proba[1:]])
    stages = [learn_features(data, np.arange(700), p, 0) for p in (proba, changed)]
    before, after = (
        (s["evidence"] - s["intercept"]) / s["weights"][0] + s["centre"][0] for s in stages
    )
    assert before[0] == pytest.approx(after[0])
    assert not np.allclose(before[1:], after[1:])


def test_a_classifier_gets_the_weight_that_it_earns():
    def weight(logits):
        table = np.exp(logits[:700]).pipe(lambda odds: odds.div(odds.sum(axis=1), axis=0))
        return fitted(classifier=table).stages["features"]["weights"][1]

    honest = 2 * FEATURES.iloc[:, :3]
    assert weight(honest / 4) == pytest.approx(4 * weight(honest), rel=0.3)
    assert weight(-honest) == 0


def test_new_items_are_answered_from_features_with_or_without_labels(informed, plain, tmp_path):
    informed.save(tmp_path / "fit.nc")
    fit, new = bc.load(tmp_path / "fit.nc"), FEATURES[700:]
    pd.testing.assert_frame_equal(fit.items, informed.items)
    alone = fit.predict(features=new.iloc[:, ::-1])
    np.testing.assert_allclose(alone.proba, informed.proba.loc[700:])
    assert alone.items["n"].sum() == 0
    labels = LABELS.to_frame().query("item >= 700")
    both, bare = fit.predict(labels, features=new), fit.predict(labels)
    assert log_loss(both, TRUTH[700:]) < min(log_loss(p, TRUTH[700:]) for p in (alone, bare))
    with pytest.raises(bc.DataError, match="lack the columns"):
        fit.predict(features=new.iloc[:, 1:])
    with pytest.raises(bc.DataError, match="learned nothing from features"):
        plain.predict(labels, features=new)


def test_features_go_with_reference_raters(plain):
    expert = pd.DataFrame({"item": range(650, 750), "rater": 99, "label": TRUTH[650:750]})
    fit = fitted(pd.concat([FRAME, expert]), reference=[99], features=FEATURES)
    assert right(fit, slice(0, 649)) > right(plain, slice(0, 649)) + 0.05
    assert (right(fit, slice(650, 749)), len(fit.labels)) == (1, 900)


def test_features_that_know_the_groups_do_not_stretch_their_rates_apart():
    rng, group = np.random.default_rng(0), np.arange(2000) % 2
    truth = rng.random(2000) < 0.3 + 0.4 * group
    items = pd.DataFrame({"item": range(2000), "system": group})
    frame = pd.concat(
        items.assign(rater=rater, label=1 * (truth ^ (rng.random(2000) < 0.25))) for rater in "abc"
    )
    labels = bc.read_labels(frame, covariates=["system"], features=pd.DataFrame({"x": group}))
    gap = bc.aggregate(labels, **QUICK).rate_difference(1, by="system")
    error = (gap["upper"] - gap["lower"]) / 2 / 1.645
    assert abs(gap["difference"] + 0.4) < 3 * error
