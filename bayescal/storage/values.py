"""Ids and options as JSON, keeping their types. The tags are part of the format."""

import datetime as dt
from collections.abc import Callable, Mapping
from decimal import Decimal
from fractions import Fraction
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError


def _zone(moment: dt.datetime) -> str | None:
    return getattr(moment.tzinfo, "key", None) or getattr(moment.tzinfo, "zone", None)


def _timestamp(text: str, zone: str | None, unit: str) -> pd.Timestamp:
    moment = pd.Timestamp(text).as_unit(unit)
    return moment.tz_convert(zone) if zone else moment


def _datetime(text: str, zone: str | None) -> dt.datetime:
    moment = dt.datetime.fromisoformat(text)
    return moment.astimezone(ZoneInfo(zone)) if zone else moment


def _text(value: Any) -> list[str]:
    return [str(value)]


# tag: (type, its parts, the value from its parts). A subclass comes before its base.
_TAGS: dict[str, tuple[type, Callable[[Any], Any], Callable[..., Any]]] = {
    "tuple": (tuple, list, lambda *parts: parts),
    "frozenset": (frozenset, lambda v: sorted(v, key=repr), lambda *parts: frozenset(parts)),
    "dict": (Mapping, lambda v: map(list, v.items()), lambda *pairs: dict(pairs)),
    "float": (float, _text, float),
    "complex": (complex, lambda v: [v.real, v.imag], complex),
    "decimal": (Decimal, _text, Decimal),
    "fraction": (Fraction, _text, Fraction),
    "bytes": (bytes, lambda v: [v.hex()], bytes.fromhex),
    "uuid": (UUID, _text, UUID),
    "path": (Path, lambda v: [v.as_posix()], Path),
    "posix path": (PurePosixPath, _text, PurePosixPath),
    "windows path": (PureWindowsPath, _text, PureWindowsPath),
    "missing": (type(pd.NA), lambda _: [], lambda: pd.NA),
    "missing time": (type(pd.NaT), lambda _: [], lambda: pd.NaT),
    "timestamp": (pd.Timestamp, lambda v: [v.isoformat(), _zone(v), v.unit], _timestamp),
    "datetime": (dt.datetime, lambda v: [v.isoformat(), _zone(v)], _datetime),
    "date": (dt.date, _text, dt.date.fromisoformat),
    "time": (dt.time, _text, dt.time.fromisoformat),
    "duration": (pd.Timedelta, lambda v: [int(v.asm8.astype(np.int64)), v.unit], pd.Timedelta),
    "timedelta": (dt.timedelta, lambda v: [v.days, v.seconds, v.microseconds], dt.timedelta),
    "period": (
        pd.Period,
        lambda v: [v.ordinal, v.freqstr],
        lambda ordinal, freq: pd.Period(ordinal=ordinal, freq=freq),
    ),
    "interval": (pd.Interval, lambda v: [v.left, v.right, v.closed], pd.Interval),
}


def encode(value: Any) -> Any:
    """Return a value as JSON has it, or else as ``{tag: [parts]}``."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = pd.Index([value])[0]
    elif isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float) and np.isfinite(value):
        return value
    if isinstance(value, list):
        return [encode(part) for part in value]
    for tag, (kind, parts, _) in _TAGS.items():
        if isinstance(value, kind):
            return {tag: [encode(part) for part in parts(value)]}
    raise DataError(
        f"Cannot save {value!r}: a saved fit holds no code, so it cannot hold a "
        f"{type(value).__name__}. Use text, numbers, dates or tuples of them as ids."
    )


def decode(stored: Any) -> Any:
    """Undo `encode`."""
    if isinstance(stored, list):
        return [decode(part) for part in stored]
    if isinstance(stored, dict):
        ((tag, parts),) = stored.items()
        return _TAGS[tag][2](*decode(parts))
    return stored


def encode_index(index: pd.Index) -> dict[str, Any]:
    """Return an index as JSON."""
    if isinstance(index, pd.MultiIndex):
        return {"parts": [encode_index(index.get_level_values(i)) for i in range(index.nlevels)]}
    stored = {"name": encode(index.name)}
    if isinstance(index, pd.RangeIndex):
        return stored | {"range": [index.start, index.stop, index.step]}
    if isinstance(index, pd.CategoricalIndex):
        categories = {"categories": encode_index(index.categories), "ordered": index.ordered}
        return stored | categories | {"codes": index.codes.tolist()}
    return stored | {"dtype": _dtype_name(index), "values": encode(index.tolist())}


def decode_index(stored: dict[str, Any]) -> pd.Index:
    """Undo `encode_index`."""
    if "parts" in stored:
        return pd.MultiIndex.from_arrays([decode_index(part) for part in stored["parts"]])
    name = decode(stored["name"])
    if "range" in stored:
        return pd.RangeIndex(*stored["range"], name=name)
    if "codes" in stored:
        categories = decode_index(stored["categories"])
        values = pd.Categorical.from_codes(stored["codes"], categories, stored["ordered"])
        return pd.CategoricalIndex(values, name=name)
    return pd.Index(decode(stored["values"]), stored["dtype"], name=name, tupleize_cols=False)


def _dtype_name(index: pd.Index) -> str | None:
    """Return the name of an index's dtype, or None if pandas cannot read that name back."""
    try:
        pd.api.types.pandas_dtype(str(index.dtype))
    except (TypeError, ValueError, NotImplementedError):
        return None
    return str(index.dtype)
