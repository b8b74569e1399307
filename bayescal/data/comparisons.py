"""Judgments of which of two items is the better."""

import math
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from bayescal.core.types import Codes, Floats, Mask
from bayescal.core.wording import counted
from bayescal.data.kinds import COMPARISONS
from bayescal.data.ratings import Covariate, Owner, Ratings, owned

if TYPE_CHECKING:
    from bayescal.data.scores import Scores

OUTCOMES = ("left", "tie", "right")
LEFT, TIE, RIGHT = range(3)
#: The only rater of comparisons that name none.
ONLY_RATER = "all"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparisons(Ratings):
    """Pairs of items, each judged by a rater. Make one with `bayescal.read_comparisons`.

    Attributes
    ----------
    left, right : numpy.ndarray
        For each comparison, the positions of its two items in `items`. `item` is `left`.
    outcome : numpy.ndarray
        For each comparison, 0 if the left item won, 1 for a tie, and 2 if the right one won.
    has_sides : bool
        Whether `left` is the item that was shown on the left, or first. If not, it is just the
        one that comes first in `items`.
    has_ties : bool
        Whether a tie was a possible answer.
    ranking : numpy.ndarray or None
        For each comparison, the number of the ranking that it was taken from, if any was.
    """

    kind = COMPARISONS

    right: Codes
    outcome: Codes
    has_sides: bool = False
    has_ties: bool = False
    ranking: Codes | None = None

    @classmethod
    def from_scores(cls, scores: "Scores", *, within: Hashable | None = None) -> "Comparisons":
        """Keep only the order in which each rater puts the items that they scored.

        Equal scores are ties. A rater's pairs share the `weight` of one ranking. An item whose
        raters scored nothing else is left out, with a warning.

        Parameters
        ----------
        scores : Scores
            Criteria are combined first, and one rater's scores of one item are averaged.
        within : str, optional
            A covariate, such as a round. Only scores that share its value are compared.
        """
        from bayescal.data.rankings import from_scores

        return from_scores(scores, within)

    @property
    def left(self) -> Codes:
        """For each comparison, the position of its left item in `items`."""
        return self.item

    @cached_property
    def weight(self) -> Floats:
        """What each comparison counts for: 1, or less for the pairs of one ranking.

        An item's results against `k` others in one ranking all rest on one impression of it. Among
        equal items their sum varies ``(k + 2) / 3`` times as much as that of independent results,
        so each counts for the inverse of that.
        """
        if self.ranking is None:
            return np.ones(len(self))
        members = np.unique(self.ranking * self.n_items + np.stack([self.left, self.right]))
        sizes = np.bincount(members // self.n_items)[self.ranking]
        return 3 / (2 * np.bincount(self.ranking)[self.ranking] / sizes + 2)

    def by_item(self, left: Any, right: Any) -> Floats:
        """Sum for each item one value where it is on the left, and another where on the right."""
        size = self.n_items
        return np.bincount(self.left, left, size) + np.bincount(self.right, right, size)

    def among(self, items: Mask) -> Mask:
        """Mark the comparisons both of whose items are marked."""
        return items[self.left] & items[self.right]

    def covariate(self, name: Hashable, of: Owner = "item") -> pd.Series:
        """Return a covariate's value for each item, rater or comparison (``"rating"``)."""
        if of != "item":
            return super().covariate(name, of)
        twice = np.tile(np.arange(len(self)), 2)
        covariates = {
            key: replace(kept, values=kept.values[twice]) if kept.owner == "rating" else kept
            for key, kept in self.covariates.items()
        }
        sides = {"item": np.r_[self.left, self.right], "rater": self.rater[twice]}
        return Ratings.covariate(replace(self, **sides, covariates=covariates), name)

    def sides(self, name: Hashable) -> tuple[pd.Series, pd.Series] | None:
        """Return a covariate's values on the left and on the right, if each side has its own."""
        if name in sided(self.covariates):
            left, right = (self.covariate(f"{s}_{name}", "rating") for s in ("left", "right"))
        elif name in self.covariates and self.covariates[name].owner == "item":
            values = self.covariate(name)
            left, right = (values.iloc[s].reset_index(drop=True) for s in (self.left, self.right))
        else:
            return None
        return left, right

    def subset(self, keep: Mask) -> Self:
        """Return the marked comparisons, without the items and raters that are left with none."""
        part = super().subset(keep)
        kept, sides = np.unique([self.left[keep], self.right[keep]], return_inverse=True)
        left, right = sides.reshape(2, -1)
        covariates = dict(part.covariates) | {
            name: replace(covariate, values=covariate.values[kept])
            for name, covariate in self.covariates.items()
            if covariate.owner == "item"
        }
        return replace(part, items=self.items[kept], item=left, right=right, covariates=covariates)

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each comparison, with ``left``, ``right`` and ``outcome``.

        The outcome is ``"left"``, ``"tie"`` or ``"right"``. If the sides are unknown the items are
        ``winner`` and ``loser`` instead, as their covariates are, and ``tie`` marks any ties.
        """
        order = np.arange(len(self)) if self.row is None else np.argsort(self.row)
        left, right, outcome = self.left[order], self.right[order], self.outcome[order]
        columns: dict[str, Any]
        if self.has_sides:
            columns = {"left": self.items[left], "right": self.items[right]}
            columns["outcome"] = np.array(OUTCOMES)[outcome]
        else:
            winner, loser = np.where(outcome == RIGHT, [right, left], [left, right])
            columns = {"winner": self.items[winner], "loser": self.items[loser]}
            columns |= {"tie": outcome == TIE} if self.has_ties else {}
        if self.ranking is not None:
            columns["ranking"] = self.ranking[order]
        both = sided(self.covariates)
        rest = self._frame("outcome", self.outcome)
        rest = rest.drop(columns=["item", "outcome", *set(both) & set(self.covariates)])
        for name in () if self.has_sides else both:
            one, other = rest.pop(f"left_{name}"), rest.pop(f"right_{name}")
            rest[f"winner_{name}"] = one.where(outcome != RIGHT, other)
            rest[f"loser_{name}"] = other.where(outcome != RIGHT, one)
        return pd.concat([pd.DataFrame(columns), rest], axis=1)

    def _describe_values(self) -> str:
        ties = f"with {counted(int((self.outcome == TIE).sum()), 'tie')}"
        if self.ranking is not None:
            return f"from {counted(len(np.unique(self.ranking)), 'ranking')}, {ties}"
        return f"{ties} and {'known' if self.has_sides else 'unknown'} sides"


def sided(covariates: Collection[Hashable]) -> list[str]:
    """List the covariates that each side has, as ``left_<name>`` and ``right_<name>``."""
    names = (str(name)[5:] for name in covariates if str(name).startswith("left_"))
    return [name for name in names if f"right_{name}" in covariates]


def arranged(
    left: Codes,
    right: Codes,
    outcome: Codes,
    rater: Codes,
    covariates: Mapping[Hashable, pd.Categorical],
    *,
    sides: bool,
) -> tuple[Codes, dict[str, Any]]:
    """Return the order in which to keep some pairs, and their fields in that order.

    Where sides mean nothing they are put in the order of the items, so they cannot give the
    winner away.
    """
    swap = (left > right) & (not sides)
    left, right = np.where(swap, [right, left], [left, right])
    outcome = np.where(swap, RIGHT - outcome, outcome)
    row = _order(left, rater, right, outcome)
    codes = {"item": left, "right": right, "outcome": outcome, "rater": rater}
    fields: dict[str, Any] = {name: values[row].astype(np.int64) for name, values in codes.items()}

    twice = np.tile(row, 2)
    item, rater = np.r_[left[row], right[row]], rater[twice]
    kept = {}
    for name, values in covariates.items():
        found = owned(values[twice], item, rater)
        kept[name] = Covariate("rating", values[row]) if found.owner == "rating" else found
    for name in sided(covariates):
        one, other = covariates[f"left_{name}"], covariates[f"right_{name}"]
        both = np.where(swap, [other.codes, one.codes], [one.codes, other.codes])[:, row]
        values = pd.Categorical.from_codes(both.ravel(), dtype=one.dtype)
        kept[f"left_{name}"] = Covariate("rating", values[: len(row)])
        kept[f"right_{name}"] = Covariate("rating", values[len(row) :])
        if (found := owned(values, item, rater)).owner == "item":  # such as a model's size
            kept[name] = found
    has_ties = bool((outcome == TIE).any())
    return row, fields | {"covariates": kept, "has_sides": sides, "has_ties": has_ties}


def _order(*keys: Codes) -> Codes:
    """Sort stably by these codes in turn, as one number where they fit in one."""
    count = len(keys[0])
    sizes = [*(int(key.max()) + 1 for key in keys), count]
    if math.prod(sizes) >= 2**63:
        return np.lexsort(keys[::-1])
    return np.sort(np.ravel_multi_index((*keys, np.arange(count)), sizes)) % count
