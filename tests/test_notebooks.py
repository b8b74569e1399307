import json
import re
from pathlib import Path

import pytest

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def outputs(notebook):
    return [output for cell in notebook["cells"] for output in cell.get("outputs", [])]


def count_pictures(notebook):
    return sum("image/png" in output.get("data", {}) for output in outputs(notebook))


@each_notebook
def test_is_stored_with_its_outputs_and_no_local_path(path):
    notebook = json.loads(path.read_text(encoding="utf-8"))
    counts = [cell["execution_count"] for cell in notebook["cells"] if cell["cell_type"] == "code"]
    assert counts == list(range(1, len(counts) + 1))
    assert count_pictures(notebook)
    for output in outputs(notebook):
        text = str(output.get("text", "")) + str(output.get("data", {}).get("text/plain", ""))
        assert not re.search(r"(?<![\w.])/\w+/\w|site-packages", text)


@pytest.mark.slow
@each_notebook
def test_runs(path, request, monkeypatch):
    pytest.importorskip("nbclient")
    from notebooks.run import execute

    stored = path.read_text(encoding="utf-8")
    if "bc.datasets" in stored:
        monkeypatch.setenv(
            "BAYESCAL_DATA", str(request.getfixturevalue("shared") / "data/upstream")
        )
    assert count_pictures(execute(path)) == count_pictures(json.loads(stored))
