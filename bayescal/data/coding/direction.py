"""Which end of a scale is best: as stated, and as the words of its options suggest."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from bayescal.core.errors import DataError
from bayescal.core.wording import listed, option, quoted
from bayescal.data.coding.log import Log
from bayescal.data.coding.numbers import looks_numeric, to_number

_PRAISE = {
    *("best", "exceptional", "outstanding", "excellent", "superb", "great", "good", "accept"),
    *("strong", "fund", "top"),
}
_BLAME = {
    *("worst", "poor", "bad", "terrible", "unacceptable", "unsatisfactory", "inadequate"),
    *("deficient", "marginal", "reject", "weak", "not", "no"),
}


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
    worded = sorted((o for o in options if isinstance(o, str) and looks_numeric(o)), key=to_number)
    praised, blamed = ([o for o in worded if _tone(o) == tone] for tone in (1, -1))
    if not (praised and blamed):
        return
    good, bad = (list(map(to_number, each)) for each in (praised, blamed))
    if low_is_best and min(good) > max(bad):
        taken, other, example = "Low", "high", (blamed[0], praised[-1])
    elif not low_is_best and max(good) < min(bad):
        taken, other, example = "High", "low", (praised[0], blamed[-1])
    else:
        return
    log.doubts.append(
        f"{taken} scores are taken as the best, but the options run from {quoted(example[0])} to "
        f"{quoted(example[1])}. If {other} is best, set {option('best')} to {other!r}: otherwise "
        "the ranking is upside down."
    )


def _tone(text: str) -> int:
    words = set(re.findall("[a-z]+", text.lower()))
    if "accept" in words and words.isdisjoint({"not", "no", "reject"}):  # "weak accept"
        return 1
    return -1 if words & _BLAME else int(bool(words & _PRAISE))
