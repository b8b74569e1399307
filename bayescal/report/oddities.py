"""The doubts about scores, raters and the assignment, as a page's readers may see them.

The fit's own warnings name raters and items freely, so the page words its own from the findings.
"""

from typing import Any

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError
from bayescal.data.coding.scale import usual_range
from bayescal.decisions.terms import Terms
from bayescal.report.item_tables import LISTED
from bayescal.report.page import Figures, Table, figures
from bayescal.report.view import View
from bayescal.review import BayesianScoreFit
from bayescal.review.checks import doubts
from bayescal.review.checks.design import count_matrix, rater_groups
from bayescal.review.committee.explanation import score_text

_LISTED_BELOW = 0.01


def describe_design(fit: BayesianScoreFit, view: View) -> dict[str, Any]:
    """Return what the assignment and the raters leave in doubt."""
    data, variance = fit.data.combined, fit.variation["share"].to_numpy()
    raters = view.of_raters(fit.raters)
    flag = raters.get("flag", pd.Series("", raters.index))
    if fit._correction is not None:  # the known scores decide whom to believe
        flag = flag[:0]
    bridges = data.raters[doubts.find_bridges(data, fit._tracks)]
    return {
        "known_truth": fit._known_truth,
        "raters_overlap": count_matrix(data).count_nonzero(axis=0).max() > 1,
        "items_repeat": len(data) > data.n_items,
        "n_groups": len(rater_groups(data)) if doubts.count_splits(data, fit._tracks, 1) else 1,
        "n_bridges": len(bridges),
        "leans_on_raters": any(doubts.of_borrowing(fit.borrowed, fit.quality.to_numpy())),
        "agrees_too_well": len(variance) and any(doubts.of_agreement(data, variance)),
        "backwards": list(flag.index[flag == "backwards"]),
        "erratic": list(flag.index[flag == "erratic"]),
    }


def describe_surprises(
    fit: BayesianScoreFit, view: View, terms: Terms | None, spec: str
) -> dict[str, Any]:
    """Return the odd scores of the items shown, with those that matter most first."""
    data = fit.data.combined
    found = {"strays": [] if data.scale is not None else _strays(data.score, view)}
    try:
        odd = fit._odd_unflagged(_LISTED_BELOW)
    except DataError:  # the model does not say what score to expect
        return found | {"surprises": None, "n_slips": 0, "n_decisive": 0}
    odd = odd[odd["item"].isin(view.items)]
    slip = odd.index.isin(fit._slips.index)
    decisive = np.zeros(len(odd), dtype=bool)
    if terms is not None:
        decisive = odd.index.isin(fit._decisive(fit._decide(terms).outcome, terms).index)
    note = np.select([decisive, slip], ["decides the result", "set aside"], "")
    odd = odd.assign(note=note).iloc[np.lexsort((~slip, ~decisive))]
    return found | {
        "surprises": _table(fit, view, terms, odd, spec),
        "n_slips": odd.index[odd["note"] == "set aside"].nunique(),
        "n_decisive": odd.index[odd["note"] == "decides the result"].nunique(),
    }


def _table(
    fit: BayesianScoreFit, view: View, terms: Terms | None, odd: pd.DataFrame, spec: str
) -> Table:
    columns = view.naming(pd.Index(odd["item"]))
    if terms is not None and terms.track is not None:  # an item that is no candidate has none
        columns["Track"] = [str(terms.track.get(item, "")) for item in odd["item"]]
    if not view.anonymous:  # a code beside an item and a score would give its rater away
        columns["Rater"] = [str(rater) for rater in odd["rater"]]
    if "question" in odd:
        columns["Criterion"] = [str(name) or "all" for name in odd["question"]]
    columns["Score"] = Figures(score_text(score, spec) for score in odd["score"])
    columns["Expected"] = figures(odd["expected"].clip(*fit.data.combined.options[[0, -1]]), spec)
    if not view.hides and fit._correction is None:  # these ranks count the hidden items too
        columns["Rank of all"] = figures(fit.items["rank"].loc[odd["item"]])
        columns["Without this score"] = figures(odd["rank_without"])
    if any(odd["note"]):
        columns["Note"] = list(odd["note"])
    return Table(columns, LISTED)


def _strays(score: np.ndarray, view: View) -> list[str]:
    (low, high), shown = usual_range(score), np.unique(score[view.rating_shown])
    return [f"{value:g}" for value in shown[(shown < low) | (shown > high)][:LISTED]]
