import pytest

import bayescal as bc
from bayescal.core.files import replacing


def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path):
    target = tmp_path / "out.csv"
    target.write_text("old")

    def write_half():
        with replacing(target) as scratch:
            scratch.write_text("half")
            raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        write_half()
    assert target.read_text() == "old"
    assert list(tmp_path.iterdir()) == [target]


def test_replacing_keeps_a_private_file_private(tmp_path):
    target = tmp_path / "out.csv"
    target.touch(mode=0o600)
    with replacing(target) as scratch:
        scratch.write_text("new")
    assert target.read_text() == "new"
    assert target.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("name", "cause"), [(".", "is a folder"), ("no/out.csv", "does not exist")]
)
def test_an_impossible_target_is_named(tmp_path, name, cause):
    with pytest.raises(bc.DataError, match=cause), replacing(tmp_path / name):
        pass
