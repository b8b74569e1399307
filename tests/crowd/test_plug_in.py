import math

import numpy as np
import pytest

import bayescal as bc
from bayescal.crowd import PlugIn
from tests.crowd.made_up import crowd, written


def algorithm_one(y, mu_low, mu_high):
    """The paper's steps, with its two gaps closed."""
    low = (1 + math.sqrt(max(2 * mu_low - 1, 0))) / 2
    if low == 0.5:
        return y[:, 2]
    high = min(1, (low + mu_high - 1) / (2 * low - 1))
    if low > high:
        low = high = max(0.5, (low + high) / 2)
    if low <= 0.5 + 1e-12 or high == 1:
        return y[:, 2]
    ratio = math.log(high / (1 - high)) / math.log(low / (1 - low))
    t = max(math.ceil((2 - ratio) / 2 - 1e-9), 0) + 1
    agreeing = (y[:, :2] == y[:, 2:]).sum(axis=1)
    return np.where(agreeing + 1 < t, 1 - y[:, 2], y[:, 2])


@pytest.mark.parametrize("split", [False, True])
def test_is_algorithm_one(split):
    rng, overruled = np.random.default_rng(0), 0
    for seed in range(300):
        low, high = np.sort(rng.uniform(0.5, 1, 2))
        half = rng.integers(1, 16)
        labels, _ = crowd(4 * half**2, [low, low, high], seed=seed, level=[0, 0, 1])
        y = labels.label.reshape(-1, 3)
        if split:
            rates = (
                np.mean(y[:half, 0] == y[:half, 1]),
                np.mean((y[:, 0] == y[:, 2])[half : 2 * half]),
            )
        else:
            rates = np.mean(y[:, 0] == y[:, 1]), np.mean(y[:, :2] == y[:, 2:])
        codes = PlugIn(split=split).fit(labels, seed=0).codes
        assert (codes == algorithm_one(y, *rates)).all(), seed
        overruled += (codes != y[:, 2]).any()
    assert 30 < overruled < 270


@pytest.mark.parametrize(
    ("level", "n_classes"),
    [([0, 0, 0], 2), ([0, 0, 1], 4), ([0, 1, 1], 2), ([0, 0, 1, 1], 3), ([0, 1, 2], 2)],
)
def test_recovers_the_accuracies_of_any_identified_design(level, n_classes):
    accuracy = np.array([0.75, 0.85, 0.95])
    estimates = [
        PlugIn()
        .fit(crowd(4000, accuracy[level], seed=seed, level=level, n_classes=n_classes)[0])
        .levels["accuracy"]
        for seed in range(25)
    ]
    error = np.std(estimates, axis=0, ddof=1) / 5
    assert (abs(np.mean(estimates, axis=0) - accuracy[: max(level) + 1]) < 4 * error).all()
    assert error.max() < 0.005


@pytest.mark.parametrize("rows", [["a|a", "a|b"], ["a", "b"], ["aa", "|b"]])
def test_says_when_agreement_does_not_identify_the_accuracies(rows):
    with pytest.raises(bc.DataError, match="do not identify"):
        PlugIn().fit(written(rows))


@pytest.mark.parametrize("rows", [["aa|a"] * 3, ["a|ab"] * 9])
def test_split_needs_the_papers_design(rows):
    with pytest.raises(bc.DataError, match="split=True"):
        PlugIn(split=True).fit(written(rows))
