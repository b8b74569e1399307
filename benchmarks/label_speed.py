"""Time and memory of `bayescal.aggregate` on large simulated crowds, beside crowd-kit.

Each fit has a process of its own, so that the peak memory is that fit's.
"""

import argparse
import resource
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
from label_cases import crowd
from label_measures import crowd_kit, measure, print_table, timed

import bayescal as bc

#: Items, raters and classes. Each item has five labels.
SIZES = {
    "100,000 labels": (20_000, 2_000, 5),
    "1,000,000 labels": (200_000, 2_000, 5),
    "30,000 raters": (20_000, 30_000, 5),
    "100 classes": (5_000, 50, 100),
    "1,000 classes": (1_500, 300, 1_000),
}
_MAXRSS_PER_GB = 1e9 if sys.platform == "darwin" else 1e9 / 1024


def simulate(items, raters, classes):
    return crowd(np.random.default_rng(0), items, raters, 5, [1 / classes] * classes)


def ours(size, second_seed):
    warnings.simplefilter("ignore")
    bc.aggregate(simulate(200, 10, 3)[0], draws=10)  # imports and compiles
    frame, truth = simulate(*size)
    fit, seconds = timed(lambda: bc.aggregate(frame, seed=0))
    proba, more = timed(lambda: fit.proba)
    row = {
        "seconds": seconds + more,
        "peak GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / _MAXRSS_PER_GB,
        "accuracy": measure(proba, truth)["accuracy"],
        "converged": "yes" if fit.diagnose().ok else "no",
    }
    if second_seed:
        row["seed gap"] = (bc.aggregate(frame, seed=1).proba - proba).abs().mean(axis=None)
    return row


def theirs(size):
    warnings.simplefilter("ignore")
    frame, truth = simulate(*size)
    crowd_kit(frame.head(100))  # imports
    proba, seconds = timed(crowd_kit, frame)
    return {"crowd-kit seconds": seconds, "crowd-kit accuracy": measure(proba, truth)["accuracy"]}


def formula_cost():
    """Return the time of a fit with a formula for accuracy, over that of the plain fit."""
    warnings.simplefilter("ignore")
    frame, rng = simulate(2_000, 60, 3)[0], np.random.default_rng(0)
    frame["senior"] = rng.integers(2, size=60)[pd.factorize(frame["rater"])[0]]
    labels = bc.read_labels(frame, covariates=["senior"])
    bc.aggregate(labels, accuracy="~ senior", draws=10)  # imports and compiles
    plain = timed(lambda: bc.aggregate(labels, seed=0))[1]
    return timed(lambda: bc.aggregate(labels, accuracy="~ senior", seed=0))[1] / plain


def alone(function, *arguments):
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--second-seed", action="store_true", help="compare with a second seed")
    parser.add_argument("--sizes", nargs="+", choices=list(SIZES), default=list(SIZES))
    parser.add_argument("--formula", action="store_true", help="time only a formula's cost")
    options = parser.parse_args()
    if options.formula:
        print(f"accuracy ~ senior: {formula_cost():.2f} times the plain fit")
        return
    # crowd-kit keeps a matrix for each rater, which a thousand classes make too large.
    rows = {
        name: alone(ours, size, options.second_seed)
        | (alone(theirs, size) if size[2] <= 100 else {})
        for name, size in SIZES.items()
        if name in options.sizes
    }
    print_table(pd.DataFrame.from_dict(rows, orient="index").rename_axis("case"))


if __name__ == "__main__":
    main()
