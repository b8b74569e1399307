"""Effective draws of quality per second from Monotone's two engines, on a simulated panel."""

import argparse
import time
import warnings

import numpy as np

import bayescal as bc
from bayescal.inference.diagnostics import rhat_and_ess


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0, help="of the panel")
    arguments = parser.parse_args()
    noise = {"low": 0.9, "medium": 0.55, "high": 0.3}
    panel = bc.simulate.Panel(arguments.items, arguments.items * 3 // 10, noise=noise)
    scores, _ = panel.sample(seed=arguments.seed)
    print("| Engine | Seconds | CPU seconds | Median ESS | Least ESS | Median ESS per second |")
    print("|---" * 6 + "|")
    rates = {}
    for engine in "gibbs", "nuts":
        # A short run first fills the caches of compiled code.
        with warnings.catch_warnings(action="ignore"):
            bc.review.Monotone().fit(scores, seed=0, engine=engine, draws=10, tune=10, chains=1)
        start, cpu = time.perf_counter(), time.process_time()
        fit = bc.review.Monotone().fit(scores, seed=0, engine=engine)
        seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
        ess = rhat_and_ess(fit.posterior.draws["quality"])[1]
        rates[engine] = np.median(ess) / seconds
        print(
            f"| {engine} | {seconds:.1f} | {cpu:.1f} | {np.median(ess):.0f} | {ess.min():.0f} "
            f"| {rates[engine]:.0f} |",
            flush=True,
        )
    print(f"\nGibbs gave {rates['gibbs'] / rates['nuts']:.1f} times as many per second.")


if __name__ == "__main__":
    main()
