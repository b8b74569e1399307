"""Time and memory of `bayescal.rank`, from a file to its tables.

The files are any that are named, then a million simulated comparisons. Each has a process of its
own, so that the peak memory is that fit's. Imports count; compiling, which is done once, does not.
"""

import argparse
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import bayescal as bc

_MAXRSS_PER_GB = 1e9 if sys.platform == "darwin" else 1e9 / 1024


def simulate(path):
    bc.rank(bc.simulate.Tournament().sample(seed=0)[0], seed=0)  # fills the cache of kernels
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
    with tempfile.TemporaryDirectory() as folder:
        truth = alone(simulate, large := Path(folder, "large.csv"))
        for path in files:
            print(alone(measure, path), flush=True)
        print(alone(measure, large, truth))


if __name__ == "__main__":
    main()
