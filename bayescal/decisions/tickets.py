"""The draw of a lottery under a budget.

Each of 1,000 tickets stands for one whole selection within the budget, and the seed picks a ticket.
Published draws must stay repeatable, so nothing here may ever change a result. The specification
is in ``docs/lotteries.md``.
"""

import re
from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError
from bayescal.core.types import Mask
from bayescal.core.wording import quoted
from bayescal.decisions.lottery import seed_number

TICKETS = 1000
NO_TICKETS = "x" + "0" * (TICKETS // 4)

# The letter keeps a spreadsheet from reading the digits as a number.
_HOLDING = re.compile(f"x[0-9a-f]{{{TICKETS // 4}}}")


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
    digit, bit = divmod(seed_number(seed) % TICKETS, 4)
    given = pd.Series(tickets, dtype=object)
    for item, text in given.items():
        if not isinstance(text, str) or not _HOLDING.fullmatch(text):
            raise DataError(
                f"The tickets of item {quoted(item)} are {quoted(text)}, not an x and "
                f"{TICKETS // 4} hexadecimal digits. For chances, use bayescal.review.draw."
            )
    wins = [bool(int(text[1 + digit], 16) & (8 >> bit)) for text in given]
    return pd.Series(wins, index=given.index, name="selected", dtype=bool)
