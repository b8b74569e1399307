"""Fits of single scores in format 1 or 2."""

from dataclasses import replace
from typing import Any

from bayescal.inference import Posterior
from bayescal.review.models import EffectsModel


def posterior(data: Any, rule: Any, old: Posterior, seed: int) -> Posterior:
    """Rename the free variable ``noise``, since that is now the name of the table's column."""
    if not (isinstance(rule, EffectsModel) and "level_noise" in old.draws):
        return old
    draws = {"base_noise" if name == "noise" else name: v for name, v in old.draws.items()}
    return replace(old, draws=draws)
