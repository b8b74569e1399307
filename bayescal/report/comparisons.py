"""The page for comparisons: the ranking or decision, with the records and the raters' habits."""

from typing import Any, Unpack

import numpy as np
import pandas as pd

from bayescal.data.comparisons import LEFT, RIGHT, TIE
from bayescal.decisions.terms import Conditions, Quota, optional_terms
from bayescal.pairwise.checks.design import item_groups
from bayescal.pairwise.results.bayesian import BayesianComparisonFit
from bayescal.report.item_tables import LISTED, ItemTables
from bayescal.report.page import Figures, Table, figures, spans
from bayescal.report.ranking import describe_ranking
from bayescal.report.shared import rater_picture, shown_levels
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
    data = fit.data
    terms = optional_terms(data, k, conditions, lottery_seed)
    # Records against hidden items are left out, since their sums would give those items' away.
    left, tie, right = (view.rating_shown & (data.outcome == each) for each in (LEFT, TIE, RIGHT))
    counts = {"Won": (left, right), "Tied": (tie, tie), "Lost": (right, left)}
    records = pd.DataFrame(
        {name: data.by_item(*sides) for name, sides in counts.items()}, data.items
    )
    rate = (records["Won"] + records["Tied"] / 2) / records.sum(axis=1)
    if not data.has_ties:
        del records["Tied"]

    def evidence(items: pd.DataFrame) -> dict[str, list[str]]:
        columns: dict[str, list[str]] = {
            str(name): figures(values, ",.0f") for name, values in records.loc[items.index].items()
        }
        rates = ("" if np.isnan(value) else f"{value:.0%}" for value in rate.loc[items.index])
        return columns | {"Win rate": Figures(rates)}

    raters, levels = view.of_raters(fit.raters), shown_levels(fit.levels, view)
    if "discrimination" in raters:
        raters = raters.sort_values("discrimination", kind="stable")
    flagged = raters[raters["flag"] != ""]
    return {
        **describe_ranking(
            fit, ItemTables(view, "z.2f", evidence, "win rate"), terms, lottery_seed
        ),
        "reason": fit.reason,
        "n_groups": len(item_groups(data)),
        "from_rankings": data.ranking is not None,
        "common_lean": fit._explain_lean(),
        "estimated": [name for name in _FORMATS if name in raters],
        "raters": _table("Rater", raters, 30),
        "flagged": _table("Rater", flagged, LISTED),
        "raters_picture": rater_picture(raters)
        if "discrimination" in raters and len(raters)
        else None,
        "levels": _table("Expertise", levels, LISTED),
    }


def _table(heading: str, rows: pd.DataFrame, open_rows: int) -> Table:
    columns = {heading: [str(name) for name in rows.index], "Comparisons": figures(rows["n"])}
    if "flag" in rows and rows["flag"].any():
        columns["Flag"] = list(rows["flag"])
    for name, spec in _FORMATS.items():
        if name in rows:
            title = name.replace("_", " ")
            columns[title.capitalize()] = figures(rows[name], spec)
            if name != "tie_width":
                interval = spans(rows[f"{name}_lower"], rows[f"{name}_upper"], spec)
                columns[f"90% interval of {title}"] = interval
    return Table(columns, open_rows)
