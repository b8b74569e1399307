"""The report as real headless Chromium parses, lays out and prints it."""

import json
import os
import re
import shutil
import subprocess
import warnings
from html import escape

import numpy as np
import pandas as pd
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
# The page allows no script, so one outside it looks in. A frame can be narrower than a window.
MEASURE = """<script>onload = () => {
    const page = frames[0].document, root = page.documentElement;
    const inView = cell => {
        const box = cell.getBoundingClientRect();
        return cell.contains(page.elementFromPoint(box.left + 2, box.top + 2))
            && cell.contains(page.elementFromPoint(box.right - 2, box.bottom - 2));
    };
    const readable = (table, id) => {
        const row = [...page.querySelectorAll(table + " tr")].find(r => r.cells[0].innerText == id);
        row?.cells[0].scrollIntoView({block: "center"});
        return [...(row?.cells ?? [])].filter(inView).map(cell => cell.innerText);
    };
    document.title = JSON.stringify({
        overflow: root.scrollWidth - root.clientWidth,
        height: root.scrollHeight,
        drawn: [...page.querySelectorAll("svg text")]
            .filter(text => text.getBoundingClientRect().width > 0).map(text => text.textContent),
        total: readable(".totals", "Total"),
        found: readable("#index", WANTED),
    });
}</script>"""


def chromium(page, *flags):
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    profile = f"--user-data-dir={page.parent / 'profile'}"
    command = [CHROMIUM, *OFFLINE, *as_root, profile, *flags, page.as_uri()]
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=180)


def measured(page, width, wanted=""):
    frame = page.with_name("measured.html")
    source = escape(page.read_text(encoding="utf-8"))
    frame.write_text(
        f'<meta charset="utf-8"><iframe width={width} height=700 srcdoc="{source}"></iframe>'
        + MEASURE.replace("WANTED", json.dumps(wanted)),
        encoding="utf-8",
    )
    dom = chromium(frame, "--dump-dom", "--window-size=1300,900").stdout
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

    narrow = measured(path, 390)
    assert {SCRIPT, MATH} <= set(narrow["drawn"])
    assert narrow["overflow"] == 0


@pytest.fixture(scope="module")
def call(tmp_path_factory):
    """A call for 600 proposals in six tracks: its page, its decision and its titles."""
    scores, _ = bc.simulate.Panel(items=600, raters=100).sample(seed=0)
    table = scores.to_frame().assign(item=lambda t: "41-" + (8700 + t["item"]).astype(str))
    fit = quietly(bc.review.Offset(), table, draws=40, tune=20, chains=2)
    items = fit.data.items
    track = pd.Series([f"Tools for developers, round {n % 6}" for n in range(600)], items)
    cost = pd.Series(np.random.default_rng(0).integers(10_000, 200_000, 600), items, name="cost")
    terms = {"budget": dict.fromkeys(track, 2e6), "by": track, "cost": cost}
    titles = {item: f"A study of topic {item[::-1]}" for item in items}
    path = fit.report(tmp_path_factory.mktemp("call") / "report.html", titles=titles, **terms)
    with warnings.catch_warnings(action="ignore", category=bc.ResultWarning):
        return path, fit.select(**terms), titles


def test_a_phone_shows_what_is_left_and_what_became_of_a_proposal(call):
    path, decision, titles = call
    item = decision.query("not selected").index[-300]
    phone = measured(path, 390, item)
    assert phone["overflow"] == 0
    assert phone["total"][:2] == [
        "Total",
        f"{12_000_000 - decision['cost'] @ decision['selected']:,}",
    ]
    assert phone["found"][:4] == [item, titles[item], "not selected", f"{decision['cost'][item]:,}"]
    assert measured(path, 1200)["height"] < 25 * 900


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="no pdftotext on PATH")
def test_paper_has_every_id_whole_with_its_result_and_cost(call):
    path, decision, _ = call
    pdf = path.with_suffix(".pdf")
    chromium(path, f"--print-to-pdf={pdf}")
    text = subprocess.check_output(["pdftotext", "-layout", pdf, "-"], encoding="utf-8")
    expected = {
        item: ("selected" if row["selected"] else "not selected", f"{row['cost']:,}")
        for item, row in decision.iterrows()
    }
    by_id, by_title = text.rpartition("Look up an item")[2].split("By title")
    for index in by_id, by_title:
        rows = re.findall(r"(41-\d{4}) .*?((?:not )?selected) +([\d,]+)", index)
        assert {item: (result, cost) for item, result, cost in rows} == expected
    assert not re.search(r"\b41-\d{0,3}\s", text)
