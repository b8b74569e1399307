"""Fits of format 1 or 2: score stages."""

from typing import Any

from bayescal.inference import Posterior


def posterior(data: Any, rule: Any, old: Posterior, seed: int) -> Posterior:
    """Return the posterior with all that a fit now reads."""
    return old
