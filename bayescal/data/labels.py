"""Categorical answers from many raters."""

from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from bayescal.core.types import Codes
from bayescal.core.wording import counted, listed
from bayescal.data.ratings import Ratings, fields_from_codes

#: The code in `Labels.gold` of an item whose answer is not known.
NO_GOLD = -1


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Labels(Ratings):
    """Class labels given to items by raters. Make one with `bayescal.read_labels`.

    Attributes
    ----------
    classes : pandas.Index
        The possible answers.
    label : numpy.ndarray
        For each rating, its position in `classes`.
    gold : numpy.ndarray or None
        For each item, the position of its known class, or -1.
    """

    classes: pd.Index
    label: Codes
    gold: Codes | None = None

    @classmethod
    def from_codes(
        cls,
        item: Codes,
        rater: Codes,
        label: Codes,
        *,
        classes: Any,
        level: Codes | None = None,
        levels: Any = None,
        raters: Any = None,
        gold: Codes | None = None,
    ) -> Self:
        """Wrap trusted codes, sorted by item, without validating them."""
        shared = fields_from_codes(item, rater, level, levels, raters)
        return cls(**shared, classes=pd.Index(classes, name="class"), label=label, gold=gold)

    @property
    def n_classes(self) -> int:
        """The number of classes."""
        return len(self.classes)

    def _describe_values(self) -> str:
        known = 0 if self.gold is None else int((self.gold != NO_GOLD).sum())
        gold = f", with gold for {counted(known, 'item')}" if known else ""
        return f"in {self.n_classes:,} classes ({listed(self.classes)}){gold}"

    def to_frame(self) -> pd.DataFrame:
        """Return the ratings as they were read: item, rater, label and any expertise."""
        return self._frame("label", self.classes[self.label])
