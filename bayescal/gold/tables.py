"""Groups' means and their differences, as tables that say what they assume."""

from collections.abc import Hashable, Sequence
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError, DataWarning, warn
from bayescal.core.types import Codes
from bayescal.core.wording import counted, listed, quoted
from bayescal.data.coding.classes import match
from bayescal.data.ratings import Ratings
from bayescal.gold.means import Estimator, difference


class Estimates(pd.DataFrame):
    """A DataFrame that is shown with ``attrs["assumes"]`` beneath it."""

    def __repr__(self) -> str:
        return f"{super().__repr__()}\n{self.attrs['assumes']}"

    def _repr_html_(self) -> str:
        return f"{self.to_html(max_rows=60)}<p>{escape(self.attrs['assumes'])}</p>"


class Difference(pd.Series):
    """A Series that is shown with ``attrs["assumes"]`` beneath it."""

    def __repr__(self) -> str:
        return f"{self.to_string()}\n{self.attrs['assumes']}"


def table_of_means(
    data: Ratings, estimator: Estimator, name: str, by: Hashable | None
) -> pd.DataFrame:
    """Estimate the mean of all items, or of each group, in a column called `name`."""
    index, groups = _groups(data, by)
    n_gold = _count_gold(estimator, index, groups)
    rows = [(mean.value, mean.lower, mean.upper) for mean in estimator.means(groups)]
    table = pd.DataFrame(rows, index=index, columns=[name, "lower", "upper"])
    table = Estimates(table.assign(n=[len(items) for items in groups], n_gold=n_gold))
    table.attrs["assumes"] = estimator.assumes
    return table


def difference_of_means(
    data: Ratings,
    estimator: Estimator,
    by: Hashable,
    groups: Sequence[Any] | None,
    paired_on: Hashable | None,
) -> pd.Series:
    """Estimate the first group's mean less the second's."""
    if by is None:
        raise DataError("A difference needs by=, the covariate that tells the groups apart.")
    index, members = _groups(data, by)
    chosen = _two_of(index, groups)
    members, pairs = [members[at] for at in chosen], None
    if paired_on is not None:
        members, pairs = _paired(data, members, paired_on)
    _count_gold(estimator, index[chosen], members)
    first, second = estimator.means(members)
    found = Difference(difference(first, second, pairs), index=["difference", "lower", "upper"])
    found.attrs["assumes"] = estimator.assumes
    return found


def _groups(data: Ratings, by: Hashable | None) -> tuple[pd.Index, list[Codes]]:
    if by is None:
        return pd.Index(["all"]), [np.arange(data.n_items)]
    values = data.covariate(by, of="item")
    if values.isna().all():
        raise DataError(f"No item has a value of {quoted(by)}.")
    if blank := int(values.isna().sum()):
        warn(f"Left out {counted(blank, 'item')} with no value of {quoted(by)}.", DataWarning)
    codes, names = pd.factorize(values, sort=True)
    order = np.argsort(codes, kind="stable")[blank:]
    return pd.Index(names, name=by), np.split(order, np.bincount(codes[order]).cumsum()[:-1])


def _two_of(index: pd.Index, groups: Sequence[Any] | None) -> Codes:
    names = index.tolist() if groups is None else groups
    known = f"The values of {quoted(index.name)} are {listed(index)}."
    if not pd.api.types.is_list_like(names) or len(names := list(names)) != 2:
        raise DataError(f"groups= must name the two groups to compare. {known}")
    found = match(names, index.tolist())
    if (found < 0).any():
        raise DataError(f"There is no group {quoted(names[int(found.argmin())])}. {known}")
    if found[0] == found[1]:
        raise DataError(f"groups= names {quoted(names[0])} twice. {known}")
    return found


def _paired(
    data: Ratings, members: list[Codes], paired_on: Hashable
) -> tuple[list[Codes], tuple[Codes, Codes]]:
    """Keep the items that have a partner in the other group, and number their pairs."""
    pair = pd.factorize(data.covariate(paired_on, of="item"))[0]
    common = np.intersect1d(*(pair[items] for items in members))
    common = common[common >= 0]
    if len(common) < 2:
        raise DataError(
            f"The groups share {counted(len(common), 'value')} of {quoted(paired_on)}, so they "
            "cannot be paired on it."
        )
    first, second = (items[np.isin(pair[items], common)] for items in members)
    if alone := sum(map(len, members)) - len(first) - len(second):
        warn(
            f"Left out {counted(alone, 'item')} whose {quoted(paired_on)} the other group lacks.",
            DataWarning,
        )
    return [first, second], (
        np.searchsorted(common, pair[first]),
        np.searchsorted(common, pair[second]),
    )


def _count_gold(estimator: Estimator, index: pd.Index, groups: list[Codes]) -> Codes:
    counts = np.array([estimator.known[items].sum() for items in groups])
    if (lacking := counts < estimator.least_gold).any():
        raise DataError(
            f"Each group needs at least {estimator.least_gold} gold items, but there are fewer for "
            f"{listed(index[lacking])}. Draw more gold at random, or join some groups."
        )
    return counts
