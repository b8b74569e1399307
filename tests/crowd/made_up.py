"""Small labels written out or simulated, for the tests of fits and estimators."""

import numpy as np
import pandas as pd

import bayescal as bc

LEVELS = ["low", "high"]


def written(rows, classes="ab", **options):
    """Labels from text such as ``"aab|b"``: an item's low labels, a bar, and its high ones."""
    ratings = [
        (item, f"{level}{position}", label, level)
        for item, row in enumerate(rows)
        for level, given in zip(LEVELS, row.split("|"), strict=False)
        for position, label in enumerate(given)
    ]
    frame = pd.DataFrame(ratings, columns=["item", "rater", "label", "expertise"])
    return bc.read_labels(frame, classes=list(classes), levels=LEVELS, **options)


def answers(truth, accuracy, n_classes, rng):
    """Each rater's label of each item, wrong ones falling evenly on the other classes."""
    shape = (len(truth), len(accuracy))
    slip = np.where(rng.random(shape) < accuracy, 0, rng.integers(1, n_classes, shape))
    return (truth[:, None] + slip) % n_classes


def from_table(table, n_classes=2, level=None, **options):
    """Labels from an item by rater table of class codes, with -1 for no label."""
    item, rater = np.nonzero(table >= 0)
    if level is not None:
        names = LEVELS if max(level) == 1 else range(max(level) + 1)
        options = {"level": np.asarray(level)[rater], "levels": names, **options}
    return bc.Labels.from_codes(
        item, rater, table[item, rater], classes=range(n_classes), **options
    )


def crowd(n_items, accuracy, *, seed, n_classes=2, level=None, n_gold=0):
    """Every rater labels every item. Returns the labels and the true classes."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(n_classes, size=n_items)
    gold = np.where(np.arange(n_items) < n_gold, truth, -1) if n_gold else None
    return from_table(answers(truth, accuracy, n_classes, rng), n_classes, level, gold=gold), truth
