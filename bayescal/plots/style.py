"""What all plots share: their look, their refusals, and the only ways in for users' text."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from bayescal.core.errors import DataError
from bayescal.core.wording import listed
from bayescal.data import Comparisons, Labels, Scores
from bayescal.data.ids import locate
from bayescal.data.ratings import Ratings
from bayescal.inference.fit import BayesianFit

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
BLUE, VERMILION, GREEN, ORANGE = "#0072b2", "#d55e00", "#009e73", "#e69f00"
INK, GREY, PALE, LIGHT_BLUE = "#24292f", "#737b85", "#e3e6ea", "#8fc1e0"
_COLOURS = (BLUE, VERMILION, GREEN, ORANGE, "#cc79a7", "#56b4e9", INK)
_MARKERS = "osD^vPX<>"

#: Text properties under which a dollar sign or a backslash stands for itself.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
#: The most rows that can each carry a name.
MOST_NAMES = 60
LONGEST_NAME = 40
_CALLS = {Labels: "bc.aggregate", Scores: "bc.calibrate", Comparisons: "bc.rank"}


def colour(position: int) -> str:
    """Return the colour of a series."""
    return _COLOURS[position % len(_COLOURS)]


def marker(position: int) -> str:
    """Return the marker of a series, so that colour is never the only difference."""
    return _MARKERS[position % len(_MARKERS)]


def new_figure(width: float, height: float) -> "Figure":
    """Open a pyplot figure, which a notebook shows by itself."""
    import matplotlib.pyplot as plt

    return plt.figure(figsize=(width, height), layout="constrained")


def panel(ax: "Axes | None", width: float = 6.4, height: float = 4.2, grid: Any = None) -> "Axes":
    """Return `ax`, or a new panel, in the project's style; `grid` is "x", "y" or "both"."""
    if ax is None:
        ax = new_figure(width, height).add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(which="both", color=GREY, labelsize="small")
    ax.grid(False)
    if grid:
        ax.grid(True, axis=grid, color=PALE, linewidth=0.7)
    ax.set_axisbelow(True)
    return ax


def height_for(rows: int) -> float:
    """Return the height in inches of a panel with so many rows."""
    return 1.5 + 0.19 * rows if rows <= MOST_NAMES else 5.5


def short(name: object, most: int = LONGEST_NAME) -> str:
    """Put a name on one line, cutting the middle of a long one, since ids differ at either end."""
    text = " ".join("".join(c if c.isprintable() else " " for c in str(name)).split())
    if len(text) <= most:
        return text
    tail = most // 4
    return f"{text[: most - tail - 1]}…{text[-tail:]}"


def name_ticks(
    axis: "Axis", names: Iterable[object], *, step: int = 1, most: int = LONGEST_NAME, **text: Any
) -> None:
    """Label the positions 0, `step`, ... of an axis with users' names."""
    labels = [short(name, most) for name in names]
    axis.set_ticks(range(0, len(labels), step), labels[::step], **LITERAL, **text)
    axis.set_tick_params(length=0)


def name_rows(ax: "Axes", names: Sequence[object]) -> None:
    """Lay rows out from the top, and name them if there is room."""
    name_ticks(ax.yaxis, names if len(names) <= MOST_NAMES else [])
    margin = max(0.7, 0.01 * len(names))
    ax.set_ylim(len(names) - 1 + margin, -margin)
    ax.spines["left"].set_visible(False)


def title(ax: "Axes", text: str) -> None:
    """Give a panel a title that may hold users' text."""
    ax.set_title(text, fontsize="medium", **LITERAL)


def legend(ax: "Axes", entries: Sequence[tuple[Any, str]], *, above: bool = False) -> None:
    """Add a legend of (artist, label) pairs, beside the panel or above it."""
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1.01, 1)}
    if above:
        place = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "ncols": len(entries)}
    # The labels are set afterwards: Matplotlib treats a leading underscore as "leave me out".
    handles = [artist for artist, _ in entries]
    box = ax.legend(handles, [""] * len(entries), frameon=False, fontsize="small", **place)
    for text, (_, label) in zip(box.get_texts(), entries, strict=True):
        text.set(text=label, **LITERAL)


def colour_bar(image: Any, axes: list["Axes"], label: str, ticks: Any = None) -> "Axes":
    """Add the scale of an image beside some panels, and return the panel that holds it."""
    bar = axes[0].figure.colorbar(image, ax=axes, shrink=0.8, ticks=ticks, label=label)
    bar.ax.spines[:].set_visible(False)
    bar.ax.tick_params(labelsize="small", color=GREY)
    return bar.ax


def interval(ci_prob: float) -> str:
    """Name an interval by its probability."""
    return f"{round(100 * ci_prob, 8):g}% interval"


def as_percent(axis: "Axis") -> None:
    """Show shares as percentages, with as many decimals as the ticks need."""
    axis.set_major_formatter(lambda share, _: f"{round(100 * share, 8) + 0:g}%")


def require_bayesian(fit: object, *jobs: type[Ratings]) -> None:
    """Refuse anything but the fit of a Bayesian model, to the ratings of one of any `jobs`."""
    if not isinstance(fit, BayesianFit) or not isinstance(fit.data, jobs or object):
        calls = " or ".join(_CALLS[job] for job in jobs or _CALLS)
        raise DataError(
            f"This needs a Bayesian fit such as {calls} returns, not a {type(fit).__name__}."
        )


def known(wanted: Any, index: pd.Index, noun: str) -> list[Any]:
    """Return one id or several as `index` spells them, without repeats, or refuse them."""
    alone = isinstance(wanted, str | bytes) or not isinstance(wanted, Iterable)
    ids = [wanted] if alone else list(wanted)
    found = locate(index, ids)
    if missing := [id_ for id_, at in zip(ids, found, strict=True) if at < 0]:
        raise DataError(
            f"There is no {noun} {listed(missing)}. Ids look like this: {listed(index[:3])}."
        )
    return list(index[pd.unique(found)])


def check_count(show: int | None) -> None:
    """Refuse a number of rows that is neither None nor positive."""
    if show is not None and show < 1:
        raise DataError(f"show= must be at least 1, or None for all, not {show!r}.")
