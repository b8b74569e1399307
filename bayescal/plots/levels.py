"""The posterior of the levels' accuracies, beside point estimates."""

from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import gaussian_kde

from bayescal import crowd
from bayescal.core.errors import DataError
from bayescal.core.validation import tails
from bayescal.data import Labels
from bayescal.plots import style
from bayescal.plots.risk import accuracy_of, draw_boundary
from bayescal.plots.style import known, require_bayesian

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_DRAWS = 4000
_ZOOM_BEYOND = 7  # times the width of the posterior
_SHADES = "#c4dff0", "#6fb1d8"


type _Entries = list[tuple[Any, str]]


class _Mark(NamedTuple):
    name: str
    accuracy: np.ndarray
    marker: str
    colour: str

    def draw(self, ax: "Axes", x: Any, y: Any) -> tuple[Any, str]:
        size = 13 if self.marker == "*" else 8
        [point] = ax.plot(x, y, self.marker, color=self.colour, ms=size, mec="white")
        return point, style.short(self.name)


def level_accuracies(
    fit: crowd.BayesianLabelFit,
    *,
    estimates: Mapping[str, Any] | None = None,
    truth: Mapping[Any, float] | pd.Series | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Show the posterior of each level's accuracy, with point estimates marked on it.

    Two levels are shown jointly, as the regions that hold ``fit.ci_prob`` and half of the
    posterior. Any other number is shown as one violin to a level.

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
    marks = [_Mark("posterior mean", draws.mean(axis=0), "o", style.BLUE)]
    for position, (name, estimate) in enumerate(estimates.items(), start=1):
        accuracy = _by_level(estimate, data.levels)
        marks.append(_Mark(name, accuracy, style.marker(position), style.colour(position)))
    if truth is not None:
        marks.append(_Mark("truth", _by_level(truth, data.levels), "*", style.INK))

    if data.n_levels == data.n_ordered_levels == 2:
        ax = style.panel(ax, 6.8, 4.8, grid="both")
        entries = _draw_jointly(ax, draws, marks, data, fit.ci_prob)
    else:
        ax = style.panel(ax, 6.8, 1.6 + 0.7 * data.n_levels, grid="x")
        entries = _draw_violins(ax, draws, marks, data.levels, fit.ci_prob)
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
    return accuracy.loc[known(levels, accuracy.index, "accuracy for the level")].to_numpy(
        dtype=float
    )


def _draw_jointly(
    ax: "Axes", draws: np.ndarray, marks: list[_Mark], data: Labels, ci_prob: float
) -> _Entries:
    from matplotlib.patches import Patch, Polygon

    chance = 1 / data.n_classes
    shares = ci_prob, 0.5 if ci_prob > 0.5 else ci_prob / 2
    x, y, heights, edges = _density(draws, chance, shares)
    panels = [ax]
    side = _frame(ax, np.vstack([draws, *(mark.accuracy for mark in marks)]))
    if side > _ZOOM_BEYOND * np.ptp(draws, axis=0).max():
        panels.append(_zoom(ax, draws, marks))
    for panel in panels:
        shades = panel.contourf(x, y, heights, edges, colors=_SHADES)
        allowed = Polygon([(chance, chance), (1, 1), (chance, 1)], fc="none", ec=style.GREY, lw=0.8)
        shades.set_clip_path(panel.add_patch(allowed))
        entries = [
            (Patch(color=c), f"{p:.0%} of the posterior")
            for p, c in zip(shares, _SHADES, strict=True)
        ]
        lines = []
        if _has_two_low_and_one_high(data):
            lines.append((draw_boundary(panel, style.GREY), "follow the expert\nabove this line"))
        points = [mark.draw(panel, *mark.accuracy) for mark in marks]
    ax.set_xlabel(accuracy_of(data.levels[0]), **style.LITERAL)
    ax.set_ylabel(accuracy_of(data.levels[1]), **style.LITERAL)
    return [*entries, *lines, *points]


def _density(draws: np.ndarray, chance: float, shares: tuple[float, ...]) -> tuple[np.ndarray, ...]:
    """Return a grid, the density on it, and the heights that bound the shaded regions."""
    smooth = gaussian_kde(draws.T)

    def density(low: np.ndarray, high: np.ndarray) -> np.ndarray:
        # What smoothing spills over each side of the allowed triangle is folded back in.
        mirrors = (low, high), (2 * chance - low, high), (low, 2 - high), (high, low)
        return np.sum([smooth(mirror) for mirror in mirrors], axis=0)

    margin = 0.5 * draws.std(axis=0)
    x, y = np.meshgrid(*np.linspace(draws.min(axis=0) - margin, draws.max(axis=0) + margin, 60).T)
    edges = np.quantile(density(*draws.T), [1 - share for share in shares])
    return x, y, density(x.ravel(), y.ravel()).reshape(x.shape), np.append(edges, np.inf)


def _zoom(ax: "Axes", draws: np.ndarray, marks: list[_Mark]) -> "Axes":
    """Add a close-up of a posterior too narrow to see, in the corner furthest from the marks."""
    places = ax.transLimits.transform([mark.accuracy for mark in marks])
    corners = np.array([(0.27, 0.25), (0.77, 0.25), (0.27, 0.73), (0.77, 0.73)])
    x, y = corners[np.abs(corners[:, None] - places).max(axis=2).min(axis=1).argmax()]
    inset = ax.inset_axes((x - 0.18, y - 0.18, 0.36, 0.36))
    inset.tick_params(labelsize="xx-small", color=style.GREY, length=2)
    inset.locator_params(nbins=3)
    inset.spines[:].set_color(style.GREY)
    _frame(inset, draws)
    ax.indicate_inset_zoom(inset, edgecolor=style.GREY)
    return inset


def _draw_violins(
    ax: "Axes", draws: np.ndarray, marks: list[_Mark], levels: pd.Index, ci_prob: float
) -> _Entries:
    rows = np.arange(len(levels))
    violins: Any = ax.violinplot(
        draws, rows, orientation="horizontal", showextrema=False, widths=0.7
    )
    for body in violins["bodies"]:
        body.set(facecolor=_SHADES[0], alpha=1)
    lines = ax.hlines(rows, *np.quantile(draws, tails(ci_prob), axis=0), color=style.BLUE)
    style.name_rows(ax, list(levels))
    ax.set(xlabel="Accuracy", ylabel="Level of expertise")
    # Good estimates coincide, so each stands a little off the row, above and below in turn.
    shifts = [0.15 * (-1) ** i * ((i + 1) // 2) for i in range(len(marks))]
    points = [m.draw(ax, m.accuracy, rows + s) for m, s in zip(marks, shifts, strict=True)]
    return [(lines, style.interval(ci_prob)), *points]


def _frame(ax: "Axes", points: np.ndarray) -> float:
    """Show a square that holds all the points, and return its side."""
    least, most = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
    side = 1.2 * (most - least).max()
    top = np.minimum((least + most + side) / 2, 1 + 0.03 * side)
    ax.set(xlim=(top[0] - side, top[0]), ylim=(top[1] - side, top[1]), aspect="equal")
    return side


def _has_two_low_and_one_high(data: Labels) -> bool:
    counts = np.bincount(2 * data.item + data.level, minlength=2 * data.n_items)
    return data.n_classes == 2 and bool((counts.reshape(-1, 2) == [2, 1]).all())
