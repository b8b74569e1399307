"""Time a budget spent for the greatest total on 2,000 simulated items, beside the fit."""

import time
import warnings

import numpy as np
import pandas as pd

import bayescal as bc


def main() -> None:
    warnings.simplefilter("ignore", bc.ResultWarning)
    scores, _ = bc.simulate.Panel(items=2000, raters=400).sample(seed=0)
    start = time.perf_counter()
    fit = bc.calibrate(scores, seed=0)
    print(f"fit: {time.perf_counter() - start:.1f} s")
    costs = {
        "log-normal costs": np.random.default_rng(0).lognormal(10, 0.8, 2000).round(2),
        "costs in proportion to quality": (1e4 * fit.quality.to_numpy()).round(2),
        "equal costs": np.full(2000, 166_666.67),
    }
    for name, cost in costs.items():
        start, budget = time.perf_counter(), round(cost.sum() / 5, -6)
        table = fit.select(budget=budget, cost=pd.Series(cost, scores.items), maximize="total")
        print(
            f"{name}: {time.perf_counter() - start:.1f} s, gap {table.attrs['gap']:.3%}, "
            f"{budget - cost @ table['selected']:,.2f} left"
        )


if __name__ == "__main__":
    main()
