"""Small simulated fits, and everything that must survive saving one."""

import warnings
from inspect import isabstract

import numpy as np
import pandas as pd

import bayescal as bc
from bayescal.storage.container import Group
from bayescal.storage.models import public_models

ITEMS = ["007", "7", "Zoë", "審査", "e", "f", "g", "h"]
RATERS = [3, 1, 4, 15]


def as_groups(arrays):
    return {title: Group(group) for title, group in arrays.items()}


def built_in_models():
    return {name: model for name, model in public_models().items() if not isabstract(model)}


def frame(items=ITEMS, raters=RATERS):
    """Three of four raters judge each of eight items, some stating their expertise."""
    rng = np.random.default_rng(0)
    item = np.repeat(np.arange(8), 3)
    rater = (item + np.tile(np.arange(3), 8)) % 4
    score = np.clip(np.round(item / 2 + rater / 2 + rng.normal(size=24)), 1, 5)
    return pd.DataFrame(
        {
            "item": pd.Index(items, tupleize_cols=False)[item],
            "rater": pd.Index(raters, tupleize_cols=False)[rater],
            "score": score,
            "label": np.where(score > 2, "yes", "no"),
            "expertise": rng.choice(np.array(["low", "high", None]), 24),
        }
    )


def small_fit(model, table=None, *, engine="auto", draws=10, **reading):
    table = frame() if table is None else table
    with warnings.catch_warnings(action="ignore", category=bc.ConvergenceWarning):
        if isinstance(model, bc.review.Criteria):
            table = table.assign(novelty=table["score"] % 3, rigour=table["score"].shift())
            data = bc.read_scores(table, criteria="novelty,rigour", score="score", **reading)
        elif isinstance(model, bc.pairwise.ComparisonModel):
            scores = bc.read_scores(table.drop(columns="label"), **reading)
            data = bc.Comparisons.from_scores(scores)
        elif isinstance(model, tuple(score_models())):
            data = bc.read_scores(table.drop(columns="label"), **reading)
        else:
            data = bc.read_labels(table.drop(columns="score"), **reading)
        return model.fit(data, seed=5, engine=engine, draws=draws, tune=50, chains=2)


def score_models():
    return [bc.review.Offset, bc.review.Affine, bc.review.Monotone, bc.review.Robust]


def tables(fit):
    """Return a fit's tables, decisions and predictions, by name."""
    with warnings.catch_warnings(action="ignore", category=bc.ConvergenceWarning):
        found = {"items": fit.items, "raters": fit.raters}
        if hasattr(fit, "questions"):
            return found | {"proba": fit.proba}
        found["levels"] = fit.levels
        if getattr(fit, "criteria", None) is not None:
            found |= {"criteria": fit.criteria, "weights": fit.weights}
        if isinstance(fit.data, bc.Comparisons):
            pairs = pd.DataFrame({"left": fit.data.items[:3], "right": fit.data.items[-3:]})
            decided = {"select": fit.select(3), "lottery": fit.lottery(3, seed=2027)}
            return found | decided | {"predicted": fit.predict(pairs)}
        if isinstance(fit.data, bc.Scores):
            return found | {
                "variation": fit.variation,
                "select": fit.select(3),
                "lottery": fit.lottery(3, seed=2027),
            }
        new = fit.data.to_frame().head(6)
        return found | {"proba": fit.proba, "predicted": fit.predict(new).proba}
