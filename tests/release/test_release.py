"""What follows the manual of a release, or was saved by one, still works."""

import json
import tomllib
from pathlib import Path

import numpy as np
import pytest

import bayescal as bc
from docs.run import run_commands
from tests.release.subclasses import Robust, Wary, labels

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
EXAMPLES = tomllib.loads((HERE / "examples.toml").read_text("utf-8"))


def still_documented(page):
    """Say whether today's page holds the same code, and so is run by its own test."""
    text = (ROOT / page).read_text("utf-8") if (ROOT / page).exists() else ""
    if page.endswith(".ipynb"):
        text = "".join("".join(cell["source"]) + "\n" for cell in json.loads(text)["cells"])
    return all(code in text for _, code in EXAMPLES[page])


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in EXAMPLES if not still_documented(page)])
def test_its_examples_run(page, tmp_path, monkeypatch, request):
    everything = "".join(code for _, code in EXAMPLES[page])
    if "bc.datasets" in everything:
        monkeypatch.setenv(
            "BAYESCAL_DATA", str(request.getfixturevalue("shared") / "data/upstream")
        )
    monkeypatch.chdir(tmp_path)
    if page == "README.md":
        run_commands("bayescal demo")
    names = {"__name__": "__main__", "display": print}
    for language, code in EXAMPLES[page]:
        if language == "python":
            exec(compile(code, page, "exec"), names)
        else:
            run_commands(code)
    assert names.get("bc") is bc or any(tmp_path.iterdir())


@pytest.mark.parametrize("with_code", [False, True])
@pytest.mark.parametrize("model", [Wary, Robust])
def test_a_saved_fit_of_a_subclass_keeps_its_tables(model, with_code):
    path = HERE / "saved" / f"v1-{model.__name__}.nc"
    fit = bc.load(path, model=model() if with_code else None)
    for title, table in json.loads(path.with_suffix(".json").read_text()).items():
        found = fit.predict(fit.data).proba if title == "predicted" else getattr(fit, title)
        np.testing.assert_allclose(found[table["columns"]], table["data"], atol=1e-8)


@pytest.mark.slow
def test_a_subclass_that_uses_the_name_of_a_new_output_still_fits():
    fit = Wary().fit(labels(), seed=0, draws=400, chains=2)
    assert fit.idata["posterior"]["accuracy"].dims == ("chain", "draw")
    # New items are judged as the fitted ones are, by the same draws.
    np.testing.assert_allclose(fit.predict(fit.data).proba, fit.proba, atol=1e-9)
