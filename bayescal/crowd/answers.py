"""Class probabilities for some items, and the decisions that follow from them."""

from collections.abc import Mapping
from functools import cached_property
from html import escape
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayescal.core.errors import DataError
from bayescal.core.types import Codes, Floats
from bayescal.core.wording import counted, listed, option
from bayescal.crowd.known import settle
from bayescal.crowd.votes import leaders, pick, vote_counts
from bayescal.data import Labels
from bayescal.data.ids import locate
from bayescal.data.labels import NO_GOLD

_SHOWN_ITEMS = 5
_POWERS = {"absolute": 1, "squared": 2}


class Answers:
    """The answers for some items: what a fit and its predictions have in common.

    Attributes
    ----------
    data : Labels
        The labels behind the answers.
    seed : int
        The seed that breaks ties.
    """

    data: Labels
    seed: int

    def _unpinned(self) -> Floats:
        """Return the class probabilities before gold is applied."""
        raise NotImplementedError

    def _unlabelled(self) -> pd.DataFrame | None:
        """Return the class probabilities of any items that have features but no label."""
        return None

    def _settle_ties(self, candidates: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Narrow each item's best classes by the rule's own preference, before the seed."""
        return candidates

    @cached_property
    def _proba(self) -> Floats:
        """The probabilities of the labelled items."""
        return settle(self._unpinned(), self.data)

    @cached_property
    def _votes(self) -> Codes:
        return vote_counts(self.data)

    @cached_property
    def _answered(self) -> tuple[pd.Index, Floats]:
        """Every item that gets an answer, with its probabilities. The labelled come first."""
        if (rest := self._unlabelled()) is None:
            return self.data.items, self._proba
        return self.data.items.append(rest.index), np.vstack([self._proba, rest.to_numpy()])

    @cached_property
    def codes(self) -> Codes:
        """Each item's answer, as a position in ``data.classes``."""
        return pick(self._settle_ties(leaders(self._answered[1])), self.seed)

    @cached_property
    def labels(self) -> pd.Series:
        """The most probable class of each item."""
        return self._series(self.codes)

    @cached_property
    def proba(self) -> pd.DataFrame:
        """The probability of each class for each item. Rows sum to 1."""
        items, proba = self._answered
        return pd.DataFrame(proba, items, self.data.classes, copy=True)

    @cached_property
    def items(self) -> pd.DataFrame:
        """A row for each item.

        ``label`` is the answer and ``probability`` its chance of being right. ``vote`` is the
        plain vote over the item's ``n`` labels, drawn by the seed where it is ``tied``.
        ``overruled`` marks an answer that got fewer votes than another class. With gold,
        ``gold`` marks the items that it pins, and ``reference`` those that reference raters rated.
        Items that only have features come last, with no ``vote``.
        """
        data, (items, proba), ahead = self.data, self._answered, leaders(self._votes)
        votes = {
            "tied": ahead.sum(axis=1) > 1,
            "overruled": ~ahead[np.arange(data.n_items), self.codes[: data.n_items]],
            "n": np.diff(data.item_start),
        }
        if data.gold is not None:
            votes["gold"] = data.gold != NO_GOLD
        if data.reference is not None:
            votes["reference"] = np.bincount(data.item, data.reference[data.rater]) > 0
        vote, more = data.classes[pick(ahead, self.seed)], len(items) - data.n_items
        columns = {
            "label": data.classes[self.codes],
            "probability": proba[np.arange(len(items)), self.codes],
            "vote": pd.Index([*vote, *[None] * more], dtype=object) if more else vote,
        }
        padded = {name: np.pad(values, (0, more)) for name, values in votes.items()}
        return pd.DataFrame(columns | padded, index=items)

    def decide(self, costs: Any = None, min_probability: float | None = None) -> pd.Series:
        """Choose for each item the class of least expected cost, or abstain.

        Parameters
        ----------
        costs : DataFrame, mapping, array, "absolute" or "squared", optional
            The cost of each decision (column) under each true class (row); as a mapping,
            ``costs[truth][decision]``. An array follows the order of ``proba.columns``. Pairs
            that are left out cost 0 if right and 1 if wrong, as all do by default. The two words
            cost a miss by its distance: in value if the classes are numbers, and else in steps.
        min_probability : float, optional
            Abstain where the chosen class is less probable than this.

        Returns
        -------
        pandas.Series
            Like `labels`, and missing where it abstains.

        Examples
        --------
        A missed fraud costs twenty false alarms::

            fit.decide(costs={"fraud": {"fine": 20}})
        """
        codes, proba = self.codes, self._answered[1]
        if costs is not None:
            matrix = _cost_matrix(_by_distance(costs, self.data), self.data.classes)
            # Only the differences within a row matter, and their unit must not decide a tie.
            regret = matrix - matrix.min(axis=1, keepdims=True)
            expected = proba @ regret / (regret[regret > 0].min() if regret.any() else 1)
            codes = pick(self._settle_ties(leaders(-expected)), self.seed)
        decisions = self._series(codes)
        if min_probability is None:
            return decisions
        if not isinstance(min_probability, Real) or not 0 <= float(min_probability) <= 1:
            raise DataError(f"min_probability must be from 0 to 1, not {min_probability!r}.")
        sure = proba[np.arange(len(codes)), codes] >= min_probability
        if not sure.all() and decisions.dtype.kind in "biu":
            decisions = decisions.convert_dtypes()
        return decisions.where(sure)

    def _series(self, codes: Codes) -> pd.Series:
        return pd.Series(self.data.classes[codes], index=self._answered[0], name="label")

    def _title(self) -> str:
        return "Prediction"

    def _summary(self) -> list[str]:
        data, items = self.data, self.items
        more = len(items) - data.n_items
        return [
            f"{self._title()}: {data.n_items:,} items in {data.n_classes:,} classes, from "
            f"{len(data):,} labels by {data.n_raters:,} raters.",
            f"The plain vote is overruled on {counted(items['overruled'].sum(), 'item')}, and tied "
            f"on {items['tied'].sum():,}.",
            *[f"Features alone answer {counted(more, 'more item')}, with no label."] * (more > 0),
        ]

    def _least_sure(self) -> pd.DataFrame:
        return self.items.nsmallest(_SHOWN_ITEMS, "probability").round({"probability": 3})

    def __repr__(self) -> str:
        return "\n".join([*self._summary(), "Least sure:", str(self._least_sure())])

    def _repr_html_(self) -> str:
        lines = "<br>".join(map(escape, [*self._summary(), "Least sure:"]))
        # The class keeps a notebook from typesetting an id such as $x$.
        table = self._least_sure().to_html()
        return f'<div class="tex2jax_ignore mathjax_ignore"><p>{lines}</p>{table}</div>'


def _by_distance(costs: Any, labels: Labels) -> Any:
    """Return the matrix that `costs` names, if it is a word."""
    if not isinstance(costs, str):
        return costs
    if costs not in _POWERS:
        raise DataError(
            f"costs must be a table of numbers, or one of {listed(_POWERS)}: {costs!r}."
        )
    values = pd.to_numeric(labels.classes, errors="coerce").to_numpy(float)
    if not np.isfinite(values).all():
        if not labels.ordered:
            raise DataError(
                f"costs={costs!r} needs classes in an order. Read the labels with "
                f"{option('ordered')}, and list them in {option('classes')}."
            )
        values = np.arange(labels.n_classes)
    return np.abs(values[:, None] - values) ** _POWERS[costs]


def _cost_matrix(costs: Any, classes: pd.Index) -> Floats:
    matrix = 1 - np.eye(len(classes))
    try:
        if isinstance(costs, pd.DataFrame | Mapping):
            rows = costs.to_dict("index") if isinstance(costs, pd.DataFrame) else costs
            for truth, row in rows.items():
                names = [truth, *dict(row)]
                found = locate(classes, names)
                if (found < 0).any():
                    raise DataError(
                        f"costs names {names[found.argmin()]!r}, which is not one of the "
                        f"classes {classes.tolist()}."
                    )
                matrix[found[0], found[1:]] = list(dict(row).values())
        else:
            matrix = np.asarray(costs, dtype=float)
    except DataError:
        raise
    except (TypeError, ValueError) as error:
        raise DataError("costs must hold numbers, as costs[truth][decision].") from error
    if matrix.shape != (len(classes), len(classes)):
        raise DataError(
            f"costs must have a row and a column for each of the {len(classes)} classes, "
            f"not the shape {matrix.shape}."
        )
    if not np.isfinite(matrix).all():
        raise DataError("Every cost must be a finite number.")
    return matrix
