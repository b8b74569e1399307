"""Pictures of what `bayescal.risk` computes."""

from collections.abc import Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError
from bayescal.core.wording import listed
from bayescal.plots import style
from bayescal.plots.style import known
from bayescal.risk.calibration import Calibration

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

type Value = Literal["risk", "regret"]

_ERROR_OF = {"risk": "se", "regret": "regret_se"}
_NAME_OF = {"risk": "Risk", "regret": "Regret against the oracle"}
_TRIANGLE = ("accuracy_low", "accuracy_high")
_ORACLE = "oracle"
_MOST_LABELLED_BARS = 16
_BINS = 10
_COLUMNS = 4
_MOST_PANELS = 16


def risk_surface(
    surface: "xr.Dataset",
    rule: Hashable | None = None,
    *,
    value: Value = "regret",
    limit: bool = False,
    ax: "Axes | None" = None,
) -> "Axes":
    """Map one rule's regret or risk over a grid of two parameters.

    For two low raters and one expert, a dashed line marks the oracle's decision boundary.
    With the MLE and ``limit=True`` this is Figure 1 of Rastogi, Stelmakh, Shah and
    Balakrishnan, "No Rose for MLE".

    Parameters
    ----------
    surface : xarray.Dataset
        A result of `bayescal.risk.surface` over two parameters.
    rule : str, optional
        The rule's name; needed if the surface has several.
    value : {"regret", "risk"}
        What the colour shows.
    limit : bool
        Whether to show the limit for infinitely many items.
    ax : matplotlib.axes.Axes, optional
        The panel to draw in.

    Returns
    -------
    matplotlib.axes.Axes
    """
    _check_value(value)
    dims = _grid(surface, 2)
    x, y = _TRIANGLE if set(dims) == set(_TRIANGLE) else dims
    rules = surface.indexes["rule"]
    if rule is None and len(rules) > 1:
        raise DataError(f"Say which rule to show: {listed(rules)}.")
    [rule] = rules if rule is None else known([rule], rules, "rule")
    chosen = surface.sel(rule=rule).sortby([x, y])
    heights = _limit(chosen, value) if limit else chosen[value]

    ax = style.panel(ax, 6.2, 5)
    mesh = ax.pcolormesh(
        _positions(ax.xaxis, chosen.indexes[x]),
        _positions(ax.yaxis, chosen.indexes[y]),
        heights.transpose(y, x).to_numpy(),
        shading="nearest",
        rasterized=True,
        **_shades(float(heights.min()), float(heights.max()), value),
    )
    style.colour_bar(mesh, [ax], _NAME_OF[value])
    if (x, y) == _TRIANGLE and "limit" in surface:
        ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim(), box_aspect=1)
        ax.legend(
            [draw_boundary(ax, style.VERMILION)],
            ["The oracle's boundary: above it, follow\nthe expert; below it, the majority"],
            loc="lower right",
            frameon=False,
            fontsize="small",
        )
    ax.set_xlabel(_axis_name(x), **style.LITERAL)
    ax.set_ylabel(_axis_name(y), **style.LITERAL)
    style.title(ax, style.short(rule) + (", with infinitely many items" if limit else ""))
    return ax


def risk_bars(
    results: pd.DataFrame | Mapping[Any, pd.DataFrame],
    *,
    value: Value = "risk",
    ax: "Axes | None" = None,
) -> "Axes":
    """Compare rules by bars, with whiskers of two standard errors.

    Parameters
    ----------
    results : pandas.DataFrame or mapping
        A result of `bayescal.risk.compare`, `exact` or `bayes_risk`, or several by the name of
        their setting, as in Figure 2 of "No Rose for MLE".
    value : {"risk", "regret"}
        What the bars show.
    ax : matplotlib.axes.Axes, optional
        The panel to draw in.

    Returns
    -------
    matplotlib.axes.Axes
    """
    _check_value(value)
    table = _by_setting_and_rule(results)
    settings, rules = table.index.unique(0), table.index.unique(1)
    grouped = len(settings) > 1
    ax = style.panel(ax, min(12, max(5.5, 2.5 + 0.5 * len(table))), 4, grid="y")
    width = 0.8 / len(rules) if grouped else 0.62
    colours = _colours(rules)
    entries = []
    for position, rule in enumerate(rules):
        rows = table.xs(rule, level=1)
        shift = (position - (len(rules) - 1) / 2) * width
        errors = rows.get(_ERROR_OF[value])
        bars = ax.bar(
            settings.get_indexer(rows.index) + shift if grouped else [position],
            rows[value],
            0.92 * width,
            yerr=None if errors is None else 2 * errors,
            color=colours[rule],
            error_kw={"ecolor": style.INK, "elinewidth": 1, "capsize": 2.5},
        )
        if len(table) <= _MOST_LABELLED_BARS:
            ax.bar_label(bars, fmt="{:.3f}", padding=2, fontsize="x-small")
        entries.append((bars, style.short(rule)))
    names = settings if grouped else rules
    crowded = len(names) * max(len(style.short(name)) for name in names) > 60
    style.name_ticks(ax.xaxis, names, rotation=30 * crowded, ha="right" if crowded else "center")
    if grouped:
        style.legend(ax, entries)
    whiskers = " (± 2 standard errors)" if np.any(table.get(_ERROR_OF[value], 0) > 0) else ""
    ax.set_ylabel(_NAME_OF[value] + whiskers)
    ax.margins(y=0.08)
    return ax


def risk_curves(
    surface: "xr.Dataset", *, value: Value = "risk", ax: "Axes | None" = None
) -> "Axes":
    """Follow each rule's risk along one parameter, such as the number of items.

    Parameters
    ----------
    surface : xarray.Dataset
        A result of `bayescal.risk.surface` over one parameter, as with
        ``grid={"items": [10, 100, 1000]}``.
    value : {"risk", "regret"}
        What the curves show. Bands span two standard errors, and a dashed line is the oracle.
    ax : matplotlib.axes.Axes, optional
        The panel to draw in.

    Returns
    -------
    matplotlib.axes.Axes
    """
    _check_value(value)
    [dim] = _grid(surface, 1)
    numeric = pd.api.types.is_numeric_dtype(surface.indexes[dim])
    if numeric:
        surface = surface.sortby(dim)
    ax = style.panel(ax, 7, 4, grid="y")
    x = _positions(ax.xaxis, surface.indexes[dim])
    colours = _colours(surface.indexes["rule"])
    entries = []
    for position, (rule, colour) in enumerate(colours.items()):
        one = surface.sel(rule=rule)
        y, margin = one[value].to_numpy(), 2 * one[_ERROR_OF[value]].to_numpy()
        ax.fill_between(x, y - margin, y + margin, color=colour, alpha=0.16, linewidth=0)
        [line] = ax.plot(
            x, y, color=colour, marker=style.marker(position), ms=4.5, markevery=1 + len(x) // 25
        )
        entries.append((line, style.short(rule)))
    best = surface[_ORACLE].to_numpy() if value == "risk" else np.zeros(len(x))
    entries.append((ax.plot(x, best, "--", color=style.GREY, linewidth=1.2)[0], _ORACLE))
    if numeric and 0 < 30 * x[0] <= x[-1]:
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter("{x:,.10g}")
    ax.set_xlabel(_axis_name(dim), **style.LITERAL)
    ax.set_ylabel(_NAME_OF[value])
    style.legend(ax, entries)
    return ax


def draw_boundary(ax: "Axes", colour: str) -> Any:
    """Draw the accuracies at which one expert weighs as much as two low raters, on two classes."""
    low = np.linspace(0.5, 1, 200)
    high = low**2 / (low**2 + (1 - low) ** 2)
    return ax.plot(low, high, "--", color=colour, linewidth=1.4)[0]


def accuracy_of(level: object) -> str:
    """Name the axis of a level's accuracy."""
    return f"Accuracy of “{style.short(level)}” raters"


def _check_value(value: str) -> None:
    if value not in _ERROR_OF:
        raise DataError(f"value must be 'risk' or 'regret', not {value!r}.")


def _grid(surface: "xr.Dataset", count: int) -> list[Any]:
    if "rule" not in getattr(surface, "dims", ()) or "risk" not in surface:
        raise DataError("This plot takes a result of bc.risk.surface, with its dimension 'rule'.")
    dims = [dim for dim in surface["risk"].dims if dim != "rule"]
    if len(dims) != count:
        raise DataError(
            f"This plot needs a grid over {count} of the parameters, and this one is over "
            f"{listed(dims) or 'none'}. Use risk_curves for one and risk_surface for two, and "
            "fix any others with .sel()."
        )
    return dims


def _limit(surface: "xr.Dataset", value: Value) -> "xr.DataArray":
    if "limit" not in surface or surface["limit"].isnull().all():
        raise DataError(
            "The limit is known only for built-in rules with two low raters and one expert."
        )
    return surface["limit"] - surface[_ORACLE] if value == "regret" else surface["limit"]


def _shades(least: float, most: float, value: Value) -> dict[str, Any]:
    """Return a colour scale on which no regret is pale, but differs from a blank cell."""
    from matplotlib.colors import LinearSegmentedColormap

    blues = ["#edf1f5", "#9ecae8", "#3d94c9", "#0b5590", "#06284d"]
    least = 0 if value == "regret" else least
    return {
        "cmap": LinearSegmentedColormap.from_list("risk", blues),
        "vmin": least,
        "vmax": max(most, least + 1e-3),
    }


def _positions(axis: Any, values: pd.Index) -> np.ndarray:
    """Place numbers at their values, and anything else at named ticks."""
    if pd.api.types.is_numeric_dtype(values):
        return values.to_numpy(dtype=float)
    style.name_ticks(axis, values)
    return np.arange(len(values))


def _axis_name(dim: Hashable) -> str:
    if str(dim).startswith("accuracy_"):
        return accuracy_of(str(dim).removeprefix("accuracy_"))
    return "Number of items" if dim == "items" else str(dim).replace("_", " ").capitalize()


def _colours(rules: pd.Index) -> dict[Any, str]:
    """Give each rule a colour that stays the same whether or not the oracle is among them."""
    others = [rule for rule in rules if rule != _ORACLE]
    return {
        rule: style.colour(others.index(rule)) if rule in others else "#a9b0b8" for rule in rules
    }


def _by_setting_and_rule(results: pd.DataFrame | Mapping[Any, pd.DataFrame]) -> pd.DataFrame:
    tables = dict(results) if isinstance(results, Mapping) else {"": results}
    if not tables or not all(isinstance(t, pd.DataFrame) and "risk" in t for t in tables.values()):
        raise DataError("risk_bars takes results of bc.risk.compare, exact or bayes_risk.")
    rows = {
        (", ".join(filter(None, map(str, [setting, *key[:-1]]))), key[-1]): row
        for setting, table in tables.items()
        for name, row in table.iterrows()
        for key in [name if table.index.nlevels > 1 else (name,)]  # several losses: (loss, rule)
    }
    return pd.DataFrame(list(rows.values()), index=pd.MultiIndex.from_tuples(rows))


def sbc_ranks(result: Calibration, quantities: Iterable[str] | None = None) -> "Figure":
    """Show a histogram of each quantity's ranks, over the band where uniform ranks would fall.

    A U means that the posterior is too narrow, a hump too wide, and a slope that it is shifted.

    Parameters
    ----------
    result
        What `bayescal.risk.sbc` returned.
    quantities : iterable of str, optional
        Rows of ``result.table``. By default the 16 that are furthest from uniform.

    Returns
    -------
    matplotlib.figure.Figure
    """
    from scipy.stats import binom

    if not isinstance(result, Calibration):
        raise DataError(
            f"sbc_ranks takes the result of bayescal.risk.sbc, not {type(result).__name__}."
        )
    table = result.table
    names = table[["shift", "spread"]].abs().max(axis=1).nlargest(_MOST_PANELS).index
    if quantities is not None:
        names = known(quantities, table.index, "quantity")
    columns = min(_COLUMNS, len(names))
    rows = -(-len(names) // columns)
    figure = style.new_figure(2.4 * columns, 1.7 * rows + 0.4)
    band = binom.interval(0.99, len(result.ranks), 1 / _BINS)
    for position, name in enumerate(names, start=1):
        ax = style.panel(figure.add_subplot(rows, columns, position))
        ax.axhspan(*band, color=style.PALE, zorder=0)
        colour = style.BLUE if table.loc[name, "ok"] else style.VERMILION
        ax.hist(result.ranks[name], _BINS, range=(0, 1), color=colour, rwidth=0.85)
        style.title(ax, style.short(name, 24) + ("" if table.loc[name, "ok"] else " (fails)"))
    figure.supxlabel(
        "Rank of the true value; uniform ranks fill 99% of bars to the band", size="small"
    )
    return figure
