"""Tables with several ratings in a row: a matrix, or groups such as Reviewer 1, Score 1."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable
from itertools import combinations

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError
from bayescal.core.wording import listed, option, quoted
from bayescal.data.coding.column import Column, meaning, objects
from bayescal.data.coding.numbers import looks_numeric, to_number
from bayescal.data.coding.rows import Rows
from bayescal.io.layouts.names import (
    SUMMARIES,
    choose_columns,
    could_be,
    named_column,
    surely_is,
    usual,
    with_extras,
)
from bayescal.io.layouts.wide_columns import (
    NOT_RATINGS,
    Columns,
    disagreement,
    matrix,
    rating_columns,
)
from bayescal.io.request import Request
from bayescal.io.table import FILE, Table, is_unnamed, key, n_combinations, parts_of

# What programs call the columns of a file that has no header, which may well be a long one.
_DEFAULT_STEMS = {"", "v", "x", "c", "f", "col", "column", "field", "var"}
_ITEM_STEMS = {"q", "question", "image", "case"}
_RESPONDENT = re.compile("(participant|respondent|worker)(id|code)?$")
_SPELLINGS = ("first|a", "second|b", "third|c", "fourth|d", "fifth|e", "sixth|f")


def read_wide(table: Table, request: Request) -> Rows | None:
    """Read a matrix of ratings. With no ``layout=``, give None unless it plainly is one."""
    chosen = _chosen_columns(table, request)
    ids_given = table.columns_of(request.item, request.rater)
    aside = [name for name in table.names if _is_aside(name, request) and name not in ids_given]
    if not (bare := table.without(aside)).names:
        return None
    side, id_name = _find_side(bare, request)
    repeats_ids = (request.question is not None or table.has(FILE)) and id_name is not None
    if request.layout is None and not (repeats_ids or _plainly_wide(bare, id_name)):
        return None
    table = _without_summary_rows(table, id_name, request)
    ids = _row_ids(table, id_name)
    _check_row_names(ids, side, request)
    stated = _expertise_column(table, request) if side == "rater" else None
    taken = table.columns_of(id_name, stated)
    names = [name for name in bare.names if name not in taken]
    columns = {n: table.column(n) for n in chosen} or rating_columns(table, names, side, request)
    if request.layout is None and len(columns) < 2:
        return None
    if not columns:
        raise DataError(f"No column holds {request.kind}s. {table.found()}")
    if request.wants_expertise and request.expertise is not None and stated is None:
        raise DataError(
            f"With a column for each rater there is no place for {option('expertise')}. Give "
            "each rating a row of its own, or each rater one."
        )
    _report(side, id_name, list(columns), request)
    if ignored := [name for name in aside if name not in table.columns_of(*request.reserved)]:
        request.log.notes.append(f"Ignored the columns {listed(dict.fromkeys(ignored))}.")
    if side == "item" and request.layout in (None, "wide") and request.item is None:
        _refuse_unclear_side(bare, id_name, ids, columns, request)

    filled = [np.flatnonzero(column.filled) for column in columns.values()]
    value = Column.stack([c.take(at) for c, at in zip(columns.values(), filled, strict=True)])
    row = np.concatenate(filled)
    heading = np.repeat(np.arange(len(columns)), list(map(len, filled)))
    across = Column(heading, objects(columns), value.locate)
    item, rater = (ids.take(row), across) if side == "item" else (across, ids.take(row))
    expertise = None if stated is None else table.column(stated).take(row)
    rows = Rows(item=item, rater=rater, value=value, expertise=expertise, from_file=table.from_file)
    return with_extras(rows, table, request, columns, row).take(np.argsort(row, kind="stable"))


def _chosen_columns(table: Table, request: Request) -> list[Hashable]:
    """Return the columns of ratings, where the user has listed them."""
    role = {"items-in-rows": "rater", "items-in-columns": "item"}.get(request.layout or "")
    if role is None or len(parts_of(request.named(role))) < 2:
        return []
    return table.columns_of(named_column(table, role, request.named(role)))


def _is_aside(name: Hashable, request: Request) -> bool:
    """Tell whether the user gave a column another use, or none. pandas numbers a name's repeats."""
    spellings = {key(name), key(re.sub(r"(?<=\D)\.\d+$", "", str(name)))}
    return not spellings.isdisjoint(map(key, request.ignore)) or key(name) in map(
        key, request.reserved
    )


def _refuse_unclear_side(
    table: Table, id_name: Hashable | None, ids: Column, columns: Columns, request: Request
) -> None:
    """Look for signs that the raters are in the rows, where no name says that the items are."""

    def named_as(role: str, names: Iterable[Hashable]) -> bool:
        stems = (re.sub(r"\d+", "", key(name)) for name in names)
        return all(
            surely_is(role, stem) or (role == "item" and stem in _ITEM_STEMS) for stem in stems
        )

    unread = [n for n in table.frame.columns.drop_duplicates(keep=False) if n not in columns]
    respondents = any(_RESPONDENT.match(key(n)) and _distinct(table.column(n)) for n in unread)
    settled = surely_is("item", id_name) or named_as("item", ids.values[:9])
    if named_as("rater", columns) or (settled and not respondents):
        return
    ordered = request.kind == "score"
    answers = (column.without_words(request.missing) for column in columns.values())
    cells = matrix(answers, as_codes=not ordered)
    in_rows, in_columns = (disagreement(c, ordered=ordered) for c in (cells, cells.T))
    width, height, sparse = len(columns), len(ids.codes), np.isnan(cells).mean() >= 0.3
    nameless = id_name is None or is_unnamed(id_name)
    broad = width > max(height, 5) if nameless else width >= max(10, 3 * height)
    flat = broad and not in_rows < 0.8 * in_columns
    agree_down = in_columns < (0.4 if ordered else 0.75) * in_rows
    agree_down &= width >= (4 if id_name is None else max(4, len(cells) / 2))
    agree_down &= width >= height or not sparse  # rules abstain, or always say the same
    by_name = respondents or named_as("item", columns) or named_as("rater", ids.values[:9])
    if flat or agree_down or by_name:
        raise DataError(
            f"The columns {listed(columns, 3)} may be raters, but it looks as if the raters are in "
            f"the rows. Set {option('layout')} to 'items-in-columns' if they are, and to "
            "'items-in-rows' if not."
        )


def _find_side(table: Table, request: Request) -> tuple[str, Hashable | None]:
    """Return what each row stands for, and the column that names it, if any does."""
    sides = {"items-in-rows": ["item"], "items-in-columns": ["rater"]}
    possible = sides.get(request.layout or "", ["item", "rater"])
    for side in possible:
        if (name := request.named(side)) is not None:
            return side, named_column(table, side, name)
    for side in possible:
        if found := [name for name in usual(side, table.names) if surely_is(side, name)]:
            return side, min(found, key=table.names.index)
    if "rater" in possible and table.has("Timestamp", "Email Address"):  # an online form's answers
        return "rater", table.find("Email Address")
    # A less certain name, such as "model" or "Grant", may as well head one rater's column.
    for name in table.names:
        for side in possible if name == table.names[0] else possible[:1]:
            if could_be(side, name) and (name == table.names[0] or _distinct(table.column(name))):
                return side, name
    if "rater" in possible and could_be("rater", last := table.names[-1]):
        ends = [_holds_names(table, name, request) for name in (table.names[0], last)]
        if ends == [False, True]:
            return "rater", last
    return possible[0], _unknown_id_column(table, request)


def _distinct(column: Column) -> bool:
    """Tell whether next to no value occurs twice."""
    return len(column.values) >= max(1, 0.75 * np.count_nonzero(~column.blank))


def _unknown_id_column(table: Table, request: Request) -> Hashable | None:
    first = table.names[0]
    if is_unnamed(first):
        following = table.names[1:2]
        return following[0] if following and _holds_names(table, following[0], request) else first
    if key(first) in ("id", "#"):
        return first
    if _numbered_alike(table.names):
        return None
    ends = (name for name in (first, table.names[-1]) if _holds_names(table, name, request))
    if (name := next(ends, None)) is not None:
        return name
    if is_unnamed(table.names[-1]) and not table.column(table.names[-1]).blank.any():
        return table.names[-1]
    column = table.column(first)
    numbers = np.array([to_number(value) for value in column.values])
    distinct = len(numbers) == len(column.codes) > 1 and (numbers % 1 == 0).all()
    if distinct and request.layout is not None and _index_is_default(table):
        raise DataError(
            f"The column {quoted(first)} could hold ids or {request.kind}s. If it holds ids, name "
            f"it with {option('item')} or {option('rater')}; if not, add a column 'item'."
        )
    return None


def _holds_names(table: Table, name: Hashable, request: Request) -> bool:
    """Tell whether a column's cells are all different words that no other column has."""
    column = table.column(name)
    if len(column.values) < np.count_nonzero(~column.blank) or not len(column.values):
        return False
    if any(map(looks_numeric, column.values)) or key(name) in NOT_RATINGS:
        return False
    single = table.frame.columns.drop_duplicates(keep=False)[:20]
    others = (table.column(other).values for other in single if other != name)
    answers = {meaning(v) for values in (*others, request.missing, request.order) for v in values}
    return answers.isdisjoint(map(meaning, column.values))


def _numbered_alike(names: list[Hashable]) -> bool:
    """Tell whether names run like ``A0, A1, A2``."""
    found = [re.fullmatch(r"(\D*)\d+", key(name)) for name in names]
    return all(found) and len({match[1] for match in found if match}) == 1


def _index_is_default(table: Table) -> bool:
    index = table.frame.index
    counts_rows = index.dtype.kind == "i" and index.min() == 0
    return table.first_row is not None or isinstance(index, pd.RangeIndex) or counts_rows


def _row_ids(table: Table, name: Hashable | None) -> Column:
    if name is not None:
        return table.column(name)
    index = table.frame.index.to_flat_index()
    labels = pd.Series(index if table.first_row is None else index - table.first_row)
    return Column.read(labels, lambda at: f"the index at position {at}", text=table.from_file)


def _plainly_wide(table: Table, id_name: Hashable | None) -> bool:
    """Rule out a long table whose columns have unusual names, or no names."""
    if id_name is not None and not is_unnamed(id_name):
        others = [name for name in table.names if name not in table.columns_of(id_name)]
        sure = surely_is("item", id_name) or surely_is("rater", id_name)
        return _distinct(table.column(id_name)) and (sure or not _has_id_pair(table, others))
    names = [name for name in table.names if name != id_name]
    if len(names) < 2 or any(surely_is("rater", n) for n in names) or _has_id_pair(table, names):
        return False
    first, second = table.column(names[0]), table.column(names[1])
    if id_name is not None or not _index_is_default(table):
        return _distinct(_row_ids(table, id_name))
    if key(names[0]).rstrip("0123456789") in _DEFAULT_STEMS:
        return bool(first.blank.any() and second.blank.any()) and table.first_row is None
    same_words = any(not looks_numeric(value) for value in {*first.values} & {*second.values})
    return _numbered_alike(names) or same_words or bool(first.blank.any() and second.blank.any())


def _has_id_pair(table: Table, names: list[Hashable]) -> bool:
    """Tell whether two columns repeat as items and raters do, yet hardly ever as a pair."""
    count = len(table.frame)
    columns = [table.column(name) for name in names[:10] if names.count(name) == 1]
    columns = [c for c in columns if not c.blank.any() and 1 < len(c.values) <= count / 2]
    for pair in combinations(columns, 2):
        # The repeats that chance would bring about; two raters who agree would have more.
        due = count * (count - 1) / 2 * np.prod([((c.counts() / count) ** 2).sum() for c in pair])
        if due >= 5 and count - n_combinations(*pair) <= min(due, count) / 20:
            return True
    return False


def _without_summary_rows(table: Table, id_name: Hashable | None, request: Request) -> Table:
    ids = _row_ids(table, id_name)
    ignored = set(map(key, request.ignore))
    named = ids.holds(lambda value: key(value) in ignored) if ignored else ids.blank & False
    header = (
        ids.holds(lambda value: value == id_name and not looks_numeric(value)) & table.from_file
    )
    # Only at the foot of the table, since "mean" may well be an item that was rated.
    summary = ids.holds(lambda value: key(value) in SUMMARIES)
    footer = np.zeros_like(summary)
    if summary.any():
        footer = summary | ids.holds(lambda value: key(value) in ("min", "max"))
        notes = np.all([table.column(n).blank for n in table.names if n != id_name], axis=0)
        footer &= np.logical_and.accumulate((footer | named | notes)[::-1])[::-1] & ~named
    if request.kind == "score" and (kept := summary & ~footer & ~named).any():
        request.log.doubts.append(
            f"The row {quoted(ids.cells()[kept][0])} was read as scores. If it sums up the "
            f"others, leave it out with {option('ignore')}."
        )
    request.log.drop(f"named in {option('ignore')}", named.sum())
    request.log.drop("a repeat of the header", header.sum())
    request.log.drop("a total or average", footer.sum())
    return table.where(~(named | header | footer))


def _check_row_names(ids: Column, side: str, request: Request) -> None:
    """Look for rows that are named as columns usually are."""
    rows = ids.compact().values
    names = [*rows[:5], *rows[5:][-5:]]
    if all(any(surely_is(role, name) for name in names) for role in ("item", "rater")):
        raise DataError(
            f"The rows are named {listed(names)}, so this looks like a long table on its side. "
            "Transpose it, or save JSON as one object for each rating (orient='records')."
        )
    if request.kind == "score" and (stated := [n for n in names if surely_is("expertise", n)]):
        request.log.doubts.append(
            f"The row {quoted(stated[0])} was read as one {side}'s scores. If it is not, leave it "
            f"out with {option('ignore')}."
        )


def _expertise_column(table: Table, request: Request) -> Hashable | None:
    if not request.wants_expertise:
        return None
    if request.expertise is not None:
        return named_column(table, "expertise", request.expertise)
    return next(iter(usual("expertise", table.names)), None)


def _report(side: str, id_name: Hashable | None, names: list[Hashable], request: Request) -> None:
    named = "numbered by position" if id_name is None else f"named in {quoted(id_name)}"
    request.log.notes.append(
        f"Read as a wide table: each row is one {side}, {named}, and the "
        f"{'raters' if side == 'item' else 'items'} are {listed(names)}."
    )
    if side == "item" and all(re.fullmatch(r"(score|rating|review)\d+", key(n)) for n in names):
        request.log.doubts.append(
            f"Each of {listed(names)} was taken for one rater. If different people fill a "
            "column, add who they were, as in 'Reviewer 1' beside 'Score 1'."
        )


def read_slots(table: Table, request: Request) -> Rows | None:
    """Read one rating from each numbered group of columns; None if there are no such groups."""
    slots = _find_slots(table, request)
    paired = [slot for slot in slots if {"rater", request.kind} <= slot.keys()]
    if len(paired) < 2 or _hold_answers([table.column(slot["rater"]) for slot in paired]):
        return None
    if all(_holds_prose(table.column(slot[request.kind])) for slot in paired):
        return None
    if lone := [
        slot[request.kind] for slot in slots if slot not in paired and request.kind in slot
    ]:
        raise DataError(f"The columns {listed(lone)} have no numbered column for their rater.")
    item = table.column(choose_columns(table, request, ["item"])["item"])
    example = listed(paired[0].values())
    request.log.notes.append(f"Read one rating from each numbered group of columns: {example}, ...")

    def stacked(role: str) -> Column:
        return Column.stack([table.column(slot.get(role, role + " (absent)")) for slot in paired])

    stated = request.wants_expertise and any("expertise" in slot for slot in paired)
    rows = Rows(
        item=Column.stack([item] * len(paired)),
        rater=stacked("rater"),
        value=stacked(request.kind),
        expertise=stacked("expertise") if stated else None,
        from_file=table.from_file,
    )
    used = [name for slot in slots for name in slot.values()]
    rows = with_extras(rows, table, request, used, np.tile(np.arange(len(item.codes)), len(paired)))
    return rows.take(np.flatnonzero(~(rows.rater.blank & rows.value.blank)))


def _hold_answers(raters: list[Column]) -> bool:
    """Tell whether columns such as ``annotator1`` often agree, as answers do and names cannot."""
    first, second = raters[0].cells(), raters[1].cells()
    both = ~(raters[0].blank | raters[1].blank)
    return bool((both & (first == second)).sum() > max(1, both.sum() / 5))


def _holds_prose(column: Column) -> bool:
    """Tell whether a column such as ``response1`` is what was rated: words that never recur."""
    unique = len(column.values) == np.count_nonzero(~column.blank) >= 8
    return bool(unique) and not any(map(looks_numeric, column.values))


def _find_slots(table: Table, request: Request) -> list[dict[str, Hashable]]:
    slots: dict[int | None, dict[str, Hashable]] = defaultdict(dict)
    unwanted = table.columns_of(request.item, *request.ignore, *request.reserved)
    for name in (name for name in table.names if name not in unwanted):
        before, number, after = _split(name)
        for role in request.kind, "expertise", "rater":
            # "Score 1" and "Reviewer 1 score" are values; "Reviewer 1 email" is a rater.
            if could_be(role, before + after if role == "rater" else after or before):
                slots[number].setdefault(role, name)
                break
    # A plain "Reviewer" and "Score" are the first group only if the numbers leave them that
    # place, as pandas does with "Score.1". Otherwise they may be the lead and the average.
    plain = slots.pop(None, {})
    by_pandas = any(str(name).endswith(".1") for name in slots.get(1, {}).values())
    vacant = by_pandas or (2 in slots and 1 not in slots)
    first = vacant and {"rater", request.kind} <= plain.keys()
    return [plain, *slots.values()] if first else list(slots.values())


def _split(name: Hashable) -> tuple[str, int | None, str]:
    """Cut a name at its number, which may be written ``2``, ``2nd``, ``second`` or ``B``."""
    text = re.sub(r"\b(\d)(st|nd|rd|th)\b", r"\1", str(name).casefold().replace("_", " "))
    for number, spelling in enumerate(_SPELLINGS, start=1):
        if not re.search(r"\d", text):  # the e of "Reviewer 1 e-mail" is no number
            text = re.sub(rf"\b({spelling})\b", str(number), text)
    found = re.fullmatch(r"(\D*)(\d{1,3})(\D*)", key(text))
    return (found[1], int(found[2]), found[3]) if found else (key(name), None, "")
