"""Coverage of 90% intervals, of quality or of coefficients, and calibration of p_top."""

import argparse
import warnings

import numpy as np

import bayescal as bc

REGIMES = [
    *((kind, "random") for kind in ("none", "offset", "affine", "monotone", "adversarial")),
    *((kind, "blocks") for kind in ("offset", "monotone")),
]


def calibration_error(probability, happened):
    """The ECE in ten bins of equal width, among probabilities from 0.05 to 0.95."""
    doubtful = (probability >= 0.05) & (probability <= 0.95)
    probability, happened = probability[doubtful], happened[doubtful]
    gaps = np.bincount((probability * 10).astype(int), happened - probability)
    # What a perfectly calibrated forecast would show by chance, on so many independent items.
    variances = np.bincount((probability * 10).astype(int), probability * (1 - probability))
    chance = np.sqrt(2 / np.pi * variances).sum()
    return np.abs(gaps).sum() / doubtful.sum(), chance / doubtful.sum()


def measure(panel, model, trials):
    covered, probability, happened = [], [], []
    for seed in range(trials):
        scores, truth = panel.sample(seed=seed)
        # One chain buys more panels, and the error of an ECE falls only with their number.
        fit = bc.calibrate(scores, model=model, seed=seed, chains=1)
        covered.append(truth.quality.between(fit.items["lower"], fit.items["upper"]).mean())
        for k in (panel.items * percent // 100 for percent in (10, 25, 50)):
            probability.append(fit.select(k)["p_top"].reindex(scores.items))
            happened.append(truth.quality.rank(ascending=False, method="first") <= k)
    ece, chance = calibration_error(np.concatenate(probability), np.concatenate(happened))
    error = np.std(covered, ddof=1) / np.sqrt(trials)
    return f"{np.mean(covered):.1%} ± {error:.1%} | {ece:.3f} | {chance:.3f}"


def coefficients(seed):
    """Whether the intervals hold what a page adds to a score, and what a rater's year takes off."""
    panel = bc.simulate.Panel(miscalibration="offset", scale=None)
    frame, rng = panel.sample(seed=seed)[0].to_frame(), np.random.default_rng([seed, 1])
    frame["pages"] = rng.integers(5, 30, panel.items)[frame["item"]]
    frame["years"] = rng.integers(0, 30, panel.raters)[frame["rater"]]
    frame["score"] += 0.1 * frame["pages"] - 0.05 * frame["years"]
    formulas = {"quality": "~ pages", "harshness": "~ years"}
    table = bc.calibrate(frame, seed=seed, chains=1, draws=400, **formulas).coefficients
    truth = np.array([0.1, 0.05])
    covered = (table["lower"] <= truth) & (truth <= table["upper"])
    return table.assign(truth=truth, covered=1.0 * covered)[["truth", "estimate", "covered"]]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=30)
    parser.add_argument("--model", default="auto")
    parser.add_argument("--continuous", action="store_true", help="not the scale of 1 to 10")
    parser.add_argument("--kinds", nargs="+", help="only these kinds, randomly assigned")
    parser.add_argument("--coefficients", action="store_true", help="only those of formulas")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", bc.BayescalWarning)
    if arguments.coefficients:
        print(sum(map(coefficients, range(arguments.trials))) / arguments.trials)
        return
    scale = {"scale": None} if arguments.continuous else {}
    print("| Miscalibration | Assignment | Coverage | ECE of p_top | ECE by chance |")
    print("|---" * 5 + "|")
    for kind, assignment in [(k, "random") for k in arguments.kinds or ()] or REGIMES:
        panel = bc.simulate.Panel(miscalibration=kind, assignment=assignment, **scale)
        figures = measure(panel, arguments.model, arguments.trials)
        print(f"| {kind} | {assignment} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
