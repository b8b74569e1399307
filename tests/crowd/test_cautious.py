"""The default model, on simulated crowds whose raters are dependent or unevenly assigned."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayescal as bc
from bayescal.crowd import Cautious, MajorityVote
from bayescal.crowd.mixture import Evidence, Given, Mixture
from benchmarks import label_crowds
from benchmarks.label_measures import measure, vote
from tests.crowd.crowds import answers, design, independent, labelled
from tests.support import z_limit

pytestmark = pytest.mark.filterwarnings("ignore::bayescal.ConvergenceWarning")

SHORT = {"seed": 0, "draws": 200, "chains": 2}
LEAST_GAIN = {"near_copies": -0.02, "constant_majority": 0.3, "repeated_judge": 0.15}


def fitted(frame, **options):
    with warnings.catch_warnings(action="ignore", category=bc.ResultWarning):
        return bc.aggregate(frame, **SHORT | options)


@pytest.mark.parametrize("name", label_crowds.CROWDS)
def test_it_keeps_up_with_the_vote(name):
    gains = []
    for seed in range(100, 104):
        frame, truth = label_crowds.CROWDS[name](np.random.default_rng(seed))
        ours, plain = (measure(p, truth)["accuracy"] for p in (fitted(frame).proba, vote(frame)))
        gains.append(ours - plain)
    assert np.mean(gains) >= LEAST_GAIN.get(name, -0.01)


def test_where_two_camps_disagree_neither_wins():
    frame, _ = label_crowds.near_copies(np.random.default_rng(0))
    ones = frame.groupby(["item", frame["rater"] < 3])["label"].sum().unstack()
    split = (ones[True] - ones[False]).abs() == 3
    assert fitted(frame).items["probability"][split].mean() < 0.8


def test_a_rater_below_chance_is_read_backwards():
    rng = np.random.default_rng(0)
    item, rater = design(rng, 600, 5, 5)
    truth = rng.integers(2, size=600)
    label = answers(rng, truth[item], np.where(rater == 0, 0.05, 0.75), 2)
    raters = fitted(labelled(item, rater, label, 2)).raters
    assert raters["flag"].tolist() == ["backwards", "", "", "", ""]
    assert raters["accuracy"][0] < 0.2


def graded(seed, items=600):
    """Five grades, from raters who miss by little and lean high or low."""
    rng = np.random.default_rng(seed)
    item, rater = design(rng, items, 60, 3)
    truth = rng.integers(1, 6, size=items)
    seen = truth[item] + rng.normal(0, 0.5, size=60)[rater] + rng.normal(0, 0.7, size=len(item))
    label = np.clip(seen.round(), 1, 5).astype(int)
    return pd.DataFrame({"item": item, "rater": rater, "label": label}), truth


@pytest.mark.slow
def test_order_helps_with_grades():
    gains = []
    for seed in range(5):
        frame, truth = graded(seed)
        plain, ordered = (fitted(bc.read_labels(frame, ordered=flag)) for flag in (False, True))
        gains.append((ordered.labels == truth).mean() - (plain.labels == truth).mean())
    assert np.mean(gains) > 2 * np.std(gains, ddof=1) / np.sqrt(len(gains))
    apart = pd.DataFrame({"item": 0, "rater": [100, 101], "label": [1, 4]})
    assert ordered.predict(apart).labels[0] in (2, 3)


def test_distances_are_least_at_the_median_and_nearest_the_mean():
    frame = pd.DataFrame({"item": 0, "rater": range(5), "label": [1, 1, 2, 4, 10]})
    fit = MajorityVote().fit(bc.read_labels(frame, ordered=True), seed=0)
    assert [fit.decide(costs)[0] for costs in (None, "absolute", "squared")] == [1, 2, 4]


def test_distances_need_an_order():
    frame = pd.DataFrame({"item": 0, "rater": range(5), "label": list("aabcc")})
    with pytest.raises(bc.DataError, match="ordered"):
        MajorityVote().fit(bc.read_labels(frame)).decide("squared")
    fit = MajorityVote().fit(bc.read_labels(frame, ordered=True, classes=list("abc")))
    assert fit.decide("squared")[0] == "b"
    with pytest.raises(bc.DataError, match="absolute"):
        fit.decide("cubed")


def test_a_thousand_classes_need_no_matrices():
    labels, truth = independent(0, items=600, raters=300, shares=[0.001] * 1000)
    fit = fitted(labels, draws=20, tune=20)
    assert "confusion" not in fit.posterior.draws
    assert (fit.labels == truth).sum() >= (MajorityVote().fit(labels, seed=0).labels == truth).sum()
    assert len(fit.raters) == 300


def test_levels_tilt_raters_without_matrices_by_their_effects(monkeypatch):
    monkeypatch.setattr("bayescal.crowd.models.cautious._MOST_ENTRIES", 0)
    plain, _ = independent(0, items=60, shares=[0.2] * 5)
    fit = fitted(labelled(plain.item, plain.rater, plain.label, 5, np.arange(300) % 2), draws=20)
    point, mixtures = next(fit.posterior.points(1)), fit._mixtures()
    accuracy = special.logit(point["ways"] @ [1, 1 / 5])[plain.rater]
    accuracy += fit.idata.posterior["level_effect"].to_numpy()[0, 0][fit.data.level]
    assert "confusion" not in point
    assert mixtures.at(point).accuracy()[mixtures.source] == pytest.approx(special.expit(accuracy))


def test_a_small_panel_is_said_to_give_its_consensus(tmp_path):
    labels, truth = independent(0, raters=3, per_item=3)
    with pytest.warns(bc.ResultWarning, match="consensus"):
        fit = bc.aggregate(labels, **SHORT)
    assert "consensus" in repr(fit)
    assert "consensus" in fit.report(tmp_path / "page.html").read_text()
    assert "consensus" not in repr(fitted(bc.read_labels(labels, gold=dict(enumerate(truth[:40])))))
    assert "consensus" not in repr(fitted(independent(0)[0]))


def test_answers_far_from_the_vote_are_warned_of():
    frame, _ = label_crowds.constant_majority(np.random.default_rng(0))
    with pytest.warns(bc.ResultWarning) as caught:
        bc.aggregate(frame, **SHORT)
    assert any("class 0 has" in str(each.message) for each in caught)


def test_teams_are_pools_even_under_a_chair_but_a_random_crowd_has_none():
    frame, truth = label_crowds.batches_by_class(np.random.default_rng(0))
    chair = pd.DataFrame({"item": truth.index, "rater": 99, "label": truth})
    pool = Cautious().structure(bc.read_labels(pd.concat([frame, chair]))).pool[:15]
    assert (pool.reshape(5, 3) == pool[::3, None]).all()
    assert len(set(pool)) == 5
    assert Cautious().structure(independent(0)[0]).n_pools == 0


def test_a_panel_that_is_asked_about_the_positives_decides_no_pool():
    rng = np.random.default_rng(0)
    truth, (item, rater) = rng.integers(2, size=400), design(rng, 400, 2, 2)
    label = answers(rng, truth[item], 0.9, 2)
    flagged = np.flatnonzero(label.reshape(400, 2).any(axis=1) & (np.arange(400) < 200)).repeat(4)
    panel = np.tile([2, 3, 4, 5], len(flagged) // 4)
    rows = np.c_[[item, rater, label], [flagged, panel, answers(rng, truth[flagged], 0.9, 2)]]
    labels = bc.read_labels(pd.DataFrame(rows.T, columns=["item", "rater", "label"]))
    structure = Cautious().structure(labels)
    assert structure.n_pools == 2
    assert len(set(structure.item_pools(Given.of(labels)))) == 1


def test_raters_who_meet_no_rare_item_are_not_rules():
    labels, _ = independent(0, items=600, raters=150, shares=(0.99, 0.01), accuracy=(0.99, 1.0))
    assert (labels.to_frame().groupby("rater")["label"].nunique() == 1).mean() > 0.5
    assert not Cautious().structure(labels).has_rules


def test_repeats_are_dirichlet_multinomial():
    label, row, repeat = np.array([0, 2, 0, 0, 1]), np.array([0.5, 0.3, 0.2]), 0.25
    labels = labelled(np.zeros(5, int), np.zeros(5, int), label, 3)
    mixture = Mixture(np.full(3, 1 / 3), np.tile(row, (1, 3, 1)), repeat=repeat)
    counts, mass = np.bincount(label), row * (1 - repeat) / repeat
    orders = special.factorial(5) / special.factorial(counts).prod()
    exact = stats.dirichlet_multinomial.pmf(counts, mass, 5)
    found = Evidence(labels, labels.rater).log_likelihood(mixture)
    assert np.exp(found) == pytest.approx(exact / orders)
    many = labelled(np.arange(20_000).repeat(5), np.zeros(10**5, int), np.tile(label, 20_000), 3)
    drawn = mixture.simulate(many, many.rater, np.random.default_rng(0)).reshape(-1, 5)
    hits = (np.sort(drawn) == np.sort(label)).all(axis=1).sum()
    assert stats.binomtest(hits, 20_000, exact).pvalue > 1e-3


def test_a_file_given_twice_is_no_surer():
    frame = independent(0, items=300)[0].to_frame()
    once = fitted(frame).proba
    twice = fitted(bc.read_labels(pd.concat([frame, frame]), duplicates="keep")).proba
    by_seed = (fitted(frame, seed=1).proba - once).abs().mean(axis=None)
    assert (twice - once).abs().mean(axis=None) < 2 * by_seed


def test_raters_with_few_labels_at_each_level_share_its_effect():
    rng = np.random.default_rng(0)
    item, rater = design(rng, 400, 200, 7)
    truth, level = rng.integers(2, size=400), rng.integers(3, size=len(item))
    label = answers(rng, truth[item], special.expit(1 + 1.0 * (level - 1)), 2)
    effect = fitted(labelled(item, rater, label, 2, level)).idata.posterior["level_effect"]
    mean, sd = effect.mean(("chain", "draw")), effect.std(("chain", "draw"))
    assert (abs(mean - [-1, 0, 1]) < z_limit(3) * sd).all()
    assert sd.max() < 0.25


def with_covariates(seed, items=300):
    """Older items are more often of class 1, and labels made late in the day are worse."""
    rng = np.random.default_rng(seed)
    item, rater = design(rng, items, 12, 5)
    age, late = rng.normal(size=items), rng.integers(2, size=len(item))
    truth = 1 * (rng.random(items) < special.expit(1.5 * age))
    label = answers(rng, truth[item], special.expit(2 - 0.8 * late), 2)
    columns = {"item": item, "rater": rater, "label": label, "age": age[item], "late": late}
    return pd.DataFrame(columns | {"senior": rater % 2})


def test_a_formula_for_accuracy_is_recovered_by_the_fast_engine():
    fit = fitted(with_covariates(0), accuracy="~ late")
    draws = fit.posterior.pooled("accuracy_coefficient")
    assert fit.posterior.engine == "gibbs"
    assert abs(draws.mean() + 0.8) < z_limit(1) * draws.std() < 0.8
    with pytest.raises(bc.DataError, match="Fit the old and the new labels together"):
        fit.predict(with_covariates(1)[["item", "rater", "label"]])


def test_a_formula_of_raters_serves_new_items():
    frame = with_covariates(0)
    fit = fitted(frame, accuracy="~ senior", model=Cautious(hedge=False))
    again = fit.predict(frame[["item", "rater", "label"]]).proba
    assert (again - fit.proba).abs().mean(axis=None) < 0.005


class WithAge(Cautious):
    def terms(self, data):
        import pymc as pm

        return {"prevalence": pm.Normal("b") * np.outer(data.covariate("age"), [0, 1])}


@pytest.mark.slow
def test_a_term_of_ones_own_is_recovered_and_conforms():
    labels = bc.read_labels(with_covariates(0, items=150), covariates=["age"])
    draws = WithAge().fit(labels, **SHORT, tune=300).posterior.pooled("b")
    assert abs(draws.mean() - 1.5) < z_limit(1) * draws.std() < 1.5
    bc.testing.check_model(WithAge(), labels.subset(labels.item < 30), draws=200)


@pytest.mark.slow
def test_the_intervals_of_a_coefficient_cover():
    tables = [fitted(with_covariates(n), accuracy="~ late").coefficients for n in range(100)]
    covered = sum(table["lower"].iloc[0] < -0.8 < table["upper"].iloc[0] for table in tables)
    assert stats.binomtest(covered, 100, 0.9).pvalue > 1e-3
