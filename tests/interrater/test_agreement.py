import krippendorff
import numpy as np
import pandas as pd
import pytest
from statsmodels.stats import inter_rater

import bayescal as bc
from bayescal.interrater import breakdown


def long(wide):
    frame = pd.DataFrame(wide).rename_axis(index="item", columns="rater")
    return frame.stack().dropna().rename("value").reset_index()


def labels(wide, **options):
    return bc.read_labels(long(wide).astype({"value": int}), label="value", **options)


def table_of(n_items, n_raters, seed, missing=0.0):
    """Items by raters: noisy readings of a grade, on a scale with uneven steps."""
    rng = np.random.default_rng(seed)
    grade = rng.normal(size=(n_items, 1)) + rng.normal(0, 0.6, (n_items, n_raters))
    wide = np.array([1.0, 2, 3, 7])[np.digitize(grade, [-0.8, 0.3, 1])]
    return np.where(rng.random(wide.shape) < missing, np.nan, wide)


@pytest.mark.parametrize("level", ["nominal", "ordinal", "interval"])
def test_alpha_matches_the_krippendorff_package_on_ragged_data(level):
    wide = table_of(80, 5, seed=0, missing=0.5)
    expected = krippendorff.alpha(wide.T, level_of_measurement=level)
    for data in (labels(wide), bc.read_scores(long(wide), score="value")):
        found = bc.agreement(data, level=level).table.loc["alpha", "estimate"]
        assert found == pytest.approx(expected)


def test_kappas_match_statsmodels():
    wide = table_of(60, 4, seed=1)
    found = bc.agreement(labels(wide))
    fleiss = inter_rater.fleiss_kappa(inter_rater.aggregate_raters(wide)[0])
    assert found.table.loc["fleiss_kappa", "estimate"] == pytest.approx(fleiss)
    counts = pd.crosstab(wide[:, 1], wide[:, 3]).to_numpy()
    assert found.pairs.loc[(1, 3), "kappa"] == pytest.approx(inter_rater.cohens_kappa(counts).kappa)
    assert found.pairs.loc[(1, 3), "percent"] == pytest.approx((wide[:, 1] == wide[:, 3]).mean())
    weighted = inter_rater.cohens_kappa(counts, weights=np.array([1, 2, 3, 7]), wt="quadratic")
    pairs = bc.agreement(labels(wide), level="interval").pairs
    assert pairs.loc[(1, 3), "kappa"] == pytest.approx(weighted.kappa)


def test_the_ragged_example_of_gwets_handbook():
    rows = ["11.1", "2232", "3333", "3333", "2222", "1234", "4444", "1121", "2222", ".555", "..11"]
    wide = [[np.nan if cell == "." else int(cell) for cell in row] for row in [*rows, "..3."]]
    found = bc.agreement(labels(wide)).table["estimate"]
    assert found.tolist() == pytest.approx([0.818, 0.743, 0.761, 0.775], abs=5e-4)


def test_icc_matches_an_analysis_of_variance():
    from scipy.stats import f_oneway

    wide = table_of(50, 4, seed=2, missing=0.3)
    groups = [row[~np.isnan(row)] for row in wide if not np.isnan(row).all()]
    n = np.array([len(group) for group in groups])
    f, per_item = f_oneway(*groups).statistic, (n.sum() - n @ n / n.sum()) / (len(n) - 1)
    found = bc.agreement(bc.read_scores(long(wide), score="value")).table
    assert found.loc["icc", "estimate"] == pytest.approx((f - 1) / (f - 1 + per_item))


@pytest.mark.parametrize("level", ["nominal", "interval"])
def test_with_two_raters_each_agrees_with_the_rest_as_the_pair_does(level):
    found = bc.agreement(labels(table_of(70, 2, seed=3, missing=0.2)), level=level)
    np.testing.assert_allclose(found.raters, np.repeat(found.pairs.to_numpy(), 2, axis=0))


def test_a_rater_who_never_varies_agrees_only_by_chance():
    wide = table_of(100, 4, seed=4, missing=0.2)
    wide[:, 0] = 2
    raters = bc.agreement(labels(wide)).raters
    assert raters.loc[0, "kappa"] == pytest.approx(0, abs=1e-9)
    assert (raters.loc[1:, "lower"] > 0).all()


@pytest.mark.parametrize("level", ["nominal", "interval"])
def test_the_intervals_cover_nine_times_in_ten(level):
    def rows(n_items, seed):
        score = table_of(n_items, 3, seed).ravel()
        data = bc.Scores.from_codes(*np.divmod(np.arange(len(score)), 3), score)
        found = bc.agreement(data, level=level)
        parts = [found.table.to_numpy(), found.pairs.iloc[:1, 2:], found.raters.iloc[:1, 2:]]
        return np.vstack(parts)

    trials, truth = 150, rows(50_000, seed=0)[:, 0]
    found = np.array([rows(60, seed) for seed in range(1, trials + 1)])
    covered = ((found[..., 1] <= truth) & (truth <= found[..., 2])).mean(axis=0)
    assert np.abs(covered - 0.9).max() < 3 * np.sqrt(0.09 / trials)


def test_perfect_agreement_on_a_few_items_is_not_certain():
    table = bc.agreement(labels([[1, 1], [2, 2]] * 5)).table
    assert (table["estimate"] == 1).all()
    assert table["lower"].between(0.3, 0.8).all()


def test_answers_that_never_vary_have_no_alpha():
    found = bc.agreement(labels([[1, 1]] * 5, classes=[1, 2]))
    assert np.isnan(found.table.loc["alpha", "estimate"])
    assert "undefined" in repr(found)


@pytest.mark.filterwarnings("ignore:Found 90")
def test_agreeing_with_oneself_does_not_count():
    once = long(table_of(30, 3, seed=5))
    twice = bc.read_labels(
        pd.concat([once, once.assign(value=1.0)]), label="value", duplicates="keep"
    )
    with pytest.warns(bc.DataWarning, match="90 repeats"):
        found = bc.agreement(twice)
    pd.testing.assert_frame_equal(
        found.table, bc.agreement(bc.read_labels(once, label="value")).table
    )


def test_too_many_pairs_are_cut_to_the_busiest_raters(monkeypatch):
    monkeypatch.setattr(breakdown, "_MOST_CELLS", 200)
    wide = table_of(40, 8, seed=6)
    wide[20:, :4] = np.nan
    with pytest.warns(bc.ResultWarning, match="busiest"):
        pairs = bc.agreement(labels(wide)).pairs
    assert pairs["n"].tolist() == [40] * 6


@pytest.mark.parametrize(
    ("wide", "level", "message"),
    [
        ([[1], [2], [1]], None, "needs two raters"),
        ([[1, np.nan], [np.nan, 2]], None, "No item was rated by two"),
        ([[1, 2], [2, 2]], "ratio", "must be one of"),
    ],
)
def test_bad_input_is_refused(wide, level, message):
    with pytest.raises(bc.DataError, match=message):
        bc.agreement(labels(wide), level=level)


def test_ci_prob_reaches_every_interval():
    labels, _ = bc.simulate.Crowd(400, {"all": 3}, {"all": 0.8}).sample(seed=0)
    half, most = (bc.agreement(labels, ci_prob=p) for p in (0.5, 0.95))
    for name in "table", "raters", "pairs":
        narrow, wide = (getattr(found, name).eval("upper - lower") for found in (half, most))
        np.testing.assert_allclose(wide / narrow, 1.96 / 0.6745, rtol=0.01)
    assert "95% interval" in most.explanation
