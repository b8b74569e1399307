"""The record of what happened to the rows between the source and the data object."""

from collections import Counter
from dataclasses import dataclass, field
from typing import SupportsInt

from bayescal.core.errors import DataError

RECIPES = "The manual's page of recipes (docs/recipes.md) shows how to reshape other layouts."


class AbsentError(DataError):
    """The input lacks what an `option` asks for, such as the column `name`."""

    def __init__(self, message: str, option: str = "", name: object = None) -> None:
        super().__init__(message)
        self.option, self.name = option, name


@dataclass
class Log:
    """Collects the rows dropped by reason, the choices made, and the doubts to warn of.

    `formulas` holds the text of a workbook's formulas that have no result.
    """

    dropped: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    formulas: set[str] = field(default_factory=set)

    def drop(self, reason: str, count: SupportsInt) -> None:
        """Record that `count` rows gave no rating."""
        if count:
            self.dropped[reason] += int(count)
