"""What the other questions say of each rater's skill.

It reaches a question's model as a level of expertise. The model learns how much a level matters,
down to nothing, so skill is shared only as far as that question's own labels bear it out.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayescal.core.types import Floats
from bayescal.crowd.votes import vote_counts
from bayescal.data import Labels

_MOST_BANDS = 5
#: A rater with few labels elsewhere counts as typical, by the weight of this much agreement.
_TYPICAL = 2.0
_ROUNDS = 4
_LEAST_TRUST = 0.1


def with_skill_elsewhere(parts: list[Labels]) -> list[Labels]:
    """Give the raters of each question a level by their record on the other questions."""
    if len(parts) < 2 or parts[0].expertise is not None:
        return parts
    everyone = parts[0].raters.append([part.raters for part in parts[1:]]).unique()
    codes = [everyone.get_indexer(part.raters) for part in parts]
    skill, records = np.zeros(len(everyone)), np.zeros((len(parts), 2, len(everyone)))
    for _ in range(_ROUNDS):
        for record, part, own in zip(records, parts, codes, strict=True):
            record[:, own] = _record(part, np.maximum(1 + skill[own], _LEAST_TRUST))
        surplus, room = records.sum(axis=0)
        skill = surplus / (room + _TYPICAL)
    elsewhere = records.sum(axis=0) - records
    return [
        _banded(part, (surplus / (room + _TYPICAL))[own].round(9))
        for part, own, (surplus, room) in zip(parts, codes, elsewhere, strict=True)
    ]


def _record(labels: Labels, trust: Floats) -> Floats:
    """Return each rater's agreement beyond a typical rater's, and what a typical one would have.

    Agreement is counted beyond chance, and with each fellow rater as far as they are trusted.
    """
    own = trust[labels.rater]
    fellows = np.bincount(labels.item, own)[labels.item] - own
    agreeing = vote_counts(labels, own)[labels.item, labels.label] - own
    chance = (np.bincount(labels.label) / len(labels))[labels.label]
    beyond = np.bincount(labels.rater, agreeing - chance * fellows, labels.n_raters)
    room = np.bincount(labels.rater, fellows, labels.n_raters)
    typical = room * max(beyond.sum(), 0) / (room.sum() or 1)
    return np.array([beyond - typical, typical])


def _banded(labels: Labels, skill: Floats) -> Labels:
    count = min(_MOST_BANDS, labels.n_raters // 2)
    cuts = np.quantile(skill, np.arange(1, count) / max(count, 1))
    bands, band = np.unique(np.searchsorted(cuts, skill), return_inverse=True)
    if len(bands) < 2:
        return labels
    names = [f"{n + 1} of {len(bands)} on the other questions" for n in range(len(bands))]
    level = band[labels.rater]
    return replace(
        labels,
        levels=pd.Index(names, name="level"),
        level=level,
        expertise=pd.Categorical.from_codes(level, names, ordered=True),
    )
