"""The part of a page that needs only draws of quality: the ranking, or the decision by track."""

from base64 import b64encode
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from bayescal.core.errors import DataError
from bayescal.core.wording import option
from bayescal.decisions.budget import money
from bayescal.decisions.decision import Decision
from bayescal.decisions.fit import QualityFit
from bayescal.decisions.pools import Purse
from bayescal.decisions.selection import ranks
from bayescal.decisions.terms import Terms
from bayescal.decisions.wording import describe_rule
from bayescal.io.write import csv_text
from bayescal.plots import style
from bayescal.plots.ranks import draw_ranks, ranking
from bayescal.report.item_tables import LISTED, ItemTables
from bayescal.report.page import Figures, Table, figures, picture

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: An item is in doubt if its chance lies between these.
_IN_DOUBT = (0.1, 0.9)
#: The borderline items are those in doubt, or if they are many, this many nearest the cut.
_BORDERLINE, _BORDERLINE_PER_PLACE = 20, 0.25
_RANKS_DRAWN, _RANKS_DRAWN_BY_TRACK = 30, 16


@dataclass(frozen=True, kw_only=True)
class Track:
    """What the page says of one track, or of all candidates if there are no tracks."""

    name: str
    items: pd.DataFrame
    selected: Table
    borderline: Table
    n_in_doubt: int
    picture: Markup | None
    #: A heading and lines for each of a few items, which a job may add.
    reasons: Sequence[tuple[str, list[str]]] = ()


def describe_ranking(
    fit: QualityFit, tables: ItemTables, terms: Terms | None, lottery_seed: int | None
) -> dict[str, Any]:
    """Return the context of ``ranking.html``. Without `terms`, nothing is selected."""
    shared = {
        "decided": terms is not None,
        "lottery_seed": lottery_seed,
        "plain": tables.plain,
        "best_end": "Higher" if fit._sign > 0 else "Lower",
    }
    if terms is None:
        return shared | _without_cut(_ranked(fit, tables.view.items), tables)
    return shared | _with_cut(fit, tables, fit._decide(terms), lottery_seed)


def _ranked(fit: QualityFit, ids: pd.Index) -> pd.DataFrame:
    # Ranks count only the items shown: a gap would give away a hidden item's place.
    items = ranking(fit, ids)
    plain = fit._evidence.plain[fit.data.items.get_indexer(items.index)]
    return items.assign(plain_rank=ranks(plain))


def _without_cut(items: pd.DataFrame, tables: ItemTables) -> dict[str, Any]:
    # The plain estimate leaves many ties, and a place anywhere among one's ties is no change.
    last = items["plain_rank"] + items.groupby("plain_rank")["rank"].transform("size") - 1
    shift = (items["rank"] - items["rank"].clip(items["plain_rank"], last)).abs()
    width = items["rank_upper"] - items["rank_lower"]
    return {
        "n_candidates": len(items),
        "order": items,
        "best": tables.full(items.head(LISTED)),
        "ranks_picture": _picture(items, tables, _RANKS_DRAWN, None),
        "typical_width": int(width.median()) + 1,
        "least_sure": tables.full(items.loc[width[width > 0].nlargest(LISTED).index]),
        "n_shifted": int((shift > 0).sum()),
        "shifted": tables.changes(items.loc[shift[shift > 0].nlargest(LISTED).index]),
        "all_items": tables.full(items, 150),
    }


def _with_cut(
    fit: QualityFit, tables: ItemTables, decision: Decision, seed: int | None
) -> dict[str, Any]:
    view, terms = tables.view, decision.terms
    shown = _shown(decision, tables, seed)
    by_track = {None: shown} if terms.tracks is None else _by_track(shown, terms.tracks)
    tracks = [_track(fit, tables, terms, name, rows) for name, rows in by_track.items()]
    items = pd.concat([track.items for track in tracks])
    selected, moved = items[items["selected"]], items[items["moved"]]
    withdrawn = fit.items.loc[view.items[~view.items.isin(items.index)]]
    repeatable = seed is not None and not view.hides
    overview = None
    if terms.tracks is not None:
        overview = _overview(tracks, terms, items["selected"], view.hides)
    return {
        "rule": describe_rule(terms),
        "budgeted": terms.cost is not None,
        "order": items,
        "tracks": tracks,
        "overview": overview,
        "n_candidates": len(items),
        "n_selected": len(selected),
        "n_borderline": sum(len(track.borderline) for track in tracks),
        "spending": None if view.hides or terms.cost is None else _spending(selected, terms),
        "expected_right": selected["p_top"].sum(),
        "n_by_luck": int((items["selected"] & ~items["best"]).sum()),
        "lottery_cost": decision.lottery_cost(),
        "tickets": _download(decision) if repeatable and terms.cost is not None else None,
        "tied": tables.full(items[items["tied"]], LISTED),
        "close": tables.full(items[items["close"]], LISTED),
        "moved_in": tables.changes(moved[moved["best"]]),
        "moved_out": tables.changes(moved[~moved["best"]]),
        "all_items": tables.full(items, 150 if len(tracks) == 1 else LISTED, exact=repeatable),
        "withdrawn": Table(tables.estimates(withdrawn)),
    }


def _shown(decision: Decision, tables: ItemTables, seed: int | None) -> pd.DataFrame:
    """Return the decision on the items shown, with ``best`` for what `select` takes."""
    terms, table = decision.terms, decision.outcome
    stated = {"track": terms.track, "cost": terms.cost}
    table = table.assign(
        best=table["selected"],
        selected=table["selected"] if seed is None else decision.winners(seed),
        **{name: values for name, values in stated.items() if values is not None},
    )
    table = tables.view.of_items(table).copy()
    if table.empty:
        raise DataError(f"{option('hide')} names every candidate, so there is nothing to show.")
    if tables.view.hides:
        # A doubt that only a hidden item raises would give away its quality and its result.
        track = table.get("track", pd.Series(0, table.index))
        for doubt in "tied", "close":
            sides = table["best"].where(table[doubt]).groupby(track).transform("nunique")
            table[doubt] &= sides == 2
    return table


def _by_track(shown: pd.DataFrame, tracks: pd.Index) -> dict[Hashable, pd.DataFrame]:
    parts = {name: shown[shown["track"] == name] for name in tracks}
    return {name: rows for name, rows in parts.items() if len(rows)}


def _track(
    fit: QualityFit, tables: ItemTables, terms: Terms, name: Hashable, rows: pd.DataFrame
) -> Track:
    items = _ranked(fit, rows.index)
    items = items.drop(columns=rows.columns, errors="ignore").join(rows)
    pool, places = terms.pools[0], int(items["best"].sum())
    cut, has_cut = places, not isinstance(pool, Purse) or pool.maximize == "rank"
    if isinstance(pool, Purse):
        # Cheap items are selected far down the ranking, so the cut is where most are on its side.
        cut = int(np.argmax(np.r_[0, np.where(items["best"], 1, -1).cumsum()]))
    distance = (items["rank"] - cut - 0.5 if has_cut else items["p_top"] - 0.5).abs()
    in_doubt = items["p_top"].between(*_IN_DOUBT)
    most = max(_BORDERLINE, int(_BORDERLINE_PER_PLACE * places))
    nearness = distance[in_doubt].rank(method="first").reindex(items.index)
    items["nearness"] = nearness.where(nearness <= most)
    borderline = items["nearness"].notna() | items["tied"]

    alone, own = terms.tracks is None, items.drop(columns="track", errors="ignore")
    drawn = _RANKS_DRAWN if alone else _RANKS_DRAWN_BY_TRACK
    selected = own[own["selected"]].drop(columns="selected")
    return Track(
        name=str(name),
        items=items,
        selected=tables.full(selected, 120),
        borderline=tables.full(own[borderline], 60 if alone else LISTED),
        n_in_doubt=int((in_doubt | borderline).sum()),
        picture=_picture(items, tables, drawn, cut) if has_cut and (alone or places) else None,
    )


def _picture(items: pd.DataFrame, tables: ItemTables, most: int, cut: int | None) -> Markup:
    start = max(0, min((cut or 0) - most // 2, len(items) - most))
    nearest = items.iloc[start : start + most]

    def draw(ax: "Axes") -> None:
        draw_ranks(nearest, tables.view.titles, None, ax, cut)
        ax.set_xlabel(f"Rank of {len(items):,} (1 is best), with its 90% interval")

    return picture(draw, style.height_for(len(nearest)) - 0.4)


def _overview(tracks: list[Track], terms: Terms, selected: pd.Series, hides: bool) -> Table:
    """Sum up each track. Quotas and budgets would tell what became of hidden items."""
    table = terms.by_track(selected)
    if hides:
        table = table.filter(["candidates", "selected", "spent"])
    columns: dict[str, list[str]] = {"Track": [track.name for track in tracks]}
    columns |= {name.capitalize(): Figures(map(money, values)) for name, values in table.items()}
    columns["Borderline"] = figures(len(track.borderline) for track in tracks)
    return Table(columns, open_rows=len(tracks))


def _spending(selected: pd.DataFrame, terms: Terms) -> dict[str, str]:
    spent = selected["cost"].sum()
    share = np.floor(1000 * spent / (terms.budget or 1)) / 1000  # 100% only if nothing is left
    return {"spent": money(spent), "budget": money(terms.budget), "share": f"{share:.1%}"}


def _download(decision: Decision) -> str:
    """Return a link that holds the tickets of the lottery, which are too long to print."""
    published = decision.table().drop(columns=["selected", "moved", "tied", "close"])
    text = csv_text(published).encode(errors="replace")
    return f"data:text/csv;base64,{b64encode(text).decode()}"
