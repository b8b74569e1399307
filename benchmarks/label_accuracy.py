"""Accuracy and probabilities of `bayescal.aggregate` on public sets, beside the smoothed vote.

Each FOLDER holds one folder per set, with labels.csv (item, rater, label[, expertise]) and
truth.csv (item, truth). If it also holds sources.csv (name, group), means are given by group.
"""

import argparse
import warnings
from pathlib import Path

import pandas as pd
from label_measures import crowd_kit, every_set, measure, print_table, smoothed_vote, timed

import bayescal as bc

MEANS = ["accuracy", "vote", "log loss", "vote's log loss", "ECE"]
COUNTS = ["0.02 below the vote", "0.1 more log loss", "converged"]


def run_set(frame, truth, options):
    def default():
        fit = bc.aggregate(bc.read_labels(frame, ordered=options.ordered), seed=options.seed)
        return fit, fit.proba

    (fit, proba), seconds = timed(default)
    ours, plain = measure(proba, truth), measure(smoothed_vote(frame), truth)
    row = ours | {"vote": plain["accuracy"], "vote's log loss": plain["log loss"]}
    row = {name: row[name] for name in MEANS} | {"converged": fit.diagnose().ok}
    if options.crowd_kit:
        theirs, their_seconds = timed(crowd_kit, frame)
        row["crowd-kit"] = measure(theirs, truth)["accuracy"]
        row |= {"seconds": seconds, "crowd-kit's seconds": their_seconds}
    return row


def summary(table):
    table = table.assign(
        **{
            COUNTS[0]: table["accuracy"] < table["vote"] - 0.02,
            COUNTS[1]: table["log loss"] > table["vote's log loss"] + 0.1,
        }
    )
    row = {"sets": len(table), **table[MEANS].mean(), **table[COUNTS].sum().astype(int)}
    if "seconds" in table:
        row["time against crowd-kit"] = table["seconds"].sum() / table["crowd-kit's seconds"].sum()
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", metavar="FOLDER")
    parser.add_argument("--sets", nargs="+", help="only these sets, or groups of sets")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--ordered", action="store_true", help="read the classes as grades")
    parser.add_argument("--crowd-kit", action="store_true", help="time its DawidSkene beside ours")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if not (sets := every_set(options.folders, options.sets)):
        parser.error("there is no such folder with a labels.csv")
    first = next(iter(sets.values()))[1]
    bc.aggregate(first, draws=10, tune=10)  # imports and compiles
    if options.crowd_kit:
        crowd_kit(first)

    rows = {name: run_set(frame, truth, options) for name, (_, frame, truth) in sets.items()}
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("set")
    print_table(table)
    groups = table.groupby([group for group, *_ in sets.values()])
    rows = {name: summary(part) for name, part in [*groups, ("all", table)]}
    print_table(pd.DataFrame.from_dict(rows, orient="index").rename_axis("group"))


if __name__ == "__main__":
    main()
