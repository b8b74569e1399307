"""Bringing a fit of format 1 or 2 up to date.

Those formats left much to be computed on loading, by the models of their day. That is done here
once, into plain arrays, so that today's models are free to change.
"""

from typing import Any

from bayescal.core.types import Arrays
from bayescal.inference import Model, Posterior
from bayescal.storage.migrate import comparisons, label_stages, labels, score_stages, scores

_STEPS: dict[str, tuple[Any, ...]] = {
    "labels": (labels.posterior, label_stages.posterior),
    "scores": (scores.posterior, score_stages.posterior),
    "comparisons": (comparisons.posterior,),
}


def layout(header: dict[str, Any], groups: dict[str, Arrays]) -> None:
    """Supply in place what the header and the groups lack, and rename options and priors."""
    if "coords" not in header:  # format 1
        header |= {"coords": {}, "reason": str(groups["summaries"].pop("reason", ""))}
        groups["observed_data"] = {}
    header |= {"revision": 0, "ci_prob": 0.9, "outputs": [], "own_observed": True}
    header |= {"structure": {"mapping": []}, "stages": {"mapping": []}}
    header["model"]["overrides"] = []
    if header["model"]["base"].startswith("crowd."):
        labels.model(header["model"])


def posterior(data: Any, rule: Model, old: Posterior, seed: int) -> Posterior:
    """Add to a posterior all that a fit now reads."""
    for step in _STEPS[data.kind.name]:
        old = step(data, rule, old, seed)
    return old
