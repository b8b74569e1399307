from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

import bayescal as bc
from bayescal.crowd import Expertise, samplers
from tests.crowd.made_up import answers, crowd, from_table, written
from tests.support import assert_same_posterior, mean_and_error, z_limit

TWO_LOW_ONE_HIGH = [0, 0, 1]


def ragged(n_items=40, blank=False):
    """Three classes, uneven numbers of labels, and some gold."""
    rng = np.random.default_rng(5)
    truth = rng.choice(3, n_items, p=[0.5, 0.3, 0.2])
    table = answers(truth, [0.6, 0.6, 0.6, 0.8, 0.8], 3, rng)
    table[:, 1:][rng.random((n_items, 4)) < 0.3] = -1
    gold = np.where(np.arange(n_items) < 5, truth, -1)
    return replace(from_table(table, 3, [0, 0, 0, 1, 1], gold=gold), has_blank_level=blank)


def on_a_grid(labels, shares, prior):
    """Posterior means of the accuracies and of the class probabilities, item by item."""
    k = labels.n_classes
    nodes, weights = np.polynomial.legendre.leggauss(40)
    u, v = (axis.ravel() for axis in np.meshgrid((nodes + 1) / 2, (nodes + 1) / 2))
    density = np.outer(weights, weights).ravel()
    if not labels.has_blank_level:
        u, density = u * v, density * v
    density *= prior(u, v)
    accuracy = 1 / k + (1 - 1 / k) * np.array([u, v])
    joint = np.tile(np.array(shares)[:, None], (labels.n_items, 1, len(u)))
    if labels.gold is not None:
        joint[labels.gold >= 0] = np.eye(k)[labels.gold[labels.gold >= 0], :, None]
    for item, level, label in zip(labels.item, labels.level, labels.label, strict=True):
        right = np.arange(k)[:, None] == label
        joint[item] *= np.where(right, accuracy[level], (1 - accuracy[level]) / (k - 1))
    density *= joint.sum(axis=1).prod(axis=0)
    density /= density.sum()
    proba = joint / joint.sum(axis=1, keepdims=True)
    mean = proba @ density
    return accuracy @ density, mean, np.sqrt((proba - mean[..., None]) ** 2 @ density)


CASES = {
    "the paper's": (
        Expertise(),
        crowd(100, [0.7, 0.7, 0.8], seed=0, level=TWO_LOW_ONE_HIGH)[0],
        [0.5, 0.5],
        lambda u, v: 1,
    ),
    "shares, gold and a prior": (
        Expertise(
            shares={0: 0.5, 1: 0.3, 2: 0.2}, priors={"gaps": bc.Prior("Dirichlet", a=[4, 2, 3])}
        ),
        ragged(),
        [0.5, 0.3, 0.2],
        lambda u, v: u**3 * (v - u) * (1 - v) ** 2,
    ),
    "a blank level": (
        Expertise(priors={"unstated_skill": bc.Prior("Beta", alpha=2, beta=9)}),
        ragged(blank=True),
        [1 / 3] * 3,
        lambda u, v: v * (1 - v) ** 8,
    ),
}


def assert_matches_grid(fit, shares, prior):
    accuracy, proba, spread = on_a_grid(fit.data, shares, prior)
    mean, error = mean_and_error(fit.posterior.draws["accuracy"])
    assert (abs(mean - accuracy) < z_limit(2) * error).all()
    least_ess = fit.diagnose().table["min_ess"].min()
    assert (abs(fit.proba - proba) <= z_limit(proba.size) * spread / least_ess**0.5 + 1e-9).all(
        axis=None
    )


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("classes_summed_out", [True, False])
def test_agrees_with_a_grid_integration(case, classes_summed_out, monkeypatch):
    rule, labels, shares, prior = CASES[case]
    if not classes_summed_out:
        monkeypatch.setattr(samplers, "_MOST_SUMMED_SLOTS", 0)
    fit = rule.fit(labels, seed=0, draws=5000 if classes_summed_out else 1000)
    assert fit.engine == "gibbs"
    assert_matches_grid(fit, shares, prior)


def test_recovers_both_accuracies_from_a_million_items():
    labels, _ = crowd(10**6, [0.7, 0.7, 0.8], seed=0, level=TWO_LOW_ONE_HIGH)
    fit = Expertise().fit(labels, seed=0)
    draws = fit.posterior.pooled("accuracy")
    assert fit.diagnose().ok
    assert draws.std(axis=0).max() < 0.002
    assert (abs(draws.mean(axis=0) - [0.7, 0.8]) < z_limit(2) * draws.std(axis=0)).all()


def test_keeps_many_levels_in_order():
    level = [0, 1, 2, 3, 4]
    labels, _ = crowd(300, [0.9, 0.8, 0.7, 0.6, 0.5], seed=0, level=level, n_classes=4)
    draws = Expertise().fit(labels, seed=0).posterior.pooled("accuracy")
    assert (np.diff(draws, prepend=0.25, append=1) > 0).all()


def test_a_starved_run_warns():
    with pytest.warns(bc.ConvergenceWarning):
        assert not Expertise().fit(ragged(), seed=0, draws=10, tune=0).diagnose().ok


def test_a_prior_of_the_wrong_length_is_refused():
    with pytest.raises(bc.DataError, match="3 for 2 ordered levels"):
        Expertise(priors={"gaps": bc.Prior("Dirichlet", a=[1, 2])}).fit(written(["a|b"]))


def calibration(trials):
    labels, _ = crowd(30, [0.7, 0.7, 0.9], seed=0, level=TWO_LOW_ONE_HIGH, n_classes=3)
    with ThreadPoolExecutor(1) as here:  # other processes would not see a patch
        return bc.risk.sbc(Expertise(), labels, trials=trials, seed=0, executor=here)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bayescal.ConvergenceWarning")
class TestCalibration:
    def test_holds(self):
        assert calibration(600).ok

    def test_fails_under_a_kernel_that_counts_the_labels_twice(self, monkeypatch):
        walk = samplers.walk

        def broken(skill, directions, steps, target, rng):
            doubled = target._replace(counts=2 * target.counts, total=2 * target.total)
            return walk(skill, directions, steps, doubled, rng)

        monkeypatch.setattr(samplers, "walk", broken)
        assert not calibration(200).ok


@pytest.mark.slow
def test_nuts_over_patterns_agrees_with_the_grid_and_the_fast_engine():
    rule, labels, shares, prior = CASES["shares, gold and a prior"]
    nuts = rule.fit(labels, seed=0, engine="nuts")
    assert_matches_grid(nuts, shares, prior)
    assert_same_posterior(nuts, rule.fit(labels, seed=0, draws=4000))


@pytest.mark.slow
def test_a_subclass_that_extends_build_is_sampled_item_by_item():
    import pymc as pm

    class Wary(Expertise):
        def build(self, data):
            with super().build(data) as model:
                pm.Potential("wary", 8 * pm.math.log(1 - model["unstated_skill"]))
            return model

    fit = Wary().fit(ragged(blank=True), seed=0)
    assert fit.engine == "nuts"
    assert_matches_grid(fit, [1 / 3] * 3, lambda u, v: (1 - v) ** 8)


@pytest.mark.slow
def test_pymc_and_arviz_work_on_the_fast_engines_draws():
    import arviz as az
    import pymc as pm

    labels = ragged(150)
    fit = Expertise().fit(labels, seed=0, draws=200)
    assert "accuracy[high]" in az.summary(fit.idata).index
    by_pymc = pm.compute_log_likelihood(
        fit.idata, model=fit.model, extend_inferencedata=False, progressbar=False
    )["labels"]
    ours = fit.add_log_likelihood()["log_likelihood"]["labels"]
    assert ours.dims == by_pymc.dims == ("chain", "draw", "item")
    assert ours.to_numpy() == pytest.approx(by_pymc.to_numpy())
    assert fit.loo().elpd == pytest.approx(float(ours.mean(("chain", "draw")).sum()), rel=0.01)

    seen = fit.idata["observed_data"]["labels"].to_numpy()
    replicas = fit.add_posterior_predictive()["posterior_predictive"]
    assert list(replicas.data_vars) == ["labels"]
    replicas = replicas["labels"].to_numpy().reshape(-1, *seen.shape)
    assert ((replicas < 0) == (seen < 0)).all()
    agreement = (replicas[..., 0] == replicas[..., 1]).mean(axis=1)
    assert abs((seen[:, 0] == seen[:, 1]).mean() - agreement.mean()) < z_limit() * agreement.std()
    # The first label of each of the five gold items is a low one.
    on_gold = (replicas[:, :5, 0] == labels.gold[:5]).mean()
    assert on_gold == pytest.approx(
        fit.levels.loc["low", "accuracy"], abs=z_limit() / 2 / 4000**0.5
    )

    prior = pm.sample_prior_predictive(500, model=fit.model, random_seed=0)
    assert prior["prior_predictive"]["labels"].shape == (1, 500, *seen.shape)
    skill = (prior["prior"]["accuracy"].mean(("chain", "draw")).to_numpy() - 1 / 3) * 1.5
    assert skill == pytest.approx([1 / 3, 2 / 3], abs=z_limit(2) / (18 * 500) ** 0.5)
