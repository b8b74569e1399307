"""Ratings, validated and coded as integers once, at the entrance."""

from bayescal.data.comparisons import Comparisons
from bayescal.data.labels import Labels
from bayescal.data.scores import Scores

__all__ = ["Comparisons", "Labels", "Scores"]
