"""The page for several questions: an overview, and then each part question by question."""

from typing import Any

import pandas as pd

from bayescal.crowd.questions.fit import QuestionsFit
from bayescal.plots.ranks import chance
from bayescal.report.labels import describe_answers, rater_notes
from bayescal.report.page import Figures, Table, figures
from bayescal.report.shared import agreement_line, describe_fit
from bayescal.report.view import View


def describe_questions(fit: QuestionsFit, view: View, **selection: Any) -> dict[str, Any]:
    """Return the whole context of ``questions.html``."""
    views = {name: view.of_part(fit[name].data) for name in fit}
    views = {name: part for name, part in views.items() if len(part.items)}
    asked = {
        str(name): describe_fit(fit[name], part) | describe_answers(fit[name], part, **selection)
        for name, part in views.items()
    }
    pages = list(asked.values())
    unsettled = [name for name, page in asked.items() if not page["converged"]]
    return pages[0] | {
        "asked": asked,
        "overview": _overview(asked),
        "n_ratings": int(view.rating_shown.sum()),
        "n_items": len(view.items),
        "n_raters": len(view.rater_names),
        "agreement": agreement_line(fit.data, view),
        "converged": not unsettled,
        "convergence": " ".join(f"{name}: {asked[name]['convergence']}" for name in unsettled)
        or "It did for every question.",
        "convergence_table": _stacked(asked, "convergence_table"),
        "predicts": all(page["predicts"] for page in pages),
        "predictions_table": _stacked(asked, "predictions_table"),
        "model": ", ".join(dict.fromkeys(page["model"] for page in pages)),
        "base_model": ", ".join(dict.fromkeys(page["base_model"] for page in pages)),
        "shares_skill": any(fit[name].data.n_levels > fit.data.n_levels for name in views),
        **_raters(fit, view, views),
        "all_items": _all_items(fit, view, list(views)),
    }


def _overview(asked: dict[str, dict[str, Any]]) -> Table:
    pages = asked.values()
    columns = {
        "Question": list(asked),
        "Items": figures(page["n_items"] for page in pages),
        "Expected wrong": figures((page["expected_wrong"] for page in pages), ",.1f"),
        "Borderline": figures(len(page["borderline"]) for page in pages),
        "Against the plain vote": figures(len(page["overruled"]) for page in pages),
    }
    return Table(columns)


def _stacked(asked: dict[str, dict[str, Any]], key: str) -> Table:
    """Join the questions' tables, naming the question in the first column."""
    tables = {name: page[key].columns for name, page in asked.items()}
    first = next(iter(tables.values()))
    lead, *rest = first
    columns = {lead: [f"{cell} ({name})" for name, table in tables.items() for cell in table[lead]]}
    for heading in rest:
        columns[heading] = type(first[heading])(c for t in tables.values() for c in t[heading])
    return Table(columns)


def _raters(fit: QuestionsFit, view: View, views: dict[Any, View]) -> dict[str, Any]:
    names = pd.Index(view.rater_names.to_numpy())
    columns: dict[str, list[str]] = {"Rater": [str(name) for name in names]}
    notes: dict[Any, list[str]] = {name: [] for name in names}
    for question, part in views.items():
        raters = part.of_raters(fit[question].raters)
        accuracy = raters["accuracy"].map("{:.0%}".format).reindex(names, fill_value="")
        columns[f"Accuracy: {question}"] = Figures(accuracy)
        for name, note in zip(raters.index, rater_notes(raters, part), strict=True):
            notes[name] += [f"{question}: {note}"] if note else []
    if n_noted := sum(map(bool, notes.values())):
        columns["Note"] = ["; ".join(found) for found in notes.values()]
    return {"raters": Table(columns, 25), "n_noted": n_noted}


def _all_items(fit: QuestionsFit, view: View, questions: list[Any]) -> Table:
    columns = view.naming(view.items)
    for question in questions:
        items = fit[question].items
        cells = items["label"].map(str) + " (" + items["probability"].map(chance) + ")"
        columns[f"Answer: {question}"] = list(cells.reindex(view.items, fill_value=""))
    return Table(columns, 60)
