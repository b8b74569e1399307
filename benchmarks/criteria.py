"""What several criteria add: ``python benchmarks/criteria.py FOLDER [SPLITS]``.

FOLDER holds nih.csv, aibs.csv and catalyst.csv. Each set is fitted whole and timed. Then one review
of each proposal is left out, the rest are fitted, and the ranking is held against the overall score
left out (for catalyst, the mean of its criteria), by Somers' D.
"""

import sys
import time
import warnings
from pathlib import Path

import pandas as pd
from scipy.stats import somersd

import bayescal as bc

SETS = {
    "nih": "significance,investigator,innovation,approach,environment",
    "aibs": "innovation,approach,investigator,significance,impact",
    "catalyst": "impact,feasibility,auditability",
}


def read(frame, name):
    if "overall" not in frame:
        return bc.read_scores(frame, criteria=SETS[name])
    return bc.read_scores(frame, criteria=SETS[name], score="overall", best="low")


def left_out(frame, name, seed):
    """Return Somers' D of each way to rank, on one random split."""
    shuffled = frame[frame.duplicated("item", keep=False)].sample(frac=1, random_state=seed)
    kept = shuffled.duplicated("item")
    scores, held = read(shuffled[kept], name), bc.review.Mean().fit(read(shuffled[~kept], name))
    estimates = {
        "mean score": bc.review.Mean().fit(scores).quality,
        "mean of all columns": scores.to_frame().groupby("item")["score"].mean(),
        "criteria": bc.calibrate(scores, seed=seed, draws=200, chains=2).quality,
    }
    truth = held.quality.round(9)
    return {way: somersd(truth, each.round(9)).statistic for way, each in estimates.items()}


def main(folder, splits=10):
    warnings.simplefilter("ignore", bc.BayescalWarning)
    for name in SETS:
        frame = pd.read_csv(Path(folder, f"{name}.csv"))
        started = time.perf_counter()
        fit = bc.calibrate(read(frame, name), seed=0)
        print(f"{name}: {time.perf_counter() - started:.1f} s, converged: {fit.diagnose().ok}")
        found = pd.DataFrame([left_out(frame, name, seed) for seed in range(int(splits))])
        gain = found.sub(found["mean score"], axis=0)
        print(pd.DataFrame({"D": found.mean(), "gain": gain.mean(), "se": gain.sem()}).round(4))


if __name__ == "__main__":
    main(*sys.argv[1:])
