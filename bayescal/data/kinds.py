"""The kinds of ratings, each with all that reading, saving, reports and studies need of it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, Literal

#: The shared arrays, and what their first axis runs over.
_ARRAYS = {
    **dict.fromkeys(("item", "rater", "level", "row", "question"), "rating"),
    "reference": "raters",
}
_INDEXES = ("items", "raters", "levels", "questions")
_FLAGS = ("has_blank_level", "gold_is_random", "cluster")
_GOLD = {"gold": "items", "gold_chance": "items"}


@dataclass(frozen=True, kw_only=True)
class Kind:
    """One kind of ratings. Its parts lie in higher layers, so they are named and not imported.

    Attributes
    ----------
    name : str
        The plural noun, which also names the kind in a saved fit and its report's template.
    data, reader, rules, report, losses : str
        As ``module:name``: the class; its reader; its rules by name; the function that describes
        a fit for the report; and the one of ``(k, truth)`` that gives its losses, the default last.
    arrays, indexes, flags
        The fields that are saved. Each array has the axis along which a subset cuts it. They are
        named one by one, so that a change to a class cannot change the format unseen.
    tables
        The fields that are frames by item, with any unlabelled items last.
    """

    name: str
    data: str
    reader: str
    rules: str
    report: str
    losses: str
    arrays: Mapping[str, str]
    indexes: tuple[str, ...]
    flags: tuple[str, ...]
    tables: tuple[str, ...] = ()

    def load(self, part: Literal["data", "reader", "rules", "report", "losses"]) -> Any:
        """Import one of the parts."""
        return resolve_name(getattr(self, part))


LABELS = Kind(
    name="labels",
    data="bayescal.data.labels:Labels",
    reader="bayescal.io:read_labels",
    rules="bayescal.crowd.aggregate:MODELS",
    report="bayescal.report.labels:describe_labels",
    losses="bayescal.risk.losses:label_losses",
    arrays=_ARRAYS | _GOLD | {"label": "rating", "probabilities": "rating", "offered": "questions"},
    indexes=(*_INDEXES, "classes"),
    flags=(*_FLAGS, "ordered"),
    tables=("features", "classifier"),
)
SCORES = Kind(
    name="scores",
    data="bayescal.data.scores:Scores",
    reader="bayescal.io:read_scores",
    rules="bayescal.review.calibrate:MODELS",
    report="bayescal.report.scores:describe_scores",
    losses="bayescal.risk.losses:quality_losses",
    arrays=_ARRAYS | _GOLD | {"score": "rating", "weights": "criteria"},
    indexes=(*_INDEXES, "scale"),
    flags=(*_FLAGS, "positional", "best", "has_overall"),
)
COMPARISONS = Kind(
    name="comparisons",
    data="bayescal.data.comparisons:Comparisons",
    reader="bayescal.io:read_comparisons",
    rules="bayescal.pairwise.rank:MODELS",
    report="bayescal.report.comparisons:describe_comparisons",
    losses="bayescal.risk.losses:quality_losses",
    arrays=_ARRAYS | dict.fromkeys(("right", "outcome", "ranking"), "rating"),
    indexes=_INDEXES,
    flags=(*_FLAGS, "has_sides", "has_ties"),
)
KINDS = {kind.name: kind for kind in (LABELS, SCORES, COMPARISONS)}
