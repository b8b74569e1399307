"""Refusing, in plain words, what a plot cannot show."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from bayescal.core.errors import DataError
from bayescal.core.wording import listed
from bayescal.data import Comparisons, Labels, Scores
from bayescal.data.ratings import Ratings
from bayescal.inference.fit import BayesianFit

_CALLS = {Labels: "bc.aggregate", Scores: "bc.calibrate", Comparisons: "bc.rank"}


def require_bayesian(fit: object, *jobs: type[Ratings]) -> None:
    """Refuse anything but the fit of a Bayesian model, to the ratings of one of any `jobs`."""
    if not isinstance(fit, BayesianFit) or not isinstance(fit.data, jobs or object):
        calls = " or ".join(_CALLS[job] for job in jobs or _CALLS)
        raise DataError(
            f"This needs a Bayesian fit such as {calls} returns, not a {type(fit).__name__}."
        )


def known(wanted: Any, index: pd.Index, noun: str) -> list[Any]:
    """Return one id or several as a list without repeats, refusing any that `index` lacks."""
    alone = isinstance(wanted, str | bytes) or not isinstance(wanted, Iterable)
    ids = list(dict.fromkeys([wanted] if alone else wanted))
    if missing := [id_ for id_ in ids if not _holds(index, id_)]:
        raise DataError(
            f"There is no {noun} {listed(missing)}. Ids must match in type as well as in "
            f"spelling, and look like this: {listed(index[:3])}."
        )
    return ids


def check_count(show: int | None) -> None:
    """Refuse a number of rows that is neither None nor positive."""
    if show is not None and show < 1:
        raise DataError(f"show= must be at least 1, or None for all, not {show!r}.")


def _holds(index: pd.Index, id_: Any) -> bool:
    # `in` would accept "2024" for an index of dates, which later matches nothing.
    return bool(index.isin([id_]).any())
