"""Fits of labels of format 1 or 2: the structure that their draws were made under.

`Cautious` has since lost its unclear items, its matrix for each level of a rater, and its pull for
each rule. All become values of today's structure, so such a fit still answers new items.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from bayescal.core.types import Arrays, Codes, Floats
from bayescal.crowd import Cautious, Expertise
from bayescal.crowd.models.raters import level_fields
from bayescal.crowd.observe import RESPONSE
from bayescal.crowd.structure import CautiousStructure, disputes, level_counts
from bayescal.data import Labels
from bayescal.inference import Posterior

#: The chance that a label of an unclear item was a blind guess.
_SWAY = 0.85


def model(stored: dict[str, Any]) -> None:
    """Remove, in place, the prior of the term that is gone. No prior has been renamed."""
    if stored["base"] == "crowd.Cautious":
        stored["priors"].pop("unclear", None)


def posterior(data: Labels, rule: Any, old: Posterior, seed: int) -> Posterior:
    """Return the posterior with its structure, unless it holds all that `observe` was given."""
    data, draws = rule._sampled(data), old.draws
    if RESPONSE in draws:
        return old
    if isinstance(rule, Expertise):
        return replace(old, structure=Expertise.structure(rule, data))
    if isinstance(rule, Cautious):
        return _cautious(data, old)
    used = draws["skill"].ndim > 2 or "level_effect" in draws
    return replace(old, structure=rule._structure(data, used=used))


def _cautious(data: Labels, old: Posterior) -> Posterior:
    found = {k.removeprefix("design_"): v for k, v in old.summaries.items() if "design_" in k}
    draws, classes, used = dict(old.draws), data.n_classes, old.draws["typical"].ndim > 3
    camp = found["camp"].astype(bool)
    blend = disputes(classes, disputed=bool(camp.any()))
    if "unclear" in draws:
        clear = np.tile(np.eye(classes), (len(blend), 1, 1))
        blend = np.concatenate([clear, (1 - _SWAY) * clear, blend[:, classes:]], axis=1)
    if blend.size:
        draws["kind_shares"] = _kind_shares(draws, classes)
    structure = CautiousStructure(
        **level_fields(data, used=used, may_tilt=False),
        ordered=data.ordered and classes > 2,
        detailed=bool(found["detailed"]),
        repeats=False,
        pool=found["pool"],
        pool_weight=np.ones(data.n_raters + 1),
        named=np.append(found["named"], -1)[found["rule"]],
        rule=found["rule"],
        rule_weight=np.ones(data.n_raters),
        camp=camp,
        camp_share=float(found["camp_share"]),
        blend=blend,
        owner=_owners(data) if used else None,
        notes=("These are the terms of an earlier form of Cautious.",),
    )
    summaries = {k: v for k, v in old.summaries.items() if "design_" not in k}
    dims = old.dims | ({"kind_shares": ("kind",)} if blend.size else {})
    return replace(old, draws=draws, dims=dims, summaries=summaries, structure=structure)


def _kind_shares(draws: Arrays, classes: int) -> Floats:
    """Return the shares of clear items, of any unclear ones, and of each kind of dispute."""
    none = np.zeros(draws["shares"].shape[:2])
    unclear, disputed, camp = (draws.get(k, none) for k in ("unclear", "disputed", "camp_misled"))
    kinds = [(1 - disputed) * (1 - unclear), *[(1 - disputed) * unclear] * ("unclear" in draws)]
    sides = [disputed * side / (classes - 1) for side in (1 - camp, camp)]
    return np.stack(kinds + sides * (classes - 1) * ("disputed" in draws), axis=-1)


def _owners(data: Labels) -> Codes:
    """Number each rater's levels. At any other level, a rater answers as they usually do."""
    counts = level_counts(data)
    counts[:, 0] += ~counts.any(axis=1)
    own = (counts > 0).cumsum().reshape(counts.shape) - 1
    usual = np.take_along_axis(own, counts.argmax(axis=1)[:, None], axis=1)
    table = np.hstack([np.where(counts > 0, own, usual), usual])
    return np.vstack([table, np.full(table.shape[1], -1)])
