"""The page for scores: the ranking or decision, its reasons, odd scores, and the raters."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas as pd
from markupsafe import Markup

from bayescal.core.errors import DataError
from bayescal.data import Scores
from bayescal.decisions.terms import Conditions, Quota, Terms, optional_terms
from bayescal.plots.raters import draw_curves
from bayescal.report.page import LISTED, Columns, Figures, Ids, Table, figures, picture, spans
from bayescal.report.ranking import Ranking, describe_ranking
from bayescal.report.shared import rater_picture
from bayescal.report.view import View
from bayescal.review import BayesianScoreFit
from bayescal.review.explain import explain_variation, number_format, score_text

_LONGEST_SCORES = 28  # characters
_MOST_LISTED = 6
_EXPLAINED, _EXPLAINED_IN_ALL = 6, 40
_NEXT_REVIEWS, _NEXT_REVIEWS_PER_TRACK = 15, 3


def describe_scores(
    fit: BayesianScoreFit,
    view: View,
    k: Quota,
    lottery_seed: int | None,
    **conditions: Unpack[Conditions],
) -> dict[str, Any]:
    """Return the context of ``scores.html``."""
    data, evidence = fit.data.combined, fit._evidence
    terms = optional_terms(data, k, conditions, lottery_seed)
    scores = data.score[view.rating_shown]
    spec = number_format(scores)
    if view.hides and data.scale is None:  # the worst score may be a hidden item's
        evidence = replace(evidence, worthless=(data.sign * scores).min())

    def record(items: pd.DataFrame) -> Columns:
        given = (_scores(data, code, spec) for code in data.items.get_indexer(items.index))
        return {"Raw mean": figures(items["raw_mean"], spec), "Scores": Figures(given)}

    shown = Ranking(fit, view, fit.items, evidence, spec, record, plain="raw mean")
    ranking = describe_ranking(shown, terms, lottery_seed)
    context = {
        "scale": list(data.scale) if data.scale is not None and data.positional else [],
        "averaged": fit.data.criteria is not None and not fit.data.has_overall,
        "uses_expertise": data.n_levels > 1,
        "known_truth": fit._known_truth,
        "surprises": _surprises(fit, view, terms, spec),
        **_criteria(fit, view, ranking["order"], spec),
        **_raters(fit, view, spec),
    }
    if view.hides:  # the rest comes from the cut, or from the spread of all the items
        return ranking | context | dict.fromkeys(["variation", "reliability", "next_reviews"])
    for track in ranking.get("tracks", ()):
        most = max(1, min(_EXPLAINED, _EXPLAINED_IN_ALL // len(ranking["tracks"])))
        for item in track["rows"].index[track["rows"]["nearness"] <= most]:
            text = fit.explain(item, k, anonymize=True, lottery_seed=lottery_seed, **conditions)
            heading = f"{item} · {view.titles[item]}" if item in view.titles else f"Item {item}"
            track["reasons"].append((heading, list(filter(None, text.splitlines()))))
    context["variation"] = explain_variation(fit.variation, data)
    return ranking | context | _planning(fit, view, terms, k, conditions)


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


def _criteria(fit: BayesianScoreFit, view: View, items: pd.DataFrame, spec: str) -> dict[str, Any]:
    """Return the weights of any criteria, and the quality of these items on each."""
    if fit.criteria is None or fit.weights is None:
        return {"criteria": None}
    by_item, weights = fit.criteria.loc[items.index], fit.weights
    columns = {"Criterion": [str(name) for name in weights.index]}
    columns["Weight"] = figures(weights["weight"], "z.2f")
    if learned := "rater_sd" in weights:
        columns[view.interval] = spans(weights["lower"], weights["upper"], "z.2f")
        columns["Raters differ by"] = figures(weights["rater_sd"], ".2f")
    own = {"Rank": figures(items["rank"])} | view.naming(items.index)
    if "track" in items:
        own["Track"] = [str(name) for name in items["track"]]
    own["Quality"] = figures(items["quality"], spec)
    for name, values in by_item.items():
        own[f"{name} (criterion)" if str(name) in own else str(name)] = figures(values, spec)
    return {"criteria": Table(own, LISTED), "weights": Table(columns), "weights_learned": learned}


def _surprises(fit: BayesianScoreFit, view: View, terms: Terms | None, spec: str) -> Table | None:
    """List the odd scores of the items shown, with those that matter most first."""
    try:
        odd = fit._odd_scores(None if view.hides else terms, ranks=not view.hides)
    except DataError:  # the model does not say what score to expect
        return None
    odd = odd[odd["item"].isin(view.items)]
    odd = odd.sort_values(["decisive", "set_aside"], ascending=False, kind="stable")
    columns, scores = view.naming(pd.Index(odd["item"])), fit.data.combined.score[view.rating_shown]
    if terms is not None and terms.track is not None:  # an item that is no candidate has none
        columns["Track"] = [str(terms.track.get(item, "")) for item in odd["item"]]
    if not view.anonymous:  # a code beside an item and a score would give its rater away
        columns["Rater"] = Ids(map(str, odd["rater"]))
    if "question" in odd:
        columns["Criterion"] = [str(name) or "all" for name in odd["question"]]
    columns["Score"] = Figures(score_text(score, spec) for score in odd["score"])
    columns["Expected"] = figures(odd["expected"].clip(scores.min(), scores.max()), spec)
    if not view.hides and "rank_without" in odd:  # these ranks count the hidden items too
        columns["Rank of all"] = figures(fit.items["rank"].loc[odd["item"]])
        columns["Without this score"] = figures(odd["rank_without"], ",.0f")
    notes = np.select([odd["decisive"], odd["set_aside"]], ["decides the result", "set aside"], "")
    return Table(columns | ({"Note": notes.tolist()} if any(notes) else {}), LISTED)


def _planning(
    fit: BayesianScoreFit, view: View, terms: Terms | None, k: Quota, conditions: Conditions
) -> dict[str, Any]:
    """Return how reliable this and other numbers of reviews are, and where more would help."""
    usual, reliability = int(np.median(fit.items["n"])), None
    counts = sorted({1, 2, 3, usual, usual + 1, 2 * usual})
    with suppress(DataError):  # the model does not estimate it
        table = fit.reliability(counts, k, **conditions)
        table = table.rename(columns={end: f"reliability_{end}" for end in ("lower", "upper")})
        columns = view.estimate(table, "reliability", ".2f") | view.estimate(
            table, "overlap", ".0%"
        )
        reliability = Table({"Reviews per item": figures(counts)} | columns)
    context = {"usual_reviews": usual, "reliability": reliability, "next_reviews": None}
    if terms is None:
        return context
    tracks = 1 if terms.tracks is None else len(terms.tracks)
    plan = fit.next_reviews(k, max(_NEXT_REVIEWS, _NEXT_REVIEWS_PER_TRACK * tracks), **conditions)
    plan = plan[plan["gain"] >= 0.005]
    columns = view.naming(pd.Index(plan["item"]))
    if terms.track is not None:
        columns["Track"] = [str(name) for name in terms.track.loc[plan["item"]]]
    if not view.anonymous:
        columns["Rater to ask"] = Ids(map(str, plan["rater"]))
    columns["Gain"] = figures(plan["gain"], ".2f")
    return context | {"next_reviews": Table(columns, LISTED)}


def _raters(fit: BayesianScoreFit, view: View, spec: str) -> dict[str, Any]:
    raters, levels = view.of_raters(fit.raters), view.of_levels(fit.levels)
    if calibrated := "harshness" in raters:
        raters = raters.sort_values("harshness", ascending=False, kind="stable")
    columns = view.workloads("Rater", raters, "Scores")
    if any(raters.get("flag", ())):
        columns["Flag"] = list(raters["flag"])
    columns |= view.estimate(raters, "harshness", f"+{spec}")
    noise = view.estimate(levels, "noise", spec)
    return {
        "raters": Table(columns | view.estimate(raters, "spread", ".2f"), 30),
        "raters_picture": rater_picture(raters, fit.ci_prob) if calibrated else None,
        "curves_picture": _curves_picture(fit, view) if "spread" in raters else None,
        "levels": Table(view.workloads("Expertise", levels, "Scores") | noise),
    }


def _curves_picture(fit: BayesianScoreFit, view: View) -> Markup:
    # Drawn over the qualities shown, as the fit's own grid may end at a hidden item's.
    curves, quality = view.of_raters(fit.curves), fit.quality.loc[view.items]
    ends = np.clip([quality.min(), quality.max()], curves.columns.min(), curves.columns.max())
    grid = np.linspace(ends[0], ends[1], curves.shape[1])
    values = [np.interp(grid, curves.columns, curve) for curve in curves.to_numpy()]
    return picture(lambda ax: draw_curves(pd.DataFrame(values, curves.index, grid), None, ax), 4)
