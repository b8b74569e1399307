"""What was written against the first release, or saved by it, still works."""

import json
import shlex
import tomllib
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import bayescal as bc
from bayescal.cli import app
from tests.release.subclasses import Robust, Wary, labels
from tests.release.surface import surface

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
EXAMPLES = tomllib.loads((HERE / "examples.toml").read_text("utf-8"))


def test_every_name_parameter_and_flag_remains():
    today = surface()
    for name, released in json.loads((HERE / "surface.json").read_text()).items():
        assert name in today
        by_position = [p for p in released if not p.startswith("*")]
        assert [p.strip("=") for p in today[name][: len(by_position)]] == [
            p.strip("=") for p in by_position
        ], name
        was, now = ({p.strip("*="): p.endswith("=") for p in ps} for ps in (released, today[name]))
        assert was.keys() <= now.keys() or "**=" in today[name], name
        assert all(optional or was.get(p) is False for p, optional in now.items()), name


def still_documented(page):
    """Say whether today's page of that name holds the same code, and so is run by its own test."""
    path = next(
        (p for p in (ROOT / page, ROOT / "docs" / page, ROOT / "notebooks" / page) if p.exists()),
        None,
    )
    text = path.read_text("utf-8") if path else ""
    if path and path.suffix == ".ipynb":
        text = "".join("".join(cell["source"]) + "\n" for cell in json.loads(text)["cells"])
    return all(block in text for block in EXAMPLES[page])


@pytest.mark.slow
# data.md reads files of the user's own.
@pytest.mark.parametrize(
    "page", [p for p in EXAMPLES if p != "data.md" and not still_documented(p)]
)
def test_its_examples_run(page, tmp_path, monkeypatch, request):
    code = "".join(EXAMPLES[page])
    if "bc.datasets" in code:
        monkeypatch.setenv(
            "BAYESCAL_DATA", str(request.getfixturevalue("shared") / "data/upstream")
        )
    monkeypatch.chdir(tmp_path)
    if "bayescal-demo" in code:
        assert CliRunner().invoke(app, shlex.split("demo")).exit_code == 0
    namespace = {"__name__": "__main__"}
    exec(compile(code, page, "exec"), namespace)
    assert namespace["bc"] is bc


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
