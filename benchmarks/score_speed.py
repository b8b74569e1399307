"""The time of `calibrate`: by size, with a formula, and under NUTS with a term of the user's own.

Each case has a process of its own. With --against, the plain fits are also timed on another
checkout of bayescal, in the same run.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

import bayescal as bc

#: Items, raters, and scores of each item.
SIZES = {
    "demo": (200, 40, 3),
    "4,000": (1_000, 700, 4),
    "39,000": (13_000, 2_600, 3),
    "240,000": (60_000, 12_000, 4),
}
OTHERS = ("plain", "formulas", "own term")
FORMULAS = {"quality": "~ pages + (1|track)", "harshness": "~ years"}


class WithPages(bc.review.Robust):
    def terms(self, data):
        import pymc as pm

        return {"quality": pm.Normal("b") * data.covariate("pages").to_numpy()}


def panel(items, raters, each):
    simulator = bc.simulate.Panel(items, raters, each, noise={"low": 0.7, "high": 0.35})
    frame, rng = simulator.sample(seed=0)[0].to_frame(), np.random.default_rng(0)
    covariates = {
        "pages": rng.integers(5, 25, items)[frame["item"]],
        "track": rng.integers(0, 8, items)[frame["item"]],
        "years": rng.integers(0, 30, raters)[frame["rater"]],
    }
    return bc.read_scores(frame.assign(**covariates), covariates=list(covariates))


def measure(case):
    warnings.simplefilter("ignore")
    bc.calibrate(panel(40, 8, 3), seed=0, draws=20)  # loads or compiles the fast engine
    if case == "own term":
        scores, options = panel(100, 30, 3), {"model": WithPages()}
    elif case in OTHERS:
        scores, options = panel(*SIZES["4,000"]), FORMULAS if case == "formulas" else {}
    else:
        scores, options = panel(*SIZES[case]) if case in SIZES else bc.read_scores(case), {}
    start, cpu = time.perf_counter(), time.process_time()
    fit = bc.calibrate(scores, seed=0, **options)
    seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    ess = fit.diagnose().table["min_ess"]
    told = f"{gigabytes:.1f} | {fit.diagnose().ok} | {ess.min():.0f} ({ess.idxmin()})"
    return seconds, f"{type(fit.rule).__name__} | {seconds:.1f} | {cpu:.1f} | {told}"


def alone(case, checkout):
    with tempfile.TemporaryDirectory() as empty:  # so that NUTS's time includes compiling
        settings = {"PYTHONPATH": str(checkout), "PYTENSOR_FLAGS": f"base_compiledir={empty}"}
        command = [sys.executable, __file__, "--one", case]
        printed = subprocess.check_output(command, env=os.environ | settings, text=True)
    return json.loads(printed.splitlines()[-1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"of {[*SIZES, *OTHERS]}, or files of scores")
    parser.add_argument("--against", type=Path, help="the folder of another checkout")
    parser.add_argument("--one", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.one:
        print(json.dumps(measure(arguments.one)))
        return
    print("| Case | Model | Seconds | CPU seconds | Peak GB | Converged | Least ESS | Ratio |")
    print("|---" * 8 + "|")
    seconds = {}
    for case in arguments.cases or ["demo", "39,000", *OTHERS]:
        base = seconds.get("plain") if case == "formulas" else None
        if arguments.against and case not in OTHERS:
            base, row = alone(case, arguments.against)
            print(f"| {case}, the other checkout | {row} | |")
        seconds[case], row = alone(case, Path(bc.__file__).parents[1])
        print(f"| {case} | {row} | {f'{seconds[case] / base:.2f}' if base else ''} |", flush=True)


if __name__ == "__main__":
    main()
