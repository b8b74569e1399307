import pandas as pd
import pytest

import bayescal as bc
from bayescal.review import Mean, Monotone, Offset, Robust, ZScore
from bayescal.review.calibrate import _choose
from tests.review.handmade import scores_of

pytestmark = pytest.mark.filterwarnings("ignore::bayescal.ConvergenceWarning")


def panel(*sizes, **options):
    return bc.simulate.Panel(*sizes, **options).sample(seed=0)[0]


@pytest.mark.parametrize(
    ("scores", "reason"),
    [
        (lambda: panel(), "how each rater uses the scale"),
        (lambda: panel(10, 5), "how each rater uses the scale"),
        (lambda: panel(51_000, 10, 4), "how each rater uses the scale"),
        (lambda: panel(60, 5, 1), "no item has two scores"),
        (lambda: scores_of(*[(n // 2, n, n % 5) for n in range(60)]), "100% of the raters"),
        (lambda: panel(60, 90), "too few scores to show more"),
    ],
)
def test_one_default_serves_every_size_and_says_what_it_can_learn(scores, reason):
    rule, why = _choose(scores())
    assert rule == Robust()
    assert reason in why


def test_a_path_a_frame_and_scores_give_one_fit_which_says_why(tmp_path):
    frame = panel(10, 5).to_frame().astype({"item": str, "rater": str})
    frame.to_csv(tmp_path / "scores.csv", index=False)
    sources = frame, tmp_path / "scores.csv", bc.read_scores(frame)
    first, *others = (bc.calibrate(source, seed=0, draws=50) for source in sources)
    assert first.reason.startswith("Robust was chosen")
    assert first.posterior.draws["quality"].shape[1] == 50
    for other in others:
        pd.testing.assert_series_equal(first.quality, other.quality)


@pytest.mark.parametrize(
    ("model", "expected"), [("OFFSET", Offset()), ("z_score", ZScore()), (Mean(), Mean())]
)
def test_a_model_is_a_rule_or_its_name(model, expected):
    assert bc.calibrate(panel(10, 5), model=model, seed=0, progressbar=False).rule == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "median"}, "Choose from: offset, affine, monotone"),
        ({"model": Offset}, "such as Offset"),
        ({"model": "mean", "draws": 10}, "does not sample, so drop draws="),
    ],
)
def test_bad_choices_are_refused(options, message):
    with pytest.raises(bc.DataError, match=message):
        bc.calibrate(panel(10, 5), **options)


def test_under_offsets_equal_means_from_the_same_raters_tie():
    given = {"a": (5, 4, 5), "b": (4, 3, 4), "c": (3, 4, 4), "d": (4, 4, 3), "e": (2, 2, 3)}
    scores = scores_of(*((i, r, s) for i, row in given.items() for r, s in enumerate(row)))
    fit = bc.calibrate(scores, model="offset", seed=0)
    assert fit.items["rank"].tolist() == [1, 2, 2, 2, 5]
    with pytest.warns(bc.ResultWarning, match="3 items tie exactly"):
        assert fit.select(2)["tied"].tolist() == [False, True, True, True, False]
    assert not Monotone().fit(scores, seed=0).select(2)["tied"].any()


@pytest.mark.parametrize("model", [None, "offset", "mean"])
def test_a_readers_keyword_is_sent_to_the_reader(model):
    with pytest.raises(bc.DataError, match=r"scale=.*bayescal\.read_scores"):
        bc.calibrate(panel(10, 5), model=model, scale=range(1, 11))


def test_nested_candidates_and_a_starved_loo_are_refused():
    fit = bc.calibrate(panel(10, 5), seed=0, draws=5)
    with pytest.raises(bc.DataError, match="one flat list"):
        fit.select(1, among=[[1, 2], [3]])
    with pytest.raises(bc.DataError, match="Raise draws="):
        fit.loo()


@pytest.mark.parametrize("output", ["save", "report"])
def test_an_output_does_not_replace_the_input(tmp_path, output):
    path = tmp_path / "scores.csv"
    panel(10, 5).to_frame().to_csv(path, index=False)
    before = path.read_bytes()
    with pytest.raises(bc.DataError, match="replace a table"):
        getattr(bc.calibrate(path, seed=0), output)(path)
    assert path.read_bytes() == before
