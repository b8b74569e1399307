"""Tables of comparisons: which columns hold what.

Every layout is brought to one of three: a winner and a loser; a left item, a right item and the
winner; or rankings.
"""

import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bayescal.core.errors import DataError
from bayescal.core.wording import listed, option
from bayescal.data.coding.column import Column, as_text, objects
from bayescal.data.coding.log import RECIPES
from bayescal.data.coding.numbers import cell_numbers, looks_numeric, to_number
from bayescal.data.coding.pairs import SIDES, Words, holds_verdicts, is_marked, marked, own_words
from bayescal.data.comparisons import OUTCOMES
from bayescal.io.layouts.names import HEADER, ask, named_column, usual, words_of
from bayescal.io.questions import entries_of
from bayescal.io.request import Request
from bayescal.io.table import Table, is_unnamed, key

type Names = dict[str, Hashable]

_USUAL = {
    "winner": "winner winnerid won chosen candidatechosen preferred better selected best bestitem "
    "bestoption",
    "loser": "loser loserid lost rejected notchosen candidatenotchosen worse worst worstitem "
    "worstoption",
    "outcome": "winner winnerid outcome result label choice chosen preferred preference vote "
    "selected verdict answer",
    "tie": "tie tied istie draw isdraw winnertie ties draws",
    "count": "count",
    "rank": "rank place position ranking",
    "ranking": "rankingid ranking",
}
# What the two sides' columns are called without their a and b, where they hold the items.
_ITEMS = re.compile("(item|model|system|player|team|option|candidate|generator)?(id|name)?")
_WINS = ("winner", "win", "wins", "won", "votes", "count")
_RANKS = ("rank", "place")
_MERITS = ("score", "points", "goals", "grade", "rating", "mark", "reward")
_NO_JUDGES = {"gold", "truth", "expected", "correct", "loser", "order", "position", "side", "shown"}
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth")
_ADVICE = (
    f"Name {option('winner')} and {option('loser')}; or {option('left')}, {option('right')} and "
    f"{option('winner')}; or, for rankings, {option('item')} and {option('rank')}, "
    f"{option('ranking')} for cells such as 'x > y > z', or just {option('item')} with each item's "
    "column of ranks. For scores, give Comparisons.from_scores the result of read_scores."
)


@dataclass
class Layout:
    """A table with the column of each role, and any `words` that its winners are written in.

    Columns that are made here have their role in brackets as their name, and those that they were
    made from are `spent`.
    """

    table: Table
    request: Request
    words: Words | None
    names: Names = field(default_factory=dict)
    has_sides: bool = True
    spent: Sequence[Hashable] = ()

    @property
    def is_ranked(self) -> bool:
        """Whether the rows are of rankings, and not of pairs."""
        return not self.names.keys() & {"left", "winner"}

    @property
    def free(self) -> list[Hashable]:
        """The columns that have no use so far."""
        request = self.request
        taken = self.table.columns_of(*self.names.values(), *request.reserved, *request.ignore)
        taken += self.spent
        return [name for name in self.table.names if name not in taken and not is_unnamed(name)]

    def column(self, role: str) -> Column:
        """Code the column of a role. It is all blank if there is none."""
        return self.table.column(self.names.get(role))

    def guess(self, role: str, like: str = "") -> bool:
        """Give a role the free column of a usual name, and tell whether it now has one."""
        if role not in self.names:
            if role in _USUAL:
                free = {key(name): name for name in self.free}
                found = [free[word] for word in _USUAL[like or role].split() if word in free][:1]
            elif len(found := usual(role, self.free)) > 1:
                raise ask(role, found)
            self.names |= dict.fromkeys([role] * len(found), next(iter(found), None))
        return role in self.names

    def make(self, table: Table, spent: Sequence[Hashable], note: str, **cells: Any) -> None:
        """Go on with `table` and new columns for these roles. `note` has a place for `spent`."""
        self.spent = spent
        self.table = table.with_columns({f"({role})": each for role, each in cells.items()})
        self.names |= {role: f"({role})" for role in cells}
        self.request.log.notes.append(note.format(listed(spent)))

    def sided(self) -> dict[str, tuple[Hashable, Hashable]]:
        """Find the columns that each side has, such as ``length_a`` and ``length_b``, by stem."""
        roles = ("left", "right") if "left" in self.names else ("winner", "loser")
        if not self.names.keys() >= set(roles):
            return {}
        left, right = (words_of(self.names[role]) for role in roles)
        whole = key(self.names[roles[0]]), key(self.names[roles[1]])
        usual_marks = SIDES if "left" in self.names else (roles,)
        marks = [whole, *usual_marks]
        if len(left - right) == len(right - left) == 1:
            own = (*left - right, *right - left)
            marks = [whole, own, *(p[::-1] if own[::-1] in SIDES else p for p in usual_marks)]
        shared = "|".join(sorted(left & right))
        names = [
            n for n in self.table.names if n not in self.table.columns_of(*self.names.values())
        ]
        found: dict[str, tuple[Hashable, Hashable]] = {}
        for stem, one, other in _paired(names, marks):
            found = {stem: (one, other), re.sub(f"^({shared})", "", stem): (one, other)} | found
        return found


def find_layout(table: Table, named: Names, words: Words | None, request: Request) -> Layout:
    """Find the columns of one of the layouts, then any rater and expertise."""
    layout = Layout(table, request, words)
    names, winner = layout.names, named.get("winner")
    # The winner may be named by the stem of a number that each side has.
    stem = None if winner is None or "loser" in named or table.has(winner) else winner
    names |= {r: named_column(table, r, n) for r, n in named.items() if stem is None or n != stem}
    if len(set(names.values())) < len(names):
        options = " and ".join(map(option, names))
        raise DataError(f"{options} must name different columns, not {listed(names.values())}.")
    ranked, sided = names.keys() & {"item", "rank"}, names.keys() & {"left", "right"}
    if sum(map(bool, (ranked, sided, "loser" in names))) > 1 or (ranked and winner is not None):
        raise DataError(f"These options are of different layouts: {listed(named)}. {_ADVICE}")
    layout.guess("rater")
    if not (ranked or sided or "loser" in names):
        names |= _sides(layout.free)
    if names.keys() & {"left", "right"}:
        names |= {s: n for s in ("left", "right") if s not in names and (n := table.find(s))}
        complete = names.keys() >= {"left", "right"} and _find_winner(layout, stem)
    elif not ranked and (layout.guess("winner") | layout.guess("loser")):
        complete = names.keys() >= {"winner", "loser"} and _with_items_shown(layout)
    else:
        complete = _find_rankings(layout, named=bool(ranked))
    if not complete and stem is not None:
        named_column(table, "winner", stem)
    if not (complete or (not sided and winner is None and _with_ballots(layout, named))):
        raise DataError(
            f"Found no columns of comparisons. {table.found()} {HEADER} {_ADVICE} {RECIPES}"
        )
    if layout.is_ranked and (unused := names.keys() & {"tie", "count"}):
        raise DataError(f"{option(min(unused))} serves for pairs, not for rankings.")
    for role in ["tie", "count"] * (not layout.is_ranked) + ["ranking"]:
        layout.guess(role)
    if request.wants_expertise:
        layout.guess("expertise")
    return layout


def _paired(
    names: Sequence[Hashable], marks: Sequence[tuple[str, ...]]
) -> Iterator[tuple[str, Hashable, Hashable]]:
    """Yield the columns whose names differ only by a pair of marks, with the rest of the name."""
    by_key = {key(name): name for name in names}
    for left, right in marks:
        for text, name in by_key.items():
            for found in re.finditer(re.escape(left), text):
                before, after = text[: found.start()], text[found.end() :]
                if before + right + after in by_key:
                    yield before + after, name, by_key[before + right + after]


def _sides(names: Sequence[Hashable]) -> Names:
    found = sorted(_paired(names, SIDES), key=lambda pair: pair[0])
    found = [pair for pair in found if not re.search("win|won|loser|rank|(?<!re)place", pair[0])]
    best = [pair for pair in found if _ITEMS.fullmatch(pair[0])]
    # The same columns once more, with a number, are further comparisons.
    again = [p for p in found if best and re.fullmatch(rf"{key(best[0][1])}\d+", key(p[1]))]
    losers = {*map(key, names)} & set(_USUAL["loser"].split())
    if losers and (not best or min(losers).startswith("worst")):
        return {}
    if len(best := best + again or found) > 1 and (best[0][0] or again):
        raise DataError(
            f"The left item could be any of {listed(dict.fromkeys(pair[1] for pair in best), 40)}. "
            f"Name one with {option('left')} and its opponent with {option('right')}, or several "
            f"that make one id. If a row holds several comparisons, give each a row. {RECIPES}"
        )
    return {"left": best[0][1], "right": best[0][2]} if best else {}


def _find_winner(layout: Layout, stem: Hashable | None) -> bool:
    """Find what says which side won: one column, one for each judge, or a number for each side."""
    names, sided = layout.names, layout.sided()
    if stem is not None:
        return key(stem) in sided and _from_numbers(layout, key(stem), *sided[key(stem)])
    if "winner" in names:
        columns = layout.table.columns_of(names["winner"])
        return len(columns) == 1 or _from_judges(layout, columns)
    top = replace(layout, table=layout.table.take(np.arange(min(len(layout.table.frame), 200))))
    sides, own = (top.column("left"), top.column("right")), (names["left"], names["right"])
    verdicts = {
        name: outcome
        for name in layout.free
        if "rater" not in names and not words_of(name) & _NO_JUDGES
        if (outcome := holds_verdicts(top.table.column(name), sides, own, layout.words)) is not None
    }
    if layout.guess("winner", "outcome"):
        first = verdicts.get(names["winner"])
        if rivals := [n for n, other in verdicts.items() if 0.5 < np.mean(other == first) < 1]:
            raise DataError(
                f"The winner could be any of {listed([names['winner'], *rivals])}. Name one with "
                f"{option('winner')} or, if each is a judge's, list them all there."
            )
        return True
    if len(verdicts) > 1:
        return _from_judges(layout, list(verdicts))
    if layout.table.has("wins", "losses"):
        return _from_numbers(layout, "wins", *layout.table.columns_of("wins", "losses"))
    for known in (*_WINS, *_RANKS, *_MERITS):
        for found in sorted(sided, key=len):
            if re.fullmatch(f"(n|num|total|final|overall)?{known}", found):
                return _from_numbers(layout, known, *sided[found])
    stems = f" If the side with the higher number won, give one of {listed(sided)}." * bool(sided)
    raise DataError(
        f"Found no column that says who won. {layout.table.found()} Name it, or one for each "
        f"judge, with {option('winner')}.{stems} {RECIPES}"
    )


def _from_judges(layout: Layout, judges: list[Hashable]) -> bool:
    if "rater" in layout.names:
        raise DataError(f"With a column of raters, {option('winner')} names one column.")
    table, judge, cells = layout.table.melted(judges)
    layout.make(
        table, judges, "Read each of {} as one rater's verdicts.", rater=judge, winner=cells
    )
    return True


def _from_numbers(layout: Layout, stem: str, *names: Hashable) -> bool:
    """Read each side's mark, count of wins, rank or score."""
    table, outcomes = layout.table, objects([*OUTCOMES, None])
    columns = [table.column(name) for name in names]
    layout.words = own_words("left,right")
    if stem in _WINS:
        layout.guess("tie")
        columns.insert(1, layout.column("tie"))
        names += (layout.names.pop("tie"),) if "tie" in layout.names else ()
        if stem == "winner" or all(map(is_marked, columns)):
            marks = np.array([marked(column) for column in columns])
            if (once := marks.sum(axis=0) <= 1).all():
                winner = outcomes[np.select(list(marks), [0, 1, 2], -1)]
                layout.make(table, names, "Read {} as marks of the winner.", winner=winner)
                return True
            if stem == "winner":
                raise DataError(
                    f"Two outcomes are marked by {columns[0].locate(int(once.argmin()))}."
                )
        table = table.take(np.arange(len(table.frame)).repeat(3))
        counts = np.column_stack([np.where(c.blank, 0, c.cells()) for c in columns]).ravel()
        winner = np.resize(outcomes[:3], len(counts))
        layout.make(table, names, "Read {} as counts of wins.", winner=winner, count=counts)
        layout.has_sides = False
        return True
    left, right = (_numbers(column, layout.request) for column in columns)
    lead = np.sign(left - right) * (-1 if stem in _RANKS else 1)
    note = f"The side with the {'lower' if stem in _RANKS else 'higher'} of {{}} won."
    layout.make(table, names, note, winner=outcomes[np.nan_to_num(1 - lead, nan=-1).astype(int)])
    return True


def _numbers(column: Column, request: Request) -> Any:
    numbers = cell_numbers(column, "result", request.missing, request.decimal)
    if (numbers == -1).any() and not ((numbers < 0) & (numbers != -1)).any():
        raise DataError(
            f"The -1 in {column.locate(int((numbers == -1).argmax()))} seems to mean no answer. "
            f"List it in {option('missing')}, or add a column of winners."
        )
    return numbers


def _with_items_shown(layout: Layout) -> bool:
    """Where the best and the worst were picked from more items, add the pairs that this implies."""
    table = layout.table
    top = replace(layout, table=table.take(np.arange(min(len(table.frame), 200))))
    ends = [*zip(top.column("winner").cells(), top.column("loser").cells(), strict=True)]

    single = [name for name in layout.free if table.names.count(name) == 1]
    cells = {name: top.table.column(name).cells() for name in single}
    names = [n for n in single if any(c is not None and c in e for c, e in zip(cells[n], ends))]  # noqa: B905
    series = [n for n in single if re.fullmatch(r"(item|option|choice|candidate)(\d+|.)", key(n))]
    if len(series) > 2 and set(names) <= set(series):
        names = series
    if len(names) > 2:
        rows = np.column_stack([table.column(name).cells() for name in names]).tolist()
    else:
        lists = [n for n in single if re.fullmatch("items|options|choices|shown|tuple", key(n))]
        if not (names := lists[:1]):
            return True
        rows = [entries_of(cell, split=True) for cell in table.column(names[0]).cells()]
    pairs = []
    best, worst = (layout.column(role).cells() for role in ("winner", "loser"))
    for at, row in enumerate(rows):
        items = {as_text(item): item for item in row if item is not None}
        picked = {as_text(pick) for pick in (best[at], worst[at]) if pick is not None}
        if not picked <= items.keys():
            raise DataError(
                f"{listed(names)} seem to hold the items shown, but lack the pick in "
                f"{layout.column('winner').locate(at)}. Write the best and the worst as ids or, if "
                f"these are not the items, list them in {option('ignore')}."
            )
        middle = [items[item] for item in items if item not in picked] * (len(picked) == 2)
        pairs += [(at, best[at], item) for item in (worst[at], *middle)]
        pairs += [(at, item, worst[at]) for item in middle]
    row, winner, loser = map(objects, zip(*pairs, strict=True))
    note = "The best beat, and the worst lost to, each other item of {}."
    layout.make(table.take(row.astype(int)), names, note, winner=winner, loser=loser, ranking=row)
    return True


def _find_rankings(layout: Layout, *, named: bool) -> bool:
    """Find a row for each ranked item, or make them of cells such as ``x > y = z``."""
    names = layout.names
    layout.guess("rank")
    whole = None if named else names.get("rank", names.get("ranking"))
    if whole is None or not _holds_rankings(column := layout.table.column(whole)):
        return "rank" in names and layout.guess("item")
    column = column.without_words(layout.request.missing)
    parsed = [*map(_places, column.values), []]
    layout.request.log.drop("no ranking", column.blank.sum())
    places = [(at, *place) for at, code in enumerate(column.codes) for place in parsed[code]]
    row, item, rank = map(objects, zip(*places, strict=True) if places else [()] * 3)
    note = "Read each cell of {} as a ranking, best first."
    layout.make(
        layout.table.take(row.astype(int)), [whole], note, item=item, rank=rank, ranking=row
    )
    return True


def _holds_rankings(column: Column) -> bool:
    """Tell whether the cells list items, as some must, and are no plain ranks."""
    lists = column.holds(lambda v: re.search(",.*," if looks_numeric(v) else "[>=;|,]", str(v)))
    return bool(lists.sum() > column.holds(looks_numeric)[~lists].sum())


def _places(cell: Any) -> list[tuple[Any, int]]:
    """Return the items of one ranking, each with its rank."""
    if isinstance(cell, str) and not cell.startswith("[") and re.search("[>=]", cell):
        tiers = [[item.strip() for item in tier.split("=")] for tier in re.split(">+", cell)]
    else:
        tiers = [[entry] for entry in entries_of(cell, split=True)]
    return [(item, rank) for rank, tier in enumerate(tiers) for item in tier]


def _with_ballots(layout: Layout, named: Mapping[str, Hashable]) -> bool:
    """Read a ranking from each row, which has a column for each place or for each item."""
    for role in layout.names.keys() - named.keys() - {"rater"}:
        del layout.names[role]
    table = layout.table.with_columns({"(row)": np.arange(len(layout.table.frame))})
    places = {name: place for name in layout.free if (place := _place(name)) is not None}
    if len(places) > 2 and "item" not in named:
        table, name, item = table.melted(names := list(places))
        rank, note = objects(map(places.get, name)), "Read {} as places, best first."
    else:
        names = table.columns_of(named.get("item")) or _columns_of_ranks(layout)
        if len(names) < 2:
            return False
        table, name, rank = table.melted(names, blanks=True)
        item = objects(
            re.sub(r"(?s)^.*\[(.+)\]$", r"\1", n) if isinstance(n, str) else n for n in name
        )
        rank, note = objects(map(_as_rank, rank)), "Read {} as ranks, with the lowest as the best."
    layout.make(table, names, note, item=item, rank=rank, ranking=table.frame["(row)"].to_numpy())
    return True


def _place(name: Hashable) -> int | None:
    found = re.fullmatch(r"(rank|choice|place|pref|preference)?(\w+?)(choice|place)?", key(name))
    if found and found[2] in _ORDINALS:
        return _ORDINALS.index(found[2]) + 1
    number = found and re.fullmatch(r"(\d+)" + ("(?:st|nd|rd|th)" + "?" * bool(found[1])), found[2])
    return int(number[1]) if number else None


def _as_rank(cell: Any) -> Any:
    return (isinstance(cell, str) and _place(cell)) or cell


def _columns_of_ranks(layout: Layout) -> list[Hashable]:
    """Return the columns of small numbers, if nearly every row holds 1, 2, 3... once each."""
    free = [n for n in layout.free if layout.table.names.count(n) == 1 and not usual("item", [n])]
    missing = layout.request.missing
    columns = {n: layout.table.column(n).without_words(missing).map(_as_rank) for n in free}
    numbers = {
        n: np.array([*map(to_number, c.values), np.nan])[c.codes] for n, c in columns.items()
    }
    names = [n for n in free if np.fmax.reduce(numbers[n], initial=np.nan) <= len(free)]
    ranks = np.sort([numbers[name] for name in names], axis=0).T
    whole = (ranks == np.arange(len(names)) + (0 not in ranks)) | np.isnan(ranks)
    return names if len(names) > 1 and whole.all(axis=1).mean() >= 0.7 else []
