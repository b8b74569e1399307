"""The page for scores: the ranking or decision, with the scores and the raters' calibration."""

from collections import Counter
from typing import Any, Unpack

import numpy as np
import pandas as pd
from markupsafe import Markup

from bayescal.data import Scores
from bayescal.decisions.terms import Conditions, Quota, optional_terms
from bayescal.plots.raters import draw_curves
from bayescal.report import committee
from bayescal.report.item_tables import ItemTables
from bayescal.report.oddities import describe_design, describe_surprises
from bayescal.report.page import Figures, Table, figures, picture, spans
from bayescal.report.ranking import describe_ranking
from bayescal.report.shared import rater_picture, shown_levels
from bayescal.report.view import View
from bayescal.review import BayesianScoreFit
from bayescal.review.committee.explanation import number_format, score_text
from bayescal.review.results.variation import explain_variation

_LONGEST_SCORES = 28  # characters
_MOST_LISTED = 6


def describe_scores(
    fit: BayesianScoreFit,
    view: View,
    k: Quota,
    lottery_seed: int | None,
    **conditions: Unpack[Conditions],
) -> dict[str, Any]:
    """Return the context of ``scores.html``."""
    data = fit.data.combined
    terms = optional_terms(data, k, conditions, lottery_seed)
    spec = number_format(data.score[view.rating_shown])

    def evidence(items: pd.DataFrame) -> dict[str, list[str]]:
        scores = (_scores(data, code, spec) for code in data.items.get_indexer(items.index))
        return {"Raw mean": figures(items["raw_mean"], spec), "Scores": Figures(scores)}

    ranking = describe_ranking(
        fit, ItemTables(view, spec, evidence, "raw mean"), terms, lottery_seed
    )
    if terms is not None:
        options = {"lottery_seed": lottery_seed, **conditions}
        ranking["tracks"] = committee.with_reasons(fit, view, ranking["tracks"], k, **options)
    return {
        **ranking,
        **committee.planning(fit, view, terms, k, conditions),
        "variation": explain_variation(fit.variation, data),
        "reason": fit.reason,
        "scale": list(data.scale) if data.scale is not None and data.positional else [],
        "averaged": fit.data.criteria is not None and not fit.data.has_overall,
        "uses_expertise": data.n_levels > 1,
        **describe_design(fit, view),
        **describe_surprises(fit, view, terms, spec),
        **committee.criteria(fit, view, ranking["order"], spec),
        **_raters(fit, view, spec),
    }


def _scores(data: Scores, item: int, spec: str) -> str:
    """List an item's scores, or tally them if they are many, or else give their range."""
    # In rising order, since the order of the rows would tell which rater gave which.
    scores = np.sort(data.score[slice(*data.item_start[item : item + 2])])
    texts = [score_text(score, spec) for score in scores]
    tally = [text if n == 1 else f"{text} ({n}×)" for text, n in Counter(texts).items()]
    for listing in [texts, tally] if len(texts) <= _MOST_LISTED else [tally, texts]:
        if len(text := ", ".join(listing)) <= _LONGEST_SCORES:
            return text
    return f"{len(scores):,} scores, {texts[0]} to {texts[-1]}"


def _raters(fit: BayesianScoreFit, view: View, spec: str) -> dict[str, Any]:
    raters, levels = view.of_raters(fit.raters), shown_levels(fit.levels, view)
    calibrated = "harshness" in raters
    if calibrated:
        raters = raters.sort_values("harshness", ascending=False, kind="stable")
    columns = {"Rater": [str(name) for name in raters.index], "Scores": figures(raters["n"])}
    if any(raters.get("flag", ())):
        columns["Flag"] = list(raters["flag"])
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


def _curves_picture(fit: BayesianScoreFit, view: View) -> Markup:
    # Drawn over the qualities shown, as the fit's own grid may end at a hidden item's.
    curves, quality = view.of_raters(fit.curves), fit.quality.loc[view.items]
    ends = np.clip([quality.min(), quality.max()], curves.columns.min(), curves.columns.max())
    grid = np.linspace(ends[0], ends[1], curves.shape[1])
    values = [np.interp(grid, curves.columns, curve) for curve in curves.to_numpy()]
    return picture(lambda ax: draw_curves(pd.DataFrame(values, curves.index, grid), None, ax), 4)
