"""Holding statistics of the ratings against those of replicas simulated from a fit."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayescal.core.types import Floats
from bayescal.core.validation import CI_PROB, tails
from bayescal.inference.diagnostics import Diagnosis

_ALARM = 0.01


def compare(
    check: str, observed: Any, simulated: Any, raters: Iterable[Any] = ("",)
) -> pd.DataFrame:
    """Test a statistic, or one for each rater, for lying far to either side of its replicas."""
    values = np.vstack([np.ravel(observed), np.reshape(simulated, (len(simulated), -1))])
    spread = values.std(axis=0)
    # The floor keeps raters whose statistic hardly varies from owning the maximum below.
    floor = spread.mean() / 4 + 1e-9 * np.abs(values).max() + np.finfo(float).tiny
    distance = np.abs(values - values.mean(axis=0)) / np.hypot(spread, floor)
    # Each rater is held against the worst rater of each replica, which allows for their number.
    worst = np.sort(distance.max(axis=1))
    p_value = 1 - np.searchsorted(worst, distance[0] - 1e-6) / len(worst)
    return _rows(check, raters, values[0], values[1:], p_value)


def compare_misfit(
    check: str, observed: Floats, simulated: Floats, rater: Any = ""
) -> pd.DataFrame:
    """Test a misfit, which is measured anew at each draw and can only be too large."""
    p_value = np.mean(simulated >= observed - 1e-12, keepdims=True)
    return _rows(check, [rater], observed.mean(), simulated[:, None], p_value)


def compare_with_prior(
    observed: Mapping[str, float], simulated: Sequence[Mapping[str, float]]
) -> Diagnosis:
    """Test some statistics for lying in either tail of their prior, however skewed that is."""
    checks = []
    for check, value in observed.items():
        values = np.array([[replica[check]] for replica in simulated])
        tail = np.minimum((values <= value).mean(axis=0), (values >= value).mean(axis=0))
        checks.append(_rows(check, [""], value, values, np.minimum(2 * tail, 1)))

    def explain(failed: pd.DataFrame) -> str:
        found = (
            f"the {row.check} is {row.observed:.3g}, where they expect {row.lower:.3g} to "
            f"{row.upper:.3g}"
            for row in failed.itertuples()
        )
        return f"The priors all but rule out these ratings: {'; '.join(found)}. Widen them."

    return verdict(checks, "The priors allow for ratings like these.", explain)


def verdict(
    checks: Sequence[pd.DataFrame],
    passed: str,
    explain: Callable[[pd.DataFrame], str],
    ci_prob: float = CI_PROB,
) -> Diagnosis:
    """Join the checks, and `explain` the rows that failed, if any did."""
    table = pd.concat(checks or [compare("", 0.0, [0.0])], ignore_index=True)
    ends = np.array([np.quantile(values, tails(ci_prob)) for values in table.pop("replicas")])
    table[["lower", "upper"]] = ends
    if not checks:
        return Diagnosis(True, table[:0], "There are too few ratings per item and rater to check.")
    failed = table[~table["ok"]]
    return Diagnosis(failed.empty, table, passed if failed.empty else explain(failed))


def _rows(
    check: str, raters: Iterable[Any], observed: Any, simulated: Floats, p_value: Floats
) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "check": check,
            "rater": pd.Series(list(raters), dtype=object),
            "observed": observed,
            "expected": simulated.mean(axis=0),
            "lower": np.nan,  # `verdict` fills these in from the replicas
            "upper": np.nan,
            "replicas": list(simulated.T),
            "p_value": p_value,
            "ok": p_value >= _ALARM,
        }
    )
