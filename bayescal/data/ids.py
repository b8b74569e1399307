"""Item and rater ids: cleaned, sorted, and matched to whatever a user names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bayescal.core.types import Codes
from bayescal.core.wording import listed, quoted
from bayescal.data.coding.column import Column, as_text, objects, tidy, without_point
from bayescal.data.coding.log import Log

_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0+")
# Not a long number with an exponent, whose last digits a spreadsheet has thrown away.
_WHOLE_ID = re.compile(r"-?\d+([.,]0+)?|\d(\.\d+)?[eE](\+0\d|-01)")
_ROUNDED_ID = r"^\d[.,]\d+E\+\d\d$"
#: Text with a line that ends as a row of a table does, and not as prose.
JOINED_ROWS = r"(^|\S)[,;\t][^\s,;]+\r?\n"
_SPREADSHEET_ERRORS = pa.array(["#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!"])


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


def as_index(values: Iterable[Any], name: str | None = None) -> pd.Index:
    """Make an index of the narrowest type that leaves every value as it is."""
    values = objects(values) if not isinstance(values, np.ndarray) else values
    kind = pd.api.types.infer_dtype(values)
    if kind.startswith("mixed"):
        return pd.Index(values, dtype=object, name=name, tupleize_cols=False)
    return pd.Index(values if kind == "string" else values.tolist(), name=name)


def natural_order(values: NDArray[np.object_]) -> NDArray[np.intp]:
    """Return the positions that sort `values`: numbers first, and ``P2`` before ``P10``."""
    kind = pd.api.types.infer_dtype(values)
    if kind in ("integer", "floating"):
        return np.asarray(pd.Index(values.tolist()).argsort())
    if kind != "string":
        keys = [(0, v, "") if isinstance(v, Real) else (1, 0, repr(v)) for v in values]
        return np.array(sorted(range(len(keys)), key=keys.__getitem__), dtype=np.intp)
    text = pa.array(values, pa.large_string())
    stem = pc.ascii_rtrim(text, "0123456789")
    parts = pa.table({"stem": stem, "length": pc.binary_length(text), "text": text})
    order = pc.sort_indices(parts, [(name, "ascending") for name in parts.column_names])
    return order.to_numpy().astype(np.intp)


def categorical(column: Column, order: Sequence[Any] | None = None) -> pd.Categorical:
    """Code a column with its values in `order`, or else in their natural order."""
    if order is None:
        places = natural_order(column.values)
    else:
        rank = {value: at for at, value in enumerate(order)}
        places = np.argsort([rank[value] for value in column.values]).astype(np.intp)
    codes = np.append(np.argsort(places), -1)[column.codes]
    return pd.Categorical.from_codes(codes, as_index(column.values[places]))


def clean_ids(column: Column, *, from_file: bool) -> Column:
    """Merge the ids that differ only in how they were saved."""
    if not from_file:
        # A frame's ids must still join to that frame, so they change only where they collide.
        spellings = Counter(map(tidy, column.values))
        if len(spellings) == len(column.values):
            return column
        return column.map(lambda value: tidy(value) if spellings[tidy(value)] > 1 else value)
    plain = all(map(str.isdigit, column.values)) and all(map(str.isascii, column.values))
    if plain or not all(map(_WHOLE_ID.fullmatch, column.values)):
        return column
    return column.map(lambda value: without_point(unicodedata.normalize("NFKC", value)))


def code_ids(column: Column, role: str, log: Log) -> tuple[NDArray[np.intp], pd.Index]:
    """Return each cell's code and the sorted ids that the codes point to."""
    column = column.compact()
    order = natural_order(column.values)
    rank = np.empty_like(order)
    rank[order] = np.arange(len(order))
    ids = as_index(column.values[order], role)
    if ids.inferred_type == "string":
        _doubt_spelling(pa.array(ids, pa.large_string()), role, log)
    return rank[column.codes], ids


def _doubt_spelling(ids: pa.Array, role: str, log: Log) -> None:
    lower = pc.utf8_rtrim(pc.utf8_lower(pc.utf8_normalize(ids, "NFKC")), ".")
    if not lower.equals(ids) and len(pc.unique(lower)) < len(ids):
        twins = ids.filter(pd.Index(lower.to_pandas()).duplicated(keep=False)).to_pylist()
        log.doubts.append(
            f"Some {role} ids differ only in letter case, width or a last full stop, and were "
            f"kept apart: {listed(sorted(twins, key=str.lower))}. If they are the same, spell them "
            "alike."
        )
    words = ids.filter(pc.invert(pc.ascii_is_decimal(ids)))
    if len(errors := words.filter(pc.is_in(words, _SPREADSHEET_ERRORS))):
        log.doubts.append(
            f"The {role} id {quoted(errors[0].as_py())} is a spreadsheet's mark of a failed "
            f"formula. All its rows count as one {role}, so correct or delete them."
        )
    elif 0 < len(words) <= min(3, len(ids) / 5):
        log.doubts.append(
            f"The {role} ids are numbers, except for {listed(words.to_pylist())}. If that is a "
            f"slip, a note or a missing id and no {role}, correct it or delete its rows."
        )
    broken = words.filter(pc.match_substring(words, "\n"))
    if len(broken := broken.filter(pc.match_substring_regex(broken, JOINED_ROWS))):
        log.doubts.append(
            f"The {role} id {quoted(broken[0].as_py())} runs over several lines. If a stray quote "
            "or a ditto mark has joined rows, their ratings are lost until it is removed."
        )
    rounded = words.filter(pc.match_substring(words, "E+"))
    rounded = rounded.filter(pc.match_substring_regex(rounded, _ROUNDED_ID))
    # A spreadsheet keeps 15 digits, and where it shows the whole number it fills in zeros.
    long = ids.filter(pc.and_(pc.ascii_is_decimal(ids), pc.greater(pc.binary_length(ids), 16)))
    if pc.all(pc.match_substring_regex(long, r"^[1-9]\d{14}0+$")).as_py():
        rounded = long
    if len(rounded):
        log.doubts.append(
            f"The {role} id {quoted(rounded[0].as_py())} looks like a long number that a "
            f"spreadsheet rounded, which can merge different {role}s. Export the ids as text."
        )
