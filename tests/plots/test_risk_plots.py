import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

import bayescal as bc
from tests.awkward import MATH, UNDERSCORE

CROWD = bc.simulate.Crowd(
    items=30, raters={"low": 2, "high": 1}, accuracy={"low": 0.7, "high": 0.8}
)
RULES = {MATH: bc.crowd.ExactMLE(), UNDERSCORE: bc.crowd.MajorityVote()}


@pytest.fixture(scope="module")
def triangle():
    grid = {"accuracy_high": [0.6, 0.789, 0.95], "accuracy_low": [0.6, 0.789]}
    return bc.risk.surface(RULES, CROWD, grid)


@pytest.fixture(scope="module")
def by_items():
    return bc.risk.surface(RULES, CROWD, {"items": [300, 10, 30]})


def table(risks, se):
    return pd.DataFrame({"risk": risks, "se": se}).rename_axis("rule")


def test_figure_1_shows_where_the_mle_loses_in_the_limit(triangle):
    ax = bc.plots.risk_surface(triangle, MATH, limit=True)
    regret = ax.collections[0].get_array()  # rows are the expert's accuracy
    assert regret[1, 1] == pytest.approx(0.211 - 0.11478, abs=1e-4)
    assert regret[2, 0] == pytest.approx(0)
    assert regret.mask[0, 1]
    low, high = ax.lines[0].get_xydata()[:-1].T
    assert logit(high) == pytest.approx(2 * logit(low))


def test_another_design_gets_no_boundary(triangle):
    assert not bc.plots.risk_surface(triangle.drop_vars("limit"), MATH, value="risk").lines


def test_bars_are_grouped_by_setting_even_where_a_rule_is_absent():
    results = {
        MATH: table({"oracle": 0.1, UNDERSCORE: 0.2}, 0.01),
        "other": table({UNDERSCORE: 0.3}, 0.02),
    }
    ax = bc.plots.risk_bars(results)
    bars = [(round(bar.get_center()[0]), bar.get_height()) for bar in ax.patches]
    assert bars == [(0, 0.1), (0, 0.2), (1, 0.3)]
    assert ax.collections[-1].get_segments()[-1][:, 1] == pytest.approx([0.26, 0.34])
    assert [text.get_text() for text in ax.get_xticklabels()] == [MATH, "other"]
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["oracle", UNDERSCORE]


def test_bars_take_exact_risks_which_have_no_errors():
    exact = bc.risk.exact(RULES, CROWD)
    ax = bc.plots.risk_bars(exact, value="regret")
    assert [bar.get_height() for bar in ax.patches] == list(exact["regret"])
    assert "standard errors" not in ax.get_ylabel()


def test_several_losses_become_groups():
    losses = pd.concat({"ranking": table({"a": 0.1}, 0), "top_k": table({"a": 0.4}, 0)})
    ax = bc.plots.risk_bars(losses)
    assert [text.get_text() for text in ax.get_xticklabels()] == ["ranking", "top_k"]


def test_risk_against_the_number_of_items(by_items):
    ax = bc.plots.risk_curves(by_items)
    assert list(ax.lines[0].get_xdata()) == [10, 30, 300]
    assert ax.lines[0].get_ydata()[0] == by_items["risk"].sel(rule=MATH, items=10)
    assert ax.lines[-1].get_ydata() == pytest.approx(np.full(3, 0.174))
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [*RULES, "oracle"]
    assert ax.get_xscale() == "log"


def test_results_of_the_wrong_shape_are_refused(triangle, by_items):
    for draw, message in [
        (lambda: bc.plots.risk_surface(triangle), "which rule"),
        (lambda: bc.plots.risk_surface(triangle, "mle"), "no rule 'mle'"),
        (lambda: bc.plots.risk_surface(by_items, MATH), "risk_curves"),
        (lambda: bc.plots.risk_surface(triangle.drop_vars("limit"), MATH, limit=True), "limit"),
        (lambda: bc.plots.risk_curves(by_items, value="loss"), "'loss'"),
        (lambda: bc.plots.risk_bars(triangle), "compare"),
    ]:
        with pytest.raises(bc.DataError, match=message):
            draw()
