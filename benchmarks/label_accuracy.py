"""Accuracy, probabilities and time of `bayescal.aggregate`, beside crowd-kit and the plain vote.

FOLDER holds one folder per set, with labels.csv (item, rater, label[, expertise]) and truth.csv
(item, truth). If it also holds sources.csv (name, group), means are given by group.
"""

import argparse
import warnings
from pathlib import Path

import pandas as pd
from crowdkit.aggregation import DawidSkene
from label_measures import MEASURES, measure, print_table, timed, vote

import bayescal as bc


def crowd_kit(frame):
    renamed = frame.rename(columns={"item": "task", "rater": "worker"})
    return DawidSkene(n_iter=100).fit_predict_proba(renamed)


def run_set(folder, options):
    seed = options.seed
    model = options.subtypes and bc.crowd.DawidSkene(subtypes=options.subtypes)
    frame = pd.read_csv(folder / "labels.csv")
    truth = pd.read_csv(folder / "truth.csv").set_index("item")["truth"]

    def default():
        fit = bc.aggregate(frame, model=model, seed=seed)
        return fit, fit.proba

    (fit, proba), seconds = timed(default)
    untempered = pd.DataFrame(fit.posterior.summaries["proba"], proba.index, proba.columns)
    results = {
        "bayescal": (proba, seconds),
        "bayescal, untempered": (untempered, seconds),
        "crowd-kit": timed(crowd_kit, frame),
        "vote": timed(vote, frame),
    }
    scores = pd.DataFrame(
        {name: measure(p, truth) | {"seconds": t} for name, (p, t) in results.items()}
    ).T.rename_axis("method")
    row = {
        "subtypes": getattr(fit.rule, "subtypes", 1),
        "converged": "yes" if fit.diagnose().ok else "no",
        **scores.loc["bayescal", MEASURES],
        "crowd-kit accuracy": scores.loc["crowd-kit", "accuracy"],
        "vote accuracy": scores.loc["vote", "accuracy"],
    }
    if options.second_seed:
        again = bc.aggregate(frame, model=model, seed=seed + 1)
        row["seed gap"] = (again.proba - proba).abs().mean(axis=None)
    if "expertise" in frame:
        blind = bc.aggregate(frame.drop(columns="expertise"), model=model, seed=seed)
        row["log loss without expertise"] = measure(blind.proba, truth)["log loss"]
    return row, scores


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--second-seed", action="store_true", help="compare with the next seed")
    parser.add_argument("--subtypes", type=int, help="use so many on every set")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    folders = sorted(path.parent for path in options.folder.glob("*/labels.csv"))
    if not folders:
        parser.error(f"{options.folder} holds no folder with a labels.csv")
    bc.aggregate(pd.read_csv(folders[0] / "labels.csv"), draws=10)  # imports and compiles

    rows, scores = {}, {}
    for folder in folders:
        rows[folder.name], scores[folder.name] = run_set(folder, options)
    print_table(pd.DataFrame.from_dict(rows, orient="index").rename_axis("set"))

    groups = pd.Series("all", index=list(rows))
    if (sources := options.folder / "sources.csv").exists():
        groups.update(pd.read_csv(sources).set_index("name")["group"])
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
