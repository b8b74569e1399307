"""Simulated crowds whose raters are dependent, or are not assigned at random.

Each takes a generator, and returns a table of labels and the true classes.
"""

import numpy as np
import pandas as pd


def answers(rng, right, accuracy, classes):
    """Give the `right` class with this chance, and otherwise any other."""
    wrong = (right + rng.integers(1, classes, size=len(right))) % classes
    return np.where(rng.random(len(right)) < accuracy, right, wrong)


def _assigned(rng, items, raters, per_item):
    rater = rng.random((items, raters)).argsort(axis=1)[:, :per_item]
    return np.repeat(np.arange(items), per_item), rater.ravel()


def _crowd(item, rater, label, truth):
    return pd.DataFrame({"item": item, "rater": rater, "label": label}), pd.Series(truth)


def _teams(rng, mixes, size, accuracy):
    """Give each team of three a batch with its own mix of classes."""
    truth = np.concatenate([rng.choice(len(mix), size, p=mix) for mix in mixes])
    item, seat = _assigned(rng, len(truth), 3, 3)
    label = answers(rng, truth[item], accuracy, len(mixes[0]))
    return _crowd(item, item // size * 3 + seat, label, truth)


def batches_by_class(rng):
    """Five teams, 85% right, whose batches hold 3% to 97% of one class."""
    return _teams(rng, [(1 - p, p) for p in (0.03, 0.03, 0.5, 0.97, 0.97)], 200, 0.85)


def specialists(rng):
    """Five teams, 80% right, each of which mostly sees one of five classes."""
    return _teams(rng, 0.9 * np.eye(5) + 0.02, 150, 0.8)


def one_sided(rng, named=(0, 1, 0, 1, 0, 1), hit=0.55, miss=0.06):
    """Rules that each name one class or abstain."""
    named = np.array(named)
    truth = rng.integers(named.max() + 1, size=400)
    chance = np.where(truth[:, None] == named, hit, miss)
    item, rater = np.nonzero(rng.random(chance.shape) < chance)
    return _crowd(item, rater, named[rater], truth)


def constant_majority(rng, habit=1.0):
    """Twelve raters answer 0 with the chance `habit`, and eight are 85% right."""
    truth = rng.integers(3, size=500)
    item, rater = _assigned(rng, 500, 20, 5)
    label = answers(rng, truth[item], np.where(rater < 8, 0.85, 1 / 3), 3)
    label[(rater >= 8) & (rng.random(len(item)) < habit)] = 0
    return _crowd(item, rater, label, truth)


def near_copies(rng, copies=3, people=3, fidelity=0.93, accuracy=0.85):
    """Some judges follow one answer, which is 70% right. The people are independent."""
    truth = rng.integers(2, size=500)
    item, rater = _assigned(rng, 500, copies + people, copies + people)
    followed = np.where(rater < copies, answers(rng, truth, 0.7, 2)[item], truth[item])
    label = answers(rng, followed, np.where(rater < copies, fidelity, accuracy), 2)
    return _crowd(item, rater, label, truth)


def hard_negatives(rng, share=0.01):
    """Few items are positive, and a tenth of the negatives are hard for everyone."""
    truth = (rng.random(3000) < share).astype(int)
    accuracy = np.where(truth == 1, 0.88, np.where(rng.random(3000) < 0.1, 0.7, 0.99))
    item, rater = _assigned(rng, 3000, 20, 5)
    return _crowd(item, rater, answers(rng, truth[item], accuracy[item], 2), truth)


CROWDS = {
    crowd.__name__: crowd
    for crowd in (
        batches_by_class,
        specialists,
        one_sided,
        constant_majority,
        hard_negatives,
        near_copies,
    )
}
