"""Further columns, each of which describes the item, the rater or the single rating."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from bayescal.core.types import Codes, Mask

type Owner = Literal["item", "rater", "rating"]


@dataclass(frozen=True, eq=False)
class Covariate:
    """One further column.

    Attributes
    ----------
    owner : {"item", "rater", "rating"}
        The first of these within which the column is constant.
    values : pandas.Categorical
        The value of each owner. The categories are in order, and a blank has the code -1.
    """

    owner: Owner
    values: pd.Categorical


def owned(values: pd.Categorical, item: Codes, rater: Codes) -> Covariate:
    """Make a covariate from its value at each rating."""
    owners: dict[Owner, Codes] = {"item": item, "rater": rater}
    for owner, group in owners.items():
        codes, differs = by_group(values.codes, group, int(group.max()) + 1)
        if not differs.any():
            return Covariate(owner, pd.Categorical.from_codes(codes, dtype=values.dtype))
    return Covariate("rating", values)


def by_group(codes: Codes, group: Codes, count: int) -> tuple[Codes, Mask]:
    """Return one code for each group, -1 if it has none, and which codes differ from theirs."""
    kept = np.full(count, -1)
    kept[group] = codes
    return kept, kept[group] != codes


def plain(values: pd.Categorical) -> Any:
    """Return the values in their own type, except that a stated order is kept."""
    return values if values.ordered else values.categories.array.take(values.codes, allow_fill=True)
