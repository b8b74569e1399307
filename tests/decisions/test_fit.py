"""Two items side by side, and intervals."""

import numpy as np
import pytest
from scipy import stats

from bayescal.core.errors import DataError
from tests.decisions.made_up import Drawn, Point, normal


def test_beats_and_difference_match_the_normal_law():
    fit, sd = normal([0, 0.5, 2], draws=4000), 0.5 * np.sqrt(2)
    exact = stats.norm.cdf(np.subtract.outer([0, 0.5, 2], [0, 0.5, 2]) / sd)
    assert fit.beats.to_numpy() == pytest.approx(exact, abs=4 * 0.5 / np.sqrt(4000))
    assert Drawn(-fit.quality_draws, sign=-1).beats.equals(fit.beats)
    fit.ci_prob = 0.5
    expected = [0.5, *stats.norm.interval(0.5, 0.5, sd)]
    assert fit.difference("1", 0.0).tolist() == pytest.approx(expected, abs=4 * 0.016)


def test_shared_doubt_does_not_blur_a_difference():
    fit = Drawn(np.random.default_rng(0).normal(size=(500, 1)) + np.array([0, 0.1]))
    assert fit.items["upper"][0] > fit.items["lower"][1]
    assert fit.beats.loc[1, 0] == 1
    assert fit.difference(1, 0).tolist() == pytest.approx([0.1] * 3)
    with pytest.raises(DataError, match="There is no item 7"):
        fit.difference(0, 7)


def test_a_point_estimate_has_intervals_only_from_its_standard_errors():
    fit = Point([1.0, 3.0])
    fit.rule = object()
    assert fit.difference(1, 0).to_dict() == {"difference": 2}
    with pytest.raises(DataError, match="gives no chances"):
        _ = fit.beats
    fit._standard_error = lambda pair: (0.7 if pair else np.array([0.5, 0.5]), 8)
    assert fit.items.loc[0, ["lower", "upper"]].tolist() == pytest.approx(
        stats.t.interval(0.9, 8, 1, 0.5)
    )
    assert fit.difference(1, 0).tolist()[1:] == pytest.approx(stats.t.interval(0.9, 8, 2, 0.7))
