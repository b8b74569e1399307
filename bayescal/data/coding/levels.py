"""Expertise coded as a few levels, from low to high."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayescal.core.errors import DataError
from bayescal.core.wording import listed, option, quoted
from bayescal.data.coding.classes import merge_spellings
from bayescal.data.coding.column import Column, meaning, without_point
from bayescal.data.coding.log import Log
from bayescal.data.coding.numbers import NO_NUMBER, looks_numeric, read_numbers, to_number
from bayescal.data.coding.scale import positions
from bayescal.data.ratings import BLANK_LEVEL

MOST_PLAIN_LEVELS = 10
BINS = 5

# Words that state their own order, from low to high. Words joined by "|" share a rank.
_LADDERS = (
    "none|no, very low|lowest, low|lo|lower, medium low, medium|med|mid|middle|moderate|average, "
    "medium high, high|hi|higher, very high|highest, expert",
    "none|no experience, novice|beginner|lay|layperson|non expert|nonexpert|amateur|trainee, "
    "intermediate|competent, advanced|proficient|experienced, expert",
    "junior, mid|mid level|intermediate, senior",
    "no familiarity|none, some familiarity, knowledgeable, expert",
    "guess|guessing, very unsure, unsure|not sure|uncertain, somewhat sure, "
    "fairly sure|quite sure|pretty sure, sure, very sure, certain",
    "not at all confident|not confident at all, not confident|unconfident, slightly confident, "
    "somewhat confident, moderately confident|fairly confident, confident, very confident, "
    "extremely confident|completely confident",
    "unfamiliar|not familiar, slightly familiar, somewhat familiar, familiar, very familiar",
    "no|false, yes|true",
)
_RANKS = [
    {word: rank for rank, words in enumerate(ladder.split(", ")) for word in words.split("|")}
    for ladder in _LADDERS
]
_NOT_STATED = {*NO_NUMBER, "unknown", BLANK_LEVEL}
_BIN = re.compile(r"(-?[\d.]+(?:e[+-]\d+)?)(?: to (-?[\d.]+(?:e[+-]\d+)?))?")


def code_levels(
    column: Column, levels: Sequence[Any] | None, decimal: str | None, log: Log
) -> tuple[NDArray[np.intp], list[Any], Column]:
    """Return each rating's level (-1 for a blank), the levels, and the expertise as stated."""
    if levels is not None:
        levels = [level for level in levels if level != BLANK_LEVEL]
    column = _without_placeholders(column.compact(), levels or (), log)
    numbers = read_numbers(column, decimal)
    if infinite := column.values[np.isinf(numbers)].tolist():
        raise DataError(f"The expertise in {column.where(infinite[0])} is infinite.")
    numeric = bool(np.isfinite(numbers).all())
    if levels is None and np.isnan(numbers).all():
        column = merge_spellings(column, "level", log)
        numbers = np.full(len(column.values), np.nan)
    if levels is None:
        levels = _numeric_levels(column, numbers, log) if numeric else _word_levels(column, numbers)

    if numeric and (starts := _bin_starts(levels)) is not None:
        found = np.maximum(np.searchsorted(starts, numbers, side="right") - 1, 0)
        stated = dict(zip(column.values, map(without_point, numbers.tolist()), strict=True))
    else:
        if numeric and all(isinstance(level, str) and looks_numeric(level) for level in levels):
            levels = _as_numbers(levels)
        found = _find_levels(column, levels, decimal)
        stated = {value: levels[at] for value, at in zip(column.values, found, strict=True)}
    return np.append(found, -1)[column.codes], list(levels), column.map(stated.get)


def _as_numbers(levels: Sequence[str]) -> Sequence[Any]:
    """Make levels typed on a command line the numbers that they would be in Python."""
    numbers = [to_number(level) for level in levels]
    if len(set(numbers)) < len(numbers) or not np.isfinite(numbers).all():
        raise DataError(f"{option('levels')} must list different levels, not {listed(levels)}.")
    return [without_point(number) for number in numbers]


def _bin_starts(levels: Sequence[Any]) -> NDArray[np.float64] | None:
    """Return where each bin starts, if the levels are named as rising bins like ``1 to 4``."""
    bins = [_BIN.fullmatch(str(level)) for level in levels]
    if not all(bins) or not any(found and found[2] for found in bins):
        return None
    try:
        starts = np.array([float(found[1]) for found in bins if found])
    except ValueError:
        return None
    return starts if (np.diff(starts) > 0).all() else None


def _without_placeholders(column: Column, levels: Sequence[Any], log: Log) -> Column:
    blanks = _NOT_STATED - set(map(meaning, levels))
    found = [v for v in column.values if isinstance(v, str) and meaning(v) in blanks]
    if found:
        log.notes.append(f"Read the expertise {listed(sorted(found))} as not stated.")
    return column.map(lambda value: None if value in found else value)


def _find_levels(column: Column, levels: Sequence[Any], decimal: str | None) -> NDArray[np.intp]:
    found = positions(column, levels, decimal)
    if unknown := column.values[found < 0].tolist():
        raise DataError(
            f"The expertise {quoted(unknown[0])} in {column.where(unknown[0])} is not among the "
            f"levels {listed(levels)}. List every level in {option('levels')}, lowest first."
        )
    return found


def _numeric_levels(column: Column, numbers: NDArray[np.float64], log: Log) -> list[Any]:
    distinct, inverse = np.unique(numbers, return_inverse=True)
    if len(column.values) and all(isinstance(value, bool) for value in column.values):
        return sorted(column.values)
    if len(distinct) <= MOST_PLAIN_LEVELS:
        return [without_point(number) for number in distinct.tolist()]
    # Cut where the running count comes nearest to each equal share; ties stay together.
    running = np.cumsum(np.bincount(inverse, weights=column.counts()))
    shares = running[-1] * np.arange(1, BINS) / BINS
    cuts = np.unique([np.abs(running[:-1] - share).argmin() + 1 for share in shares])
    names = _bin_names(np.split(distinct, cuts))
    log.notes.append(
        f"Expertise has {len(distinct):,} different values, so it was binned: {listed(names)}."
    )
    return names


def _bin_names(bins: list[NDArray[np.float64]]) -> list[str]:
    """Name bins by their ends, in the fewest digits that still put each value in its own bin."""
    for digits in range(3, 18):
        ends = [[_rounded(end, digits) for end in (part[0], part[-1])] for part in bins]
        starts = [float(low) for low, _ in ends]
        if all(bins[i - 1][-1] < starts[i] <= bins[i][0] for i in range(1, len(bins))):
            break
    return [low if low == high else f"{low} to {high}" for low, high in ends]


def _rounded(number: float, digits: int) -> str:
    return np.format_float_positional(number, digits, fractional=False, trim="-")


def _word_levels(column: Column, numbers: NDArray[np.float64]) -> list[Any]:
    text = column.values[np.isnan(numbers)].tolist()
    if len(text) < len(numbers):
        raise DataError(
            f"The expertise {quoted(text[0])} in {column.where(text[0])} is not a number, though "
            f"others are. Correct the cell, list the text in {option('missing')} if it means "
            f"not stated, or give every level in {option('levels')}, lowest first."
        )
    if len(text) == 1:
        return text
    words = {_bare(meaning(value)): value for value in text}
    for ranks in _RANKS:
        if words.keys() <= ranks.keys() and len({ranks[word] for word in words}) == len(text):
            return [words[word] for word in sorted(words, key=ranks.__getitem__)]
    raise DataError(
        f"The expertise levels {listed(sorted(text, key=str))} do not state their "
        f"order. List them in {option('levels')}, lowest first, or set {option('expertise')} to "
        "'none' to do without them."
    )


def _bare(word: str) -> str:
    return re.sub(r"(?<=low|igh|ium) (expertise|confidence)$", "", re.sub(r"[-_]", " ", word))
