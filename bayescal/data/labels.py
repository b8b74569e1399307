"""Categorical answers from many raters."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from bayescal.core.types import Codes, Floats, Mask
from bayescal.core.wording import counted, listed, option
from bayescal.data.coding.numbers import looks_numeric
from bayescal.data.kinds import LABELS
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
        For each item, the position of its known class, or -1. With several questions it has a
        column for each.
    gold_chance : numpy.ndarray or None
        For each item with gold, the chance with which it was drawn; NaN for the others.
    probabilities : numpy.ndarray or None
        The raters' own probabilities, shaped ``(rating, class)``, with NaN where none is given.
    features, classifier : pandas.DataFrame or None
        Numbers, and probabilities of each class, by id: `items`, then any that nobody labelled.
    ordered : bool
        Whether `classes` run from low to high, so that a near miss differs from a far one.
    offered : numpy.ndarray or None
        With several questions, which of `classes` each can take, shaped ``(question, class)``.
    """

    kind = LABELS

    classes: pd.Index
    label: Codes
    gold: Codes | None = None
    gold_chance: Floats | None = None
    probabilities: Floats | None = None
    features: pd.DataFrame | None = None
    classifier: pd.DataFrame | None = None
    ordered: bool = False
    offered: Mask | None = None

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

    @property
    def has_gold(self) -> Mask:
        """For each item, whether it has gold, for any of the questions."""
        gold = np.full(self.n_items, NO_GOLD) if self.gold is None else self.gold
        return np.asarray((gold != NO_GOLD).reshape(self.n_items, -1).any(axis=1))

    @property
    def coords(self) -> dict[str, Any]:
        """The named dimensions. ``given`` is the class answered, and ``slot`` counts an item's."""
        slots = np.arange(np.diff(self.item_start).max())
        return super().coords | {"class": self.classes, "given": self.classes, "slot": slots}

    def describe(self) -> list[str]:
        """Say in a few sentences what was read, what was left out and why."""
        lines = super().describe()
        if not self.ordered and self.n_classes > 2 and all(map(looks_numeric, self.classes)):
            lines.append(
                "The classes are numbers, but are taken as unordered. If they are grades, set "
                f"{option('ordered')}."
            )
        return lines

    def _describe_values(self) -> str:
        gold = self._describe_gold(self.has_gold)
        noun = "ordered classes" if self.ordered else "classes"
        return f"in {self.n_classes:,} {noun} ({listed(self.classes)}){gold}"

    def _describe_evidence(self) -> list[str]:
        lines = []
        if self.probabilities is not None:
            given = counted(int((~np.isnan(self.probabilities[:, 0])).sum()), "label")
            lines.append(f"The raters' probabilities are given for {given}.")
        for table, what in (self.features, "feature"), (self.classifier, None):
            if table is not None:
                held = counted(table.shape[1], what) if what else "a classifier's probabilities"
                more = len(table) - self.n_items
                others = f", as do {more:,} that nobody labelled" if more else ""
                lines.append(f"The items have {held}{others}.")
        return lines

    def _own_fields(self, question: int) -> dict[str, Any]:
        own = np.ones(self.n_classes, bool) if self.offered is None else self.offered[question]
        recode = np.append(np.cumsum(own) - 1, NO_GOLD)
        gold = None if self.gold is None else recode[self.gold[:, question]]
        known = gold is not None and bool((gold != NO_GOLD).any())
        chance, shares = self.gold_chance, self.probabilities
        if chance is not None and gold is not None:
            chance = np.where(gold != NO_GOLD, chance, np.nan) if known else None
        if shares is not None:
            total = shares[:, own].sum(axis=1, keepdims=True)
            shares = shares[:, own] / np.where(total > 0, total, np.nan)
        return {
            "gold_chance": chance,
            "probabilities": shares,
            "classes": self.classes[own],
            "label": recode[self.label],
            "gold": gold if known else None,
            "gold_is_random": self.gold_is_random and (known or self.gold is None),
            "offered": None,
        }

    def to_frame(self) -> pd.DataFrame:
        """Return the ratings as they were read: a row for each, with every column that was kept."""
        given = () if self.probabilities is None else self.probabilities.T
        further = {f"p({name})": p for name, p in zip(self.classes, given, strict=False)}
        return self._frame("label", self.classes[self.label], further)
