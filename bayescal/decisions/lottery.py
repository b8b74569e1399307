"""The lottery's draws: of places by chances, and under a budget by tickets.

Each ticket stands for one whole selection within the budget, and the seed picks one of them.
Published draws must stay repeatable, so nothing here may ever change a result. The specification
is in ``docs/appendix.md``. It uses whole numbers and SHA-256 alone, and so depends on no library.
"""

import hashlib
import itertools
import re
from collections.abc import Hashable, Mapping
from numbers import Integral

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError
from bayescal.core.types import Mask
from bayescal.core.wording import quoted

TICKETS = 1000
NO_TICKETS = "x" + "0" * (TICKETS // 4)

# The letter keeps a spreadsheet from reading the digits as a number.
_HOLDING = re.compile(f"x[0-9a-f]{{{TICKETS // 4}}}")
_CERTAIN = 1_000_000  # the tickets of an item whose probability is 1
_NUMBER = re.compile(r"([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:[eE]([+-]?\d{1,3}))?", re.ASCII)


def draw(p_top: pd.Series | Mapping[Hashable, float], seed: int) -> pd.Series:
    """Draw a fixed number of items, each with its own probability as its chance.

    This is the draw behind ``fit.lottery``. The same probabilities and seed give the same winners
    in every release, whatever the order of the rows, and whether ids that look like numbers were
    read as numbers or as text.

    Parameters
    ----------
    p_top
        Each item's chance, indexed by id, to six decimals or more. The chances add up to the
        number of winners.
    seed
        A whole number. For a public draw, fix it only after the probabilities are published.

    Returns
    -------
    pandas.Series
        True for the winners, indexed like `p_top`.

    Examples
    --------
    >>> int(draw({"a": 1.0, "b": 0.7, "c": 0.3}, seed=2027).sum())
    2
    """
    winning_ticket = _seed_number(seed) % _CERTAIN
    chances = _checked(p_top)
    texts = [str(item) for item in chances.index]
    values = chances.tolist()
    # Hashes tie only between spellings of one id, such as "7" and "007".
    order = sorted(
        range(len(texts)),
        key=lambda i: (_hash(f"{int(seed)}:{_name(texts[i])}"), texts[i], values[i]),
    )
    tickets = _balanced([int(f"{values[i]:.6f}".replace(".", "")) for i in order])

    selected = np.zeros(len(order), dtype=bool)
    for i, end in zip(order, itertools.accumulate(tickets), strict=True):
        if winning_ticket < end:
            selected[i] = True
            winning_ticket += _CERTAIN
    return pd.Series(selected, index=chances.index, name="selected")


def holdings(tickets: Mask) -> list[str]:
    """Write each item's column of `tickets` as text, with ticket 0 in the highest bit."""
    return [f"x{row.tobytes().hex()}" for row in np.packbits(tickets.T, axis=1)]


def draw_ticket(tickets: pd.Series | Mapping[Hashable, str], seed: int) -> pd.Series:
    """Repeat a lottery under a budget from its published tickets.

    Parameters
    ----------
    tickets
        The column ``tickets`` of ``fit.select(budget=...)``, indexed by item.
    seed
        A whole number. For a public draw, fix it only after the tickets are published.

    Returns
    -------
    pandas.Series
        True for the items that hold the winning ticket, indexed like `tickets`.

    Examples
    --------
    >>> halves = {"a": "x" + "f" * 125 + "0" * 125, "b": "x" + "0" * 125 + "f" * 125}
    >>> int(draw_ticket(halves, seed=2027).sum())
    1
    """
    if isinstance(tickets, pd.DataFrame):
        raise DataError('draw_ticket takes one column, indexed by item, such as table["tickets"].')
    digit, bit = divmod(_seed_number(seed) % TICKETS, 4)
    given = pd.Series(tickets, dtype=object)
    for item, text in given.items():
        if not isinstance(text, str) or not _HOLDING.fullmatch(text):
            raise DataError(
                f"The tickets of item {quoted(item)} are {quoted(text)}, not an x and "
                f"{TICKETS // 4} hexadecimal digits. For chances, use bayescal.review.draw."
            )
    wins = [bool(int(text[1 + digit], 16) & (8 >> bit)) for text in given]
    return pd.Series(wins, index=given.index, name="selected", dtype=bool)


def _seed_number(seed: int) -> int:
    """Return the large number, unforeseeable from the seed's digits, that decides a draw."""
    if isinstance(seed, bool) or not isinstance(seed, Integral):
        raise DataError(f"The lottery's seed must be a whole number, not {seed!r}.")
    return _hash(f"{int(seed)}")


def _checked(p_top: pd.Series | Mapping[Hashable, float]) -> pd.Series:
    if isinstance(p_top, pd.DataFrame):
        raise DataError('draw takes one column, indexed by item, such as table["p_top"].')
    given = pd.Series(p_top)
    ids = given.index.to_flat_index()
    if given.empty:
        raise DataError("There are no probabilities to draw from.")
    if ids.hasnans:
        raise DataError("An item has a blank id. Read the file with keep_default_na=False.")
    if ids.has_duplicates:
        raise DataError(
            f"Item {ids[ids.duplicated()].tolist()[0]!r} is listed twice. "
            "If ids differ only by leading zeros, read them as text."
        )
    chances = pd.to_numeric(given, errors="coerce").astype(float)
    invalid = ~chances.round(6).between(0, 1)
    if invalid.any():
        item, value = next(iter(given[invalid].items()))
        raise DataError(f"The probability of item {item!r} is {value!r}, not a number from 0 to 1.")
    return chances


def _hash(text: str) -> int:
    return int.from_bytes(hashlib.sha256(text.encode()).digest(), "big")


def _name(text: str) -> str:
    """Spell an id the same way whether or not a CSV reader took it for a number or a date."""
    # CSV files get an apostrophe before text that a spreadsheet would run as a formula.
    text = text.strip(" '").removesuffix(" 00:00:00")
    number = _NUMBER.fullmatch(text)
    if number is None:
        return text
    sign, whole, fraction, exponent = number.groups(default="")
    digits = (whole + fraction).lstrip("0")
    significant = digits.rstrip("0")
    if not significant:
        return "0e0"
    power = int(exponent or 0) - len(fraction) + len(digits) - len(significant)
    return f"{sign.strip('+')}{significant}e{power}"


def _balanced(tickets: list[int]) -> list[int]:
    """Undo the error of rounding, so that the tickets make a whole number of winners."""
    total = sum(tickets)
    missing = (total + _CERTAIN // 2) // _CERTAIN * _CERTAIN - total
    if abs(missing) > len(tickets):
        raise DataError(
            f"The probabilities add up to {total / _CERTAIN:.6f}, not to a whole number of "
            "winners. Give every candidate's probability, to six decimals or more."
        )
    step = 1 if missing > 0 else -1
    while missing:
        for i in [i for i, held in enumerate(tickets) if 0 < held < _CERTAIN][: abs(missing)]:
            tickets[i] += step
            missing -= step
    return tickets
