"""What every fit of labels offers, whether a point estimate or a posterior."""

import inspect
import warnings
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayescal.core.errors import DataError, ResultWarning, warn
from bayescal.core.types import Codes, Floats, Mask, Seed
from bayescal.core.validation import CI_PROB, whole_number
from bayescal.core.wording import option
from bayescal.crowd import raters as rater_tables
from bayescal.crowd.answers import Answers
from bayescal.crowd.copies import Copy, near_copies
from bayescal.crowd.findings import copying, overruled
from bayescal.crowd.known import for_first_stage, known_answers, laid_out, settle
from bayescal.crowd.mixture import categorical
from bayescal.crowd.new_labels import recode
from bayescal.crowd.periods import by_period
from bayescal.crowd.sensitivity import Groups, Measure, by_rater
from bayescal.crowd.votes import gold_codes, leaders, pin_gold
from bayescal.data import Labels
from bayescal.data.labels import NO_GOLD
from bayescal.gold import estimates, sampling
from bayescal.inference.findings import Finding
from bayescal.inference.rules import Fit, Rule

#: Rates and counts average over so many draws of the items' probabilities, or of their classes.
ITEM_DRAWS = 60
_CONFUSION_DRAWS = 1000
_GOLD_FOLDS = 5
# The next label's author is represented by this many draws from the labels so far.
_NEXT_RATERS = 40
_BLOCK_VALUES = 2**21


class Prediction(Answers):
    """The answers for new items, with ``labels``, ``proba``, ``items`` and ``decide``."""

    def __init__(self, fit: "LabelFit", data: Labels, rater: Codes, level: Codes) -> None:
        self.data, self.seed = data, fit.seed
        self._fit, self._rater, self._level = fit, rater, level

    def _unpinned(self) -> Floats:
        if not len(self.data):
            return np.empty((0, self.data.n_classes))
        return self._fit._classify(self.data, self._rater, self._level)

    def _unlabelled(self) -> pd.DataFrame | None:
        return self._fit._from_features(self.data)

    def _settle_ties(self, candidates: NDArray[np.bool_]) -> NDArray[np.bool_]:
        return self._fit._prefer(candidates, self.data, self._level)


class LabelFit(Answers, Fit):
    """The result of fitting any rule to labels. Its tables are computed on first use.

    Attributes
    ----------
    data : Labels
        The labels that were fitted.
    rule
        The model or estimator that fitted them.
    seed : int
        The seed of the fit, which also breaks ties.
    """

    data: Labels
    #: Whether the rule tells raters apart, and so has warned of near copies when it was fitted.
    _by_rater: bool = False

    def __init__(self, data: Labels, rule: Rule, seed: int) -> None:
        self.data, self.rule, self.seed = data, rule, seed

    @cached_property
    def raters(self) -> pd.DataFrame:
        """A row for each rater.

        ``n`` counts their labels. ``accuracy`` has an interval from ``lower`` to ``upper``;
        under a rule that does not tell raters apart it is their agreement with the answers.
        ``flag`` is ``"spammer"`` if their labels say next to nothing about the class,
        ``"backwards"`` if they point away from it, and otherwise empty. ``copy_of`` names a
        rater whose labels theirs nearly repeat. With gold, ``n_gold`` counts their labels on
        gold items and ``gold_accuracy`` is the share of those that are right.
        """
        data = self.data
        table = rater_tables.accuracy_table(data.rater, data.raters, self._rater_accuracy())
        table["flag"] = self._flags()
        for finding in [] if self._by_rater else copying(data, self._copies):
            warn(str(finding), ResultWarning)
        twin = np.full(data.n_raters, None)
        for copy in reversed(self._copies):
            twin[copy.first], twin[copy.second] = data.raters[copy.second], data.raters[copy.first]
        table["copy_of"] = pd.Series(twin, index=data.raters, dtype=object)
        return table.assign(**rater_tables.gold_columns(data, data.rater, data.n_raters))

    @cached_property
    def levels(self) -> pd.DataFrame:
        """A row for each level of expertise: ``n``, ``accuracy``, ``lower``, ``upper``."""
        data = self.data
        table = rater_tables.accuracy_table(data.level, data.levels, self._level_accuracy())
        return table.assign(**rater_tables.gold_columns(data, data.level, data.n_levels))

    @cached_property
    def confusion(self) -> pd.DataFrame:
        """Each rater's chance of giving each class (column) under each truth (row).

        ``fit.confusion.loc[rater]`` is one matrix: a posterior mean for a Bayesian fit.
        """
        data = self.data
        return pd.DataFrame(
            self._confusions(np.arange(data.n_raters)).reshape(-1, data.n_classes),
            index=pd.MultiIndex.from_product([data.raters, data.classes], names=["rater", "truth"]),
            columns=data.classes.rename("given"),
        )

    def sensitivity(self, label: Any, by: Hashable | None = None) -> pd.DataFrame:
        """Estimate how often raters give a class to the items that are of it.

        Labels are judged against any gold, and elsewhere against the fit's probabilities.

        Parameters
        ----------
        label
            The class.
        by : str, optional
            A covariate of the raters, the items or the labels, for a row for each of its values.
            The intervals then allow for both the raters and the items being samples.

        Returns
        -------
        pandas.DataFrame
            By rater or by group: ``sensitivity``, with an interval from ``lower`` to ``upper``.
        """
        return self._measured(self._measure("sensitivity", label), by)

    def specificity(self, label: Any, by: Hashable | None = None) -> pd.DataFrame:
        """Estimate how often raters withhold a class from other items, as `sensitivity` does."""
        return self._measured(self._measure("specificity", label), by)

    def sensitivity_difference(
        self, label: Any, *, by: Hashable, groups: Sequence[Any] | None = None
    ) -> pd.Series:
        """Estimate one group's `sensitivity` less another's, with raters and items as samples.

        Parameters
        ----------
        label
            The class.
        by : str
            The covariate that tells the groups apart.
        groups : pair, optional
            The first group and the second. The default is the only two, in their order.

        Returns
        -------
        pandas.Series
            ``difference``, ``lower`` and ``upper``.
        """
        measure = self._measure("sensitivity", label)
        return self._groups(measure, by).difference(groups, self._tails)

    def specificity_difference(
        self, label: Any, *, by: Hashable, groups: Sequence[Any] | None = None
    ) -> pd.Series:
        """Estimate one group's `specificity` less another's, as `sensitivity_difference` does."""
        measure = self._measure("specificity", label)
        return self._groups(measure, by).difference(groups, self._tails)

    def raters_by(self, covariate: Hashable) -> pd.DataFrame:
        """Return each rater's accuracy in each period, and flag those who changed.

        Parameters
        ----------
        covariate : str
            One of the ``covariates=`` that were read, such as a week or a batch.

        Returns
        -------
        pandas.DataFrame
            By rater and period: ``n`` labels, and ``accuracy`` with an interval from ``lower``
            to ``upper``. ``changed`` marks a period that differs from the rater's others by five
            points or more, and by more than chance would give anywhere in the table. Accuracy
            is at the rater's usual mix of classes, so that a change in the mix flags nobody.
        """
        data = self.data

        def classify(kept: Mask) -> Floats:
            return settle(self._classify_kept(kept), data.subset(kept))

        shares = np.tile(self._proba.mean(axis=0), (data.n_items, 1))
        confusions, accuracy = self._confusions(np.arange(data.n_raters)), self._rater_accuracy()[0]
        usual = pin_gold(shares, data)
        return by_period(data, covariate, classify, confusions, accuracy, usual, self._tails)

    def rate(self, label: Any, *, by: Hashable | None = None) -> pd.DataFrame:
        """Estimate the share of items that are truly of one class.

        With random gold the interval holds however bad the raters are. Without it, it comes from
        the posterior. Either way it is for the source of the items, so it allows for their being
        a sample, and for their cluster.

        Parameters
        ----------
        label
            The class.
        by : str, optional
            One of the ``covariates=`` that were read, for a row for each of its values.

        Returns
        -------
        pandas.DataFrame
            ``rate`` with an interval from ``lower`` to ``upper``, for ``n`` items of which
            ``n_gold`` have a known answer. ``worth`` is the number of random gold items that would
            give the same width alone. ``attrs["assumes"]`` says what the interval rests on.
        """
        return self._rates(label).table(by)

    def rate_difference(
        self,
        label: Any,
        *,
        by: Hashable,
        groups: Sequence[Any] | None = None,
        paired_on: Hashable | None = None,
    ) -> pd.Series:
        """Estimate one group's `rate` less another's.

        Parameters
        ----------
        label
            The class.
        by : str
            The covariate that tells the groups apart.
        groups : pair, optional
            The first group and the second. The default is the only two, in their order.
        paired_on : str, optional
            A covariate that items of both groups share, such as the prompt that two systems
            answered. Pairing takes what they have in common out of the interval.

        Returns
        -------
        pandas.Series
            ``difference``, ``lower`` and ``upper``, with ``attrs["assumes"]`` as for `rate`.
        """
        return self._rates(label).difference(by, groups, paired_on)

    def sample_gold(self, n: int, *, seed: Seed = None, by: Hashable | None = None) -> pd.DataFrame:
        """Draw the items to have checked, spread over the predictions and any groups.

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
        predicted = self._without_gold[1] if self.data.gold_is_random else self._proba
        seed = self.seed if seed is None else seed
        return sampling.sample_gold(self.data, predicted, n, seed=seed, by=by)

    def predict(
        self, new_labels: Any = None, *, features: Any = None, classifier: Any = None
    ) -> Prediction:
        """Answer new items with what the fit has learned, without refitting.

        Parameters
        ----------
        new_labels : Labels, DataFrame or path, optional
            Labels in the fitted classes. A rater who was not in the fit counts as a typical
            one of their level. An item is judged on what is given here alone, whatever its id.
        features, classifier : DataFrame or path, optional
            For the new items, if the fit had them. An item then needs no label.

        Returns
        -------
        Prediction
            With ``labels``, ``proba``, ``items`` and ``decide``, as on a fit.
        """
        for name, table in ("features", features), ("classifier", classifier):
            if table is not None and not self._learned_from(name):
                raise DataError(f"This fit learned nothing from {option(name)}, so cannot use it.")
        prediction = Prediction(self, *recode(new_labels, self.data, features, classifier))
        _ = prediction.proba  # so that what cannot be answered is refused here
        return prediction

    def update(self, new_labels: Any, *, seed: Seed = None, **options: Any) -> Any:
        """Fit the old and the new labels together. This fit stays as it is.

        A rule that you named is used again. One that `bayescal.aggregate` chose is chosen afresh.

        Parameters
        ----------
        new_labels : Labels, DataFrame or path
            Labels of new or old items, by new or old raters, with any gold of their own.
        seed : int, optional
            The same seed gives the same fit.
        **options
            As for `bayescal.aggregate`, such as ``draws``, or for `bayescal.read_labels`, such as
            ``gold``. By default the batch is read as the first was.

        Returns
        -------
        fit
            The fit of all the labels.
        """
        return updated(self.data, self, new_labels, seed, options)

    def next_items(self, n: int) -> pd.DataFrame:
        """Return the items where one more label would cut the expected error most.

        The label is taken to come from a random rater, in proportion to their work so far.
        Items whose answer no one label could change follow, the least sure first.

        Parameters
        ----------
        n : int
            How many items to return, at most. Gold items are left out.

        Returns
        -------
        pandas.DataFrame
            Rows of `items`, best first, with ``gain``: the expected fall in the item's chance
            of being wrong.
        """
        whole_number("n", n, least=1)
        data, rng = self.data, np.random.default_rng(self.seed)
        quantiles = (np.arange(_NEXT_RATERS) + 0.5) / _NEXT_RATERS
        by_accuracy = np.argsort(self._agreement(data.rater, data.n_raters)[0][data.rater])
        chosen = data.rater[by_accuracy[(quantiles * len(data)).astype(int)]]
        raters, repeats = np.unique(chosen, return_counts=True)
        confusions = self._confusions(raters) * (repeats / _NEXT_RATERS)[:, None, None]
        open_items = np.delete(
            np.arange(len(self.items)), np.flatnonzero(gold_codes(data) != NO_GOLD)
        )
        proba = self._answered[1][open_items]
        gain = _gain_of_a_label(proba, confusions, n)
        n_labels = self.items["n"].to_numpy()[open_items]
        keys = (rng.random(len(proba)), n_labels, proba.max(axis=1).round(12), -gain)
        best = np.lexsort(keys)[:n]
        return self.items.iloc[open_items[best]].assign(gain=gain[best])

    @cached_property
    def held_out(self) -> pd.DataFrame:
        """The class probabilities of the gold items, each from a fit that lacked its gold.

        The rule is refitted up to five times, each with a fifth of the gold hidden. Where
        the gold is random only its correction is, up to ten times.
        """
        data, gold = self.data, gold_codes(self.data)
        known = np.flatnonzero(gold != NO_GOLD)
        if not len(known):
            raise DataError("These labels have no gold answers. Read them with gold= (--gold).")
        return pd.DataFrame(self._held_out(known), data.items[known], data.classes)

    def _held_out(self, known: Codes) -> Floats:
        data, gold = self.data, gold_codes(self.data)
        fold = np.random.default_rng(self.seed).permutation(len(known)) % _GOLD_FOLDS
        proba = np.empty((len(known), data.n_classes))
        for number in np.unique(fold):
            hidden = gold.copy()
            hidden[known[fold == number]] = NO_GOLD
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", ResultWarning)
                refit = self.rule.fit(replace(data, gold=hidden, gold_chance=None), seed=self.seed)
            proba[fold == number] = refit._proba[known[fold == number]]
        return proba

    def check_gold(self) -> pd.Series:
        """Score the `held_out` probabilities against gold, beside the plain vote.

        Returns
        -------
        pandas.Series
            ``n`` gold items; the ``accuracy`` and ``vote_accuracy`` on them, a tie earning its
            share; ``expected_accuracy``, which the probabilities claim; ``log_loss``; ``brier``.
        """
        proba, gold = self.held_out.to_numpy(), gold_codes(self.data)
        truth = gold[gold != NO_GOLD, None] == np.arange(self.data.n_classes)

        def accuracy(scores: NDArray[Any]) -> float:
            best = leaders(scores)
            return float((best[truth] / best.sum(axis=1)).mean())

        return pd.Series(
            {
                "n": len(proba),
                "accuracy": accuracy(proba),
                "vote_accuracy": accuracy(self._votes[gold != NO_GOLD]),
                "expected_accuracy": proba.max(axis=1).mean(),
                "log_loss": -np.log(np.maximum(proba[truth], 1e-12)).mean(),
                "brier": ((proba - truth) ** 2).sum(axis=1).mean(),
            }
        )

    def _classify(self, labels: Labels, rater: Codes, level: Codes) -> Floats:
        """Return class probabilities for `labels`, whose sources are coded as in the fit."""
        raise NotImplementedError

    def _classify_kept(self, kept: Mask) -> Floats:
        """Return class probabilities from some of the fitted labels alone, without any gold."""
        part = replace(self.data.subset(kept), gold=None)
        return self._classify(part, self.data.rater[kept], self.data.level[kept])

    def _learned_from(self, table: str) -> bool:
        """Say whether the fit has used the items' ``"features"``, or their ``"classifier"``."""
        return False

    def _from_features(self, labels: Labels) -> pd.DataFrame | None:
        """Return the probabilities of the items that `labels` has features for, but no label."""
        return None

    def _unlabelled(self) -> pd.DataFrame | None:
        return self._from_features(self.data)

    def _prefer(self, candidates: NDArray[np.bool_], labels: Labels, level: Codes) -> Any:
        """Narrow the best classes of the items of `labels` by the rule's own preference."""
        return candidates

    def _unpinned(self) -> Floats:
        return self._classify(self.data, self.data.rater, self.data.level)

    def _settle_ties(self, candidates: NDArray[np.bool_]) -> NDArray[np.bool_]:
        return self._prefer(candidates, self.data, self.data.level)

    @property
    def _belief(self) -> Floats:
        """What the fit takes each item's class to be when it judges the raters."""
        return self._proba

    def _reference(self) -> Floats | None:
        """Return probabilities in which a useless rater has no say, if the fit has them."""
        return None

    def _flags(self) -> NDArray[np.str_]:
        return rater_tables.flags(self.data, self._reference())

    def _agreement(self, group: Codes, size: int) -> Floats:
        right = self._belief[self.data.item, self.data.label]
        return rater_tables.share_with_interval(right, group, size, self._tails)

    def _rater_accuracy(self) -> Floats:
        """Return rows of accuracy, lower and upper bound."""
        return self._agreement(self.data.rater, self.data.n_raters)

    def _level_accuracy(self) -> Floats:
        return self._agreement(self.data.level, self.data.n_levels)

    def _confusions(self, raters: Codes) -> Floats:
        """Return the confusion matrices of some raters, given in rising order."""
        return rater_tables.counted_confusions(self.data, self._belief, raters)

    def _confusion_draws(self, count: int) -> Iterator[Floats]:
        """Yield about `count` draws of every rater's matrix."""
        rng = np.random.default_rng(self.seed)
        return rater_tables.confusion_draws(self.data, self._belief, self._truths, count, rng)

    def _proba_draws(self, count: int) -> Iterator[Floats]:
        """Yield the probabilities of the items under each of up to `count` posterior draws."""
        return iter([self._belief] * count)

    @cached_property
    def _truths(self) -> Codes:
        """Draws of the items' classes, shaped ``(draw, item)``."""
        rng, size = np.random.default_rng(self.seed), self.data.n_items
        return np.array(
            [categorical(p, size, rng) for p in self._proba_draws(ITEM_DRAWS)], np.int32
        )

    def _measure(self, name: str, label: Any) -> Measure:
        return Measure(name, estimates.class_code(self.data, label))

    def _measured(self, measure: Measure, by: Hashable | None) -> pd.DataFrame:
        if by is not None and (by != "rater" or by in self.data.covariates):
            return self._groups(measure, by).table(self._tails)
        data, draws = self.data, self._confusion_draws(_CONFUSION_DRAWS)
        confusions = self._confusions(np.arange(data.n_raters))
        return by_rater(data, measure, self._belief, confusions, draws, self._tails)

    def _groups(self, measure: Measure, by: Hashable) -> Groups:
        return Groups(self.data, measure, by, self._belief, self._truths)

    def _rates(self, label: Any) -> Any:
        data, known = self.data, known_answers(self.data)
        if not data.gold_is_random:
            return self._rates_from_posterior(label, known)
        return estimates.rates_from_gold(data, label, known, *self._without_gold, self.ci_prob)

    def _rates_from_posterior(self, label: Any, known: Floats) -> Any:
        raise DataError(
            f"{self._title()} has no posterior to give a rate its interval. Fit a Bayesian model, "
            f"or give gold for a random sample of the items, with {option('gold_is_random')}."
        )

    @cached_property
    def _without_gold(self) -> tuple[Floats, Floats]:
        """Probabilities that owe nothing to each item's own known answer, and nothing to any."""
        first = self.rule.fit(for_first_stage(self.data), seed=self.seed)
        proba = laid_out(first._proba, first.data, self.data)
        return proba, proba

    @cached_property
    def _copies(self) -> list[Copy]:
        return near_copies(self.data)

    def _findings(self) -> list[Finding]:
        return overruled(self.data, self._votes, self.codes[: self.data.n_items])

    def _title(self) -> str:
        return type(self.rule).__name__


def updated(data: Labels, fit: LabelFit, source: Any, seed: Seed, options: dict[str, Any]) -> Any:
    """Fit `data` and a new batch together, in the way that `fit` was made."""
    from bayescal.crowd.aggregate import aggregate
    from bayescal.io import read_labels
    from bayescal.io.batches import join

    keywords = inspect.signature(read_labels).parameters
    reading = {name: value for name, value in options.items() if name in keywords}
    fitting = {name: value for name, value in options.items() if name not in keywords}
    # A rule that was chosen for the data is chosen afresh, but keeps its formulas.
    formulas = getattr(fit.rule, "_formulas", {})
    usual = formulas if fit.reason else {"model": fit.rule}
    usual = usual | ({} if fit.ci_prob == CI_PROB else {"ci_prob": fit.ci_prob})
    return aggregate(join(data, source, **reading), seed=seed, **usual | fitting)


def _gain_of_a_label(proba: Floats, confusions: Floats, n: int) -> Floats:
    """Return the expected rise in each item's top probability; 0 if it cannot be among `n` best.

    `confusions` is weighted by each rater's chance of giving the label.
    """
    sure = proba.max(axis=1)
    order = np.argsort(sure)
    gain = np.zeros(len(proba))
    step = max(1, _BLOCK_VALUES // confusions[:, 0].size)
    for start in range(0, len(order), step):
        block = order[start : start + step]
        # No label gains more than the doubt that remains.
        if (gain > 1 - sure[block[0]]).sum() >= n:
            break
        best = np.zeros((len(block), *confusions[:, 0].shape))
        for truth in range(proba.shape[1]):
            np.maximum(best, proba[block, truth, None, None] * confusions[:, truth], out=best)
        gain[block] = best.sum(axis=(1, 2)) - sure[block]
    return np.maximum(gain, 0).round(12)
