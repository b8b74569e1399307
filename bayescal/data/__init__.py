"""Ratings, validated and coded as integers once, at the entrance."""

from bayescal.data.labels import Labels
from bayescal.data.scores import Scores

__all__ = ["Labels", "Scores"]
