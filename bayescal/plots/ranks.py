"""How sure the ranking is where it matters: around the cut."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError
from bayescal.core.wording import listed, option
from bayescal.data import Comparisons, Scores
from bayescal.data.ids import locate
from bayescal.decisions.fit import QualityFit
from bayescal.decisions.selection import rank_interval, ranks
from bayescal.decisions.wording import chance
from bayescal.plots import style
from bayescal.plots.style import check_count, require_bayesian

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CROWDED = 5


def rank_intervals(
    fit: QualityFit,
    k: int,
    *,
    among: Iterable[Any] | None = None,
    titles: Mapping[Any, str] | pd.Series | None = None,
    show: int | None = 40,
    ax: "Axes | None" = None,
) -> "Axes":
    """Show the interval of each item's rank, for the items nearest the cut.

    Parameters
    ----------
    fit
        A Bayesian fit of scores or comparisons.
    k : int
        How many items are selected.
    among : iterable, optional
        The only items that may be selected. Ranks then count these alone.
    titles : mapping, optional
        Titles to show beside the ids.
    show : int or None
        How many items to show; None for all. Up to 60 are named, with their ``p_top``. If
        over five times as many have intervals that span the cut, an even sample of those is shown.
    ax : matplotlib.axes.Axes, optional
        The panel to draw in.

    Returns
    -------
    matplotlib.axes.Axes
    """
    require_bayesian(fit, Scores, Comparisons)
    check_count(show)
    decision = fit.select(k, among=among)
    table = ranking(fit, decision.index).join(decision)
    return draw_ranks(table, titles_of(titles, fit.data.items), show, ax, k, fit.ci_prob)


def ranking(fit: QualityFit, items: pd.Index) -> pd.DataFrame:
    """Return the rows of ``fit.items`` for `items`, ranked among themselves, best first."""
    table = fit.items.loc[items]
    if len(items) < fit.data.n_items:
        draws = fit._sign * fit.quality_draws[:, fit.data.items.get_indexer(items)]
        best, worst = rank_interval(draws, fit._tails)
        rank = ranks(fit._sign * table["quality"].to_numpy())
        table = table.assign(
            rank=rank, rank_lower=np.minimum(best, rank), rank_upper=np.maximum(worst, rank)
        )
    return table.sort_values("rank", kind="stable")


def titles_of(titles: Mapping[Any, str] | pd.Series | None, items: pd.Index) -> dict[Any, str]:
    """Match titles to items. Some may be missing, but one at least must match."""
    if titles is None:
        return {}
    if not isinstance(titles, Mapping | pd.Series):
        raise DataError(f"titles= maps each item to its title, unlike a {type(titles).__name__}.")
    given = dict(titles.items())
    found = locate(items, given)
    if given and (found < 0).all():
        raise DataError(
            f"No id in {option('titles')} matches an item: they look like {listed(given, 3)}, "
            f"and the items like {listed(items[:3])}."
        )
    pairs = zip(found, given.values(), strict=True)
    return {items[at]: str(title) for at, title in pairs if at >= 0 and not pd.isna(title)}


def draw_ranks(
    table: pd.DataFrame,
    titles: Mapping[Any, str],
    show: int | None,
    ax: "Axes | None",
    cut: int | None,
    ci_prob: float,
) -> "Axes":
    """Draw a `ranking`: with a decision's columns around the rank `cut`, or else from the top."""
    from matplotlib.ticker import MaxNLocator

    decided, total, cut = cut is not None, len(table), cut or 0
    table, note = _rows_to_show(table, cut, show)
    ax = style.panel(ax, 7, style.height_for(len(table)) + 0.3, grid="x")
    selected = table["selected"].to_numpy() if decided else np.ones(len(table), dtype=bool)
    above = _draw_rows(ax, table, selected, style.BLUE, style.LIGHT_BLUE, style.BLUE)
    style.name_rows(ax, [_name(item, titles) for item in table.index])
    if decided:
        depends = np.asarray(table.get("depends", selected & False))
        below = _draw_rows(ax, table, ~selected & ~depends, style.GREY, "#cdd2d8", "white")
        line = ax.axvline(cut + 0.5, color=style.VERMILION, linestyle="--", linewidth=1.3)
        entries = [(above, "selected"), (below, "not selected"), (line, "the cut")]
        if depends.any():
            between = _draw_rows(ax, table, depends, style.ORANGE, "#f3d699", style.ORANGE)
            entries.insert(1, (between, "depends"))
        style.legend(ax, entries, above=True)
    if len(table) > style.MOST_NAMES:
        note = note or f"{len(table):,} items, best first"
    elif decided:
        chances = ax.secondary_yaxis("right")
        style.name_ticks(chances.yaxis, map(chance, table["p_top"]), fontsize="small")
        chances.set_ylabel("Chance of belonging above the cut" if len(table) > 9 else "Chance")
        chances.spines[:].set_visible(False)
    ax.xaxis.set_major_locator(
        MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1)
    )
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.set_xlim(left=max(ax.get_xlim()[0], 0.3))
    ax.set(xlabel=f"Rank of {total:,} (1 is best), with its {style.interval(ci_prob)}", ylabel=note)
    return ax


def _name(item: Any, titles: Mapping[Any, str]) -> str:
    if pd.isna(title := titles.get(item)):
        return str(item)
    text = f"{style.short(item, 14)} · {title}"
    return text if len(text) <= style.LONGEST_NAME else f"{text[: style.LONGEST_NAME - 1]}…"


def _rows_to_show(table: pd.DataFrame, cut: int, show: int | None) -> tuple[pd.DataFrame, str]:
    """Return the rows to draw, and a note if they are a sample."""
    if show is None:
        return table, ""
    doubtful = table[(table["rank_lower"] <= cut) & (table["rank_upper"] > cut)]
    # Among thousands, the nearest to the cut would all look alike.
    if len(doubtful) > _CROWDED * show:
        rows = ((np.arange(show) + 0.5) * len(doubtful) / show).astype(int)
        return doubtful.iloc[rows], f"{show} of the {len(doubtful):,} items that span the cut"
    start = max(0, min(cut - show // 2, len(table) - show))
    return table.iloc[start : start + show], ""


def _draw_rows(
    ax: "Axes", table: pd.DataFrame, mask: np.ndarray, edge: str, line: str, face: str
) -> Any:
    rows, part, many = np.flatnonzero(mask), table[mask], len(table) > style.MOST_NAMES
    ax.hlines(rows, part["rank_lower"], part["rank_upper"], color=line, lw=0.8 if many else 2.5)
    return ax.plot(part["rank"], rows, "o", color=edge, mfc=face, ms=1.5 if many else 5)[0]
