"""A later batch of labels, read as the first was read and joined to it."""

import os
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError, DataWarning, warn
from bayescal.core.wording import counted, listed, option, quoted
from bayescal.data import Labels
from bayescal.data.coding.classes import match
from bayescal.data.coding.log import AbsentError
from bayescal.data.ids import spelled_like
from bayescal.data.labels import NO_GOLD
from bayescal.data.ratings import Ratings, Reading
from bayescal.io.features import TABLES, read_by_item
from bayescal.io.gold import gold_of
from bayescal.io.read import read_labels
from bayescal.io.request import Request

_OF_FILES = ("sheet", "encoding", "separator", "format", "invitation")


def read_batch(old: Labels, source: Any, *, strict: bool = False, **options: Any) -> Labels:
    """Read `source` with the options that `old` was read with, and any further `options`.

    An old option is left out if the batch lacks the column that it names. With `strict`, every
    covariate must be there. Ids and classes are spelled as in `old`.
    """
    if isinstance(source, Ratings):
        new = read_labels(source, **options)
    else:
        new = _read(old, source, _inherited(old, source), options, strict)
    if (new.questions is None) != (old.questions is None):
        raise DataError("Either both the old and the new labels must name questions, or neither.")
    found = match(new.classes.tolist(), old.classes.tolist())
    classes = [
        own if at < 0 else old.classes[at] for own, at in zip(new.classes, found, strict=True)
    ]
    tables = {
        name: table.set_axis(spelled_like(old.items, table.index))
        for name in TABLES
        if (table := getattr(new, name)) is not None
    }
    return replace(
        new,
        items=spelled_like(old.items, new.items),
        raters=spelled_like(old.raters, new.raters),
        classes=pd.Index(classes, name="class", tupleize_cols=False),
        **tables,
    )


def _inherited(old: Labels, source: Any) -> dict[str, Any]:
    """Return the options of `old`, with what it shows of any that went unsaid or unsaved."""
    options = {"cluster": False if old.cluster is None else old.cluster} | old.reading.options
    options["covariates"] = [name for name in old.covariates if name != old.cluster]
    if old.expertise is None:
        options["expertise"] = False
    elif (levels := _levels(old)) is not None:
        options["levels"] = levels
    if old.questions is not None and not options.get("multilabel"):
        options |= {} if "question" in options else {"label": old.questions.tolist()}
    elif old.questions is not None:
        options.setdefault("classes", old.questions.tolist())
    if old.ordered:
        options |= {"ordered": True, "classes": old.classes.tolist()}
    if not isinstance(source, str | os.PathLike | list | tuple):
        options = {name: value for name, value in options.items() if name not in _OF_FILES}
    return options


def _levels(old: Labels) -> list[Any] | None:
    """Return the levels, unless they are plain numbers, to which a batch may add."""
    levels = old.levels[: old.n_ordered_levels].infer_objects()
    plain = levels.dtype.kind in "if" and levels.is_monotonic_increasing
    return None if plain or old.expertise is None else levels.tolist()


def _read(
    old: Labels, source: Any, inherited: dict[str, Any], given: dict[str, Any], strict: bool
) -> Labels:
    try:
        return read_labels(source, **inherited | given)
    except DataError as error:
        rest = (
            _without(old, inherited, error, strict) if isinstance(error, AbsentError) else inherited
        )
        if rest == inherited:
            raise DataError(f"Cannot read the new labels as the old were. {error}") from error
    return _read(old, source, rest, given, strict)


def _without(
    old: Labels, options: dict[str, Any], absent: AbsentError, strict: bool
) -> dict[str, Any]:
    """Change the options so that they do not ask for what the batch lacks."""
    if absent.option == "classes":  # a batch may hold one class only
        return options | {"classes": old.classes.tolist()}
    if absent.option == "covariates":
        names = [name for name in options["covariates"] if strict or name != absent.name]
        return options | {"covariates": names}
    rest = {name: value for name, value in options.items() if name != absent.option}
    if absent.option == "label" and isinstance(options.get("label"), list):
        return rest | {"question": "question"}
    return rest


def join(old: Labels, source: Any, **options: Any) -> Labels:
    """Return `old` and the labels in `source` together. `options` are those of `read_labels`."""
    tables = {name: options.pop(name, None) for name in TABLES}
    duplicates = options.pop("duplicates", None)
    own = {} if duplicates is None or isinstance(source, Ratings) else {"duplicates": duplicates}
    new = read_batch(old, source, strict=True, **options, **own)
    if old.cluster not in (None, *new.covariates) and not new.items.isin(old.items).all():
        name = quoted(old.cluster)
        raise DataError(
            f"The old labels fall into clusters by {name}, so new items need that column too, "
            f"read with {option('cluster')}. A blank in it is a cluster of its own."
        )
    kept = old.reading.options | ({} if duplicates is None else {"duplicates": duplicates})
    classes = _classes(old, new)
    frame = pd.concat([old.to_frame(), _with_expertise(new, old)], ignore_index=True)
    stated = old.probabilities is not None or new.probabilities is not None
    columns = {name: f"p({name})" for name in classes} if stated else {}
    references = [data.raters[data.reference] for data in (old, new) if data.reference is not None]
    is_random, doubt = _randomness(old, new)
    joined = read_labels(
        frame.assign(**{name: np.nan for name in columns.values() if name not in frame}),
        item="item",
        rater="rater",
        label="label",
        classes=classes.tolist(),
        ordered=old.ordered,
        expertise=False if old.expertise is None else "expertise",
        levels=options.get("levels") or _levels(old),
        question=None if old.questions is None else "question",
        covariates=list(dict.fromkeys([*old.covariates, *new.covariates])),
        cluster=False if old.cluster is None else old.cluster,
        probabilities=columns or None,
        missing=(),
        duplicates=kept.get("duplicates"),
        gold=_gold(old, new) or None,
        gold_is_random=is_random,
        gold_chance=_chances(old, new),
        reference=list(dict.fromkeys(name for names in references for name in names)) or None,
        features=_table("features", old, new, tables["features"]),
        classifier=_table("classifier", old, new, tables["classifier"]),
    )
    if doubt:
        warn(doubt, DataWarning)
    joined = replace(joined, reading=_reading(joined, old, new, kept, doubt))
    return joined if old.questions is None else _with_offered(joined, old)


def _classes(old: Labels, new: Labels) -> pd.Index:
    gold = [] if new.gold is None else new.gold[new.gold != NO_GOLD]
    used = slice(None) if new.probabilities is not None else np.union1d(new.label, gold).astype(int)
    classes = old.classes.append(new.classes[used]).unique()
    if old.ordered and len(classes) > old.n_classes:
        raise DataError(
            f"The new labels hold {listed(classes[old.n_classes :])}, which the ordered classes "
            f"{listed(old.classes)} have no place for."
        )
    return classes


def _with_expertise(new: Labels, old: Labels) -> pd.DataFrame:
    """Return the new rows. If they state no expertise, each rater keeps what they last stated."""
    frame = new.to_frame()
    if old.expertise is None or new.expertise is not None:
        return frame
    last = old.to_frame().groupby("rater")["expertise"].last()
    return frame.assign(expertise=frame["rater"].map(last))


def _table(name: str, old: Labels, new: Labels, given: Any) -> pd.DataFrame | None:
    """Put the rows of features together. A later row replaces an earlier one."""
    parts = [getattr(old, name), getattr(new, name)]
    if given is not None:
        request = Request(kind="label", item=old.reading.options.get("item"))
        table = read_by_item(name, given, old.items[:0], request)
        parts.append(table.set_axis(spelled_like(old.items, table.index)))
    parts = [part for part in parts if part is not None]
    if len(parts) < 2:
        return next(iter(parts), None)
    if any(set(map(str, part)) != set(map(str, parts[0])) for part in parts):
        raise DataError(f"The new {option(name)} must have the columns {listed(parts[0])}.")
    table = pd.concat([part.rename(columns=str) for part in parts])
    return table[~table.index.duplicated(keep="last")].set_axis(parts[0].columns, axis=1)


def _gold(old: Labels, new: Labels) -> dict[Any, Any]:
    answers = gold_of(old)
    for name, answer in gold_of(new).items():
        if answers.setdefault(name, answer) != answer:
            raise DataError(
                f"The gold of {quoted(name)} was {quoted(answers[name])}, and the new labels make "
                f"it {quoted(answer)}."
            )
    return answers


def _chances(old: Labels, new: Labels) -> pd.Series | None:
    """Return the chances of both batches' gold. That of a plain random sample is its share."""
    if old.gold_chance is None and new.gold_chance is None:
        return None
    parts = []
    for data in (old, new):
        if data.gold_chance is not None:
            parts.append(pd.Series(data.gold_chance, data.items).dropna())
        elif data.gold is not None:
            parts.append(pd.Series(data.has_gold.mean(), data.items[data.has_gold]))
    chances = pd.concat(parts)
    return chances[~chances.index.duplicated()]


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


def _reading(joined: Labels, old: Labels, new: Labels, kept: dict[str, Any], doubt: str) -> Reading:
    parts = [data.reading for data in (old, new, joined)]
    unrated = dict.fromkeys(item for part in parts for item in part.unrated)
    reasons = dict.fromkeys(reason for part in parts for reason in part.dropped)
    return Reading(
        dropped={reason: sum(part.dropped.get(reason, 0) for part in parts) for reason in reasons},
        unrated=tuple(item for item in unrated if item not in joined.items),
        repeats=joined.reading.repeats,
        notes=tuple(dict.fromkeys((*old.reading.notes, *new.reading.notes))),
        doubts=tuple(dict.fromkeys(filter(None, (*(d for p in parts for d in p.doubts), doubt)))),
        options=kept,
    )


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
