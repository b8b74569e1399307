"""The calibration stage on public sets: its prior with each set left out, and what gold adds.

Each FOLDER holds one folder per set, with labels.csv (item, rater, label) and truth.csv (item,
truth), and may have probabilities.csv. Its sources.csv may say which sets are ordered.
"""

import argparse
import warnings
from dataclasses import astuple, replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from label_measures import groups_of, measure, print_table, public_sets

import bayescal as bc
from bayescal.crowd import calibration
from bayescal.crowd.bayesian import BayesianLabelFit, dependence_of, staged

MOST_ITEMS, GOLD, GOLD_DRAWS, MANY_LABELS = 2000, 100, 3, 100
#: The discount, bend, lean and slope among which the prior is chosen.
GRID = [
    calibration.Constants(*values)
    for values in product((0.5, 0.7, 0.9), (0.3, 0.45, 0.7), (-2.0, -1.5, -1.0), (1.5, 2.2, 3.0))
]


def fitted(folder, frame, fits, *, in_order):
    """Fit a set without gold: by default, or with any order that its classes have."""
    sources = pd.read_csv(folder.parent / "sources.csv", index_col="name")
    ordered = in_order and bool(sources.loc[folder.name].get("ordered", False))
    saved = fits and fits / f"{folder.name}{'-ordered' * ordered}.nc"
    if saved and saved.exists():
        fit = bc.load(saved)
    else:
        fit = bc.aggregate(bc.read_labels(frame, ordered=ordered), seed=0)
        if saved:
            fit.save(saved)
    return restaged(fit, fit.data)


def restaged(fit, data):
    """Return the fit of the same labels with more evidence, which only the stages see."""
    return BayesianLabelFit(data, fit.rule, staged(fit.rule, data, fit.posterior, 0), 0)


def with_gold(fit, gold, chance=None):
    """Return the fit with this random or designed gold."""
    data, codes = fit.data, np.full(fit.data.n_items, -1)
    codes[data.items.get_indexer(gold.index)] = data.classes.get_indexer(gold)
    chance = None if chance is None else chance.reindex(data.items).to_numpy()
    return restaged(fit, replace(data, gold=codes, gold_is_random=True, gold_chance=chance))


def scores(labels, proba, dependence, truth):
    """Measure each choice of constants on a sample of a set's items, those with a truth first."""
    known = labels.items.isin(truth.index)
    chosen = np.lexsort((np.random.default_rng(0).random(labels.n_items), ~known))[:MOST_ITEMS]
    chosen = np.isin(np.arange(labels.n_items), chosen)
    part = labels.subset(chosen[labels.item])
    inputs = calibration.Inputs(part, part.rater, np.ones(len(part), bool), proba[chosen])

    def score(constants):
        stage = calibration.learn_prior(inputs, dependence, constants)
        found = calibration.calibrated(stage, inputs)
        return measure(pd.DataFrame(found, part.items, part.classes), truth)

    return pd.DataFrame(map(score, GRID))


def left_out(tables, groups):
    """Choose the constants on all sets but one, and measure them on that one."""
    loss = pd.DataFrame({name: table["log loss"] for name, table in tables.items()})
    print("Chosen on all the sets:", astuple(GRID[loss.mean(axis=1).idxmin()]))
    rows = {n: t.loc[loss.drop(columns=n).mean(axis=1).idxmin()] for n, t in tables.items()}
    return by_group(pd.DataFrame(rows).T, groups)


def gold_row(fit, truth):
    frame = fit.data.to_frame().loc[lambda rows: rows["item"].isin(truth.index)]
    right = (frame["label"] == frame["item"].map(truth)).groupby(frame["rater"]).mean()
    rows = []
    for seed in range(GOLD_DRAWS):
        gold = truth.sample(min(GOLD, len(truth) // 2), random_state=seed)
        found = with_gold(fit, gold)
        raters = found.raters.loc[right.index]
        covered = right.between(raters["lower"], raters["upper"]).mean()
        rest = truth.drop(gold.index)
        without = {"log loss without gold": measure(fit.proba, rest)["log loss"]}
        rows.append(measure(found.proba, rest) | without | {"raters covered": covered})
    return pd.DataFrame(rows).mean()


def with_probabilities(fit, frame, path):
    stated = pd.read_csv(path)
    frame = frame.merge(stated, how="left", on=["item", "rater"])
    return restaged(fit, bc.read_labels(frame, probabilities=list(stated.columns[2:])))


def all_gold_row(frame, truth):
    """Hold the raters' accuracy, and sensitivity to the last class, to the counted ones."""
    frame = frame[frame["item"].isin(truth.index)]
    fit = bc.aggregate(bc.read_labels(frame, gold=truth[frame["item"].unique()]), seed=0)
    true, last, row = frame["item"].map(truth), fit.data.classes[-1], {}
    for name, kept in ("accuracy", true.notna()), ("sensitivity", true == last):
        counted = (frame["label"] == true)[kept].groupby(frame["rater"]).mean()
        table = (fit.raters if name == "accuracy" else fit.sensitivity(last)).loc[counted.index]
        busy = fit.raters["n"][counted.index] >= MANY_LABELS
        row[f"{name} covered"] = counted.between(table["lower"], table["upper"]).mean()
        row[f"{name} worst gap"] = (table[name] - counted)[busy].abs().max()
    return row


def by_group(table, groups):
    means = table.groupby(groups[table.index].to_numpy()).mean()
    return pd.concat([means, table.mean().to_frame("all").T]).rename_axis("sets")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", metavar="FOLDER")
    parser.add_argument("--sets", nargs="+", help="only these")
    parser.add_argument("--fits", type=Path, help="a folder that keeps the fits without gold")
    parser.add_argument("--part", choices=["prior", "gold", "all-gold"], default="prior")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    groups, found, stated = pd.concat(map(groups_of, options.folders)), {}, {}
    for folder in options.folders:
        for name, (frame, truth) in public_sets(folder).items():
            if options.sets and name not in options.sets:
                continue
            if options.part == "all-gold":
                found[name] = all_gold_row(frame, truth)
                continue
            fit = fitted(folder / name, frame, options.fits, in_order=options.part == "gold")
            known = truth[truth.index.isin(fit.data.items) & truth.isin(fit.data.classes)]
            if options.part == "gold":
                found[name] = gold_row(fit, known)
                if (path := folder / name / "probabilities.csv").exists():
                    stated[name] = gold_row(with_probabilities(fit, frame, path), known)
            else:
                found[name] = scores(fit.data, fit._uncalibrated, dependence_of(fit), known)
    if options.part == "prior":
        print_table(left_out(found, groups))
    else:
        table = pd.DataFrame(found).T.rename_axis("set")
        print_table(table)
        print_table(by_group(table, groups))
    if stated:
        print_table(pd.DataFrame(stated).T.rename_axis("with judges' probabilities"))


if __name__ == "__main__":
    main()
