"""What the fast engines of the label models share."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np

from bayescal.core.types import Arrays, Floats
from bayescal.crowd.mixture import Given, Mixtures, averager
from bayescal.crowd.observe import ACCURACY
from bayescal.data import Labels
from bayescal.inference import Engine, Posterior


class LabelEngine[M: Any](Engine[M, Labels]):
    """An engine whose one shortcut is the `Mixture` at a draw, from which all else follows."""

    @abstractmethod
    def mixtures(self, model: M, fitted: Labels, posterior: Posterior, given: Given) -> Mixtures:
        """Return the mixtures for some ratings, of the fitted items or of new ones.

        An unseen rater or level responds as the population does.
        """

    def complete(self, model: M, data: Labels, posterior: Posterior, seed: int) -> Posterior:
        """Add the class probabilities, unless the chains gathered them."""
        summaries = dict(posterior.summaries)
        if "proba" not in summaries:
            mixtures = self.mixtures(model, data, posterior, Given.of(data))
            summaries["proba"] = mixtures.proba(data)
        summaries |= model._derived(
            data,
            summaries["proba"],
            lambda kept: self.mixtures(model, data, posterior, Given.of(data, kept)),
        )
        return replace(posterior, summaries=summaries)

    def outputs(
        self, model: M, data: Labels, posterior: Posterior
    ) -> tuple[Arrays, dict[str, Any]]:
        """Return each rater's accuracy at every draw."""
        mixtures = self.mixtures(model, data, posterior, Given.of(data))
        if not mixtures.by_rater:
            return {}, {}
        by_rater = averager(data.rater, mixtures.source, (data.n_raters, mixtures.n_sources))
        accuracy = posterior.stacked(by_rater @ mixture.accuracy() for mixture in mixtures.draws())
        return {ACCURACY: accuracy}, {ACCURACY: ("rater",)}


def gathered(by_chain: list[Floats]) -> Arrays:
    """Join the class probabilities that each chain summed, and say how often the answers agree."""
    proba = np.array(by_chain)
    summaries = {"proba": proba.sum(axis=0) / proba[:, 0].sum()}
    if len(proba) > 1:
        summaries["chain_agreement"] = np.array((np.ptp(proba.argmax(axis=2), axis=0) == 0).mean())
    return summaries
