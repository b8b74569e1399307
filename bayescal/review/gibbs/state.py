"""What the samplers read and write."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayescal.core.types import Codes, Floats

#: The single numbers of all the models, in the order in which a `State` holds them.
SCALARS = (
    "mean",
    "noise",
    "item_sd",
    "offset_sd",
    "expertise_sd",
    "slope_sd",
    "stretch_sd",
    "shape_sd",
)
MEAN, NOISE, ITEM_SD, OFFSET_SD, EXPERTISE_SD, SLOPE_SD, STRETCH_SD, SHAPE_SD, BEND = range(9)


class Design(NamedTuple):
    """Who rated what, and the connected part of the design that holds each item and rater."""

    item: Codes
    rater: Codes
    level: Codes
    item_part: Codes
    rater_part: Codes
    n_parts: int


class Priors(NamedTuple):
    """The `mu` and `sigma` of each scalar's prior and then the bend's, and the least noise."""

    mu: Floats
    sigma: Floats
    noise_floor: float


class State(NamedTuple):
    """One draw. Every field is a view of `values`, and is empty where a model lacks it.

    Effects are held at their own size, not divided by their SD as the PyMC models hold them.
    """

    values: Floats
    scalars: Floats
    item: Floats
    offset: Floats
    expertise: Floats
    slope: Floats
    stretch: Floats
    shape: Floats
    bend: Floats


class Trace(NamedTuple):
    """Where a chain writes the state and the quality of some draws, `sweeps` sweeps apart."""

    values: Floats
    quality: NDArray[np.float32]
    sweeps: int
