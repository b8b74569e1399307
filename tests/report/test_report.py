import re
import warnings

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import bayescal as bc
from tests import awkward
from tests.awkward import ITEMS, MATH, RATERS, SCRIPT, UNDERSCORE, label_fit, quietly, score_fit
from tests.report.pages import page_of

K = 12
TITLES = {item: f'<img src=x onerror="{number}"> $t^$' for number, item in enumerate(ITEMS)}


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    return {
        "scores": page_of(score_fit(), folder, k=K, titles=TITLES),
        "labels": page_of(label_fit(gold=True), folder, titles=pd.Series(TITLES)),
    }


def ids(mask):
    return set(mask.index[mask])


def test_the_page_of_scores_tells_the_fits_decision(pages):
    page, decision = pages["scores"], score_fit().select(K)
    assert set(page.column("decision", "Item")) == ids(decision["selected"])
    assert set(page.column("borderline", "Item")) == ids(decision["p_top"].between(0.1, 0.9))
    moved, moved_in = page.column("changes", "Item"), ids(decision["moved"] & decision["selected"])
    assert set(moved) == ids(decision["moved"])
    assert set(moved[: len(moved_in)]) == moved_in != set()
    assert page.column("raters", "Rater")[0] == RATERS[0]
    best, item = page.rows["items"][0], score_fit().quality.idxmax()
    assert (best["Rank"], best["Item"], best["Title"]) == ("1", item, TITLES[item])
    assert float(best["Quality"]) == pytest.approx(score_fit().quality.max(), abs=0.05)
    given = awkward.score_table().query("item == @item")["score"]
    assert [float(score) for score in best["Scores"].split(",")] == sorted(given)


def test_the_page_of_labels_tells_the_fits_answers(pages):
    page, fit = pages["labels"], label_fit(gold=True)
    assert {row["Item"]: row["Answer"] for row in page.rows["items"]} == fit.labels.to_dict()
    assert set(page.column("borderline", "Item")) == ids(fit.items["probability"] < 0.8)
    assert set(page.column("changes", "Item")) == ids(fit.items["overruled"]) != set()
    assert page.column("items", "Probability")[:40].count("gold") == len(fit.held_out)
    right = fit.held_out.idxmax(axis=1) == awkward.TRUE_CLASS[fit.held_out.index]
    assert f"got {right.mean():.0%} of them right" in page.text["checks"]


@pytest.mark.parametrize("job", ["scores", "labels"])
def test_users_text_stays_text_and_nothing_is_fetched(pages, job):
    page = pages[job]
    assert {SCRIPT, MATH, UNDERSCORE} <= set(page.column("raters", "Rater"))
    assert {SCRIPT, MATH, UNDERSCORE} <= set(page.plot_text["raters"])
    assert not {"script", "img"} & {tag for tag, _ in page.tags}
    links = [v for _, attrs in page.tags for k, v in attrs.items() if k.endswith(("href", "src"))]
    assert all(link.startswith(("#", "data:")) for link in links)
    assert not re.search(r"@import|url\((?!#)", page.source)


def test_a_lottery_can_be_repeated_from_the_page(tmp_path):
    page = page_of(score_fit(), tmp_path, k=K, lottery_seed=2027, among=iter(ITEMS[5:]))
    chances = {row["Item"]: float(row["Chance"]) for row in page.rows["items"] if "Chance" in row}
    winners = ids(score_fit().lottery(K, 2027, among=ITEMS[5:])["selected"])
    assert set(page.column("decision", "Item")) == winners == ids(bc.review.draw(chances, 2027))
    assert page.column("items", "Item")[-5:] == ITEMS[:5]


@pytest.mark.parametrize(
    ("fit", "options"),
    [(score_fit, {}), (score_fit, {"k": K, "lottery_seed": 1}), (lambda: label_fit(gold=True), {})],
)
def test_hidden_items_leave_no_trace(tmp_path, fit, options):
    hidden = ITEMS[1::2]
    titles = {item: "secret" if item in hidden else "open" for item in ITEMS}
    page = page_of(fit(), tmp_path, hide=iter(hidden), titles=titles, **options)
    traces = [*hidden, "secret", awkward.LONE_RATER, awkward.LONE_CLASS]
    assert [trace for trace in traces if trace in page.source] == []
    assert set(page.column("items", "Item")) == set(ITEMS[::2])
    if fit is score_fit:
        assert page.column("items", "Rank") == [str(rank) for rank in range(1, 21)]
        assert page.column("index", "Item") == 2 * ITEMS[::2]  # by id, and on paper by title
        assert sum(map(int, page.column("raters", "Scores"))) == 3 * 20
    if options:
        winners = ids(fit().lottery(K, 1)["selected"])
        results = {row["Item"]: row["Result"] for row in page.rows["index"] if "Result" in row}
        assert all(
            (result == "selected") == (item in winners)
            for item, result in results.items()
            if "depends" not in result
        )
        assert all(chance.endswith("%") for chance in page.column("items", "Chance"))


def test_a_hidden_item_is_not_named_in_a_tie_or_among_the_unrated(tmp_path):
    rows = [(item, rater, 3.0) for item in ("open", "secret-1") for rater in "ab"]
    rows += [("low", "a", 1.0), ("low", "b", 2.0), ("secret-2", "a", None), ("blank", "a", None)]
    with warnings.catch_warnings(action="ignore", category=bc.DataWarning):
        scores = bc.read_scores(pd.DataFrame(rows, columns=["item", "rater", "score"]))
    fit = quietly(bc.review.Affine(), scores)
    with warnings.catch_warnings(action="error"):
        page = page_of(fit, tmp_path, k=1, hide=["secret-1", "secret-2"])
    assert "secret" not in page.source
    assert "exact tie" not in page.source
    assert page.column("index", "Item") == ["blank", "low", "open"]
    assert page.column("index", "Result") == [
        "not rated",
        "not selected",
        "depends on items not shown",
    ]


@pytest.mark.parametrize("fit", [score_fit, label_fit])
def test_codes_replace_raters_names_throughout(tmp_path, fit):
    page = page_of(fit(), tmp_path, anonymize=True)
    everything = "".join(page.text.values()) + page.source
    assert [name for name in fit().data.raters if name in everything] == []
    codes = page.column("raters", "Rater")
    assert len(set(codes)) == 7
    assert all(re.fullmatch("anon-[a-z]{3}", code) for code in codes)
    assert not {"Scores", "Labels"} & set(page.rows["raters"][0])  # workloads
    assert set(codes) <= set(page.plot_text["raters"])


def test_codes_follow_neither_the_names_nor_the_seed():
    from bayescal.report.view import View

    def order(fit, hide=()):
        view = View(fit.data, fit, titles=None, hide=hide, anonymize=True)
        return list(view.rater_names.index)

    # Draws differ between processors, so there must be too many orders for two to meet by chance.
    scores, _ = bc.simulate.Panel(60, 20).sample(seed=0)
    offset, affine = quietly(bc.review.Offset(), scores), quietly(bc.review.Affine(), scores)
    assert order(offset) not in (list(scores.raters), sorted(scores.raters))
    assert order(offset) != order(affine)  # the same names and seed
    assert order(offset) == order(offset, hide=scores.items[:1])


def test_a_near_copy_is_named_by_its_code(tmp_path):
    table = pd.concat(
        [awkward.label_table().assign(item=lambda t, i=i: t["item"] + i) for i in "ab"]
    )
    table = pd.concat([table, table[table["rater"] == "zz-last"].assign(rater="zz-copy")])
    labels = bc.read_labels(table, classes=list(label_fit().data.classes))
    page = page_of(quietly(bc.crowd.OneCoin(), labels), tmp_path, anonymize=True)
    assert "nearly a copy of anon-" in page.text["raters"]
    assert "zz-" not in page.source


@pytest.mark.parametrize(
    ("fit", "options", "message"),
    [
        (score_fit, {"hide": [ITEMS[0], "item-7"]}, "no item to hide with the id 'item-7'"),
        (label_fit, {"hide": 7}, "no item to hide with the id 7"),
        (score_fit, {"hide": ITEMS}, "every item"),
        (score_fit, {"titles": {1: "A title"}}, "matches an item"),
        (score_fit, {"titles": ["A title"]}, "maps each item"),
        (score_fit, {"k": 0}, "from 1 to 40"),
        (score_fit, {"k": 1, "among": ITEMS[:2], "hide": ITEMS[:2]}, "every candidate"),
        (label_fit, {"k": 3}, "fit of labels"),
    ],
)
def test_a_refusal_leaves_the_old_page_alone(tmp_path, fit, options, message):
    path = tmp_path / "report.html"
    path.write_text("old")
    with pytest.raises(bc.DataError, match=message):
        fit().report(path, **options)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("hidden", [0, 5])
def test_curves_end_at_the_items_shown_and_keep_their_shape(tmp_path, monkeypatch, hidden):
    drawn = []
    monkeypatch.setattr("bayescal.report.scores.draw_curves", lambda table, *_: drawn.append(table))
    quality = score_fit().quality.sort_values(ascending=False)
    page_of(score_fit(), tmp_path, hide=quality.index[:hidden])
    assert drawn[0].columns.max() <= quality.iloc[hidden]
    assert np.diff(drawn[0], 2) == pytest.approx(0, abs=1e-4)  # Affine's curves are straight


def test_a_starved_fit_says_so_at_the_top(tmp_path):
    starved = quietly(bc.review.Affine(), score_fit().data, draws=10, tune=1)
    page = page_of(starved, tmp_path, k=K)
    assert "Do not decide" in page.text[""]
    assert starved.diagnose().explanation in page.text["checks"]


def test_the_page_does_not_depend_on_matplotlibs_settings_or_change_them(pages, tmp_path):
    with mpl.rc_context({"text.usetex": True, "text.color": "white", "svg.image_inline": False}):
        before, figures = dict(mpl.rcParams), plt.get_fignums()
        page = page_of(score_fit(), tmp_path, k=K, titles=TITLES)
        assert dict(mpl.rcParams) == before
    assert page.source == pages["scores"].source
    assert plt.get_fignums() == figures


def test_a_table_that_is_cut_short_says_so_and_keeps_the_least_sure(tmp_path, monkeypatch):
    monkeypatch.setattr("bayescal.report.page.MOST_ROWS", 10)
    monkeypatch.setattr("bayescal.report.labels.MOST_ROWS", 10)
    page = page_of(label_fit(), tmp_path)
    assert page.column("items", "Item") == list(
        label_fit().items["probability"].nsmallest(10).index
    )
    assert "stops after 10 of its 40 rows" in page.text["items"]


@pytest.mark.parametrize(
    "rows",
    [
        [("a", "r", 1), ("a", "s", 0)],
        [("a", "r", 1), ("b", "r", 0)],
        [(i, r, int(i == "a")) for i in "abc" for r in "rs"],
    ],
    ids=["one item", "one rater", "unanimous"],
)
@pytest.mark.parametrize("job", ["score", "label"])
def test_the_smallest_data_give_a_page_without_nan(tmp_path, rows, job):
    table = pd.DataFrame(rows, columns=["item", "rater", job])
    if job == "score":
        fit, options = quietly(bc.review.Affine(), bc.read_scores(table)), {"k": 1}
    else:
        fit, options = quietly(bc.crowd.OneCoin(), bc.read_labels(table, classes=[0, 1])), {}
    with warnings.catch_warnings(action="error"):
        page = page_of(fit, tmp_path, **options)
    assert not re.search(r"\b(nan|inf|<NA>)\b", " ".join(page.text.values()))
    assert set(page.column("items", "Item")) == set(table["item"])


def small_panel(last=3):
    given = {"a": (5, 4, 5), "b": (4, 3, 4), "c": (4, 3, 4), "d": (1, 2, 2), "e": (2, 2, last)}
    rows = [(i, r, s) for i, row in given.items() for r, s in enumerate(row)]
    return quietly(bc.review.Offset(), pd.DataFrame(rows, columns=["item", "rater", "score"]))


def test_a_tie_with_a_hidden_item_is_not_told(tmp_path):
    assert "exact tie" in page_of(small_panel(), tmp_path, k=2).source
    assert "exact tie" not in page_of(small_panel(), tmp_path, k=2, hide=["c"]).source


def test_a_stray_score_is_an_alert_unless_its_item_is_hidden(tmp_path):
    with warnings.catch_warnings(action="ignore", category=bc.DataWarning):
        fit = small_panel(99)
    assert "99" in page_of(fit, tmp_path).text[""]
    assert "99" not in page_of(fit, tmp_path, hide=["e"]).text[""]


def test_the_method_says_whether_expertise_is_used(tmp_path):
    crowd = bc.simulate.Crowd(60, {"low": 2, "high": 1}, {"low": 0.7, "high": 0.9})
    labels, _ = crowd.sample(seed=0)
    for used in True, False:
        fit = quietly(bc.crowd.OneCoin(use_expertise=used), labels)
        assert ("expertise are not used" in page_of(fit, tmp_path).text["method"]) != used
    assert "expertise" not in page_of(small_panel(), tmp_path).text["method"]
