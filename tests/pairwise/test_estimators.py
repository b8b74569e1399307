from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit

import bayescal as bc
from bayescal.pairwise import ExactMLE, Oracle, PlugIn, WinRate
from bayescal.simulate import Tournament
from tests.support import z_limit


def wins(text):
    """Comparisons from pairs of letters, the winner first."""
    return bc.read_comparisons(pd.DataFrame(map(list, text.split()), columns=["winner", "loser"]))


def test_the_win_rate_counts_a_tie_as_half():
    frame = pd.DataFrame({"left": [*"xxy"], "right": [*"yzz"], "winner": ["x", "tie", "z"]})
    assert WinRate().fit(frame).quality.to_dict() == {"x": 0.75, "y": 0.0, "z": 0.75}


def test_the_mle_of_two_items_is_their_log_odds():
    fit = ExactMLE().fit(wins("xy xy xy yx"))
    assert fit.quality["x"] - fit.quality["y"] == pytest.approx(np.log(3))
    assert fit.predict({"left": ["x"], "right": ["y"]}).loc[0].tolist() == pytest.approx(
        [0.75, 0, 0.25]
    )


def test_the_mle_has_the_wald_interval_of_a_log_odds():
    fit = ExactMLE().fit(wins("xy " * 30 + "yx " * 10), ci_prob=0.95)
    reach = 1.959964 * np.sqrt(1 / 30 + 1 / 10)
    expected = np.log(3) + np.array([0, -reach, reach])
    assert fit.difference("x", "y").to_numpy() == pytest.approx(expected)
    assert fit.items.loc["x", ["quality", "lower", "upper"]].tolist() == pytest.approx(expected / 2)


@pytest.mark.parametrize("rule", [ExactMLE(), PlugIn()], ids=repr)
def test_the_intervals_cover_where_the_plain_model_holds(rule):
    tournament, shares = Tournament(15, 1, 900, spread=0.8), []
    for seed in range(30):
        data, truth = tournament.sample(seed=seed)
        items = rule.fit(data).items
        shares.append(truth.quality.between(items["lower"], items["upper"]).mean())
    assert abs(np.mean(shares) - 0.9) < z_limit(2) * np.std(shares, ddof=1) / np.sqrt(30)


def test_the_mle_expects_as_many_wins_as_each_item_had():
    data = Tournament(15, 4, 500, spread=1, ties=0.2).sample(seed=0)[0]
    quality = ExactMLE().fit(data).quality.to_numpy()
    surplus = 1 - data.outcome / 2 - expit(quality[data.left] - quality[data.right])
    assert data.by_item(surplus, -surplus) == pytest.approx(0, abs=1e-5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("xy xz yz zy", "never lose to the rest: 'x'"),
        ("xy yx xz yz", "never beat the rest: 'z'"),
        ("ab ba cd dc ac", "never lose to the rest: 'a', 'b'"),
        ("ab ba cd dc", r"2 groups that never meet: \{'a', 'b'\}; \{'c', 'd'\}"),
    ],
)
def test_the_mle_refuses_where_it_does_not_exist(text, message):
    with pytest.raises(bc.DataError, match=message):
        ExactMLE().fit(wins(text))


@pytest.mark.parametrize("rule", [PlugIn(), Oracle(), bc.pairwise.BradleyTerry()], ids=repr)
def test_an_item_that_never_loses_is_first_by_a_finite_lead(rule):
    quality = rule.fit(wins("xy xz yz zy " * 10), seed=0).quality
    assert 1 < quality["x"] - quality[["y", "z"]].max() < 10


def test_the_plug_in_shrinks_noise_more_than_signal():
    kept = {}
    for spread in 0.05, 1.5:
        data = Tournament(40, 5, 2000, spread=spread).sample(seed=0)[0]
        kept[spread] = PlugIn().fit(data).quality.std() / ExactMLE().fit(data).quality.std()
    assert kept[0.05] < 0.5 < 0.8 < kept[1.5] < 1


def test_the_oracle_finds_the_mode_of_the_true_posterior():
    tournament = Tournament(6, 4, 120, ties=0.3, lean_sd=0.5, expertise={1: 0.5, 2: 2}, backwards=1)
    data, truth = tournament.sample(seed=0)
    true = {name: values.to_numpy() for name, values in truth.parameters.items()}
    slope = true["discrimination"][data.rater] * true["level_discrimination"][data.level]
    width = true["tie_width"][data.rater]

    def cost(quality):
        advantage = true["lean"][data.rater] + slope * (quality[data.left] - quality[data.right])
        left, right = expit(advantage - width), expit(-advantage - width)
        chance = np.choose(data.outcome, [left, 1 - left - right, right])
        return quality @ quality / truth.oracle.spread**2 / 2 - np.log(chance).sum()

    mode = minimize(cost, np.zeros(6)).x
    assert truth.oracle.fit(data).quality.to_numpy() == pytest.approx(mode, abs=1e-3)


def test_the_oracle_names_a_rater_it_knows_nothing_of():
    with pytest.raises(bc.DataError, match="no lean for 'all'"):
        Oracle(lean={"ann": 0.2}).fit(wins("xy"))


def test_the_risk_laboratory_compares_the_rules():
    rules = [WinRate(), ExactMLE(), PlugIn(), bc.pairwise.BradleyTerry()]
    tournament = Tournament(20, 7, 700, spread=1, backwards=2)
    with ThreadPoolExecutor(1) as one_core:
        table = bc.risk.compare(rules, tournament, trials=8, seed=0, oracle=True, executor=one_core)
    assert not table["failed"].any()
    plain, ours = table.loc[["WinRate", "ExactMLE", "PlugIn"]], table.loc["BradleyTerry"]
    assert (plain["regret"] - ours["regret"] > 3 * plain["regret_se"]).all()
