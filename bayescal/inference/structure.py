"""What is decided about a model before it is sampled."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from bayescal.inference.terms import Regression


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Structure:
    """All that a model decides from the data before sampling. It is saved with the fit.

    A subclass adds fields that can be saved: arrays, indexes, numbers, text, and tuples or
    mappings of these. Whatever follows from them is a cached property.

    Attributes
    ----------
    coords : mapping of str to pandas.Index
        The labels of the dimensions that the model adds to those of the data.
    dims : mapping of str to tuple of str
        The dimensions of each free variable and named output. Scalars may be left out.
    regressions : mapping of str to Regression
        What the formula of each part came to.
    notes : tuple of str
        What was decided, in sentences that name no item and no rater.
    """

    coords: Mapping[str, pd.Index] = field(default_factory=dict)
    dims: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    regressions: Mapping[str, Regression] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        formulas = (f"{part} {found.formula}" for part, found in self.regressions.items())
        return "\n".join([*self.notes, *formulas]) or "Nothing was decided from the data."

    @property
    def all_coords(self) -> dict[str, pd.Index]:
        """`coords`, with those of the formulas."""
        found = (regression.coords for regression in self.regressions.values())
        return {**self.coords, **{k: v for coords in found for k, v in coords.items()}}

    @property
    def all_dims(self) -> dict[str, tuple[str, ...]]:
        """`dims`, with those of the formulas."""
        found = (regression.dims for regression in self.regressions.values())
        return {**self.dims, **{k: v for dims in found for k, v in dims.items()}}
