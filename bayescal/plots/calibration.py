"""The ranks of simulation-based calibration."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from bayescal.core.errors import DataError
from bayescal.plots import style
from bayescal.plots.checks import known
from bayescal.risk.calibration import Calibration

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_BINS = 10
_COLUMNS = 4
_MOST_PANELS = 16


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
