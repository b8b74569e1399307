"""Budgets, close calls and reliability on real panels.

python benchmarks/decisions.py FOLDER [budgets] [close] [reliability]

The folder holds catalyst.csv, aibs.csv and nih.csv, with the columns that are named below.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import bayescal as bc

LOTTERIES, SEEDS, K = 2000, 10, 25


def budgets(folder):
    criteria = ["impact", "feasibility", "auditability"]
    covariates = ["track", "track_budget", "amount"]
    scores = bc.read_scores(folder / "catalyst.csv", criteria=criteria, covariates=covariates)
    fit = bc.calibrate(scores, seed=0)
    terms = {"budget": "track_budget", "by": "track", "cost": "amount"}
    table = fit.select(**terms)
    print(table[["selected", "moved", "close"]].sum().to_dict())
    won = pd.DataFrame([fit.lottery(seed=seed, **terms)["selected"] for seed in range(LOTTERIES)])
    spent = (won * table["amount"]).T.groupby(table["track"]).sum()
    over = spent.gt(scores.covariate("track_budget").groupby(table["track"]).first(), axis=0)
    print(f"{over.any().sum()} of {LOTTERIES} lotteries overspend in any track")
    chance = table["p_top"][table["p_top"].between(0.01, 0.99)]
    error = won.mean()[chance.index] - chance
    z = error / np.sqrt(chance * (1 - chance) / LOTTERIES)
    print(f"frequency less chance: at most {error.abs().max():.3f}, with z of SD {z.std():.2f}")


def close(folder):
    scores = bc.read_scores(folder / "aibs.csv", score="overall", best="low")
    fits = [bc.calibrate(scores, seed=seed) for seed in range(SEEDS)]
    for name, runs in ("as fitted", fits), ("settled", [fit.settle(K) for fit in fits]):
        tables = [fit.select(K) for fit in runs]
        selected, named = (
            pd.DataFrame([t[column] for t in tables]) for column in ("selected", "close")
        )
        odd = selected.ne(selected.mean() > 0.5)
        print(
            f"{name}: {odd.sum(axis=None)} decisions of {SEEDS} seeds differ from the majority's, "
            f"{(odd & ~named).sum(axis=None)} of them unnamed; "
            f"{named.sum(axis=1).mean():.1f} items named in a run"
        )


def reliability(folder):
    for name in "aibs", "nih":
        scores = bc.read_scores(folder / f"{name}.csv", score="overall", best="low")
        groups = scores.to_frame().groupby("item")["score"]
        n, total = groups.size(), len(scores)
        within = ((n - 1) * groups.var()).sum() / (total - len(n))
        between = n @ (groups.mean() - scores.score.mean()) ** 2 / (len(n) - 1)
        items = (between - within) * (len(n) - 1) / (total - n @ n / total)
        table = bc.calibrate(scores, seed=0).reliability([1, 3])
        print(name, table.assign(anova=items / (items + within / table.index)).round(3), sep="\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore", bc.BayescalWarning)
    for part in budgets, close, reliability:
        if part.__name__ in sys.argv[2:] or not sys.argv[2:]:
            part(Path(sys.argv[1]))
