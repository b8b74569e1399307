"""The names of the kinds of array, and of seed, that all parts pass around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Codes = NDArray[np.int64]
type Mask = NDArray[np.bool_]
type Arrays = dict[str, NDArray[Any]]
type Seed = int | np.random.Generator | np.random.SeedSequence | None
