import pandas as pd
import pytest

import bayescal as bc
from tests.gold.judges import judged


@pytest.fixture
def files(run):
    frame, truth = judged(n_prompts=150)
    frame.assign(long=frame["item"] % 3 == 0).to_csv("judged.csv", index=False)
    truth[:100].rename("truth").rename_axis("item").to_csv("gold.csv")


def test_it_gives_rates_by_group_and_their_difference(run, files):
    options = "--gold gold.csv --gold-is-random --rate toxic --by system --paired-on prompt"
    result = run(f"aggregate judged.csv {options} --rates-out rates.csv --save fit.nc --draws 100")
    fit = bc.load("fit.nc")
    written = pd.read_csv("rates.csv", index_col="system")
    assert written.to_numpy() == pytest.approx(fit.rate("toxic", by="system").to_numpy(), abs=1e-3)
    gap = fit.rate_difference("toxic", by="system", paired_on="prompt")["difference"]
    assert f"A less B is {gap:+.3f}" in result.stdout
    assert "random sample" in result.stdout


def test_it_takes_several_questions(run, files):
    result = run("aggregate judged.csv --label label,long --rate long --out out.csv --draws 100")
    assert "model is right" in result.stdout
    assert pd.read_csv("out.csv").groupby("question").size().to_dict() == {
        "label": 300,
        "long": 300,
    }
    run("aggregate judged.csv --label label,long --model majority-vote")
    run("aggregate judged.csv --label label,long --model majority-vote --save fit.nc", status=2)


def test_a_group_needs_a_rate(run):
    assert "need --rate" in run("aggregate labels.csv --by system", status=2).stderr


def test_the_list_for_gold_is_written_and_read_back(run, files):
    truth = judged(n_prompts=150)[1]
    quick = "aggregate judged.csv --by system --draws 100"
    run(f"{quick} --sample-gold 40 --gold-out list.csv")
    plan = pd.read_csv("list.csv", index_col="item")
    assert plan["system"].value_counts().tolist() == [20, 20]
    plan.assign(gold=truth).to_csv("list.csv")
    more = "--sample-gold 10 --gold-out more.csv"
    run(f"{quick} --gold list.csv --rate toxic --ci-prob 0.5 --save fit.nc {more}")
    fit = bc.load("fit.nc")
    assert (fit.ci_prob, fit.data.gold_is_random) == (0.5, True)
    assert fit.rate("toxic", by="system")["n_gold"].tolist() == [20, 20]
    again = pd.read_csv("more.csv", index_col="item")["gold"]
    assert (len(again), again.dropna().to_dict()) == (50, truth[plan.index].to_dict())
    assert "go together" in run("aggregate judged.csv --sample-gold 5", status=2).stderr
