"""Which end of a scale is best: as stated, and as the words of its options suggest."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from bayescal.core.errors import DataError
from bayescal.core.wording import listed, option, quoted
from bayescal.data.coding.log import Log
from bayescal.data.coding.numbers import looks_numeric, to_number

# Words of the usual scales, from the worst to the best. The order within a set is not agreed.
_GRADES = (
    {"worst", "poor", "bad", "terrible", "unacceptable", "unsatisfactory", "inadequate"}
    | {"deficient", "marginal", "reject", "weak", "not", "no"},
    {"fair", "average", "adequate", "satisfactory", "acceptable", "borderline", "neutral"},
    {"good", "accept", "strong", "fund"},
    {"best", "exceptional", "outstanding", "excellent", "superb", "great", "top"},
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


def doubt_direction(options: Iterable[Any], low_is_best: bool, log: Log) -> None:
    """Warn if options such as ``1 - Exceptional`` and ``5 - Poor`` run the other way."""
    worded = {o for o in options if isinstance(o, str) and looks_numeric(o)}
    graded = sorted((to_number(o), grade, o) for o in worded if (grade := _grade(o)) is not None)
    steps = np.diff([grade for _, grade, _ in graded]) * (-1 if low_is_best else 1)
    if not steps.any() or (steps > 0).any():
        return
    taken, other = ("Low", "high") if low_is_best else ("High", "low")
    first, last = graded[0][-1], graded[-1][-1]
    log.doubts.append(
        f"{taken} scores are taken as the best, but the options run from {quoted(first)} to "
        f"{quoted(last)}. If {other} is best, set {option('best')} to {other!r}: otherwise "
        "the ranking is upside down."
    )


def _grade(text: str) -> int | None:
    words = set(re.findall("[a-z]+", text.lower()))
    if "accept" in words and words.isdisjoint({"not", "no", "reject"}):  # "weak accept"
        words = {"accept"}
    return next((grade for grade, known in enumerate(_GRADES) if words & known), None)
