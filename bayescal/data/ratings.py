"""What labels and scores share: who rated which item, with what expertise."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayescal.core.types import Codes
from bayescal.core.wording import counted, listed

#: The only level of data that state no expertise.
ONLY_LEVEL = "all"
#: The level of ratings whose expertise is blank. It comes last, outside the order.
BLANK_LEVEL = "unstated"


@dataclass(frozen=True)
class Reading:
    """What was left out or repeated when the ratings were read.

    Attributes
    ----------
    dropped : dict of str to int
        The number of rows left out, by reason.
    unrated : tuple
        The items that were left with no rating.
    repeats : int
        The number of ratings beyond the first by one rater of one item.
    notes : tuple of str
        The choices made in reading, such as spellings merged or expertise binned.
    doubts : tuple of str
        What was warned of.
    """

    dropped: dict[str, int] = field(default_factory=dict)
    unrated: tuple[Any, ...] = ()
    repeats: int = 0
    notes: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()

    def lines(self) -> list[str]:
        """Say in sentences what was left out and what was chosen. Doubts are not repeated."""
        lines = [f"Dropped {counted(n, 'row')}: {reason}." for reason, n in self.dropped.items()]
        if self.unrated:
            count = counted(len(self.unrated), "item")
            lines.append(f"{count} left with no rating: {listed(self.unrated)}.")
        return [*lines, *self.notes]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Ratings:
    """Ratings as integer codes, in an order that does not depend on the order of the input.

    Attributes
    ----------
    items, raters : pandas.Index
        The user's ids, sorted. Every item has at least one rating.
    levels : pandas.Index
        Levels of expertise from low to high, then the blank level if there is one.
    item, rater, level : numpy.ndarray
        For each rating, its position in those indexes. Ratings are sorted by item.
    has_blank_level : bool
        Whether the last level holds the ratings of unstated expertise.
    expertise : pandas.Categorical or None
        Each rating's expertise as it was read; None if the data state none.
    row : numpy.ndarray or None
        Each rating's position in the input; None if that is the order here.
    reading : Reading
        What was left out or repeated.
    """

    items: pd.Index
    raters: pd.Index
    levels: pd.Index
    item: Codes
    rater: Codes
    level: Codes
    has_blank_level: bool = False
    expertise: pd.Categorical | None = None
    row: Codes | None = None
    reading: Reading = field(default_factory=Reading)

    def __len__(self) -> int:
        return len(self.item)

    def __repr__(self) -> str:
        return "\n".join(self.describe())

    def describe(self) -> list[str]:
        """Say in a few sentences what was read, what was left out and why."""
        kind = type(self).__name__.lower().removesuffix("s")
        lines = [
            f"{counted(len(self), kind)} of {counted(self.n_items, 'item')} by "
            f"{counted(self.n_raters, 'rater')}, {self._describe_values()}."
        ]
        if self.expertise is not None:
            ordered = listed(self.levels[: self.n_ordered_levels], 10)
            blanks = int((self.level == self.n_ordered_levels).sum())
            unstated = f"; unstated in {counted(blanks, kind)}" if blanks else ""
            lines.append(f"Expertise, low to high: {ordered}{unstated}.")
        return [*lines, *self.reading.lines()]

    def _describe_values(self) -> str:
        raise NotImplementedError

    @property
    def n_items(self) -> int:
        """The number of items."""
        return len(self.items)

    @property
    def n_raters(self) -> int:
        """The number of raters."""
        return len(self.raters)

    @property
    def n_levels(self) -> int:
        """The number of levels of expertise, the blank one included."""
        return len(self.levels)

    @property
    def n_ordered_levels(self) -> int:
        """The number of levels that have a place in the order."""
        return self.n_levels - self.has_blank_level

    @cached_property
    def item_start(self) -> Codes:
        """Offsets such that item ``i`` has ratings ``item_start[i]:item_start[i + 1]``."""
        return np.concatenate([[0], np.bincount(self.item, minlength=self.n_items).cumsum()])

    def _frame(self, name: str, values: Any) -> pd.DataFrame:
        columns = {"item": self.items[self.item], "rater": self.raters[self.rater], name: values}
        if self.expertise is not None:
            stated = self.expertise.categories
            if self.has_blank_level and stated.dtype.kind in "iub":
                stated = pd.Index(pd.array(stated.tolist()))  # so that 3 does not become 3.0
            columns["expertise"] = stated.array.take(self.expertise.codes, allow_fill=True)
        frame = pd.DataFrame(columns)
        if self.row is None:
            return frame
        return frame.iloc[np.argsort(self.row)].reset_index(drop=True)


def fields_from_codes(
    item: Codes, rater: Codes, level: Codes | None, levels: Any, raters: Any
) -> dict[str, Any]:
    """Make the shared fields from trusted codes, already sorted by item, as a simulator has."""
    stated = level is not None
    return {
        "items": pd.RangeIndex(int(item[-1]) + 1, name="item"),
        "raters": pd.Index(range(int(rater.max()) + 1) if raters is None else raters, name="rater"),
        "levels": pd.Index(levels if stated else [ONLY_LEVEL], name="level"),
        "item": item,
        "rater": rater,
        "level": level if stated else np.zeros_like(item),
        "expertise": pd.Categorical.from_codes(level, levels, validate=False) if stated else None,
    }
