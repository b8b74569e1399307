import datetime as dt
import json
from decimal import Decimal
from fractions import Fraction
from pathlib import Path, PurePosixPath, PureWindowsPath
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

from bayescal import DataError
from bayescal.storage.values import decode, decode_index, encode, encode_index

# What format version 1 holds for each type. Old files hold these, so they can never change.
STORED = [
    ("007", "007"),
    ("nul\0 and \ud800 and 審査", "nul\0 and \ud800 and 審査"),
    (2**70, 2**70),
    (7.0, 7.0),
    (True, True),
    (None, None),
    (float("-inf"), {"float": ["-inf"]}),
    ((1, ("a", [2])), {"tuple": [1, {"tuple": ["a", [2]]}]}),
    (frozenset([2, 1]), {"frozenset": [1, 2]}),
    ({(1,): "x"}, {"dict": [[{"tuple": [1]}, "x"]]}),
    (1 + 2j, {"complex": [1.0, 2.0]}),
    (Decimal("1.50"), {"decimal": ["1.50"]}),
    (Fraction(1, 3), {"fraction": ["1/3"]}),
    (b"\xff", {"bytes": ["ff"]}),
    (UUID(int=1), {"uuid": ["00000000-0000-0000-0000-000000000001"]}),
    (Path("a/b.png"), {"path": ["a/b.png"]}),
    (PurePosixPath("a/b"), {"posix path": ["a/b"]}),
    (PureWindowsPath("a/b"), {"windows path": ["a\\b"]}),
    (pd.NA, {"missing": []}),
    (pd.NaT, {"missing time": []}),
    (
        pd.Timestamp("2027-03-01 00:00:00.000000001", tz="Asia/Tokyo"),
        {"timestamp": ["2027-03-01T00:00:00.000000001+09:00", "Asia/Tokyo", "ns"]},
    ),
    (
        dt.datetime(2027, 3, 1, tzinfo=ZoneInfo("Europe/Paris")),
        {"datetime": ["2027-03-01T00:00:00+01:00", "Europe/Paris"]},
    ),
    (dt.date(2027, 3, 1), {"date": ["2027-03-01"]}),
    (dt.time(9, 30), {"time": ["09:30:00"]}),
    (pd.Timedelta(5, "ns"), {"duration": [5, "ns"]}),
    (dt.timedelta(1, 2, 3), {"timedelta": [1, 2, 3]}),
    (pd.Period("1970-03", "M"), {"period": [2, "M"]}),
    (pd.Interval(0, 1.5), {"interval": [0, 1.5, "right"]}),
]


@pytest.mark.parametrize(("value", "stored"), STORED, ids=[type(v).__name__ for v, _ in STORED])
def test_values_keep_their_stored_form_and_their_type(value, stored):
    assert json.dumps(encode(value), allow_nan=False) == json.dumps(stored)
    assert repr(decode(json.loads(json.dumps(stored)))) == repr(value)


def test_numpy_scalars_come_back_equal():
    values = (np.int32(3), np.float32(0.1), np.str_("a"), np.datetime64("2027-03-01", "ns"))
    assert decode(json.loads(json.dumps(encode(values)))) == values


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(2, 9, 3),
        pd.Index(["7", "007"]),
        pd.Index(["a", "b"], dtype="string"),
        pd.Index([], dtype=object),
        pd.Index([1, 2], dtype="int16"),
        pd.Index([2**63 + 1], dtype="uint64"),
        pd.Index([1, None], dtype="Int64"),
        pd.Index([1, 2], dtype="int64[pyarrow]"),
        pd.Index([0.1, np.nan], dtype="float32"),
        pd.Index([True, False]),
        pd.Index([7, "7", 7.5, (7,)], dtype=object),
        pd.Index([(1, "a"), (2, "b")], tupleize_cols=False),
        pd.MultiIndex.from_tuples([(1, "a"), (2, "b")], names=["round", "paper"]),
        pd.CategoricalIndex(["b", "a"], categories=["b", "c", "a"], ordered=True),
        pd.to_datetime(["2027-03-01", "2027-08-01"]).as_unit("s"),
        pd.to_datetime(["2027-03-01", "2027-08-01"]).tz_localize("Europe/Paris"),
        pd.to_datetime(["2027-03-01T00:00+05:30"]),
        pd.to_timedelta([1, 5], unit="h"),
        pd.period_range("2027", periods=2, freq="Q"),
        pd.interval_range(0, 2),
    ],
    ids=lambda index: str(index.dtype),
)
def test_an_index_keeps_its_class_and_dtype(index):
    stored = json.dumps(encode_index(index), allow_nan=False)
    pd.testing.assert_index_equal(decode_index(json.loads(stored)), index, exact=True)


def test_an_object_that_needs_code_is_refused():
    with pytest.raises(DataError, match="cannot hold a range"):
        encode(("a", range(3)))
