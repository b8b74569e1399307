"""What every page says: what was read and found, the coefficients, the checks and the method."""

from typing import Any

import pandas as pd
from markupsafe import Markup

from bayescal import __version__
from bayescal.core.errors import DataError
from bayescal.data import Labels, Scores
from bayescal.data.ratings import Ratings
from bayescal.inference import BayesianFit
from bayescal.interrater import agreement
from bayescal.plots import style
from bayescal.plots.raters import draw_coefficients, draw_intervals
from bayescal.report.page import Table, figures, picture, spans
from bayescal.report.view import View

_RATERS_DRAWN = 36
#: The parts of a model whose coefficients could be one item's result.
_BY_ITEM = ("quality", "prevalence")


def describe_fit(fit: BayesianFit, view: View) -> dict[str, Any]:
    """Return the part of the templates' context that does not depend on the job."""
    diagnosis = fit.diagnose()
    return {
        **describe_data(fit.data, view, fit.ci_prob),
        "findings": view.findings(fit.findings),
        "converged": diagnosis.ok,
        "convergence": diagnosis.explanation,
        # Its sizes count hidden items.
        "convergence_table": None if view.hides else _convergence(diagnosis.table),
        "checks": _checks(fit, view),
        "coefficients": _coefficients(fit, view),
        **_method(fit, view),
    }


def describe_data(data: Ratings, view: View, ci_prob: float) -> dict[str, Any]:
    """Say what is shown, and how far the raters agree on it."""
    agreed = ""
    if isinstance(view.data, Labels | Scores):
        try:
            agreed = agreement(view.data.subset(view.rating_shown), ci_prob=ci_prob).explanation
        except DataError:
            agreed = "No item has two raters, so their agreement cannot be measured."
    return {
        "hides": view.hides,
        "anonymous": view.anonymous,
        "interval": view.interval,
        "n_ratings": int(view.rating_shown.sum()),
        "n_items": len(view.items),
        "n_raters": len(view.rater_names),
        "n_dropped": sum(data.reading.dropped.values()),
        "unrated": Table(view.naming(pd.Index(view.unrated, dtype=object))),
        "agreement": agreed,
    }


def rater_picture(raters: pd.DataFrame, ci_prob: float) -> Markup:
    """Draw the raters at both extremes."""
    height = style.height_for(min(len(raters), _RATERS_DRAWN + 1)) - 0.7
    return picture(lambda ax: draw_intervals(raters, _RATERS_DRAWN, ax, ci_prob), height)


def _method(fit: BayesianFit, view: View) -> dict[str, Any]:
    rule, structure = type(fit.rule), fit.structure
    base = next(cls for cls in rule.__mro__ if cls.__module__.startswith("bayescal."))
    evidence = ("probabilities", "features", "classifier", "gold_chance")
    return {
        "version": __version__,
        "model": rule.__name__,
        "base_model": base.__name__,
        "own_build": not fit.rule._built_in,
        "own_terms": rule.terms is not base.terms,  # type: ignore[attr-defined]
        "own_priors": list(fit.rule.priors),
        "outdated": fit.posterior.outdated,
        "notes": list(filter(None, map(view.note, [*structure.notes, fit.reason]))),
        "formulas": {part: found.formula for part, found in structure.regressions.items()},
        "stages": list(fit.stages),
        "cluster": fit.data.cluster,
        "evidence": [name for name in evidence if getattr(fit.data, name, None) is not None],
        "engine": {"gibbs": "Gibbs sampling", "nuts": "the No-U-Turn sampler"}[fit.engine],
        "chains": fit.posterior.shape[0],
        "seed": fit.seed,
    }


def _coefficients(fit: BayesianFit, view: View) -> list[tuple[str, Table, Markup]]:
    """Return each part's table and forest plot. Parts have different units."""

    def describe(part: str) -> tuple[str, Table, Markup]:
        rows = fit.coefficients.loc[[part]]
        columns = {
            "Term": list(rows.index.get_level_values("term")),
            "Estimate": figures(rows["estimate"], "z.3g"),
            view.interval: spans(rows["lower"], rows["upper"], "z.3g"),
        }
        height = style.height_for(len(rows)) - 0.5
        drawn = picture(lambda ax: draw_coefficients(rows, ax, fit.ci_prob), height)
        return part, Table(columns), drawn

    parts = fit.coefficients.index.unique("part")
    return [describe(part) for part in parts if not (view.hides and part in _BY_ITEM)]


def _convergence(table: pd.DataFrame) -> Table:
    columns = {
        "Variable": list(table.index),
        "Values": figures(table["size"]),
        "Largest R-hat": figures(table["max_rhat"], ".3f"),
        "Fewest effective draws": figures(table["min_ess"], ",.0f"),
        "Verdict": ["passed" if ok else "failed" for ok in table["ok"]],
    }
    return Table(columns)


def _checks(fit: BayesianFit, view: View) -> list[dict[str, Any]] | None:
    """Return the verdicts that ``checks.html`` words; None if the model can no longer be run."""
    if fit.posterior.outdated:
        return None
    checks = []
    for name, rows in fit.check_predictions().table.groupby("check", sort=False):
        failed = rows[~rows["ok"]]
        raters = view.rater_names[view.rater_names.index.isin(failed["rater"])]
        checks.append(
            {
                "name": name,
                "ok": failed.empty,
                "higher": (failed["observed"] > failed["expected"]).all(),
                "raters": list(raters.astype(str)),
                "question": "",
            }
        )
    return checks
