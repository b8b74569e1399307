"""Labels coded as classes, with their spellings merged and their oddities pointed out."""

import re
from collections import defaultdict
from collections.abc import Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayescal.core.errors import DataError
from bayescal.core.wording import counted, listed, option, quoted
from bayescal.data.coding.column import Column, as_text, meaning, tidy, without_point
from bayescal.data.coding.log import RECIPES, Log
from bayescal.data.coding.numbers import looks_numeric, to_number
from bayescal.data.ids import JOINED_ROWS, as_index, natural_order

MAX_CLASSES = 2_000

# Text that programs and people write for an empty cell, which is suspect however often it occurs.
_MACHINE_BLANKS = {"#n/a", "nan", "<na>", "\\n", "#value!", "#ref!", "#div/0!", "#name?"}
_PLACEHOLDERS = _MACHINE_BLANKS | {
    *("na", "n/a", "n.a", "null", "?", "??", "???", ".", "--", "–", "—"),
    *("skip", "skipped", "no answer"),
}
_REFUSALS = {
    *("-", "pass", "none", "idk", "unknown", "unsure", "not sure", "don't know", "dont know"),
    *("i don't know", "can't tell", "cannot tell", "abstain", "coi", "conflict", "error"),
    *("refused", "timeout"),
}
_NO_CODE = {"none", "nil", "missing", "undefined", "unknown", "abstain"}
_FAILED = re.compile("error|failed|invalid|unpars|refus|timeout")
_APOLOGIES = ("sorry", "i'm sorry", "i am sorry", "i cannot", "i can't", "i'm unable", "as an ai")


def match(values: Sequence[Any], known: Sequence[Any]) -> NDArray[np.intp]:
    """Find each value among `known`, by its exact text or else its meaning; -1 if absent."""
    exact = {tidy(as_text(value)): at for at, value in enumerate(known)}
    loose: dict[str, int] = {}
    for at, value in enumerate(known):
        loose[meaning(value)] = -1 if meaning(value) in loose else at
    found = (exact.get(tidy(as_text(v)), loose.get(meaning(v), -1)) for v in values)
    return np.fromiter(found, dtype=np.intp)


def code_classes(
    column: Column, classes: Sequence[Any] | None, log: Log
) -> tuple[NDArray[np.intp], pd.Index]:
    """Return each label's code and the classes, which are those given or else those seen."""
    column = column.compact()
    if classes is not None:
        return _code_as_given(column, classes)
    _refuse_free_text(column)
    column = merge_spellings(column, "class", log)
    _doubt_odd_labels(column, log)
    order = natural_order(column.values)
    numbers = np.array([to_number(value) for value in column.values[order]])
    if np.isfinite(numbers).all():
        order = order[np.argsort(numbers, kind="stable")]
    return np.argsort(order)[column.codes], as_index(column.values[order], "class")


def _code_as_given(column: Column, classes: Sequence[Any]) -> tuple[NDArray[np.intp], pd.Index]:
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise DataError(f"{option('classes')} must list from 2 to {MAX_CLASSES:,} classes.")
    found = match(column.values.tolist(), classes)
    if unknown := column.values[found < 0].tolist():
        raise DataError(
            f"The label {quoted(unknown[0])} in {column.where(unknown[0])} is not among the "
            f"classes {listed(classes)}. Add it to {option('classes')}, or to "
            f"{option('missing')} if it means no answer."
        )
    return found[column.codes], as_index(classes, "class")


def _refuse_free_text(column: Column) -> None:
    distinct, total = len(column.values), len(column.codes)
    words = np.mean([len(str(value).split()) for value in column.values[:100]])
    seldom_repeated = distinct > 0.9 * total and distinct >= (10 if words >= 4 else 100)
    if distinct > MAX_CLASSES or seldom_repeated:
        limit = f" (the limit is {MAX_CLASSES:,} classes)" if distinct > MAX_CLASSES else ""
        raise DataError(
            f"The {total:,} labels have {distinct:,} different values{limit}, such as "
            f"{quoted(column.values[0])} in {column.where(column.values[0])}. That looks like "
            f"free text, ids or scores. Name the right column with {option('label')}, or list "
            f"the classes in {option('classes')}. {RECIPES}"
        )


def merge_spellings(column: Column, noun: str, log: Log) -> Column:
    """Give all the spellings of one answer the commonest of them."""
    column = column.map(lambda value: without_point(tidy(value)))
    spellings = defaultdict(list)
    counts = dict(zip(column.values, column.counts(), strict=True))
    # On a tie, lower case wins.
    for value in sorted(counts, key=lambda v: (-counts[v], str(v).swapcase(), repr(v))):
        spellings[meaning(value)].append(value)
    for usual, *others in spellings.values():
        if others:
            log.notes.append(f"Read {listed(others)} as the {noun} {quoted(usual)}.")
    return column.map(lambda value: spellings[meaning(value)][0])


def _doubt_odd_labels(column: Column, log: Log) -> None:
    counts = column.counts()
    typical = np.average(counts, weights=counts)  # the size of a random label's class
    rare = (counts <= 0.05 * typical) | ((counts == 1) & (typical >= 4))
    common = {meaning(value): value for value in sorted(column.values[~rare], key=str)}
    placeholders = _PLACEHOLDERS if "+" in column.values else _PLACEHOLDERS | {"-"}
    words = [value for value in column.values if not _is_code(meaning(value))]
    codes = [value for value in column.values if value not in words]
    blanks = [value for value in words if meaning(value) in _MACHINE_BLANKS]
    if len(words) <= 3 and len(codes) >= 2:  # "None" is no number, however common
        placeholders = placeholders | _NO_CODE
        sure = placeholders if all(map(looks_numeric, codes)) else placeholders - {"unknown"}
        blanks = [v for v in words if meaning(v) in sure or _FAILED.search(meaning(v))]
    if len(numbers := list(filter(looks_numeric, codes))) == 1 and len(counts) > 2:
        blanks += [value for value in numbers if re.fullmatch("-1|-9+|99+", meaning(value))]
    if blanks:
        raise DataError(
            f"The label {quoted(blanks[0])} in {column.where(blanks[0])} seems to mean no answer. "
            f"If so, set {option('missing')} to {','.join(map(str, blanks))!r}; if it is a class, "
            f"list them all in {option('classes')}."
        )
    odd = []
    for value, count, is_rare in zip(column.values, counts, rare, strict=True):
        word = meaning(value).replace("’", "'")
        described = f"{quoted(value)} ({counted(count, 'time')}"
        if word in placeholders or (is_rare and (word in _REFUSALS or word.startswith(_APOLOGIES))):
            odd.append(f"{described}, perhaps no answer)")
        elif re.search(JOINED_ROWS, str(value)):
            odd.append(f"{described}, perhaps rows joined by a stray quote)")
        elif is_rare and (near := _slip_of(word, list(common))):
            odd.append(f"{described}, perhaps a slip for {quoted(common[near])})")
        elif is_rare and _stands_out(word, count, count / typical, list(common)):
            odd.append(f"{described})")
    if odd:
        log.doubts.append(
            f"Some labels may be slips or refusals, and each counts as a class of its own: "
            f"{'; '.join(sorted(odd)[:8])}{'; and more' if len(odd) > 8 else ''}. Correct them, "
            f"list them in {option('missing')}, or confirm them in {option('classes')}."
        )


def _is_code(word: str) -> bool:
    return looks_numeric(word) or word in ("true", "false", "yes", "no")


def _stands_out(word: str, count: int, share: float, common: list[str]) -> bool:
    """Tell whether a rare label is a word among numbers, or all but unused among a few classes."""
    if not looks_numeric(word) and all(map(looks_numeric, common)):
        return True
    return count <= 3 and share <= 0.02 and len(common) <= 20


def _slip_of(word: str, common: list[str]) -> str | None:
    if inside := [usual for usual in common if f" {usual} " in re.sub(r"\W", " ", f" {word} ")]:
        return inside[0]
    if any(letter.isdigit() for letter in word):  # "class 12" is no slip for "class 1"
        return None
    return next(iter(get_close_matches(word[:100], common, n=1, cutoff=0.66)), None)
