"""What 100 random gold items buy: probabilities, raters' accuracies, and rates beside peers'.

FOLDER holds one folder per set, with labels.csv (item, rater, label) and truth.csv (item, truth).
Its sources.csv may say which sets are ordered, and give each a group.
"""

import argparse
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from label_measures import measure, print_table, vote
from ppi_py import classical_mean_ci, ppi_mean_ci
from sklearn.linear_model import LogisticRegressionCV

import bayescal as bc
from bayescal.crowd.gold.fit import CorrectedFit

MISS = 0.1
FOLDS = 3


def corrected(plain, gold):
    """Return the fit with this random gold. Its first stage sees no gold, so one serves all."""
    data = plain.data
    codes = np.full(data.n_items, -1)
    codes[data.items.get_indexer(gold.index)] = data.classes.get_indexer(gold)
    return CorrectedFit(replace(data, gold=codes, gold_is_random=True), plain)


def answers(plain, frame, truth, gold):
    fit, rest = corrected(plain, gold), truth.drop(gold.index)
    judged = frame[frame["item"].isin(truth.index)]
    right = (judged["label"] == judged["item"].map(truth)).groupby(judged["rater"]).mean()
    raters = fit.raters.loc[right.index]
    without = measure(plain.proba, rest)
    return pd.Series(measure(fit.proba, rest)).drop("Brier").to_dict() | {
        "accuracy without gold": without["accuracy"],
        "log loss without gold": without["log loss"],
        "raters covered": right.between(raters["lower"], raters["upper"]).mean(),
    }


def regression(frame, truth, gold):
    """Score a logistic regression on who gave which answer, with a cross-validated penalty."""
    said = pd.crosstab(frame["item"], [frame["rater"], frame["label"]])
    # Cross-validation needs each class in every fold.
    common = gold[gold.map(gold.value_counts()) >= FOLDS]
    peer = LogisticRegressionCV(cv=FOLDS, scoring="neg_log_loss", max_iter=500)
    peer.fit(said.loc[common.index].to_numpy(), common)
    proba = pd.DataFrame(peer.predict_proba(said.to_numpy()), said.index, peer.classes_)
    proba = proba.reindex(columns=truth.unique(), fill_value=1 / len(gold))
    found = measure(proba.div(proba.sum(axis=1), axis=0), truth.drop(gold.index))
    return {f"regression {name}": found[name] for name in ("accuracy", "log loss", "ECE")}


def rates(plain, shares, truth, gold):
    """Return the width of each interval for the commonest class's rate, and whether it covers."""
    label = truth.mode()[0]
    known, said = (gold == label).to_numpy(float), shares[label]
    intervals = {
        "bayescal": corrected(plain, gold).rate(label).loc["all", ["lower", "upper"]],
        "ppi_py": ppi_mean_ci(
            known, said[gold.index].to_numpy(), said.drop(gold.index).to_numpy(), alpha=MISS
        ),
        "gold alone": classical_mean_ci(known, alpha=MISS),
    }
    row, rate = {}, (truth == label).mean()
    for name, interval in intervals.items():
        lower, upper = np.ravel(interval)
        row |= {f"{name} width": upper - lower, f"{name} covers": float(lower <= rate <= upper)}
    return row


def first_stage(frame, ordered, saved):
    if saved and saved.exists():
        return bc.load(saved)
    plain = bc.aggregate(bc.read_labels(frame, ordered=ordered), seed=0)
    if saved:
        plain.save(saved)
    return plain


def run_set(folder, ordered, options):
    frame = pd.read_csv(folder / "labels.csv")
    truth = pd.read_csv(folder / "truth.csv").set_index("item")["truth"]
    plain = first_stage(frame, ordered, options.fits and options.fits / f"{folder.name}.nc")
    truth = truth[truth.index.isin(plain.data.items) & truth.isin(plain.data.classes)]
    size, shares = min(options.gold, len(truth) // 2), vote(frame)
    draws = [
        truth.sample(size, random_state=seed) for seed in range(max(options.draws, options.rates))
    ]
    scored = [answers(plain, frame, truth, gold) for gold in draws[: options.draws]]
    peer = [regression(frame, truth, gold) for gold in draws[: options.draws * options.peer]]
    rated = [rates(plain, shares, truth, gold) for gold in draws[: options.rates]]
    return [pd.DataFrame(rows).mean() for rows in (scored, peer, rated)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--gold", type=int, default=100, help="at most half of a set's truths")
    parser.add_argument("--draws", type=int, default=3, help="draws of gold, for the answers")
    parser.add_argument("--rates", type=int, default=300, help="draws of gold, for the rates")
    parser.add_argument("--group", help="only the sets of this group in sources.csv")
    parser.add_argument("--peer", action="store_true", help="also fit a logistic regression")
    parser.add_argument("--fits", type=Path, help="a folder that keeps the fits without gold")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    sources = pd.read_csv(options.folder / "sources.csv", index_col="name")
    if options.group:
        sources = sources[sources["group"] == options.group]
    found = {
        name: run_set(options.folder / name, bool(source.get("ordered", False)), options)
        for name, source in sources.iterrows()
    }
    for rows in zip(*found.values(), strict=True):
        table = pd.DataFrame(rows, index=pd.Index(found, name="set"))
        if not table.empty:
            table.loc["mean"] = table.mean()
            print_table(table)


if __name__ == "__main__":
    main()
