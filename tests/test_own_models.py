"""Models that have only a `build`, against closed forms."""

import pickle
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayescal as bc
from tests.support import z_limit

pytestmark = pytest.mark.slow
RUN = {"seed": 0, "draws": 500, "tune": 300, "chains": 2}
NOISE = 1.5


class RareClass(bc.crowd.Expertise):
    """Its shares are not its parent's, and depend on a covariate. No name is its parent's."""

    def build(self, data):
        import pymc as pm

        rare = np.where(data.covariate("site") == "north", 0.01, 0.5)
        with pm.Model(coords=data.coords) as model:
            p = pm.Beta("p", 7e5, 3e5, dims="rater")[:, None, None]
            response = p * np.eye(2) + (1 - p) * (1 - np.eye(2))
            bc.crowd.observe(data, np.c_[1 - rare, rare], response)
        return model


class Tracks(bc.review.ScoreModel):
    """Observes standardised scores, under a name and with coordinates of its own."""

    def build(self, data):
        import pymc as pm

        prior = np.where(data.covariate("track") == "A", 4.0, 6.0)
        with pm.Model(coords={"item": data.items, "season": ["spring", "autumn"]}) as model:
            quality = pm.Normal("quality", prior, 1, dims="item")
            pm.Normal("trend", dims="season")
            pm.Normal("y", (quality[data.item] - 5) / 2, NOISE / 2, observed=(data.score - 5) / 2)
        return model


@pytest.fixture(scope="module")
def answers():
    frame = bc.simulate.Crowd(40, {"all": 3}, {"all": 0.7}).sample(seed=0)[0].to_frame()
    frame["site"] = np.where(frame["item"] % 2, "north", "south")
    return RareClass().fit(bc.read_labels(frame, covariates=["site"]), **RUN)


@pytest.fixture(scope="module")
def ranking():
    rows = [(item, rater, 3 + (item // 2 + rater) % 5) for item in range(12) for rater in range(3)]
    frame = pd.DataFrame(rows, columns=["item", "rater", "score"]).sample(frac=1, random_state=0)
    frame["track"] = np.where(frame["item"] % 2, "A", "B")
    return Tracks().fit(bc.read_scores(frame, covariates=["track"]), **RUN)


def test_the_probabilities_of_labels_are_the_models_own(answers):
    data = answers.data
    lead = np.bincount(data.item, 2 * data.label - 1)
    prior = np.where(data.covariate("site") == "north", 0.01 / 0.99, 1.0)
    odds = prior * (0.7 / 0.3) ** lead
    np.testing.assert_allclose(answers.proba.iloc[:, 1], odds / (1 + odds), atol=1e-3)
    np.testing.assert_allclose(answers.raters["accuracy"], 0.7, atol=1e-3)
    assert answers.idata["posterior"]["accuracy"].dims == ("chain", "draw", "rater")
    with pytest.raises(bc.DataError, match="cannot answer new items"):
        answers.predict(data).decide()


def test_a_covariate_parts_items_with_equal_scores(ranking):
    data, precision = ranking.data, 1 + 3 / NOISE**2
    prior = np.where(data.covariate("track") == "A", 4.0, 6.0)
    exact = (prior + np.bincount(data.item, data.score) / NOISE**2) / precision
    error = (precision * ranking.diagnose().table.loc["quality", "min_ess"]) ** -0.5
    np.testing.assert_allclose(ranking.quality, exact, atol=z_limit(12) * error)


def test_nothing_is_made_up_or_renamed(ranking):
    assert ranking.curves.empty
    assert "harshness" not in ranking.raters
    with pytest.raises(bc.DataError, match="no harshness"):
        bc.plots.calibration_curves(ranking)
    assert list(ranking.idata["observed_data"].data_vars) == ["y"]
    assert ranking.idata["posterior"]["season"].to_numpy().tolist() == ["spring", "autumn"]


def test_a_density_is_scored_by_bins_that_join_the_frame(ranking):
    found = ranking.add_log_likelihood()["log_likelihood"]["y"][0, 0]
    frame = ranking.data.to_frame().iloc[found["row"]]
    assert frame["item"].tolist() == found["item"].to_numpy().tolist()
    assert frame["rater"].tolist() == found["rater"].to_numpy().tolist()
    normal = stats.norm(ranking.posterior.draws["quality"][0, 0][frame["item"]], NOISE)
    score = frame["score"].to_numpy()
    mass = normal.cdf(np.where(score == 7, np.inf, score + 0.5))
    mass -= normal.cdf(np.where(score == 3, -np.inf, score - 0.5))
    np.testing.assert_allclose(np.exp(found), mass, rtol=1e-6)


@pytest.mark.parametrize("name", ["answers", "ranking"])
def test_the_fit_is_checked_reported_saved_and_pickled(name, request, tmp_path):
    fit = request.getfixturevalue(name)
    assert np.isfinite(fit.check_predictions().table["expected"]).all()
    assert type(fit.rule).__name__ in fit.report(tmp_path / "page.html").read_text("utf-8")
    fit.save(tmp_path / "fit.nc")
    loaded = pickle.loads(pickle.dumps(bc.load(tmp_path / "fit.nc")))
    pd.testing.assert_frame_equal(loaded.items, fit.items)
    pd.testing.assert_frame_equal(loaded.raters, fit.raters)
    for group in "posterior", "observed_data":
        assert loaded.idata[group].identical(fit.idata[group])


def test_a_subclass_that_only_calls_its_parent_scores_as_its_parent():
    import pymc as pm

    class Same(bc.review.Offset):
        def build(self, data):
            with super().build(data) as model:
                pm.Deterministic("variance", model["noise"] ** 2)  # the name of an output
            return model

    scores, _ = bc.simulate.Panel(30, 6, scale=(10, 20, 30, 40, 50)).sample(seed=0)
    own, parent = Same().fit(scores, **RUN), bc.review.Offset().fit(scores, seed=0)
    means = [
        fit.add_log_likelihood()["log_likelihood"]["score"].sum("rating") for fit in (own, parent)
    ]
    error = float(means[0].std()) * (2 / own.diagnose().table["min_ess"].min()) ** 0.5
    assert float(means[0].mean()) == pytest.approx(float(means[1].mean()), abs=z_limit() * error)
    assert "harshness" in own.raters
    assert not own.curves.empty


def test_a_model_enters_the_risk_laboratory_and_passes_its_checks():
    class Plain(bc.review.ScoreModel):
        default_priors: ClassVar = {"quality": bc.Prior("Normal", mu=5.5, sigma=2)}

        def build(self, data):
            import pymc as pm

            with pm.Model(coords=data.coords) as model:
                quality = self.add_prior("quality", "item")
                pm.Normal("score", quality[data.item], 1, observed=data.score, dims="rating")
            return model

    panel = bc.simulate.Panel(10, 5)
    rules = {"own": Plain(), "mean": bc.review.Mean()}
    table = bc.risk.compare(rules, panel, trials=2, seed=0, options={"draws": 300, "chains": 2})
    assert table["failed"].tolist() == [0, 0]
    scores, _ = panel.sample(seed=0)
    bc.testing.check_model(Plain(), scores, draws=300)
    assert bc.risk.sbc(Plain(), scores, trials=100, seed=0, options={"tune": 150}).ok
    rng, frame = np.random.default_rng(0), scores.to_frame()
    frame["score"] = rng.normal(rng.normal(5.5, 2, 10)[frame["item"]], 1)
    assert Plain().check_priors(frame, seed=0).ok
    narrow = Plain(priors={"quality": bc.Prior("Normal", mu=0, sigma=0.1)})
    assert "the mean score is" in narrow.check_priors(scores, seed=0).explanation


@dataclass(frozen=True)
class Faulty(bc.crowd.LabelModel):
    ending: object = None

    def build(self, data):
        import pymc as pm

        with pm.Model(coords=data.coords) as model:
            self.ending(data, pm.Dirichlet("rows", np.ones(2), dims=("rater", "class", "given")))
        return model


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        (lambda data, rows: None, "must end in bayescal.crowd.observe"),
        (lambda data, rows: bc.crowd.observe(data, [0.5, 0.5], rows[0]), "have 1 and 2 axes"),
        (lambda data, rows: bc.crowd.observe(data, [0.5, 0.5], rows[1:]), r"need \(3, 2, 2\)"),
        (lambda data, rows: bc.crowd.observe(data, [1, 1], rows), "adding up to 1"),
    ],
)
def test_a_faulty_label_model_is_refused_before_sampling(ending, message, answers):
    with pytest.raises(bc.DataError, match=message):
        Faulty(ending).fit(answers.data)
    with pytest.raises(AssertionError, match=message):
        bc.testing.check_model(Faulty(ending), answers.data)


def test_an_ignored_prior_is_warned_of_and_a_missing_quality_refused(ranking):
    class Bare(bc.review.Offset):
        def build(self, data):
            import pymc as pm

            return pm.Model()

    rule = Bare(priors={"noise": bc.Prior("HalfNormal", sigma=2)})
    with (
        pytest.warns(bc.ResultWarning, match="ignores.*'noise'"),
        pytest.raises(bc.DataError, match="'quality'"),
    ):
        rule.fit(ranking.data)


def test_a_coefficient_that_the_likelihood_never_sees_is_refused(ranking):
    import pymc as pm

    class Late(bc.review.Offset):
        def build(self, data):
            with super().build(data) as model:
                late = model["quality"] + pm.Normal("b") * np.arange(data.n_items)
                pm.Deterministic("quality", late, dims="item")
            return model

    with pytest.raises(bc.DataError, match=r"'b'.*terms\(self, data\)"):
        Late().fit(ranking.data)


def test_the_settings_of_nuts_reach_it(ranking):
    fit = Tracks().fit(ranking.data, nuts={"target_accept": 0.99}, **RUN)
    bolder, careful = (f.posterior.stats["step_size"].mean() for f in (ranking, fit))
    assert careful < 0.75 * bolder
