"""What the pages of both jobs say: what was read, the checks and the method."""

import re
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from bayescal import __version__
from bayescal.core.errors import DataError
from bayescal.core.wording import counted
from bayescal.data import Labels, Scores
from bayescal.data.ratings import Ratings
from bayescal.inference import BayesianFit
from bayescal.interrater import agreement
from bayescal.plots import style
from bayescal.plots.raters import draw_intervals
from bayescal.report.page import Table, figures, picture
from bayescal.report.view import View

_RATERS_DRAWN = 36
_RATERS_NAMED = 5
_FINDINGS_TOLD = 2


def describe_fit(fit: BayesianFit, view: View) -> dict[str, Any]:
    """Return the part of the templates' context that does not depend on the job."""
    diagnosis = fit.diagnose()
    chains = fit.posterior.shape[0]
    package = (cls for cls in type(fit.rule).__mro__ if cls.__module__.startswith("bayescal."))
    return {
        "version": __version__,
        "hides": view.hides,
        "anonymous": view.anonymous,
        "n_ratings": int(view.rating_shown.sum()),
        "n_items": len(view.items),
        "n_raters": len(view.rater_names),
        "n_dropped": sum(fit.data.reading.dropped.values()),
        "unrated": Table(view.naming(pd.Index(view.unrated, dtype=object)), open_rows=10),
        "agreement": agreement_line(view.data, view),
        "converged": diagnosis.ok,
        "convergence": diagnosis.explanation,
        "convergence_table": _convergence(diagnosis.table),
        **_predictive_checks(fit, view),
        "model": type(fit.rule).__name__,
        "base_model": next(package).__name__ if fit.rule._built_in else "",
        "own_build": not fit.rule._built_in,
        "own_priors": list(fit.rule.priors),
        "engine": {"gibbs": "Gibbs sampling", "nuts": "the No-U-Turn sampler"}[fit.engine],
        "chains": chains,
        "seed": fit.seed,
    }


def agreement_line(data: Ratings, view: View) -> str:
    """Say how far the raters agree on the items shown, or why that cannot be measured."""
    if not isinstance(data, Labels | Scores):
        return ""
    try:
        return agreement(data.subset(view.rating_shown)).explanation
    except DataError:
        return "No item has two raters, so their agreement cannot be measured."


def rater_picture(raters: pd.DataFrame) -> Markup:
    """Draw the raters at both extremes."""
    rows = min(len(raters), _RATERS_DRAWN + 1)
    return picture(
        lambda ax: draw_intervals(raters, _RATERS_DRAWN, ax), style.height_for(rows) - 0.7
    )


def shown_levels(levels: pd.DataFrame, view: View) -> pd.DataFrame:
    """Return the rows of ``fit.levels`` that rated an item shown; none if there is one level."""
    counts = np.bincount(view.data.level[view.rating_shown], minlength=view.data.n_levels)
    return levels.assign(n=counts)[(counts > 0) & (len(counts) > 1)]


def _convergence(table: pd.DataFrame) -> Table:
    columns = {
        "Variable": list(table.index),
        "Values": figures(table["size"]),
        "Largest R-hat": figures(table["max_rhat"], ".3f"),
        "Fewest effective draws": figures(table["min_ess"], ",.0f"),
        "Verdict": ["passed" if ok else "failed" for ok in table["ok"]],
    }
    return Table(columns)


def _predictive_checks(fit: BayesianFit, view: View) -> dict[str, Any]:
    # The check's own explanation may name raters, so the verdicts are worded from its table.
    diagnosis = fit.check_predictions()
    table = diagnosis.table
    checks, verdicts = [], []
    for check, rows in table.groupby("check", sort=False):
        failed = rows[~rows["ok"]]
        names = view.rater_names[view.rater_names.index.isin(failed["rater"])].astype(str)
        if failed.empty:
            verdict = "as expected"
        elif names.empty:
            higher = (failed["observed"] > failed["expected"]).all()
            verdict = f"{'higher' if higher else 'lower'} than the model expects"
        else:
            more = ", …" if len(names) > _RATERS_NAMED else ""
            named = ", ".join(names.iloc[:_RATERS_NAMED]) + more
            verdict = f"unexpected for {counted(len(names), 'rater')} ({named})"
        checks.append(str(check).capitalize())
        verdicts.append(verdict)
    findings = " ".join(re.split(r"(?<=\.) (?=[A-Z])", diagnosis.explanation)[:_FINDINGS_TOLD])
    if view.hides or view.anonymous:
        told = [f"{c}: {v}." for c, v in zip(checks, verdicts, strict=True) if v != "as expected"]
        findings = " ".join(told[:_FINDINGS_TOLD])
    return {
        "findings": findings,
        "predicts": bool(table["ok"].all()),
        "predictions_table": Table({"Check": checks, "In the real ratings": verdicts}),
    }
