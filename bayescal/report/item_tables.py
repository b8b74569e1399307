"""Tables of ranked items, for any fit with draws of quality."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from bayescal.decisions.budget import money
from bayescal.decisions.wording import chance
from bayescal.report.page import Figures, Table, figures, spans
from bayescal.report.view import View

#: The rows that a short list shows unfolded.
LISTED = 15


@dataclass(frozen=True)
class ItemTables:
    """Turns rows of ``fit.items``, and of a decision, into tables.

    Attributes
    ----------
    spec : str
        The format of quality.
    evidence : callable
        Gives the job's own columns for these rows, such as the scores and their raw mean.
    plain : str
        What the job calls its estimate without a model, such as ``"raw mean"``.
    """

    view: View
    spec: str
    evidence: Callable[[pd.DataFrame], dict[str, list[str]]]
    plain: str

    def estimates(self, items: pd.DataFrame) -> dict[str, list[str]]:
        """Return the columns that name the items and give their quality."""
        track = {"Track": [str(name) for name in items["track"]]} if "track" in items else {}
        return {
            **self.view.naming(items.index),
            **track,
            **self.evidence(items),
            "Quality": figures(items["quality"], self.spec),
            "90% interval": spans(items["lower"], items["upper"], self.spec),
        }

    def full(self, items: pd.DataFrame, open_rows: int = 40, *, exact: bool = False) -> Table:
        """Add the rank and any decision; with `exact`, chances that repeat a lottery."""
        columns = {"Rank": figures(items["rank"])} | self.estimates(items)
        if "cost" in items:
            columns["Cost"] = Figures(map(money, items["cost"]))
        if "p_top" in items:
            p_top = items["p_top"]
            columns["Chance"] = figures(p_top, ".6f") if exact else Figures(map(chance, p_top))
        else:
            columns["Plausible ranks"] = spans(items["rank_lower"], items["rank_upper"])
        if "selected" in items:
            columns["Selected"] = ["yes" if chosen else "no" for chosen in items["selected"]]
        return Table(columns, open_rows)

    def changes(self, items: pd.DataFrame) -> Table:
        """Set each item's rank beside the one that it has without a model."""
        columns = self.estimates(items)
        del columns["90% interval"]
        columns[f"Rank by {self.plain}"] = figures(items["plain_rank"])
        return Table(columns | {"Rank": figures(items["rank"])}, LISTED)
