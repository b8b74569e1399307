"""The reader of comparisons."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError
from bayescal.core.wording import counted, listed, option, quoted
from bayescal.data.coding.column import Column, objects
from bayescal.data.coding.numbers import looks_numeric
from bayescal.data.coding.pairs import (
    Pairs,
    make_comparisons,
    make_rankings,
    marked,
    own_words,
    read_outcomes,
)
from bayescal.data.coding.rows import Coding, Rows, answered, joined_lists, require_ids
from bayescal.data.comparisons import LEFT, ONLY_RATER, TIE, Comparisons
from bayescal.data.ratings import Ratings
from bayescal.io.formats import open_source
from bayescal.io.layouts import exploded
from bayescal.io.layouts.long import point_out_expertise, refuse_invalid_rows, selected
from bayescal.io.layouts.names import CLUSTERS, refuse_unread_rater, with_extras
from bayescal.io.layouts.pairs import Layout, find_layout
from bayescal.io.read import Listed, coding_of, with_log
from bayescal.io.request import Request, id_columns
from bayescal.io.table import FILE, key

type Columns = Hashable | list[Any] | None

_IDS = ("winner", "loser", "left", "right", "item", "rater")
_TALLIES = ("n", "wins", "votes", "games", "times", "frequency", "freq", "weight", "counts")
# Where the items are systems, what would elsewhere be the item is what they were compared on.
_TASKS = ("instruction", "task", "problem", "example", "sample", "instance", "document", "doc")
_CLUSTERS = (*CLUSTERS, "qid", *(name + ending for name in _TASKS for ending in ("id", "")))


def read_comparisons(
    source: Any,
    *,
    winner: Columns = None,
    loser: Columns = None,
    left: Columns = None,
    right: Columns = None,
    tie: Hashable | None = None,
    count: Hashable | None = None,
    outcomes: Any = None,
    item: Columns = None,
    rank: Hashable | None = None,
    ranking: Hashable | None = None,
    rater: Columns = None,
    expertise: Hashable | None = None,
    levels: Listed = None,
    covariates: Listed = None,
    cluster: Columns = None,
    missing: Listed = None,
    ignore: Listed = None,
    where: Mapping[Hashable, Any] | str | None = None,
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
        side, such as ``left``, ``a`` or the name of its column; or a tie, such as ``tie``. Several
        columns make one id of a side. Several for `winner` are each one rater's verdicts. `winner`
        may also be the stem of a number that each side has, such as ``score``: the higher wins.
    tie : str, optional
        A column that marks ties, with 1 or true.
    count : str, optional
        A column that says how many comparisons each row stands for.
    outcomes : list, optional
        Your own words or numbers in `winner`: for the left, for the right, then any for a tie.
        Several for one side go in a list of their own, or have ``|`` between them. For a column of
        probabilities, give the numbers of a sure win of each side.
    item, rank : str, optional
        The columns of rankings, with one row for each item. Rank 1 is the best, and equal ranks
        are ties. Without `rank`, `item` lists a column of ranks for each item.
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
    named = {role: id_columns(role, given[role]) for role in _IDS}
    for role in "tie", "count", "rank", "ranking":
        if not isinstance(given[role], Hashable):
            raise DataError(f"{option(role)} must be the name of one column.")
        named[role] = given[role]
    # The request's item and value serve only to find the header.
    value = named["winner"] or rank or ranking or "winner"
    request = Request.of(given, (), kind="label", value=value)
    request = replace(request, item=request.item or named["left"] or named["loser"] or "loser")
    named["expertise"] = expertise if request.wants_expertise else None
    named = {role: name for role, name in named.items() if name is not None}
    table = selected(exploded(open_source(source, request).table(request), request), request)
    layout = find_layout(table, named, own_words(outcomes), request)
    names, coding = layout.names, coding_of(request, levels, missing)
    if coding.levels and "expertise" not in names:
        raise DataError(f"{option('levels')} needs the column of {option('expertise')}.")
    if outcomes is not None and not {"left", "winner"} <= names.keys():
        raise DataError(f"{option('outcomes')} needs the columns of left, right and the winner.")
    guessed = {r: n for r, n in names.items() if r not in named and key(n) != r}
    if taken := ", ".join(f"{quoted(name)} as the {role}" for role, name in guessed.items()):
        request.log.notes.append(f"Read {taken}.")
    _check_unread(layout)

    rows = _rows(layout)
    groups = layout.column("ranking") if "ranking" in names else None
    if layout.is_ranked:
        data = make_rankings(rows, groups, coding, request.log)
    else:
        data = _read_pairs(layout, rows, groups, coding)
        _point_out_cluster(data, layout)
    return with_log(data, None, request.log, given)


def _as_read(data: Ratings, options: list[str]) -> Comparisons:
    if not isinstance(data, Comparisons):
        advice = " Comparisons.from_scores keeps their order." * (data.kind.name == "scores")
        raise DataError(f"Expected comparisons, but these were read as {data.kind.name}.{advice}")
    if options:
        raise DataError(f"These are read already. To use {listed(options)}, read their to_frame().")
    return data


def _check_unread(layout: Layout) -> None:
    """Refuse what an unread column would change, and let files be the raters if none is named."""
    table, names, free = layout.table, layout.names, layout.free
    refuse_invalid_rows(table, free, ("rejected", "spam"))
    if "expertise" not in names:
        point_out_expertise(free, layout.request)
    for name in (name for name in free if key(name) in _TALLIES and "count" not in names):
        values = table.column(name).values
        if all(map(looks_numeric, values)) and {*map(str, values)} - {"1"}:
            how = "repeat those rows" if layout.is_ranked else f"name it with {option('count')}"
            raise DataError(
                f"If {quoted(name)} says how often a row happened, {how}; if not, list it in "
                f"{option('ignore')}."
            )
    if "rater" not in names and table.has(FILE):
        refuse_unread_rater(table, free)
        if "left" not in names or not _is_by_item(table.column(FILE), layout):
            names["rater"] = FILE
            layout.request.log.notes.append("Read each file as one rater.")


def _is_by_item(file: Column, layout: Layout) -> bool:
    """Tell whether each file holds the contests of one item or pair, and so is no rater's."""
    both = Column.stack([layout.column("left"), layout.column("right")])
    counts = pd.DataFrame({"file": np.tile(file.codes, 2), "item": both.codes}).value_counts()
    rows = file.counts()[counts.index.get_level_values("file")]
    always = (
        counts[(counts >= rows) & (rows > 1)].reset_index().groupby("file")["item"].agg(frozenset)
    )
    return len(always) == len(file.values) and always.nunique() > 1


def _rows(layout: Layout) -> Rows:
    table, names, request = layout.table, layout.names, layout.request
    item = layout.column(next(role for role in ("item", "left", "winner") if role in names))
    nobody = Column(np.zeros_like(item.codes), objects([ONLY_RATER]), item.locate)
    rows = Rows(
        item=item,
        rater=joined_lists(layout.column("rater")) if "rater" in names else nobody,
        value=layout.column("rank" if layout.is_ranked else "winner"),
        expertise=layout.column("expertise") if "expertise" in names else None,
        from_file=table.from_file,
    )
    sided = layout.sided() if request.covariates else {}
    kept: dict[Hashable, Hashable] = {}
    for name in request.covariates:
        stem = str(name).removeprefix("left_").removeprefix("right_")
        if key(stem) in sided and not table.has(name):
            kept[f"left_{stem}"], kept[f"right_{stem}"] = sided[key(stem)]
        else:
            kept[name] = name
    ids = table.columns_of(*(names[role] for role in _IDS if role in names))
    request = replace(request, covariates=list(kept.values()), ignore=[*request.ignore, *ids])
    rows = with_extras(rows, table, request, usual=_CLUSTERS)
    return replace(rows, covariates={name: rows.covariates[own] for name, own in kept.items()})


def _read_pairs(layout: Layout, rows: Rows, ranking: Column | None, coding: Coding) -> Comparisons:
    names, log, sided = layout.names, layout.request.log, "left" in layout.names
    right, winner = layout.column("right" if sided else "loser"), rows.value
    tied = marked(layout.column("tie"))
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
    kept = answered(replace(rows, value=winner), "winner", coding, log)
    roles = ("left item", "right item") if sided else ("winner", "loser")
    ids = dict(zip(roles, (rows.item, right), strict=True))
    require_ids(ids | {"rater": rows.rater, "ranking": ranking}, kept)
    if sided:
        headings = names["left"], names["right"]
        outcome = read_outcomes(winner, (rows.item, right), headings, layout.words, kept, log)
    else:
        outcome = np.where(tied, TIE, LEFT)
        if found := [value for value in winner.values if key(value) in ("tie", "draw")]:
            log.doubts.append(
                f"{quoted(found[0])} in {winner.where(found[0])} was read as an item. If it means "
                f"a tie, give both items there, and mark the row in a column {option('tie')}."
            )
    count = layout.column("count") if "count" in names else None
    pairs = Pairs(rows, right, outcome, sided and layout.has_sides, ranking, count)
    return make_comparisons(pairs, kept, coding, log)


def _point_out_cluster(data: Comparisons, layout: Layout) -> None:
    """Mention the columns that may be prompts, where raters judge the same pairs again."""
    pair = (data.rater * data.n_items + data.left) * data.n_items + data.right
    if data.cluster or layout.request.cluster is not None or len(set(pair)) > 0.8 * len(pair):
        return
    table = layout.table.take(np.arange(min(len(layout.table.frame), 5_000)))
    free = [name for name in layout.free[:40] if table.names.count(name) == 1]
    if likely := [n for n in free if 2 < len(table.column(n).values) <= len(table.frame) / 2]:
        layout.request.log.notes.append(
            f"Raters judge the same pairs again. If one of {listed(likely)} is the prompt or task, "
            f"name it with {option('cluster')}."
        )
