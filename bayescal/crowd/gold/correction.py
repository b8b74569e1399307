"""The second stage: a regression of the known answers on what the raters said.

    P(item i is of class k) is proportional to exp(sum of the terms at i and k)

Thousands of agreeing labels would outweigh a hundred gold answers in a model that is slightly
wrong. So the first stage fits the labels alone, and only the known answers inform this one. Its
prior says that the first stage is about right.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from bayescal.core.types import Codes, Floats
from bayescal.crowd.votes import cross_count, softmax
from bayescal.data import Labels
from bayescal.data.coding.numbers import looks_numeric
from bayescal.gold.regression import Coefficients, Design, Term, folds

#: The first stage's probabilities are raised by this, spread over the classes.
_FLOOR = 0.003
_BUSY_RATERS = 40
#: With more classes than this, a table of confusions has more cells than gold could fill.
_MOST_CONFUSED = 12
_DENSE_VALUES = 2**23


class Correction:
    """The regression, fitted to some labels.

    Parameters
    ----------
    labels : Labels
        All the labels. Those of reference raters are the truth, and so do not predict it.
    first : numpy.ndarray
        The first stage's probabilities, by item and class.
    known : numpy.ndarray
        The known answers in the same shape, with a row of zeros where there is none.
    """

    def __init__(self, labels: Labels, first: Floats, known: Floats) -> None:
        self._known, self._items = known, np.flatnonzero(known.any(axis=1))
        self._graded = labels.n_classes > 2 and (
            labels.ordered or all(map(looks_numeric, labels.classes))
        )
        self._is_reference = np.zeros(labels.n_raters + 1, dtype=bool)
        if labels.reference is not None:
            self._is_reference[:-1] = labels.reference
        work = np.bincount(labels.rater, minlength=labels.n_raters) * ~self._is_reference[:-1]
        busy = np.argsort(-work, kind="stable")[: min(_BUSY_RATERS, np.count_nonzero(work))]
        # The last entry serves a rater who was not in the fit.
        self._column = np.full(labels.n_raters + 1, -1)
        self._column[busy] = np.arange(len(busy))
        self._design = Design(self._terms(labels, labels.rater, first))
        self._coefficients = self._fit(self._items)

    @cached_property
    def proba(self) -> Floats:
        """The probabilities of the fitted items, as their labels alone would predict them."""
        return self._proba(self._design.matrix, self._coefficients.mean)

    def predict(self, labels: Labels, rater: Codes, first: Floats) -> Floats:
        """Return the probabilities of new items, whose raters are coded as in the fit, or -1."""
        design = Design(self._terms(labels, rater, first))
        return self._proba(design.matrix, self._coefficients.mean)

    def draws(self, count: int, rng: np.random.Generator) -> Iterator[Floats]:
        """Yield `proba` for posterior draws of the coefficients."""
        for coefficients in self._coefficients.draws(count, rng):
            yield self._proba(self._design.matrix, coefficients)

    def held_out(self, seed: int) -> Floats:
        """Return probabilities that owe nothing to each item's own known answer."""
        parts = folds(self._items, seed)
        means = [self._fit(np.setdiff1d(self._items, part)).mean for part in parts]
        # The other items get the folds' mean, so that errors on the gold stand for theirs.
        proba = self._proba(self._design.matrix, np.mean(means, axis=0))
        for part, mean in zip(parts, means, strict=True):
            proba[part] = self._proba(self._rows(part), mean)
        return proba

    def _fit(self, items: Codes) -> Coefficients:
        return self._design.fit(_Categorical(self._rows(items), self._known[items]))

    def _rows(self, items: Codes) -> Any:
        n_classes = self._known.shape[1]
        return self._design.matrix[(items[:, None] * n_classes + np.arange(n_classes)).ravel()]

    def _proba(self, matrix: Any, coefficients: Floats) -> Floats:
        return softmax((matrix @ coefficients).reshape(-1, self._known.shape[1]))

    def _terms(self, labels: Labels, rater: Codes, first: Floats) -> list[Term]:
        """Return the design, which has a row for each item and class."""
        n_items, n_classes = first.shape
        heard = ~self._is_reference[rater]
        item, label, column = labels.item[heard], labels.label[heard], self._column[rater[heard]]
        votes = cross_count(item, label, (n_items, n_classes))
        shares = votes / np.maximum(votes.sum(axis=1, keepdims=True), 1)
        item, label, column = item[column >= 0], label[column >= 0], column[column >= 0]
        n_busy, classes = self._column.max() + 1, sparse.eye_array(n_classes)
        chose = sparse.csr_array(
            (np.ones(len(item)), (item * n_classes + label, column)), shape=(first.size, n_busy)
        )
        terms = [
            Term(np.log(first + _FLOOR / n_classes).reshape(-1, 1), mean=0.6, scale=0.4),
            Term(shares.reshape(-1, 1), mean=1.0, scale=1.0),
            Term(sparse.kron(np.ones((n_items, 1)), classes), scale=0.4),
            Term(chose, scale=0.3),
        ]
        if n_classes <= _MOST_CONFUSED:
            terms.append(Term(sparse.kron(shares, classes), scale=0.4))
        if self._graded:
            # Raters who grade high or low throughout still tell high items from low ones.
            grade = np.linspace(-1, 1, n_classes)
            graded = sparse.csr_array((grade[label], (item, column)), shape=(n_items, n_busy))
            terms += [
                Term(np.outer(shares @ grade, grade).reshape(-1, 1), scale=1.5),
                Term(sparse.kron(graded, grade[:, None]), scale=0.4),
                Term(np.tile(np.column_stack([grade, grade**2]), (n_items, 1)), scale=0.7),
            ]
        return terms


class _Categorical:
    """The likelihood of known classes."""

    def __init__(self, rows: Any, known: Floats) -> None:
        self._rows = rows.toarray() if np.prod(rows.shape) <= _DENSE_VALUES else rows
        self._known = known
        n_items, n_classes = known.shape
        self._by_item = sparse.csr_array(
            (np.ones(known.size), np.arange(known.size), np.arange(n_items + 1) * n_classes),
            shape=(n_items, known.size),
        )

    def _log_proba(self, at: Floats) -> Floats:
        scores = (self._rows @ at).reshape(self._known.shape)
        scores -= scores.max(axis=1, keepdims=True)
        return scores - np.log(np.exp(scores).sum(axis=1, keepdims=True))

    def value(self, at: Floats) -> float:
        return float((self._known * self._log_proba(at)).sum())

    def slopes(self, at: Floats) -> tuple[Floats, Floats]:
        proba = np.exp(self._log_proba(at))
        weighted = self._rows * proba.reshape(-1, 1)
        expected = self._by_item @ weighted
        curvature = self._rows.T @ weighted - expected.T @ expected
        return self._rows.T @ (self._known - proba).ravel(), curvature
