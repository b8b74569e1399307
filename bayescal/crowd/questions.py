"""Several questions about the same items, fitted in one call."""

import warnings
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from html import escape
from typing import Any, cast

import numpy as np
import pandas as pd

from bayescal.core.errors import BayescalWarning, DataError, warn
from bayescal.core.types import Floats, Seed
from bayescal.core.wording import counted, listed, quoted
from bayescal.crowd.bayesian import BayesianLabelFit
from bayescal.crowd.fit import LabelFit, updated
from bayescal.crowd.votes import vote_counts
from bayescal.data import Labels
from bayescal.data.coding.classes import match
from bayescal.gold.estimates import Estimates
from bayescal.inference import Diagnosis
from bayescal.inference.findings import Finding
from bayescal.inference.fit import BayesianFit

_YES = ("true", "yes", "1", "y")


@contextmanager
def naming(question: Hashable) -> Iterator[None]:
    """Say in every warning and error which question it is about."""
    prefix = f"Question {quoted(question)}: "
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", BayescalWarning)
            yield
    except DataError as error:
        raise DataError(f"{prefix}{error}") from error
    for one in caught:
        warn(f"{prefix}{one.message}", cast("type[BayescalWarning]", one.category))


class QuestionsFit:
    """The result of fitting several questions. ``fit[question]`` is the fit of one.

    Its tables are those of a `LabelFit`, with the question as the first level of their index.

    Attributes
    ----------
    data : Labels
        The labels of all the questions.
    questions : pandas.Index
        Their names.
    seed : int
        The seed of the fit.
    """

    save, report = BayesianFit.save, BayesianFit.report

    def __init__(self, data: Labels, fits: Sequence[LabelFit], seed: int) -> None:
        self.data, self.seed, self.questions = data, seed, _answered(data)
        self._fits = list(fits)

    def __getitem__(self, question: Hashable) -> Any:
        (at,) = match([question], self.questions.tolist())
        if at < 0:
            raise DataError(
                f"There is no question {quoted(question)}. The questions are "
                f"{listed(self.questions)}."
            )
        return self._fits[at]

    def __getattr__(self, name: str) -> Any:
        hint = ""
        if not name.startswith("_") and hasattr(BayesianLabelFit, name):
            hint = f" Ask one question's fit, as in fit[{quoted(self.questions[0])}].{name}."
        raise AttributeError(f"A fit of several questions has no {name}.{hint}")

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self.questions)

    def __len__(self) -> int:
        return len(self.questions)

    @cached_property
    def labels(self) -> pd.Series:
        """The most probable class, by question and item."""
        return self._stacked(lambda fit: fit.labels)

    @cached_property
    def proba(self) -> pd.DataFrame:
        """The probability of each class, by question and item; 0 if the question lacks it."""
        return self._stacked(
            lambda fit: fit.proba.reindex(columns=self.data.classes, fill_value=0.0)
        )

    @cached_property
    def items(self) -> pd.DataFrame:
        """`LabelFit.items`, by question and item."""
        table = self._stacked(lambda fit: fit.items)
        marks = table.columns.intersection(["gold", "reference"])
        return table.assign(**{name: table[name].eq(True) for name in marks})

    @cached_property
    def raters(self) -> pd.DataFrame:
        """`LabelFit.raters`, by question and rater."""
        return self._stacked(lambda fit: fit.raters)

    @cached_property
    def levels(self) -> pd.DataFrame:
        """`LabelFit.levels`, by question and level."""
        return self._stacked(lambda fit: fit.levels)

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        """`BayesianLabelFit.coefficients`, by question, part and term."""
        return self._stacked(lambda fit: fit.coefficients)

    @cached_property
    def findings(self) -> list[Finding]:
        """The findings of every question, which is named among their figures."""
        return [
            replace(
                found,
                text="Question {question}: " + found.text,
                figures={**found.figures, "question": quoted(question)},
            )
            for question in self
            for found in self[question].findings
        ]

    @property
    def ci_prob(self) -> float:
        """The probability of every interval."""
        return self._fits[0].ci_prob

    def decide(self, costs: Any = None, min_probability: float | None = None) -> pd.Series:
        """`LabelFit.decide` for every question, with the same costs."""
        return self._stacked(lambda fit: fit.decide(costs, min_probability))

    def next_items(self, n: int) -> pd.DataFrame:
        """Return the `n` questions about items where one more label would cut the error most."""
        return self._stacked(lambda fit: fit.next_items(n)).nlargest(n, "gain")

    def raters_by(self, covariate: Hashable) -> pd.DataFrame:
        """`LabelFit.raters_by`, by question, rater and period."""
        return self._stacked(lambda fit: fit.raters_by(covariate))

    def rate(self, label: Any, *, by: Hashable | None = None) -> pd.DataFrame:
        """`LabelFit.rate` of yes to the question `label`, or of that class in every question."""
        if match([label], self.questions.tolist())[0] >= 0:
            return self[label].rate(self._yes(label), by=by)
        asked = [name for name in self if match([label], self[name].data.classes.tolist())[0] >= 0]
        if not asked:
            raise DataError(
                f"{quoted(label)} is neither one of the questions, {listed(self.questions)}, nor "
                f"one of the classes, {listed(self.data.classes)}."
            )
        tables = self._each(lambda fit: fit.rate(label, by=by), asked)
        table = Estimates(pd.concat(tables, keys=asked, names=["question"]))
        table.attrs["assumes"] = " ".join(dict.fromkeys(t.attrs["assumes"] for t in tables))
        return table

    def rate_difference(
        self,
        label: Any,
        *,
        by: Hashable,
        groups: Sequence[Any] | None = None,
        paired_on: Hashable | None = None,
    ) -> pd.Series:
        """`LabelFit.rate_difference` of yes to the question `label`."""
        yes = self._yes(label)
        return self[label].rate_difference(yes, by=by, groups=groups, paired_on=paired_on)

    def update(self, new_labels: Any, *, seed: Seed = None, **options: Any) -> Any:
        """Fit the old and the new labels together, as `LabelFit.update` does."""
        return updated(self.data, self._fits[0], new_labels, seed, options)

    def diagnose(self) -> Diagnosis:
        """Check the sampling of every question, as `BayesianLabelFit.diagnose` does."""
        found = dict(zip(self, self._each(lambda fit: fit.diagnose()), strict=True))
        table = pd.concat({name: one.table for name, one in found.items()}, names=["question"])
        faults = [f"Question {quoted(q)}: {one.explanation}" for q, one in found.items() if not one]
        return Diagnosis(
            not faults, table, " ".join(faults) or "Every question's chains converged."
        )

    def _yes(self, question: Hashable) -> Any:
        """Return the class of a question that means that it holds."""
        classes = self[question].data.classes
        found = match([question, *_YES], classes.tolist())
        if len(classes) != 2 or (found < 0).all():
            raise DataError(
                f"{quoted(question)} is not a question of yes or no. Name one of its classes, "
                f"{listed(classes)}, as in fit[{quoted(question)}].rate({quoted(classes[-1])})."
            )
        return classes[found[found >= 0][0]]

    def _each[T](self, get: Callable[[Any], T], questions: Sequence[Any] = ()) -> list[T]:
        results = []
        for question in questions or self.questions:
            with naming(question):
                results.append(get(self[question]))
        return results

    def _stacked[T: (pd.Series, pd.DataFrame)](self, get: Callable[[Any], T]) -> T:
        return pd.concat(self._each(get), keys=self.questions, names=["question"])

    def _overview(self) -> pd.DataFrame:
        items = self.items.assign(wrong=1 - self.items["probability"])
        return (
            items.groupby(level="question", sort=False)
            .agg(
                items=("n", "size"),
                labels=("n", "sum"),
                overruled=("overruled", "sum"),
                expected_wrong=("wrong", "sum"),
            )
            .round(1)
        )

    def _heading(self) -> str:
        data = self.data
        return (
            f"{counted(len(self), 'question')} about {counted(data.n_items, 'item')}, from "
            f"{counted(len(data), 'label')} by {counted(data.n_raters, 'rater')}."
        )

    def __repr__(self) -> str:
        return f"{self._heading()}\n{self._overview()}"

    def _repr_html_(self) -> str:
        table = self._overview().to_html()
        heading = escape(self._heading())
        return f'<div class="tex2jax_ignore mathjax_ignore"><p>{heading}</p>{table}</div>'


def fit_questions(
    data: Labels, fit: Callable[[Labels, Labels, int], LabelFit], seed: int, *, share_skill: bool
) -> QuestionsFit:
    """Fit each question by `fit`, which is given its labels to fit, and its labels as read."""
    names = _answered(data)
    as_read = [data.of_question(name) for name in names]
    parts, fits = with_skill_elsewhere(as_read) if share_skill else as_read, []
    for name, part, plain in zip(names, parts, as_read, strict=True):
        with naming(name):
            fits.append(fit(part, plain, seed))
    return QuestionsFit(data, fits, seed)


def _answered(data: Labels) -> pd.Index:
    return pd.Index(data.questions)[np.unique(np.asarray(data.question))]


_MOST_BANDS = 5
#: A rater with few labels elsewhere counts as typical, by the weight of this much agreement.
_TYPICAL = 2.0
_ROUNDS = 4
_LEAST_TRUST = 0.1


def with_skill_elsewhere(parts: list[Labels]) -> list[Labels]:
    """Give the raters of each question a level by their record on the other questions."""
    if len(parts) < 2 or parts[0].expertise is not None:
        return parts
    everyone = parts[0].raters.append([part.raters for part in parts[1:]]).unique()
    codes = [everyone.get_indexer(part.raters) for part in parts]
    skill, records = np.zeros(len(everyone)), np.zeros((len(parts), 2, len(everyone)))
    for _ in range(_ROUNDS):
        for record, part, own in zip(records, parts, codes, strict=True):
            record[:, own] = _record(part, np.maximum(1 + skill[own], _LEAST_TRUST))
        surplus, room = records.sum(axis=0)
        skill = surplus / (room + _TYPICAL)
    elsewhere = records.sum(axis=0) - records
    return [
        _banded(part, (surplus / (room + _TYPICAL))[own].round(9))
        for part, own, (surplus, room) in zip(parts, codes, elsewhere, strict=True)
    ]


def _record(labels: Labels, trust: Floats) -> Floats:
    """Return each rater's agreement beyond a typical rater's, and what a typical one would have.

    Agreement is counted beyond chance, and with each fellow rater as far as they are trusted.
    """
    own = trust[labels.rater]
    fellows = np.bincount(labels.item, own)[labels.item] - own
    agreeing = vote_counts(labels, own)[labels.item, labels.label] - own
    chance = (np.bincount(labels.label) / len(labels))[labels.label]
    beyond = np.bincount(labels.rater, agreeing - chance * fellows, labels.n_raters)
    room = np.bincount(labels.rater, fellows, labels.n_raters)
    typical = room * max(beyond.sum(), 0) / (room.sum() or 1)
    return np.array([beyond - typical, typical])


def _banded(labels: Labels, skill: Floats) -> Labels:
    count = min(_MOST_BANDS, labels.n_raters // 2)
    cuts = np.quantile(skill, np.arange(1, count) / max(count, 1))
    bands, band = np.unique(np.searchsorted(cuts, skill), return_inverse=True)
    if len(bands) < 2:
        return labels
    names = [f"{n + 1} of {len(bands)} on the other questions" for n in range(len(bands))]
    level = band[labels.rater]
    return replace(
        labels,
        levels=pd.Index(names, name="level"),
        level=level,
        expertise=pd.Categorical.from_codes(level, names, ordered=True),
    )
