"""Rates from 100 gold items, drawn at random or by `sample_gold`, beside ppi_py and gold alone.

FOLDER holds one folder per set, with labels.csv (item, rater, label) and truth.csv (item, truth).
Its sources.csv says which sets are ordered. The rate is that of the commonest class. An interval
is for the source of the items, so it holds the set's own share somewhat more often than it says.
"""

import argparse
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from label_measures import print_table, vote
from ppi_py import classical_mean_ci, ppi_mean_ci

import bayescal as bc
from bayescal.crowd import BayesianLabelFit, calibration
from bayescal.crowd.known import known_answers

MISS = 0.1


def corrected(plain, gold, chance=None):
    """Return the fit with this gold. The model sees no random gold, so one posterior serves all."""
    data = plain.data
    codes = np.full(data.n_items, -1)
    codes[data.items.get_indexer(gold.index)] = data.classes.get_indexer(gold)
    chance = None if chance is None else chance.reindex(data.items).to_numpy()
    data = replace(data, gold=codes, gold_is_random=True, gold_chance=chance)
    inputs = replace(plain._inputs, labels=data)
    stage = calibration.update(plain._calibration, inputs, known_answers(data), plain.seed)
    posterior = replace(plain.posterior, stages={"calibration": stage})
    return BayesianLabelFit(data, plain.rule, posterior, plain.seed)


def trial(plain, shares, truth, size, seed):
    """Return for each design and method the interval's width, and whether it covers."""
    label, plan = truth.mode()[0], plain.sample_gold(size, seed=seed)
    designs = {
        "random": (truth.sample(size, random_state=seed), None),
        "designed": (truth[plan.index], plan["chance"]),
    }
    said, rows = shares[label], {}
    for design, (gold, chance) in designs.items():
        known, ours = (gold == label).to_numpy(float), corrected(plain, gold, chance).rate(label)
        rest = said.drop(gold.index).to_numpy()
        intervals = {
            "bayescal": ours[["lower", "upper"]],
            "ppi_py": ppi_mean_ci(known, said[gold.index].to_numpy(), rest, alpha=MISS),
            "gold alone": classical_mean_ci(known, alpha=MISS),
        }
        for method, interval in intervals.items():
            lower, upper = np.ravel(interval)
            rows["width", f"{design}, {method}"] = upper - lower
            rows["coverage", f"{design}, {method}"] = lower <= (truth == label).mean() <= upper
        rows["worth", design] = ours["worth"].item()
    return pd.Series(rows, dtype=float)


def run_set(folder, ordered, options):
    frame = pd.read_csv(folder / "labels.csv")
    truth = pd.read_csv(folder / "truth.csv").set_index("item")["truth"]
    frame = frame[frame["item"].isin(truth.index)]
    plain = bc.aggregate(bc.read_labels(frame, ordered=ordered), seed=0, draws=200, chains=2)
    truth, shares = truth[plain.data.items], vote(frame)
    trials = [trial(plain, shares, truth, options.gold, seed) for seed in range(options.trials)]
    return pd.DataFrame(trials).mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--gold", type=int, default=100, help="the number of gold items")
    parser.add_argument("--trials", type=int, default=30, help="draws of gold for each design")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    sources = pd.read_csv(options.folder / "sources.csv", index_col="name")
    found = {
        name: run_set(options.folder / name, bool(ordered), options)
        for name, ordered in sources["ordered"].items()
    }
    table = pd.DataFrame(found).T
    table.loc["mean"] = table.mean()
    table["width"] *= 100
    for measure in ("width", "coverage", "worth"):
        print_table(table[measure].rename_axis(measure.replace("width", "width, in points")))


if __name__ == "__main__":
    main()
