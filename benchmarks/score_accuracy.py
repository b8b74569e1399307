"""Somers' D of review rules on sparse panels with a known truth.

The folder holds one subfolder per set, with panels.csv (panel, item, rater, score[, expertise])
and panels_truth.csv (panel, item, truth), and may hold peers.csv (dataset, method, somers_d).
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import bayescal as bc


def somers_d(estimate, truth):
    """Among pairs whose truths differ, the share ordered rightly less the share ordered wrongly."""
    right = np.sign(np.subtract.outer(truth, truth))
    return (right * np.sign(np.subtract.outer(estimate, estimate))).sum() / np.abs(right).sum()


def measure(folder, models, seed):
    truths = pd.read_csv(folder / "panels_truth.csv").set_index(["panel", "item"])["truth"]
    rows = []
    for panel, frame in pd.read_csv(folder / "panels.csv").groupby("panel"):
        scores = bc.read_scores(frame.drop(columns="panel"))
        truth = truths[panel].reindex(scores.items).to_numpy()
        fits = {name: bc.calibrate(scores, model=name, seed=seed) for name in models}
        rows.append({name: somers_d(fit.quality.to_numpy(), truth) for name, fit in fits.items()})
    return pd.DataFrame(rows).mean(skipna=False)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--models", nargs="+", default=["mean", "offset", "affine", "auto"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--real", action="store_true", help="leave out the simulated sets")
    arguments = parser.parse_args()
    # Sparse panels are often disconnected, which is part of what is measured.
    warnings.simplefilter("ignore", bc.ResultWarning)
    folders = sorted(path.parent for path in arguments.folder.glob("*/panels.csv"))
    folders = [f for f in folders if not (arguments.real and f.name.startswith("simulated"))]
    table = pd.DataFrame({f.name: measure(f, arguments.models, arguments.seed) for f in folders}).T
    if (path := arguments.folder / "peers.csv").exists():
        peers = pd.read_csv(path).pivot(index="dataset", columns="method", values="somers_d")
        table = table.join(peers.drop(columns="mean").add_prefix("peer: "))
    table.loc["Mean of the real sets"] = table[~table.index.str.startswith("simulated")].mean()
    print("| Set | " + " | ".join(table.columns) + " |")
    print("|---" * (table.shape[1] + 1) + "|")
    for name, row in table.iterrows():
        print(f"| {name} | " + " | ".join(f"{value:.4f}" for value in row) + " |")


if __name__ == "__main__":
    main()
