import numpy as np
import pandas as pd
import pytest

import bayescal as bc
from tests.gold.judges import QUICK

pytestmark = pytest.mark.filterwarnings("ignore::bayescal.ConvergenceWarning")


def weeks(guessed=(), n_items=1500, seed=0):
    """A busy rater and two of six others label each item, over five weeks."""
    rng = np.random.default_rng(seed)
    truth, week = rng.integers(3, size=n_items), np.arange(n_items) * 5 // n_items + 1
    rater = np.c_[np.zeros(n_items, int), 1 + rng.random((n_items, 6)).argsort()[:, :2]]
    guesses = (rng.random(rater.shape) < 0.2) | ((rater == 0) & np.isin(week, guessed)[:, None])
    label = np.where(guesses, rng.integers(3, size=rater.shape), truth[:, None])
    item = np.repeat(np.arange(n_items), 3)
    columns = {"item": item, "rater": rater.ravel(), "label": label.ravel(), "week": week[item]}
    return pd.DataFrame(columns), pd.Series(truth)


def by_week(frame):
    return bc.aggregate(bc.read_labels(frame, covariates=["week"]), **QUICK).raters_by("week")


@pytest.mark.parametrize("guessed", [[3], [1, 2], []])
def test_only_the_weeks_of_guessing_are_flagged(guessed):
    frame, truth = weeks(guessed)
    table = by_week(frame)
    assert table.index[table["changed"]].tolist() == [(0, week) for week in guessed]
    assert list(table.columns) == ["n", "accuracy", "lower", "upper", "changed"]
    right = (frame["label"] == frame["item"].map(truth)).groupby([frame["rater"], frame["week"]])
    assert (table["n"] == right.size()).all()
    covered = right.mean().between(table["lower"], table["upper"]).mean()
    assert covered > 0.9 - 3 * np.sqrt(0.09 / len(table))


def test_of_two_periods_the_later_one_changed():
    frame, _ = weeks(guessed=[2])
    table = by_week(frame[frame["week"] < 3])
    assert table.index[table["changed"]].tolist() == [(0, 2)]


def test_an_update_is_the_fit_of_all_the_labels(tmp_path):
    frame, _ = weeks(n_items=200)
    old, new = frame[frame["week"] < 5], frame[frame["week"] == 5]
    new.to_csv(tmp_path / "new.csv", index=False)
    fit = bc.aggregate(bc.read_labels(old, covariates=["week"]), **QUICK)
    whole = bc.aggregate(bc.read_labels(frame, covariates=["week"]), **QUICK)
    pd.testing.assert_frame_equal(fit.update(new, **QUICK).proba, whole.proba)
    # A file's ids are text, and still name the same raters and weeks.
    from_file = fit.update(tmp_path / "new.csv", **QUICK)
    assert from_file.raters_by("week")["n"].equals(whole.raters_by("week")["n"])
    assert fit.data.n_items == 160


def test_an_update_remembers_how_the_labels_were_read_and_fitted():
    frame, _ = weeks(n_items=200)
    fit = bc.aggregate(bc.read_labels(frame, duplicates="last"), ci_prob=0.5, **QUICK)
    corrections = frame.head(20).assign(label=lambda rows: (rows["label"] + 1) % 3)
    again = fit.update(corrections, **QUICK)
    assert (len(again.data), again.ci_prob) == (600, 0.5)
    both = corrections.merge(again.data.to_frame(), on=["item", "rater"])
    assert (both["label_x"] == both["label_y"]).all()
    plain = bc.aggregate(frame, model="majority-vote")
    assert len(plain.update(corrections, duplicates="last").data) == 600
