"""Simulated tournaments whose votes are not independent, or whose pairs or sides are not random.

Each row gives the share of pairs of items in the wrong order, beside the win rate's, and the
coverage and width of the 90% intervals. Somers' D is 1 less twice that share.
"""

import argparse
import warnings
from functools import partial

import numpy as np
import pandas as pd
from label_measures import print_table
from scipy.special import expit

import bayescal as bc


def pairs(rng, items, count, raters):
    left, step = rng.integers([[0], [1]], items, (2, count))
    rater = rng.integers(raters, size=count)
    return pd.DataFrame({"left": left, "right": (left + step) % items, "rater": rater})


def qualities(rng, items, spread):
    quality = rng.normal(0, spread, items)
    return quality - quality.mean()


def gap(values, frame, *group):
    return values[*group, frame["left"]] - values[*group, frame["right"]]


def decided(rng, frame, advantage):
    won = rng.random(len(frame)) < expit(advantage)
    return frame.assign(winner=np.where(won, frame["left"], frame["right"]))


def independent(rng):
    frame, quality = pairs(rng, 15, 1500, 100), qualities(rng, 15, 0.7)
    return decided(rng, frame, gap(quality, frame)), quality


def heavy_voter(rng, correlation=0.0):
    """One of 101 voters casts 40% of the votes, by a firm taste of their own."""
    frame, quality = pairs(rng, 15, 1500, 100), qualities(rng, 15, 0.7)
    taste = 4 * (correlation * quality + np.sqrt(1 - correlation**2) * qualities(rng, 15, 0.7))
    frame.loc[heavy := rng.random(len(frame)) < 0.4, "rater"] = 100
    return decided(rng, frame, np.where(heavy, gap(taste, frame), gap(quality, frame))), quality


def fan(rng):
    """One voter casts a tenth of the votes, always for one weak item."""
    frame, quality = independent(rng)
    darling = np.argsort(quality)[3]
    sides = np.c_[np.full(150, darling), (darling + rng.integers(1, 15, 150)) % 15]
    own = pd.DataFrame(rng.permuted(sides, axis=1), columns=["left", "right"])
    return pd.concat([frame, own.assign(rater=100, winner=darling)]), quality


def by_prompt(rng):
    """On each of 15 prompts an item does better or worse than usual."""
    frame, quality = pairs(rng, 12, 1500, 40), qualities(rng, 12, 0.6)
    frame["prompt"] = rng.integers(15, size=len(frame))
    advantage = gap(quality + rng.normal(0, 0.8, (15, 12)), frame, frame["prompt"])
    return decided(rng, frame, advantage), quality


def both_orders(rng):
    """One judge, who leans to the left, sees each pair in both orders with one impression of it."""
    once, quality = pairs(rng, 40, 300, 1), qualities(rng, 40, 0.8)
    frame = pd.concat([once, once.rename(columns={"left": "right", "right": "left"})])
    impression = gap(quality, once) + rng.logistic(size=len(once))
    won = np.r_[impression, -impression] + 0.5 > 0
    return frame.assign(winner=np.where(won, frame["left"], frame["right"])), quality


def winner_on_left(rng):
    """Nine of ten raters write the winner on the left."""
    frame, quality = pairs(rng, 30, 600, 10), qualities(rng, 30, 1.0)
    frame = decided(rng, frame, gap(quality, frame))
    swap = (frame["winner"] != frame["left"]) & (frame["rater"] < 9)
    frame.loc[swap, ["left", "right"]] = frame.loc[swap, ["right", "left"]].to_numpy()
    return frame, quality


def fixed_sides(rng):
    """Eight items each meet one baseline, which is always on the left."""
    frame = pd.DataFrame({"left": 0, "right": np.repeat(np.arange(1, 9), 400), "rater": 0})
    quality = qualities(rng, 9, 0.7)
    return decided(rng, frame, gap(quality, frame)), quality


def ladder(rng):
    """Each of 24 items meets only its two neighbours in quality on each side."""
    name = rng.permutation(24)
    met = [(name[i], name[j]) for i in range(24) for j in (i + 1, i + 2) if j < 24] * 6
    frame, quality = pd.DataFrame(met, columns=["left", "right"]), 0.6 * (name.argsort() - 11.5)
    frame = decided(rng, frame, gap(quality, frame))
    frame["loser"] = frame["left"] + frame["right"] - frame["winner"]
    return frame[["winner", "loser"]], quality


def by_length(rng):
    """Voters like long answers, and items differ in how long they write."""
    frame, quality, usual = pairs(rng, 12, 3000, 20), qualities(rng, 12, 0.5), rng.normal(size=12)
    for side in "left", "right":
        frame[f"{side}_length"] = usual[frame[side]] + rng.normal(size=len(frame))
    longer = frame["left_length"] - frame["right_length"]
    return decided(rng, frame, gap(quality, frame) + 0.8 * longer), quality


CASES = {
    "independent": independent,
    "heavy_voter": heavy_voter,
    "heavy_judge": partial(heavy_voter, correlation=0.7),
    "fan": fan,
    "by_prompt": by_prompt,
    "both_orders": both_orders,
    "winner_on_left": winner_on_left,
    "fixed_sides": fixed_sides,
    "ladder": ladder,
    "by_length": by_length,
}


def misordered(estimate, truth):
    """Return the share of pairs in the wrong order. A tie counts half."""
    signs = [np.sign(np.subtract.outer(v, v)) for v in map(np.asarray, (estimate, truth))]
    return (1 - (signs[0] * signs[1]).sum() / abs(signs[1]).sum()) / 2


def measure(case, seed):
    frame, quality = case(np.random.default_rng(seed))
    options = {"adjust": "length"} if "left_length" in frame else {}
    fit = bc.rank(frame, seed=seed, **options)
    items, truth = fit.items, quality[fit.data.items]
    return {
        "Misordered": misordered(items["quality"], truth),
        "By win rate": misordered(items["win_rate"], truth),
        "Coverage": np.mean((items["lower"] <= truth) & (truth <= items["upper"])),
        "Width": (items["upper"] - items["lower"]).mean(),
        "Converged": fit.diagnose().ok,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--only", nargs="+", choices=CASES, default=CASES)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", bc.BayescalWarning)
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.trials)
    rows = {
        name: pd.DataFrame(measure(CASES[name], seed) for seed in seeds).mean()
        for name in arguments.only
    }
    print_table(pd.DataFrame(rows).T.rename_axis("Tournament"))


if __name__ == "__main__":
    main()
