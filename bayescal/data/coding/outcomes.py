"""What a cell says of who won: an item's id, a side, a grade of preference or a probability."""

import re
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from bayescal.core.errors import DataError
from bayescal.core.types import Codes, Mask
from bayescal.core.wording import counted, listed, option, quoted
from bayescal.data.coding.column import Column, meaning
from bayescal.data.coding.log import Log
from bayescal.data.coding.numbers import to_number
from bayescal.data.comparisons import LEFT, OUTCOMES, RIGHT, TIE
from bayescal.data.ids import id_text

#: The outcome of each of the user's own words, by its meaning.
type Words = dict[str, int]
#: The names of the left and the right column.
type Headings = tuple[Hashable, Hashable]

#: What tells the names of two sides apart.
SIDES = ("left", "right"), ("a", "b"), ("1", "2"), ("first", "second"), ("home", "away")
_TIES = {"tie", "tied", "draw", "equal", "equally", "same", "both", "neither", "bothbad", "="}
_TIES |= {"bothgood", "tiebothbad", "tiebothgood"}
_UNDECIDED = {"no", "none", "not", "unsure", "unclear", "t", "cannot", "similar", "even", "neutral"}
_FILLERS = {"much", "slightly", "somewhat", "clearly", "significantly", "strongly", "better", "is"}
_FILLERS |= {"win", "wins", "prefer", "preferred", "model", "response", "answer", "output"}
_YES, _NO = ("1", "true", "yes", "y", "x", "tie", "draw"), ("0", "false", "no", "n")


def own_words(outcomes: Any) -> Words | None:
    """Read ``outcomes=``: the words for the left, for the right, then any for a tie.

    An entry may be a list of words, or a text with ``|`` between them.
    """
    if outcomes is None:
        return None
    if isinstance(outcomes, Mapping) and outcomes.keys() <= set(OUTCOMES):
        outcomes = [outcomes.get(name, ()) for name in ("left", "right", "tie")]
    entries = outcomes.split(",") if isinstance(outcomes, str) else outcomes
    groups = [
        e.split("|") if isinstance(e, str) else list(e) if isinstance(e, Iterable) else [e]
        for e in (entries if isinstance(entries, Iterable) else ())
    ]
    flat = [word for group in groups for word in group]
    words = {meaning(w): (LEFT, RIGHT, TIE)[min(at, 2)] for at, g in enumerate(groups) for w in g}
    if len(groups) < 2 or len(words) < len(flat) or "" in words:
        raise DataError(f"{option('outcomes')} lists different words for left, right and any ties.")
    # A list in the order of a scale would make wins into ties.
    said = {word: _outcome(word, ("", "")) for word in words}
    ties = [word for word in words if words[word] == TIE]
    odd = [w for w in ties if said[w] != TIE and not _UNDECIDED & set(_tokens(w))]
    if (len(groups) > 3 and len(odd) > 1) or any(said[w] == TIE and w not in ties for w in words):
        raise DataError(
            f"{option('outcomes')} takes the left's word, the right's, and then ties, but "
            f"{listed(flat, 20)} look like a scale. Give three groups, with | between the words of "
            "each: 'much better|better,worse|much worse,same'."
        )
    return words


def read_outcomes(
    winner: Column,
    sides: tuple[Column, Column],
    headings: Headings,
    words: Words | None,
    kept: Mask,
    log: Log,
) -> Codes:
    """Read a column of winners, all by their ids or all by their sides."""
    by_id, by_word, alike = _readings(winner, sides, headings, words)
    # An item that meets itself is dropped later, whoever is said to have won.
    unread = [(found < 0) & kept & ~alike for found in (by_id, by_word)]
    uses_ids = words is None and unread[0].sum() <= unread[1].sum()
    if (bad := unread[0] if uses_ids else unread[1]).any():
        at = int(bad.argmax())
        cells = [quoted(column.cells()[at]) for column in (winner, *sides)]
        if words is None and _is_soft(winner):
            raise DataError(
                f"The winner {cells[0]} in {winner.locate(at)} looks like a probability. "
                f"Give in {option('outcomes')} the numbers for a sure win of the "
                "left and of the right, such as 1,0 or 1,2. Each row then goes to the nearer."
            )
        other = "a tie" if uses_ids and by_word[at] >= 0 else "a known word for a side or a tie"
        raise DataError(
            f"The winner {cells[0]} in {winner.locate(at)} is neither {cells[1]} nor {cells[2]}, "
            f"nor {other} ({counted(int(bad.sum()), 'such row')} in all). Correct it; or list your "
            f"words for left, right and a tie in {option('outcomes')}, with | between several for "
            f"one side, or those for no answer in {option('missing')}."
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


def holds_verdicts(
    column: Column, sides: tuple[Column, Column], headings: Headings, words: Words | None
) -> Codes | None:
    """Return a column's outcomes, if most of its cells say who won."""
    by_id, by_word, _ = _readings(column, sides, headings, words)
    if len(set(by_id[by_id >= 0])) < 2:  # a second name for one side
        by_id = by_word
    best = max(by_id, by_word, key=lambda found: (found >= 0).sum())
    return best if 2 * (best >= 0).sum() > (~column.blank).sum() and (best % 2 == 0).any() else None


def _readings(
    winner: Column, sides: tuple[Column, Column], headings: Headings, words: Words | None
) -> tuple[Codes, Codes, Mask]:
    """Return the outcomes by id and by word, with -1 for none, and which rows have one item."""
    if words is None:
        found = [_outcome(value, headings) for value in winner.values]
    else:
        soft = _is_soft(winner)
        found = [_own_outcome(value, words, soft=soft) for value in winner.values]
    by_word = np.array([*found, -1])[winner.codes]
    # By their text, since a column that also holds "tie" turns 7 into "7".
    numbers: dict[str, int] = {}
    left, right, won = (
        np.array([*(numbers.setdefault(id_text(v), len(numbers)) for v in c.values), -1])[c.codes]
        for c in (*sides, winner)
    )
    by_id = np.where(by_word == TIE, TIE, -1)
    if words is None:
        by_id = np.select([winner.blank, won == left, won == right], [-1, LEFT, RIGHT], by_id)
    return by_id, by_word, left == right


def _is_soft(winner: Column) -> bool:
    return any(0 < to_number(value) % 1 != 0.5 for value in winner.values[:1000])


def _own_outcome(value: Any, words: Words, *, soft: bool) -> int:
    if meaning(value) in words:
        return words[meaning(value)]
    if soft:
        ends = {outcome: to_number(word) for word, outcome in words.items()}
        place = (to_number(value) - ends[LEFT]) / ((ends[RIGHT] - ends[LEFT]) or np.nan)
        if 0 <= place <= 1:
            return TIE + int(np.sign(round(place - 0.5, 9)))
    return TIE if _outcome(value, ("", "")) == TIE else -1


def _tokens(value: Any) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d+|[<>=]+", meaning(value))


def _outcome(value: Any, headings: Headings) -> int:
    """Read a usual word for a side or a tie, such as ``model_b``, ``A>>B`` or ``both bad``."""
    own = ["".join(_tokens(heading)) for heading in headings]
    pairs = [*(pair for pair in SIDES if pair[0] != "1"), ("l", "r"), ("modela", "modelb"), own]
    known = {word: side for pair in pairs for word, side in zip(pair, (LEFT, RIGHT), strict=True)}
    if "away" in own[1]:
        known |= {"h": LEFT, "d": TIE, "a": RIGHT, "b": -1, "l": -1, "r": -1}
    known.pop("", None)
    tokens = _tokens(value)
    if (whole := "".join(tokens)) in known:
        return known[whole]
    if found := re.fullmatch(r"(\w+)([<>]+|=)(\w+)", whole):
        first, second = known.get(found[1]), known.get(found[3])
        if {first, second} != {LEFT, RIGHT}:
            return -1
        return TIE if found[2] == "=" else known[found[1 if ">" in found[2] else 3]]
    if _TIES.intersection(tokens) and "not" not in tokens:
        return TIE
    return known.get("".join(token for token in tokens if token not in _FILLERS), -1)


def is_marked(column: Column) -> bool:
    """Tell whether a column holds only yes and no, however written."""
    return all(meaning(value) in (*_YES, *_NO) for value in column.compact().values)


def marked(column: Column) -> Mask:
    """Read a column of yes and no, in which a blank is no."""
    if odd := [v for v in column.compact().values if meaning(v) not in (*_YES, *_NO)]:
        raise DataError(
            f"{quoted(odd[0])} in {column.where(odd[0])} should be 1 or 0, or true or false."
        )
    return column.holds(lambda value: meaning(value) in _YES)
