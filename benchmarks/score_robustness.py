"""Ranking, coverage and flags on simulated panels that are unevenly assigned or have rogues.

A folder given to --files holds NAME.csv (item, rater, score) and NAME.truth.csv (item, truth).
"""

import argparse
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from score_accuracy import somers_d

import bayescal as bc

Panel = bc.simulate.Panel
ROGUES = {"raters": 10, "miscalibration": "offset", "strength": 0.5, "noise": 0.7}
REGIMES = {
    "random, alike": Panel(miscalibration="none"),
    "random, offsets": Panel(miscalibration="offset"),
    "random, curves": Panel(),
    "random, adversarial": Panel(miscalibration="adversarial"),
    "blocks, offsets": Panel(miscalibration="offset", assignment="blocks"),
    "blocks, curves": Panel(assignment="blocks"),
    "blocks, no overlap": Panel(miscalibration="offset", assignment="blocks", overlap=0),
    "pools, no overlap": Panel(120, 18, miscalibration="offset", assignment="pools", overlap=0),
    "harsh panels, no overlap": Panel(assignment="blocks", overlap=0),
    "sorted": Panel(120, miscalibration="none", assignment="sorted", noise=0.7),
    "pools": Panel(120, 19, miscalibration="offset", strength=0.3, assignment="pools", overlap=0.2),
    "ten honest raters": Panel(**ROGUES),
    "one backwards": Panel(**ROGUES, backwards=1),
    "one guessing": Panel(**ROGUES, guessing=1),
    "one strategic": Panel(**ROGUES, strategic=1),
    "2% slips": Panel(**ROGUES, slips=0.02),
}


def fits_of(scores, models, seed):
    """One short chain buys more panels."""
    short = {"chains": 1, "draws": 400}
    return {
        name: bc.calibrate(
            scores, model=name, seed=seed, **({} if name in ("mean", "exact-mle") else short)
        )
        for name in models
    }


def trial(panel, models, seed):
    scores, truth = panel.sample(seed=seed)
    found, fits = {}, fits_of(scores, models, seed)
    for name, fit in fits.items():
        pairs = somers_d(fit.quality.to_numpy(), truth.quality.to_numpy())
        found[f"pairs wrong: {name}"] = (1 - pairs) / 2
        if "lower" in fit.items:
            covered = truth.quality.between(fit.items["lower"], fit.items["upper"])
            found[f"coverage: {name}"] = covered.mean()
    first, last = (found[f"pairs wrong: {name}"] for name in (models[0], models[-1]))
    flagged = fits["auto"].raters["flag"] != ""
    rogue = truth.parameters.get("kind", pd.Series("", scores.raters)) != ""
    return found | {
        "first less last": first - last,
        "rogue flagged": flagged[rogue].mean(),
        "honest flagged": flagged[~rogue].any(),
    }


def strategic_gain(panel, models, seed):
    """How many places of 100 the favourite rises, against the same panel with that rater honest."""
    scores, honest = panel.sample(seed=seed)[0], replace(panel, strategic=0).sample(seed=seed)[0]
    own = np.flatnonzero(scores.rater == 0)
    favourite = scores.item[own[scores.score[own].argmax()]]
    before, after = (fits_of(data, models, seed) for data in (honest, scores))
    gains = {
        name: before[name].items["rank"][favourite] - after[name].items["rank"][favourite]
        for name in models
    }
    return gains | {"flagged": 100 * (after["auto"].raters["flag"].iloc[0] != "")}


def dropped_digit(panel, models, seed):
    """The rank of the best of 12 items, when one of its scores among 35 loses its last digit."""
    scores, truth = panel.sample(seed=seed)
    frame, best = scores.to_frame(), truth.quality.idxmax()
    frame["score"] = (72 + 6 * (frame["score"] - scores.score.mean()) / scores.score.std()).round()
    frame = frame.drop(frame.index[frame["item"] != best][0])
    frame.loc[frame.index[frame["item"] == best][0], "score"] //= 10
    return {name: fit.items["rank"][best] for name, fit in fits_of(frame, models, seed).items()}


def given_twice(panel, models, seed):
    """The intervals' width with every row given twice, over that with each given once."""
    frame = panel.sample(seed=seed)[0].to_frame()
    once, twice = (
        pd.Series({k: (f.items["upper"] - f.items["lower"]).mean() for k, f in fits.items()})
        for fits in (fits_of(pd.concat([frame] * n), models[1:], seed) for n in (1, 2))
    )
    return twice / once


def on_file(path, models, seed):
    scores = bc.read_scores(pd.read_csv(path))
    truth = pd.read_csv(path.with_suffix(".truth.csv"), index_col="item")["truth"][scores.items]
    fits = fits_of(scores, models, seed)
    return {name: somers_d(fit.quality.to_numpy(), truth.to_numpy()) for name, fit in fits.items()}


def show(name, rows, spec, *, first):
    table = pd.DataFrame(rows).astype(float)
    if first:
        print(
            "| Panel | " + " | ".join(table.columns) + " |\n" + "|---" * (table.shape[1] + 1) + "|"
        )
    cells = (
        "" if np.isnan(mean) else f"{mean:{spec}} ± {error:{spec}}"
        for mean, error in zip(table.mean(), table.sem(), strict=True)
    )
    print(f"| {name} | " + " | ".join(cells) + " |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--models", nargs="+", default=["mean", "monotone"], help="beside auto")
    parser.add_argument("--regimes", nargs="+", default=list(REGIMES), choices=list(REGIMES))
    parser.add_argument("--strategic", action="store_true", help="only the strategic rater's gain")
    parser.add_argument("--dropped-digit", action="store_true", help="only that slip's harm")
    parser.add_argument("--twice", action="store_true", help="only a file given twice")
    parser.add_argument("--files", type=Path, help="only Somers' D on the scores in this folder")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", bc.BayescalWarning)
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.trials)
    models = [*arguments.models, "auto"]
    if arguments.files:
        paths = [p for p in sorted(arguments.files.glob("*.csv")) if "score" in pd.read_csv(p)]
        cases, measure, spec = {path.stem: path for path in paths}, on_file, ".3f"
    elif arguments.strategic:
        one = REGIMES["one strategic"]
        cases = {f"{300 // n} scores each": replace(one, raters=n) for n in (10, 30, 75)}
        measure, spec = strategic_gain, ".1f"
    elif arguments.dropped_digit:
        cases = {"35 scores": Panel(12, 5, miscalibration="offset", scale=None)}
        measure, spec = dropped_digit, ".1f"
    elif arguments.twice:
        cases = {"1 to 10": Panel(), "continuous": Panel(scale=None)}
        measure, spec = given_twice, ".2f"
    else:
        cases, measure, spec = {name: REGIMES[name] for name in arguments.regimes}, trial, ".1%"
    for number, (name, case) in enumerate(cases.items()):
        show(name, [measure(case, models, seed) for seed in seeds], spec, first=not number)


if __name__ == "__main__":
    main()
