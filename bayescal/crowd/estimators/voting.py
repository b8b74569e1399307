"""Moved."""

# ruff: noqa
from bayescal.crowd.estimators import (
    FollowExpert,
    MajorityVote,
    Oracle,
    checked_shares,
    class_shares,
)  # MOVED
