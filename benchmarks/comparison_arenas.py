"""Clusters and length control on two public arenas.

The folder holds llmfao/ and alpaca_eval/, each with a comparisons.csv that has the prompt and each
side's length. alpaca_eval is model-labelled, and also has its published leaderboard.csv.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import bayescal as bc

FORMS = "gpt-3.5-turbo-1106_verbose", "gpt-3.5-turbo-1106_concise"
FORMULAS = {"none": None, "log length": "~ log(length + 1)"}


def agreement(frame, seed, **reading):
    """Return the share of models whose qualities in two halves of the prompts differ by chance.

    If the 90% intervals are right, that is 90%.
    """
    prompts = np.random.default_rng(seed).permutation(frame["prompt"].unique())
    half = frame["prompt"].isin(prompts[::2])
    first, second = (
        bc.rank(bc.read_comparisons(frame[rows], **reading), seed=seed).items
        for rows in (half, ~half)
    )
    first, second = first.align(second, "inner")
    gap = first["quality"] - second["quality"]
    reach = np.hypot(*((items["upper"] - items["lower"]) / 2 for items in (first, second)))
    return (abs(gap - gap.mean()) <= reach).mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--splits", type=int, default=5)
    arguments = parser.parse_args()
    frame = pd.read_csv(arguments.folder / "llmfao/comparisons.csv")
    for name, reading in ("by default", {}), ("without clusters", {"cluster": "none"}):
        shares = [agreement(frame, seed, **reading) for seed in range(arguments.splits)]
        spread = f"{min(shares):.0%} to {max(shares):.0%}"
        print(f"llmfao, {name}: {np.mean(shares):.0%} of models agree ({spread})", flush=True)

    folder = arguments.folder / "alpaca_eval"
    published = pd.read_csv(folder / "leaderboard.csv", index_col="item")
    for name, formula in FORMULAS.items():
        fit = bc.rank(folder / "comparisons.csv", advantage=formula, seed=0)
        tau = fit.quality.corr(published["length_controlled_winrate"], "kendall")
        print(
            "alpaca_eval, {}: verbose less concise {:.2f} ({:.2f} to {:.2f}),".format(
                name, *fit.difference(*FORMS)
            ),
            f"Kendall's tau with the length-controlled leaderboard {tau:.2f},",
            f"converged: {fit.diagnose().ok}",
            flush=True,
        )


if __name__ == "__main__":
    main()
