"""The terms of a decision: who may be selected, how many of each track, and for how much money."""

import pickle
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral, Real
from typing import Any, TypedDict

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError, DataWarning, warn
from bayescal.core.types import Codes, Floats, Mask
from bayescal.core.wording import counted, listed, option, quoted
from bayescal.data.ids import locate, natural_order
from bayescal.data.ratings import Ratings
from bayescal.decisions import ids, selection
from bayescal.decisions.budget import Limits, money
from bayescal.decisions.pools import Places, Purse

type Quota = int | Mapping[Any, int] | pd.Series | None
type ByItem = str | Mapping[Any, Any] | pd.Series | None

_GOALS = ("rank", "total")


class Conditions(TypedDict, total=False):
    """The keywords of a decision, beside `k`. `QualityFit.select` documents them."""

    among: Iterable[Hashable] | None
    by: ByItem
    budget: float | str | Mapping[Any, float] | pd.Series | None
    cost: ByItem
    maximize: str


@dataclass(frozen=True, eq=False, kw_only=True)
class Terms:
    """A checked request for a decision.

    Attributes
    ----------
    items : numpy.ndarray
        The rising positions of the candidates.
    track, cost : pandas.Series or None
        By candidate, where they were given.
    tracks : pandas.Index or None
        The tracks, in order.
    quotas, budgets : pandas.Series or None
        By track, where they were given for each.
    pools : list
        The candidates, split into sets that compete only among themselves.
    """

    items: Codes
    track: pd.Series | None
    cost: pd.Series | None
    tracks: pd.Index | None
    quotas: pd.Series | None
    budgets: pd.Series | None
    pools: Sequence[Places | Purse]

    @property
    def key(self) -> bytes:
        """A value that only terms with the same decision share."""
        return pickle.dumps(self.pools)

    @property
    def budget(self) -> float:
        """All the money that there is to spend."""
        return sum(pool.limits.budget for pool in self.pools if isinstance(pool, Purse))

    def among(self, shown: Mask) -> "Terms":
        """Return the same places and budgets for only the candidates that are `shown`."""
        keep = shown[self.items]
        pools: Any = [p.among(shown[p.items]) for p in self.pools if shown[p.items].any()]
        track, cost = (None if given is None else given[keep] for given in (self.track, self.cost))
        return replace(self, items=self.items[keep], track=track, cost=cost, pools=pools)

    def by_track(self, selected: pd.Series) -> pd.DataFrame:
        """Sum up a selection, of some or all candidates, for each track that has any of them."""
        assert self.track is not None
        assert self.tracks is not None
        code = locate(self.tracks, self.track.loc[selected.index])
        table = pd.DataFrame(index=self.tracks)

        def total(values: pd.Series | None) -> np.ndarray:
            return np.bincount(code, values, len(table))

        table["candidates"] = total(None)
        if self.quotas is not None:
            table["quota"] = self.quotas
        table["selected"] = total(selected).astype(int)
        if self.cost is not None:
            table["spent"] = total(selected * self.cost.loc[selected.index])
        if self.budgets is not None:
            table["budget"] = self.budgets
            table["left"] = (self.budgets - table["spent"]).round(6).clip(lower=0)
        return table[table["candidates"] > 0]


def optional_terms(
    data: Ratings, k: Quota, conditions: Conditions, lottery_seed: int | None = None
) -> Terms | None:
    """Read the terms if they ask for a selection, and refuse any that are idle without one."""
    if k is not None or conditions.get("budget") is not None:
        return read_terms(data, k, **conditions)
    given = {**conditions, "lottery_seed": lottery_seed}
    if given.get("maximize") == "rank":
        del given["maximize"]
    if idle := [option(name) for name, value in given.items() if value is not None]:
        raise DataError(
            f"{' and '.join(idle)} would need k=, the number to select, or {option('budget')}."
        )
    return None


def read_terms(
    data: Ratings,
    k: Quota = None,
    *,
    among: Iterable[Hashable] | None = None,
    by: ByItem = None,
    budget: float | str | Mapping[Any, float] | pd.Series | None = None,
    cost: ByItem = None,
    maximize: str = "rank",
) -> Terms:
    """Check the arguments of `QualityFit.select` against the data, which need no fit yet."""
    _check_combination(k, by, budget, cost, maximize)
    items = ids.candidates(data.items, among)
    track = tracks = quotas = budgets = None
    group = np.zeros(len(items), dtype=np.int64)
    if by is None:
        sizes = np.array([len(items)])
        if budget is None or k is not None:
            sizes[0] = selection.check_k(k, len(items))
    else:
        every_track = _by_item(data, by, "track")
        track = _complete(every_track.iloc[items], "track")
        names = np.asarray(every_track.dropna().unique(), dtype=object)
        tracks = pd.Index(names[natural_order(names)], name=track.name, tupleize_cols=False)
        group = locate(tracks, track)
        sizes = np.bincount(group, minlength=len(tracks))
        size = pd.Series(sizes, tracks)
        if k is not None:
            quotas = _quotas(k, size)
            sizes = quotas.to_numpy()
        if budget is not None and not isinstance(budget, Real):
            budgets = _budgets(data, budget, every_track, size)
    parts = {code: np.flatnonzero(group == code) for code in np.unique(group)}
    terms = partial(Terms, items=items, track=track, tracks=tracks, quotas=quotas, budgets=budgets)
    if budget is None:
        places = [Places(items[part], int(sizes[code])) for code, part in parts.items()]
        return terms(cost=None, pools=places)

    costs = _costs(_by_item(data, cost, "cost").iloc[items])
    price = costs.to_numpy(dtype=float)
    if budgets is None:
        total = _amount(_one_budget(data, budget), "The budget")
        _check_affordable(total, price[sizes[group] > 0], "The budget")
        purses = [Purse(items, Limits(price, total, group, sizes), maximize)]
        return terms(cost=costs, pools=purses)
    purses = []
    for code, part in parts.items():
        if own := budgets.iloc[code]:
            _check_affordable(own, price[part], f"The budget of {quoted(budgets.index[code])}")
        limits = Limits(price[part], own, np.zeros_like(part), sizes[[code]] * (own > 0))
        purses.append(Purse(items[part], limits, maximize))
    return terms(cost=costs, pools=purses)


def _check_combination(k: Quota, by: ByItem, budget: Any, cost: ByItem, maximize: str) -> None:
    if maximize not in _GOALS:
        raise DataError(f"{option('maximize')} must be 'rank' or 'total', not {quoted(maximize)}.")
    if budget is not None and cost is None:
        raise DataError(f"A budget needs {option('cost')}, the column of what each item costs.")
    if budget is None and (cost is not None or maximize != "rank"):
        raise DataError(f"{option('cost')} and {option('maximize')} need {option('budget')}.")
    if by is None and (_is_mapping(k) or _is_mapping(budget)):
        raise DataError(f"Quotas and budgets by track need {option('by')}, the column of tracks.")
    if by is not None and k is None and (budget is None or isinstance(budget, Real)):
        raise DataError(
            f"{option('by')} needs a quota or a budget for each track. A single budget is shared "
            "by all tracks, so without quotas it takes no by=."
        )


def _is_mapping(value: Any) -> bool:
    return isinstance(value, Mapping | pd.Series)


def _by_item(data: Ratings, given: Any, noun: str) -> pd.Series:
    """Return a covariate, or the user's own values, for every item; blank where there is none."""
    if not _is_mapping(given):
        return data.covariate(given, of="item")
    values = pd.Series(given)
    if values.index.has_duplicates:
        twice = values.index[values.index.duplicated()][0]
        raise DataError(f"The {noun} of item {quoted(twice)} is given twice.")
    found = values.reset_index(drop=True).reindex(locate(values.index, data.items))
    return found.set_axis(data.items).rename(noun if values.name is None else values.name)


def _complete(values: pd.Series, noun: str) -> pd.Series:
    if len(blank := values.index[values.isna()]):
        raise DataError(
            f"The {noun} is missing for {counted(len(blank), 'item')}: {listed(blank)}. Fill in "
            f"{quoted(values.name)}, or leave them out with among= (--withdrawn)."
        )
    return values


def _costs(given: pd.Series) -> pd.Series:
    costs = pd.to_numeric(_complete(given, "cost").astype(object), errors="coerce")
    if len(wrong := given[~(np.isfinite(costs) & (costs >= 0))]):
        more = f" The same goes for {listed(wrong.index[1:])}." if len(wrong) > 1 else ""
        raise DataError(
            f"The cost of item {quoted(wrong.index[0])} is {quoted(wrong.iloc[0])}, and must be a "
            f"number that is not negative.{more}"
        )
    return costs


def _by_track(given: Any, size: pd.Series, noun: str) -> dict[Hashable, Any]:
    """Match a mapping's keys to the tracks, and give 0 to those that it leaves out."""
    tracks, given = size.index, dict(given.items())
    found = locate(tracks, given)
    if unknown := [name for name, at in zip(given, found, strict=True) if at < 0]:
        raise DataError(
            f"There is a {noun} for {listed(unknown)}, but no item has that track. "
            f"The values of {quoted(tracks.name)} are {listed(tracks, 20)}."
        )
    values = dict(zip(tracks[found], given.values(), strict=True))
    if left_out := [name for name in tracks[size > 0] if name not in values]:
        warn(
            f"There is no {noun} for {listed(left_out)}, so none of their items is selected. "
            f"If that is meant, give them a {noun} of 0.",
            DataWarning,
        )
    return {name: values.get(name, 0) for name in tracks}


def _quotas(k: Any, size: pd.Series) -> pd.Series:
    if _is_mapping(k):
        quotas = _by_track(k, size, "quota")
    else:
        quotas = {name: k if count else 0 for name, count in size.items()}
    for (name, quota), count in zip(quotas.items(), size, strict=True):
        if isinstance(quota, bool) or not isinstance(quota, Integral) or int(quota) < 0:
            raise DataError(
                f"The quota of {quoted(name)} must be a whole number, 0 or more, not {quota!r}."
            )
        if quota > count:
            raise DataError(
                f"The quota of {quoted(name)} is {quota:,}, but that track has only "
                f"{counted(count, 'candidate')}."
            )
    if not any(quotas.values()):
        raise DataError("Every quota is 0, so there is nothing to select.")
    return pd.Series(list(quotas.values()), size.index, dtype=np.int64)


def _budgets(data: Ratings, budget: Any, track: pd.Series, size: pd.Series) -> pd.Series:
    if not _is_mapping(budget):
        stated = data.covariate(budget, of="item").dropna().groupby(track, observed=True).unique()
        budget = {name: _only(values, f" of {quoted(name)}") for name, values in stated.items()}
    amounts = [
        _amount(amount, f"The budget of {quoted(name)}")
        for name, amount in _by_track(budget, size, "budget").items()
    ]
    if not any(amounts):
        raise DataError("Every budget is 0, so there is nothing to spend.")
    return pd.Series(amounts, size.index)


def _one_budget(data: Ratings, budget: Any) -> Any:
    if not isinstance(budget, str):
        return budget
    stated = data.covariate(budget, of="item").dropna().unique()
    return _only(stated, "", f" If each track has its own, add {option('by')}.")


def _only(stated: Any, whose: str, remedy: str = "") -> Any:
    if len(stated) != 1:
        raise DataError(
            f"The column of budgets must state one budget{whose}, and has "
            f"{listed(stated) or 'none'}.{remedy}"
        )
    return stated[0]


def _amount(value: Any, subject: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < np.inf:
        raise DataError(f"{subject} must be a number that is not negative, not {quoted(value)}.")
    return float(value)


def _check_affordable(budget: float, cost: Floats, subject: str) -> None:
    if budget < cost.min():
        raise DataError(
            f"{subject} is {money(budget)}, which is below every cost: the cheapest candidate "
            f"costs {money(cost.min())}. Are both in the same units?"
        )
