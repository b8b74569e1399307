"""What the page of scores adds to a decision: reasons, criteria, odd scores and more reviews."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError
from bayescal.decisions.terms import Conditions, Quota, Terms
from bayescal.report.item_tables import LISTED
from bayescal.report.page import Table, figures, spans
from bayescal.report.ranking import Track
from bayescal.report.view import View
from bayescal.review import BayesianScoreFit
from bayescal.review.criteria.fit import CriteriaFit

_EXPLAINED, _EXPLAINED_IN_ALL = 6, 40
_NEXT_REVIEWS, _NEXT_REVIEWS_PER_TRACK = 15, 3


def with_reasons(
    fit: BayesianScoreFit, view: View, tracks: list[Track], k: Quota, **options: Any
) -> list[Track]:
    """Explain the items nearest each track's cut."""
    if view.hides:  # a cut may be a hidden item's quality
        return tracks
    most = max(1, min(_EXPLAINED, _EXPLAINED_IN_ALL // len(tracks)))

    def reason(item: Hashable) -> tuple[str, list[str]]:
        heading = f"{item} · {view.titles[item]}" if item in view.titles else f"Item {item}"
        lines = fit.explain(item, k, anonymize=True, **options).splitlines()
        return heading, [line for line in lines if line]

    nearest = (track.items.index[track.items["nearness"] <= most] for track in tracks)
    return [
        replace(track, reasons=list(map(reason, items)))
        for track, items in zip(tracks, nearest, strict=True)
    ]


def criteria(fit: BayesianScoreFit, view: View, items: pd.DataFrame, spec: str) -> dict[str, Any]:
    """Return the weights of any criteria, and the quality of these items on each."""
    if not isinstance(fit, CriteriaFit) or fit._by_criterion is None:
        return {"criteria": None}
    by_item, weights = fit.criteria.loc[items.index], fit.weights
    columns = {"Criterion": [str(name) for name in weights.index]}
    columns["Weight"] = figures(weights["weight"], "z.2f")
    if learned := "rater_sd" in weights:
        columns["90% interval"] = spans(weights["lower"], weights["upper"], "z.2f")
        columns["Raters differ by"] = figures(weights["rater_sd"], ".2f")
    own = {"Rank": figures(items["rank"])} | view.naming(items.index)
    if "track" in items:
        own["Track"] = [str(name) for name in items["track"]]
    own["Quality"] = figures(items["quality"], spec)
    for name, values in by_item.items():
        own[f"{name} (criterion)" if str(name) in own else str(name)] = figures(values, spec)
    return {"criteria": Table(own, LISTED), "weights": Table(columns), "weights_learned": learned}


def planning(
    fit: BayesianScoreFit, view: View, terms: Terms | None, k: Quota, conditions: Conditions
) -> dict[str, Any]:
    """Return how reliable this and other numbers of reviews are, and where more would help."""
    usual = int(np.median(fit.items["n"]))
    counts = sorted({1, 2, 3, usual, usual + 1, 2 * usual})
    try:
        table = fit.reliability(counts, k, **conditions)
    except DataError:  # the model does not estimate it
        reliability = None
    else:
        columns = {
            "Reviews per item": figures(counts),
            "Reliability": figures(table["reliability"], ".2f"),
            "90% interval": spans(table["lower"], table["upper"], ".2f"),
        }
        if terms is not None:
            columns["Overlap"] = figures(table["overlap"], ".0%")
            columns["90% interval of overlap"] = spans(
                table["overlap_lower"], table["overlap_upper"], ".0%"
            )
        reliability = Table(columns)
    return {
        "usual_reviews": usual,
        "reliability": reliability,
        "next_reviews": None if terms is None else _next_reviews(fit, view, terms, k, conditions),
    }


def _next_reviews(
    fit: BayesianScoreFit, view: View, terms: Terms, k: Quota, conditions: Conditions
) -> Table:
    tracks = 1 if terms.tracks is None else len(terms.tracks)
    plan = fit.next_reviews(k, max(_NEXT_REVIEWS, _NEXT_REVIEWS_PER_TRACK * tracks), **conditions)
    plan = plan[plan["item"].isin(view.items) & plan["rater"].isin(view.rater_names.index)]
    plan = plan[plan["gain"] >= 0.005]
    columns = view.naming(pd.Index(plan["item"]))
    if terms.track is not None:
        columns["Track"] = [str(name) for name in terms.track.loc[plan["item"]]]
    if not view.anonymous:
        columns["Rater to ask"] = [str(name) for name in plan["rater"]]
    return Table(columns | {"Gain": figures(plan["gain"], ".2f")}, LISTED)
