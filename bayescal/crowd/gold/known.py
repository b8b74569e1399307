"""Moved."""

# ruff: noqa
from bayescal.crowd.known import (
    for_first_stage,
    known_answers,
    laid_out,
    settle,
    truth_decides,
)  # MOVED
