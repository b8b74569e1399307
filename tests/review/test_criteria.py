"""Several criteria, held against simulated truth and against the PyMC model."""

import pickle

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import bayescal as bc
from bayescal.cli import app
from bayescal.review import Criteria
from bayescal.simulate import CriteriaPanel
from tests.support import z_limit

pytestmark = pytest.mark.filterwarnings("ignore::bayescal.ConvergenceWarning")
SHORT = {"seed": 0, "draws": 200, "chains": 2}
NAMES = ["novelty", "rigour", "clarity"]


def as_table(scores):
    table = scores.to_frame().pivot(index=["item", "rater"], columns="question", values="score")
    return table.rename_axis(columns=None).reset_index()


def read(table, **options):
    return bc.read_scores(table, criteria=NAMES, score="overall", **options)


def error(estimate, truth):
    return np.sqrt(np.mean((np.asarray(estimate) - np.asarray(truth)) ** 2))


@pytest.fixture(scope="module")
def panel():
    return CriteriaPanel(items=120, raters=24, blanks=0.1).sample(seed=0)


@pytest.fixture(scope="module")
def fit(panel):
    return bc.calibrate(panel[0], **SHORT)


def test_it_is_chosen_and_beats_the_means(panel, fit):
    scores, truth = panel
    assert isinstance(fit.rule, Criteria)
    assert error(fit.quality, truth.quality) < error(fit.items["raw_mean"], truth.quality)
    means = as_table(scores).groupby("item")[NAMES].mean()
    assert fit.criteria.columns.tolist() == NAMES
    for name in NAMES:
        stated = means[name].notna()
        true = truth.criteria[name][stated]
        assert error(fit.criteria[name][stated], true) < error(means[name][stated], true)
    held = truth.quality.between(fit.items["lower"], fit.items["upper"]).mean()
    assert abs(held - 0.9) < 3 * np.sqrt(0.9 * 0.1 / len(truth.quality))
    assert (fit.items["n"] == 3).all()
    assert (fit.raters["flag"] == "").all()


def test_the_weights_and_their_spread_are_learned(panel, fit):
    true, found = panel[1].parameters["weights"], fit.weights
    sd = (found["upper"] - found["lower"]) / 3.29
    assert (abs(found["weight"] - true.mean()) < 3 * sd).all()
    sd = (found["rater_sd_upper"] - found["rater_sd_lower"]) / 3.29
    assert (abs(found["rater_sd"] - true.std()) < 3 * sd).all()
    alike = bc.calibrate(CriteriaPanel(120, 24, subjectivity=0).sample(seed=0)[0], **SHORT)
    assert alike.weights["rater_sd_upper"].max() < found["rater_sd_lower"].max()


def test_without_an_overall_score_quality_is_the_weighted_mean_of_the_criteria():
    scores, _ = CriteriaPanel(40, 10, weights={"a": 3, "b": 1}, overall=False).sample(seed=0)
    fit = bc.calibrate(scores, **SHORT)
    assert fit.weights["weight"].tolist() == [0.75, 0.25]
    np.testing.assert_allclose(fit.quality, fit.criteria @ [0.75, 0.25], rtol=1e-5)


def test_a_slip_is_named_and_moves_its_item_little(panel, fit):
    table, best = as_table(panel[0]), fit.quality.idxmax()
    row = table.index[table["item"] == best][0]
    table.loc[row, "overall"] = 1
    with pytest.warns(bc.ResultWarning, match=f"gave item {best} 1 for 'overall'"):
        slipped = bc.calibrate(read(table), **SHORT)
    oddest = slipped.surprises(1e-4).iloc[0]
    assert oddest[["item", "rater", "question"]].tolist() == [best, table["rater"][row], "overall"]
    moved = (slipped.items - fit.items).loc[best].abs()
    assert moved["quality"] < moved["raw_mean"] / 4


@pytest.mark.filterwarnings("ignore:The score 77")
@pytest.mark.parametrize("overall", [True, False])
def test_a_stray_criterion_counts_as_a_blank(panel, fit, overall):
    table, worst = as_table(panel[0]), fit.quality.idxmin()
    options = {"criteria": NAMES, "score": "overall"} if overall else {"criteria": NAMES}
    table, row = (
        table if overall else table.drop(columns="overall"),
        table["item"].eq(worst).idxmax(),
    )

    def fitted(value):
        table.loc[row, "novelty"] = value
        return bc.calibrate(bc.read_scores(table, **options), **SHORT)

    blank = fitted(np.nan)
    with pytest.warns(bc.ResultWarning, match=f"gave item {worst} 77 for 'novelty'"):
        stray = fitted(77)
    # A quarter of the draws, at the least, are effective.
    error = blank.quality_draws[:, worst].std() * np.sqrt(2 * 4 / len(blank.quality_draws))
    assert abs(stray.quality[worst] - blank.quality[worst]) < z_limit(2) * error
    assert stray.raters.filter(["flag"]).eq("").all(axis=None)


def test_a_file_given_twice_says_no_more(panel):
    table = as_table(panel[0])
    twice = bc.calibrate(read(pd.concat([table, table]), duplicates="keep"), **SHORT)
    once = bc.calibrate(read(table), **SHORT)
    pd.testing.assert_frame_equal(twice.items, once.items)


def test_groups_that_share_no_item_get_intervals_that_allow_for_it():
    # Each group's raters are as harsh as its items are good, so the scores show neither.
    tables, truths, rng = [], [], np.random.default_rng(0)
    for group in range(12):
        scores, truth = CriteriaPanel(10, 4, scale=None).sample(seed=group)
        tables.append(
            as_table(scores).eval("item = item + 10 * @group\nrater = rater + 4 * @group")
        )
        truths.append(truth.quality + rng.standard_normal())
    with pytest.warns(bc.ResultWarning, match="12 groups that share no items"):
        fit = bc.calibrate(read(pd.concat(tables)), **SHORT)
    held = pd.concat(truths, ignore_index=True).between(fit.items["lower"], fit.items["upper"])
    assert held.mean() > 0.9 - 2 * np.sqrt(0.9 * 0.1 / 12)
    within, between = (np.ptp(fit.difference(0, other)[["lower", "upper"]]) for other in (1, 10))
    assert between > 1.5 * within


def with_covariates(scores):
    """Add 0.1 to every score for each page of its item, and take 1 if its rater is senior."""
    table = as_table(scores)
    table["pages"] = np.random.default_rng(0).integers(5, 25, scores.n_items)[table["item"]]
    table["senior"] = table["rater"] % 2
    table[[*NAMES, "overall"]] += (0.1 * table["pages"] - table["senior"]).to_numpy()[:, None]
    return table


@pytest.mark.parametrize("best", ["high", "low"])
def test_formulas_recover_their_coefficients_and_idata_has_the_tables(panel, best):
    scores = read(with_covariates(panel[0]), covariates=["pages", "senior"], best=best)
    fit = bc.calibrate(scores, quality="~ pages", harshness="~ senior", **SHORT)
    estimate, lower, upper = fit.coefficients.to_numpy().T
    assert fit.engine == "gibbs"
    assert (abs(estimate - [0.1, scores.sign]) < z_limit(4) * (upper - lower) / 3.29).all()
    assert (scores.sign * fit.raters["harshness"].groupby(lambda j: j % 2).mean()).idxmax() == 1
    means = fit.idata["posterior"].to_dataset().mean(("chain", "draw"))
    tables = {"quality": fit.items, "harshness": fit.raters, "noise": fit.levels}
    for name, table in (tables | {"weight": fit.weights}).items():
        np.testing.assert_allclose(means[name], table[name], atol=1e-5)


@pytest.mark.slow
def test_the_rank_without_a_score_is_that_of_a_refit():
    table = as_table(CriteriaPanel(40, 10).sample(seed=1)[0])
    # The best item's first review is made a damning one, whose columns all agree.
    best = table.groupby("item")["overall"].mean().idxmax()
    row = table["item"].eq(best).idxmax()
    table.loc[row, [*NAMES, "overall"]] = 3
    fit, refit = (bc.calibrate(read(rows), seed=0) for rows in (table, table.drop(row)))
    odd = fit.surprises(0.002).query("item == @best and question == ''").iloc[0]
    assert odd["rater"] == table["rater"][row]
    # Two runs may order differently the items that lie within their Monte Carlo error.
    error = z_limit() * refit.quality_draws.std(axis=0).mean() * np.sqrt(2 / 200)
    ahead = refit.quality - refit.quality[best]
    assert (ahead > error).sum() < odd["rank_without"] <= (ahead > -error).sum()
    assert fit.items["rank"][best] > (ahead > -error).sum()


def test_a_backwards_rater_is_flagged_and_read_the_right_way(panel, fit):
    table, truth = as_table(panel[0]), panel[1].quality
    table.loc[table["rater"] == 5, [*NAMES, "overall"]] = 11 - table[[*NAMES, "overall"]]
    with pytest.warns(bc.ResultWarning, match="rater 5 run against"):
        turned = bc.calibrate(read(table), **SHORT)
    assert turned.raters.query("flag != ''")["flag"].to_dict() == {5: "backwards"}
    theirs = table.query("rater == 5")["item"]
    assert error(turned.quality[theirs], truth[theirs]) < error(
        turned.items["raw_mean"][theirs], truth[theirs]
    )


def test_a_tracks_shift_is_left_out_when_asked(panel):
    table, truth = as_table(panel[0]), panel[1].quality
    table["track"] = table["item"] % 2
    table[[*NAMES, "overall"]] += 3 * table[["track"]].to_numpy()
    fit = bc.calibrate(read(table, covariates=["track"]), adjust=["track"], **SHORT)
    gap = fit.quality.groupby(truth.index % 2).mean().diff()[1]
    assert abs(gap) < 3 * truth.std() * np.sqrt(4 / len(truth))
    effect = fit.effect("track", against=0).loc[1]
    assert abs(effect["difference"] - 3) < effect["upper"] - effect["lower"]


@pytest.mark.filterwarnings("ignore::bayescal.ResultWarning")
def test_raters_who_got_the_best_items_are_not_taken_for_generous():
    rng, items = np.random.default_rng(0), 120
    merit = np.sort(rng.standard_normal(items))
    item = np.repeat(np.arange(items), 3)
    table = pd.DataFrame({"item": item, "rater": item // 6 + np.tile(np.arange(3), items)})
    impression = merit[item] + 0.5 * rng.standard_normal(len(item))
    table[NAMES] = impression[:, None] + 0.5 * rng.standard_normal((len(item), 3))
    fit = bc.calibrate(bc.read_scores(table, criteria=NAMES), **SHORT)
    assert error(fit.quality, merit) < error(fit.items["raw_mean"], merit)
    assert fit.borrowed.corr(pd.Series(merit)) > 0.5


def test_other_rules_take_one_score_for_each_review(panel):
    scores, table = panel[0], as_table(panel[0])
    means = table.groupby("item")["overall"].mean()
    np.testing.assert_allclose(bc.calibrate(scores, model="mean").quality, means)
    alone = bc.calibrate(bc.read_scores(table, criteria=["rigour"], score="overall"), **SHORT)
    assert "one criterion" in alone.reason
    with pytest.raises(bc.DataError, match="criteria="):
        Criteria().fit(scores.combined)


def test_the_fit_has_what_a_fit_of_single_scores_has(fit, tmp_path):
    assert fit.select(10)["selected"].sum() == 10
    assert "Item 7" in fit.explain(7, 10)
    assert len(fit.next_reviews(10, n=5)) == 5
    assert fit.reliability([1, 3])["reliability"].is_monotonic_increasing
    assert fit.check_predictions().ok
    fit.save(tmp_path / "fit.nc")
    loaded = pickle.loads(pickle.dumps(bc.load(tmp_path / "fit.nc")))
    for name in "items", "raters", "criteria", "weights":
        pd.testing.assert_frame_equal(getattr(loaded, name), getattr(fit, name))
    pd.testing.assert_frame_equal(loaded.surprises(0.002), fit.surprises(0.002))


@pytest.mark.slow
def test_the_command_reads_and_reports_criteria(panel, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    as_table(panel[0]).to_csv("reviews.csv", index=False)
    flags = "--criteria novelty,rigour,clarity --score overall --accept 9 --draws 100"
    outputs = "--out items.csv --report page.html"
    result = CliRunner().invoke(app, f"calibrate reviews.csv {flags} {outputs}".split())
    assert result.exit_code == 0, result.output
    assert set(NAMES) < set(pd.read_csv("items.csv"))
    assert "clarity" in (tmp_path / "page.html").read_text("utf-8")


def awkward(items, raters, **options):
    """Return blocks of items and raters, with levels of expertise and a covariate."""
    design, _ = bc.simulate.Panel(
        items, raters, 2, assignment="blocks", blocks=2, noise={"low": 0.9, "high": 0.5}
    ).sample(seed=0)
    table = as_table(CriteriaPanel(items, raters, 2, **options).sample(seed=0)[0])
    table = table.assign(**design.to_frame()[["rater", "expertise"]], week=table.index % 3 > 0)
    overall = {"score": "overall"} if "overall" in table else {}
    names = options.get("weights", NAMES)
    table = table.assign(
        pages=table["item"] % 5, track=table["item"] % 3, senior=table["rater"] % 2
    )
    covariates = ["week", "pages", "track", "senior"]
    return bc.read_scores(table, criteria=list(names), covariates=covariates, **overall)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "model"),
    [
        ({"blanks": 0.2}, Criteria(adjust=["week"])),
        (
            {"weights": {"a": 2, "b": 1}, "overall": False},
            Criteria(quality="~ pages + (1|track)", harshness="~ senior"),
        ),
    ],
    ids=["overall", "two criteria"],
)
def test_the_sampler_is_calibrated(options, model):
    run = {"draws": 150, "chains": 1, "tune": 60}
    result = bc.risk.sbc(model, awkward(12, 6, **options), trials=100, seed=0, options=run)
    assert "pool_sd" in result.table.index
    assert result.ok, result.explanation


@pytest.mark.slow
def test_nuts_starts_every_rater_as_sound():
    from pymc.initial_point import make_initial_point_fn

    model = Criteria().build(awkward(12, 6))
    start = make_initial_point_fn(
        model=model, jitter_rvs=set(model.free_RVs), return_transformed=False
    )
    assert np.array([start(seed)["slope"] for seed in range(20)]).min() > 0.8


class WithPages(Criteria):
    def terms(self, data):
        import pymc as pm

        return {"quality": pm.Normal("b") * data.covariate("pages").to_numpy()}


@pytest.mark.slow
def test_a_term_of_ones_own_is_what_a_formula_makes():
    scores = read(with_covariates(CriteriaPanel(24, 4).sample(seed=0)[0]), covariates=["pages"])
    own = WithPages().fit(scores, seed=0, draws=200, tune=200, chains=2)
    formula = Criteria(quality="~ pages").fit(scores, **SHORT)
    a, b = own.posterior.pooled("b"), formula.posterior.pooled("quality_coefficient")
    assert own.engine == "nuts"
    assert abs(a.mean() - b.mean()) < z_limit() * b.std() * np.sqrt(2 / 100)
    assert own.criteria.shape == formula.criteria.shape


@pytest.mark.slow
def test_the_model_conforms():
    # NUTS cannot cross between a rater's slopes, so each rater has enough reviews to settle theirs.
    scores = awkward(32, 4, blanks=0.1, correlation=0.7)
    # It also diverges far out in the tail of this prior, which a smaller scale seldom reaches.
    model = Criteria(adjust=["week"], priors={"pool_ratio": bc.Prior("HalfCauchy", beta=0.02)})
    # A shorter run of NUTS visits the small values of `item_profile_sd` too seldom.
    bc.testing.check_model(model, scores, draws=1000)


@pytest.mark.parametrize(
    "options", [{"weights": {"a": 1}}, {"weights": {"a": 0, "b": 0}}, {"blanks": 1}, {"raters": 2}]
)
def test_the_simulator_refuses_bad_options(options):
    with pytest.raises(bc.DataError):
        CriteriaPanel(**options)


def test_the_simulators_truth_is_the_mean_of_many_reviews():
    scores, truth = CriteriaPanel(items=5, raters=400, per_item=400).sample(seed=0)
    reviews = as_table(scores).groupby("item")[[*NAMES, "overall"]]
    gap = reviews.mean() - truth.criteria.assign(overall=truth.quality)
    assert (gap.abs() < 4 * reviews.sem()).all(axis=None)
