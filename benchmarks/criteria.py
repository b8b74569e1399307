"""What several criteria add to one overall score.

``python benchmarks/criteria.py real FOLDER [SET ...] [--splits N]`` leaves one review of each
proposal out, fits the rest, and holds the ranking against the overall score left out (for catalyst,
the mean of its criteria) by Somers' D. FOLDER holds nih.csv, aibs.csv and catalyst.csv.

``python benchmarks/criteria.py time FOLDER`` times the fit of all six columns of nih.

``python benchmarks/criteria.py simulated [--trials N]`` compares risks on simulated panels.
"""

import argparse
import time
import warnings
from pathlib import Path
from types import SimpleNamespace

import pandas as pd

import bayescal as bc
from bayescal.risk.losses import coverage, ranking

SETS = {
    "nih": "significance,investigator,innovation,approach,environment",
    "aibs": "innovation,approach,investigator,significance,impact",
    "catalyst": "impact,feasibility,auditability",
}
PANELS = {
    "raters weigh alike": {"subjectivity": 0},
    "raters weigh differently": {},
    "very differently": {"subjectivity": 1.5},
    "three in ten blank": {"blanks": 0.3},
    "no overall score": {"overall": False},
}
SHORT = {"draws": 200, "chains": 2}


def read(frame, name):
    if "overall" not in frame:
        return bc.read_scores(frame, criteria=SETS[name])
    return bc.read_scores(frame, criteria=SETS[name], score="overall", best="low")


class MeanOfColumns:
    def fit(self, scores, seed=None):
        return SimpleNamespace(quality=scores.to_frame().groupby("item")["score"].mean())


class OneScore:
    """The default model, given only each review's overall score or weighted mean."""

    def fit(self, scores, seed=None):
        return bc.calibrate(scores.combined, seed=seed, **SHORT)


class AllCriteria:
    def fit(self, scores, seed=None):
        return bc.calibrate(scores, seed=seed, **SHORT)


RULES = {
    "mean score": bc.review.Mean(),
    "mean of all columns": MeanOfColumns(),
    "default, one score": OneScore(),
    "default, criteria": AllCriteria(),
}


def left_out(frame, name, seed):
    """Return Somers' D of each rule, on one random split."""
    shuffled = frame[frame.duplicated("item", keep=False)].sample(frac=1, random_state=seed)
    kept = shuffled.duplicated("item")
    scores, held = read(shuffled[kept], name), bc.review.Mean().fit(read(shuffled[~kept], name))
    return {way: 1 - 2 * ranking(rule.fit(scores, seed=seed), held) for way, rule in RULES.items()}


def real(folder, names, splits):
    for name in names or SETS:
        frame = pd.read_csv(Path(folder, f"{name}.csv"))
        # The splits of a small set differ far more, and cost far less.
        count = splits or (40 if len(frame) < 1000 else 5)
        found = pd.DataFrame([left_out(frame, name, seed) for seed in range(count)])
        gain = found.sub(found["mean score"], axis=0)
        table = pd.DataFrame({"D": found.mean(), "gain": gain.mean(), "se": gain.sem()})
        print(f"{name}, {count} splits\n{table.round(4)}\n", flush=True)


def timed(folder):
    frame = pd.read_csv(Path(folder, "nih.csv"))
    bc.calibrate(read(frame.head(60), "nih"), seed=0, draws=10)  # compiles
    wall, cpu = time.perf_counter(), time.process_time()
    fit = bc.calibrate(read(frame, "nih"), seed=0)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(f"nih: {wall:.1f} s, {cpu:.1f} s of CPU, converged: {fit.diagnose().ok}")


def simulated(trials):
    for title, options in PANELS.items():
        rows = {}
        for seed in range(trials):
            scores, truth = bc.simulate.CriteriaPanel(**options).sample(seed)
            for way, rule in RULES.items():
                fit = rule.fit(scores, seed=seed)
                rows[way, seed] = {"pairs wrong": 100 * ranking(fit, truth)}
                if way.startswith("default"):
                    rows[way, seed]["coverage"] = 100 * coverage(fit, truth)
        table = pd.DataFrame(rows).T.groupby(level=0, sort=False).agg(["mean", "sem"])
        print(f"{title}, in percent\n{table.round(1)}\n", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["real", "time", "simulated"])
    parser.add_argument("folder", nargs="?")
    parser.add_argument("sets", nargs="*")
    parser.add_argument("--splits", type=int)
    parser.add_argument("--trials", type=int, default=12)
    given = parser.parse_args()
    warnings.simplefilter("ignore", bc.BayescalWarning)
    if given.part == "simulated":
        simulated(given.trials)
    elif given.part == "time":
        timed(given.folder)
    else:
        real(given.folder, given.sets, given.splits)
