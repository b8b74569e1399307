"""The raters who are out of the ordinary."""

from collections.abc import Mapping

import numpy as np

_SURE = 0.95
#: A discrimination below this is that of a rater who mostly guesses.
_ERRATIC = 0.5
#: With this lean, one side wins 60% of the comparisons of equal items.
_LEAN = 0.4
# Pooling has already discounted a lean that chance could give one of many raters.
_SURE_OF_SIDE = 0.9


def flags(outputs: Mapping[str, np.ndarray], n_raters: int) -> np.ndarray:
    """Word each rater's flag, given draws of the outputs. The gravest is the one that stays."""
    flag = np.full(n_raters, "", dtype=object)
    discrimination = outputs.get("discrimination", np.ones((1, n_raters)))
    lean = outputs.get("lean", np.zeros((1, n_raters)))
    flag[(discrimination < _ERRATIC).mean(axis=0) >= _SURE] = "erratic"
    for side, toward in ("left", lean), ("right", -lean):
        marked = (toward > _LEAN).mean(axis=0) > 0.5
        flag[marked & ((toward > 0).mean(axis=0) >= _SURE_OF_SIDE)] = f"favours {side}"
    flag[(discrimination < 0).mean(axis=0) >= _SURE] = "backwards"
    return flag
