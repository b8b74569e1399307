"""The reader of comparisons."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from bayescal.core.errors import DataError
from bayescal.core.wording import counted, listed, option, quoted
from bayescal.data.coding.column import Column, objects
from bayescal.data.coding.log import Log
from bayescal.data.coding.pairs import (
    Pairs,
    answered,
    make_comparisons,
    make_rankings,
    require_ids,
)
from bayescal.data.coding.rows import Coding, Rows
from bayescal.data.comparisons import LEFT, ONLY_RATER, TIE, Comparisons
from bayescal.data.ratings import Ratings
from bayescal.io.formats.sources import open_source
from bayescal.io.layouts.extras import with_extras
from bayescal.io.layouts.long import point_out_expertise
from bayescal.io.layouts.pairs import (
    Names,
    choose_columns,
    doubt_tallies,
    is_ranked,
    marked,
    marks,
    read_outcomes,
    sided_columns,
)
from bayescal.io.layouts.rankings import split_rankings
from bayescal.io.read import Listed, coding_of, with_log
from bayescal.io.request import Request, as_list
from bayescal.io.table import FILE, Table, key

_ROLES = ("winner", "loser", "left", "right", "tie", "count", "item", "rank", "ranking", "rater")


def read_comparisons(
    source: Any,
    *,
    winner: Hashable | None = None,
    loser: Hashable | None = None,
    left: Hashable | None = None,
    right: Hashable | None = None,
    tie: Hashable | None = None,
    count: Hashable | None = None,
    outcomes: Listed = None,
    item: Hashable | list[Any] | None = None,
    rank: Hashable | None = None,
    ranking: Hashable | None = None,
    rater: Hashable | list[Any] | None = None,
    expertise: Hashable | None = None,
    levels: Listed = None,
    covariates: Listed = None,
    cluster: Hashable | list[Any] | None = None,
    missing: Listed = None,
    sheet: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
) -> Comparisons:
    """Read judgments of which item is better, from a file or a frame.

    A row holds a winner and a loser; or a left item, a right item and the winner; or a ranking, or
    one item of it. Columns with usual names need not be named. Raters and expertise are optional.
    The parameters that are not listed here are those of `read_labels`.

    Parameters
    ----------
    source : path, list of paths, pandas or Polars DataFrame, or Comparisons
        As for `read_labels`.
    winner, loser : str, optional
        The columns of the item that won and the one that lost.
    left, right : str, optional
        The columns of the two items as they were shown. `winner` then holds an item's id; or a
        side, such as ``left``, ``a`` or the name of its column; or a tie, such as ``tie``.
    tie : str, optional
        A column that marks ties, with 1 or true.
    count : str, optional
        A column that says how many comparisons each row stands for.
    outcomes : list, optional
        Your own words or numbers in `winner`: for the left, for the right, then any for a tie.
    item, rank : str, optional
        The columns of rankings, with one row for each item. Rank 1 is the best, and equal ranks
        are ties.
    ranking : str, optional
        The column that tells one rater's rankings apart, such as a prompt. Without `item` and
        `rank`, each of its cells is a whole ranking, best first: a list, or text such as
        ``x > y = z``. The pairs of one ranking do not count as independent.
    covariates : list, optional
        Further columns to keep. One that each side has, such as ``length`` for ``length_a`` and
        ``length_b``, is kept as ``left_length`` and ``right_length``.

    Returns
    -------
    Comparisons
        Print it, or see its ``reading``, for the rows that were dropped and why. A row that
        compares an item with itself is dropped with a warning.

    Raises
    ------
    DataError
        If the input is bad or ambiguous, such as a winner that is neither side.

    Examples
    --------
    >>> import pandas as pd
    >>> frame = pd.DataFrame({"left": ["x", "y"], "right": ["y", "z"], "winner": ["x", "tie"]})
    >>> read_comparisons(frame)
    2 comparisons of 3 items by 1 rater, with 1 tie and known sides.
    """
    given = dict(locals())
    if isinstance(source, Ratings):
        return _as_read(source, [name for name, value in given.items() if value is not None][1:])
    for role in _ROLES:
        if role not in ("item", "rater") and not isinstance(given[role], Hashable):
            raise DataError(f"{option(role)} must be the name of one column.")
    request = Request.of(given, (), kind="label", value=winner or rank or ranking or "winner")
    named = {role: given[role] for role in _ROLES} | {"item": request.item, "rater": request.rater}
    named["expertise"] = expertise if request.wants_expertise else None
    # The request's item and value serve only to find the header.
    request = replace(request, item=request.item or left or loser or "loser")
    table = open_source(source, request).table(request)
    named = {role: name for role, name in named.items() if name is not None}
    names = _columns(table, named, request)
    coding, words = coding_of(request, levels, decimal), as_list("outcomes", outcomes)
    if coding.levels and "expertise" not in names:
        raise DataError(f"{option('levels')} needs the column of {option('expertise')}.")
    if words and not {"left", "winner"} <= names.keys():
        raise DataError(f"{option('outcomes')} needs the columns of left, right and the winner.")

    rows = _rows(table, names, request)
    groups = table.column(names["ranking"]) if "ranking" in names else None
    if is_ranked(names):
        if "rank" not in names:
            rows, groups = split_rankings(rows, coding, request.log)
        data = make_rankings(rows, groups, coding, request.log)
    else:
        data = _read_pairs(table, names, rows, groups, words, coding, request)
    return with_log(data, None, request.log, given)


def _as_read(data: Ratings, options: list[str]) -> Comparisons:
    if not isinstance(data, Comparisons):
        advice = " Comparisons.from_scores keeps their order." * (data.kind.name == "scores")
        raise DataError(f"Expected comparisons, but these were read as {data.kind.name}.{advice}")
    if options:
        raise DataError(f"These are read already. To use {listed(options)}, read their to_frame().")
    return data


def _columns(table: Table, named: Names, request: Request) -> Names:
    """Choose the columns, and say which were guessed."""
    unwanted = [] if request.wants_expertise else ["expertise", "confidence"]
    names = choose_columns(table, named, [*request.reserved, *unwanted])
    if not request.wants_expertise:
        names.pop("expertise", None)
    if "rater" not in names and table.has(FILE):
        names["rater"] = FILE
    if guessed := [role for role in names if role not in named and key(names[role]) != role]:
        taken = ", ".join(f"{quoted(names[role])} as the {role}" for role in guessed)
        request.log.notes.append(f"Read {taken}.")
    unread = [name for name in table.names if name not in (*names.values(), *request.covariates)]
    if "expertise" not in names:
        point_out_expertise(unread, request)
    if "count" not in names and not is_ranked(names):
        doubt_tallies(unread, request.log)
    return names


def _rows(table: Table, names: Names, request: Request) -> Rows:
    def first_of(*roles: str) -> Column:
        return table.column(next(names[role] for role in roles if role in names))

    item = first_of("item", "left", "winner", "ranking")
    nobody = Column(np.zeros_like(item.codes), objects([ONLY_RATER]), item.locate)
    rows = Rows(
        item=item,
        rater=table.column(names["rater"]) if "rater" in names else nobody,
        value=first_of("rank", "winner", "left", "ranking"),
        expertise=table.column(names["expertise"]) if "expertise" in names else None,
        from_file=table.from_file,
    )
    kept: dict[Hashable, Hashable] = {}
    for name in request.covariates:
        kept |= sided_columns(table, names, name) or {name: name}
    rows = with_extras(rows, table, replace(request, covariates=list(kept.values())))
    return replace(rows, covariates={name: rows.covariates[own] for name, own in kept.items()})


def _read_pairs(
    table: Table,
    names: Names,
    rows: Rows,
    ranking: Column | None,
    words: list[Any] | None,
    coding: Coding,
    request: Request,
) -> Comparisons:
    log, sided = request.log, "left" in names
    right, winner = table.column(names["right" if sided else "loser"]), rows.value
    tied = marked(table.column(names["tie"])) if "tie" in names else np.zeros_like(right.blank)
    if "winner" not in names:
        won = np.array([marked(table.column(name)) for name in marks(table, names)])
        if (several := won.sum(axis=0) + tied > 1).any():
            raise DataError(f"Two outcomes are marked by {right.locate(int(several.argmax()))}.")
        codes = np.select(list(won), [0, 1], -1)
        winner, words = Column(codes, objects(["left", "right"]), right.locate), ["left", "right"]
    if sided:
        codes = np.where(tied, len(winner.values), winner.codes)
        winner = replace(winner, codes=codes, values=np.append(winner.values, "tie"))
        if blanks := int(winner.blank.sum()):
            log.doubts.append(
                f"{counted(blanks, 'row')} without a winner went unread, the first at "
                f"{winner.locate(int(winner.blank.argmax()))}. If a blank means a tie, write 'tie'."
            )
    else:
        # A row with a loser and no winner is a slip, and is refused below.
        winner = Column.stack([winner, right]).take(np.arange(len(tied)) + len(tied) * winner.blank)
    kept = answered(winner, "winner", coding, log)
    roles = ("left item", "right item") if sided else ("winner", "loser")
    ids = dict(zip(roles, (rows.item, right), strict=True))
    require_ids(ids | {"rater": rows.rater, "ranking": ranking}, kept)
    if sided:
        outcome = read_outcomes(winner, (rows.item, right), names, words, kept, log)
    else:
        outcome = np.where(tied, TIE, LEFT)
        _doubt_tie_words(rows.item, log)
    count = table.column(names["count"]) if "count" in names else None
    pairs = Pairs(
        rows=rows, right=right, outcome=outcome, has_sides=sided, ranking=ranking, count=count
    )
    return make_comparisons(pairs, kept, coding, log)


def _doubt_tie_words(winner: Column, log: Log) -> None:
    if found := [value for value in winner.values if key(value) in ("tie", "draw")]:
        log.doubts.append(
            f"{quoted(found[0])} in {winner.where(found[0])} was read as an item. If it means a "
            f"tie, give both items there, and mark the row in a column {option('tie')}."
        )
