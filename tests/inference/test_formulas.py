"""A formula's numbers against columns made by hand, and every way to get one wrong."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import bayescal as bc
from bayescal.inference.formulas import covariates_of, regression

PAGES = np.array([3.0, 9, 4, 12, 7, 5])
TRACK = np.array(["b", "a", "a", "c", "b", "c"])


@pytest.fixture(scope="module")
def scores():
    item, rater = np.divmod(np.arange(18), 3)
    frame = pd.DataFrame({"item": item, "rater": rater, "score": (item * rater) % 7})
    columns = {
        "pages": PAGES[item],
        "page count": PAGES[item],
        "track": TRACK[item],
        "year": 2026,
        "minutes": np.arange(18.0),
        "gap": np.where(item == 2, np.nan, item),
    }
    return bc.read_scores(frame.assign(**columns), covariates=list(columns))


def of_quality(formula, scores, unit=1.0):
    return regression("quality", formula, scores, ("item",), unit)


@pytest.mark.parametrize(
    ("formula", "columns"),
    [
        ("~ pages", {"pages": PAGES}),
        ("pages", {"pages": PAGES}),
        ("~ 0 + `page count`", {"page count": PAGES}),
        (
            "~ np.log(pages) + sqrt(pages)",
            {"np.log(pages)": np.log(PAGES), "sqrt(pages)": PAGES**0.5},
        ),
        ("~ track", {"track[b]": TRACK == "b", "track[c]": TRACK == "c"}),
        ("~ pages + I(pages > 6)", {"pages": PAGES, "I(pages > 6)": PAGES > 6}),
        ("~ I((pages - 1) / (pages+1))", {"I((pages - 1) / (pages+1))": (PAGES - 1) / (PAGES + 1)}),
        ("~ log(abs(2 * (pages - 1)))", {"log(abs(2 * (pages - 1)))": np.log(2 * PAGES - 2)}),
        ("~ pages:log(pages)", {"pages:log(pages)": PAGES * np.log(PAGES)}),
    ],
)
def test_the_term_is_the_coefficients_times_the_users_columns(formula, columns, scores):
    found = of_quality(formula, scores, unit=2.5)
    assert found.predictors == tuple(columns)
    point = {"quality_beta": np.arange(1.0, len(columns) + 1)}
    expected = found.coefficients(np, point) @ np.array(list(columns.values()), float)
    np.testing.assert_allclose(found.value(np, point), expected - expected.mean(), atol=1e-12)


def test_an_effect_by_group_has_one_value_for_each_group(scores):
    found = of_quality("~ (1|track)", scores, unit=2)
    point = {"quality_group_sd": np.array([0.5]), "quality_group_z": np.array([1.0, 2, 3])}
    assert found.levels == ("track[a]", "track[b]", "track[c]")
    assert found.value(np, point).tolist() == [2, 1, 1, 3, 2, 3]
    assert found.coefficients(np, point).tolist() == [1]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("~ length", "'length'.*The covariates are 'pages'"),
        ("~ 1", "names no covariate.*'pages'"),
        ("~ pages +", "cannot be parsed.*'pages'"),
        ("score ~ pages", "nothing before the ~"),
        ("~ minutes", "cannot use 'minutes'"),
        ("~ gap", "'gap', which is blank for 1 item: 2"),
        ("~ year", "'year' does not vary"),
        ("~ pages + I(2 * pages)", "follows from 'pages'"),
        ("~ log(pages - 3)", "not finite"),
        ("~ (pages|track)", r"must be like \(1\|track\)"),
        ("~ (1|pages)", "6 groups for 6 items"),
        ("~ print(pages)", "no function 'print'"),
        ("~ np.load(pages)", "cannot be evaluated"),
    ],
)
def test_a_faulty_formula_is_refused_by_name(formula, message, scores):
    with pytest.raises(bc.DataError, match=message):
        of_quality(formula, scores)


def test_numbers_with_a_slip_among_them_do_not_become_a_coefficient_each():
    pages = [*map(str, range(59)), "12 pages"]
    frame = pd.DataFrame({"item": range(60), "rater": "a", "score": 1 + np.arange(60) % 5})
    scores = bc.read_scores(frame.assign(pages=pages), covariates=["pages"])
    with pytest.raises(bc.DataError, match=r"60 values of 'pages'.*'12 pages'.*\(1\|pages\)"):
        of_quality("~ pages", scores)


@pytest.mark.parametrize("formula", ["~ hour", "~ (1|hour)"])
def test_nothing_favours_the_left_where_there_are_no_sides(formula):
    frame = pd.DataFrame({"winner": list("abcabc"), "loser": list("bcacab"), "hour": [1, 2, 3] * 2})
    data = bc.read_comparisons(frame, covariates=["hour"])
    with pytest.raises(bc.DataError, match="would favour the left side"):
        regression("advantage", formula, data, ("rating",), 1.0)


def test_the_columns_to_read_come_from_the_model_and_the_options():
    model = SimpleNamespace(quality="~ np.log(pages) + (1|track)", noise="~ +", harshness=None)
    parts = ["quality", "noise", "harshness"]
    assert covariates_of(model, {"harshness": "~ `a b`"}, parts) == ["a b", "pages", "track"]
    assert covariates_of("robust", {}, parts) == []


def test_what_each_side_has_anew_is_no_covariate_of_the_items():
    frame = pd.DataFrame({"left": list("aab"), "right": list("bcc"), "winner": list("acb")})
    frame = frame.assign(left_length=[1, 2, 3], right_length=[4, 5, 6])
    data = bc.read_comparisons(frame, covariates=["length"])
    with pytest.raises(bc.DataError, match="varies within an item"):
        regression("quality", "~ length", data, ("item",), 1.0)
