"""Coverage of 90% intervals, and raters' flags, on simulated tournaments.

The coverage of the point estimators' intervals, and of coefficients', follows the table.
"""

import argparse
import warnings

import numpy as np
from comparison_cases import decided, gap, pairs, qualities

import bayescal as bc
from bayescal.simulate import Tournament

SIDED = {"ties": 0.25, "tie_sd": 0.5, "lean": 0.1}
SCENARIOS = {
    "default": Tournament(),
    "150 items, 8 comparisons each": Tournament(150, 10, 600),
    "Swiss pairing": Tournament(100, 10, 700, pairing="swiss"),
    "spread 0.4": Tournament(spread=0.4),
    "spread 3": Tournament(spread=3),
    "ties, lean and expertise": Tournament(expertise={"low": 0.6, "high": 1.4}, **SIDED),
    "one favours the left, 50 each": Tournament(left_leaning=1),
    "one favours the left, 200 each": Tournament(comparisons=4000, left_leaning=1),
    "one backwards, two guessing": Tournament(backwards=1, guessing=2),
    "rankings of 4": Tournament(50, 20, 150, ranked=4),
    "rankings of 10": Tournament(30, 20, 30, ranked=10),
}
FLAGS = {"left_leaning": "favours left", "backwards": "backwards", "guessing": "erratic"}


def measure(tournament, trials):
    covered, ranking, found, accused = [], [], [], []
    for seed in range(trials):
        data, truth = tournament.sample(seed=seed)
        # One short chain buys more tournaments, which is what the standard error rests on.
        fit = bc.rank(data, seed=seed, chains=1, draws=400)
        covered.append(truth.quality.between(fit.items["lower"], fit.items["upper"]).mean())
        plain = bc.rank(data, model="win-rate", seed=seed)
        ranking.append([(1 - f.quality.corr(truth.quality, "kendall")) / 2 for f in (fit, plain)])
        kind, flag = truth.parameters["kind"], fit.raters["flag"]
        found.extend((flag == kind.map(FLAGS))[kind != ""])
        accused.extend(flag[kind == ""] != "")
    error = np.std(covered, ddof=1) / np.sqrt(trials)
    return [
        f"{np.mean(covered):.1%} ± {error:.1%}",
        *(f"{share:.1%}" for share in np.mean(ranking, axis=0)),
        f"{sum(found)} of {len(found)}" if found else "",
        f"{sum(accused)} of {len(accused)}",
    ]


def of_estimator(name, seed):
    data, truth = Tournament(20, spread=1).sample(seed=seed)
    items = bc.rank(data, model=name, seed=seed).items
    return truth.quality.between(items["lower"], items["upper"]).mean()


def of_coefficients(seed):
    """Say whether the slopes of quality on size, and of the advantage on length, are covered."""
    rng = np.random.default_rng(seed)
    frame, (size, usual) = pairs(rng, 20, 600, 10), rng.normal(size=(2, 20))
    for side in "left", "right":
        frame[f"{side}_size"] = size[frame[side]]
        frame[f"{side}_length"] = usual[frame[side]] + rng.normal(size=len(frame))
    longer = frame["left_length"] - frame["right_length"]
    frame = decided(rng, frame, gap(qualities(rng, 20, 1) + 0.5 * size, frame) + 0.5 * longer)
    fit = bc.rank(frame, quality="~ size", adjust="length", seed=seed, chains=1, draws=400)
    return (fit.coefficients["lower"] <= 0.5) & (fit.coefficients["upper"] >= 0.5)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=60)
    parser.add_argument("--only", nargs="*", choices=SCENARIOS, default=SCENARIOS)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", bc.ConvergenceWarning)
    print("| Tournament | Coverage | Misordered | By win rate | Rogues flagged | Others flagged |")
    print("|---" * 6 + "|")
    for name in arguments.only:
        figures = measure(SCENARIOS[name], arguments.trials)
        print(f"| {name} | {' | '.join(figures)} |", flush=True)
    seeds = range(5 * arguments.trials)
    for name in "exact-mle", "plug-in":
        print(f"{name}: {np.mean([of_estimator(name, seed) for seed in seeds]):.1%}")
    for (part, term), share in (sum(map(of_coefficients, seeds)) / len(seeds)).items():
        print(f"{part} ~ {term}: {share:.1%} of {len(seeds)} trials")


if __name__ == "__main__":
    main()
