"""The shared machinery, on a model whose posterior is known: the mean of normal scores."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pytest

import bayescal as bc
from bayescal.inference import BayesianFit, Model
from bayescal.samplers.driver import Sampler
from tests.support import assert_same_posterior


@dataclass
class ToyFit(BayesianFit):
    data: object
    rule: object
    posterior: object
    seed: int


class Exact(Sampler):
    visits = 1

    def __init__(self, data):
        self.data = data

    def init(self, structure, priors, rng):
        mu, precision = priors["mean"]["mu"], priors["mean"]["sigma"] ** -2
        total = precision + len(self.data)
        return {"law": ((mu * precision + self.data.score.sum()) / total, total**-0.5), "mean": 0.0}

    def step(self, rng, structure, state, sweeps, tuning):
        state["mean"] = rng.normal(*state["law"])

    def position(self, state):
        return {"mean": state["mean"]}


class Toy(Model):
    default_priors: ClassVar = {"mean": bc.Prior("Normal", mu=0, sigma=1)}
    sampler = f"{__name__}:Exact"

    def build(self, data):
        import pymc as pm

        with pm.Model(coords=self._coords(data)) as model:
            pm.Normal("score", self.add_prior("mean"), 1, observed=data.score)
        return model

    def _accept(self, data):
        return data

    _check_outputs = _replica = None

    def _summarized(self, data, posterior, model):
        return posterior

    def _make_fit(self, data, posterior, seed):
        return ToyFit(data, self, posterior, seed)


def scores(values):
    return bc.Scores.from_codes(
        np.arange(len(values)), np.zeros(len(values), int), np.array(values)
    )


DATA = scores([0.5, 1.5, 1.0])


def test_a_fit_without_a_seed_records_one_that_repeats_it():
    fit = Toy().fit(DATA)
    again = Toy().fit(DATA, seed=fit.seed)
    assert np.array_equal(fit.posterior.draws["mean"], again.posterior.draws["mean"])
    assert Toy().fit(DATA).seed != fit.seed


def test_a_starved_run_warns_at_the_callers_line():
    with pytest.warns(bc.ConvergenceWarning, match="did not converge") as caught:
        fit = Toy().fit(DATA, seed=0, draws=10)
    assert caught[0].filename == __file__
    assert not fit.diagnose().ok


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"engine": "hmc"}, "auto, gibbs, nuts"),
        ({"draws": 0}, "draws must be"),
        ({"chains": 1.5}, "chains must be"),
        ({"seed": -1}, "seed must be"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(bc.DataError, match=message):
        Toy().fit(DATA, **options)


def test_bad_priors_are_named():
    with pytest.raises(bc.DataError, match="It has: mean"):
        Toy(priors={"meen": bc.Prior("Normal", mu=0, sigma=1)})
    with pytest.raises(bc.DataError, match="must be a PyMC"):
        Toy(priors={"mean": (0, 1)})
    with pytest.raises(bc.DataError, match="positive sigma"):
        bc.Prior("Normal", mu=0, sigma=-1)


def test_the_fast_engine_refuses_what_it_cannot_serve():
    class Extended(Toy):
        def build(self, data):
            return super().build(data)

    with pytest.raises(bc.DataError, match="overrides build"):
        Extended().fit(DATA, engine="gibbs")
    with pytest.raises(bc.DataError, match="prior of mean"):
        Toy(priors={"mean": bc.Prior("Laplace", mu=0, b=1)}).fit(DATA, engine="gibbs")


def test_a_subclass_with_a_default_prior_of_another_family_is_not_sampled_by_gibbs():
    class Heavy(Toy):
        default_priors: ClassVar = {"mean": bc.Prior("Cauchy", alpha=0, beta=1)}

    class Shifted(Toy):
        default_priors: ClassVar = {"mean": bc.Prior("Normal", mu=50, sigma=0.001)}

    with pytest.raises(bc.DataError, match="prior of mean"):
        Heavy().fit(DATA, engine="gibbs")
    draws = Shifted().fit(DATA, engine="gibbs", seed=0).posterior.draws["mean"]
    assert draws == pytest.approx(50, abs=0.01)


def test_the_shared_check_can_fail():
    narrow = Toy(priors={"mean": bc.Prior("Normal", mu=0, sigma=0.3)})
    with pytest.raises(AssertionError, match="standard errors apart"):
        assert_same_posterior(Toy().fit(DATA, seed=0), narrow.fit(DATA, seed=1))


@pytest.mark.slow
def test_a_pymc_distribution_as_prior_goes_to_nuts():
    import pymc as pm

    nuts = Toy(priors={"mean": pm.Normal.dist(2, 0.5)}).fit(DATA, seed=0)
    gibbs = Toy(priors={"mean": bc.Prior("Normal", mu=2, sigma=0.5)}).fit(DATA, seed=0)
    assert (nuts.engine, gibbs.engine) == ("nuts", "gibbs")
    assert_same_posterior(nuts, gibbs)
    assert "diverging" in nuts.idata.sample_stats
