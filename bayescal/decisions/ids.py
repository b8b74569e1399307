"""Finding the items, raters and tracks that the user names."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError, DataWarning, warn
from bayescal.core.types import Codes
from bayescal.core.validation import whole_number
from bayescal.core.wording import listed, option, quoted
from bayescal.data.ids import locate

type Pairs = Iterable[Any] | pd.DataFrame | None
type Capacity = int | Mapping[Any, int] | pd.Series | None


def position(items: pd.Index, item: Hashable) -> int:
    """Return the position of one item, or refuse it."""
    if not isinstance(item, Hashable) or (at := int(locate(items, [item])[0])) < 0:
        raise DataError(
            f"There is no item {quoted(item)}. The ids here look like {quoted(items[0])}."
        )
    return at


def candidates(items: pd.Index, among: Iterable[Hashable] | None) -> Codes:
    """Return the rising positions of the items that may be selected."""
    if among is None:
        return np.arange(len(items))
    if isinstance(among, str) or not isinstance(among, Iterable):
        raise DataError(f"among= takes a list of item ids, not {among!r}.")
    among = list(among)
    if odd := [entry for entry in among if not isinstance(entry, Hashable)]:
        raise DataError(f"among= takes one flat list of item ids, and {odd[0]!r} is no id.")
    ids = pd.Index(among, tupleize_cols=False)
    if ids.empty:
        raise DataError("among= is empty, so there is nothing to select from.")
    if ids.dtype == bool and items.dtype != bool:
        raise DataError("among= takes item ids, not a mask. Try fit.items.index[mask].")
    positions = locate(items, ids)
    if unknown := ids[positions < 0].tolist():
        raise DataError(
            f"among= names items that were not rated: {listed(unknown)}. "
            f"The ids here look like {items[:1].tolist()[0]!r}."
        )
    return np.unique(positions)


def distinct_ids(ids: Iterable[Hashable], kind: str) -> pd.Index:
    """Return ids as an index, in an order that does not depend on the one given."""
    if isinstance(ids, str) or not isinstance(ids, Iterable):
        raise DataError(f"Give the {kind}s as a list of ids, not {ids!r}.")
    index = pd.Index(sorted(ids, key=repr), tupleize_cols=False)
    if index.has_duplicates:
        raise DataError(f"The {kind} {index[index.duplicated()].tolist()[0]!r} is listed twice.")
    return index


def coded_pairs(
    pairs: Pairs, items: pd.Index, raters: pd.Index, name: str, value: str | None = None
) -> pd.DataFrame:
    """Return the positions of each ``item`` and ``rater``, and any `value` beside them.

    Rows with an unknown id are left out with a warning, since a misspelt conflict protects nobody.
    """
    columns = ["item", "rater", *([value] if value else [])]
    table = _as_table(pairs, columns, name)
    codes = {"item": locate(items, table["item"]), "rater": locate(raters, table["rater"])}
    for kind, index in ("item", items), ("rater", raters):
        if len(unknown := table[kind][codes[kind] < 0].unique()):
            warn(
                f"{option(name)} names unknown {kind}s, whose rows have no effect: "
                f"{listed(unknown)}. Each row is ({', '.join(columns)}), and {kind}s look like "
                f"{listed(index[:3])}.",
                DataWarning,
            )
    return table.assign(**codes)[(codes["item"] >= 0) & (codes["rater"] >= 0)]


def _as_table(pairs: Pairs, columns: list[str], name: str) -> pd.DataFrame:
    if isinstance(pairs, pd.DataFrame):
        if set(columns) <= set(pairs.columns):
            return pairs[columns]
        if pairs.shape[1] != len(columns) or set(columns) & set(pairs.columns):
            raise DataError(
                f"{option(name)} needs the columns {listed(columns)}, not {listed(pairs.columns)}."
            )
        return pairs.set_axis(columns, axis=1)
    rows: Any = [] if pairs is None else pairs
    if isinstance(rows, Mapping | pd.Series) and len(columns) > 2:
        rows = [(*key, value) if isinstance(key, tuple) else key for key, value in rows.items()]
    for row in (rows := list(rows) if isinstance(rows, Iterable) else [rows]):
        if not isinstance(row, tuple | list | np.ndarray) or len(row) != len(columns):
            raise DataError(
                f"{option(name)} takes rows of ({', '.join(columns)}), and {quoted(row)} is none."
            )
    return pd.DataFrame(map(tuple, rows), columns=columns, dtype=object)


def capacities(capacity: Capacity, raters: pd.Index, default: int | Codes) -> Codes:
    """Return the most reviews that each rater takes; `default` for one whose limit is unstated.

    A rater whose default is 0 takes none unless they are named.
    """
    if not isinstance(capacity, Mapping | pd.Series):
        most = default if capacity is None else whole_number("capacity", capacity, least=1)
        return np.where(np.full(len(raters), default) > 0, most, 0)
    given = {rater: most for rater, most in capacity.items() if not pd.isna(most)}
    found = locate(raters, given)
    if unknown := [rater for rater, at in zip(given, found, strict=True) if at < 0]:
        raise DataError(f"{option('capacity')} names unknown raters: {listed(unknown)}.")
    limits = np.full(len(raters), default)
    for at, (rater, most) in zip(found, given.items(), strict=True):
        whole = int(most) if isinstance(most, float) and most.is_integer() else most
        limits[at] = whole_number(f"The capacity of {quoted(rater)}", whole, least=0)
    return limits
