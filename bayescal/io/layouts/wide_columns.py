"""Which columns of a wide table hold ratings, and which only describe or sum up its rows."""

from collections import Counter
from collections.abc import Hashable

import numpy as np

from bayescal.core.errors import DataError
from bayescal.core.wording import listed, option
from bayescal.data.coding.column import Column, meaning
from bayescal.data.coding.numbers import looks_numeric
from bayescal.io.layouts import patterns
from bayescal.io.layouts.extras import CLUSTERS
from bayescal.io.layouts.names import SUMMARIES, could_be, surely_is, words_of
from bayescal.io.layouts.wide_checks import (
    BACKGROUND,
    Columns,
    doubt_summaries,
    doubt_unlike,
    how_to_choose,
    matrix,
    refuse_vote_counts,
    stray_columns,
)
from bayescal.io.request import Request
from bayescal.io.table import Table, is_unnamed, key

_RESULTS = {"final", "consensus", "majority", "decision", "result", "outcome"}
_CONFIDENCE = {"confidence", "expertise"}
_REMARKS = {"comment", "comments", "note", "notes", "reason", "reasoning"}
NOT_RATINGS = (SUMMARIES | _RESULTS | BACKGROUND | set(CLUSTERS)) | {
    *("title", "abstract", "description", "comment", "comments", "note", "notes", "remarks"),
    *("author", "authors", "keywords", "date", "timestamp", "track", "section", "panel", "group"),
    *("status", "rank", "ranking", "finalscore", "finallabel", "majorityvote", "agreement"),
    *("gold", "goldlabel", "truth", "truelabel", "groundtruth", "index", "budget", "amount"),
    *("range", "spread", "minimum", "maximum"),
}


def rating_columns(table: Table, names: list[Hashable], side: str, request: Request) -> Columns:
    """Pick the columns of ratings among `names`, and report the rest. `side` is what a row is."""
    named = [name for name in names if _describes(name, table, side, request)]
    results = [name for name in names if words_of(name) & _RESULTS and name not in named]
    if side == "item" and len(results) < (len(names) - len(named)) / 2:  # not "Ada's decision"
        named += results
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if unclear := [name for name in repeated if name not in named]:
        raise DataError(
            f"Several columns are named {listed(unclear, 40)}. List in {option('ignore')} those "
            "that hold no ratings, and give the others a name each."
        )
    columns = {name: table.column(name) for name in names if name not in repeated}
    unnamed = {name: columns.pop(name) for name in list(columns) if is_unnamed(name)}
    if side == "item":
        refuse_vote_counts(columns, named, request)
    plain = {name: column for name, column in columns.items() if name not in named}
    fitting = _fitting(plain, side, request)
    remarks = [name for name in plain if name not in fitting and words_of(name) & _REMARKS]
    if len(fitting) < (1 if request.layout else 2):
        return plain if request.layout else {}
    _refuse_nameless(fitting, unnamed, request)

    others = plain | {name: c for name, c in unnamed.items() if name != table.names[0]}
    unfit = [n for n, c in others.items() if len(c.values) and not (n in fitting or n in remarks)]
    if not request.multilabel:
        strays, unlike = stray_columns(fitting, side, request, cluttered=_is_cluttered(columns))
        unfit += strays
        fitting = {name: column for name, column in fitting.items() if name not in strays}
        result = doubt_summaries(fitting, side, request)
        doubt_unlike([name for name in unlike if name != result], side, request)
    if named or remarks:
        request.log.notes.append(f"Left out the columns {listed(dict.fromkeys(named + remarks))}.")
    valid = [n for n in named if n in columns and _may_rate(n, columns[n], fitting, request)]
    for left, why in (
        (unfit, "which do not look like"),
        (valid, "for their names, though they hold"),
    ):
        if left:
            request.log.doubts.append(
                f"Left out the columns {listed(left)}, {why} {request.kind}s. If that is right, "
                f"list them in {option('ignore')}; if not, {how_to_choose(side)}."
            )
    return {name: c for name, c in plain.items() if name in fitting or not len(c.values)}


def _describes(name: Hashable, table: Table, side: str, request: Request) -> bool:
    """Tell whether a column's name says that it is about the row, and no one's ratings."""
    if key(name) in ("min", "max", "grant"):  # people, unless Min stands beside Max
        return key(name) != "grant" and table.has("min", "max")
    if key(name) in NOT_RATINGS or could_be("expertise", name):
        return True
    if surely_is("rater", name) or surely_is(request.kind, name):
        return True
    if side == "rater":
        return key(name) in ("id", "name") or key(name).startswith(("email", "username"))
    return could_be("item", name) or bool(words_of(name) & (SUMMARIES | _CONFIDENCE))


def _may_rate(name: Hashable, column: Column, fitting: Columns, request: Request) -> bool:
    """Tell whether a column that is left out for its name could, by its cells, hold ratings."""
    if key(name) in SUMMARIES or words_of(name) & _CONFIDENCE or not len(column.values):
        return False
    numbers = matrix([*fitting.values(), column])
    if request.kind == "score" and not np.isnan(numbers[:, :-1]).all():
        own, others = numbers[:, -1], numbers[:, :-1]
        inside = (own >= np.nanmin(others) - 1) & (own <= np.nanmax(others) + 1)
        averages = bool(words_of(name) & (SUMMARIES | _RESULTS) and (own % 1 > 0).any())
        averages = averages or patterns.exact_summary(numbers, last_only=True) is not None
        return bool(inside.any() and (inside | np.isnan(own)).all() and not averages)
    answers = {meaning(value) for other in fitting.values() for value in other.values}
    codes = matrix([*fitting.values(), column], as_codes=True)
    follows = patterns.chance_of_consensus(codes, -1, ordered=False) < 1
    valid = np.mean([meaning(value) in answers for value in column.values]) > 0.5
    return bool(valid and not (follows and words_of(name) & _RESULTS))


def _fitting(columns: Columns, side: str, request: Request) -> Columns:
    """Keep the columns that hold numbers or, where answers are words, the words that others do."""
    missing = set(map(meaning, request.missing))
    answers = {name: set(map(meaning, c.values)) - missing for name, c in columns.items()}
    numeric = {name for name, given in answers.items() if any(map(looks_numeric, given))}
    users = Counter(answer for given in answers.values() for answer in given)
    shared = {answer for answer, n in users.items() if n > 1} | set(map(meaning, request.order))
    remarks = {name for name in columns if words_of(name) & _REMARKS}
    stated = {answer for name in columns.keys() - remarks for answer in answers[name]}

    def fits(name: Hashable, column: Column) -> bool:
        if not answers[name] or request.multilabel:
            return len(column.values) > 0
        if name in remarks and side == "item":  # such as a model with "reasoning" in its name
            valid = [a in stated or (name in numeric and looks_numeric(a)) for a in answers[name]]
            return bool(np.mean(valid) > 0.5)
        if request.kind == "score" and numeric and not request.order:
            # A lone word in a sparse column is a rater's "COI", to be refused by name later.
            return name in numeric or (len(answers[name]) == 1 and bool(column.blank.any()))
        if side == "rater" and len(answers[name]) < len(column.codes):
            return True  # an item may have classes that no other has; names would all differ
        common = column.holds(lambda value: meaning(value) in shared).sum()
        return bool(common and (len(answers[name]) <= 20 or common >= column.counts().sum() / 5))

    return {name: column for name, column in columns.items() if fits(name, column)}


def _is_cluttered(columns: Columns) -> bool:
    """Tell whether numbers stand among words and numbers that never change, as settings do."""
    fixed = [c.values[0] for c in columns.values() if len(c.values) == 1 and not c.blank.any()]
    return len(fixed) > 2 and 0 < sum(map(looks_numeric, fixed)) < len(fixed)


def _refuse_nameless(columns: Columns, unnamed: Columns, request: Request) -> None:
    answers = {meaning(value) for column in columns.values() for value in column.values}
    if not any(map(looks_numeric, columns)) and answers.issuperset(map(meaning, columns)):
        raise DataError(
            f"The header {listed(columns)} looks like a row of {request.kind}s. Add a header that "
            "names the raters."
        )
    for column in unnamed.values():
        counts_rows = len(column.values) == len(column.codes)
        if not counts_rows and answers.intersection(map(meaning, column.values)):
            place = column.locate(int((~column.blank).argmax()))
            raise DataError(f"A column has no name, but {place} holds a {request.kind}. Name it.")
