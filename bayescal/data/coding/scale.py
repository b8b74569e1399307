"""Scores turned into numbers that rise or fall with their merit."""

import re
from collections.abc import Iterable, Sequence
from math import lgamma
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayescal.core.errors import DataError
from bayescal.core.types import Codes, Floats, Mask
from bayescal.core.wording import counted, listed, option, quoted
from bayescal.data.coding.classes import match
from bayescal.data.coding.column import Column, as_text, without_point
from bayescal.data.coding.log import Log
from bayescal.data.coding.numbers import looks_numeric, read_numbers, to_number
from bayescal.data.ids import as_index

# Well short of where the squares in a variance overflow.
MAX_SCORE = 1e100
# Strays are few, and lie this many times the others' range away from them.
_STRAY_SHARE = 0.1
_STRAY_DISTANCE = 3
_LEAST_OTHERS = 3  # distinct values
_CODES = np.array([77, 88, 97, 98, 99, 777, 888, 997, 998, 999, 9998, 9999, 99999])
# Words of the usual scales, from the worst to the best. The order within a set is not agreed.
_GRADES = (
    {"worst", "poor", "bad", "terrible", "unacceptable", "unsatisfactory", "inadequate"}
    | {"deficient", "marginal", "reject", "weak", "not", "no", "lowest", "low", "disagree"}
    | {"dissatisfied", "unsatisfied", "unlikely", "worse"},
    {"fair", "average", "adequate", "satisfactory", "acceptable", "borderline", "neutral"},
    {"good", "accept", "strong", "fund", "high", "agree", "satisfied", "likely", "better"},
    {"best", "outstanding", "excellent", "superb", "great", "top", "highest"},
    {"exceptional"},
)
# "No concern" and "strong concern" run the other way.
_UNSURE = {"not", "no", "weak", "strong", "great", "top", "lowest", "highest", "low", "high"}
_UNSURE |= {"agree", "disagree", "likely", "unlikely"}
_DECLINED = re.compile(
    r"""-?\d+ \W+ (n\W?a | not\ (applicable|rated|scored|reviewed|assessed) | abst(ain|ention)\w*
        | coi | conflict(ed|\ of\ interest)? | recused? | no\ (score|rating|opinion|answer)) \W*""",
    re.VERBOSE | re.IGNORECASE,
)


def positions(column: Column, order: Sequence[Any], decimal: str | None) -> NDArray[np.intp]:
    """Find each distinct value in `order`, as a word or as a number; -1 if absent."""
    found = match(column.values.tolist(), order)
    if (found < 0).any() and all(map(looks_numeric, order)):
        by_number = {to_number(entry): at for at, entry in enumerate(order)}
        numeric = [by_number.get(number, -1) for number in read_numbers(column, decimal)]
        found = np.where(found < 0, numeric, found)
    return found


def code_scores(
    column: Column,
    scale: Sequence[Any] | None,
    decimal: str | None,
    log: Log,
    parts: Sequence[Column],
) -> tuple[NDArray[np.float64], pd.Index | None, bool]:
    """Return each score as a number, the scale, and whether the numbers are positions on it.

    Options that are rising numbers stand for themselves. Any others count from 1. `parts` holds
    the scores of each criterion, since their scales may differ.
    """
    column = column.compact()
    if scale is None:
        numbers = _plain_numbers(column, decimal)
        for part in parts:
            _doubt_strays(part.compact(), decimal, log)
        return numbers[column.codes], None, False
    numbers = np.array([to_number(entry) for entry in scale])
    numeric = bool(np.isfinite(numbers).all())
    if len(scale) < 2 or (numeric and len(set(numbers)) < len(scale)):
        raise DataError(f"{option('scale')} must list two or more different options, worst first.")
    found = positions(column, scale, decimal)
    if unknown := column.values[found < 0].tolist():
        raise DataError(
            f"The score {quoted(unknown[0])} in {column.where(unknown[0])} is not on the scale "
            f"{listed(scale, 12)}. List every option in {option('scale')}, worst first, and "
            f"anything that means no score in {option('missing')}."
        )
    if numeric and (np.diff(numbers) > 0).all():
        return numbers[found[column.codes]], _as_options(numbers), False
    return (
        found[column.codes].astype(float) + 1,
        _as_options(numbers) if numeric else as_index(scale),
        True,
    )


def _as_options(numbers: NDArray[np.float64]) -> pd.Index:
    return pd.Index([without_point(number) for number in numbers.tolist()])


def _plain_numbers(column: Column, decimal: str | None) -> NDArray[np.float64]:
    numbers = read_numbers(column, decimal)
    if text := column.values[np.isnan(numbers)].tolist():
        place = f"{quoted(text[0])} in {column.where(text[0])}"
        if len(text) == len(numbers):
            raise DataError(
                f"The scores are not numbers but {listed(text)} (first {place}), and their order "
                f"is never guessed. List the options in {option('scale')}, worst first."
            )
        others = f", and neither is {listed(text[1:])}" if text[1:] else ""
        raise DataError(
            f"The score {place} is not a number{others}. Correct the cell or, if it means no "
            f"score, list the text in {option('missing')}."
        )
    if declined := [value for value in column.values if _DECLINED.fullmatch(str(value))]:
        raise DataError(
            f"The score {quoted(declined[0])} in {column.where(declined[0])} seems to mean no "
            f"score. If so, list it in {option('missing')}; if not, remove its wording."
        )
    if huge := column.values[np.abs(numbers) > MAX_SCORE].tolist():
        raise DataError(
            f"The score {quoted(huge[0])} in {column.where(huge[0])} is infinite or too large. "
            f"Scores must be finite numbers within {MAX_SCORE:g} of zero."
        )
    if 0 < np.ptp(numbers) < 1 / MAX_SCORE:
        raise DataError(f"The scores differ by less than {1 / MAX_SCORE:g}. Use a smaller unit.")
    return numbers + 0.0  # -0.0 becomes 0.0


def usual_range(score: NDArray[np.float64]) -> tuple[float, float]:
    """Return the lowest and highest score, leaving out a few that lie far from all the rest."""
    values, counts = np.unique(score, return_counts=True)
    while len(values) > _LEAST_OTHERS:
        gap = int(np.diff(values).argmax()) + 1
        kept = max(slice(gap), slice(gap, None), key=lambda side: counts[side].sum())
        near = values[gap] - values[gap - 1] <= _STRAY_DISTANCE * np.ptp(values[kept])
        many = counts[kept].sum() < (1 - _STRAY_SHARE) * len(score)
        if near or many or len(values[kept]) < _LEAST_OTHERS:
            break
        values, counts = values[kept], counts[kept]
    return values[0], values[-1]


def _doubt_strays(column: Column, decimal: str | None, log: Log) -> None:
    numbers = np.array([to_number(value, decimal) for value in column.values])
    low, high = usual_range(numbers[column.codes])
    outside = (numbers < low) | (numbers > high)
    if strays := column.values[outside].tolist():
        others = f", as does {listed(strays[1:])}" if strays[1:] else ""
        log.doubts.append(
            f"The score {quoted(strays[0])} in {column.where(strays[0])} lies far from the rest, "
            f"which run from {low:g} to {high:g}{others}. It was kept. "
            f"Correct a slip, or list a code for no score in {option('missing')}."
        )


def refuse_codes(column: Column, decimal: str | None, kind: str, log: Log) -> None:
    """Refuse a number such as 99 or -1 that recurs apart from the scale of the others."""
    numbers = np.array([to_number(value, decimal) for value in column.values])
    known = np.abs(numbers) < MAX_SCORE
    values, at = np.unique(numbers[known], return_inverse=True)
    counts = np.bincount(at, column.counts()[known], len(values))
    if len(values) < 3 or not (stray := _codes(values, counts, kind)).any() or stray.all():
        return
    count, usual = int(counts[stray].max()), values[~stray]
    first = column.values[numbers == values[stray][counts[stray].argmax()]][0]
    others = f" and in {counted(count - 1, 'other cell')}" * (count > 1)
    found = (
        f"The {kind} {quoted(first)} in {column.where(first)}{others} stands apart from the rest, "
        f"which run from {usual[0]:g} to {usual[-1]:g}. If it means no {kind}, set "
        f"{option('missing')} to {','.join(map(as_text, values[stray].tolist()))!r}; if it is "
        "meant, set it to ''."
    )
    if count > 1:
        raise DataError(found)
    if kind == "score" and usual_range(values.repeat(counts.astype(int))) == (*values[[0, -1]],):
        log.doubts.append(found)  # one cell is as likely a slip, which the models guard against


def _codes(values: Floats, counts: Floats, kind: str) -> Mask:
    """Mark those of some rising values that seem to be codes."""
    usual = np.isin(np.abs(values), _CODES) | np.isin(values, (-7, -8, -9))
    negative = (values < 0) & (values % 1 == 0) & (np.count_nonzero(values[~usual] < 0) <= 1)
    coded = usual | negative
    if kind == "score":  # any number may be a code, if it is too common for a slip
        end = 0 if values[1] - values[0] > values[-1] - values[-2] else len(values) - 1
        coded[end] |= counts[end] > _STRAY_SHARE * counts.sum()
    rest, enough = values[~coded], counts[~coded].sum() >= 6
    if len(rest) < 2:
        return np.zeros_like(coded)
    away = np.maximum(rest[0] - values, values - rest[-1])
    apart = enough & (away > max(_STRAY_DISTANCE * np.ptp(rest), 6))
    apart &= usual | negative | (len(rest) >= _LEAST_OTHERS)
    apart |= usual & negative & (rest[0] >= 0)
    # A scale that truly goes below 0 thins out on the way, and does not go much further up.
    zeros, top = counts[values == 0].sum(), values[~apart][-1]
    thick = (top >= -4 * values) & (counts > zeros + 2 * bool(zeros))
    lopsided = (top >= -values * (5 if kind == "score" else 2)) | (rest % 1).any()
    apart |= enough & negative & (thick | (lopsided & (counts >= 3)))
    below = values[:-1]
    short = below[0] in (0, 1) and below[-1] <= 5 and (np.diff(below) == 1).all()
    apart[-1] |= values[-1] == 9 and short and counts[:-1].sum() >= 20
    return apart


def refuse_ranks(score: Floats, group: Codes) -> None:
    """Refuse scores that are ranks in nearly every group, since their best end is unknown."""
    size = np.bincount(group)
    if score.min() not in (0, 1) or score.max() > size.max():
        return
    # The sums and the sums of squares of 1, 2, ... n.
    places, ranked = score - score.min() + 1, size > 1
    ranked &= np.bincount(group, places) == size * (size + 1) / 2
    ranked &= np.bincount(group, places**2) == size * (size + 1) * (2 * size + 1) / 6
    by_chance = sum(lgamma(n + 1) - n * np.log(n) for n in size[ranked][:100])
    if ranked.sum() >= max(2, 0.75 * (size > 1).sum()) and by_chance < np.log(1e-3):
        raise DataError(
            f"Each rater gives the numbers from {score.min():g} upward once each, so these look "
            f"like ranks. Set {option('best')} to 'low' if {score.min():g} is the best, and to "
            "'high' if not; or read them with read_comparisons."
        )


def rising(scale: Sequence[Any]) -> Sequence[Any]:
    """Put the options of a scale whose low end is best in the order of their numbers."""
    numbers = np.array([to_number(entry) for entry in scale])
    if not np.isfinite(numbers).all():
        raise DataError(
            f"{option('best')} is for numbers, and the scale is {listed(scale, 12)}. Leave it out, "
            f"and list the options in {option('scale')}, worst first."
        )
    return [scale[at] for at in np.argsort(numbers)]


def best_end(
    parts: Sequence[Column], scale: Sequence[Any] | None, stated: Any, log: Log
) -> Literal["high", "low"]:
    """Return the best end: as stated, or as words such as ``1 - Exceptional`` say, or high."""
    options = [[*part.compact().values, *(scale or ())] for part in parts]
    against = 1 if stated == "low" else -1
    if not (opposed := [each for each in options if _direction(each, set()) == against]):
        return stated or "high"
    worded = sorted({o for o in opposed[0] if isinstance(o, str) and _words(o)}, key=to_number)
    found = f"The options run from {quoted(worded[0])} to {quoted(worded[-1])}"
    if stated is not None:
        other = "high" if stated == "low" else "low"
        log.doubts.append(
            f"{found}, but {stated} scores are taken as the best. If {other} is best, set "
            f"{option('best')} to {other!r}: otherwise the ranking is upside down."
        )
        return stated
    if scale is not None or any(_direction(each, _UNSURE) != -1 for each in options):
        raise DataError(
            f"{found}, so low scores may be the best. Set {option('best')} to 'low' or 'high', and "
            "turn round any criterion that runs the other way."
        )
    log.notes.append(f"{found}, so low scores are taken as the best.")
    return "low"


def _words(text: str) -> set[str]:
    return set(re.findall("[a-z]{2,}", text.lower()))


def _direction(options: Iterable[Any], unsure: set[str]) -> int:
    """Return 1 if the wording gets better as the numbers rise, -1 if worse, and 0 if neither."""
    options = list(options)
    if not any(isinstance(each, str) and not each[-1].isdigit() for each in options):
        return 0
    numeric = list(filter(looks_numeric, options))
    graded = {}
    for text in (each for each in numeric if isinstance(each, str) and _words(each)):
        words = _words(text)
        if "accept" in words and words.isdisjoint({"not", "no", "reject"}):  # "weak accept"
            words = {"accept"}
        grades = [n for n, known in enumerate(_GRADES) if words & known - unsure]
        if grades and not words & unsure & {"not", "no"}:
            graded[to_number(text)] = grades[0]
    if len(graded) == 1:  # such as "1 - Best" beside plain numbers
        ((number, grade),) = graded.items()
        numbers = list(map(to_number, numeric))
        end = int(number == max(numbers)) - int(number == min(numbers))
        return end * (-1 if grade == 0 else int(grade > 2))
    grades = [graded[number] for number in sorted(graded)]
    return int(np.sign(grades[-1] - grades[0])) if grades else 0
