"""Tables of comparisons: which columns hold what, and what a cell says of the winner."""

import re
from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from bayescal.core.errors import DataError
from bayescal.core.types import Codes, Mask
from bayescal.core.wording import counted, listed, option, quoted
from bayescal.data.coding.column import Column, as_text, meaning, tidy, without_point
from bayescal.data.coding.log import Log
from bayescal.data.comparisons import LEFT, RIGHT, TIE
from bayescal.io.layouts.names import ask, named_column, usual
from bayescal.io.layouts.rankings import holds_rankings
from bayescal.io.table import Table, key

type Names = dict[str, Hashable]

_USUAL = {
    "winner": "winner winnerid won chosen candidatechosen preferred better selected",
    "loser": "loser loserid lost rejected notchosen candidatenotchosen worse",
    "outcome": "winner winnerid outcome result label choice chosen preferred preference vote "
    "selected verdict answer",
    "tie": "tie tied istie draw isdraw winnertie",
    "count": "count",
    "rank": "rank place position ranking",
    "ranking": "rankingid ranking",
}
_TALLIES = ("n", "wins", "votes", "games", "times", "frequency", "freq", "weight")
# The endings of two columns that hold the sides, and the beginnings that settle any doubt.
_SIDES = ("left", "right"), ("a", "b"), ("1", "2"), ("first", "second"), ("home", "away")
_STEMS = ("", "item", "model", "system", "player", "team", "option", "candidate", "id")
_TIES = "tie tied draw equal same both neither bothbad bothgood tiebothbad tiebothgood = "
_YES, _NO = ("1", "true", "yes", "y", "x", "tie", "draw"), ("0", "false", "no", "n")


def choose_columns(
    table: Table, named: Mapping[str, Hashable], reserved: Sequence[Hashable]
) -> Names:
    """Find the columns of one of the layouts, then any rater and expertise."""
    names = {role: named_column(table, role, name) for role, name in named.items()}
    if len(set(names.values())) < len(names):
        options = " and ".join(map(option, names))
        raise DataError(f"{options} must name different columns, not {listed(names.values())}.")

    def free() -> list[Hashable]:
        taken = table.columns_of(*names.values(), *reserved)
        return [name for name in table.names if name not in taken]

    def guess(role: str, like: str = "") -> bool:
        if role not in names:
            known = _USUAL[like or role].split() if role in _USUAL else None
            if known is None:
                found = usual(role, free())
            else:
                found = [name for word in known for name in free() if key(name) == word][:1]
            if len(found) > 1:
                raise ask(role, found)
            names.update(dict.fromkeys([role] * len(found), next(iter(found), None)))
        return role in names

    ranked, sided = names.keys() & {"item", "rank"}, names.keys() & {"left", "right"}
    if sum(map(bool, (ranked, sided, "loser" in names))) > 1 or (ranked and "winner" in names):
        raise DataError(f"These options are of different layouts: {listed(named)}. {_ADVICE}")
    if not (ranked or sided or "loser" in names):
        names |= _sides(free())
    if names.keys() & {"left", "right"}:
        missing = [side for side in ("left", "right") if side not in names]
        names |= {side: found for side in missing if (found := table.find(side)) in free()}
        complete = {"left", "right"} <= names.keys()
        complete = complete and (guess("winner", "outcome") or bool(marks(table, names)))
    elif not ranked and (guess("winner") | guess("loser")):
        complete = {"winner", "loser"} <= names.keys()
    else:
        guess("rank")
        whole = None if ranked else names.get("rank", names.get("ranking"))
        if complete := whole is not None and holds_rankings(table.column(whole)):
            names.pop("rank", None)
            names["ranking"] = whole
        else:
            complete = "rank" in names and guess("item")
    if not complete:
        raise DataError(f"Found no columns of comparisons. {table.found()} {_ADVICE}")
    of_pairs = ["tie", "count"]
    if is_ranked(names) and (unused := [role for role in of_pairs if role in names]):
        raise DataError(f"{option(unused[0])} serves for pairs, not for rankings.")
    for role in of_pairs * (not is_ranked(names)) + ["ranking", "rater", "expertise"]:
        guess(role)
    return names


def is_ranked(names: Names) -> bool:
    """Tell whether these are the columns of rankings, and not of pairs."""
    return not names.keys() & {"left", "winner"}


def doubt_tallies(unread: Sequence[Hashable], log: Log) -> None:
    """Point out a column that may say how many comparisons each row stands for."""
    if found := [name for name in unread if key(name) in _TALLIES]:
        log.doubts.append(
            f"Each row was read as one comparison. If {quoted(found[0])} says how often it "
            f"happened, name it with {option('count')}; if not, list it in {option('covariates')}."
        )


_ADVICE = (
    f"Name {option('winner')} and {option('loser')}; or {option('left')}, {option('right')} and "
    f"{option('winner')}; or, for rankings, {option('item')} and {option('rank')}, or "
    f"{option('ranking')} for cells such as 'x > y > z'. For ranks with a column for each item, "
    "give Comparisons.from_scores the result of read_scores(best='low')."
)


def _sides(names: Sequence[Hashable]) -> Names:
    by_key = {key(name): name for name in names}
    found = {
        (stem, text, other)
        for left, right in _SIDES
        for text in by_key
        for stem, other in (
            (text.removesuffix(left), text.removesuffix(left) + right),
            (text.removeprefix(left), right + text.removeprefix(left)),
        )
        if stem != text and other in by_key and not stem.startswith("winner")
    }
    best = sorted(pair for pair in found if pair[0] in _STEMS) or sorted(found)
    if len({pair[1] for pair in best}) > 1 and best[0][0]:
        raise ask("left", [by_key[left] for _, left, _ in best])
    if not best or (best[0][0] not in _STEMS and by_key.keys() & set(_USUAL["loser"].split())):
        return {}
    return {"left": by_key[best[0][1]], "right": by_key[best[0][2]]}


def sided_columns(table: Table, names: Names, name: Hashable) -> dict[Hashable, Hashable]:
    """Find each side's column of a covariate, such as ``length_a`` and ``length_b``."""
    roles = ("left", "right") if "left" in names else ("winner", "loser")
    if roles[1] not in names or table.has(name):
        return {}
    name = re.sub("^(left|right)_", "", str(name))
    left, right = (_words(names[role]) for role in roles)
    own = tuple("".join(w for w in a if w not in b) for a, b in ((left, right), (right, left)))
    usual = _SIDES if "left" in names else [roles]
    affixes = [own, ("".join(left), "".join(right))]
    affixes += [pair[::-1] if own[::-1] in usual else pair for pair in usual]
    for pair in filter(all, affixes):
        for form in "{name} {side}", "{side} {name}":
            found = [table.find(form.format(name=name, side=side)) for side in pair]
            if None not in found:
                return dict(zip((f"left_{name}", f"right_{name}"), found, strict=True))
    return {}


def _words(name: Hashable) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", str(name))]


def marks(table: Table, names: Names) -> list[Hashable]:
    """Return the columns such as ``winner_model_a`` that mark the side that won, if both exist."""
    found = [table.find(f"winner {names[side]}") for side in ("left", "right")]
    return [] if None in found else found


def marked(column: Column) -> Mask:
    """Read a column of yes and no, in which a blank is no."""
    if odd := [v for v in column.compact().values if meaning(v) not in (*_YES, *_NO)]:
        raise DataError(
            f"{quoted(odd[0])} in {column.where(odd[0])} should be 1 or 0, or true or false."
        )
    return column.holds(lambda value: meaning(value) in _YES)


def read_outcomes(
    winner: Column,
    sides: tuple[Column, Column],
    names: Names,
    words: Sequence[Hashable] | None,
    kept: Mask,
    log: Log,
) -> Codes:
    """Read a column of winners, all by their ids or all by their sides."""
    by_word = _by_word(winner, names, words)
    by_id = np.where(by_word == TIE, TIE, -1)
    numbers: dict[str, int] = {}
    left, right, won = (_numbered(column, numbers) for column in (*sides, winner))
    if words is None:
        by_id = np.select([won == left, won == right], [LEFT, RIGHT], by_id)
    # An item that meets itself is dropped later, whoever is said to have won.
    unread = [(found < 0) & kept & (left != right) for found in (by_id, by_word)]
    uses_ids = words is None and unread[0].sum() <= unread[1].sum()
    if (bad := unread[0] if uses_ids else unread[1]).any():
        at = int(bad.argmax())
        cells = [quoted(column.cells()[at]) for column in (winner, *sides)]
        other = "a tie" if uses_ids and by_word[at] >= 0 else "a known word for a side or a tie"
        raise DataError(
            f"The winner {cells[0]} in {winner.locate(at)} is neither {cells[1]} nor {cells[2]}, "
            f"nor {other} ({counted(int(bad.sum()), 'such row')} in all). Correct it; or list your "
            f"words for left, right and a tie in {option('outcomes')}, or for no answer in "
            f"{option('missing')}."
        )
    # A winner that no side explains proves that they are ids. The reverse may be a slip of the pen.
    proven = words is not None or (uses_ids and unread[1].any())
    if not proven and ((by_id >= 0) & (by_word >= 0) & (by_id != by_word) & kept).any():
        log.doubts.append(
            "Some winners could be items or sides, and were read as "
            f"{'items' if uses_ids else 'sides'}. To read sides, list their words in "
            f"{option('outcomes')}; to read items, check that each winner is one of its row's two."
        )
    return by_id if uses_ids else by_word


def _numbered(column: Column, numbers: dict[str, int]) -> Codes:
    """Number cells by their text, since a column that also holds "tie" turns 7 into "7"."""
    texts = (as_text(without_point(tidy(value))) for value in column.values)
    return np.array([*(numbers.setdefault(text, len(numbers)) for text in texts), -1])[column.codes]


def _by_word(winner: Column, names: Names, words: Sequence[Hashable] | None) -> Codes:
    if words is not None and len(words) < 2:
        raise DataError(f"{option('outcomes')} lists the words for left, right and any ties.")
    known = dict.fromkeys(_TIES.split(), TIE)
    if words is None:
        own = [(key(names["left"]), key(names["right"]))]
        sides = [("left", "right"), ("a", "b"), ("modela", "modelb"), ("first", "second")]
        for left, right in [*sides, ("l", "r"), ("home", "away"), *own]:
            known |= {left: LEFT, right: RIGHT}
        if "away" in key(names["right"]):
            known = {word: side for word, side in known.items() if len(word) > 1}
            known |= {"h": LEFT, "d": TIE, "a": RIGHT}
    stated = dict(
        zip(map(meaning, words or ()), [LEFT, RIGHT, *[TIE] * len(words or ())], strict=False)
    )
    found = [stated.get(meaning(value), known.get(key(value), -1)) for value in winner.values]
    return np.array([*found, -1])[winner.codes]
