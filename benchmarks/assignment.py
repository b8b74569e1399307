"""Time `assign` on a simulated conference: python benchmarks/assignment.py [--bids]."""

import sys
import time

import numpy as np
import pandas as pd

import bayescal as bc

PAPERS, REVIEWERS, CONFLICTS, BIDS = 10_000, 7_000, 100_000, 140_000

rng = np.random.default_rng(0)


def random_pairs(count):
    pairs = {"item": rng.integers(PAPERS, size=count), "rater": rng.integers(REVIEWERS, size=count)}
    return pd.DataFrame(pairs).drop_duplicates()


conflicts, bids = random_pairs(CONFLICTS), None
if "--bids" in sys.argv:
    bids = random_pairs(BIDS).assign(bid=lambda table: rng.integers(1, 4, len(table)))
start, cpu = time.perf_counter(), time.process_time()
plan = bc.assign(range(PAPERS), range(REVIEWERS), conflicts=conflicts, bids=bids, seed=0)
print(f"{time.perf_counter() - start:.1f} s, of which {time.process_time() - cpu:.1f} s of CPU")
print("reviewers by load:", plan["rater"].value_counts().value_counts().to_dict())
print("conflicts assigned:", len(plan.merge(conflicts)))
if bids is not None:
    print(f"reviews that were bid on: {len(plan.merge(bids)) / len(plan):.1%}")
