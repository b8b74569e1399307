"""Log loss on held-out comparisons, beside choix and crowd-kit.

The folder holds one CSV per study, with the columns rater, winner, loser and test (0 or 1).
"""

import argparse
import warnings
from functools import partial
from pathlib import Path

import choix
import numpy as np
import pandas as pd
from crowdkit.aggregation import BradleyTerry
from label_measures import print_table
from scipy.special import expit

import bayescal as bc

# A peer may give the winner no chance at all.
_LEAST_CHANCE = 1e-6


def ours(train, test, model, seed):
    fit = bc.rank(train[["rater", "winner", "loser"]], model=model, seed=seed)
    return fit.predict(test.rename(columns={"winner": "left", "loser": "right"}))["left"]


def by_choix(train, test, estimate, alpha):
    items = pd.Index(np.unique(pd.concat([train, test])[["winner", "loser"]]))
    seen, new = (
        np.c_[items.get_indexer(rows["winner"]), items.get_indexer(rows["loser"])]
        for rows in (train, test)
    )
    quality = estimate(len(items), seen.tolist(), alpha=alpha)
    return expit(quality[new[:, 0]] - quality[new[:, 1]])


def by_crowd_kit(train, test):
    names = {"rater": "worker", "winner": "left", "loser": "right"}
    frame = train.rename(columns=names).assign(label=train["winner"])
    strength = BradleyTerry(n_iter=100).fit_predict(frame)
    won, lost = (strength.reindex(test[side]).to_numpy() for side in ("winner", "loser"))
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(won / (won + lost), nan=0.5)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    # A few held-out items have no other comparison.
    warnings.simplefilter("ignore", bc.DataWarning)
    methods = {
        "bc.rank": partial(ours, model=None, seed=arguments.seed),
        "PlugIn": partial(ours, model="plug-in", seed=arguments.seed),
        # choix's penalty is alpha times the sum of squares, so this is a prior of variance 2.
        "choix, normal prior": partial(by_choix, estimate=choix.opt_pairwise, alpha=0.25),
        **{
            f"choix {alpha}": partial(by_choix, estimate=choix.ilsr_pairwise, alpha=alpha)
            for alpha in (0.001, 0.01, 0.1)
        },
        "crowd-kit": by_crowd_kit,
    }
    rows = {}
    for path in sorted(arguments.folder.glob("*.csv")):
        if "test" in (frame := pd.read_csv(path)):
            train, test = frame[frame["test"] == 0], frame[frame["test"] == 1]
            rows[path.stem] = {
                name: -np.log(np.maximum(chances(train, test), _LEAST_CHANCE)).mean()
                for name, chances in methods.items()
            }
    table = pd.DataFrame(rows).T.rename_axis("study")
    table.loc["Mean"] = table.mean()
    print_table(table)


if __name__ == "__main__":
    main()
