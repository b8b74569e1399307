"""What all kinds of ratings share: who rated which item, with what expertise and covariates."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError
from bayescal.core.types import Codes, Mask
from bayescal.core.wording import counted, listed, option, quoted
from bayescal.data.kinds import Kind

type Owner = Literal["item", "rater", "rating"]
#: The only level of data that state no expertise.
ONLY_LEVEL = "all"
#: The level of ratings whose expertise is blank. It comes last, outside the order.
BLANK_LEVEL = "unstated"


@dataclass(frozen=True, eq=False)
class Covariate:
    """One further column.

    Attributes
    ----------
    owner : {"item", "rater", "rating"}
        The first of these within which the column is constant.
    values : pandas.Categorical
        The value of each owner. The categories are in order, and a blank has the code -1.
    """

    owner: Owner
    values: pd.Categorical


def owned(values: pd.Categorical, item: Codes, rater: Codes) -> Covariate:
    """Make a covariate from its value at each rating."""
    owners: dict[Owner, Codes] = {"item": item, "rater": rater}
    for owner, group in owners.items():
        codes, differs = by_group(values.codes, group, int(group.max()) + 1)
        if not differs.any():
            return Covariate(owner, pd.Categorical.from_codes(codes, dtype=values.dtype))
    return Covariate("rating", values)


def by_group(codes: Codes, group: Codes, count: int) -> tuple[Codes, Mask]:
    """Return one code for each group, -1 if it has none, and which codes differ from theirs."""
    kept = np.full(count, -1)
    kept[group] = codes
    return kept, kept[group] != codes


def plain(values: pd.Categorical) -> Any:
    """Return the values in their own type, except that a stated order is kept."""
    return values if values.ordered else values.categories.array.take(values.codes, allow_fill=True)


@dataclass(frozen=True)
class Reading:
    """How the ratings were read, and what was left out or repeated.

    Attributes
    ----------
    dropped : dict of str to int
        The number of rows left out, by reason.
    unrated : tuple
        The items that were left with no rating.
    repeats : int
        The number of ratings beyond the first by one rater of one item.
    notes : tuple of str
        The choices made in reading, such as spellings merged or expertise binned.
    doubts : tuple of str
        What was warned of.
    options : dict
        The reader's options that were given, by which a later batch is read.
    """

    dropped: dict[str, int] = field(default_factory=dict)
    unrated: tuple[Any, ...] = ()
    repeats: int = 0
    notes: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()
    options: dict[str, Any] = field(default_factory=dict)

    def lines(self, unit: str = "row") -> list[str]:
        """Say in sentences what was left out and what was chosen. Doubts are not repeated."""
        lines = [f"Dropped {counted(n, unit)}: {reason}." for reason, n in self.dropped.items()]
        if self.unrated:
            count = counted(len(self.unrated), "item")
            lines.append(f"{count} left with no rating: {listed(self.unrated)}.")
        return [*lines, *self.notes]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Ratings:
    """Ratings as integer codes, in an order that does not depend on the order of the input.

    Attributes
    ----------
    items, raters : pandas.Index
        The user's ids, sorted. Every item has at least one rating.
    levels : pandas.Index
        Levels of expertise from low to high, then the blank level if there is one.
    item, rater, level : numpy.ndarray
        For each rating, its position in those indexes. Ratings are sorted by item.
    has_blank_level : bool
        Whether the last level holds the ratings of unstated expertise.
    expertise : pandas.Categorical or None
        Each rating's expertise as it was read; None if the data state none.
    row : numpy.ndarray or None
        Each rating's position in the input; None if that is the order here.
    reading : Reading
        What was left out or repeated.
    questions : pandas.Index or None
        The questions, or criteria, if several were asked.
    question : numpy.ndarray or None
        For each rating, its position in `questions`.
    covariates : dict
        The further columns that were kept, by name. `covariate` gives one as a Series.
    cluster : str or None
        The covariate that groups ratings which share an influence, such as their prompt.
    reference : numpy.ndarray or None
        For each rater, whether their judgment is the truth that the others try to match.
    gold_is_random : bool
        Whether the items with gold are a random sample of all items.
    """

    kind: ClassVar[Kind]

    items: pd.Index
    raters: pd.Index
    levels: pd.Index
    item: Codes
    rater: Codes
    level: Codes
    has_blank_level: bool = False
    expertise: pd.Categorical | None = None
    row: Codes | None = None
    reading: Reading = field(default_factory=Reading)
    questions: pd.Index | None = None
    question: Codes | None = None
    covariates: Mapping[Hashable, Covariate] = field(default_factory=dict)
    cluster: Hashable | None = None
    reference: Mask | None = None
    gold_is_random: bool = False

    def __len__(self) -> int:
        return len(self.item)

    def __repr__(self) -> str:
        return "\n".join(self.describe())

    def describe(self) -> list[str]:
        """Say in a few sentences what was read, what was left out and why."""
        kind = self.kind.name.removesuffix("s")
        lines = [
            f"{counted(len(self), kind)} of {counted(self.n_items, 'item')} by "
            f"{counted(self.n_raters, 'rater')}, {self._describe_values()}."
        ]
        if self.expertise is not None:
            ordered = listed(self.levels[: self.n_ordered_levels], 10)
            blanks = int((self.level == self.n_ordered_levels).sum())
            unstated = f"; unstated in {counted(blanks, kind)}" if blanks else ""
            lines.append(f"Expertise, low to high: {ordered}{unstated}.")
        lines += self._describe_questions()
        if self.reference is not None:
            lines.append(f"The reference raters are {listed(self.raters[self.reference])}.")
        if self.covariates:
            kept = (f"{quoted(name)} (of the {c.owner})" for name, c in self.covariates.items())
            lines.append(f"Covariates: {', '.join(kept)}.")
        if (clusters := self.clusters()) is not None:
            count = counted(int(clusters.max()) + 1, "cluster")
            lines.append(f"The {self.kind.name} fall into {count} by {quoted(self.cluster)}.")
        return [
            *lines,
            *self._describe_evidence(),
            *self.reading.lines("row" if self.questions is None else "answer"),
        ]

    def _describe_questions(self) -> list[str]:
        return [] if self.questions is None else [f"The questions are {listed(self.questions)}."]

    def _describe_evidence(self) -> list[str]:
        return []

    def _describe_gold(self, known: Mask) -> str:
        count = int(known.sum())
        noun = "random item" if self.gold_is_random else "item"
        return f", with gold for {counted(count, noun)}" if count else ""

    def _describe_values(self) -> str:
        raise NotImplementedError

    @property
    def n_items(self) -> int:
        """The number of items."""
        return len(self.items)

    @property
    def n_raters(self) -> int:
        """The number of raters."""
        return len(self.raters)

    @property
    def n_levels(self) -> int:
        """The number of levels of expertise, the blank one included."""
        return len(self.levels)

    @property
    def n_ordered_levels(self) -> int:
        """The number of levels that have a place in the order."""
        return self.n_levels - self.has_blank_level

    @cached_property
    def item_start(self) -> Codes:
        """Offsets such that item ``i`` has ratings ``item_start[i]:item_start[i + 1]``."""
        return np.concatenate([[0], np.bincount(self.item, minlength=self.n_items).cumsum()])

    @property
    def coords(self) -> dict[str, Any]:
        """The named dimensions, for ``pm.Model(coords=...)``."""
        coords = {
            "item": self.items,
            "rater": self.raters,
            "level": self.levels,
            "rating": np.arange(len(self)),
        }
        return coords if self.questions is None else coords | {"question": self.questions}

    def among(self, items: Mask) -> Mask:
        """Mark the ratings that concern only the marked items."""
        return items[self.item]

    def covariate(self, name: Hashable, of: Owner = "item") -> pd.Series:
        """Return a covariate's value for each item, rater or rating.

        Parameters
        ----------
        name : str
            One of the ``covariates=`` that were read.
        of : {"item", "rater", "rating"}, default "item"
            What indexes the result. Ratings are in the order of `item` and `rater`.

        Raises
        ------
        DataError
            If there is no such covariate, or one item or rater has two values of it.
        """
        values = self._at_ratings(name)
        if of == "rating":
            return pd.Series(plain(values), pd.RangeIndex(len(self), name=of), name=name)
        if of not in ("item", "rater"):
            raise DataError(f"of must be 'item', 'rater' or 'rating', not {quoted(of)}.")
        group, ids = (self.item, self.items) if of == "item" else (self.rater, self.raters)
        stated = values.codes >= 0  # a sheet may state an item's value in one of its rows only
        codes, differs = by_group(values.codes[stated], group[stated], len(ids))
        if differs.any():
            at = group[stated][differs.argmax()]
            raise DataError(
                f"Each {of} must have one value of {quoted(name)}, but {quoted(ids[at])} has "
                f"{listed(values[stated & (group == at)].unique())}."
            )
        values = pd.Categorical.from_codes(codes, dtype=values.dtype)
        return pd.Series(plain(values), ids, name=name)

    def clusters(self, of: Literal["rating", "item"] = "rating") -> Codes | None:
        """Return each rating's or item's cluster, numbered from 0. A blank is a cluster of its own.

        The result is None if there is no `cluster`, and for items if one spans several clusters.
        """
        if of not in ("rating", "item"):
            raise DataError(f"of must be 'rating' or 'item', not {quoted(of)}.")
        if self.cluster is None:
            return None
        covariate = self.covariates[self.cluster]
        by_item = covariate.owner == "item"
        if of == "item" and not by_item:
            return None
        codes = (covariate.values if by_item else self._at_ratings(self.cluster)).codes
        own = len(covariate.values.categories) + np.arange(len(codes))
        codes = np.unique(np.where(codes < 0, own, codes), return_inverse=True)[1]
        return codes[self.item] if by_item and of == "rating" else codes

    def _at_ratings(self, name: Hashable) -> pd.Categorical:
        if not isinstance(name, Hashable) or name not in self.covariates:
            kept = f" Those kept are {listed(self.covariates)}." if self.covariates else ""
            raise DataError(
                f"There is no covariate {quoted(name)}.{kept} Name its column in "
                f"{option('covariates')} when reading."
            )
        covariate = self.covariates[name]
        if covariate.owner == "rating":
            return covariate.values
        return covariate.values[getattr(self, covariate.owner)]

    def subset(self, keep: Mask) -> Self:
        """Return the marked ratings, without the items and raters that are then left with none.

        Parameters
        ----------
        keep : array of bool
            For each rating, in the order of `item` and `rater`, whether to keep it.
        """
        keep = np.asarray(keep)
        if keep.dtype != bool or keep.shape != (len(self),):
            raise DataError(f"A subset needs True or False for each of {len(self):,} ratings.")
        if not keep.any():
            raise DataError("The subset holds no rating.")
        items, item = np.unique(self.item[keep], return_inverse=True)
        raters, rater = np.unique(self.rater[keep], return_inverse=True)
        kept = {"rating": keep, "items": items, "raters": raters}
        fields = {
            name: values[kept[axis]]
            for name, axis in self.kind.arrays.items()
            if axis in kept and (values := getattr(self, name)) is not None
        }
        for name in self.kind.tables if len(items) < self.n_items else ():
            if (table := getattr(self, name)) is not None:
                fields[name] = table.take(np.r_[items, self.n_items : len(table)])
        owners = {"rating": keep, "item": items, "rater": raters}
        fields |= {
            "items": self.items[items],
            "raters": self.raters[raters],
            "item": item,
            "rater": rater,
            "expertise": None if self.expertise is None else self.expertise[keep],
            "covariates": {
                name: replace(covariate, values=covariate.values[owners[covariate.owner]])
                for name, covariate in self.covariates.items()
            },
        }
        return replace(self, **fields)

    def of_question(self, name: Hashable) -> Self:
        """Return the ratings of one question, or criterion, as if it alone had been read."""
        if self.questions is None:
            raise DataError(f"These {self.kind.name} answer one question, which has no name.")
        if not isinstance(name, Hashable) or name not in self.questions:
            raise DataError(
                f"There is no question {quoted(name)}. The questions are {listed(self.questions)}."
            )
        at = self.questions.get_loc(name)
        part = self.subset(self.question == at)
        return replace(part, questions=None, question=None, **part._own_fields(at))

    def _own_fields(self, question: int) -> dict[str, Any]:
        """Return the fields that change when the ratings of `question` stand alone."""
        return {}

    def to_frame(self) -> pd.DataFrame:
        """Return the ratings as they were read: a row for each, with every column that was kept."""
        raise NotImplementedError

    def _frame(self, name: str, values: Any, further: Mapping[str, Any] = {}) -> pd.DataFrame:
        columns: dict[Hashable, Any] = {
            "item": self.items[self.item],
            "rater": self.raters[self.rater],
        }
        if self.questions is not None:
            columns["question"] = self.questions[self.question]
        columns[name] = values
        if self.expertise is not None:
            stated = self.expertise.categories
            if self.has_blank_level and stated.dtype.kind in "iub":
                stated = pd.Index(pd.array(stated.tolist()))  # so that 3 does not become 3.0
            columns["expertise"] = stated.array.take(self.expertise.codes, allow_fill=True)
        columns |= {name: plain(self._at_ratings(name)) for name in self.covariates}
        frame = pd.DataFrame(columns).assign(**further)
        if self.row is None:
            return frame
        return frame.iloc[np.argsort(self.row)].reset_index(drop=True)


def fields_from_codes(
    item: Codes, rater: Codes, level: Codes | None, levels: Any, raters: Any
) -> dict[str, Any]:
    """Make the shared fields from trusted codes, already sorted by item, as a simulator has."""
    stated = level is not None
    return {
        "items": pd.RangeIndex(int(item[-1]) + 1, name="item"),
        "raters": pd.Index(range(int(rater.max()) + 1) if raters is None else raters, name="rater"),
        "levels": pd.Index(levels if stated else [ONLY_LEVEL], name="level"),
        "item": item,
        "rater": rater,
        "level": level if stated else np.zeros_like(item),
        "expertise": pd.Categorical.from_codes(level, levels, validate=False) if stated else None,
    }
