"""Terms: what a formula, or a user's own `terms`, adds to a part of a model."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError
from bayescal.core.types import Arrays, Codes, Floats
from bayescal.core.wording import listed
from bayescal.data.ratings import Ratings
from bayescal.inference.priors import Prior

if TYPE_CHECKING:
    from bayescal.inference.model import Model
    from bayescal.inference.structure import Structure


@dataclass(frozen=True, eq=False, kw_only=True)
class Regression:
    """One part's formula as numbers, so that nothing has to evaluate it again.

    With the free variables ``<part>_beta``, ``<part>_group_sd`` and ``<part>_group_z``::

        term = unit * (matrix @ beta + sum over g of group_sd[g] * group_z[group[g]])

    Attributes
    ----------
    part, formula : str
        Whose term this is, and the user's text.
    unit : float
        The part's natural size, such as the SD of the scores, by which the priors are scaled.
    matrix : numpy.ndarray
        The predictors, a column for each and a row for each item, rater or rating, of SD 1.
    predictors : tuple of str
        Their names.
    scale : numpy.ndarray
        What each was divided by.
    groupings : tuple of str
        The names of the covariates in ``(1|name)``.
    group : numpy.ndarray
        By grouping and row, a position in `levels`.
    levels : tuple of str
        The groups of all the groupings, end to end.
    classes : tuple of str
        If the part has a column for each class, those after the first, whose column is zero.
        ``beta`` and ``group_z`` then have a last axis for them.
    """

    part: str
    formula: str
    unit: float
    matrix: Floats
    predictors: tuple[str, ...]
    scale: Floats
    groupings: tuple[str, ...]
    group: Codes
    levels: tuple[str, ...]
    classes: tuple[str, ...] = ()

    @property
    def coords(self) -> dict[str, pd.Index]:
        """The labels of its variables' dimensions."""
        names = list(self.predictors)
        if len(self.classes) > 1:
            names = [f"{name} for {class_}" for name in names for class_ in self.classes]
        labels = {
            "predictor": self.predictors,
            "grouping": self.groupings,
            "group": self.levels,
            "class": self.classes,
            "effect": [*names, *(f"sd(1|{name})" for name in self.groupings)],
        }
        return {f"{self.part}_{dim}": pd.Index(found) for dim, found in labels.items() if found}

    @property
    def dims(self) -> dict[str, tuple[str, ...]]:
        """The dimensions of its free variables, and of ``<part>_coefficient``."""
        last = ("class",) if self.classes else ()
        found: dict[str, tuple[str, ...]] = {"coefficient": ("effect",)}
        if self.predictors:
            found["beta"] = ("predictor", *last)
        if self.groupings:
            found |= {"group_sd": ("grouping",), "group_z": ("group", *last)}
        named = f"{self.part}_{{}}".format
        return {named(name): tuple(map(named, dims)) for name, dims in found.items()}

    def value(self, xp: Any, point: Any) -> Any:
        """Return the term, of a PyMC model that is being built or of one draw."""
        total = xp.dot(self.matrix, point[f"{self.part}_beta"]) if self.predictors else 0.0
        for at, group in enumerate(self.group):
            total = (
                total + point[f"{self.part}_group_sd"][at] * point[f"{self.part}_group_z"][group]
            )
        if self.classes:
            total = xp.concatenate([np.zeros((len(self.matrix), 1)), total], axis=1)
        return self.unit * total

    def coefficients(self, xp: Any, point: Any) -> Any:
        """Return the coefficients in the user's units, and then the SD of each grouping."""
        found = []
        if self.predictors:
            found.append((point[f"{self.part}_beta"].T / self.scale).T.ravel())
        if self.groupings:
            found.append(point[f"{self.part}_group_sd"])
        return self.unit * xp.concatenate(found)


def term_priors(parts: Iterable[str]) -> dict[str, Prior]:
    """Return the default priors of these parts' formulas, in `Regression.unit`."""
    priors = {"beta": Prior("Normal", mu=0, sigma=1), "group_sd": Prior("HalfNormal", sigma=0.5)}
    return {f"{part}_{name}": prior for part in parts for name, prior in priors.items()}


def term(xp: Any, structure: "Structure", point: Any, part: str) -> Any:
    """Return all that is added to a part, or 0: by its formula, and by the user's `terms`.

    `point` is a PyMC model that `add_terms` has been through, or one draw.
    """
    own = getattr(point, "named_vars", point).get(f"{part}_term", 0.0)
    regression = structure.regressions.get(part)
    return own if regression is None else own + regression.value(xp, point)


def has_term(structure: "Structure", point: Any, part: str) -> bool:
    """Say whether anything is added to a part. `point` may also hold all the draws."""
    return part in structure.regressions or f"{part}_term" in getattr(point, "named_vars", point)


def add_terms(rule: "Model[Any, Any]", data: Ratings, structure: "Structure") -> None:
    """Add the variables of a model's formulas and `terms` to the PyMC model being built."""
    import pymc as pm
    import pytensor.tensor as pt

    model, dims = pm.modelcontext(None), structure.all_dims
    for part, regression in structure.regressions.items():
        for name in f"{part}_beta", f"{part}_group_sd":
            if name in dims:
                rule.add_prior(name, dims[name])
        if (name := f"{part}_group_z") in dims:
            pm.Normal(name, dims=dims[name])
        name = f"{part}_coefficient"
        pm.Deterministic(name, regression.coefficients(pt, model), dims=dims[name])
    owner, given = f"{type(rule).__name__}.terms", rule.terms(data)
    if not hasattr(given, "items"):
        raise DataError(f"{owner} must return a dict of tensors by part, not {given!r}.")
    for part, value in given.items():
        if part not in rule.parts:
            raise DataError(f"{owner} names {part!r}, but the parts are {listed(rule.parts)}.")
        shape = tuple(len(model.coords[dim]) for dim in rule.parts[part])
        tensor = pt.as_tensor(value)
        (drawn,) = pm.compile([], [tensor.shape], 0, mode="FAST_COMPILE")()
        if tuple(drawn) not in (shape, shape[1:]):
            raise DataError(
                f"{owner} gives {part} the shape {tuple(drawn.tolist())}, but it needs {shape}: a "
                f"value for each {' and '.join(rule.parts[part])}."
            )
        pm.Deterministic(f"{part}_term", pt.broadcast_to(tensor, shape), dims=rule.parts[part])


def coefficient_table(
    draws: Arrays, coords: dict[str, Any], tails: tuple[float, float]
) -> pd.DataFrame:
    """Summarise each ``<part>_coefficient`` among some draws."""
    rows: dict[tuple[str, str], Floats] = {}
    for name, values in draws.items():
        part = name.removesuffix("_coefficient")
        if part != name and f"{part}_effect" in coords:
            found = np.vstack([values.mean(axis=(0, 1)), np.quantile(values, tails, axis=(0, 1))])
            rows |= {
                (part, k): row for k, row in zip(coords[f"{part}_effect"], found.T, strict=True)
            }
    index = pd.MultiIndex.from_tuples(list(rows), names=["part", "term"])
    return pd.DataFrame(list(rows.values()), index, ["estimate", "lower", "upper"], dtype=float)
