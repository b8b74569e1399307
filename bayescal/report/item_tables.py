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

type Columns = dict[str, list[str]]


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
    evidence: Callable[[pd.DataFrame], Columns]
    plain: str

    def estimates(self, items: pd.DataFrame, result: Columns | None = None) -> Columns:
        """Return the items' names, any `result`, their quality and the evidence for it.

        A narrow screen shows only the first few columns, so those are the ones that matter most.
        """
        track = {"Track": [str(name) for name in items["track"]]} if "track" in items else {}
        return {
            **self.view.naming(items.index),
            **track,
            **(result or {}),
            "Quality": figures(items["quality"], self.spec),
            "90% interval": spans(items["lower"], items["upper"], self.spec),
            **self.evidence(items),
        }

    def full(self, items: pd.DataFrame, open_rows: int = 40, *, exact: bool = False) -> Table:
        """Add the rank and any decision; with `exact`, chances that repeat a lottery."""
        result: Columns = {}
        if "selected" in items:
            result["Selected"] = ["yes" if chosen else "no" for chosen in items["selected"]]
        if "p_top" in items:
            p_top = items["p_top"]
            result["Chance"] = figures(p_top, ".6f") if exact else Figures(map(chance, p_top))
        else:
            result["Plausible ranks"] = spans(items["rank_lower"], items["rank_upper"])
        if "cost" in items:
            result["Cost"] = Figures(map(money, items["cost"]))
        return Table({"Rank": figures(items["rank"])} | self.estimates(items, result), open_rows)

    def changes(self, items: pd.DataFrame) -> Table:
        """Set each item's rank beside the one that it has without a model."""
        ranks: Columns = {
            "Rank": figures(items["rank"]),
            f"Rank by {self.plain}": figures(items["plain_rank"]),
        }
        columns = self.estimates(items, ranks)
        del columns["90% interval"]
        return Table(columns, LISTED)
