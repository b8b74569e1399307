"""The arrays that the moves work on.

An item's state is its kind and its class: ``kind * classes + class``.
A cell is a source and a label: ``source * classes + label``.
"""

from typing import NamedTuple

from bayescal.core.types import Codes, Floats
from bayescal.crowd.gibbs.cautious.layers import Layer


class Items(NamedTuple):
    """The labels, sorted by item, and what else is known of each item."""

    label_start: Codes
    cell: Codes  # of each label that is not a rule's
    firing_start: Codes
    fired: Codes  # the rule of each firing
    named: Codes  # the class of each rule
    origin: Codes  # the row of `State.origins` that holds each item's prior


class Rules(NamedTuple):
    """The firings on items whose other labels can test them, sorted by rule."""

    start: Codes
    item: Codes
    tested: Codes  # those items, once each
    shape: float  # of the gamma prior of a pull
    rate: float


class Raters(NamedTuple):
    """What is fixed about the sources."""

    level: Codes
    heard: Codes  # by source and state, the class that the source responds to
    sway: Floats  # by state, the chance that a label is a blind guess
    aims: Floats  # by way, label and class
    band: int  # no way but habit lands further than this from the class


class Problem(NamedTuple):
    """What all the chains share and none changes."""

    items: Items
    rules: Rules
    raters: Raters
    shares_prior: float
    typical_prior: float
    fork_prior: Floats  # by fork, the beta prior of its two branches
    learned: Codes  # the forks that the model has
    twins: Codes  # by state, the one in which the other side of its dispute errs, or else itself
    branches: Floats  # by state, fork and branch: 1 if the state lies on that branch


class State(NamedTuple):
    """One chain's variables, and counts that are kept true as the items move."""

    state: Codes
    labels: Floats  # counts by cell and state
    response: Floats  # probabilities by cell and state, padded with zeros to a multiple of four
    origins: Floats  # prior by state, padded alike, for each pool, for all else, and for each gold
    members: Floats  # counts of the items that have labels, shaped as `origins`
    confusion: Layer  # a row for each source and class
    ways: Layer
    habit: Layer
    pools: Layer
    typical: Floats  # by level and way
    shares: Floats  # one row
    forks: Floats  # by fork, the chances of its two branches
    pull: Floats
    pull_step: Floats
    proba: Floats  # by item and class, summed over the draws
    tuned: Floats  # the number of sweeps that adapted the steps
