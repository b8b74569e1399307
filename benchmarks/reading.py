"""Time reading a simulated long CSV file, against pandas.read_csv with text columns."""

import argparse
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import bayescal as bc


def tables(rows, seed):
    rng = np.random.default_rng(seed)
    item = rng.permutation(np.arange(rows) // 5)
    # Five different raters of the 2,000 for each item.
    rater = (item * 7 + pd.Series(item).groupby(item).cumcount() * 397) % 2_000
    ids = {"item": [f"i{n}" for n in item], "rater": [f"r{n}" for n in rater]}
    label = rng.choice(["cat", "dog", "otter", "heron", "vole"], rows)
    expertise = rng.integers(1, 6, rows)
    yield "labels", bc.read_labels, pd.DataFrame({**ids, "label": label})
    yield (
        "labels, numeric ids",
        bc.read_labels,
        pd.DataFrame({"item": item, "rater": rater, "label": rng.integers(5, size=rows)}),
    )
    yield (
        "labels, 1% repeated",
        bc.read_labels,
        pd.DataFrame({**ids, "label": label}).iloc[np.arange(rows) % (rows - rows // 100)],
    )
    yield (
        "scores with expertise",
        bc.read_scores,
        pd.DataFrame({**ids, "score": rng.integers(2, 21, rows) / 2, "expertise": expertise}),
    )
    other = (rater + rng.integers(1, 200, rows)) % 200
    sides = {"model_a": [f"m{n}" for n in rater % 200], "model_b": [f"m{n}" for n in other]}
    votes = {"judge": ids["rater"], "winner": rng.choice(["model_a", "model_b", "tie"], rows)}
    yield "comparisons", bc.read_comparisons, pd.DataFrame(sides | votes)
    prompts = {"question_id": item // 4}
    yield "comparisons with prompts", bc.read_comparisons, pd.DataFrame(sides | votes | prompts)


def best_time(read, path, repeats, clock):
    times = []
    for _ in range(repeats):
        start = clock()
        read(path)
        times.append(clock() - start)
    return min(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cpu", action="store_true", help="measure CPU time, not wall-clock time")
    args = parser.parse_args()
    clock = time.process_time if args.cpu else time.perf_counter
    warnings.simplefilter("ignore", bc.DataWarning)

    print(f"| {args.rows:,} rows | bayescal (s) | `read_csv(dtype=str)` (s) | Ratio |")
    print("|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "ratings.csv")
        for name, reader, frame in tables(args.rows, args.seed):
            frame.to_csv(path, index=False)
            ours = best_time(reader, path, args.repeats, clock)
            theirs = best_time(lambda file: pd.read_csv(file, dtype=str), path, args.repeats, clock)
            print(f"| {name} | {ours:.2f} | {theirs:.2f} | {ours / theirs:.2f} |")


if __name__ == "__main__":
    main()
