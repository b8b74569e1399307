"""Which columns of a wide table hold ratings, and which only describe or sum up its rows.

A column is left out if its name or its words say that it holds none. If only its pattern does,
the table is refused, unless the user has said which side the items are on.
"""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from functools import cache

import numpy as np

from bayescal.core.errors import DataError
from bayescal.core.types import Floats, Mask
from bayescal.core.wording import listed, option, quoted
from bayescal.data.coding.column import Column, meaning
from bayescal.data.coding.log import RECIPES
from bayescal.data.coding.numbers import looks_numeric, to_number
from bayescal.io.layouts import patterns
from bayescal.io.layouts.names import CLUSTERS, SUMMARIES, could_be, surely_is, words_of
from bayescal.io.request import Request
from bayescal.io.table import Table, is_unnamed, key

type Columns = dict[Hashable, Column]

_BACKGROUND = {"age", "gender", "sex", "duration", "seconds", "time", "year", "years"}
_ABOUT = _BACKGROUND | {"experience", "tenure", "height", "income", "education", "months"}
_ABOUT |= {"minutes", "length", "words", "tokens", "count", "num", "semester", "cost", "price"}
_RESULTS = {"final", "consensus", "majority", "decision", "result", "outcome", "adjudicated"}
_CONFIDENCE = {"confidence", "expertise"}
_REMARKS = {"comment", "comments", "note", "notes", "reason", "reasoning"}
NOT_RATINGS = (SUMMARIES | _RESULTS | _BACKGROUND | set(CLUSTERS)) | {
    *("title", "abstract", "description", "comment", "comments", "note", "notes", "remarks"),
    *("author", "authors", "keywords", "date", "timestamp", "track", "section", "panel", "group"),
    *("status", "rank", "ranking", "finalscore", "finallabel", "majorityvote", "agreement"),
    *("gold", "goldlabel", "truth", "truelabel", "groundtruth", "index", "budget", "amount"),
    *("range", "spread", "minimum", "maximum", "batch", "fold", "split", "pages", "length"),
}
_CELLS_JUDGED = 1_000_000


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
        _refuse_vote_counts(columns, named, request)
    plain = {name: column for name, column in columns.items() if name not in named}
    fitting = _fitting(plain, side, request)
    remarks = [name for name in plain if name not in fitting and words_of(name) & _REMARKS]
    if len(fitting) < (1 if request.layout else 2):
        return plain if request.layout else {}
    _refuse_nameless(fitting, unnamed, request)

    others = plain | {name: c for name, c in unnamed.items() if name != table.names[0]}
    unfit = [n for n, c in others.items() if len(c.values) and not (n in fitting or n in remarks)]
    if not request.multilabel:
        strays, unlike = _stray_columns(fitting, side, request, cluttered=_is_cluttered(columns))
        unfit += strays
        fitting = {name: column for name, column in fitting.items() if name not in strays}
        _refuse_summaries(fitting, side, request)
        if unlike:
            stop(f"The columns {listed(unlike)} are unlike the others", unlike, side, request)
    if side == "item" and request.question is None:
        _refuse_grid(list(fitting), request)
    if named or remarks:
        request.log.notes.append(f"Left out the columns {listed(dict.fromkeys(named + remarks))}.")
    valid = [n for n in named if n in columns and _may_rate(n, columns[n], fitting, request)]
    role, layout = _across(side)
    for left, why in (
        (unfit, "which do not look like"),
        (valid, "for their names, though they hold"),
    ):
        if left:
            request.log.doubts.append(
                f"Left out the columns {listed(left)}, {why} {request.kind}s. If that is right, "
                f"list them in {option('ignore')}; if not, list every {role}'s column in "
                f"{option(role)}, with {option('layout')} {layout!r}."
            )
    return {name: c for name, c in plain.items() if name in fitting or not len(c.values)}


def _across(side: str) -> tuple[str, str]:
    return ("rater", "items-in-rows") if side == "item" else ("item", "items-in-columns")


def stop(found: str, columns: Sequence[Hashable], side: str, request: Request) -> None:
    """Refuse what is likely to be misread or, if the layout was given, warn of it."""
    role, layout = _across(side)
    if columns:
        found += f". To leave them out, set {option('ignore')} to {','.join(map(str, columns))!r}"
    if request.layout in ("items-in-rows", "items-in-columns"):
        request.log.doubts.append(f"{found}. They were read as {role}s.")
        return
    raise DataError(f"{found}. If they are {role}s, set {option('layout')} to {layout!r}.")


def matrix(columns: Iterable[Column], *, as_codes: bool = False) -> Floats:
    """Put a sample of rows side by side, as numbers or as codes of what they mean."""
    columns = list(columns)
    step = 1 + len(columns) * len(columns[0].codes) // _CELLS_JUDGED
    codes: dict[str, int] = {}

    @cache
    def number(value: object) -> float:
        return codes.setdefault(meaning(value), len(codes)) if as_codes else to_number(value)

    cells = [np.array([*map(number, c.values), np.nan])[c.codes[::step]] for c in columns]
    return np.where(np.abs(cells) < 1e100, cells, np.nan).T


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
    follows = patterns.worked_out(codes[:, -1], codes[:, :-1], 1, ordered=False)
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


def _refuse_vote_counts(columns: Columns, named: list[Hashable], request: Request) -> None:
    """Stop at columns that count the votes for each class or grade."""
    numeric = {n: c for n, c in columns.items() if len(c.values) and not c.blank.any()}
    numeric = {n: c for n, c in numeric.items() if all(map(looks_numeric, c.values))}
    if len(numeric) < (fewest := 2 if request.kind == "label" else 3):
        return
    numbers, plain = matrix(numeric.values()), [name not in named for name in numeric]
    run = patterns.shares_of_a_total(numbers, fewest)
    if run or (sum(plain) > 1 and patterns.oppose(numbers[:, plain])):
        found = (
            f"The columns {listed(list(numeric)[run or slice(None)])} share out a total, as vote "
            f"counts do. Such columns do not say who voted, so give each vote a row. {RECIPES[:-1]}"
        )
        stop(found, (), "item", request)


def _refuse_grid(names: list[Hashable], request: Request) -> None:
    """Stop at names such as ``rude_1, rude_2, spam_1, spam_2``, which cross two things."""
    for cut in r"(.+?)[\W_]*(\d+)", r"(.+)[\W_]+(.+)", r"(.+?)[\W_]+(.+)", r"(.+[a-z])([A-Z].*)":
        parts = [found.groups() for name in names if (found := re.fullmatch(cut, str(name)))]
        first, second = (Counter(part[at] for part in parts) for at in range(2))
        crossed = len(parts) >= 0.8 * max(len(names), len(first) * len(second), 5)
        if crossed and min(len(first), len(second), *first.values(), *second.values()) > 1:
            found = (
                f"The columns cross {listed(first, 4)} with {listed(second, 4)}, as if there were "
                "one for each question, or criterion, and rater. Give each answer a row, with its "
                f"question in a column named by {option('question')}. {RECIPES[:-1]}"
            )
            stop(found, (), "item", request)
            return


def _odd_names(names: Sequence[Hashable], among: Mask) -> Mask | None:
    """Mark the names that break a series such as ``Q1, Q2``; None if too many `among` do."""
    shapes = np.array([re.sub(r"\d+", "0", str(name)) for name in names])
    ((shape, alike),) = Counter(shapes).most_common(1)
    odd = shapes != shape
    return odd if alike > max(1, int((odd & among).sum())) else None


def _stray_columns(
    columns: Columns, side: str, request: Request, *, cluttered: bool
) -> tuple[list[Hashable], list[Hashable]]:
    """Return the columns that two signs speak against, and those that one does."""
    names = np.fromiter(columns, dtype=object)
    numbers, codes = matrix(columns.values()), matrix(columns.values(), as_codes=True)
    same, far = patterns.constant(codes), patterns.above_the_rest(numbers, 5, 3)
    # Items differ more than raters do.
    unlike = far | patterns.above_the_rest(numbers, 0.5 if side == "item" else 2, 8)
    unlike |= patterns.off_the_scale(numbers) | patterns.by_design(numbers)
    if request.kind == "label":
        full = np.isnan(codes).mean(axis=0) < 0.2  # unlike a rule that names one class or abstains
        unlike |= full & patterns.own_answers(codes, 0.5 if side == "item" else 0.0)
    elif (fractional := (numbers * 4 % 1 > 0).any(axis=0)).sum() == 1 and len(names) > 3:
        unlike |= fractional & ~(numbers > 1).any(axis=0)
    personal = np.array([bool(words_of(name) & _ABOUT) for name in names])
    personal &= personal.mean() < 0.5
    suspect = unlike | same | personal
    series = _odd_names(list(columns), ~suspect)
    odd = np.zeros_like(suspect) if series is None else series
    # Amid a platform's settings, the ratings are the series of names, or else the plain columns.
    clutter = cluttered & (suspect if series is None else odd)
    ordinary = ~(suspect | clutter)
    inner = np.maximum.accumulate(ordinary) & np.maximum.accumulate(ordinary[::-1])[::-1]
    stray = ~inner & (clutter | (unlike & (odd | personal))) & (ordinary.sum() > 1)

    # A rater may well be constant or odd, so it takes a name or a place unlike the others' too.
    fewest = 5 if series is not None else 8 if request.kind == "score" else np.inf
    signs = unlike | (same & (side == "item") & (len(codes) >= fewest))
    signs &= ~inner if series is None else odd
    if side == "rater":
        signs |= odd & (np.count_nonzero(~odd) > 2) & ~(inner & ~_at_an_end(odd))
    signs |= personal | (far & (request.kind == "score"))
    return names[stray].tolist(), names[signs & ~stray].tolist()


def _at_an_end(marked: Mask) -> Mask:
    return np.minimum.accumulate(marked) | np.minimum.accumulate(marked[::-1])[::-1]


def _refuse_summaries(columns: Columns, side: str, request: Request) -> None:
    """Stop at a column, or a last row, that was worked out from others."""
    names, scores = list(columns), request.kind == "score"
    numbers = matrix(columns.values())
    at = patterns.exact_summary(numbers) if scores or side == "item" else None
    # Where classes are 0 and 1, a sum of rare 1s is itself mostly a class.
    if at is not None and (scores or not np.isin(np.nan_to_num(numbers[:, at]), [0, 1]).all()):
        found = f"The column {quoted(names[at])} is the mean or the sum of others"
        stop(found, [names[at]], side, request)
    elif scores and patterns.exact_summary(numbers.T, last_only=True) is not None:
        found = f"The last row is the mean or the sum of the others. Name it in {option('ignore')}"
        stop(found, (), side, request)
    elif side == "item" and len(names) > 2 and (result := _result_among(columns, request)):
        found = f"The column {quoted(result[0])} is the others' {result[1]} in every row"
        stop(found, result[:1], side, request)


def _result_among(columns: Columns, request: Request) -> tuple[Hashable, str] | None:
    """Return a column that follows the others too closely for a rater, and what it is of them."""
    names, width, numbers = list(columns), len(columns), matrix(columns.values())
    ordered = request.kind == "score" and not np.isnan(numbers).all()
    cells = numbers if ordered else matrix(columns.values(), as_codes=True)
    varying = np.flatnonzero(~patterns.constant(cells))
    odd = _odd_names(names, np.ones(width, dtype=bool))
    wordy = [any(could_be(request.kind, word) for word in words_of(name)) for name in names]
    # Results tend to come last, or else first, and to be named unlike the raters.
    for at, bar in {width - 3: 1e-4, width - 2: 1e-4, 0: 1e-3, width - 1: 0.05}.items():
        if odd is not None and not odd[at]:
            continue
        bar = 0.5 if odd is not None or (wordy[at] and sum(wordy) == 1) else bar
        # One result may be followed by more, so it is compared with the columns before it too.
        for others in varying[varying != at], varying[(varying < at) & (at > 2)]:
            own, rest = cells[:, at], cells[:, others]
            if what := patterns.worked_out(own, rest, bar, ordered=ordered):
                return names[at], what
    return None
