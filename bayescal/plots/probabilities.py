"""Whether stated probabilities can be believed."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.stats import beta

from bayescal.core.errors import DataError
from bayescal.core.wording import counted, listed
from bayescal.crowd.results.fit import LabelFit
from bayescal.plots import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BINS = 10


def reliability(
    fit: LabelFit | Mapping[str, LabelFit],
    truth: Mapping[Any, Any] | pd.Series | None = None,
    *,
    ax: "Axes | None" = None,
) -> "Axes":
    """Compare the probability of each answer with how often such answers are right.

    Items fall into ten bins of equal width by the probability of their top class. A dot's area
    grows with its bin's share of the items, and its line is an exact 90% binomial interval.
    The legend gives the expected calibration error (ECE).

    Parameters
    ----------
    fit
        A fit of labels, or a mapping of several by name.
    truth : mapping or pandas.Series, optional
        The true class of some items; by default the gold that the fit was given. Gold items
        are always judged by held-out probabilities, from refits that did not see their gold.
    ax : matplotlib.axes.Axes, optional
        The panel to draw in.

    Returns
    -------
    matplotlib.axes.Axes
    """
    fits = fit if isinstance(fit, Mapping) else {"": fit}
    if not fits:
        raise DataError("There is no fit to show.")
    return draw_reliability({name: outcomes(one, truth) for name, one in fits.items()}, ax)


def outcomes(fit: LabelFit, truth: Mapping[Any, Any] | pd.Series | None = None) -> pd.DataFrame:
    """Return, by item with a truth, the top probability and whether the top class is right."""
    if not hasattr(fit, "proba"):
        raise DataError(
            f"This needs a fit of labels with probabilities, not a {type(fit).__name__}."
        )
    proba, gold = fit.proba, _gold(fit)
    answers = gold if truth is None else pd.Series(truth).dropna()
    if truth is None and answers.empty:
        raise DataError("This fit has no gold to be checked against. Give truth=.")
    if answers.index.has_duplicates:
        twice = answers.index[answers.index.duplicated()].unique()
        raise DataError(f"truth= lists an item more than once: {listed(twice)}.")
    _check_overlap(answers.index, proba.index, "items")
    answers = answers[answers.index.isin(proba.index)]
    _check_overlap(pd.Index(answers.unique()), proba.columns, "classes")

    proba = proba.loc[answers.index]
    if len(pinned := proba.index.intersection(gold.index)):
        proba.loc[pinned] = fit.held_out.loc[pinned]
    values = proba.to_numpy()
    top = np.isclose(values, values.max(axis=1, keepdims=True), rtol=0, atol=1e-12)
    true = proba.columns.get_indexer(answers)[:, None] == np.arange(values.shape[1])
    right = (top & true).sum(axis=1) / top.sum(axis=1)  # a tie earns its share
    return pd.DataFrame({"probability": values.max(axis=1), "right": right}, proba.index)


def draw_reliability(tables: Mapping[Any, pd.DataFrame], ax: "Axes | None") -> "Axes":
    """Draw the `outcomes` of some fits, by name."""
    from matplotlib.lines import Line2D

    ax = style.panel(ax, 7, 4.6, grid="both")
    entries = []
    for position, (name, table) in enumerate(tables.items()):
        bins = table.groupby(np.minimum((table["probability"] * _BINS).astype(int), _BINS - 1))
        count, means = bins.size().to_numpy(), bins.mean()
        stated, observed = means["probability"].to_numpy(), means["right"].to_numpy()
        colour, marker = style.colour(position), style.marker(position)
        ax.vlines(stated, *_binomial_interval(observed * count, count), color=colour, alpha=0.45)
        ax.plot(stated, observed, color=colour, linewidth=1)
        area = 22 + 200 * count / len(table)
        ax.scatter(stated, observed, area, colour, marker=marker, edgecolors="white", zorder=3)
        error = abs(stated - observed) @ count / len(table)
        label = f"{style.short(name)}\nECE {error:.3f} on {counted(len(table), 'item')}".strip()
        entries.append((Line2D([], [], color=colour, marker=marker, linewidth=1), label))
    least = min(table["probability"].min() for table in tables.values())
    start = min(0.5, np.floor(least * _BINS) / _BINS)
    [ideal] = ax.plot([start, 1], [start, 1], "--", color=style.GREY, linewidth=1.2, zorder=1)
    style.legend(ax, [*entries, (ideal, "as often right as sure")])
    style.as_percent(ax.xaxis)
    style.as_percent(ax.yaxis)
    ax.set(xlabel="Stated probability of the answer", ylabel="Share of answers that are right")
    return ax


def _gold(fit: LabelFit) -> pd.Series:
    data = getattr(fit, "data", None)
    if data is None or data.gold is None:
        return pd.Series([], dtype=object)
    return pd.Series(data.classes[data.gold[data.gold >= 0]], data.items[data.gold >= 0])


def _check_overlap(given: pd.Index, fitted: pd.Index, noun: str) -> None:
    if not given.isin(fitted).any():
        raise DataError(
            f"The {noun} in truth= ({listed(given[:3])}) match none of the fit's "
            f"({listed(fitted[:3])}). What is read from a file is text, and '7' is not 7."
        )


def _binomial_interval(right: np.ndarray, count: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return Clopper and Pearson's 90% interval, which is open-ended at none or all right."""
    lower = beta.ppf(0.05, right, count - right + 1)
    upper = beta.ppf(0.95, right + 1, count - right)
    return np.nan_to_num(lower, nan=0.0), np.nan_to_num(upper, nan=1.0)
