"""Accuracy, probabilities and time of `bayescal.aggregate`, beside crowd-kit and the plain vote.

FOLDER holds one folder per set, with labels.csv (item, rater, label[, expertise]) and truth.csv
(item, truth). If it also holds sources.csv (name, group), means are given by group.
"""

import argparse
import warnings
from pathlib import Path

import pandas as pd
from crowdkit.aggregation import DawidSkene
from label_measures import MEASURES, groups_of, measure, print_table, public_sets, timed, vote

import bayescal as bc


def crowd_kit(frame):
    renamed = frame.rename(columns={"item": "task", "rater": "worker"})
    return DawidSkene(n_iter=100).fit_predict_proba(renamed)


def smoothed_vote(frame):
    counts = pd.crosstab(frame["item"], frame["label"])
    return (counts + 1 / counts.shape[1]).div(counts.sum(axis=1) + 1, axis=0)


def run_set(frame, truth, seed, ordered):
    def default(frame):
        fit = bc.aggregate(bc.read_labels(frame, ordered=ordered), seed=seed)
        return fit, fit.proba

    (fit, proba), seconds = timed(default, frame)
    unhedged = pd.DataFrame(fit.posterior.summaries["proba"], proba.index, proba.columns)
    results = {
        "bayescal": (proba, seconds),
        "bayescal, unhedged": (unhedged, seconds),
        "crowd-kit": timed(crowd_kit, frame),
        "vote": timed(vote, frame),
        "smoothed vote": timed(smoothed_vote, frame),
    }
    scores = pd.DataFrame(
        {name: measure(p, truth) | {"seconds": t} for name, (p, t) in results.items()}
    ).T.rename_axis("method")
    row = {
        "vote": scores.loc["vote", "accuracy"],
        "crowd-kit": scores.loc["crowd-kit", "accuracy"],
        **scores.loc["bayescal", ["accuracy", "log loss", "ECE", "seconds"]],
        "doubt": float(fit.posterior.summaries["doubt"]),
        "converged": "yes" if fit.diagnose().ok else "no",
    }
    if "expertise" in frame:
        blind = default(frame.drop(columns="expertise"))[1]
        row["log loss without expertise"] = measure(blind, truth)["log loss"]
    return row, scores


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--ordered", nargs="+", metavar="SET", help="run only these, as ordered")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    sets = public_sets(options.folder)
    if not sets:
        parser.error(f"{options.folder} holds no folder with a labels.csv")
    bc.aggregate(next(iter(sets.values()))[0], draws=10)  # imports and compiles

    rows, scores = {}, {}
    for name in options.ordered or sets:
        rows[name], scores[name] = run_set(*sets[name], options.seed, bool(options.ordered))
    print_table(pd.DataFrame.from_dict(rows, orient="index").rename_axis("set"))

    groups = groups_of(options.folder)[list(rows)]
    for group, names in groups.groupby(groups).groups.items():
        table = pd.concat([scores[name] for name in names], keys=names)
        by_method = table.groupby("method")
        accuracy = table["accuracy"].unstack()
        summary = by_method[MEASURES].mean()
        summary["worst loss to the vote"] = accuracy.rsub(accuracy["vote"], axis=0).max()
        summary["total seconds"] = by_method["seconds"].sum()
        print(f"{group} ({len(names)} sets)\n")
        print_table(summary)


if __name__ == "__main__":
    main()
