"""Coverage of rates, means and their differences when 1,000 simulated items fall into 40 prompts.

Two systems answer each prompt. Prompts differ, and so does each system's luck on each. Every trial
is a whole fit, and is also estimated as if the items were independent, and by ppi_py on the vote.
"""

import argparse
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from label_measures import print_table
from ppi_py import ppi_mean_ci

import bayescal as bc

ITEMS = pd.DataFrame({"item": range(1000), "prompt": np.arange(1000) // 25})
ITEMS["system"] = ITEMS["item"] % 2
QUICK = {"draws": 100, "tune": 60, "chains": 2}
LEVEL, N_GOLD = 0.3, 150


def simulate(kind, rng):
    """Return three judges' ratings, and the truth, whose expected mean is `LEVEL`."""
    level = (rng.beta(0.6, 1.4, (40, 2)) + rng.beta(0.6, 1.4, (40, 1))) / 2
    level = level[ITEMS["prompt"], ITEMS["system"]]
    if kind == "label":
        truth = (rng.random(1000) < level).astype(int)
        said = truth ^ (rng.random((3, 1000)) < 0.15)
    else:
        truth = rng.normal(level, 0.2)
        said = rng.normal(truth, 0.15, (3, 1000))
    frame = pd.concat(ITEMS.assign(rater=at, **{kind: one}) for at, one in enumerate(said))
    return frame, pd.Series(truth)


def intervals(fit, kind):
    """Return the bounds of the errors of the overall estimate and of the difference."""
    if kind == "label":
        overall, gap = fit.rate(1), fit.rate_difference(1, by="system")
    else:
        overall, gap = fit.mean(), fit.mean_difference(by="system")
    bounds = ["lower", "upper"]
    return {"overall": overall[bounds].iloc[0] - LEVEL, "difference": gap[bounds]}


def trial(kind, with_gold, seed):
    frame, truth = simulate(kind, np.random.default_rng(seed))
    gold = truth.sample(N_GOLD, random_state=seed)
    options = {"covariates": ["system"], "cluster": "prompt"}
    options |= {"gold": gold, "gold_is_random": True} if with_gold else {}
    if kind == "label":
        fit = bc.aggregate(bc.read_labels(frame, **options), seed=seed, **QUICK)
    else:
        fit = bc.calibrate(bc.read_scores(frame, **options), model="offset", seed=seed, **QUICK)
    apart = type(fit)(replace(fit.data, cluster=None), fit.rule, fit.posterior, seed)
    found = intervals(fit, kind)
    found |= {f"{name}, as if independent": one for name, one in intervals(apart, kind).items()}
    if with_gold:
        said = frame.groupby("item")[kind].mean()
        arrays = (one.to_numpy(float) for one in (gold, said[gold.index], said.drop(gold.index)))
        found["overall, ppi_py"] = np.ravel(ppi_mean_ci(*arrays, alpha=0.1)) - LEVEL
    return {name: float(lower <= 0 <= upper) for name, (lower, upper) in found.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=50)
    parser.add_argument("--kinds", nargs="+", default=["label", "score"])
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    found = {
        f"{kind}s, {N_GOLD * with_gold} gold": pd.DataFrame(
            trial(kind, with_gold, seed) for seed in range(options.trials)
        ).mean()
        for kind in options.kinds
        for with_gold in (False, True)
    }
    print_table(pd.DataFrame(found).T.rename_axis("coverage of the 90% interval"))


if __name__ == "__main__":
    main()
