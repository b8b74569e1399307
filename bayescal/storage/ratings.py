"""Labels and scores in a saved fit."""

from typing import Any

import numpy as np
import pandas as pd

from bayescal.core.types import Arrays
from bayescal.data import Labels, Scores
from bayescal.data.ratings import Reading
from bayescal.storage.values import decode, decode_index, encode, encode_index

# The fields are named one by one, so that a change to a class cannot change the format unseen.
_KINDS: dict[str, type[Labels] | type[Scores]] = {"labels": Labels, "scores": Scores}
_ARRAYS = ("item", "rater", "level", "label", "score", "row", "gold")
_INDEXES = ("items", "raters", "levels", "classes", "scale")
_FLAGS = ("has_blank_level", "positional")
_READING = ("dropped", "unrated", "repeats", "notes", "doubts")


def encode_ratings(data: Labels | Scores) -> tuple[dict[str, Any], Arrays]:
    """Return the ratings' part of the header, and their arrays."""

    def present(names: tuple[str, ...]) -> dict[str, Any]:
        return {name: value for name in names if (value := getattr(data, name, None)) is not None}

    arrays = present(_ARRAYS)
    stored = {
        "kind": "labels" if isinstance(data, Labels) else "scores",
        "indexes": {name: encode_index(index) for name, index in present(_INDEXES).items()},
        "flags": {name: bool(flag) for name, flag in present(_FLAGS).items()},
        "reading": {name: encode(getattr(data.reading, name)) for name in _READING},
    }
    if (expertise := data.expertise) is not None:
        arrays["expertise"] = np.asarray(expertise.codes)
        stored["expertise"] = {
            "categories": encode_index(expertise.categories),
            "ordered": bool(expertise.ordered),
        }
    return stored, arrays


def decode_ratings(stored: dict[str, Any], arrays: Arrays) -> Labels | Scores:
    """Undo `encode_ratings`."""
    fields: dict[str, Any] = {
        **arrays,
        **stored["flags"],
        **{name: decode_index(index) for name, index in stored["indexes"].items()},
        "reading": Reading(**{name: decode(value) for name, value in stored["reading"].items()}),
    }
    if expertise := stored.get("expertise"):
        fields["expertise"] = pd.Categorical.from_codes(
            arrays["expertise"], decode_index(expertise["categories"]), expertise["ordered"]
        )
    return _KINDS[stored["kind"]](**fields)
