"""The time and memory that agreement takes on a million simulated labels, in three designs."""

import argparse
import resource
import time

import numpy as np
import pandas as pd
from label_measures import print_table

import bayescal as bc

#: Items, labels of each, and raters.
DESIGNS = {
    "a crowd": (200_000, 5, 5_000),
    "a few judges": (200_000, 5, 5),
    "everyone rates everything": (1_000, 1_000, 1_000),
}
N_CLASSES, RIGHT = 5, 0.7


def simulate(n_items, each, n_raters, rng):
    item = np.repeat(np.arange(n_items), each)
    stride = n_raters // each
    rater = np.tile(np.arange(each) * stride, n_items) + rng.integers(stride, size=len(item))
    truth, guess = rng.integers(N_CLASSES, size=n_items), rng.integers(N_CLASSES, size=len(item))
    label = np.where(rng.random(len(item)) < RIGHT, truth[item], guess)
    return pd.DataFrame({"item": item, "rater": rater, "label": label})


def measure(frame):
    start = time.perf_counter()
    found = bc.agreement(frame)
    seconds = time.perf_counter() - start
    n_rows = len(found.raters) + len(found.pairs)
    return {
        "alpha": found.table.loc["alpha", "estimate"],
        "seconds, with reading": seconds,
        "with raters and pairs": time.perf_counter() - start,
        "their rows": str(n_rows),
        "peak GB so far": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
    }


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    rng = np.random.default_rng(0)
    rows = {name: measure(simulate(*sizes, rng)) for name, sizes in DESIGNS.items()}
    print_table(pd.DataFrame.from_dict(rows, orient="index").rename_axis("design"))


if __name__ == "__main__":
    main()
