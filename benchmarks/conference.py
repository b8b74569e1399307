"""Time and memory of `calibrate` on a simulated conference, and on one a tenth of its size."""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor

import bayescal as bc


def measure(papers, miscalibration):
    noise = {"low": 0.9, "medium": 0.7, "high": 0.5}
    panel = bc.simulate.Panel(
        papers, papers * 7 // 10, 4, miscalibration=miscalibration, noise=noise
    )
    scores, _ = panel.sample(seed=0)
    # Load or compile the kernels before the clock starts.
    bc.calibrate(bc.simulate.Panel().sample(seed=0)[0], seed=0)
    start, cpu = time.perf_counter(), time.process_time()
    fit = bc.calibrate(scores, seed=0)
    fitted = time.perf_counter()
    diagnosis = fit.diagnose()
    fit.select(papers // 4)
    seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    ess = diagnosis.table["min_ess"]
    print(
        f"| {papers:,} | {scores.n_raters:,} | {len(scores):,} | {type(fit.rule).__name__} "
        f"| {fitted - start:.1f} | {seconds:.1f} | {cpu:.1f} | {gigabytes:.2f} "
        f"| {diagnosis.ok} | {ess.min():.0f} ({ess.idxmin()}) |",
        flush=True,
    )
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--papers", type=int, default=10_000)
    parser.add_argument("--miscalibration", default="monotone")
    arguments = parser.parse_args()
    print(
        "| Papers | Reviewers | Scores | Model | Fit (s) | With diagnose and select (s) "
        "| CPU (s) | Peak memory (GB) | Converged | Least ESS |"
    )
    print("|---" * 10 + "|", flush=True)
    seconds = []
    for papers in arguments.papers // 10, arguments.papers:
        # A process for each size, so that each has its own peak of memory.
        with ProcessPoolExecutor(1) as pool:
            seconds.append(pool.submit(measure, papers, arguments.miscalibration).result())
    print(f"\nTen times the scores took {seconds[1] / seconds[0]:.1f} times as long.")


if __name__ == "__main__":
    main()
