"""Which columns of a wide table hold ratings, and which only describe or sum up its rows.

A column is left out if its name or its words say that it holds none. If only a pattern that
independent ratings do not show says so, the table is refused, unless its layout was given. In a
matrix of cells, a blank is NaN.
"""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cache
from itertools import combinations
from typing import Any

import numpy as np

from bayescal.core.errors import DataError
from bayescal.core.types import Floats, Mask
from bayescal.core.wording import listed, option, quoted
from bayescal.data.coding.column import Column, meaning
from bayescal.data.coding.log import RECIPES
from bayescal.data.coding.numbers import looks_numeric, to_number
from bayescal.io.layouts.names import CLUSTERS, SUMMARIES, could_be, surely_is, words_of
from bayescal.io.request import Request
from bayescal.io.table import Table, is_unnamed, key

type Columns = dict[Hashable, Column]

_BACKGROUND = {"age", "gender", "sex", "duration", "seconds", "time", "year", "years"}
_ABOUT = _BACKGROUND | {"experience", "tenure", "height", "income", "education", "months"}
_ABOUT |= {"minutes", "length", "words", "tokens", "count", "num", "semester", "cost", "price"}
_ABOUT |= {"hours", "weight", "cohort", "birth", "wave", "condition"}
_RESULTS = {"final", "consensus", "majority", "decision", "result", "outcome", "adjudicated"}
_POOLED = _RESULTS | {"overall", "combined", "merged", "aggregate", "aggregated", "agreed"}
_POOLED |= {"resolved", "reconciled", "plurality", "mv"}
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
_MOST_ROWS, _MOST_COLUMNS = 1000, 30  # for the searches whose cost grows faster than the table
_SCALE_TOPS = np.array([3, 4, 5, 7, 10, 100])


def rating_columns(table: Table, names: list[Hashable], side: str, request: Request) -> Columns:
    """Pick the columns of ratings among `names`, and report the rest. `side` is what a row is."""
    named = [name for name in names if _describes(name, table, side, request)]
    results = [name for name in names if words_of(name) & _POOLED and name not in named]
    if side == "item" and len(results) < (len(names) - len(named)) / 2:  # not "Ada's decision"
        named += results
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if unclear := [name for name in repeated if name not in named]:
        raise DataError(
            f"Several columns are named {listed(unclear, 40)}. List in {option('ignore')} those "
            "that hold no ratings, and give the others a name each."
        )
    whole = {name: table.column(name) for name in names if name not in repeated}
    columns = {name: column.without_words(request.missing) for name, column in whole.items()}
    unnamed = {name: columns.pop(name) for name in list(columns) if is_unnamed(name)}
    if side == "item":
        _refuse_vote_counts(columns, named, request)
    plain = {name: column for name, column in columns.items() if name not in named}
    fitting = _fitting(plain, side, request)
    remarks = [name for name in plain if name not in fitting and words_of(name) & _REMARKS]
    if len(fitting) < (1 if request.layout else 2):
        return {name: whole[name] for name in plain} if request.layout else {}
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
    return {name: whole[name] for name, c in plain.items() if name in fitting or not len(c.values)}


def _across(side: str) -> tuple[str, str]:
    return ("rater", "items-in-rows") if side == "item" else ("item", "items-in-columns")


def stop(found: str, columns: Sequence[Hashable], side: str, request: Request) -> None:
    """Refuse what is likely to be misread or, if the layout was given, warn of it."""
    role, layout = _across(side)
    if columns:
        ignored = ",".join(map(str, [*request.ignore, *columns]))
        found += f". To leave them out, set {option('ignore')} to {ignored!r}"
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
        averages = bool(words_of(name) & (SUMMARIES | _POOLED) and (own % 1 > 0).any())
        averages = averages or exact_summary(numbers, last_only=True) is not None
        return bool(inside.any() and (inside | np.isnan(own)).all() and not averages)
    answers = {meaning(value) for other in fitting.values() for value in other.values}
    codes = matrix([*fitting.values(), column], as_codes=True)
    follows = worked_out(codes[:, -1], codes[:, :-1], 1, ordered=False)
    valid = np.mean([meaning(value) in answers for value in column.values]) > 0.5
    return bool(valid and not (follows and words_of(name) & _POOLED))


def _fitting(columns: Columns, side: str, request: Request) -> Columns:
    """Keep the columns that hold numbers or, where answers are words, the words that others do."""
    answers = {name: set(map(meaning, c.values)) for name, c in columns.items()}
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
        if (
            len(answers[name]) == 1
            and column.blank.mean() > 0.2
            and len(numeric) > len(columns) / 2
        ):
            return name in numeric  # a rule may be the only one to name its class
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
    run = shares_of_a_total(numbers, fewest)
    if run or (sum(plain) > 1 and oppose(numbers[:, plain])):
        found = (
            f"The columns {listed(list(numeric)[run or slice(None)])} share out a total, as vote "
            f"counts do. Such columns do not say who voted, so give each vote a row. {RECIPES[:-1]}"
        )
        stop(found, (), "item", request)


def _refuse_grid(names: list[Hashable], request: Request) -> None:
    """Stop at names such as ``rude_1, rude_2, spam_1, spam_2``, which cross two things."""
    for cut in r"(.*?\D)[\W_]*(\d+)", r"(.+)[\W_]+(.+)", r"(.+?)[\W_]+(.+)", r"(.+[a-z])([A-Z].*)":
        parts = [split.groups() for name in names if (split := re.fullmatch(cut, str(name)))]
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
    same, far = constant(codes), above_the_rest(numbers, 5, 3)
    # Items differ more than raters do.
    unlike = far | above_the_rest(numbers, 0.5 if side == "item" else 2, 8)
    unlike |= off_the_scale(numbers) | by_design(numbers)
    if request.kind == "label":
        full = np.isnan(codes).mean(axis=0) < 0.2  # unlike a rule that names one class or abstains
        unlike = full & (unlike | own_answers(codes, 0.5 if side == "item" else 0.0))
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
    at = exact_summary(numbers) if scores or side == "item" else None
    # Where classes are 0 and 1, a sum of rare 1s is itself mostly a class.
    if at is not None and (scores or not np.isin(np.nan_to_num(numbers[:, at]), [0, 1]).all()):
        found = f"The column {quoted(names[at])} is the mean or the sum of others"
        stop(found, [names[at]], side, request)
    elif scores and exact_summary(numbers.T, last_only=True) is not None:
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
    varying = np.flatnonzero(~constant(cells))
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
            if what := worked_out(own, rest, bar, ordered=ordered):
                return names[at], what
    return None


def exact_summary(numbers: Floats, *, last_only: bool = False) -> int | None:
    """Find a column that is the mean or the sum of the others, or a weighted sum of some."""
    used = np.flatnonzero(~constant(numbers) | last_only)
    numbers = numbers[:, used]
    filled = ~np.isnan(numbers)
    sums, counts = np.nansum(numbers, axis=1), filled.sum(axis=1)
    for at in range(len(used))[-1 if last_only else 0 :]:
        rows = filled[:, at] & (counts > 2)
        own = numbers[rows, at]
        total = sums[rows] - own
        mean = total / (counts[rows] - 1)
        if len(own) < 3 or not (spread := np.nanstd(numbers[rows], axis=1).mean()):
            continue
        # Whole numbers can agree by chance; fractions, or many rows, hardly do.
        telling = len(own) >= 8 or np.count_nonzero(mean % 1) >= 2 or (own > 1.9 * mean).sum() >= 5
        tolerance = min(0.051, spread / 4)
        if telling and any(np.allclose(own, to, rtol=0, atol=tolerance) for to in (mean, total)):
            return int(used[at])
    full = np.flatnonzero(filled.mean(axis=0) > 0.5)
    whole = numbers[:, full][filled[:, full].all(axis=1)][:_MOST_ROWS]
    if last_only or not 3 <= len(full) <= min(_MOST_COLUMNS, len(np.unique(whole, axis=0)) - 4):
        return None
    for at in reversed(range(len(full))):
        others = np.delete(whole, at, axis=1)
        weights = np.linalg.lstsq(others, whole[:, at])[0]
        fits = np.abs(others @ weights - whole[:, at]).max() < min(0.07, whole[:, at].std() / 10)
        if fits and weights.min() > -0.02 and np.count_nonzero(weights > 0.05) > 1:
            return int(used[full[at]])
    return None


def worked_out(own: Floats, others: Floats, bar: float, *, ordered: bool) -> str | None:
    """Name what `own` always is of the `others`, if a rater's chance of that is below `bar`."""
    rows = np.flatnonzero(~np.isnan(own) & ((~np.isnan(others)).sum(axis=1) > 1))[:_MOST_ROWS]
    if len(rows) < max(6, min(len(own), _MOST_ROWS) * 0.75) or not np.ptp(own[rows]):
        return None
    own, others = own[rows], others[rows, :_MOST_COLUMNS]
    # In each row, a rater would give this value about as often as the others do.
    near = np.abs(others - own[:, None]) <= (np.nanstd(others) / 4 if ordered else 0)
    chance = (near.sum(axis=1) + 0.5) / ((~np.isnan(others)).sum(axis=1) + 0.5)
    for name, values, tolerance in _statistics(others, ordered=ordered):
        decided = ~np.isnan(values)
        if (np.abs(own - values) <= tolerance)[decided].all() and chance[decided].prod() < bar:
            return name
    return None


def _statistics(cells: Floats, *, ordered: bool) -> Iterator[tuple[str, Any, float]]:
    votes = (cells[:, :, None] == cells[:, None, :]).sum(axis=2)
    top = votes.max(axis=1)
    tied = (votes == top[:, None]).sum(axis=1) > top
    if not ordered:
        yield "majority", np.where(tied, np.nan, cells[range(len(cells)), votes.argmax(axis=1)]), 0
        return
    low, high = np.nanmin(cells, axis=1), np.nanmax(cells, axis=1)
    step = 0.5 if np.nanmax(cells % 1) == 0 else 0
    yield from (("median", np.nanmedian(cells, 1), 0), ("average", np.nanmean(cells, 1), step))
    yield from (("highest", high, 0), ("lowest", low, 0), ("range", high - low, 1e-9))
    yield from (("agreement", 1.0 * (high == low), 0), ("disagreement", 1.0 * (high > low), 0))
    for ddof in 0, 1:
        yield "standard deviation", np.nanstd(cells, axis=1, ddof=ddof), 0.051


def shares_of_a_total(numbers: Floats, fewest: int) -> slice | None:
    """Find adjacent columns that divide a total among them, as the votes for each class do."""
    width = numbers.shape[1]
    runs = combinations(range(width + 1), 2) if width <= _MOST_COLUMNS else [(0, width)]
    numbers = numbers[:_MOST_ROWS]
    for run in (slice(*ends) for ends in runs if len(numbers) >= 6):
        part = numbers[:, run]
        # Among many columns of few rows and values, some do so by chance.
        telling = part.shape[1] == width or len(part) * np.log2(len(np.unique(part))) >= 12
        if telling and np.count_nonzero(part.var(axis=0) > 0) >= fewest and part.min() >= 0:
            total, apart = part.sum(axis=1), part.var(axis=0).sum()
            stated = (numbers == total[:, None]).all(axis=0).any()
            if total.var() < (apart if stated else 1e-3 * apart) and part[:, 0].var() > 0:
                return run
    return None


def oppose(numbers: Floats) -> bool:
    """Tell whether the columns tend to fall as each other rises, where raters rise together."""
    if numbers.min() != 0 or numbers.max() <= 1 or len(numbers) < 6:
        return False
    together, apart = numbers.sum(axis=1).var(), numbers.var(axis=0).sum()
    # Counts thin out from 0 upward, and every item has some vote.
    few = (numbers <= numbers.max() / 8).mean(axis=0)
    skewed = numbers.max() >= 4 and few.mean() >= 1 / 3 and few.min() >= 0.2
    if skewed and numbers.any(axis=1).all():
        return bool(together < apart)
    return bool(len(numbers) >= 10 and together < 0.5 * apart)


def constant(cells: Floats) -> Mask:
    """Mark the columns that hold one value, in every row of three or more."""
    return (cells == cells[0]).all(axis=0) & (len(cells) >= 3)


def above_the_rest(numbers: Floats, ranges: float, fewest: int) -> Mask:
    """Mark the columns of `fewest` numbers or more that lie so many `ranges` above most others."""
    counts = np.count_nonzero(~np.isnan(numbers), axis=0)
    used = np.flatnonzero(counts)
    middle = np.nanmedian(numbers[:, used], axis=0)
    order, middle = used[np.argsort(middle)], np.sort(middle)
    low = np.minimum.accumulate(np.nanmin(numbers[:, order], axis=0))[:-1]
    high = np.maximum.accumulate(np.nanmax(numbers[:, order], axis=0))[:-1]
    varying = np.cumsum(~constant(numbers)[order])
    below = (np.arange(len(low)) > 0) & (varying[:-1] >= varying[-1:] / 2)
    gaps = np.flatnonzero(below & (high > low) & (middle[1:] > high + ranges * (high - low)))
    marked = np.isin(np.arange(len(counts)), order[gaps[0] + 1 :] if len(gaps) else [])
    return marked & (counts >= fewest)


def off_the_scale(numbers: Floats) -> Mask:
    """Mark a column that is mostly above a usual scale's top, which the others keep to."""
    marked = np.zeros(numbers.shape[1], dtype=bool)
    tops = np.fmax.reduce(numbers, axis=0, initial=-np.inf)
    at = int(tops.argmax())
    own, rest = numbers[~np.isnan(numbers[:, at]), at], np.delete(tops, at)
    if len(own) >= 6 and len(rest) >= 2:
        top = _SCALE_TOPS[(rest.max() > 0.7 * _SCALE_TOPS) & (rest.max() <= _SCALE_TOPS)]
        marked[at] = len(top) and (own > top[0]).mean() >= 0.4 and own.max() >= 1.6 * top[0]
    return marked


def by_design(numbers: Floats) -> Mask:
    """Mark the columns that run in a cycle, or split the rows in two where others grade them."""
    count = len(numbers)
    distinct = 1 + (np.diff(np.sort(numbers, axis=0), axis=0) > 0).sum(axis=0)
    marked = np.zeros(len(distinct), dtype=bool)
    for period in range(2, min(count // 2, count - 8, 10) + 1):
        marked |= (distinct == period) & (numbers[period:] == numbers[:-period]).all(axis=0)
    if count >= 10 and np.median(distinct) >= 4:
        lower = (numbers == np.fmin.reduce(numbers, axis=0)).mean(axis=0)
        marked |= (distinct == 2) & (abs(lower - 0.5) < 0.35) & (numbers <= 2).all(axis=0)
    return marked & (marked.mean() < 0.5)


def disagreement(cells: Floats, *, ordered: bool) -> float:
    """Measure how much two cells of one row differ, on average."""
    gaps = np.concatenate([(cells[:, n:] - cells[:, :-n]).ravel() for n in (1, 2, 3)])
    gaps = gaps[~np.isnan(gaps)]
    return float(np.mean(gaps**2 if ordered else gaps != 0)) if len(gaps) >= 30 else np.nan


def own_answers(codes: Floats, most_shared: float) -> Mask:
    """Mark the few columns whose answers the main group of columns does not give."""
    cells = np.nan_to_num(codes, nan=-1).astype(int)
    gives = np.zeros((cells.shape[1], cells.max() + 2), dtype=bool)
    gives[np.arange(cells.shape[1]), cells] = True
    gives[:, -1] = False
    typical = gives[np.argmax(gives @ gives.sum(axis=0) / np.maximum(gives.sum(axis=1), 1))]
    shared = gives[gives @ typical].sum(axis=0) > 1
    counts = np.count_nonzero(cells >= 0, axis=0)
    own = (shared[cells].sum(axis=0) <= most_shared * counts) & (counts >= 6)
    return own & (own.mean() <= 0.5)
