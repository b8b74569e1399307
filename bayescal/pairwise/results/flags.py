"""The raters who are almost surely out of the ordinary."""

from collections.abc import Mapping

import numpy as np

_SURE = 0.95
#: A discrimination below this is that of a rater who mostly guesses.
_ERRATIC = 0.5
#: With this lean, one side wins 55% of the comparisons of equal items.
_LEAN = 0.2


def flags(outputs: Mapping[str, np.ndarray], n_raters: int) -> np.ndarray:
    """Word each rater's flag, given draws of the outputs. The gravest is the one that stays."""
    tests = {}
    if "discrimination" in outputs:
        tests["erratic"] = outputs["discrimination"] < _ERRATIC
    if "lean" in outputs:
        tests["favours left"] = outputs["lean"] > _LEAN
        tests["favours right"] = outputs["lean"] < -_LEAN
    if "discrimination" in outputs:
        tests["backwards"] = outputs["discrimination"] < 0
    flag = np.full(n_raters, "", dtype=object)
    for name, holds in tests.items():
        flag[holds.mean(axis=0) >= _SURE] = name
    return flag
