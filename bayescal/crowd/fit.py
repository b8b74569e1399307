"""What every fit of labels offers, whether a point estimate or a posterior."""

import warnings
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayescal.core.errors import DataError, ResultWarning, warn
from bayescal.core.types import Codes, Floats
from bayescal.core.validation import whole_number
from bayescal.crowd import raters as rater_tables
from bayescal.crowd.answers import Answers
from bayescal.crowd.batches.fit import Batches
from bayescal.crowd.checks.near_copies import Copy, near_copies, warn_of_copies
from bayescal.crowd.gold.rates import Rates
from bayescal.crowd.later import recode
from bayescal.crowd.votes import gold_codes, leaders
from bayescal.data import Labels
from bayescal.data.labels import NO_GOLD
from bayescal.inference.rules import Rule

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
        return self._fit._classify(self.data, self._rater, self._level)

    def _settle_ties(self, candidates: NDArray[np.bool_]) -> NDArray[np.bool_]:
        return self._fit._prefer(candidates, self.data, self._level)


#: Sole labels are overruled without a warning on up to this share of the items.
_NOTABLE_SHARE = 0.05


class LabelFit(Rates, Batches):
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

    def __init__(self, data: Labels, rule: Rule, seed: int) -> None:
        self.data, self.rule, self.seed = data, rule, seed

    @cached_property
    def raters(self) -> pd.DataFrame:
        """A row for each rater.

        ``n`` counts their labels. ``accuracy`` has a 90% interval from ``lower`` to ``upper``;
        under a rule that does not tell raters apart it is their agreement with the answers.
        ``flag`` is ``"spammer"`` if their labels say next to nothing about the class,
        ``"backwards"`` if they point away from it, and otherwise empty. ``copy_of`` names a
        rater whose labels theirs nearly repeat. With gold, ``n_gold`` counts their labels on
        gold items and ``gold_accuracy`` is the share of those that are right.
        """
        data = self.data
        table = rater_tables.accuracy_table(data.rater, data.raters, self._rater_accuracy())
        table["flag"] = rater_tables.flags(data, self._reference())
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

    def predict(self, new_labels: Any) -> Prediction:
        """Answer new items with what the fit has learned, without refitting.

        Parameters
        ----------
        new_labels : Labels, DataFrame or path
            Labels in the fitted classes. A rater who was not in the fit counts as a typical
            one of their level. An item is judged on these labels alone, whatever its id.

        Returns
        -------
        Prediction
            With ``labels``, ``proba``, ``items`` and ``decide``, as on a fit.
        """
        return Prediction(self, *recode(new_labels, self.data))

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
        open_items = np.flatnonzero(gold_codes(data) == NO_GOLD)
        proba = self._proba[open_items]
        gain = _gain_of_a_label(proba, confusions, n)
        n_labels = np.diff(data.item_start)[open_items]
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
                refit = self.rule.fit(replace(data, gold=hidden), seed=self.seed)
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

    def _agreement(self, group: Codes, size: int) -> Floats:
        right = self._belief[self.data.item, self.data.label]
        return rater_tables.share_with_interval(right, group, size)

    def _rater_accuracy(self) -> Floats:
        """Return rows of accuracy, lower and upper bound."""
        return self._agreement(self.data.rater, self.data.n_raters)

    def _level_accuracy(self) -> Floats:
        return self._agreement(self.data.level, self.data.n_levels)

    def _confusions(self, raters: Codes) -> Floats:
        """Return the confusion matrices of some raters, given in rising order."""
        return rater_tables.counted_confusions(self.data, self._belief, raters)

    @cached_property
    def _copies(self) -> list[Copy]:
        """The near copies among the raters, of which the first search warns."""
        copies = near_copies(self.data)
        warn_of_copies(copies, self.data)
        return copies

    def _warn_of_overruled_unanimity(self) -> None:
        data = self.data
        support = self._votes[np.arange(data.n_items), self.codes]
        n_labels = np.diff(data.item_start)
        against = (support == 0) & (gold_codes(data) == NO_GOLD)
        if (sole := (against & (n_labels == 1)).sum()) > _NOTABLE_SHARE * data.n_items:
            warn(
                f"The answer overrules an item's only label on {sole:,} of {data.n_items:,} items. "
                "That is a guess unless many other items have several labels, or gold. Look at "
                "the rows of fit.items marked overruled, and consider second labels for them.",
                ResultWarning,
            )
        unopposed = np.flatnonzero(against & (n_labels > 1))
        items = data.items[unopposed[self._votes[unopposed].max(axis=1) == n_labels[unopposed]]]
        if len(items):
            warn(
                f"The answer overrules a unanimous vote on {len(items):,} of {data.n_items:,} "
                f"items, such as {items[:3].tolist()}: their raters seem unreliable, or the "
                "class rare. Look at the rows of fit.items marked overruled, and at fit.raters.",
                ResultWarning,
            )

    def _title(self) -> str:
        return type(self.rule).__name__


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
