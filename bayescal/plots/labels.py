"""Pictures of a fit of labels: which classes are confused, and whether its probabilities hold."""

from collections.abc import Iterable, Mapping
from math import ceil
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.stats import beta

from bayescal.core.errors import DataError
from bayescal.core.validation import CI_PROB, tails
from bayescal.core.wording import counted, listed
from bayescal.crowd import BayesianLabelFit, LabelFit
from bayescal.data import Labels
from bayescal.data.ids import locate
from bayescal.plots import style
from bayescal.plots.style import known, require_bayesian

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_PRINTED_CLASSES = 10
_MOST_NAMED_CLASSES = 25
_LONGEST_CLASS = 26
_DEFAULT_RATERS = 6
_COLUMNS = 3
_AXIS_NAMES = "Answer given", "True class"
_BINS = 10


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


def reliability(
    fit: LabelFit | Mapping[str, LabelFit],
    truth: Mapping[Any, Any] | pd.Series | None = None,
    *,
    ax: "Axes | None" = None,
) -> "Axes":
    """Compare the probability of each answer with how often such answers are right.

    Items fall into ten bins of equal width by the probability of their top class. A dot's area
    grows with its bin's share of the items, and its line is an exact binomial interval.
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
    ci_prob = getattr(next(iter(fits.values())), "ci_prob", CI_PROB)
    return draw_reliability({name: outcomes(one, truth) for name, one in fits.items()}, ax, ci_prob)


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
    rows = _matched(answers.index, proba.index, "items")
    classes = _matched(pd.Index(answers[rows >= 0]), proba.columns, "classes")

    proba = proba.iloc[rows[rows >= 0]].copy()
    if len(pinned := proba.index.intersection(gold.index)):
        proba.loc[pinned] = fit.held_out.loc[pinned]
    values = proba.to_numpy()
    top = np.isclose(values, values.max(axis=1, keepdims=True), rtol=0, atol=1e-12)
    true = classes[:, None] == np.arange(values.shape[1])
    right = (top & true).sum(axis=1) / top.sum(axis=1)  # a tie earns its share
    return pd.DataFrame({"probability": values.max(axis=1), "right": right}, proba.index)


def draw_reliability(
    tables: Mapping[Any, pd.DataFrame], ax: "Axes | None", ci_prob: float
) -> "Axes":
    """Draw the `outcomes` of some fits, by name."""
    from matplotlib.lines import Line2D

    ax = style.panel(ax, 7, 4.6, grid="both")
    entries = []
    for position, (name, table) in enumerate(tables.items()):
        bins = table.groupby(np.minimum((table["probability"] * _BINS).astype(int), _BINS - 1))
        count, means = bins.size().to_numpy(), bins.mean()
        stated, observed = means["probability"].to_numpy(), means["right"].to_numpy()
        colour, marker = style.colour(position), style.marker(position)
        bounds = _binomial_interval(observed * count, count, ci_prob)
        ax.vlines(stated, *bounds, color=colour, alpha=0.45)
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


def _matched(given: pd.Index, fitted: pd.Index, noun: str) -> np.ndarray:
    if ((found := locate(fitted, given)) < 0).all():
        raise DataError(
            f"The {noun} in truth= ({listed(given.unique()[:3])}) match none of the fit's "
            f"({listed(fitted[:3])})."
        )
    return found


def _binomial_interval(right: np.ndarray, count: np.ndarray, ci_prob: float) -> tuple[Any, Any]:
    """Return Clopper and Pearson's interval, which is open-ended at none or all right."""
    lower = beta.ppf(tails(ci_prob)[0], right, count - right + 1)
    upper = beta.ppf(tails(ci_prob)[1], right + 1, count - right)
    return np.nan_to_num(lower, nan=0.0), np.nan_to_num(upper, nan=1.0)
