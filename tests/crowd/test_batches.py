import numpy as np
import pandas as pd
import pytest

import bayescal as bc
from bayescal.crowd.later import join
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


def table(items, labels, **columns):
    return pd.DataFrame({"item": items, "rater": "ana", "label": labels, **columns})


def test_joining_keeps_what_the_old_labels_were_read_with():
    old = pd.concat(
        [
            table([1, 2], ["a", "b"], expertise="high"),
            table([1], ["a"], expertise="low").assign(rater="bo"),
        ]
    )
    old = bc.read_labels(old, gold={1: "b"}, reference=["bo"])
    joined = join(old, bc.read_labels(table([3, 4], ["c", "a"]), gold={3: "a"}))
    assert joined.classes.tolist() == ["a", "b", "c"]
    assert joined.gold.tolist() == [1, -1, 0, -1]
    assert joined.raters[joined.reference].tolist() == ["bo"]
    assert joined.to_frame()["expertise"].tolist() == ["high", "high", "low", "high", "high"]


def test_random_gold_of_one_batch_is_not_taken_for_a_sample_of_both():
    old = bc.read_labels(table([1, 2], ["a", "b"]), gold={1: "a"}, gold_is_random=True)
    with pytest.warns(bc.DataWarning, match="drawn from one batch"):
        joined = join(old, table([3, 4], ["a", "b"]))
    assert "drawn from one batch" in joined.reading.doubts[-1]
    with pytest.raises(bc.DataError, match="cannot be mixed"):
        join(old, bc.read_labels(table([3, 4], ["a", "b"]), gold={3: "a"}))


@pytest.mark.parametrize(
    ("new", "message"),
    [
        (table([3, 4], [1, 7], week=2), "no place for"),
        (table([3], [1]), "as the old were"),
        (bc.read_labels(table([1, 3], [1, 2]).assign(rater="bo"), gold={1: 2}), "gold of 1 was 1"),
    ],
)
def test_new_labels_that_do_not_fit_are_refused(new, message):
    old = bc.read_labels(
        table([1, 2], [1, 2], week=1), gold={1: 1}, ordered=True, covariates="week"
    )
    with pytest.raises(bc.DataError, match=message):
        join(old, new)
