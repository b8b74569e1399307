"""Covariates whose effect on scoring should not count as quality."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from bayescal.core.errors import DataError
from bayescal.core.types import Codes
from bayescal.core.wording import listed, quoted
from bayescal.data import Scores

#: A number with more values than this acts along a straight line.
MOST_NUMBERED_GROUPS = 8


@dataclass(frozen=True, eq=False)
class Adjustment:
    """One covariate, as the columns of a regression.

    Attributes
    ----------
    owner : str
        What it is constant over: ``"item"``, ``"rater"`` or ``"rating"``.
    labels : list of str
        A name for each column.
    columns : scipy.sparse.csr_array
        A row for each column, over the owners: marks of each group, or one standardised number.
    grouped : bool
        Whether the covariate makes groups, which may differ in the width of their scale too.
    """

    owner: str
    labels: list[str]
    columns: sparse.csr_array
    grouped: bool

    @classmethod
    def of(cls, data: Scores, name: Hashable) -> Self:
        """Read a covariate. Blanks make a group of their own, or stand at the numbers' mean."""
        data.covariate(name, of="rating")  # refuses an unknown name
        owner = data.covariates[name].owner
        values = data.covariate(name, of=owner)
        if values.nunique(dropna=False) < 2:
            raise DataError(
                f"{quoted(name)} has only one value, so there is nothing to adjust for."
            )
        if pd.api.types.is_numeric_dtype(values) and values.nunique() > MOST_NUMBERED_GROUPS:
            numbers = values.astype(float)
            if np.isinf(numbers).any():
                raise DataError(
                    f"{quoted(name)} has an infinite value, so it cannot be adjusted for."
                )
            standard = ((numbers - numbers.mean()) / numbers.std()).fillna(0).to_numpy()
            return cls(owner, [str(name)], sparse.csr_array(standard[None]), grouped=False)
        codes, groups = pd.factorize(values, use_na_sentinel=False)
        if owner != "rater" and 2 * len(groups) > len(values):
            raise DataError(
                f"{quoted(name)} has {len(groups)} values, such as {listed(groups, 3)}, for "
                f"{len(values)} {owner}s, so adjusting for it would leave little of quality. "
                "Merge its values into a few groups."
            )
        marks = sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))
        return cls(owner, [f"{name}={group}" for group in groups], marks, grouped=True)

    def by_score(self, data: Scores) -> sparse.csr_array:
        """Return the columns over the scores."""
        return (
            self.columns if self.owner == "rating" else self.columns[:, getattr(data, self.owner)]
        )


def without(patterns: sparse.csr_array, adjustments: Sequence[Adjustment]) -> sparse.csr_array:
    """Take out of patterns over the items all that a covariate of the items can explain."""
    for adjustment in adjustments:
        if adjustment.owner == "item":
            patterns = patterns - projection(patterns, adjustment.columns) @ adjustment.columns
    return patterns


def projection(rows: sparse.csr_array, onto: sparse.csr_array) -> sparse.csr_array:
    """Return each row's regression on the rows of `onto`, which are taken to be orthogonal."""
    squares = onto.power(2).sum(axis=1)
    return (rows @ onto.T @ sparse.diags_array(1 / np.maximum(squares, 1e-9))).tocsr()


def circumstances(data: Scores, adjustments: Sequence[Adjustment]) -> Codes:
    """Number the scores alike where all these covariates are alike."""
    marks = [np.arange(1.0, len(a.labels) + 1) @ a.by_score(data) for a in adjustments]
    table = np.column_stack([np.zeros(len(data)), *marks])
    return np.unique(table, axis=0, return_inverse=True)[1].ravel()
