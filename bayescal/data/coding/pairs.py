"""From rows of pairs and their winners, or of ranked items, to validated `Comparisons`."""

import re
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError
from bayescal.core.types import Codes, Mask
from bayescal.core.wording import counted, listed, option, quoted
from bayescal.data.coding.column import Column, as_text, meaning
from bayescal.data.coding.log import RECIPES, Log
from bayescal.data.coding.numbers import cell_numbers, to_number
from bayescal.data.coding.rows import (
    Coding,
    Rows,
    answered,
    code_covariates,
    code_expertise,
    require_ids,
    unrated,
    with_cluster,
)
from bayescal.data.comparisons import LEFT, OUTCOMES, RIGHT, TIE, Comparisons, arranged
from bayescal.data.ids import categorical, clean_ids, code_ids, id_text
from bayescal.data.rankings import pairs_within
from bayescal.data.ratings import Ratings, Reading, owned

_OWN_NAMES = ("left", "right", "outcome", "winner", "loser", "tie", "ranking", "item", "rater")
# So many wins for one side and none for the other are no accident.
_ONE_SIDED = 10
_MOST_COUNTED = 20_000_000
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


@dataclass(frozen=True)
class Pairs:
    """One row for each comparison. `rows.item` is the left item, and `rows.value` the winner."""

    rows: Rows
    right: Column
    outcome: Codes
    has_sides: bool
    ranking: Column | None = None
    count: Column | None = None


def make_comparisons(pairs: Pairs, kept: Mask, coding: Coding, log: Log) -> Comparisons:
    """Code the `kept` rows of pairs."""
    rows, size = pairs.rows, len(kept)
    both = clean_ids(Column.stack([rows.item, pairs.right]), from_file=rows.from_file)
    if (alone := kept & (both.codes[:size] == both.codes[size:])).any():
        first = int(alone.argmax())
        name = quoted(both.values[both.codes[first]])
        found = f"{name} is compared with itself in {both.locate(first)}."
        if not (kept := kept & ~alone).any():
            raise DataError(
                f"{found} So is every item. Name two columns that hold different items."
            )
        log.drop("an item compared with itself", alone.sum())
        log.doubts.append(
            f"{found} That says nothing of quality, so {counted(int(alone.sum()), 'such row')} "
            "went unread. Correct the ids, or delete the rows."
        )
    at = np.flatnonzero(kept)
    if pairs.count is not None:
        at = np.repeat(at, _counts(pairs.count.take(at), coding))
    both, outcome, rows = both.take(np.r_[at, at + size]), pairs.outcome[at], rows.take(at)
    sides, items = code_ids(both, "item", log)
    rater, raters = code_ids(clean_ids(rows.rater, from_file=rows.from_file), "rater", log)
    has_sides = pairs.has_sides and not _one_sided(outcome, log)
    rows, cluster = with_cluster(rows, None, log)
    left, right = np.split(sides, 2)
    covariates = code_covariates(rows, np.arange(len(at)), _OWN_NAMES, coding)
    row, fields = arranged(left, right, outcome, rater, covariates, sides=has_sides)
    if pairs.ranking is not None:
        fields["ranking"] = _rankings(rater, pairs.ranking.take(at))[row]
    return Comparisons(
        **fields | code_expertise(rows, row, coding, log),
        items=items,
        raters=raters,
        row=row,
        cluster=cluster,
        reading=Reading(unrated=unrated(both)),
    )


def make_rankings(rows: Rows, ranking: Column | None, coding: Coding, log: Log) -> Comparisons:
    """Code rows of ranked items. `rows.value` is the rank, and `ranking` tells a rater's apart."""
    kept = answered(rows, "rank", coding, log)
    if (blank := rows.value.blank).any():
        log.doubts.append(
            f"{counted(int(blank.sum()), 'row')} without a rank went unread, the first at "
            f"{rows.value.locate(int(blank.argmax()))}. If such an item is worse than those "
            "ranked, give it a last rank, which several may share."
        )
    require_ids({"item": rows.item, "rater": rows.rater, "ranking": ranking}, kept)
    rows = rows.take(at := np.flatnonzero(kept))
    rank = cell_numbers(rows.value, "rank", decimal=coding.decimal)
    ids = clean_ids(rows.item, from_file=rows.from_file)
    item, items = code_ids(ids, "item", log)
    rater, raters = code_ids(clean_ids(rows.rater, from_file=rows.from_file), "rater", log)
    group = rater if ranking is None else _rankings(rater, ranking.take(at))
    if (again := pd.Index(group * len(items) + item).duplicated()).any():
        raise DataError(
            f"{quoted(items[item[again.argmax()]])} is ranked a second time in one ranking, in "
            f"{ids.locate(int(again.argmax()))}. Name the column that tells the rankings apart "
            f"with {option('ranking')}, and that of the raters with {option('rater')}. {RECIPES}"
        )
    log.drop("a ranking of one item only", (np.bincount(group) == 1).sum())
    rows, cluster = with_cluster(rows, None, log)
    covariates = code_covariates(rows, np.arange(len(item)), _OWN_NAMES, coding)
    ranked = Ratings(
        **code_expertise(rows, np.arange(len(item)), coding, log),
        items=items,
        raters=raters,
        item=item,
        rater=rater,
        covariates={name: owned(values, item, rater) for name, values in covariates.items()},
        cluster=cluster,
        reading=Reading(unrated=unrated(ids)),
    )
    return pairs_within(ranked, group, -rank, log)


def _counts(count: Column, coding: Coding) -> Codes:
    numbers = cell_numbers(count, "count", decimal=coding.decimal)
    if (bad := ~(numbers >= 0) | (numbers != np.floor(numbers))).any():
        raise DataError(
            f"The count in {count.locate(int(bad.argmax()))} must be a whole number, 0 or more."
        )
    if not 0 < numbers.sum() <= _MOST_COUNTED:
        raise DataError(
            f"The counts add up to {numbers.sum():,.0f}, and must come to between 1 and "
            f"{_MOST_COUNTED:,}. Name the right column with {option('count')}."
        )
    return numbers.astype(np.int64)


def _rankings(rater: Codes, ranking: Column) -> Codes:
    """Number the rankings, in an order that does not depend on the rows'."""
    return np.unique(rater * len(ranking.values) + categorical(ranking).codes, return_inverse=True)[
        1
    ]


def _one_sided(outcome: Codes, log: Log) -> bool:
    left, right = np.bincount(outcome, minlength=RIGHT + 1)[[LEFT, RIGHT]]
    if min(left, right) or (outcome != TIE).sum() < _ONE_SIDED:
        return False
    log.doubts.append(
        f"The {'left' if left else 'right'} item never loses, so the columns seem to be sorted by "
        f"the result, and were not read as sides. If so, name them with {option('winner')} and "
        f"{option('loser')}."
    )
    return True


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
        half = len(flat) // 2
        thirds = filter(None, (flat[:half], flat[-half:], flat[half:-half]))
        grouped = ",".join("|".join(map(as_text, third)) for third in thirds)
        raise DataError(
            f"{option('outcomes')} takes the left's word, the right's, and then ties, but "
            f"{listed(flat, 20)} look like a scale. If it runs from the left's win to the right's, "
            f"set {option('outcomes')} to {grouped!r}."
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
