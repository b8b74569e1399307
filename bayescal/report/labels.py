"""The page for labels: the answers, the least sure of them, and the raters' accuracy."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError
from bayescal.crowd.gold.known import truth_decides
from bayescal.crowd.models.cautious.model import Cautious
from bayescal.crowd.models.grouping import group
from bayescal.crowd.models.pooled import PooledModel
from bayescal.crowd.results.bayesian import BayesianLabelFit
from bayescal.data import Labels
from bayescal.gold.means import LEAST_GOLD
from bayescal.plots.labels import (
    draw_confusion,
    draw_reliability,
    outcomes,
    pooled_confusion,
    size_for,
)
from bayescal.plots.ranks import chance
from bayescal.report.page import MOST_ROWS, Figures, Table, figures, picture, spans
from bayescal.report.shared import rater_picture, shown_levels
from bayescal.report.view import View

#: An answer is borderline if its probability is below this.
_SURE = 0.8
_MOST_VOTES_LISTED = 4
_FLAGS = {"spammer": "no better than guessing", "backwards": "answers backwards"}


def describe_labels(fit: BayesianLabelFit, view: View, **selection: Any) -> dict[str, Any]:
    """Return the context of ``labels.html``."""
    answers = describe_answers(fit, view, **selection)
    data, shown, items = fit.data, view.rating_shown, view.of_items(fit.items)
    listed = items if len(items) <= MOST_ROWS else items.sort_values("probability", kind="stable")
    classes = _classes_shown(fit, view)
    confusion = pooled_confusion(fit.proba, data.item[shown], data.label[shown])
    width, height = size_for(classes)
    chosen = data.classes.isin(classes)
    return {
        **answers,
        "tempered": getattr(fit.rule, "temper", False) or getattr(fit.rule, "hedge", False),
        "uses_expertise": _uses_expertise(fit),
        "subtypes": getattr(fit.rule, "subtypes", 1),
        "all_items": _answers(fit, view, listed, 60),
        "confusion_picture": picture(
            lambda ax: draw_confusion(confusion.loc[chosen, chosen], ax), height, width
        ),
        **_raters(fit, view),
        **_gold(fit, view),
    }


def describe_answers(fit: BayesianLabelFit, view: View, **selection: Any) -> dict[str, Any]:
    """Return what any page says of the answers to one question."""
    if any(given is not None for given in selection.values()):
        raise DataError("k= selects the best items by their scores, and this is a fit of labels.")
    data, items = fit.data, view.of_items(fit.items)
    least_sure = items.sort_values("probability", kind="stable")
    overruled = items[items["overruled"]].sort_values("probability", ascending=False, kind="stable")
    names = pd.Index(view.rater_names.astype(object).reindex(data.raters, fill_value="one rater"))
    source = "the random gold" if data.reference is None else "the reference raters"
    # The shares of the classes count hidden items too.
    doubts = [*([] if view.hides else fit._doubts), fit._consensus]
    return {
        "classes": _classes(fit, view, items),
        "expected_wrong": (1 - items["probability"]).sum(),
        "sure": _SURE,
        "borderline": _answers(fit, view, least_sure[least_sure["probability"] < _SURE], 25),
        "overruled": _answers(fit, view, overruled, 25),
        "n_unanimous_overruled": _count_unanimous(data, overruled),
        "clash": fit._clash.sentence(names) if fit._clash else "",
        "doubts": list(dict.fromkeys(filter(None, doubts))),
        "corrected": source if truth_decides(data) else "",
    }


def _classes_shown(fit: BayesianLabelFit, view: View) -> pd.Index:
    # A class that only hidden items have would give their answers away.
    data = fit.data
    in_use = data.classes.isin(data.classes[np.unique(data.label[view.rating_shown])])
    return data.classes[in_use | data.classes.isin(view.of_items(fit.labels))]


def _uses_expertise(fit: BayesianLabelFit) -> bool:
    if isinstance(fit.rule, PooledModel | Cautious):
        return fit.data.n_levels > 1 and group(fit.data, fit.rule.use_expertise).by_level
    return fit.data.n_levels > 1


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
        "Mean probability": Figures(
            "" if pd.isna(mean) else chance(mean) for mean in groups.mean().reindex(codes)
        ),
        "Outright wins in the plain vote": figures(votes),
    }
    # A rate is of all the items, so it has no place on a page that hides some.
    n_known = np.sum(items.get("gold", items.get("reference", 0)))
    if fit.data.gold_is_random and n_known >= LEAST_GOLD and not view.hides:
        rates = pd.concat([fit.rate(name) for name in classes])
        columns["True share, by the gold"] = figures(rates["rate"], ".1%")
        columns["90% interval"] = spans(rates["lower"], rates["upper"], ".1%")
    return Table(columns, 20)


def _votes(data: Labels, items: pd.Index) -> list[list[tuple[int, int]]]:
    """Return each item's (class code, count) pairs, commonest first and never in raters' order."""
    start = data.item_start
    return [
        Counter(sorted(data.label[start[code] : start[code + 1]].tolist())).most_common()
        for code in data.items.get_indexer(items)
    ]


def _count_unanimous(data: Labels, items: pd.DataFrame) -> int:
    """Count the items, gold ones apart, whose two or more labels all agree."""
    items = items[(items["n"] > 1) & ~_is_gold(items)]
    return sum(len(votes) == 1 for votes in _votes(data, items.index))


def _is_gold(items: pd.DataFrame) -> np.ndarray:
    return items["gold"].to_numpy() if "gold" in items else np.zeros(len(items), dtype=bool)


def _answers(fit: BayesianLabelFit, view: View, items: pd.DataFrame, open_rows: int) -> Table:
    names = [str(name) for name in fit.data.classes]
    given = [
        ", ".join(f"{names[code]} (×{count})" for code, count in votes[:_MOST_VOTES_LISTED])
        + (", …" if len(votes) > _MOST_VOTES_LISTED else "")
        for votes in _votes(fit.data, items.index[:MOST_ROWS])
    ]
    chances = [chance(probability) for probability in items["probability"]]
    columns = view.naming(items.index) | {
        "Answer": [str(label) for label in items["label"]],
        "Probability": Figures(np.where(_is_gold(items), "gold", chances)),
        "Plain vote": list(items["vote"].map(str).astype(object).mask(items["tied"], "(tied)")),
        "Labels given": given,
    }
    return Table(columns, open_rows)


def rater_notes(raters: pd.DataFrame, view: View) -> list[str]:
    """Word each rater's flag and near copy, if they have any."""
    names = view.rater_names.to_dict()
    copies = [f"nearly a copy of {names[id_]}" if id_ in names else "" for id_ in raters["copy_of"]]
    flags = [_FLAGS.get(flag, flag) for flag in raters["flag"]]
    return ["; ".join(filter(None, pair)) for pair in zip(flags, copies, strict=True)]


def _raters(fit: BayesianLabelFit, view: View) -> dict[str, Any]:
    raters = view.of_raters(fit.raters).sort_values("accuracy", kind="stable")
    notes = rater_notes(raters, view)
    columns = _accuracies("Rater", raters)
    if any(notes):
        columns["Note"] = notes
    return {
        "raters": Table(columns, 25),
        "n_noted": sum(map(bool, notes)),
        "raters_picture": rater_picture(raters),
        "levels": Table(_accuracies("Expertise", shown_levels(fit.levels, view))),
    }


def _accuracies(heading: str, table: pd.DataFrame) -> dict[str, list[str]]:
    return {
        heading: [str(name) for name in table.index],
        "Labels": figures(table["n"]),
        "Accuracy": figures(table["accuracy"], ".0%"),
        "90% interval": spans(table["lower"], table["upper"], ".0%"),
    }


def _gold(fit: BayesianLabelFit, view: View) -> dict[str, Any]:
    if not _is_gold(view.of_items(fit.items)).any():
        return {"n_gold": 0}
    held_out = view.of_items(outcomes(fit))
    return {
        "n_gold": len(held_out),
        "gold_right": held_out["right"].mean(),
        "gold_stated": held_out["probability"].mean(),
        "gold_picture": picture(lambda ax: draw_reliability({"": held_out}, ax), 3.8),
    }
