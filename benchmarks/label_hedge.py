"""Choose the constants of the hedge on public crowds and judges, leaving each set out in turn.

Each FOLDER holds one folder per set, as for label_accuracy.py. The constants minimise the mean
log loss.
"""

import argparse
import warnings
from dataclasses import astuple
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from label_measures import groups_of, measure, print_table, public_sets
from scipy import optimize

import bayescal as bc
from bayescal.crowd.models.hedge import Hedge, balanced, dependence_of, hedged

MOST_ITEMS = 2000


def scorer(frame, truth):
    """Fit a set once, and return the function that scores any constants on it."""
    fit = bc.aggregate(frame, model=bc.crowd.Cautious(hedge=False), seed=0)
    found, labels = dependence_of(fit.data, fit._mixtures), fit.data
    others = np.random.default_rng(0).random(labels.n_items) < MOST_ITEMS / labels.n_items
    known = labels.items.isin(truth.index)
    part = labels.subset((others | (known if known.sum() < MOST_ITEMS else False))[labels.item])
    whole, proba = fit.proba.to_numpy(), fit.proba.loc[part.items]

    @cache
    def score(hedge):
        terms = balanced(part, proba.to_numpy(), hedge.terms(labels, whole, found))
        result = hedged(proba.to_numpy(), part, terms)
        return measure(pd.DataFrame(result, proba.index, proba.columns), truth)

    return score


def choose(scorers):
    def loss(logs):
        return np.mean([score(Hedge(*np.exp(logs)))["log loss"] for score in scorers])

    start = np.log(astuple(Hedge(0.02, 0.3, 2.0, 0.2, 10.0)))
    options = {"initial_simplex": [start, *(start + 0.5 * np.eye(len(start)))], "maxfev": 120}
    return Hedge(*np.exp(optimize.minimize(loss, start, method="Nelder-Mead", options=options).x))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", metavar="FOLDER")
    folders = parser.parse_args().folders
    warnings.simplefilter("ignore")
    scorers = {name: scorer(*data) for f in folders for name, data in public_sets(f).items()}
    print("Chosen on all the sets:", np.round(astuple(choose(scorers.values())), 3), flush=True)
    rows = {}
    for name, score in scorers.items():
        rows[name, "left out"] = score(choose([s for n, s in scorers.items() if n != name]))
        rows[name, "as shipped"] = score(Hedge())
    table = pd.DataFrame(rows).T.rename_axis(["set", "constants"]).reset_index()
    table["group"] = table["set"].map(pd.concat(map(groups_of, folders)))
    print_table(table.groupby(["group", "constants"]).mean(numeric_only=True))


if __name__ == "__main__":
    main()
