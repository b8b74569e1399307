"""Ratings that are read a second time keep all that the new options leave unsaid."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayescal.data import Labels, Scores
from bayescal.data.coding.column import Column, meaning
from bayescal.data.coding.gold import Known
from bayescal.data.coding.rows import Coding
from bayescal.data.labels import NO_GOLD
from bayescal.data.ratings import Ratings
from bayescal.io.request import Request


def own_table(data: Ratings, request: Request) -> tuple[pd.DataFrame, Request]:
    """Return the ratings as a table, and the request with its further columns named."""
    frame = data.to_frame()
    request = replace(request, covariates=request.covariates or list(data.covariates))
    if request.cluster is None:
        request = replace(request, cluster=False if data.cluster is None else data.cluster)
    if isinstance(data, Labels) and data.probabilities is not None:
        request = replace(request, probabilities={name: f"p({name})" for name in data.classes})
    if data.questions is None:
        return frame, request
    frame["question"] = pd.Categorical(frame["question"], data.questions, ordered=True)
    return frame, replace(request, question="question")


def own_criteria(scores: Scores, request: Request) -> Request:
    """Keep the criteria in their order, and the overall score as such."""
    if scores.questions is None or scores.criteria is None:
        return request
    rated = scores.questions[np.unique(np.asarray(scores.question))]
    keeps_overall = scores.has_overall and request.finds_overall and scores.questions[-1] in rated
    return replace(
        request,
        asked=request.asked or [name for name in scores.criteria if name in rated],
        overall=scores.questions[-1] if keeps_overall else None,
    )


def own_orders(data: Ratings, own: pd.Index | None, coding: Coding) -> Coding:
    """Keep the levels, and the classes or the scale."""
    missing = set(map(meaning, coding.missing))
    order = None if own is None else [entry for entry in own if meaning(entry) not in missing]
    return replace(coding, order=coding.order or order, levels=coding.levels or [*data.levels])


def own_gold_labels(labels: Labels) -> Known | None:
    """Return the gold as it might have been given."""
    if labels.gold is None:
        return None
    gold = labels.gold.reshape(labels.n_items, -1)
    item, question = np.nonzero(gold != NO_GOLD)
    asked = None if labels.questions is None else _column(labels.questions[question])
    return Known(_column(labels.items[item]), _column(labels.classes[gold[item, question]]), asked)


def own_gold_scores(scores: Scores) -> Known | None:
    """Return the gold as it might have been given."""
    if scores.gold is None:
        return None
    known = ~np.isnan(scores.gold)
    answers = pd.Index(scores.gold[known])
    if scores.scale is not None and scores.positional:
        answers = scores.scale[answers.astype(int) - 1]
    return Known(_column(scores.items[known]), _column(answers))


def _column(values: pd.Index) -> Column:
    return Column.read(pd.Series(values), lambda at: f"entry {at + 1} of the gold", text=False)
