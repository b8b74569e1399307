"""Pairs chosen by `fit.next_pairs` beside random ones, at the same cost, in simulated tournaments.

Both start from the same random comparisons, and add batches that random raters then judge.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from comparison_cases import decided, gap, misordered, pairs, qualities
from label_measures import print_table

import bayescal as bc

RATERS, BATCHES = 10, 4
#: Items, the SD of their quality, the comparisons at first and those in each batch.
SETTINGS = [(20, 1.0, 100, 50), (50, 1.5, 200, 150), (50, 0.5, 200, 150)]


def rank(frame, seed):
    # One short chain buys more tournaments, which is what the standard error rests on.
    return bc.rank(frame, seed=seed, chains=1, draws=400, tune=60)


def trial(items, spread, first, batch, seed):
    rng = np.random.default_rng(seed)
    quality = qualities(rng, items, spread)

    def judged(frame):
        frame = frame[["left", "right"]].assign(rater=rng.integers(RATERS, size=len(frame)))
        return decided(rng, frame, gap(quality, frame))

    def measures(frame):
        table = rank(frame, seed).items
        truth = quality[table.index]
        covered = (table["lower"] <= truth) & (truth <= table["upper"])
        return misordered(table["quality"], truth), covered.mean()

    chosen = start = judged(pairs(rng, items, first, RATERS))
    for _ in range(BATCHES):
        chosen = pd.concat([chosen, judged(rank(chosen, seed).next_pairs(batch))])
    random = pd.concat([start, judged(pairs(rng, items, BATCHES * batch, RATERS))])
    return *measures(random), *measures(chosen)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=40)
    trials = parser.parse_args().trials
    warnings.simplefilter("ignore", bc.ConvergenceWarning)
    rows = {}
    for items, spread, first, batch in SETTINGS:
        found = np.array([trial(items, spread, first, batch, seed) for seed in range(trials)])
        gain = found[:, 0] - found[:, 2]
        rows[f"{items} items of SD {spread}, {first} + {BATCHES * batch} comparisons"] = [
            *found.mean(axis=0),
            f"{gain.mean():.3f} ± {gain.std(ddof=1) / np.sqrt(trials):.3f}",
        ]
    columns = ["Random: misordered", "coverage", "Chosen: misordered", "coverage", "Gain"]
    print_table(pd.DataFrame(rows, columns).T.rename_axis("Tournament"))


if __name__ == "__main__":
    main()
