"""Fits of format 1 or 2: comparisons."""

from dataclasses import replace
from typing import Any

from bayescal.inference import Posterior
from bayescal.pairwise.structure import OUTPUTS


def posterior(data: Any, rule: Any, old: Posterior, seed: int) -> Posterior:
    """Give `idata` the named outputs, of which the fast engine kept only summaries."""
    names = [name for name in OUTPUTS if name in old.summaries and name not in old.draws]
    outputs = {
        name: old.summaries[name].reshape(old.shape[0], -1, old.summaries[name].shape[1])
        for name in names
    }
    # NUTS's summaries were made before its draws were thinned.
    step = 1 if old.engine == "gibbs" else old.step
    dims = old.dims | {name: (OUTPUTS[name],) for name in names}
    return replace(old, outputs={k: v[:, ::step] for k, v in outputs.items()}, dims=dims)
