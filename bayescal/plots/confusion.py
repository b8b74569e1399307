"""Which classes raters mistake for which."""

from collections.abc import Iterable
from math import ceil
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError
from bayescal.core.wording import counted
from bayescal.crowd.results.bayesian import BayesianLabelFit
from bayescal.data import Labels
from bayescal.plots import style
from bayescal.plots.checks import known, require_bayesian

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_PRINTED_CLASSES = 10
_MOST_NAMED_CLASSES = 25
_LONGEST_CLASS = 26
_DEFAULT_RATERS = 6
_COLUMNS = 3
_AXIS_NAMES = "Answer given", "True class"


def confusion_matrix(
    fit: BayesianLabelFit, rater: Any = None, *, ax: "Axes | None" = None
) -> "Axes":
    """Show how often each answer is given to items of each true class.

    Parameters
    ----------
    fit
        A Bayesian fit of labels.
    rater : optional
        The rater whose fitted matrix to show. By default, all the answers given, counted
        against each item's class probabilities.
    ax : matplotlib.axes.Axes, optional
        The panel to draw in.

    Returns
    -------
    matplotlib.axes.Axes
    """
    require_bayesian(fit, Labels)
    data = fit.data
    if rater is None:
        matrix = pooled_confusion(fit.proba, data.item, data.label)
    else:
        [rater] = known([rater], data.raters, "rater")
        matrix = _matrix_of(fit, rater)
    ax = draw_confusion(matrix, ax)
    style.title(ax, "All raters" if rater is None else style.short(rater))
    return ax


def confusion_matrices(fit: BayesianLabelFit, raters: Iterable[Any] | None = None) -> "Figure":
    """Show several raters' fitted confusion matrices on one colour scale.

    Parameters
    ----------
    fit
        A Bayesian fit of labels.
    raters : iterable, optional
        The raters to show; by default the six who gave most labels.

    Returns
    -------
    matplotlib.figure.Figure
    """
    require_bayesian(fit, Labels)
    counts = fit.raters["n"]
    if raters is None:
        raters = counts.nlargest(_DEFAULT_RATERS).index
    raters = known(raters, counts.index, "rater")
    if not raters:
        raise DataError("raters= names no rater.")
    columns = min(len(raters), _COLUMNS)
    rows = ceil(len(raters) / columns)
    width, height = size_for(fit.data.classes)
    side = min(4, 1.4 + 0.25 * fit.data.n_classes)
    figure = style.new_figure(width + side * (columns - 1), height + (side + 0.3) * (rows - 1))
    for position, rater in enumerate(raters):
        ax = style.panel(figure.add_subplot(rows, columns, position + 1))
        image = _draw_cells(ax, _matrix_of(fit, rater))
        ax.tick_params(
            labelleft=position % columns == 0, labelbottom=position + columns >= len(raters)
        )
        style.title(ax, f"{style.short(rater, 26)}\n{counted(counts.at[rater], 'label')}")
    figure.supxlabel(_AXIS_NAMES[0], fontsize="medium")
    figure.supylabel(_AXIS_NAMES[1], fontsize="medium")
    _add_scale(image, figure.axes)
    return figure


def pooled_confusion(proba: pd.DataFrame, item: np.ndarray, label: np.ndarray) -> pd.DataFrame:
    """Return the share of each answer given each class, over the ratings with these codes."""
    from scipy.sparse import coo_array

    votes = coo_array((np.ones(len(item)), (label, item)), shape=proba.shape[::-1])
    counts = pd.DataFrame((votes @ proba.to_numpy()).T, proba.columns, proba.columns)
    return counts.div(counts.sum(axis=1), axis=0).fillna(0)


def size_for(classes: pd.Index) -> tuple[float, float]:
    """Return the width and height in inches at which a matrix's cells are about square."""
    side = float(np.clip(1.6 + 0.35 * len(classes), 2.4, 5))
    names = 0.07 * min(_longest(classes), _LONGEST_CLASS)
    return side + names + 1.4, side + 0.8 + (names if _crowded(classes) else 0)


def draw_confusion(matrix: pd.DataFrame, ax: "Axes | None") -> "Axes":
    """Draw a table of shares by true class and answer."""
    ax = style.panel(ax, *size_for(matrix.columns))
    _add_scale(_draw_cells(ax, matrix), [ax])
    ax.set(xlabel=_AXIS_NAMES[0], ylabel=_AXIS_NAMES[1])
    return ax


def _matrix_of(fit: BayesianLabelFit, rater: Any) -> pd.DataFrame:
    size = fit.data.n_classes
    start = fit.data.raters.get_loc(rater) * size
    return fit.confusion.iloc[start : start + size]


def _draw_cells(ax: "Axes", matrix: pd.DataFrame) -> Any:
    from matplotlib.colors import PowerNorm

    shares, classes = matrix.to_numpy(), matrix.columns
    # Mistakes are spread over many cells, and a linear scale would leave them all white.
    scale = PowerNorm(0.5, 0, 1)
    # Square cells would keep the layout from making room for long names.
    image = ax.imshow(shares, cmap="Blues", norm=scale, aspect="auto", interpolation="none")
    if len(classes) <= _MOST_PRINTED_CLASSES:
        size = "small" if len(classes) <= 5 else "x-small"
        for (row, column), share in np.ndenumerate(shares):
            ink = "white" if share > 0.4 else style.INK
            ax.text(column, row, f"{100 * share:.0f}", ha="center", va="center", c=ink, size=size)
    step = ceil(len(classes) / _MOST_NAMED_CLASSES)
    rotation = 90 if _crowded(classes) else 0
    style.name_ticks(ax.xaxis, classes, step=step, most=_LONGEST_CLASS, rotation=rotation)
    style.name_ticks(ax.yaxis, classes, step=step, most=_LONGEST_CLASS)
    ax.spines[:].set_visible(False)
    return image


def _longest(classes: pd.Index) -> int:
    return max(len(str(name)) for name in classes)


def _crowded(classes: pd.Index) -> bool:
    return len(classes) * _longest(classes) > 22


def _add_scale(image: Any, axes: list["Axes"]) -> None:
    bar = style.colour_bar(image, axes, "Share of the row", [0, 0.05, 0.25, 0.5, 1])
    style.as_percent(bar.yaxis)
