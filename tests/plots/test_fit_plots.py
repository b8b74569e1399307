from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

import bayescal as bc
from tests import awkward
from tests.awkward import CLASSES, ITEMS, MATH, RATERS, SCRIPT, UNDERSCORE, label_fit, score_fit

pytestmark = pytest.mark.filterwarnings("ignore:Glyph .* missing from")


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def rows_of(ax):
    return [text.get_text() for text in ax.get_yticklabels()]


def intervals_of(ax):
    """The ends of each horizontal line, from the top row down."""
    lines = [line for lines in ax.collections for line in lines.get_segments() if len(line)]
    return np.array([line[:, 0] for line in sorted(lines, key=lambda line: line[0, 1])])


def expertise_fit(accuracy, raters, items=300):
    labels, _ = bc.simulate.Crowd(items=items, raters=raters, accuracy=accuracy).sample(seed=0)
    return awkward.quietly(bc.crowd.Expertise(), labels)


@pytest.mark.parametrize(
    "draw",
    [
        lambda ax: bc.plots.rank_intervals(score_fit(), 5, ax=ax),
        lambda ax: bc.plots.calibration_curves(score_fit(), ax=ax),
        lambda ax: bc.plots.rater_intervals(label_fit(), ax=ax),
        lambda ax: bc.plots.confusion_matrix(label_fit(), MATH, ax=ax),
        lambda ax: bc.plots.reliability({MATH: label_fit()}, awkward.TRUE_CLASS, ax=ax),
    ],
)
def test_a_plot_draws_in_the_panel_that_it_is_given(draw):
    figure, (other, ax) = plt.subplots(1, 2)
    assert draw(ax) is ax
    assert ax.has_data()
    assert not other.has_data()
    assert plt.get_fignums() == [figure.number]


def test_rank_intervals_show_the_items_around_the_cut():
    expected = score_fit().items.sort_values("rank").iloc[15:25]
    ax = bc.plots.rank_intervals(score_fit(), 20, show=10, titles={expected.index[0]: MATH})
    assert rows_of(ax) == [f"{expected.index[0]} · {MATH}", *expected.index[1:]]
    assert (intervals_of(ax) == expected[["rank_lower", "rank_upper"]]).all(axis=None)
    assert ax.lines[-1].get_xdata()[0] == 20.5


@pytest.mark.parametrize("k", [1, 4])
def test_ranks_count_only_the_candidates(k):
    ax = bc.plots.rank_intervals(score_fit(), k, among=iter(ITEMS[:4]))
    assert rows_of(ax) == list(score_fit().quality[ITEMS[:4]].nlargest(4).index)
    assert (intervals_of(ax).min(), intervals_of(ax).max()) == (1, 4)


def test_calibration_curves_keep_every_name_in_the_legend():
    ax = bc.plots.calibration_curves(score_fit(), raters=[UNDERSCORE, MATH, SCRIPT])
    assert legend_of(ax) == [UNDERSCORE, MATH, SCRIPT, "4 more", "a random rater"]
    assert ax.lines[1].get_ydata() == pytest.approx(score_fit().curves.loc[MATH].to_numpy())


def test_rater_intervals_show_both_extremes():
    ax = bc.plots.rater_intervals(score_fit(), show=2)
    assert rows_of(ax) == [RATERS[0], "… 5 more …", RATERS[-1]]
    expected = score_fit().raters.loc[RATERS[-1], ["harshness_lower", "harshness_upper"]]
    assert intervals_of(ax)[-1] == pytest.approx(expected.to_numpy())


def test_the_pooled_confusion_matrix_counts_labels_against_probabilities():
    fit, table = label_fit(), awkward.label_table()
    counts = fit.proba.loc[table["item"]].groupby(table["label"].to_numpy()).sum().T
    ax = bc.plots.confusion_matrix(fit)
    expected = counts.div(counts.sum(axis=1), axis=0).loc[rows_of(ax), rows_of(ax)]
    assert np.asarray(ax.images[0].get_array()) == pytest.approx(expected.to_numpy())
    assert set(CLASSES) < set(rows_of(ax))


def test_confusion_matrices_have_a_panel_for_each_rater():
    figure = bc.plots.confusion_matrices(label_fit(), RATERS[:4])
    for rater, ax in zip(RATERS[:4], figure.axes[:-1], strict=True):
        assert ax.get_title() == f"{rater}\n40 labels"
        expected = label_fit().confusion.loc[rater].to_numpy()
        assert np.asarray(ax.images[0].get_array()) == pytest.approx(expected)


def test_reliability_on_a_case_worked_by_hand():
    proba = pd.DataFrame({"a": [0.95] * 4 + [0.25, 0.5, 0.6], "b": [0.05] * 4 + [0.75, 0.5, 0.4]})
    truth = dict(enumerate("aaabba")) | {99: "a"}
    ax = bc.plots.reliability({"_own": SimpleNamespace(proba=proba)}, truth)
    assert ax.lines[0].get_xydata() == pytest.approx(
        np.array([[0.5, 0.5], [0.75, 1], [0.95, 0.75]])
    )
    assert legend_of(ax)[0] == f"_own\nECE {(4 * 0.2 + 0.25) / 6:.3f} on 6 items"
    interval = ax.collections[0].get_segments()[-1][:, 1]
    assert interval == pytest.approx(binomtest(3, 4).proportion_ci(0.9))


@pytest.mark.parametrize("given", [False, True])
def test_gold_is_judged_by_held_out_probabilities(given):
    fit = label_fit(gold=True)
    ax = bc.plots.reliability(fit, awkward.TRUE_CLASS[fit.held_out.index] if given else None)
    stated = fit.held_out.max(axis=1)
    assert ax.lines[0].get_xdata()[-1] == pytest.approx(stated[stated >= 0.9].mean())
    assert stated.max() < 1


def test_two_levels_are_shown_jointly_with_the_classical_estimates():
    accuracy = {MATH: 0.7, UNDERSCORE: 0.8}
    fit = expertise_fit(accuracy, {MATH: 2, UNDERSCORE: 1})
    ax = bc.plots.level_accuracies(fit, truth=accuracy)
    assert legend_of(ax)[-3:] == ["MLE", "plug-in", "truth"]
    mle, plug_in, truth = (line.get_xydata()[0] for line in ax.lines[-3:])
    assert mle == pytest.approx(bc.crowd.ExactMLE().fit(fit.data).levels["accuracy"].to_numpy())
    assert plug_in == pytest.approx(bc.crowd.PlugIn().fit(fit.data).levels["accuracy"].to_numpy())
    assert list(truth) == [0.7, 0.8]
    assert all(ax.viewLim.contains(*point) for point in (mle, plug_in, truth))

    draws = fit.posterior.pooled("accuracy")
    ring, core = (path.contains_points(draws) for path in ax.collections[0].get_paths())
    assert [(ring | core).mean(), core.mean()] == pytest.approx([0.9, 0.5], abs=0.02)


def test_a_narrow_posterior_gets_a_close_up():
    fit = expertise_fit({"low": 0.7, "high": 0.8}, {"low": 2, "high": 1}, items=50_000)
    ax = bc.plots.level_accuracies(fit)
    [close_up] = ax.child_axes
    assert close_up.viewLim.contains(*fit.levels["accuracy"])
    assert close_up.viewLim.width < ax.viewLim.width / 5


def test_ranks_among_thousands_are_sampled_across_the_doubt():
    items = score_fit().items
    doubtful = items[(items["rank_lower"] <= 20) & (items["rank_upper"] > 20)].sort_values("rank")
    ax = bc.plots.rank_intervals(score_fit(), 20, show=2)
    assert rows_of(ax) == list(doubtful.index[[len(doubtful) // 4, 3 * len(doubtful) // 4]])
    assert ax.get_ylabel() == f"2 of the {len(doubtful)} items that span the cut"


def test_three_levels_are_shown_as_violins():
    accuracy = {"low": 0.6, MATH: 0.75, "high": 0.9}
    fit = expertise_fit(accuracy, dict.fromkeys(accuracy, 2))
    ax = bc.plots.level_accuracies(fit, estimates={"_mine": dict(reversed(accuracy.items()))})
    assert rows_of(ax) == list(accuracy)
    assert legend_of(ax)[-1] == "_mine"
    assert list(ax.lines[-1].get_xdata()) == [0.6, 0.75, 0.9]


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: bc.plots.rank_intervals(label_fit(), 3), "bc.calibrate"),
        (lambda: bc.plots.rank_intervals(bc.review.Mean().fit(score_fit().data), 3), "Bayesian"),
        (lambda: bc.plots.rank_intervals(score_fit(), 41), "41"),
        (lambda: bc.plots.rater_intervals(score_fit(), show=0), "show="),
        (lambda: bc.plots.calibration_curves(score_fit(), raters="nobody"), "'nobody'"),
        (lambda: bc.plots.confusion_matrix(score_fit()), "bc.aggregate"),
        (lambda: bc.plots.confusion_matrices(label_fit(), []), "no rater"),
        (lambda: bc.plots.level_accuracies(label_fit()), "Expertise"),
        (lambda: bc.plots.reliability(label_fit()), "no gold"),
        (lambda: bc.plots.reliability(label_fit(), {7: CLASSES[0]}), "items in truth="),
        (lambda: bc.plots.reliability(label_fit(), {ITEMS[0]: 1}), "classes in truth="),
    ],
)
def test_what_cannot_be_shown_is_refused_before_a_figure_opens(draw, message):
    with pytest.raises(bc.DataError, match=message):
        draw()
    assert not plt.get_fignums()
