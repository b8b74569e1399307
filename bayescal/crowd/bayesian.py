"""The fit of a Bayesian label model, and the stages that lead from its posterior to its answers."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from bayescal.core.errors import DataError, ResultWarning, warn
from bayescal.core.types import Arrays, Codes, Floats, Mask
from bayescal.crowd import calibration, features, findings
from bayescal.crowd import raters as rater_tables
from bayescal.crowd.calibration import Inputs
from bayescal.crowd.copies import Copy, near_copies
from bayescal.crowd.dependence import Dependence, measure_dependence
from bayescal.crowd.fit import ITEM_DRAWS, LabelFit
from bayescal.crowd.known import known_answers, laid_out, settle, truth_decides
from bayescal.crowd.mixture import UNSEEN, Evidence, Given, Mixtures, affordable_draws, averager
from bayescal.crowd.observe import DIMS, NAME, padded, unpadded
from bayescal.crowd.predictive import check_predictions
from bayescal.crowd.votes import gold_codes, softmax, some_items
from bayescal.data import Labels
from bayescal.data.labels import NO_GOLD
from bayescal.gold import estimates
from bayescal.inference import BayesianFit, Diagnosis, Posterior
from bayescal.inference.findings import Finding
from bayescal.inference.fit import Dims

if TYPE_CHECKING:
    import xarray as xr

    from bayescal.crowd import LabelModel

# Two chains contradict each other on an item if this much probability lies on other classes.
_CONTRADICTION = 0.6
_CONTRADICTED_SHARE = 0.05
_DRAWS_PER_CHAIN = 16
#: Dependence is measured on a sample of the items with about so many labels times classes.
_MEASURED_VALUES = 200_000
#: From this strength of the calibration, a panel's consensus is warned of.
_NOTABLE_STRENGTH = 2 / 3
#: The dimension of all the raters, where the model's ``rater`` lacks the reference raters.
_EVERY_RATER = "every_rater"


class BayesianLabelFit(LabelFit, BayesianFit):
    """A fit of labels with a posterior: all of `LabelFit`, with draws, checks and storage.

    Its `stages` lead from the posterior to the tables. ``"features"`` gives each item a prior,
    ``"calibration"`` allows for what the model gets wrong, and ``"accuracy"`` counts the raters'
    labels against known answers. The model never sees random gold, or reference raters.
    """

    rule: "LabelModel"

    def __init__(self, data: Labels, rule: "LabelModel", posterior: Posterior, seed: int) -> None:
        super().__init__(data, rule, seed)
        self.posterior = posterior

    # What the model says.

    def _mixtures(self, kept: Mask | slice = slice(None)) -> Mixtures:
        """Return the mixtures for the sampled ratings, or for those of them that are `kept`."""
        return self.rule._mixtures(self._sampled_data, self.posterior, kept)

    @cached_property
    def _sampled_rater(self) -> Codes:
        """Each rater's code in the model, or -1. The last entry serves a rater who is new."""
        return np.append(self._sampled_data.raters.get_indexer(self.data.raters), UNSEEN)

    def _heard(self, rater: Codes) -> Mask:
        """Mark the raters, by their codes in the fit, who are not the reference."""
        return (rater == UNSEEN) | (self._sampled_rater[rater] != UNSEEN)

    @cached_property
    def _uncalibrated(self) -> Floats:
        """The model's own probabilities of the sampled items."""
        proba = np.asarray(self.posterior.summaries["proba"], dtype=float)
        return proba / proba.sum(axis=1, keepdims=True)

    def _from_labels_alone(self, kept: Mask) -> Floats:
        """Return the model's probabilities from some of the sampled ratings, without any gold."""
        return self._mixtures(kept).proba(_bare(self._sampled_data, kept), most=100)

    @cached_property
    def _by_rater(self) -> bool:  # type: ignore[override]
        return truth_decides(self.data) or self._mixtures(slice(1)).by_rater

    # What the stages make of it.

    @property
    def _calibration(self) -> Arrays:
        return self.stages.get("calibration", {})

    @cached_property
    def _inputs(self) -> Inputs:
        data, stage = self.data, self.stages.get("features")
        proba = laid_out(self._uncalibrated, self._sampled_data, data)
        evidence = stage["evidence"][: data.n_items] if stage else None
        return self._given(data, data.rater, proba, evidence)

    def _given(
        self, labels: Labels, rater: Codes, proba: Floats, evidence: Floats | None
    ) -> Inputs:
        every_repeat = "every_repeat" in self._calibration
        return Inputs(labels, rater, self._heard(rater), proba, evidence, every_repeat)

    def _unpinned(self) -> Floats:
        stage = self._calibration
        return (
            stage["predicted"]
            if "predicted" in stage
            else calibration.calibrated(stage, self._inputs)
        )

    def _classify(self, labels: Labels, rater: Codes, level: Codes) -> Floats:
        proba, evidence = self._uncalibrated[:0], self._evidence(labels)
        if (heard := self._heard(rater)).any():
            part = _bare(labels, heard)
            given = Given(part.item, self._sampled_rater[rater[heard]], level[heard], part.label)
            mixtures = self.rule._new_mixtures(self._sampled_data, self.posterior, given)
            proba = mixtures.proba(part, most=1000)
        return self._staged(
            labels, rater, proba, None if evidence is None else evidence[: labels.n_items]
        )

    def _classify_kept(self, kept: Mask) -> Floats:
        data, evidence = self.data, self._inputs.features
        sampled = kept[self._inputs.heard]
        proba = self._from_labels_alone(sampled) if sampled.any() else self._uncalibrated[:0]
        evidence = None if evidence is None else evidence[np.unique(data.item[kept])]
        return self._staged(_bare(data, kept), data.rater[kept], proba, evidence)

    def _staged(
        self, labels: Labels, rater: Codes, first: Floats, evidence: Floats | None
    ) -> Floats:
        """Apply the stages to the model's probabilities of the items that have a heard label."""
        heard, proba = self._heard(rater), np.tile(self._usual, (labels.n_items, 1))
        proba[np.unique(labels.item[heard])] = first
        inputs = self._given(labels, rater, proba, evidence)
        proba = calibration.calibrated(self._calibration, inputs)
        reference = np.bincount(labels.rater, ~heard, labels.n_raters) > 0
        return settle(proba, replace(labels, gold=None, reference=reference))

    @cached_property
    def _usual(self) -> Floats:
        return self._uncalibrated.mean(axis=0)

    def _learned_from(self, table: str) -> bool:
        return "features" in self.stages and getattr(self.data, table) is not None

    def _evidence(self, labels: Labels) -> Floats | None:
        """Return the log odds that their features add to the items that `labels` answers."""
        if not (stage := self.stages.get("features")):
            return None
        return (
            stage["evidence"]
            if labels is self.data
            else features.evidence_of(stage, self.data, labels)
        )

    def _from_features(self, labels: Labels) -> pd.DataFrame | None:
        items = features.answered_items(labels)[labels.n_items :]
        if not len(items) or (evidence := self._evidence(labels)) is None:
            return None
        shares = np.log(self._usual + np.finfo(float).eps)
        return pd.DataFrame(softmax(shares + evidence[labels.n_items :]), items)

    @property
    def _believed_stage(self) -> Arrays:
        """The part of the calibration by which raters are judged, and rates are estimated.

        Without random gold it only tempers single answers, and would bias a mean of many. Earlier
        releases' kept the class shares by a ``floor``, and their fits keep their rates.
        """
        stage = self._calibration
        if calibration.is_updated(stage) or "floor" in stage:
            return stage
        return {name: value for name, value in stage.items() if name == "feature_discount"}

    @cached_property
    def _belief(self) -> Floats:
        if (stage := self._believed_stage) is self._calibration:
            return self._proba
        return settle(calibration.calibrated(stage, self._inputs), self.data)

    def _proba_draws(self, count: int) -> Iterator[Floats]:
        data, stage, inputs = self.data, self._believed_stage, self._inputs
        if calibration.is_updated(stage):
            draws = calibration.updated_draws(stage, inputs, count, self._rng())
        else:
            mixtures = self._mixtures()
            drawn = map(Evidence(data, mixtures.source).proba, mixtures.draws(count))
            draws = (calibration.calibrated(stage, replace(inputs, proba=p)) for p in drawn)
        known = known_answers(data).any(axis=1, keepdims=True)
        return (np.where(known, self._proba, proba) for proba in draws)

    def _held_out(self, known: Codes) -> Floats:
        stage = self._calibration
        return stage["held_out"][known] if "held_out" in stage else super()._held_out(known)

    @property
    def _without_gold(self) -> tuple[Floats, Floats]:
        return self._calibration["held_out"], self._calibration["plain"]

    def _rates_from_posterior(self, label: Any, known: Floats) -> Any:
        data, mixtures, prior = self.data, self._mixtures(), None
        if self._believed_stage is self._calibration:
            proba, draws = self._belief, self._proba_draws(ITEM_DRAWS)
        else:  # without the features, which may know the groups and would then count twice
            proba = self._uncalibrated
            draws = map(Evidence(data, mixtures.source).proba, mixtures.draws(ITEM_DRAWS))
            if next(mixtures.draws(1)).weights.ndim > 1:
                prior = np.zeros_like(proba)
                for mixture in mixtures.draws(ITEM_DRAWS):
                    prior += mixture.weights @ mixture.membership
                prior /= prior.sum(axis=1, keepdims=True)
        return estimates.rates_from_posterior(data, label, known, proba, draws, self.ci_prob, prior)

    # The raters: counted against any known answers, and otherwise as the model has them.

    @cached_property
    def _modelled_accuracy(self) -> tuple[Floats, Floats]:
        return modelled_accuracy(self)

    def _accuracy(self, of: str) -> Floats:
        """Return rows of the accuracy and its bounds, of each ``"rater"`` or ``"level"``."""
        if (table := self.posterior.summaries.get(f"{of}_accuracy")) is not None:
            return table  # as an earlier release gave it
        if counted := self.stages.get("accuracy"):
            return rater_tables.beta_with_interval(counted[of], self._tails)
        return rater_tables.mean_with_interval(self._modelled_accuracy[of == "level"], self._tails)

    def _rater_accuracy(self) -> Floats:
        return self._accuracy("rater") if self._by_rater else super()._rater_accuracy()

    def _level_accuracy(self) -> Floats:
        return self._accuracy("level")

    def _confusions(self, raters: Codes) -> Floats:
        if "accuracy" in self.stages:
            return super()._confusions(raters)
        return self._modelled_confusions(raters)

    def _modelled_confusions(self, raters: Codes) -> Floats:
        total = sum(self._modelled_confusion_draws(raters, 1000))
        return total / np.sum(total, axis=2, keepdims=True)

    def _confusion_draws(self, count: int) -> Iterator[Floats]:
        if "accuracy" in self.stages:
            return super()._confusion_draws(count)
        return self._modelled_confusion_draws(np.arange(self.data.n_raters), count)

    def _modelled_confusion_draws(self, raters: Codes, most: int) -> Iterator[Floats]:
        data, n_classes = self.data, self.data.n_classes
        mixtures = self._mixtures(kept := np.isin(data.rater, raters))
        shape = len(raters), mixtures.n_sources
        by_rater = averager(np.searchsorted(raters, data.rater[kept]), mixtures.source, shape)
        for mixture in mixtures.draws(affordable_draws(shape[1] * n_classes**2, most)):
            mean = by_rater @ mixture.confusion().reshape(shape[1], -1)
            yield mean.reshape(-1, n_classes, n_classes)

    def _flags(self) -> NDArray[np.str_]:
        if not self._by_rater:
            return super()._flags()
        # Beside those who define the truth, any other rater would look like a spammer.
        others = self._sampled_data
        flags = rater_tables.flags(others, self._proba[self.data.items.get_indexer(others.items)])
        return np.append(flags, "")[self._sampled_rater[:-1]]

    @cached_property
    def _copies(self) -> list[Copy]:
        # Reference raters ought to agree.
        copies = near_copies(self.data)
        return [c for c in copies if self._heard(np.array([c.first, c.second])).all()]

    # The draws for ArviZ, and the checks.

    @cached_property
    def _outputs(self) -> tuple[Arrays, Dims]:
        return (self.posterior.outputs, {}) if self.posterior.outputs else self._derive()

    def _derive(self) -> tuple[Arrays, Dims]:
        """Give `idata` the raters' ``accuracy`` and ``confusion`` as the tables have them."""
        posterior, data = self.posterior, self.data
        outputs, dims = ({}, {}) if posterior.outdated else super()._derive()
        rater = "rater" if data.n_raters == self._sampled_data.n_raters else _EVERY_RATER
        named, size = posterior.draws | outputs, posterior.shape[0] * posterior.shape[1]
        found: dict[str, tuple[Floats, tuple[str, ...]]] = {}
        if counted := self.stages.get("accuracy"):
            # A model's own accuracies may be those of the levels.
            by_level = {**posterior.dims, **self.structure.dims}.get("accuracy") == ("level",)
            shapes = counted["level" if by_level else "rater"]
            # Evenly spaced quantiles, shuffled, agree with the table without Monte Carlo error.
            quantiles = np.tile((np.arange(size)[:, None] + 0.5) / size, shapes.shape[1])
            accuracy = special.betaincinv(*shapes, self._rng().permuted(quantiles, axis=0))
            found["accuracy"] = accuracy, ("level" if by_level else rater,)
            if "confusion" in named and named["confusion"].ndim == 5:
                matrices = np.array(list(self._confusion_draws(size)))
                found["confusion"] = matrices, (rater, "class", "given")
        elif self._by_rater and "accuracy" not in named:
            found["accuracy"] = self._modelled_accuracy[0].T, (rater,)
        for name, (values, axes) in found.items():
            outputs[name], dims[name] = values.reshape(*posterior.shape, *values.shape[1:]), axes
        return outputs, dims

    def _datasets(self) -> dict[str, "xr.Dataset"]:
        """Let ``rater`` mean the rows of `raters`, also where the model lacks some of them."""
        groups = super()._datasets()
        if _EVERY_RATER in (posterior := groups["posterior"]).dims:
            names = {"rater": "modelled_rater"} if "rater" in posterior.dims else {}
            posterior = posterior.rename(names).rename({_EVERY_RATER: "rater"})
            groups["posterior"] = posterior.assign_coords(rater=np.asarray(self.data.raters))
        return groups

    def _check_predictions(self, rng: np.random.Generator) -> Diagnosis:
        data, n_classes = self._sampled_data, self.data.n_classes
        kept = some_items(data, min(400_000 // n_classes, 10**7 // n_classes**2), rng)
        return check_predictions(data.subset(kept), self._mixtures(kept), rng, self.ci_prob)

    def _replicas(self, count: int, rng: np.random.Generator) -> Iterator[Codes]:
        data, draws = self._sampled_data, self.posterior.repeated(count)
        if self.posterior.outdated or self.rule._built_in:
            mixtures = self._mixtures()
            replicas = (mixtures.at(point).simulate(data, mixtures.source, rng) for point in draws)
        else:
            replicas = (unpadded(data, table) for table in self._simulate_at(draws, rng)[NAME])
        for replica in replicas:  # reference raters' labels are given
            label = self.data.label.copy()
            label[self._inputs.heard] = replica
            yield label

    def _observed(self) -> tuple[Arrays, Mapping[str, tuple[str, ...]]]:
        if self.posterior.observed:
            return super()._observed()
        return {NAME: padded(self._sampled_data)}, {NAME: DIMS}

    def _log_likelihood(self) -> "xr.Dataset":
        _ = self._current_rule  # which refuses the draws of an earlier form of the model
        mixtures = self._mixtures()
        evidence = Evidence(self._sampled_data, mixtures.source)
        values = self.posterior.stacked(map(evidence.log_likelihood, mixtures.draws()))
        return self._dataset({NAME: values}, {NAME: ("item",)})

    @cached_property
    def _contradicted_share(self) -> float:
        """The largest share of items on which two chains are sure of different classes."""
        data = self._sampled_data
        kept = some_items(data, min(2000, 100_000 // self.data.n_classes**2), self._rng())
        labels, mixtures = data.subset(kept), self._mixtures(kept)
        by_chain = [
            replace(mixtures, posterior=self.posterior.of_chain(c)).proba(labels, _DRAWS_PER_CHAIN)
            for c in range(self.posterior.shape[0])
        ]
        distances = [np.abs(a - b).sum(axis=1) / 2 for a, b in combinations(by_chain, 2)]
        return max((float((gap > _CONTRADICTION).mean()) for gap in distances), default=0.0)

    def _chain_problems(self) -> list[str]:
        # Without a parameter for each rater, accuracy above chance fixes the labelling.
        if not self._mixtures(slice(1)).by_rater or self._contradicted_share < _CONTRADICTED_SHARE:
            return []
        return [
            "The chains are stuck in different labellings: two of them give opposite answers on "
            f"{self._contradicted_share:.0%} of the items, as when the data cannot tell which "
            "camp of raters is right. More draws will not help. Give gold answers for a few "
            "items of each class (gold=), or a prior that trusts the raters more."
        ]

    def _stakes(self) -> str | None:
        if truth_decides(self.data):
            return (
                "This concerns the model alone. The known answers correct whatever it found, and "
                "rates from random gold stay valid."
            )
        if (agreement := self.posterior.summaries.get("chain_agreement")) is None:
            return None
        agreed = round(float(agreement) * self.data.n_items)
        unsure = "The intervals" if agreement == 1 else "The other answers, and the intervals,"
        return (
            f"All the chains give the same answer for {agreed:,} of the {self.data.n_items:,} "
            f"items. {unsure} may change with the seed."
        )

    def _findings(self) -> list[Finding]:
        data = self.data
        if truth_decides(data):  # which corrects for copies, and is meant to overrule the vote
            return []
        found = super()._findings()
        if self._by_rater:
            found += findings.copying(data, self._copies)
        if (kept := gold_codes(data)[data.item] != NO_GOLD).any():
            confusions = self._modelled_confusions(np.unique(data.rater[kept]))
            found += findings.clash(data, self._classify_kept(kept), confusions)
        found += findings.shifted_shares(data, self._votes, self.codes[: data.n_items])
        return found + (findings.consensus(data) if self._by_rater else [])

    def _warn_of_doubts(self) -> None:
        # Raters who have shown no dependence get the words on consensus in the summary alone.
        suspect = self._calibration.get("strength", 0) >= _NOTABLE_STRENGTH
        for finding in self.findings:
            if suspect or finding.kind != "consensus":
                warn(str(finding), ResultWarning)

    def _summary(self) -> list[str]:
        data, wrong = self.data, (1 - self.items["probability"]).sum()
        converged = "converged" if self._quick_diagnosis.ok else "did not converge: see diagnose()"
        lines = [
            *super()._summary(),
            *filter(None, [self.reason]),
            *(str(finding) for finding in self.findings if finding.kind == "consensus"),
            f"The model expects about {wrong:,.0f} wrong answers. Sampling {converged}.",
        ]
        if truth_decides(data):
            source = "the random gold" if data.reference is None else "the reference raters"
            lines.append(
                f"It is corrected by {source}, on {known_answers(data).any(axis=1).sum():,} items."
            )
        return lines


def staged(rule: "LabelModel", data: Labels, posterior: Posterior, seed: int) -> Posterior:
    """Add to a fresh posterior the stages that these data call for, each given those before it."""
    fit = BayesianLabelFit(data, rule, replace(posterior, stages={}), seed)

    def add(name: str, stage: Arrays) -> BayesianLabelFit:
        stages = fit.stages | ({name: stage} if stage else {})
        return BayesianLabelFit(data, rule, replace(fit.posterior, stages=stages), seed)

    if data.features is not None or data.classifier is not None:
        sampled = data.items.get_indexer(fit._sampled_data.items)
        proba = settle(fit._uncalibrated, fit._sampled_data)
        fit = add("features", features.learn_features(data, sampled, proba, seed))
    fit = add("calibration", _calibration(fit))
    if fit._by_rater and known_answers(data).any():
        fit = add(
            "accuracy",
            rater_tables.counted_accuracy(data, fit._belief, fit._proba_draws(ITEM_DRAWS)),
        )
    doubt = {name: value for name, value in fit._calibration.items() if name == "doubt"}
    return replace(fit.posterior, summaries=posterior.summaries | doubt)


def _calibration(fit: BayesianLabelFit) -> Arrays:
    data, inputs, stage = fit.data, fit._inputs, {}
    picked = np.full(data.n_items, NO_GOLD) if truth_decides(data) else gold_codes(data)
    if fit.rule._calibrates:
        stage = calibration.learn_prior(inputs, dependence_of(fit))
        if (known := picked != NO_GOLD).any():
            unpinned = inputs.proba.copy()
            unpinned[known] = fit._from_labels_alone(known[data.item])
            stage = calibration.update_lean(stage, replace(inputs, proba=unpinned), picked)
    if truth_decides(data):
        stage = calibration.update(stage, inputs, known_answers(data), fit.seed)
    return stage


def dependence_of(fit: BayesianLabelFit) -> Dependence:
    """Measure the errors that raters share, on as many items as can be afforded."""
    data = fit._sampled_data
    kept = some_items(data, _MEASURED_VALUES // data.n_classes, np.random.default_rng(0))
    return measure_dependence(_bare(data, kept, gold=True), fit._mixtures(kept))


def modelled_accuracy(fit: BayesianLabelFit, most: int | None = None) -> tuple[Floats, Floats]:
    """Return the model's accuracy by rater and draw, and by level and draw."""
    data, mixtures = fit._sampled_data, fit._mixtures()

    def accuracy(mixtures: Mixtures) -> Floats:
        return np.array([mixture.accuracy() for mixture in mixtures.draws(most)]).T

    draws = accuracy(mixtures)
    of_raters, of_levels = (
        averager(group, mixtures.source, (size, len(draws))) @ draws
        for group, size in ((data.rater, data.n_raters), (data.level, data.n_levels))
    )
    # A level that nobody used is as accurate as a built-in model expects a newcomer there to be.
    if len(unused := np.setdiff1d(np.arange(data.n_levels), data.level)):
        of_levels[unused] = np.nan
        if fit.rule._built_in:
            nobody, one_item = np.full_like(unused, UNSEEN), np.zeros_like(unused)
            given = Given(one_item, nobody, unused, one_item)
            with suppress(DataError):  # the model may need a newcomer's covariates
                newcomers = fit.rule._new_mixtures(data, fit.posterior, given)
                of_levels[unused] = accuracy(newcomers)[newcomers.source]
    return of_raters, of_levels


def _bare(labels: Labels, kept: Mask, *, gold: bool = False) -> Labels:
    """Return some ratings without their items' features, which are dear to copy, or their gold."""
    labels = replace(labels, features=None, classifier=None, gold=labels.gold if gold else None)
    return labels if kept.all() else labels.subset(kept)
