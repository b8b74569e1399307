"""How scores differ with a covariate, allowing for which items and raters they came from.

The fit's own qualities would understate a difference between items, since they are drawn toward
one mean that knows no groups. So the groups get means of their own, by generalised least squares
under the fit's variances of items, raters and noise.
"""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special
from scipy.sparse.linalg import cg

from bayescal.core.errors import DataError
from bayescal.core.types import Codes, Floats
from bayescal.core.wording import listed, quoted
from bayescal.data import Scores
from bayescal.review.structure import marks

_MOST_PLAIN_NUMBERS = 10
_BINS = 5
_MOST_GROUPS = 200
# Raters who agree exactly would leave the equations without a solution.
_LEAST_NOISE_SHARE = 1e-4


def effect_table(
    scores: Scores, variance: Floats, name: Hashable, by: Hashable | None, against: Any, tail: float
) -> pd.DataFrame:
    """Return the table of `ScoreFit.effect`, given the variances of items, raters and noise.

    `tail` is the quantile at which the intervals end.
    """
    names = [name] if by is None else [by, name]
    if by == name:
        raise DataError(f"by= must name another covariate than {quoted(name)}.")
    columns = pd.concat([_grouped(scores, each) for each in names], axis=1)
    stated = columns.notna().all(axis=1).to_numpy()
    groups = columns[stated].groupby(names, observed=True)
    counts = groups.size()
    if not 2 <= counts.index.get_level_values(-1).nunique() <= len(counts) <= _MOST_GROUPS:
        raise DataError(
            f"An effect needs from 2 to {_MOST_GROUPS} groups to compare, and {listed(names)} "
            f"gives {len(counts):,}."
        )
    kept = scores.subset(stated)
    means, covariance = _group_means(kept, groups.ngroup().to_numpy(), variance)
    owners = {"item": kept.n_items, "rater": kept.n_raters, "rating": len(kept)}
    freedom = max(min(owners[scores.covariates[each].owner] for each in names) - len(counts), 1)

    def estimate(contrasts: Floats, title: str, prefix: str = "") -> dict[str, Floats]:
        middle = contrasts @ means
        error = np.sqrt(np.maximum((contrasts @ covariance * contrasts).sum(axis=1), 0))
        reach = special.stdtrit(freedom, tail) * error
        return {title: middle, f"{prefix}lower": middle - reach, f"{prefix}upper": middle + reach}

    contrasts = _contrasts(counts, against)
    table = estimate(contrasts, "difference")
    if by is not None:
        table |= estimate(contrasts - _of_first(contrasts, counts.index), "gap", "gap_")
    return pd.DataFrame(table | {"n": counts.to_numpy()}, index=counts.index)


def _grouped(scores: Scores, name: Hashable) -> pd.Series:
    """Return a covariate by rating, with many different numbers put in a few bins."""
    values = scores.covariate(name, of="rating")
    if values.dtype.kind in "iuf" and values.nunique() > _MOST_PLAIN_NUMBERS:
        return pd.qcut(values, _BINS, duplicates="drop")
    return values


def _group_means(scores: Scores, group: Codes, variance: Floats) -> tuple[Floats, Floats]:
    """Return each group's mean score, and the covariance of those estimates."""
    items, raters, noise = variance
    noise = max(noise, _LEAST_NOISE_SHARE * variance.sum())
    parts = (scores.item, items), (scores.rater, raters)
    effects = sparse.vstack([marks(codes) * np.sqrt(part / noise) for codes, part in parts]).T
    system = effects.T @ effects + sparse.eye_array(effects.shape[1])
    scaling = sparse.diags_array(1 / system.diagonal())
    members = marks(group).T
    # By Woodbury's identity, each group's indicator under the inverse covariance of the scores.
    weighted = (
        (column - effects @ cg(system, effects.T @ column, M=scaling, rtol=1e-10)[0]) / noise
        for column in (group == np.arange(members.shape[1])[:, None]).astype(float)
    )
    centre = scores.score.mean()
    sums = np.array([[*(row @ members), row @ (scores.score - centre)] for row in weighted])
    covariance = np.linalg.inv(sums[:, :-1])
    return centre + covariance @ sums[:, -1], covariance


def _contrasts(counts: pd.Series, against: Any) -> Floats:
    """Return the rows that take each group less the average, or less the value `against`."""
    values = counts.index.get_level_values(-1)
    outer = pd.factorize(counts.index.get_level_values(0))[0] * (counts.index.nlevels > 1)
    if against is None:
        # The same mix of values for every outer group, so that their differences compare.
        weights = counts.groupby(level=-1, observed=True).transform("sum").to_numpy()
    elif against in values:
        weights = np.asarray(values == against)
    else:
        raise DataError(
            f"against= must be one of {listed(values.unique())}, not {quoted(against)}."
        )
    baseline = (outer[:, None] == outer) * weights
    with np.errstate(invalid="ignore"):  # an outer group that lacks `against` has no answer
        return np.eye(len(counts)) - baseline / baseline.sum(axis=1, keepdims=True)


def _of_first(contrasts: Floats, index: pd.Index) -> Floats:
    """Return for each row the contrast of the same value in the first outer group."""
    first = index.get_indexer([(index[0][0], value) for _, value in index])
    return np.where(first[:, None] < 0, np.nan, contrasts[first])
