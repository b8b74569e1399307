"""What the label benchmarks share."""

import time

import numpy as np
import pandas as pd

MEASURES = ["accuracy", "log loss", "Brier", "ECE"]
BINS = 10


def public_sets(folder):
    """Return the labels and the truth of each set in a folder, by name."""
    return {
        path.parent.name: (
            pd.read_csv(path),
            pd.read_csv(path.with_name("truth.csv")).set_index("item")["truth"],
        )
        for path in sorted(folder.glob("*/labels.csv"))
    }


def groups_of(folder):
    """Return each set's group, as sources.csv gives it, or else the folder's name."""
    groups = pd.Series(folder.name, [path.parent.name for path in folder.glob("*/labels.csv")])
    if (sources := folder / "sources.csv").exists():
        groups.update(pd.read_csv(sources).set_index("name").get("group", groups))
    return groups


def every_set(folders, only=None):
    """Return the group, labels and truth of the sets in some folders: all, or those named."""
    return {
        name: (groups[name], *data)
        for folder in folders
        for groups in [groups_of(folder)]
        for name, data in public_sets(folder).items()
        if not only or name in only or groups[name] in only
    }


def measure(proba, truth):
    """Score a table of probabilities. A tie among the top classes earns a share of the credit."""
    truth = truth[truth.index.isin(proba.index)]
    p = proba.loc[truth.index].to_numpy(float)
    is_true = truth.to_numpy()[:, None] == proba.columns.to_numpy()
    top, of_truth = p.max(axis=1), (p * is_true).sum(axis=1)
    leaders = p >= top[:, None] - 1e-12
    right = (leaders & is_true).sum(axis=1) / leaders.sum(axis=1)
    bins = np.minimum((top * BINS).astype(int), BINS - 1)
    values = (
        right.mean(),
        -np.log(np.maximum(of_truth, 1e-12)).mean(),
        ((p**2).sum(axis=1) - 2 * of_truth + 1).mean(),
        np.abs(np.bincount(bins, right - top)).sum() / len(p),
    )
    return dict(zip(MEASURES, values, strict=True))


def vote(frame):
    counts = frame.groupby(["item", "label"]).size().unstack(fill_value=0)
    return counts.div(counts.sum(axis=1), axis=0)


def smoothed_vote(frame):
    """Return the vote's shares, with one more label that is spread over the classes."""
    counts = frame.groupby(["item", "label"]).size().unstack(fill_value=0)
    return (counts + 1 / counts.shape[1]).div(counts.sum(axis=1) + 1, axis=0)


def crowd_kit(frame):
    from crowdkit.aggregation import DawidSkene

    renamed = frame.rename(columns={"item": "task", "rater": "worker"})
    return DawidSkene(n_iter=100).fit_predict_proba(renamed)


def timed(function, *arguments):
    start = time.perf_counter()
    result = function(*arguments)
    return result, time.perf_counter() - start


def print_table(table):
    table = table.astype(object).fillna("").reset_index()
    print("| " + " | ".join(map(str, table.columns)) + " |\n" + "|---" * table.shape[1] + "|")
    for row in table.itertuples(index=False):
        print("| " + " | ".join(f"{x:.3f}" if isinstance(x, float) else str(x) for x in row) + " |")
    print()
