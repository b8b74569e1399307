"""A page reads the same whether a hidden item won or lost."""

import re
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

import bayescal as bc
from bayescal.inference.findings import Finding
from tests.awkward import quietly
from tests.report.pages import page_of

ITEMS = [f"P{letter}" for letter in "abcdefghijk"]
COST = pd.Series([*range(100, 320, 20), 150], [*ITEMS, "secret"])
TRACK = pd.Series(["A", "B"] * 6, COST.index)
TERMS = {
    "ranking": {},
    "quota": {"k": 5},
    "budget": {"budget": {"A": 500, "B": 600}, "by": TRACK, "cost": COST},
    "total": {"budget": 900, "cost": COST, "maximize": "total"},
    "lottery": {"k": 5, "lottery_seed": 3},
    "tickets": {"budget": 900, "cost": COST, "lottery_seed": 3},
}


@cache
def fitted(job, wins):
    """Fit ratings that differ only in those of the item "secret"."""
    rng = np.random.default_rng(0)
    if job == "scores":
        quality = dict(zip(ITEMS, np.linspace(2, 8, 11), strict=True)) | {
            "secret": 9 if wins else 1
        }
        rows = [
            (i, r, q + 0.2 * r + rng.normal(0, 0.4)) for i, q in quality.items() for r in range(5)
        ]
        return quietly(bc.review.Offset(), pd.DataFrame(rows, columns=["item", "rater", "score"]))
    rows = [
        (f"r{r}", *((a, b) if rng.logistic() < 0.5 * (i - j) else (b, a)))
        for r in range(6)
        for i, a in enumerate(ITEMS)
        for j, b in enumerate(ITEMS[:i])
    ]
    rows += [(f"r{i % 6}", *["secret", a][:: 1 if wins else -1]) for i, a in enumerate(ITEMS)]
    table = pd.DataFrame(rows, columns=["rater", "winner", "loser"])
    return quietly(bc.pairwise.BradleyTerry(), bc.read_comparisons(table))


def without_monte_carlo_error(fit, other):
    """Give `fit` the other's draws for the items shown, and keep its own for the hidden one."""
    draws, own, posterior = other.quality_draws.copy(), fit.quality_draws, fit.posterior
    hidden = fit.data.items == "secret"
    draws[:, hidden] = own[:, hidden]
    if isinstance(fit.data, bc.Comparisons):
        draws = draws - draws.mean(axis=1, keepdims=True, dtype=float)
        # The raters' tastes set the Elo scale.
        posterior = replace(posterior, draws=other.posterior.draws)
    posterior = replace(posterior, summaries={**other.posterior.summaries, "quality": draws})
    return type(fit)(fit.data, fit.rule, posterior, fit.seed)


@pytest.mark.parametrize("job", ["scores", "comparisons"])
@pytest.mark.parametrize("terms", TERMS)
def test_but_for_the_raters_the_pages_are_the_same_to_the_letter(tmp_path, job, terms):
    won, terms = fitted(job, True), TERMS[terms]
    lost = without_monte_carlo_error(fitted(job, False), won)
    if asked := {name: value for name, value in terms.items() if name != "lottery_seed"}:
        assert [fit.lottery(seed=3, **asked)["selected"]["secret"] for fit in (won, lost)] == [1, 0]
    first, second = (page_of(fit, tmp_path, hide=["secret"], **terms) for fit in (won, lost))
    assert first.text.keys() - {"surprises"} == second.text.keys() - {"surprises"}
    for section in first.text.keys() - {"raters", "surprises"}:
        assert first.text[section] == second.text[section]
    assert "secret" not in first.source
    assert ("depends on items not shown" in first.text["index"]) == bool(terms)


@pytest.mark.parametrize("job", ["scores", "comparisons"])
def test_separate_fits_give_the_same_results_and_sums(tmp_path, job):
    pages = [page_of(fitted(job, wins), tmp_path, k=5, hide=["secret"]) for wins in (True, False)]
    assert pages[0].column("index", "Result") == pages[1].column("index", "Result")
    for page in pages:
        chances = [float(re.sub(r"\D", "", text)) for text in page.column("index", "Chance")]
        assert sum(chances) == pytest.approx(500, abs=11)  # each is rounded
        if job == "comparisons":
            assert sum(map(float, page.column("index", "Quality"))) == pytest.approx(0, abs=0.06)


def test_findings_are_worded_once_and_keep_the_pages_secrets(tmp_path, monkeypatch):
    fit = fitted("scores", True)
    findings = [
        Finding("a", "Ask {raters}. Or pass scale= to the reader.", raters=(3,)),
        Finding("b", "A slip by {raters} on {items}.", items=("Pa", "secret"), raters=(3,)),
    ]
    monkeypatch.setattr(fit, "findings", findings)
    assert "Ask 3.\nA slip by 3 on 'Pa', 'secret'." in page_of(fit, tmp_path).text[""]
    assert "slip" not in page_of(fit, tmp_path, hide=["Pb"]).text[""]
    coded = page_of(fit, tmp_path, anonymize=True).text[""]
    assert re.search(r"Ask 'anon-...'.\nA slip by \(unnamed\) on", coded)


def test_neighbours_and_the_matrix_give_the_chance_of_being_better(tmp_path):
    fit = fitted("comparisons", False)
    page = page_of(fit, tmp_path)
    order = page.column("items", "Item")
    beats = fit.beats.loc[order, order].to_numpy()
    told = [float(text.strip("<>%")) for text in page.column("items", "Better than next")[:-1]]
    assert told == pytest.approx(100 * np.diag(beats, 1), abs=1)
    second = [float(text.strip("<>") or 50) for text in page.column("pairs", "2")]
    assert second == pytest.approx(100 * beats[:, 1], abs=1)
