"""How far raters agree, and whether one can stand in for the others. No model is fitted."""

from bayescal.interrater.replacement import Replacement, can_replace
from bayescal.interrater.summary import Agreement, agreement

__all__ = ["Agreement", "Replacement", "agreement", "can_replace"]
