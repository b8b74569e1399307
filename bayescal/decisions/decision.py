"""A decision: the outcomes of its pools as one table, its lottery, and its doubts."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayescal.core.types import Mask
from bayescal.decisions.lottery import draw, draw_ticket, holdings
from bayescal.decisions.pools import Evidence, Purse
from bayescal.decisions.terms import Terms

_COLUMNS = ("p_top", "selected", "moved", "tied", "close")
_LOWER = (0.25, 1)


def tabulate(terms: Terms, evidence: Evidence, items: pd.Index) -> pd.DataFrame:
    """Decide each pool, and join the outcomes into one table in the order of `items`."""
    outcomes = [pool.decide(evidence.of(pool.items)) for pool in terms.pools]
    columns = {name: np.concatenate([getattr(o, name) for o in outcomes]) for name in _COLUMNS}
    table = pd.DataFrame(columns)
    if tickets := [o.tickets for o in outcomes if o.tickets is not None]:
        table["tickets"] = holdings(np.hstack(tickets))
        table.attrs["gap"] = max(outcome.gap for outcome in outcomes)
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

    def among(
        self, shown: Mask, evidence: Evidence, seed: int | None, *, open_scale: bool = False
    ) -> "Decision":
        """Decide among the items `shown`, so that nothing tells how the others fared.

        The chances are as if the others did not compete. An item is ``selected`` if it wins however
        they fare, in the lottery if there is a `seed`, and it ``depends`` on them if it only may.
        On an `open_scale`, they may also lower the point from which totals are counted.
        """
        terms = self.terms.among(shown)
        table = tabulate(terms, evidence, pd.RangeIndex(len(shown)))
        table["best"] = table["selected"]
        real = self.outcome["selected"].to_numpy() if seed is None else self.winners(seed)
        sure, possible = real.copy(), real.copy()
        for pool, rows in zip(self.terms.pools, self.rows(), strict=True):
            floors = [evidence.worthless]
            if open_scale and isinstance(pool, Purse) and pool.maximize == "total":
                floors += [evidence.worthless - np.ptp(evidence.merit[shown]) * k for k in _LOWER]
            if (keep := shown[pool.items]).any() and (floors[1:] or not keep.all()):
                own = pool.items[keep]
                cases = (replace(evidence.of(own), worthless=floor) for floor in floors)
                could = np.vstack([pool.whatever(keep, c, lottery=seed is not None) for c in cases])
                # Starting from the real result keeps the page true where a near tie was not tried.
                sure[rows[keep]] &= could.all(axis=0)
                possible[rows[keep]] |= could.any(axis=0)
                table.loc[own, ["tied", "close"]] = False
        kept = shown[self.terms.items]
        table = table.assign(selected=sure[kept], depends=(possible & ~sure)[kept])
        table["moved"] &= ~table["depends"] | (seed is not None)
        return Decision(terms, table.set_axis(self.outcome.index[kept]))

    def rows(self) -> list[np.ndarray]:
        """Return each pool's rows of the table."""
        return [np.searchsorted(self.terms.items, pool.items) for pool in self.terms.pools]
