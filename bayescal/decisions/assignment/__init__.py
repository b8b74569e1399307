"""Who reviews what: a random, balanced and connected assignment."""

from bayescal.decisions.assignment.assign import assign

__all__ = ["assign"]
