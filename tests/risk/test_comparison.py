import re
import warnings
from types import SimpleNamespace as Fit

import numpy as np
import pandas as pd
import pytest

import bayescal as bc
from tests.risk.designs import design, fixed, learners
from tests.support import z_limit


class Recorded:
    """A user's scenario, which remembers its samples."""

    def __init__(self, scenario):
        self.scenario, self.samples = scenario, {}

    def sample(self, seed):
        return self.samples.setdefault(seed, self.scenario.sample(seed=seed))


class Moody:
    """Follows the expert, but raises or warns if the first label is 0."""

    def __init__(self, react):
        self.react = react

    def fit(self, data, *, seed=None):
        if data.label[0] == 0:
            self.react()
        return bc.crowd.FollowExpert().fit(data)


def errors_by_hand(samples):
    rows = []
    for labels, truth in samples:
        votes = labels.to_frame().pivot(index="item", columns="rater", values="label")
        answers = {"vote": votes.sum(axis=1) // 2, "expert": votes["high-1"]}
        rows.append({name: (given != truth.labels).mean() for name, given in answers.items()})
    return pd.DataFrame(rows)


def test_risk_and_paired_regret_are_those_of_the_same_samples():
    scenario = Recorded(design())
    table = bc.risk.compare(fixed(), scenario, trials=20, seed=0, oracle=True)
    errors = errors_by_hand(scenario.samples.values())
    errors.insert(0, "oracle", errors["vote"])  # at these accuracies
    regrets = errors.sub(errors["oracle"], axis=0)
    expected = {"risk": errors.mean(), "se": errors.sem()}
    expected |= {"regret": regrets.mean(), "regret_se": regrets.sem(), "failed": 0}
    assert len(errors) == 20
    pd.testing.assert_frame_equal(table, pd.DataFrame(expected).rename_axis("rule"))


def test_a_rules_row_depends_on_the_seed_and_not_on_the_other_rules():
    class Guess:
        def fit(self, data, *, seed=None):
            return Fit(labels=np.random.default_rng(seed).integers(2, size=data.n_items))

    alone = bc.risk.compare([Guess()], design(), trials=5)
    rules = fixed() | {"Guess": Guess()}
    again = bc.risk.compare(rules, design(), trials=5, seed=alone.attrs["seed"])
    assert again.loc[["Guess"]].equals(alone)
    first, second = (bc.risk.compare(rules, design(), trials=5, seed=seed) for seed in (1, 2))
    assert not first.equals(second)


def test_failed_trials_are_counted_warned_of_and_can_be_repeated():
    scenario, rules = Recorded(design()), fixed() | {"moody": Moody(lambda: 1 / 0)}
    with pytest.warns(bc.ResultWarning, match=r"'moody' failed in \d+ of 20.*ZeroDivisionError"):
        table = bc.risk.compare(rules, scenario, trials=20, seed=0)
    bad = [seed for seed, (labels, _) in scenario.samples.items() if labels.label[0] == 0]
    assert 0 < len(bad) < 20
    assert table["failed"].tolist() == [0, 0, len(bad)]
    assert [failure["data_seed"] for failure in table.attrs["failures"]] == bad
    assert "self.react()" in table.attrs["failures"][0]["traceback"]
    good = errors_by_hand(sample for seed, sample in scenario.samples.items() if seed not in bad)
    assert table.loc["moody", "risk"] == pytest.approx(good["expert"].mean())
    assert table.loc["moody", "regret"] == pytest.approx((good["expert"] - good["vote"]).mean())


def test_a_rule_that_always_fails_has_no_risk_and_costs_the_others_nothing():
    with pytest.warns(bc.ResultWarning, match="'mean' failed in 3 of 3"):
        table = bc.risk.compare(fixed() | {"mean": bc.review.Mean()}, design(), trials=3, seed=0)
    assert table.loc["mean"].drop("failed").isna().all()
    assert table.drop("mean").equals(bc.risk.compare(fixed(), design(), trials=3, seed=0))


def test_a_rules_warnings_are_told_once_and_the_filters_restored():
    rules = {"moody": Moody(lambda: warnings.warn("stuck", bc.ConvergenceWarning, stacklevel=1))}
    with warnings.catch_warnings(record=True, action="always") as caught:
        before = list(warnings.filters), warnings.showwarning
        table = bc.risk.compare(rules, design(), trials=20, seed=0)
        assert (warnings.filters, warnings.showwarning) == before
    (told,) = caught
    assert told.category is bc.ResultWarning
    assert re.search(r"ConvergenceWarning in \d+ of 20.*stuck", str(told.message))
    assert table.loc["moody", "failed"] == 0


def test_scores_have_ranking_top_k_and_a_users_own_losses():
    def bias(fit, truth):
        return (fit.quality - truth.quality).mean()

    panel = bc.simulate.Panel(40, 8, miscalibration="adversarial")
    rules, options = {"mean": bc.review.Mean()}, {"trials": 10, "seed": 0}
    table = bc.risk.compare(rules, panel, loss=["ranking", "top_k", bias], k=8, **options)
    assert table.loc["ranking"].equals(bc.risk.compare(rules, panel, **options))
    assert table.loc["top_k"].equals(bc.risk.compare(rules, panel, k=8, **options))
    assert abs(table.loc[("bias", "mean"), "risk"]) < 0.1
    lost = table.loc[["ranking", "top_k"]]
    assert (lost["regret"] > z_limit() * lost["regret_se"]).all()


@pytest.mark.parametrize(
    ("lows", "low", "high", "expected"),
    [
        (2, 0.70, 0.80, [0.1740, 0.200, 0.179, 0.182]),
        (3, 0.75, 0.85, [0.1000, 0.150, 0.100, 0.100]),
        (5, 0.72, 0.72, [0.1376, 0.275, 0.138, 0.138]),
    ],
)
@pytest.mark.slow
def test_figure_2_of_the_paper(lows, low, high, expected):
    table = bc.risk.compare(learners(), design(1000, low, high, lows), trials=400, seed=0)
    # The oracle's risk is exact, so adding the paired regret removes most of the noise.
    gap = abs(expected[0] + table["regret"] - expected[1:])
    assert (gap <= 0.001 + z_limit(9) * table["regret_se"]).all(), table


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rules": {}}, "no rules"),
        ({"rules": {"vote": bc.crowd.MajorityVote}}, r"MajorityVote\(\)"),
        ({"rules": {"vote": "majority"}}, "no method fit"),
        ({"rules": [bc.crowd.MajorityVote()] * 2}, "names each rule"),
        ({"rules": {"oracle": bc.crowd.MajorityVote()}, "oracle": True}, "has that name"),
        ({"scenario": "2L1H"}, "scenario must be"),
        ({"trials": 1}, "trials"),
        ({"seed": -1}, "seed"),
        ({"loss": "ranking"}, "is for scores"),
        ({"k": 5}, "only the loss 'top_k'"),
        ({"scenario": bc.simulate.Panel(), "loss": "top_k"}, "needs k"),
        ({"scenario": bc.simulate.Panel(), "k": 101}, "from 1 to 100"),
        ({"executor": 4}, "Executor"),
    ],
)
def test_a_mistaken_study_is_refused(change, message):
    with pytest.raises(bc.DataError, match=message):
        bc.risk.compare(**{"rules": fixed(), "scenario": design()} | change)


def test_em_does_not_share_the_joint_mles_failure():
    rules = {"mle": bc.crowd.ExactMLE(), "em": bc.crowd.EM()}
    regret = bc.risk.compare(rules, design(2000, 0.789, 0.789), trials=5, seed=0)["regret"]
    assert regret["em"] < regret["mle"] / 10
