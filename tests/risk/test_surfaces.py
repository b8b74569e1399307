from dataclasses import replace

import numpy as np
import pytest

import bayescal as bc
from tests.risk.designs import design, fixed, learners


def test_figure_1_of_the_paper():
    risks = bc.risk.surface(learners(), design(30))
    assert risks.risk.dims == ("rule", "accuracy_low", "accuracy_high")
    assert (risks.oracle.isnull() == (risks.accuracy_low > risks.accuracy_high)).all()
    assert risks.regret.min() > -1e-12
    excess = (risks.limit - risks.oracle).sel(rule="mle").to_series().dropna()
    # The grid's step is 0.005, and the gap is widest on the triangle's edge.
    assert (excess > 1e-9).mean() == pytest.approx(0.34, abs=0.015)
    assert excess.idxmax() == pytest.approx((0.789, 0.789), abs=0.005)
    assert excess.max() == pytest.approx(0.096, abs=0.0005)
    assert abs(risks.limit - risks.oracle).sel(rule=["plug-in", "bayes"]).max() == 0


def test_an_exact_surface_is_exact_at_each_point():
    grid = {"items": [300, 20], "accuracy_low": [0.6, 0.75, 0.9]}
    risks = bc.risk.surface(learners(), design(), grid)
    for items, low in (300, 0.6), (20, 0.75):
        point = risks.sel(items=items, accuracy_low=low).to_dataframe()
        expected = bc.risk.exact(learners(), design(items, low))
        np.testing.assert_allclose(point[expected.columns], expected, atol=1e-9)


def test_a_simulated_surface_is_a_comparison_at_each_point(tmp_path):
    panel, rules = bc.simulate.Panel(20, 6), [bc.review.Mean(), bc.review.ZScore()]
    grid = {"miscalibration": ["none", "offset"], "per_item": [2, 3, 4]}
    risks = bc.risk.surface(rules, panel, grid, trials=3, seed=0, k=5)
    point = {"miscalibration": "offset", "per_item": 3}
    expected = bc.risk.compare(rules, replace(panel, **point), trials=3, seed=0, k=5, oracle=True)
    np.testing.assert_allclose(risks.sel(point).to_dataframe()[expected.columns], expected[1:])
    assert risks.oracle.sel(point) == pytest.approx(expected.loc["oracle", "risk"])
    assert "limit" not in risks
    risks.to_netcdf(tmp_path / "risks.nc")


def test_a_users_rule_is_simulated_and_its_failures_placed_on_the_grid():
    class Small:
        def fit(self, data, *, seed=None):
            assert data.n_items < 20
            return bc.crowd.MajorityVote().fit(data)

    grid = {"accuracy_low": [0.9, 0.7], "items": [10, 30]}
    with pytest.warns(bc.ResultWarning, match="failed in 2 of 4"):
        risks = bc.risk.surface(fixed() | {"small": Small()}, design(), grid, trials=2, seed=0)
    assert risks.failed.sel(rule="small").values.tolist() == [[0, 0], [0, 2]]
    assert risks.attrs["failures"][0]["point"] == {"accuracy_low": 0.7, "items": 30}
    limit = risks.limit.sel(accuracy_low=0.7, items=10)
    np.testing.assert_allclose(limit, [0.174, 0.2, np.nan])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"grid": {"low": [0.6]}}, "no parameter 'low'.*'accuracy_low'"),
        ({"grid": {"items": 5}}, "one or more values"),
        ({"grid": {"accuracy_low": [0.9]}}, "every point"),
        ({"grid": {"accuracy_low": [0.6, 70]}}, "from 0 to 1"),
        ({"scenario": bc.simulate.Panel()}, "Give a grid"),
        ({"method": "best"}, "method must be"),
        ({"method": "exact", "grid": {"raters_low": [2, 3]}}, "two low raters"),
    ],
)
def test_a_mistaken_surface_is_refused(change, message):
    with pytest.raises(bc.DataError, match=message):
        bc.risk.surface(**{"rules": fixed(), "scenario": design()} | change)
