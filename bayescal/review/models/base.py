"""Moved."""

from bayescal.review.base import ScoreModel as ScoreModel  # MOVED
from bayescal.review.base import basis as basis  # MOVED
