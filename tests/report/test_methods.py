"""Pages of old files, of formulas and terms, and of further evidence."""

import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayescal as bc
from tests.awkward import ITEMS, TRUE_CLASS, label_table, quietly, score_table
from tests.report.pages import page_of

SAVED = sorted((Path(__file__).parents[1] / "storage" / "saved").glob("*.nc"))


@pytest.mark.slow
@pytest.mark.parametrize("path", SAVED, ids=lambda path: path.stem)
def test_every_saved_fit_writes_its_page(path, tmp_path, monkeypatch):
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda _, to, **__: to.write("<svg/>"))
    fit = bc.load(path)
    page = page_of(fit, tmp_path, **{"k": 2} if hasattr(fit, "select") else {})
    assert set(page.column("items", "Item")) == set(map(str, fit.data.items))
    assert not re.search(r"\b(nan|inf|None|<NA>)\b(?!:)", " ".join(page.text.values()))


def test_coefficients_are_shown_at_the_fits_probability(tmp_path):
    table = score_table().assign(pages=lambda t: t["item"].str[-1].astype(int))
    scores = bc.read_scores(table, covariates=["pages"])
    fit = quietly(bc.review.Robust(quality="~ pages"), scores, ci_prob=0.8, draws=100, tune=100)
    page, row = page_of(fit, tmp_path, k=5), fit.coefficients.loc[("quality", "pages")]
    assert page.column("coefficients", "80% interval") == [
        "{lower:.3g} to {upper:.3g}".format(**row)
    ]
    assert "quality: pages" in page.plot_text["coefficients"]
    assert "~ pages" in page.text["method"]
    assert "90% interval" not in page.source
    assert "90% probability" not in page.source
    assert "coefficients" not in page_of(fit, tmp_path, hide=ITEMS[:1]).text

    ax = bc.plots.coefficients(fit, "quality")
    assert ax.collections[0].get_segments()[0][:, 0] == pytest.approx(row[["lower", "upper"]])
    with pytest.raises(bc.DataError, match="no formula for the part 'noise'"):
        bc.plots.coefficients(fit, "noise")


def test_the_method_names_the_evidence_and_an_unlabelled_item_has_its_answer(tmp_path):
    truth = pd.concat([TRUE_CLASS, pd.Series({"new": TRUE_CLASS.iloc[0], "secret": "_dog"})])
    features = pd.get_dummies(truth) + np.random.default_rng(0).normal(0, 0.1, (42, 3))
    table = label_table().iloc[:-1].assign(prompt=lambda t: t["item"].str[-1])
    with warnings.catch_warnings(action="ignore", category=bc.DataWarning):
        labels = bc.read_labels(table, features=features)
    page = page_of(quietly(bc.crowd.OneCoin(), labels), tmp_path, hide=["secret"])
    assert "features help" in page.text["method"]
    assert "same “prompt”" in page.text["method"]
    assert page.column("items", "Item") == [*ITEMS, "new"]
    assert page.rows["items"][-1]["Labels given"] == ""
    assert "secret" not in page.source


@pytest.mark.slow
def test_a_subclass_with_a_term_keeps_its_parents_page(tmp_path):
    import pymc as pm

    class WithLength(bc.pairwise.BradleyTerry):
        def terms(self, data):
            return {"quality": pm.Normal("b") * np.arange(data.n_items)}

    rows = [(r, a, b) for r in "xyz" for a, b in ("ab", "bc", "ac", "cd", "db")]
    data = bc.read_comparisons(pd.DataFrame(rows, columns=["rater", "winner", "loser"]))
    page = page_of(quietly(WithLength(), data, draws=50, tune=100), tmp_path)
    assert "Bradley-Terry model" in page.text["method"]
    assert "added terms of their own" in page.text["method"]
    assert len(page.column("items", "Elo")) == 4
