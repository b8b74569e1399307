import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayescal as bc
from tests.gold.judges import QUICK
from tests.support import FALSE_ALARM

pytestmark = pytest.mark.filterwarnings("ignore::bayescal.BayescalWarning")


def readers(seed, n_items=200, n_raters=12):
    """Every reader reads every case. Both vary, and fellows are one log odds more sensitive."""
    rng = np.random.default_rng(seed)
    ill, fellow = rng.random(n_items) < 0.4, np.arange(n_raters) % 2
    odds = rng.normal(0, 0.8, (n_items, 1)) + rng.normal(0.5 + fellow, 0.6)
    said = rng.random(odds.shape) < np.where(ill[:, None], special.expit(odds), 0.1)
    item, rater = np.indices(odds.shape).reshape(2, -1)
    columns = {"item": item, "rater": rater, "label": said.ravel() * 1, "fellow": fellow[rater]}
    return pd.DataFrame(columns), pd.Series(ill * 1)


FRAME, TRUTH = readers(0)
RIGHT = FRAME["label"] == FRAME["item"].map(TRUTH)


@pytest.mark.parametrize("is_random", [False, True])
def test_with_all_the_gold_the_raters_are_as_counted_in_tables_and_draws(is_random):
    fit = bc.aggregate(bc.read_labels(FRAME, gold=TRUTH, gold_is_random=is_random), **QUICK)
    ill, draws = FRAME["item"].map(TRUTH) == 1, fit.idata["posterior"]
    for table, kept in (
        (fit.raters["accuracy"], ill | ~ill),
        (fit.sensitivity(1), ill),
        (fit.specificity(1), ~ill),
    ):
        counted = RIGHT[kept].groupby(FRAME["rater"]).mean()
        np.testing.assert_allclose(pd.DataFrame(table).iloc[:, 0], counted, atol=0.01)
    np.testing.assert_allclose(
        draws["accuracy"].mean(["chain", "draw"]), fit.raters["accuracy"], atol=1e-3
    )
    matrices = draws["confusion"].mean(["chain", "draw"]).to_numpy().reshape(-1, 2)
    np.testing.assert_allclose(matrices, fit.confusion, atol=4 * 0.06 / np.sqrt(200))


def test_without_gold_it_is_the_models_matrix_at_the_fits_ci_prob():
    fit = bc.aggregate(FRAME.drop(columns="fellow"), ci_prob=0.5, **QUICK)
    table, draws = fit.sensitivity(1), fit.idata["posterior"]
    np.testing.assert_allclose(table["sensitivity"], fit.confusion.xs(1, level="truth")[1])
    for ours, theirs in [(fit.raters, draws["accuracy"])]:
        np.testing.assert_allclose(
            ours["lower"], theirs.quantile(0.25, ["chain", "draw"]), atol=1e-5
        )


@pytest.mark.slow
def test_intervals_by_group_cover_when_raters_and_items_are_samples():
    nodes, weights = np.polynomial.hermite_e.hermegauss(30)
    other, fellows = (np.average(special.expit(m + nodes), weights=weights) for m in (0.5, 1.5))
    covered = []
    for seed in range(60):
        frame, truth = readers(seed, n_items=80)
        data = bc.read_labels(frame, gold=truth, covariates=["fellow"])
        fit = bc.crowd.MajorityVote().fit(data, seed=0, ci_prob=0.7)
        gap = fit.sensitivity_difference(1, by="fellow", groups=(1, 0))
        group = fit.sensitivity(1, by="fellow").loc[1]
        covered.append(
            [
                row["lower"] < x < row["upper"]
                for row, x in ((gap, fellows - other), (group, fellows))
            ]
        )
    least, most = stats.binom.interval(1 - FALSE_ALARM, 60, 0.7)
    assert all(least <= count <= most for count in np.sum(covered, axis=0))


def test_bad_requests_are_refused():
    fit = bc.aggregate(bc.read_labels(FRAME, covariates=["fellow"]), model="majority-vote")
    with pytest.raises(bc.DataError, match="no class 'ill'"):
        fit.sensitivity("ill")
    with pytest.raises(bc.DataError, match="no covariate 'age'"):
        fit.specificity(1, by="age")
    with pytest.raises(bc.DataError, match=r"no group 2.*are 0, 1"):
        fit.specificity_difference(1, by="fellow", groups=(1, 2))
