"""From rows of pairs, or of ranked items, to validated `Comparisons`."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError
from bayescal.core.types import Codes, Mask
from bayescal.core.wording import counted, listed, option, quoted
from bayescal.data.coding.column import Column, meaning
from bayescal.data.coding.extras import code_covariate
from bayescal.data.coding.ids import clean_ids, code_ids, natural_order
from bayescal.data.coding.log import RECIPES, Log
from bayescal.data.coding.numbers import cell_numbers
from bayescal.data.coding.rows import Coding, Rows, answered, code_covariates, code_expertise, require_ids, unrated, with_cluster
from bayescal.data.comparisons import LEFT, RIGHT, TIE, Comparisons, arranged, sided
from bayescal.data.covariates import owned
from bayescal.data.rankings import pairs_within
from bayescal.data.ratings import Ratings, Reading

_OWN_NAMES = ("left", "right", "outcome", "winner", "loser", "tie", "ranking", "item", "rater")
# So many wins for one side and none for the other are no accident.
_ONE_SIDED = 10
_MOST_COUNTED = 20_000_000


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
    place = np.argsort(natural_order(ranking.values))[ranking.codes]
    return np.unique(rater * len(ranking.values) + place, return_inverse=True)[1]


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
