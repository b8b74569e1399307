"""How much of the true top 20 is found after 30 more reviews, in simulated panels.

python benchmarks/next_reviews.py [TRIALS] [MODEL]
"""

import sys
import warnings

import numpy as np
import pandas as pd

import bayescal as bc

K, MORE, NOISE = 20, 30, 0.6
PANEL = bc.simulate.Panel(items=100, raters=30, per_item=3, noise=NOISE)


def with_any_raters(items, scores, rng):
    free = (
        np.setdiff1d(scores.raters, scores.raters[scores.rater[scores.item == i]]) for i in items
    )
    return pd.DataFrame({"item": items, "rater": [rng.choice(raters) for raters in free]})


def trial(seed, model):
    scores, truth = PANEL.sample(seed=seed)
    rng = np.random.default_rng([seed, 1])
    best, known = truth.quality.nlargest(K).index, truth.parameters
    # An item makes the same impressions under every plan, so that plans differ by less chance.
    impression = known["merit"].to_numpy() + rng.normal(0, NOISE, (2, PANEL.items))

    def found(table):
        # One short chain buys more panels.
        data = bc.read_scores(table, scale=PANEL.scale)
        fit = bc.calibrate(data, model=model, seed=seed, chains=1, draws=400)
        return fit, fit.select(K)["selected"][best].sum()

    fit, before = found(scores.to_frame())
    place = (
        fit.items["raw_mean"].sample(frac=1, random_state=rng).rank(ascending=False, method="first")
    )
    nearest = (place - K - 0.5).abs().nsmallest(MORE).index
    plans = {
        "at random": with_any_raters(rng.choice(PANEL.items, MORE, replace=False), scores, rng),
        "nearest the raw mean's cut": with_any_raters(nearest, scores, rng),
        "next_reviews": fit.next_reviews(K, MORE),
        "next_reviews, per_item=2": fit.next_reviews(K, MORE, per_item=2),
    }
    result = {"before": before, "forecast gain": plans["next_reviews"]["gain"].sum()}
    for name, plan in plans.items():
        seen = impression[plan.groupby("item").cumcount(), plan["item"]]
        curves = map(known["calibration"].get, plan["rater"])
        given = [float(curve(value)) for curve, value in zip(curves, seen, strict=True)]
        more = plan[["item", "rater"]].assign(score=given)
        result[name] = found(pd.concat([scores.to_frame(), more]))[1]
    return result


if __name__ == "__main__":
    warnings.simplefilter("ignore", bc.BayescalWarning)
    trials = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    model = sys.argv[2] if len(sys.argv) > 2 else None
    results = pd.DataFrame([trial(seed, model) for seed in range(trials)])
    behind = results.drop(columns="forecast gain").rsub(results["next_reviews"], axis=0)
    table = {
        "mean": results.mean(),
        "next_reviews finds more by": behind.mean(),
        "se": behind.sem(),
    }
    print(pd.DataFrame(table).loc[results.columns].round(2))
