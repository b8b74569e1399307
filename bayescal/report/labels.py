"""The pages for labels, of one question or several: the answers, and the raters' accuracy."""

from collections import Counter
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError
from bayescal.crowd import BayesianLabelFit
from bayescal.crowd.known import truth_decides
from bayescal.crowd.questions import QuestionsFit
from bayescal.data import Labels
from bayescal.plots.labels import (
    draw_confusion,
    draw_reliability,
    outcomes,
    pooled_confusion,
    size_for,
)
from bayescal.report.page import (
    MOST_ROWS,
    Columns,
    Figures,
    Ids,
    Table,
    chances,
    figures,
    picture,
    spans,
)
from bayescal.report.shared import describe_data, describe_fit, rater_picture
from bayescal.report.view import View

#: An answer is borderline if its probability is below this.
_SURE = 0.8
_MOST_VOTES_LISTED = 4
_FLAGS = {"spammer": "no better than guessing", "backwards": "answers backwards"}


def describe_labels(fit: BayesianLabelFit, view: View, **selection: Any) -> dict[str, Any]:
    """Return the context of ``labels.html``."""
    answers = _describe_answers(fit, view, **selection)
    data, shown, items = fit.data, view.rating_shown, view.of_items(fit.items)
    if len(items) <= MOST_ROWS:
        listed = items.loc[view.in_order(items.index)]
    else:
        listed = items.sort_values("probability", kind="stable")
    classes = _classes_shown(fit, view)
    confusion = pooled_confusion(fit.proba, data.item[shown], data.label[shown])
    width, height = size_for(classes)
    chosen = data.classes.isin(classes)
    return {
        **answers,
        "uses_expertise": data.n_levels > 1 and getattr(fit.rule, "use_expertise", True),
        "subtypes": getattr(fit.rule, "subtypes", 1),
        "index": _answers(fit, view, listed),
        "confusion_picture": picture(
            lambda ax: draw_confusion(confusion.loc[chosen, chosen], ax), height, width
        ),
        **_raters(fit, view),
        **_gold(fit, view),
    }


def describe_questions(fit: QuestionsFit, view: View, **selection: Any) -> dict[str, Any]:
    """Return the whole context of ``questions.html``."""
    views = {name: view.of_part(fit[name].data) for name in fit}
    views = {name: part for name, part in views.items() if len(part.items)}
    asked = {
        str(name): describe_fit(fit[name], part) | _describe_answers(fit[name], part, **selection)
        for name, part in views.items()
    }
    pages = list(asked.values())
    unsettled = [name for name, page in asked.items() if not page["converged"]]
    checks = [c | {"question": name} for name in asked for c in asked[name]["checks"] or ()]
    return pages[0] | {
        **describe_data(fit.data, view, fit[next(iter(views))].ci_prob),
        "asked": asked,
        "overview": _overview(asked),
        "findings": [f"{name}: {text}" for name in asked for text in asked[name]["findings"]],
        "converged": not unsettled,
        "convergence": " ".join(f"{name}: {asked[name]['convergence']}" for name in unsettled)
        or "It did for every question.",
        "convergence_table": None,
        "checks": None if pages[0]["outdated"] else checks,
        "coefficients": [(*found, name) for name in asked for found in asked[name]["coefficients"]],
        "model": ", ".join(dict.fromkeys(page["model"] for page in pages)),
        "base_model": ", ".join(dict.fromkeys(page["base_model"] for page in pages)),
        "notes": [],
        "shares_skill": any(fit[name].data.n_levels > fit.data.n_levels for name in views),
        **_raters_by_question(fit, view, views),
        "index": _answers_by_question(fit, view, list(views)),
    }


def _describe_answers(fit: BayesianLabelFit, view: View, **selection: Any) -> dict[str, Any]:
    """Return what any page says of the answers to one question."""
    if any(given is not None for given in selection.values()):
        raise DataError("k= selects the best items by their scores, and this is a fit of labels.")
    data, items = fit.data, view.of_items(fit.items)
    least_sure = items.sort_values("probability", kind="stable")
    overruled = items[items["overruled"]].sort_values("probability", ascending=False, kind="stable")
    source = "the random gold" if data.reference is None else "the reference raters"
    return {
        "classes": _classes(fit, view, items),
        "n_answered": len(items),
        "expected_wrong": (1 - items["probability"]).sum(),
        "sure": _SURE,
        "borderline": _answers(fit, view, least_sure[least_sure["probability"] < _SURE]),
        "overruled": _answers(fit, view, overruled),
        "corrected": source if truth_decides(data) else "",
    }


def _classes_shown(fit: BayesianLabelFit, view: View) -> pd.Index:
    # A class that only hidden items have would give their answers away.
    data = fit.data
    in_use = data.classes.isin(data.classes[np.unique(data.label[view.rating_shown])])
    return data.classes[in_use | data.classes.isin(view.of_items(fit.labels))]


def _classes(fit: BayesianLabelFit, view: View, items: pd.DataFrame) -> Table:
    classes = _classes_shown(fit, view)
    groups = items.groupby(classes.get_indexer(items["label"]))["probability"]
    codes = range(len(classes))
    counts = groups.size().reindex(codes, fill_value=0)
    votes = items["vote"][~items["tied"]].value_counts().reindex(classes, fill_value=0)
    columns = {
        "Answer": [str(name) for name in classes],
        "Items": figures(counts),
        "Share": figures(counts / len(items), ".1%"),
        "Mean probability": chances(groups.mean().reindex(codes)),
        "Outright wins in the plain vote": figures(votes),
    }
    # A rate is of all the items, so it has no place on a page that hides some.
    if fit.data.gold_is_random and not view.hides:
        with suppress(DataError):  # there is too little gold
            rates = pd.concat([fit.rate(name) for name in classes])
            columns["True share, by the gold"] = figures(rates["rate"], ".1%")
            columns[view.interval] = spans(rates["lower"], rates["upper"], ".1%")
    return Table(columns, 20)


def _votes(data: Labels, items: pd.Index) -> list[list[tuple[int, int]]]:
    """Return each item's (class code, count) pairs, commonest first and never in raters' order."""
    start = data.item_start  # an item that nobody labelled has the code -1, and so no labels
    return [
        Counter(sorted(data.label[start[code] : start[code + 1]].tolist())).most_common()
        for code in data.items.get_indexer(items)
    ]


def _is_gold(items: pd.DataFrame) -> np.ndarray:
    return items["gold"].to_numpy() if "gold" in items else np.zeros(len(items), dtype=bool)


def _answers(fit: BayesianLabelFit, view: View, items: pd.DataFrame) -> Table:
    names = [str(name) for name in fit.data.classes]
    given = [
        ", ".join(f"{names[code]} (×{count})" for code, count in votes[:_MOST_VOTES_LISTED])
        + (", …" if len(votes) > _MOST_VOTES_LISTED else "")
        for votes in _votes(fit.data, items.index[:MOST_ROWS])
    ]
    vote = items["vote"].map(str).astype(object).mask(items["tied"], "(tied)")
    columns = view.naming(items.index) | {
        "Answer": [str(label) for label in items["label"]],
        "Probability": Figures(np.where(_is_gold(items), "gold", chances(items["probability"]))),
        "Plain vote": list(vote.mask(items["n"] == 0, "")),
        "Labels given": given,
    }
    return Table(columns, 25)


def _rater_notes(raters: pd.DataFrame, view: View) -> list[str]:
    """Word each rater's flag and near copy, if they have any."""
    names = view.rater_names.to_dict()
    copies = [f"nearly a copy of {names[id_]}" if id_ in names else "" for id_ in raters["copy_of"]]
    flags = [_FLAGS.get(flag, flag) for flag in raters["flag"]]
    return ["; ".join(filter(None, pair)) for pair in zip(flags, copies, strict=True)]


def _raters(fit: BayesianLabelFit, view: View) -> dict[str, Any]:
    raters = view.of_raters(fit.raters).sort_values("accuracy", kind="stable")
    notes = _rater_notes(raters, view)
    columns = _accuracies(view, "Rater", raters)
    if any(notes):
        columns["Note"] = notes
    return {
        "raters": Table(columns, 25),
        "n_noted": sum(map(bool, notes)),
        "raters_picture": rater_picture(raters, fit.ci_prob),
        "levels": Table(_accuracies(view, "Expertise", view.of_levels(fit.levels))),
    }


def _accuracies(view: View, heading: str, table: pd.DataFrame) -> Columns:
    return view.workloads(heading, table, "Labels") | {
        "Accuracy": figures(table["accuracy"], ".0%"),
        view.interval: spans(table["lower"], table["upper"], ".0%"),
    }


def _gold(fit: BayesianLabelFit, view: View) -> dict[str, Any]:
    # Holding out picked gold takes five refits, which under NUTS is many minutes.
    slow = fit.engine == "nuts" and not fit.data.gold_is_random
    if slow or not _is_gold(view.of_items(fit.items)).any():
        return {"n_gold": 0}
    held_out = view.of_items(outcomes(fit))
    return {
        "n_gold": len(held_out),
        "gold_right": held_out["right"].mean(),
        "gold_stated": held_out["probability"].mean(),
        "gold_picture": picture(lambda ax: draw_reliability({"": held_out}, ax, fit.ci_prob), 3.8),
    }


def _overview(asked: dict[str, dict[str, Any]]) -> Table:
    pages = asked.values()
    columns = {
        "Question": list(asked),
        "Items": figures(page["n_answered"] for page in pages),
        "Expected wrong": figures((page["expected_wrong"] for page in pages), ",.1f"),
        "Borderline": figures(len(page["borderline"]) for page in pages),
        "Against the plain vote": figures(len(page["overruled"]) for page in pages),
    }
    return Table(columns)


def _raters_by_question(fit: QuestionsFit, view: View, views: dict[Any, View]) -> dict[str, Any]:
    names = pd.Index(view.rater_names.to_numpy())
    columns: Columns = {"Rater": Ids(map(str, names))}
    notes: dict[Any, list[str]] = {name: [] for name in names}
    for question, part in views.items():
        raters = part.of_raters(fit[question].raters)
        accuracy = raters["accuracy"].map("{:.0%}".format).reindex(names, fill_value="")
        columns[f"Accuracy: {question}"] = Figures(accuracy)
        for name, note in zip(raters.index, _rater_notes(raters, part), strict=True):
            notes[name] += [f"{question}: {note}"] if note else []
    if n_noted := sum(map(bool, notes.values())):
        columns["Note"] = ["; ".join(found) for found in notes.values()]
    return {"raters": Table(columns, 25), "n_noted": n_noted}


def _answers_by_question(fit: QuestionsFit, view: View, questions: list[Any]) -> Table:
    ids = view.in_order(view.items)
    columns = view.naming(ids)
    for question in questions:
        items = fit[question].items
        cells = items["label"].map(str) + " (" + list(chances(items["probability"])) + ")"
        columns[f"Answer: {question}"] = list(cells.reindex(ids, fill_value=""))
    return Table(columns)
