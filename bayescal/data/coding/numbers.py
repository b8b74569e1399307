"""Numbers as people and review systems write them."""

import math
import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayescal.core.errors import DataError
from bayescal.core.wording import option, quoted
from bayescal.data.coding.column import Column, Stored

#: What people and programs write where there is no number.
NO_NUMBER = ("na", "n/a", "#n/a", "nan", "null", "<na>", "-", "?")

_MINUS = dict.fromkeys(map(ord, "−–—‑"), "-")
_NUMBER = re.compile(
    r"""(?P<number> [+-]? (?:\d+(?:[.,]\d+)* | [.,]\d+) (?:[eE][+-]?\d+)? )
        (?: \.                                  # "4."
          | \s* (?P<percent>%)
          | \s* : \s+ \S.*                      # "6: marginally above"
          | \s* [-:=.(] \s* [^\d\s.,+-].*         # "4 - good", "4 (good)"; never "3-4" or "6:30"
        )?""",
    re.VERBOSE | re.DOTALL,
)
_SPACED = re.compile(r"[+-]?[1-9]\d{0,2}( \d{3})+([.,]\d+)?")
# What a spreadsheet makes of "3-4" or "3.5" when it takes them for a date.
_DATE = re.compile(
    r"\d\d?(-|\. ?)(jan|feb|m[aä]r|mrz|apr|ma[iy]|ju[nl]|aug|sep|o[ck]t|nov|de[cz])(-\d+)?",
    re.IGNORECASE,
)
_INFINITE = re.compile(r"[+-]?(inf(inity)?|∞)", re.IGNORECASE)


def _grouped(mark: str, digits: str) -> bool:
    """Tell whether `digits` could be a number with `mark` between its thousands."""
    return bool(re.fullmatch(rf"[+-]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+([^{mark}]\d+)?", digits))


def _match(value: Any) -> re.Match[str] | None:
    if not isinstance(value, str) or isinstance(value, Stored):
        return None
    text = unicodedata.normalize("NFKC", value).translate(_MINUS).strip()
    if _DATE.fullmatch(text):
        return None
    return _NUMBER.fullmatch(text.replace(" ", "") if _SPACED.fullmatch(text) else text)


def looks_numeric(value: Any) -> bool:
    """Tell whether a cell holds a number, with or without its wording."""
    return isinstance(value, Real | Decimal | Stored) or _match(value) is not None


def to_number(value: Any, decimal: str | None = None) -> float:
    """Read one number, or give NaN. With no `decimal`, a point and a comma both serve."""
    if isinstance(value, Real | Decimal | Stored | np.bool_):
        return float(Decimal(value) if isinstance(value, int) else value)
    if not (match := _match(value)):
        infinite = _INFINITE.fullmatch(str(value).strip())
        return float(infinite[0].replace("∞", "inf")) if infinite else math.nan
    digits = match["number"]
    decimal = decimal or ("," if digits.rfind(",") > digits.rfind(".") else ".")
    thousands = "." if decimal == "," else ","
    if _grouped(thousands, digits):
        digits = digits.replace(thousands, "")
    if thousands in digits or digits.count(decimal) > 1:
        return math.nan
    return float(digits.replace(",", "."))


def read_numbers(column: Column, decimal: str | None) -> NDArray[np.float64]:
    """Read each distinct value as a number, with NaN for text, refusing what is ambiguous."""
    matches = {value: match for value in column.values if (match := _match(value))}
    if decimal is None:
        _refuse_unclear_marks(column, {value: m["number"] for value, m in matches.items()})
    percents = [value for value, match in matches.items() if match["percent"]]
    if percents and len(percents) < sum(map(looks_numeric, column.values)):
        raise DataError(
            f"{quoted(percents[0])} in {column.where(percents[0])} is a percentage, but other "
            "numbers beside it are not. Write them all one way."
        )
    return np.array([to_number(value, decimal) for value in column.values], dtype=float)


def cell_numbers(
    column: Column, noun: str, missing: Sequence[Any] = (), decimal: str | None = None
) -> NDArray[np.float64]:
    """Read each cell as a number, with NaN for a blank or a word in `missing`. Refuse text."""
    column = column.compact().without_words(missing)
    numbers = read_numbers(column, decimal)
    logarithms = noun == "probability"  # that of zero is a number
    if text := column.values[np.isnan(numbers) if logarithms else ~np.isfinite(numbers)].tolist():
        raise DataError(
            f"The {noun} {quoted(text[0])} in {column.where(text[0])} is not a number. Correct it "
            f"or, if it means no {noun}, list it in {option('missing')}."
        )
    return np.append(numbers, np.nan)[column.codes]


def _refuse_unclear_marks(column: Column, digits: dict[str, str]) -> None:
    """Refuse ``1,234`` unless another cell shows that the comma is a decimal mark.

    ``1.234`` is taken as it stands, except beside decimal commas or whole numbers like ``850``.
    """
    commas = [value for value in digits if "," in digits[value]]
    points = [value for value in digits if "." in digits[value]]
    hundreds = any(re.fullmatch(r"[1-9]\d\d", number) for number in digits.values())
    if not commas and not hundreds:
        return
    for mark, marked in (",", commas), (".", points):
        if marked and all(_grouped(mark, digits[value]) for value in marked):
            unclear = [value for value in marked if not {".", ","} <= set(digits[value])]
            if unclear:
                raise DataError(
                    f"In {quoted(unclear[0])} in {column.where(unclear[0])}, {mark!r} could mark "
                    f"decimals or thousands. Name the decimal mark with {option('decimal')}."
                )
