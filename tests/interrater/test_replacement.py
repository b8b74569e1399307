import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_1samp

import bayescal as bc

PEOPLE = ["ana", "bo", "cy", "di"]


def study(judge_noise, n_items=120, seed=0):
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=(n_items, 5)) * [0.7, 0.7, 0.7, 0.7, judge_noise]
    grades = (rng.normal(3, 1, (n_items, 1)) + noise).round().clip(1, 5)
    wide = pd.DataFrame(grades, columns=[*PEOPLE, "judge"]).mask(rng.random(grades.shape) < 0.25)
    return wide.rename_axis(index="item", columns="rater")


def read(wide, reader=bc.read_labels):
    name = "label" if reader is bc.read_labels else "score"
    return reader(wide.stack().dropna().astype(int).rename(name).reset_index())


@pytest.mark.parametrize(
    ("reader", "score"),
    [
        (bc.read_labels, lambda answer, rest: (rest == answer).mean()),
        (bc.read_scores, lambda answer, rest: -np.sqrt(((rest - answer) ** 2).mean())),
    ],
)
def test_it_matches_the_test_done_item_by_item(reader, score):
    wide = study(0.6)
    table = bc.can_replace(read(wide, reader), "judge", reference=PEOPLE, margin=0.15).table
    for at, person in enumerate(PEOPLE):
        scores = [
            (score(row[at], rest), score(row[4], rest))
            for row in wide.dropna(subset=[person, "judge"]).to_numpy()
            if len(rest := (others := np.delete(row, [at, 4]))[~np.isnan(others)])
        ]
        mine, judges = np.transpose(scores)
        p = ttest_1samp(np.sign(mine - judges), 0.15, alternative="less").pvalue
        expected = [len(mine), (judges >= mine).mean(), (mine >= judges).mean(), p]
        assert table.loc[person].iloc[:4].tolist() == pytest.approx(expected)


def test_a_good_judge_passes_and_a_poor_one_fails():
    good, poor = (
        bc.can_replace(read(study(noise, 400)), "judge", reference=PEOPLE) for noise in (0.1, 3)
    )
    assert (good.ok, good.winning_rate, poor.ok, poor.winning_rate) == (True, 1, False, 0)
    assert good.advantage > poor.advantage
    assert "not shown" in poor.explanation


def test_it_reproduces_the_published_advantages(shared):
    folder = shared / "data/judges/framing"
    people = pd.read_csv(folder / "humans.csv")
    data = bc.read_labels(pd.concat([pd.read_csv(folder / "labels.csv"), people]))
    published = {"gemini_flash": (1, 0.83), "gpt-4o": (1, 0.92), "mistral-v03": (0.25, 0.80)}
    for judge, expected in published.items():
        found = bc.can_replace(data, judge, reference=people["rater"].unique(), margin=0.15)
        assert (found.winning_rate, found.advantage) == pytest.approx(expected, abs=0.005)


def test_a_person_with_few_items_goes_untested():
    wide = study(0.5)
    wide.loc[20:, "di"] = np.nan
    with pytest.warns(bc.ResultWarning, match="'di'"):
        assert list(bc.can_replace(read(wide), "judge", reference=PEOPLE).table.index) == PEOPLE[:3]


@pytest.mark.parametrize(
    ("judge", "options", "message"),
    [
        ("gpt", {"reference": PEOPLE}, "judge 'gpt' is not among"),
        ("judge", {"reference": ["ana", "zed"]}, "'zed' is not among"),
        ("judge", {"reference": ["ana"]}, "two or more"),
        ("ana", {"reference": PEOPLE}, "both"),
        ("judge", {}, "reference="),
        ("judge", {"reference": PEOPLE, "margin": 10}, "margin"),
        ("judge", {"reference": PEOPLE}, "30 items"),
    ],
)
def test_bad_input_is_refused(judge, options, message):
    with pytest.raises(bc.DataError, match=message):
        bc.can_replace(read(study(0.5, n_items=25)), judge, **options)
