"""Time the three settings of Figure 2 of "No Rose for MLE", and fits of a million items."""

import argparse
import time

import bayescal as bc

SETTINGS = [(2, 0.70, 0.80), (3, 0.75, 0.85), (5, 0.72, 0.72)]
RULES = [bc.crowd.ExactMLE(), bc.crowd.PlugIn(), bc.crowd.Expertise()]


def crowd(items, lows, low, high):
    return bc.simulate.Crowd(items, {"low": lows, "high": 1}, {"low": low, "high": high})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--items", type=int, default=1_000_000, help="for the large fits")
    parser.add_argument("--cpu", action="store_true", help="count this process's CPU time")
    options = parser.parse_args()
    clock = time.process_time if options.cpu else time.perf_counter
    bc.risk.compare(RULES, crowd(1000, *SETTINGS[0]), trials=2, seed=0)  # loads the kernels

    print("| Setting | Oracle | ExactMLE | PlugIn | Expertise | Largest SE | Seconds |")
    print("|---" * 7 + "|")
    total = 0
    for lows, low, high in SETTINGS:
        scenario, start = crowd(1000, lows, low, high), clock()
        table = bc.risk.compare(RULES, scenario, trials=options.trials, seed=0, oracle=True)
        total += (seconds := clock() - start)
        risks = " | ".join(f"{value:.4f}" for value in [*table["risk"], table["se"].max()])
        print(f"| {lows}L1H, {low:.2f} and {high:.2f} | {risks} | {seconds:.1f} |")
    print(f"| All{' |' * 6} {total:.1f} |")

    print(f"\n| Rule | Seconds for {options.items:,} items, 2L1H | Error |\n|---|---|---|")
    for rule in [None, *RULES]:
        # A new sample each time, so that no rule finds another's counts cached.
        labels, truth = crowd(options.items, *SETTINGS[0]).sample(seed=0)
        rule, start = rule or truth.oracle, clock()
        answers = rule.fit(labels, seed=0).labels
        seconds = clock() - start
        print(f"| {type(rule).__name__} | {seconds:.2f} | {(answers != truth.labels).mean():.4f} |")


if __name__ == "__main__":
    main()
