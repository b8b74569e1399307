"""The chances of the outcomes of new pairs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError, DataWarning, warn
from bayescal.core.types import Codes, Floats
from bayescal.core.wording import listed
from bayescal.data.comparisons import OUTCOMES, TIE, Comparisons
from bayescal.decisions.ids import locate
from bayescal.pairwise.models.outcomes import OUTPUTS, chances

# A point estimate is repeated so often, to average over those who stand in for the unknown.
_LEAST_DRAWS = 400
_VALUES_AT_ONCE = 1_000_000


def predict(
    data: Comparisons, outputs: Mapping[str, np.ndarray], pairs: Any, rng: np.random.Generator
) -> pd.DataFrame:
    """Average the chances over the draws of the `outputs`, for a table of new pairs."""
    pairs = _as_frame(pairs)
    left, right = _items(data, pairs)
    rater = _codes(data.raters, pairs, "rater")
    if "rater" in pairs and data.n_raters > 1 and len(pairs) and (rater < 0).all():
        warn(
            f"None of these raters is in the fit, whose ids look like {listed(data.raters[:3])}. "
            "Each counts as a random rater; drop the column if that is meant.",
            DataWarning,
        )
    level = _levels(data, pairs)
    cases, case = np.unique(np.c_[left, right, rater, level], axis=0, return_inverse=True)

    n_draws = len(outputs["quality"])
    draw = np.arange(max(n_draws, _LEAST_DRAWS))[:, None] % n_draws
    # In each draw, a random one of those fitted stands in for an item or rater that was not.
    strangers = rng.permutation(np.resize(rng.permutation(data.n_items), len(draw)))[:, None]
    stand_ins = strangers, np.roll(strangers, 1), _typical_raters(data, len(draw), rng)
    usual = _usual_factor(data, outputs)

    def of(codes: Codes) -> Floats:
        left, right, rater = (
            np.where(known < 0, other, known)
            for known, other in zip(codes.T[:3], stand_ins, strict=True)
        )
        own = {n: v[draw, rater] for n, v in outputs.items() if OUTPUTS.get(n) == "rater"}
        gap, level = outputs["quality"][draw, left] - outputs["quality"][draw, right], codes[:, 3]
        if usual is not None:
            gap *= np.where(level < 0, usual[rater], outputs["level_discrimination"][draw, level])
        advantage = own.get("lean", 0.0) + own.get("discrimination", 1.0) * gap
        return chances(advantage, own.get("tie_width", 0.0)).mean(axis=0)

    parts = np.array_split(cases, 1 + len(cases) * len(draw) // _VALUES_AT_ONCE)
    found = np.concatenate([of(part) for part in parts])[case.ravel()]
    found /= found.sum(axis=1, keepdims=True)
    if data.has_ties and "tie_width" not in outputs:
        # The rule counted a tie as half a win, so ties take as much from either side.
        tie = np.minimum((data.outcome == TIE).mean(), 2 * found[:, 0] * found[:, 2])
        found += np.outer(tie, [-0.5, 1, -0.5])
    return pd.DataFrame(found, index=pairs.index, columns=list(OUTCOMES))


def _as_frame(pairs: Any) -> pd.DataFrame:
    if hasattr(pairs, "to_pandas") and not isinstance(pairs, pd.DataFrame):
        pairs = pairs.to_pandas()
    if isinstance(pairs, Mapping):
        pairs = pd.DataFrame(pairs)
    if not isinstance(pairs, pd.DataFrame) or not {"left", "right"} <= set(pairs.columns):
        given = listed(pairs.columns) if isinstance(pairs, pd.DataFrame) else type(pairs).__name__
        raise DataError(
            "predict takes a DataFrame with the columns 'left' and 'right', and perhaps 'rater' "
            f"and 'expertise', not {given}."
        )
    return pairs


def _codes(ids: pd.Index, pairs: pd.DataFrame, column: str) -> Codes:
    """Return the position of each cell of a column among `ids`; -1 if absent, blank or unknown."""
    if column not in pairs:
        return np.full(len(pairs), -1)
    codes, values = pd.factorize(pairs[column])
    return np.append(locate(ids, values), -1)[codes]


def _items(data: Comparisons, pairs: pd.DataFrame) -> tuple[Codes, Codes]:
    cells = pairs[["left", "right"]].to_numpy(dtype=object)
    if (blank := pd.isna(cells).any(axis=1)).any():
        raise DataError(f"An item is blank in the rows {listed(pairs.index[blank])}.")
    left, right = (_codes(data.items, pairs, side) for side in ("left", "right"))
    if (unknown := np.c_[left, right] < 0).any():
        found = (
            f"The fit has no comparisons of {listed(pd.unique(cells[unknown]))}; its items look "
            f"like {listed(data.items[:3])}."
        )
        if unknown.all():
            raise DataError(found)
        warn(f"{found} Each counts as an item picked at random from the fit.", DataWarning)
    return left, right


def _levels(data: Comparisons, pairs: pd.DataFrame) -> Codes:
    if data.expertise is None or "expertise" not in pairs:
        return np.full(len(pairs), -1)
    # Expertise may be given as it was read, or as the level that it was binned into.
    stated, level = data.expertise, _codes(data.levels, pairs, "expertise")
    level_of = np.full(len(stated.categories) + 1, -1)
    level_of[stated.codes[stated.codes >= 0]] = data.level[stated.codes >= 0]
    level = np.where(level < 0, level_of[_codes(stated.categories, pairs, "expertise")], level)
    if len(unknown := pairs["expertise"][level < 0].dropna().unique()):
        raise DataError(f"The expertise {listed(unknown)} is not among {listed(data.levels)}.")
    return level


def _typical_raters(data: Comparisons, count: int, rng: np.random.Generator) -> Codes:
    """Return a column of so many raters, each about as often as their share of the comparisons."""
    running = np.bincount(data.rater, data.weight).cumsum()
    picks = np.searchsorted(running, (np.arange(count) + 0.5) / count * running[-1])
    return rng.permutation(picks)[:, None]


def _usual_factor(data: Comparisons, outputs: Mapping[str, np.ndarray]) -> Floats | None:
    """Return each rater's mean factor over the levels at which they judged."""
    if "level_discrimination" not in outputs:
        return None
    factor = outputs["level_discrimination"].mean(axis=0)[data.level]
    return np.bincount(data.rater, factor) / np.bincount(data.rater)
