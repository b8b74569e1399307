"""What fits of labels from the release gave, beyond the tables that every saved fit is held to."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayescal as bc

HERE = Path(__file__).with_name("saved")
FITS = HERE.parents[1] / "storage" / "saved"


def assert_gives(found, path):
    for title, table in json.loads(path.read_text()).items():
        # The intervals of rates have been mended since.
        columns = ["rate"] if title == "rate" else table["columns"]
        expected = pd.DataFrame(table["data"], columns=table["columns"], dtype=object)[columns]
        ours = json.loads(found[title][columns].to_json(orient="split"))
        assert ours["index"] == table["index"], title
        for row, wanted in zip(ours["data"], expected.to_numpy().tolist(), strict=True):
            assert row == pytest.approx(wanted, abs=1e-6), title


@pytest.mark.parametrize("path", sorted(HERE.glob("v2-crowd*.json")), ids=lambda path: path.stem)
def test_decisions_rates_and_strangers_are_as_they_were(path):
    fit = bc.load(FITS / f"{path.stem}.nc")
    new = fit.data.to_frame().head(12)
    found = {
        "decided": fit.decide(costs={0: {1: 4}}, min_probability=0.6).to_frame().head(40),
        "confusion": fit.confusion.head(12),
        "rate": fit.rate(1),
        "next_items": fit.next_items(5),
        "strangers": fit.predict(new.assign(rater=new["rater"] + 100 * (np.arange(12) % 2))).proba,
        "held_out": fit.held_out if fit.data.gold_is_random else None,
    }
    assert_gives(found, path)
    assert fit.idata["posterior"]["accuracy"]["rater"].to_numpy().tolist() == list(fit.raters.index)


def test_several_questions_are_as_they_were():
    fit = bc.load(HERE / "v2-questions.nc")
    found = {name: getattr(fit, name) for name in ("items", "raters", "levels", "proba")}
    predicted = fit["spam"].predict(fit["spam"].data.to_frame().head(6)).proba
    assert_gives(
        found | {"rate": fit.rate("yes"), "predicted": predicted}, HERE / "v2-questions.json"
    )
