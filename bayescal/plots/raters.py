"""Pictures of how raters differ, and of what formulas found."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError
from bayescal.data import Scores
from bayescal.inference.fit import BayesianFit
from bayescal.plots import style
from bayescal.plots.style import check_count, known, require_bayesian
from bayescal.review import BayesianScoreFit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_NAMED_CURVES = 7
_MOST_CURVES = 200


def calibration_curves(
    fit: BayesianScoreFit, *, raters: Iterable[Any] | None = None, ax: "Axes | None" = None
) -> "Axes":
    """Show the score that each rater is expected to give an item of each quality.

    Parameters
    ----------
    fit
        A Bayesian fit of scores.
    raters : iterable, optional
        The raters to colour and name. By default all of a small panel, or else the two
        harshest and the two most lenient. The others are grey; of more than 200, a sample
        evenly spaced from harsh to lenient is drawn.
    ax : matplotlib.axes.Axes, optional
        The panel to draw in.

    Returns
    -------
    matplotlib.axes.Axes
    """
    require_bayesian(fit, Scores)
    if fit.curves.empty:
        raise DataError(
            f"{type(fit.rule).__name__} defines no harshness, so raters have no curves."
        )
    named = None if raters is None else known(raters, fit.data.raters, "rater")
    return draw_curves(fit.curves, named, ax)


def rater_intervals(
    fit: Any,
    *,
    show: int | None = 30,
    ax: "Axes | None" = None,
) -> "Axes":
    """Show raters' accuracy, harshness or discrimination, by the job, with their intervals.

    Parameters
    ----------
    fit
        A Bayesian fit of labels, scores or comparisons.
    show : int or None
        How many raters to show, half from each extreme; None for all. Up to 60 are named.
    ax : matplotlib.axes.Axes, optional
        The panel to draw in.

    Returns
    -------
    matplotlib.axes.Axes
    """
    require_bayesian(fit)
    check_count(show)
    return draw_intervals(fit.raters, show, ax, fit.ci_prob)


def coefficients(fit: BayesianFit, part: str | None = None, *, ax: "Axes | None" = None) -> "Axes":
    """Show each term of a fit's formulas with its interval, as a forest plot.

    Parameters
    ----------
    fit
        A Bayesian fit of a model with formulas.
    part : str, optional
        The one part to show, such as ``"quality"``. Parts have different units.
    ax : matplotlib.axes.Axes, optional
        The panel to draw in.

    Returns
    -------
    matplotlib.axes.Axes
    """
    require_bayesian(fit)
    if (table := fit.coefficients).empty:
        raise DataError("This fit has no coefficients. Give its model a formula.")
    if part is not None:
        table = table.loc[known([part], table.index.unique("part"), "formula for the part")]
    return draw_coefficients(table, ax, fit.ci_prob)


def draw_coefficients(table: pd.DataFrame, ax: "Axes | None", ci_prob: float) -> "Axes":
    """Draw rows of ``fit.coefficients``."""
    names = [f"{part}: {term}" for part, term in table.index]
    ax = _forest(names, table[["estimate", "lower", "upper"]].to_numpy(), 0, ax)
    ax.set_xlabel(f"Coefficient, with its {style.interval(ci_prob)}")
    return ax


def draw_curves(curves: pd.DataFrame, named: list[Any] | None, ax: "Axes | None") -> "Axes":
    """Draw a table of expected scores by rater and quality."""
    curves = curves.iloc[np.argsort(-curves.mean(axis=1).to_numpy(), kind="stable")]
    if named is None:
        few = len(curves) <= _MOST_NAMED_CURVES
        named = list(curves.index if few else curves.index[[0, 1, -2, -1]])
    others = curves[~curves.index.isin(named)]
    quality = curves.columns.to_numpy(dtype=float)

    ax = style.panel(ax, 7, 4.6, grid="both")
    entries = []
    for position, rater in enumerate(named):
        [line] = ax.plot(
            quality,
            curves.to_numpy()[curves.index.get_loc(rater)],
            color=style.colour(position),
            marker=style.marker(position),
            markevery=max(1, len(quality) // 5),
            ms=4.5,
            linewidth=1.8,
            zorder=3,
        )
        entries.append((line, style.short(rater)))
    if len(others):
        drawn = others.iloc[
            np.linspace(0, len(others) - 1, min(len(others), _MOST_CURVES), dtype=int)
        ]
        alpha = float(np.clip(2.2 / np.sqrt(len(drawn)), 0.15, 0.55))
        lines = ax.plot(quality, drawn.to_numpy().T, color=style.GREY, linewidth=0.8, alpha=alpha)
        sample = f"{len(drawn)} of " if len(drawn) < len(others) else ""
        entries.append((lines[0], f"{sample}{len(others):,} more"))
    [typical] = ax.plot(quality, quality, "--", color=style.INK, linewidth=1.2, zorder=4)
    style.legend(ax, [*entries, (typical, "a random rater")])
    ax.set(xlabel="Quality of the item", ylabel="Score expected from the rater")
    return ax


def draw_intervals(
    raters: pd.DataFrame, show: int | None, ax: "Axes | None", ci_prob: float
) -> "Axes":
    """Draw the accuracy, the harshness or the discrimination in a fit's table of raters."""
    if "accuracy" in raters:
        columns, label = ["accuracy", "lower", "upper"], "Accuracy"
    elif "harshness" in raters:
        columns = ["harshness", "harshness_lower", "harshness_upper"]
        label = "Harshness: points worse than a random rater"
    elif "discrimination" in raters:
        columns = ["discrimination", "discrimination_lower", "discrimination_upper"]
        label = "Discrimination: 1 is typical, 0 is guessing"
    else:
        raise DataError("This model says nothing about single raters.")
    table = raters[columns].sort_values(columns[0], ascending=False, kind="stable")
    names, values = list(table.index), table.to_numpy(dtype=float)
    if show is not None and len(names) > show + 1:
        gap = slice((show + 1) // 2, len(names) - show // 2)
        values = np.vstack([values[: gap.start], np.full(3, np.nan), values[gap.stop :]])
        names[gap] = [f"… {len(names) - show:,} more …"]

    ax = _forest(names, values, {"harshness": 0, "discrimination": 1}.get(columns[0]), ax)
    if "accuracy" in raters:
        style.as_percent(ax.xaxis)
    ax.set_xlabel(f"{label}, with its {style.interval(ci_prob)}")
    ax.set_ylabel(f"{len(table):,} raters" if len(names) > style.MOST_NAMES else "")
    return ax


def _forest(names: list[Any], values: np.ndarray, usual: int | None, ax: "Axes | None") -> "Axes":
    """Draw rows of estimate, lower and upper, and a line at any `usual` value."""
    ax = style.panel(ax, 6.4, style.height_for(len(names)), grid="x")
    rows, many = np.arange(len(names)), len(names) > style.MOST_NAMES
    ax.hlines(rows, *values.T[1:], color=style.LIGHT_BLUE, linewidth=0.8 if many else 2.5)
    ax.plot(values[:, 0], rows, "o", color=style.BLUE, ms=1.5 if many else 5)
    if usual is not None:
        ax.axvline(usual, color=style.GREY, linewidth=1, zorder=1)
    style.name_rows(ax, names)
    return ax
