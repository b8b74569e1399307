"""Labels that come after a fit: new items to answer, and batches to join to the old."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError, DataWarning, warn
from bayescal.core.types import Codes
from bayescal.core.wording import counted, listed, option, quoted
from bayescal.crowd.models.mixture import UNSEEN
from bayescal.crowd.votes import as_labels, cross_count, positions
from bayescal.data import Labels, Scores
from bayescal.data.coding.classes import match
from bayescal.data.coding.gold import find_ids
from bayescal.data.labels import NO_GOLD
from bayescal.io import read_labels


def recode(new: Any, fitted: Labels) -> tuple[Labels, Codes, Codes]:
    """Return `new` in the fitted classes, with each rating's fitted rater and level, or -1."""
    try:
        new = as_labels(new if isinstance(new, Labels | Scores) else _read(new, fitted))
    except DataError as error:
        advice = "To use the reader's options, give predict the result of bayescal.read_labels."
        raise DataError(f"{error} {advice}") from error
    classes = match(new.classes.tolist(), fitted.classes.tolist())
    used = new.label if new.gold is None else np.append(new.label, new.gold[new.gold != NO_GOLD])
    if len(strange := np.unique(used[classes[used] < 0])):
        raise DataError(
            f"The new labels hold {listed(new.classes[strange])}, but the fit knows only the "
            f"classes {listed(fitted.classes)}."
        )
    gold = None if new.gold is None else np.where(new.gold == NO_GOLD, NO_GOLD, classes[new.gold])
    new = replace(new, classes=fitted.classes, label=classes[new.label], gold=gold)
    if fitted.expertise is None:
        level = np.zeros_like(new.level)
    elif new.expertise is None:
        level = _usual_levels(fitted)[positions(fitted.raters, new.raters)[new.rater]]
    else:
        ordered = new.levels[: new.n_ordered_levels]
        if (match(ordered.tolist(), fitted.levels.tolist()) < 0).any():
            # The new data's own bins mean nothing to the fit.
            new = replace(_read(new, fitted), classes=fitted.classes)
        level = match(new.levels.tolist(), fitted.levels.tolist())[new.level]
    return new, positions(fitted.raters, new.raters)[new.rater], level


def _read(source: Any, fitted: Labels) -> Labels:
    from bayescal.io import read_labels

    classes = fitted.classes.tolist()
    if fitted.expertise is None:
        return read_labels(source, classes=classes, expertise=False)
    try:
        return read_labels(source, classes=classes, levels=fitted.levels.tolist())
    except DataError as error:
        # Levels are refused for labels that state no expertise, and those can be predicted.
        labels = read_labels(source, classes=classes)
        if labels.expertise is not None:
            raise DataError(f"The new labels must use the fit's levels. {error}") from error
        return labels


def _usual_levels(fitted: Labels) -> Codes:
    """Return each rater's commonest level, and last that of a rater about whom nothing is known."""
    counts = cross_count(fitted.rater, fitted.level, (fitted.n_raters, fitted.n_levels))
    return np.append(counts.argmax(axis=1), UNSEEN)


def join(old: Labels, source: Any) -> Labels:
    """Return `old` and the labels in `source` together, with all that `old` was read with."""
    new = _respelled(_read(source, old), old)
    frame = pd.concat([old.to_frame(), _with_expertise(new, old)], ignore_index=True)
    classes = old.classes.append(new.classes[_used(new)]).unique()
    if old.ordered and len(classes) > old.n_classes:
        raise DataError(
            f"The new labels hold {listed(classes[old.n_classes :])}, which the ordered classes "
            f"{listed(old.classes)} have no place for."
        )
    references = [data.raters[data.reference] for data in (old, new) if data.reference is not None]
    is_random, doubt = _randomness(old, new)
    joined = read_labels(
        frame,
        label="label",
        classes=classes.tolist(),
        ordered=old.ordered,
        expertise=False if old.expertise is None else "expertise",
        levels=None if old.expertise is None else old.levels.tolist(),
        question=None if old.questions is None else "question",
        covariates=list(dict.fromkeys([*old.covariates, *new.covariates])) or None,
        gold=_gold(old, new) or None,
        gold_is_random=is_random,
        reference=list(dict.fromkeys(name for names in references for name in names)) or None,
    )
    if doubt:
        warn(doubt, DataWarning)
        joined = replace(
            joined, reading=replace(joined.reading, doubts=(*joined.reading.doubts, doubt))
        )
    return joined if old.questions is None else _with_offered(joined, old)


def _read(source: Any, old: Labels) -> Labels:
    """Read a table with the old covariates and questions, in whichever layout it has them."""
    if isinstance(source, Labels | Scores):
        new = read_labels(source)
    else:
        layouts: list[dict[str, Any]] = [{}]
        if old.questions is not None:
            layouts = [{"label": old.questions.tolist()}, {"question": "question"}]
        # A batch may hold one class only, which the reader accepts once it is told the others.
        layouts += [layout | {"classes": old.classes.tolist()} for layout in layouts]
        new = _first_reading(source, list(old.covariates) or None, layouts)
    if (new.questions is None) != (old.questions is None):
        raise DataError("Either both the old and the new labels must name questions, or neither.")
    return new


def _first_reading(source: Any, covariates: list[Any] | None, layouts: list[Any]) -> Labels:
    try:
        return read_labels(source, covariates=covariates, **layouts[0])
    except DataError as error:
        if len(layouts) > 1:
            return _first_reading(source, covariates, layouts[1:])
        advice = "For the reader's options, give update the result of bayescal.read_labels."
        raise DataError(f"Cannot read the new labels as the old were. {error} {advice}") from error


def _respelled(new: Labels, old: Labels) -> Labels:
    """Spell ids and classes as the old labels do, since a file's ``"7"`` is a frame's 7."""

    def like(own: pd.Index, known: pd.Index, found: Any) -> pd.Index:
        if known.inferred_type == "string":
            own = own.map(str)
        names = [name if at < 0 else known[at] for name, at in zip(own, found, strict=True)]
        return pd.Index(names, name=own.name, tupleize_cols=False)

    return replace(
        new,
        items=like(new.items, old.items, find_ids(new.items, old.items)),
        raters=like(new.raters, old.raters, find_ids(new.raters, old.raters)),
        classes=like(new.classes, old.classes, match(new.classes.tolist(), old.classes.tolist())),
    )


def _used(labels: Labels) -> Any:
    gold = [] if labels.gold is None else labels.gold[labels.gold != NO_GOLD]
    return np.union1d(labels.label, gold).astype(int)


def _with_expertise(new: Labels, old: Labels) -> pd.DataFrame:
    """Return the new rows. If they state no expertise, each rater keeps what they last stated."""
    frame = new.to_frame()
    if old.expertise is None or new.expertise is not None:
        return frame
    return frame.assign(
        expertise=frame["rater"].map(old.to_frame().groupby("rater")["expertise"].last())
    )


def _gold(old: Labels, new: Labels) -> dict[Any, Any]:
    answers: dict[Any, Any] = {}
    for data in (old, new):
        gold = np.empty((0, 1)) if data.gold is None else data.gold.reshape(data.n_items, -1)
        for item, question in np.argwhere(gold != NO_GOLD):
            name, answer = data.items[item], data.classes[gold[item, question]]
            key = name if data.questions is None else (name, data.questions[question])
            if answers.setdefault(key, answer) != answer:
                raise DataError(
                    f"The gold of {quoted(key)} was {quoted(answers[key])}, and the new labels "
                    f"make it {quoted(answer)}."
                )
    return answers


def _randomness(old: Labels, new: Labels) -> tuple[bool, str]:
    """Say whether the gold of both together is random, and any doubt about that."""
    flag = option("gold_is_random")
    with_gold = [data for data in (old, new) if data.gold is not None or data.gold_is_random]
    if not any(data.gold_is_random for data in with_gold):
        return False, ""
    if not all(data.gold_is_random for data in with_gold):
        raise DataError(f"Random gold cannot be mixed with other gold. Read both with {flag}.")
    fresh = int((~new.items.isin(old.items)).sum())
    if fresh and len(with_gold) == 1:
        lacking = fresh if old.gold_is_random else old.n_items
        return True, (
            f"The random gold was drawn from one batch, so it corrects the other's "
            f"{counted(lacking, 'item')} only as far as raters err alike in both. For rates that "
            f"do not assume this, give each batch random gold in proportion to its size."
        )
    return True, ""


def _with_offered(joined: Labels, old: Labels) -> Labels:
    """Let each old question keep its own classes, and gain those that it has now been given."""
    if old.offered is None or joined.questions is None:
        return joined
    offered = np.zeros((len(joined.questions), joined.n_classes), dtype=np.bool_)
    offered[joined.questions.get_indexer(old.questions), : old.n_classes] = old.offered
    offered[joined.question, joined.label] = True
    if joined.gold is not None:
        item, question = np.nonzero(joined.gold != NO_GOLD)
        offered[question, joined.gold[item, question]] = True
    return replace(joined, offered=offered | (offered.sum(axis=1, keepdims=True) < 2))
