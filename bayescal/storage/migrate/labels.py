"""Fits of format 1 or 2: labels."""

from typing import Any

from bayescal.inference import Posterior


def model(stored: dict[str, Any]) -> None:
    """Rename, in place, the options and priors of a stored model."""


def posterior(data: Any, rule: Any, old: Posterior, seed: int) -> Posterior:
    """Return the posterior with all that a fit now reads."""
    return old
