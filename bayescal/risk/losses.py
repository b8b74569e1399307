"""What a fit loses against the truth."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Protocol

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError
from bayescal.core.wording import counted, listed
from bayescal.data.kinds import KINDS, SCORES
from bayescal.data.ratings import Ratings
from bayescal.decisions.selection import check_k, tiers

type Loss = Callable[[Any, Any], float]
type LossOption = str | Loss | Sequence[str | Loss] | None

_LEAST_PROBABILITY = 1e-12


class Classed(Protocol):
    """A fit or a truth that gives each item a class."""

    labels: pd.Series


class Graded(Protocol):
    """A fit or a truth that gives each item a quality."""

    quality: pd.Series


def error(fit: Classed, truth: Classed) -> float:
    """Return the share of items that are not given their true class."""
    answers = _by_item(fit.labels, truth.labels)
    answered = ~pd.isna(answers)
    return 1 - np.sum(answers[answered] == truth.labels.to_numpy()[answered]) / len(answers)


def ranking(fit: Graded, truth: Graded) -> float:
    """Return the share of unequal pairs of items put in the wrong order; a tie counts half."""
    from scipy.stats import kendalltau  # slow to import, and crowds never need it

    estimate, quality = _tiers(fit, truth)
    told_apart, unequal = _unequal_pairs(estimate), _unequal_pairs(quality)
    if not unequal:
        return 0.0
    if not told_apart:
        return 0.5
    tau = kendalltau(estimate, quality, method="asymptotic" if len(quality) > 2 else "exact")
    return float(np.clip(1 - tau.statistic * np.sqrt(told_apart / unequal), 0, 2) / 2)


def top_k(fit: Graded, truth: Graded, *, k: int) -> float:
    """Return the share of the k highest estimates that are not truly among the best k.

    Estimates tied at the cut share the places left. An item that truly ties with the kth best is
    as good a choice as it.
    """
    estimate, quality = _tiers(fit, truth)
    cut = np.sort(estimate)[-k]
    above, tied = estimate > cut, estimate == cut
    chosen = above + tied * (k - above.sum()) / tied.sum()
    return float(chosen[quality < np.sort(quality)[-k]].sum() / k)


def log_loss(fit: Classed, truth: Classed) -> float:
    """Return the mean of minus the log probability of the true class, taken as at least 1e-12."""
    proba, right = _chances(fit, truth)
    return float(-np.log(np.maximum((proba * right).sum(axis=1), _LEAST_PROBABILITY)).mean())


def brier(fit: Classed, truth: Classed) -> float:
    """Return the mean squared error of the probabilities, summed over the classes."""
    proba, right = _chances(fit, truth)
    return float((((proba - right) ** 2).sum(axis=1) + ~right.any(axis=1)).mean())


def rmse(fit: Graded, truth: Graded) -> float:
    """Return the root mean square error of quality."""
    gap = _by_item(fit.quality, truth.quality) - truth.quality.to_numpy()
    return float(np.sqrt(np.mean(gap**2)))


def coverage(fit: Graded, truth: Graded) -> float:
    """Return the share of true qualities that lie in their intervals."""
    items = getattr(fit, "items", None)
    if not isinstance(items, pd.DataFrame) or "lower" not in items:
        raise DataError("The fit has no intervals, so it has no coverage.")
    lower, upper = (_by_item(items[end], truth.quality) for end in ("lower", "upper"))
    return float(truth.quality.between(lower, upper).mean())


def label_losses(k: int | None, truth: Classed) -> dict[str, Loss]:
    """Return the losses of a true class for each item, the default last."""
    return {"log_loss": log_loss, "brier": brier, "error": error}


def quality_losses(k: int | None, truth: Graded) -> dict[str, Loss]:
    """Return the losses of a true quality for each item, the default last."""
    losses: dict[str, Loss] = {"rmse": rmse, "coverage": coverage, "ranking": ranking}
    if k is not None:
        losses["top_k"] = partial(top_k, k=check_k(k, len(truth.quality)))
    return losses


def resolve_losses(loss: LossOption, k: int | None, data: Any, truth: Any) -> dict[str, Loss]:
    """Look up the losses asked for, and check that they suit a scenario's data and truth."""
    # A user's own scenario may give a plain table, and then its truth names the kind.
    named = (kind for kind in KINDS.values() if hasattr(truth, kind.name))
    kind = data.kind if isinstance(data, Ratings) else next(named, SCORES)
    known: dict[str, Loss] = kind.load("losses")(k, truth)
    if loss is None:
        loss = list(known)[-1]
    losses: dict[str, Loss] = {}
    for each in loss if isinstance(loss, list | tuple) else [loss]:
        if not callable(each) and each not in list(known):
            raise DataError(
                f"loss must be {listed(known)} or a function of (fit, truth), not {each!r}. "
                "'error', 'log_loss' and 'brier' are for labels; 'ranking' is for scores and "
                "comparisons, as are 'rmse', 'coverage' and 'top_k', which needs k."
            )
        name = getattr(each, "__name__", str(each))
        if name in losses:
            raise DataError(f"Two losses are both named {name!r}.")
        losses[name] = each if callable(each) else known[each]
    if not losses:
        raise DataError("loss lists no loss.")
    if k is not None and "top_k" not in losses:
        raise DataError("k serves only the loss 'top_k', on scores.")
    return losses


def _by_item(values: Any, truth: pd.Series) -> np.ndarray:
    """Put a fit's values in the order of the truth; a bare array is taken to be in that order."""
    if isinstance(values, dict):
        values = pd.Series(values)
    if isinstance(values, pd.Series) and not values.index.equals(truth.index):
        if len(absent := truth.index.difference(values.index)):
            raise DataError(f"The fit leaves out {counted(len(absent), 'item')}: {listed(absent)}.")
        values = values.reindex(truth.index)
    if np.shape(values) != truth.shape:
        raise DataError(f"The fit has values of shape {np.shape(values)} for {len(truth)} items.")
    return np.asarray(values)


def _chances(fit: Classed, truth: Classed) -> tuple[np.ndarray, np.ndarray]:
    """Return by item and class the fit's probabilities, and which class is the true one."""
    proba = getattr(fit, "proba", None)
    if not isinstance(proba, pd.DataFrame):
        raise DataError("The fit has no table proba, of each item's class probabilities.")
    chances = np.column_stack([_by_item(proba[name], truth.labels) for name in proba.columns])
    return chances, truth.labels.to_numpy()[:, None] == proba.columns.to_numpy()


def _tiers(fit: Graded, truth: Graded) -> tuple[np.ndarray, np.ndarray]:
    """Order the estimated and the true qualities, so that rounding error breaks no tie."""
    estimate = _by_item(fit.quality, truth.quality).astype(float)
    if not np.isfinite(estimate).all():
        raise DataError("The fit's quality is not finite for every item.")
    return tiers(estimate), tiers(truth.quality.to_numpy(dtype=float))


def _unequal_pairs(values: np.ndarray) -> int:
    counts = np.unique(values, return_counts=True)[1]
    return int(len(values) ** 2 - counts @ counts) // 2
