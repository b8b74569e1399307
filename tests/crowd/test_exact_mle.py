from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.special import xlogy

import bayescal as bc
from bayescal.crowd import ExactMLE
from tests.crowd.made_up import answers, crowd, from_table, written


def log_likelihood(right, total, accuracy, n_classes):
    return xlogy(right, accuracy) + xlogy(total - right, (1 - accuracy) / (n_classes - 1))


def brute_force(labels):
    """The best likelihood over all answer vectors, and all accuracies that can be a maximum."""
    k = labels.n_classes
    vectors = np.array(list(product(range(k), repeat=labels.n_items)))
    if labels.gold is not None:
        vectors = vectors[((vectors == labels.gold) | (labels.gold < 0)).all(axis=1)]
    at_level = labels.level[:, None] == np.arange(2)
    right = np.unique((vectors[:, labels.item] == labels.label).astype(int) @ at_level, axis=0)
    total = at_level.sum(axis=0)
    grid = np.concatenate([np.linspace(0, 1, n + 1) for n in (*total, total.sum(), k)])
    grid = np.unique(grid.clip(1 / k))
    low, high = (log_likelihood(right[:, [v]], total[v], grid, k) for v in range(2))
    if labels.has_blank_level:
        return (low.max(axis=1) + high.max(axis=1)).max()
    return (np.maximum.accumulate(low, axis=1) + high).max()


def random_design(rng):
    n_classes, n_raters = rng.integers(2, 5), rng.integers(1, 9)
    truth = rng.integers(n_classes, size=rng.integers(1, {2: 10, 3: 7, 4: 6}[n_classes]))
    table = answers(truth, rng.uniform(0.2, 1, n_raters), n_classes, rng)
    table[:, 1:][rng.random((len(truth), n_raters - 1)) < rng.uniform(0, 0.5)] = -1
    gold = np.where(rng.random(len(truth)) < 0.3, truth, -1) if rng.random() < 0.2 else None
    level = rng.integers(2, size=n_raters)
    labels = from_table(table, n_classes, level, levels=["low", "high"], gold=gold)
    return replace(labels, has_blank_level=rng.random() < 0.2)


@pytest.mark.slow
def test_reaches_the_likelihood_of_a_brute_force_search():
    rng = np.random.default_rng(0)
    for trial in range(600):
        labels = random_design(rng)
        fit = ExactMLE().fit(labels, seed=trial)
        accuracy = fit.levels["accuracy"].to_numpy()
        right = fit.codes[labels.item] == labels.label
        reached = log_likelihood(right * 1, 1, accuracy[labels.level], labels.n_classes).sum()
        assert reached == pytest.approx(brute_force(labels), abs=1e-9), trial
        assert accuracy.min() >= 1 / labels.n_classes
        assert labels.has_blank_level or accuracy[0] <= accuracy[1]


def test_declares_the_expert_perfect_where_the_paper_says():
    labels, _ = crowd(5000, [0.75, 0.75, 0.8], seed=0, level=[0, 0, 1])
    fit = ExactMLE().fit(labels, seed=0)
    assert fit.levels.loc["high", "accuracy"] == 1
    assert (fit.codes == labels.label[2::3]).all()


def test_a_tie_goes_to_the_expert():
    assert ExactMLE().fit(written(["a|b"] * 9), seed=0).labels.eq("b").all()


def test_three_levels_are_refused():
    with pytest.raises(bc.DataError, match="one or two levels"):
        ExactMLE().fit(crowd(10, [0.6, 0.7, 0.8], seed=0, level=[0, 1, 2])[0])
