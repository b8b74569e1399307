"""What the design and the scale fix before any sampling: the structure of a score model."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import eigsh

from bayescal.core.errors import DataError
from bayescal.core.types import Codes, Floats
from bayescal.core.wording import listed, quoted
from bayescal.data import Scores
from bayescal.inference import Structure
from bayescal.review.scale import Scale

_LEAST_ITEMS = 5  # a smaller group's level is not worth telling from its items' own
_LEAST_PANEL_LOAD = 2.5
_ITEMS_PER_PATTERN = 8
_MOST_PATTERNS = 32
_MOST_DENSE = 600
# A pattern may hide among those of chance, the more easily the fewer items there are.
_HIDING = 2.5
_FAINTEST = 0.05
#: A number with more values than this acts along a straight line.
MOST_NUMBERED_GROUPS = 8

#: A sparse matrix as a structure can save it.
type Packed = tuple[Any, ...]


def packed(matrix: sparse.csr_array) -> Packed:
    """Take a sparse matrix apart into arrays and numbers."""
    return matrix.data, matrix.indices, matrix.indptr, *map(int, matrix.shape)


def unpacked(pieces: Packed) -> sparse.csr_array:
    """Undo `packed`."""
    return sparse.csr_array(pieces[:3], shape=pieces[3:])


def marks(codes: Codes) -> sparse.csr_array:
    """Return a row for each group, which is 1 at its members. A code of -1 is in none."""
    (members,) = np.nonzero(codes >= 0)
    entries = np.ones(len(members)), (codes[members], members)
    return sparse.csr_array(entries, shape=(codes.max() + 1, len(codes)))


def count_matrix(scores: Scores) -> sparse.csr_array:
    """Count the scores that each item (row) has from each rater (column)."""
    entries = np.ones(len(scores)), (scores.item, scores.rater)
    return sparse.csr_array(entries, shape=(scores.n_items, scores.n_raters))


def group_mean(values: np.ndarray, group: np.ndarray, size: int) -> np.ndarray:
    """Average values by group code; an empty group gets 0."""
    return np.bincount(group, values, size) / np.maximum(np.bincount(group, minlength=size), 1)


def connected_parts(
    scores: Scores, without: Codes | None = None
) -> tuple[int, np.ndarray, np.ndarray]:
    """Return the number of connected parts of the design, each item's part and each rater's.

    The raters `without` link nothing.
    """
    nodes = scores.n_items + scores.n_raters
    kept = ~np.isin(scores.rater, [] if without is None else without)
    edges = np.ones(kept.sum()), (scores.item[kept], scores.n_items + scores.rater[kept])
    count, part = connected_components(sparse.coo_array(edges, (nodes, nodes)), directed=False)
    return int(count), part[: scores.n_items], part[scores.n_items :]


def unlinked_parts(scores: Scores, track: Codes) -> tuple[Codes, Codes]:
    """Number the sizeable parts of the design that share no rater, by item and by rater.

    The rest get -1. So does a part whose raters gave so few scores each that dealing at random
    would leave it unlinked, and one that has no other to be compared with in its items' `track`.
    """
    count, item_part, rater_part = connected_parts(scores)
    reviews = np.bincount(rater_part, (count_matrix(scores) > 0).sum(axis=0))
    large = np.bincount(item_part) >= _LEAST_ITEMS
    large &= reviews >= _LEAST_PANEL_LOAD * np.bincount(rater_part)
    part, within = np.unique(np.c_[item_part, track][large[item_part]], axis=0).T
    rivals = np.unique(part[np.bincount(within)[within] > 1])
    number = np.full(count, -1)
    number[rivals] = np.arange(len(rivals))
    return number[item_part], number[rater_part]


def repeats(scores: Scores) -> Codes:
    """Number the sets of scores that one rater gave one item in one cluster; a single one is -1."""
    key, cluster = scores.item * scores.n_raters + scores.rater, scores.clusters()
    if cluster is not None:
        key = np.unique(key, return_inverse=True)[1] * len(scores) + cluster
    _, pair, size = np.unique(key, return_inverse=True, return_counts=True)
    return np.where(size > 1, (size > 1).cumsum() - 1, -1)[pair]


def originals(pair: Codes) -> Codes:
    """Return for each score the position of the first of its set of `repeats`."""
    key = np.where(pair < 0, -1 - np.arange(len(pair)), pair)
    _, first, which = np.unique(key, return_index=True, return_inverse=True)
    return first[which]


def twins(
    scores: Scores, *, additive: bool = False, circumstance: Codes | None = None
) -> np.ndarray:
    """Number the items, giving one number to those that the model cannot tell apart.

    Twins have the same scores at the same levels, from the same raters or from raters who gave
    no other score. If all scores are equal, all items are twins. To an `additive` model, it does
    not matter which of those raters gave which score, so only the means need be the same.
    Twins' scores also agree in any `circumstance`, a number for each score.
    """
    if not np.ptp(scores.score):
        return np.zeros(scores.n_items, dtype=np.int64)
    rater = np.where(np.bincount(scores.rater)[scores.rater] > 1, scores.rater, -1)
    score, level = scores.score, scores.level
    if circumstance is not None:
        level = level + scores.n_levels * circumstance
    if additive:
        cell = 2 * (scores.item * scores.n_levels + scores.level) + (rater < 0)
        unit = (score - score.min()) / np.ptp(score)
        score = group_mean(unit, cell, cell.max() + 1)[cell].round(10)
    _, kind = np.unique(np.c_[rater, level, score], axis=0, return_inverse=True)
    kind = kind.ravel()
    by_item = np.split(kind[np.lexsort((kind, scores.item))], scores.item_start[1:-1])
    numbers: dict[bytes, int] = {}
    return np.array([numbers.setdefault(kinds.tobytes(), len(numbers)) for kinds in by_item])


@dataclass(frozen=True, eq=False)
class Pools:
    """The leading singular vectors of the table of who scored what.

    Each is a way to place items and raters on a line so that raters lie near their items: one
    panel against another, or a range of subjects. Its closeness is the squared correlation of the
    two places over the scores, and is 1 for a group that shares no item with the rest. A pattern
    weighs by how far its closeness exceeds what dealing at random would give.

    Attributes
    ----------
    item, rater : scipy.sparse.csr_array
        The weighted places, with a row for each pattern. In each connected part of the design,
        their squares add up to at most 1 for the average score.
    """

    item: sparse.csr_array
    rater: sparse.csr_array

    @classmethod
    def of(cls, data: Scores) -> Self:
        """Find the patterns of these scores' assignment."""
        counts, chance = count_matrix(data), _closeness_by_chance(data)
        parts, item_part, rater_part = connected_parts(data)
        on_items, on_raters = [_rows(data.n_items)], [_rows(data.n_raters)]
        for part in np.flatnonzero(np.bincount(item_part) >= _LEAST_ITEMS):
            items, raters = np.flatnonzero(item_part == part), np.flatnonzero(rater_part == part)
            closeness, item, rater = _patterns(counts[items][:, raters], chance)
            weight = _weight(closeness, chance)
            if parts == 1:
                weight[0] = 0  # the level of the only group is the mean
            kept = weight > _FAINTEST
            weight = weight[kept, None] / max(1, np.linalg.norm(weight[kept]))
            on_items.append(_rows(data.n_items, items, weight * item[kept]))
            on_raters.append(_rows(data.n_raters, raters, weight * rater[kept]))
        return cls(sparse.vstack(on_items, "csr"), sparse.vstack(on_raters, "csr"))

    def __len__(self) -> int:
        return int(self.item.shape[0])


def _closeness_by_chance(data: Scores) -> float:
    """Return the edge of the spectrum of a random graph with these loads, less a margin."""
    per_item, per_rater = (np.bincount(g)[g].mean() for g in (data.item, data.rater))
    edge = (np.sqrt(per_item - 1) + np.sqrt(per_rater - 1)) ** 2 / (per_item * per_rater)
    return float(min(edge, 1) * max(1 - _HIDING / np.sqrt(data.n_items), 0.7))


def _weight(closeness: Floats, chance: float) -> Floats:
    return (np.maximum(closeness - chance, 0) / (1 - chance)) ** 1.5


def _patterns(counts: sparse.csr_array, chance: float) -> tuple[Floats, Floats, Floats]:
    """Return one connected part's closenesses, falling, with its items' and raters' places."""
    per_item, per_rater = counts.sum(axis=1), counts.sum(axis=0)
    scaled = sparse.diags_array(per_item**-0.5) @ counts @ sparse.diags_array(per_rater**-0.5)
    raters = len(per_rater)
    # A seed must give one fit on every machine, so ties and signs are settled by this.
    arbiter = np.cos(np.arange(raters) ** 2.0)
    linked = scaled.T @ scaled + sparse.diags_array(1e-7 * arbiter)
    most = min(_MOST_PATTERNS, 1 + len(per_item) // _ITEMS_PER_PATTERN)
    if raters <= _MOST_DENSE:
        closeness, vectors = np.linalg.eigh(linked.toarray())
    else:
        second = eigsh(linked, 2, v0=arbiter, tol=1e-3, return_eigenvectors=False).min()
        count = most if _weight(second, chance) > _FAINTEST else 1
        closeness, vectors = eigsh(linked, count, v0=arbiter, tol=1e-9)
    order = np.argsort(-closeness)[:most]
    closeness, vectors = closeness[order].clip(1e-9, 1), vectors[:, order]
    vectors *= np.copysign(np.sqrt(per_item.sum()), arbiter @ vectors)
    item = (scaled @ vectors).T / np.sqrt(np.outer(closeness, per_item))
    return closeness, item, vectors.T / np.sqrt(per_rater)


def _rows(
    size: int, where: np.ndarray | None = None, values: Floats | None = None
) -> sparse.csr_array:
    """Return rows of length `size` with these values at these positions; by default, no rows."""
    if where is None or values is None:
        return sparse.csr_array((0, size))
    starts = len(where) * np.arange(len(values) + 1)
    return sparse.csr_array(
        (values.ravel(), np.tile(where, len(values)), starts), (len(values), size)
    )


@dataclass(frozen=True, eq=False)
class Adjustment:
    """One covariate, as the columns of a regression.

    Attributes
    ----------
    owner : str
        What it is constant over: ``"item"``, ``"rater"`` or ``"rating"``.
    labels : list of str
        A name for each column.
    columns : scipy.sparse.csr_array
        A row for each column, over the owners: marks of each group, or one standardised number.
    grouped : bool
        Whether the covariate makes groups, which may differ in the width of their scale too.
    scale : float
        What a number was divided by.
    """

    owner: str
    labels: list[str]
    columns: sparse.csr_array
    grouped: bool
    scale: float = 1.0

    @classmethod
    def of(cls, data: Scores, name: Hashable) -> Self:
        """Read a covariate. Blanks make a group of their own, or stand at the numbers' mean."""
        data.covariate(name, of="rating")  # refuses an unknown name
        owner = data.covariates[name].owner
        values = data.covariate(name, of=owner)
        if values.nunique(dropna=False) < 2:
            raise DataError(
                f"{quoted(name)} has only one value, so there is nothing to adjust for."
            )
        if pd.api.types.is_numeric_dtype(values) and values.nunique() > MOST_NUMBERED_GROUPS:
            numbers = values.astype(float)
            if np.isinf(numbers).any():
                raise DataError(
                    f"{quoted(name)} has an infinite value, so it cannot be adjusted for."
                )
            standard = ((numbers - numbers.mean()) / numbers.std()).fillna(0).to_numpy()
            line = sparse.csr_array(standard[None])
            return cls(owner, [str(name)], line, grouped=False, scale=float(numbers.std()))
        codes, groups = pd.factorize(values, use_na_sentinel=False)
        if owner != "rater" and 2 * len(groups) > len(values):
            raise DataError(
                f"{quoted(name)} has {len(groups)} values, such as {listed(groups, 3)}, for "
                f"{len(values)} {owner}s, so adjusting for it would leave little of quality. "
                "Merge its values into a few groups."
            )
        return cls(owner, [f"{name}={group}" for group in groups], marks(codes), grouped=True)

    def by_score(self, data: "Scores | ScoreStructure") -> sparse.csr_array:
        """Return the columns over the scores."""
        return (
            self.columns if self.owner == "rating" else self.columns[:, getattr(data, self.owner)]
        )


def without(patterns: sparse.csr_array, adjustments: Sequence[Adjustment]) -> sparse.csr_array:
    """Take out of patterns over the items all that a covariate of the items can explain."""
    for adjustment in adjustments:
        if adjustment.owner == "item":
            patterns = patterns - projection(patterns, adjustment.columns) @ adjustment.columns
    return patterns


def projection(rows: sparse.csr_array, onto: sparse.csr_array) -> sparse.csr_array:
    """Return each row's regression on the rows of `onto`, which are taken to be orthogonal."""
    squares = onto.power(2).sum(axis=1)
    return (rows @ onto.T @ sparse.diags_array(1 / np.maximum(squares, 1e-9))).tocsr()


def circumstances(
    data: Scores, adjustments: Sequence[Adjustment], structure: Structure | None = None
) -> Codes:
    """Number the scores alike where all these covariates, and those of any formulas, are alike."""
    columns = [np.arange(1.0, len(a.labels) + 1) @ a.by_score(data) for a in adjustments]
    for part, regression in structure.regressions.items() if structure else ():
        rows = {"quality": data.item, "harshness": data.rater}.get(part, slice(None))
        columns += [regression.matrix[rows], regression.group.T[rows]]
    if not columns:
        return np.zeros(len(data), np.int64)
    return np.unique(np.column_stack(columns), axis=0, return_inverse=True)[1].ravel()


def tracks(data: Scores, adjustments: Sequence[Adjustment]) -> Codes:
    """Number the items alike where they are in the same group of every adjusted covariate."""
    grouping = [a for a in adjustments if a.grouped and a.owner == "item"]
    return circumstances(data, grouping)[data.item_start[:-1]]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ScoreStructure(Structure):
    """The structure of a built-in model of single scores. A term is there if `dims` has it.

    Attributes
    ----------
    item, rater, level : numpy.ndarray
        By score. A rater's repeats are at the level of their first.
    share : numpy.ndarray
        Each level's share of the scores.
    sign : int
        1 if high is best, or else -1.
    scale_fields : mapping
        Those of `scale`.
    noise_floor : float
        The least noise, in SDs of the scores.
    zone : numpy.ndarray
        For each segment of the scale, the element of a rater's shape that applies to it.
    slip : float
        The chance of a slip.
    kinds : numpy.ndarray
        The chances that a rater is careful, backwards, or one of three kinds of guesser.
    guess : numpy.ndarray
        Each option's chance under each kind of guesser. The first is also that of a slip.
    patterns, adjusted : tuple
        The fields of `pools`, and of each of `adjustments`.
    parts : tuple of numpy.ndarray
        What `unlinked_parts` gives.
    pair : numpy.ndarray
        What `repeats` gives.
    """

    item: Codes
    rater: Codes
    level: Codes
    share: Floats
    sign: int
    scale_fields: Mapping[str, Any]
    noise_floor: float = 0.0
    zone: Codes = field(default_factory=lambda: np.zeros(0, np.int64))
    slip: float = 0.0
    kinds: Floats = field(default_factory=lambda: np.ones(1))
    guess: Floats = field(default_factory=lambda: np.zeros((0, 0)))
    patterns: tuple[Packed, ...] = ()
    adjusted: tuple[tuple[Any, ...], ...] = ()
    parts: tuple[Codes, ...] = ()
    pair: Codes = field(default_factory=lambda: np.zeros(0, np.int64))

    @property
    def ordered(self) -> bool:
        """Whether scores are options between cut points, rather than numbers."""
        return "bend" in self.dims

    @cached_property
    def scale(self) -> Scale:
        """The scale of the scores."""
        return Scale(**self.scale_fields)

    @cached_property
    def pools(self) -> Pools:
        """The patterns of the assignment, if any."""
        none = (_rows(int(codes.max()) + 1) for codes in (self.item, self.rater))
        return Pools(*(map(unpacked, self.patterns) if self.patterns else none))

    @cached_property
    def adjustments(self) -> list[Adjustment]:
        """The covariates that are left out of quality."""
        return [
            Adjustment(owner, list(labels), unpacked(columns), *rest)
            for owner, labels, columns, *rest in self.adjusted
        ]

    @cached_property
    def shifted(self) -> sparse.csr_array:
        """The adjustments' columns over the scores, a row for each."""
        columns = (adjustment.by_score(self) for adjustment in self.adjustments)
        return sparse.vstack([_rows(len(self.item)), *columns], "csr")

    @cached_property
    def average_shifted(self) -> sparse.csr_array:
        """The mean of each of those rows, as one column."""
        return sparse.csr_array(self.shifted.sum(axis=1)[:, None] / len(self.item))

    @cached_property
    def contrasts(self) -> sparse.csr_array:
        """What turns shifts into the effects of one unit, or of each group against the first."""
        blocks = []
        for adjustment in self.adjustments:
            own = np.eye(len(adjustment.labels)) / adjustment.scale
            blocks.append(sparse.csr_array(own[:, 1:] - own[:, :1] if adjustment.grouped else own))
        return sparse.block_diag(blocks, "csr")

    @cached_property
    def zooms(self) -> Codes:
        """Those rows of `shifted` that mark a group, and so may zoom the scale too."""
        return np.flatnonzero([a.grouped for a in self.adjustments for _ in a.labels])

    @cached_property
    def precedents(self) -> tuple[Codes, Codes]:
        """The position of every repeat, once for each earlier score of its set, and of that one."""
        members = marks(self.pair)
        both = sparse.tril(members.T @ members, -1)
        return both.row.astype(np.int64), both.col.astype(np.int64)
