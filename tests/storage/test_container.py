import h5netcdf
import numpy as np
import pytest

from bayescal import DataError
from bayescal.storage import container
from tests.storage.examples import as_groups

GROUPS = {
    "posterior": {
        "x": np.random.default_rng(0).normal(size=(2, 50, 3)),
        "none": np.zeros((2, 50, 0)),
        "strided": np.arange(200, dtype=">i4").reshape(2, 100)[:, ::2],
    },
    "summaries": {
        "flag": np.array([True, False]),
        "half": np.array([0.5, np.nan, np.inf], dtype=np.float16),
        "scalar": np.array(3.5),
        "reason": np.array("Größe"),
    },
    "empty": {},
}


@pytest.fixture
def path(tmp_path):
    container.write(tmp_path / "fit.nc", {"seed": 2**70}, as_groups(GROUPS))
    return tmp_path / "fit.nc"


def assert_whole(header, groups):
    assert header == {"seed": 2**70}
    np.testing.assert_equal(groups, GROUPS)
    for group, arrays in GROUPS.items():
        for name, values in arrays.items():
            found = groups[group][name]
            assert (found.shape, found.dtype.name) == (values.shape, values.dtype.name)


def test_arrays_keep_their_values_shapes_and_types(path):
    assert_whole(*container.read(path))


def test_a_newer_format_asks_for_an_upgrade(path):
    with h5netcdf.File(path, "a") as file:
        file.attrs["format_version"] = container.FORMAT_VERSION + 1
    with pytest.raises(DataError, match=r"newer format version 4.*Upgrade"):
        container.read(path)


@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.999])
def test_a_file_cut_short_is_refused(path, share):
    whole = path.read_bytes()
    path.write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(DataError, match="damaged"):
        container.read(path)


@pytest.mark.parametrize("part", [GROUPS["posterior"]["x"].tobytes()[80:120], b"1180591620717"])
def test_one_changed_bit_is_found(path, part):
    whole = bytearray(path.read_bytes())
    whole[whole.index(part)] ^= 2
    path.write_bytes(whole)
    with pytest.raises(DataError, match="checksum"):
        container.read(path)


def test_other_files_are_refused(tmp_path):
    (tmp_path / "scores.csv").write_text("item,rater,score\n")
    h5netcdf.File(tmp_path / "other.nc", "w").close()
    for name, message in ("scores.csv", "fit.save"), ("other.nc", "fit.save"), ("x", "no such"):
        with pytest.raises(DataError, match=message):
            container.read(tmp_path / name)


def test_a_failed_write_leaves_the_old_file_whole(path, monkeypatch):
    def disk_full(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(container, "_put", disk_full)
    with pytest.raises(OSError, match="No space"):
        container.write(path, {}, as_groups(GROUPS))
    assert list(path.parent.iterdir()) == [path]
    assert_whole(*container.read(path))


def test_arrays_of_objects_are_refused(tmp_path):
    with pytest.raises(DataError, match="'x'"):
        container.write(tmp_path / "fit.nc", {}, as_groups({"group": {"x": np.array([None])}}))
