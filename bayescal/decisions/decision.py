"""A decision: the outcomes of its pools as one table, its lottery, and its doubts."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayescal.decisions.lottery import draw, draw_ticket, holdings
from bayescal.decisions.pools import Outcome
from bayescal.decisions.terms import Terms

_COLUMNS = ("p_top", "selected", "moved", "tied", "close")


def tabulate(terms: Terms, outcomes: list[Outcome], items: pd.Index) -> pd.DataFrame:
    """Join the outcomes of the pools into one table, in the order of `items`."""
    columns = {name: np.concatenate([getattr(o, name) for o in outcomes]) for name in _COLUMNS}
    table = pd.DataFrame(columns)
    if tickets := [o.tickets for o in outcomes if o.tickets is not None]:
        table["tickets"] = holdings(np.hstack(tickets))
    order = np.argsort(np.concatenate([pool.items for pool in terms.pools]))
    return table.iloc[order].set_axis(items[terms.items])


@dataclass(frozen=True, eq=False)
class Decision:
    """The `outcome` that `tabulate` gave under these `terms`."""

    terms: Terms
    outcome: pd.DataFrame

    def table(self) -> pd.DataFrame:
        """Return the table of `QualityFit.select`, with any tracks and costs under their names."""
        table = self.outcome.copy()
        for values, noun in (self.terms.cost, "cost"), (self.terms.track, "track"):
            if values is not None:
                table.insert(len(_COLUMNS), noun if values.name in table else values.name, values)
        return table

    def winners(self, seed: int) -> np.ndarray:
        """Draw the lottery: by tickets under a budget, and otherwise by chances in each track."""
        if "tickets" in self.outcome:
            return draw_ticket(self.outcome["tickets"], seed).to_numpy()
        won = np.zeros(len(self.outcome), dtype=bool)
        for rows in self.rows():
            won[rows] = draw(self.outcome["p_top"].iloc[rows], seed)
        return won

    def lottery_cost(self) -> float:
        """Return how many fewer deserving items the lottery is expected to pick."""
        p_top = self.outcome["p_top"].to_numpy()
        return max(0.0, float(p_top @ (self.outcome["selected"].to_numpy() - p_top)))

    def rows(self) -> list[np.ndarray]:
        """Return each pool's rows of the table."""
        return [np.searchsorted(self.terms.items, pool.items) for pool in self.terms.pools]
