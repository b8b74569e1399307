"""Simulated crowds for the tests of the pooled label models."""

import numpy as np

import bayescal as bc


def design(rng, items, raters, per_item):
    """Give each item so many different raters."""
    rater = np.sort(rng.random((items, raters)).argsort(axis=1)[:, :per_item], axis=1)
    return np.repeat(np.arange(items), per_item), rater.ravel()


def choose(rng, proba):
    """Draw one column for each row of probabilities."""
    return (rng.random((len(proba), 1)) >= proba.cumsum(axis=1)[:, :-1]).sum(axis=1)


def answers(rng, truth, accuracy, classes):
    """Answer rightly with these probabilities, and otherwise evenly."""
    wrong = (truth + rng.integers(1, classes, size=len(truth))) % classes
    return np.where(rng.random(len(truth)) < accuracy, truth, wrong)


def labelled(item, rater, label, classes, level=None, gold=None):
    levels = None if level is None else range(level.max() + 1)
    return bc.Labels.from_codes(
        item, rater, label, classes=range(classes), level=level, levels=levels, gold=gold
    )


def independent(seed, items=600, raters=20, per_item=5, shares=(0.5, 0.5), accuracy=(0.6, 0.95)):
    """Return labels from independent raters of evenly spread accuracy, and the truth."""
    rng = np.random.default_rng(seed)
    item, rater = design(rng, items, raters, per_item)
    truth = rng.choice(len(shares), size=items, p=shares)
    label = answers(rng, truth[item], np.linspace(*accuracy, raters)[rater], len(shares))
    return labelled(item, rater, label, len(shares)), truth


def with_hard_items(seed, items=1000):
    """Return labels of items of which a fifth mislead every rater alike, and the truth."""
    rng = np.random.default_rng(seed)
    item, rater = design(rng, items, 30, 9)
    truth = rng.integers(2, size=items)
    accuracy = np.where(rng.random(items) < 0.2, 0.45, 0.9)
    return labelled(item, rater, answers(rng, truth[item], accuracy[item], 2), 2), truth


def with_camp(seed, items=1500):
    """Return labels from twelve raters, of whom four fall for the same lures, and the truth."""
    rng = np.random.default_rng(seed)
    item, rater = design(rng, items, 12, 6)
    truth = rng.integers(2, size=items)
    lured = (rng.random(items) < 0.25)[item] & (rater < 4)
    accuracy = np.where(lured, 0.05, np.where(rater < 4, 0.95, 0.85))
    return labelled(item, rater, answers(rng, truth[item], accuracy, 2), 2), truth


def log_loss(fit, truth):
    return -np.log(fit.proba.to_numpy()[np.arange(len(truth)), truth]).mean()
