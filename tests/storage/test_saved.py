"""Files that releases saved. The JSON beside each holds the tables that its release gave."""

import json
from pathlib import Path

import pytest

import bayescal as bc
from bayescal.storage.container import FORMAT_VERSION
from bayescal.storage.models import public_models
from tests.storage.examples import built_in_models, tables

SAVED = sorted(Path(__file__).with_name("saved").glob("*.nc"))


def test_every_model_and_format_has_a_saved_file():
    versions, models, *_ = zip(*(path.stem.split("-") for path in SAVED), strict=False)
    assert set(models) == set(built_in_models())
    assert set(versions) >= {f"v{version}" for version in range(1, FORMAT_VERSION)}


@pytest.mark.parametrize("path", SAVED, ids=lambda path: path.stem)
def test_a_saved_file_gives_its_tables_and_again_in_todays_format(path, tmp_path):
    fit = bc.load(path)
    if hasattr(fit, "rule"):
        assert type(fit.rule) is public_models()[path.stem.split("-")[1]]
    found = tables(fit)
    for title, table in json.loads(path.with_suffix(".json").read_text()).items():
        ours = json.loads(found[title].to_json(orient="split"))
        assert ours["index"] == table["index"], title
        columns = [ours["columns"].index(column) for column in table["columns"]]
        for row, expected in zip(ours["data"], table["data"], strict=True):
            assert [row[at] for at in columns] == pytest.approx(expected, abs=1e-6), title
    fit.save(tmp_path / "again.nc")
    again = bc.load(tmp_path / "again.nc")
    assert again.data.to_frame().equals(fit.data.to_frame())
    for title, table in tables(again).items():
        assert table.equals(found[title]), title
