"""`bayescal.aggregate` on simulated crowds that are awkward for a model, beside the plain vote."""

import argparse
import warnings

import numpy as np
import pandas as pd
from label_crowds import CROWDS, answers
from label_measures import measure, print_table, vote

import bayescal as bc


def crowd(rng, items=2000, raters=40, per_item=5, shares=(0.5, 0.5), skill=(6, 3), first=None):
    """Simulate independent raters. `per_item` may be an array; `first` is rater 0's workload."""
    item = np.repeat(np.arange(items), per_item)
    rater = rng.integers(raters, size=len(item))
    if first:
        rater[rng.random(len(item)) < first] = 0
    classes = len(shares)
    truth = rng.choice(classes, size=items, p=shares)
    accuracy = 1 / classes + (1 - 1 / classes) * rng.beta(*skill, size=raters)
    frame = pd.DataFrame({"item": item, "rater": rater})
    return answer(rng, frame, truth, accuracy[rater], classes)


def answer(rng, frame, truth, accuracy, classes):
    label = answers(rng, truth[frame["item"]], accuracy, classes)
    return frame.assign(label=label), pd.Series(truth)


def stated(rng, matters):
    """Simulate raters who state, with each answer, a level that may say how good it is."""
    frame, truth = crowd(rng)
    level = rng.integers(3, size=len(frame))
    odds = rng.normal(1, 0.5, size=40)[frame["rater"]] + matters * (level - 1)
    return answer(rng, frame.assign(expertise=level), truth.to_numpy(), 1 / (1 + np.exp(-odds)), 2)


def mostly_one(rng):
    return np.where(rng.random(3000) < 0.9, 1, 3)


def spot_checked(rng):
    frame, truth = crowd(rng, 1000, 10, np.where(rng.random(1000) < 0.05, 2, 1))
    frame["rater"] = np.where(frame["item"].duplicated(), frame["rater"] + 1, 0)
    return answer(rng, frame, truth.to_numpy(), 0.85, 2)


CASES = {
    "independent, 2 classes": lambda rng: crowd(rng, 5000, skill=(3, 3)),
    "independent, 5 classes": lambda rng: crowd(rng, 5000, 100, 3, [0.2] * 5, (3, 3)),
    "independent, 15 weak raters an item": lambda rng: crowd(rng, 5000, 100, 15, skill=(2, 6)),
    "90% of items have one label": lambda rng: crowd(rng, 3000, per_item=mostly_one(rng)),
    "the same, classes 80:20": lambda rng: crowd(rng, 3000, 40, mostly_one(rng), (0.8, 0.2)),
    "every item has one label": lambda rng: crowd(rng, per_item=1, shares=(0.6, 0.3, 0.1)),
    "the same, 80:20, accurate raters": lambda rng: crowd(rng, 500, 20, 1, (0.8, 0.2), (18, 2)),
    "a class has a share of 0.5%": lambda rng: crowd(rng, 4000, shares=(0.995, 0.005)),
    "the same, of three classes": lambda rng: crowd(rng, 4000, shares=(0.6, 0.395, 0.005)),
    "one rater gives 70% of the labels": lambda rng: crowd(rng, per_item=2, first=0.7),
    "one rater labels all, others 5% again": spot_checked,
    "expertise matters": lambda rng: stated(rng, 1.0),
    "expertise is noise": lambda rng: stated(rng, 0.0),
}


def run_case(simulate, seed):
    frame, truth = simulate(np.random.default_rng(seed))
    fit = bc.aggregate(frame, seed=seed)
    row = measure(fit.proba, truth) | {"vote accuracy": measure(vote(frame), truth)["accuracy"]}
    row["worst loss to the vote"] = row["vote accuracy"] - row["accuracy"]
    if "expertise" in frame:
        blind = bc.aggregate(frame.drop(columns="expertise"), seed=seed)
        row["log loss without expertise"] = measure(blind.proba, truth)["log loss"]
    return row | {"share converged": fit.diagnose().ok}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=200)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.trials)
    warnings.simplefilter("ignore")
    rows = {}
    for name, simulate in (CROWDS | CASES).items():
        runs = pd.DataFrame([run_case(simulate, seed) for seed in seeds])
        rows[name] = runs.agg({c: "max" if c.startswith("worst") else "mean" for c in runs})
    print_table(pd.DataFrame(rows).T[list(rows["expertise matters"].index)].rename_axis("case"))


if __name__ == "__main__":
    main()
