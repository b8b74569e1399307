"""Time and memory of `bayescal.rank`, from a file to its tables.

The files are any that are named, then a million simulated comparisons. Each has a process of its
own, so that the peak memory is that fit's. Imports count; compiling, which is done once, does not.
First comes the cost of a formula, as a ratio to the plain fit's CPU time.
"""

import argparse
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

import bayescal as bc

_MAXRSS_PER_GB = 1e9 if sys.platform == "darwin" else 1e9 / 1024


def formulas():
    frame = bc.simulate.Tournament(100, 50, 10_000).sample(seed=0)[0].to_frame()
    rng = np.random.default_rng(0)
    size = rng.normal(size=100)
    for side in "left", "right":
        frame[f"{side}_size"], frame[f"{side}_maker"] = size[frame[side]], frame[side] % 10
        frame[f"{side}_length"] = rng.lognormal(size=len(frame))
    data = bc.read_comparisons(frame, covariates=["size", "maker", "length"])

    def cost(**formula):
        start = time.process_time()
        bc.rank(data, seed=0, **formula)
        return time.process_time() - start

    cost(quality="~ size")  # fills the cache of kernels, and imports the parser
    plain = cost()
    for part, text in ("quality", "~ size + (1|maker)"), ("advantage", "~ log(length)"):
        print(f"{part} {text}: {cost(**{part: text}) / plain:.2f} times the plain fit", flush=True)


def simulate(path):
    sided = {"ties": 0.25, "tie_sd": 0.5, "lean_sd": 0.2}
    data, truth = bc.simulate.Tournament(200, 10_000, 1_000_000, **sided).sample(seed=0)
    data.to_frame().to_csv(path, index=False)
    return truth.quality


def measure(path, truth=None):
    start = time.perf_counter()
    fit = bc.rank(path, seed=0)
    items, raters = fit.items, fit.raters
    seconds, usage = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF)
    found = (
        f"{len(fit.data):,} comparisons, {len(items):,} items, {len(raters):,} raters: "
        f"{seconds:.1f} s, {time.process_time():.1f} CPU s, "
        f"{usage.ru_maxrss / _MAXRSS_PER_GB:.2f} GB, converged: {fit.diagnose().ok}"
    )
    if truth is not None:
        items = items.rename(index=int).reindex(truth.index)
        found += f", coverage {truth.between(items['lower'], items['upper']).mean():.1%}"
    return found


def alone(function, *arguments):
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    files = parser.parse_args().files
    alone(formulas)
    with tempfile.TemporaryDirectory() as folder:
        truth = alone(simulate, large := Path(folder, "large.csv"))
        for path in files:
            print(alone(measure, path), flush=True)
        print(alone(measure, large, truth))


if __name__ == "__main__":
    main()
