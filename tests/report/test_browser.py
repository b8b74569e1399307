"""The report as real headless Chromium parses, lays out and prints it."""

import json
import os
import re
import shutil
import subprocess

import pytest

import bayescal as bc
from tests.awkward import ITEMS, MATH, SCRIPT, label_fit, quietly, score_fit
from tests.report.pages import Page

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="no Chromium on PATH")]

OFFLINE = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]
MEASURE = """<script>document.title = JSON.stringify({
    overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
    height: document.documentElement.scrollHeight,
    drawn: [...document.querySelectorAll("svg text")]
        .filter(text => text.getBoundingClientRect().width > 0).map(text => text.textContent),
})</script>"""


def chromium(page, *flags):
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    profile = f"--user-data-dir={page.parent / 'profile'}"
    command = [CHROMIUM, *OFFLINE, *as_root, profile, *flags, page.as_uri()]
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=180)


def measured(page, width):
    """Measure a copy whose policy against scripts is lifted, so that ours can run."""
    copy = page.with_name("measured.html")
    source = re.sub("<meta http-equiv.*>", "", page.read_text(encoding="utf-8"))
    copy.write_text(source + MEASURE, encoding="utf-8")
    dom = chromium(copy, "--dump-dom", f"--window-size={width},900").stdout
    return json.loads(Page(re.search("<title>.*?</title>", dom)[0]).text[""])


@pytest.mark.parametrize(("fit", "options"), [(score_fit, {"k": 10}), (label_fit, {})])
def test_awkward_names_appear_as_text(tmp_path, fit, options):
    titles = dict.fromkeys(ITEMS, f"</td></svg>{SCRIPT} {'long' * 40}")
    path = fit().report(tmp_path / "report.html", titles=titles, **options)
    run = chromium(path, "--dump-dom", "--enable-logging=stderr")
    page = Page(run.stdout)
    assert "CONSOLE" not in run.stderr  # where a blocked script or request would be reported
    assert "script" not in {tag for tag, _ in page.tags}
    assert {SCRIPT, MATH, "王芳"} <= set(page.column("raters", "Rater"))
    assert set(page.column("items", "Title")) == set(titles.values())

    narrow = measured(path, 500)
    assert {SCRIPT, MATH} <= set(narrow["drawn"])
    assert narrow["overflow"] == 0


def test_ten_thousand_items_fold_into_a_page_that_can_be_read_and_printed(tmp_path):
    scores, _ = bc.simulate.Panel(items=10_000, raters=2_000).sample(seed=0)
    fit = quietly(bc.review.Affine(), scores, draws=50, tune=20, chains=2)
    path = fit.report(tmp_path / "report.html", k=2_500)
    assert len(Page(path.read_text(encoding="utf-8")).rows["items"]) == 10_000
    assert path.stat().st_size < 5e6
    assert measured(path, 1200)["height"] < 25 * 900

    chromium(path, f"--print-to-pdf={tmp_path / 'report.pdf'}")
    sheets = len(re.findall(rb"/Type /Page\b", (tmp_path / "report.pdf").read_bytes()))
    assert 3 <= sheets <= 20
