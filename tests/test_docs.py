import re
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

import bayescal as bc
from bayescal.cli import app
from docs.run import execute

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md")), ROOT / "CONTRIBUTING.md"]


def code_of(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def run_code(page):
    namespace = {"__name__": "__main__"}
    for block in code_of(page):
        exec(compile(block, page.name, "exec"), namespace)
    return namespace


def test_the_readme_runs_on_the_demos_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    readme = PAGES[0].read_text("utf-8")
    commands = re.findall(r"^(?:.*&& )?uv run bayescal ([^#\n]*)", readme, re.MULTILINE)
    assert len(commands) == 3
    for command in commands:
        result = CliRunner().invoke(app, shlex.split(command), catch_exceptions=False)
        assert result.exit_code == 0, result.output
    assert run_code(PAGES[0])["selection"]["selected"].sum() == 40


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES[1:] if code_of(page)],
    ids=lambda page: page.stem,
)
def test_the_manuals_code_runs(page, tmp_path, monkeypatch, request):
    if any("bc.datasets" in block for block in code_of(page)):
        monkeypatch.setenv(
            "BAYESCAL_DATA", str(request.getfixturevalue("shared") / "data/upstream")
        )
    monkeypatch.chdir(tmp_path)
    assert execute(page).count("```") == page.read_text("utf-8").count("```")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]


def test_the_api_page_lists_exactly_the_public_names():
    listed = {}
    rows = re.findall(
        r"^\| `(bc[.\w]*)` \|(.*?)\|", (ROOT / "docs/api.md").read_text("utf-8"), re.M
    )
    for module, names in rows:
        listed.setdefault(module, set()).update(re.findall(r"`(\w+)`", names))
    modules = {name.removeprefix("bc.") for name in listed} - {"bc"}
    assert listed["bc"] - {"ValueError"} | modules == set(bc.__all__)
    for name in modules:
        assert listed[f"bc.{name}"] == set(getattr(bc, name).__all__)
