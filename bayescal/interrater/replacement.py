"""The alternative annotator test, of whether a judge can do a person's work."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayescal.core.errors import DataError, ResultWarning, warn
from bayescal.core.types import Codes, Floats, Mask
from bayescal.core.wording import counted, listed, quoted
from bayescal.data.ids import locate
from bayescal.inference import Diagnosis
from bayescal.interrater.judgments import Judgments, as_ratings, judgments, mean_distance
from bayescal.io.request import as_list

_LEAST_ITEMS = 30
_FALSE_DISCOVERY_RATE = 0.05
_PASS_MARK = 0.5
_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False, repr=False)
class Replacement(Diagnosis):
    """The outcome of `bayescal.can_replace`.

    Attributes
    ----------
    ok : bool
        Whether the judge beats at least half of the people.
    winning_rate : float
        The share of the people whom the judge beats, given the margin.
    advantage : float
        The chance that the judge does at least as well on an item as a random person.
    table : pandas.DataFrame
        By person: the ``n`` items compared, the shares that the ``judge_wins`` and the
        ``person_wins`` (a tie counts for both), the test's ``p``, and whether they are ``beaten``.
    explanation : str
        The verdict in plain words.
    """

    winning_rate: float
    advantage: float


def can_replace(
    data: Any,
    judge: Hashable,
    *,
    reference: Iterable[Hashable] | str | None = None,
    margin: float = 0.1,
) -> Replacement:
    """Test whether a judge, such as a language model, can stand in for one of the people.

    Each person is left out in turn. On each of their items, they and the judge are scored
    against the other people: by the share who agree or, for ordered labels and scores, by the
    squared differences. A person is beaten if their lead is shown to be less than `margin`.

    Parameters
    ----------
    data : Labels, Scores, path or DataFrame
        The ratings of the judge and the people. A path or a DataFrame is read as labels.
    judge
        The rater on trial.
    reference : list, optional
        The people. The default is the reference raters that the data were read with.
    margin : float
        The lead that a person may have, since a judge is cheaper. The test's authors suggest
        0.2 for experts, 0.15 for skilled annotators and 0.1 for crowd workers.

    Returns
    -------
    Replacement
        With ``ok``, ``winning_rate``, ``advantage``, a ``table`` by person and an ``explanation``.

    References
    ----------
    Calderon, Reichart and Dror (2025). The alternative annotator test for LLM-as-a-judge.
    """
    from scipy.stats import false_discovery_control

    data = as_ratings(data)
    if data.questions is not None:
        raise DataError(
            f"The test takes one question at a time: data.of_question({quoted(data.questions[0])})."
        )
    if isinstance(margin, bool) or not isinstance(margin, Real) or not 0 <= float(margin) < 1:
        raise DataError(f"margin must be at least 0 and less than 1, not {margin!r}.")
    (on_trial,) = _find(data.raters, [judge], "judge")
    if reference is None:
        if data.reference is None:
            raise DataError("Name the people whom the judge is to replace, with reference=.")
        people = np.flatnonzero(data.reference)
    else:
        people = np.unique(_find(data.raters, as_list("reference", reference) or [], "reference"))
    if on_trial in people:
        raise DataError(f"{quoted(judge)} cannot be both the judge and one of the reference.")
    if len(people) < 2:
        raise DataError("The test compares each person with the others, so it needs two or more.")

    rater, lead = _leads(judgments(data, None), on_trial, people)
    table = _test(data.raters, rater, lead, margin).iloc[people]
    table = _with_enough_items(table, judge)
    table["beaten"] = false_discovery_control(table["p"], method="by") <= _FALSE_DISCOVERY_RATE
    rate, advantage = float(table["beaten"].mean()), float(table["judge_wins"].mean())
    ok = rate >= _PASS_MARK
    explanation = (
        f"{quoted(judge)} {'can' if ok else 'is not shown to be able to'} replace a person: with a "
        f"margin of {margin:g} it beats {table['beaten'].sum()} of the {len(table)} tested, and "
        f"half is a pass. It does at least as well as a person on {advantage:.0%} of the items."
    )
    return Replacement(ok, table, explanation, rate, advantage)


def _find(raters: pd.Index, names: list[Any], role: str) -> Codes:
    found = locate(raters, names)
    if unknown := [name for name, at in zip(names, found, strict=True) if at < 0]:
        raise DataError(
            f"The {role} {listed(unknown)} is not among the raters, who are {listed(raters)}."
        )
    return found


def _leads(ratings: Judgments, judge: int, people: Codes) -> tuple[Codes, Floats]:
    """Return who gave each rating, and 1, 0 or -1 as it beats, ties or trails the judge."""
    answer = np.full(ratings.item.max() + 1, -1)
    answer[ratings.item[ratings.rater == judge]] = ratings.value[ratings.rater == judge]
    ratings = ratings.where(np.isin(ratings.rater, people) & (answer[ratings.item] >= 0))
    ratings = ratings.where(ratings.size > 1)
    item, own, judged = ratings.item, ratings.value, answer[ratings.item]
    if not len(item):
        return ratings.rater, np.zeros(0)
    points = None if ratings.level == "nominal" else ratings.points / (np.ptp(ratings.points) or 1)
    between = own != judged if points is None else (points[own] - points[judged]) ** 2
    of_judge = mean_distance(points, item, judged, own) * ratings.size - between
    gap = of_judge - mean_distance(points, item, own, own) * ratings.size
    return ratings.rater, np.sign(gap) * (np.abs(gap) > _ROUNDING)


def _test(raters: pd.Index, rater: Codes, lead: Floats, margin: float) -> pd.DataFrame:
    """Test for each person, by a one-sided t-test, whether their mean lead is below the margin."""
    n = np.bincount(rater, minlength=len(raters))

    def share(marked: Mask) -> Floats:
        return np.bincount(rater[marked], minlength=len(raters)) / np.maximum(n, 1)

    ahead, behind = share(lead > 0), share(lead < 0)
    variance = (ahead + behind - (ahead - behind) ** 2) / np.maximum(n - 1, 1)
    t = (ahead - behind - margin) / np.sqrt(np.maximum(variance, _ROUNDING**2))
    p = special.stdtr(np.maximum(n - 1, 1), t)
    return pd.DataFrame(
        {"n": n, "judge_wins": 1 - ahead, "person_wins": 1 - behind, "p": p}, index=raters
    )


def _with_enough_items(table: pd.DataFrame, judge: Hashable) -> pd.DataFrame:
    enough = table["n"] >= _LEAST_ITEMS
    needed = f"{_LEAST_ITEMS} items that {quoted(judge)} and another of the people rated too"
    if not enough.any():
        raise DataError(f"The test needs a person with {needed}. The most is {table['n'].max()}.")
    if not enough.all():
        warn(
            f"{counted(int((~enough).sum()), 'reference rater')} had fewer than {needed}, and went "
            f"untested: {listed(table.index[~enough])}.",
            ResultWarning,
        )
    return table[enough].copy()
