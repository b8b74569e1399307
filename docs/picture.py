"""Draw the README's picture, from a simulated panel: ``python docs/picture.py``."""

from pathlib import Path

import matplotlib.pyplot as plt

import bayescal as bc

scores, _ = bc.simulate.Panel(items=60, raters=12, per_item=4).sample(seed=0)
fit = bc.calibrate(scores, seed=0)
figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.6), layout="constrained")
bc.plots.calibration_curves(fit, ax=left)
bc.plots.rank_intervals(fit, 15, show=18, ax=right)
figure.savefig(Path(__file__).with_suffix(".png"), dpi=110)
