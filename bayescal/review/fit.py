"""The fits of scores: their tables, and what a committee asks of them."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError, ResultWarning, warn
from bayescal.core.types import Arrays, Codes, Floats, Mask, Seed
from bayescal.core.validation import whole_number
from bayescal.core.wording import counted
from bayescal.data import Scores
from bayescal.decisions.fit import QualityFit
from bayescal.decisions.ids import Capacity, Pairs, capacities, coded_pairs, position
from bayescal.decisions.next_reviews import plan_reviews
from bayescal.decisions.terms import Conditions, Quota, Terms, optional_terms, read_terms
from bayescal.decisions.wording import describe_standing
from bayescal.gold import correction, estimates, sampling
from bayescal.inference import BayesianFit, Diagnosis, Posterior
from bayescal.inference.findings import Finding
from bayescal.inference.fit import Dims
from bayescal.inference.nuts import labelled
from bayescal.inference.rules import Rule
from bayescal.review import checks, explain, outliers
from bayescal.review.additive import AdditiveModel, StandardErrors
from bayescal.review.base import ObservedScores, ScoreModel
from bayescal.review.effects import effect_table
from bayescal.review.reliability import overlaps, reliability_of_mean, review_counts
from bayescal.review.scale import bin_of, is_discrete
from bayescal.review.structure import group_mean

if TYPE_CHECKING:
    import xarray as xr

_SOURCES = ["items", "raters", "noise"]


def gold_stages(data: Scores, quality: Floats, seed: int) -> dict[str, Arrays]:
    """Return the correction by any gold or reference raters, given the draws of `quality`."""
    data, first = data.combined, quality.mean(axis=0, dtype=float)
    if data.gold is None and data.reference is None:
        return {}
    if data.reference is not None and not data.reference.all():
        # The draws have heard the reference raters, so a fit of the others serves in their place.
        kept, first = ~data.reference[data.rater], np.full(data.n_items, np.nan)
        others = AdditiveModel(replace(data.subset(kept), reference=None))
        first[np.unique(data.item[kept])] = others.empirical_bayes()["quality"]
    return {"gold": correction.correct_scores(data, first, seed=seed)}


class ScoreFit(QualityFit):
    """Estimates of quality, and the decisions that follow from them.

    An item's quality is the score expected from a random rater. Tables list items and raters in
    the order of ``data.items`` and ``data.raters``. They have columns only for what the rule
    estimates. Of several criteria, they speak of each review's one score: the overall score or,
    without one, the weighted mean.

    Attributes
    ----------
    data : Scores
        The scores that were fitted.
    rule
        The estimator or model that fitted them.
    seed : int
        Breaks exact ties at the cut.
    """

    data: Scores

    # Summaries are in the units and signs of the tables. Only "quality" is required.
    # By draw, of which a point fit has one: quality (item); harshness, spread (rater);
    #   noise (level); variance (source); weight, rater_sd (criterion); and the penalty and freedom
    #   of an `AdditiveModel`.
    # Otherwise: curve_quality (point); curves (rater, point); criteria (item, criterion);
    #   kind (rater, kind), of which the first two are careful and backwards; borrowed (item);
    #   trust, copied, correction (review); slip (rating).
    def __init__(
        self, data: Scores, rule: Rule, summaries: Mapping[str, np.ndarray], seed: int
    ) -> None:
        self.data = data
        self.rule = rule
        self.seed = seed
        self._summaries = summaries

    @cached_property
    def items(self) -> pd.DataFrame:
        """By item: ``raw_mean``, ``quality``, ``rank`` (1 is best) and ``n``, its scores.

        ``lower`` and ``upper`` bound any interval of the quality. A Bayesian fit adds that of the
        rank, ``rank_lower`` and ``rank_upper``.
        """
        counts = np.diff(self._reviews.item_start)
        columns = {"raw_mean": self._plain_quality, **self._quality_columns(), "n": counts}
        return pd.DataFrame(columns, index=self.data.items)

    @cached_property
    def raters(self) -> pd.DataFrame:
        """By rater: ``n``, ``raw_mean``, ``harshness`` and ``spread``, with any intervals.

        Harshness is how many points worse than a random rater this one scores the same items.
        Spread is how far apart they score good and bad items, where 1 is typical. The default model
        adds ``flag``: ``"backwards"``, ``"erratic"`` or empty. A backwards rater's harshness and
        spread are those of their scores turned round.
        """
        data = self._reviews
        table = self._table(data.rater, data.raters, "harshness", "spread")
        table.insert(1, "raw_mean", group_mean(data.score, data.rater, data.n_raters))
        return table.assign(flag=self._flags) if "kind" in self._summaries else table

    @cached_property
    def levels(self) -> pd.DataFrame:
        """By level of expertise: ``n`` and ``noise``, with any interval.

        Noise is the standard deviation of a score about what that rater is expected to give.
        """
        return self._table(self._reviews.level, self.data.levels, "noise")

    @cached_property
    def variation(self) -> pd.DataFrame:
        """The ``share`` of the scores' variance due to items, raters and noise.

        It is empty if the rule does not estimate this, or the scores do not vary.
        """
        if not len(self._shares):
            return pd.DataFrame({"share": []}, index=pd.Index([], name="source"))
        columns = {"share": self._shares.mean(axis=0), **self._interval(self._shares)}
        return pd.DataFrame(columns, index=pd.Index(_SOURCES, name="source"))

    @cached_property
    def curves(self) -> pd.DataFrame:
        """The score that each rater (row) is expected to give at each quality (column).

        It has no columns if a model names neither ``curves`` nor ``harshness``.
        """
        summaries, ones = self._summaries, np.ones(self.data.n_raters)
        if "curves" in summaries:
            grid, curves = summaries["curve_quality"], summaries["curves"]
        elif self._has_posterior and "harshness" not in summaries:
            grid, curves = np.zeros(0), np.zeros((len(ones), 0))
        else:
            quality = self._raters_quality
            grid = np.unique(np.linspace(quality.min(), quality.max(), 21))
            below = self._sign * self._mean("harshness") if "harshness" in summaries else 0 * ones
            spread = self._mean("spread") if "spread" in summaries else ones
            curves = quality.mean() - below[:, None] + np.outer(spread, grid - quality.mean())
        columns = pd.Index(grid, dtype=float, name="quality")
        return pd.DataFrame(curves, index=self.data.raters, columns=columns, dtype=float)

    @cached_property
    def criteria(self) -> pd.DataFrame | None:
        """By item (row) and criterion (column), the score expected from a random rater.

        It is None unless the model estimates each of several criteria.
        """
        if "criteria" not in self._summaries:
            return None
        table = self._summaries["criteria"]
        return pd.DataFrame(table, self.data.items, self.data.criteria, copy=True)

    @cached_property
    def weights(self) -> pd.DataFrame | None:
        """By criterion: its ``weight`` in the overall score, and how much raters differ in it.

        The weight is how many points the typical rater's overall score rises with one point of
        that criterion, the others being equal. ``rater_sd`` is its SD between raters. Both have
        intervals. Without an overall score, the weights are those that were stated. It is None
        where `criteria` is.
        """
        if "weight" not in self._summaries:
            return None
        columns = {"weight": self._mean("weight"), **self._interval(self._summaries["weight"])}
        return pd.DataFrame(columns | self._columns("rater_sd"), self.data.criteria)

    def effect(
        self, covariate: Hashable, *, by: Hashable | None = None, against: Any = None
    ) -> pd.DataFrame:
        """Say how scores differ with a covariate. This never changes a quality or a ranking.

        It allows for which raters scored which items. It cannot say whether a group's lower scores
        are deserved.

        Parameters
        ----------
        covariate : str
            One of the ``covariates=`` that were read. More than ten different numbers are put in
            five bins, and blanks are left out.
        by : str, optional
            A second covariate, such as one of the rater, on which the effect may depend.
        against : optional
            The value to compare with. By default it is the average over all the scores.

        Returns
        -------
        pandas.DataFrame
            By value: ``difference``, in points of score, with its interval ``lower`` and
            ``upper``, and ``n``, its scores. With `by` there is a row for each pair of values, and
            ``gap`` is how far the difference lies from that at the first value of `by`.
        """
        if not len(self._shares):
            raise DataError(
                f"{type(self.rule).__name__} does not say how items, raters and noise vary, which "
                "an effect needs. Use the default model of bayescal.calibrate."
            )
        variance, tail = self._mean("variance"), self._tails[1]
        return effect_table(self._reviews, variance, covariate, by, against, tail)

    def mean(self, *, by: Hashable | None = None) -> pd.DataFrame:
        """Estimate the items' mean quality.

        With random gold scores the interval holds however bad the raters are. It is for the source
        of the items, so it allows for their being a sample, and for their cluster.

        Parameters
        ----------
        by : str, optional
            One of the ``covariates=`` that were read, for a row for each of its values.

        Returns
        -------
        pandas.DataFrame
            ``mean`` with an interval from ``lower`` to ``upper``, for ``n`` items of which
            ``n_gold`` have a known score. ``worth`` is the number of random gold items that would
            give the same width alone. ``attrs["assumes"]`` says what the interval rests on.
        """
        return self._means.table(by)

    def mean_difference(
        self,
        *,
        by: Hashable,
        groups: Sequence[Any] | None = None,
        paired_on: Hashable | None = None,
    ) -> pd.Series:
        """Estimate one group's `mean` less another's.

        Parameters
        ----------
        by, groups, paired_on
            As for `LabelFit.rate_difference`.

        Returns
        -------
        pandas.Series
            ``difference``, ``lower`` and ``upper``, with ``attrs["assumes"]`` as for `mean`.
        """
        return self._means.difference(by, groups, paired_on)

    def sample_gold(self, n: int, *, seed: Seed = None, by: Hashable | None = None) -> pd.DataFrame:
        """Draw the items to have checked, spread over their qualities and any groups.

        Parameters
        ----------
        n : int
            How many items. About 100 serve well.
        seed : int, optional
            The fit's own seed by default.
        by : str, optional
            A covariate whose groups, such as systems, get equal numbers.

        Returns
        -------
        pandas.DataFrame
            By item, its ``chance`` of having been drawn: read the answers with ``gold=`` and
            ``gold_chance=plan["chance"]``. Any items that have gold already follow the `n` new
            ones, marked ``known``.
        """
        predicted = self._raters_quality if self._gold is None else self._gold["plain"]
        seed = self.seed if seed is None else seed
        return sampling.sample_gold(self._reviews, predicted, n, seed=seed, by=by)

    def explain(
        self,
        item: Hashable | None = None,
        k: Quota = None,
        *,
        anonymize: bool = False,
        lottery_seed: int | None = None,
        **conditions: Unpack[Conditions],
    ) -> str:
        """Explain the fit in plain words, or one item's result in words fit for its author.

        Parameters
        ----------
        item : optional
            The item whose scores, corrections, weights and shrinkage to set out. Without one, the
            text says which rule was used, and whether calibration matters here.
        k, **conditions
            As for `select`. They add the decision on the item, and its distance to the cut.
        anonymize : bool
            Whether to withhold the raters' names. No other item is ever named.
        lottery_seed : int, optional
            Tells the result of the `lottery` with this seed instead.

        Returns
        -------
        str
        """
        terms = optional_terms(self.data, k, conditions, lottery_seed)
        if item is None:
            if terms:
                raise DataError("Name the item whose result is to be explained.")
            return self._explain_fit()
        data, at = self._reviews, position(self.data.items, item)
        spec, quality, note = explain.number_format(data.score), self._quality, self._gold_note
        own = slice(*data.item_start[at : at + 2])
        given = {"rater": data.raters[data.rater[own]].astype(object), "score": data.score[own]}
        flag, readings = self._flags[data.rater[own]], self._readings.iloc[own]
        doubt = np.where((flag == "") & self._mistaken[own], "slip", flag)
        reviews = pd.DataFrame(given, readings.index)
        reviews = reviews.assign(doubt="") if note else reviews.join(readings).assign(doubt=doubt)
        averaged = self.data.criteria is not None and not self.data.has_overall
        estimate = explain.describe_estimate(self.items, at, data, spec, self.ci_prob)
        if self.criteria is not None:
            estimate += explain.describe_criteria(self.criteria.iloc[at], spec)
        if terms:
            decision = self._decide(terms)
            cut = describe_standing(decision, self._evidence, at, self._sign, lottery_seed, spec)
        else:
            cut = "No number of places or budget was given, so there is no cut to compare it with."
        paragraphs = [
            estimate,
            explain.describe_scores(data, reviews, spec, averaged=averaged, anonymize=anonymize),
            note or explain.describe_shrinkage(reviews, quality[at], quality.mean(), spec),
            cut,
        ]
        return "\n\n".join(paragraphs)

    def reliability(
        self,
        reviews: int | Iterable[int] = range(1, 8),
        k: Quota = None,
        **conditions: Unpack[Conditions],
    ) -> pd.DataFrame:
        """Say how reliable the plain mean of several reviews by random raters would be.

        Parameters
        ----------
        reviews : int or iterable of int
            The numbers of reviews for each item.
        k, **conditions
            As for `select`. They add the overlap of two committees.

        Returns
        -------
        pandas.DataFrame
            By number of reviews. ``reliability`` is the share of the mean's variance that is due to
            the items, and so the correlation of two committees' means. ``overlap`` is the share of
            one committee's selection that a second would also select. A Bayesian fit adds their
            intervals.
        """
        counts = review_counts(reviews)
        stepped = reliability_of_mean(self._variance_shares()[:, 0], counts)
        columns = {"reliability": stepped.mean(axis=0), **self._interval(stepped)}
        if terms := optional_terms(self.data, k, conditions):
            shared = overlaps(stepped, self._evidence, terms, self.seed)
            columns |= {"overlap": shared.mean(axis=0), **self._interval(shared, "overlap_")}
        return pd.DataFrame(columns, index=pd.Index(counts, name="reviews"))

    def next_reviews(
        self,
        k: Quota = None,
        n: int = 20,
        *,
        conflicts: Pairs = None,
        capacity: Capacity = None,
        per_item: int = 1,
        **conditions: Unpack[Conditions],
    ) -> pd.DataFrame:
        """Choose the further reviews that are expected to improve the selection most.

        They go to items that could fall on either side of the cut, from raters whose scores are
        precise and whose use of the scale is well known. It needs a Bayesian fit.

        Parameters
        ----------
        k, **conditions
            As for `select`.
        n : int, default 20
            The number of reviews to ask for.
        conflicts : iterable or DataFrame, optional
            The (item, rater) pairs that must not be asked. Nobody gets an item a second time.
        capacity : int or mapping, optional
            The most further reviews that a rater takes: one number for all, or numbers by rater.
            Otherwise it is one more than an even share, and none for a flagged rater.
        per_item : int, default 1
            The most further reviews of one item.

        Returns
        -------
        pandas.DataFrame
            ``item``, ``rater`` and ``gain``, the most useful first. The gain is how many more of
            the truly best items the selection is then expected to hold.
        """
        data = self._reviews
        self._need_posterior("next_reviews")
        decision = self._decide(read_terms(data, k, **conditions))
        trusted = self._flags == ""
        count = whole_number("n", n, least=1)
        limit = capacities(
            capacity, data.raters, trusted * (-(-count // max(trusted.sum(), 1)) + 1)
        )
        barred = coded_pairs(conflicts, data.items, data.raters, "conflicts").to_numpy()
        item, rater, gain = plan_reviews(
            decision,
            self._evidence,
            error=self._error_variance(),
            capacity=limit,
            barred=np.r_[barred, np.c_[data.item, data.rater]],
            count=count,
            per_item=whole_number("per_item", per_item, least=1),
        )
        return pd.DataFrame({"item": data.items[item], "rater": data.raters[rater], "gain": gain})

    def _explain_fit(self) -> str:
        data, noun = self._reviews, "score" if self.data.questions is None else "review"
        weights = self.weights if self.data.has_overall else None
        sentences = [
            f"{type(self.rule).__name__} was fitted to {counted(len(data), noun)} of "
            f"{counted(data.n_items, 'item')} by {counted(data.n_raters, 'rater')}.",
            self.reason,
            self._gold_note,
            explain.explain_variation(self.variation, data),
            "" if weights is None else explain.describe_weights(weights),
        ]
        return " ".join(filter(None, sentences))

    @property
    def _reviews(self) -> Scores:
        """One score for each review that the rule was given."""
        return self.data.combined

    @property
    def _sign(self) -> int:
        return self.data.sign

    @cached_property
    def _plain_quality(self) -> Floats:
        return group_mean(self._reviews.score, self._reviews.item, self.data.n_items)

    @property
    def _worst_quality(self) -> float:
        return float(self._reviews.options[0 if self._sign > 0 else -1])

    @cached_property
    def _draws(self) -> Floats:
        own = self._summaries["quality"]
        if self._gold is None:
            return own
        return correction.quality_draws(self.data.combined, self._gold, len(own), self.seed)

    @property
    def _raters_quality(self) -> Floats:
        """The quality that raters' curves refer to, which gold has not corrected."""
        return self._quality if self._gold is None else self._mean("quality")

    @cached_property
    def _gold(self) -> Arrays | None:
        """The stage in which any gold, or reference raters, define quality."""
        return gold_stages(self.data, self._summaries["quality"], self.seed).get("gold")

    @property
    def _known_truth(self) -> str:
        """What quality is, if known scores define it."""
        if self._gold is None:
            return ""
        return "the gold score" if self.data.reference is None else "the reference raters' mean"

    @property
    def _gold_note(self) -> str:
        if self._gold is None:
            return ""
        n_known = int(np.isfinite(correction.known_scores(self.data.combined)).sum())
        return (
            f"Quality is {self._known_truth}. It is known for {counted(n_known, 'item')}, and is "
            "predicted for any others by a regression on the raters' scores."
        )

    @cached_property
    def _means(self) -> estimates.Estimator:
        data = self.data.combined
        if self._gold is not None:
            return estimates.means_from_gold(data, self._gold, self.ci_prob)
        harshness = self._summaries.get("harshness", np.zeros((1, data.n_raters)))
        return estimates.means_from_scores(data, self._sign * harshness, self.ci_prob)

    def _standard_error(self, pair: tuple[int, int] | None = None) -> tuple[Any, float] | None:
        if "penalty" not in self._summaries or self._gold is not None:
            return None
        error = self._errors.of_items() if pair is None else self._errors.of_difference(*pair)
        return self._mean("noise")[0] * error, float(self._mean("freedom"))

    @cached_property
    def _errors(self) -> StandardErrors:
        return StandardErrors(self._reviews, self._mean("penalty"), self.seed)

    def _mean(self, name: str) -> Floats:
        return self._summaries[name].mean(axis=0, dtype=float)

    def _columns(self, *names: str) -> dict[str, Floats]:
        """Return the mean and any interval of those of these summaries that the rule has."""
        columns: dict[str, Floats] = {}
        for name in filter(self._summaries.__contains__, names):
            columns |= {name: self._mean(name), **self._interval(self._summaries[name], f"{name}_")}
        return columns

    def _table(self, codes: Codes, index: pd.Index, *names: str) -> pd.DataFrame:
        counts = np.bincount(codes, minlength=len(index))
        return pd.DataFrame({"n": counts, **self._columns(*names)}, index=index)

    @cached_property
    def _shares(self) -> Floats:
        """Draws of the shares of the variance due to items, raters and noise; perhaps none."""
        variance = np.asarray(self._summaries.get("variance", np.zeros((1, 3))), dtype=float)
        variance = variance[(variance.sum(axis=1) > 0) & (np.ptp(self._reviews.score) > 0)]
        return variance / variance.sum(axis=1, keepdims=True)

    def _variance_shares(self) -> Floats:
        if not len(self._shares):
            raise DataError(
                f"{type(self.rule).__name__} does not say how much of the variation in these "
                "scores is noise. Fit them with the default model of bayescal.calibrate."
            )
        return self._shares

    @cached_property
    def _flags(self) -> np.ndarray:
        kind = self._summaries.get("kind")
        return np.full(self.data.n_raters, "") if kind is None else outliers.flags(kind)

    @property
    def _trust(self) -> Floats:
        """By review, the share of its usual weight that it keeps."""
        return self._summaries.get("trust", np.ones(len(self._reviews)))

    @cached_property
    def _mistaken(self) -> Mask:
        """By review, whether it was set aside or its rater is flagged."""
        return (self._trust < outliers.LEAST_TRUST) | (self._flags != "")[self._reviews.rater]

    @cached_property
    def _noise(self) -> Floats:
        return np.maximum(self._mean("noise"), 1e-100)

    @cached_property
    def _spread(self) -> Floats:
        """By rater, the slope of their curve, which is negative if it falls."""
        if "spread" in self._summaries:
            return self._mean("spread")
        if "curves" not in self._summaries:
            return np.ones(self.data.n_raters)
        rise = self._summaries["curves"][:, -1] - self._summaries["curves"][:, 0] + 1e-100
        return rise / np.median(np.abs(rise))

    def _read_curves(self, rater: Codes, quality: Floats) -> Floats:
        """Return what each `rater` is expected to give at each `quality`, beyond the grid too."""
        grid, values = self.curves.columns.to_numpy(), self.curves.to_numpy()
        if not np.ptp(grid):
            return values[rater, 0] + np.zeros_like(quality)
        left = np.clip(np.searchsorted(grid, quality) - 1, 0, len(grid) - 2)
        along = (quality - grid[left]) / np.maximum(np.diff(grid)[left], 1e-9 * np.ptp(grid))
        return values[rater, left] + along * (values[rater, left + 1] - values[rater, left])

    @cached_property
    def _readings(self) -> pd.DataFrame:
        """By review, any ``correction`` of its score, and any ``weight`` within its item."""
        data, summaries = self._reviews, self._summaries
        readings = pd.DataFrame(index=range(len(data)))
        if "harshness" not in summaries:
            return readings
        quality, spread = self._raters_quality[data.item], self._spread[data.rater]
        surprise = data.score - self._read_curves(data.rater, quality)
        own = quality + np.sign(spread) * surprise - data.score
        readings["correction"] = summaries.get("correction", own)
        if "noise" in summaries:
            counts = self._trust * (1 - summaries.get("copied", 0.0)) + 1e-12
            weight = counts * (np.abs(spread) + 1e-12) / self._noise[data.level] ** 2
            readings["weight"] = weight / np.bincount(data.item, weight)[data.item]
        return readings

    def _error_variance(self) -> Floats:
        """By rater, the variance of what a new score would say about quality."""
        data, summaries = self._reviews, self._summaries
        if "noise" in summaries:
            noise = self._noise[data.level] ** 2
            error = group_mean(noise, data.rater, data.n_raters)
        else:
            # The model gives no noise, but scores scatter about quality by definition.
            scatter = (data.score - self._raters_quality[data.item]) ** 2
            error = np.full(data.n_raters, (scatter + self._draws.var(axis=0)[data.item]).mean())
        if "harshness" in summaries:
            error = error + summaries["harshness"].var(axis=0)
        # A narrow range tells less. A wide one often stretches the noise too, so it earns nothing.
        return error / np.clip(np.abs(self._spread), 0.01, 1) ** 2


class BayesianScoreFit(ScoreFit, BayesianFit):
    """A `ScoreFit` with real probabilities, the posterior behind them, and what was odd."""

    rule: ScoreModel

    def __init__(self, data: Scores, rule: ScoreModel, posterior: Posterior, seed: int) -> None:
        super().__init__(data, rule, posterior.summaries, seed)
        self.posterior = posterior

    @cached_property
    def borrowed(self) -> pd.Series:
        """By item, the points of its quality that come from the other items of its raters.

        It is near 0 if items were dealt out at random, and 0 under a model that assumes so.
        """
        points = self._summaries.get("borrowed", np.zeros(self.data.n_items))
        return pd.Series(points, self.data.items, name="borrowed", copy=True)

    def surprises(self, below: float = 0.01) -> pd.DataFrame:
        """List the scores that the other scores did not lead one to expect, oddest first.

        Where the draws cannot show an item's rank without a score, this fits the model again.

        Parameters
        ----------
        below : float, default 0.01
            List those whose ``p`` is less than this, which may be up to 0.05. About this share of
            honest scores is listed by chance.

        Returns
        -------
        pandas.DataFrame
            ``item``, ``rater`` and ``score``; ``expected``, from that rater given all other scores;
            ``p``, the chance of a careful score as far out; and ``rank_without``, the item's rank
            if the score is left out, or NaN if the model cannot be fitted again. With criteria,
            ``question`` names the score, which may be odd beside the rest of its own review; it is
            empty where a whole review is odd, and is left out.
        """
        if not isinstance(below, Real) or not 0 < float(below) <= outliers.MOST_P:
            raise DataError(
                f"below must be a number above 0 and up to {outliers.MOST_P}, not {below!r}."
            )
        odd = self._outliers.surprises(below, refit=self._gold is None)
        return odd.filter(self._odd_columns).reset_index(drop=True)

    def add_log_prior(self) -> "xr.DataTree":
        """Add the log priors to `idata`, each under the name that ``priors=`` knows it by."""
        found, priors = super().add_log_prior()["log_prior"].to_dataset(), self.rule.default_priors
        # A table has taken the prior's name, so the free variable has a longer one.
        names = {f"base_{name}": name for name in priors if name not in found}
        self.idata["log_prior"] = found.rename({k: v for k, v in names.items() if k in found})
        return self.idata

    def _odd_scores(self, terms: Terms | None, *, ranks: bool = True) -> pd.DataFrame:
        """Return the `surprises` for a page, marked as ``set_aside`` and as ``decisive``."""
        own = self._gold is None
        odd = self._outliers.of_unflagged(outliers.LISTED, refit=ranks and own)
        marks = {"set_aside": own and odd.index.isin(self._outliers.slips.index), "decisive": False}
        if terms is not None and own:
            decisive = self._outliers.decisive(self._decide(terms).outcome["selected"], terms.track)
            marks["decisive"] = odd.index.isin(decisive.index)
        return odd.filter(self._odd_columns).assign(**marks).reset_index(drop=True)

    @property
    def _odd_columns(self) -> list[str]:
        # The ranks are the model's own, which known scores overrule.
        ranks = ["rank_without"] if self._gold is None else []
        return ["item", "rater", "question", "score", "expected", "p", *ranks]

    @cached_property
    def _outliers(self) -> outliers.Outliers:
        return outliers.Outliers(self)

    @property
    def _knows_noise(self) -> bool:
        return self._summaries.keys() >= {"noise", "harshness"}

    def _findings(self) -> list[Finding]:
        data, found = self._reviews, list[Finding]()
        if self._gold is None:  # known scores decide whom to believe
            found += outliers.rater_findings(self._flags, data.raters)
            found += self._outliers.findings()
        found += checks.design_findings(data, self.rule._tracks(self._sampled_data))
        found += checks.borrowing_findings(self.borrowed.to_numpy(), self._mean("quality"))
        if "variance" in self._summaries:
            found += checks.agreement_findings(data, self._mean("variance"))
        return found

    def _warn_of_selection(self, table: pd.DataFrame, terms: Terms) -> None:
        if self._gold is not None or not self._knows_noise:
            return
        if len(odd := self._outliers.decisive(table["selected"], terms.track)):
            opening = f"The selection turns on {counted(len(odd), 'odd score')}."
            advice = "Check with the rater before deciding."
            warn(str(outliers.describe("decisive", opening, odd, advice)), ResultWarning)

    @property
    def _reviews(self) -> Scores:
        return self._sampled_data.combined

    @cached_property
    def _gold(self) -> Arrays | None:
        return self.stages.get("gold")

    @cached_property
    def _twins(self) -> Codes:
        if self._gold is not None:
            return np.arange(self.data.n_items)
        return self.rule._twins(self._sampled_data)

    @cached_property
    def _outputs(self) -> tuple[Arrays, Dims]:
        """What the tables show, at each draw. That needs no equations, so old files have it too."""
        posterior, (chains, length) = self.posterior, self.posterior.shape
        dims: Dims = {"harshness": ("rater",), "spread": ("rater",), "noise": ("level",)}
        dims |= {"weight": ("criterion",), "rater_sd": ("criterion",)}
        if "noise" in posterior.draws and not posterior.outdated:  # the user's own variable
            del dims["noise"]
        found = {
            name: values.reshape(chains, length, -1)
            for name in dims
            if len(values := self._summaries.get(name, np.zeros(0))) == chains * length
        }
        if self._gold is not None:
            draws = self._draws.reshape(chains, -1, self.data.n_items)
            found["quality"], dims["quality"] = draws[:, :: posterior.step], ("item",)
        return found, {name: dims[name] for name in found}

    def _check_predictions(self, rng: np.random.Generator) -> Diagnosis:
        data, reviews, shares = self._sampled_data, self._reviews, np.ones(1)
        if data.questions is not None:
            last = np.arange(len(data.questions)) == len(data.questions) - 1
            shares = (last if data.has_overall else self._mean("weight"))[data.question]
        # What was found to be a mistake has been said already, and must not fail every check.
        slipped = 1 - self._summaries.get("slip", np.zeros(len(data))) < outliers.LEAST_TRUST
        shares = shares * ~(self._mistaken | (np.bincount(data.review, slipped) > 0))[data.review]
        changes = (shares * (new - data.score) for new in self._replicas(checks.REPLICAS, rng))
        replicas = (reviews.score + np.bincount(data.review, change) for change in changes)
        return checks.check_replicas(reviews, replicas, self.ci_prob)

    def _replicas(self, count: int, rng: np.random.Generator) -> Iterator[Floats]:
        """Yield the scores simulated anew under `count` evenly spaced draws."""
        data, rule, draws = self._sampled_data, self._current_rule, self.posterior.repeated(count)
        if rule._built_in:
            replicas = rule._replicas(data, draws, rng)
        else:
            scores = self._observed_scores()
            replicas = map(scores.to_scores, self._simulate_at(draws, rng)[scores.name])
        options, discrete = data.options, is_discrete(data)
        return (options[bin_of(options, values)] if discrete else values for values in replicas)

    def _observed(self) -> tuple[Arrays, Mapping[str, tuple[str, ...]]]:
        if self.posterior.observed:
            return super()._observed()
        return {"score": self._sampled_data.score}, {"score": ("rating",)}

    def _observed_scores(self) -> ObservedScores:
        data = self._sampled_data
        return ObservedScores(data, labelled(self.posterior, self.model, data).observed)

    def _log_likelihood(self) -> "xr.Dataset":
        name, rule, draws = "score", self._current_rule, self.posterior.points()
        if rule._built_in:
            rows = rule._log_likelihoods(self._sampled_data, draws)
        else:
            scores = self._observed_scores()
            name, rows = scores.name, scores.log_likelihoods(self.model, draws)
        dims = self._observed()[1].get(name, ("rating",))
        return self._dataset({name: self.posterior.stacked(rows)}, {name: dims})


#: A fit of several criteria is a `BayesianScoreFit` whose ``criteria`` and ``weights`` are tables.
CriteriaFit = BayesianScoreFit
