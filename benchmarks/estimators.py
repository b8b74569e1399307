"""Time the oracle, the exact MLE, the plug-in and Expertise on simulated labels."""

import argparse
import time

import bayescal as bc

#: Low raters per item, and the two accuracies, in the three settings of the paper's Figure 2.
SETTINGS = [(2, 0.7, 0.8), (3, 0.75, 0.85), (5, 0.72, 0.72)]


def scenario(items, n_low, low, high):
    return bc.simulate.Crowd(items, {"low": n_low, "high": 1}, {"low": low, "high": high})


def seconds(labels, truth):
    rules = [truth.oracle, bc.crowd.ExactMLE(), bc.crowd.PlugIn(), bc.crowd.Expertise()]
    taken = {}
    for rule in rules:
        start = time.perf_counter()
        _ = rule.fit(labels, seed=0).labels
        taken[type(rule).__name__] = time.perf_counter() - start
    return taken


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100, help="small sets per setting")
    parser.add_argument("--items", type=int, default=10**6, help="items in the large sets")
    options = parser.parse_args()

    seconds(*scenario(100, *SETTINGS[0]).sample(seed=0))  # Warms the caches.
    start = time.perf_counter()
    small = [
        seconds(*scenario(1000, *setting).sample(seed=trial))
        for setting in SETTINGS
        for trial in range(options.trials)
    ]
    total = time.perf_counter() - start
    large = [seconds(*scenario(options.items, *setting).sample(seed=0)) for setting in SETTINGS]

    designs = " | ".join(f"{options.items:,} items, {n_low}L1H" for n_low, _, _ in SETTINGS)
    print(f"| Rule | 1,000 items | {designs} |\n|---|---|---|---|---|")
    for name in small[0]:
        mean = sum(taken[name] for taken in small) / len(small)
        cells = " | ".join(f"{taken[name]:.2f} s" for taken in large)
        print(f"| {name} | {1000 * mean:.1f} ms | {cells} |")
    print(
        f"\nAll four rules on {len(small)} sets of 1,000 items, simulation included: {total:.1f} s"
    )


if __name__ == "__main__":
    main()
