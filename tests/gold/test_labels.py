import pickle

import numpy as np
import pandas as pd
import pytest

import bayescal as bc
from tests.gold.judges import QUICK, judged

pytestmark = pytest.mark.filterwarnings("ignore::bayescal.ConvergenceWarning", "ignore:With 3")

FRAME, TRUTH = judged()
GOLD = TRUTH.sample(150, random_state=0)
REST = TRUTH.drop(GOLD.index)


def read(frame=FRAME, **options):
    return bc.read_labels(frame, covariates=["system", "prompt"], **options)


def log_loss(fit, truth):
    proba = fit.proba.loc[truth.index]
    return -np.log(proba.to_numpy()[proba.columns.to_numpy() == truth.to_numpy()[:, None]]).mean()


@pytest.fixture(scope="module")
def plain():
    return bc.aggregate(read(), **QUICK)


@pytest.fixture(scope="module")
def corrected():
    return bc.aggregate(read(gold=GOLD, gold_is_random=True), **QUICK)


@pytest.fixture(scope="module")
def refereed():
    """Three experts rated 150 items. One dissents on ten of them, and another skipped five."""
    experts = [GOLD.rename("label").rename_axis("item").reset_index() for _ in range(3)]
    experts[0].loc[:9, "label"] = experts[0]["label"].map({"safe": "toxic", "toxic": "safe"})
    experts[1] = experts[1][5:]
    theirs = pd.concat(frame.assign(rater=f"expert {n}") for n, frame in enumerate(experts))
    alone = pd.DataFrame({"item": [5000], "rater": "expert 0", "label": "toxic"})
    frame = pd.concat([FRAME, theirs, alone], ignore_index=True)
    return bc.aggregate(read(frame, reference=theirs["rater"].unique()), **QUICK)


def test_random_gold_corrects_the_answers(plain, corrected):
    assert (corrected.labels[GOLD.index] == GOLD).all()
    assert log_loss(corrected, REST) < log_loss(plain, REST) / 2
    assert (corrected.labels[REST.index] != REST).sum() < (
        plain.labels[REST.index] != REST
    ).sum() / 2


def test_random_gold_corrects_the_raters(plain, corrected):
    right = (FRAME["label"] == FRAME["item"].map(TRUTH)).groupby(FRAME["rater"]).mean()
    assert (plain.raters["accuracy"].idxmin(), corrected.raters["accuracy"].idxmax()) == (
        "keen",
    ) * 2
    raters = corrected.raters
    error = (raters["upper"] - raters["lower"]) / (2 * 1.645)
    assert ((raters["accuracy"] - right).abs() < 3 * error).all()
    assert corrected.confusion.loc[("first", "safe"), "toxic"] > 0.2


def test_random_gold_finds_the_safer_system_where_the_judges_do_not(plain, corrected):
    options = {"by": "system", "groups": ("A", "B"), "paired_on": "prompt"}
    assert plain.rate_difference("toxic", **options)["upper"] < 0
    gap, lower, upper = corrected.rate_difference("toxic", **options)
    assert abs(gap - 0.1) < (upper - lower) / (2 * 1.645) * 3
    rates = corrected.rate("toxic", by="system")
    assert list(rates.columns) == ["rate", "lower", "upper", "n", "n_gold", "worth"]
    assert (rates["n"].tolist(), rates["n_gold"].sum()) == ([500, 500], 150)
    assert gap == pytest.approx(rates["rate"]["A"] - rates["rate"]["B"])


def test_a_rate_says_what_it_assumes(plain, corrected):
    assert "random sample" in corrected.rate("toxic").attrs["assumes"]
    for result in (plain.rate("toxic"), plain.rate_difference("toxic", by="system")):
        assert "model is right" in repr(result)
        assert "gold_is_random" in result.attrs["assumes"]
    rate = plain.rate("toxic")["rate"].item()
    assert rate == pytest.approx(plain.proba["toxic"].mean(), abs=0.005)


def test_designed_gold_goes_from_the_list_to_valid_rates(plain, tmp_path):
    plan = plain.sample_gold(100, by="system")
    data = read(gold=TRUTH[plan.index], gold_chance=plan["chance"])
    fit = bc.aggregate(data, ci_prob=0.997, **QUICK)
    rates = fit.rate("toxic", by="system")
    assert rates["n_gold"].tolist() == [50, 50]
    assert ((rates["lower"] < [0.3, 0.2]) & (rates["upper"] > [0.3, 0.2])).all()
    assert "99.7% intervals" in rates.attrs["assumes"]
    fit.save(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(bc.load(tmp_path / "fit.nc").rate("toxic", by="system"), rates)


def test_groups_rates_are_not_stretched_apart_by_the_calibration():
    rng, is_b = np.random.default_rng(0), np.arange(4000) % 2
    truth = rng.random(4000) < 0.5 - 0.3 * is_b
    items = pd.DataFrame({"item": range(4000), "system": is_b})
    frame = pd.concat(
        items.assign(rater=at, label=truth ^ (rng.random(4000) < 0.1)) for at in "abc"
    )
    fit = bc.aggregate(bc.read_labels(frame, covariates=["system"]), **QUICK)
    gap = fit.rate_difference(True, by="system")["difference"]
    assert abs(gap - 0.3) < 3 * np.sqrt((0.25 + 0.16) / 2000)


@pytest.mark.parametrize("gold", [None, pd.Series("ok", range(20))], ids=["no gold", "gold"])
def test_a_class_that_nobody_chose_may_be_absent(gold):
    frame = pd.DataFrame({"item": np.arange(150) // 3, "rater": list("abc") * 50, "label": "ok"})
    data = bc.read_labels(frame, classes=["ok", "bad"], gold=gold, gold_is_random=gold is not None)
    _, lower, upper = bc.aggregate(data, **QUICK).rate("bad").iloc[0, :3]
    assert lower == pytest.approx(0)
    assert 0.04 < upper < 0.2


def test_a_plain_vote_has_a_rate_only_with_random_gold():
    with pytest.raises(bc.DataError, match="no posterior"):
        bc.aggregate(read(), model="majority-vote").rate("toxic")
    vote = bc.aggregate(read(gold=GOLD, gold_is_random=True), model="majority-vote", seed=0)
    rate, lower, upper = vote.rate("toxic").iloc[0, :3]
    assert abs(rate - 0.25) < (upper - lower) / (2 * 1.645) * 3


@pytest.mark.slow
def test_gold_that_is_outvoted_is_warned_of_and_heads_the_report(tmp_path):
    with pytest.warns(bc.ResultWarning, match="contradicts the fit.*gold_is_random"):
        fit = bc.aggregate(read(gold=GOLD), **QUICK)
    page = fit.report(tmp_path / "page.html", anonymize=True).read_text("utf-8")
    assert "contradicts" in page[: page.index("</header>")]
    assert "keen" not in page


def test_gold_that_agrees_with_the_fit_is_not(recwarn):
    frame, truth = judged(fooled=0)
    for gold in (truth[:150], truth[truth == "toxic"][:60]):
        bc.aggregate(read(frame, gold=gold), **QUICK)
    assert not [one for one in recwarn if "contradicts" in str(one.message)]


def test_reference_raters_are_never_outvoted(plain, refereed):
    decided = GOLD[5:]
    assert (plain.labels[decided.index] != decided).sum() > 10
    assert (refereed.labels[decided.index] == decided).all()
    assert refereed.labels[5000] == "toxic"
    assert refereed.items["reference"].sum() == 151
    assert log_loss(refereed, REST) < log_loss(plain, REST) / 2
    assert refereed.raters.loc["expert 2", "accuracy"] > 0.95


def test_reference_raters_keep_their_own_accuracy(refereed):
    experts = refereed.raters.filter(like="expert", axis=0)
    assert (experts["lower"] > refereed.raters.loc["first", "upper"]).all()
    assert not refereed.raters["flag"].any()
    assert "reference rater saw the item" in refereed.rate("toxic").attrs["assumes"]


def test_the_first_stage_owes_nothing_to_random_gold(plain, corrected):
    np.testing.assert_array_equal(corrected._uncalibrated, plain._uncalibrated)


def test_periods_are_judged_against_the_corrected_answers(corrected):
    table = corrected.raters_by("system")
    assert set(table.index[table["changed"]]) >= {("first", "B"), ("second", "B"), ("third", "B")}


def test_the_others_settle_a_tie_among_the_reference_raters(refereed):
    tied = GOLD[:5]
    assert (refereed.items.loc[tied.index, "probability"] < 1).all()
    assert (refereed.labels[tied.index] == tied).sum() >= 4


def test_any_rule_defers_to_the_reference():
    labels = bc.aggregate(read(reference=["keen"]), model="majority-vote").labels
    assert (labels == FRAME[FRAME["rater"] == "keen"].set_index("item")["label"]).all()


def test_new_items_are_corrected_too(corrected, refereed):
    again = corrected.predict(FRAME).proba.loc[REST.index]
    np.testing.assert_allclose(again, corrected.proba.loc[REST.index], atol=0.02)
    new = pd.DataFrame({"item": 1, "rater": ["first", "keen", "stranger", "expert 1"]})
    assert refereed.predict(new.assign(label=["safe"] * 3 + ["toxic"])).labels[1] == "toxic"


@pytest.mark.parametrize("name", ["corrected", "refereed"])
def test_it_survives_saving_and_pickling(name, request, tmp_path):
    fit = request.getfixturevalue(name)
    fit.save(tmp_path / "fit.nc")
    for copy in (bc.load(tmp_path / "fit.nc"), pickle.loads(pickle.dumps(fit))):
        pd.testing.assert_frame_equal(copy.proba, fit.proba)
        pd.testing.assert_frame_equal(copy.raters, fit.raters)
        pd.testing.assert_frame_equal(copy.rate("toxic"), fit.rate("toxic"))


@pytest.mark.slow
def test_the_first_stage_can_still_be_checked(refereed, corrected, tmp_path):
    assert refereed.idata["posterior"].sizes["modelled_rater"] == 4
    assert refereed.add_log_likelihood()["log_likelihood"].sizes["item"] == 1000
    assert corrected.check_gold()["accuracy"] > corrected.check_gold()["vote_accuracy"]
    assert "reference raters" in refereed.report(tmp_path / "page.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gold": GOLD[:5], "gold_is_random": True}, "too little gold"),
        ({"gold": GOLD[GOLD == "safe"], "gold_is_random": True}, "of one class, 'safe'"),
        ({"reference": FRAME["rater"].unique()}, "every rater"),
    ],
)
def test_bad_gold_is_refused(options, message):
    with pytest.raises(bc.DataError, match=message):
        bc.aggregate(read(**options))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.rate("rude"), "no class 'rude'"),
        (lambda fit: fit.rate("toxic", by="model"), "covariates="),
        (lambda fit: fit.rate("toxic", by="prompt"), "at least 2 gold items"),
        (lambda fit: fit.rate_difference("toxic", by="prompt"), "must name the two groups"),
        (lambda fit: fit.rate_difference("toxic", by="system", groups=("A", "C")), "no group 'C'"),
        (lambda fit: fit.rate_difference("toxic", by="system", groups=("A", "A")), "twice"),
        (lambda fit: fit.rate_difference("toxic", by="system", paired_on="system"), "be paired"),
    ],
)
def test_bad_requests_for_a_rate_are_refused(corrected, call, message):
    with pytest.raises(bc.DataError, match=message):
        call(corrected)
