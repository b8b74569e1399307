"""The base of the Bayesian label models."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from bayescal.core.types import Arrays, Floats, Mask
from bayescal.crowd.bayesian import BayesianLabelFit, staged
from bayescal.crowd.known import for_first_stage
from bayescal.crowd.mixture import Given, Mixtures
from bayescal.crowd.models import named_outputs
from bayescal.crowd.models.hedge import MixturesOf
from bayescal.crowd.observe import NAME, RESPONSE, unpadded
from bayescal.crowd.votes import as_labels, vote_counts
from bayescal.data import Labels
from bayescal.inference import Model, Posterior

if TYPE_CHECKING:
    import pymc as pm


@dataclass(frozen=True, kw_only=True)
class LabelModel(Model[Labels, BayesianLabelFit]):
    """A Bayesian model of labels. Subclass it, and write a `build` that ends in `observe`.

    ``fit`` then samples the PyMC model by NUTS, and every table, check and plot of the result
    comes from what `observe` was given.

    Parameters
    ----------
    priors : mapping, optional
        Replacements for the class's `default_priors`, which `build` reads by `add_prior`.
    """

    @property
    def _calibrates(self) -> bool:
        """Whether the calibration stage follows the posterior."""
        return bool(getattr(self, "hedge", getattr(self, "temper", False)))

    def _mixtures(
        self, data: Labels, posterior: Posterior, kept: Mask | slice = slice(None)
    ) -> Mixtures:
        """Return the mixtures for the fitted ratings, or for those `kept`."""
        if RESPONSE in posterior.draws:
            return named_outputs.of_fitted(data, posterior, kept)
        return self._new_mixtures(data, posterior, Given.of(data, kept))

    def _new_mixtures(self, data: Labels, posterior: Posterior, given: Given) -> Mixtures:
        """Return the mixtures for any ratings, by raters and at levels that may be unseen."""
        if RESPONSE in posterior.draws:
            return named_outputs.of_new(data, posterior, given.rater, given.level)
        engine: Any = self.gibbs
        return engine.mixtures(self, data, posterior, given)

    def _derived(self, labels: Labels, proba: Floats, mixtures_of: MixturesOf) -> Arrays:
        """Return any summaries that follow from the class probabilities."""
        return {}

    def _adjust(self, proba: Floats, labels: Labels, posterior: Posterior) -> Floats:
        """Apply any step that follows the posterior to the probabilities of these items."""
        return proba

    def _accept(self, data: Any) -> Labels:
        return as_labels(data)

    def _check_outputs(self, data: Labels, model: "pm.Model") -> None:
        named_outputs.check_observed(type(self).__name__, data, model)

    def _summarized(self, data: Labels, posterior: Posterior, model: "pm.Model") -> Posterior:
        posterior = replace(posterior, summaries=named_outputs.layout_of(model))
        proba = named_outputs.of_fitted(data, posterior).proba(data)
        derived = self._derived(data, proba, partial(named_outputs.of_fitted, data, posterior))
        return replace(posterior, summaries={**posterior.summaries, "proba": proba, **derived})

    def _make_fit(self, data: Labels, posterior: Posterior, seed: int) -> BayesianLabelFit:
        return BayesianLabelFit(data, self, posterior, seed)

    def _staged(self, data: Labels, posterior: Posterior, seed: int) -> Posterior:
        return staged(self, data, posterior, seed)

    def _sampled(self, data: Labels) -> Labels:
        return for_first_stage(data)

    def _replica(self, data: Labels, observed: Arrays) -> Labels:
        return replace(data, label=unpadded(data, observed[NAME]))

    def _statistics(self, data: Labels) -> dict[str, float]:
        votes, n = vote_counts(data), np.diff(data.item_start)
        found = {"share of the commonest label": votes.sum(axis=0).max() / len(data)}
        if pairs := n @ (n - 1):
            found["agreement within items"] = (votes * (votes - 1)).sum() / pairs
        return found
