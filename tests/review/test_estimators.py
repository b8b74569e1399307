from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

from bayescal import DataError, risk
from bayescal.review import ExactMLE, Mean, Oracle, PlugIn, ZScore, additive
from bayescal.simulate import Panel
from tests.review.handmade import scores_of
from tests.support import z_limit

pytestmark = pytest.mark.filterwarnings("error::bayescal.ConvergenceWarning")


@pytest.fixture(scope="module")
def scores():
    return Panel(items=60, raters=20, miscalibration="offset", scale=None).sample(seed=0)[0]


def indicators(scores):
    return np.eye(scores.n_items)[scores.item], np.eye(scores.n_raters)[scores.rater]


def test_mean_and_z_score_agree_with_pandas(scores):
    frame = scores.to_frame()
    assert np.allclose(Mean().fit(frame).quality, frame.groupby("item")["score"].mean())
    z = frame.groupby("rater")["score"].transform(lambda s: (s - s.mean()) / s.std(ddof=0))
    assert ZScore().fit(scores).quality.corr(z.groupby(frame["item"]).mean()) == pytest.approx(1)


def test_exact_mle_is_least_squares(scores):
    solution, *_ = np.linalg.lstsq(np.hstack(indicators(scores)), scores.score)
    item, rater = np.split(solution, [scores.n_items])
    fit = ExactMLE().fit(scores)
    assert np.allclose(fit.quality, item + rater.mean(), atol=1e-9, rtol=0)
    assert np.allclose(fit.raters["harshness"], rater.mean() - rater, atol=1e-9, rtol=0)


def test_exact_mle_has_the_t_intervals_of_least_squares(scores):
    design, items = np.hstack(indicators(scores)), np.eye(scores.n_items)
    inverse = np.linalg.pinv(design, 1e-10)
    freedom = len(scores) - np.linalg.matrix_rank(design)
    sd = np.linalg.norm(scores.score - design @ inverse @ scores.score) / np.sqrt(freedom)
    rows = np.c_[items, np.full((len(items), scores.n_raters), 1 / scores.n_raters)] @ inverse

    def interval(rows):
        error = sd * np.linalg.norm(rows, axis=-1)
        return np.transpose(stats.t.interval(0.9, freedom, rows @ scores.score, error))

    fit = ExactMLE().fit(scores)
    assert np.allclose(fit.items[["lower", "upper"]], interval(rows))
    assert np.allclose(fit.difference(3, 8)[["lower", "upper"]], interval(rows[3] - rows[8]))


def test_the_intervals_cover_at_their_rate():
    panel, rules = Panel(miscalibration="offset"), [ExactMLE(), PlugIn()]
    found = risk.compare(rules, panel, loss="coverage", trials=20, seed=0)
    assert (abs(found["risk"] - 0.9) < z_limit(2) * found["se"]).all()


@pytest.mark.parametrize("rule", [ExactMLE(), PlugIn()], ids=repr)
def test_errors_from_probes_are_near_the_exact_ones(rule, scores, monkeypatch):
    def widths():
        return rule.fit(scores, seed=0).items.eval("upper - lower")

    exact = widths()
    monkeypatch.setattr(additive, "_MOST_DENSE", 0)
    # The raters cause under half of an item's variance, and only that part is estimated.
    error = np.sqrt(2 / additive._PROBES) / 4
    assert np.allclose(widths(), exact, rtol=z_limit(len(exact)) * error)
    assert not widths().equals(exact)


def test_exact_mle_solves_a_long_chain_exactly():
    rng = np.random.default_rng(0)
    quality, leniency = rng.normal(size=301), rng.normal(size=300)
    rows = [(i, j, quality[i] + leniency[j]) for j in range(300) for i in (j, j + 1)]
    assert np.allclose(ExactMLE().fit(scores_of(*rows)).quality, quality + leniency.mean())


def test_exact_mle_names_the_parts_of_a_disconnected_design():
    scores = scores_of(("a", "Ann", 1), ("a", "Bo", 2), ("b", "Cy", 3), ("c", "Cy", 4))
    with pytest.raises(DataError, match=r"2 groups .*\{'Ann', 'Bo'\}; \{'Cy'\}"):
        ExactMLE().fit(scores)
    assert np.isfinite(PlugIn().fit(scores).quality).all()


@pytest.mark.parametrize(
    "panel", [Panel(60, 20), Panel(25, 6, 6), Panel(60, 18, assignment="blocks")]
)
def test_plug_in_agrees_with_dense_restricted_maximum_likelihood(panel):
    scores, _ = panel.sample(seed=1)
    (items, raters), y = indicators(scores), scores.score
    kernels = np.array([items @ items.T, raters @ raters.T, np.eye(len(y))])

    def solve(variance):
        inverse = np.linalg.inv(np.tensordot(variance, kernels, 1))
        mean = (inverse @ y).sum() / inverse.sum()
        weights = inverse @ (y - mean)
        deviance = np.log(inverse.sum()) - np.linalg.slogdet(inverse)[1] + weights @ (y - mean)
        return deviance, mean + variance[0] * weights @ items

    best = optimize.minimize(lambda v: solve(np.exp(v))[0], np.zeros(3))
    fit = PlugIn().fit(scores)
    variance = fit.variation["share"].to_numpy()
    variance = variance * fit.levels["noise"].item() ** 2 / variance[2]
    # A deviance within 0.1 of the least is a third of a standard error away, at most.
    assert solve(variance)[0] - best.fun < 0.1
    assert np.allclose(fit.quality, solve(variance)[1])


def test_plug_in_corrects_nothing_where_raters_agree():
    rows = [(i, j, i + (-1) ** (i + j)) for i in range(10) for j in range(4)]
    assert PlugIn().fit(scores_of(*rows)).raters["harshness"].abs().max() < 1e-6
    scores, _ = Panel(items=600, raters=60, miscalibration="none").sample(seed=0)
    fits = [rule.fit(scores) for rule in (PlugIn(), ExactMLE())]
    assert fits[0].raters["harshness"].std() < fits[1].raters["harshness"].std() / 4


@pytest.mark.parametrize("rule", [Mean(), ZScore(), ExactMLE(), PlugIn()], ids=repr)
def test_estimates_follow_a_change_of_units(rule, scores):
    moved = replace(scores, score=1e6 + 1e3 * scores.score)
    assert np.allclose((rule.fit(moved).quality - 1e6) / 1e3, rule.fit(scores).quality)


def test_the_oracle_is_the_conjugate_posterior_mean_under_offsets():
    offsets, noise = {"x": 1.0, "y": -3.0}, {"low": 2.0, "high": 0.5}
    frame = pd.DataFrame({"item": [0, 0, 1], "rater": list("xyx"), "score": [2.0, -2.5, -1.0]})
    frame["expertise"] = ["low", "high", "high"]
    oracle = Oracle({rater: lambda z, b=b: z + b for rater, b in offsets.items()}, noise=noise)
    expected = np.array([(1 / 4 + 0.5 * 4) / (1 + 1 / 4 + 4), -2 * 4 / (1 + 4)]) - 1
    assert np.allclose(oracle.fit(frame).quality, expected, atol=0.01)


@pytest.mark.parametrize("scale", [None, (1, 3, 5, 6, 8, 10)])
def test_the_oracles_errors_are_unpredictable_as_a_posterior_means_must_be(scale):
    scores, truth = Panel(3000, 30, scale=scale, noise={"low": 1, "high": 0.4}).sample(seed=0)
    quality = truth.oracle.fit(scores).quality
    for signal in (1, quality - quality.mean(), Mean().fit(scores).quality - quality):
        product = (truth.quality - quality) * signal
        assert abs(product.mean()) < z_limit(6) * product.sem()


@pytest.mark.parametrize(
    ("calibration", "noise", "message"),
    [
        ({"y": np.tanh}, 1, "no calibration for rater 'x'"),
        ({"x": np.negative}, 1, "never fall"),
        ({"x": np.tanh}, 1, "gives only -1 to 1"),
        ({"x": 0.5}, 1, "must be a function"),
        ({"x": np.sinh}, -1, "noise must be"),
        ({"x": np.sinh}, {"low": 1}, "no noise for level 'all'"),
    ],
)
def test_the_oracle_refuses_a_truth_that_does_not_fit(calibration, noise, message):
    with pytest.raises(DataError, match=message):
        Oracle(calibration, noise=noise).fit(scores_of(("a", "x", 5), ("b", "x", 4)))
