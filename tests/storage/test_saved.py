import json
from pathlib import Path

import pytest

import bayescal as bc
from bayescal.storage.models import public_models
from tests.storage.examples import built_in_models, frame, tables

SAVED = sorted(Path(__file__).with_name("saved").glob("*.nc"))


def test_every_model_has_a_saved_file():
    assert {path.stem.partition("-")[2] for path in SAVED} == set(built_in_models())


@pytest.mark.parametrize("path", SAVED, ids=lambda path: path.stem)
def test_a_file_from_an_earlier_release_gives_its_tables(path):
    fit = bc.load(path)
    assert type(fit.rule) is public_models()[path.stem.partition("-")[2]]
    if not isinstance(fit.data, bc.Comparisons):
        reviews = fit.data.combined if isinstance(fit, bc.review.CriteriaFit) else fit.data
        assert reviews.to_frame()["item"].tolist() == frame()["item"].tolist()
    found = tables(fit)
    for title, table in json.loads(path.with_suffix(".json").read_text()).items():
        assert found[title].index.tolist() == table["index"]
        rows = found[title][table["columns"]].to_json(orient="values")
        for row, expected in zip(json.loads(rows), table["data"], strict=True):
            assert row == pytest.approx(expected, abs=1e-6), title
