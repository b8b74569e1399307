"""The page for scores: the selection, the items at the cut, and the raters' calibration."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError
from bayescal.core.wording import option
from bayescal.data.coding.scale import usual_range
from bayescal.decisions.selection import ranks
from bayescal.plots import style
from bayescal.plots.ranks import chance, draw_ranks, ranking
from bayescal.plots.raters import draw_curves
from bayescal.report.page import Figures, Table, figures, picture, spans
from bayescal.report.shared import rater_picture, shown_levels
from bayescal.report.view import View
from bayescal.review.checks.design import count_matrix, rater_groups
from bayescal.review.results.variation import explain_variation

#: An item is borderline if its chance of belonging above the cut lies between these.
_BORDERLINE = (0.1, 0.9)
_MOST_BORDERLINE = 60
_RANKS_DRAWN = 30
_LISTED = 15
_LONGEST_SCORES = 28  # characters


def describe_scores(
    fit: Any, view: View, k: int | None, among: Iterable[Any] | None, lottery_seed: int | None
) -> dict[str, Any]:
    """Return the context of ``scores.html``."""
    data = fit.data
    # Ranks count only the items shown: a gap would give away a hidden item's place.
    if k is None:
        items, cost = ranking(fit, view.items), None
    else:
        decision, cost = _decide(fit, k, among, lottery_seed)
        decision = view.of_items(decision)
        if decision.empty:
            raise DataError(f"{option('hide')} names every candidate, so there is nothing to show.")
        # A tie that only a hidden item makes would give away its scores and its result.
        decision["tied"] &= decision["best"][decision["tied"]].nunique() == 2
        items = ranking(fit, decision.index).join(decision)
    items["raw_rank"] = ranks(items["raw_mean"].to_numpy())
    tables = _ItemTables(fit, view)
    drawn = style.height_for(min(len(items), _RANKS_DRAWN)) - 0.4
    withdrawn = fit.items.loc[view.items[~view.items.isin(items.index)]]
    return {
        "decided": k is not None,
        "lottery_seed": lottery_seed,
        "lottery_cost": cost,
        "n_candidates": len(items),
        **(_without_cut(items, tables) if k is None else _with_cut(items, tables)),
        "ranks_picture": picture(
            lambda ax: draw_ranks(items, view.titles, _RANKS_DRAWN, ax), drawn
        ),
        "all_items": tables.full(items, 150, exact=lottery_seed is not None and not view.hides),
        "withdrawn": Table(view.naming(withdrawn.index) | tables.estimates(withdrawn)),
        "variation": explain_variation(fit.variation, data),
        "reason": fit.reason,
        "scale": list(data.scale) if data.positional else [],
        "strays": [] if data.scale is not None else _strays(data.score, view),
        "uses_expertise": data.n_levels > 1,
        "n_groups": len(rater_groups(data)),
        "raters_overlap": count_matrix(data).count_nonzero(axis=0).max() > 1,
        "items_repeat": len(data) > data.n_items,
        **_raters(fit, view, tables.spec),
    }


def _strays(score: np.ndarray, view: View) -> list[str]:
    (low, high), shown = usual_range(score), np.unique(score[view.rating_shown])
    return [f"{value:g}" for value in shown[(shown < low) | (shown > high)][:_LISTED]]


class _ItemTables:
    """Makes tables of items, with the decimals that the scale calls for."""

    def __init__(self, fit: Any, view: View) -> None:
        self.data, self.view = fit.data, view
        span = np.ptp(self.data.score[view.rating_shown]) or 1
        self.spec = f"z,.{max(0, int(np.ceil(2.2 - np.log10(span))))}f"

    def estimates(self, items: pd.DataFrame) -> dict[str, list[str]]:
        return {
            "Scores": Figures(map(self._scores, self.data.items.get_indexer(items.index))),
            "Raw mean": figures(items["raw_mean"], self.spec),
            "Quality": figures(items["quality"], self.spec),
            "90% interval": spans(items["lower"], items["upper"], self.spec),
        }

    def full(self, items: pd.DataFrame, open_rows: int = 40, *, exact: bool = False) -> Table:
        columns = {"Rank": figures(items["rank"])} | self.view.naming(items.index)
        columns |= self.estimates(items)
        if "p_top" in items:
            p_top = items["p_top"]
            columns["Chance"] = figures(p_top, ".6f") if exact else Figures(map(chance, p_top))
        if "selected" in items:
            columns["Selected"] = ["yes" if chosen else "no" for chosen in items["selected"]]
        if "p_top" not in items:
            columns["Plausible ranks"] = spans(items["rank_lower"], items["rank_upper"])
        return Table(columns, open_rows)

    def changes(self, items: pd.DataFrame) -> Table:
        columns = self.view.naming(items.index) | self.estimates(items)
        del columns["90% interval"]
        columns |= {"Rank by raw mean": figures(items["raw_rank"]), "Rank": figures(items["rank"])}
        return Table(columns, _LISTED)

    def _scores(self, code: int) -> str:
        # In rising order, since the order of the rows would tell which rater gave which.
        scores = np.sort(self.data.score[slice(*self.data.item_start[code : code + 2])])
        texts = [f"{score:.4g}" if abs(score) < 1e4 else f"{score:.0f}" for score in scores]
        if len(listing := ", ".join(texts)) <= _LONGEST_SCORES:
            return listing
        return f"{len(scores):,} from {texts[0]} to {texts[-1]}"


def _decide(
    fit: Any, k: int, among: Iterable[Any] | None, lottery_seed: int | None
) -> tuple[pd.DataFrame, float | None]:
    """Return the decision by candidate, with ``best`` for what `select` takes, and its cost."""
    if isinstance(among, Iterable) and not isinstance(among, str):
        among = list(among)  # it is read twice
    decision = fit.select(k, among=among)
    decision["best"] = decision["selected"]
    if lottery_seed is None:
        return decision, None
    lottery = fit.lottery(k, lottery_seed, among=among)
    return decision.assign(selected=lottery["selected"]), lottery.attrs["cost"]


def _with_cut(items: pd.DataFrame, tables: _ItemTables) -> dict[str, Any]:
    selected, moved = items[items["selected"]], items[items["moved"]]
    borderline = items[items["p_top"].between(*_BORDERLINE) | items["tied"]]
    if crowded := len(borderline) > _MOST_BORDERLINE:
        distance = (borderline["rank"] - items["best"].sum() - 0.5).abs()
        borderline = borderline.iloc[np.argsort(distance.to_numpy(), kind="stable")]
    return {
        "selected": tables.full(selected.drop(columns="selected"), 120),
        "expected_right": selected["p_top"].sum(),
        "n_by_luck": int((items["selected"] & ~items["best"]).sum()),
        "borderline": tables.full(borderline, _MOST_BORDERLINE),
        "nearest_first": crowded,
        "tied": Table(tables.view.naming(items.index[items["tied"]]), _LISTED),
        "moved_in": tables.changes(moved[moved["best"]]),
        "moved_out": tables.changes(moved[~moved["best"]]),
    }


def _without_cut(items: pd.DataFrame, tables: _ItemTables) -> dict[str, Any]:
    # The raw mean leaves many ties, and a place anywhere among one's ties is no change.
    last = items["raw_rank"] + items.groupby("raw_rank")["rank"].transform("size") - 1
    shift = (items["rank"] - items["rank"].clip(items["raw_rank"], last)).abs()
    width = items["rank_upper"] - items["rank_lower"]
    return {
        "best": tables.full(items.head(_LISTED)),
        "typical_width": int(width.median()) + 1,
        "least_sure": tables.full(items.loc[width[width > 0].nlargest(_LISTED).index]),
        "n_shifted": int((shift > 0).sum()),
        "shifted": tables.changes(items.loc[shift[shift > 0].nlargest(_LISTED).index]),
    }


def _raters(fit: Any, view: View, spec: str) -> dict[str, Any]:
    raters, levels = view.of_raters(fit.raters), shown_levels(fit, view)
    calibrated = "harshness" in raters
    if calibrated:
        raters = raters.sort_values("harshness", ascending=False, kind="stable")
    columns = {"Rater": [str(name) for name in raters.index], "Scores": figures(raters["n"])}
    columns |= _estimate(raters, "harshness", f"+{spec}") | _estimate(raters, "spread", ".2f")
    level_columns = {
        "Expertise": [str(name) for name in levels.index],
        "Scores": figures(levels["n"]),
    }
    return {
        "raters": Table(columns, 30),
        "has_harshness": calibrated,
        "has_noise": "noise" in levels,
        "has_spread": "spread" in raters,
        "raters_picture": rater_picture(raters) if calibrated else None,
        "curves_picture": _curves_picture(fit, view) if "spread" in raters else None,
        "levels": Table(level_columns | _estimate(levels, "noise", spec)),
    }


def _estimate(table: pd.DataFrame, name: str, spec: str) -> dict[str, list[str]]:
    if name not in table:
        return {}
    return {
        name.capitalize(): figures(table[name], spec),
        f"90% interval of {name}": spans(table[f"{name}_lower"], table[f"{name}_upper"], spec),
    }


def _curves_picture(fit: Any, view: View) -> Any:
    # Drawn over the qualities shown, as the fit's own grid may end at a hidden item's.
    curves, quality = view.of_raters(fit.curves), fit.quality.loc[view.items]
    ends = np.clip([quality.min(), quality.max()], curves.columns.min(), curves.columns.max())
    grid = np.linspace(ends[0], ends[1], curves.shape[1])
    values = [np.interp(grid, curves.columns, curve) for curve in curves.to_numpy()]
    return picture(lambda ax: draw_curves(pd.DataFrame(values, curves.index, grid), None, ax), 4)
