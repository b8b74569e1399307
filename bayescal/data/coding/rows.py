"""From the rows that every source yields to validated `Labels` and `Scores`."""

import json
import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from operator import eq
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayescal.core.errors import DataError
from bayescal.core.types import Codes, Floats, Mask
from bayescal.core.wording import counted, listed, option, quoted
from bayescal.data.coding.classes import code_classes
from bayescal.data.coding.column import Column, Several, as_text, meaning
from bayescal.data.coding.extras import code_covariate, code_questions, filled_by_item, is_cluster
from bayescal.data.coding.levels import code_levels
from bayescal.data.coding.log import RECIPES, AbsentError, Log
from bayescal.data.coding.numbers import looks_numeric
from bayescal.data.coding.probabilities import (
    classes_named,
    numbers_in,
    of_every_class,
    of_the_label,
)
from bayescal.data.coding.scale import best_end, code_scores, refuse_codes, refuse_ranks, rising
from bayescal.data.comparisons import sided
from bayescal.data.ids import as_index, categorical, clean_ids, code_ids, natural_order
from bayescal.data.labels import Labels
from bayescal.data.ratings import BLANK_LEVEL, ONLY_LEVEL, Reading, owned
from bayescal.data.scores import Scores

_JSON = re.compile(r"""\[?\s*\{\s*["'].*[}\]]$|\[(["']).*\1, ?\1.*\]$""", re.DOTALL)
# Columns in which true repeats differ.
_OCCASION = re.compile(
    "run|sample|seed|trial|epoch|rep|round|attempt|read|session|version|pass|draw|iter|wave|turn"
    "|time|date|day|week|second|duration|latency|token|batch|file|order|temperature|confiden"
    "|assignment|hit|comment|note|reason|prob|^rt$|swap|flip|revers|position|shuffl"
)
# Columns that say what was asked, or what about.
_ASKED = re.compile(
    "question|criteri|aspect|dimension|attribute|metric|trait|field|key|categor|system|model|codec"
    "|condition|stimul"
)


@dataclass(frozen=True, kw_only=True)
class Rows:
    """One row for each rating that a source offers, and the rules that its format fixes.

    `excluded` marks, by reason, rows that the format says are no rating. Items that appear
    among the values of `item` but in no row count as left with no rating. `questions` lists
    the values of `question` in order, where the user did, with any overall score last.
    `unread` gives the source's other columns in some of the rows, to explain repeats.
    `clusters` holds the column named as the cluster or, the likeliest first, those that may be it.
    `probabilities` holds a column for each class, or under None that of the label given.
    `whole_item` says that the source itself calls a column the item.
    """

    item: Column
    rater: Column
    value: Column
    expertise: Column | None = None
    gold: Column | None = None
    question: Column | None = None
    questions: Sequence[Any] | None = None
    has_overall: bool = False
    covariates: Mapping[Hashable, Column] = field(default_factory=dict)
    clusters: Mapping[Hashable, Column] = field(default_factory=dict)
    cluster_is_named: bool = False
    probabilities: Mapping[Hashable, Column] = field(default_factory=dict)
    excluded: Mapping[str, NDArray[np.bool_]] = field(default_factory=dict)
    unread: Callable[[Codes], Mapping[Hashable, Column]] = lambda rows: {}
    duplicates: str = "keep"
    from_file: bool = True
    from_form: bool = False
    whole_item: bool = False

    def take(self, positions: NDArray[np.intp]) -> "Rows":
        """Keep the rows at `positions`."""
        names = "item", "rater", "value", "expertise", "question"
        columns = {name: c.take(positions) for name in names if (c := getattr(self, name))}
        groups: dict[str, Any] = {
            group: {name: column.take(positions) for name, column in getattr(self, group).items()}
            for group in ("covariates", "clusters", "probabilities")
        }
        taken = replace(self, **columns, **groups, gold=None, excluded={})
        return replace(taken, unread=lambda rows: self.unread(positions[rows]))


@dataclass(frozen=True, kw_only=True)
class Coding:
    """The user's options for coding. `order` lists the classes, or the options of the scale.

    If they are `trusted`, no number is taken for a code that means no answer.
    """

    order: Sequence[Any] | None = None
    levels: Sequence[Any] | None = None
    missing: Sequence[Any] = ()
    duplicates: str | None = None
    decimal: str | None = None
    ordered: bool = False
    trusted: bool = False
    best: Literal["high", "low"] | None = None


def make_labels(rows: Rows, coding: Coding, log: Log) -> Labels:
    """Validate and code rows of labels."""
    rows = _rated(rows, "label", coding, log)
    order = coding.order or (_own_order(rows.value, coding) if coding.ordered else None)
    if order is None and not coding.trusted:
        refuse_codes(rows.value.compact(), coding.decimal, "label", log)
    label, classes = code_classes(rows.value, order, log)
    offered = [name for name in rows.probabilities if name is not None]
    if order is None and len(offered) > 1:  # a class that nobody chose still has its column
        named = classes_named(offered, classes.tolist())
        if set(named) > set(classes):
            label, classes = code_classes(rows.value, named, log)
    if coding.ordered and order is None and not all(map(looks_numeric, classes)):
        raise DataError(
            f"{option('ordered')} needs the order of {listed(classes)}. List them in "
            f"{option('classes')}, lowest first."
        )
    if len(classes) < 2:
        alike = (
            f"Every label is {quoted(classes[0])}, so there is nothing to decide. If other "
            f"answers were possible, list them all in {option('classes')}."
        )
        if not rows.from_form:  # in a plain table, most likely the wrong column was read
            raise AbsentError(alike, "classes")
        log.doubts.append(alike)
    label, shared = _arrange(rows, "label", label, coding, log)
    if rows.probabilities:
        shared["probabilities"] = _probabilities(rows, shared["row"], label, classes, coding, log)
    return Labels(**shared, classes=classes, label=label, ordered=coding.ordered)


def _probabilities(
    rows: Rows, row: Codes, label: Codes, classes: pd.Index, coding: Coding, log: Log
) -> Floats:
    columns = [column.take(row) for column in rows.probabilities.values()]
    numbers = [numbers_in(column, coding.missing, coding.decimal) for column in columns]
    if None in rows.probabilities:
        return of_the_label(numbers[0], label, classes, columns[0].locate, log)
    named = classes_named(list(rows.probabilities), classes.tolist())
    return of_every_class(dict(zip(named, numbers, strict=True)), classes, columns[0].locate, log)


def with_cluster(
    rows: Rows, item: Codes | None, log: Log, *, nested: bool = False
) -> tuple[Rows, Hashable | None]:
    """Choose the cluster, if any, and keep it among the covariates."""
    for name, column in rows.clusters.items():
        # A column called question that varies within an item says what was asked about it.
        within = nested or (item is not None and str(name).lower() == "question")
        if not rows.cluster_is_named:
            if not is_cluster(column, item, nested=within):
                continue
            log.notes.append(
                f"Read {quoted(name)} as the cluster. If it is none, set {option('cluster')} to "
                "'none'."
            )
        column = column if item is None else filled_by_item(column, item)
        return replace(rows, covariates={**rows.covariates, name: column}), name
    return rows, None


def offered_classes(labels: Labels) -> Mask | None:
    """Give each question the classes seen in it. One with a single class borrows from its like."""
    if labels.questions is None:
        return None
    seen = np.zeros((len(labels.questions), labels.n_classes), dtype=bool)
    seen[labels.question, labels.label] = True
    for wider in seen @ seen.T @ seen, True:
        seen = np.where(seen.sum(axis=1, keepdims=True) < 2, wider, seen)
    return seen


def make_scores(rows: Rows, coding: Coding, log: Log) -> Scores:
    """Validate and code rows of scores."""
    rows = _rated(rows, "score", coding, log)
    order = coding.order or _own_order(rows.value, coding)
    order = rising(order) if order and coding.best == "low" else order
    asked = np.zeros_like(rows.value.codes) if rows.question is None else rows.question.codes
    parts = [rows.value] if rows.question is None else _split(rows.value, asked)
    for part in parts if order is None and not coding.trusted else ():
        refuse_codes(part.compact(), coding.decimal, "score", log)
    score, scale, positional = code_scores(rows.value, order, coding.decimal, log, parts)
    best = "high" if positional else best_end(parts, order, coding.best, log)
    if coding.duplicates == "mean" and scale is not None:
        raise DataError(
            f"A mean of repeated scores would lie off the scale. Choose another "
            f"{option('duplicates')}, or give numbers without {option('scale')}."
        )
    score, shared = _arrange(rows, "score", score, coding, log)
    if coding.best is None and order is None and best == "high":
        groups = shared["rater"]
        if shared["cluster"] is not None:  # a rater may rank each prompt's answers
            refuse_ranks(score, _within(groups, rows.clusters[shared["cluster"]], shared["row"]))
        refuse_ranks(score, _within(groups, rows.question, shared["row"]))
    shared |= {"positional": positional, "best": best, "has_overall": rows.has_overall}
    return Scores(**shared, score=score, scale=scale)


def _split(column: Column, group: Codes) -> list[Column]:
    return [column.take(np.flatnonzero(group == each)) for each in np.unique(group)]


def _within(codes: Codes, column: Column | None, row: Codes) -> Codes:
    if column is None:
        return codes
    return pd.factorize(codes * (len(column.values) + 1) + column.codes[row] + 1)[0]


def _own_order(column: Column, coding: Coding) -> list[Any] | None:
    missing = set(map(meaning, coding.missing))
    return [entry for entry in column.order or () if meaning(entry) not in missing] or None


def answered(rows: Rows, noun: str, coding: Coding, log: Log) -> Mask:
    """Mark the rows that hold a label, score, winner or rank, and count the others as dropped."""
    missing = set(map(meaning, coding.missing))
    reasons = {**rows.excluded, f"no {noun}": rows.value.blank}
    for text in sorted(rows.value.values, key=str) if missing else ():
        if meaning(text) in missing:
            reasons[f"{quoted(text)} means no {noun}"] = rows.value.holds(partial(eq, text))
    kept = np.ones(len(rows.value.codes), dtype=bool)
    for reason, marked in reasons.items():
        log.drop(reason, np.count_nonzero(kept & marked))
        kept &= ~marked
    if not kept.any():
        why = "; ".join(f"{counted(n, 'row')}: {reason}" for reason, n in log.dropped.items())
        kind = f"{noun}s" if noun in ("label", "score") else "comparisons"
        raise DataError(f"There are no {kind} to read" + (f" (dropped {why})." if why else "."))
    return kept


def require_ids(columns: Mapping[str, Column | None], kept: Mask | bool = True) -> None:
    """Refuse rows that have an answer, but not one value for each id."""
    for role, column in ((role, column) for role, column in columns.items() if column):
        if (blank := column.blank & kept).any():
            raise DataError(
                f"The {role} id is blank in {column.locate(int(blank.argmax()))} "
                f"({counted(int(blank.sum()), 'such row')} in all). Fill it in, also where cells "
                "are merged, or delete the row."
            )
        refuse_several(column, role)


def _rated(rows: Rows, kind: str, coding: Coding, log: Log) -> Rows:
    """Drop and count the rows that hold no rating, and check the ids of the rest."""
    kept = answered(rows, kind, coding, log)
    rows = rows if kept.all() else rows.take(np.flatnonzero(kept))
    refuse_several(rows.value, kind)
    if log.formulas and (unsolved := log.formulas.intersection(rows.value.compact().values)):
        raise DataError(
            f"The formula {quoted(min(unsolved))} in {rows.value.where(min(unsolved))} has no "
            "result. Open the workbook in a spreadsheet program and save it."
        )
    item, rater = joined_lists(rows.item), joined_lists(rows.rater)
    require_ids({"item": item, "rater": rater, "question": rows.question})
    item, rater = (clean_ids(ids, from_file=rows.from_file) for ids in (item, rater))
    return replace(rows, item=item, rater=rater)


def joined_lists(ids: Column) -> Column:
    """Make one id of a list such as ``["gpt-4", "rubric-2"]``, as of several columns."""

    def joined(cell: Any) -> Any:
        parts = json.loads(cell) if isinstance(cell, Several) else None
        plain = isinstance(parts, list) and not any(isinstance(p, list | dict) for p in parts)
        return "|".join(map(as_text, parts or ())) if plain else cell

    return ids.map(joined) if Several in map(type, ids.values) else ids


def refuse_several(column: Column, role: str) -> None:
    """Refuse a cell that holds a list or an object where one value belongs."""
    is_value = role in ("label", "score")
    if not is_value and Several not in map(type, column.values):
        return
    for cell in column.compact().values:
        if isinstance(cell, Several) or (is_value and isinstance(cell, str) and _JSON.match(cell)):
            advice = f"For multiple choices, set {option('multilabel')}. " * (role == "label")
            if fields := re.findall(r'"(\w+)":', cell):
                asked = f", and likewise name the {option('question')}" * (
                    len(set(fields)) < len(fields)
                )
                advice = (
                    f"In {option(role)}, add a dot and one of {listed(dict.fromkeys(fields))} to "
                    f"the name of the column{asked}. "
                )
            raise DataError(
                f"The {role} in {column.where(cell)} holds several values, {quoted(cell)}. A "
                f"rating has one {role}. {advice}{RECIPES}"
            )


def _arrange(
    rows: Rows, kind: str, value: NDArray[Any], coding: Coding, log: Log
) -> tuple[NDArray[Any], dict[str, Any]]:
    """Sort the ratings, settle repeats, and return the values with the shared fields."""
    item, items = code_ids(rows.item, "item", log)
    rater, raters = code_ids(rows.rater, "rater", log)
    pair = item * len(raters) + rater
    if rows.question is not None:
        question, questions = code_questions(rows.question, rows.questions)
        pair = pair * len(questions) + question
    rows, cluster = with_cluster(rows, item, log, nested=kind == "label")
    if cluster is not None:  # one item on two prompts is no repeat
        groups = categorical(rows.covariates[cluster])
        pair = pair * (len(groups.categories) + 1) + 1 + groups.codes
    row = np.argsort(pair)
    again = np.flatnonzero(np.diff(pair[row]) == 0) + 1
    policy = coding.duplicates or rows.duplicates
    if len(again):
        tied = np.union1d(again - 1, again)
        row[tied] = row[tied][np.lexsort((row[tied], pair[row[tied]]))]
        _report_repeats(rows, row, again, policy, coding.duplicates is None, log)
        if policy == "mean":
            value = _pair_means(pair, value)
        if policy != "keep":
            row = np.delete(row, again - 1 if policy == "last" else again)

    expertise = code_expertise(rows, row, coding, log)
    if len(again) and policy == "keep":
        stated = expertise["expertise"]
        last = tied if stated is None else stated.codes[tied]
        ties = np.arange(len(row))
        ties[tied] = tied[np.lexsort((last, value[row[tied]], pair[row[tied]]))]
        row, expertise["level"] = row[ties], expertise["level"][ties]
        expertise["expertise"] = None if stated is None else stated[ties]

    reading = Reading(unrated=unrated(rows.item), repeats=len(again))
    ids = {"items": items, "raters": raters, "item": item[row], "rater": rater[row]}
    if rows.question is not None:
        ids |= {"questions": questions, "question": question[row]}
    taken = ["item", "rater", kind, *["question"] * (rows.question is not None)]
    covariates = code_covariates(rows, row, taken, coding)
    return value[row], {
        **ids,
        **expertise,
        "row": row,
        "reading": reading,
        "covariates": {n: owned(v, item[row], rater[row]) for n, v in covariates.items()},
        "cluster": cluster,
    }


def unrated(items: Column) -> tuple[Any, ...]:
    """List the items that the source names, but that no row is left for."""
    unused = items.values[items.counts() == 0]
    return tuple(unused[natural_order(unused)])


def code_covariates(
    rows: Rows, row: Codes, own: Sequence[str], coding: Coding
) -> dict[Hashable, pd.Categorical]:
    """Code the covariates of these rows. Their names must not be the ratings' `own`."""
    own = [*own, *["expertise"] * (rows.expertise is not None)]
    if taken := [name for name in rows.covariates if name in own]:
        raise DataError(
            f"A covariate cannot be named {listed(taken)}, as the ratings' own column is. Rename "
            f"it, or leave it out of {option('covariates')}."
        )

    def coded(*names: Hashable) -> pd.Categorical:
        column = Column.stack([rows.covariates[name].take(row) for name in names])
        return code_covariate(column, coding.missing, coding.decimal, from_file=rows.from_file)

    values = {name: coded(name) for name in rows.covariates}
    for name in sided(values):  # the sides share their categories, so that they can be swapped
        both = coded(f"left_{name}", f"right_{name}")
        values[f"left_{name}"], values[f"right_{name}"] = both[: len(row)], both[len(row) :]
    return values


def _pair_means(pair: Codes, score: NDArray[np.float64]) -> NDArray[np.float64]:
    order = np.argsort(score)  # so that rounding does not depend on the order of the rows
    group = np.unique(pair, return_inverse=True)[1]
    return (np.bincount(group[order], score[order]) / np.bincount(group))[group]


def _events(value: Column, repeated: Codes, pair: Codes) -> list[Any]:
    """Find the few values, such as a platform's events, but for which next to nothing repeats."""
    everywhere, value = value.counts(), value.take(repeated)
    never_alone = value.counts() >= 0.9 * everywhere
    pair, kept, events = pd.factorize(pair)[0], np.ones(len(pair), dtype=bool), list[int]()
    for at in filter(never_alone.__getitem__, np.argsort(-value.counts())[:20]):
        own, others = np.unique(pair[value.codes == at]), kept & (value.codes != at)
        if len(own) >= 6 and len(events) < 3 and np.isin(own, pair[others]).mean() >= 0.9:
            kept, events = others, [*events, at]
    explained = pd.Index(pair[kept]).duplicated().sum() <= 0.1 * (pair.max() + 1)
    return value.values[events].tolist() if explained else []


def _report_repeats(
    rows: Rows, row: Codes, again: Codes, policy: str, by_default: bool, log: Log
) -> None:
    """Refuse, or say what became of, the places in `row` that repeat the one before."""
    first, second, tied = row[again - 1], row[again], np.union1d(again - 1, again)
    item, rater = (ids.values[ids.codes[first[0]]] for ids in (rows.item, rows.rater))
    found = (
        f"Found {counted(len(second), 'repeated rating')}: for one, {quoted(rater)} rated "
        f"{quoted(item)} in both {rows.value.locate(first[0])} and {rows.value.locate(second[0])}."
    )
    advice = f"Set {option('duplicates')} to 'keep', 'first', 'last' or, for scores, 'mean'."
    # Dropping most of the rows is seldom what was meant, even when it was asked for.
    doubted = policy in ("error", "keep") or 2 * len(second) > len(rows.value.codes)
    apart, incidental = _telling_apart(rows, first, second) if doubted else ([], True)
    if apart:
        found = (
            f"Ratings that repeat differ in {listed(apart, 3)}. If that names the question, give "
            f"it in {option('question')}; if it is part of the item or the rater, add it to "
            f"{option('item')} or {option('rater')}. {found}"
        )
    if not incidental:
        advice = f"If they answer one and the same question, set {option('duplicates')} to 'keep'."
    pair = np.cumsum(~np.isin(tied, again))
    if by_default and policy == "keep" and (events := _events(rows.value, row[tied], pair)):
        raise DataError(
            f"{found} Without {listed(events)} hardly any would repeat. If that is a logged event, "
            f"set {option('missing')} to {','.join(map(str, events))!r}. {advice}"
        )
    many = len(second) >= max(4, len(rows.value.codes) / 5)
    if policy == "error" or (by_default and policy == "keep" and many and not incidental):
        raise DataError(f"{found} {advice}")
    if policy == "keep" and not by_default:
        log.notes.append(f"Kept {counted(len(second), 'repeated rating')}.")
    elif policy == "keep":
        log.doubts.append(f"{found} All were kept. {advice}")
    else:
        log.drop(f"repeated rating (the {policy} was kept)", len(second))
        if not incidental:
            log.doubts.append(f"{found} Only the {policy} of each was kept. {advice}")


def _telling_apart(rows: Rows, first: Codes, second: Codes) -> tuple[list[Hashable], bool]:
    """Name the unread columns in which nearly all repeats differ, the likeliest cause first.

    Say too whether they are all such as true repeats would differ in.
    """
    step = 1 + len(first) // 1000
    found = {}
    for name, column in rows.unread(np.concatenate([first[::step], second[::step]])).items():
        before, after = np.split(column.codes, 2)
        if np.mean(before != after) >= 0.9:
            # A time or a row's number tells any two rows apart.
            timed = bool(re.search(r"\d:\d\d", str(column.values[0])))
            timed |= bool(_OCCASION.search(str(name).lower()))
            timed |= rows.whole_item and not _ASKED.search(str(name).lower())
            found[name] = timed or len(column.values) > max(4, len(before)), len(column.values)
    telling = [name for name in found if not found[name][0]]
    return sorted(telling or found, key=found.__getitem__), not telling


def code_expertise(rows: Rows, row: Codes, coding: Coding, log: Log) -> dict[str, Any]:
    """Return the fields that hold the expertise of these rows."""
    none = {
        "levels": pd.Index([ONLY_LEVEL], name="level"),
        "level": np.zeros_like(row),
        "expertise": None,
    }
    if rows.expertise is None:
        return none
    given = coding.levels or _own_order(rows.expertise, coding)
    column = rows.expertise.without_words(coding.missing).take(row).compact()
    if given is None and not coding.trusted:
        refuse_codes(column, coding.decimal, "expertise", log)
    level, levels, stated = code_levels(column, given, coding.decimal, log)
    blank = level < 0
    if blank.all():
        log.notes.append("No rating states its expertise.")
        return none
    return {
        "levels": as_index([*levels, BLANK_LEVEL] if blank.any() else levels, "level"),
        "level": np.where(blank, len(levels), level),
        "has_blank_level": bool(blank.any()),
        "expertise": categorical(stated),
    }
