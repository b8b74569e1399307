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


def _asked(rng, truth, classes, first, accuracy, ask):
    """Give items their `first` raters, and then those that `ask` finds from the labels so far."""
    item, rater = np.repeat(np.arange(len(truth)), first.shape[1]), first.ravel()
    label = answers(rng, truth[item], accuracy(item, rater), classes)
    more, by = ask(label.reshape(first.shape))
    label = np.append(label, answers(rng, truth[more], accuracy(more, by), classes))
    return _crowd(np.append(item, more), np.append(rater, by), label, truth)


def review_of_positives_pool(rng, checkers=None):
    """One of eight raters, 90% right, labels each item, and two more check it if that says 1."""
    seats = _assigned(rng, 600, 8, 3)[1].reshape(600, 3)
    seats[:, 1:] = seats[:, 1:] if checkers is None else checkers

    def ask(labels):
        checked = np.flatnonzero(labels)
        return checked.repeat(2), seats[checked, 1:].ravel()

    return _asked(rng, 1 * (rng.random(600) < 0.15), 2, seats[:, :1], lambda *_: 0.9, ask)


def _on_disagreement(senior):
    def ask(labels):
        split = np.flatnonzero(labels[:, 0] != labels[:, 1])
        return split, np.full(len(split), senior)

    return ask


def third_on_disagreement(rng):
    """Two raters are 85% right, and a third, 95% right, is asked only when they disagree."""

    def accuracy(_, rater):
        return np.where(rater == 2, 0.95, 0.85)

    first = np.tile([0, 1], (500, 1))
    return _asked(rng, rng.integers(2, size=500), 2, first, accuracy, _on_disagreement(2))


def adjudicator_pool(rng):
    """Two of eight label each item, a quarter of which are hard. A senior settles disagreements."""
    hard, first = rng.random(500) < 0.25, _assigned(rng, 500, 8, 2)[1].reshape(500, 2)

    def accuracy(item, rater):
        return np.where(rater == 8, 0.95, np.where(hard[item], 0.65, 0.95))

    return _asked(rng, rng.integers(3, size=500), 3, first, accuracy, _on_disagreement(8))


def repeated_judge(rng):
    """A judge whose belief is 70% right is sampled five times, and two who are 88% right once."""
    truth, item = rng.integers(2, size=600), np.arange(600).repeat(7)
    rater = np.tile([0, 0, 0, 0, 0, 1, 2], 600)
    followed = np.where(rater == 0, answers(rng, truth, 0.7, 2)[item], truth[item])
    return _crowd(item, rater, answers(rng, followed, np.where(rater, 0.88, 0.97), 2), truth)


def corrections_only(rng):
    """A lead, 97% right, has a row only where they overrule an annotator who is 85% right."""
    truth = rng.integers(3, size=500)
    first, lead = (answers(rng, truth, accuracy, 3) for accuracy in (0.85, 0.97))
    at = np.flatnonzero(first != lead)
    rater = np.append(rng.integers(5, size=500), np.full(len(at), 5))
    return _crowd(np.append(np.arange(500), at), rater, np.append(first, lead[at]), truth)


#: All but `corrections_only`, which `bayescal.aggregate` refuses.
CROWDS = {
    crowd.__name__: crowd
    for crowd in (
        batches_by_class,
        specialists,
        one_sided,
        constant_majority,
        hard_negatives,
        near_copies,
        review_of_positives_pool,
        third_on_disagreement,
        adjudicator_pool,
        repeated_judge,
    )
}
