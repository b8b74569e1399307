"""The posterior of the levels' accuracies, beside point estimates."""

from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.stats import gaussian_kde

from bayescal import crowd
from bayescal.data import Labels
from bayescal.errors import DataError
from bayescal.plots import style
from bayescal.plots.checks import known, require_bayesian
from bayescal.plots.risk import draw_boundary

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_DRAWS = 4000
_SHADE_OF_REGION = {0.9: "#c4dff0", 0.5: "#6fb1d8"}


def level_accuracies(
    fit: Any,
    *,
    estimates: Mapping[str, Any] | None = None,
    truth: Mapping[Any, float] | pd.Series | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Show the posterior of each level's accuracy, with point estimates marked on it.

    Two levels are shown jointly, as the regions that hold 50% and 90% of the posterior. Any
    other number is shown as one violin to a level.

    Parameters
    ----------
    fit
        A fit of `bayescal.crowd.Expertise`.
    estimates : mapping, optional
        By name, a point fit or a mapping from level to accuracy. By default the exact MLE and
        the plug-in estimate, each where the design allows it.
    truth : mapping, optional
        Each level's true accuracy.
    ax : matplotlib.axes.Axes, optional
        The panel to draw in.

    Returns
    -------
    matplotlib.axes.Axes
    """
    require_bayesian(fit, Labels)
    if fit.posterior.dims.get("accuracy") != ("level",):
        raise DataError(
            f"{type(fit.rule).__name__} has no single accuracy per level. Fit "
            "bc.crowd.Expertise(), or see fit.levels and bc.plots.rater_intervals."
        )
    data = fit.data
    draws = fit.posterior.pooled("accuracy")
    draws = draws[:: 1 + (len(draws) - 1) // _MOST_DRAWS]
    estimates = _classical(data) if estimates is None else estimates
    marks = [
        (name, _by_level(estimate, data.levels), style.marker(i), style.colour(i))
        for i, (name, estimate) in enumerate(estimates.items(), start=1)
    ]
    if truth is not None:
        marks.append(("truth", _by_level(truth, data.levels), "*", style.INK))

    joint = data.n_levels == data.n_ordered_levels == 2
    ax = style.panel(ax, 6.8, 4.8 if joint else 1.6 + 0.6 * data.n_levels, "both" if joint else "x")
    entries = _draw_regions(ax, draws, data) if joint else _draw_violins(ax, draws, data.levels)
    for name, values, marker, colour in marks:
        place = values[:, None] if joint else (values, np.arange(len(values)))
        size = 13 if marker == "*" else 8
        [point] = ax.plot(*place, marker, color=colour, ms=size, mec="white", clip_on=False)
        entries.append((point, style.short(name)))
    if joint:
        _frame(ax, np.vstack([draws, *(values for _, values, _, _ in marks)]))
    style.legend(ax, entries)
    return ax


def _classical(data: Labels) -> dict[str, Any]:
    fits = {}
    for name, rule in ("MLE", crowd.ExactMLE()), ("plug-in", crowd.PlugIn()):
        with suppress(DataError):  # each refuses some designs
            fits[name] = rule.fit(data, seed=0)
    return fits


def _by_level(estimate: Any, levels: pd.Index) -> np.ndarray:
    given = isinstance(estimate, Mapping | pd.Series)
    accuracy = pd.Series(estimate if given else estimate.levels["accuracy"])
    known(levels, accuracy.index, "accuracy for the level")
    return accuracy.loc[levels].to_numpy(dtype=float)


def _draw_regions(ax: "Axes", draws: np.ndarray, data: Labels) -> list[tuple[Any, str]]:
    from matplotlib.patches import Patch, Polygon

    density = gaussian_kde(draws.T)
    margin = 0.5 * draws.std(axis=0)
    x, y = np.meshgrid(*np.linspace(draws.min(axis=0) - margin, draws.max(axis=0) + margin, 90).T)
    heights = density([x.ravel(), y.ravel()]).reshape(x.shape)
    edges = np.quantile(density(draws.T), [1 - share for share in _SHADE_OF_REGION])
    regions = ax.contourf(x, y, heights, [*edges, np.inf], colors=list(_SHADE_OF_REGION.values()))
    # Smoothing spills over the edge of the accuracies that the model allows.
    chance = 1 / data.n_classes
    allowed = Polygon([(chance, chance), (1, 1), (chance, 1)], fill=False, color=style.GREY, lw=0.8)
    regions.set_clip_path(ax.add_patch(allowed))
    entries: list[tuple[Any, str]] = [
        (Patch(color=shade), f"{share:.0%} of the posterior")
        for share, shade in _SHADE_OF_REGION.items()
    ]
    if _has_two_low_and_one_high(data):
        entries.append((draw_boundary(ax), "follow the expert\nabove this line"))
    [mean] = ax.plot(*draws.mean(axis=0), "o", color=style.BLUE, ms=7, mec="white")
    low, high = (f"Accuracy at the level {style.short(level)}" for level in data.levels)
    ax.set_xlabel(low, **style.LITERAL)
    ax.set_ylabel(high, **style.LITERAL)
    return [*entries, (mean, "posterior mean")]


def _draw_violins(ax: "Axes", draws: np.ndarray, levels: pd.Index) -> list[tuple[Any, str]]:
    rows = np.arange(len(levels))
    violins: Any = ax.violinplot(
        draws, rows, orientation="horizontal", showextrema=False, widths=0.7
    )
    for body in violins["bodies"]:
        body.set(facecolor=_SHADE_OF_REGION[0.9], alpha=1)
    lines = ax.hlines(rows, *np.quantile(draws, [0.05, 0.95], axis=0), color=style.BLUE)
    [means] = ax.plot(draws.mean(axis=0), rows, "o", color=style.BLUE, ms=7, mec="white")
    style.name_rows(ax, list(levels))
    ax.set(xlabel="Accuracy", ylabel="Level of expertise")
    return [(means, "posterior mean"), (lines, "90% interval")]


def _frame(ax: "Axes", points: np.ndarray) -> None:
    """Show a square that holds all the points."""
    least, most = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
    side = 1.2 * (most - least).max()
    top = np.minimum((least + most + side) / 2, 1 + 0.03 * side)
    ax.set(xlim=(top[0] - side, top[0]), ylim=(top[1] - side, top[1]), aspect="equal")


def _has_two_low_and_one_high(data: Labels) -> bool:
    counts = np.bincount(2 * data.item + data.level, minlength=2 * data.n_items)
    return data.n_classes == 2 and bool((counts.reshape(-1, 2) == [2, 1]).all())
