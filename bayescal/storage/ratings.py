"""The ratings in a saved fit. Each kind names its own fields, in `bayescal.data.kinds`."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from bayescal.core.types import Arrays
from bayescal.data.kinds import KINDS
from bayescal.data.ratings import Covariate, Ratings, Reading
from bayescal.storage.values import decode, decode_index, encode, encode_index

_READING = ("dropped", "unrated", "repeats", "notes", "doubts", "options")
_AXES = {"item": "items", "rater": "raters", "rating": "rating"}


def encode_ratings(data: Ratings) -> tuple[dict[str, Any], Arrays]:
    """Return the ratings' part of the header, and their arrays."""

    def present(names: Iterable[str]) -> dict[str, Any]:
        return {name: value for name in names if (value := getattr(data, name)) is not None}

    kind = data.kind
    arrays = present(kind.arrays)
    stored: dict[str, Any] = {
        "kind": kind.name,
        "indexes": {name: encode_index(index) for name, index in present(kind.indexes).items()},
        "flags": {name: encode(flag) for name, flag in present(kind.flags).items()},
        "reading": {name: encode(getattr(data.reading, name)) for name in _READING},
        "covariates": [],
    }
    for name, table in present(kind.tables).items():
        others = table.index[data.n_items :]
        stored[name] = {"others": encode_index(others), "columns": encode_index(table.columns)}
        arrays[name] = table.to_numpy()
    if data.expertise is not None:
        stored["expertise"], arrays["expertise"] = _split(data.expertise)
    for at, (column, covariate) in enumerate(data.covariates.items()):
        entry, arrays[f"covariate_{at}"] = _split(covariate.values)
        stored["covariates"].append(entry | {"name": encode(column), "owner": covariate.owner})
    return stored, arrays


def ratings_dims(data: Ratings) -> dict[str, tuple[str, ...]]:
    """Name the first axis of each array that `encode_ratings` can return."""
    axes = {**data.kind.arrays, "expertise": "rating"}
    axes |= {f"covariate_{at}": _AXES[c.owner] for at, c in enumerate(data.covariates.values())}
    return {name: (axis,) for name, axis in axes.items()}


def decode_ratings(stored: dict[str, Any], arrays: Arrays) -> Any:
    """Undo `encode_ratings`."""
    kind = KINDS[stored["kind"]]
    fields: dict[str, Any] = {
        **{name: arrays[name] for name in kind.arrays if name in arrays},
        **{name: decode(flag) for name, flag in stored["flags"].items()},
        **{name: decode_index(index) for name, index in stored["indexes"].items()},
        "reading": Reading(**{name: decode(value) for name, value in stored["reading"].items()}),
        "covariates": {
            decode(entry["name"]): Covariate(
                entry["owner"], _join(entry, arrays[f"covariate_{at}"])
            )
            for at, entry in enumerate(stored.get("covariates", ()))
        },
    }
    for name in set(kind.tables) & set(stored):
        others, columns = (decode_index(stored[name][axis]) for axis in ("others", "columns"))
        ids = fields["items"].append(others) if len(others) else fields["items"]
        fields[name] = pd.DataFrame(arrays[name], ids.rename("item"), columns, copy=False)
    if "expertise" in stored:
        fields["expertise"] = _join(stored["expertise"], arrays["expertise"])
    return kind.load("data")(**fields)


def _split(values: pd.Categorical) -> tuple[dict[str, Any], np.ndarray]:
    entry = {"categories": encode_index(values.categories), "ordered": bool(values.ordered)}
    return entry, np.asarray(values.codes)


def _join(entry: dict[str, Any], codes: np.ndarray) -> pd.Categorical:
    return pd.Categorical.from_codes(codes, decode_index(entry["categories"]), entry["ordered"])
