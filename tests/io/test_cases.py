"""Invented files in the shape of real ones that are easy to misread, with what must happen."""

import json
import warnings
from pathlib import Path

import pandas as pd
import pytest

import bayescal as bc
from bayescal.data.coding.column import as_text

FOLDER = Path(__file__).parent / "cases"
CASES = json.loads((FOLDER / "manifest.json").read_text())


def attempt(case, **options):
    """Return the data, or None if they are refused, and the error or the warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            data = getattr(bc, f"read_{case['job']}")(
                FOLDER / case["file"], **case["options"] | options
            )
        except bc.DataError as error:
            return None, str(error)
    assert all(warning.category is bc.DataWarning for warning in caught)
    return data, " ".join(str(warning.message) for warning in caught)


def has_expected_rows(data, case):
    name = f"{Path(case['file']).stem}.expected.csv"
    wanted = pd.read_csv(FOLDER / name, dtype=str, keep_default_na=False)
    found = data.to_frame()[wanted.columns].astype(object).map(as_text)
    return sorted(found.to_numpy().tolist()) == sorted(wanted.to_numpy().tolist())


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_a_case_is_read_rightly_or_refused(case):
    data, said = attempt(case)
    counts = {name: case[name] for name in ("ratings", "items", "raters") if name in case}
    if "refused" in case:
        assert data is None
        assert case["refused"] in said
    elif "says" in case:
        assert case["says"] in f"{said} {data}"
    elif data is None:
        assert case.get("ambiguous", "recipes" if case.get("rare") else "no error") in said, said
    elif counts:
        found = {"ratings": len(data), "items": data.n_items, "raters": data.n_raters}
        assert counts.items() <= found.items()
    else:
        assert has_expected_rows(data, case)
        assert case.get("never_says", "\0") not in f"{said} {data}"
    if "settled_by" in case:
        settled, said = attempt(case, **case["settled_by"])
        assert settled is not None, said
        assert has_expected_rows(settled, case)
