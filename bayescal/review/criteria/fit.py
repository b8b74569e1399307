"""The fit of scores with several criteria."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError
from bayescal.core.types import Floats
from bayescal.core.wording import quoted
from bayescal.inference import Diagnosis
from bayescal.review.checks import surprises
from bayescal.review.checks.predictive import REPLICAS, check_replicas
from bayescal.review.checks.surprises import LeftOut
from bayescal.review.criteria import verdicts
from bayescal.review.criteria.equations import Equations, stated_weights
from bayescal.review.results.bayesian import BayesianScoreFit

if TYPE_CHECKING:
    from bayescal.review.criteria.model import Criteria

#: A score that is a slip with more than this chance was set aside.
_SURE_SLIP = 0.9


class CriteriaFit(BayesianScoreFit):
    """A `BayesianScoreFit` of several criteria.

    Its other tables speak of each review's one score: the overall score or, without one, the
    weighted mean of its criteria.
    """

    rule: "Criteria"

    @cached_property
    def criteria(self) -> pd.DataFrame:
        """By item (row) and criterion (column), the score expected from a random rater."""
        if "criteria" not in self._summaries:
            raise DataError(f"{type(self.rule).__name__}.build names no variable 'criteria'.")
        table = self._summaries["criteria"]
        return pd.DataFrame(table, self.data.items, self.data.criteria, copy=True)

    @cached_property
    def weights(self) -> pd.DataFrame:
        """By criterion: its ``weight`` in the overall score, and how much raters differ in it.

        The weight is how many points the typical rater's overall score rises with one point of
        that criterion, the others being equal. ``rater_sd`` is its SD between raters. Both have
        90% intervals. Without an overall score, the weights are those that were stated.
        """
        if not self.data.has_overall:
            stated = dict.fromkeys(("weight", "lower", "upper"), stated_weights(self.data))
            return pd.DataFrame(stated, self.data.criteria)
        if not self.posterior.draws.keys() >= {"weight", "weight_sd"}:
            raise DataError(f"{type(self.rule).__name__}.build names no 'weight' and 'weight_sd'.")
        unit = self._equations.unit
        weight, sd = (
            self.posterior.pooled(n) * unit[-1] / unit[:-1] for n in ("weight", "weight_sd")
        )
        columns = {"weight": weight.mean(axis=0), **self._interval(weight)}
        columns |= {"rater_sd": sd.mean(axis=0), **self._interval(sd, "rater_sd_")}
        return pd.DataFrame(columns, self.data.criteria)

    @cached_property
    def _equations(self) -> Equations:
        return Equations(self.data, self.rule.adjust)

    def _explain_fit(self) -> str:
        text = super()._explain_fit()
        if not (self.data.has_overall and self.rule._engine):
            return text
        most = self.weights["weight"].idxmax()
        weight, sd = self.weights.loc[most, ["weight", "rater_sd"]]
        return (
            f"{text} Of the criteria, {quoted(most)} weighs most: a point of it adds {weight:.2f} "
            f"to the overall score, give or take {sd:.2f} from rater to rater."
        )

    def _spread(self) -> Floats:
        if "kind" not in self._summaries:
            return super()._spread()
        return self.posterior.pooled("slope").mean(axis=0, dtype=float)

    def _odd(self, below: float) -> pd.DataFrame:
        """List odd reviews, and scores that are odd beside the rest of their review."""
        data, reviews = self.data, super()._odd(below)
        reviews.insert(2, "question", data.coords["question"][-1] if data.has_overall else "")
        if not self.rule._engine:
            return reviews
        scores = surprises.tabulate(
            data, self._scores_left_out, self._sign * self._mean("quality"), below
        )
        scores.insert(2, "question", data.coords["question"][self._equations.column[scores.index]])
        both = pd.concat([reviews, scores.set_axis(data.review[scores.index])])
        both = both.sort_values("p", kind="stable")
        return both[~both.set_index("question", append=True).index.duplicated()]

    @cached_property
    def _scores_left_out(self) -> LeftOut:
        return verdicts.left_out(self._equations, self.posterior)

    @cached_property
    def _mistaken(self) -> np.ndarray:
        """By review, whether any of its scores was set aside or its rater is flagged."""
        slips = self._summaries.get("slip", np.zeros(len(self.data))) > _SURE_SLIP
        return super()._mistaken | (np.bincount(self.data.review, slips) > 0)

    def _check_predictions(self, rng: np.random.Generator) -> Diagnosis:
        data, reviews, column = self.data, self.data.combined, self._equations.column
        shares = ~self._equations.is_criterion if data.has_overall else stated_weights(data)
        # What was found to be a mistake has been said already, and must not fail every check.
        counts = shares[column] * ~self._mistaken[data.review]
        changes = (counts * (replica - data.score) for replica in self._replicas(REPLICAS, rng))
        replicas = (reviews.score + np.bincount(data.review, change) for change in changes)
        return check_replicas(reviews, replicas)
