"""Checks of the numbers that describe a crowd."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from math import inf, isclose, isfinite
from numbers import Real
from typing import Any

import pandas as pd

from bayescal.core.errors import DataError
from bayescal.core.validation import whole_number
from bayescal.core.wording import listed, quoted


def number(name: str, value: Any, least: float = 0, most: float = inf) -> float:
    """Return a finite number within bounds, or refuse it by name."""
    real = isinstance(value, Real) and not isinstance(value, bool) and isfinite(value)
    if not real or not least <= value <= most:
        bounds = f"of at least {least:g}" if most == inf else f"from {least:g} to {most:g}"
        raise DataError(f"{name} must be a number {bounds}, not {quoted(value)}.")
    return float(value)


def keyed(
    name: str, values: Any, keys: Iterable[Hashable] | None = None, *, default: Any = None
) -> dict[Any, Any]:
    """Copy a mapping in the order of `keys`; it may leave some out only if there is a default."""
    if not isinstance(values, Mapping | pd.Series) or not len(values):
        raise DataError(f"{name} must be a dict such as {{'low': ..., 'high': ...}}: {values!r}.")
    given = dict(values.items())
    keys = list(given if keys is None else keys)
    if given.keys() - keys or (default is None and len(given) < len(keys)):
        raise DataError(f"{name} names {listed(given)}, but should name {listed(keys)}.")
    return {key: given.get(key, default) for key in keys}


def class_names(classes: Any) -> tuple[Any, ...]:
    """Name the classes, given their number or their names."""
    if isinstance(classes, str) or not isinstance(classes, Iterable):
        return tuple(range(whole_number("classes", classes, least=2)))
    names = tuple(classes)
    if len(set(names)) < max(len(names), 2):
        raise DataError(f"classes must list two or more different names, not {listed(names)}.")
    return names


def class_shares(shares: Any, classes: Sequence[Any]) -> dict[Any, float]:
    """Give each class its share, from a mapping, a list in the order of the classes, or None."""
    if shares is None:
        return dict.fromkeys(classes, 1 / len(classes))
    if not isinstance(shares, Mapping | pd.Series):
        if not isinstance(shares, Iterable) or len(shares := list(shares)) != len(classes):
            raise DataError(f"shares must give one number for each of {len(classes)} classes.")
        shares = dict(zip(classes, shares, strict=True))
    values = {
        name: number(f"The share of class {quoted(name)}", share, 0, 1)
        for name, share in keyed("shares", shares, classes).items()
    }
    total = sum(values.values())
    if not isclose(total, 1, abs_tol=1e-6) or 0 in values.values():
        raise DataError(f"shares must be above 0 and sum to 1, not {listed(values.values())}.")
    return values
