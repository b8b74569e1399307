"""The one matcher of ids, for whatever a user names: gold, features, conflicts or a lookup."""

import re
from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd

from bayescal.core.types import Codes
from bayescal.data.coding.column import as_text, objects, tidy

_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0+")


def locate(index: pd.Index, wanted: Iterable[Hashable]) -> Codes:
    """Return each id's position in `index`, or -1.

    An id that is not there as given is matched by its text, so ``7``, ``7.0`` and ``"7"`` find
    each other, but not ``"007"``. One whose text would match several ids matches none.
    """
    values = wanted.tolist() if isinstance(wanted, pd.Index | pd.Series) else wanted
    ids = pd.Index(objects(values), dtype=object, tupleize_cols=False)
    positions = index.to_flat_index().astype(object).get_indexer(ids)
    if (absent := (positions < 0) & ids.notna()).any():
        by_text: dict[str, int] = {}
        for position, text in enumerate(map(id_text, index.tolist())):
            by_text[text] = -1 if text in by_text else position
        positions[absent] = [by_text.get(id_text(id_), -1) for id_ in ids[absent]]
    return positions.astype(np.int64)


def spelled_like(index: pd.Index, ids: pd.Index) -> pd.Index:
    """Write `ids` as `index` has them or, if they are new, as text or numbers where it does."""

    def new(id_: Hashable) -> Hashable:
        if index.inferred_type == "string":
            return id_ if isinstance(id_, str) else id_text(id_)
        whole = index.inferred_type == "integer" and re.fullmatch(r"0|-?[1-9]\d*", id_text(id_))
        return int(whole[0]) if whole else id_

    known, found = index.tolist(), locate(index, ids)
    names = [new(id_) if at < 0 else known[at] for id_, at in zip(ids.tolist(), found, strict=True)]
    return pd.Index(names, name=ids.name, tupleize_cols=False)


def id_text(id_: Hashable) -> str:
    """Return the text by which an id is matched."""
    text = tidy(as_text(id_))
    return whole[1] if (whole := _WHOLE_NUMBER.fullmatch(text)) else text
