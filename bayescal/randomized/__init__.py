"""Randomised rules that beat a coin however the raters are miscalibrated.

Every guarantee here needs raters to have been assigned to items at random, as `assign` does.
The two-item rule is that of Wang and Shah, "Your 2 is my 1, your 3 is my 9" (AAMAS 2019).
"""

from bayescal.randomized.ab import ab_probability, ab_test
from bayescal.randomized.assignment import assign
from bayescal.randomized.pair import choose, pair_probability, success_probability
from bayescal.randomized.ranking import rank

__all__ = [
    "ab_probability",
    "ab_test",
    "assign",
    "choose",
    "pair_probability",
    "rank",
    "success_probability",
]
