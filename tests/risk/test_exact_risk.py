from decimal import Decimal
from itertools import product
from math import sqrt

import numpy as np
import pytest
from scipy import stats

import bayescal as bc
from bayescal.risk import overruling
from tests.risk.designs import design, fixed, learners
from tests.support import z_limit

# The answers of two low raters and the expert on a disputed, a split and a unanimous item.
PATTERNS = np.array([[1, 1, 0], [1, 0, 0], [0, 0, 0]])


def labels_of(answers):
    item, rater = np.indices(answers.shape).reshape(2, -1)
    levels = {"level": rater // 2, "levels": ["low", "high"]}
    return bc.Labels.from_codes(item, rater, answers.ravel(), classes=[0, 1], **levels)


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (0.70, 0.80, [0.17400, 0.20000, 0.18324, 0.20000, 0.17941]),
        (0.789, 0.789, [0.11478, 0.20844, 0.12005, 0.21100, 0.11478]),
        (0.60, 0.90, [0.10000, 0.10000, 0.13954, 0.10000, 0.10804]),
        # The third is also quoted as 0.11765: see the test of ties below.
        (0.55, 0.95, [0.05000, 0.05000, 0.11753, 0.05000, 0.07411]),
        (0.90, 0.92, [0.02440, 0.03399, 0.02498, 0.02476, 0.02440]),
    ],
)
def test_reference_risks_to_five_decimals(low, high, expected):
    rules = [bc.crowd.ExactMLE(), bc.crowd.PlugIn()]
    few = bc.risk.exact(rules, design(100, low, high), oracle=True)
    many = bc.risk.exact(rules, design(1000, low, high))
    assert [*few["risk"], *many["risk"]] == pytest.approx(expected, abs=5e-6)
    assert list(few["regret"]) == pytest.approx(few["risk"] - expected[0], abs=5e-6)


@pytest.mark.filterwarnings("ignore::bayescal.ResultWarning")
def test_ties_go_to_the_expert_where_rounding_would_decide_algorithm_1():
    def risk(number, root, tie):
        total = 0.05
        for disputed, split in product(range(1, 52), range(50)):
            low = (1 + root(2 * number(100 - split) / 100 - 1)) / 2
            agree = (100 - disputed - number(split) / 2) / 100
            high = min(1, (low + agree - 1) / (2 * low - 1))
            if low > high:
                low = high = (low + high) / 2
            if 2 * low - 1 > tie and low**2 * (1 - high) > (1 - low) ** 2 * high + tie:
                total += cost[disputed - 1, split]
        return total

    counts = np.moveaxis(np.indices((51, 50)), 0, -1)
    counts = np.dstack([counts, 99 - counts.sum(axis=-1)])
    cost = stats.multinomial(99, [0.2075, 0.495, 0.2975]).pmf(counts) * 0.17725
    assert risk(float, sqrt, 0) == pytest.approx(0.11765, abs=5e-6)
    assert risk(Decimal, Decimal.sqrt, Decimal("1e-20")) == pytest.approx(0.11753, abs=5e-6)
    # On these counts the pooled accuracy is exactly 1/2, which double precision puts above it.
    for disputed, split in (31, 46), (34, 44), (40, 40):
        answers = PATTERNS.repeat([disputed, split, 100 - disputed - split], axis=0)
        assert not bc.crowd.PlugIn().fit(labels_of(answers)).labels.any()


@pytest.mark.filterwarnings("ignore::bayescal.ResultWarning")
@pytest.mark.parametrize("items", [1, 2, 12, 24])
@pytest.mark.parametrize(
    ("name", "choice"), [("mle", overruling.mle_choice), ("plug-in", overruling.plug_in_choice)]
)
def test_closed_forms_choose_as_the_estimators_do_on_all_counts(name, choice, items):
    table = choice(items)(np.arange(items + 1), np.arange(items + 1))
    for disputed in range(1, items + 1):
        for split in range(items - disputed + 1):
            answers = PATTERNS.repeat([disputed, split, items - disputed - split], axis=0)
            expected = [int(table[disputed, split])] * disputed + [0] * (items - disputed)
            assert learners()[name].fit(labels_of(answers)).labels.tolist() == expected, split


@pytest.mark.parametrize("items", [8, 200, 2000])
def test_the_posteriors_choice_is_that_of_a_plain_grid(items):
    # Cells shrink towards 1, where few disputed items press the posterior against the edge.
    edges = 1 - np.linspace(1, 0, 401) ** 2 / 2
    axis, width = (edges[1:] + edges[:-1]) / 2, np.diff(edges)
    rows, columns = np.triu_indices(400)
    low, high, area = axis[rows], axis[columns], np.where(rows == columns, 0.5, 1)
    area = area * width[rows] * width[columns]
    if_expert_wrong, if_expert_right = low**2 * (1 - high), (1 - low) ** 2 * high
    chances = np.array([if_expert_wrong + if_expert_right, 2 * low * (1 - low)])
    chances = np.log([*chances, 1 - chances.sum(axis=0)])
    table = overruling.posterior_choice(items)(np.arange(items // 4 + 2), np.arange(items // 2))
    # The counts beside a change of choice are the hard ones.
    edge = np.argwhere(table[1:, 1:] != table[1:, :-1]) + np.array([1, 0])
    checked = set()
    for disputed, left in edge[:: 1 + len(edge) // 25]:
        for split in range(max(left - 1, 0), min(left + 3, table.shape[1])):
            weight = np.array([disputed - 1, split, items - disputed - split]) @ chances
            weight = np.exp(weight - weight.max()) * area
            odds = weight @ if_expert_wrong / (weight @ if_expert_right)
            if abs(odds - 1) > 1e-3:
                assert table[disputed, split] == (odds > 1)
                checked.add(odds > 1)
    assert checked == {True, False}


@pytest.mark.filterwarnings("ignore::bayescal.ResultWarning")
def test_risk_is_that_of_fitting_every_possible_data_set():
    rules = fixed() | learners() | {"split": bc.crowd.PlugIn(split=True)}
    rules["misled"] = bc.crowd.Oracle({"low": 0.6, "high": 0.9})
    del rules["bayes"]
    accuracy, expected = np.array([0.7, 0.7, 0.8]), dict.fromkeys(rules, 0.0)
    # By symmetry the expert always answers 0.
    for lows in product([(0, 0), (0, 1), (1, 0), (1, 1)], repeat=4):
        answers = np.pad(lows, ((0, 0), (0, 1)))
        joint = np.array([np.where(answers == c, accuracy, 1 - accuracy).prod(1) for c in (0, 1)])
        chance = joint.sum(axis=0)
        for name, rule in rules.items():
            given = rule.fit(labels_of(answers), seed=0).labels.to_numpy()
            expected[name] += chance.prod() * np.mean(joint[1 - given, range(4)] / chance)
    assert bc.risk.exact(rules, design(4))["risk"].to_dict() == pytest.approx(expected)


def test_the_sum_by_strips_and_tails_is_the_plain_multinomial_sum(monkeypatch):
    monkeypatch.setattr(overruling, "_CELLS_AT_ONCE", 2000)
    low, high = np.array([0.5, 0.55, 0.7, 0.9, 1]), np.array([0.5, 1, 0.8, 0.92, 1])
    counts = np.argwhere(np.add.outer(range(300), range(300)) < 300)
    table = np.random.default_rng(0).random((301, 300)) < 0.5
    chosen = counts[table[counts[:, 0] + 1, counts[:, 1]]]
    chosen = np.c_[chosen, 299 - chosen.sum(axis=1)]
    chances = np.transpose(overruling.item_chances(low, high))
    expected = [stats.multinomial(299, each).pmf(chosen).sum() for each in chances]
    found = overruling.chance_to_overrule(lambda a, b: table[np.ix_(a, b)], 300, low, high)
    assert found == pytest.approx(expected, abs=1e-9)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bayescal.ResultWarning")
@pytest.mark.parametrize(("low", "high"), [(0.75, 0.8), (0.6, 0.9)])
def test_simulation_agrees(low, high):
    rules, scenario = learners() | {"split": bc.crowd.PlugIn(split=True)}, design(100, low, high)
    simulated = bc.risk.compare(rules, scenario, trials=400, seed=0)
    gap = abs(simulated["risk"] - bc.risk.exact(rules, scenario)["risk"])
    assert (gap < z_limit(8) * simulated["se"]).all()


def test_risk_tends_to_its_limit():
    table = bc.risk.exact(fixed() | learners(), design(50_000, 0.75, 0.8))
    assert table["limit"].tolist() == pytest.approx([0.1375, 0.2, 0.2, 0.1375, 0.1375])
    assert table["risk"].tolist() == pytest.approx(table["limit"], abs=1e-6)


@pytest.mark.parametrize(
    ("scenario", "message"),
    [
        (design(lows=3), "two low raters"),
        (bc.simulate.Panel(), "two low raters"),
        (design(classes=3), "more than two classes"),
        (design(shares=[0.3, 0.7]), "unequal"),
        (design(spread=0.1), "vary"),
        (design(low=0.4), "0.5 <= low"),
        (design(10**7), "over 1,000,000"),
    ],
)
def test_other_designs_are_refused(scenario, message):
    with pytest.raises(bc.DataError, match=message):
        bc.risk.exact(fixed(), scenario)


def test_rules_without_a_closed_form_are_refused():
    class Mine(bc.crowd.ExactMLE):
        pass

    lopsided = {"shares": {0: 0.9, 1: 0.1}}
    oracle = bc.crowd.Oracle({"low": 0.7, "high": 0.8}, **lopsided)
    for rule in Mine(), bc.crowd.EM(), oracle, bc.crowd.Expertise(**lopsided):
        with pytest.raises(bc.DataError, match="the rule 'mine' is not"):
            bc.risk.exact({"mine": rule}, design())
