"""Holding the outcomes against replicas of them."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from bayescal.core.types import Arrays, Codes
from bayescal.core.wording import listed
from bayescal.data.comparisons import TIE, Comparisons
from bayescal.inference import Diagnosis
from bayescal.inference.predictive import compare, verdict

REPLICAS = 200
_SPREAD, _REPEATS = "spread of the items' records", "agreement on repeated pairs"
_TIES, _SIDES = "each rater's ties", "each rater's choice of side"
_ADVICE = {
    _SPREAD: "The items' records are spread otherwise than the model expects, as happens when "
    "pairs were chosen by earlier results.",
    _REPEATS: "Judgments of the same pair agree otherwise than one scale of quality explains. "
    "Preferences may run in circles or depend on the task, or rows may be repeated.",
}


def check_replicas(data: Comparisons, replicas: Iterable[Codes]) -> Diagnosis:
    """Compare the items' records, repeated pairs, and each rater's ties and sides."""
    low, high = np.sort([data.left, data.right], axis=0)
    pair = np.unique(low * data.n_items + high, return_inverse=True)[1]
    facing, met = np.where(data.left == low, 1, -1), np.maximum(data.by_item(None, None), 1)
    n_repeats = (np.bincount(pair) ** 2).sum() - len(data)
    load = np.maximum(np.bincount(data.rater, minlength=data.n_raters), 1)

    def statistics(outcome: Codes) -> Arrays:
        lead = TIE - outcome
        found: dict[str, Any] = {_SPREAD: np.std(data.by_item(lead, -lead) / met)}
        if n_repeats:
            found[_REPEATS] = (
                (np.bincount(pair, facing * lead) ** 2).sum() - lead @ lead
            ) / n_repeats
        if data.has_ties:
            found[_TIES] = np.bincount(data.rater, lead == 0, data.n_raters) / load
        if data.has_sides:
            found[_SIDES] = np.bincount(data.rater, lead, data.n_raters) / load
        return found

    simulated = [statistics(outcome) for outcome in replicas]
    checks = [
        compare(name, seen, [each[name] for each in simulated], data.raters if seen.ndim else [""])
        for name, seen in statistics(data.outcome).items()
    ]
    return verdict(checks, "The outcomes look like those simulated from the fit.", _explain)


def _explain(failed: pd.DataFrame) -> str:
    return " ".join(
        _ADVICE.get(str(check)) or f"The model misses {check}, for {listed(rows['rater'])}."
        for check, rows in failed.groupby("check", sort=False)
    )
