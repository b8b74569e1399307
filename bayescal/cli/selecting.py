"""What a command does with the flags that select items."""

import re
from typing import TYPE_CHECKING, Any

from bayescal.cli.flags import named_numbers
from bayescal.cli.job import entries, flag
from bayescal.cli.terminal import Terminal
from bayescal.core.errors import DataError
from bayescal.core.wording import listed

if TYPE_CHECKING:
    import pandas as pd

    from bayescal.data.ratings import Ratings
    from bayescal.decisions.fit import QualityFit
    from bayescal.decisions.terms import Conditions, Quota, Terms

# A close call is given more draws unasked while draws times ratings stay below this: seconds.
_CHEAP_WORK = 10_000_000


class Selecting:
    """The selection that a command's flags ask for, if any.

    Attributes
    ----------
    k, conditions, lottery_seed
        The arguments of ``fit.select`` and ``fit.lottery``.
    """

    def __init__(self, flags: dict[str, Any]) -> None:
        self._flags = flags
        self.k, self.lottery_seed = _quota(flags["accept"]), flags["lottery_seed"]
        self.conditions: Conditions = {
            "by": flags["by"],
            "budget": _budget(flags["budget"]),
            "cost": flags["cost"],
            "maximize": flags["maximize"],
        }
        self._terms: Terms | None = None
        idle = [name for name in ("lottery_seed", "withdrawn", "by", "cost") if flags[name]]
        if self.k is None and flags["budget"] is None and (idle or self.lottery_seed == 0):
            raise DataError(
                f"{' and '.join(map(flag, idle or ['lottery_seed']))} would need --accept, the "
                "number to select, or --budget."
            )

    @property
    def columns(self) -> list[str]:
        """The columns that must be read as covariates."""
        named = (self.conditions["by"], self.conditions["cost"], self.conditions["budget"])
        return [name for name in named if isinstance(name, str)]

    @property
    def keywords(self) -> dict[str, Any]:
        """The keywords of ``fit.report`` and ``fit.explain``."""
        return {"k": self.k, "lottery_seed": self.lottery_seed, **self.conditions}

    def check(self, data: "Ratings") -> None:
        """Refuse terms that the data cannot meet, before any long work."""
        from bayescal.data.ids import locate
        from bayescal.decisions.terms import optional_terms

        withdrawn = entries("withdrawn", self._flags["withdrawn"])
        found = locate(data.items, withdrawn)
        if unknown := [item for item, at in zip(withdrawn, found, strict=True) if at < 0]:
            raise DataError(f"--withdrawn names items that have no ratings: {listed(unknown)}.")
        if withdrawn:
            self.conditions["among"] = data.items.delete(found)
        most = data.n_items - len(set(found))
        if isinstance(self.k, int) and not 1 <= self.k <= most:
            raise DataError(
                f"--accept must be from 1 to {most}, the number of items, not {self.k}."
            )
        self._terms = optional_terms(data, self.k, self.conditions)

    def settle[Fit: "QualityFit"](self, fit: Fit, terminal: Terminal) -> Fit:
        """Draw more for a close call, where that is quick and the user has not set the draws."""
        from bayescal.inference import BayesianFit

        fixed = self._flags["draws"] is not None or self.lottery_seed is not None
        if not self._terms or fixed or not isinstance(fit, BayesianFit):
            return fit
        with terminal.working("Looking for close calls"):
            longer = fit._settled(self._terms, _CHEAP_WORK * (fit.posterior.engine == "gibbs"))
        if longer is not fit:
            growth = round(len(longer.quality_draws) / len(fit.quality_draws))
            terminal.notice(f"The cut was close, so {growth} times the usual draws were made.")
        return longer

    def decide(self, fit: "QualityFit") -> "pd.DataFrame | None":
        """Return the table of the selection or the lottery."""
        if self._terms is None:
            return None
        if self.lottery_seed is None:
            return fit.select(self.k, **self.conditions)
        return fit.lottery(self.k, self.lottery_seed, **self.conditions)

    def summarize(self, terminal: Terminal, selection: "pd.DataFrame | None") -> None:
        """Say by which rule the items were selected, and what each track got."""
        from bayescal.decisions.budget import money
        from bayescal.decisions.wording import describe_gap, describe_rule

        if (terms := self._terms) is None or selection is None:
            return
        if terms.cost is not None:
            spent = terms.cost @ selection["selected"]
            terminal.say(
                f"\n{describe_rule(terms)} Spent {money(spent)} of {money(terms.budget)}, which "
                f"leaves {money(max(round(terms.budget - spent, 6), 0))}."
            )
            if self.conditions["maximize"] == "total" and self.lottery_seed is None:
                terminal.say(describe_gap(selection.attrs["gap"]))
        if terms.track is not None:
            terminal.heading("By track")
            tracks = terms.by_track(selection["selected"])
            amounts = tracks.filter(["spent", "budget", "left"]).map(money)
            terminal.table(tracks.assign(**amounts))
        if self.lottery_seed is not None:
            terminal.say(
                f"\nThe selection is a lottery, drawn with seed {self.lottery_seed}. It is "
                f"expected to hold {selection.attrs['cost']:.1f} fewer of the truly best items "
                "than the fixed selection would."
            )


def with_selection(items: "pd.DataFrame", selection: "pd.DataFrame | None") -> "pd.DataFrame":
    """Return the table of items, best first, with any selection beside it."""
    from bayescal.decisions.lottery import NO_TICKETS

    if selection is not None:
        # A withdrawn item has no chance, and is not selected.
        kinds = selection.dtypes.filter(["p_top", "selected", "moved", "tied", "close"])
        blanks = dict.fromkeys(kinds.index, 0) | {"tickets": NO_TICKETS}
        widened = selection.reindex(items.index).fillna(blanks).astype(kinds)
        items = items.join(widened, rsuffix="_")
    return items.sort_values("rank", kind="stable")


def _quota(text: str | None) -> "Quota":
    if text is None or "=" in text:
        return None if text is None else named_numbers("--accept", text, int, "A=10,B=5")
    try:
        return int(text)
    except ValueError:
        raise DataError(
            f"--accept takes a whole number, or quotas such as A=10,B=5, not {text!r}."
        ) from None


def _budget(text: str | None) -> float | str | dict[str, float] | None:
    if text is None or "=" in text:
        return None if text is None else named_numbers("--budget", text, float, "A=5000,B=2000")
    try:
        return float(text)
    except ValueError:
        if re.fullmatch(r"\W?[\d,. ]+[kKmM]?", text):
            raise DataError(
                f"Write --budget as a plain number, such as 50000, not {text!r}."
            ) from None
        return text
