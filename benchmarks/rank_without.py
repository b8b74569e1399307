"""How far ``rank_without`` in `fit.surprises` is from the rank after a real refit.

Each odd score of aibs is left out in turn, and the model is fitted again under two new seeds. The
gap between those two is the noise that no method could avoid. FOLDER holds aibs.csv.
"""

import argparse
import warnings
from pathlib import Path

import pandas as pd
from criteria import read

import bayescal as bc

READERS = {
    "overall score": lambda frame: bc.read_scores(frame, score="overall", best="low"),
    "criteria": lambda frame: read(frame, "aibs"),
}


def without(frame, odd, question):
    """Return the reviews less one score, or less its whole review if no question is named."""
    review = (frame["item"] == odd["item"]) & (frame["rater"] == odd["rater"])
    return frame.assign(**{question: frame[question].mask(review)}) if question else frame[~review]


def gaps(frame, reader, below):
    """Return by odd score its item's rank, the claimed rank without it, and that of two refits."""
    fit = bc.calibrate(reader(frame), seed=0)
    table = fit.surprises(below)
    table["rank"] = fit.items["rank"][table["item"]].to_numpy()
    for seed in 1, 2:
        rests = (without(frame, odd, odd.get("question")) for _, odd in table.iterrows())
        refits = (bc.calibrate(reader(rest), seed=seed, chains=2) for rest in rests)
        table[f"refit {seed}"] = [
            refit.items["rank"][item] for refit, item in zip(refits, table["item"], strict=True)
        ]
    return table


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--below", type=float, default=0.01)
    parser.add_argument("--only", choices=READERS)
    given = parser.parse_args()
    warnings.simplefilter("ignore", bc.BayescalWarning)
    reviews = pd.read_csv(Path(given.folder, "aibs.csv"))
    for name in [given.only] if given.only else READERS:
        found = gaps(reviews, READERS[name], given.below)
        error = (found["rank_without"] - found["refit 1"]).abs()
        noise = (found["refit 2"] - found["refit 1"]).abs()
        print(f"{name}\n{found.round(3).to_string()}")
        print(f"Places from a refit: {error.mean():.1f} on average, and at most {error.max()}.")
        print(f"Between two refits: {noise.mean():.1f}, and at most {noise.max()}.\n", flush=True)
