"""What the choice of pairs, sides and raters lets one learn, and so which effects a model has."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import aslinearoperator, lobpcg

from bayescal.core.types import Codes, Floats, Mask
from bayescal.data.comparisons import LEFT, RIGHT, TIE, Comparisons
from bayescal.inference import Structure
from bayescal.inference.findings import Finding

#: The degrees of freedom of each family of effects. Heavy tails let one odd rater stand out.
_FREEDOM = {"slope": 4.0, "lean": 3.0, "tie": 4.0, "taste": 4.0}
#: By name, the dim that makes a variable an output.
OUTPUTS = {
    "quality": "item",
    "discrimination": "rater",
    "level_discrimination": "level",
    "lean": "rater",
    "tie_width": "rater",
}
# A rater with this many comparisons has half the greatest say in what is typical.
_HALF_SAY = 20
# In fewer judgments of an item, a rater's taste for it acts as mere noise.
_LEAST_FOR_TASTE = 4
# More meetings of one pair than this are of different answers, or before different people.
_MOST_REPEATS = 10
_MOST_AXES, _MOST_DENSE = 10, 500
# The most, in units of `item_sd`, by which one axis spreads the items. Otherwise a single
# comparison between two groups could put them any distance apart.
_WIDEST_AXIS = 8
# Smaller axes are damped, since pairing by running estimates of quality makes them too.
_SURE_AXIS = 20
# The share of the variance of win rates that the axes may explain. Swiss pairing gives about 0.7.
_MOST_EXPLAINED = 0.25
_ONE_SIDED, _PRIOR_VOTES, _LEAST_SHARE, _SURE_Z = 0.85, 4, 0.25, 3
_NAMED = 5
_NOTES = {
    "matching": "Items mostly met the same few others, so those that met may be alike in quality.",
    "taste": "A rater who judged an item often may have a taste of their own for it.",
    "cluster": "An item may do better or worse than usual throughout a cluster.",
    "repeat": "A rater's repeats of a pair, in either order, may rest on one impression.",
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ComparisonStructure(Structure):
    """The effects that some comparisons call for. Each ``<family>_z`` is among the `dims`.

    Attributes
    ----------
    shares : mapping of str to numpy.ndarray
        For ``"slope"`` and ``"expertise"``, each rater's and level's say in what is typical.
    sided : numpy.ndarray
        By rater, whether their choice of side can show a lean.
    ties : bool
        Whether a tie was a possible answer.
    axes : numpy.ndarray
        By item, a column for each pattern that varies little between items that met.
    cells : mapping of str to numpy.ndarray
        For ``"taste"``, ``"cluster"`` and ``"repeat"``: by side and comparison, the position of
        the effect that favours that side. One past the last means none.
    start : numpy.ndarray
        Rough qualities, near which chains start.
    """

    shares: Mapping[str, Floats]
    sided: Mask
    ties: bool
    axes: Floats
    start: Floats
    cells: Mapping[str, Codes] = field(default_factory=dict)

    #: Normal noise of variance v flattens log-odds by about ``sqrt(1 + sharpening * v)``.
    sharpening: ClassVar[float] = (16 * 3**0.5 / (15 * np.pi)) ** 2

    def repeated(self, count: int) -> Mask:
        """Mark those of the `count` comparisons that share an impression with another."""
        for_left, for_right = self.cells.get("repeat", np.zeros((2, count)))
        return for_left != for_right

    @property
    def families(self) -> dict[str, float]:
        """The families of effects with an SD of their own, and their degrees of freedom."""
        names = (name.removesuffix("_z") for name in self.dims if name.endswith("_z"))
        return {name: _FREEDOM.get(name, np.inf) for name in names if name != "matching"}

    @property
    def means(self) -> list[str]:
        """The families that have a learned mean."""
        return ["lean"] * bool(self.sided.any()) + ["tie"] * self.ties


def structure_of(data: Comparisons, start: Floats, **fields: Any) -> ComparisonStructure:
    """Decide which effects `BradleyTerry` has."""
    load = np.bincount(data.rater, data.weight, data.n_raters)
    say = {
        "slope": load / (load + _HALF_SAY),
        "expertise": np.bincount(data.level, data.weight, data.n_levels),
    }
    sided, axes, cells = ~one_sided(data) & data.has_sides, _smooth_axes(data), _cells(data)
    if _follow_records(axes, win_rate(data)):
        axes = axes[:, :0]
    several, levels = data.n_raters > 1, data.n_levels > 1
    present = {
        "quality": True,
        "discrimination": several,
        "level_discrimination": levels,
        "lean": sided.any(),
        "tie_width": data.has_ties,
    }
    dims: dict[str, str] = {name: dim for name, dim in OUTPUTS.items() if present[name]}
    dims |= {"item_z": "item"} | ({"expertise_z": "level"} if levels else {})
    by_rater = {"slope": True, "lean": sided.any(), "tie": data.has_ties}
    dims |= {f"{name}_z": "rater" for name, wanted in by_rater.items() if wanted and several}
    sizes = {"matching": axes.shape[1]} | {name: size for name, (_, size) in cells.items()}
    sizes = {name: size for name, size in sizes.items() if size}
    dims |= {f"{name}_z": f"{name}_effects" for name in sizes}
    return ComparisonStructure(
        coords={f"{name}_effects": pd.RangeIndex(size) for name, size in sizes.items()},
        dims={name: (dim,) for name, dim in dims.items()},
        notes=tuple(_NOTES[name] for name in sizes),
        shares={name: values / values.sum() for name, values in say.items()},
        sided=sided,
        ties=data.has_ties,
        axes=axes,
        cells={name: codes for name, (codes, size) in cells.items() if size},
        start=start,
        **fields,
    )


def win_rate(data: Comparisons) -> Floats:
    """Return the share of its comparisons that each item won. A tie counts half."""
    lost = data.outcome / RIGHT
    return data.by_item(1 - lost, lost) / data.by_item(None, None)


def never_meet(data: Comparisons) -> Finding | None:
    """Name the groups of items that never meet, the largest first, if there are several."""
    count, part = connected_components(_meetings(data), directed=False)
    if count == 1:
        return None
    shown, items = [], list[Any]()
    for group in np.argsort(-np.bincount(part), kind="stable")[:_NAMED]:
        members = data.items[part == group]
        places = range(len(items), len(items) + min(len(members), _NAMED))
        rest = f" and {len(members) - _NAMED:,} more" * (len(members) > _NAMED)
        shown.append("{{" + ", ".join(f"{{items[{at}]}}" for at in places) + rest + "}}")
        items += list(members[:_NAMED])
    shown += [f"and {count - _NAMED:,} more"] * (count > _NAMED)
    text = f"The items fall into {{count:,}} groups that never meet: {'; '.join(shown)}."
    return Finding("groups", text, items=tuple(items), figures={"count": count})


def one_sided(data: Comparisons) -> Mask:
    """Mark the raters whose winner is nearly always on one side, because of what was put there.

    Had the sides been dealt at random, no item would be on the winning side more than chance
    allows, and the cause would be a position bias. So it is taken to be, too, if such raters gave
    few of the comparisons: they may be careless, and little is lost with them.
    """
    decided = data.outcome != TIE
    if not data.has_sides or not decided.any():
        return np.zeros(data.n_raters, dtype=bool)
    won, load = (np.bincount(data.rater, v, data.n_raters) for v in (data.outcome == LEFT, decided))
    on_left = (won + _PRIOR_VOTES * won.sum() / load.sum()) / (load + _PRIOR_VOTES)
    side = np.select([on_left >= _ONE_SIDED, on_left <= 1 - _ONE_SIDED], [1, -1], 0)
    placed = side[data.rater] * decided
    met = data.by_item(abs(placed), abs(placed))
    squares = data.by_item(placed, -placed)[met > 0] ** 2 / met[met > 0]
    uneven = (squares - 1).sum() > _SURE_Z * np.sqrt(2 * len(squares))
    return (side != 0) & uneven & (load @ abs(side) >= _LEAST_SHARE * load.sum())


def _meetings(data: Comparisons) -> sparse.csr_array:
    met = sparse.csr_array((data.weight, (data.left, data.right)), (data.n_items,) * 2)
    return met + met.T


def _smooth_axes(data: Comparisons) -> Floats:
    """Return the slowest modes of a random walk from item to opponent, each at its prior size.

    If an item's quality is the mean of its opponents' plus noise, as under matchmaking, a mode
    that keeps the share `kept` at each step has the size ``1 / (1 - kept)``. Independent qualities
    account for 1 of that. Random pairing has no slow mode unless comparisons are few.
    """
    met, size = _meetings(data), data.n_items
    degree = np.maximum(met.sum(axis=1), np.finfo(float).eps)
    count, group = connected_components(met, directed=False)
    scaling = sparse.diags_array(degree**-0.5)
    # Nothing compares groups that never meet, so the modes that tell them apart are taken out.
    still = np.sqrt(degree / np.bincount(group, degree)[group])
    still = aslinearoperator(sparse.csr_array((still, (np.arange(size), group)), (size, count)))
    walk = aslinearoperator(scaling @ met @ scaling) - still @ still.T
    if size <= _MOST_DENSE:
        kept, modes = np.linalg.eigh(walk @ np.eye(size))
    else:
        guess = np.random.default_rng(0).standard_normal((size, _MOST_AXES))
        with warnings.catch_warnings(action="ignore"):  # rough modes serve as well
            kept, modes = lobpcg(walk, guess, tol=1e-3, maxiter=100)
    slowest = np.argsort(-kept)[: min(_MOST_AXES, (kept > 0.5 + 1e-9).sum())]
    modes = scaling @ modes[:, slowest]
    modes -= modes.mean(axis=0)
    modes /= np.linalg.norm(modes, axis=0)
    reach = 1 / (1 / kept[slowest] - 1 + 1 / (_WIDEST_AXIS * np.sqrt(size)))
    return modes * reach * np.minimum(1, reach / _SURE_AXIS)


def _follow_records(axes: Floats, record: Floats) -> bool:
    """Say whether items seem to have been paired by their results, as in a Swiss tournament.

    Who met whom then only repeats the outcomes, which would count twice. Items that were matched
    on outside knowledge win about half their comparisons, wherever they lie on the axes.
    """
    record = record - record.mean()
    rest = record - axes @ np.linalg.lstsq(axes, record)[0]
    by_chance = axes.shape[1] / (len(record) - 1)
    return bool(rest @ rest < (1 - _MOST_EXPLAINED) * (1 - by_chance) * record @ record)


def _cells(data: Comparisons) -> dict[str, tuple[Codes, int]]:
    """Return `ComparisonStructure.cells`, each with its number of effects."""
    sides, cluster = np.stack([data.left, data.right]), data.clusters(of="rating")
    found = {"taste": _numbered(data, data.rater * data.n_items + sides, _LEAST_FOR_TASTE)}
    occasion = data.rater
    if cluster is not None:
        found["cluster"] = _numbered(data, cluster * data.n_items + sides, 2)
        occasion = _codes(occasion * len(data) + cluster)
    pair = _codes(sides.min(axis=0) * data.n_items + sides.max(axis=0))
    codes, size = _numbered(data, np.tile(occasion * len(data) + pair, (2, 1)), 2, _MOST_REPEATS)
    # An impression of a pair is one number, which favours the earlier of its items.
    return found | {"repeat": (np.where(sides < sides[::-1], codes, size), size)}


def _numbered(data: Comparisons, keys: Codes, least: int, most: Any = np.inf) -> tuple[Any, int]:
    """Number the cells that have an effect, given a key by side and comparison.

    They hold from `least` to `most` judgments, a ranking being one. An effect that covered all of
    an item's comparisons could not be told from its quality.
    """
    cell, sides = _codes(keys), np.stack([data.left, data.right])
    if data.ranking is None:
        judgments = np.bincount(np.r_[cell[0], cell[1][cell[1] != cell[0]]])
    else:
        judgments = np.bincount(np.unique(data.ranking * cell.size + cell) % cell.size)
    wanted = (least <= judgments) & (judgments <= most)
    some = np.zeros(data.n_items, dtype=np.int64)
    some[sides] = cell
    in_others = np.bincount(sides.ravel(), (some[sides] != cell).ravel(), data.n_items) > 0
    wanted[some[~in_others]] = False
    size = int(wanted.sum())
    return np.where(wanted, wanted.cumsum() - 1, size).astype(np.int32)[cell], size


def _codes(keys: Codes) -> Codes:
    return pd.factorize(keys.ravel(), sort=True)[0].reshape(keys.shape)
