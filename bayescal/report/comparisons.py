"""The page for comparisons: the ranking or decision, with the records and the raters' habits."""

from dataclasses import replace
from typing import Any, Unpack

import pandas as pd

from bayescal.core.errors import DataError
from bayescal.data.comparisons import LEFT, RIGHT, TIE
from bayescal.decisions.terms import Conditions, Quota, optional_terms
from bayescal.pairwise import BayesianComparisonFit
from bayescal.report.page import LISTED, Columns, Table, figures, spans
from bayescal.report.ranking import Ranking, describe_ranking
from bayescal.report.shared import rater_picture
from bayescal.report.view import View

_FORMATS = {"discrimination": "z.2f", "lean": "+z.2f", "tie_width": ".2f"}


def describe_comparisons(
    fit: BayesianComparisonFit,
    view: View,
    k: Quota,
    lottery_seed: int | None,
    **conditions: Unpack[Conditions],
) -> dict[str, Any]:
    """Return the context of ``comparisons.html``."""
    terms = optional_terms(fit.data, k, conditions, lottery_seed)
    raters = view.of_raters(fit.raters)
    if drawn := "discrimination" in raters and len(raters):
        raters = raters.sort_values("discrimination", kind="stable")
    return {
        **describe_ranking(_ranking(fit, view), terms, lottery_seed),
        "from_rankings": fit.data.ranking is not None,
        "common_lean": fit._explain_lean(),
        "raters": _table(view, "Rater", raters, 30),
        "flagged": _table(view, "Rater", raters[raters["flag"] != ""], LISTED),
        "raters_picture": rater_picture(raters, fit.ci_prob) if drawn else None,
        "levels": _table(view, "Expertise", view.of_levels(fit.levels), LISTED),
    }


def _ranking(fit: BayesianComparisonFit, view: View) -> Ranking:
    data, items, evidence, elo = fit.data, fit.items, fit._evidence, _elo(fit)
    # Records against hidden items are left out, since their sums would give those items' away.
    left, tie, right = (view.rating_shown & (data.outcome == each) for each in (LEFT, TIE, RIGHT))
    counts = {"Won": (left, right), "Tied": (tie, tie), "Lost": (right, left)}
    records = pd.DataFrame({k: data.by_item(*sides) for k, sides in counts.items()}, data.items)
    rate = (records["Won"] + records["Tied"] / 2) / records.sum(axis=1)
    if not data.has_ties:
        del records["Tied"]
    if view.hides:
        # Qualities add up to 0, so the sum of those shown would be the hidden ones' in reverse.
        shown = view.item_shown
        draws = fit.quality_draws - fit.quality_draws[:, shown].mean(axis=1, keepdims=True)
        merit = evidence.merit - evidence.merit[shown].mean()
        plain, worthless = rate.fillna(0.5).to_numpy(), merit[shown].min()
        evidence = replace(evidence, draws=draws, merit=merit, plain=plain, worthless=worthless)
        items = items.assign(quality=merit, **fit._interval(draws))
        if elo is not None:
            points = fit._elo_points(view.rating_shown)
            elo = elo["rating"].mean() + points * items[["quality", "lower", "upper"]]
            elo = elo.rename(columns={"quality": "rating"})

    def record(rows: pd.DataFrame) -> Columns:
        columns: Columns = {}
        if elo is not None:
            own = elo.loc[rows.index]
            columns["Elo"] = figures(own["rating"], ".0f")
            columns[f"{view.interval} of Elo"] = spans(own["lower"], own["upper"], ".0f")
        columns |= {str(k): figures(v, ",.0f") for k, v in records.loc[rows.index].items()}
        return columns | {"Win rate": figures(rate.loc[rows.index], ".0%")}

    return Ranking(fit, view, items, evidence, "z.2f", record, plain="win rate")


def _elo(fit: BayesianComparisonFit) -> pd.DataFrame | None:
    try:
        return fit.elo()
    except DataError:  # the model's qualities are not log-odds
        return None


def _table(view: View, heading: str, rows: pd.DataFrame, open_rows: int) -> Table:
    columns = view.workloads(heading, rows, "Comparisons")
    if "flag" in rows and rows["flag"].any():
        columns["Flag"] = list(rows["flag"])
    for name, spec in _FORMATS.items():
        columns |= view.estimate(rows, name, spec)
    columns.pop(f"{view.interval} of tie width", None)
    return Table(columns, open_rows)
