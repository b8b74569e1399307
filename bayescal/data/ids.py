"""The one matcher of ids, for whatever a user names: gold, features, conflicts or a lookup."""

import re
import unicodedata
from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd

from bayescal.core.types import Codes

_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0+")


def locate(index: pd.Index, wanted: Iterable[Hashable]) -> Codes:
    """Return each id's position in `index`, or -1.

    An id that is not there as given is matched by its text, so ``7``, ``7.0`` and ``"7"`` find
    each other, but not ``"007"``. One whose text would match several ids matches none.
    """
    ids = pd.Index(list(wanted), dtype=object, tupleize_cols=False)
    positions = index.astype(object).get_indexer(ids)
    if (absent := positions < 0).any():
        by_text: dict[str, int] = {}
        for position, text in enumerate(map(_text, index)):
            by_text[text] = -1 if text in by_text else position
        positions[absent] = [by_text.get(_text(id_), -1) for id_ in ids[absent]]
    return positions.astype(np.int64)


def _text(id_: Hashable) -> str:
    text = unicodedata.normalize("NFC", str(id_)).strip()
    return whole[1] if (whole := _WHOLE_NUMBER.fullmatch(text)) else text
