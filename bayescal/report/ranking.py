"""The part of a page that needs only draws of quality: the ranking, or the decision by track."""

from base64 import b64encode
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from bayescal.core.errors import DataError
from bayescal.core.wording import option
from bayescal.decisions.budget import money
from bayescal.decisions.decision import Decision
from bayescal.decisions.fit import QualityFit
from bayescal.decisions.pools import Evidence, Purse
from bayescal.decisions.selection import ranks
from bayescal.decisions.terms import Terms
from bayescal.decisions.wording import describe_gap, describe_rule
from bayescal.io.write import csv_text
from bayescal.plots import style
from bayescal.plots.ranks import draw_ranks, ranking
from bayescal.report.page import (
    LISTED,
    Columns,
    Figures,
    Ids,
    Table,
    chances,
    figures,
    picture,
    spans,
)
from bayescal.report.view import View

#: An item is borderline if its chance lies between these.
_BORDERLINE = (0.1, 0.9)
#: If the borderline items are many, this many nearest the cut are listed.
_NEAREST, _NEAREST_PER_PLACE = 20, 0.25
_RANKS_DRAWN, _RANKS_DRAWN_BY_TRACK = 30, 16
_PAIRED, _MOST_PAIRED = 15, 100
_DEPENDS = "depends on items not shown"


@dataclass(frozen=True)
class Ranking:
    """A fit as a page may show it, and the tables of its items.

    Attributes
    ----------
    items, evidence
        ``fit.items`` and the evidence for decisions, freed of whatever tells of hidden items.
    spec : str
        The format of quality.
    record : callable
        Gives the job's own columns for some rows, such as the scores and their raw mean.
    plain : str
        What the job calls its estimate without a model, such as ``"raw mean"``.
    """

    fit: QualityFit
    view: View
    items: pd.DataFrame
    evidence: Evidence
    spec: str
    record: Callable[[pd.DataFrame], Columns]
    plain: str

    def ranked(self, ids: pd.Index) -> pd.DataFrame:
        """Rank these items among themselves, since a gap would mark a hidden item's place."""
        order = ranking(self.fit, ids).filter(like="rank")
        at = self.fit.data.items.get_indexer(order.index)
        beats = [self.fit._beats(np.array(pair))[0, 1] for pair in pairwise(at)]
        own = {"plain_rank": ranks(self.evidence.plain[at]), "beats_next": [*beats, np.nan]}
        return self.items.iloc[at].assign(**order, **own)

    def estimates(self, items: pd.DataFrame, result: Columns | None = None) -> Columns:
        """Return the items' names, any `result`, their quality and the evidence for it.

        A narrow screen shows only the first few columns, so those are the ones that matter most.
        """
        return {
            **self.view.naming(items.index),
            **({"Track": list(map(str, items["track"]))} if "track" in items else {}),
            **(result or {}),
            "Quality": figures(items["quality"], self.spec),
            self.view.interval: spans(items["lower"], items["upper"], self.spec),
            **self.record(items),
        }

    def table(
        self, items: pd.DataFrame, open_rows: int, *, whole: bool = False, exact: bool = False
    ) -> Table:
        """Add the rank and any decision; with `exact`, chances that repeat a lottery.

        In a `whole` stretch of the ranking, each item is set against the next.
        """
        result: Columns = {}
        if "selected" in items:
            result["Selected"] = _results(items, "yes", "no")
        if "p_top" in items:
            result["Chance"] = figures(items["p_top"], ".6f") if exact else chances(items["p_top"])
        if "cost" in items:
            result["Cost"] = Figures(map(money, items["cost"]))
        if whole:
            result["Better than next"] = chances(items["beats_next"])
        if "p_top" not in items:
            result["Plausible ranks"] = spans(items["rank_lower"], items["rank_upper"])
        return Table({"Rank": figures(items["rank"])} | self.estimates(items, result), open_rows)

    def changes(self, items: pd.DataFrame) -> Table:
        """Set each item's rank beside the one that it has without a model."""
        both: Columns = {
            "Rank": figures(items["rank"]),
            f"Rank by {self.plain}": figures(items["plain_rank"]),
        }
        columns = self.estimates(items, both)
        del columns[self.view.interval]
        return Table(columns, LISTED)

    def index(self, ranked: pd.DataFrame) -> Table:
        """List every item by id, with its result, for a reader who looks for one."""
        ids = self.view.in_order([*self.view.items, *self.view.unrated])
        at = ranked.index.astype(object).get_indexer(ids)

        def column(cells: Any, blank: Any = "") -> list[str]:
            return np.where(at < 0, blank, np.array(list(cells), dtype=object)[at]).tolist()

        columns = self.view.naming(ids)
        absent = np.where(ids.isin(self.view.items), "not a candidate", "not rated")
        if "selected" in ranked:
            columns["Result"] = column(_results(ranked, "selected", "not selected"), absent)
        if "cost" in ranked:
            columns["Cost"] = Figures(column(map(money, ranked["cost"])))
        if "track" in ranked:
            columns["Track"] = column(map(str, ranked["track"]))
        columns["Rank"] = Figures(column(figures(ranked["rank"])))
        if "p_top" in ranked:
            columns["Chance"] = Figures(column(chances(ranked["p_top"])))
        columns["Quality"] = Figures(column(figures(ranked["quality"], self.spec)))
        return Table(columns)

    def pairs(self, items: pd.DataFrame) -> dict[str, Any]:
        """Return the chance that each of these items is better than each other."""
        beats = self.fit._beats(self.fit.data.items.get_indexer(items.index))
        return {"ranks": list(items["rank"]), "items": Ids(map(str, items.index)), "beats": beats}

    def picture(self, items: pd.DataFrame, most: int, cut: int | None) -> Markup:
        """Draw the ranks of the items around a cut, or of the best."""
        nearest = _around(items, cut, most)

        def draw(ax: Any) -> None:
            draw_ranks(nearest, self.view.titles, None, ax, cut, self.fit.ci_prob)
            ax.set_xlabel(f"Rank of {len(items):,} (1 is best), with its {self.view.interval}")

        return picture(draw, style.height_for(len(nearest)) - 0.4)


def describe_ranking(shown: Ranking, terms: Terms | None, seed: int | None) -> dict[str, Any]:
    """Return the context of ``ranking.html``. Without `terms`, nothing is selected."""
    context = _without_cut(shown) if terms is None else _with_cut(shown, terms, seed)
    items, by_track = context["order"], terms is not None and terms.tracks is not None
    cut = None if terms is None else context["tracks"][0]["cut"]
    return context | {
        "decided": terms is not None,
        "lottery_seed": seed,
        "plain": shown.plain,
        "best_end": "Higher" if shown.fit._sign > 0 else "Lower",
        "n_candidates": len(items),
        "index": shown.index(items),
        "pairs": None if by_track or len(items) < 2 else shown.pairs(_around(items, cut, _PAIRED)),
        "all_pairs": shown.pairs(items)
        if not terms and _PAIRED < len(items) <= _MOST_PAIRED
        else None,
    }


def _without_cut(shown: Ranking) -> dict[str, Any]:
    items = shown.ranked(shown.view.items)
    # The plain estimate leaves many ties, and a place anywhere among one's ties is no change.
    last = items["plain_rank"] + items.groupby("plain_rank")["rank"].transform("size") - 1
    shift = (items["rank"] - items["rank"].clip(items["plain_rank"], last)).abs()
    width = items["rank_upper"] - items["rank_lower"]
    return {
        "order": items,
        "best": shown.table(items.head(LISTED), LISTED, whole=True),
        "ranks_picture": shown.picture(items, _RANKS_DRAWN, None),
        "typical_width": int(width.median()) + 1,
        "least_sure": shown.table(items.loc[width[width > 0].nlargest(LISTED).index], LISTED),
        "n_shifted": int((shift > 0).sum()),
        "shifted": shown.changes(items.loc[shift[shift > 0].nlargest(LISTED).index]),
        "all_items": shown.table(items, 150, whole=True),
    }


def _with_cut(shown: Ranking, asked: Terms, seed: int | None) -> dict[str, Any]:
    view = shown.view
    if not view.item_shown[asked.items].any():
        raise DataError(f"{option('hide')} names every candidate, so there is nothing to show.")
    decision = shown.fit._decide(asked)
    if view.hides:
        open_scale = getattr(view.data, "scale", None) is None
        decision = decision.among(view.item_shown, shown.evidence, seed, open_scale=open_scale)
    terms, table = decision.terms, decision.outcome
    if not view.hides:
        won = table["selected"] if seed is None else decision.winners(seed)
        table = table.assign(best=table["selected"], selected=won, depends=False)
    stated = {"track": terms.track, "cost": terms.cost}
    table = table.assign(**{name: given for name, given in stated.items() if given is not None})

    names = [None] if terms.tracks is None else terms.by_track(table["selected"]).index
    tracks = [_track(shown, terms, name, table) for name in names]
    items = pd.concat([track["rows"] for track in tracks])
    selected, moved = items[items["selected"]], items[items["moved"]]
    repeatable, pool = seed is not None and not view.hides, terms.pools[0]
    exact = isinstance(pool, Purse) and pool.maximize == "total" and not view.hides and seed is None
    return {
        "rule": describe_rule(terms),
        "gap": describe_gap(decision.outcome.attrs["gap"]) if exact else "",
        "budgeted": terms.cost is not None,
        "order": items,
        "tracks": tracks,
        "overview": None if terms.tracks is None else _overview(tracks, terms, items["selected"]),
        "n_selected": len(selected),
        "n_depends": int(items["depends"].sum()),
        "n_borderline": sum(track["n_borderline"] for track in tracks),
        "spending": None if terms.cost is None else _spending(selected["cost"].sum(), terms.budget),
        "expected_right": selected["p_top"].sum(),
        "n_by_luck": int((items["selected"] & ~items["best"]).sum()),
        "lottery_cost": decision.lottery_cost(),
        "tickets": _download(decision) if repeatable and terms.cost is not None else None,
        "tied": shown.table(items[items["tied"]], LISTED),
        "close": shown.table(items[items["close"]], LISTED),
        "moved_in": shown.changes(moved[moved["best"]]),
        "moved_out": shown.changes(moved[~moved["best"]]),
        "all_items": shown.table(items, LISTED, whole=True, exact=repeatable),
        "withdrawn": Table(shown.estimates(shown.items.loc[view.items.drop(items.index)])),
    }


def _track(shown: Ranking, terms: Terms, name: Hashable, table: pd.DataFrame) -> dict[str, Any]:
    """Return what the page says of one track, or of all candidates if there are no tracks."""
    alone = terms.tracks is None
    rows = table if alone else table[table["track"] == name]
    items = shown.ranked(rows.index).drop(columns=rows.columns, errors="ignore").join(rows)
    pool, places = terms.pools[0], int(items["best"].sum())
    cut, has_cut = places, not isinstance(pool, Purse) or pool.maximize == "rank"
    if isinstance(pool, Purse):
        # Cheap items are selected far down the ranking, so the cut is where most are on its side.
        cut = int(np.argmax(np.r_[0, np.where(items["best"], 1, -1).cumsum()]))
    distance = (items["rank"] - cut - 0.5 if has_cut else items["p_top"] - 0.5).abs()
    borderline = items["p_top"].between(*_BORDERLINE) | items["tied"]
    items["nearness"] = distance[borderline].rank(method="first")
    listed = items["tied"] | (items["nearness"] <= max(_NEAREST, _NEAREST_PER_PLACE * places))

    own, drawn = (
        items.drop(columns="track", errors="ignore"),
        _RANKS_DRAWN if alone else _RANKS_DRAWN_BY_TRACK,
    )
    spending = None
    if terms.cost is not None:
        budget = None if terms.budgets is None else terms.budgets.loc[name]
        spending = _spending(items["cost"] @ items["selected"], budget)
    return {
        "name": str(name),
        "rows": items,
        "cut": cut,
        "spending": spending,
        "selected": shown.table(own[own["selected"]].drop(columns="selected"), 120),
        "depends": shown.table(own[own["depends"]].drop(columns="selected"), 120),
        "borderline": shown.table(own[listed], 60),
        "n_borderline": int(borderline.sum()),
        "picture": shown.picture(items, drawn, cut) if has_cut and (alone or places) else None,
        "reasons": [],
    }


def _results(items: pd.DataFrame, won: str, lost: str) -> list[str]:
    return np.select([items["selected"], items["depends"]], [won, _DEPENDS], lost).tolist()


def _around(items: pd.DataFrame, cut: int | None, most: int) -> pd.DataFrame:
    start = max(0, min((cut or 0) - most // 2, len(items) - most))
    return items.iloc[start : start + most]


def _overview(tracks: list[dict[str, Any]], terms: Terms, selected: pd.Series) -> Table:
    """Sum up each track, and then all. What is left stands beside the name, for a narrow screen."""
    table = terms.by_track(selected).assign(borderline=[track["n_borderline"] for track in tracks])
    order = ["left", "spent", "budget", "selected", "quota", "candidates", "borderline"]
    columns: Columns = {"Track": [*(track["name"] for track in tracks), "Total"]}
    for name, values in table.filter(order).items():
        columns[str(name).capitalize()] = Figures(map(money, [*values, values.sum()]))
    return Table(columns)


def _spending(spent: float, budget: float | None) -> dict[str, str]:
    amounts = {"spent": spent}
    if budget is not None:
        amounts |= {"budget": budget, "left": max(round(budget - spent, 6), 0)}
    return {name: money(amount) for name, amount in amounts.items()}


def _download(decision: Decision) -> str:
    """Return a link that holds the tickets of the lottery, which are too long to print."""
    published = decision.table().drop(columns=["selected", "moved", "tied", "close"])
    text = csv_text(published).encode(errors="replace")
    return f"data:text/csv;base64,{b64encode(text).decode()}"
